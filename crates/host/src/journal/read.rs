//! Reading the runs back.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use natron_data::{Result, bail, error};

use super::log::{Effect, Event, HEADER, Snapshot};
use super::{Journal, LOG};
use crate::files::Extended;
use crate::{FileKind, failure};

/// A run that changed something.
#[derive(Debug)]
pub struct Run {
    pub id: String,
    pub began: SystemTime,
    /// The function, and what it was asked to apply.
    pub title: String,
    /// Whether it succeeded. One that was killed, or is still going, has not said.
    pub succeeded: Option<bool>,
    /// The run that this one undid.
    pub undoes: Option<String>,
    /// The run that undid this one, unless that has been undone in its turn.
    pub undone_by: Option<String>,
    /// The states that changed something.
    pub steps: Vec<Step>,
    pub(super) folder: PathBuf,
    pub(super) changes: Vec<Change>,
}

#[derive(Debug)]
pub struct Step {
    pub id: String,
    pub function: String,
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
}

/// What a whole run did to a path.
#[derive(Debug, PartialEq, Eq)]
pub struct Difference {
    pub path: PathBuf,
    /// Such as `new file`, or `content, mode 0644 -> 0600`.
    pub summary: String,
}

impl Journal {
    /// Every run, oldest first. One whose log cannot be read is left out, with a warning.
    pub fn runs(&self) -> Result<Vec<Run>> {
        let entries = match std::fs::read_dir(self.folder()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|error| failure("list", &self.folder(), &error))?,
        };
        let read = |folder: PathBuf| Run::read(&folder).inspect_err(|problem| ::log::warn!("{problem}")).ok();
        let mut runs: Vec<_> = entries.flatten().filter_map(|entry| read(entry.path())).collect();
        runs.sort_by(|a, b| (a.began, &a.id).cmp(&(b.began, &b.id)));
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
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(LOG);
        let log = std::fs::read(&path).map_err(|error| failure("read", &path, &error))?;
        let Some(lines) = log.strip_prefix(HEADER.as_bytes()) else {
            bail!("{} is not a journal that this release of Natron can read", path.display())
        };
        let mut run = Self {
            id: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            began: SystemTime::UNIX_EPOCH,
            title: String::new(),
            succeeded: None,
            undoes: None,
            undone_by: None,
            steps: Vec::new(),
            folder: folder.to_owned(),
            changes: Vec::new(),
        };
        let mut processes = BTreeMap::new();
        // A last line with no end was cut short, and its change was never made.
        for (index, line) in lines.split_inclusive(|byte| *byte == b'\n').enumerate() {
            let Some(line) = line.strip_suffix(b"\n") else { break };
            let damaged = || error!("{} is damaged at line {}", path.display(), index + 2);
            let (process, event) = Event::read(line).ok_or_else(damaged)?;
            run.add(event, processes.entry(process).or_default());
        }
        run.changes.retain(|change| change.was.is_some() || change.now.is_some() || change.is_unsettled(run.succeeded));
        run.steps.retain(|step| step.writes > 0 || step.reported.unwrap_or(step.is_irreversible));
        run.steps.iter_mut().for_each(|step| step.is_irreversible |= step.writes == 0);
        Ok(run)
    }

    fn add(&mut self, event: Event, process: &mut Process) {
        match event {
            Event::Began { time, title, undoes } => {
                (self.began, self.title, self.undoes) = (time, title, Some(undoes).filter(|id| !id.is_empty()));
            }
            Event::Step { id, function } => {
                // A state that applies others has done what they have.
                process.steps.iter().for_each(|outer| self.steps[*outer].writes += 1);
                process.steps.push(self.steps.len());
                self.steps.push(Step { id, function, is_irreversible: false, writes: 0, reported: None });
            }
            Event::Acts => process.steps.last().into_iter().for_each(|step| self.steps[*step].is_irreversible = true),
            Event::Reported(changed) => {
                process.steps.pop().into_iter().for_each(|step| self.steps[step].reported = Some(changed));
            }
            Event::Before { path, effect, was } => {
                process.steps.last().into_iter().for_each(|step| self.steps[*step].writes += 1);
                process.latest = Some(self.changes.len());
                let was = was.filter(|_| !matches!(effect, Effect::Arrives(_)));
                self.changes.push(Change { path, effect, was, had: Extended::default(), now: None });
            }
            Event::Had(had) => process.latest.into_iter().for_each(|it| self.changes[it].had = had.clone()),
            Event::After(now) => {
                process.latest.take().into_iter().for_each(|it| self.changes[it].now = Some(now.clone()))
            }
            Event::Cancelled => {
                let Some(latest) = process.latest.take() else { return };
                self.changes[latest].cancel();
                process
                    .steps
                    .last()
                    .into_iter()
                    .for_each(|step| self.steps[*step].writes = self.steps[*step].writes.saturating_sub(1));
            }
            Event::Ended(succeeded) => self.succeeded = Some(succeeded),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.changes.is_empty()
    }

    /// What it did to each path, in order of name.
    pub fn differences(&self) -> Vec<Difference> {
        let mut paths = BTreeMap::<&Path, Net<'_>>::new();
        let mut sources = BTreeSet::new();
        for change in &self.changes {
            let net =
                paths.entry(&change.path).or_insert(Net { was: change.was.as_ref(), now: None, rewritten: false });
            net.now = change.now.as_ref();
            net.rewritten |= change.effect != Effect::Attributes;
            if let Effect::Arrives(from) = &change.effect {
                sources.insert(from);
            }
        }
        let moved = sources.into_iter().filter(|from| !paths.contains_key(from.as_path()));
        let mut all: Vec<_> =
            moved.map(|from| Difference { path: from.clone(), summary: "moved away".into() }).collect();
        all.extend(
            paths.iter().filter_map(|(path, net)| Some(Difference { path: path.into(), summary: net.summary()? })),
        );
        all.sort_by(|a, b| a.path.cmp(&b.path));
        all
    }
}

