//! Running each job in a child, once, and keeping track of those that other processes began.

use std::rc::Rc;
use std::time::Duration;

use natron_data::msgpack::Packed;
use natron_data::{Result, bail, fields, packed};
use tokio::sync::SemaphorePermit;
use tokio::task::spawn_local;
use tokio::time::sleep;

use super::Daemon;
use super::remote::Remote;
use crate::child::{Child, Parent};
use crate::home::Home;
use crate::job::Job;
use crate::store::{Record, Seen};

/// A job that ends sooner is known to its master by its result alone.
const NEWSWORTHY: Duration = Duration::from_millis(200);

pub(super) struct Running {
    is_published: bool,
    pub schedule: Option<String>,
    /// It is no child of this daemon's, so only its record says when it ends.
    is_foreign: bool,
    /// The job, while it waits for a place under `process_count_max` and so has no record.
    queued: Option<Job>,
}

impl Running {
    fn of(job: &Job, is_foreign: bool) -> Self {
        Self {
            is_published: job.master().is_some(),
            schedule: job.field("schedule").as_str().map(str::to_owned),
            is_foreign,
            queued: None,
        }
    }
}

/// Whether a job may run.
enum Turn {
    /// It has no record if the disk is full, which must not stop the job that would clear it.
    Granted(Option<Record>),
    Repeat,
}

impl Daemon {
    pub(super) fn start(self: &Rc<Self>, job: Job, origin: Option<Rc<Remote>>) {
        let name = job.name();
        if self.outbox.holds(&name) || self.running.borrow().contains_key(&name) {
            return;
        }
        self.running.borrow_mut().insert(name.clone(), Running::of(&job, false));
        let daemon = self.clone();
        spawn_local(async move {
            let tell_running = async {
                sleep(NEWSWORTHY).await;
                if daemon.running.borrow().contains_key(&name) {
                    tell(origin.as_deref(), &job, "running");
                }
                std::future::pending().await
            };
            tokio::select! { () = daemon.supervise(&job, origin.as_deref()) => {}, () = tell_running => {} }
            if job.0.bytes().len() > 32 << 10 {
                drop(job);
                natron_host::release_memory();
            }
        });
    }

    async fn supervise(&self, job: &Job, origin: Option<&Remote>) {
        let _place = self.wait_for_place(job).await;
        let mut child = match Child::spawn(|parent| self.work(job, origin, Rc::new(parent))) {
            Ok(child) => child,
            Err(problem) => {
                return self.finish(job, Some(job.failure(&format!("The job was not run: {problem}")).finish()));
            }
        };
        let mut has_ended = false;
        while let Some(message) = child.hear().await {
            let message = message.view();
            if let Some(fresh) = message.get("known") {
                self.learn(fresh);
                self.spread(origin);
                continue;
            }
            has_ended = true;
            if let Some(result) = message.get("result") {
                self.finish(job, Some(result).filter(|result| !result.is_nil()).map(|result| result.to_packed()));
                continue;
            }
            self.running.borrow_mut().remove(&job.name());
            if message.field("skipped").is_truthy() {
                tell(origin, job, "skipped");
            }
        }
        let cause = child.reap();
        if !has_ended {
            tracing::warn!("Job {} was interrupted: {cause}", job.jid());
            let has_result = self.store.records().find(&job.name()).and_then(|found| found.result()).is_some();
            self.finish(job, (!has_result).then(|| job.interrupted(&cause)));
        }
    }

