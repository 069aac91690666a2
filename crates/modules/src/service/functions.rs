use natron_api::{Extra, Params, Unsupported, function};
use natron_data::{Dict, Result, Value, glob};
use natron_host::providers::services::{Action, Activity, Boot};

use super::{activity, services};
use crate::Ctx;

/// How systemd is to act.
#[derive(Params, Clone, Copy)]
pub(super) struct Manner {
    /// Do not wait for systemd to finish.
    #[default(false)]
    pub no_block: bool,
    /// Unmask the unit first.
    #[default(false)]
    unmask: bool,
    /// Remove a runtime mask first.
    #[default(false)]
    unmask_runtime: bool,
}

impl Manner {
    /// The masks that are there and are to go: for each, whether it is the runtime one.
    pub fn masks(self, ctx: &Ctx, name: &str) -> Result<Vec<bool>> {
        let mut masks = Vec::new();
        for (runtime, _) in
            [(false, self.unmask), (true, self.unmask_runtime)].into_iter().filter(|(_, wanted)| *wanted)
        {
            if ctx.host().systemd().is_ok() && ctx.host().systemd()?.is_masked(name, runtime)? {
                masks.push(runtime);
            }
        }
        Ok(masks)
    }

    pub fn unmask(self, ctx: &Ctx, name: &str) -> Result<()> {
        self.masks(ctx, name)?
            .into_iter()
            .try_for_each(|runtime| ctx.host().systemd()?.set_masked(name, runtime, false))
    }
}

/// As in Salt, systemd's refusal to start a service is an error, and any other failure is `False`.
fn act(ctx: &Ctx, name: &str, action: Action, manner: Manner) -> Result<bool> {
    let services = services(ctx)?;
    manner.unmask(ctx, name)?;
    match services.act(name, action, !manner.no_block) {
        Err(problem) if services.is_systemd() && action != Action::Stop => Err(problem),
        done => Ok(report(ctx, done)),
    }
}

fn report(ctx: &Ctx, done: Result<()>) -> bool {
    let failed = done.inspect_err(|problem| tracing::error!("{problem}")).is_err();
    ctx.set_retcode(failed.into());
    !failed
}

/// Starts a service.
#[function]
pub(super) fn start(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    manner: Manner,
) -> Result<bool> {
    act(ctx, &name, Action::Start, manner)
}

/// Stops a service.
#[function]
pub(super) fn stop(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    manner: Manner,
) -> Result<bool> {
    act(ctx, &name, Action::Stop, manner)
}

/// Restarts a service.
#[function]
pub(super) fn restart(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    manner: Manner,
) -> Result<bool> {
    act(ctx, &name, Action::Restart, manner)
}

/// Stops a service and starts it, whatever its init script makes of `restart`.
#[function]
pub(super) fn full_restart(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    manner: Manner,
) -> Result<bool> {
    act(ctx, &name, Action::FullRestart, manner)
}

/// Has a service read its configuration again.
#[function]
pub(super) fn reload(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    manner: Manner,
) -> Result<bool> {
    act(ctx, &name, Action::Reload, manner)
}

/// Reloads a service, or restarts it if it cannot reload.
#[function]
pub(super) fn force_reload(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    manner: Manner,
) -> Result<bool> {
    act(ctx, &name, Action::ForceReload, manner)
}

/// Returns whether a service runs, or for a glob whether each that it matches does.
#[function]
pub(super) fn status(
    ctx: &Ctx,
    /// The service's name, or a glob.
    name: String,
    /// For an init script with no `status`: a pattern that the service's command line matches.
    sig: Option<String>,
) -> Result<Value> {
    let services = services(ctx)?;
    if !glob::is_pattern(&name) {
        return Ok((activity(ctx, &services, &name, sig.as_deref())? == Activity::Running).into());
    }
    let matching = instances(ctx)?.into_iter().filter(|service| glob::matches(&name, service));
    matching
        .map(|service| services.activity(&service).map(|activity| (service, activity == Activity::Running)))
        .collect::<Result<Dict>>()
        .map(Into::into)
}

/// Returns whether there is such a service.
#[function]
pub(super) fn available(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
) -> Result<bool> {
    services(ctx)?.exists(&name)
}

/// Returns whether there is no such service.
#[function]
pub(super) fn missing(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
) -> Result<bool> {
    Ok(!available(ctx, name)?)
}

