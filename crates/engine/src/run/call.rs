//! One state: its guards, its function, its `check_cmd`, its retries and its reaction to `watch`.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use foldhash::HashMap;
use natron_api::{CurrentState, Extras, Inspection, Outcome, Param, Schema};
use natron_data::secrets::{MASK, Redactor};
use natron_data::{Diagnostic, Dict, Kind, Result, Span, Str, error};

use super::guard::{self, Guarded};
use super::pending::Pending;
use super::reactors::Describer;
use super::record::Record;
use super::retry::Retry;
use super::{Executor, Mode, RunOptions, slot};
use crate::compile::strangers;
use crate::{Chunk, Program};

struct Declared {
    schema: Schema,
    params: Vec<Param>,
    has_own_check: bool,
}

pub(super) struct Caller<'a> {
    pub executor: &'a dyn Executor,
    pub options: &'a RunOptions,
    pub pending: Pending<'a>,
    program: &'a Program,
    reactors: Describer,
    redactor: OnceCell<Redactor>,
    /// The node being applied, which others may react to.
    node: Cell<Option<usize>>,
    run: Rc<[Dict]>,
    declared: RefCell<HashMap<(Str, Str), Rc<Declared>>>,
}

impl<'a> Caller<'a> {
    pub fn new(program: &'a Program, executor: &'a dyn Executor, options: &'a RunOptions) -> Self {
        let run = program.chunks.iter().map(|chunk| chunk.low.clone()).collect();
        let pending = Pending::new(program, executor, !options.test);
        Self {
            executor,
            options,
            pending,
            program,
            reactors: Describer::default(),
            redactor: OnceCell::new(),
            node: Cell::new(None),
            run,
            declared: RefCell::default(),
        }
    }

    /// The record of a state that was not run.
    pub fn refusal(&self, outcome: Outcome) -> Record {
        Record { outcome, ran: false, guarded: false, timing: Some((self.executor.time_of_day(), 0.0)) }
    }

    pub fn fails_hard(&self, chunk: &Chunk, record: &Record) -> bool {
        record.failed() && !self.options.test && chunk.options.failhard.unwrap_or(self.options.failhard)
    }

    /// As [`Caller::apply`], for a node of the graph.
    pub fn apply_node(&self, node: usize, chunk: &Chunk, triggers: Option<Vec<Dict>>) -> Record {
        self.node.set(Some(node));
        let record = self.apply(chunk, triggers);
        self.node.set(None);
        record
    }

    /// Applies or previews a state. With `triggers`, it reacts to them unless it made changes of its own.
    pub fn apply(&self, chunk: &Chunk, triggers: Option<Vec<Dict>>) -> Record {
        let record = self.call_with_retries(chunk, &[]);
        let has_reacted =
            record.guarded || record.timing.is_none() || (record.has_changes() && !record.outcome.still_reacts);
        let Some(triggers) = triggers.filter(|_| !has_reacted) else { return record };
        let mut reaction = self.react(chunk, &triggers);
        if record.failed() && !reaction.failed() {
            // Salt reports the reaction alone, and so hides the failure.
            reaction
                .outcome
                .warnings
                .push(format!("Before it reacted to `watch`, the state failed: {}", record.outcome.comment));
        }
        reaction.outcome.changes.update(&record.outcome.changes);
        reaction
    }

    /// Has a state react to changes of those that it watches.
    pub fn react(&self, chunk: &Chunk, triggers: &[Dict]) -> Record {
        self.call_with_retries(&chunk.through("mod_watch"), triggers)
    }

    fn call_with_retries(&self, chunk: &Chunk, triggers: &[Dict]) -> Record {
        let mode = if self.options.test { Mode::Preview } else { Mode::Apply };
        let attempt = || self.call(chunk, triggers.to_vec(), mode);
        match &chunk.options.retry {
            Some(retry) => Retry::read(retry).run(mode, attempt, || self.executor.retrying()),
            None => attempt(),
        }
    }

