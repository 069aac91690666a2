//! Virtual hosts.

use natron_api::{Inspection, Params, State, function};
use natron_data::{Dict, Result};
use natron_modules::{Ctx, refuses_extras};

use super::broker::{Broker, Caller, answer, old_and_new, plan};
use crate::catalog::settled;

fn add(broker: &Broker<'_>, name: &str) -> Result<String> {
    broker.run(&["add_vhost"], &[name])
}

fn delete(broker: &Broker<'_>, name: &str) -> Result<String> {
    broker.run(&["delete_vhost"], &[name])
}

/// Lists the virtual hosts.
#[function]
#[returns(List)]
pub fn list_vhosts(ctx: &Ctx, caller: Caller) -> Result<Vec<String>> {
    Ok(caller.broker(ctx).section("vhosts")?.names())
}

/// Whether a virtual host exists.
#[function]
pub fn vhost_exists(
    ctx: &Ctx,
    /// The virtual host.
    name: String,
    caller: Caller,
) -> Result<bool> {
    Ok(caller.broker(ctx).section("vhosts")?.has(&name))
}

/// Adds a virtual host.
#[function]
#[returns(Dict)]
pub fn add_vhost(
    ctx: &Ctx,
    /// The virtual host.
    vhost: String,
    caller: Caller,
) -> Result<Dict> {
    Ok(answer("Added", add(&caller.broker(ctx), &vhost)?))
}

/// Deletes a virtual host, with its queues and their messages.
#[function]
#[returns(Dict)]
pub fn delete_vhost(
    ctx: &Ctx,
    /// The virtual host.
    vhost: String,
    caller: Caller,
) -> Result<Dict> {
    Ok(answer("Deleted", delete(&caller.broker(ctx), &vhost)?))
}

/// Makes sure that a virtual host exists.
#[derive(Params)]
pub struct Present {
    /// The virtual host.
    name: String,
    caller: Caller,
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, broker) = (self.name, self.caller.broker(ctx));
        let vhosts = broker.section("vhosts")?;
        if vhosts.has(&name) {
            return settled(format!("Virtual Host '{name}' already exists."));
        }
        let foresee = vhosts.would_hold(&name, Some(Dict::new()));
        plan(
            format!("Virtual Host '{name}' will be created."),
            old_and_new("", &name),
            move || add(&broker, &name),
            foresee,
        )
    }
}

/// Deletes a virtual host, with its queues and their messages.
#[derive(Params)]
pub struct Absent {
    /// The virtual host.
    name: String,
    caller: Caller,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, broker) = (self.name, self.caller.broker(ctx));
        let vhosts = broker.section("vhosts")?;
        if !vhosts.has(&name) {
            return settled(format!("Virtual Host '{name}' is not present."));
        }
        let foresee = vhosts.would_hold(&name, None);
        plan(
            format!("Virtual Host '{name}' will be removed."),
            old_and_new(&name, ""),
            move || delete(&broker, &name),
            foresee,
        )
    }
}
