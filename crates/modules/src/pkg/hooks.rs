//! What the engine calls around the `pkg` states.

use natron_api::{Inspection, Outcome, Params, Plan, State, StateFunction};
use natron_data::{Dict, Result, bail};

use super::advance::Advance;
use super::install::Installed;
use super::packages;
use super::transaction::Transaction;
use crate::Ctx;

/// Begins a run: the repositories' lists are fetched once more before anything is installed.
#[derive(Params)]
pub(super) struct Init {
    /// It is only a label.
    _name: natron_api::Ignored,
}

impl State<Ctx> for Init {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        ctx.host().expire_package_lists();
        Ok(Outcome::unchanged("").into())
    }
}

/// Runs the watching state again.
#[derive(Params)]
#[manages(Package)]
pub(super) struct OnWatch {
    /// The state's own function.
    sfun: String,
}

impl State<Ctx> for OnWatch {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let reacts = |state: &&StateFunction<Ctx>| {
            state.schema.name == self.sfun && ["installed", "latest", "purged", "removed"].contains(&&*self.sfun)
        };
        match (super::MODULE.states.iter().find(reacts), ctx.current_state()) {
            (Some(function), Some(state)) => function.inspect(ctx, &state.low),
            _ => bail!("pkg.{} does not work with the watch requisite", self.sfun),
        }
    }
}

/// With `state_aggregate`, installs the packages of all the `pkg.installed` states that are ready in one
/// transaction. Each state still reports its own packages, so its watchers react as they would have.
#[derive(Params)]
pub(super) struct Aggregate {
    /// The state's own function.
    sfun: String,
}

impl State<Ctx> for Aggregate {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Some(state) = ctx.current_state().filter(|_| self.sfun == "installed") else {
            return Ok(Outcome::unchanged("").into());
        };
        let packages = packages(ctx)?;
        let first = natron_api::bind_state::<Installed>(&state.low)?;
        let mut due = Vec::new();
        for low in [&state.low].into_iter().chain(&state.triggers) {
            let other = natron_api::bind_state::<Installed>(low)?;
            if other.is_plain() && other.sourcing.options() == first.sourcing.options() {
                due.extend(other.survey(ctx, &packages)?.1);
            }
        }
        // Whether a held package may change is for its own state to say.
        let holds = packages.holds()?;
        due.retain(|one| !holds.contains(&one.name));
        if due.len() < 2 {
            return Ok(Outcome::unchanged("").into());
        }
        let apply = move || {
            let done = Transaction::plan(ctx, &packages, &due, &first.sourcing, None)?.run(ctx, &packages)?;
            let advance = ctx.caches().get::<Advance>();
            for (name, change) in done.changes.items() {
                let is_asked_for = due.iter().any(|one| name == *one.name);
                if is_asked_for { &advance.asked_for } else { &advance.dependencies }.insert(name, change);
            }
            Ok(done.outcome(""))
        };
        Ok(Plan::new("", Dict::new(), apply).reported_only().into())
    }
}
