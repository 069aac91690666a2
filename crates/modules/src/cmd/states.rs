use std::path::PathBuf;

use natron_api::{Extra, Extras, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Kind, Result, Value, dict, error};

use super::functions::cache_error;
use super::options::{Finished, Options, given};
use super::script::{Script, run_in_root};
use super::stateful;
use crate::Ctx;
use crate::source::Variables;

#[derive(Clone, Params)]
struct Common {
    options: Options,
    /// The command says what it changed, in JSON or a last line such as `changed=yes comment='done'`. A list that
    /// holds `test_name: COMMAND` also names a command for a preview to run in its place.
    stateful: Option<Value>,
    /// Count a timeout as success.
    #[default(false)]
    ignore_timeout: bool,
}

impl Common {
    fn prepare(&mut self, ctx: &Ctx) {
        self.options.python_shell = Some(true);
        if given(&self.options.shell).is_none() {
            self.options.shell = ctx.grains().get_str("shell").map(|shell| shell.to_string());
        }
    }

    fn is_stateful(&self) -> bool {
        self.stateful.as_ref().is_some_and(Value::is_truthy)
    }

    /// What the user has named for a preview to run.
    fn stand_in(&self) -> Option<String> {
        let name = self.stateful.as_ref()?.as_list()?.get(0)?.as_dict()?.get("test_name")?;
        Some(name.to_string())
    }

    fn check(&self, ctx: &Ctx) -> Result<()> {
        let host = ctx.host();
        let Options { cwd, runas, group, template, .. } = &self.options;
        if let Some(directory) = given(cwd).filter(|directory| template.is_none() && !host.is_dir(directory)) {
            return Err(error!("Desired working directory \"{directory}\" is not available").with_kind(Kind::Missing));
        }
        given(runas).map(|user| host.require_user(user)).transpose()?;
        given(group).map(|group| host.require_group(group)).transpose().map(drop)
    }

    fn outcome(&self, comment: String, mut finished: Finished) -> Outcome {
        if finished.timed_out && self.ignore_timeout {
            finished.retcode = Some(0);
        }
        if self.is_stateful() {
            return stateful::interpret(&finished);
        }
        Outcome { result: Some(finished.succeeded()), ..Outcome::changed(comment, finished.to_dict()) }
    }
}

/// Tells a preview that a command would have run.
fn doubt(ctx: &Ctx) {
    let id = ctx.current_state().and_then(|state| state.low.get("__id__")).unwrap_or_default();
    ctx.host().doubt(&format!("the command of the state `{id}`"));
}

/// The changes that a stand-in reports are a prediction.
fn as_prediction(ctx: &Ctx, outcome: Outcome) -> Outcome {
    if outcome.result == Some(true) && !outcome.changes.is_empty() {
        doubt(ctx);
        return Outcome { result: None, ..outcome };
    }
    outcome
}

/// Runs a command through the shell.
#[derive(Params)]
pub(super) struct Run {
    /// The command.
    name: Value,
    /// A directory to run it in as the root.
    root: Option<PathBuf>,
    common: Common,
}

impl State<Ctx> for Run {
    fn vet(&self) -> Result<()> {
        self.common.options.time_limit().map(drop)
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, root, mut common } = self;
        common.prepare(ctx);
        let stand_in = common.stand_in();
        let mut preflight = common.clone();
        if root.is_some() {
            // The accounts are those of the other root.
            (preflight.options.runas, preflight.options.group) = (None, None);
        }
        let changes = if common.is_stateful() {
            Dict::new()
        } else {
            dict! { "cmd" => &name }
        };
        let checks = preflight.clone();
        let run = move |line: &Value| {
            checks.check(ctx)?;
            let finished = match &root {
                Some(root) => run_in_root(ctx, root, &[], &line.to_str(), common.options.clone())?,
                None => common.options.clone().run(ctx, line)?,
            };
            Ok(common.outcome(format!("Command \"{line}\" run"), finished))
        };
        let run_stand_in = run.clone();
        let plan = Plan::new(format!("Command \"{name}\" would have been executed"), changes, move || run(&name));
        let plan = match stand_in {
            Some(line) => plan.predicted_by(move |_| Ok(as_prediction(ctx, run_stand_in(&line.into())?))),
            None => plan.foreseen(move || preflight.check(ctx).map(|()| doubt(ctx))),
        };
        Ok(plan.into())
    }
}

/// Fetches a script and runs it.
#[derive(Params)]
pub(super) struct RunScript {
    /// The script's source. If `source` is given, the words after the first are the script's arguments.
    #[source(Script)]
    name: Value,
    /// A `salt://` or web address, or a path.
    #[source]
    source: Option<String>,
    /// The script's arguments, as a line of text or a list.
    args: Option<Value>,
    common: Common,
    variables: Variables,
    /// More variables for the template.
    more: Extra,
}

impl State<Ctx> for RunScript {
    fn vet(&self) -> Result<()> {
        self.common.options.time_limit().map(drop)
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, source, args, mut common, variables, more } = self;
        common.prepare(ctx);
        let stand_in = common.stand_in();
        let preflight = common.clone();
        let variables = variables.over(more.0);
        let options = common.options.clone();
        let load = move |name: &str| Script::load(ctx, source.as_deref().unwrap_or(name), &options, &variables);
        let run = move |name: &str, script: Script| {
            common.check(ctx)?;
            let after_name = || name.split_once(' ').map(|(_, args)| args).into();
            let args = args.filter(Value::is_truthy).unwrap_or_else(after_name);
            Ok(common.outcome(format!("Command '{name}' run"), script.run(ctx, &args, &common.options)?))
        };
        let name = name.to_string();
        let script = match load(&name)? {
            Ok(script) => script,
            // An earlier state may supply it.
            Err(problem) if ctx.host().doubts().is_some() => return Err(problem),
            Err(problem) => {
                return Ok(Outcome::failed(format!("Unable to cache script: {problem}"), cache_error()).into());
            }
        };
        let run_stand_in = run.clone();
        let comment = format!("Command '{name}' would have been executed");
        let plan = Plan::new(comment, Dict::new(), move || run(&name, script));
        let plan = match stand_in {
            Some(name) => plan
                .predicted_by(move |_| Ok(as_prediction(ctx, run_stand_in(&name, load(&name)??)?.with("name", name)))),
            None => plan.foreseen(move || preflight.check(ctx).map(|()| doubt(ctx))),
        };
        Ok(plan.into())
    }

    fn extras(args: &Dict) -> Extras {
        if args.flag("template") { Extras::Read } else { Extras::Ignored }
    }
}

/// As `cmd.run`, but only when a state that it watches has changed.
#[derive(Params)]
pub(super) struct Wait {
    _run: Run,
}

impl State<Ctx> for Wait {
    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        Ok(Outcome::unchanged("").into())
    }
}

/// As `cmd.script`, but only when a state that it watches has changed.
#[derive(Params)]
pub(super) struct WaitScript {
    _script: RunScript,
}

impl State<Ctx> for WaitScript {
    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        Ok(Outcome::unchanged("").into())
    }

    fn extras(args: &Dict) -> Extras {
        RunScript::extras(args)
    }
}

/// Runs the command or script of a state whose `watch` has fired.
#[derive(Params)]
pub(super) struct OnWatch {
    /// The watching state's function.
    sfun: String,
    /// The directory that the command sees as `/`.
    root: Option<PathBuf>,
    script: RunScript,
}

impl State<Ctx> for OnWatch {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        if self.sfun.ends_with("script") {
            return self.script.inspect(ctx);
        }
        Run { name: self.script.name, root: self.root, common: self.script.common }.inspect(ctx)
    }
}
