//! Makes a chunk of each block, or one for each of its `names`.

use foldhash::{HashMap, HashSet};
use natron_data::{Dict, Entry, Report, Span, Value, error, warning};

use super::Catalog;
use super::declare::{Arg, Block, Declaration, High};
use crate::Chunk;
use crate::requisite::Requisite;

pub(super) fn chunks(high: High, catalog: &dyn Catalog, report: &mut Report) -> Vec<Chunk> {
    let mut chunks = Vec::with_capacity(high.states.len());
    for mut state in high.states.into_values().filter(|state| !state.excluded) {
        // A broken block still gives a chunk, or each requisite on it would be one more error.
        for mut block in
            std::mem::take(&mut state.blocks).into_iter().filter(|block| block.function.is_some() || block.broken)
        {
            let low = arguments(&state, &mut block, report);
            let mut lows = named(&low, &mut block, report);
            if lows.is_empty() {
                lows.push(low);
            }
            for low in lows {
                low.insert_at("fun", block.function.clone(), block.span);
                if !catalog.reacts_to_watch(&block.module) {
                    watch_as_require(&low);
                }
                chunks.push(Chunk { warnings: block.warnings.clone(), ..Chunk::from_low(low, block.span) });
            }
        }
    }
    chunks
}

fn arguments(state: &Declaration, block: &mut Block, report: &mut Report) -> Dict {
    let low = Dict::with_capacity(block.args.len() + state.origin.len() + 4);
    low.insert_at("state", &block.module, block.span);
    low.insert_at("name", &state.id, state.span);
    for key in ["__sls__", "__env__", "__sls_included_from__"] {
        for (key, value) in state.origin.iter().filter(|(own, _)| *own == key) {
            low.insert(key, value);
        }
    }
    low.insert_at("__id__", &state.id, state.span);
    let (mut slips, mut is_named) = (Vec::new(), false);
    for Arg { key, value, span } in block.args.iter().filter(|arg| !arg.is_one_of(&["names", "state"])) {
        let is_name = *key == "name";
        let earlier = low.entry(key).filter(|earlier| earlier.value != *value && (!is_name || is_named));
        if let Some(earlier) = earlier.filter(|_| !key.to_str().ends_with("_in")) {
            let slip = warning!("`{key}` is given more than once in state '{}', and only the last counts", state.id);
            slips.push(slip.at(*span).note("an earlier one is at", earlier.span));
        }
        is_named |= is_name;
        if is_name && value.as_str().is_none() {
            let slip =
                warning!("`name` is {}, not text, so the ID '{}' is used in its place", value.describe(), state.id);
            slips.push(slip.at(*span).hint("put quotes around it"));
            low.insert_at("name", &state.id, state.span);
        } else {
            low.insert_at(key, value, *span);
        }
    }
    for slip in slips {
        block.warn(slip, report);
    }
    low
}

/// The arguments for each of `names`. A name is one state, however often it comes: as in Salt, that has the arguments
/// of its last entry, and the requisites of them all.
fn named(low: &Dict, block: &mut Block, report: &mut Report) -> Vec<Dict> {
    let (mut all, mut places) = (Vec::<Option<Dict>>::new(), HashMap::default());
    for (place, (entry, span)) in names(block).into_iter().enumerate() {
        if let Some((_, _, at)) = entry.as_dict().and_then(|pairs| pairs.spanned().into_iter().nth(1)) {
            let slip = warning!("this name shares an entry of `names` with another, and is ignored");
            block.warn(slip.at(at).hint("begin it with a dash of its own"), report);
        }
        let named = low.shallow_copy();
        set_name(&named, entry, span.or(block.span), report);
        named.insert("name_order", place + 1);
        let name = named.get("name").unwrap_or_default().to_str();
        if let Some(earlier) = places.insert(name, place).and_then(|place| all[place].take()) {
            let slip = warning!("`names` has this name more than once, and only the last entry's arguments count");
            block.warn(slip.at(named.span("name")).note("an earlier one is at", earlier.span("name")), report);
            for keyword in Requisite::ALL.map(Requisite::keyword) {
                let is_new = |entry: &Entry| named.get(keyword).is_none_or(|own| own != entry.value);
                if let Some(more) = earlier.entry(keyword).filter(is_new) {
                    extend(&named, keyword, more);
                }
            }
        }
        all.push(Some(named));
    }
    all.into_iter().flatten().collect()
}

/// The entries of `names`, without exact repeats.
fn names(block: &Block) -> Vec<(Value, Span)> {
    let lists = block.args.iter().filter(|arg| arg.key == "names").filter_map(|arg| arg.value.as_list());
    let mut seen = HashSet::default();
    lists.flat_map(|list| list.spanned()).filter(|(entry, _)| seen.insert(format!("{entry:?}"))).collect()
}

/// An entry of `names` is a name, or a name over a list of arguments of its own.
fn set_name(low: &Dict, entry: Value, span: Span, report: &mut Report) {
    let Some((name, args)) = entry.as_dict().and_then(|pair| pair.items().into_iter().next()) else {
        return low.insert_at("name", entry, span);
    };
    low.insert_at("name", &name, span);
    match args.to_vec().filter(|args| args.iter().all(|arg| arg.as_dict().is_some())) {
        Some(args) => args.iter().filter_map(Value::as_dict).for_each(|arg| low.update(arg)),
        None => report.push(
            error!("the entry '{name}' of `names` is followed by {}, not by a list of arguments", args.describe())
                .at(span)
                .hint("remove the colon, or put the whole entry in quotes"),
        ),
    }
}

fn watch_as_require(low: &Dict) {
    for (watch, require) in [("watch", "require"), ("watch_any", "require_any")] {
        let Some(watched) = low.entry(watch) else { continue };
        low.remove(watch);
        extend(low, require, watched);
    }
}

/// Adds to a requisite's list, which other chunks may share.
fn extend(low: &Dict, keyword: &str, more: Entry) {
    let entries = low.get(keyword).and_then(|old| Some(old.as_list()?.shallow_copy())).unwrap_or_default();
    for (entry, span) in more.value.as_list().map(|list| list.spanned()).unwrap_or_default() {
        entries.push_at(entry, span);
    }
    low.insert_at(keyword, entries, low.span(keyword).or(more.span));
}
