//! Giving a scheduled job to other minions, which the master's `peer` must allow for `schedule.add`.

use natron_api::{Args, function};
use natron_data::{Dict, Result, Value};

use super::functions::Change;
use super::{check_removable, find, no_such_job, verdict};
use crate::Ctx;

/// Adds a job on other minions. It succeeds only if some answered, and each of those took it.
fn share(ctx: &Ctx, name: &str, job: Dict, target: &str, done: String) -> Result<Dict> {
    for key in ["args", "kwargs"] {
        if let Some(value) = job.remove(key) {
            job.insert(format!("job_{key}"), value);
        }
    }
    job.insert("name", name);
    job.insert("__kwarg__", true);
    let answers = ctx.call("publish.publish", Args::of([target, "schedule.add"]).with("arg", vec![job]))?;
    let answers = answers.as_dict().cloned().unwrap_or_default();
    let has_failed = |answer: &Value| !answer.as_dict().is_some_and(|answer| answer.flag("result"));
    let failed = Vec::from_iter(answers.items().into_iter().filter(|(_, answer)| has_failed(answer)).map(|(id, _)| id));
    let (report, minions) = match () {
        () if answers.is_empty() => {
            return Ok(verdict(false, "no servers answered the published schedule.add command"));
        }
        () if failed.is_empty() => (verdict(true, done), answers.keys()),
        () => (verdict(false, "the following minions return False"), failed),
    };
    report.insert("minions", minions);
    Ok(report)
}

/// Adds a job to the schedules of other minions.
#[function]
pub(super) fn copy(
    ctx: &Ctx,
    /// The job's name.
    name: String,
    /// A glob of the minions' ids.
    target: String,
    /// Say what would be done, and do nothing.
    #[default(false)]
    test: bool,
) -> Result<Dict> {
    match find(ctx, &name)? {
        None => Ok(no_such_job(&name)),
        Some(_) if test => Ok(verdict(true, format!("Job: {name} would be copied from schedule."))),
        Some(job) => share(ctx, &name, job, &target, format!("Copied Job {name} from schedule to minion(s).")),
    }
}

/// Adds a job to the schedules of other minions, and removes it here if each of them took it.
#[function]
pub(super) fn move_(
    ctx: &Ctx,
    /// The job's name.
    name: String,
    /// A glob of the minions' ids.
    target: String,
    change: Change,
) -> Result<Dict> {
    let Some(job) = find(ctx, &name)? else { return Ok(no_such_job(&name)) };
    check_removable(ctx, &name)?;
    if change.test {
        return Ok(verdict(true, format!("Job: {name} would be moved from schedule.")));
    }
    let report = share(ctx, &name, job, &target, format!("Moved Job {name} from schedule."))?;
    if report.flag("result") {
        change.persistence.remove(ctx, &name)?;
    }
    Ok(report)
}
