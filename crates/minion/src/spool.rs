//! The results that returners have yet to take: a directory for each returner, and a file for each result.
//!
//! A job only writes here, so a returner that is down cannot delay it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::PathBuf;

use natron_api::words;
use natron_config::MinionConfig;
use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Result, Value, bail};
use natron_host::failure;
use natron_session::Session;
use natron_session::backlog::{self, Limits, names_in};

use crate::job::MinionJob;
use crate::store::{self, Store};

const LIMITS: Limits = Limits { records: 10_000, bytes: 256 << 20 };

pub(crate) struct Spool<'a> {
    config: &'a MinionConfig,
    directory: PathBuf,
}

impl<'a> Spool<'a> {
    pub fn of(config: &'a MinionConfig) -> Self {
        Self { config, directory: Store::of(config).directory.join("returns") }
    }

    /// The returners that a job names, and those that the options give to every job of its kind.
    pub fn wanted_by(&self, job: &MinionJob) -> Vec<String> {
        let option = if job.field("schedule").is_nil() { "return" } else { "schedule_returner" };
        let given = [job.field("ret").value().ok(), self.config.opts.get(option)];
        let names = given.into_iter().flatten().filter(Value::is_truthy).flat_map(|names| words::list(&names));
        let mut names: Vec<_> = names.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
        names.sort();
        names.dedup();
        names
    }

    /// Keeps a job's result for each of its returners.
    pub fn add(&self, job: &MinionJob, result: &Packed) {
        for returner in self.wanted_by(job) {
            if let Err(problem) = self.write(&returner, job, result.view()) {
                tracing::error!("The returner `{returner}` does not get the result of job {}: {problem}", job.jid());
            }
        }
    }

    fn write(&self, returner: &str, job: &MinionJob, result: View<'_>) -> Result<()> {
        if !returner.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter)) {
            bail!("that is not the name of a returner");
        }
        let mut ret = Map::without(result, &["jid", "once"]).with("jid", job.jid()).with("id", &self.config.id);
        ret = ret.with_some("pid", job.field("schedule").as_str().map(|_| std::process::id()));
        let mut destination = DefaultHasher::new();
        for name in ["ret_config", "ret_kwargs"] {
            ret = ret.with_some(name, Some(job.field(name)).filter(|own| own.is_truthy()));
            job.field(name).packed_bytes().hash(&mut destination);
        }
        let directory = self.directory.join(returner);
        store::private_directory(&directory)?;
        let path = directory.join(format!("{}.{:x}", job.name(), destination.finish()));
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(&directory)?;
            draft.write_all(ret.finish().bytes())?;
            draft.persist(&path).map(drop).map_err(|failed| failed.error)
        };
        write().map_err(|cause| failure("write", &path, &cause))
    }

    pub fn returners(&self) -> Vec<String> {
        names_in(&self.directory).into_iter().filter(|name| self.has_results(name)).collect()
    }

    pub fn has_results(&self, returner: &str) -> bool {
        !names_in(&self.directory.join(returner)).is_empty()
    }

    /// Gives a returner all that waits for it. Unless it `waits`, it leaves that to a process that is at it already.
    pub fn drain(&self, returner: &str, session: &Session, waits: bool) -> Result<()> {
        if !self.has_results(returner) {
            return Ok(());
        }
        let directory = self.directory.join(returner);
        let turn = File::open(&directory).map_err(|cause| failure("open", &directory, &cause))?;
        if waits {
            turn.lock().map_err(|cause| failure("lock", &directory, &cause))?;
        } else if turn.try_lock().is_err() {
            return Ok(());
        }
        if let Err(problem) = session.check_returner(returner) {
            // Any user may name any returner, so what waited for each name would have no limit.
            tracing::error!("The returner `{returner}` gets no results: {problem}");
            return fs::remove_dir_all(&directory).map_err(|cause| failure("remove", &directory, &cause));
        }
        // `--return_config` and `--return_kwargs` may name another server, which is up or down by itself.
        let mut destinations = BTreeMap::<_, Vec<_>>::new();
        for path in backlog::pruned(returner, &directory, &LIMITS) {
            destinations.entry(path.extension().map(ToOwned::to_owned)).or_default().push(path);
        }
        let offer = |path: &PathBuf| {
            backlog::take(std::slice::from_ref(path), |rets| session.send_to_returner(returner, &rets[0]))
        };
        let outcomes: Vec<_> = destinations.values().map(|paths| backlog::offer_each(paths, offer)).collect();
        let outcome: Result<()> = outcomes.into_iter().collect();
        if outcome.is_err() {
            // Most results are taken at once, so only those that must wait are forced to disk.
            for path in destinations.values().flatten().chain([&directory]) {
                _ = File::open(path).and_then(|file| file.sync_all());
            }
        }
        outcome
    }
}
