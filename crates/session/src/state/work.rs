//! The steps that the `state.*` functions share.

use natron_api::{Args, Extra, Extras, Given, Ignored, Job, Params, Schema, Unsupported};
use natron_data::{Diagnostic, Dict, Report, Span, Value, dict, error, warning};
use natron_engine::{CompileOptions, Passes, Program, RunOptions, Runner};
use natron_tree::{High, TopSettings, Wanted};

use crate::Session;
use crate::drift::Coverage;
use crate::lock::{LockGuard, Turn};
use crate::pillar::Pass;
use crate::rollout::Part;
use crate::survey::Steering;

/// Salt's statuses for `--retcode-passthrough`.
pub(super) const COMPILE_FAILED: i32 = 1;
pub(super) const STATE_FAILED: i32 = 2;
const PILLAR_FAILED: i32 = 5;

/// The option that is set for a job which nobody started by hand. A rollout holds such a job's state runs back.
pub const UNATTENDED: &str = "__unattended";

/// The arguments of every `state.*` function that compiles.
#[derive(Params)]
pub(super) struct Settings {
    /// Show what would change, and change nothing.
    test: Option<Value>,
    /// Wait for another state run to end, where otherwise it is an error.
    queue: Option<Value>,
    /// The environment of the state tree.
    saltenv: Given,
    /// The only pillar environment to use.
    pillarenv: Given,
    /// Merged over the stored pillar for this run.
    pillar: Option<Value>,
    /// SLS names to leave out, or a list of `{id: ID}` and `{sls: NAME}`.
    exclude: Option<Value>,
    /// Run even beside another state run.
    #[default(false)]
    concurrent: bool,
    /// Go on although pillar has errors.
    #[default(false)]
    force: bool,
    /// Call no state function, and report success.
    #[default(false)]
    mock: bool,
    /// Leave out the results of states that succeeded and changed nothing.
    #[default(false)]
    terse: bool,
    /// Send the master an event as each state ends. The default is the option `state_events`.
    state_events: Option<bool>,
    /// The kinds of Python module to sync first, or `all`.
    sync_mods: Option<Value>,
    /// Compiled states are never cached.
    _cache_name: Ignored,
    _cache: Unsupported,
    /// The renderer that decrypts `pillar`, such as `gpg`.
    pillar_enc: Option<String>,
    _localconfig: Unsupported,
    /// Other arguments. `state.single` gives them to its state, and a highstate reads `whitelist`.
    pub kwargs: Extra,
}

impl Settings {
    pub fn previewing(self) -> Self {
        Self { test: Some(true.into()), ..self }
    }

    /// Hands to the one state of a run those of the arguments that it has too, such as `force` and `exclude`.
    pub fn share_with(&mut self, state: Schema, given: &Dict) {
        let (params, reads_any) = (state.params(), (state.extras)(given) == Extras::Unknown);
        for (key, value) in given.items() {
            let is_the_states = match &*key.to_str() {
                "fun" | "name" | "test" | "queue" => false,
                "force" | "exclude" if reads_any => true,
                key => params.iter().any(|param| param.answers_to(key)),
            };
            if is_the_states {
                self.kwargs.0.insert(key, value);
            }
        }
        self.force &= !self.kwargs.0.contains("force");
    }
}

/// How a function ends, other than with a plain value.
pub(super) enum Stop {
    /// It returns this, with a status.
    Answer(Value, i32),
    Error(Diagnostic),
}

impl From<Diagnostic> for Stop {
    fn from(problem: Diagnostic) -> Self {
        Self::Error(problem)
    }
}

pub(super) type Step<T> = Result<T, Stop>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    /// It changes the machine, and so takes the lock. It has this name.
    Run(&'static str),
    Show,
}

/// One call of a `state.*` function.
pub(super) struct Work<'a> {
    pub session: &'a Session,
    pub settings: Settings,
    pub report: Report,
    test: bool,
    /// What the history calls the run.
    title: String,
    steering: Option<Steering>,
    /// With none, its states are not of the tree, and nothing drifts from them.
    pub coverage: Option<Coverage>,
}

