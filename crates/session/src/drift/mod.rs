//! `drift.*`: what has changed on this machine behind its states' backs, and putting that right.
//!
//! A state has drifted when it asks for what it did at its last good run, and a preview would change it all the same.

mod baseline;
mod cause;
mod keep;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use natron_api::{Args, Module, function};
use natron_data::{Result, Value, error};
use natron_engine::Subset;
use natron_python::{Kind::States, Lookup};
use serde::{Deserialize, Serialize};

use self::baseline::{Baseline, key};
pub use self::baseline::{Drifted, Watched, directory};
pub use self::cause::Cause;
use self::cause::Grounds;
pub(crate) use self::keep::Coverage;
pub use self::keep::Mode;
use crate::inputs::Source;
use crate::pin::{Call, Pin};
use crate::survey::{Finding, Kind, Steering, Survey};
use crate::{Session, disk};

pub(crate) const MODULE: Module<Session> = Module {
    name: "drift",
    doc: "Find and repair what has changed on a machine since its states were applied.",
    functions: &[CHECK, GUARD],
    states: &[],
};

/// A state is repaired this often in an hour with no delay. After that, each repair doubles the pause before the next.
const FREE_REPAIRS: usize = 10;
const FIRST_PAUSE: i64 = 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    #[serde(flatten)]
    pub finding: Finding,
    pub cause: Cause,
    /// Why the cause is unknown, or why a repair was not made.
    pub note: String,
    pub is_repaired: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub differences: Vec<Difference>,
    /// The reactions that repairs made.
    pub reactions: Vec<Finding>,
    /// What went wrong in a repair.
    pub failures: Vec<String>,
}

impl Report {
    /// Whether the machine has a change of its own that is not repaired.
    pub fn is_bad(&self) -> bool {
        !self.failures.is_empty() || self.differences.iter().any(|own| own.cause == Cause::Machine && !own.is_repaired)
    }
}

/// Previews a highstate, and says of each difference whether the machine changed, or the tree, or that it cannot tell.
#[function]
fn check(
    session: &Session,
    /// Repair what changed on the machine, with its reactions, and nothing else.
    #[default(false)]
    fix: bool,
) -> Result<Value> {
    let _lock = session.lock.wait_for_turn("drift.check")?;
    let baseline = Baseline::load(&session.config);
    let (survey, pin) =
        session.survey(&applied(&baseline)?, Source::Live, Steering { test: true, ..Steering::default() })?;
    let report = session.settle_drift(&survey, &Rc::new(pin), &baseline, None, &|_| fix)?;
    session.calls.retcode.set(report.is_bad().into());
    disk::as_value(&report)
}

/// A highstate, unless the machine has only ever been given SLS files by name.
fn applied(baseline: &Baseline) -> Result<Call> {
    let versions = || baseline.versions().map(|(_, version)| version);
    let args = match versions().next() {
        Some(first) if !versions().any(|version| version.is_from_top) => {
            let names = BTreeSet::from_iter(versions().filter(|own| own.saltenv == first.saltenv).map(|own| &own.sls));
            Args::default().with("mods", Vec::from_iter(names)).with("saltenv", &first.saltenv)
        }
        _ => Args::default(),
    };
    Call::new("state.apply", &args)
}

