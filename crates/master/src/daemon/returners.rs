//! Gives jobs to `master_job_cache` and `ext_job_cache`, and events to `event_return`.
//!
//! Each record is written to a file, and a worker takes it from there, so a returner that is down delays nothing.

use std::cell::Cell;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use natron_api::words;
use natron_config::MasterConfig;
use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Result, Value, bail, fields, glob, packed};
use natron_ipc::worker::Task;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::workers::Workers;
use crate::clock::{self, Rising};
use crate::store::StoredJob;
use crate::{cannot, pki};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A worker that takes longer is ended, and the next goes on from where it was.
const LONGEST_TURN: Duration = Duration::from_secs(600);

pub(super) struct Returners {
    job_cache: Option<Queue>,
    ext_job_cache: Option<Queue>,
    for_events: Vec<Queue>,
    whitelist: Vec<String>,
    blacklist: Vec<String>,
}

/// What waits for one returner.
struct Queue {
    returner: String,
    is_for_events: bool,
    directory: PathBuf,
    clock: Rising,
    filled: Notify,
    /// So that a full disk is logged once.
    is_failing: Cell<bool>,
}

impl Returners {
    pub fn new(config: &MasterConfig) -> Result<Self> {
        let listed = |option: &str| {
            Vec::from_iter(config.opts.get(option).filter(Value::is_truthy).iter().flat_map(words::list))
        };
        let for_events = listed("event_return").into_iter().map(|name| Queue::new(config, name.trim(), true));
        let for_jobs = |name: Option<String>| name.map(|name| Queue::new(config, &name, false)).transpose();
        let external = crate::ext_job_cache(&config.opts);
        Ok(Self {
            // A returner that is both would get each result twice.
            job_cache: for_jobs(crate::job_cache(&config.opts).filter(|name| Some(name) != external.as_ref()))?,
            ext_job_cache: for_jobs(external)?,
            for_events: for_events.collect::<Result<_>>()?,
            whitelist: listed("event_return_whitelist"),
            blacklist: listed("event_return_blacklist"),
        })
    }

    pub fn start(&'static self, workers: &'static Workers) {
        for queue in self.job_cache.iter().chain(&self.ext_job_cache).chain(&self.for_events) {
            tokio::task::spawn_local(queue.serve(workers));
        }
    }

    /// The returners that a job's minions are told of: those that it names, and `ext_job_cache`.
    pub fn for_minions(&self, named: View<'_>) -> String {
        let named = named.as_str().into_iter().chain(named.texts()).filter(|name| !name.is_empty());
        Vec::from_iter(named.chain(self.ext_job_cache.iter().map(|queue| &*queue.returner))).join(",")
    }

    pub fn wants_event(&self, tag: &str) -> bool {
        let is_in = |globs: &[String]| globs.iter().any(|pattern| glob::matches(pattern, tag));
        !self.for_events.is_empty() && (self.whitelist.is_empty() || is_in(&self.whitelist)) && !is_in(&self.blacklist)
    }

    pub fn add_event(&self, tag: &str, data: &Packed) {
        let event = packed! { "tag" => tag, "data" => data };
        self.for_events.iter().for_each(|queue| queue.add(&event));
    }

    pub fn add_job<'a>(&self, job: &StoredJob, minions: impl Iterator<Item = &'a String>) {
        let minions = Vec::from_iter(minions.filter(|id| natron_ipc::syndic_of(id).is_none()));
        for queue in self.job_cache.iter().chain(&self.ext_job_cache) {
            queue.add(&fields! { "jid" => job.jid, "load" => job.load, "minions" => minions }.finish());
        }
    }

    pub fn add_result(&self, jid: &str, id: &str, result: &Packed) {
        let Some(queue) = &self.job_cache else { return };
        let ret = Map::without(result.view(), &["jid", "id"]).with("jid", jid).with("id", id);
        queue.add(&packed! { "ret" => ret.finish() });
    }
}

impl Queue {
    fn new(config: &MasterConfig, returner: &str, is_for_events: bool) -> Result<Self> {
        if !returner.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter)) {
            bail!("`{returner}` is not the name of a returner");
        }
        let subject = if is_for_events { "events" } else { "jobs" };
        let directory = config.cachedir.join("returns").join(format!("{returner}.{subject}"));
        pki::private_directory(&directory)?;
        Ok(Self {
            returner: returner.to_owned(),
            is_for_events,
            directory,
            clock: Rising::default(),
            filled: Notify::new(),
            is_failing: Cell::new(false),
        })
    }

    fn add(&self, record: &Packed) {
        let path = self.directory.join(clock::jid_at(self.clock.next()));
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(&self.directory)?;
            draft.write_all(record.bytes())?;
            draft.persist(&path).map(drop).map_err(|failed| failed.error)
        };
        let written = write().or_else(|_: std::io::Error| {
            // Someone may have cleared the cache.
            _ = pki::private_directory(&self.directory);
            write()
        });
        if !self.is_failing.replace(written.is_err())
            && let Err(problem) = written.map_err(cannot("write", &path))
        {
            tracing::error!("The returner `{}` misses records from now on: {problem}", self.returner);
        }
        self.filled.notify_one();
    }

    fn is_empty(&self) -> bool {
        let mut entries = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        entries.all(|entry| entry.file_name().as_encoded_bytes().starts_with(b"."))
    }

    async fn serve(&self, workers: &Workers) {
        let Self { returner, is_for_events, directory, .. } = self;
        let task =
            Task::Return { returner: returner.clone(), is_for_events: *is_for_events, directory: directory.clone() };
        let (mut pause, mut complaint) = (SHORTEST_PAUSE, String::new());
        loop {
            while self.is_empty() {
                self.filled.notified().await;
            }
            let Err(problem) = workers.run(&task, Some(LONGEST_TURN)).await else {
                (pause, complaint) = (SHORTEST_PAUSE, String::new());
                continue;
            };
            if problem.to_string() != complaint {
                complaint = problem.to_string();
                tracing::error!("The returner `{returner}` failed, so its records wait: {complaint}");
            }
            sleep(SHORTEST_PAUSE).await;
            _ = timeout(pause - SHORTEST_PAUSE, self.filled.notified()).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}