impl Session {
    /// Runs `body` with the environments, pillar and `test` that the settings ask for, and then puts back the job's.
    pub(super) fn work(
        &self,
        intent: Intent,
        settings: Settings,
        body: impl FnOnce(&mut Work<'_>) -> Step<Value>,
    ) -> natron_data::Result<Value> {
        if matches!(intent, Intent::Run(_)) {
            self.config.check_safety()?;
            self.check_grains_file()?;
        }
        let saved = self.settings();
        let (pillar, overrides) = (self.set_pillar(None), self.pillar.overrides.take());
        let title = if let Intent::Run(function) = intent { function.to_owned() } else { String::new() };
        let mut work = Work {
            session: self,
            settings,
            report: Report::default(),
            test: false,
            title,
            steering: self.steering.take(),
            coverage: None,
        };
        let done = work.take_turn(intent).and_then(|_lock| {
            work.prepare(intent, overrides.clone())?;
            body(&mut work)
        });
        self.change_settings(|settings| *settings = saved);
        self.set_pillar(pillar);
        self.pillar.overrides.replace(overrides);
        let (value, retcode) = match done {
            Ok(value) => (value, 0),
            Err(Stop::Answer(value, retcode)) => (value, retcode),
            Err(Stop::Error(problem)) => return Err(problem),
        };
        self.set_retcode(retcode);
        Ok(value)
    }
}

/// A list, or names with commas between them.
pub(super) fn split_names(value: &Value) -> Vec<Value> {
    value.to_vec().unwrap_or_else(|| value.to_str().split(',').map(|name| name.trim().into()).collect())
}

fn texts(value: Option<Value>) -> Vec<String> {
    value.filter(Value::is_truthy).iter().flat_map(split_names).map(|name| name.to_string()).collect()
}

impl<'a> Work<'a> {
    fn take_turn(&self, intent: Intent) -> Step<Option<LockGuard<'a>>> {
        let Intent::Run(function) = intent else { return Ok(None) };
        if self.settings.concurrent {
            return Ok(None);
        }
        let wait = self.settings.queue.as_ref().unwrap_or(&self.session.config.state_queue).is_truthy();
        match self.session.lock.take_turn(function, wait)? {
            Turn::Taken(holder) => Err(Stop::Answer(vec![holder].into(), COMPILE_FAILED)),
            Turn::Ours(lock) => Ok(lock),
        }
    }

