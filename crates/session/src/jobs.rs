//! The `saltutil` functions that concern the minion: its other jobs, its cache and its keys.

use std::collections::HashMap;

use natron_api::{Ignored, Job, Minion, function};
use natron_data::{Dict, Result, Value, bad_argument, bail, dict, error, glob};
use natron_host::Host;
use nix::sys::signal::Signal;

use crate::Session;

/// What `clear_cache` leaves, because it is no cache: what can be undone, what is owed, and the run's lock.
const KEPT: [&str; 5] = ["history", "history.forgotten", "jobs", "owed_reactions", "state.lock"];

fn minion(session: &Session) -> Result<&dyn Minion> {
    session.minion().ok_or_else(|| error!("it works only on a minion"))
}

/// The other jobs that are running on this minion.
#[function]
pub(crate) fn running(session: &Session) -> Result<Vec<Dict>> {
    minion(session)?.running()
}

/// The running jobs whose function matches a glob.
#[function]
pub(crate) fn is_running(
    session: &Session,
    /// A glob for the function's name, such as `state.*`.
    fun: String,
) -> Result<Vec<Dict>> {
    let matches = |job: &Dict| job.get_str("fun").is_some_and(|running| glob::matches(&fun, &running));
    Ok(running(session)?.into_iter().filter(matches).collect())
}

/// A running job, or an empty dictionary.
#[function]
pub(crate) fn find_job(
    session: &Session,
    /// The job's ID.
    jid: Value,
) -> Result<Dict> {
    Ok(running(session)?.into_iter().find(|job| job.get_str("jid") == Some(jid.to_str())).unwrap_or_default())
}

/// Sends a signal to a job and to the processes that it has started.
#[function]
pub(crate) fn signal_job(
    session: &Session,
    /// The job's ID.
    jid: Value,
    /// The signal's number.
    sig: i32,
) -> Result<String> {
    if Signal::try_from(sig).is_err() {
        return Err(bad_argument!("sig", "is not the number of a signal"));
    }
    let pid = find_job(session, jid.clone())?.get("pid").and_then(|pid| u32::try_from(pid.as_int()?).ok());
    let Some(pid) = pid.filter(|pid| *pid > 0) else { return Ok(String::new()) };
    let host = &session.host;
    // The job goes first, so that it does not see a command die and go on to the next.
    let family = descendants(host, pid);
    if !host.signal(pid, sig)? {
        bail!("cannot signal job {jid} at pid {pid}: it has ended");
    }
    for process in family {
        if let Err(error) = host.signal(process, sig) {
            tracing::warn!("A process of job {jid} may still be running: {error}");
        }
    }
    Ok(format!("Signal {sig} sent to job {jid} at pid {pid}"))
}

/// A process's parent, unless it has ended.
fn parent_of(host: &Host, pid: u32) -> Option<u32> {
    let status = host.read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name comes first, and may hold anything.
    String::from_utf8_lossy(&status).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}

/// Without `/proc` none are found, and the job itself can still be signalled.
fn descendants(host: &Host, root: u32) -> Vec<u32> {
    let mut children = HashMap::<u32, Vec<u32>>::new();
    for name in host.read_dir("/proc").unwrap_or_default() {
        if let Ok(pid) = name.to_string_lossy().parse()
            && let Some(parent) = parent_of(host, pid)
        {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut found = Vec::new();
    let mut unvisited = vec![root];
    while let Some(parent) = unvisited.pop() {
        if let Some(direct) = children.remove(&parent) {
            found.extend(&direct);
            unvisited.extend(direct);
        }
    }
    found
}

/// Asks a job to end, with SIGTERM.
#[function]
pub(crate) fn term_job(
    session: &Session,
    /// The job's ID.
    jid: Value,
) -> Result<String> {
    signal_job(session, jid, Signal::SIGTERM as i32)
}

/// Ends a job, with SIGKILL.
#[function]
pub(crate) fn kill_job(
    session: &Session,
    /// The job's ID.
    jid: Value,
) -> Result<String> {
    signal_job(session, jid, Signal::SIGKILL as i32)
}

/// Asks every other job to end.
#[function]
pub(crate) fn term_all_jobs(session: &Session) -> Result<Vec<String>> {
    running(session)?.iter().map(|job| term_job(session, job.get("jid").into())).collect()
}

/// Ends every other job.
#[function]
pub(crate) fn kill_all_jobs(session: &Session) -> Result<Vec<String>> {
    running(session)?.iter().map(|job| kill_job(session, job.get("jid").into())).collect()
}

/// Empties `cachedir`, but for the records of jobs.
#[function]
pub(crate) fn clear_cache(session: &Session) -> Result<bool> {
    let host = &session.host;
    let directory = &session.config.cachedir;
    let names = if host.is_dir(directory) { host.read_dir(directory)? } else { Vec::new() };
    for name in names.iter().filter(|name| KEPT.iter().all(|kept| name != kept)) {
        host.remove_tree(directory.join(name))?;
    }
    Ok(true)
}

/// Gives True. A minion keeps no result once its master has it, so there is none to clear.
#[function]
pub(crate) fn clear_job_cache(
    _session: &Session,
    /// There is no result of any age to choose.
    _hours: Ignored,
) -> Result<bool> {
    Ok(true)
}

/// Makes a new key pair, and forgets the master's key. The minion uses them when it next signs in.
#[function]
pub(crate) fn regen_keys(session: &Session) -> Result<()> {
    minion(session)?.renew_keys()
}

/// Has the master delete this minion's key.
#[function]
pub(crate) fn revoke_auth(
    session: &Session,
    /// Have it keep this minion's grains, pillar and mine.
    #[default(false)]
    preserve_minion_cache: bool,
) -> Result<bool> {
    let master = session.master().ok_or_else(|| error!("it needs a master, and this job has none"))?;
    Ok(master.request("revoke_auth", dict! { "preserve_minion_cache" => preserve_minion_cache })?.is_truthy())
}
