//! The `supervisord` states.

use natron_api::{Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, bail, dict};
use natron_modules::Ctx;

use super::{Control, Process, group_of, without_star};
use crate::program::{ask, settled, text};

/// Complaints that only mean that there was nothing to do.
const HARMLESS: [&str; 3] = ["already started", "not running", "already active"];

impl Process {
    fn is_up(&self) -> bool {
        ["RUNNING", "STARTING"].contains(&&*self.state)
    }
}

/// The processes that a name stands for.
struct Selection {
    processes: Vec<Process>,
    is_group: bool,
    /// The name as `supervisorctl` takes it.
    target: String,
}

impl Selection {
    fn of(ctx: &Ctx, control: &Control, name: &str) -> Result<Self> {
        let mut processes = control.all_processes(ctx)?;
        let prefix = format!("{}:", name.trim_end_matches(':'));
        let is_group = !processes.iter().any(|process| process.name == name)
            && processes.iter().any(|it| it.name.starts_with(&prefix));
        // A group of one program with the group's own name is listed with no colon.
        processes.retain(|process| {
            process.name == name.trim_end_matches(':') || (is_group && process.name.starts_with(&prefix))
        });
        Ok(Self { processes, is_group, target: if is_group { prefix } else { name.to_owned() } })
    }

    fn kind(&self) -> &'static str {
        if self.is_group { "group" } else { "service" }
    }

    fn is_up(&self) -> bool {
        !self.processes.is_empty() && self.processes.iter().all(Process::is_up)
    }
}

fn order(ctx: &Ctx, control: &Control, verb: &str, name: Option<&str>) -> Result<String> {
    let output = ctx.host().run(&control.command(ctx, verb, name)?)?;
    let said = text(&output);
    let is_harmless = |line: &str| HARMLESS.iter().any(|words| line.contains(words));
    if said.lines().any(|line| line.contains("ERROR") && !is_harmless(line)) {
        bail!("{said}");
    }
    if !said.lines().any(is_harmless) {
        output.check()?;
    }
    Ok(said)
}

/// Keeps a program running, and adds it if supervisord has yet to read of it.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Running {
    /// The program, or a group as `NAME:`.
    name: String,
    /// Restart it on every run. When a watched state changes, it is restarted unless this is False.
    restart: Option<bool>,
    /// First have supervisord act on every change to its configuration.
    #[default(false)]
    update: bool,
    control: Control,
}

impl Running {
    fn apply(&self, ctx: &Ctx, name: &str, before: &Selection, is_outdated: bool) -> Result<Outcome> {
        let (mut steps, control) = (Vec::new(), &self.control);
        let mut is_fresh = before.processes.is_empty();
        if is_outdated {
            let said = order(ctx, control, "update", None)?;
            let is_restarted = said.lines().any(|line| line.starts_with(&format!("{}: updated", group_of(name))));
            steps.extend((!is_fresh).then(|| "Updating supervisor".to_owned()));
            is_fresh |= is_restarted;
        } else if is_fresh {
            order(ctx, control, "reread", None)?;
            order(ctx, control, "add", Some(group_of(name)))?;
            steps.push(format!("Adding service: {name}"));
        }
        let now = Selection::of(ctx, control, name)?;
        let kind = if before.processes.is_empty() { String::new() } else { format!(" {}", before.kind()) };
        let is_restart = self.restart == Some(true) && !is_fresh && now.processes.iter().any(Process::is_up);
        let is_start = !is_restart && (!now.is_up() || before.processes.is_empty());
        if is_restart || is_start {
            order(ctx, control, if is_restart { "restart" } else { "start" }, Some(&now.target))?;
            steps.push(format!("{}{kind}: {name}", if is_restart { "Restarting" } else { "Starting" }));
            // One that keeps failing is "already started" between its tries.
            let after = Selection::of(ctx, control, name)?;
            if let Some(failed) = after.processes.iter().find(|process| ["BACKOFF", "FATAL"].contains(&&*process.state))
            {
                bail!("{}: {} ({})", failed.name, failed.state, failed.reason);
            }
        }
        let outcome = Outcome::changed(steps.last().cloned().unwrap_or_default(), dict! { name => steps.join(" ") });
        Ok(Outcome {
            still_reacts: !(is_fresh || is_restart || (is_start && !now.processes.iter().any(Process::is_up))),
            ..outcome
        })
    }
}

impl State<Ctx> for Running {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let name = without_star(&self.name).to_owned();
        let before = Selection::of(ctx, &self.control, &name)?;
        // `reread` only compares the files with what is running.
        let is_outdated = self.update
            && !text(&*ask(ctx, &self.control.command(ctx, "reread", None)?)?).starts_with("No config updates");
        let subject = if before.is_group { format!("Group '{name}'") } else { format!("Service {name}") };
        let comment = match before.is_up() {
            _ if before.processes.is_empty() => format!("{subject} will be added and started"),
            false => format!("{subject} will be started"),
            true if self.restart == Some(true) => format!("{subject} will be restarted"),
            true if is_outdated => "Supervisor will be updated".to_owned(),
            true => return settled(format!("Not starting already running {}: {name}", before.kind())),
        };
        Ok(Plan::new(comment, Dict::new(), move || self.apply(ctx, &name, &before, is_outdated)).reported_only().into())
    }
}

/// Keeps a program stopped.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Dead {
    /// The program, or a group as `NAME:`.
    name: String,
    control: Control,
}

impl State<Ctx> for Dead {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let name = without_star(&self.name).to_owned();
        let selection = Selection::of(ctx, &self.control, &name)?;
        if selection.processes.is_empty() {
            return settled(format!("Service {name} doesn't exist"));
        }
        if !selection.processes.iter().any(|process| process.is_up() || process.state == "BACKOFF") {
            return settled(format!("Service {name} is not running"));
        }
        let comment = format!("Stopping service: {name}");
        let outcome = Outcome::changed(&comment, dict! { &name => &comment });
        let apply = move || order(ctx, &self.control, "stop", Some(&selection.target)).map(|_| outcome);
        Ok(Plan::new(format!("Service {name} is set to be stopped"), Dict::new(), apply).reported_only().into())
    }
}

/// Restarts the program of a `supervisord.running` state, when a state that it watches has changed.
#[derive(Params)]
pub(super) struct OnWatch {
    running: Running,
    /// The function of the watching state.
    sfun: Option<String>,
}

impl State<Ctx> for OnWatch {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Running { name, restart, update, control } = self.running;
        match self.sfun.as_deref() {
            Some("dead") => Dead { name, control }.inspect(ctx),
            _ => Running { name, restart: restart.or(Some(true)), update, control }.inspect(ctx),
        }
    }
}
