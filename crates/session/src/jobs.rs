//! The `saltutil` functions that concern the minion: its other jobs, its cache and its keys.

use std::collections::HashMap;
use std::fs;

use natron_api::{Ignored, Job, Minion, function};
use natron_data::{Dict, Result, Value, dict, error, glob};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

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
pub(crate) fn is_running(session: &Session, fun: String) -> Result<Vec<Dict>> {
    let matches = |job: &Dict| job.get_str("fun").is_some_and(|own| glob::matches(&fun, &own));
    Ok(running(session)?.into_iter().filter(matches).collect())
}

/// A running job, or an empty dictionary.
#[function]
pub(crate) fn find_job(session: &Session, jid: Value) -> Result<Dict> {
    Ok(running(session)?.into_iter().find(|job| job.get_str("jid") == Some(jid.to_str())).unwrap_or_default())
}

/// Sends a signal to a job and to the processes that it has started.
#[function]
pub(crate) fn signal_job(session: &Session, jid: Value, sig: i32) -> Result<String> {
    let signal = Signal::try_from(sig).map_err(|_| error!("{sig} is not the number of a signal"))?;
    let pid = find_job(session, jid.clone())?.get("pid").and_then(|pid| i32::try_from(pid.as_int()?).ok());
    let Some(pid) = pid.filter(|pid| *pid > 0) else { return Ok(String::new()) };
    // The job goes first, so that it does not see a command die and go on to the next.
    let family = descendants(pid);
    kill(Pid::from_raw(pid), signal)
        .map_err(|cause| error!("cannot signal job {jid} at pid {pid}: {}", cause.desc()))?;
    for process in family {
        _ = kill(Pid::from_raw(process), signal);
    }
    Ok(format!("Signal {sig} sent to job {jid} at pid {pid}"))
}

fn descendants(root: i32) -> Vec<i32> {
    let mut children = HashMap::<i32, Vec<i32>>::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let link = || {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            // The program's name comes first, and may hold anything.
            let status = fs::read(entry.path().join("stat")).ok()?;
            Some((pid, String::from_utf8_lossy(&status).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?))
        };
        if let Some((pid, parent)) = link() {
            children.entry(parent).or_default().push(pid);
        }
    }
    let (mut found, mut open) = (Vec::new(), vec![root]);
    while let Some(parent) = open.pop() {
        let own = children.remove(&parent).unwrap_or_default();
        found.extend(&own);
        open.extend(own);
    }
    found
}

/// Asks a job to end, with SIGTERM.
#[function]
pub(crate) fn term_job(session: &Session, jid: Value) -> Result<String> {
    signal_job(session, jid, Signal::SIGTERM as i32)
}

/// Ends a job, with SIGKILL.
#[function]
pub(crate) fn kill_job(session: &Session, jid: Value) -> Result<String> {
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
    let (host, folder) = (&session.host, &session.config.cachedir);
    let names = if host.is_dir(folder) { host.read_dir(folder)? } else { Vec::new() };
    for name in names.iter().filter(|name| KEPT.iter().all(|kept| name != kept)) {
        host.remove_tree(folder.join(name))?;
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