    pub fn call(&self, chunk: &Chunk, triggers: Vec<Dict>, mode: Mode) -> Record {
        let verified = self.verify(chunk).and_then(|found| Ok((found, slot::fill_runas(self.executor, chunk)?)));
        let ((declared, umask), filled) = match verified {
            Ok(verified) => verified,
            Err(problem) => {
                return Record { outcome: problem.at(chunk.span).into(), ran: true, guarded: false, timing: None };
            }
        };
        let chunk = filled.as_ref().unwrap_or(chunk);
        let (start, clock) = (self.executor.time_of_day(), Instant::now());
        tracing::info!("Running state [{}] {}", self.logged_id(chunk), chunk.full_function());
        let own_env = chunk.options.saltenv.clone().filter(|_| !self.options.lock_saltenv);
        let saltenv = own_env.or_else(|| chunk.options.sls_saltenv.clone()).unwrap_or_else(|| "base".into());
        let (low, run, is_dry) = (chunk.low.clone(), self.run.clone(), mode != Mode::Apply);
        let state = CurrentState { low, saltenv, span: chunk.span, triggers, run, is_dry };
        let mut ran = None;
        let warnings =
            self.executor.within(state, umask, &mut || ran = Some(self.guarded_call(chunk, &declared, mode)));
        let ran = ran.unwrap_or_else(|| Err(error!("the state was not run")));
        let (mut outcome, guarded) = ran.unwrap_or_else(|problem| (problem.at(chunk.span).into(), false));
        outcome.warnings.extend(warnings.iter().map(ToString::to_string));
        let milliseconds = clock.elapsed().as_micros() as f64 / 1000.0;
        tracing::info!(
            "Completed state [{}] in {milliseconds} ms: result {}, {}",
            self.logged_id(chunk),
            natron_data::Value::from(outcome.result),
            if outcome.changes.is_empty() { "no changes" } else { "changed" },
        );
        Record { outcome, ran: true, guarded, timing: Some((start, milliseconds)) }
    }

    /// An ID that a template made may hold a secret, as a command's does.
    fn logged_id(&self, chunk: &Chunk) -> String {
        if chunk.options.no_log {
            MASK.to_owned()
        } else if chunk.low.span("__id__").text().is_some_and(|line| line.contains(&*chunk.id)) {
            chunk.id.to_string()
        } else {
            self.redactor.get_or_init(|| self.executor.redactor()).redact(&chunk.id)
        }
    }

    /// Checks that the state can be called at all, and reads its `umask`.
    fn verify(&self, chunk: &Chunk) -> Result<(Rc<Declared>, Option<u32>)> {
        if chunk.name.is_truthy() && chunk.name.as_str().is_none() {
            let problem = error!("The name of state '{}' is {}, not text", chunk.id, chunk.name.describe());
            return Err(problem.at(chunk.low.span("name")).hint("put quotes around it"));
        }
        let declared = self.declared(chunk)?;
        chunk.require_arguments(&declared.params)?;
        let umask = chunk.options.umask.as_ref().map(|umask| {
            let octal = u32::from_str_radix(&umask.value.to_str(), 8).ok().filter(|mask| *mask <= 0o777);
            octal.ok_or_else(|| {
                error!("Invalid umask: {}", umask.value).at(umask.span).hint("write octal digits, as in '022'")
            })
        });
        Ok((declared, umask.transpose()?))
    }

    fn declared(&self, chunk: &Chunk) -> Result<Rc<Declared>> {
        let key = (chunk.module.clone(), chunk.function.clone());
        if let Some(declared) = self.declared.borrow().get(&key) {
            return Ok(declared.clone());
        }
        let schema = self.executor.schema(&chunk.module, &chunk.function).ok_or_else(|| self.not_found(chunk))?;
        let is_first = self.declared.borrow().keys().all(|(module, _)| *module != chunk.module);
        if is_first && self.executor.schema(&chunk.module, "mod_init").is_some() {
            self.executor.inspect(&chunk.module, "mod_init", &chunk.low)?;
        }
        let params = schema.params();
        let has_own_check = params.iter().any(|param| param.answers_to("check_cmd"));
        let declared = Rc::new(Declared { schema, params, has_own_check });
        self.declared.borrow_mut().insert(key, declared.clone());
        Ok(declared)
    }

    fn not_found(&self, chunk: &Chunk) -> Diagnostic {
        let name = chunk.full_function();
        let sls = chunk.sls().map(|sls| format!(" in SLS '{sls}'")).unwrap_or_default();
        if let Some(reason) = self.executor.why_missing(&chunk.module, &chunk.function) {
            return reason.context(format_args!("State '{name}' was not found{sls}\nReason"));
        }
        error!("State '{name}' was not found{sls}")
            .hint("Natron has no such function; `salt-call --local sys.list_state_functions` lists those that it has")
            .suggest(&name, self.executor.state_names())
    }

