//! The mode, and the policy's booleans.

use natron_api::{Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Kind, Result, Value, dict, error};
use natron_host::Command;
use natron_host::providers::check_word;
use natron_modules::{Ctx, refuses_extras};

use super::{CONFIG, configured, succeeds};
use crate::listing::{Listing, ask, settled};

const RUNNING: Listing = Listing {
    name: "selinux mode",
    read: |ctx| {
        let flag = selinux_fs_path(ctx)?.and_then(|path| ctx.host().read_text(format!("{path}/enforce")).ok());
        Ok(
            dict! { "mode" => flag.map_or("Disabled", |flag| if flag.trim() == "0" { "Permissive" } else { "Enforcing" }) },
        )
    },
};

const BOOLEANS: Listing = Listing {
    name: "selinux booleans",
    read: |ctx| {
        let entry = |line: &str| {
            let (name, rest) = line.split_once('(')?;
            let ((state, default), about) =
                rest.split_once(')').and_then(|(both, about)| Some((both.split_once(',')?, about)))?;
            let about = about.split_whitespace().collect::<Vec<_>>().join(" ");
            Some((
                name.trim().to_owned(),
                dict! { "State" => state.trim(), "Default" => default.trim(), "Description" => about },
            ))
        };
        Ok(ask(ctx, &Command::new("semanage").args(["boolean", "--list"]))?.lines().filter_map(entry).collect())
    },
};

/// Returns where SELinux's file system is mounted, or None.
#[function]
pub(super) fn selinux_fs_path(ctx: &Ctx) -> Result<Option<&'static str>> {
    Ok(["/sys/fs/selinux", "/selinux"].into_iter().find(|path| ctx.host().is_file(format!("{path}/enforce"))))
}

/// Returns the running mode: `Enforcing`, `Permissive` or `Disabled`.
#[function]
pub(super) fn getenforce(ctx: &Ctx) -> Result<String> {
    Ok(RUNNING.get(ctx)?.get_str("mode").unwrap_or_default().to_string())
}

/// Returns the mode that the machine starts in, or None.
#[function]
pub(super) fn getconfig(ctx: &Ctx) -> Result<Option<&'static str>> {
    Ok(configured(ctx, "SELINUX").and_then(|word| mode_named(&word).ok()))
}

fn mode_named(word: &str) -> Result<&'static str> {
    match &*word.to_lowercase() {
        "enforcing" | "enforce" | "enforced" | "enabled" | "1" | "on" | "true" => Ok("Enforcing"),
        "permissive" | "0" | "off" | "false" => Ok("Permissive"),
        "disabled" | "disable" => Ok("Disabled"),
        _ => Err(error!("{word} is not an accepted mode")),
    }
}

/// Sets the mode, now and for the next start, and returns the running one. Only a reboot enters or leaves `Disabled`.
#[function]
pub(super) fn setenforce(
    ctx: &Ctx,
    /** `enforcing`, `permissive` or `disabled`. */
    mode: String,
) -> Result<String> {
    let (mode, running) = (mode_named(&mode)?, getenforce(ctx)?);
    let old = ctx.host().read_text(CONFIG)?;
    let (now, flag) = if mode == "Enforcing" { (mode, "1") } else { ("Permissive", "0") };
    if running != "Disabled" && running != now {
        RUNNING.change(ctx, &Command::new("setenforce").arg(flag), |running| {
            running.insert("mode", now);
            Ok(())
        })?;
    }
    if getconfig(ctx)? != Some(mode) {
        let (setting, is_setting) =
            (format!("SELINUX={}", mode.to_lowercase()), |line: &str| line.trim().starts_with("SELINUX="));
        let lines = old.lines().map(|line| if is_setting(line) { &*setting } else { line });
        let lines: Vec<_> = lines.chain((!old.lines().any(is_setting)).then_some(&*setting)).collect();
        ctx.host().write(CONFIG, &(lines.join("\n") + "\n"))?;
    }
    getenforce(ctx)
}

/// Sets the mode, now and for the next start. Leaving `disabled` fails until the machine has been rebooted.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Mode {
    /// `enforcing`, `permissive` or `disabled`.
    name: String,
}

impl State<Ctx> for Mode {
    refuses_extras!();

    fn vet(&self) -> Result<()> {
        mode_named(&self.name).map(drop).map_err(|problem| problem.blaming("name"))
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (wanted, running, stored) = (mode_named(&self.name)?, getenforce(ctx)?, getconfig(ctx)?);
        let is_stored = stored.unwrap_or("Disabled") == wanted;
        if is_stored && running == wanted {
            return settled(format!("SELinux is already in {wanted} mode"));
        }
        if is_stored && wanted == "Disabled" && running == "Permissive" {
            return settled("SELinux is permissive, and will be disabled at the next reboot".to_owned());
        }
        let needs_reboot = running == "Disabled" && wanted != "Disabled";
        let failure = format!("Failed to set SELinux to {wanted} mode: it is disabled until the next reboot");
        if is_stored && needs_reboot {
            return Err(error!("{failure}"));
        }
        let old = if running == wanted || needs_reboot { Value::from(stored) } else { running.into() };
        let predicted = dict! { "old" => &old, "new" => wanted };
        let plan = Plan::new(format!("SELinux mode is set to be changed to {wanted}"), predicted.clone(), move || {
            let new = setenforce(ctx, wanted.to_owned())?;
            Ok(match needs_reboot {
                true => Outcome::failed(failure, predicted),
                false => Outcome::changed(
                    format!("SELinux has been set to {wanted} mode"),
                    dict! { "old" => old, "new" => new },
                ),
            })
        });
        Ok(plan.rehearsed().into())
    }
}

