//! `sys.*`: what functions there are, and how to call them.

use natron_api::{Extra, Module, Need, Param, Rest, function};
use natron_data::{Dict, Result, Value, dict, glob};

use crate::{Session, reference, registry};

pub(crate) const MODULE: Module<Session> = Module {
    name: "sys",
    doc: "List and describe the functions.",
    functions: &[
        ARGSPEC,
        DOC,
        LIST_FUNCTIONS,
        LIST_MODULES,
        LIST_STATE_FUNCTIONS,
        LIST_STATE_MODULES,
        RELOAD_MODULES,
        STATE_ARGSPEC,
        STATE_DOC,
    ],
    states: &[],
};

/// The entries that any of the patterns means: a function, a module, or a glob. No pattern means all.
fn select<T>(mut entries: Vec<(String, T)>, patterns: &Rest) -> Vec<(String, T)> {
    let means = |pattern: &str, name: &str| {
        pattern.is_empty() || glob::matches(pattern, name) || module_of(name) == pattern.trim_end_matches('.')
    };
    entries
        .retain(|(name, _)| patterns.0.is_empty() || patterns.0.iter().any(|pattern| means(&pattern.to_str(), name)));
    entries
}

fn module_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(module, _)| module)
}

fn modules<T>(entries: &[(String, T)]) -> Vec<String> {
    let mut modules: Vec<_> = entries.iter().map(|(name, _)| module_of(name).to_owned()).collect();
    modules.sort();
    modules.dedup();
    modules
}

/// Describes execution functions. Name functions, modules or globs, or nothing for all.
#[function]
fn doc(_: &Session, args: Rest) -> Result<Dict> {
    let chosen = select(registry::functions(), &args).into_iter();
    Ok(chosen.map(|(name, function)| (name, reference::plain_text(function.doc(), &function.params()))).collect())
}

/// Describes state functions and their modules.
#[function]
fn state_doc(_: &Session, args: Rest) -> Result<Dict> {
    let chosen = select(registry::states(), &args);
    let docs: Dict = modules(&chosen).iter().map(|module| (module, registry::module_doc(module))).collect();
    chosen
        .iter()
        .for_each(|(name, state)| docs.insert(name, reference::plain_text(state.schema.doc, &state.schema.params())));
    Ok(docs)
}

/// Lists execution functions.
#[function]
fn list_functions(_: &Session, args: Rest, _kwargs: Extra) -> Result<Vec<String>> {
    Ok(select(registry::functions(), &args).into_iter().map(|(name, _)| name).collect())
}

/// Lists execution modules.
#[function]
fn list_modules(_: &Session, args: Rest) -> Result<Vec<String>> {
    Ok(modules(&select(registry::functions(), &args)))
}

/// Lists state functions.
#[function]
fn list_state_functions(_: &Session, args: Rest, _kwargs: Extra) -> Result<Vec<String>> {
    Ok(select(registry::states(), &args).into_iter().map(|(name, _)| name).collect())
}

/// Lists state modules.
#[function]
fn list_state_modules(_: &Session, args: Rest) -> Result<Vec<String>> {
    Ok(modules(&select(registry::states(), &args)))
}

/// Returns the parameters of execution functions.
#[function]
fn argspec(_: &Session, module: Vec<Value>) -> Result<Dict> {
    Ok(select(registry::functions(), &Rest(module))
        .into_iter()
        .map(|(name, own)| (name, spec(&own.params())))
        .collect())
}

/// Returns the parameters of state functions.
#[function]
fn state_argspec(_: &Session, module: Vec<Value>) -> Result<Dict> {
    Ok(select(registry::states(), &Rest(module))
        .into_iter()
        .map(|(name, own)| (name, spec(&own.schema.params())))
        .collect())
}

fn spec(params: &[Param]) -> Dict {
    let named = || params.iter().filter(|param| !matches!(param.need, Need::Rest | Need::Extra));
    let names: Vec<_> = named().map(|param| param.spec.name).collect();
    let optional = named().skip_while(|param| param.need == Need::Required);
    let defaults: Vec<_> = optional.map(|param| param.spec.default.map(|default| default())).collect();
    let has = |need| params.iter().any(|param| param.need == need).then_some(true);
    dict! {
        "args" => (!names.is_empty()).then_some(names),
        "defaults" => (!defaults.is_empty()).then_some(defaults),
        "varargs" => has(Need::Rest),
        "kwargs" => has(Need::Extra),
    }
}

/// Returns `True`. Natron's functions are built in, and need no reloading.
#[function]
fn reload_modules(_: &Session) -> Result<bool> {
    Ok(true)
}
