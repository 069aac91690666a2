//! The one path by which changes reach the store, and from there the master's memory.

use std::sync::mpsc;
use std::time::Duration;

use futures_util::future::Either;
use natron_data::{Result, error};
use natron_ipc::JobState;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::Master;
use crate::clock::Micros;
use crate::store::{Change, Effect, Fact, Writer};

/// The most changes in one transaction.
const BATCH: usize = 2000;

/// Is told whether the change holds.
pub(super) type Done = oneshot::Sender<Result<bool>>;

pub(super) struct Entry {
    pub change: Change,
    /// Whether this master made it.
    pub is_own: bool,
    /// The stream of a cluster that it came from, and where in it.
    pub position: Option<(String, u64)>,
    pub done: Option<Done>,
}

enum Task {
    Apply(Box<Entry>),
    Expire { before: Micros },
}

pub(super) enum Notice {
    Applied(Vec<(Entry, Effect)>),
    /// It follows `Applied`, so whoever waits finds the master's memory up to date.
    Settled(Vec<(Done, Result<bool>)>),
    /// These held jobs have been deleted.
    Expired(Vec<String>),
}

pub(super) struct CommitQueue(mpsc::Sender<Task>);

impl CommitQueue {
    pub fn start(writer: Writer) -> Result<(Self, UnboundedReceiver<Notice>)> {
        let (tasks, inbox) = mpsc::channel();
        let (outbox, notices) = unbounded_channel();
        let thread = std::thread::Builder::new().name("store".into()).spawn(move || write_all(writer, &inbox, &outbox));
        thread.map(|_| (Self(tasks), notices)).map_err(|cause| error!("cannot start the store's thread: {cause}"))
    }

    pub fn apply(&self, entry: Entry) {
        _ = self.0.send(Task::Apply(Box::new(entry)));
    }

    /// Applies a change here alone. The outcome says whether it holds.
    pub fn store(&self, change: Change, position: Option<(String, u64)>) -> impl Future<Output = Result<bool>> + use<> {
        let (done, outcome) = oneshot::channel();
        self.apply(Entry { change, is_own: true, position, done: Some(done) });
        async { outcome.await.unwrap_or_else(|_| Err(error!("the master's store has stopped"))) }
    }

    /// Ends when every change so far has been applied, and a position with them.
    pub async fn flush(&self, position: Option<(String, u64)>) -> Result<()> {
        let nothing = Change::Mark { jid: String::new(), ids: Vec::new(), state: JobState::Lost, reason: None };
        self.store(nothing, position).await.map(drop)
    }

    pub fn expire(&self, before: Micros) {
        _ = self.0.send(Task::Expire { before });
    }
}

fn write_all(mut writer: Writer, inbox: &mpsc::Receiver<Task>, notices: &UnboundedSender<Notice>) {
    let mut expiry = None;
    // Old jobs go a few at a time, between the new ones.
    while let Some(first) = if expiry.is_some() { Some(None) } else { inbox.recv().ok().map(Some) } {
        let mut entries = Vec::new();
        for task in first.into_iter().chain(inbox.try_iter()).take(BATCH) {
            match task {
                Task::Apply(entry) => entries.push(*entry),
                Task::Expire { before } => expiry = Some(before),
            }
        }
        if !entries.is_empty() {
            write(&mut writer, entries, notices);
        }
        expiry = expiry.filter(|before| expire(&mut writer, *before, notices));
    }
}

/// Returns whether there may be more.
fn expire(writer: &mut Writer, before: Micros, notices: &UnboundedSender<Notice>) -> bool {
    let Ok(expired) = writer.expire(before).inspect_err(|problem| tracing::error!("{problem}")) else { return false };
    let held: Vec<_> = expired.iter().filter(|(_, is_held)| *is_held).map(|(jid, _)| jid.clone()).collect();
    if !held.is_empty() {
        _ = notices.send(Notice::Expired(held));
    }
    !expired.is_empty()
}

/// A minion repeats a fact that is lost, and a cluster keeps its own copy of what comes from it. A key's or a rollout's
/// is synced all the same, as this master may be the only one to remember it.
fn must_last(entry: &Entry) -> bool {
    match entry.change {
        Change::Fact { fact: Fact::Keys | Fact::Plan | Fact::Rollout | Fact::Orders | Fact::Audit, .. } => true,
        Change::Fact { value: Some(_), .. } => false,
        _ => entry.position.is_none(),
    }
}

