//! Jobs that run once, with `at`.

use natron_api::{Inspection, Outcome, Params, Plan, Rest, State, Unsupported, function};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_host::Command;
use natron_modules::{Ctx, Module, refuses_extras, set_status, state};

use crate::program::{answer, ask, change, settled, text};

pub(crate) const MODULE: Module = Module {
    name: "at",
    doc: "Run a command once, at a later time.",
    functions: &[AT, ATC, ATQ, ATRM, JOBCHECK],
    states: &[
        state::<Absent>("absent"),
        state::<OnWatch>("mod_watch"),
        state::<Present>("present"),
        state::<Watch>("watch"),
    ],
};

/// Starts the line of a job that has its tag.
const TAG: &str = "### SALT: ";
/// Starts each job's script.
const HEADER: &str = "#!/bin/sh\n# atrun uid=";
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

struct Job {
    number: u64,
    date: String,
    time: String,
    queue: String,
    user: String,
    tag: String,
}

impl Job {
    fn parse(line: &str) -> Option<Self> {
        let (number, date, time, queue, user) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [number, _weekday, month, day, time, year, queue, user] => {
                let month = MONTHS.iter().position(|own| *own == month)? + 1;
                (number, format!("{year}-{month:02}-{day:0>2}"), time, queue, user)
            }
            [number, date, time, queue, user] => (number, date.to_owned(), time, queue, user),
            _ => return None,
        };
        Some(Self {
            number: number.parse().ok()?,
            date,
            time: time.into(),
            queue: queue.into(),
            user: user.into(),
            tag: String::new(),
        })
    }

    fn to_dict(&self) -> Dict {
        let Self { number, date, time, queue, user, tag } = self;
        dict! { "job" => *number, "date" => date, "time" => time, "queue" => queue, "user" => user, "tag" => tag }
    }
}

fn jobs(ctx: &Ctx) -> Result<Vec<Job>> {
    let mut jobs: Vec<_> = answer(ctx, &Command::new("atq"))?.lines().filter_map(Job::parse).collect();
    let scripts =
        |jobs: &[Job]| ask(ctx, &Command::new("at").arg("-c").args(jobs.iter().map(|job| job.number.to_string())));
    let tag_in = |script: &str| script.lines().find_map(|line| line.strip_prefix(TAG)).unwrap_or_default().to_owned();
    if jobs.is_empty() {
        return Ok(jobs);
    }
    let mut tags: Vec<_> = scripts(&jobs)?.stdout_text().split(HEADER).skip(1).map(tag_in).collect();
    // A job has ended meanwhile, or quotes another.
    if tags.len() != jobs.len() {
        tags = jobs.chunks(1).map(|job| Ok(tag_in(&scripts(job)?.stdout_text()))).collect::<Result<_>>()?;
    }
    jobs.iter_mut().zip(tags).for_each(|(job, tag)| job.tag = tag);
    Ok(jobs)
}

fn listed<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> Dict {
    dict! { "jobs" => jobs.into_iter().map(Job::to_dict).collect::<Vec<_>>() }
}

fn remove<'a>(ctx: &Ctx, jobs: impl IntoIterator<Item = &'a Job>) -> Result<Vec<String>> {
    let numbers: Vec<_> = jobs.into_iter().map(|job| job.number.to_string()).collect();
    if !numbers.is_empty() {
        change(ctx, &Command::new("atrm").args(&numbers))?;
    }
    Ok(numbers)
}

/// `None` if `at` cannot read the time.
fn schedule(ctx: &Ctx, time: &str, line: &str, tag: Option<&str>, user: Option<&str>) -> Result<Option<Job>> {
    if time.starts_with('-') || tag.is_some_and(|tag| tag.contains('\n')) {
        bail!("a time may not start with `-`, and a tag may not hold a line break");
    }
    let script = format!("{}{line}\n", tag.map(|tag| format!("{TAG}{tag}\n")).unwrap_or_default());
    let output = ctx.host().run(&Command::new("at").arg(time).stdin(script).runas(user).merge_stderr(true))?;
    if text(&output).ends_with("Garbled time") {
        return Ok(None);
    }
    let said = text(&output.check()?);
    let number = said.lines().find_map(|line| line.strip_prefix("job ")?.split(' ').next()?.parse().ok());
    let number = number.ok_or_else(|| error!("at did not say which job it made: {said}"))?;
    // One that is due at once may have run by now.
    let gone = || Job {
        number,
        date: String::new(),
        time: String::new(),
        queue: String::new(),
        user: String::new(),
        tag: tag.unwrap_or_default().into(),
    };
    Ok(Some(jobs(ctx)?.into_iter().find(|job| job.number == number).unwrap_or_else(gone)))
}

