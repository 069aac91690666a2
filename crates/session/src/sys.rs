//! `sys.*`: what functions there are, and how to call them.

use natron_api::{Extra, Module, Need, Param, Rest, function};
use natron_data::{Dict, Result, Value, dict, glob};
use natron_python::{Kind, Lookup, Site};

use crate::{Session, reference, registry};

pub(crate) const MODULE: Module<Session> = Module {
    name: "sys",
    doc: "List and describe the functions.",
    functions: &[
        ARGSPEC,
        DOC,
        LIST_FUNCTIONS,
        LIST_MODULES,
        LIST_RENDERERS,
        LIST_RETURNERS,
        LIST_STATE_FUNCTIONS,
        LIST_STATE_MODULES,
        RELOAD_MODULES,
        STATE_ARGSPEC,
        STATE_DOC,
    ],
    states: &[],
};

/// A function or a state, built in or the site's own.
struct Described {
    doc: String,
    params: Vec<Param>,
    /// Those of a function in Python.
    defaults: Option<Vec<Value>>,
}

/// The names that any of the patterns means: a function, a module, or a glob. No pattern means all.
fn select(session: &Session, kind: Kind, patterns: &[Value]) -> Vec<String> {
    let means = |pattern: &str, name: &str| {
        pattern.is_empty() || glob::matches(pattern, name) || module_of(name) == pattern.trim_end_matches('.')
    };
    let mut names = session.all_names(kind);
    // Loading a module of an installed Salt takes time, so only those that a pattern can mean are loaded.
    let wanted: Vec<_> = patterns.iter().map(|pattern| module_of(&pattern.to_str()).to_owned()).collect();
    names.extend(session.python().installed_names(kind, &wanted));
    names.sort();
    names.dedup();
    names.retain(|name| patterns.is_empty() || patterns.iter().any(|pattern| means(&pattern.to_str(), name)));
    names
}

fn describe(session: &Session, kind: Kind, name: &str) -> Option<Described> {
    let built_in = |doc: &str, params| Described {
        doc: format!("{}\n\nIt is built in.", reference::plain_text(doc, Vec::as_slice(&params)).trim_end()),
        params,
        defaults: None,
    };
    match (session.python().find(kind, name), kind) {
        (Lookup::Found(function), _) => Some(Described {
            doc: function.doc.clone(),
            params: function.params.to_vec(),
            defaults: Some(function.defaults.clone()),
        }),
        (_, Kind::States) => {
            let (module, function) = name.split_once('.')?;
            registry::state(module, function).map(|state| built_in(state.schema.doc, state.schema.params()))
        }
        _ => registry::function(name).map(|function| built_in(function.doc(), function.params())),
    }
}

/// Something of each selected function, by name.
fn table<T: Into<Value>>(session: &Session, kind: Kind, patterns: &[Value], pick: fn(Described) -> T) -> Dict {
    let entry = |name: String| describe(session, kind, &name).map(|described| (name, pick(described)));
    select(session, kind, patterns).into_iter().filter_map(entry).collect()
}

fn module_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(module, _)| module)
}

fn modules(names: &[String]) -> Vec<String> {
    let mut modules: Vec<_> = names.iter().map(|name| module_of(name).to_owned()).collect();
    modules.sort();
    modules.dedup();
    modules
}

/// Describes execution functions. Name functions, modules or globs, or nothing for all.
#[function]
#[pure]
fn doc(
    session: &Session,
    /// Names of functions or modules, or globs. By default, all.
    args: Rest,
) -> Result<Dict> {
    Ok(table(session, Kind::Modules, &args.0, |function| function.doc))
}

/// Describes state functions and their modules.
#[function]
fn state_doc(
    session: &Session,
    /// Names of functions or modules, or globs. By default, all.
    args: Rest,
) -> Result<Dict> {
    let modules = modules(&select(session, Kind::States, &args.0));
    let docs: Dict = modules.iter().map(|module| (module, registry::module_doc(module))).collect();
    docs.update(&table(session, Kind::States, &args.0, |state| state.doc));
    Ok(docs)
}

