use std::time::Duration;

use natron_api::{Extras, FromValue, Given, Ignored, Inspection, Outcome, Params, Plan, State};
use natron_data::{Diagnostic, Dict, Kind, Result, Value, bail, dict, error};
use natron_host::providers::services::{Action, Activity, Services};

use super::functions::Manner;
use super::{activity, services};
use crate::Ctx;

/// `enable` may be written as text.
#[derive(Clone, Copy)]
struct Switch(bool);

impl FromValue for Switch {
    const KIND: &'static str = "boolean";

    fn from_value(value: &Value) -> Result<Self> {
        match (value, &*value.to_str().to_lowercase()) {
            (Value::Bool(_) | Value::Str(_), "true") => Ok(Self(true)),
            (Value::Bool(_) | Value::Str(_), "false") => Ok(Self(false)),
            _ => bail!("expected True or False, found {}", value.describe()),
        }
    }
}

/// What `running`, `dead` and their reaction to `watch` share.
#[derive(Params)]
struct Service {
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    /// Whether it starts at boot. By default that is left as it is.
    enable: Option<Switch>,
    /// For an init script with no `status`: a pattern that the service's command line matches.
    sig: Option<String>,
    /// Seconds to wait after starting or stopping it.
    init_delay: Option<f64>,
    manner: Manner,
    /// A common slip for `enable`, which fails the state.
    enabled: Given,
    /// Only Windows waits for a service by it.
    _timeout: Ignored,
}

impl Service {
    fn activity(&self, ctx: &Ctx, services: &Services<'_>) -> Result<Activity> {
        activity(ctx, services, &self.name, self.sig.as_deref())
    }

    /// Whether it is running, or with `false` stopped. One that waits to be restarted is neither.
    fn has_reached(&self, ctx: &Ctx, services: &Services<'_>, running: bool) -> Result<bool> {
        Ok(self.activity(ctx, services)? == if running { Activity::Running } else { Activity::Stopped })
    }

    fn act(&self, ctx: &Ctx, services: &Services<'_>, action: Action) -> Result<()> {
        services.act(&self.name, action, !self.manner.no_block)?;
        if let Some(delay) = self.init_delay {
            ctx.host()
                .sleep(Duration::try_from_secs_f64(delay.max(0.0)).map_err(|_| error!("`init_delay` is too long"))?);
        }
        Ok(())
    }

    /// Brings it to running or to stopped.
    fn inspect(self, ctx: &Ctx, running: bool) -> Result<Inspection<'_>> {
        if self.enabled.0.is_some() {
            return Err(
                error!("Service {} uses non-existent option \"enabled\"", self.name).hint("did you mean `enable`?")
            );
        }
        let services = services(ctx)?;
        let name = &self.name;
        services.load(name)?;
        if !services.exists(name)? {
            return absent(ctx, &services, name, running);
        }
        let must_toggle = !self.has_reached(ctx, &services, running)?;
        let boot = boot_change(&services, name, self.enable.map(|enable| enable.0))?;
        let must_unmask = running && !self.manner.masks(ctx, name)?.is_empty();
        let comment = match (must_toggle, boot, running) {
            (true, _, true) => format!("Service {name} is set to start"),
            (true, _, false) => format!("Service {name} is set to be killed"),
            (false, Some(enable), _) => format!("Service {name} set to be {}", boot_word(enable)),
            _ if must_unmask => format!("Service {name} would be unmasked"),
            _ => return Ok(Outcome::unchanged(format!("The service {name} is already {}", run_word(running))).into()),
        };
        let apply = move || {
            if must_unmask {
                self.manner.unmask(ctx, &self.name)?;
            }
            Ok(self.converge(ctx, &services, must_toggle.then_some(running), boot))
        };
        let mut plan = Plan::new(comment, Dict::new(), apply).rehearsed();
        plan.prediction.still_reacts = !must_toggle;
        Ok(plan.into())
    }

    fn converge(&self, ctx: &Ctx, services: &Services<'_>, toggle: Option<bool>, boot: Option<bool>) -> Outcome {
        let name = &self.name;
        let mut outcome = Outcome { still_reacts: toggle.is_none(), ..Outcome::unchanged("") };
        let mut lines = Vec::new();
        if let Some(running) = toggle {
            let acted = self.act(ctx, services, if running { Action::Start } else { Action::Stop });
            let is_unseen = self.manner.no_block;
            match acted.and_then(|()| Ok(is_unseen || self.has_reached(ctx, services, running)?)) {
                Ok(true) => {
                    outcome.changes.insert(name, running);
                    lines.push(if running {
                        format!("Started service {name}")
                    } else {
                        format!("Service {name} was killed")
                    });
                }
                failed => {
                    outcome.result = Some(false);
                    let cause = failed.err().map(|problem| format!(": {problem}")).unwrap_or_default();
                    lines.push(format!("Service {name} failed to {}{cause}", if running { "start" } else { "die" }));
                }
            }
        }
        // Salt enables an init script that failed to start, but not a unit.
        if let Some(enable) = boot.filter(|_| outcome.result == Some(true) || !services.is_systemd()) {
            match services.set_enabled(name, enable) {
                Ok(()) => {
                    outcome.changes.insert(name, true);
                    lines.push(format!("Service {name} has been {}", boot_word(enable)));
                }
                Err(problem) => {
                    outcome.result = Some(false);
                    lines.push(format!("Service {name} could not be {}: {problem}", boot_word(enable)));
                }
            }
        }
        Outcome {
            comment: if lines.is_empty() { format!("Service {name} was unmasked") } else { lines.join("\n") },
            ..outcome
        }
    }
}