/// Has a service start at boot.
#[function]
pub(super) fn enable(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    manner: Manner,
    _root: Unsupported,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<bool> {
    manner.unmask(ctx, &name)?;
    services(ctx)?.set_enabled(&name, true).map(|()| true)
}

/// Keeps a service from starting at boot.
#[function("name")]
pub(super) fn disable(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    _root: Unsupported,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<bool> {
    Ok(report(ctx, services(ctx)?.set_enabled(&name, false)))
}

/// Returns whether a service starts at boot.
#[function]
pub(super) fn enabled(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    _root: Unsupported,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<bool> {
    Ok(services(ctx)?.boot(&name)?.is_enabled())
}

/// Returns whether a service does not start at boot.
#[function]
pub(super) fn disabled(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    _root: Unsupported,
) -> Result<bool> {
    Ok(!services(ctx)?.boot(&name)?.is_enabled())
}

/// Lists the services.
#[function]
pub(super) fn get_all(ctx: &Ctx, _root: Unsupported) -> Result<Vec<String>> {
    services(ctx)?.names()
}

/// A template, such as `getty@`, is not itself a service.
fn instances(ctx: &Ctx) -> Result<Vec<String>> {
    Ok(services(ctx)?.names()?.into_iter().filter(|name| !name.ends_with('@') && !name.contains("@.")).collect())
}

fn select(
    ctx: &Ctx,
    test: impl Fn(&natron_host::providers::services::Services<'_>, &str) -> Result<bool>,
) -> Result<Vec<String>> {
    let names = instances(ctx)?;
    let services = ctx.host().services(Box::new(|| names.clone()))?;
    names
        .iter()
        .filter_map(|name| test(&services, name).map(|chosen| chosen.then(|| name.clone())).transpose())
        .collect()
}

/// Lists the services that start at boot.
#[function]
pub(super) fn get_enabled(ctx: &Ctx, _root: Unsupported) -> Result<Vec<String>> {
    select(ctx, |services, name| Ok(services.boot(name)? == Boot::Enabled))
}

/// Lists the services that do not start at boot.
#[function]
pub(super) fn get_disabled(ctx: &Ctx, _root: Unsupported) -> Result<Vec<String>> {
    select(ctx, |services, name| Ok(services.boot(name)? == Boot::Disabled))
}

/// Lists the services that run.
#[function]
pub(super) fn get_running(ctx: &Ctx) -> Result<Vec<String>> {
    services(ctx)?.running_names()
}

/// Keeps a systemd unit from being started at all.
#[function]
pub(super) fn mask(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    /// The mask that lasts until the next boot.
    #[default(false)]
    runtime: bool,
    _root: Unsupported,
) -> Result<bool> {
    ctx.host().systemd()?.set_masked(&name, runtime, true).map(|()| true)
}

/// Undoes `service.mask`.
#[function]
pub(super) fn unmask(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    /// The mask that lasts until the next boot.
    #[default(false)]
    runtime: bool,
    _root: Unsupported,
) -> Result<bool> {
    let systemd = ctx.host().systemd()?;
    if systemd.is_masked(&name, runtime)? {
        systemd.set_masked(&name, runtime, false)?;
    }
    Ok(true)
}

/// Returns whether a systemd unit is masked.
#[function]
pub(super) fn masked(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    /// The mask that lasts until the next boot.
    #[default(false)]
    runtime: bool,
    _root: Unsupported,
) -> Result<bool> {
    ctx.host().systemd()?.is_masked(&name, runtime)
}

/// Returns whether systemd is installed but is not running.
#[function]
pub(super) fn offline(ctx: &Ctx) -> Result<bool> {
    Ok(ctx.host().systemd().is_ok() && !ctx.host().is_dir("/run/systemd/system"))
}

/// Has systemd read its unit files again.
#[function]
pub(super) fn systemctl_reload(ctx: &Ctx) -> Result<bool> {
    ctx.host().systemd()?.reload().map(|()| true)
}

/// Returns the properties of a systemd unit.
#[function]
pub(super) fn show(
    ctx: &Ctx,
    /// The service's name. A systemd unit of another type is named with its ending, such as `.timer`.
    name: String,
    _root: Unsupported,
) -> Result<Dict> {
    let typed = |name: &str, text: &str| match text.strip_prefix('{') {
        Some(fields) => {
            let pairs = fields.trim_end_matches('}').split(" ; ").filter_map(|field| field.split_once('='));
            pairs.map(|(key, value)| (key.trim(), value.trim())).collect::<Dict>().into()
        }
        None if ["Before", "After", "Wants"].contains(&name) => text.split_whitespace().collect::<Vec<_>>().into(),
        None => Value::from(text),
    };
    let listing = ctx.host().systemd()?.properties(&name)?;
    Ok(listing.lines().filter_map(|line| line.split_once('=')).map(|(name, text)| (name, typed(name, text))).collect())
}

/// Lists the services that other units start, and that cannot be enabled.
#[function]
pub(super) fn get_static(ctx: &Ctx, _root: Unsupported) -> Result<Vec<String>> {
    select(ctx, |services, name| Ok(services.boot(name)? == Boot::Fixed))
}

/// Returns the program of each systemd service.
#[function]
pub(super) fn execs(ctx: &Ctx, _root: Unsupported) -> Result<Dict> {
    let program = |name: &String| {
        Some((name.clone(), show(ctx, name.clone(), Unsupported).ok()?.get_dict("ExecStart")?.get("path")?))
    };
    Ok(select(ctx, |_, name| Ok(!name.ends_with('@')))?.iter().filter_map(program).collect())
}

/// Gives a system the basic settings that it lacks, with `systemd-firstboot`.
#[function]
pub(super) fn firstboot(
    ctx: &Ctx,
    /// The locale, such as `en_US.UTF-8`.
    locale: Option<String>,
    /// The locale of messages.
    locale_message: Option<String>,
    /// The console's keyboard layout.
    keymap: Option<String>,
    /// The time zone, such as `Europe/Berlin`.
    timezone: Option<String>,
    /// The host name.
    hostname: Option<String>,
    /// The machine's id.
    machine_id: Option<String>,
    /// The directory of another system to set up, in place of this one.
    root: Option<String>,
) -> Result<bool> {
    let options = [
        ("locale", locale),
        ("locale-messages", locale_message),
        ("keymap", keymap),
        ("timezone", timezone),
        ("hostname", hostname),
        ("machine-id", machine_id),
        ("root", root),
    ];
    let flags = options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
    ctx.host().run(&natron_host::Command::new("systemd-firstboot").args(flags))?.check().map(|_| true)
}