/// Looks at the paths that states manage, and does what the option `drift` says about those that have changed.
/// It goes by what was last applied, so it needs no master. The minion calls it by itself.
#[function]
fn guard(session: &Session) -> Result<Value> {
    let mode = Mode::of(&session.config)?;
    let touched = |baseline: &Baseline| {
        let mut by_pin = BTreeMap::<String, BTreeSet<u64>>::new();
        for (key, version) in baseline.versions().filter(|_| mode != Mode::Off) {
            if let Some(pin) =
                version.pin.as_ref().filter(|_| version.place.as_ref().is_some_and(|own| own.is_touched()))
            {
                by_pin.entry(pin.clone()).or_default().insert(key);
            }
        }
        by_pin
    };
    // What a run changes is no drift, and its end brings the baseline up to date.
    while session.lock.is_surely_taken() {
        std::thread::sleep(Duration::from_millis(20));
    }
    let mut all = Report::default();
    if !touched(&Baseline::load(&session.config)).is_empty() {
        let _lock = session.lock.take_briefly("drift.guard")?;
        let baseline = Baseline::load(&session.config);
        for (pin, keys) in touched(&baseline) {
            match session.guard_pinned(&pin, &keys, &baseline, mode) {
                Ok(report) => {
                    all.differences.extend(report.differences);
                    all.reactions.extend(report.reactions);
                    all.failures.extend(report.failures);
                }
                Err(problem) => all.failures.push(problem.to_string()),
            }
        }
    }
    for failure in &all.failures {
        tracing::error!("Drift is not repaired: {failure}");
    }
    disk::as_value(&all)
}

impl Session {
    fn guard_pinned(&self, pin: &str, keys: &BTreeSet<u64>, baseline: &Baseline, mode: Mode) -> Result<Report> {
        let pin = Pin::load(&Baseline::pin_directory(&self.config, pin))?;
        let pin = Rc::new(pin.ok_or_else(|| error!("what was last applied is no longer kept; apply it again"))?);
        let wanted = keys.clone();
        let only = Subset { has_state: Rc::new(move |tag| wanted.contains(&key(tag))), reactors: BTreeSet::new() };
        // They are looked at first, so that an edit during the preview is not taken for one that was found harmless.
        let places = baseline.versions().filter(|(key, _)| keys.contains(key));
        let stamps = BTreeMap::from_iter(places.filter_map(|(key, own)| Some((key, own.place.as_ref()?.look()))));
        let survey = self.survey_again(&pin, Steering { test: true, only: Some(only), ..Steering::default() })?;
        let differing = BTreeSet::from_iter(survey.found.iter().map(|found| key(&found.tag)));
        self.edit_baseline(&[], false, |baseline| {
            for (key, stamp) in stamps.into_iter().filter(|(key, _)| !differing.contains(key)) {
                let version = baseline.entries.get_mut(&key).and_then(|entry| entry.now.as_mut());
                version.and_then(|own| own.place.as_mut()).into_iter().for_each(|place| place.stamp = stamp);
            }
            Ok(())
        });
        let now = jiff::Timestamp::now().as_second();
        let may_repair = |tag: &str| {
            mode == Mode::Repair && baseline.entries.get(&key(tag)).is_none_or(|entry| is_rested(&entry.repairs, now))
        };
        self.settle_drift(&survey, &pin, baseline, Some(keys), &may_repair)
    }

    /// Sorts what a preview found, repairs what may be, and keeps the outcome. With `keys`, only those were previewed.
    fn settle_drift(
        &self,
        survey: &Survey,
        pin: &Rc<Pin>,
        baseline: &Baseline,
        keys: Option<&BTreeSet<u64>>,
        may_repair: &dyn Fn(&str) -> bool,
    ) -> Result<Report> {
        let mut differences = Vec::new();
        for found in survey.found.iter().filter(|found| matches!(found.finding.kind, Kind::Change | Kind::Failure)) {
            let Some(chunk) = &found.chunk else { continue };
            let is_built_in =
                matches!(self.python().find_in(States, &chunk.module, &chunk.function), Lookup::Elsewhere);
            let (cause, note) = match found.finding.kind {
                Kind::Failure => (Cause::Unknown, "its preview fails"),
                _ => cause::of(found, chunk, Grounds { is_built_in, is_pinned: keys.is_some() }, baseline),
            };
            let finding = found.finding.clone();
            differences.push((&found.tag, Difference { finding, cause, note: note.to_owned(), is_repaired: false }));
        }
        let drifted = differences.iter().filter(|(_, own)| own.cause == Cause::Machine).map(|(tag, _)| (*tag).clone());
        let wanted = BTreeSet::from_iter(drifted.filter(|tag| may_repair(tag)));
        let mut report = Report::default();
        if !wanted.is_empty() {
            let repair = self.repair(survey, pin, baseline, wanted.clone())?;
            let has_failed =
                |tag: &str| repair.found.iter().any(|own| own.tag == tag && own.finding.kind == Kind::Failure);
            for (tag, difference) in &mut differences {
                difference.is_repaired = wanted.contains(*tag) && !has_failed(tag);
            }
            report.reactions = repair.findings().into_iter().filter(|own| own.kind == Kind::Reaction).collect();
            report.failures = repair.failures();
        }
        self.keep_drift(&differences, &wanted, keys);
        Ok(Report { differences: differences.into_iter().map(|(_, difference)| difference).collect(), ..report })
    }

