//! `batch.*`. A batch is the jobs that name its first one, so where it stands is read from the store.

use natron_api::{Args, function};
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, dict};
use natron_ipc::{BATCH_PLAN, BATCH_STOP, JobState, Progress, TargetSpec, clock, retcode};
use natron_master::store::{Change, Standing};

use crate::jobs::parts;
use crate::{Module, Runner};

pub(crate) const MODULE: Module = Module {
    name: "batch",
    doc: "Watch and stop jobs that run a few minions at a time, as with `salt --batch`.",
    functions: &[LIST_ACTIVE, STATUS, STOP],
    states: &[],
};

/// The minions that each of a batch's jobs was sent to.
fn started(runner: &Runner, parts: &[String]) -> Result<Vec<Progress>> {
    let all = parts.iter().map(|part| runner.store()?.states(part)).collect::<Result<Vec<_>>>()?.concat();
    Ok(all.into_iter().filter(|own| natron_wire::is_valid_id(&own.id)).collect())
}

/// `driven` lists the batches whose programs are still running, if that is known.
fn summary(runner: &Runner, jid: &str, driven: Option<&[String]>) -> Result<Option<Dict>> {
    let store = runner.store()?;
    let Some(job) = store.job(jid)?.filter(|job| job.load.view().field(BATCH_PLAN).is_map()) else { return Ok(None) };
    let (load, plan) = (job.load.view(), job.load.view().field(BATCH_PLAN));
    let parts = parts(runner, jid)?;
    let started = started(runner, &parts)?;
    let count = |is_counted: fn(JobState) -> bool| started.iter().filter(|own| is_counted(own.state)).count() as i64;
    let failed = count(|state| matches!(state, JobState::Expired | JobState::Lost));
    let total = plan.field("total").as_int().unwrap_or(0);
    let pending = (total - started.len() as i64).max(0);
    let has_bad_status = || -> Result<bool> {
        let results = parts.iter().map(|part| store.results(part)).collect::<Result<Vec<_>>>()?.concat();
        Ok(results.iter().any(|(_, result)| retcode(result.view()) != 0))
    };
    let halted_reason = if store.has_target(jid, BATCH_STOP)? {
        Some("stop")
    } else if plan.field("failhard").is_truthy() && (failed > 0 || has_bad_status()?) {
        Some("failhard")
    } else {
        (pending > 0 && driven.is_some_and(|driven| !driven.iter().any(|own| own == jid))).then_some("stale")
    };
    let seconds = |jid: &str| clock::time_of(jid).unwrap_or(0) as f64 / 1e6;
    let last_progress = seconds(parts.last().map_or(jid, String::as_str));
    Ok(Some(dict! {
        "jid" => jid,
        "fun" => load.field("fun").value()?,
        "tgt" => plan.field("tgt").value()?,
        "tgt_type" => plan.field("tgt_type").value()?,
        "total" => total,
        "completed" => count(|state| matches!(state, JobState::Done | JobState::Skipped)),
        "active" => count(JobState::is_open),
        "pending" => pending,
        "failed" => failed,
        "batch_size" => plan.field("size").value()?,
        "halted" => halted_reason.is_some(),
        "halted_reason" => halted_reason,
        "driver" => plan.text("driver").unwrap_or("cli"),
        "user" => load.field("user").value()?,
        "created" => seconds(jid),
        "last_progress" => last_progress,
        "age_seconds" => clock::now() as f64 / 1e6 - last_progress,
    }))
}

fn is_active(summary: &Dict) -> bool {
    !summary.flag("halted") && (summary.flag("active") || summary.flag("pending"))
}

/// How many of a batch's minions are at each stage, and whether it has halted. It is None if there is no such batch.
///
/// ```console
/// $ salt-run batch.status 20240301100000000000
/// ```
#[function]
fn status(
    runner: &Runner,
    /// The batch's job ID.
    jid: String,
) -> Result<Option<Dict>> {
    // In a cluster, its program may be on another master.
    let master = natron_ipc::Client::if_running(&runner.config)?.filter(|_| !runner.config.opts.flag("cluster"));
    summary(runner, &jid, master.map(|mut master| master.batches()).transpose()?.as_deref())
}

/// The status of each batch that was started on this master, and has neither finished nor halted.
///
/// ```console
/// $ salt-run batch.list_active
/// ```
#[function]
fn list_active(runner: &Runner) -> Result<Vec<Dict>> {
    let all = runner.master()?.batches()?.into_iter().filter_map(|jid| summary(runner, &jid, None).transpose());
    Ok(all.collect::<Result<Vec<_>>>()?.into_iter().filter(is_active).collect())
}

/// Starts a batch on no more minions. It gives False if there is no such batch, or it has halted already.
///
/// ```console
/// $ salt-run batch.stop 20240301100000000000 kill=True
/// ```
#[function]
fn stop(
    runner: &Runner,
    /// The batch's job ID.
    jid: String,
    /// Also kill it on the minions that are running it.
    #[default(false)]
    kill: bool,
) -> Result<bool> {
    if summary(runner, &jid, None)?.is_none_or(|summary| summary.flag("halted")) {
        return Ok(false);
    }
    let mut master = runner.master()?;
    let reason = Some(format!("{} stopped the batch", runner.user));
    let mark = Standing { id: BATCH_STOP.to_owned(), state: JobState::Skipped, reason };
    master.commit([Change::Joined { jid: jid.clone(), targets: vec![mark] }.pack()])?;
    for part in parts(runner, &jid)?.into_iter().filter(|_| kill) {
        let mut running = started(runner, std::slice::from_ref(&part))?;
        running.retain(|own| own.state.is_open());
        if !running.is_empty() {
            let ids = TargetSpec::new(Packed::of(Vec::from_iter(running.iter().map(|own| &own.id))), "list");
            master.publish(&runner.job_spec(ids, "saltutil.kill_job", &Args::of([part]))?)?;
        }
    }
    Ok(true)
}