    /// `inherited` is the `pillar=` of a run that this one is inside.
    fn prepare(&mut self, intent: Intent, inherited: Option<Dict>) -> Step<()> {
        let session = self.session;
        let usual_pillarenv = session.settings().pillarenv;
        self.choose_environments()?;
        session.adopt_master_options()?;
        match &self.settings.pillar {
            Some(Value::Dict(overrides)) => {
                let overrides = natron_api::given_pillar(session, overrides, self.settings.pillar_enc.as_deref())?;
                session.pillar.overrides.replace(Some(overrides));
            }
            Some(_) => {
                let problem = error!("Pillar data must be formatted as a dictionary");
                return Err(problem.hint("write it as pillar='{\"key\": \"value\"}'").into());
            }
            None => {}
        }
        let is_changed = session.settings().pillarenv != usual_pillarenv
            || self.settings.pillar.as_ref().is_some_and(Value::is_truthy);
        let pass = match inherited {
            _ if is_changed => Pass::Second(inherited),
            // A minion compiles pillar afresh for each run, where `salt-call` goes on with the one that it has.
            Some(given) if session.is_salt_call() => {
                session.pillar.overrides.replace(Some(given));
                Pass::Second(None)
            }
            _ => Pass::First,
        };
        let outer = session.pillar.is_for_states.replace(!self.settings.force);
        // The minion's own may be stale, and has none of this run's settings.
        session.set_pillar(Some(session.own_pillar(pass)));
        let errors = session.pillar().get("_errors").filter(|errors| errors.is_truthy() && !self.settings.force);
        session.pillar.is_for_states.set(outer);
        if let Some(errors) = errors {
            let lead = Value::from("Pillar failed to render with the following messages:");
            let lines = [vec![lead], split_names(&errors)].concat();
            return Err(match intent {
                Intent::Run(_) => Stop::Answer(lines.into(), PILLAR_FAILED),
                Intent::Show => error!("{}", lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\n")).into(),
            });
        }
        // A run that a previewed state starts is part of that preview.
        self.test = self.wants_test() || session.host.is_preview();
        match &self.steering {
            Some(steering) if self.test && !steering.test => {
                return Err(
                    error!("`test` is set in this minion's options, grains or pillar, so it is not changed").into()
                );
            }
            Some(steering) => self.test = steering.test,
            None if matches!(intent, Intent::Run(_)) && !self.test && session.opts().flag(UNATTENDED) => {
                if let Some(excuse) = Part::load(&session.config)?.map(|part| part.excuse()) {
                    tracing::warn!("{excuse}");
                    return Err(Stop::Answer(vec![excuse].into(), COMPILE_FAILED));
                }
            }
            None => {}
        }
        session.change_settings(|settings| settings.test = self.test);
        Ok(())
    }

    fn choose_environments(&self) -> Step<()> {
        let (config, Settings { saltenv, pillarenv, .. }) = (&self.session.config, &self.settings);
        if let Some(saltenv) = saltenv.0.as_ref().filter(|saltenv| !saltenv.is_none()) {
            if config.lock_saltenv && config.saltenv != Some(saltenv.to_string()) {
                return Err(error!("lock_saltenv is enabled, saltenv cannot be changed").into());
            }
            self.session.set_saltenv(Some(saltenv.to_string()).filter(|name| !name.is_empty()));
        }
        if let Some(pillarenv) = pillarenv.0.as_ref().or(saltenv.0.as_ref().filter(|_| config.pillarenv_from_saltenv)) {
            let pillarenv = (!pillarenv.is_none()).then(|| pillarenv.to_string()).filter(|name| !name.is_empty());
            self.session.change_settings(|settings| settings.pillarenv = pillarenv);
        }
        Ok(())
    }

    fn wants_test(&mut self) -> bool {
        let (session, extra) = (self.session, &self.settings.kwargs.0);
        let spelt_otherwise = extra.keys().into_iter().find(|key| key.to_str().eq_ignore_ascii_case("test"));
        let is_asked_otherwise = spelt_otherwise.and_then(|key| extra.remove(&key)) == Some(true.into());
        match &self.settings.test {
            Some(Value::Bool(test)) => *test,
            Some(other) => {
                let slip = warning!("`{other}` is taken as the argument `test`, so this is a dry run");
                self.report.push(slip.hint("`test` is True or False; to run one SLS, use `state.apply NAME`"));
                true
            }
            None => {
                let from_data = || session.grains().get("test").or_else(|| session.pillar().get("test"));
                is_asked_otherwise
                    || session.settings().test
                    || session.calls.state().is_some_and(|state| state.is_dry)
                    || from_data().and_then(|test| test.as_bool()) == Some(true)
            }
        }
    }

    pub fn is_subset(&self) -> bool {
        self.steering.as_ref().is_some_and(|own| own.only.is_some())
    }

    pub fn saltenv(&self) -> Option<String> {
        self.session.settings().saltenv
    }

    /// Stops with the errors so far, if there are any, and shows the warnings.
    pub fn checkpoint(&mut self) -> Step<()> {
        let known = ["test", "queue", "saltenv", "pillarenv", "pillar", "exclude", "concurrent", "whitelist", "mock"];
        for key in std::mem::take(&mut self.settings.kwargs.0).keys() {
            self.report
                .push(warning!("the argument `{key}` is not known, and is ignored").suggest(&key.to_str(), known));
        }
        if self.session.config.state_strict {
            self.report.harden();
        }
        let report = std::mem::take(&mut self.report);
        for warning in report.warnings() {
            tracing::warn!("{warning}");
        }
        let errors: Vec<_> = report.errors().map(ToString::to_string).collect();
        if errors.is_empty() { Ok(()) } else { Err(Stop::Answer(errors.into(), COMPILE_FAILED)) }
    }

    pub fn top_matches(&mut self, path: Option<&str>) -> Vec<(String, Vec<Wanted>)> {
        let saltenv = self.saltenv();
        let settings =
            TopSettings { path: path.unwrap_or(&self.session.tree_config().state_top), saltenv: saltenv.as_deref() };
        let mut matches = self.session.state_tree().top_matches(settings, &mut self.report);
        self.report.check(self.session.add_master_tops(&mut matches));
        matches
    }

    pub fn render(&mut self, wanted: &[(String, Vec<Wanted>)]) -> High {
        let high = self.session.state_tree().render_high(wanted, &mut self.report);
        high.exclude(self.settings.exclude.iter().filter(|exclude| exclude.is_truthy()).flat_map(split_names));
        high
    }

    pub fn render_sls(&mut self, mods: &Value) -> High {
        let saltenv = self.saltenv().unwrap_or_else(|| "base".to_owned());
        self.session.set_saltenv(Some(saltenv.clone()));
        if let Some(kinds) = self.settings.sync_mods.as_ref().filter(|kinds| kinds.is_truthy()) {
            self.report.check(self.session.sync_for_states(std::slice::from_ref(&saltenv), Some(kinds)));
        }
        self.title = format!("{} {}", self.title, texts(Some(mods.clone())).join(","));
        let wanted = split_names(mods).into_iter().map(|sls| Wanted { sls: sls.to_string(), span: Span::default() });
        self.render(&[(saltenv, wanted.collect())])
    }

    pub fn render_top(&mut self) -> High {
        let wanted = self.top_matches(None);
        self.render(&wanted)
    }

    pub fn compile(&mut self, high: High, passes: Passes) -> Step<Program> {
        if self.report.has_errors() {
            // Every requisite on a file that did not render would be one more error.
            natron_engine::check_shape(&high.data, &mut self.report);
            self.checkpoint()?;
        }
        let disabled = texts(self.session.opts().get("disabled_requisites"));
        let options = CompileOptions { passes, disabled_requisites: &disabled, sls_read: &high.sls_read };
        let program = natron_engine::compile(high.data, self.session, &options, &mut self.report);
        self.checkpoint().map(|()| program)
    }

    /// The results, with a failing status if any state failed.
    pub fn run(&mut self, program: &Program, listen: bool) -> Step<Value> {
        let (session, options) = (self.session, self.run_options()?);
        if self.test {
            session.host.begin_preview();
        }
        let id = self.steering.as_ref().and_then(|own| own.run.clone()).unwrap_or_else(|| session.run_id());
        let coverage = self.remembered();
        // A run inside another is part of that one's state.
        let is_traced = (coverage.is_some() || self.steering.is_some()) && session.tracer.traces.borrow().is_none();
        if is_traced {
            session.tracer.traces.replace(Some(Default::default()));
        }
        let ran = session.recorded(&id, &self.title, None, || {
            let results = Runner::new(program, session, &options).run(listen);
            let succeeded = natron_engine::succeeded(program, &results);
            ((results, succeeded), succeeded)
        });
        if self.test {
            session.host.end_preview();
        }
        let traces = is_traced.then(|| session.tracer.traces.take()).flatten();
        let ((results, mut succeeded), synced) = ran?;
        if let Err(problem) = synced {
            let failure = dict! {
                "name" => "sync", "result" => false, "changes" => Dict::new(), "__run_num__" => results.len(),
                "comment" => format!("This run's changes may not be on disk: {problem}"),
            };
            results.insert("natron_|-sync_|-sync_|-sync", failure);
            succeeded = false;
        }
        if let (Some(traces), Some(coverage)) = (&traces, coverage) {
            session.remember_run(&id, program, &results, traces, coverage);
        }
        if let (Some(traces), Some(steering)) = (&traces, &self.steering) {
            if steering.test && steering.only.is_none() {
                session.inputs.record_sources(program);
            }
            session.surveyed.set(Some(session.take_survey(program, &results, traces, succeeded)));
        }
        let retcode = if succeeded { 0 } else { STATE_FAILED };
        if self.settings.terse || session.option("state_data").is_some_and(|data| data == "terse") {
            let is_notable = |result: &Dict| !result.flag("result") || result.flag("changes");
            results.map_mut().retain(|_, result| result.value.as_dict().is_some_and(is_notable));
        }
        Err(Stop::Answer(results.into(), retcode))
    }

    /// What the run speaks for, if it sets what the machine drifts from.
    fn remembered(&self) -> Option<Coverage> {
        let (session, steering) = (self.session, self.steering.as_ref());
        let is_minion =
            session.seed.machine.is_none() && session.opts().get("__role").is_none_or(|role| role != "master");
        let is_real = is_minion && !self.test && !self.settings.mock && !steering.is_some_and(|own| own.is_check);
        let is_partial = self.settings.exclude.is_some() || self.is_subset();
        self.coverage.filter(|_| is_real).map(|own| Coverage { is_whole: own.is_whole && !is_partial, ..own })
    }

    fn run_options(&self) -> Step<RunOptions> {
        let session = self.session;
        let mut conditions = Vec::new();
        let by_function = session.option("global_state_conditions").and_then(|all| all.as_dict().cloned());
        for (name, targets) in by_function.unwrap_or_default().items() {
            for target in targets.to_vec().unwrap_or_else(|| vec![targets]) {
                conditions
                    .push((name.to_string(), session.call_unlisted("match.compound", Args::of([target]))?.is_truthy()));
            }
        }
        let max_parallel =
            session.opts().get("state_max_parallel").and_then(|most| usize::try_from(most.as_int()?).ok());
        Ok(RunOptions {
            test: self.test,
            mock: self.settings.mock,
            failhard: session.tree_config().failhard,
            // A steered run must not wait for a master.
            state_events: self.steering.is_none()
                && self.settings.state_events.unwrap_or_else(|| session.tree_config().opts.flag("state_events")),
            lock_saltenv: session.config.lock_saltenv,
            aggregate: session.option("state_aggregate").unwrap_or_default(),
            max_parallel: max_parallel.filter(|most| *most > 0),
            disabled: session.disabled_states(),
            conditions,
            only: self.steering.as_ref().and_then(|own| own.only.clone()),
        })
    }
}
