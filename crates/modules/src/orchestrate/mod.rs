//! The `salt.*` states, with which an orchestration on the master directs the minions.

mod local;
mod master;
mod minions;
mod parallel;
mod ssh;

use natron_api::StateFunction;
use natron_data::{Dict, Result, Value, error};

pub use self::ssh::OverSsh;
use crate::{Ctx, Module, own_master};

pub(crate) const MODULE: Module = Module {
    name: "salt",
    doc: "Direct minions, runners and wheel functions from `salt-run state.orchestrate`.",
    functions: &[],
    states: &[
        StateFunction::of::<minions::Function>("function"),
        StateFunction::of::<parallel::Runners>("parallel_runners"),
        StateFunction::of::<master::Runner>("runner"),
        StateFunction::of::<minions::States>("state"),
        StateFunction::of::<master::WaitForEvent>("wait_for_event"),
        StateFunction::of::<master::Wheel>("wheel"),
    ],
};

/// Asks the master for what only a job on its own machine may.
pub fn ask_own_master(ctx: &Ctx, command: &str, fields: Dict) -> Result<Value> {
    match command {
        _ if ctx.opts().get_str("__role").as_deref() == Some("master") => own_master(ctx)?.request(command, fields),
        "_gather" if fields.contains("ssh") => local::ask_master_beside(ctx, command, fields),
        "_gather" if ctx.master().is_none() => local::gather(ctx, &fields),
        "_runner" | "_wheel" if local::has_master_beside(ctx) => local::ask_master_beside(ctx, command, fields),
        _ => Err(error!("this works only on the master").hint("run it with `salt-run state.orchestrate`")),
    }
}