    async fn wait_for_place(&self, job: &Job) -> Option<SemaphorePermit<'_>> {
        // A full minion must still say what it is running, and let it be killed.
        let function = job.field("fun").as_str().and_then(|name| name.strip_prefix("saltutil."));
        if self.link.process_count_max.is_none()
            || function.is_some_and(|name| name.contains("_job") || name.ends_with("running"))
        {
            return None;
        }
        let queue = |queued| self.running.borrow_mut().get_mut(&job.name()).map(|running| running.queued = queued);
        queue(Some(job.clone()));
        let place = self.places.acquire().await.ok();
        queue(None);
        place
    }

    fn finish(&self, job: &Job, held: Option<Packed>) {
        self.running.borrow_mut().remove(&job.name());
        self.outbox.add(job, held);
        if !self.remotes.iter().any(|remote| remote.is_connected.get()) {
            self.outbox.secure_all();
        }
        self.wake_masters();
    }

    /// The whole of a job's own process.
    fn work(&self, job: &Job, origin: Option<&Remote>, parent: Rc<Parent>) {
        let message = self.try_work(job, origin, &parent).unwrap_or_else(|problem| {
            tracing::error!("Job {} was not run: {problem}", job.jid());
            packed! { "result" => job.failure(&format!("The job was not run: {problem}")) }
        });
        if !parent.tell(&message) {
            self.store.records().secure(&job.name());
        }
    }

    fn try_work(&self, job: &Job, origin: Option<&Remote>, parent: &Rc<Parent>) -> Result<Packed> {
        let known = self.known.borrow().clone();
        let queued = self.running.borrow().values().filter_map(|running| running.queued.clone()).collect();
        let home = Home::new(self.config.clone(), known.clone(), queued, Some(parent.clone()));
        // The process ends with the job, so nothing is gained by freeing it piece by piece.
        let session = std::mem::ManuallyDrop::new(home.session(self.channel(origin).as_ref())?);
        let is_for_us = || {
            job.is_for(&session, &self.config.id).inspect_err(|problem| tracing::warn!("Job {}: {problem}", job.jid()))
        };
        if origin.is_some() && !is_for_us().unwrap_or(false) {
            return Ok(packed! { "skipped" => true });
        }
        let Turn::Granted(record) = self.take_turn(job)? else { return Ok(packed! { "repeat" => true }) };
        // At the level of errors, so that every line has it.
        let _job = tracing::error_span!("job", jid = job.jid()).entered();
        tracing::info!("Executing {} with jid {}", job.field("fun").value()?, job.jid());
        let (function, arguments) = (job.field("fun").value()?, job.field("arg").value()?);
        self.config.opts.update(&natron_data::dict! { "fun" => function, "arg" => arguments, "jid" => job.jid() });
        let result = job.run(&session, &known);
        let kept = record
            .as_ref()
            .map(|record| record.add_result(&result).inspect_err(|problem| tracing::error!("{problem}")));
        record.into_iter().for_each(Record::release);
        Ok(packed! { "result" => (!matches!(kept, Some(Ok(())))).then_some(result) })
    }

    /// The record comes before the ledger's entry, so a death between the two is still reported.
    fn take_turn(&self, job: &Job) -> Result<Turn> {
        let record = || {
            let record =
                self.store.prepare().and_then(|()| self.store.records().create(&job.name(), &job.in_this_process()));
            record.inspect_err(|problem| tracing::error!("Job {} runs with no record: {problem}", job.jid())).ok()
        };
        if job.master().is_none() {
            return Ok(Turn::Granted(record()));
        }
        let ledger = self.store.ledger().or_else(|_| self.store.prepare().and_then(|()| self.store.ledger()))?;
        match ledger.look_up(job.jid(), job.serial())? {
            Seen::Before => Ok(Turn::Repeat),
            Seen::TooOld => bail!("it is older than jobs that this minion has forgotten, so it may have run already"),
            Seen::Never => {
                let record = record();
                if let Some(record) = record.as_ref().filter(|_| !job.is_harmless()) {
                    record.sync();
                }
                ledger.enter(job.jid(), job.serial(), !job.is_harmless()).map(|()| Turn::Granted(record))
            }
        }
    }

    /// The published jobs whose results a master has yet to get.
    pub(super) fn unfinished_jids(&self) -> Vec<String> {
        let running = self.running.borrow();
        let running = running.iter().filter(|(_, job)| job.is_published).map(|(name, _)| name.clone());
        running.chain(self.outbox.published_jids()).collect()
    }

    /// Takes over the records of an earlier daemon's jobs, and of `salt-call`.
    pub(super) fn adopt_records(&self) {
        let records = self.store.records();
        self.running.borrow_mut().retain(|_, job| !job.is_foreign);
        for name in records.names() {
            if self.outbox.holds(&name) || self.running.borrow().contains_key(&name) {
                continue;
            }
            match records.find(&name) {
                Some(found) if found.is_running => {
                    drop(self.running.borrow_mut().insert(name, Running::of(&Job(found.job), true)))
                }
                Some(found) => self.finish(&Job(found.job), None),
                None => tracing::debug!("The record of job {name} has gone, or cannot be read"),
            }
        }
    }

    pub(super) async fn watch_records(&self) {
        loop {
            let is_awaited = self.running.borrow().values().any(|job| job.is_foreign);
            sleep(if is_awaited { Duration::from_millis(250) } else { Duration::from_secs(30) }).await;
            self.adopt_records();
        }
    }
}

fn tell(origin: Option<&Remote>, job: &Job, state: &str) {
    if let Some(remote) = origin.filter(|remote| remote.is_connected.get() && remote.is_natron()) {
        remote.news.borrow_mut().push(fields! { "jid" => job.jid(), "state" => state });
        remote.wake.notify_one();
    }
}
