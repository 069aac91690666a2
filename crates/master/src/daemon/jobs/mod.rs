//! The jobs that some minion has yet to finish. The store decides each move; this follows it, and sends and tells.

mod held;
mod publish;
mod relay;
mod watchdog;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use natron_data::msgpack::{Map, Packed};
use natron_data::{Result, error, fields};
use natron_ipc::master::Message;
use natron_ipc::{BATCH, JobState, Progress, syndic_of, syndic_target};
use tokio::sync::{Notify, oneshot};

pub(super) use self::publish::Origin;
use super::outbox::Outbox;
use super::subscribers::{Publish, RELAY};
use super::{Master, highstates};
use crate::clock;
use crate::store::{Change, Fact, Standing, StoredJob};

/// How long minions have to come back after the master starts, before their jobs are doubted.
const RECONNECTING: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(super) struct OpenJobs {
    /// From the oldest, which is the order in which held jobs are delivered.
    open: RefCell<BTreeMap<String, Open>>,
    followers: RefCell<HashMap<String, Vec<Rc<Outbox>>>>,
    /// The master's own questions to minions, by job id. They are not stored.
    questions: RefCell<HashMap<String, (String, oneshot::Sender<Packed>)>>,
    /// The program that sends each batch's jobs, by the id of the first.
    batches: RefCell<BTreeMap<String, Rc<Outbox>>>,
    opened: Notify,
    syndic_wait: Duration,
}

struct Open {
    job: Rc<StoredJob>,
    publish: Rc<Publish>,
    targets: HashMap<String, Target>,
    /// The syndics that it went to, each as a target.
    syndics: Vec<String>,
    /// How syndics have said that it ended on minions with no result.
    verdicts: HashMap<String, Standing>,
    /// No target is due before this.
    due: Instant,
}

#[derive(Clone, Copy)]
struct Target {
    state: JobState,
    /// When to look at it next. With none, it is being looked at.
    due: Option<Instant>,
    /// How often it has said that the job is running.
    confirmations: u8,
    /// Whether the last look found no sign of the job.
    is_doubted: bool,
    /// Whether the minion has been connected since before a held job's deadline, so that it only awaits its turn.
    is_in_line: bool,
}

impl Target {
    fn new(state: JobState, due: Instant) -> Self {
        Self { state, due: Some(due), confirmations: 0, is_doubted: false, is_in_line: false }
    }
}

impl OpenJobs {
    pub fn new(syndic_wait: Duration) -> Self {
        Self { syndic_wait, ..Self::default() }
    }

    /// How long a target may be silent. A stock syndic never says that it has named all its minions.
    fn patience(&self, id: &str, state: JobState, usual: Duration) -> Duration {
        if state == JobState::Sent && syndic_of(id).is_some() { self.syndic_wait } else { usual }
    }

    /// Notes who sends a batch's jobs, if this is one of them.
    fn note_batch(&self, job: &StoredJob, outbox: &Rc<Outbox>) {
        let Some(tie) = job.load.view().get(BATCH) else { return };
        let mut batches = self.batches.borrow_mut();
        batches.retain(|_, driver| !driver.is_closed());
        batches.entry(tie.as_str().unwrap_or(&job.jid).to_owned()).or_insert_with(|| outbox.clone());
    }

    pub fn batches(&self) -> Vec<String> {
        self.batches.borrow().iter().filter(|(_, driver)| !driver.is_closed()).map(|(jid, _)| jid.clone()).collect()
    }

    pub fn count(&self, state: &str) -> usize {
        self.open
            .borrow()
            .values()
            .flat_map(|open| open.targets.values())
            .filter(|target| target.state.name() == state)
            .count()
    }

    /// Those that have an open job, but for any that may be behind a syndic.
    pub fn minions(&self) -> BTreeSet<String> {
        let keyed = |open: &Open| {
            let ids = open.targets.keys();
            Vec::from_iter(
                ids.filter_map(|id| syndic_of(id).or(open.syndics.is_empty().then_some(id))).map(str::to_owned),
            )
        };
        self.open.borrow().values().flat_map(keyed).collect()
    }

