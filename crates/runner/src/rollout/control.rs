//! What operators do with rollouts: start one, follow it, and give it orders.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use natron_data::msgpack::Packed;
use natron_data::{Result, bail, error};
use natron_ipc::{Client, TargetSpec, clock};
use natron_master::store::Fact;
use natron_session::rollout::PLAN_LIFE;

use super::archive::Rollouts;
use super::plan::{KEPT, Plan};
use super::record::{Action, Member, Order, Phase, Policy, Rollout, waves};

/// How long a follower waits for a master that has gone.
const RESTART: Duration = Duration::from_secs(120);

fn members(plan: &Plan, policy: &Policy) -> Result<BTreeMap<String, Member>> {
    let changing = Vec::from_iter(plan.groups.iter().filter(|group| group.changes()).map(|group| &group.minions[..]));
    let in_waves = waves(&policy.waves, &changing)?
        .into_iter()
        .map(|(id, wave)| (id.clone(), Member { wave: Some(wave), ..Member::default() }));
    let held =
        plan.groups.iter().filter(|group| !group.changes() && group.answer.is_held).flat_map(|group| &group.minions);
    Ok(in_waves.chain(held.map(|id| (id.clone(), Member { is_held: true, ..Member::default() }))).collect())
}

impl Rollouts<'_> {
    /// Stores a rollout, which the master then drives. Over SSH, [`Rollouts::follow`] does.
    pub fn start(&self, plan: &str, policy: Policy) -> Result<Rollout> {
        let plan = self.plan(plan)?;
        for sls in [plan.proposal.sls.clone()].into_iter().chain(policy.check.clone().map(|check| vec![check])) {
            self.permit(&plan.minions(), &sls, false)?;
        }
        let again = "make a new one with `natron plan`";
        if plan.has_failed() {
            return Err(error!("the plan {} has failures, so it cannot be rolled out", plan.id).hint(again));
        } else if clock::time_of(&plan.id).is_some_and(|made| clock::now() - made > clock::micros(PLAN_LIFE)) {
            return Err(
                error!("the plan {} is more than {} days old", plan.id, PLAN_LIFE.as_secs() / 86400).hint(again)
            );
        }
        let (minions, others) = (members(&plan, &policy)?, self.stored()?);
        for other in &others {
            let is_shared = |id: &&String| other.minions.get(*id).is_some_and(|own| own.wave.is_some());
            if other.plan == plan.id && other.phase == Phase::Done {
                return Err(error!("the plan {} has been rolled out already", plan.id).hint(again));
            } else if let Some(id) = minions.keys().find(is_shared).filter(|_| !other.phase.is_over()) {
                let problem =
                    error!("{id} is part of the rollout {}, which {} started and is not over", other.id, other.user);
                return Err(problem.hint(format!("wait for it, or run `natron rollout abort {}`", other.id)));
            }
        }
        let rollout = Rollout {
            id: clock::jid_at(clock::now()),
            plan: plan.id,
            user: self.runner.user.clone(),
            began: clock::stamp(),
            policy,
            sls: plan.proposal.sls,
            roster: plan.roster,
            phase: Phase::Holding,
            wave: 0,
            wave_count: minions.values().filter_map(|member| member.wave).max().unwrap_or(0),
            soak_ends: 0,
            reason: String::new(),
            minions,
            left_out: plan.left_out.into_keys().collect(),
            is_settled: false,
            orders: Vec::new(),
        };
        self.put(Fact::Rollout, &rollout.id, &rollout)?;
        for old in others.iter().rev().filter(|own| own.is_settled).skip(KEPT) {
            self.remove(Fact::Rollout, &old.id).and_then(|()| self.remove(Fact::Orders, &old.id))?;
        }
        Ok(rollout)
    }

    fn may(&self, rollout: &Rollout, test: bool) -> Result<()> {
        self.permit(&TargetSpec::new(Packed::of(Vec::from_iter(rollout.minions.keys())), "list"), &rollout.sls, test)
    }

    fn with_orders(&self, rollout: Rollout) -> Result<Rollout> {
        Ok(Rollout { orders: self.get(Fact::Orders, &rollout.id)?.unwrap_or_default(), ..rollout })
    }

    /// Those that the caller may see, from the oldest.
    pub fn list(&self) -> Result<Vec<Rollout>> {
        self.stored()?.into_iter().filter(|own| self.may(own, true).is_ok()).map(|own| self.with_orders(own)).collect()
    }

    /// The rollout of an id, or the latest of a plan. With no id it is the one that is under way, or else the latest.
    pub fn find(&self, id: Option<&str>) -> Result<Rollout> {
        if let Some(rollout) = id.map(|id| self.get(Fact::Rollout, id)).transpose()?.flatten() {
            return self.may(&rollout, true).and_then(|()| self.with_orders(rollout));
        }
        let mut all = self.list()?;
        all.retain(|own| id.is_none_or(|plan| own.plan == plan));
        if all.iter().any(|own| !own.phase.is_over()) {
            all.retain(|own| !own.phase.is_over());
            if all.len() > 1 {
                bail!(
                    "several rollouts are under way, so name one: {}",
                    Vec::from_iter(all.into_iter().map(|own| own.id)).join(", ")
                );
            }
        }
        let named = id.map(|id| format!(" `{}`", id.escape_debug())).unwrap_or_default();
        all.pop()
            .ok_or_else(|| error!("there is no rollout{named}").hint("`natron rollout list` shows those that are kept"))
    }

    pub fn order(&self, id: Option<&str>, action: Action) -> Result<Rollout> {
        let mut rollout = self.find(id)?;
        self.may(&rollout, false)?;
        let (id, phase) = (rollout.id.clone(), rollout.phase);
        // Over SSH, `resume` is also how a rollout whose command was ended goes on.
        let is_orphan = self.is_over_ssh() && action == Action::Resume && !rollout.is_settled;
        match action {
            Action::Release if phase.is_going() => {
                return Err(error!("the rollout {id} is under way").hint("to stop it, run `natron rollout abort`"));
            }
            Action::Release if !phase.has_failed() => bail!("the rollout {id} went through, so it holds no minion"),
            Action::Abort if phase.has_failed() => return Ok(rollout),
            Action::Pause | Action::Resume | Action::Abort if !phase.is_going() && !is_orphan => {
                bail!("the rollout {id} is over")
            }
            _ => {}
        }
        rollout.orders.push(Order { action, user: self.runner.user.clone(), given: clock::stamp() });
        self.put(Fact::Orders, &id, &rollout.orders)?;
        self.reopen(rollout)
    }

    /// A rollout that is settled has no driver to find an order to release it.
    fn reopen(&self, mut rollout: Rollout) -> Result<Rollout> {
        if rollout.is_settled && rollout.phase == Phase::Stopped && rollout.order_to(Action::Release).is_some() {
            (rollout.is_settled, rollout.phase) = (false, Phase::Releasing);
            self.put(Fact::Rollout, &rollout.id, &rollout)?;
        }
        Ok(rollout)
    }

    /// Shows `watch` a rollout as it moves, until it is over. Over SSH it drives it, unless another command does.
    pub fn follow(&self, id: &str, watch: &mut dyn FnMut(&Rollout)) -> Result<Rollout> {
        let (mut heard, mut has_driven) = (Instant::now(), false);
        loop {
            let rollout = self.reopen(self.find(Some(id))?)?;
            watch(&rollout);
            let is_to_release = rollout.phase == Phase::Stopped && rollout.order_to(Action::Release).is_some();
            if self.is_over_ssh()
                && !rollout.is_settled
                && !has_driven
                && let Some(_claim) = self.claim(id)?
            {
                has_driven = true;
                self.drive(id, watch)?;
            } else if rollout.phase.is_over() && !is_to_release {
                return Ok(rollout);
            } else if self.is_over_ssh() || Client::if_running(&self.runner.config)?.is_some() {
                heard = Instant::now();
            } else if heard.elapsed() > RESTART {
                let problem = error!("the master has stopped, in the middle of the rollout {id}");
                return Err(
                    problem.hint(format!("it goes on once the master is back; see `natron rollout status {id}`"))
                );
            }
            // A large rollout takes longer to read.
            std::thread::sleep(Duration::from_millis(20 + rollout.minions.len() as u64 / 20));
        }
    }
}
