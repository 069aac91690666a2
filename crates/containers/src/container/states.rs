use natron_api::{Extras, Inspection, Named, Outcome, Params, Plan, State, bind_state};
use natron_data::{Dict, Kind, Result, Value, bail, dict, error};
use natron_modules::{Ctx, refuses_extras};

use super::functions::{Job, Transition};
use super::running::Running;
use super::{details_path, find, foresee, remove, status, stop, update_mine};
use crate::engine::Engine;

/// Runs a container to its end, each time that the state runs.
#[derive(Params)]
pub(super) struct Run {
    /// The container's name.
    name: String,
    /// Fail if it ends with a status other than 0.
    #[default(true)]
    failhard: bool,
    job: Job,
}

impl State<Ctx> for Run {
    fn extras(_: &Dict) -> Extras {
        Extras::Unknown
    }

    fn vet(&self) -> Result<()> {
        self.job.vet()
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.vet()?;
        let comment = format!("Container would be run{}", if self.job.bg { " in the background" } else { "" });
        let plan = Plan::new(comment, Dict::new(), move || {
            let changes =
                self.job.run(ctx, Some(&self.name)).map_err(|it| it.context("Encountered error running container"))?;
            let Some(code) = changes.get("ExitCode") else {
                return Ok(Outcome::changed("Container was run in the background", changes));
            };
            let outcome = Outcome::changed(format!("Container ran and exited with a return code of {code}"), changes);
            Ok(Outcome { result: Some(!self.failhard || !code.is_truthy()), ..outcome })
        });
        let plan = plan.foreseen(|| {
            ctx.host().doubt("a container");
            Ok(())
        });
        Ok(plan.into())
    }
}

/// Stops containers.
#[derive(Params)]
pub(super) struct Stopped {
    /// The container, unless `containers` is given.
    name: String,
    /// Several containers.
    containers: Option<Vec<String>>,
    /// How many seconds each has to stop.
    shutdown_timeout: Option<i64>,
    /// Stop one that is paused too, in place of failing.
    #[default(false)]
    unpause: bool,
    /// Fail if one does not exist.
    #[default(true)]
    error_on_absent: bool,
}

impl State<Ctx> for Stopped {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (engine, names) = (Engine::of(ctx), self.containers.unwrap_or_else(|| vec![self.name]));
        let (mut absent, mut due) = (Vec::new(), Vec::new());
        for name in &names {
            match find(engine, name)? {
                Some(found) if status(&found) == "paused" && !self.unpause => {
                    bail!("The following container(s) are paused: {name}")
                }
                Some(found) => due.extend((status(&found) != "stopped").then(|| (name.clone(), found))),
                None => absent.push(&**name),
            }
        }
        if self.error_on_absent && !absent.is_empty() {
            return Err(error!("The following container(s) are absent: {}", absent.join(", ")).with_kind(Kind::Missing));
        }
        if due.is_empty() {
            let subject = if let [only] = &names[..] {
                format!("Container '{only}' is")
            } else {
                "All specified containers are".into()
            };
            return Ok(Outcome::unchanged(format!(
                "{subject} {}not running",
                if absent.is_empty() { "" } else { "absent or " }
            ))
            .into());
        }
        let (listed, foreseen) = (due.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(", "), due.clone());
        let plan = Plan::new(format!("The following container(s) will be stopped: {listed}"), Dict::new(), move || {
            let changes = Dict::new();
            for (name, container) in &due {
                if let Err(problem) = stop(engine, container, self.shutdown_timeout) {
                    return Ok(Outcome::failed(format!("Failed to stop container '{name}': {problem}"), changes));
                }
                changes.insert(name, Transition { old: status(container), new: Some("stopped") }.report(true));
            }
            update_mine(engine)?;
            Ok(Outcome::changed(format!("The following container(s) were stopped: {listed}"), changes))
        });
        Ok(plan
            .foreseen(move || foreseen.iter().try_for_each(|(name, found)| foresee(engine, name, Some(found), false)))
            .into())
    }
}

/// Removes a container. Its volumes stay.
#[derive(Params)]
pub(super) struct Absent {
    /// The container's name.
    name: String,
    /// Remove it even if it is running.
    #[default(false)]
    force: bool,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (engine, Self { name, force }) = (Engine::of(ctx), self);
        let Some(container) = find(engine, &name)? else {
            return Ok(Outcome::unchanged(format!("Container '{name}' does not exist")).into());
        };
        let is_stopped = status(&container) == "stopped";
        if !is_stopped && !force {
            bail!("Container is running, set force to True to forcibly remove it");
        }
        let path = details_path(&name)?;
        let plan = Plan::new(format!("Container '{name}' will be removed"), Dict::new(), move || {
            let changes = dict! { "removed" => remove(engine, &container, force, false)? };
            let manner = if is_stopped { "Successfully" } else { "Forcibly" };
            update_mine(engine).map(|()| Outcome::changed(format!("{manner} removed container '{name}'"), changes))
        });
        Ok(plan.foreseen(move || engine.foresee(&path, Value::None)).into())
    }
}

/// Replaces or signals a running container, runs one again, or stops one, when a watched state has changed.
#[derive(Params)]
pub(super) struct OnWatch {
    /// The watching state's function.
    sfun: String,
    all: Named,
}

impl State<Ctx> for OnWatch {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let args = self.all.0.shallow_copy();
        args.remove("sfun");
        match &*self.sfun {
            "running" => match bind_state::<Running>(&args)? {
                mut state if state.watch_action == "force" => {
                    state.force = true;
                    state.inspect(ctx)
                }
                state => Ok(state.signal(ctx)),
            },
            "run" => bind_state::<Run>(&args)?.inspect(ctx),
            "stopped" => bind_state::<Stopped>(&args)?.inspect(ctx),
            "absent" => bind_state::<Absent>(&args)?.inspect(ctx),
            other => bail!("watch requisite is not implemented for {other}"),
        }
    }
}
