//! `rollout.*`: what a machine does for a plan and for its rollout. Each function may be called again with no harm.

mod part;
mod revert;

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use natron_api::{Args, Job, Module, function};
use natron_config::MinionConfig;
use natron_data::{Dict, Result, Value, bail, error};
use natron_git::AT_REVISION;
use serde::{Deserialize, Serialize};

pub use self::part::{Part, Standing};
use self::part::{plan_directory, plans};
pub use self::revert::{WATCHDOG, start_watchdog, watch};
use crate::disk::as_value;
use crate::inputs::Source;
use crate::pin::{Call, Pin, digest};
use crate::survey::{Finding, Kind, Steering, Survey};
use crate::{Session, disk};

pub(crate) const MODULE: Module<Session> = Module {
    name: "rollout",
    doc: "A minion's side of `natron plan` and `natron rollout`, which call these.",
    functions: &[APPLY, CHECK, CONFIRM, HOLD, PREVIEW, RELEASE, REVERT, STATUS],
    states: &[],
};

/// The request with which a job has its link prove that a new connection reaches the master.
pub const NEW_CONNECTION: &str = "_new_connection";

/// How long a plan can be rolled out, and how many a machine keeps.
pub const PLAN_LIFE: Duration = Duration::from_secs(7 * 86400);
const MAX_PLANS: usize = 20;

/// What one machine would do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Preview {
    pub findings: Vec<Finding>,
    /// An earlier rollout holds its scheduled runs back.
    pub is_held: bool,
}

/// For each state that a preview would change, its fingerprint and its label.
type Prediction = BTreeMap<u64, (u64, String)>;

fn prediction(survey: &Survey) -> Prediction {
    let changing = survey.found.iter().filter(|found| found.finding.kind != Kind::Uncertain);
    changing.map(|found| (digest(found.tag.as_bytes()), (found.fingerprint, found.finding.label()))).collect()
}

/// Where a later prediction differs from the plan's.
fn disagreements(planned: &Prediction, now: &Prediction) -> Vec<String> {
    let differing = now.iter().filter_map(|(key, (fingerprint, label))| match planned.get(key) {
        None => Some(format!("{label} would change too")),
        Some((other, _)) => (other != fingerprint).then(|| format!("{label} would change in another way")),
    });
    let gone = planned.iter().filter(|(key, _)| !now.contains_key(key));
    differing.chain(gone.map(|(_, (_, label))| format!("{label} would no longer change"))).collect()
}

fn previewing() -> Steering {
    Steering { test: true, ..Steering::default() }
}

/// Drops the oldest plans, which hold pillar.
pub(crate) fn prune_plans(config: &MinionConfig) {
    let in_use = Part::load(config).ok().flatten().filter(|part| !part.standing.is_back()).map(|part| part.plan);
    let mut all =
        Vec::from_iter(std::fs::read_dir(plans(config)).into_iter().flatten().flatten().map(|own| own.path()));
    all.sort();
    let is_old = |plan: &Path| {
        plan.metadata().and_then(|own| own.modified()).is_ok_and(|time| time.elapsed().is_ok_and(|age| age > PLAN_LIFE))
    };
    for (age, plan) in all.iter().rev().enumerate() {
        if (age >= MAX_PLANS || is_old(plan))
            && !in_use.as_ref().is_some_and(|own| !own.is_empty() && plan.ends_with(own))
        {
            disk::discard(plan);
        }
    }
}

