//! The results that returners have yet to take: a directory for each returner, and a file for each result.
//!
//! A job only writes here, so a returner that is down cannot delay it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_api::words;
use natron_config::MinionConfig;
use natron_data::msgpack::{self, Map, Packed, View};
use natron_data::{Result, Value, bail};
use natron_host::failure;
use natron_session::Session;

use crate::job::MinionJob;
use crate::store::{self, Store};

/// What is kept for one returner. Past any of these, the oldest results are dropped.
const MOST_RESULTS: usize = 10_000;
const MOST_BYTES: u64 = 256 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(7 * 86400);

pub(crate) struct Spool<'a> {
    config: &'a MinionConfig,
    directory: PathBuf,
}

/// The names in a directory, sorted, without the files that are still being written.
fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    names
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
        // `--return_config` and `--return_kwargs` may name another server, which is up or down by itself.
        let mut destinations = BTreeMap::<_, Vec<_>>::new();
        for path in pruned(returner, &directory) {
            destinations.entry(path.extension().map(ToOwned::to_owned)).or_default().push(path);
        }
        let outcomes: Vec<_> = destinations.values().map(|paths| offer_each(returner, session, paths)).collect();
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

/// The results that are within the limits, oldest first.
fn pruned(returner: &str, directory: &Path) -> Vec<PathBuf> {
    let (mut kept, mut bytes, mut dropped) = (Vec::new(), 0, 0);
    for path in names_in(directory).iter().rev().map(|name| directory.join(name)) {
        let Ok(file) = path.metadata() else { continue };
        bytes += file.len();
        let age = file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
        if kept.len() < MOST_RESULTS && bytes <= MOST_BYTES && age <= LONGEST_WAIT {
            kept.push(path);
        } else {
            dropped += usize::from(fs::remove_file(path).is_ok());
        }
    }
    if dropped > 0 {
        tracing::error!(
            "The returner `{returner}` has been down too long, so its {dropped} oldest results are dropped"
        );
    }
    kept.reverse();
    kept
}

/// If the returner refuses one result and takes the newest, it is up, and that one must not hold back the rest.
fn offer_each(returner: &str, session: &Session, paths: &[PathBuf]) -> Result<()> {
    let offer = |path: &PathBuf| {
        match msgpack::load(&fs::read(path).map_err(|cause| failure("read", path, &cause))?) {
            Ok(Value::Dict(ret)) => session.send_to_returner(returner, &ret)?,
            _ => tracing::error!("{} is damaged, so it is dropped", path.display()),
        }
        fs::remove_file(path).map_err(|cause| failure("remove", path, &cause))
    };
    for (at, path) in paths.iter().enumerate() {
        let Err(problem) = offer(path) else { continue };
        if let Some((newest, between)) = paths[at + 1..].split_last()
            && offer(newest).is_ok()
        {
            for path in between {
                _ = offer(path);
            }
        }
        return Err(problem);
    }
    Ok(())
}