/// Where one process has come to in a log.
#[derive(Default)]
struct Process {
    steps: Vec<usize>,
    latest: Option<usize>,
}

impl Change {
    fn cancel(&mut self) {
        (self.effect, self.was) = (Effect::Attributes, None);
    }

    /// Whether the run was killed as it made the path, so that what is there may or may not be its work.
    fn is_unsettled(&self, ended: Option<bool>) -> bool {
        ended.is_none() && self.effect != Effect::Attributes
    }
}

/// The sum of the changes to a path.
struct Net<'a> {
    was: Option<&'a Snapshot>,
    now: Option<&'a Snapshot>,
    rewritten: bool,
}

impl Net<'_> {
    fn summary(&self) -> Option<String> {
        let (was, now) = match (self.was, self.now) {
            (None, None) => return None,
            (None, Some(now)) => return Some(format!("new {}", now.kind_name())),
            (Some(was), None) => return Some(format!("{} removed", was.kind_name())),
            (Some(was), Some(now)) if was.kind != now.kind => {
                return Some(format!("{} -> {}", was.kind_name(), now.kind_name()));
            }
            (Some(was), Some(now)) => (was, now),
        };
        let mode = |of: &Snapshot| format!("{:04o}", of.attributes.mode.unwrap_or_default());
        let owner = |of: &Snapshot| [of.attributes.uid, of.attributes.gid].map(|id| id.unwrap_or_default().to_string());
        let aspects = [
            ("target", was.target.display().to_string(), now.target.display().to_string()),
            ("mode", mode(was), mode(now)),
            ("owner", owner(was).join(":"), owner(now).join(":")),
        ];
        let content = (self.rewritten && was.kind == FileKind::File).then(|| "content".to_owned());
        let changed = aspects.into_iter().filter(|(_, was, now)| was != now);
        let mut parts: Vec<_> =
            content.into_iter().chain(changed.map(|(name, a, b)| format!("{name} {a} -> {b}"))).collect();
        if parts.is_empty() && was.modified != now.modified {
            parts.push("times".into());
        }
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}