    /// Returns the outcome, and whether a guard held the state back.
    fn guarded_call(&self, chunk: &Chunk, declared: &Declared, mode: Mode) -> Result<(Outcome, bool)> {
        if let Some(problem) = &chunk.misspelling {
            return Err(problem.clone());
        }
        if !chunk.function.starts_with("mod_")
            && (declared.schema.extras)(&chunk.low) == Extras::Refused
            && let Some(key) = strangers(chunk, &declared.params).next()
        {
            return Err(chunk.refusal(&key, &declared.params));
        }
        // What was assumed before now belongs to another state.
        self.executor.take_assumption();
        let Guarded { skip, doubt, warnings } = guard::check(self.executor, chunk, &declared.params, mode)?;
        let guarded = skip.is_some();
        let mut outcome = match skip {
            Some(comment) => Outcome::unchanged(comment),
            None => self.call_function(chunk, mode),
        };
        outcome.warnings.extend(warnings);
        if let Some(doubt) = doubt.or(self.executor.take_assumption()) {
            outcome.comment = self.uncertain(&outcome.comment, &doubt);
        }
        // A prediction cannot be checked before it has come true.
        if !declared.has_own_check && outcome.result.is_some() {
            guard::check_cmd(self.executor, chunk, &mut outcome);
        }
        Ok((outcome, guarded))
    }

    fn uncertain(&self, comment: &str, reason: &str) -> String {
        self.executor.doubted(reason);
        format!("{comment}\nThis prediction is uncertain: {reason}.")
    }

    fn change(&self, chunk: &Chunk, apply: impl FnOnce() -> Result<Outcome>) -> Result<Outcome> {
        let mut reactors = Vec::new();
        if let Some(node) = self.node.get() {
            self.pending.expect(node);
            reactors = self.reactors.reacting_to(node, self.program, &self.pending);
        }
        self.executor.changing(chunk, &reactors);
        let earlier_changes = self.executor.change_count();
        let outcome = apply();
        // An error reports no changes, and the next run may find the work done.
        if let Some(node) =
            self.node.get().filter(|_| outcome.is_err() && self.executor.change_count() > earlier_changes)
        {
            self.pending.incur(node, true);
        }
        self.executor.changed(outcome.as_ref().is_ok_and(|outcome| !outcome.changes.is_empty()));
        outcome
    }

    fn call_function(&self, chunk: &Chunk, mode: Mode) -> Outcome {
        if self.options.mock {
            return Outcome::unchanged("Not called, mocked");
        }
        let is_meant = |name: &str| ["*", &chunk.module, &chunk.full_function()].contains(&name);
        let conditions = self.options.conditions.iter().filter(|(name, _)| is_meant(name));
        if conditions.map(|(_, is_met)| *is_met).max() == Some(false) {
            return Outcome::predicted("Failed to meet global state conditions. State not called.", Dict::new());
        }
        let (mut predicted, mut filled_name) = (Dict::new(), None);
        let outcome = slot::fill(self.executor, &chunk.low).and_then(|args| {
            filled_name =
                args.get("name").map(|name| self.executor.shown(chunk, name)).filter(|name| *name != chunk.name);
            match self.executor.inspect(&chunk.module, &chunk.function, &args)? {
                // Such as `test.succeed_with_changes`, which has nothing to apply.
                Inspection::Done(outcome) if mode == Mode::Apply && !outcome.changes.is_empty() => {
                    self.change(chunk, || Ok(outcome))
                }
                Inspection::Done(outcome) => Ok(outcome),
                Inspection::Plan(plan) if mode == Mode::Inspect => plan.predict(),
                Inspection::Plan(plan) if mode == Mode::Apply => self.change(chunk, || plan.apply()),
                Inspection::Plan(plan) => {
                    predicted = plan.prediction.changes.clone();
                    plan.preview()
                }
            }
        });
        let outcome = outcome.unwrap_or_else(|problem| match (problem.kind(), mode, self.executor.doubts()) {
            // The states that asked for the check run first, and may well supply what is missing.
            (Kind::Missing, Mode::Inspect, _) => Outcome::predicted(problem.message(), predicted),
            (Kind::Missing, Mode::Preview, Some(doubt)) => Outcome::predicted(
                self.uncertain(problem.message(), &format!("{doubt} may supply what is missing")),
                predicted,
            ),
            _ => {
                let span = blamed_argument(chunk, &problem).unwrap_or(chunk.span);
                problem.at(span).into()
            }
        });
        filled_name.into_iter().fold(outcome, |outcome, name| outcome.with("name", name))
    }
}

/// The line of the argument that an error blames, or of the one whose value it says was not found.
fn blamed_argument(chunk: &Chunk, problem: &Diagnostic) -> Option<Span> {
    let blamed = problem.argument().filter(|argument| *argument != "name").map(|argument| chunk.low.span(argument));
    let by_value = || {
        let subject = problem.subject()?;
        let is_own = |key: &str| !matches!(key, "name" | "state" | "fun") && !key.starts_with("__");
        let arguments = chunk.low.spanned().into_iter();
        arguments.filter(|(key, value, _)| is_own(&key.to_str()) && *value == subject).map(|(.., span)| span).next()
    };
    blamed.filter(|span| span.is_known()).or_else(by_value).filter(|span| span.is_known())
}