    fn add(&self, job: StoredJob, targets: impl Iterator<Item = (String, JobState)>, wait: Duration) -> Rc<Publish> {
        let now = Instant::now();
        let publish = Publish::new(&job.load, job.deadline);
        let target = |(id, state): (String, JobState)| {
            let due = if state == JobState::Waiting { now } else { now + self.patience(&id, state, wait) };
            (id, Target::new(state, due))
        };
        let mut syndics = Vec::new();
        let targets = targets.inspect(|(id, _)| syndics.extend(syndic_of(id).map(|_| id.clone())));
        let targets: HashMap<_, _> = targets.filter(|(_, state)| state.is_open()).map(target).collect();
        if let Some(due) = targets.values().filter_map(|target| target.due).min() {
            self.open.borrow_mut().insert(
                job.jid.clone(),
                Open { job: Rc::new(job), publish: publish.clone(), targets, syndics, verdicts: HashMap::new(), due },
            );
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

    fn tell_followers(&self, jid: &str, id: &str, state: JobState, reason: &str, result: Option<&Packed>) {
        if let Some(followers) = self.followers.borrow().get(jid) {
            let progress = Progress {
                jid: jid.to_owned(),
                id: id.to_owned(),
                state,
                reason: reason.to_owned(),
                result: result.cloned(),
            };
            let message = Rc::new(Message::Progress(progress));
            for outbox in followers {
                outbox.push(message.clone());
            }
        }
    }

    /// Tells a job's followers which state a minion is at, if it has the job. This is not stored.
    pub fn tell_step(&self, jid: &str, id: &str, step: &str) -> bool {
        let is_open = self.open.borrow().get(jid).is_some_and(|open| open.targets.contains_key(id));
        if is_open {
            let step = format!("{step:.256}").replace(char::is_control, " ");
            self.tell_followers(jid, id, JobState::Running, &step, None);
        }
        is_open
    }

    fn drop_followers_if_over(&self, jid: &str) {
        if !self.open.borrow().contains_key(jid) {
            self.followers.borrow_mut().remove(jid);
        }
    }

    /// Each open job of a minion, from the oldest.
    fn jobs_of(&self, id: &str) -> Vec<(Rc<StoredJob>, Rc<Publish>, JobState)> {
        self.open
            .borrow()
            .values()
            .filter_map(|open| Some((open.job.clone(), open.publish.clone(), open.targets.get(id)?.state)))
            .collect()
    }
}

impl Master {
    pub(super) fn reopen_jobs(&self) -> Result<()> {
        if let Some(jid) = self.store.newest_jid()? {
            self.clock.advance_past(&jid);
        }
        self.store.open_jobs()?.into_iter().try_for_each(|job| self.reopen_job(job))
    }

    fn reopen_job(&self, job: StoredJob) -> Result<()> {
        let states = self.store.states(&job.jid)?;
        self.open_jobs.add(job, states.into_iter().map(|progress| (progress.id, progress.state)), RECONNECTING);
        Ok(())
    }

    pub(super) fn begin_job(&'static self, job: StoredJob, targets: &[(String, JobState)], is_own: bool) {
        self.clock.advance_past(&job.jid);
        self.counters.jobs.update(|count| count + 1);
        let jid = job.jid.clone();
        let _job = tracing::error_span!("job", jid).entered();
        // Its arguments are left out, as they may hold secrets.
        let shown = |key| job.load.view().field(key).value().map_or_else(|_| String::new(), |value| value.to_string());
        tracing::debug!(
            "Publishing {:?} as job {jid} for {:?}, to {} minions",
            shown("fun"),
            shown("user"),
            targets.len()
        );
        let is_timely = clock::now() <= job.deadline;
        let wait = job.timeout;
        let ids = || Vec::from_iter(targets.iter().map(|(id, _)| id).filter(|id| syndic_of(id).is_none()));
        self.bus.tell(&jid, is_own, || fields! { "minions" => ids() });
        self.bus.tell(&format!("salt/job/{jid}/new"), is_own, || {
            Map::without(job.load.view(), &["ret", RELAY]).with("minions", ids()).with("missing", [(); 0])
        });
        let publish = self.open_jobs.add(job, targets.iter().cloned(), wait);
        for (id, state) in targets {
            match state {
                JobState::Sent | JobState::Delivered if is_timely => self.subscribers.send(id, &publish),
                JobState::Sent | JobState::Delivered => {}
                _ => self.tell_progress(&jid, id, *state, None, None),
            }
        }
        self.open_jobs.drop_followers_if_over(&jid);
    }

    /// Follows another master's word on a job that has begun. Whatever was to be sent for it has been.
    pub(super) fn catch_up_on_job(&'static self, job: StoredJob, mut targets: Vec<Standing>, moved: &[String]) {
        self.clock.advance_past(&job.jid);
        let moved: HashSet<_> = moved.iter().collect();
        targets.retain(|target| moved.contains(&target.id));
        if !self.open_jobs.open.borrow().contains_key(&job.jid) {
            self.open_jobs.add(job, targets.into_iter().map(|target| (target.id, target.state)), RECONNECTING);
            return;
        }
        for Standing { id, state, reason } in targets {
            self.move_job(&job.jid, &[id], state, reason.as_deref(), false);
        }
    }

    pub(super) fn move_job(
        &'static self,
        jid: &str,
        ids: &[String],
        state: JobState,
        reason: Option<&str>,
        is_own: bool,
    ) {
        for id in ids {
            self.set_state(jid, id, state);
            self.tell_progress(jid, id, state, reason, None);
            if let Some(open) = self.open_jobs.open.borrow().get(jid).filter(|_| is_own && state.is_on_its_way()) {
                self.subscribers.send(id, &open.publish);
            }
        }
        self.open_jobs.drop_followers_if_over(jid);
    }

    pub(super) fn end_job(&'static self, jid: &str, id: &str, result: &Packed, is_own: bool) {
        let (state, reason) = Change::ending(result.view());
        if let Some(summary) = is_own.then(|| highstates::summary(result.view())).flatten() {
            self.note(Change::Fact { fact: Fact::Highstate, id: id.to_owned(), value: Some(summary) });
        }
        self.set_state(jid, id, state);
        self.tell_progress(jid, id, state, reason, Some(result));
        self.bus.tell(&format!("salt/job/{jid}/ret/{id}"), is_own, || Map::without(result.view(), &["_stamp"]));
        self.open_jobs.drop_followers_if_over(jid);
    }

    fn set_state(&self, jid: &str, id: &str, state: JobState) {
        let mut jobs = self.open_jobs.open.borrow_mut();
        let Some(open) = jobs.get_mut(jid) else { return };
        if !state.is_open() {
            open.targets.remove(id);
            if syndic_of(id).is_some() {
                open.hurry_verdicts();
            }
        } else if let Some(target) = open.targets.get_mut(id) {
            let due = Instant::now() + self.open_jobs.patience(id, state, open.job.timeout);
            *target = Target { state, is_doubted: false, due: target.due.map(|_| due), ..*target };
            open.due = open.due.min(due);
        }
        let ends_a_turn = open.job.is_held && !state.is_open();
        if open.targets.is_empty() {
            jobs.remove(jid);
        }
        drop(jobs);
        if ends_a_turn {
            self.open_jobs.wake_next_held(id);
        }
    }

    fn tell_progress(&self, jid: &str, id: &str, state: JobState, reason: Option<&str>, result: Option<&Packed>) {
        let reason = reason.unwrap_or(state.usual_reason());
        tracing::error_span!("job", jid)
            .in_scope(|| tracing::debug!("Job {jid} on {id} is {}: {reason}", state.name()));
        self.counters.endings[state as usize].update(|count| count + 1);
        self.open_jobs.tell_followers(jid, id, state, reason, result);
    }

    /// Tells where a job stands on some minions, or with no ids on all, and then each move. Some may be told twice.
    pub(super) async fn follow(&'static self, jid: &str, ids: HashSet<&str>, outbox: &Rc<Outbox>) -> Result<()> {
        let job = self.store.job(jid)?.ok_or_else(|| error!("the master has no job {jid}"))?;
        self.open_jobs.note_batch(&job, outbox);
        self.open_jobs.add_follower(jid, outbox);
        self.open_jobs.drop_followers_if_over(jid);
        for progress in
            self.store.states(jid)?.into_iter().filter(|progress| ids.is_empty() || ids.contains(&*progress.id))
        {
            outbox.room().await;
            let result = self.store.result(jid, &progress.id)?;
            outbox.push(Rc::new(Message::Progress(Progress { result, ..progress })));
        }
        Ok(())
    }

    pub(super) fn mark(
        &'static self,
        jid: &str,
        id: &str,
        state: JobState,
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
        for id in [id, &syndic_target(id)] {
            for (job, _, state) in self.open_jobs.jobs_of(id) {
                let ending = if state == JobState::Waiting { JobState::Expired } else { JobState::Lost };
                drop(self.mark(&job.jid, id, ending, Some("Its key was deleted")));
            }
        }
    }

    /// A Natron minion has connected, and says what it is running. It is sent again whatever it may have missed.
    pub(super) fn catch_up(&'static self, id: &str, running: &HashSet<&str>) {
        for (job, publish, state) in self.open_jobs.jobs_of(id) {
            match state {
                JobState::Sent | JobState::Delivered if running.contains(&*job.jid) => {
                    drop(self.mark(&job.jid, id, JobState::Running, None))
                }
                JobState::Delivered if clock::now() <= job.deadline => self.subscribers.send(id, &publish),
                _ => {}
            }
        }
        self.presence_changed(id);
    }

    /// Takes a result if it answers one of the master's own questions.
    pub(super) fn take_answer(&self, jid: &str, id: &str, answer: impl FnOnce() -> Packed) -> bool {
        let mut questions = self.open_jobs.questions.borrow_mut();
        let is_asked = questions.get(jid).is_some_and(|(asked, _)| asked == id);
        is_asked && questions.remove(jid).is_some_and(|(_, asker)| asker.send(answer()).is_ok())
    }
}