/// Previews states, and keeps the files and the pillar that they were given under a plan's id.
#[function]
fn preview(
    session: &Session,
    /// The plan's id.
    plan: String,
    /// Arguments for `state.apply`.
    arguments: Dict,
    /// The master serves a git revision for this plan.
    #[default(false)]
    is_at_revision: bool,
) -> Result<Value> {
    let (config, directory) = (&session.config, plan_directory(&session.config, &plan)?);
    if is_at_revision && session.file_server().is_none() {
        bail!("this minion has a tree of its own, so it cannot be given a revision of the master's");
    }
    let _lock = session.lock.take_briefly("rollout.preview")?;
    let call = Call::new("state.apply", &Args { positional: Vec::new(), named: arguments })?;
    let source = if is_at_revision { Source::Revision(plan.clone()) } else { Source::Live };
    let previewed = session.survey(&call, source, previewing()).and_then(|(survey, mut pin)| {
        if !prediction(&survey).is_empty() {
            pin.save(&directory.join("change"), &config.cachedir)?;
            disk::save(&directory.join("prediction"), &prediction(&survey))?;
        }
        Ok(survey)
    });
    for cached in std::fs::read_dir(config.cachedir.join("files")).into_iter().flatten().flatten() {
        if cached.file_name().to_string_lossy().ends_with(&format!("{AT_REVISION}{plan}")) {
            disk::discard(&cached.path());
        }
    }
    prune_plans(config);
    as_value(&Preview { findings: previewed?.findings(), is_held: Part::load(config)?.is_some() })
}

/// Makes this machine part of a rollout. Its scheduled state runs are skipped from now until it is released.
#[function]
fn hold(
    session: &Session,
    /// The rollout's id.
    rollout: String,
    /// The rollouts that are over, of which this machine may not have heard.
    ended: Vec<String>,
) -> Result<Value> {
    as_value(&Part::edit(&session.config, |part| {
        match part {
            Some(own) if own.rollout == rollout => {}
            Some(other) if !is_over(other, &ended) => bail!("it is part of the rollout {}", other.rollout),
            _ => *part = Some(Part { rollout, ..Part::default() }),
        }
        Ok(())
    })?)
}

fn is_over(part: &Part, ended: &[String]) -> bool {
    part.standing.is_back() || (!part.standing.is_in_flux() && ended.contains(&part.rollout))
}

/// Applies a plan from what it kept, if a preview still agrees with it. It goes back at once if a state or the check
/// fails, and later unless `rollout.confirm` comes in time.
#[function]
fn apply(
    session: &Session,
    /// The rollout's id.
    rollout: String,
    /// The plan's id.
    plan: String,
    /// SLS files to apply after the change.
    check: Option<String>,
    /// The seconds that the confirmation may take. With 0, none is needed.
    #[default(120.0)]
    confirm_within: f64,
) -> Result<Value> {
    let (config, directory) = (&session.config, plan_directory(&session.config, &plan)?);
    let _lock = session.lock.wait_for_turn("rollout.apply")?;
    // This run has the lock, so a change that is under way has lost its own.
    let is_abandoned = |part: &Part| matches!(part.standing, Standing::Applying | Standing::Reverting);
    let part = session.revert(&rollout, "it was interrupted by a crash or a reboot", is_abandoned)?;
    if part.standing != Standing::Waiting {
        return as_value(&part);
    }
    let pin = match session.prepare_change(&directory, check.as_deref()) {
        Ok(pin) => pin,
        Err(problem) => return as_value(&session.revert(&rollout, &problem.to_string(), |_| true)?),
    };
    let run = session.run_id();
    Part::advance(config, &rollout, |part| {
        *part = Part { standing: Standing::Applying, plan, run: run.clone(), ..part.clone() }
    })?;
    let applied = start_watchdog(config).and_then(|()| {
        let survey = session.survey_again(&pin, Steering { run: Some(run), ..Steering::default() })?;
        if !survey.succeeded {
            bail!("a state failed: {}", survey.failures().join("\n"));
        }
        session.run_check(&directory)
    });
    let window = (confirm_within * 1000.0).ceil() as i64;
    as_value(&match applied {
        Err(problem) => session.revert(&rollout, &problem.to_string(), |_| true)?,
        Ok(()) => Part::advance(config, &rollout, |part| {
            part.standing = if window > 0 { Standing::Unconfirmed } else { Standing::Updated };
            (part.deadline, part.window) = (jiff::Timestamp::now().as_millisecond().saturating_add(window), window);
        })?,
    })
}

