//! The life of one of the daemon's child processes: it does one task, and ends.

use std::os::unix::net::UnixStream;
use std::rc::Rc;

use natron_config::{LinkConfig, MinionConfig};
use natron_data::msgpack::Packed;
use natron_data::{Result, bail, dict};
use natron_ipc::{PROGRESS, frame, retcode};
use natron_session::Session;

use crate::channel::{Channel, Route};
use crate::context::{self, MinionContext};
use crate::job::MinionJob;
use crate::known::Known;
use crate::spool::Spool;
use crate::store::{Record, Seen, Store};
use crate::task::{Assignment, JobTask, KnownMaster, Parent, Report, Task};
use crate::{access, beacons, keys};

pub(crate) struct Worker {
    pub config: Rc<MinionConfig>,
    pub link: Rc<LinkConfig>,
    pub store: Store,
}

/// Whether a job may run.
enum Turn {
    /// It has no record if the disk is full, which must not stop the job that would clear it.
    Granted(Option<Record>),
    Repeat,
}

impl Worker {
    /// # Safety
    ///
    /// The process must have no other thread, as this changes its environment.
    pub unsafe fn run(&self, socket: UnixStream) {
        let Ok(Assignment { environment, task }) = frame::read_within(&socket, usize::MAX) else { return };
        for (name, value) in environment {
            // SAFETY: the caller's promise.
            unsafe {
                match value {
                    Some(value) => std::env::set_var(name, value),
                    None => std::env::remove_var(name),
                }
            }
        }
        let parent = Rc::new(Parent(socket));
        match task {
            Task::Job(task) => self.run_job(task, &parent),
            Task::Return { returner, known, masters } => {
                let session = self.session(known, self.channel(masters).as_ref());
                parent.tell(&session.and_then(|session| Spool::of(&self.config).drain(&returner, &session, true)));
            }
            Task::Beacons { masters } => {
                let channel = self.channel(masters);
                beacons::watch(&parent.0, &|known| self.session(known, channel.as_ref()))
                    .unwrap_or_else(|problem| tracing::error!("{}", problem.context("cannot run beacons")));
            }
            Task::Engine { index, known, masters } => {
                let session = self.session(known, self.channel(masters).as_ref());
                parent.tell(&session.and_then(|session| session.run_engine(index)));
            }
            Task::React { event, files, known, masters } => {
                let session = self.session(known, self.channel(masters).as_ref());
                let data = event.data.view().dict();
                parent.tell(&session.map(|session| session.react(&event.tag, data, &files, MinionJob::of_reaction)));
            }
            Task::MakeKeys => _ = parent.tell(&keys::identity(&self.config, &self.link).map(drop)),
            Task::PruneHistory => _ = parent.tell(&natron_session::prune_history(&self.config)),
            Task::StartWatchdog => _ = parent.tell(&natron_session::rollout::start_watchdog(&self.config)),
            Task::Resolve { master } => _ = parent.tell(&access::resolve(&self.link, &self.link.masters[master])),
            Task::SignIn { addresses } => {
                let admission = access::sign_in(&self.config, &self.link, &addresses);
                parent.tell(&admission.map(|admission| admission.map(|access| access.ticket())));
            }
            Task::Refresh { masters } => {
                parent.tell(&context::fresh_grains_and_pillar(&self.config, self.channel(masters).as_ref()));
            }
        }
    }

    /// A session for what is not a job.
    fn session(&self, known: Packed, channel: Option<&Rc<Channel>>) -> Result<Rc<Session>> {
        MinionContext::new(self.config.clone(), Known::new(known), Vec::new(), None).session(channel)
    }

    fn channel(&self, masters: Vec<KnownMaster>) -> Option<Rc<Channel>> {
        let route = |master: KnownMaster| Route {
            addresses: master.addresses,
            ticket: master.ticket,
            ..Route::to(&self.link.masters[master.index])
        };
        let channel = Channel::new(self.config.clone(), self.link.clone(), masters.into_iter().map(route).collect())?;
        channel.advertise();
        Some(channel)
    }

    fn run_job(&self, task: JobTask, parent: &Rc<Parent>) {
        let JobTask { job, known, queued, masters } = task;
        // At the level of errors, so that every line has it.
        let _job = tracing::error_span!("job", jid = job.jid()).entered();
        let known = Known::new(known);
        let context = MinionContext::new(self.config.clone(), known.clone(), queued, Some(parent.clone()));
        let report = self.try_job(&job, &known, context, masters, parent).unwrap_or_else(|problem| {
            tracing::error!("Job {} was not run: {problem}", job.jid());
            Report::Finished(Some(job.not_run(&problem)))
        });
        if !parent.tell(&report) {
            self.store.records().secure(&job.name());
        }
    }

    fn try_job(
        &self,
        job: &MinionJob,
        known: &Known,
        context: MinionContext,
        masters: Vec<KnownMaster>,
        parent: &Rc<Parent>,
    ) -> Result<Report> {
        // The process ends with the job, so nothing is gained by freeing it piece by piece.
        let session = std::mem::ManuallyDrop::new(context.session(self.channel(masters).as_ref())?);
        if job.master().is_some() {
            let is_for_us = job.is_for(&session, &self.config.id).unwrap_or_else(|problem| {
                tracing::warn!("Job {}: {problem}", job.jid());
                false
            });
            if !is_for_us {
                return Ok(Report::Skipped);
            }
        }
        let Turn::Granted(record) = self.take_turn(job)? else { return Ok(Report::Repeat) };
        let function = job.field("fun").value()?;
        tracing::info!("Executing {function} with jid {}", job.jid());
        self.config.opts.update(&dict! { "fun" => function, "arg" => job.field("arg").value()?, "jid" => job.jid() });
        // The master names the minion that published a job. No argument can stand in for that.
        if let Some(peer) = job.field("id").as_str() {
            self.config.opts.insert("__pub_id", peer);
        }
        if job.master().is_none() {
            self.config.opts.insert(natron_session::UNATTENDED, true);
        }
        if job.field(PROGRESS).is_truthy() {
            let parent = parent.clone();
            session.on_progress(Box::new(move |progress| _ = parent.tell(&Report::Step(progress.to_string()))));
        }
        let result = job.run(&session, known);
        // Nobody else is told how a reaction went.
        if let Some(id) = job.field("own").text("reaction").filter(|_| retcode(result.view()) != 0) {
            let reason = result.view().text("return").filter(|_| result.view().text("out") == Some("nested"));
            tracing::error!("The reaction '{id}' failed: {}", reason.unwrap_or("its status is not 0"));
        }
        Spool::of(&self.config).add(job, &result);
        Ok(Report::Finished(keep_result(record, result)))
    }

    /// The record comes before the ledger's entry, so a death between the two is still reported.
    fn take_turn(&self, job: &MinionJob) -> Result<Turn> {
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
}

/// Gives the result back if the record cannot hold it.
fn keep_result(record: Option<Record>, result: Packed) -> Option<Packed> {
    let Some(record) = record else { return Some(result) };
    let added = record.add_result(&result).inspect_err(|problem| tracing::error!("{problem}"));
    record.release();
    added.is_err().then_some(result)
}
