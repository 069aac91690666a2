//! Gives a minion its held jobs one at a time, from the oldest. The master does it, as a stock minion would not.

use std::time::{Duration, Instant};

use natron_data::msgpack::View;
use natron_ipc::JobState;

use super::watchdog::{Finding, LONGEST_WAIT, NOT_IN_TIME, time_left};
use super::{Open, OpenJobs, Target};
use crate::daemon::Master;
use crate::store::StoredJob;

const RETRY: Duration = Duration::from_secs(1);

impl OpenJobs {
    fn is_next_held(&self, jid: &str, id: &str) -> bool {
        let open = self.open.borrow();
        let oldest = open.values().find(|open| open.job.is_held && open.targets.contains_key(id));
        oldest.is_some_and(|open| open.job.jid == jid)
    }

    pub(super) fn wake_next_held(&self, id: &str) {
        let mut open = self.open.borrow_mut();
        let Some(next) = open.values_mut().find(|open| open.job.is_held && open.targets.contains_key(id)) else {
            return;
        };
        if let Some(Target { state: JobState::Waiting, due: Some(due), .. }) = next.targets.get_mut(id) {
            *due = Instant::now();
            next.due = *due;
        }
    }
}

impl Master {
    /// The answer also proves that the minion is there, which matters for a stock one: it cannot be sent a job twice.
    pub(super) async fn release_in_turn(&'static self, job: &StoredJob, id: &str) -> Finding {
        if natron_ipc::syndic_of(id).is_some() {
            // Its own master gives each minion one at a time, so they need only reach it in order.
            let is_earlier = |open: &Open| {
                open.job.jid < job.jid && open.targets.get(id).is_some_and(|own| own.state < JobState::Running)
            };
            let must_wait = self.open_jobs.open.borrow().values().any(|open| open.job.is_held && is_earlier(open));
            return if must_wait { Finding::Wait(RETRY / 20) } else { Finding::Move(self.outgoing(id), None) };
        } else if !self.open_jobs.is_next_held(&job.jid, id) {
            return Finding::Wait(LONGEST_WAIT);
        }
        match self.ask(id, "saltutil.running", [(); 0], job.gather_timeout).await {
            None if time_left(job).is_none() => Finding::Move(JobState::Expired, Some(NOT_IN_TIME)),
            Some(running) if !self.runs_a_held_job(id, running.view()) && self.subscribers.has(id) => {
                Finding::Move(self.outgoing(id), None)
            }
            _ => Finding::Wait(RETRY),
        }
    }

    /// One that was given up for lost while the minion was out of reach may still be running.
    fn runs_a_held_job(&self, id: &str, running: View<'_>) -> bool {
        running.items().filter_map(|job| job.text("jid")).any(|jid| {
            self.store.is_held(jid).unwrap_or(false) && self.store.result(jid, id).is_ok_and(|result| result.is_none())
        })
    }
}
