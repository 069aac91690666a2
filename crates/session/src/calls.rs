//! The functions and the state that are running, one inside another.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use natron_api::CurrentState;
use natron_data::{Diagnostic, Kind, Result, Value, bail};

/// How deeply functions may call each other, as when a template renders itself with `slsutil.renderer`.
const MAX_DEPTH: usize = 50;

#[derive(Default)]
pub(crate) struct CallStack {
    /// How many execution functions are running.
    depth: Cell<usize>,
    /// The status for `--retcode-passthrough`.
    pub retcode: Cell<i32>,
    state: RefCell<Option<Rc<CurrentState>>>,
    /// The running state's warnings.
    warnings: RefCell<Vec<Diagnostic>>,
}

impl CallStack {
    /// For a job in which whatever is called is called by a template.
    pub fn inside_template() -> Self {
        Self { depth: Cell::new(1), ..Self::default() }
    }

    /// Runs the body of the function `name`.
    pub fn call(&self, name: &str, body: impl FnOnce() -> Result<Value>) -> Result<Value> {
        if self.depth.get() >= MAX_DEPTH {
            bail!("functions call each other deeper than the limit of {MAX_DEPTH} levels");
        }
        // Only the outermost caller knows which function it called. To it, an inner one's misuse is a plain failure.
        self.deeper(body).map_err(|problem| match problem.kind() {
            Kind::Arguments if self.depth.get() > 0 => problem.context(name).with_kind(Kind::General),
            Kind::UnknownFunction => problem.with_kind(Kind::General),
            _ => problem,
        })
    }

    /// Runs `body`, so that no function which it calls is the outermost.
    pub fn deeper<T>(&self, body: impl FnOnce() -> T) -> T {
        self.depth.update(|depth| depth + 1);
        let made = body();
        self.depth.update(|depth| depth - 1);
        made
    }

    /// Runs `body` as a state, and returns the warnings that it gave.
    pub fn as_state(&self, state: CurrentState, body: impl FnOnce()) -> Vec<Diagnostic> {
        let outer_warnings = self.warnings.take();
        self.with_state(state, body);
        self.warnings.replace(outer_warnings)
    }

    /// As [`CallStack::as_state`], for a state that is part of another, which gets its warnings.
    pub fn with_state<T>(&self, state: CurrentState, body: impl FnOnce() -> T) -> T {
        let outer = self.state.replace(Some(Rc::new(state)));
        let made = body();
        self.state.replace(outer);
        made
    }

    pub fn state(&self) -> Option<Rc<CurrentState>> {
        self.state.borrow().clone()
    }

    pub fn is_outermost(&self) -> bool {
        self.depth.get() <= 1 && self.state.borrow().is_none()
    }

    /// Logs a warning, and adds it to those of the running state.
    pub fn warn(&self, warning: Diagnostic) {
        let Some(state) = self.state() else { return tracing::warn!("{warning}") };
        let warning = warning.at(state.span);
        tracing::warn!("{warning}");
        self.warnings.borrow_mut().push(warning);
    }
}
