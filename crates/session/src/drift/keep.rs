//! Keeps the baseline in step with state runs and undos, and tells of changes in what has drifted.

use std::collections::BTreeSet;
use std::path::Path;

use natron_api::{Job, Subject};
use natron_config::MinionConfig;
use natron_data::{Dict, Result, dict, error};
use natron_engine::{Chunk, Program};
use natron_host::journal::Undone;

use super::baseline::{Baseline, Drifted, Extent, Place, Version, key};
use crate::pin::Pin;
use crate::trace::Traces;
use crate::{Session, declared, disk};

/// The option `drift`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Off,
    Report,
    Repair,
}

impl Mode {
    pub fn of(config: &MinionConfig) -> Result<Self> {
        match config.opts.get("drift").filter(|mode| mode.is_truthy() && *mode != "off") {
            None => Ok(Self::Off),
            Some(mode) if mode == "report" => Ok(Self::Report),
            Some(mode) if mode == "repair" => Ok(Self::Repair),
            Some(_) => {
                Err(error!("the option `drift` must be `report`, `repair` or `off`").at(config.opts.span("drift")))
            }
        }
    }
}

/// Which of the machine's states a run speaks for.
#[derive(Clone, Copy)]
pub(crate) struct Coverage {
    pub is_top: bool,
    /// It has every state of its SLS files, or of the top files. So one that it lacks has left the tree.
    pub is_whole: bool,
}

impl Session {
    pub(crate) fn watches_drift(&self) -> bool {
        Mode::of(&self.config).is_ok_and(|mode| mode != Mode::Off)
    }

    pub(crate) fn remember_run(
        &self,
        run: &str,
        program: &Program,
        results: &Dict,
        traces: &Traces,
        coverage: Coverage,
    ) {
        self.edit_baseline(&[], false, |baseline| {
            let pin = self.keep_pin(program, coverage)?;
            let (mut keys, mut files) = (BTreeSet::new(), BTreeSet::new());
            for chunk in program.declared() {
                let (tag, sls) = (chunk.tag(), chunk.sls().unwrap_or_default().to_string());
                let saltenv = chunk.options.sls_saltenv.as_deref().unwrap_or("base").to_owned();
                keys.insert(key(&tag));
                files.insert((saltenv.clone(), sls.clone()));
                let Some(result) = results.get_dict(&tag) else { continue };
                let entry = baseline.entries.entry(key(&tag)).or_default();
                entry.has_failed = !result.flag("result");
                if entry.has_failed {
                    continue;
                }
                let (demand, place) = (self.demand(chunk, traces.get(&tag)), self.place(chunk));
                let mut now = Version { demand, saltenv, sls, is_from_top: coverage.is_top, place, pin: pin.clone() };
                now.is_from_top |= entry.now.as_ref().is_some_and(|old| old.is_from_top);
                entry.drifted = None;
                match &entry.now {
                    Some(old)
                        if old.demand.arguments == now.demand.arguments
                            && now.demand.reads.iter().all(|read| old.demand.reads.binary_search(read).is_ok()) =>
                    {
                        let pin = now.pin.or_else(|| old.pin.clone().filter(|_| self.watches_drift()));
                        entry.now = Some(Version { demand: old.demand.clone(), pin, ..now });
                    }
                    _ => entry.change(run, Some(now)),
                }
            }
            if coverage.is_whole {
                let is_covered = |old: &Version| {
                    (coverage.is_top && old.is_from_top) || files.contains(&(old.saltenv.clone(), old.sls.clone()))
                };
                // One that left at an earlier run was kept until now, for an undo of that run.
                baseline.entries.retain(|key, entry| keys.contains(key) || entry.now.is_some());
                for (_, entry) in baseline.entries.iter_mut().filter(|(key, _)| !keys.contains(key)) {
                    if entry.now.as_ref().is_some_and(is_covered) {
                        entry.change(run, None);
                        entry.drifted = None;
                    }
                }
            }
            Ok(())
        });
    }

    /// Saves what the run was given, if the machine is to be kept as the run left it.
    fn keep_pin(&self, program: &Program, coverage: Coverage) -> Result<Option<String>> {
        if !self.watches_drift() || !coverage.is_whole || !self.inputs.is_recording() {
            return Ok(None);
        }
        self.inputs.record_sources(program);
        let mut pin = self.inputs.recording.borrow().clone().unwrap_or_default();
        let name = pin.name()?;
        let directory = Baseline::pin_directory(&self.config, &name);
        if !Pin::is_saved_in(&directory) {
            pin.save(&directory, &self.config.cachedir)?;
        }
        Ok(Some(name))
    }

    fn place(&self, chunk: &Chunk) -> Option<Place> {
        // Looking at all of a tree is worth it only to one who watches.
        let subject = Some(declared::subject(chunk)).filter(|own| *own != Subject::Tree || self.watches_drift())?;
        let extent = Extent::of(subject)?;
        let path = natron_modules::expand_home(&self.host, chunk.name.as_str()?).to_str()?.to_owned();
        let place = Some(Place { path, extent, stamp: 0 }).filter(|place| place.path.starts_with('/'))?;
        Some(Place { stamp: place.look(), ..place })
    }

    /// Without this, a repair would bring back what was undone.
    pub(crate) fn remember_undo(&self, undone_run: &str, run: &str, undone: &Undone) {
        let touched =
            BTreeSet::from_iter(undone.restored.iter().chain(&undone.removed).flat_map(|path| path.ancestors()));
        self.edit_baseline(&[], false, |baseline| {
            // Where the run only repaired a hand edit, undo brings the edit back, and that is drift again.
            for entry in baseline.entries.values_mut().filter(|entry| entry.run == undone_run) {
                entry.change(run, entry.before.clone());
                let place = entry.now.as_mut().and_then(|version| version.place.as_mut());
                if let Some(place) = place.filter(|place| touched.contains(Path::new(&place.path))) {
                    place.stamp = place.look();
                }
            }
            Ok(())
        });
    }

    /// Fires an event if that changes what has drifted, if anything was `repaired`, or `always`. A failure is only
    /// logged: a full disk must not fail the run that may be about to clear it.
    pub(super) fn edit_baseline(
        &self,
        repaired: &[Drifted],
        always: bool,
        change: impl FnOnce(&mut Baseline) -> Result<()>,
    ) {
        let edited = Baseline::edit(&self.config, change).and_then(|(before, after)| {
            let is_news = always || !repaired.is_empty() || before.drifted() != after.drifted();
            if is_news { self.tell_of_drift(&after.drifted(), repaired) } else { Ok(()) }
        });
        edited.unwrap_or_else(|problem| tracing::warn!("{}", problem.context("the record of drift is out of date")));
    }

    /// It goes through the daemon, so it waits for no master.
    fn tell_of_drift(&self, drifted: &[Drifted], repaired: &[Drifted]) -> Result<()> {
        let Some(minion) = self.minion() else { return Ok(()) };
        let list = |states: &[Drifted]| disk::as_value(&states);
        let data = dict! { "id" => &self.config.id, "drifted" => list(drifted)?, "repaired" => list(repaired)? };
        let tag = format!("salt/minion/{}/drift", self.config.id);
        minion.fire(&tag, &data)?;
        minion.fire("fire_master", &dict! { "events" => vec![dict! { "tag" => tag, "data" => data }] }).map(drop)
    }
}
