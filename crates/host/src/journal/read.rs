//! Reading the runs back.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use natron_data::digest::Algorithm;
use natron_data::{Diagnostic, Result, bail, error};

use super::log::{Effect, Event, FIRST_HEADER, HEADER, Snapshot};
use super::store::{RunDirectory, Tag};
use super::{Journal, boot_id, job_of};
use crate::failure;
use crate::files::Extended;

/// All that one job changed.
#[derive(Debug, Default)]
pub struct Run {
    pub id: String,
    pub began: Option<SystemTime>,
    /// The function, and what it was asked to apply.
    pub title: String,
    /// Whether it succeeded. One that was killed, or is still going, has not said.
    pub succeeded: Option<bool>,
    /// The machine went down during it, so its last changes may have no record.
    pub was_cut_off: bool,
    /// Why its record cannot be read. Nothing else but its id is then known.
    pub damage: Option<Diagnostic>,
    /// The run that this one undid.
    pub undoes: Option<String>,
    /// The run that undid this one, unless that has been undone in its turn.
    pub undone_by: Option<String>,
    /// The states that changed something.
    pub steps: Vec<Step>,
    /// What was given to [`crate::Host::note_reaction`].
    pub reactions: Vec<Vec<u8>>,
    pub(super) changes: Vec<Change>,
}

/// A state that began to make changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub id: String,
    pub function: String,
    /// What reactions call it. The first format did not record that.
    pub tag: Option<String>,
    /// It ran a command, or its changes were not to files.
    pub is_irreversible: bool,
    /// How many changes it made to paths.
    writes: usize,
    reported: Option<bool>,
}

/// One change to one path.
#[derive(Debug)]
pub(super) struct Change {
    pub path: PathBuf,
    pub effect: Effect,
    pub was: Option<Snapshot>,
    pub had: Extended,
    pub now: Option<Snapshot>,
    /// Where the content of a file that was there is kept.
    pub copy: Option<KeptCopy>,
    /// The states that made it, the outermost first.
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub(super) struct KeptCopy {
    pub path: PathBuf,
    /// Where it starts, in a file that holds others too.
    pub offset: Option<u64>,
    /// Its SHA-256. The first format did not record that.
    pub digest: Option<String>,
}

impl Journal {
    /// Every run, oldest first.
    pub fn runs(&self) -> Result<Vec<Run>> {
        let mut runs: Vec<Run> = Vec::new();
        for (_, directory) in self.list().map_err(|error| failure("list", &self.directory(), &error))? {
            let run = Run::read(&directory).unwrap_or_else(|damage| Run {
                id: directory.id(),
                damage: Some(damage),
                ..Run::default()
            });
            match runs.last_mut() {
                Some(earlier) if earlier.id == job_of(&run.id) => earlier.take_in(run),
                _ => runs.push(run),
            }
        }
        let mut undone = BTreeMap::new();
        for run in runs.iter_mut().rev() {
            run.undone_by = undone.remove(&run.id);
            if let (Some(other), None, Some(true)) = (&run.undoes, &run.undone_by, run.succeeded) {
                undone.insert(other.clone(), run.id.clone());
            }
        }
        Ok(runs)
    }
}

impl Run {
    pub(super) fn read(directory: &RunDirectory) -> Result<Self> {
        let path = directory.log();
        let log = std::fs::read(&path).map_err(|error| failure("read", &path, &error))?;
        if directory.tag(Tag::Digest).is_some_and(|digest| digest != Algorithm::Sha256.hex(&log)) {
            bail!("{} is damaged: it is not as the run left it", path.display());
        }
        let Some(lines) = [HEADER, FIRST_HEADER].iter().find_map(|header| log.strip_prefix(header.as_bytes())) else {
            bail!("{} is empty, damaged, or of a later release of Natron", path.display())
        };
        let mut reader = Reader {
            run: Self { id: directory.id(), ..Self::default() },
            directory,
            is_trimmed: directory.tag(Tag::Trimmed).is_some(),
            digests: BTreeMap::new(),
            processes: BTreeMap::new(),
            boot: None,
        };
        // A last line with no end was cut short, and its change was never made.
        for (index, line) in lines.split_inclusive(|byte| *byte == b'\n').enumerate() {
            let Some(line) = line.strip_suffix(b"\n") else { break };
            let damaged = || error!("{} is damaged at line {}", path.display(), index + 2);
            let (process, event) = Event::read(line).ok_or_else(damaged)?;
            reader.add(process, event);
        }
        let run = reader.finish();
        if run.began.is_none() || (run.is_empty() && run.succeeded.is_none()) {
            bail!("{} is empty: it does not say what the run changed", path.display());
        }
        Ok(run)
    }

