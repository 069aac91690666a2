//! The `network` states. They work through the `ip` functions, so that a site's own `ip` module can serve them.

use natron_api::{Args, Extra, Extras, FromValue, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, warning};
use natron_host::Command;

use crate::{Ctx, diff};

/// These have no life of their own: their master or the file brings them up.
const DEPENDENT: [&str; 3] = ["slave", "teamport", "source"];

/// One part of the configuration, as `ip.get_PART` has it and as `ip.build_PART` would make it.
struct Part {
    builder: String,
    args: Args,
    is_new: bool,
    /// Empty if nothing differs.
    diff: String,
}

fn lines(value: &Value) -> Vec<String> {
    let split = || value.as_str().unwrap_or_default().lines().map(str::to_owned).collect();
    value.to_vec().map_or_else(split, |lines| lines.iter().map(Value::to_string).collect())
}

impl Part {
    fn of(ctx: &Ctx, part: &str, subject: Option<&str>, positional: Vec<Value>, settings: &Dict) -> Result<Self> {
        let builder = format!("ip.build_{part}");
        let args = |test| Args { positional: positional.clone(), named: settings.shallow_copy() }.with("test", test);
        let old = lines(&ctx.call(&format!("ip.get_{part}"), Args::of(subject))?);
        let new = lines(&ctx.call(&builder, args(true))?);
        let shown = |piece: &String| match piece.split_once("wpa-psk") {
            Some((start, _)) => format!("{start}wpa-psk <redacted>"),
            None if piece.starts_with("@@") || ["--- \n", "+++ \n"].contains(&&**piece) => {
                piece.trim_end_matches('\n').to_owned()
            }
            None => piece.clone(),
        };
        let diff = diff::pieces(&old, &new, ("", "")).iter().map(shown).collect::<Vec<_>>().join("\n");
        Ok(Self { args: args(false), builder, is_new: old.is_empty(), diff })
    }

    fn is_due(&self) -> bool {
        !self.diff.is_empty()
    }

    /// `subject` ends in its verb, as in "Interface eth0 is".
    fn prediction(&self, subject: &str) -> String {
        if self.is_new {
            format!("{subject} set to be added.")
        } else {
            format!("{subject} set to be updated:\n{}", self.diff)
        }
    }

    fn verb(&self) -> &'static str {
        if self.is_new { "added" } else { "updated" }
    }

    /// Writes it, and returns what to report: `added` if it is new, and otherwise its diff.
    fn write(&self, ctx: &Ctx, added: &str) -> Result<String> {
        ctx.call(&self.builder, self.args.clone())?;
        Ok(if self.is_new { added.to_owned() } else { self.diff.clone() })
    }
}

/// Keeps the changes that were made before a failure.
fn concluded(outcome: Outcome, done: Result<()>) -> Result<Outcome> {
    match done {
        Ok(()) => Ok(outcome),
        Err(problem) if outcome.changes.is_empty() => Err(problem),
        Err(problem) => Ok(Outcome::failed(problem.to_string(), outcome.changes)),
    }
}

/// Configures an interface, and brings it up or down. One whose configuration changes is restarted.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Managed {
    /// The interface.
    name: String,
    /// Whether it is up, now and at boot.
    #[default(true)]
    enabled: bool,
    /// Its kind, such as `eth`, `bond`, `slave`, `bridge` or `vlan`.
    #[default("eth")]
    type_: String,
    /// Only write the configuration.
    #[default(false)]
    noifupdown: bool,
    /// Its settings, such as `proto`, `ipaddr`, `netmask`, `gateway` and `dns`.
    kwargs: Extra,
}

impl Managed {
    fn is_up(&self, ctx: &Ctx) -> bool {
        // Its flags cost one small read, where the list of all interfaces grows with their number.
        let flags = ctx.host().read_text(format!("/sys/class/net/{}/flags", self.name)).ok();
        if let Some(flags) = flags.and_then(|flags| u32::from_str_radix(flags.trim().strip_prefix("0x")?, 16).ok()) {
            return flags & 1 == 1;
        }
        ctx.host().interfaces().iter().any(|interface| {
            (interface.name == self.name && interface.up)
                || interface
                    .addresses
                    .iter()
                    .any(|address| self.name.contains(':') && address.label.as_ref() == Some(&self.name))
        })
    }

    fn is_switched(&self) -> bool {
        !self.noifupdown && !DEPENDENT.contains(&&*self.type_) && !self.name.contains("-range")
    }

    /// The interfaces that a running bond should have, and has not.
    fn missing_slaves(&self, ctx: &Ctx) -> Result<Vec<String>> {
        let present = ctx.host().read_text(format!("/sys/class/net/{}/bonding/slaves", self.name));
        let (Ok(present), true) = (present, self.type_ == "bond" && self.enabled && !self.noifupdown) else {
            return Ok(Vec::new());
        };
        let wanted = Vec::<String>::from_value(&self.kwargs.0.get("slaves").unwrap_or_default())?;
        let is_missing = |name: &&str| *name != "none" && !present.split_whitespace().any(|own| own == *name);
        Ok(wanted.iter().flat_map(|names| names.split_whitespace()).filter(is_missing).map(str::to_owned).collect())
    }

