//! The scheduled jobs that are not from pillar, shared between the daemon and the jobs that change them.
//!
//! They are those of the configuration until a job changes them. From then until the daemon restarts, they are in a
//! file of the store. A change that is to persist also goes to `_schedule.conf`, where Salt keeps it.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::{Timestamp, Zoned};
use natron_config::MinionConfig;
use natron_data::{Dict, List, Result, Value, bail, dict, msgpack};
use natron_host::failure;

use crate::store::{self, Store};

const VERSION: i64 = 1;

pub(crate) struct Saved<'a> {
    config: &'a MinionConfig,
    store: Store,
}

impl<'a> Saved<'a> {
    pub fn of(config: &'a MinionConfig) -> Self {
        Self { config, store: Store::of(config) }
    }

    fn live_path(&self) -> PathBuf {
        self.store.directory.join("schedule")
    }

    fn plans_path(&self) -> PathBuf {
        self.store.directory.join("plans")
    }

    /// A stock minion leaves its own upkeep in the configuration, under names that start with two underscores.
    pub fn configured(&self) -> Dict {
        let jobs = self.config.opts.get_dict("schedule").unwrap_or_default().deep_copy();
        jobs.map_mut().retain(|name, _| !name.to_str().starts_with("__"));
        jobs
    }

    /// Has `jobs`, and the names that are `demanded`.
    fn live(&self) -> Result<Dict> {
        let fresh = || dict! { "version" => VERSION, "jobs" => self.configured(), "demanded" => List::new() };
        Ok(read(&self.live_path())?.unwrap_or_else(fresh))
    }

    fn edit<T>(&self, change: impl FnOnce(&Dict) -> Result<T>) -> Result<T> {
        self.store.prepare()?;
        let _turn = store::lock(&self.store.directory)?;
        let live = self.live()?;
        let before = live.deep_copy();
        let outcome = change(&live)?;
        if live != before {
            store::replace(&self.live_path(), &msgpack::dump(&live.into())?, 0o600)?;
        }
        Ok(outcome)
    }

    pub fn jobs(&self) -> Result<Dict> {
        let is_live = self.store.daemon().is_some();
        Ok(if is_live { self.live()?.get_dict("jobs").unwrap_or_default() } else { self.configured() })
    }

    pub fn change(&self, persist: bool, change: &dyn Fn(&Dict)) -> Result<()> {
        self.edit(|live| {
            let jobs = self.jobs()?;
            change(&jobs);
            if persist {
                self.persist(&jobs)?;
            }
            self.config.opts.insert("schedule", &jobs);
            live.insert("jobs", jobs);
            Ok(())
        })?;
        self.store.signal(store::RESCHEDULE);
        Ok(())
    }

    fn persist(&self, jobs: &Dict) -> Result<()> {
        let directory = store::include_directory(self.config)?;
        store::write_yaml(&directory.join("_schedule.conf"), dict! { "schedule" => jobs })
    }

    /// Has the daemon run a job now.
    pub fn demand(&self, name: &str) -> Result<()> {
        self.edit(|live| Ok(live.get("demanded").as_ref().and_then(Value::as_list).map(|names| names.push(name))))?;
        self.store.signal(store::RESCHEDULE);
        Ok(())
    }

    /// When the daemon means to run a job next, if it has the job in this form.
    pub fn planned(&self, name: &str, job: &Dict) -> Option<Timestamp> {
        self.store.daemon()?;
        let plan = read(&self.plans_path()).ok()??.get_dict("plans")?.get_dict(name)?;
        Timestamp::from_second(plan.get("time").filter(|_| plan.get_dict("job").as_ref() == Some(job))?.as_int()?).ok()
    }

    /// For the daemon: starts from the configuration.
    pub fn reset(&self) {
        _ = [self.live_path(), self.plans_path()].map(fs::remove_file);
    }

    /// For the daemon: the jobs, and the names that have been demanded since it last asked.
    pub fn collect(&self) -> Result<(Dict, Vec<String>)> {
        self.edit(|live| {
            let demanded = live.get("demanded").and_then(|names| names.to_vec()).unwrap_or_default();
            live.insert("demanded", List::new());
            Ok((live.get_dict("jobs").unwrap_or_default(), demanded.iter().map(Value::to_string).collect()))
        })
    }

    /// For the daemon. It is only ever shown, so a failure to write it is harmless.
    pub fn note_plans<'b>(&self, times: impl Iterator<Item = (&'b str, &'b Dict, &'b Zoned)>) {
        let plans: Dict = times
            .map(|(name, job, time)| (name, dict! { "job" => job, "time" => time.timestamp().as_second() }))
            .collect();
        if !plans.is_empty() {
            _ = msgpack::dump(&dict! { "version" => VERSION, "plans" => plans }.into())
                .map(|bytes| fs::write(self.plans_path(), bytes));
        }
    }
}

fn read(path: &Path) -> Result<Option<Dict>> {
    let bytes = match fs::read(path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|cause| failure("read", path, &cause))?,
    };
    match msgpack::load(&bytes) {
        Ok(Value::Dict(data)) if data.get("version") == Some(VERSION.into()) => Ok(Some(data)),
        _ => bail!("{} is damaged, or is from a later release; restarting the minion renews it", path.display()),
    }
}
