//! The jobs that some minion has yet to finish. The store decides each move; this follows it, and sends and tells.

mod held;
mod publish;
mod watchdog;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use natron_data::msgpack::{Map, Packed};
use natron_data::{Result, error, fields};
use tokio::sync::{Notify, oneshot};

use super::Master;
use super::outbox::Outbox;
use super::subscribers::Publish;
use crate::clock;
use crate::store::{Change, Job, Progress, Standing, State};

/// How long minions have to come back after the master starts, before their jobs are doubted.
const RECONNECTING: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(super) struct Ledger {
    /// From the oldest, which is the order in which held jobs are delivered.
    open: RefCell<BTreeMap<String, Open>>,
    followers: RefCell<HashMap<String, Vec<Rc<Outbox>>>>,
    /// The master's own questions to minions, by job id. They are not stored.
    questions: RefCell<HashMap<String, (String, oneshot::Sender<Packed>)>>,
    opened: Notify,
}

struct Open {
    job: Rc<Job>,
    publish: Rc<Publish>,
    targets: HashMap<String, Target>,
    /// No target is due before this.
    due: Instant,
}

#[derive(Clone, Copy)]
struct Target {
    state: State,
    /// When to look at it next. With none, it is being looked at.
    due: Option<Instant>,
    /// How often it has said that the job is running.
    confirmations: u8,
    /// Whether the last look found no sign of the job.
    is_doubted: bool,
    /// Whether the minion has been connected since before a held job's deadline, so that it only awaits its turn.
    is_in_line: bool,
}

impl Ledger {
    pub fn count(&self, state: &str) -> usize {
        self.open
            .borrow()
            .values()
            .flat_map(|open| open.targets.values())
            .filter(|target| target.state.name() == state)
            .count()
    }

    /// Those that have an open job.
    pub fn minions(&self) -> BTreeSet<String> {
        self.open.borrow().values().flat_map(|open| open.targets.keys().cloned()).collect()
    }

    fn add(&self, job: Job, targets: impl Iterator<Item = (String, State)>, wait: Duration) -> Rc<Publish> {
        let (now, publish) = (Instant::now(), Publish::new(&job.load, job.deadline));
        let target = |state| Target {
            state,
            due: Some(if state == State::Waiting { now } else { now + wait }),
            confirmations: 0,
            is_doubted: false,
            is_in_line: false,
        };
        let targets: HashMap<_, _> =
            targets.filter(|(_, state)| state.is_open()).map(|(id, state)| (id, target(state))).collect();
        if let Some(due) = targets.values().filter_map(|target| target.due).min() {
            self.open
                .borrow_mut()
                .insert(job.jid.clone(), Open { job: Rc::new(job), publish: publish.clone(), targets, due });
            self.opened.notify_one();
        }
        publish
    }

    fn add_follower(&self, jid: &str, outbox: &Rc<Outbox>) {
        let mut followers = self.followers.borrow_mut();
        let followers = followers.entry(jid.to_owned()).or_default();
        followers.retain(|other| !other.is_closed());
        followers.push(outbox.clone());
    }

    fn drop_followers_if_over(&self, jid: &str) {
        if !self.open.borrow().contains_key(jid) {
            self.followers.borrow_mut().remove(jid);
        }
    }

    /// Each open job of a minion, from the oldest.
    fn jobs_of(&self, id: &str) -> Vec<(Rc<Job>, Rc<Publish>, State)> {
        self.open
            .borrow()
            .values()
            .filter_map(|open| Some((open.job.clone(), open.publish.clone(), open.targets.get(id)?.state)))
            .collect()
    }
}

impl Master {
    pub(super) fn reopen_jobs(&self) -> Result<()> {
        self.store.newest_jid()?.iter().for_each(|jid| self.clock.pass(jid));
        for job in self.store.open_jobs()? {
            let states = self.store.states(&job.jid)?;
            self.ledger.add(job, states.into_iter().map(|progress| (progress.id, progress.state)), RECONNECTING);
        }
        Ok(())
    }

    pub(super) fn begin_job(&'static self, job: Job, targets: &[(String, State)], is_own: bool) {
        self.clock.pass(&job.jid);
        self.counters.jobs.update(|count| count + 1);
        let (jid, is_timely, wait) = (job.jid.clone(), clock::now() <= job.deadline, job.timeout);
        let ids = || Vec::from_iter(targets.iter().map(|(id, _)| id));
        self.bus.tell(&jid, is_own, || fields! { "minions" => ids() });
        self.bus.tell(&format!("salt/job/{jid}/new"), is_own, || {
            Map::without(job.load.view(), &["ret"]).with("minions", ids()).with("missing", [(); 0])
        });
        let publish = self.ledger.add(job, targets.iter().cloned(), wait);
        for (id, state) in targets {
            match state {
                State::Sent | State::Delivered if is_timely => self.subscribers.send(id, &publish),
                State::Sent | State::Delivered => {}
                _ => self.tell_progress(&jid, id, *state, None, None),
            }
        }
        self.ledger.drop_followers_if_over(&jid);
    }

