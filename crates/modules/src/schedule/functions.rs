use natron_api::{Args, Extra, Ignored, Params, function};
use natron_data::yaml::{self, DumpOptions};
use natron_data::{Dict, Result, Value, dict};

use super::{Persistence, build, current, find, modification, no_such_job, verdict};
use crate::{Ctx, own_minion};

#[derive(Params)]
pub(super) struct Change {
    /// Say what would be done, and do nothing.
    #[default(false)]
    pub test: bool,
    pub persistence: Persistence,
}

impl Change {
    /// Reports in Salt's form, with the first comment for a test and the second for the real thing.
    fn make(
        &self,
        [would, did]: [String; 2],
        changes: Dict,
        act: impl FnOnce(&Persistence) -> Result<()>,
    ) -> Result<Dict> {
        if self.test {
            return Ok(report(true, would, Dict::new()));
        }
        act(&self.persistence).map(|()| report(true, did, changes))
    }
}

fn with_changes(verdict: Dict, changes: Dict) -> Dict {
    verdict.insert("changes", changes);
    verdict
}

fn report(result: bool, comment: impl Into<Value>, changes: Dict) -> Dict {
    with_changes(verdict(result, comment), changes)
}

fn missing(name: &str) -> Dict {
    with_changes(no_such_job(name), Dict::new())
}

/// The scheduled jobs.
#[function]
pub(super) fn list(
    ctx: &Ctx,
    /// Also the jobs that options ask for, such as `__mine_interval`.
    #[default(false)]
    show_all: bool,
    /// With false, leave out the jobs that are disabled.
    #[default(true)]
    show_disabled: bool,
    /// Only those in `opts`, or in `pillar`.
    where_: Option<String>,
    /// Give YAML text, in which `saved` says whether a job is in the configuration.
    #[default(true)]
    return_yaml: bool,
    /// It works whether or not `salt-minion` is running, so it need not be told.
    _offline: Ignored,
) -> Result<Value> {
    let all = current(ctx, where_.as_deref())?;
    if show_all && where_.as_deref() != Some("pillar") {
        all.update(&own_minion(ctx)?.upkeep(ctx.pillar().flag("mine_functions"))?);
    }
    all.map_mut().retain(|_, job| show_disabled || job.value.as_dict().is_none_or(|job| job.flag("enabled")));
    if !return_yaml {
        return Ok(all.into());
    }
    let saved = own_minion(ctx)?.saved_schedule()?;
    for (name, job) in all.items() {
        if let Some(job) = job.as_dict() {
            job.insert("saved", saved.contains(&name));
        }
    }
    Ok(yaml::dump(&dict! { "schedule" => all }.into(), &DumpOptions { flow_style: Some(false), ..Default::default() })?
        .into())
}

/// A job, or with no name whether the schedule is on.
#[function]
pub(super) fn is_enabled(
    ctx: &Ctx,
    /// The job's name.
    name: Option<String>,
) -> Result<Value> {
    Ok(match name {
        Some(name) => find(ctx, &name)?.unwrap_or_default().into(),
        None => current(ctx, None)?.get("enabled").unwrap_or(true.into()),
    })
}

/// Checks a job, and gives it as it would be kept.
#[function]
pub(super) fn build_schedule_item(
    ctx: &Ctx,
    /// The job's name.
    name: String,
    /// The job's settings, such as `function` and `minutes`. The state `schedule.present` lists them.
    kwargs: Extra,
) -> Result<Dict> {
    build(ctx, &name, &kwargs.0)
}

/// Adds a job. It takes the arguments of the state `schedule.present`.
#[function]
pub(super) fn add(
    ctx: &Ctx,
    /// The job's name.
    name: String,
    change: Change,
    /// The job's settings, such as `function` and `minutes`. The state `schedule.present` lists them.
    kwargs: Extra,
) -> Result<Dict> {
    if find(ctx, &name)?.is_some() {
        return Ok(report(false, format!("Job {name} already exists in schedule."), Dict::new()));
    }
    let job = build(ctx, &name, &kwargs.0)?;
    let comments = [format!("Job: {name} would be added to schedule."), format!("Added job: {name} to schedule.")];
    change.make(comments, dict! { &name => "added" }, |persistence| persistence.put(ctx, &name, &job))
}

/// Replaces a job. Only its `function` is kept if it is not given.
#[function]
pub(super) fn modify(
    ctx: &Ctx,
    /// The job's name.
    name: String,
    change: Change,
    /// The job's settings, such as `function` and `minutes`. The state `schedule.present` lists them.
    kwargs: Extra,
) -> Result<Dict> {
    let Some(old) = find(ctx, &name)? else {
        return Ok(report(false, format!("Job {name} does not exist in schedule."), Dict::new()));
    };
    kwargs.0.insert("function", kwargs.0.get("function").or_else(|| old.get("function")));
    let new = build(ctx, &name, &kwargs.0)?;
    if new == old {
        return Ok(report(true, format!("Job {name} in correct state"), Dict::new()));
    }
    let comments =
        [format!("Job: {name} would be modified in schedule."), format!("Modified job: {name} in schedule.")];
    let done = change.make(comments, Dict::new(), |persistence| persistence.put(ctx, &name, &new))?;
    done.insert("changes", modification(&name, &old, &new));
    Ok(done)
}