    fn switch(&self, ctx: &Ctx, changes: &Dict) -> Result<()> {
        let name = &self.name;
        let call = |function| ctx.call(function, Args::of([name, &self.type_]));
        let status = match (self.enabled, self.is_up(ctx)) {
            _ if name.contains("-range") && !self.noifupdown => {
                return ctx.call("service.restart", Args::of(["network"])).map(drop);
            }
            _ if !self.is_switched() => None,
            (true, true) if changes.is_empty() => None,
            (true, is_up) => {
                // It may have been brought up by hand, or be down while its tools think otherwise. Either way it must come up.
                if let Err(problem) = call("ip.down") {
                    tracing::debug!("{name} did not go down: {}", problem.message());
                }
                call("ip.up")?;
                Some(if is_up { "restart to validate" } else { "is up" })
            }
            (false, true) => {
                call("ip.down")?;
                // ifdown succeeds, and does nothing, for one that ifup did not bring up.
                if self.is_up(ctx) && !name.contains(':') {
                    ctx.host().run(&Command::new("ip").args(["link", "set", "dev", name, "down"]))?.check()?;
                }
                Some("down")
            }
            (false, false) => None,
        };
        if let Some(status) = status {
            changes.insert("status", format!("Interface {name} {status}"));
            ctx.reload_grains()?;
        }
        let missing = self.missing_slaves(ctx)?;
        for slave in &missing {
            for words in [&["down"][..], &["master", name]] {
                ctx.host().run(&Command::new("ip").args(["link", "set", "dev", slave]).args(words))?.check()?;
            }
            changes.insert("enslave", format!("Added slaves '{}' to master '{name}'", missing.join(" ")));
        }
        Ok(())
    }
}

impl State<Ctx> for Managed {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, settings) = (self.name.clone(), &self.kwargs.0);
        if let Some(address) = settings.remove("addr") {
            ctx.warn(warning!("'addr' is not a valid argument name; use 'hwaddr'"));
            settings.insert("hwaddr", settings.get("hwaddr").unwrap_or(address));
        }
        let subject = if self.type_ == "source" { "source" } else { &name };
        let positional = vec![(&name).into(), (&self.type_).into(), self.enabled.into()];
        let interface = Part::of(ctx, "interface", Some(subject), positional, settings)?;
        let has_bond = self.type_ == "bond" && ctx.has_function("ip.get_bond");
        let bond = has_bond
            .then(|| Part::of(ctx, "bond", Some(&name), vec![(&name).into()], settings))
            .transpose()?
            .filter(Part::is_due);
        let current = format!("Interface {name} is up to date.");
        let comment = match &bond {
            _ if interface.is_due() => interface.prediction(&format!("Interface {name} is")),
            Some(bond) => bond.prediction(&format!("Bond interface {name} is")),
            None if self.is_switched() && self.is_up(ctx) != self.enabled => {
                format!("Interface {name} is set to be brought {}.", if self.enabled { "up" } else { "down" })
            }
            None if !self.missing_slaves(ctx)?.is_empty() => {
                format!("Bond interface {name} is set to be given its slaves.")
            }
            None => return Ok(Outcome::unchanged(current).into()),
        };
        let apply = move || {
            let mut outcome = Outcome::unchanged(current);
            let done = (|| {
                if interface.is_due() {
                    outcome.changes.insert("interface", interface.write(ctx, "Added network interface.")?);
                    outcome.comment = format!("Interface {name} {}.", interface.verb());
                }
                if let Some(bond) = bond {
                    outcome.changes.insert("bond", bond.write(ctx, &format!("Added bond {name}."))?);
                    outcome.comment = format!("Bond interface {name} {}.", bond.verb());
                }
                self.switch(ctx, &outcome.changes)
            })();
            concluded(outcome, done)
        };
        let foresee = || {
            ctx.host().doubt("an interface, which is still to be configured,");
            Ok(())
        };
        Ok(Plan::new(comment, Dict::new(), apply).foreseen(foresee).into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

/// Writes a part, and has the network take it up.
fn plan<'a>(
    ctx: &'a Ctx,
    part: Part,
    subject: &str,
    key: &'static str,
    added: String,
    comment: String,
) -> Result<Inspection<'a>> {
    let prediction = part.prediction(subject);
    let apply = move || {
        let outcome = Outcome::changed(comment, natron_data::dict! { key => part.write(ctx, &added)? });
        let applied = ctx.call("ip.apply_network_settings", Args { positional: Vec::new(), ..part.args });
        concluded(outcome, applied.map(drop))
    };
    Ok(Plan::new(prediction, Dict::new(), apply).reported_only().into())
}

/// Sets an interface's static routes. If they change, the network is restarted.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Routes {
    /// The interface.
    name: String,
    /// `routes` is a list of dictionaries of `name`, `ipaddr`, `netmask`, `gateway` and `metric`. With
    /// `require_reboot: True` the network is not restarted.
    kwargs: Extra,
}

impl State<Ctx> for Routes {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let name = self.name;
        let part = Part::of(ctx, "routes", Some(&name), vec![(&name).into()], &self.kwargs.0)?;
        if !part.is_due() {
            return Ok(Outcome::unchanged(format!("Interface {name} routes are up to date.")).into());
        }
        let (added, comment) =
            (format!("Added interface {name} routes."), format!("Interface {name} routes {}.", part.verb()));
        plan(ctx, part, &format!("Interface {name} routes are"), "network_routes", added, comment)
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

/// Sets the machine's name and its other global settings. If they change, the network is restarted.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct System {
    /// It is only a label.
    _name: natron_api::Ignored,
    /// `enabled`, `hostname`, `apply_hostname` and `require_reboot`. Debian also takes `search`, and Red Hat `gateway`,
    /// `gatewaydev`, `nozeroconf`, `nisdomain` and `retain_settings`.
    kwargs: Extra,
}

impl State<Ctx> for System {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        // Salt says so whether or not it has changed them.
        let comment = "Global network settings are up to date.".to_owned();
        let part = Part::of(ctx, "network_settings", None, Vec::new(), &self.kwargs.0)?;
        if !part.is_due() {
            return Ok(Outcome::unchanged(comment).into());
        }
        plan(
            ctx,
            part,
            "Global network settings are",
            "network_settings",
            "Added global network settings.".to_owned(),
            comment,
        )
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}