/// Returns each boolean's `State`, `Default` and `Description`.
#[function]
#[returns(Dict)]
pub(super) fn list_sebool(ctx: &Ctx) -> Result<Dict> {
    Ok(BOOLEANS.get(ctx)?.deep_copy())
}

/// Returns a boolean's `State`, `Default` and `Description`, or nothing.
#[function]
#[returns(Dict)]
pub(super) fn getsebool(
    ctx: &Ctx,
    /** Its name. */
    boolean: String,
) -> Result<Dict> {
    Ok(BOOLEANS.get(ctx)?.get_dict(&boolean).unwrap_or_default().deep_copy())
}

fn switch(name: &str, value: &Value) -> Result<&'static str> {
    match &*value.to_str().to_lowercase() {
        "1" | "on" | "yes" | "true" => Ok("on"),
        "0" | "off" | "no" | "false" => Ok("off"),
        _ => Err(error!("{value} is not a valid value for the boolean {name}").blaming("value")),
    }
}

#[derive(Params)]
pub(super) struct Persistence {
    /// Keep the setting after a reboot.
    #[default(false)]
    persist: bool,
}

impl Persistence {
    fn command(&self, pairs: &Dict) -> Result<Command> {
        let pair = |(name, value): (Value, Value)| {
            check_word("a boolean's name", &name.to_str())?;
            Ok(format!("{name}={}", switch(&name.to_str(), &value)?))
        };
        let pairs = pairs.items().into_iter().map(pair).collect::<Result<Vec<_>>>()?;
        Ok(Command::new("setsebool").args(self.persist.then_some("-P")).args(pairs))
    }
}

/// Sets a boolean, and returns whether that succeeded.
#[function]
pub(super) fn setsebool(
    ctx: &Ctx,
    /// Its name.
    boolean: String,
    /// `on` or `off`.
    value: Value,
    how: Persistence,
) -> Result<bool> {
    setsebools(ctx, Dict::from_iter([(boolean, value)]), how)
}

/// Sets several booleans at once, and returns whether that succeeded.
#[function]
pub(super) fn setsebools(
    ctx: &Ctx,
    /** The values, by name. */
    pairs: Dict,
    how: Persistence,
) -> Result<bool> {
    succeeds(ctx, &how.command(&pairs)?)
}

/// Sets booleans of the policy.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Boolean {
    /// The boolean, unless `booleans` is given.
    name: String,
    /// `on` or `off`.
    value: Option<Value>,
    /// Several: values by name, or a list of names and of such dictionaries.
    booleans: Vec<Value>,
    how: Persistence,
}

impl State<Ctx> for Boolean {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, value, mut booleans, how } = self;
        booleans.retain(Value::is_truthy);
        let wanted = Dict::new();
        for item in if booleans.is_empty() { vec![name.into()] } else { booleans } {
            wanted.update(&item.as_dict().cloned().unwrap_or_else(|| Dict::from_iter([(&item, value.clone())])));
        }
        let (known, due, changes, mut correct) = (BOOLEANS.get(ctx)?, Dict::new(), Dict::new(), Vec::new());
        let fields = if how.persist { &["State", "Default"][..] } else { &["State"] };
        let shown = |mut all: Vec<Value>| if all.len() == 1 { all.remove(0) } else { Value::tuple(all) };
        for (name, value) in wanted.items() {
            let new = Value::from(switch(&name.to_str(), &value)?);
            let missing = || error!("Boolean {name} is not available").with_kind(Kind::Missing);
            let current = known.get_dict(&name.to_str()).ok_or_else(missing)?;
            let old: Vec<_> = fields.iter().filter_map(|field| current.get(*field)).collect();
            if old.iter().all(|old| *old == new) {
                correct.push(name);
            } else {
                changes.insert(&name, dict! { "old" => shown(old), "new" => shown(vec![new.clone(); fields.len()]) });
                due.insert(name, new);
            }
        }
        let say = |verb: &str| {
            let lines = [("were in the correct state", correct.clone()), (verb, due.keys())].map(|(verb, names)| {
                let mut names: Vec<_> = names.iter().map(Value::to_string).collect();
                names.sort();
                (!names.is_empty()).then(|| format!("The following booleans {verb}: {}", names.join(", ")))
            });
            lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
        };
        if due.is_empty() {
            return settled(say(""));
        }
        let (comment, outcome) = (say("would be changed"), Outcome::changed(say("have been changed"), changes.clone()));
        let plan = Plan::new(comment, changes, move || {
            BOOLEANS.change(ctx, &how.command(&due)?, |known| {
                for (name, value) in due.items() {
                    let entry = known.get_dict(&name.to_str()).unwrap_or_default();
                    fields.iter().for_each(|field| entry.insert(*field, &value));
                }
                Ok(())
            })?;
            Ok(outcome)
        });
        Ok(plan.rehearsed().into())
    }
}
