//! Runs templates.

mod append;
mod expressions;
mod frame;
mod loops;
mod macros;
mod modules;
mod statements;

use std::cell::Cell;
use std::rc::Rc;

use foldhash::HashMap;
use natron_data::{Diagnostic, Dict, Result, Str, Value, bail};

pub(crate) use self::frame::Frame;
use self::frame::{Context, Layer};
pub use self::modules::Module;
use crate::limits::{Budget, MAX_CALL_DEPTH, check_items, check_text, steps_to_copy};
use crate::undefined::{Cause, Missing};
use crate::{Args, Dialect, Rendered, Template};

/// The program that a template runs in.
pub trait Host {
    /// The template that `from` means by this name, or `None` if there is no such file.
    fn load(&self, name: &str, from: &Template) -> Result<Option<Loaded>>;

    /// What to suggest in place of a template that is not found.
    fn template_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether [`Host::call`] answers to this name. The host's own objects and filters ask, through [`Vm::host`].
    fn has_function(&self, _name: &str) -> bool {
        false
    }

    fn function_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Why [`Host::has_function`] is false for this name, if there is more to say than that it is unknown.
    fn why_missing(&self, _name: &str) -> Option<natron_data::Diagnostic> {
        None
    }

    /// Whatever else the host's own filters need.
    fn context(&self) -> &dyn std::any::Any {
        &()
    }

    fn call(&self, name: &str, _args: Args) -> Result<Value> {
        bail!("there is no function named '{name}'")
    }

    /// Something to call for a `filter` or `test` that the dialect lacks.
    fn addition(&self, _kind: &str, _name: &str) -> Option<Result<Value>> {
        None
    }

    /// Does something with a [foreign](crate::Dynamic::is_foreign) object, which is the first argument.
    fn use_object(&self, operation: &str, _args: Args) -> Result<Value> {
        bail!("`{operation}` cannot be done here")
    }
}

pub struct Loaded {
    pub template: Rc<Template>,
    /// Globals that differ for this template when it is used without context.
    pub globals: Dict,
}

/// What happens when a template prints, tests or loops over something undefined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Undefined {
    Fails,
    IsEmpty,
}

/// Renders a template. The globals are seen by it and by every template that it imports.
pub fn render(
    template: &Rc<Template>,
    globals: Dict,
    host: &dyn Host,
    dialect: &'static Dialect,
    undefined: Undefined,
) -> Result<Rendered> {
    let globals = Rc::new(Layer { names: globals, below: None });
    let mut vm = Vm {
        host,
        dialect,
        strict: undefined == Undefined::Fails,
        context: Context::new(globals.clone(), Vec::new()),
        newline: template.newline.clone(),
        globals: globals.clone(),
        out: Rendered::default(),
        captured: None,
        budget: Budget::default(),
        autoescape: false,
        safe: HashMap::default(),
        modules: Vec::new(),
        closures: Vec::new(),
    };
    vm.run_template(template, globals)?;
    Ok(std::mem::take(&mut vm.out))
}

/// One render in progress.
pub struct Vm<'h> {
    host: &'h dyn Host,
    pub(crate) dialect: &'static Dialect,
    strict: bool,
    globals: Rc<Layer>,
    /// That of the template whose top level is running.
    context: Rc<Context>,
    pub(crate) newline: Str,
    out: Rendered,
    /// The last output that became a value, so that its lines keep their sources if it is printed.
    captured: Option<Rendered>,
    budget: Budget,
    pub(crate) autoescape: bool,
    /// The strings that need no HTML escaping, by address.
    safe: HashMap<usize, Str>,
    /// The templates that were imported without context, which run once.
    modules: Vec<(Rc<Template>, Value)>,
    /// The frames that macros and loops refer back to.
    closures: Vec<Rc<Frame>>,
}

impl Drop for Vm<'_> {
    fn drop(&mut self) {
        for frame in self.closures.iter() {
            frame.clear();
        }
    }
}

thread_local! {
    /// Kept for the thread, as a function that a template calls may start another render.
    static CALL_DEPTH: Cell<usize> = const { Cell::new(0) };
}

struct CallGuard;

impl Drop for CallGuard {
    fn drop(&mut self) {
        CALL_DEPTH.set(CALL_DEPTH.get() - 1);
    }
}

impl<'h> Vm<'h> {
    pub fn host(&self) -> &'h dyn Host {
        self.host
    }

    /// The globals and top-level variables of the running template.
    pub fn variables(&self) -> Dict {
        self.context.flatten()
    }

    /// An undefined value that fails with this error when it is used.
    pub fn undefined(&self, problem: Diagnostic) -> Value {
        self.missing(Cause::Other(problem))
    }

    pub(crate) fn missing(&self, cause: Cause) -> Value {
        Value::object(Missing { cause, strict: self.strict })
    }

    /// Marks text as needing no HTML escaping, as Python's `Markup` does.
    pub(crate) fn mark_safe(&mut self, text: &str) -> Value {
        let text = Str::from(text);
        self.safe.insert(text.as_ptr() as usize, text.clone());
        Value::Str(text)
    }

    pub(crate) fn is_safe(&self, value: &Value) -> bool {
        !self.safe.is_empty() && value.as_str().is_some_and(|text| self.safe.contains_key(&(text.as_ptr() as usize)))
    }

    /// Counts work against the [limits](crate::limits).
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.budget.spend(steps)
    }

    /// Counts the work of making a value, and refuses one that is too large.
    pub(crate) fn made(&mut self, value: Value) -> Result<Value> {
        let steps = match &value {
            Value::Str(text) => check_text(text.len()).map(|()| steps_to_copy(text.len()))?,
            Value::Bytes(bytes) => check_text(bytes.len()).map(|()| steps_to_copy(bytes.len()))?,
            Value::List(list) => check_items(list.len()).map(|()| list.len() / 8)?,
            Value::Tuple(items) => check_items(items.len()).map(|()| items.len() / 8)?,
            Value::BigInt(number) => number.bits() as usize / 64,
            _ => 0,
        };
        self.spend(steps).map(|()| value)
    }

    fn descend(&mut self) -> Result<CallGuard> {
        self.spend(1)?;
        if CALL_DEPTH.get() >= MAX_CALL_DEPTH {
            bail!("macros, imports or includes recurse deeper than the limit of {MAX_CALL_DEPTH} calls");
        }
        CALL_DEPTH.set(CALL_DEPTH.get() + 1);
        Ok(CallGuard)
    }

    /// Runs something with an output of its own.
    fn capture<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Rendered, T)> {
        let outer = std::mem::take(&mut self.out);
        let result = run(self);
        let inner = std::mem::replace(&mut self.out, outer);
        result.map(|result| (inner, result))
    }

    /// Turns captured output into a value.
    fn output_value(&mut self, output: Rendered) -> Result<Value> {
        let value = if self.autoescape { self.mark_safe(&output.text) } else { Value::from(&output.text) };
        self.captured = Some(output);
        self.made(value)
    }

    /// Runs a function's body for its output.
    fn call_body(&mut self, run: impl FnOnce(&mut Self) -> Result<statements::Flow>) -> Result<Value> {
        let _guard = self.descend()?;
        let (output, _) = self.capture(run)?;
        self.output_value(output)
    }

    fn enclose(&mut self, frame: &Rc<Frame>) -> Rc<Frame> {
        if !self.closures.last().is_some_and(|last| Rc::ptr_eq(last, frame)) {
            self.closures.push(frame.clone());
        }
        frame.clone()
    }
}