/// Adds a job, and returns it under `jobs`.
#[function]
fn at(
    ctx: &Ctx,
    /// The time, as `at` takes it, and then the words of the command.
    args: Rest,
    /// A label to find it by.
    tag: Option<String>,
    /// The user to run it as.
    runas: Option<String>,
) -> Result<Dict> {
    let words: Vec<_> = args.0.iter().map(Value::to_string).collect();
    let [time, command @ ..] = &words[..] else { return Ok(listed([])) };
    if command.is_empty() {
        return Ok(listed([]));
    }
    let job = schedule(ctx, time, &command.join(" "), tag.as_deref(), runas.as_deref())?;
    let report = listed(&job);
    if job.is_none() {
        set_status(ctx, 1);
        report.insert("error", "invalid timespec");
    }
    Ok(report)
}

/// Returns the jobs that are waiting, under `jobs`.
#[function]
#[returns(Dict)]
fn atq(
    ctx: &Ctx,
    /// Only those with this tag, or the one with this number.
    tag: Option<String>,
) -> Result<Dict> {
    Ok(listed(
        jobs(ctx)?
            .iter()
            .filter(|job| tag.as_ref().is_none_or(|tag| *tag == job.tag || *tag == job.number.to_string())),
    ))
}

/// Returns a job's script.
#[function]
fn atc(
    ctx: &Ctx,
    /// Its number.
    jobid: u64,
) -> Result<Value> {
    let script = text(&ctx.host().probe(&Command::new("at").args(["-c", &jobid.to_string()]))?);
    Ok(if script.is_empty() { dict! { "error" => format!("invalid job id '{jobid}'") }.into() } else { script.into() })
}

/// Removes jobs.
#[function]
fn atrm(
    ctx: &Ctx,
    /// Their numbers, or `all`, or `all` and a tag.
    args: Rest,
) -> Result<Dict> {
    let words: Vec<_> = args.0.iter().map(Value::to_string).collect();
    let is_all = words.first().is_some_and(|word| word == "all");
    let tag = words.get(1).filter(|_| is_all);
    let is_chosen = |job: &&Job| {
        if is_all { tag.is_none_or(|tag| *tag == job.tag) } else { words.contains(&job.number.to_string()) }
    };
    Ok(dict! { "jobs" => dict! { "removed" => remove(ctx, jobs(ctx)?.iter().filter(is_chosen))?, "tag" => tag } })
}

#[derive(Default, Params, PartialEq)]
struct Filter {
    /// Only the jobs with this tag.
    tag: Option<String>,
    /// Only this user's.
    runas: Option<String>,
    /// Only those due in this year.
    year: Option<u32>,
    /// In this month.
    month: Option<u32>,
    /// On this day of the month.
    day: Option<u32>,
    /// In this hour.
    hour: Option<u32>,
    /// At this minute.
    minute: Option<u32>,
}

impl Filter {
    fn takes(&self, job: &Job) -> bool {
        let year = self.year.map(|year| if year < 100 { year + 2000 } else { year });
        let own = job.date.split('-').chain(job.time.split(':')).map(|number| number.parse().ok());
        [year, self.month, self.day, self.hour, self.minute]
            .into_iter()
            .zip(own)
            .all(|(wanted, own)| wanted.is_none() || wanted == own)
            && self.tag.as_ref().is_none_or(|tag| *tag == job.tag)
            && self.runas.as_ref().is_none_or(|user| *user == job.user)
    }
}

