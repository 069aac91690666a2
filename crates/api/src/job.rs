//! What a function may ask of the job that runs it.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use natron_data::{Diagnostic, Dict, Result, Span, Str, Value};

use crate::{Files, Functions, Master, Minion, Param, Template};

pub trait Job: Functions {
    /// The parameters of an execution function, if there is one of that name.
    fn function_params(&self, name: &str) -> Option<Vec<Param>>;

    /// Every configuration option.
    fn opts(&self) -> Dict;

    /// The job's own grains: a change to them is seen by whatever runs later.
    fn grains(&self) -> Dict;

    /// Reads the machine and the grains file again.
    fn reload_grains(&self) -> Result<()>;

    /// The job's own pillar, compiled on first use, with a state run's `pillar=` over it. If it did not render, it
    /// lists the reasons under `_errors`.
    fn pillar(&self) -> Dict;

    /// Compiles pillar afresh, and leaves the job's own as it is.
    fn compile_pillar(&self, request: &PillarRequest) -> Dict;

    fn refresh_pillar(&self);

    /// The state tree.
    fn files(&self) -> Rc<dyn Files>;

    /// The job's master, if it has one.
    fn master(&self) -> Option<&dyn Master>;

    /// The minion that the job belongs to. A job that only compiles for another machine has none.
    fn minion(&self) -> Option<&dyn Minion>;

    /// The environment that `salt://` means now: the running state's, or else the configured one, or `base`.
    fn saltenv(&self) -> Str;

    /// Renders with the job's files, functions, grains and pillar.
    fn render(&self, template: &Template<'_>) -> Result<Value>;

    /// The state being inspected or applied.
    fn current_state(&self) -> Option<Rc<CurrentState>>;

    /// Whether the running function is the one that the user named, and not one that a template, a state or another
    /// function called. What it returns is shown to the user, so it masks pillar.
    fn is_outermost(&self) -> bool;

    /// Sets the status that `--retcode-passthrough` exits with.
    fn set_retcode(&self, retcode: i32);

    /// Reports a warning on standard error, and among the running state's `warnings`.
    fn warn(&self, warning: Diagnostic);

    /// What functions keep for the length of the job.
    fn caches(&self) -> &Caches;
}

#[derive(Clone, Debug, Default)]
pub struct PillarRequest {
    /// `None` takes the job's own.
    pub saltenv: Option<String>,
    /// `None` takes the job's own.
    pub pillarenv: Option<String>,
    /// Merged over the result.
    pub overrides: Option<Dict>,
}

#[derive(Debug)]
pub struct CurrentState {
    /// Its arguments, with `state`, `fun`, `__id__`, `__sls__` and its requisites, as `state.show_lowstate` shows.
    pub low: Dict,
    pub saltenv: Str,
    /// Where it was declared.
    pub span: Span,
    /// For `mod_watch`: the watched states that changed. For `mod_aggregate`: the later states that are ready.
    pub triggers: Vec<Dict>,
    /// Every state of the run, in the same form as `low`.
    pub run: Rc<[Dict]>,
    /// No plan will be applied: this is a preview, or the check of a `prereq`. Only a site's Python needs to know.
    pub is_dry: bool,
}

/// How far a state run has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    pub done: usize,
    pub total: usize,
    /// The ID of the state that is starting.
    pub label: &'a str,
}

/// One short line, such as `[3/12] nginx`.
impl std::fmt::Display for Progress<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "[{}/{}] {:.200}", self.done + 1, self.total, self.label.replace(char::is_control, " "))
    }
}

/// Holds one value of each type.
#[derive(Default)]
pub struct Caches(RefCell<Vec<Rc<dyn Any>>>);

impl Caches {
    pub fn get<T: Any + Default>(&self) -> Rc<T> {
        let found = self.0.borrow().iter().find(|cache| cache.is::<T>()).cloned();
        found.and_then(|cache| cache.downcast().ok()).unwrap_or_else(|| {
            let cache = Rc::new(T::default());
            self.0.borrow_mut().push(cache.clone());
            cache
        })
    }
}
