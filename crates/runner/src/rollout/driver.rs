//! Drives a rollout. Each round gives each machine the one call that it is due, and moves on a phase once none is.
//!
//! A machine takes any call twice with no harm, and a wave is stored before it begins. So a new driver can take over
//! at any moment.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use natron_api::Args;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, error, packed};
use natron_ipc::{TargetSpec, clock};
use natron_master::store::Fact;
use natron_session::disk;
use natron_session::rollout::{PLAN_LIFE, Part, Standing};

use super::archive::Rollouts;
use super::fleet::{Answer, Fleet, read};
use super::record::{Action, Member, Phase, Rollout};

const ROUND: Duration = Duration::from_millis(50);
/// Mere progress is stored no more often.
const BETWEEN_SAVES: Duration = Duration::from_millis(500);
/// How long a silent machine is waited for. One that may have the change gets as long as its confirmation does.
const PATIENCE: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_secs(1);
/// One that is not connected may be behind a syndic. So it is tried all the same, less often the longer it is silent.
const LONGEST_RETRY: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Call {
    Hold,
    Apply,
    Confirm,
    Check,
    Revert,
    Release,
}

struct Driver<'a> {
    rollouts: &'a Rollouts<'a>,
    fleet: Box<dyn Fleet>,
    rollout: Rollout,
    /// The other rollouts that are over.
    ended: Vec<String>,
    calling: HashMap<String, Call>,
    /// When each machine's last call came to nothing, and since when it has been silent.
    failed: HashMap<String, Instant>,
    silent: HashMap<String, Instant>,
    /// Those of this wave that have surely not been given the change, and those that have passed the second check.
    unreached: HashSet<String>,
    checked: HashSet<String>,
}

impl Rollouts<'_> {
    /// Goes on until nothing is left to do, and shows `watch` the rollout as it moves.
    pub fn drive(&self, id: &str, watch: &mut dyn FnMut(&Rollout)) -> Result<()> {
        let rollout: Rollout = self.get(Fact::Rollout, id)?.ok_or_else(|| error!("there is no rollout {id}"))?;
        let roster = Dict::from_iter(rollout.roster.clone());
        let ended =
            self.stored()?.into_iter().filter(|own| own.id != id && own.phase.is_over()).map(|own| own.id).collect();
        let (fleet, (calling, failed, silent, unreached, checked)) =
            (self.fleet(&rollout.user, &roster)?, Default::default());
        Driver { rollouts: self, fleet, rollout, ended, calling, failed, silent, unreached, checked }.run(watch)
    }

    /// Every rollout, from the oldest, without its orders.
    pub(super) fn stored(&self) -> Result<Vec<Rollout>> {
        self.ids(Fact::Rollout)?.iter().filter_map(|id| self.get(Fact::Rollout, id).transpose()).collect()
    }
}