/// Lists execution functions.
#[function]
#[pure]
fn list_functions(
    session: &Session,
    /// Names of functions or modules, or globs. By default, all.
    args: Rest,
    /// Other arguments are accepted, and not read.
    _kwargs: Extra,
) -> Result<Vec<String>> {
    Ok(select(session, Kind::Modules, &args.0))
}

/// Lists execution modules.
#[function]
#[pure]
fn list_modules(
    session: &Session,
    /// Names of functions or modules, or globs. By default, all.
    args: Rest,
) -> Result<Vec<String>> {
    Ok(modules(&select(session, Kind::Modules, &args.0)))
}

/// Lists state functions.
#[function]
#[pure]
fn list_state_functions(
    session: &Session,
    /// Names of functions or modules, or globs. By default, all.
    args: Rest,
    /// Other arguments are accepted, and not read.
    _kwargs: Extra,
) -> Result<Vec<String>> {
    Ok(select(session, Kind::States, &args.0))
}

/// Lists state modules.
#[function]
#[pure]
fn list_state_modules(
    session: &Session,
    /// Names of functions or modules, or globs. By default, all.
    args: Rest,
) -> Result<Vec<String>> {
    Ok(modules(&select(session, Kind::States, &args.0)))
}

/// Returns the parameters of execution functions.
#[function]
#[pure]
fn argspec(
    session: &Session,
    /// Names of functions or modules, or globs. By default, all.
    module: Vec<Value>,
) -> Result<Dict> {
    Ok(table(session, Kind::Modules, &module, spec))
}

/// Returns the parameters of state functions.
#[function]
#[pure]
fn state_argspec(
    session: &Session,
    /// Names of functions or modules, or globs. By default, all.
    module: Vec<Value>,
) -> Result<Dict> {
    Ok(table(session, Kind::States, &module, spec))
}

fn spec(Described { params, defaults, .. }: Described) -> Dict {
    let named = || params.iter().filter(|param| !matches!(param.need, Need::Rest | Need::Extra));
    let names: Vec<_> = named().map(|param| param.spec.name).collect();
    let optional = named().skip_while(|param| param.need == Need::Required);
    let defaults =
        defaults.unwrap_or_else(|| optional.map(|param| param.spec.default.map(|default| default()).into()).collect());
    let has = |need| params.iter().any(|param| param.need == need).then_some(true);
    dict! {
        "args" => (!names.is_empty()).then_some(names),
        "defaults" => (!defaults.is_empty()).then_some(defaults),
        "varargs" => has(Need::Rest),
        "kwargs" => has(Need::Extra),
    }
}

/// Loads the site's Python afresh.
#[function]
fn reload_modules(session: &Session) -> Result<bool> {
    session.python.forget();
    Ok(true)
}

/// Lists the renderers.
#[function]
fn list_renderers(
    session: &Session,
    /// Globs of their names. By default, all.
    args: Rest,
) -> Result<Vec<String>> {
    Ok(modules_of(session, Kind::Renderers, natron_template::RENDERERS, &args.0))
}

/// Lists the returners.
#[function]
fn list_returners(
    session: &Session,
    /// Globs of their names. By default, all.
    args: Rest,
) -> Result<Vec<String>> {
    Ok(modules_of(session, Kind::Returners, crate::returners::BUILT_IN, &args.0))
}

/// Those that are built in and the site's own, as far as any of the globs matches.
fn modules_of(session: &Session, kind: Kind, built_in: &[&str], globs: &[Value]) -> Vec<String> {
    let mut names = session.python().names(kind);
    names.extend(built_in.iter().map(ToString::to_string));
    let mut names = modules(&names);
    names.retain(|name| globs.is_empty() || globs.iter().any(|pattern| glob::matches(&pattern.to_str(), name)));
    names
}