impl Session {
    /// Does all that can refuse a change before it begins. The check is pinned too, as the change may cut the link.
    fn prepare_change(&self, directory: &Path, check: Option<&str>) -> Result<Rc<Pin>> {
        if !self.keeps_history()? {
            bail!("`history_max_size` is 0 here, so a change could not be taken back");
        }
        let (Some(pin), Some(planned)) =
            (Pin::load(&directory.join("change"))?, disk::load(&directory.join("prediction"))?)
        else {
            return Err(error!("this minion no longer has the plan").hint("make a new one"));
        };
        let pin = Rc::new(pin);
        let differences = disagreements(&planned, &prediction(&self.survey_again(&pin, previewing())?));
        if !differences.is_empty() {
            bail!("its preview no longer agrees with the plan: {}", differences.join("\n"));
        }
        disk::discard(&directory.join("check"));
        if let Some(check) = check {
            let call = Call::new("state.apply", &pin.call.args().with("mods", check))?;
            let previewed = self.survey(&call, Source::Live, previewing());
            let (_, mut pin) = previewed.map_err(|problem| problem.context("the check cannot be run"))?;
            pin.save(&directory.join("check"), &self.config.cachedir)?;
        }
        Ok(pin)
    }

    /// It is a run of its own in the history, so it is no part of what is taken back.
    fn run_check(&self, directory: &Path) -> Result<()> {
        let Some(pin) = Pin::load(&directory.join("check"))? else { return Ok(()) };
        let steering = Steering { run: Some(crate::state::new_run_id()), is_check: true, ..Steering::default() };
        let survey = self.survey_again(&Rc::new(pin), steering)?;
        if survey.succeeded { Ok(()) } else { Err(error!("the check failed: {}", survey.failures().join("\n"))) }
    }
}

/// Keeps the change, if a new connection reaches the master.
#[function]
fn confirm(
    session: &Session,
    /// The rollout's id.
    rollout: String,
) -> Result<Value> {
    let is_awaited = Part::load(&session.config)?.is_some_and(|part| part.standing == Standing::Unconfirmed);
    let reached = session.master().filter(|_| is_awaited).map(|master| master.request(NEW_CONNECTION, Dict::new()));
    let is_reached =
        reached.transpose().inspect_err(|problem| tracing::warn!("The change is not confirmed: {problem}")).is_ok();
    as_value(&Part::advance(&session.config, &rollout, |part| {
        if is_awaited && is_reached && part.standing == Standing::Unconfirmed {
            part.standing = Standing::Updated;
        }
    })?)
}

/// Applies the rollout's check again, and goes back if it fails.
#[function]
fn check(
    session: &Session,
    /// The rollout's id.
    rollout: String,
) -> Result<Value> {
    let _lock = session.lock.wait_for_turn("rollout.check")?;
    let part = Part::advance(&session.config, &rollout, |_| {})?;
    if part.standing == Standing::Updated
        && let Err(problem) = session.run_check(&plan_directory(&session.config, &part.plan)?)
    {
        return as_value(&session.revert(&rollout, &format!("after the soak, {problem}"), |_| true)?);
    }
    as_value(&part)
}

/// Takes the rollout's change back, if it was made. Scheduled state runs stay skipped.
#[function]
fn revert(
    session: &Session,
    /// The rollout's id.
    rollout: String,
) -> Result<Value> {
    // The hold may never have come, and must not come after this.
    Part::edit(&session.config, |part| {
        part.get_or_insert_with(|| Part { rollout: rollout.clone(), ..Part::default() });
        Ok(())
    })?;
    as_value(&session.revert(&rollout, "", |_| true)?)
}

/// Lets scheduled state runs go on. It gives the rollout that still holds them, if there is one.
#[function]
fn release(
    session: &Session,
    /// The rollouts to leave. By default it leaves any, unless it is in the middle of its change.
    rollouts: Vec<String>,
) -> Result<Value> {
    as_value(&Part::edit(&session.config, |part| {
        let is_meant = |part: &Part| rollouts.is_empty() || rollouts.contains(&part.rollout);
        let left = part.take_if(|part| is_meant(part) && !part.standing.is_in_flux());
        if let Some(part) = left.filter(|part| part.standing == Standing::Updated) {
            disk::discard(&plan_directory(&session.config, &part.plan)?);
        }
        Ok(())
    })?)
}

/// The rollout that this machine is part of, and where it stands in it.
#[function]
fn status(session: &Session) -> Result<Value> {
    as_value(&Part::load(&session.config)?)
}
