//! Takes a job to its minions: to all at once, to a few at a time, or to only some of them.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use natron_api::Params;
use natron_data::msgpack::{Map, Packed};
use natron_data::{Result, Value, error, random};

use crate::client::Client;
use crate::job::{BATCH, BATCH_PLAN, JobSpec, JobState, Progress, Published, TargetSpec, retcode, syndic_of};

#[derive(Params)]
pub struct Batching {
    /// How many minions run it at a time, or what share of them, as in `10%`.
    pub batch: Option<String>,
    /// The seconds to wait after each minion of a batch.
    pub batch_wait: Option<f64>,
    /// Run it on this many minions, chosen at random.
    pub subset: Option<usize>,
    /// Start no more of a batch once a minion fails.
    #[default(false)]
    pub failhard: bool,
}

/// How many of some minions a size such as `3` or `10%` means.
pub fn batch_width(size: &str, minions: usize) -> Result<usize> {
    let size = size.trim();
    let width = match size.contains('%') {
        true => (size.trim_matches('%').parse::<f64>().ok().filter(|share| *share > 0.0))
            .map(|share| ((share * minions as f64 / 100.0) as usize).max(1)),
        false => size.parse().ok().filter(|count| *count > 0),
    };
    width.ok_or_else(|| error!("a batch size is a number or a share, such as 3 or 10%"))
}

pub enum Update {
    /// These minions have been sent the job.
    Started(Vec<String>),
    Moved(Progress),
    /// A minion that the target means will not be sent it.
    LeftOut(String, Omission),
}

#[derive(Clone)]
pub enum Omission {
    NoKey,
    /// It did not answer a batch's ping, for this reason.
    Silent(String),
    /// `failhard` ended the batch before its turn.
    Halted,
    /// `batch.stop` did.
    Stopped,
}

/// A job on its way. Nothing more of a batch is started unless [`Self::next`] is called.
pub struct Rollout<'a> {
    master: &'a mut Client,
    job_spec: JobSpec,
    updates: VecDeque<Update>,
    /// Whether the target means any minion that has a key.
    pub has_matched: bool,
    /// The id under which `jobs.*` finds every result. It is empty if nothing was sent.
    pub jid: String,
    /// How many minions are to be sent it.
    pub expected: usize,
    waiting: VecDeque<String>,
    /// When each place of a batch that no minion holds becomes free.
    places: VecDeque<Instant>,
    pause: Duration,
    failhard: bool,
}

impl Client {
    /// Starts a job, or the first of its batches.
    pub fn roll_out(&mut self, job_spec: &JobSpec, batching: &Batching) -> Result<Rollout<'_>> {
        let mut rollout = Rollout {
            master: self,
            job_spec: job_spec.clone(),
            updates: VecDeque::new(),
            has_matched: false,
            jid: String::new(),
            expected: 0,
            waiting: VecDeque::new(),
            places: VecDeque::new(),
            pause: batching.batch_wait.and_then(|wait| Duration::try_from_secs_f64(wait).ok()).unwrap_or_default(),
            failhard: batching.failhard,
        };
        if let Some(count) = batching.subset {
            rollout.choose(count)?;
        }
        let found = match &batching.batch {
            Some(size) => rollout.start_in_batches(size)?,
            None => rollout.start_at_once()?,
        };
        for warning in &found.warnings {
            tracing::warn!("{warning}");
        }
        rollout.leave_out(found.missing, &Omission::NoKey);
        Ok(Rollout { has_matched: !found.jid.is_empty(), ..rollout })
    }
}

