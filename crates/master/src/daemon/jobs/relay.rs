//! Jobs that go through syndics.
//!
//! Each syndic is a target of the job, under `syndic/ID`, which stays open while it may have more to tell. The minions
//! behind it join the job as it names them.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use natron_data::msgpack::Packed;
use natron_data::{Result, bail, glob};
use natron_ipc::{JobSpec, JobState, TargetSpec, syndic_of, syndic_target};

use super::watchdog::{Finding, LONGEST_WAIT};
use super::{Open, Target};
use crate::daemon::Master;
use crate::select::Selection;
use crate::store::{Change, Standing, StoredJob};

/// The part of a job that is for syndics.
#[derive(Default)]
pub(super) struct Relays {
    /// Each as a target.
    pub syndics: Vec<String>,
    /// The minions that the target names and that can only be behind one.
    pub sought: Vec<String>,
}

impl Open {
    fn awaits_a_syndic_but(&self, own: &str) -> bool {
        self.syndics.iter().any(|syndic| syndic != own && self.targets.contains_key(syndic))
    }

    /// Has the watchdog end the minions that were kept open in case another syndic had them.
    pub(super) fn hurry_verdicts(&mut self) {
        let now = Instant::now();
        for id in self.verdicts.keys() {
            if let Some(Target { due: Some(due), .. }) = self.targets.get_mut(id) {
                (*due, self.due) = (now, now);
            }
        }
    }
}

/// The ids in a target that is nothing but ids.
fn names_in(target_spec: &TargetSpec) -> Option<Vec<String>> {
    let tgt = target_spec.tgt.view();
    match target_spec.tgt_type.as_str() {
        "list" => Some(tgt.texts().map(str::to_owned).collect()),
        "glob" => tgt.as_str().filter(|name| !glob::is_pattern(name)).map(|name| vec![name.to_owned()]),
        _ => None,
    }
}

impl Master {
    /// Whether an id can answer only through a syndic. A syndic's own can, unless a minion shares its key.
    pub(super) fn is_behind_a_syndic(&self, id: &str) -> bool {
        self.registry.get(id).is_none() || (self.registry.is_syndic(id) && self.subscribers.count(id) < 2)
    }

    /// Leaves in the selection only the minions that this master reaches itself.
    pub(super) fn plan_relays(&self, job_spec: &JobSpec, selection: &mut Selection, may_relay: bool) -> Result<Relays> {
        let syndics = self.registry.syndics();
        if syndics.is_empty() {
            return Ok(Relays::default());
        }
        let matched = HashSet::<String>::from_iter(selection.minions.iter().cloned());
        selection.minions.retain(|id| !self.is_behind_a_syndic(id));
        if !may_relay {
            return Ok(Relays::default());
        }
        // A syndic matches the target afresh, so it must say no more than `only` does.
        if let Some(only) = &job_spec.only {
            let ids = Vec::from_iter(only.iter().filter(|id| matched.contains(*id) || self.registry.get(id).is_none()));
            if !ids.iter().any(|id| self.is_behind_a_syndic(id)) {
                return Ok(Relays::default());
            }
            let goes_by_id = matches!(&*selection.target_spec.tgt_type, "glob" | "list" | "pcre");
            if job_spec.deliver_within.is_some() && !goes_by_id {
                bail!("a held batch or subset that goes through a syndic needs a target that reads only ids");
            }
            selection.target_spec = TargetSpec::new(Packed::of(ids), "list");
        }
        let mut sought = Vec::new();
        if let Some(names) = names_in(&selection.target_spec) {
            let mut seen = HashSet::new();
            let is_sought = |id: &String| natron_wire::is_valid_id(id) && self.is_behind_a_syndic(id);
            sought.extend(names.into_iter().filter(|id| is_sought(id) && seen.insert(id.clone())));
            selection.missing.retain(|id| !seen.contains(id));
            if sought.is_empty() {
                return Ok(Relays::default());
            }
        }
        Ok(Relays { syndics: syndics.iter().map(|id| syndic_target(id)).collect(), sought })
    }

