//! Finds functions by name, in tables that cost nothing to start with.

use natron_api::{Args, Function, Module, Param, Schema, Shape, StateFunction};
use natron_data::{Diagnostic, Kind, Result, Value, error};
use natron_modules::Ctx;
use natron_python::Kind::Modules;
use natron_python::catalog;

use crate::{OWN_MODULES, Session};

#[derive(Clone, Copy)]
pub(crate) enum AnyFunction {
    Plain(&'static Function<Ctx>),
    Own(&'static Function<Session>),
}

impl AnyFunction {
    pub fn call(self, session: &Session, args: Args) -> Result<Value> {
        match self {
            Self::Plain(function) => function.call(session, args),
            Self::Own(function) => function.call(session, args),
        }
    }

    pub fn doc(self) -> &'static str {
        match self {
            Self::Plain(function) => function.doc,
            Self::Own(function) => function.doc,
        }
    }

    pub fn is_pure_with(self, args: &Args) -> bool {
        match self {
            Self::Plain(function) => function.is_pure_with(args),
            Self::Own(function) => function.is_pure_with(args),
        }
    }

    pub fn shape(self) -> Shape {
        match self {
            Self::Plain(function) => function.shape,
            Self::Own(function) => function.shape,
        }
    }

    pub fn params(self) -> Vec<Param> {
        match self {
            Self::Plain(function) => function.params(),
            Self::Own(function) => function.params(),
        }
    }
}

/// The modules that need no more than a `Ctx`.
fn modules() -> impl Iterator<Item = &'static Module<Ctx>> {
    [
        natron_modules::MODULES,
        natron_containers::MODULES,
        natron_security::MODULES,
        natron_servers::MODULES,
        natron_system::MODULES,
    ]
    .into_iter()
    .flatten()
}

fn find<C: ?Sized>(modules: impl IntoIterator<Item = &'static Module<C>>, name: &str) -> Option<&'static Function<C>> {
    let (module, name) = name.split_once('.')?;
    modules.into_iter().find(|own| own.name == module)?.functions.iter().find(|function| function.name == name)
}

pub(crate) fn function(name: &str) -> Option<AnyFunction> {
    find(modules(), name).map(AnyFunction::Plain).or_else(|| find(OWN_MODULES, name).map(AnyFunction::Own))
}

pub(crate) fn state(module: &str, name: &str) -> Option<&'static StateFunction<Ctx>> {
    modules().find(|own| own.name == module)?.states.iter().find(|state| state.schema.name == name)
}

/// The declaration of a built-in state function.
pub fn state_schema(module: &str, name: &str) -> Option<Schema> {
    state(module, name).map(|state| state.schema)
}

pub(crate) fn has_functions(module: &str) -> bool {
    modules().any(|own| own.name == module && !own.functions.is_empty())
        || OWN_MODULES.iter().any(|own| own.name == module)
}

pub(crate) fn has_states(module: &str) -> bool {
    modules().any(|own| own.name == module && !own.states.is_empty())
}

fn sorted<T>(entries: impl Iterator<Item = (String, T)>) -> Vec<(String, T)> {
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by(|(a, _), (b, _)| a.cmp(b));
    entries
}

/// Every execution function, by its full name.
pub(crate) fn functions() -> Vec<(String, AnyFunction)> {
    fn all<C: ?Sized + 'static>(
        modules: impl IntoIterator<Item = &'static Module<C>>,
    ) -> impl Iterator<Item = (String, &'static Function<C>)> {
        modules
            .into_iter()
            .flat_map(|module| module.functions.iter().map(|own| (format!("{}.{}", module.name, own.name), own)))
    }
    let plain = all(modules()).map(|(name, function)| (name, AnyFunction::Plain(function)));
    sorted(plain.chain(all(OWN_MODULES).map(|(name, function)| (name, AnyFunction::Own(function)))))
}

/// Every state function, by its full name.
pub(crate) fn states() -> Vec<(String, &'static StateFunction<Ctx>)> {
    let of = |module: &'static Module<Ctx>| {
        module.states.iter().map(|own| (format!("{}.{}", module.name, own.schema.name), own))
    };
    sorted(modules().flat_map(of))
}

pub(crate) fn module_doc(name: &str) -> &'static str {
    OWN_MODULES.iter().find(|own| own.name == name).map_or_else(|| state_module_doc(name), |own| own.doc)
}

pub(crate) fn state_module_doc(name: &str) -> &'static str {
    modules().find(|own| own.name == name).map_or("", |own| own.doc)
}

pub(crate) fn unknown_function(name: &str) -> Diagnostic {
    let problem = error!("'{name}' is not available.").with_kind(Kind::UnknownFunction);
    match name.split_once('.').and_then(|(module, function)| state(module, function)) {
        Some(_) => problem.hint(format!("that is a state; run it with `state.single {name} name=NAME`")),
        None => catalog::advise(problem.suggest(name, functions().iter().map(|(name, _)| name)), Modules, name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(name: &str, doc: &str, params: &[Param]) {
        assert!(!doc.is_empty(), "{name} has no documentation");
        for (index, param) in params.iter().enumerate() {
            let is_last = index + 1 == params.len();
            assert!(param.need != natron_api::Need::Extra || is_last, "{name} takes `Extra` before its last parameter");
            assert!(
                params[..index].iter().all(|other| !other.answers_to(param.spec.name)),
                "{name} repeats {}",
                param.spec.name
            );
        }
    }

    #[test]
    fn an_order_of_arguments_names_only_parameters() {
        for (name, function) in functions() {
            let order = match function {
                AnyFunction::Plain(function) => function.order,
                AnyFunction::Own(function) => function.order,
            };
            for word in order.unwrap_or_default().split_whitespace().filter(|word| *word != "..") {
                assert!(function.params().iter().any(|param| param.answers_to(word)), "{name} has no `{word}`");
            }
        }
    }

    #[test]
    fn every_function_is_declared_once_and_documented() {
        for (name, function) in functions().iter() {
            check(name, function.doc(), &function.params());
        }
        for (name, state) in states().iter() {
            check(name, state.schema.doc, &state.schema.params());
        }
        assert_eq!(functions().windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| pair[0].0.clone()), None);
        assert_eq!(states().windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| pair[0].0.clone()), None);
        let mut modules: Vec<_> = modules().map(|module| module.name).collect();
        modules.sort_unstable();
        assert_eq!(modules.windows(2).find(|pair| pair[0] == pair[1]), None);
    }
}