impl Rollout<'_> {
    pub fn is_over(&self) -> bool {
        self.updates.is_empty() && self.waiting.is_empty() && !self.master.is_following()
    }

    /// Waits for news. `None` means that the time has come, or that there will be no more.
    pub fn next(&mut self, until: Option<Instant>) -> Result<Option<Update>> {
        while self.updates.is_empty() && !self.is_over() {
            let next_start = self.places.front().copied().filter(|_| !self.waiting.is_empty());
            let soonest = until.into_iter().chain(next_start).min();
            if next_start.is_some_and(|start| start <= Instant::now()) {
                self.fill_places()?;
            } else if let Some(progress) = self.master.next_progress(soonest)? {
                self.take(progress);
            } else if until.is_some_and(|until| until <= Instant::now()) {
                break;
            } else if let Some(soonest) = soonest {
                std::thread::sleep(soonest.saturating_duration_since(Instant::now()));
            }
        }
        Ok(self.updates.pop_front())
    }

    /// Keeps the job to some of the minions that answer. If none does, they are all left to be reported.
    fn choose(&mut self, count: usize) -> Result<()> {
        let endings = self.master.run(&self.job_spec.ping())?.1.into_iter();
        let up = Vec::from_iter(
            endings.filter(|progress| progress.state == JobState::Done).map(|progress| Value::from(progress.id)),
        );
        if !up.is_empty() {
            self.job_spec.only =
                Some(random::sample(&up, count.min(up.len()), None)?.iter().map(Value::to_string).collect());
        }
        Ok(())
    }

    fn start_at_once(&mut self) -> Result<Published> {
        let published = self.master.publish_and_follow(&self.job_spec)?;
        self.jid.clone_from(&published.jid);
        self.expected = published.minions.len();
        self.updates.push_back(Update::Started(published.minions.clone()));
        Ok(published)
    }

    fn start_in_batches(&mut self, size: &str) -> Result<Published> {
        let (pinged, endings) = self.master.run(&self.job_spec.ping())?;
        for Progress { id, state, reason, .. } in endings {
            match state {
                JobState::Skipped => {}
                _ if state == JobState::Done
                    || (self.job_spec.deliver_within.is_some() && syndic_of(&id).is_none()) =>
                {
                    self.waiting.push_back(id)
                }
                _ => self.updates.push_back(Update::LeftOut(id, Omission::Silent(reason))),
            }
        }
        self.expected = self.waiting.len();
        self.places = vec![Instant::now(); batch_width(size, self.expected)?.min(self.expected)].into();
        if !self.waiting.is_empty() {
            self.fill_places()?;
        }
        Ok(pinged)
    }

    fn fill_places(&mut self) -> Result<()> {
        let free = self.places.iter().take_while(|from| **from <= Instant::now()).count();
        let mut ids = Vec::from_iter(self.waiting.drain(..free.min(self.waiting.len())));
        let job_spec = &self.job_spec;
        // A held job still has to ask a minion that was not there whether the target means it.
        let target_spec = if job_spec.deliver_within.is_some() {
            job_spec.target_spec.clone()
        } else {
            TargetSpec::new(Packed::of(&ids), "list")
        };
        let tie = if self.jid.is_empty() { Packed::of(true) } else { Packed::of(&self.jid) };
        let plan = self.jid.is_empty().then(|| {
            let driver = job_spec.extra.view().field(BATCH_PLAN).get("driver");
            let plan = job_spec.target_spec.fields().with("total", self.expected).with("size", self.places.len());
            plan.with("failhard", self.failhard).with_some("driver", driver)
        });
        let extra = Map::without(job_spec.extra.view(), &[BATCH, BATCH_PLAN]).with(BATCH, tie);
        let extra = extra.with_some(BATCH_PLAN, plan).finish();
        let Published { jid, minions, is_stopped, .. } = self.master.publish_and_follow(&JobSpec {
            target_spec,
            extra,
            only: Some(ids.clone()),
            ..job_spec.clone()
        })?;
        if is_stopped {
            ids.extend(self.waiting.drain(..));
            self.leave_out(ids, &Omission::Stopped);
            return Ok(());
        }
        ids.retain(|id| !minions.contains(id));
        self.leave_out(ids, &Omission::Silent("No longer a target".to_owned()));
        if self.jid.is_empty() {
            self.jid = jid;
        }
        self.places.drain(..minions.len().min(self.places.len()));
        self.updates.extend((!minions.is_empty()).then_some(Update::Started(minions)));
        Ok(())
    }

    fn take(&mut self, progress: Progress) {
        let has_ended = !progress.state.is_open();
        let has_failed =
            progress.result.as_ref().map_or(progress.state != JobState::Skipped, |result| retcode(result.view()) != 0);
        self.updates.push_back(Update::Moved(Progress { jid: self.jid.clone(), ..progress }));
        if has_ended && has_failed && self.failhard {
            let spared = std::mem::take(&mut self.waiting);
            self.leave_out(spared, &Omission::Halted);
        } else if has_ended && !self.waiting.is_empty() {
            self.places.push_back(Instant::now() + self.pause);
        }
    }

    fn leave_out(&mut self, ids: impl IntoIterator<Item = String>, why: &Omission) {
        self.updates.extend(ids.into_iter().map(|id| Update::LeftOut(id, why.clone())));
    }
}

#[cfg(test)]
mod tests {
    use natron_data::packed;

    use super::*;

    #[test]
    fn a_share_rounds_down_but_never_to_nothing() {
        assert_eq!(["3", "25%", "%50", "1%"].map(|size| batch_width(size, 10).ok()), [3, 2, 5, 1].map(Some));
        assert_eq!(["0", "-1", "0%", "x", ""].map(|size| batch_width(size, 10).ok()), [None; 5]);
    }

    #[test]
    fn the_worst_of_several_statuses_counts() {
        let results = [
            packed! { "retcode" => packed! { "a" => 0, "b" => 0 } },
            packed! { "retcode" => packed! { "a" => 1, "b" => -9 } },
            packed! { "retcode" => [0, 2] },
            packed! { "success" => false },
        ];
        assert_eq!(results.map(|result| retcode(result.view())), [0, -9, 2, 1]);
    }
}