fn run_word(running: bool) -> &'static str {
    if running { "running" } else { "dead" }
}

fn boot_word(enable: bool) -> &'static str {
    if enable { "enabled" } else { "disabled" }
}

fn boot_change(services: &Services<'_>, name: &str, wanted: Option<bool>) -> Result<Option<bool>> {
    let Some(enable) = wanted else { return Ok(None) };
    Ok(services.boot(name)?.would_change(enable).then_some(enable))
}

fn not_available(services: &Services<'_>, name: &str) -> Diagnostic {
    let problem = error!("The named service {name} is not available").with_kind(Kind::Missing);
    problem.suggest(name, services.names().unwrap_or_default())
}

/// A service that is not there is as good as stopped, unless something earlier in a preview may bring it.
fn absent<'a>(ctx: &Ctx, services: &Services<'_>, name: &str, is_needed: bool) -> Result<Inspection<'a>> {
    if is_needed || ctx.host().doubts().is_some() {
        return Err(not_available(services, name));
    }
    Ok(Outcome::unchanged(format!("The named service {name} is not available")).into())
}

/// Keeps a service running. Under `watch` it is restarted, or reloaded with `reload: True`.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Running {
    service: Service,
    _reaction: Reaction,
}

impl State<Ctx> for Running {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.service.inspect(ctx, true)
    }
}

/// Keeps a service stopped.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Dead {
    service: Service,
}

impl State<Ctx> for Dead {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.service.inspect(ctx, false)
    }
}

#[derive(Params)]
struct Reaction {
    /// Under `watch`, reload it in place of a restart.
    #[default(false)]
    reload: bool,
    /// With `reload`, restart it if it cannot reload.
    #[default(false)]
    force: bool,
    /// Under `watch`, stop it and start it, whatever its init script makes of `restart`. systemd always restarts so.
    #[default(false)]
    full_restart: bool,
}

/// Restarts or reloads a service that `running` keeps, and stops one that `dead` keeps.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct OnWatch {
    service: Service,
    /// The watching state's function.
    sfun: Option<String>,
    reaction: Reaction,
}

