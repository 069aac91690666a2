//! `extend`: adds to a state's requisites and replaces its other arguments.

use natron_api::keywords::REQUISITES;
use natron_data::{Code, Diagnostic, Report, Span, Value, error};

use super::declare::{Arg, Block, Declaration, High};
use super::exclude;

pub(super) fn apply(high: &mut High, report: &mut Report) {
    for extension in std::mem::take(&mut high.extensions) {
        let Some(target) = report.check(find_target(high, &extension)) else { continue };
        if extension.sls().is_some_and(|sls| exclude::drops_sls(&high.excludes, sls)) {
            continue;
        }
        let target = &mut high.states[target];
        for block in extension.blocks {
            match target.block(&block.module) {
                Some(index) => merge(&mut target.blocks[index], block),
                None => target.blocks.push(block),
            }
        }
    }
}

fn find_target(high: &High, extension: &Declaration) -> Result<usize, Diagnostic> {
    let id = &*extension.id;
    if let Some(index) = high.states.get_index_of(id) {
        return Ok(index);
    }
    // Salt takes the value of any argument for a name.
    let module = extension.blocks.first().map_or("", |block| &block.module);
    let is_named = |state: &Declaration| {
        state.block(module).is_some_and(|block| state.blocks[block].args.iter().any(|arg| arg.value == id))
    };
    let found: Vec<_> =
        high.states.values().enumerate().filter(|(_, state)| is_named(state)).map(|(index, _)| index).collect();
    only_match(high, module, id, &found, extension.span)
}

/// The one state that a name means, for `extend` and the `_in` requisites.
pub(super) fn only_match(
    high: &High,
    module: &str,
    name: &str,
    found: &[usize],
    span: Span,
) -> Result<usize, Diagnostic> {
    match found {
        [index] => Ok(*index),
        [] => {
            let problem =
                error!("Cannot extend ID '{name}': no `{module}` state in this run has that ID or name").at(span);
            let problem = problem.about(Code::MissingRequisite).concerning(name);
            Err(match high.states.get(name).and_then(|state| state.blocks.first()) {
                Some(other) => problem.hint(format!("did you mean `{}: {name}`?", other.module)),
                None => problem.hint("include the SLS that declares it").suggest(name, high.states.keys()),
            })
        }
        several => {
            let problem = error!("Cannot extend ID '{name}': several `{module}` states have that name");
            let note = |problem: Diagnostic, index: &usize| {
                problem.note(format!("'{}' is at", high.states[*index].id), high.states[*index].span)
            };
            Err(several.iter().fold(problem.at(span).hint("use the ID of the one that you mean"), note))
        }
    }
}

fn merge(target: &mut Block, extension: Block) {
    target.function = extension.function.or(target.function.take());
    target.warnings.extend(extension.warnings);
    for arg in extension.args {
        set(target, arg);
    }
}

/// Gives a block an argument, as `extend` does.
pub(super) fn set(block: &mut Block, arg: Arg) {
    if arg.key == "name" {
        block.args.retain(|old| old.key != "names");
    }
    let Some(old) = block.args.iter_mut().rfind(|old| old.key == arg.key) else { return block.args.push(arg) };
    match (&old.value, &arg.value) {
        (Value::List(entries), Value::List(more)) if arg.is_one_of(REQUISITES) => {
            // A YAML alias may share the list with another state.
            let entries = entries.shallow_copy();
            for (entry, span) in more.spanned() {
                entries.push_at(entry, span.or(arg.span));
            }
            old.value = entries.into();
        }
        _ => {
            let key = arg.key.clone();
            block.args.retain(|old| old.key != key);
            block.args.push(arg);
        }
    }
}
