use std::path::Path;

use natron_api::{Extra, Extras, Given, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, dict, warning};

use super::functions::Times;
use super::schedule::Schedule;
use super::table::{self, Edit, Job, Table};
use crate::file::backup::BackupMode;
use crate::source::{Source, Variables, Verification};
use crate::textfile::{from_bytes, terminated, to_bytes};
use crate::{Ctx, diff, siblings};

/// The backups of a crontab are listed under this directory, whichever one the system keeps it in.
const BACKUP_DIRECTORY: &str = "/var/spool/cron";

/// Inspects by editing a copy of the table. `settled` says how things stand when there is nothing to do.
fn inspect<'a>(
    ctx: &'a Ctx,
    user: String,
    (subject, name): (&str, &str),
    settled: &str,
    change: impl FnOnce(&mut Table) -> Result<Edit>,
) -> Result<Inspection<'a>> {
    let mut table = Table::read(ctx, &user)?;
    let Some(edit) = change(&mut table)? else {
        return Ok(Outcome::unchanged(format!("{subject} {name} already {settled}")).with("name", name).into());
    };
    let verb = if edit == "new" { "added" } else { edit };
    let outcome = Outcome::changed(format!("{subject} {name} {verb} in {user}'s crontab"), dict! { &user => name })
        .with("name", name);
    let mut plan = Plan::new(format!("{subject} {name} is set to be {verb}"), Dict::new(), move || {
        table.write(ctx.host(), &user).map(|()| outcome)
    });
    plan.prediction = plan.prediction.with("name", name);
    Ok(plan.rehearsed().into())
}

/// Left out or false, it is the command. With None, the job has no identifier.
fn identifier(Given(given): Given, command: &str) -> Option<String> {
    given
        .filter(|given| given.as_bool() != Some(false))
        .map_or(Some(command.to_owned()), |given| (!given.is_none()).then(|| given.to_string()))
}

/// Makes sure that a user's crontab has a job. A time may be `random`, or `LOW:HIGH` to draw from a range.
#[derive(Params)]
pub(super) struct Present {
    /// The command.
    name: String,
    /// The user whose crontab it is.
    #[default("root")]
    user: String,
    times: Times,
    /// A comment above the job.
    comment: Option<String>,
    /// Keeps the job in the table without running it.
    #[default(false)]
    commented: bool,
    /// Tells the job from others, so that its command can change. The default is the command. A job that had the
    /// default is renamed, unless another state of the run still manages it.
    identifier: Given,
    /// A schedule such as `@daily`, in place of the times.
    special: Option<String>,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let command = self.name.trim();
        let schedule = self.special.map_or_else(|| self.times.schedule(), Schedule::Special);
        let job = Job {
            schedule,
            command: command.to_owned(),
            identifier: identifier(self.identifier, command),
            comment: self.comment,
            disabled: self.commented,
        };
        let is_for_user = |low: &Dict| low.get("user").map_or("root".into(), |user| user.to_string()) == self.user;
        let siblings = siblings::of_running_state(ctx).into_iter().filter(is_for_user);
        let claimed: Vec<_> = siblings.map(|low| identifier(Given(low.get("identifier")), command)).collect();
        inspect(ctx, self.user, ("Cron", command), "present", |table| table.set_job(job, &claimed))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that a user's crontab lacks a job.
#[derive(Params)]
pub(super) struct Absent {
    /// The command.
    name: String,
    /// The user whose crontab it is.
    #[default("root")]
    user: String,
    /// The job's identifier. The default is the command.
    identifier: Given,
    /// Remove the job only if it has this schedule, such as `@daily`.
    special: Option<String>,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let command = self.name.trim();
        let identifier = identifier(self.identifier, command);
        let is_named = |job: &Job| job.answers_to(command, identifier.as_deref());
        let has_schedule = |job: &Job| self.special.as_ref().is_none_or(|special| job.schedule.to_string() == *special);
        inspect(ctx, self.user, ("Cron", command), "absent", |table| {
            let edit = table.remove_jobs(|job| is_named(job) && has_schedule(job));
            if let Some(job) = table.jobs().find(|job| edit.is_none() && is_named(job)) {
                ctx.warn(warning!(
                    "the job is kept, because it runs at `{}` and `special` says otherwise",
                    job.schedule
                ));
            }
            Ok(edit)
        })
    }
}