    /// A state that has changed in the tree does not react, as that would apply part of the change.
    fn repair(&self, survey: &Survey, pin: &Rc<Pin>, baseline: &Baseline, states: BTreeSet<String>) -> Result<Survey> {
        let is_unchanged =
            |(tag, digest): &(&String, &u64)| baseline.version(tag).is_some_and(|own| own.demand.arguments == **digest);
        let reactors = BTreeSet::from_iter(survey.arguments.iter().filter(is_unchanged).map(|(tag, _)| tag.clone()));
        let only = Subset { has_state: Rc::new(move |tag| states.contains(tag)), reactors };
        self.survey_again(pin, Steering { only: Some(only), ..Steering::default() })
    }

    fn keep_drift(
        &self,
        differences: &[(&String, Difference)],
        tried: &BTreeSet<String>,
        keys: Option<&BTreeSet<u64>>,
    ) {
        let since = jiff::Timestamp::now().as_second();
        let named = |Difference { finding, .. }: &Difference| Drifted {
            id: finding.id.clone(),
            function: finding.function.clone(),
            name: finding.name.clone(),
            since,
        };
        let by_key = BTreeMap::from_iter(differences.iter().map(|(tag, difference)| (key(tag), difference)));
        let repaired = Vec::from_iter(by_key.values().filter(|own| own.is_repaired).map(|own| named(own)));
        for state in &repaired {
            tracing::warn!("`{}` ({}) had drifted, and is repaired", state.id, state.function);
        }
        let tried = BTreeSet::from_iter(tried.iter().map(|tag| key(tag)));
        self.edit_baseline(&repaired, keys.is_none(), |baseline| {
            for (key, entry) in
                baseline.entries.iter_mut().filter(|(key, _)| keys.is_none_or(|keys| keys.contains(key)))
            {
                entry.repairs.retain(|time| (0..3600).contains(&(since - time)));
                entry.repairs.extend(tried.contains(key).then_some(since));
                let drifted = by_key.get(key).filter(|own| own.cause == Cause::Machine && !own.is_repaired);
                if let Some(own) = drifted.filter(|_| entry.drifted.is_none()) {
                    tracing::warn!("`{}` ({}) has drifted, and is not repaired", own.finding.id, own.finding.function);
                }
                entry.drifted = drifted.map(|own| entry.drifted.take().unwrap_or_else(|| named(own)));
            }
            Ok(())
        });
    }
}

/// Whether enough time has passed since these repairs for another.
fn is_rested(repairs: &[i64], now: i64) -> bool {
    let recent = Vec::from_iter(repairs.iter().filter(|time| (0..3600).contains(&(now - **time))));
    match (recent.len().checked_sub(FREE_REPAIRS), recent.last()) {
        (Some(excess), Some(last)) => now - **last >= FIRST_PAUSE << excess.min(10),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fight_soon_dies_down() {
        let mut repairs = Vec::new();
        for second in 0..3000 {
            repairs.extend(is_rested(&repairs, second).then_some(second));
        }
        assert_eq!(repairs[..FREE_REPAIRS], Vec::from_iter(0..10));
        assert_eq!(repairs[FREE_REPAIRS..], [39, 99, 219, 459, 939, 1899]);
    }
}
