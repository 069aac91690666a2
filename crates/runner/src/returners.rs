//! The master's returners: giving them what waits, and reading `master_job_cache` back.

use std::fs;
use std::path::{Path, PathBuf};

use natron_data::{Dict, Result, Value, error};
use natron_session::backlog::{self, Limits};

use crate::Runner;

const LIMITS: Limits = Limits { records: 100_000, bytes: 1 << 30 };
/// How many events a returner is given at once.
const BATCH: usize = 100;

/// Gives a returner the records in a directory.
pub(crate) fn drain(runner: &Runner, returner: &str, is_for_events: bool, directory: &Path) -> Result<()> {
    // A worker of the last master may still be at it.
    let turn = fs::File::open(directory).and_then(|turn| turn.lock().map(|()| turn));
    let _turn = turn.map_err(|cause| error!("cannot lock {}: {cause}", directory.display()))?;
    let session = runner.site()?;
    let offer = |paths: &[PathBuf]| {
        backlog::take(paths, |records| match is_for_events {
            true => session.send_events_to_returner(returner, records),
            false => records.iter().try_for_each(|record| match record.get_dict("ret") {
                Some(ret) => session.send_to_returner(returner, &ret),
                None => session.send_job_to_returner(returner, record),
            }),
        })
    };
    let paths = backlog::pruned(returner, directory, &LIMITS);
    let batches = Vec::from_iter(paths.chunks(if is_for_events { BATCH } else { 1 }));
    let outcome = backlog::offer_each(&batches, |batch| match offer(batch) {
        Err(_) if batch.len() > 1 => backlog::offer_each(&Vec::from_iter(batch.chunks(1)), |one| offer(one)),
        outcome => outcome,
    });
    if outcome.is_err() {
        _ = fs::File::open(directory).map(rustix::fs::syncfs);
    }
    outcome
}

/// What `get_load`, `get_jid` or `get_jids` of `ext_job_cache`, or else of `master_job_cache`, gives. It is empty if there is none, or it is down.
pub(crate) fn read_job_cache(runner: &Runner, function: &str, jid: Option<&str>) -> Dict {
    let opts = &runner.config.opts;
    let Some(returner) = natron_master::ext_job_cache(opts).or_else(|| natron_master::job_cache(opts)) else {
        return Dict::new();
    };
    let found = runner.site().and_then(|session| session.read_returner(&returner, function, jid));
    let found = found.unwrap_or_else(|problem| {
        tracing::warn!("the returner `{returner}` cannot be read, so this is from the master's own store: {problem}");
        Value::None
    });
    found.as_dict().cloned().unwrap_or_default()
}
