//! `jobs.*`.

use std::collections::BTreeMap;

use jiff::civil::DateTime;
use natron_api::{Args, Params, Unsupported, function};
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, bail, dict, error, glob, packed};
use natron_ipc::{BATCH, JobState, Progress, clock, retcode, syndic_of};
use natron_master::store::StoredJob;

use crate::returners::read_job_cache;
use crate::{Family, Module, Runner, target_spec};

pub(crate) const MODULE: Module = Module {
    name: "jobs",
    doc: "Look up jobs and their results. All but `active` work while the master is down.",
    functions: &[ACTIVE, EXIT_SUCCESS, LAST_RUN, LIST_JOB, LIST_JOBS, LIST_JOBS_FILTER, LOOKUP_JID, PRINT_JOB, STATUS],
    states: &[],
};

#[derive(Params)]
struct ShowProgress {
    /// Say what is being read, on the terminal and in an event.
    #[default(false)]
    display_progress: bool,
}

impl ShowProgress {
    fn tell(&self, runner: &Runner, message: &str) -> Result<()> {
        if !self.display_progress {
            return Ok(());
        }
        runner.show_progress(message)?;
        runner.fire(Family::Runner, "progress", &packed! { "message" => message, "user" => runner.user })
    }
}

/// Metadata comes from `--metadata`, or as a named argument.
fn metadata(load: &Dict) -> Option<Value> {
    let arguments = load.get("arg").and_then(|arguments| arguments.to_vec()).unwrap_or_default();
    let named = arguments.iter().filter_map(Value::as_dict).find(|named| named.flag("__kwarg__"));
    load.get("metadata").or_else(|| named?.get("metadata"))
}

/// A job in the words of Salt's listings.
fn describe(jid: &str, load: &Dict) -> Dict {
    let field = |name, usual: Value| load.get(name).unwrap_or(usual);
    let described = dict! {
        "Function" => field("fun", "unknown-function".into()),
        "Arguments" => field("arg", Vec::<Value>::new().into()),
        "Target" => field("tgt", "unknown-target".into()),
        "Target-type" => field("tgt_type", "list".into()),
        "User" => field("user", "root".into()),
    };
    if let Some(metadata) = metadata(load) {
        described.insert("Metadata", metadata);
    }
    described.insert("StartTime", clock::start_time(jid));
    described
}

fn describe_job(job: &StoredJob) -> Dict {
    describe(&job.jid, &job.load.view().dict())
}

/// The id of a job, and those of the later jobs of its batch.
pub(crate) fn parts(runner: &Runner, jid: &str) -> Result<Vec<String>> {
    let store = runner.store()?;
    let mut parts = vec![jid.to_owned()];
    let Some(first) = store.job(jid)?.filter(|job| job.load.view().field(BATCH).as_bool() == Some(true)) else {
        return Ok(parts);
    };
    let follows = |job: &StoredJob| {
        job.load.view().text(BATCH) == Some(jid) && job.load.view().text("user") == first.load.view().text("user")
    };
    for later in store.jids()?.into_iter().filter(|later| later.as_str() > jid) {
        parts.extend(store.job(&later)?.filter(follows).map(|job| job.jid));
    }
    Ok(parts)
}

/// Where a job stands on each of its minions.
fn states(runner: &Runner, jid: &str) -> Result<Vec<Progress>> {
    Ok(parts(runner, jid)?.iter().map(|part| runner.store()?.states(part)).collect::<Result<Vec<_>>>()?.concat())
}

/// Each minion's whole answer. The master's own store has those that `master_job_cache` is yet to take.
fn answers(runner: &Runner, jid: &str) -> Result<Vec<(String, Packed)>> {
    let own =
        parts(runner, jid)?.iter().map(|part| runner.store()?.results(part)).collect::<Result<Vec<_>>>()?.concat();
    let cached = read_job_cache(runner, "get_jid", Some(jid));
    if cached.is_empty() {
        return Ok(own);
    }
    let mut answers = BTreeMap::from_iter(own);
    for (id, answer) in cached.items() {
        answers.insert(id.to_string(), Packed::from_value(&answer)?);
    }
    Ok(Vec::from_iter(answers))
}

