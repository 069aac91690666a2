//! State functions: inspect the machine, then apply a plan. None of them knows about `test=True`.

use natron_data::{Diagnostic, Dict, Result};

use crate::{Bind, Binder, Param, Spec, Subject};

/// A state function's typed arguments.
pub trait State<C: ?Sized>: Bind {
    /// Reads the machine and says what would have to change. It changes nothing that the state manages.
    ///
    /// `prereq` calls this alone, before earlier states have run. So leave it to the plan to fail for want of a
    /// parent directory or the like, where the predicted changes can be known without it.
    fn inspect(self, context: &C) -> Result<Inspection<'_>>;

    /// Refuses arguments that `inspect` would refuse on any machine, so that a checker can. The error blames one.
    fn vet(&self) -> Result<()> {
        Ok(())
    }

    /// What becomes of arguments that no parameter names, given all of the state's arguments.
    fn extras(_args: &Dict) -> Extras {
        Extras::Ignored
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extras {
    /// Salt's function has no `**kwargs`, so the state fails.
    Refused,
    /// Nothing reads them. Each gets a warning.
    Ignored,
    /// They have a use, as a template's variables for instance. Only a likely misspelling gets a warning.
    Read,
    /// The function is a site's own, and may read any of them. None gets a warning.
    Unknown,
}

pub enum Inspection<'a> {
    /// There is nothing to do, or nothing that can be done.
    Done(Outcome),
    Plan(Plan<'a>),
}

impl<'a> Inspection<'a> {
    /// Applies the plan, if there is one. It is for a state that is made of others.
    pub fn settle(self) -> Result<Outcome> {
        match self {
            Self::Done(outcome) => Ok(outcome),
            Self::Plan(plan) => plan.apply(),
        }
    }

    /// Passes what happened through `finish`: once the plan has been applied, or now if there is none.
    pub fn then(self, finish: impl FnOnce(Result<Outcome>) -> Result<Outcome> + 'a) -> Result<Self> {
        match self {
            Self::Done(outcome) => finish(Ok(outcome)).map(Self::Done),
            Self::Plan(Plan { prediction, apply, preview }) => {
                Ok(Self::Plan(Plan { prediction, apply: Box::new(|| finish(apply())), preview }))
            }
        }
    }
}

impl From<Outcome> for Inspection<'_> {
    fn from(outcome: Outcome) -> Self {
        Self::Done(outcome)
    }
}

impl<'a> From<Plan<'a>> for Inspection<'a> {
    fn from(plan: Plan<'a>) -> Self {
        Self::Plan(plan)
    }
}

/// What a state did, in the shape that Salt reports.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// `None` is a prediction of change.
    pub result: Option<bool>,
    pub comment: String,
    pub changes: Dict,
    pub warnings: Vec<String>,
    /// More fields for the report, or another `name`.
    pub extra: Option<Dict>,
    /// Its changes are no answer to a `watch`, so `mod_watch` must still run.
    pub still_reacts: bool,
}

impl Outcome {
    pub fn unchanged(comment: impl Into<String>) -> Self {
        Self::changed(comment, Dict::new())
    }

    pub fn changed(comment: impl Into<String>, changes: Dict) -> Self {
        Self {
            result: Some(true),
            comment: comment.into(),
            changes,
            warnings: Vec::new(),
            extra: None,
            still_reacts: false,
        }
    }

    /// A failure. Returning an error does the same and adds the state's source line, so this is for one that
    /// has changes to report.
    pub fn failed(comment: impl Into<String>, changes: Dict) -> Self {
        Self { result: Some(false), ..Self::changed(comment, changes) }
    }

    pub fn predicted(comment: impl Into<String>, changes: Dict) -> Self {
        Self { result: None, ..Self::changed(comment, changes) }
    }

    /// Adds a field to the report.
    pub fn with(mut self, field: &str, value: impl Into<natron_data::Value>) -> Self {
        self.extra.get_or_insert_default().insert(field, value);
        self
    }
}

impl From<Diagnostic> for Outcome {
    fn from(problem: Diagnostic) -> Self {
        Self::failed(problem.to_string(), Dict::new())
    }
}

type Action<'a, T> = Box<dyn FnOnce() -> Result<T> + 'a>;

/// Changes that are due, and the way to make them.
pub struct Plan<'a> {
    /// What `test=True` reports.
    pub prediction: Outcome,
    apply: Action<'a, Outcome>,
    preview: Preview<'a>,
}

enum Preview<'a> {
    Nothing,
    Rehearse,
    /// It is given the prediction, and returns the one to report.
    Predict(Box<dyn FnOnce(Outcome) -> Result<Outcome> + 'a>),
    DryRun(Action<'a, Outcome>),
}

/// A plan that has yet to say how it is previewed. What later states of a preview see rests on that, so there is no default.
#[must_use]
pub struct Draft<'a> {
    /// What `test=True` reports.
    pub prediction: Outcome,
    apply: Action<'a, Outcome>,
}

