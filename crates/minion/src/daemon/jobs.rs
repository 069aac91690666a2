//! Running each job in a child, once, and keeping track of those that other processes began.

use std::rc::Rc;
use std::time::Duration;

use natron_data::fields;
use natron_data::msgpack::Packed;
use tokio::sync::{SemaphorePermit, watch};
use tokio::task::spawn_local;
use tokio::time::sleep;
use tracing::Instrument;

use super::Daemon;
use super::remote::Remote;
use crate::fork_server::Ending;
use crate::job::MinionJob;
use crate::spool::Spool;
use crate::task::{JobTask, Report, Task};

/// A job that ends sooner is known to its master by its result alone.
const REPORT_RUNNING_AFTER: Duration = Duration::from_millis(200);
/// A master is told of a job's latest state no more often than this.
const BETWEEN_STEPS: Duration = Duration::from_millis(250);

pub(super) struct Running {
    is_published: bool,
    pub schedule: Option<String>,
    /// It is no child of this daemon's, so only its record says when it ends.
    is_foreign: bool,
    /// The job, while it waits for a place under `process_count_max` and so has no record.
    queued: Option<MinionJob>,
}

impl Running {
    fn of(job: &MinionJob, is_foreign: bool) -> Self {
        Self {
            is_published: job.master().is_some(),
            schedule: job.field("schedule").as_str().map(str::to_owned),
            is_foreign,
            queued: None,
        }
    }
}

impl Daemon {
    pub(super) fn start(self: &Rc<Self>, job: MinionJob, origin: Option<Rc<Remote>>) {
        let name = job.name();
        if self.outbox.holds(&name) || self.running.borrow().contains_key(&name) {
            return;
        }
        self.running.borrow_mut().insert(name.clone(), Running::of(&job, false));
        let daemon = self.clone();
        let span = tracing::error_span!("job", jid = job.jid());
        let life = async move {
            let tell_running = async {
                sleep(REPORT_RUNNING_AFTER).await;
                if daemon.running.borrow().contains_key(&name) {
                    tell(origin.as_deref(), &job, "running", None);
                }
                std::future::pending().await
            };
            tokio::select! { () = daemon.supervise(&job, origin.as_deref()) => {}, () = tell_running => {} }
            if job.0.bytes().len() > 32 << 10 {
                drop(job);
                natron_host::release_memory();
            }
        };
        spawn_local(life.instrument(span));
    }

    /// Runs a job of the minion's own, and waits for it.
    pub(super) async fn run_to_end(&self, job: MinionJob) {
        self.running.borrow_mut().insert(job.name(), Running::of(&job, false));
        self.supervise(&job, None).await;
    }

    async fn supervise(&self, job: &MinionJob, origin: Option<&Remote>) {
        let _place = self.wait_for_place(job).await;
        let task = Task::Job(JobTask {
            job: job.clone(),
            known: self.known.borrow().to_packed(),
            queued: self.running.borrow().values().filter_map(|running| running.queued.clone()).collect(),
            masters: self.known_masters(origin),
        });
        let mut child = match self.fork_server.spawn(self.assignment(task), true).await {
            Ok(child) => child,
            Err(problem) => return self.finish(job, Some(job.not_run(&problem))),
        };
        let mut has_ended = false;
        let (step, mut steps) = watch::channel(String::new());
        let take_reports = async {
            while let Some(report) = child.receive().await {
                has_ended |= !matches!(report, Report::Refreshed(_) | Report::Step(_));
                match report {
                    Report::Refreshed(fresh) => {
                        self.learn(fresh.view());
                        self.tell_masters_of_refresh(origin);
                    }
                    Report::Step(text) => _ = step.send(text),
                    Report::Finished(result) => self.finish(job, result),
                    Report::Repeat => _ = self.running.borrow_mut().remove(&job.name()),
                    Report::Skipped => {
                        self.running.borrow_mut().remove(&job.name());
                        tell(origin, job, "skipped", None);
                    }
                }
            }
        };
        let tell_steps = async {
            while steps.changed().await.is_ok() {
                tell(origin, job, "running", Some(&steps.borrow_and_update()));
                sleep(BETWEEN_STEPS).await;
            }
        };
        tokio::select! { () = take_reports => {}, () = tell_steps => {} }
        if has_ended {
            return;
        }
        let cause = match child.wait().await {
            Ending::NotStarted(problem) => return self.finish(job, Some(job.not_run(&problem))),
            Ending::Signal(signal) => format!("its process was ended by {signal}"),
            Ending::Exited => "its process ended on a fault of its own, which the minion's log may show".to_owned(),
        };
        tracing::warn!("Job {} was interrupted: {cause}", job.jid());
        let has_result = self.store.records().find(&job.name()).and_then(|found| found.result()).is_some();
        let result = (!has_result).then(|| job.interrupted(&cause));
        result.iter().for_each(|result| Spool::of(&self.config).add(job, result));
        self.finish(job, result);
    }

    async fn wait_for_place(&self, job: &MinionJob) -> Option<SemaphorePermit<'_>> {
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

    fn finish(&self, job: &MinionJob, held: Option<Packed>) {
        self.running.borrow_mut().remove(&job.name());
        self.outbox.add(job, held);
        if !Spool::of(&self.config).wanted_by(job).is_empty() {
            self.returners.stirred.notify_one();
        }
        if !self.remotes.iter().any(|remote| remote.is_connected.get()) {
            self.outbox.secure_all();
        }
        self.wake_masters();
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
                    drop(self.running.borrow_mut().insert(name, Running::of(&MinionJob(found.job), true)))
                }
                Some(found) => self.finish(&MinionJob(found.job), None),
                None => tracing::debug!("The record of job {name} has gone, or cannot be read"),
            }
        }
    }

    pub(super) async fn watch_records(&self) {
        loop {
            let is_awaited = self.running.borrow().values().any(|job| job.is_foreign);
            sleep(if is_awaited { Duration::from_millis(250) } else { Duration::from_secs(30) }).await;
            self.adopt_records();
            self.returners.stirred.notify_one();
        }
    }
}

fn tell(origin: Option<&Remote>, job: &MinionJob, state: &str, step: Option<&str>) {
    if let Some(remote) = origin.filter(|remote| remote.is_connected.get() && remote.is_natron()) {
        remote.job_states.borrow_mut().push(fields! { "jid" => job.jid(), "state" => state }.with_some("step", step));
        remote.wake.notify_one();
    }
}