/// The jobs that `master_job_cache` has and the master's own store does not, as they are listed.
fn only_in_job_cache(runner: &Runner) -> Result<BTreeMap<String, Dict>> {
    let mut jobs = BTreeMap::new();
    for (jid, job) in read_job_cache(runner, "get_jids", None).items() {
        let jid = jid.to_string();
        if let (Value::Dict(job), None) = (job, runner.store()?.job(&jid)?) {
            let described = if job.contains("Function") { job } else { describe(&jid, &job) };
            jobs.insert(jid, described);
        }
    }
    Ok(jobs)
}

/// The ids of the master's own jobs and of some others, from the oldest.
fn jids_with(runner: &Runner, others: &BTreeMap<String, Dict>) -> Result<Vec<String>> {
    let mut jids = runner.store()?.jids()?;
    jids.extend(others.keys().cloned());
    jids.sort();
    Ok(jids)
}

fn results(runner: &Runner, jid: &str) -> Result<Dict> {
    let results = answers(runner, jid)?.into_iter().map(|(id, result)| {
        let kept = ["return", "retcode", "success", "out"]
            .into_iter()
            .filter_map(|name| Some((name, result.view().get(name)?)));
        Ok((id, kept.map(|(name, value)| Ok((name, value.value()?))).collect::<Result<Dict>>()?))
    });
    results.collect()
}

/// The minions that a job was for.
fn minions(runner: &Runner, jid: &str) -> Result<Vec<String>> {
    Ok(states(runner, jid)?
        .into_iter()
        .filter(|own| own.state != JobState::Skipped && syndic_of(&own.id).is_none())
        .map(|own| own.id)
        .collect())
}

/// A job as it is listed. The later jobs of a batch are not.
fn listed(runner: &Runner, jid: &str) -> Result<Option<Dict>> {
    Ok(runner.store()?.job(jid)?.filter(|job| job.load.view().text(BATCH).is_none()).map(|job| describe_job(&job)))
}

fn with_outputter(value: Value, outputter: Option<Value>) -> Value {
    outputter
        .map_or_else(|| value.clone(), |outputter| dict! { "outputter" => outputter, "data" => value.clone() }.into())
}

/// Each minion's result for a job.
///
/// ```console
/// $ salt-run jobs.lookup_jid 20240301100000000000
/// ```
#[function]
fn lookup_jid(
    runner: &Runner,
    /// The job's ID.
    jid: String,
    _ext_source: Unsupported,
    /// With false, leave out the minions that have a result.
    #[default(true)]
    returned: bool,
    /** Lists the minions that have no result, too. */
    #[default(false)]
    missing: bool,
    progress: ShowProgress,
) -> Result<Value> {
    progress.tell(runner, &format!("Reading the job {jid}"))?;
    let results = results(runner, &jid)?;
    if results.is_empty() && runner.store()?.job(&jid)?.is_none() {
        tracing::warn!("the master has no job {jid}");
    }
    let field = |result: &Value, name: &str| result.as_dict().and_then(|result| result.get(name));
    let found = if returned { results.map_values(|result| field(result, "return").into()) } else { Dict::new() };
    if missing {
        minions(runner, &jid)?
            .into_iter()
            .filter(|id| !results.contains(&**id))
            .for_each(|id| found.insert(id, "Minion did not return"));
    }
    Ok(with_outputter(found.into(), results.values().first().and_then(|result| field(result, "out"))))
}

fn whole(runner: &Runner, jid: &str) -> Result<Dict> {
    let own = runner.store()?.job(jid)?.map(|job| job.load.view().dict());
    let is_own = own.is_some();
    let load = own.or_else(|| Some(read_job_cache(runner, "get_load", Some(jid))).filter(|load| !load.is_empty()));
    let whole = match &load {
        Some(load) => describe(jid, load),
        None => {
            dict! { "Error" => "Cannot contact returner or no job with this jid", "StartTime" => clock::start_time(jid) }
        }
    };
    if is_own {
        whole.insert("Minions", minions(runner, jid)?);
    } else if let Some(minions) = load.and_then(|load| load.get("Minions")) {
        whole.insert("Minions", minions);
    }
    whole.insert("Result", results(runner, jid)?);
    Ok(whole)
}

/// A job, its minions and their results.
///
/// ```console
/// $ salt-run jobs.list_job 20240301100000000000
/// ```
#[function]
fn list_job(
    runner: &Runner,
    /// The job's ID.
    jid: String,
    _ext_source: Unsupported,
    progress: ShowProgress,
) -> Result<Dict> {
    progress.tell(runner, &format!("Reading the job {jid}"))?;
    let job = dict! { "jid" => &jid };
    job.update(&whole(runner, &jid)?);
    Ok(job)
}

