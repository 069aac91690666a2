//! Holding or stopping another job's run between two states. The pauses for a job are in a file named after it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use natron_api::{Job, function};
use natron_data::{Dict, Result, Value, bail, msgpack};
use natron_host::{Attributes, Host};

use crate::Session;

/// In place of a state's ID.
const ALL: &str = "__all__";
const POLL: Duration = Duration::from_millis(100);

/// The file of one job's pauses. It is on the real machine even in a preview, and is no part of a run's history.
struct PauseFile(PathBuf);

impl PauseFile {
    fn directory(session: &Session) -> PathBuf {
        session.config.cachedir.join("state_pause")
    }

    fn of(session: &Session, jid: &str) -> Result<Self> {
        if jid.is_empty() || jid.starts_with('.') || jid.contains('/') {
            bail!("`{jid}` is not the id of a job");
        }
        Ok(Self(Self::directory(session).join(jid)))
    }

    fn read(&self) -> Result<Dict> {
        Host::new().read_packed_dict(&self.0, "`state.resume` of that job removes it")
    }

    fn keep(&self, pauses: Dict) -> Result<()> {
        let host = Host::new();
        let path = &self.0;
        if pauses.is_empty() {
            return if host.exists(path) { host.remove(path) } else { Ok(()) };
        }
        path.parent().map_or(Ok(()), |directory| host.make_dirs(directory, Attributes::default()))?;
        host.write(path, &msgpack::dump(&pauses.into())?)
    }

    fn add(&self, state_id: &Value, detail: Option<(&str, Value)>) -> Result<()> {
        let pauses = self.read()?;
        let pause = pauses.get_dict(&state_id.to_str()).unwrap_or_default();
        if let Some((key, value)) = detail {
            pause.insert(key, value);
        }
        pauses.insert(state_id.to_str(), pause);
        self.keep(pauses)
    }
}

impl Session {
    /// Waits for as long as this job is paused at that state. False if it is to stop there.
    pub(crate) fn may_reach(&self, state_id: &str) -> bool {
        let Some(file) = self.opts().get_str("jid").and_then(|jid| PauseFile::of(self, &jid).ok()) else { return true };
        let reached = Instant::now();
        loop {
            let pauses = file.read().inspect_err(|problem| tracing::error!("{problem}")).unwrap_or_default();
            let pauses: Vec<Dict> = [state_id, ALL].into_iter().filter_map(|key| pauses.get_dict(key)).collect();
            if pauses.iter().any(|pause| pause.contains("kill")) {
                tracing::warn!("state.soft_kill has stopped this run before `{state_id}`");
                return false;
            }
            let waited = reached.elapsed().as_secs_f64();
            let is_over = |pause: &Dict| {
                pause.get("duration").and_then(|it| it.as_int()).is_some_and(|most| waited > most as f64)
            };
            if pauses.first().is_none_or(is_over) {
                return true;
            }
            std::thread::sleep(POLL);
        }
    }
}

/// Makes a minion's job wait before a state, or before its next one, until `state.resume`.
#[function]
pub(super) fn pause(
    session: &Session,
    /// The job's ID.
    jid: Value,
    /// The ID of a state. By default, any state.
    #[default(ALL)]
    state_id: Value,
    /// Wait no more than this many seconds at each state.
    duration: Option<i64>,
) -> Result<()> {
    let limit = duration.filter(|seconds| *seconds != 0).map(|seconds| ("duration", seconds.into()));
    PauseFile::of(session, &jid.to_str())?.add(&state_id, limit)
}

/// Ends a minion's job before a state, or before its next one. It returns the results that it has.
#[function]
pub(super) fn soft_kill(
    session: &Session,
    /// The job's ID.
    jid: Value,
    /// The ID of a state. By default, any state.
    #[default(ALL)]
    state_id: Value,
) -> Result<()> {
    PauseFile::of(session, &jid.to_str())?.add(&state_id, Some(("kill", true.into())))
}

/// Takes back `state.pause` and `state.soft_kill`, for one state or for all.
#[function]
pub(super) fn resume(
    session: &Session,
    /// The job's ID.
    jid: Value,
    /// The ID of a state. By default, any state.
    #[default(ALL)]
    state_id: Value,
) -> Result<()> {
    let file = PauseFile::of(session, &jid.to_str())?;
    let pauses = if state_id == ALL { Dict::new() } else { file.read()? };
    pauses.remove(&*state_id.to_str());
    file.keep(pauses)
}

/// Shows the pauses of the running jobs, or of some. It drops those of jobs that are not running.
#[function]
pub(super) fn get_pauses(
    session: &Session,
    /// The IDs of jobs. By default, all.
    jid: Vec<Value>,
) -> Result<Dict> {
    let running: Vec<_> = crate::jobs::running(session)?.iter().filter_map(|job| job.get_str("jid")).collect();
    let host = Host::new();
    let directory = PauseFile::directory(session);
    let names = if host.is_dir(&directory) { host.read_dir(&directory)? } else { Vec::new() };
    let is_asked = |name: &&str| jid.is_empty() || jid.iter().any(|jid| *jid.to_str() == **name);
    let pauses = Dict::new();
    for name in names.iter().filter_map(|name| name.to_str()).filter(is_asked) {
        let Ok(file) = PauseFile::of(session, name) else { continue };
        match running.iter().any(|jid| **jid == *name) {
            true => pauses.insert(name, file.read()?),
            false => file.keep(Dict::new())?,
        }
    }
    Ok(pauses)
}
