use natron_api::dates::EXPLICIT_TURNS;
use natron_api::{Extra, Extras, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, dict};

use super::{Persistence, build, find, modification};
use crate::Ctx;

/// Keeps a job in the schedule.
///
/// It takes `function`, `job_args` and `job_kwargs`; one of an interval (`seconds`, `minutes`, `hours`, `days`),
/// `cron`, `when` and `once`; and `splay`, `range`, `skip_during_range`, `after`, `until`, `run_on_start`,
/// `maxrunning`, `return_job`, `returner`, `return_config`, `return_kwargs`, `metadata` and `enabled`.
#[derive(Params)]
pub(super) struct Present {
    /// The job's name.
    name: String,
    persistence: Persistence,
    /// The job's settings, as listed above.
    kwargs: Extra,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, persistence, kwargs } = self;
        let new = build(ctx, &name, &kwargs.0)?;
        let old = find(ctx, &name)?;
        // A turn that was skipped or postponed by hand stays so.
        for key in EXPLICIT_TURNS.into_iter().filter(|key| !new.contains(*key)) {
            if let Some(times) = old.as_ref().and_then(|old| old.get(key)) {
                new.insert(key, times);
            }
        }
        let (would, did, changes) = match old {
            Some(old) if old == new => return Ok(Outcome::unchanged(format!("Job {name} in correct state")).into()),
            Some(old) => ("modified in", format!("Modifying job {name} in schedule"), modification(&name, &old, &new)),
            None => ("added to", format!("Adding new job {name} to schedule"), dict! { &name => "added" }),
        };
        let would = format!("Job: {name} would be {would} schedule.");
        Ok(Plan::new(would, changes.clone(), move || {
            persistence.put(ctx, &name, &new).map(|()| Outcome::changed(did, changes))
        })
        .reported_only()
        .into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

fn not_present(name: &str) -> Inspection<'static> {
    Outcome::unchanged(format!("Job {name} not present in schedule")).into()
}

/// Keeps a job out of the schedule.
#[derive(Params)]
pub(super) struct Absent {
    /// The job's name.
    name: String,
    persistence: Persistence,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, persistence } = self;
        if find(ctx, &name)?.is_none() {
            return Ok(not_present(&name));
        }
        let would = format!("Job: {name} would be deleted from schedule.");
        let changes = dict! { &name => "removed" };
        let plan = Plan::new(would, changes.clone(), move || {
            persistence
                .remove(ctx, &name)
                .map(|()| Outcome::changed(format!("Removed job {name} from schedule"), changes))
        });
        Ok(plan.reported_only().into())
    }
}

/// Keeps a job from running.
#[derive(Params)]
pub(super) struct Disabled {
    /// The job's name.
    name: String,
    persistence: Persistence,
}

impl State<Ctx> for Disabled {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        switched(ctx, self.name, self.persistence, false)
    }
}

/// Lets a job run.
#[derive(Params)]
pub(super) struct Enabled {
    /// The job's name.
    name: String,
    persistence: Persistence,
}

impl State<Ctx> for Enabled {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        switched(ctx, self.name, self.persistence, true)
    }
}

fn switched(ctx: &Ctx, name: String, persistence: Persistence, enabled: bool) -> Result<Inspection<'_>> {
    let Some(job) = find(ctx, &name)? else { return Ok(not_present(&name)) };
    let word = if enabled { "Enabled" } else { "Disabled" };
    let done = Outcome::unchanged(format!("{word} job {name} from schedule"));
    if job.flag("enabled") == enabled {
        return Ok(done.into());
    }
    // Salt reports no changes for it.
    let would = format!("Job: {name} would be {} in schedule.", word.to_lowercase());
    let apply = move || persistence.switch(ctx, &name, &job, enabled).map(|()| done);
    Ok(Plan::new(would, Dict::new(), apply).reported_only().into())
}