/// The same, under the job's id.
///
/// ```console
/// $ salt-run jobs.print_job 20240301100000000000
/// ```
#[function]
fn print_job(
    runner: &Runner,
    /// The job's ID.
    jid: String,
    _ext_source: Unsupported,
) -> Result<Dict> {
    Ok(dict! { &jid => whole(runner, &jid)? })
}

/// Where a job stands on each of its minions, and why: waiting, delivered, running, done, expired, lost or skipped.
///
/// ```console
/// $ salt-run jobs.status 20240301100000000000
/// ```
#[function]
fn status(
    runner: &Runner,
    /// The job's ID.
    jid: String,
) -> Result<Dict> {
    (runner.store()?.job(&jid)?)
        .ok_or_else(|| error!("the master has no job {jid}").hint("jobs are kept for `keep_jobs_seconds`"))?;
    Ok(states(runner, &jid)?
        .into_iter()
        .map(|own| (own.id, dict! { "state" => own.state.name(), "reason" => own.reason }))
        .collect())
}

/// Whether each of a job's minions returned a true value and did not fail.
///
/// ```console
/// $ salt-run jobs.exit_success 20240301100000000000
/// ```
#[function]
fn exit_success(
    runner: &Runner,
    /// The job's ID.
    jid: String,
    _ext_source: Unsupported,
) -> Result<Dict> {
    let verdicts = Dict::from_iter(minions(runner, &jid)?.into_iter().map(|id| (id, false)));
    for (id, answer) in answers(runner, &jid)? {
        verdicts.insert(id, answer.view().field("return").is_truthy() && retcode(answer.view()) == 0);
    }
    Ok(verdicts)
}

#[derive(Params)]
struct Search {
    /// A job matches if its metadata has any of these.
    search_metadata: Option<Dict>,
    /// Globs, in a list or with commas between them.
    search_function: Option<Value>,
    /// Globs for the job's target, in a list or with commas between them.
    search_target: Option<Value>,
    /// A time in UTC, as `2026-12-25 09:30` or as `StartTime` is written.
    start_time: Option<String>,
    /// The latest time at which a job may have started, in the form of `start_time`.
    end_time: Option<String>,
}

fn jid_from(time: &str) -> Result<String> {
    let formats = ["%Y, %b %d %H:%M:%S%.f", "%Y, %b %d %H:%M", "%Y, %b %d", "%b %d %Y %H:%M", "%b %d %Y"];
    let by_format = |format| jiff::fmt::strtime::parse(format, time).and_then(|parsed| parsed.to_datetime()).ok();
    match time.parse::<DateTime>().ok().or_else(|| formats.into_iter().find_map(by_format)) {
        Some(time) => Ok(time.strftime("%Y%m%d%H%M%S%6f").to_string()),
        None => bail!("`{time}` is not a time such as 2026-12-25 09:30"),
    }
}

impl Search {
    fn find(&self, runner: &Runner) -> Result<Vec<(String, Dict)>> {
        let [first, last] = [&self.start_time, &self.end_time].map(|time| time.as_deref().map(jid_from).transpose());
        let first = first?.unwrap_or_default();
        let last = last?;
        let mut cached = only_in_job_cache(runner)?;
        let texts = |value: &Value| {
            value.to_vec().unwrap_or_else(|| vec![value.clone()]).iter().map(Value::to_string).collect::<Vec<_>>()
        };
        let fits = |globs: &Option<Value>, value: Option<Value>| {
            let values = texts(&value.unwrap_or_default());
            let fit = |globs: &Value| {
                texts(globs)
                    .iter()
                    .flat_map(|own| own.split(','))
                    .any(|glob| values.iter().any(|value| glob::matches(glob.trim(), value)))
            };
            globs.as_ref().is_none_or(fit)
        };
        let has_metadata = |job: &Dict| {
            let own = job.get_dict("Metadata").unwrap_or_default();
            self.search_metadata
                .as_ref()
                .is_none_or(|wanted| wanted.items().iter().any(|(key, value)| own.get(key).as_ref() == Some(value)))
        };
        let mut found = Vec::new();
        for jid in jids_with(runner, &cached)?
            .into_iter()
            .filter(|jid| *jid >= first && last.as_ref().is_none_or(|last| jid <= last))
        {
            let job = listed(runner, &jid)?.or(cached.remove(&jid)).filter(|job| {
                fits(&self.search_function, job.get("Function"))
                    && fits(&self.search_target, job.get("Target"))
                    && has_metadata(job)
            });
            found.extend(job.map(|job| (jid, job)));
        }
        Ok(found)
    }
}

