//! Plugins.

use natron_api::{Inspection, Params, State, function};
use natron_data::{Dict, Result};
use natron_host::Command;
use natron_modules::{Ctx, refuses_extras};

use super::broker::{Broker, Caller, answer, old_and_new, plan, said};
use crate::catalog::{Catalog, remembered, settled};
use crate::program::operand;

fn tool(broker: &Broker<'_>) -> Command {
    Command::new("rabbitmq-plugins").runas(broker.runas.as_deref()).env("LC_ALL", "C.UTF-8")
}

/// Enabled ones include those that others depend on.
fn plugins<'a>(broker: &Broker<'a>, only_enabled: bool) -> Result<Catalog<'a>> {
    let scope = format!("rabbitmq-plugins {only_enabled}");
    let records = remembered(broker.ctx, scope.clone(), || {
        let command = tool(broker).args(["list", "-q", "-m"]).args(only_enabled.then_some("-e"));
        let listing = said(broker.ctx.host().probe(&command)?)?;
        Ok(listing
            .lines()
            .filter(|line| !line.is_empty() && !line.contains(' '))
            .map(|name| (name, Dict::new()))
            .collect())
    })?;
    Ok(Catalog::new(broker.ctx, scope, records))
}

fn switch(broker: &Broker<'_>, verb: &str, name: &str) -> Result<String> {
    said(broker.ctx.host().run(&tool(broker).args([verb, operand(name)?]))?)
}

#[derive(Params)]
pub struct Plugin {
    /// The plugin, such as `rabbitmq_management`.
    name: String,
    caller: Caller,
}

impl Plugin {
    fn inspect(self, ctx: &Ctx, wanted: bool) -> Result<Inspection<'_>> {
        let (name, broker) = (self.name, self.caller.broker(ctx));
        let (enabled, verb) = (plugins(&broker, true)?, if wanted { "enable" } else { "disable" });
        if enabled.has(&name) == wanted {
            return settled(format!("Plugin '{name}' is already {verb}d."));
        }
        let changes = if wanted { old_and_new("", &name) } else { old_and_new(&name, "") };
        let (would, foresee) =
            (format!("Plugin '{name}' is set to be {verb}d."), enabled.would_hold(&name, wanted.then(Dict::new)));
        plan(
            would,
            changes,
            move || switch(&broker, verb, &name).map(|_| format!("Plugin '{name}' was {verb}d.")),
            foresee,
        )
    }
}

/// Lists the plugins that are installed.
#[function]
#[returns(List)]
pub fn list_available_plugins(ctx: &Ctx, caller: Caller) -> Result<Vec<String>> {
    Ok(plugins(&caller.broker(ctx), false)?.names())
}

/// Lists the plugins that are enabled.
#[function]
#[returns(List)]
pub fn list_enabled_plugins(ctx: &Ctx, caller: Caller) -> Result<Vec<String>> {
    Ok(plugins(&caller.broker(ctx), true)?.names())
}

/// Whether a plugin is enabled.
#[function]
pub fn plugin_is_enabled(ctx: &Ctx, plugin: Plugin) -> Result<bool> {
    Ok(plugins(&plugin.caller.broker(ctx), true)?.has(&plugin.name))
}

/// Enables a plugin.
#[function]
#[returns(Dict)]
pub fn enable_plugin(ctx: &Ctx, plugin: Plugin) -> Result<Dict> {
    Ok(answer("Enabled", switch(&plugin.caller.broker(ctx), "enable", &plugin.name)?))
}

/// Disables a plugin.
#[function]
#[returns(Dict)]
pub fn disable_plugin(ctx: &Ctx, plugin: Plugin) -> Result<Dict> {
    Ok(answer("Disabled", switch(&plugin.caller.broker(ctx), "disable", &plugin.name)?))
}

/// Enables a plugin, with those that it depends on.
#[derive(Params)]
pub struct Enabled {
    plugin: Plugin,
}

impl State<Ctx> for Enabled {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.plugin.inspect(ctx, true)
    }
}

/// Disables a plugin, with those that depend on it.
#[derive(Params)]
pub struct Disabled {
    plugin: Plugin,
}

impl State<Ctx> for Disabled {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.plugin.inspect(ctx, false)
    }
}