/// Makes sure that a user's crontab sets a variable.
#[derive(Params)]
pub(super) struct EnvPresent {
    /// The variable's name.
    name: String,
    /// Its value.
    value: Option<String>,
    /// The user whose crontab it is.
    #[default("root")]
    user: String,
}

impl State<Ctx> for EnvPresent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        inspect(ctx, self.user, ("Cron env", &self.name), "present", |table| {
            table.set_variable(&self.name, self.value.as_deref())
        })
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that a user's crontab does not set a variable.
#[derive(Params)]
pub(super) struct EnvAbsent {
    /// The variable's name.
    name: String,
    /// The user whose crontab it is.
    #[default("root")]
    user: String,
}

impl State<Ctx> for EnvAbsent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let name = self.name.trim();
        inspect(ctx, self.user, ("Cron env", name), "absent", |table| Ok(table.remove_variable(name)))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes a user's whole crontab a copy of a file. `file.list_backups /var/spool/cron/USER` lists what `backup` kept.
#[derive(Params)]
pub(super) struct File {
    /// The source, as for `file.managed`.
    #[source]
    name: String,
    checks: Verification,
    /// The user whose crontab it is.
    #[default("root")]
    user: String,
    /// The engine to render it with, such as `jinja`.
    template: Option<String>,
    variables: Variables,
    /// With false, a crontab that the user already has is kept.
    #[default(true)]
    replace: bool,
    backup: BackupMode,
    /// More variables for the template.
    kwargs: Extra,
}

impl File {
    fn wanted(&self, ctx: &Ctx) -> Result<String> {
        let source = Source::choose(ctx, &(&self.name).into(), &self.checks, Path::new("crontab"))?;
        let local = source.fetch(ctx)?;
        let base = dict! { "source" => &self.name, "user" => &self.user };
        base.update(&self.kwargs.0);
        let bytes = match &self.template {
            Some(engine) => source.location.render(ctx, &local, engine, &self.variables.over(base))?,
            None => ctx.host().read(local)?,
        };
        Ok(terminated(&from_bytes(&bytes)))
    }
}

impl State<Ctx> for File {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let user = ctx.host().require_user(&self.user)?;
        let old = table::read_text(host, &user.name)?;
        let new = if self.replace || old.is_empty() { self.wanted(ctx)? } else { old.clone() };
        if new == old {
            return Ok(Outcome::unchanged(format!("Crontab for user {} is in the correct state", user.name)).into());
        }
        // Salt compares with a temporary file of root's, which holds one blank line for an empty crontab.
        let diff = diff::unified(&to_bytes(if old.is_empty() { "\n" } else { &old }), &to_bytes(&new));
        let group = host.group_ids(&user).into_iter().filter_map(|gid| Some(host.group_by_id(gid)?.name.clone())).min();
        let fields = [("diff", Some(diff.clone())), ("user", Some(user.name.clone())), ("group", group)];
        let changes =
            fields.into_iter().filter(|(_, value)| value.as_ref().is_some_and(|value| value != "root")).collect();
        let plan = Plan::new(
            format!("Crontab for user {} is set to be updated:\n{diff}", user.name),
            Dict::new(),
            move || {
                if !old.is_empty() {
                    self.backup.save_content(ctx, &Path::new(BACKUP_DIRECTORY).join(&user.name), &to_bytes(&old))?;
                }
                table::write_text(host, &user.name, &new)?;
                Ok(Outcome::changed(format!("Crontab for user {} was updated", user.name), changes))
            },
        );
        Ok(plan.rehearsed().into())
    }

    fn extras(args: &Dict) -> Extras {
        if args.flag("template") { Extras::Read } else { Extras::Ignored }
    }
}
