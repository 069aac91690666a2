//! Listing and changing the minion's schedule. The minion itself checks a job's times, and runs it.

mod functions;
mod sharing;
mod states;
mod turns;

use natron_api::{Ignored, Params};
use natron_data::{Dict, Result, Value, bail, dict};

use self::functions::*;
use self::states::*;
use crate::{Ctx, Module, own_minion, state};

pub(crate) const MODULE: Module = Module {
    name: "schedule",
    doc: "Have the minion run functions at intervals or at set times.",
    functions: &[
        ADD,
        BUILD_SCHEDULE_ITEM,
        sharing::COPY,
        DELETE,
        DISABLE,
        DISABLE_JOB,
        ENABLE,
        ENABLE_JOB,
        IS_ENABLED,
        turns::JOB_STATUS,
        LIST,
        MODIFY,
        sharing::MOVE,
        turns::POSTPONE_JOB,
        PURGE,
        RELOAD,
        RUN_JOB,
        SAVE,
        turns::SHOW_NEXT_FIRE_TIME,
        turns::SKIP_JOB,
    ],
    states: &[
        state::<Absent>("absent"),
        state::<Disabled>("disabled"),
        state::<states::Enabled>("enabled"),
        state::<Present>("present"),
    ],
};

#[derive(Params)]
struct Persistence {
    /// Keep the change when the minion restarts, in `minion.d/_schedule.conf`.
    #[default(true)]
    persist: bool,
    /// It works whether or not `salt-minion` is running, so it need not be told.
    _offline: Ignored,
}

impl Persistence {
    fn change(&self, ctx: &Ctx, change: impl Fn(&Dict)) -> Result<()> {
        own_minion(ctx)?.change_schedule(self.persist, &change)
    }

    fn put(&self, ctx: &Ctx, name: &str, job: &Dict) -> Result<()> {
        self.change(ctx, |jobs| jobs.insert(name, job))
    }

    /// A job of pillar's gets a copy among the minion's own, which hides it until the minion restarts.
    fn amend(&self, ctx: &Ctx, name: &str, job: &Dict) -> Result<()> {
        let persist = self.persist && own_minion(ctx)?.schedule()?.contains(name);
        Self { persist, _offline: Ignored }.put(ctx, name, job)
    }

    fn switch(&self, ctx: &Ctx, name: &str, job: &Dict, enabled: bool) -> Result<()> {
        job.insert("enabled", enabled);
        self.amend(ctx, name, job)
    }

    fn remove(&self, ctx: &Ctx, name: &str) -> Result<()> {
        check_removable(ctx, name)?;
        self.change(ctx, |jobs| drop(jobs.remove(name)))
    }
}

fn check_removable(ctx: &Ctx, name: &str) -> Result<()> {
    if !own_minion(ctx)?.schedule()?.contains(name) {
        bail!("the job {name} is in pillar, so remove it there, or disable it");
    }
    Ok(())
}

/// A function's answer in Salt's form.
fn verdict(result: bool, comment: impl Into<Value>) -> Dict {
    dict! { "comment" => comment.into(), "result" => result }
}

fn no_such_job(name: &str) -> Dict {
    verdict(false, format!("Job {name} does not exist."))
}

/// The schedule, from `opts`, from `pillar` or from both, with each job in the form in which it is shown and compared.
fn current(ctx: &Ctx, place: Option<&str>) -> Result<Dict> {
    let all = Dict::new();
    if place != Some("opts") {
        all.update(&ctx.pillar().get_dict("schedule").unwrap_or_default());
    }
    if place != Some("pillar") {
        all.update(&own_minion(ctx)?.schedule()?);
    }
    Ok(all.map_values(|job| {
        let Some(job) = job.as_dict().map(Dict::deep_copy) else { return job.clone() };
        job.map_mut().retain(|key, entry| !entry.value.is_none() && !key.to_str().starts_with('_'));
        job.insert("enabled", job.get("enabled").unwrap_or(true.into()));
        job.into()
    }))
}

fn find(ctx: &Ctx, name: &str) -> Result<Option<Dict>> {
    Ok(current(ctx, None)?.get_dict(name))
}

/// A job from the arguments that describe it, checked.
fn build(ctx: &Ctx, name: &str, given: &Dict) -> Result<Dict> {
    let job = dict! { "maxrunning" => 1, "name" => name, "enabled" => true, "jid_include" => true };
    for (key, value) in given.items().into_iter().filter(|(_, value)| !value.is_none()) {
        job.insert(key.as_str().and_then(|key| key.strip_prefix("job_")).map_or(key.clone(), Value::from), value);
    }
    own_minion(ctx)?.next_run(name, &job).map(|_| job)
}

fn modification(name: &str, old: &Dict, new: &Dict) -> Dict {
    dict! { name => dict! { "old" => old, "new" => new } }
}