impl Driver<'_> {
    fn run(mut self, watch: &mut dyn FnMut(&Rollout)) -> Result<()> {
        let (mut saved, mut has_news) = (Instant::now(), false);
        let mut told = (self.rollout.phase, self.rollout.wave);
        while !self.rollout.is_settled {
            self.rollout.orders = self.rollouts.get(Fact::Orders, &self.rollout.id)?.unwrap_or_default();
            self.advance();
            let has_moved = told != (self.rollout.phase, self.rollout.wave);
            if has_moved || self.rollout.is_settled || (has_news && saved.elapsed() > BETWEEN_SAVES) {
                self.rollouts.put(Fact::Rollout, &self.rollout.id, &self.rollout)?;
                (saved, has_news, told) = (Instant::now(), false, (self.rollout.phase, self.rollout.wave));
            }
            if has_moved {
                self.announce()?;
            }
            watch(&self.rollout);
            // With no master, nobody stays to wait for a host's return.
            if self.rollouts.is_over_ssh() && self.rollout.phase.is_over() && self.has_waited() {
                return self.rollouts.put(Fact::Rollout, &self.rollout.id, &self.rollout);
            }
            self.call_those_due()?;
            let until = Instant::now() + if self.rollout.phase.is_over() { RETRY } else { ROUND };
            while self.fleet.is_busy()
                && let Some((id, answer)) = self.fleet.next(until.saturating_duration_since(Instant::now()))?
            {
                self.take(id, answer);
                has_news = true;
            }
            if !has_moved && !has_news && !self.rollout.is_settled {
                std::thread::sleep(until.saturating_duration_since(Instant::now()));
            } else if self.calling.is_empty() && !has_moved {
                std::thread::sleep(ROUND / 10);
            }
        }
        Ok(())
    }

    fn announce(&self) -> Result<()> {
        let Rollout { id, plan, user, phase, wave, reason, .. } = &self.rollout;
        if self.rollouts.is_over_ssh() {
            return Ok(());
        }
        let phase = disk::pack(phase)?;
        let data = packed! { "rollout" => id, "plan" => plan, "user" => user, "phase" => phase, "wave" => wave, "reason" => reason };
        let tag = format!("salt/rollout/{id}/{}", phase.view().as_str().unwrap_or_default());
        self.rollouts.runner.master()?.fire(&tag, data.view())
    }

    fn due(&self, id: &str, member: &Member) -> Option<Call> {
        let (phase, is_in_wave) = (self.rollout.phase, member.wave == Some(self.rollout.wave));
        match (phase, member.standing) {
            _ if member.is_lost => None,
            (Phase::Finishing | Phase::Done, _) => member.is_held.then_some(Call::Release),
            _ if member.wave.is_none() => None,
            (Phase::Holding, _) => (!member.is_held).then_some(Call::Hold),
            (Phase::Applying, Standing::Applying) => Some(Call::Apply),
            (Phase::Applying, Standing::Unconfirmed) => Some(Call::Confirm),
            (Phase::Checking, _) => (is_in_wave && !self.checked.contains(id)).then_some(Call::Check),
            (_, standing) if phase.has_failed() && !standing.is_back() => Some(Call::Revert),
            (Phase::Releasing | Phase::Released, _) => member.is_held.then_some(Call::Release),
            _ => None,
        }
    }

    fn silence(&self, id: &str) -> Duration {
        self.silent.get(id).map(Instant::elapsed).unwrap_or_default()
    }

    /// Whether each machine that is due a call has been silent for too long.
    fn has_waited(&self) -> bool {
        self.rollout.minions.iter().all(|(id, member)| self.due(id, member).is_none() || self.silence(id) > PATIENCE)
    }

    fn stop(&mut self, reason: String) {
        if self.rollout.phase.is_going() {
            (self.rollout.phase, self.rollout.reason) = (Phase::Stopping, reason);
        }
    }

    fn advance(&mut self) {
        if let Some(order) = self.rollout.order_to(Action::Abort) {
            self.stop(format!("{} aborted it", order.user));
        }
        let confirm_within = Duration::from_secs_f64(self.rollout.policy.confirm_within);
        let is_overdue = |(id, member): &(&String, &Member)| {
            let may_have_change = member.standing.is_in_flux() && !self.unreached.contains(*id);
            self.silence(id) > if may_have_change { confirm_within.max(PATIENCE) } else { PATIENCE }
        };
        let awaited = || self.rollout.minions.iter().filter(|(id, member)| self.due(id, member).is_some());
        let overdue = awaited().find(is_overdue).map(|(id, member)| format!("{id} did not answer: {}", member.note));
        let (is_idle, has_waited) = (awaited().next().is_none(), self.has_waited());
        if self.rollout.phase.is_going()
            && let Some(reason) = overdue
        {
            return self.stop(reason);
        }
        let is_released = self.rollout.order_to(Action::Release).is_some();
        let rollout = &mut self.rollout;
        match rollout.phase {
            Phase::Applying if is_idle && rollout.policy.soak > 0.0 => {
                rollout.soak_ends = clock::now() + clock::micros(Duration::from_secs_f64(rollout.policy.soak));
                rollout.phase = Phase::Soaking;
            }
            Phase::Soaking if clock::now() >= rollout.soak_ends => rollout.phase = Phase::Checking,
            Phase::Holding | Phase::Applying | Phase::Checking | Phase::Paused if is_idle => self.next_wave(),
            Phase::Finishing if has_waited => rollout.phase = Phase::Done,
            Phase::Stopping if has_waited => rollout.phase = Phase::Stopped,
            Phase::Stopped if is_released => rollout.phase = Phase::Releasing,
            Phase::Releasing if has_waited => rollout.phase = Phase::Released,
            _ => {}
        }
        let Rollout { id, phase, minions, .. } = &self.rollout;
        let is_old = clock::time_of(id).is_some_and(|began| clock::now() - began > 4 * clock::micros(PLAN_LIFE));
        let is_done = is_old || minions.iter().all(|(id, member)| self.due(id, member).is_none());
        self.rollout.is_settled = phase.is_over() && is_done && !(is_released && *phase == Phase::Stopped);
    }

    fn next_wave(&mut self) {
        let rollout = &mut self.rollout;
        if rollout.wave == rollout.wave_count {
            rollout.phase = Phase::Finishing;
        } else if rollout.is_to_pause() {
            rollout.phase = Phase::Paused;
        } else {
            (rollout.phase, rollout.wave) = (Phase::Applying, rollout.wave + 1);
            for (id, member) in rollout.minions.iter_mut().filter(|(_, member)| member.wave == Some(rollout.wave)) {
                member.standing = Standing::Applying;
                self.unreached.insert(id.clone());
            }
        }
    }

    fn call_those_due(&mut self) -> Result<()> {
        let (mut calls, mut present) = (BTreeMap::<Call, Vec<String>>::new(), None);
        for (id, member) in self.rollout.minions.iter().filter(|(id, _)| !self.calling.contains_key(*id)) {
            let rest = self.failed.get(id).map_or(Duration::MAX, Instant::elapsed);
            let Some(call) = self.due(id, member).filter(|_| rest > RETRY) else { continue };
            let blind_retry = (self.silence(id) / 5).clamp(2 * RETRY, LONGEST_RETRY);
            if rest < blind_retry && present.is_none() {
                present = Some(self.fleet.present()?);
            }
            if rest >= blind_retry || present.iter().flatten().all(|present| present.contains(id)) {
                calls.entry(call).or_default().push(id.clone());
            }
        }
        for (call, ids) in calls {
            let (function, args) = self.arguments(call);
            self.fleet.start(&TargetSpec::new(Packed::of(&ids), "list"), function, &args, call == Call::Confirm)?;
            self.calling.extend(ids.into_iter().map(|id| (id, call)));
        }
        Ok(())
    }

    fn arguments(&self, call: Call) -> (&'static str, Args) {
        let Rollout { id, plan, policy, phase, .. } = &self.rollout;
        let args = Args::default().with("rollout", id);
        match call {
            Call::Hold => ("rollout.hold", args.with("ended", self.ended.clone())),
            Call::Apply => {
                let args = args.with("plan", plan).with("check", policy.check.clone());
                ("rollout.apply", args.with("confirm_within", policy.confirm_within))
            }
            Call::Confirm => ("rollout.confirm", args),
            Call::Check => ("rollout.check", args),
            Call::Revert => ("rollout.revert", args),
            Call::Release => {
                let earlier = self.ended.iter().filter(|own| !phase.has_failed() && *own < id);
                ("rollout.release", Args::default().with("rollouts", Vec::from_iter(earlier.chain([id]))))
            }
        }
    }

    fn take(&mut self, id: String, answer: Answer) {
        let (Some(call), Some(member)) = (self.calling.remove(&id), self.rollout.minions.get_mut(&id)) else { return };
        if call == Call::Apply && !matches!(answer, Answer::Absent(_)) {
            self.unreached.remove(&id);
        }
        let is_unreached = self.unreached.contains(&id) || member.standing == Standing::Waiting;
        let part = match answer {
            Answer::Absent(reason) | Answer::Silent(reason) => {
                (member.is_silent, member.note) = (true, reason);
                if call == Call::Revert && is_unreached {
                    member.standing = Standing::Untouched;
                }
                self.silent.entry(id.clone()).or_insert_with(Instant::now);
                self.failed.insert(id, Instant::now());
                return;
            }
            Answer::Returned(value) => read::<Option<Part>>(&value),
            Answer::Failed(reason) => Err(reason),
            Answer::Unable => Err("it no longer runs this release of Natron".to_owned()),
            Answer::Gone => Err("its key has been deleted".to_owned()),
        };
        if std::mem::take(&mut member.is_silent) {
            member.note.clear();
        }
        self.silent.remove(&id);
        self.failed.remove(&id);
        let failure = match part {
            Ok(_) if call == Call::Release => return member.is_held = false,
            Ok(part) => {
                let Part { standing, reason, left, .. } = part.unwrap_or_default();
                // It has not found a new connection yet.
                if call == Call::Confirm && standing == Standing::Unconfirmed {
                    self.failed.insert(id.clone(), Instant::now());
                } else if call == Call::Check {
                    self.checked.insert(id.clone());
                }
                *member = Member { standing, is_held: true, note: reason, left, ..member.clone() };
                (standing.is_back() || standing == Standing::Reverting).then(|| member.note.clone())
            }
            Err(reason) if matches!(call, Call::Revert | Call::Release) => {
                match call == Call::Revert && is_unreached {
                    true => member.standing = Standing::Untouched,
                    false => (member.is_lost, member.note) = (true, reason),
                }
                None
            }
            Err(reason) => {
                member.note.clone_from(&reason);
                Some(reason)
            }
        };
        if let Some(reason) = failure {
            self.stop(format!("on {id}, {reason}"));
        }
    }
}