/// Returns the jobs that meet all the conditions, under `jobs`.
#[function]
#[returns(Dict)]
fn jobcheck(ctx: &Ctx, filter: Filter) -> Result<Dict> {
    if filter == Filter::default() {
        return Ok(dict! { "error" => "You have given a condition" });
    }
    let all = jobs(ctx)?;
    let report = listed(all.iter().filter(|job| filter.takes(job)));
    if !all.is_empty() && !report.flag("jobs") {
        report.insert("note", "No match jobs or time format error");
    }
    Ok(report)
}

/// Adds a job. It does so on every run, unless `unique_tag` is set.
#[derive(Params)]
struct Present {
    /// The command, unless `job` gives it.
    name: String,
    /// The time, as `at` takes it.
    timespec: String,
    /// A label to find it by.
    tag: Option<String>,
    /// The user to run it as.
    user: Option<String>,
    /// The command.
    job: Option<String>,
    /// Add none while a job with this tag is waiting.
    #[default(false)]
    unique_tag: bool,
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.vet()?;
        let Self { name, timespec, tag, user, job, unique_tag } = self;
        let line = job.filter(|job| !job.is_empty()).unwrap_or(name);
        if let Some(tag) = tag.as_ref().filter(|_| unique_tag)
            && jobs(ctx)?.iter().any(|job| job.tag == *tag)
        {
            return settled(format!("atleast one job with tag {tag} exists."));
        }
        ctx.host().require_program("at")?;
        let account =
            user.as_ref().map(|user| ctx.host().require_user(user).map(|_| format!(" as {user}"))).transpose()?;
        let comment = format!("job {line} added and will run{} on {timespec}", account.unwrap_or_default());
        let predicted = comment.clone();
        let apply = move || {
            let job = schedule(ctx, &timespec, &line, tag.as_deref(), user.as_deref())?;
            Ok(Outcome::changed(comment, job.ok_or_else(|| error!("invalid timespec").blaming("timespec"))?.to_dict()))
        };
        Ok(Plan::new(predicted, Dict::new(), apply).reported_only().into())
    }

    fn vet(&self) -> Result<()> {
        if self.unique_tag && self.tag.is_none() {
            return Err(error!("no tag provided and unique_tag is set to True").blaming("unique_tag"));
        }
        Ok(())
    }
}

/// Removes the jobs that meet all the conditions. With no condition, that is every job.
#[derive(Params)]
struct Absent {
    /// It is only a label.
    _name: natron_api::Ignored,
    /// Only the job with this number.
    jobid: Option<u64>,
    filter: Filter,
    _limit: Unsupported,
}

impl State<Ctx> for Absent {
    // A misspelt condition would otherwise remove every job.
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let mut due = jobs(ctx)?;
        due.retain(|job| self.jobid.is_none_or(|number| number == job.number) && self.filter.takes(job));
        let comment = match self.jobid {
            Some(number) => {
                format!("job with id {number} {}", if due.is_empty() { "not present" } else { "was removed" })
            }
            None => format!("removed {} job(s)", due.len()),
        };
        if due.is_empty() {
            return settled(comment);
        }
        let predicted = format!("would remove {} job(s)", due.len());
        let apply = move || Ok(Outcome::changed(comment, dict! { "removed" => remove(ctx, &due)? }));
        Ok(Plan::new(predicted, Dict::new(), apply).reported_only().into())
    }
}

/// As `at.present`, only when a state that it watches has changed.
#[derive(Params)]
struct Watch {
    _job: Present,
}

impl State<Ctx> for Watch {
    refuses_extras!();

    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        settled("")
    }
}

/// Adds the job of an `at.watch` state, when a state that it watches has changed.
#[derive(Params)]
struct OnWatch {
    /// The function of the watching state.
    sfun: String,
    all: natron_api::Named,
}

impl State<Ctx> for OnWatch {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        if self.sfun == "watch" { natron_api::bind_state::<Present>(&self.all.0)?.inspect(ctx) } else { settled("") }
    }

    fn extras(_: &Dict) -> natron_api::Extras {
        natron_api::Extras::Unknown
    }
}
