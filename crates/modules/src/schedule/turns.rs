//! A job's single turns: when the next is, and leaving one out or putting it off.

use jiff::Zoned;
use jiff::civil::DateTime;
use natron_api::dates::ISO_TIME;
use natron_api::{Params, function};
use natron_data::{Dict, Result, bad_argument, dict, error};

use super::functions::Change;
use super::{find, no_such_job, verdict};
use crate::{Ctx, own_minion};

#[derive(Params)]
pub(super) struct Format {
    /// How local times are written, as for `strftime`.
    #[default(ISO_TIME)]
    time_fmt: String,
}

/// A job as it is written, which is how the daemon knows it.
fn written(ctx: &Ctx, name: &str) -> Result<Option<Dict>> {
    Ok(own_minion(ctx)?.schedule()?.get_dict(name).or_else(|| ctx.pillar().get_dict("schedule")?.get_dict(name)))
}

fn next_time(ctx: &Ctx, name: &str) -> Result<Option<String>> {
    Ok(written(ctx, name)?.map(|job| own_minion(ctx)?.next_run(name, &job)).transpose()?.flatten())
}

/// The local time at which a job will next run.
#[function]
pub(super) fn show_next_fire_time(
    ctx: &Ctx,
    /// The job's name.
    name: String,
) -> Result<Dict> {
    Ok(dict! { "result" => true, "next_fire_time" => next_time(ctx, &name)? })
}

/// A job with its `_next_fire_time`. It is empty if there is no such job.
#[function]
pub(super) fn job_status(
    ctx: &Ctx,
    /// The job's name.
    name: String,
    format: Format,
) -> Result<Dict> {
    let job = find(ctx, &name)?.unwrap_or_default();
    if let Some(time) = next_time(ctx, &name)? {
        let shown =
            DateTime::strptime(ISO_TIME, time).and_then(|time| jiff::fmt::strtime::format(&format.time_fmt, time));
        job.insert("_next_fire_time", shown.map_err(|cause| error!("{cause}").blaming("time_fmt"))?);
    }
    Ok(job)
}

impl Format {
    /// Adds a time that is yet to come to one of a job's lists of them.
    fn add(&self, job: &Dict, list: &str, argument: &'static str, time: &str) -> Result<()> {
        let parsed = DateTime::strptime(&self.time_fmt, time);
        if parsed.map_err(|_| bad_argument!(argument, "is not a time in the form {}", self.time_fmt))?
            <= Zoned::now().datetime()
        {
            return Err(bad_argument!(argument, "is a time that has passed"));
        }
        let mut times = job.get(list).and_then(|times| times.to_vec()).unwrap_or_default();
        times.push(dict! { "time" => time, "time_fmt" => &self.time_fmt }.into());
        job.insert(list, times);
        Ok(())
    }
}

/// Leaves out one turn of a job.
#[function]
pub(super) fn skip_job(
    ctx: &Ctx,
    /// The job's name.
    name: String,
    /// The turn's time to the second, as `schedule.show_next_fire_time` gives it.
    current_time: String,
    format: Format,
    change: Change,
) -> Result<Dict> {
    let Some(job) = written(ctx, &name)?.map(|job| job.deep_copy()) else { return Ok(no_such_job(&name)) };
    format.add(&job, "skip_explicit", "current_time", &current_time)?;
    if change.test {
        return Ok(verdict(true, format!("Job: {name} would be skipped in schedule.")));
    }
    change.persistence.amend(ctx, &name, &job)?;
    Ok(verdict(true, format!("Added Skip Job {name} in schedule.")))
}

/// Puts off one turn of a job.
#[function]
pub(super) fn postpone_job(
    ctx: &Ctx,
    /// The job's name.
    name: String,
    /// The turn's time to the second, as `schedule.show_next_fire_time` gives it.
    current_time: String,
    /// When it is to run instead.
    new_time: String,
    format: Format,
    change: Change,
) -> Result<Dict> {
    let Some(job) = written(ctx, &name)?.map(|job| job.deep_copy()) else { return Ok(no_such_job(&name)) };
    format.add(&job, "skip_explicit", "current_time", &current_time)?;
    format.add(&job, "run_explicit", "new_time", &new_time)?;
    if change.test {
        return Ok(verdict(true, format!("Job: {name} would be postponed in schedule.")));
    }
    change.persistence.amend(ctx, &name, &job)?;
    Ok(verdict(true, format!("Postponed Job {name} in schedule.")))
}