    /// Follows another master's word on a job that has begun. Whatever was to be sent for it has been.
    pub(super) fn catch_up_on_job(&'static self, job: Job, mut targets: Vec<Standing>, moved: &[String]) {
        self.clock.pass(&job.jid);
        let moved: HashSet<_> = moved.iter().collect();
        targets.retain(|target| moved.contains(&target.id));
        if !self.ledger.open.borrow().contains_key(&job.jid) {
            self.ledger.add(job, targets.into_iter().map(|target| (target.id, target.state)), RECONNECTING);
            return;
        }
        for Standing { id, state, reason } in targets {
            self.move_job(&job.jid, &[id], state, reason.as_deref(), false);
        }
    }

    pub(super) fn move_job(&'static self, jid: &str, ids: &[String], state: State, reason: Option<&str>, is_own: bool) {
        for id in ids {
            self.set_state(jid, id, state);
            self.tell_progress(jid, id, state, reason, None);
            if let Some(open) = self.ledger.open.borrow().get(jid).filter(|_| is_own && state.is_on_its_way()) {
                self.subscribers.send(id, &open.publish);
            }
        }
        self.ledger.drop_followers_if_over(jid);
    }

    pub(super) fn end_job(&'static self, jid: &str, id: &str, result: &Packed, is_own: bool) {
        let (state, reason) = Change::ending(result.view());
        self.set_state(jid, id, state);
        self.tell_progress(jid, id, state, reason, Some(result));
        self.bus.tell(&format!("salt/job/{jid}/ret/{id}"), is_own, || Map::without(result.view(), &["_stamp"]));
        self.ledger.drop_followers_if_over(jid);
    }

    fn set_state(&self, jid: &str, id: &str, state: State) {
        let mut jobs = self.ledger.open.borrow_mut();
        let Some(open) = jobs.get_mut(jid) else { return };
        if !state.is_open() {
            open.targets.remove(id);
        } else if let Some(target) = open.targets.get_mut(id) {
            let due = Instant::now() + open.job.timeout;
            *target = Target { state, is_doubted: false, due: target.due.map(|_| due), ..*target };
            open.due = open.due.min(due);
        }
        let ends_a_turn = open.job.is_held && !state.is_open();
        if open.targets.is_empty() {
            jobs.remove(jid);
        }
        drop(jobs);
        if ends_a_turn {
            self.ledger.wake_next_held(id);
        }
    }

    fn tell_progress(&self, jid: &str, id: &str, state: State, reason: Option<&str>, result: Option<&Packed>) {
        self.counters.endings[state as usize].update(|count| count + 1);
        if let Some(followers) = self.ledger.followers.borrow().get(jid) {
            let message = Rc::new(Progress::pack(jid, id, state, reason, result));
            followers.iter().for_each(|outbox| outbox.push(message.clone()));
        }
    }

    /// Tells where a job stands on some minions, and then each move. Some may be told twice.
    pub(super) async fn follow(&'static self, jid: &str, ids: HashSet<&str>, outbox: &Rc<Outbox>) -> Result<()> {
        self.store.job(jid)?.ok_or_else(|| error!("the master has no job {jid}"))?;
        self.ledger.add_follower(jid, outbox);
        self.ledger.drop_followers_if_over(jid);
        for Progress { id, state, reason, .. } in
            self.store.states(jid)?.into_iter().filter(|own| ids.contains(&*own.id))
        {
            outbox.room().await;
            outbox.push(Rc::new(Progress::pack(jid, &id, state, Some(&reason), self.store.result(jid, &id)?.as_ref())));
        }
        Ok(())
    }

    pub(super) fn mark(
        &'static self,
        jid: &str,
        id: &str,
        state: State,
        reason: Option<&str>,
    ) -> impl Future<Output = Result<bool>> + use<> {
        self.commit(Change::Mark {
            jid: jid.to_owned(),
            ids: vec![id.to_owned()],
            state,
            reason: reason.map(str::to_owned),
        })
    }

    /// Whoever next holds this id must not be given the jobs of the last.
    pub(super) fn abandon_jobs(&'static self, id: &str) {
        for (job, _, state) in self.ledger.jobs_of(id) {
            let ending = if state == State::Waiting { State::Expired } else { State::Lost };
            drop(self.mark(&job.jid, id, ending, Some("Its key was deleted")));
        }
    }

    /// A Natron minion has connected, and says what it is running. It is sent again whatever it may have missed.
    pub(super) fn catch_up(&'static self, id: &str, running: &HashSet<&str>) {
        for (job, publish, state) in self.ledger.jobs_of(id) {
            match state {
                State::Sent | State::Delivered if running.contains(&*job.jid) => {
                    drop(self.mark(&job.jid, id, State::Running, None))
                }
                State::Delivered if clock::now() <= job.deadline => self.subscribers.send(id, &publish),
                _ => {}
            }
        }
        self.presence_changed(id);
    }

    /// Takes a result if it answers one of the master's own questions.
    pub(super) fn take_answer(&self, jid: &str, id: &str, answer: impl FnOnce() -> Packed) -> bool {
        let mut questions = self.ledger.questions.borrow_mut();
        let is_asked = questions.get(jid).is_some_and(|(asked, _)| asked == id);
        is_asked && questions.remove(jid).is_some_and(|(_, asker)| asker.send(answer()).is_ok())
    }
}
