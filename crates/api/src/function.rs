//! Execution functions, and the tables that list them.

use natron_data::{Result, Value};

use crate::{Args, Binder, Extensions, Machine, Param, Shape, StateFunction};

/// Calls execution functions by name. Calls are re-entrant, so hold no borrow across one.
pub trait Functions {
    fn has_function(&self, name: &str) -> bool;

    /// Every `module.function`, sorted.
    fn function_names(&self) -> Vec<String>;

    fn has_module(&self, name: &str) -> bool {
        self.function_names().iter().any(|function| function.split_once('.').is_some_and(|(module, _)| module == name))
    }

    fn call(&self, name: &str, args: Args) -> Result<Value>;

    fn machine(&self) -> &dyn Machine;

    fn extensions(&self) -> Option<&dyn Extensions> {
        None
    }
}

/// An execution function that runs in the context `C`. `#[function]` declares one.
pub struct Function<C: ?Sized> {
    pub name: &'static str,
    pub doc: &'static str,
    /// The names that positional arguments take, where that is not the order of the parameters.
    pub order: Option<&'static str>,
    /// `#[pure]`: it changes nothing, and looks only at its arguments, the trees, grains, pillar and options.
    pub is_pure: bool,
    pub shape: Shape,
    pub describe: fn(&mut Vec<Param>),
    pub body: fn(&C, &mut Binder<'_>) -> Result<Value>,
}

impl<C: ?Sized> Function<C> {
    /// The same function under another name.
    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// Those that may be given by position come first, in that order.
    pub fn params(&self) -> Vec<Param> {
        let mut params = self.declared();
        if let Some(names) = self.positional_names() {
            params.sort_by_key(|param| names.iter().position(|name| param.answers_to(name)).unwrap_or(usize::MAX));
        }
        params
    }

    /// Whether a call needs no live machine. A pure function's source must be in the tree for that.
    pub fn is_pure_with(&self, args: &Args) -> bool {
        if !self.is_pure {
            return false;
        }
        self.params().iter().enumerate().filter(|(_, param)| param.spec.role.is_source()).all(|(index, param)| {
            let given = args.positional.get(index).cloned().or_else(|| args.named.get(param.spec.name));
            given.filter(Value::is_truthy).is_none_or(|address| address.to_str().starts_with("salt://"))
        })
    }

    fn declared(&self) -> Vec<Param> {
        let mut params = Vec::new();
        (self.describe)(&mut params);
        params
    }

    fn positional_names(&self) -> Option<Vec<&'static str>> {
        let order = self.order?;
        let Some(rest) = order.strip_prefix(".. ") else { return Some(order.split_whitespace().collect()) };
        let first = rest.split_whitespace().next();
        let earlier = self.declared().into_iter().map(|param| param.spec.name).take_while(|name| Some(*name) != first);
        Some(earlier.chain(rest.split_whitespace()).collect())
    }

    pub fn call(&self, context: &C, mut args: Args) -> Result<Value> {
        if let Some(names) = self.positional_names() {
            args = args.named_as(&names)?;
        }
        (self.body)(context, &mut Binder::new(&args.positional, &args.named, false, self.describe))
    }
}

/// The execution functions and the state functions that share a name, such as `file`.
///
/// The state named `mod_watch`, if there is one, is how the module reacts to `watch` and `listen`. It gets the
/// watching state's arguments, and the name of its function as `sfun`. `mod_init` is inspected once a run,
/// before the module's first state. `mod_aggregate` runs before a state that may be aggregated, to do the work of
/// several at once.
pub struct Module<C: ?Sized + 'static> {
    pub name: &'static str,
    pub doc: &'static str,
    pub functions: &'static [Function<C>],
    pub states: &'static [StateFunction<C>],
}