    /// Adds a later run of the same job.
    fn take_in(&mut self, later: Self) {
        self.title = format!("{}, {}", self.title, later.title);
        self.succeeded = self.succeeded.zip(later.succeeded).map(|(first, second)| first && second);
        self.was_cut_off |= later.was_cut_off;
        self.damage = self.damage.take().or(later.damage);
        self.steps.extend(later.steps);
        self.reactions.extend(later.reactions);
        self.changes.extend(later.changes);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.changes.is_empty()
    }
}

/// Builds a run from the events of its log.
struct Reader<'a> {
    run: Run,
    directory: &'a RunDirectory,
    is_trimmed: bool,
    digests: BTreeMap<String, String>,
    processes: BTreeMap<u32, Process>,
    boot: Option<String>,
}

/// Where one process has come to in a log.
#[derive(Default)]
struct Process {
    /// The steps under way, the outermost first.
    steps: Vec<usize>,
    /// The change under way.
    change: Option<usize>,
}

impl Reader<'_> {
    fn add(&mut self, process: u32, event: Event) {
        let Self { run, .. } = self;
        let process = self.processes.entry(process).or_default();
        let step = process.steps.last().copied();
        match event {
            Event::Began { time, title, undoes } => {
                run.began = Some(time);
                run.title = title;
                run.undoes = Some(undoes).filter(|id| !id.is_empty());
            }
            Event::Boot(id) => self.boot = Some(id),
            Event::Step { id, function, tag } => {
                // A state that applies others has done what they have.
                for outer in &process.steps {
                    run.steps[*outer].writes += 1;
                }
                process.steps.push(run.steps.len());
                run.steps.push(Step { id, function, tag: Some(tag).filter(|tag| !tag.is_empty()), ..Step::default() });
            }
            Event::Reaction(packed) => run.reactions.push(packed),
            Event::Acts => {
                if let Some(step) = step {
                    run.steps[step].is_irreversible = true;
                }
            }
            Event::Reported(changed) => {
                if let Some(step) = process.steps.pop() {
                    run.steps[step].reported = Some(changed);
                }
            }
            Event::Kept { copy, digest } => _ = self.digests.insert(copy, digest),
            Event::Before { path, mut effect, was } => {
                if let Some(step) = step {
                    run.steps[step].writes += 1;
                }
                let mut copy = match &effect {
                    Effect::Replaces(name) if !name.is_empty() => {
                        let (file, offset) =
                            name.split_once('@').map_or((&**name, None), |(file, at)| (file, at.parse().ok()));
                        Some(KeptCopy { path: self.directory.0.join(file), offset, digest: self.digests.remove(name) })
                    }
                    _ => None,
                };
                if copy.take_if(|copy| self.is_trimmed && !copy.path.exists()).is_some() {
                    effect = Effect::Destroys;
                }
                let was = was.filter(|_| !matches!(effect, Effect::Arrives(_)));
                let steps = process.steps.iter().map(|step| run.steps[*step].identity()).collect();
                process.change = Some(run.changes.len());
                run.changes.push(Change { path, effect, was, had: Extended::default(), now: None, copy, steps });
            }
            Event::Had(had) => {
                if let Some(change) = process.change {
                    run.changes[change].had = had;
                }
            }
            Event::After(now) => {
                if let Some(change) = process.change.take() {
                    run.changes[change].now = Some(now);
                }
            }
            Event::Cancelled => {
                let Some(change) = process.change.take() else { return };
                run.changes[change].effect = Effect::Attributes;
                run.changes[change].was = None;
                if let Some(step) = step {
                    run.steps[step].writes = run.steps[step].writes.saturating_sub(1);
                }
            }
            Event::Ended(succeeded) => run.succeeded = Some(succeeded),
        }
    }

    fn finish(self) -> Run {
        let mut run = self.run;
        let has_ended = run.succeeded.is_some();
        run.was_cut_off = !has_ended && self.boot.is_some() && self.boot != boot_id();
        // If the run was killed as it made a path, what is there may or may not be its work.
        let is_unsettled = |change: &Change| !has_ended && change.effect != Effect::Attributes;
        run.changes.retain(|change| change.was.is_some() || change.now.is_some() || is_unsettled(change));
        run.steps.retain(|step| step.writes > 0 || step.reported.unwrap_or(step.is_irreversible));
        for step in &mut run.steps {
            step.is_irreversible |= step.writes == 0;
        }
        run
    }
}

impl Step {
    /// Which state it is, without what it has done so far.
    fn identity(&self) -> Self {
        Self { id: self.id.clone(), function: self.function.clone(), tag: self.tag.clone(), ..Self::default() }
    }
}
