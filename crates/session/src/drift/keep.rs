//! Keeps the baseline in step with state runs and undos, and tells of changes in what has drifted.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::HashSet;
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
            let (mut keys, mut files) = (HashSet::default(), HashSet::default());
            let watches = self.watches_drift();
            for chunk in program.declared() {
                let tag = chunk.tag();
                let key = key(&tag);
                let (saltenv, sls) =
                    (chunk.options.sls_saltenv.as_deref().unwrap_or("base"), chunk.sls().unwrap_or_default());
                keys.insert(key);
                files.insert((saltenv, sls.clone()));
                let Some(result) = results.get_dict(&tag) else { continue };
                let entry = baseline.entries.entry(key).or_default();
                entry.has_failed = !result.flag("result");
                if entry.has_failed {
                    continue;
                }
                let mut now = Version {
                    demand: self.demand(chunk, traces.get(&tag)),
                    saltenv: saltenv.to_owned(),
                    sls: sls.to_string(),
                    is_from_top: coverage.is_top || entry.now.as_ref().is_some_and(|old| old.is_from_top),
                    place: self.place(chunk, watches),
                    pin: pin.clone(),
                };
                entry.drifted = None;
                match entry.now.take_if(|old| old.demand.covers(&now.demand)) {
                    Some(old) => {
                        now.pin = now.pin.or(old.pin.filter(|_| watches));
                        entry.now = Some(Version { demand: old.demand, ..now });
                    }
                    None => entry.change(run, Some(now)),
                }
            }
            if coverage.is_whole {
                let is_covered = |old: &Version| {
                    (coverage.is_top && old.is_from_top) || files.contains(&(&*old.saltenv, old.sls.as_str().into()))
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

    fn place(&self, chunk: &Chunk, watches: bool) -> Option<Place> {
        // Looking at all of a tree is worth it only to one who watches.
        let subject = Some(declared::subject(chunk)).filter(|own| *own != Subject::Tree || watches)?;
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
        let edited = Baseline::edit(&self.config, change).and_then(|[before, after]| {
            let is_news = always || !repaired.is_empty() || before != after;
            if is_news { self.tell_of_drift(&after, repaired) } else { Ok(()) }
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