impl State<Ctx> for OnWatch {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let services = services(ctx)?;
        let Self { service, sfun, reaction } = self;
        services.load(&service.name)?;
        let is_there = services.exists(&service.name)?;
        let activity = if is_there { service.activity(ctx, &services)? } else { Activity::Stopped };
        let (action, done) = match (sfun.as_deref(), activity) {
            (Some("dead"), Activity::Stopped) => return Ok(Outcome::unchanged("Service is already stopped").into()),
            (Some("dead"), _) => (Action::Stop, "stopped"),
            (Some("running"), _) if !is_there => return Err(not_available(&services, &service.name)),
            (Some("running"), Activity::Stopped) => (Action::Start, "started"),
            // A start would only join the one under way, which began with the old settings.
            (Some("running"), Activity::Changing) => (Action::Restart, "started"),
            (Some("running"), _) if reaction.reload && reaction.force => (Action::ForceReload, "reloaded"),
            (Some("running"), _) if reaction.reload => (Action::Reload, "reloaded"),
            (Some("running"), _) if reaction.full_restart => (Action::FullRestart, "restarted"),
            (Some("running"), _) => (Action::Restart, "restarted"),
            (other, _) => bail!("Unable to trigger watch for service.{}", other.unwrap_or_default()),
        };
        let apply = move || {
            Ok(match service.act(ctx, &services, action) {
                Ok(()) => Outcome::changed(format!("Service {done}"), dict! { &service.name => true }),
                Err(problem) => {
                    let changes = if services.is_systemd() {
                        Dict::new()
                    } else {
                        dict! { &service.name => false }
                    };
                    Outcome::failed(format!("Failed to {} the service: {problem}", action.verb()), changes)
                }
            })
        };
        Ok(Plan::new(format!("Service is set to be {done}"), Dict::new(), apply).rehearsed().into())
    }
}

fn inspect_boot(ctx: &Ctx, name: String, enable: bool, manner: Manner) -> Result<Inspection<'_>> {
    let services = services(ctx)?;
    let word = boot_word(enable);
    services.load(&name)?;
    if !services.exists(&name)? {
        return absent(ctx, &services, &name, enable);
    }
    if boot_change(&services, &name, Some(enable))?.is_none() {
        return Ok(Outcome::unchanged(format!("Service {name} is already {word}, and is in the desired state")).into());
    }
    let comment = format!("Service {name} set to be {word}");
    let apply = move || {
        manner.unmask(ctx, &name)?;
        services.set_enabled(&name, enable)?;
        Ok(Outcome::changed(
            format!("Service {name} has been {word}, and is in the desired state"),
            dict! { &name => true },
        ))
    };
    Ok(Plan::new(comment, Dict::new(), apply).rehearsed().into())
}

/// Has a service start at boot, and leaves it running or not as it is.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Enabled {
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    manner: Manner,
}

impl State<Ctx> for Enabled {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        inspect_boot(ctx, self.name, true, self.manner)
    }
}

/// Keeps a service from starting at boot, and leaves it running or not as it is.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Disabled {
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    manner: Manner,
}

impl State<Ctx> for Disabled {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        inspect_boot(ctx, self.name, false, self.manner)
    }
}

#[derive(Params)]
struct Mask {
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    /// The mask that lasts until the next boot.
    #[default(false)]
    runtime: bool,
}

impl Mask {
    fn inspect(self, ctx: &Ctx, masked: bool) -> Result<Inspection<'_>> {
        let systemd =
            ctx.host().systemd().map_err(|_| error!("Service masking needs systemd, which this machine lacks"))?;
        let (Self { name, runtime }, lead) = (&self, if self.runtime { "runtime " } else { "" });
        let word = format!("{lead}{}", if masked { "masked" } else { "unmasked" });
        if systemd.is_masked(name, *runtime)? == masked {
            return Ok(Outcome::unchanged(format!("Service {name} is already {word}")).into());
        }
        let changes = dict! { format!("{lead}masked") => dict! { "old" => !masked, "new" => masked } };
        let outcome = Outcome::changed(format!("Service {name} was {word}"), changes.clone());
        let comment = format!("Service {name} would be {word}");
        let apply = move || systemd.set_masked(&self.name, self.runtime, masked).map(|()| outcome);
        Ok(Plan::new(comment, changes, apply).rehearsed().into())
    }
}

/// Keeps a systemd unit from being started at all.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Masked {
    mask: Mask,
}

impl State<Ctx> for Masked {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.mask.inspect(ctx, true)
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Undoes `service.masked`.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Unmasked {
    mask: Mask,
}

impl State<Ctx> for Unmasked {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.mask.inspect(ctx, false)
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
