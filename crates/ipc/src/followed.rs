//! Who is still awaited in a job. Behind a syndic, minions come to be known as the job goes on.

use std::collections::HashSet;

use crate::job::{JobState, Progress, Published, syndic_of};

pub(crate) struct Followed {
    minions: HashSet<String>,
    /// The syndics that may yet name more minions.
    syndics: HashSet<String>,
    /// In a job that went to syndics, the minions that have finished.
    ended: Option<HashSet<String>>,
    /// If the target names its minions, those that no syndic has claimed yet.
    unclaimed: Option<HashSet<String>>,
    /// Why they may not be claimed.
    failures: Vec<String>,
}

impl Followed {
    pub fn of(published: &Published) -> Self {
        Self {
            minions: published.minions.iter().cloned().collect(),
            syndics: published.syndics.iter().cloned().collect(),
            ended: (!published.syndics.is_empty()).then(HashSet::new),
            unclaimed: (!published.sought.is_empty()).then(|| published.sought.iter().cloned().collect()),
            failures: Vec::new(),
        }
    }

    pub fn is_over(&self) -> bool {
        self.minions.is_empty() && (self.syndics.is_empty() || self.unclaimed.is_some())
    }

    /// What to ask a master that has restarted. None means all.
    pub fn ids_to_resume(&self) -> Vec<String> {
        self.minions.iter().filter(|_| self.ended.is_none()).cloned().collect()
    }

    /// Says whether this is news for the caller. A syndic is news only if it may have left minions out.
    pub fn take(&mut self, progress: &Progress) -> bool {
        let Progress { id, state, reason, .. } = progress;
        if syndic_of(id).is_some() {
            // One that is behind another is heard of only when it fails.
            let is_new = self.ended.as_mut().is_some_and(|ended| !state.is_open() && ended.insert(id.clone()));
            self.syndics.retain(|own| own != id || state.is_open());
            let has_failed = is_new && *state != JobState::Skipped;
            self.failures.extend(has_failed.then(|| format!("{id}: {reason}")));
            return has_failed && self.unclaimed.is_none();
        }
        if !self.minions.contains(id) && self.ended.as_ref().is_none_or(|ended| ended.contains(id)) {
            return false;
        }
        if let Some(unclaimed) = &mut self.unclaimed {
            unclaimed.remove(id);
        }
        if state.is_open() {
            self.minions.insert(id.clone());
        } else {
            self.minions.remove(id);
            self.ended.iter_mut().for_each(|ended| _ = ended.insert(id.clone()));
        }
        true
    }

    /// Once every syndic has spoken, the ends of the named minions that none of them has.
    pub fn give_up_unclaimed(&mut self, jid: &str) -> Vec<Progress> {
        let Some(unclaimed) = self.unclaimed.as_mut().filter(|_| self.syndics.is_empty()) else { return Vec::new() };
        let reason = match &self.failures[..] {
            [] => "Not connected: no key is accepted for this id, here or behind a syndic".to_owned(),
            failures => format!("Not connected, unless it is behind {}", failures.join("; ")),
        };
        let ending =
            |id| Progress { jid: jid.to_owned(), id, state: JobState::Expired, reason: reason.clone(), result: None };
        std::mem::take(unclaimed).into_iter().map(ending).collect()
    }
}
