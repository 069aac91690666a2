//! The results that no master has stored yet. Their text stays on disk until it is sent.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use natron_data::msgpack::Packed;
use tokio::time::Instant;

use super::remote::Remote;
use crate::channel::Receipt;
use crate::job::MinionJob;
use crate::store::Records;

/// How many results of its own jobs a minion with no master keeps. A schedule would otherwise fill the disk.
const MAX_OWN: usize = 1000;
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A stock master gives one answer for every failure, so its last word is never known.
pub(super) const STOCK_TRIES: u32 = 8;

pub(super) struct Outbox {
    records: Records,
    /// The masters that are configured now.
    masters: Vec<String>,
    /// By the names of their records, which is the order in which they began.
    waiting: RefCell<BTreeMap<String, Entry>>,
}

#[derive(Default)]
struct Entry {
    /// The master that published the job, unless the minion started it.
    origin: Option<String>,
    /// A result that is not in a record, because there was no room for it or no job to write it.
    held: Option<Packed>,
    failures: u32,
    not_before: Option<Instant>,
    is_travelling: bool,
    is_secured: bool,
}

/// A result on its way. If it is dropped unsettled, it waits again.
pub(super) struct Delivery<'a> {
    outbox: &'a Outbox,
    name: String,
}

impl Outbox {
    pub fn new(records: Records, masters: Vec<String>) -> Self {
        Self { records, masters, waiting: RefCell::default() }
    }

    pub fn add(&self, job: &MinionJob, held: Option<Packed>) {
        if !job.reports() {
            return self.records.remove(&job.name());
        }
        let mut waiting = self.waiting.borrow_mut();
        waiting.insert(job.name(), Entry { origin: job.master().map(str::to_owned), held, ..Entry::default() });
        let own = || waiting.iter().filter(|(_, entry)| entry.origin.is_none()).map(|(name, _)| name);
        if let Some(oldest) = own().next().filter(|_| own().count() > MAX_OWN).cloned() {
            tracing::warn!(
                "More than {MAX_OWN} results of the minion's own jobs await a master, so {oldest} is dropped"
            );
            self.records.remove(&oldest);
            waiting.remove(&oldest);
        }
    }

    pub fn holds(&self, name: &str) -> bool {
        self.waiting.borrow().contains_key(name)
    }

    pub fn published_jids(&self) -> Vec<String> {
        self.waiting.borrow().iter().filter(|(_, entry)| entry.origin.is_some()).map(|(name, _)| name.clone()).collect()
    }

    /// The first result that is due for this master.
    pub fn take(&self, remote: &Remote, may_stand_in: &dyn Fn(&str) -> bool) -> Option<Delivery<'_>> {
        let mut waiting = self.waiting.borrow_mut();
        let now = Instant::now();
        let is_due = |entry: &Entry| {
            let is_wanted = entry.origin.as_ref().is_none_or(|origin| *origin == remote.label || may_stand_in(origin));
            is_wanted && !entry.is_travelling && entry.not_before.is_none_or(|time| time <= now)
        };
        let (name, entry) = waiting.iter_mut().find(|(_, entry)| is_due(entry))?;
        entry.is_travelling = true;
        Some(Delivery { outbox: self, name: name.clone() })
    }

    pub fn next_retry(&self) -> Option<Instant> {
        let now = Instant::now();
        self.waiting
            .borrow()
            .values()
            .filter_map(|entry| entry.not_before)
            .map(|time| time.max(now + Duration::from_secs(1)))
            .min()
    }

    /// Makes everything due, for a master that has just come back.
    pub fn hurry(&self) {
        for entry in self.waiting.borrow_mut().values_mut() {
            entry.not_before = None;
        }
    }

    /// Most results are stored by a master at once, so only those that must wait are forced to disk.
    pub fn secure_all(&self) {
        for (name, entry) in self.waiting.borrow_mut().iter_mut().filter(|(_, entry)| !entry.is_secured) {
            self.records.secure(name);
            entry.is_secured = true;
        }
    }
}

impl Delivery<'_> {
    /// Nothing if its record has been taken away.
    pub fn result(&self) -> Option<Packed> {
        let held = self.outbox.waiting.borrow().get(&self.name)?.held.clone();
        held.or_else(|| {
            let found = self.outbox.records.find(&self.name)?;
            Some(
                found
                    .result()
                    .unwrap_or_else(|| MinionJob(found.job).interrupted("the minion stopped while it was running")),
            )
        })
    }

    pub fn settle(self, remote: &Remote, receipt: Receipt) {
        let mut waiting = self.outbox.waiting.borrow_mut();
        let Some(entry) = waiting.get_mut(&self.name) else { return };
        entry.failures += 1;
        let may_pass = match receipt {
            Receipt::Stored => false,
            Receipt::Later => remote.is_natron() || entry.failures < STOCK_TRIES,
            // The job's own master may yet come back, or this one may yet hear of the job from their cluster.
            Receipt::Refused => entry
                .origin
                .as_ref()
                .is_some_and(|origin| *origin != remote.label && self.outbox.masters.contains(origin)),
        };
        if may_pass {
            let wait = Duration::from_secs(1 << (entry.failures - 1).min(5)).min(LONGEST_WAIT);
            entry.not_before = Some(Instant::now() + wait.mul_f64(0.5 + fastrand::f64() / 2.0));
            drop(waiting);
            return self.outbox.secure_all();
        } else if receipt != Receipt::Stored {
            tracing::warn!(
                "The master {} will not take the result of job {}, so it is dropped",
                remote.label,
                self.name
            );
        }
        self.outbox.records.remove(&self.name);
        waiting.remove(&self.name);
    }
}

impl Drop for Delivery<'_> {
    fn drop(&mut self) {
        if let Some(entry) = self.outbox.waiting.borrow_mut().get_mut(&self.name) {
            entry.is_travelling = false;
        }
    }
}
