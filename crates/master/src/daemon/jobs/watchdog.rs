//! Looks after each job that a minion has not finished, so that none is left unaccounted for.

use std::rc::Rc;
use std::time::{Duration, Instant};

use natron_data::msgpack::{Pack, Packed};
use natron_data::{fields, packed};
use natron_ipc::{JobState, syndic_of};
use tokio::sync::oneshot;
use tracing::Instrument;

use super::Target;
use crate::clock;
use crate::daemon::Master;
use crate::daemon::subscribers::{Publish, RELAY};
use crate::store::{Change, StoredJob};

const TICK: Duration = Duration::from_millis(50);
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(60);
pub(super) const NOT_IN_TIME: &str = "Not connected before the job expired";

/// What a look at one minion's job leads to.
pub(super) enum Finding {
    Move(JobState, Option<&'static str>),
    Running,
    /// There is no sign of the job. If there is none next time either, it is lost for this reason.
    Doubt(&'static str),
    Wait(Duration),
}

pub(super) fn time_left(job: &StoredJob) -> Option<Duration> {
    u64::try_from(job.deadline - clock::now()).ok().map(Duration::from_micros)
}

impl Master {
    /// A minion has come or gone.
    pub(in crate::daemon) fn check_soon(&self, id: &str) {
        for open in self.open_jobs.open.borrow_mut().values_mut() {
            let Some(Target { state, due: Some(due), is_doubted, .. }) = open.targets.get_mut(id) else { continue };
            // A minion that has just connected may have the result on its way.
            *due = Instant::now()
                + if *state == JobState::Waiting {
                    Duration::ZERO
                } else {
                    open.job.timeout.min(Duration::from_secs(2))
                };
            *is_doubted = false;
            open.due = open.due.min(*due);
        }
    }

    pub(in crate::daemon) async fn watch_jobs(&'static self) {
        loop {
            if self.open_jobs.open.borrow().is_empty() {
                self.open_jobs.opened.notified().await;
            }
            tokio::time::sleep(TICK).await;
            if self.cluster.is_some_and(|cluster| !cluster.is_current()) {
                continue;
            }
            let now = Instant::now();
            for open in self.open_jobs.open.borrow_mut().values_mut().filter(|open| open.due <= now) {
                let left = time_left(&open.job);
                let mut expired = Vec::new();
                for (id, target) in
                    open.targets.iter_mut().filter(|(_, target)| target.due.is_some_and(|due| due <= now))
                {
                    let is_here = self.subscribers.has(id);
                    target.is_in_line = is_here && (target.is_in_line || left.is_some());
                    match (target.state, left) {
                        (JobState::Waiting, None) if !target.is_in_line => {
                            // It may await its turn on the master that the minion is connected to.
                            expired.extend((is_here || !self.is_connected(id)).then(|| id.clone()));
                            target.due = Some(now + open.job.gather_timeout);
                        }
                        (JobState::Waiting, Some(left)) if !is_here => target.due = Some(now + left),
                        _ => {
                            target.due = None;
                            let look = self.look_after(open.job.clone(), open.publish.clone(), id.clone(), *target);
                            tokio::task::spawn_local(look.instrument(tracing::error_span!("job", jid = open.job.jid)));
                        }
                    }
                }
                open.due = open.targets.values().filter_map(|target| target.due).min().unwrap_or(now + LONGEST_WAIT);
                if !expired.is_empty() {
                    let reason = Some(NOT_IN_TIME.to_owned());
                    self.note(Change::Mark {
                        jid: open.job.jid.clone(),
                        ids: expired,
                        state: JobState::Expired,
                        reason,
                    });
                }
            }
        }
    }

    async fn look_after(&'static self, job: Rc<StoredJob>, publish: Rc<Publish>, id: String, mut target: Target) {
        let finding = Box::pin(self.look(&job, &publish, &id, target)).await;
        let was_doubted = std::mem::take(&mut target.is_doubted);
        let (step, wait) = match finding {
            Finding::Move(state, reason) => (Some((state, reason)), job.timeout),
            Finding::Running => {
                target.confirmations = (target.confirmations + 1).min(10);
                let wait = (job.timeout * (1 << (target.confirmations - 1))).min(LONGEST_WAIT.max(job.timeout));
                ((target.state != JobState::Running).then_some((JobState::Running, None)), wait)
            }
            Finding::Doubt(reason) if was_doubted => (Some((JobState::Lost, Some(reason))), job.timeout),
            Finding::Doubt(_) => {
                target.is_doubted = true;
                (None, job.timeout.min(job.gather_timeout))
            }
            Finding::Wait(wait) => (None, wait),
        };
        if let Some((state, reason)) = step {
            // If it cannot be stored, the next look finds the same.
            _ = self.mark(&job.jid, &id, state, reason).await;
        }
        if let Some(open) = self.open_jobs.open.borrow_mut().get_mut(&job.jid)
            && let Some(own) = open.targets.get_mut(&id)
        {
            let due = Instant::now() + wait;
            *own = Target { state: own.state, due: Some(due), ..target };
            open.due = open.due.min(due);
        }
    }

    async fn look(&'static self, job: &Rc<StoredJob>, publish: &Rc<Publish>, id: &str, target: Target) -> Finding {
        let can_resend = || time_left(job).filter(|_| target.state == JobState::Delivered);
        if target.state == JobState::Waiting {
            return self.release_in_turn(job, id).await;
        } else if let Some(finding) = self.look_behind_syndics(job, id).await {
            return finding;
        } else if !self.subscribers.has(id) {
            return match can_resend() {
                _ if self.is_connected(id) => Finding::Wait(job.timeout),
                Some(left) => Finding::Wait(left.min(LONGEST_WAIT)),
                None => Finding::Doubt("Not connected"),
            };
        } else if self.subscribers.owes(id) {
            return Finding::Wait(job.timeout);
        } else if target.state == JobState::Sent && syndic_of(id).is_some() {
            return Finding::Move(JobState::Skipped, Some("It had `syndic_wait` to name its minions"));
        }
        match self.ask(id, "saltutil.find_job", [&job.jid], job.gather_timeout).await {
            Some(found) if found.view().is_map() && found.view().is_truthy() => Finding::Running,
            _ if can_resend().is_some() => {
                self.subscribers.send(id, publish);
                Finding::Wait(job.timeout)
            }
            // It may have moved to another master, or be about to come back.
            None if !self.subscribers.has(id) => Finding::Wait(Duration::ZERO),
            None => Finding::Move(JobState::Lost, None),
            Some(_) if target.state == JobState::Sent && !target.is_doubted && self.disowns(job, id).await => {
                Finding::Move(JobState::Skipped, None)
            }
            Some(_) => Finding::Doubt("No response: the minion is not running the job"),
        }
    }

    /// A stock minion is silent about a job whose target does not match its own grains or pillar.
    async fn disowns(&'static self, job: &StoredJob, id: &str) -> bool {
        let load = job.load.view();
        let Some(kind) = load.text("tgt_type").filter(|kind| !matches!(*kind, "glob" | "pcre" | "list")) else {
            return false;
        };
        let arg = Vec::from_iter(
            [load.get("tgt"), load.get("delimiter").filter(|_| kind.starts_with(['g', 'p']))].into_iter().flatten(),
        );
        self.ask(id, &format!("match.{kind}"), arg, job.gather_timeout)
            .await
            .is_some_and(|answer| answer.view().as_bool() == Some(false))
    }

    /// Runs a function on a minion for the master's own use.
    pub(in crate::daemon) async fn ask(
        &'static self,
        id: &str,
        function: &str,
        arg: impl Pack,
        timeout: Duration,
    ) -> Option<Packed> {
        self.ask_through(&[id.to_owned()], id, function, arg, timeout).await
    }

    /// The same, by way of some syndics or of the minion's own connection.
    pub(super) async fn ask_through(
        &'static self,
        ways: &[String],
        id: &str,
        function: &str,
        arg: impl Pack,
        timeout: Duration,
    ) -> Option<Packed> {
        tracing::debug!("Asking {id} for {function}");
        let jid = clock::jid_at(self.clock.next());
        let (asker, answer) = oneshot::channel();
        let load = fields! { "fun" => function, "arg" => arg, "tgt" => [id], "tgt_type" => "list", "jid" => jid, "ret" => "", "user" => "root" };
        self.open_jobs.questions.borrow_mut().insert(jid.clone(), (id.to_owned(), asker));
        let relay = ways.iter().any(|way| syndic_of(way).is_some()).then(|| packed! {});
        let publish = Publish::new(&load.with_some(RELAY, relay).finish(), clock::now());
        ways.iter().for_each(|way| self.subscribers.send(way, &publish));
        // The minion's time runs from when the question has left.
        tokio::task::yield_now().await;
        while ways.iter().any(|way| self.subscribers.owes(way)) {
            tokio::time::sleep(4 * TICK).await;
        }
        let answer = tokio::time::timeout(timeout, answer).await;
        self.open_jobs.questions.borrow_mut().remove(&jid);
        answer.ok()?.ok()
    }
}
