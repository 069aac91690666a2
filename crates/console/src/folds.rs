//! Folds a job's equal results together. Each is read once, and a request reads only as many as it has time for.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use natron_data::Result;
use natron_data::digest::Algorithm;
use natron_ipc::{BATCH_STOP, JobState, syndic_of};
use natron_master::store::Reader;

use crate::lock;
use crate::results::{Verdict, judge};

/// For how many large jobs what was read is kept, and for how many jobs their counts.
const MOST_FOLDINGS: usize = 64;
const MOST_TALLIES: usize = 10_000;
/// So many results are read even when the time is up, so a job with no more is always whole.
const FEW: usize = 16;
/// A result may yet come from a minion that was given up.
const DOUBT: Duration = Duration::from_secs(30);

/// How many of a job's minions stand where.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub failed: usize,
    pub changed: usize,
    pub succeeded: usize,
    /// It ended with no result.
    pub absent: usize,
    pub open: usize,
    /// Results that there was no time to read.
    pub unread: usize,
}

impl Tally {
    pub fn total(&self) -> usize {
        self.failed + self.changed + self.succeeded + self.absent + self.open + self.unread
    }
}

pub(crate) struct Overview {
    pub tally: Tally,
    /// The minions with equal results: failures first, and then the largest.
    pub groups: Vec<(Verdict, Vec<String>)>,
    /// Those that have no result, by their state and its reason.
    pub others: BTreeMap<(JobState, String), Vec<String>>,
}

#[derive(Default)]
struct Folding {
    group_of: HashMap<String, usize>,
    by_likeness: HashMap<Vec<u8>, usize>,
    verdicts: Vec<Verdict>,
}

impl Folding {
    fn read(&mut self, store: &Reader, jid: &str, id: &str) -> Result<Option<usize>> {
        let Some(result) = store.result(jid, id)? else { return Ok(None) };
        let (verdict, likeness) = judge(result.view(), id);
        let group = *self.by_likeness.entry(Algorithm::Sha256.digest(&likeness)).or_insert(self.verdicts.len());
        if group == self.verdicts.len() {
            self.verdicts.push(verdict);
        }
        self.group_of.insert(id.to_owned(), group);
        Ok(Some(group))
    }

    fn overview(&mut self, store: &Reader, jid: &str, deadline: Instant) -> Result<Overview> {
        let (mut tally, mut read) = (Tally::default(), 0);
        let (mut members, mut others) = (BTreeMap::<usize, Vec<String>>::new(), BTreeMap::<_, Vec<String>>::new());
        for own in store.states(jid)? {
            let mut group = self.group_of.get(&own.id).copied();
            if own.id == BATCH_STOP || (own.state == JobState::Done && syndic_of(&own.id).is_some()) {
                continue;
            } else if own.state == JobState::Done && group.is_none() {
                if read >= FEW && Instant::now() > deadline {
                    tally.unread += 1;
                    continue;
                }
                read += 1;
                group = self.read(store, jid, &own.id)?;
            }
            match (group.map(|group| self.verdicts[group]), own.state) {
                (Some(Verdict::Failed), _) => tally.failed += 1,
                (Some(Verdict::Changed), _) => tally.changed += 1,
                (Some(Verdict::Succeeded), _) => tally.succeeded += 1,
                (None, JobState::Skipped) => {}
                (None, state) if state.is_open() => tally.open += 1,
                (None, _) => tally.absent += 1,
            }
            match group {
                Some(group) => members.entry(group).or_default().push(own.id),
                None => others.entry((own.state, own.reason)).or_default().push(own.id),
            }
        }
        let mut groups = Vec::from_iter(members.into_iter().map(|(group, ids)| (self.verdicts[group], ids)));
        groups.sort_by(|a, b| (a.0, b.1.len(), &a.1[0]).cmp(&(b.0, a.1.len(), &b.1[0])));
        Ok(Overview { tally, groups, others })
    }
}

#[derive(Default)]
pub(crate) struct Folds {
    /// The last that was used comes first.
    foldings: Mutex<VecDeque<(String, Arc<Mutex<Folding>>)>>,
    /// Those of jobs that are over, each with the time until which it holds.
    tallies: Mutex<HashMap<String, (Tally, Option<Instant>)>>,
}

impl Folds {
    pub fn overview(&self, store: &Reader, jid: &str, deadline: Instant) -> Result<Overview> {
        let kept = lock(&self.foldings).iter().find(|(own, _)| own == jid).map(|(_, folding)| folding.clone());
        let folding = kept.unwrap_or_default();
        let overview = store.at_once(|| lock(&folding).overview(store, jid, deadline))?;
        let tally = overview.tally;
        if tally.total() > FEW {
            let mut foldings = lock(&self.foldings);
            foldings.retain(|(own, _)| own != jid);
            foldings.push_front((jid.to_owned(), folding));
            foldings.truncate(MOST_FOLDINGS);
        }
        // A small job is as quick to read again, and may gain hosts if it is one of `salt-ssh`.
        if tally.total() > FEW && tally.open + tally.unread == 0 {
            let is_in_doubt = overview.others.keys().any(|(state, _)| *state == JobState::Lost);
            let mut tallies = lock(&self.tallies);
            if tallies.len() >= MOST_TALLIES {
                tallies.clear();
            }
            tallies.insert(jid.to_owned(), (tally, is_in_doubt.then(|| Instant::now() + DOUBT)));
        }
        Ok(overview)
    }

    /// `None` if there is no time to begin.
    pub fn tally(&self, store: &Reader, jid: &str, deadline: Instant) -> Result<Option<Tally>> {
        let (kept, now) = (lock(&self.tallies).get(jid).copied(), Instant::now());
        match kept {
            Some((tally, until)) if now > deadline || until.is_none_or(|until| now < until) => Ok(Some(tally)),
            None if now > deadline => Ok(None),
            _ => Ok(Some(self.overview(store, jid, deadline)?.tally)),
        }
    }
}