/// Removes a job.
#[function]
pub(super) fn delete(
    ctx: &Ctx,
    /// The job's name.
    name: String,
    change: Change,
) -> Result<Dict> {
    if find(ctx, &name)?.is_none() {
        return Ok(missing(&name));
    }
    let comments =
        [format!("Job: {name} would be deleted from schedule."), format!("Deleted Job {name} from schedule.")];
    change.make(comments, dict! { &name => "removed" }, |persistence| persistence.remove(ctx, &name))
}

/// Removes every job that is not from pillar.
#[function]
pub(super) fn purge(ctx: &Ctx, change: Change) -> Result<Dict> {
    let names: Vec<_> = current(ctx, Some("opts"))?.keys().into_iter().filter(|name| name != "enabled").collect();
    if change.test {
        let comments: Vec<_> =
            names.iter().map(|name| format!("Job: {name} would be deleted from schedule.")).collect();
        return Ok(report(true, comments, Dict::new()));
    }
    change.persistence.change(ctx, |jobs| jobs.map_mut().retain(|name, _| name == "enabled"))?;
    let comments: Vec<_> = names.iter().map(|name| format!("Deleted job: {name} from schedule.")).collect();
    Ok(report(true, comments, names.iter().map(|name| (name, "removed")).collect()))
}

/// The word for a switch's position, and the same with a capital.
fn words(enabled: bool) -> (&'static str, &'static str) {
    if enabled { ("enabled", "Enabled") } else { ("disabled", "Disabled") }
}

fn switch_job(ctx: &Ctx, name: &str, change: &Change, enabled: bool) -> Result<Dict> {
    let Some(job) = find(ctx, name)? else { return Ok(missing(name)) };
    let (word, capital) = words(enabled);
    let comments = [format!("Job: {name} would be {word} in schedule."), format!("{capital} Job {name} in schedule.")];
    change.make(comments, dict! { name => word }, |persistence| persistence.switch(ctx, name, &job, enabled))
}

/// Lets a job run again.
#[function]
pub(super) fn enable_job(
    ctx: &Ctx,
    /// The job's name.
    name: String,
    change: Change,
) -> Result<Dict> {
    switch_job(ctx, &name, &change, true)
}

/// Keeps a job from running.
#[function]
pub(super) fn disable_job(
    ctx: &Ctx,
    /// The job's name.
    name: String,
    change: Change,
) -> Result<Dict> {
    switch_job(ctx, &name, &change, false)
}

fn switch_all(ctx: &Ctx, change: &Change, enabled: bool) -> Result<Dict> {
    let (word, capital) = words(enabled);
    let comments = [format!("Schedule would be {word}."), format!("{capital} schedule on minion.")];
    change.make(comments, dict! { "schedule" => word }, |persistence| {
        persistence.change(ctx, |jobs| jobs.insert("enabled", enabled))
    })
}

/// Turns the whole schedule on.
#[function]
pub(super) fn enable(ctx: &Ctx, change: Change) -> Result<Dict> {
    switch_all(ctx, &change, true)
}

/// Turns the whole schedule off.
#[function]
pub(super) fn disable(ctx: &Ctx, change: Change) -> Result<Dict> {
    switch_all(ctx, &change, false)
}

/// Keeps the jobs that are not from pillar for when the minion restarts.
#[function]
pub(super) fn save(
    ctx: &Ctx,
    /// Say what would be done, and do nothing.
    #[default(false)]
    test: bool,
) -> Result<Dict> {
    if !test {
        own_minion(ctx)?.change_schedule(true, &|_| {})?;
    }
    Ok(verdict(true, if test { "Schedule would be saved." } else { "Schedule (non-pillar items) saved." }))
}

/// Reads the schedule again from the configuration and from pillar.
#[function]
pub(super) fn reload(ctx: &Ctx) -> Result<Dict> {
    let minion = own_minion(ctx)?;
    let saved = minion.saved_schedule()?;
    minion.change_schedule(false, &|jobs| {
        jobs.map_mut().clear();
        jobs.update(&saved);
    })?;
    ctx.call("saltutil.refresh_pillar", Args::default())?;
    Ok(verdict(true, vec!["Reloaded schedule on minion."]))
}

/// Starts a job now.
#[function]
pub(super) fn run_job(
    ctx: &Ctx,
    /// The job's name.
    name: String,
    /// Even if it is disabled.
    #[default(false)]
    force: bool,
) -> Result<Dict> {
    Ok(match find(ctx, &name)? {
        None => no_such_job(&name),
        Some(job) if !job.flag("enabled") && !force => verdict(true, format!("Job {name} is disabled.")),
        Some(_) => {
            own_minion(ctx)?.run_scheduled(&name)?;
            verdict(true, format!("Scheduling Job {name} on minion."))
        }
    })
}