    /// Stores what a syndic says of its minions. One minion may have a key behind several syndics, so an end with no
    /// result holds only once the others have spoken.
    pub(in crate::daemon) fn take_standings(
        &'static self,
        jid: &str,
        syndic: &str,
        mut targets: Vec<Standing>,
    ) -> impl Future<Output = Result<bool>> + use<> {
        if let Some(open) = self.open_jobs.open.borrow_mut().get_mut(jid) {
            let must_wait = open.awaits_a_syndic_but(&syndic_target(syndic));
            let weight = |own: &Standing| (own.state == JobState::Lost, own.state == JobState::Expired);
            for target in targets.iter_mut().filter(|own| !own.state.is_open() && syndic_of(&own.id).is_none()) {
                let verdict = open.verdicts.entry(target.id.clone()).or_insert_with(|| target.clone());
                if weight(target) > weight(verdict) {
                    *verdict = target.clone();
                }
                *target =
                    Standing { state: if must_wait { JobState::Delivered } else { verdict.state }, ..verdict.clone() };
            }
        }
        self.commit(Change::Joined { jid: jid.to_owned(), targets })
    }

    /// Follows [`Change::Joined`]. A syndic that was out of reach may name a minion after the job was given up.
    pub(in crate::daemon) fn join_job(&'static self, jid: &str, mut targets: Vec<Standing>, moved: &[String]) {
        let moved: HashSet<_> = moved.iter().collect();
        targets.retain(|target| moved.contains(&target.id));
        let is_closed = !self.open_jobs.open.borrow().contains_key(jid);
        if is_closed && targets.iter().any(|target| target.state.is_open()) {
            let reopen = || self.store.job(jid)?.map_or(Ok(()), |job| self.reopen_job(job));
            reopen().unwrap_or_else(|problem| tracing::error!("{problem}"));
        }
        if let Some(open) = self.open_jobs.open.borrow_mut().get_mut(jid) {
            for Standing { id, state, .. } in targets.iter().filter(|target| target.state.is_open()) {
                open.targets.entry(id.clone()).or_insert(Target::new(*state, Instant::now()));
            }
        }
        for Standing { id, state, reason } in targets {
            self.set_state(jid, &id, state);
            self.tell_progress(jid, &id, state, reason.as_deref(), None);
        }
        self.open_jobs.drop_followers_if_over(jid);
    }

    /// The watchdog's look at a minion that is behind a syndic. Nothing if it is not.
    pub(super) async fn look_behind_syndics(&'static self, job: &Rc<StoredJob>, id: &str) -> Option<Finding> {
        let (syndics, verdict) = {
            let jobs = self.open_jobs.open.borrow();
            let is_behind = syndic_of(id).is_none() && self.is_behind_a_syndic(id);
            let open = jobs.get(&job.jid).filter(|open| is_behind && !open.syndics.is_empty())?;
            // A Natron syndic's own master looks after its minions, and it says when that has ended.
            if open.awaits_a_syndic_but("") {
                return Some(Finding::Wait(job.timeout.min(LONGEST_WAIT)));
            }
            (open.syndics.clone(), open.verdicts.get(id).cloned())
        };
        if let Some(verdict) = verdict {
            _ = self.commit(Change::Joined { jid: job.jid.clone(), targets: vec![verdict] }).await;
            return Some(Finding::Wait(Duration::from_secs(1)));
        }
        let is_stock = |syndic: &String| self.is_connected(syndic) && self.outgoing(syndic) == JobState::Sent;
        let (here, elsewhere): (Vec<_>, Vec<_>) =
            syndics.into_iter().filter(is_stock).partition(|syndic| self.subscribers.has(syndic));
        if here.is_empty() {
            let doubt = Finding::Doubt("Not connected: its syndic is gone");
            return Some(if elsewhere.is_empty() { doubt } else { Finding::Wait(job.timeout) });
        }
        Some(match self.ask_through(&here, id, "saltutil.find_job", [&job.jid], job.gather_timeout).await {
            Some(found) if found.view().is_map() && found.view().is_truthy() => Finding::Running,
            Some(_) => Finding::Doubt("No response: the minion is not running the job"),
            None => Finding::Move(JobState::Lost, None),
        })
    }
}