/// The stored jobs, by id.
///
/// ```console
/// $ salt-run jobs.list_jobs search_function='state.*'
/// ```
#[function]
fn list_jobs(
    runner: &Runner,
    _ext_source: Unsupported,
    /// The outputter to show the result with.
    outputter: Option<Value>,
    search: Search,
    progress: ShowProgress,
) -> Result<Value> {
    progress.tell(runner, "Reading the stored jobs")?;
    Ok(with_outputter(Dict::from_iter(search.find(runner)?).into(), outputter))
}

/// The newest jobs, from the oldest of them.
///
/// ```console
/// $ salt-run jobs.list_jobs_filter 10
/// ```
#[function]
fn list_jobs_filter(
    runner: &Runner,
    /// How many jobs to list.
    count: usize,
    /// Leave out the `saltutil.find_job` jobs with which clients ask about others.
    #[default(true)]
    filter_find_job: bool,
    _ext_source: Unsupported,
    /// The outputter to show the result with.
    outputter: Option<Value>,
    progress: ShowProgress,
) -> Result<Value> {
    progress.tell(runner, "Reading the stored jobs")?;
    let mut cached = only_in_job_cache(runner)?;
    let mut newest = Vec::new();
    for jid in jids_with(runner, &cached)?.iter().rev() {
        if newest.len() == count {
            break;
        }
        let is_wanted =
            |job: &Dict| !filter_find_job || job.get_str("Function").as_deref() != Some("saltutil.find_job");
        newest.extend(
            listed(runner, jid)?.or(cached.remove(jid)).filter(is_wanted).inspect(|job| job.insert("JID", jid)),
        );
    }
    newest.reverse();
    Ok(with_outputter(newest.into(), outputter))
}

/// The newest job that matches, with its results, or False.
///
/// ```console
/// $ salt-run jobs.last_run function=state.apply
/// ```
#[function]
fn last_run(
    runner: &Runner,
    _ext_source: Unsupported,
    /// The outputter to show the result with.
    outputter: Option<Value>,
    /// A job matches if its metadata has any of these.
    metadata: Option<Dict>,
    /// Globs for the job's function, in a list or with commas between them.
    function: Option<Value>,
    /// Globs for the job's target, in a list or with commas between them.
    target: Option<Value>,
    progress: ShowProgress,
) -> Result<Value> {
    progress.tell(runner, "Reading the stored jobs")?;
    let search = Search {
        search_metadata: metadata,
        search_function: function,
        search_target: target,
        start_time: None,
        end_time: None,
    };
    match search.find(runner)?.pop() {
        Some((jid, _)) => Ok(with_outputter(dict! { &jid => whole(runner, &jid)? }.into(), outputter)),
        None => Ok(false.into()),
    }
}

/// Asks the minions what they are running.
///
/// ```console
/// $ salt-run jobs.active
/// ```
#[function]
fn active(runner: &Runner, progress: ShowProgress) -> Result<Dict> {
    progress.tell(runner, "Asking the minions what they are running")?;
    let active = Dict::new();
    for ending in runner
        .master()?
        .run(&runner.job_spec(target_spec(&"*".into(), "glob")?, "saltutil.running", &Args::default())?)?
        .1
    {
        for job in ending.result.unwrap_or_default().view().field("return").items().map(|job| job.dict()) {
            let jid = job.get("jid").unwrap_or_default().to_string();
            let described = active.get_dict(&jid).unwrap_or_else(|| describe(&jid, &job));
            let mut running = described.get("Running").and_then(|running| running.to_vec()).unwrap_or_default();
            running.push(dict! { &ending.id => job.get("pid") }.into());
            described.insert("Running", running);
            active.insert(jid, described);
        }
    }
    for (jid, job) in active.items() {
        let returned = runner
            .store()?
            .states(&jid.to_str())?
            .into_iter()
            .filter(|own| own.state == JobState::Done)
            .map(|own| own.id);
        if let Some(job) = job.as_dict() {
            job.insert("Returned", Vec::from_iter(returned));
        }
    }
    Ok(active)
}