impl<'a> Draft<'a> {
    /// Says that `apply` changes things only through the host. A preview then runs it against the overlay, so that
    /// later states see its work, and it fails where it really would.
    pub fn rehearsed(self) -> Plan<'a> {
        self.previewed(Preview::Rehearse)
    }

    /// Gives a preview a stand-in for `apply`, which tells the overlay what would happen: an account is added, or a
    /// command may change anything. Its error is a predicted failure.
    pub fn foreseen(self, foresee: impl FnOnce() -> Result<()> + 'a) -> Plan<'a> {
        self.predicted_by(|prediction| foresee().map(|()| prediction))
    }

    /// As [`Draft::foreseen`], for a stand-in that finds out more than `inspect` could, as by a program's own dry run.
    /// It is given the prediction, and returns the one to report.
    pub fn predicted_by(self, predict: impl FnOnce(Outcome) -> Result<Outcome> + 'a) -> Plan<'a> {
        self.previewed(Preview::Predict(Box::new(predict)))
    }

    /// For work that is done elsewhere, and has a test mode of its own. What that reports is the prediction, for a
    /// preview and for a `prereq` check alike.
    pub fn with_dry_run(self, dry_run: impl FnOnce() -> Result<Outcome> + 'a) -> Plan<'a> {
        self.previewed(Preview::DryRun(Box::new(dry_run)))
    }

    /// Says that a preview only reports the prediction, and that later states see nothing of the change. That suits
    /// one that is not to this machine, such as an event.
    pub fn reported_only(self) -> Plan<'a> {
        self.previewed(Preview::Nothing)
    }

    fn previewed(self, preview: Preview<'a>) -> Plan<'a> {
        Plan { prediction: self.prediction, apply: self.apply, preview }
    }
}

impl<'a> Plan<'a> {
    /// `comment` and `changes` are what Salt reports under `test=True`. `apply` reports what really happened.
    #[expect(clippy::new_ret_no_self, reason = "it is a plan only once it has said how it is previewed")]
    pub fn new(comment: impl Into<String>, changes: Dict, apply: impl FnOnce() -> Result<Outcome> + 'a) -> Draft<'a> {
        Draft { prediction: Outcome::predicted(comment, changes), apply: Box::new(apply) }
    }

    pub fn apply(self) -> Result<Outcome> {
        (self.apply)()
    }

    /// What it would do. Unlike a preview, this leaves nothing in the overlay.
    pub fn predict(self) -> Result<Outcome> {
        match self.preview {
            Preview::DryRun(dry_run) => dry_run(),
            _ => Ok(self.prediction),
        }
    }

    /// Leaves the plan's effects in the overlay. The host must be previewing.
    pub fn preview(self) -> Result<Outcome> {
        match self.preview {
            Preview::Nothing => {}
            Preview::DryRun(dry_run) => return dry_run(),
            Preview::Predict(predict) => return predict(self.prediction),
            Preview::Rehearse => {
                let rehearsal = (self.apply)()?;
                if rehearsal.result == Some(false) {
                    return Ok(Outcome::failed(rehearsal.comment, Dict::new()));
                }
            }
        }
        Ok(self.prediction)
    }
}

/// What can be known of a state function without running it.
#[derive(Clone, Copy)]
pub struct Schema {
    pub name: &'static str,
    pub doc: &'static str,
    pub subject: Subject,
    /// Its name is reported with `~` expanded.
    pub expands_home: bool,
    describe: fn(&mut Vec<Param>),
    /// The parameters of a function that is not built in.
    listed: &'static [Param],
    pub extras: fn(&Dict) -> Extras,
    accepts: fn(&Dict) -> Result<()>,
}

impl Schema {
    pub fn of_params(listed: &'static [Param], extras: fn(&Dict) -> Extras) -> Self {
        Self {
            name: "",
            doc: "",
            subject: Subject::Other,
            expands_home: false,
            describe: |_| {},
            listed,
            extras,
            accepts: |_| Ok(()),
        }
    }

    /// Whether the function could read these arguments. It does not look at the machine.
    pub fn accepts(&self, args: &Dict) -> Result<()> {
        (self.accepts)(args)
    }

    pub fn params(&self) -> Vec<Param> {
        let mut params = self.listed.to_vec();
        (self.describe)(&mut params);
        params
    }
}

/// Reads a state's typed arguments from all of its arguments, for a function that works on other states.
pub fn bind_state<S: Bind>(args: &Dict) -> Result<S> {
    S::bind(&mut Binder::new(&[], args, true, |params| S::describe(&Spec::WHOLE, params)), &Spec::WHOLE)
}

/// An entry in a module's table of states.
pub struct StateFunction<C: ?Sized> {
    pub schema: Schema,
    body: for<'a> fn(&'a C, &mut Binder<'_>) -> Result<Inspection<'a>>,
}

impl<C: ?Sized> StateFunction<C> {
    pub const fn of<S: State<C>>(name: &'static str) -> Self {
        Self {
            schema: Schema {
                name,
                doc: S::DOC,
                subject: S::SUBJECT,
                expands_home: S::EXPANDS_HOME,
                describe: |params| S::describe(&Spec::WHOLE, params),
                listed: &[],
                extras: S::extras,
                accepts: |args| bind_state::<S>(args)?.vet(),
            },
            body: |context, binder| S::bind(binder, &Spec::WHOLE)?.inspect(context),
        }
    }

    /// `args` are all of the state's arguments, the engine's keywords among them.
    pub fn inspect<'a>(&self, context: &'a C, args: &Dict) -> Result<Inspection<'a>> {
        (self.body)(context, &mut Binder::new(&[], args, true, self.schema.describe))
    }
}
