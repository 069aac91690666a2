use std::path::PathBuf;

use natron_api::{Params, function};
use natron_data::{Dict, Result, Value, dict};

use super::schedule::Schedule;
use super::table::{self, Edit, Job, Table};
use crate::Ctx;
use crate::textfile::{from_bytes, shown};

/// Returns a user's crontab as written.
#[function]
pub(super) fn raw_cron(
    ctx: &Ctx,
    /// The user whose crontab it is.
    user: String,
) -> Result<String> {
    Ok(shown(&table::read_text(ctx.host(), &user)?))
}

/// Returns a user's own lines (`pre`), and the managed `crons`, `special` jobs and `env`.
#[function]
pub(super) fn list_tab(
    ctx: &Ctx,
    /// The user whose crontab it is.
    user: String,
) -> Result<Dict> {
    let table = Table::read(ctx, &user)?;
    let of_kind =
        |special| table.jobs().filter(|job| job.is_special() == special).map(Job::describe).collect::<Vec<_>>();
    let own_lines: Vec<_> = table.own_lines().map(shown).collect();
    let variables: Vec<_> =
        table.variables().map(|(name, value)| dict! { "name" => shown(name), "value" => shown(value) }).collect();
    Ok(dict! { "pre" => own_lines, "crons" => of_kind(false), "special" => of_kind(true), "env" => variables })
}

/// Returns the managed job with this identifier, or else with this command, or `False`.
#[function]
pub(super) fn get_entry(
    ctx: &Ctx,
    /// The user whose crontab it is.
    user: String,
    /// The label that tells the job from others. A job that has none is known by its command.
    identifier: Option<String>,
    /// The job's command.
    cmd: Option<String>,
) -> Result<Value> {
    let is_meant = |job: &&Job| {
        if identifier.is_some() { job.identifier == identifier } else { Some(&job.command) == cmd.as_ref() }
    };
    Ok(Table::read(ctx, &user)?.jobs().find(is_meant).map_or(false.into(), |job| job.describe().into()))
}

/// Replaces a user's crontab with a file. False if `crontab` refuses it.
#[function]
pub(super) fn write_cron_file(
    ctx: &Ctx,
    /// The user whose crontab it is.
    user: String,
    /// The path of a file on the minion.
    path: PathBuf,
) -> Result<bool> {
    let written = table::write_text(ctx.host(), &user, &from_bytes(&ctx.host().read(path)?));
    Ok(written.inspect_err(|problem| tracing::error!("{problem}")).is_ok())
}

fn edit(
    ctx: &Ctx,
    user: &str,
    otherwise: &'static str,
    change: impl FnOnce(&mut Table) -> Result<Edit>,
) -> Result<&'static str> {
    let mut table = Table::read(ctx, user)?;
    change(&mut table)?.map_or(Ok(otherwise), |done| table.write(ctx.host(), user).map(|()| done))
}

#[derive(Params)]
pub(super) struct Task {
    /// The job's command.
    cmd: String,
    /// Keeps the job in the table without running it.
    #[default(false)]
    commented: bool,
    /// A comment above the job.
    comment: Option<String>,
    /// The label that tells the job from others. A job that has none is known by its command.
    identifier: Option<String>,
}

impl Task {
    fn at(self, schedule: Schedule) -> Job {
        Job {
            schedule,
            command: self.cmd,
            identifier: self.identifier,
            comment: self.comment,
            disabled: self.commented,
        }
    }
}

#[derive(Params)]
pub(super) struct Times {
    /// The minute, from 0 to 59. The default is any.
    minute: Option<String>,
    /// The hour, from 0 to 23. The default is any.
    hour: Option<String>,
    /// The day of the month, from 1 to 31. The default is any.
    daymonth: Option<String>,
    /// The month, from 1 to 12 or by name. The default is any.
    month: Option<String>,
    /// The day of the week, from 0 for Sunday or by name. The default is any.
    dayweek: Option<String>,
}

impl Times {
    fn given(self) -> [Option<String>; 5] {
        [self.minute, self.hour, self.daymonth, self.month, self.dayweek]
    }

    pub fn schedule(self) -> Schedule {
        Schedule::Times(self.given().map(|field| field.unwrap_or_else(|| "*".to_owned())))
    }
}

/// Adds or updates a job. Returns `new`, `updated` or `present`.
#[function]
pub(super) fn set_job(
    ctx: &Ctx,
    /// The user whose crontab it is.
    user: String,
    times: Times,
    task: Task,
) -> Result<&'static str> {
    edit(ctx, &user, "present", |table| table.set_job(task.at(times.schedule()), &[]))
}

/// Adds or updates a job with a schedule such as `@daily`. Returns `new`, `updated` or `present`.
#[function]
pub(super) fn set_special(
    ctx: &Ctx,
    /// The user whose crontab it is.
    user: String,
    /// The schedule, such as `@daily` or `@reboot`.
    special: String,
    task: Task,
) -> Result<&'static str> {
    edit(ctx, &user, "present", |table| table.set_job(task.at(Schedule::Special(special)), &[]))
}

/// Removes a job, if it has the times that are given. Returns `removed` or `absent`.
#[function]
pub(super) fn rm_job(
    ctx: &Ctx,
    /// The user whose crontab it is.
    user: String,
    /// The job's command.
    cmd: String,
    times: Times,
    /// The label that tells the job from others. A job that has none is known by its command.
    identifier: Option<String>,
) -> Result<&'static str> {
    let wanted = times.given();
    let agrees = |(wanted, held): (&Option<String>, &String)| {
        wanted.as_ref().is_none_or(|wanted| wanted == held || (wanted == "random" && held != "*"))
    };
    let is_meant = |job: &Job| {
        job.answers_to(&cmd, identifier.as_deref())
            && matches!(&job.schedule, Schedule::Times(held) if wanted.iter().zip(held).all(agrees))
    };
    edit(ctx, &user, "absent", |table| Ok(table.remove_jobs(is_meant)))
}

/// Removes a job with a schedule such as `@daily`. Returns `removed` or `absent`.
#[function]
pub(super) fn rm_special(
    ctx: &Ctx,
    /// The user whose crontab it is.
    user: String,
    /// The job's command.
    cmd: String,
    /// Remove the job only if it has this schedule.
    special: Option<String>,
    /// The label that tells the job from others. A job that has none is known by its command.
    identifier: Option<String>,
) -> Result<&'static str> {
    let is_due = |job: &Job| special.as_ref().is_none_or(|special| job.schedule.to_string() == *special);
    edit(ctx, &user, "absent", |table| {
        Ok(table.remove_jobs(|job| job.is_special() && job.answers_to(&cmd, identifier.as_deref()) && is_due(job)))
    })
}

/// Sets a variable. Returns `new`, `updated` or `present`.
#[function]
pub(super) fn set_env(
    ctx: &Ctx,
    /// The user whose crontab it is.
    user: String,
    /// The variable's name.
    name: String,
    /// Its value.
    value: Option<String>,
) -> Result<&'static str> {
    edit(ctx, &user, "present", |table| table.set_variable(&name, value.as_deref()))
}

/// Removes a variable. Returns `removed` or `absent`.
#[function]
pub(super) fn rm_env(
    ctx: &Ctx,
    /// The user whose crontab it is.
    user: String,
    /// The variable's name.
    name: String,
) -> Result<&'static str> {
    edit(ctx, &user, "absent", |table| Ok(table.remove_variable(&name)))
}