fn write(writer: &mut Writer, mut entries: Vec<Entry>, notices: &UnboundedSender<Notice>) {
    let waiting: Vec<_> = entries.iter_mut().map(|entry| entry.done.take()).collect();
    let positions = std::collections::BTreeMap::from_iter(entries.iter().filter_map(|entry| entry.position.clone()));
    let positions = Vec::from_iter(positions);
    let applied = loop {
        let applied = writer.apply(entries.iter().map(|entry| &entry.change), &positions);
        match applied.inspect_err(|problem| tracing::error!("{problem}")) {
            // A cluster has already accepted these, so they cannot be refused.
            Err(_) if !positions.is_empty() => std::thread::sleep(Duration::from_secs(1)),
            applied => break applied,
        }
    };
    let outcomes: Vec<_> = match applied {
        Err(problem) => entries.iter().map(|_| Err(problem.clone())).collect(),
        Ok(effects) => {
            if entries.iter().any(|entry| matches!(entry.change, Change::Fact { fact: Fact::Pillar, value: None, .. }))
            {
                writer.erase_log().unwrap_or_else(|problem| tracing::error!("{problem}"));
            }
            let needs_sync = entries.iter().any(must_last);
            let is_job = entries.iter().map(|entry| matches!(entry.change, Change::Job { .. }));
            let holding: Vec<_> = effects.iter().map(|effect| effect.holds).zip(is_job).collect();
            _ = notices.send(Notice::Applied(entries.into_iter().zip(effects).collect()));
            let synced =
                if needs_sync { writer.sync().inspect_err(|problem| tracing::error!("{problem}")) } else { Ok(()) };
            // A job that has gone out must not be reported as refused.
            holding
                .into_iter()
                .map(|(holds, is_job)| if is_job { Ok(holds) } else { synced.clone().map(|()| holds) })
                .collect()
        }
    };
    _ = notices.send(Notice::Settled(
        waiting.into_iter().zip(outcomes).filter_map(|(done, outcome)| Some((done?, outcome))).collect(),
    ));
}

impl Master {
    /// Stores a change and acts on it, whether or not the outcome is awaited. The outcome says whether it holds.
    pub(super) fn commit(&'static self, change: Change) -> impl Future<Output = Result<bool>> + use<> {
        match self.cluster {
            Some(cluster) => Either::Left(cluster.commit(&change, &self.store)),
            None => Either::Right(self.commits.store(change, None)),
        }
    }

    /// Stores a change that is made again if it is lost.
    pub(super) fn note(&'static self, change: Change) {
        drop(self.commit(change));
    }

    pub(super) async fn follow_commits(&'static self, mut notices: UnboundedReceiver<Notice>) {
        while let Some(notices) = notices.recv().await {
            match notices {
                Notice::Applied(entries) => {
                    for (entry, effect) in entries {
                        self.act_on(entry, effect);
                    }
                }
                Notice::Expired(jids) => {
                    if let Some(cluster) = self.cluster {
                        tokio::task::spawn_local(cluster.drop_held_jobs(jids));
                    }
                }
                Notice::Settled(outcomes) => {
                    self.counters
                        .store_failures
                        .update(|count| count + outcomes.iter().filter(|(_, outcome)| outcome.is_err()).count() as u64);
                    for (done, outcome) in outcomes {
                        _ = done.send(outcome);
                    }
                }
            }
        }
    }

    fn give_to_job_cache(&self, change: &Change) {
        match change {
            Change::Job { job, targets } => self.returners.add_job(job, targets.iter().map(|(id, _)| id)),
            Change::Result { jid, id, result } => self.returners.add_result(jid, id, result),
            Change::Report { job, id, result, .. } => {
                self.returners.add_job(job, std::iter::once(id));
                self.returners.add_result(&job.jid, id, result);
            }
            _ => {}
        }
    }

    fn act_on(&'static self, Entry { change, is_own, .. }: Entry, Effect { moved, holds }: Effect) {
        if is_own && !moved.is_empty() {
            self.give_to_job_cache(&change);
        }
        match change {
            Change::Fact { fact: Fact::Keys, id, .. } if holds => self.mirror_key(&id),
            Change::Fact { fact: Fact::Keys, id, .. } => self.overrule_key(&id),
            Change::Request(_) => {}
            Change::Fact { fact: Fact::Rollout, id, value } => self.rollouts.follow(id, value.as_ref()),
            Change::Fact { fact, id, value } => self.learn(fact, &id, value),
            _ if moved.is_empty() => {}
            Change::Job { job, targets } => self.begin_job(job, &targets, is_own),
            Change::Restated { job, targets } => self.catch_up_on_job(job, targets, &moved),
            Change::Joined { jid, targets } => self.join_job(&jid, targets, &moved),
            Change::Mark { jid, state, reason, .. } => self.move_job(&jid, &moved, state, reason.as_deref(), is_own),
            Change::Result { jid, id, result } => self.end_job(&jid, &id, &result, is_own),
            Change::Report { job, id, result, .. } => {
                self.clock.advance_past(&job.jid);
                // A runner fires its own events.
                if id != self.config.id && self.registry.get(&id).is_some() {
                    self.end_job(&job.jid, &id, &result, is_own);
                }
            }
        }
    }
}
