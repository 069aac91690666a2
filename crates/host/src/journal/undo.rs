//! Undoing a run: each of its changes is reversed, the last first.

use std::collections::BTreeSet;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use natron_data::digest::Algorithm;
use natron_data::{Diagnostic, Result, error};

use super::SMALL_FILE;
use super::log::{Effect, Snapshot};
use super::read::{Change, KeptCopy};
use super::{Run, Step};
use crate::{Attributes, Content, FileKind, Host, failure, restoring};

/// What came of undoing a run.
#[derive(Debug, Default)]
pub struct Undone {
    pub restored: BTreeSet<PathBuf>,
    /// What the run made, and is gone again.
    pub removed: BTreeSet<PathBuf>,
    /// What had changed since the run, and lost that change.
    pub edited: BTreeSet<PathBuf>,
    /// Directories that the run made, and that stay because they hold what it did not make.
    pub occupied: BTreeSet<PathBuf>,
    /// What the journal has no copy of.
    pub lost: BTreeSet<PathBuf>,
    /// What the journal's copy of is not as it was made.
    pub damaged: BTreeSet<PathBuf>,
    pub failures: Vec<Diagnostic>,
    /// The states whose changes were taken back.
    pub reversed: BTreeSet<Step>,
}

impl Host {
    /// Undoes a run, over any later edits.
    pub fn undo(&self, run: &Run) -> Undone {
        let mut undo = Undo { host: self, done: Undone::default(), reversals: 0 };
        // Each reversal is recorded under the state that made the change, so undoing the undo reacts in its turn.
        for reaction in &run.reactions {
            self.note_reaction(reaction.clone());
        }
        for changes in run.changes.chunk_by(|first, second| first.steps == second.steps).rev() {
            let steps = &changes[0].steps;
            for step in steps {
                self.begin_step(&step.id, &step.function, step.tag.as_deref().unwrap_or_default());
            }
            let earlier = undo.reversals;
            for change in changes.iter().rev() {
                if let Err(problem) = undo.reverse(change) {
                    undo.done.failures.push(problem);
                }
            }
            let has_reversed = undo.reversals > earlier;
            for step in steps {
                self.end_step(has_reversed);
                undo.done.reversed.extend(has_reversed.then(|| step.clone()));
            }
        }
        undo.done
    }

    /// What [`Host::undo`] would do.
    pub fn preview_undo(&self, run: &Run) -> Undone {
        let recorder = self.recording.recorder.take();
        self.begin_preview();
        let restore = || {
            self.end_preview();
            self.recording.recorder.replace(recorder);
        };
        restoring(|| self.undo(run), restore)
    }
}

struct Undo<'a> {
    host: &'a Host,
    done: Undone,
    reversals: usize,
}

/// Whether two snapshots agree in all that a change with this effect could have set.
fn is_alike(a: Option<&Snapshot>, b: Option<&Snapshot>, effect: &Effect) -> bool {
    let (Some(a), Some(b)) = (a, b) else { return a.is_none() && b.is_none() };
    let has_same_content = match a.kind {
        FileKind::File => (a.size, a.modified) == (b.size, b.modified),
        _ => (&a.target, a.device) == (&b.target, b.device),
    };
    a.kind == b.kind && a.attributes == b.attributes && (has_same_content || *effect == Effect::Attributes)
}

fn damaged(path: &Path) -> Diagnostic {
    error!("cannot restore {}: the journal's copy of it is missing or damaged", path.display())
}

impl KeptCopy {
    /// Its content, if it shares a file with others.
    fn part(&self, size: u64) -> Option<Vec<u8>> {
        let mut part = vec![0; self.offset.and(Some(size).filter(|size| *size <= SMALL_FILE))? as usize];
        std::fs::File::open(&self.path).ok()?.read_exact_at(&mut part, self.offset?).ok().map(|()| part)
    }

    fn is_intact(&self, size: u64) -> bool {
        if self.offset.is_some() {
            return self.part(size).is_some_and(|part| self.digest == Some(Algorithm::Sha256.hex(&part)));
        }
        let Ok(mut copy) = std::fs::File::open(&self.path) else { return false };
        copy.metadata().is_ok_and(|found| found.len() == size)
            && self.digest.as_ref().is_none_or(|kept| Algorithm::Sha256.hex_of(&mut copy).is_ok_and(|now| now == *kept))
    }
}

impl Undo<'_> {
    fn reverse(&mut self, Change { path, effect, was, had, now, copy, .. }: &Change) -> Result<()> {
        if path.ancestors().any(|path| self.done.lost.contains(path)) {
            return Ok(());
        }
        let found = Snapshot::take(self.host, path)?;
        let is_as_left = is_alike(found.as_ref(), now.as_ref(), effect);
        match (effect, was, &found) {
            (Effect::Arrives(from), _, Some(_)) => return self.move_back(path, from, now.is_some()),
            (Effect::Arrives(_) | Effect::Attributes, _, None) | (_, None, None) => return Ok(()),
            _ if !is_as_left && is_alike(found.as_ref(), was.as_ref(), effect) => return Ok(()),
            (Effect::Destroys, ..) => {
                self.done.lost.insert(path.clone());
                return Ok(());
            }
            (_, None, Some(found)) if found.kind == FileKind::Dir && !self.host.read_dir(path)?.is_empty() => {
                self.done.occupied.insert(path.clone());
                return Ok(());
            }
            _ => {}
        }
        if !is_as_left {
            self.done.edited.insert(path.clone());
        }
        match (effect, was) {
            (Effect::Replaces(_), Some(was)) => {
                if was.kind == FileKind::File && !copy.as_ref().is_some_and(|copy| copy.is_intact(was.size)) {
                    self.done.damaged.insert(path.clone());
                    return Err(damaged(path));
                }
                let in_place = is_as_left && now.as_ref().is_some_and(|now| now.inode == was.inode);
                self.put_back(path, was, copy.as_ref(), found.as_ref().map(|found| found.kind), in_place)?
            }
            (_, Some(was)) => self.reset(path, was, now.as_ref(), found.as_ref())?,
            (_, None) => self.host.remove(path)?,
        }
        self.settle(path, was.is_some());
        // What stayed in place has kept its ACLs, with any later edits to them.
        let given = match was.as_ref().filter(|_| !self.host.is_preview()) {
            Some(was) if found.is_some_and(|found| found.kind == was.kind) => had.give_capability(path),
            Some(_) => {
                if !had.0.is_empty() {
                    self.host.keep_label(path);
                }
                had.give_anew(path)
            }
            None => Ok(()),
        };
        given.map_err(|error| failure("restore the extended attributes of", path, &error))
    }

    fn settle(&mut self, path: &Path, exists: bool) {
        self.reversals += 1;
        let Undone { restored, removed, .. } = &mut self.done;
        let (is, is_not) = if exists { (restored, removed) } else { (removed, restored) };
        is_not.remove(path);
        is.insert(path.to_owned());
    }

    /// Later edits move back with it, so only something new at its old place is in the way.
    fn move_back(&mut self, path: &Path, from: &Path, is_certain: bool) -> Result<()> {
        if self.host.lstat(from)?.is_some() {
            if !is_certain {
                return Ok(());
            }
            self.done.edited.insert(from.to_owned());
            self.host.remove_tree(from)?;
        }
        self.provide_parent(from)?;
        self.host.rename(path, from)?;
        self.settle(path, false);
        self.settle(from, true);
        Ok(())
    }

    fn provide_parent(&self, path: &Path) -> Result<()> {
        path.parent().map_or(Ok(()), |directory| self.host.make_dirs(directory, Attributes::default()))
    }

    /// A file that was changed `in_place`, for the sake of its other names, is changed back so.
    fn put_back(
        &self,
        path: &Path,
        was: &Snapshot,
        copy: Option<&KeptCopy>,
        found: Option<FileKind>,
        in_place: bool,
    ) -> Result<()> {
        let host = self.host;
        let part = copy.and_then(|copy| copy.part(was.size));
        let whole = || copy.filter(|copy| copy.offset.is_none()).map(|copy| Content::File(&copy.path));
        let content = || part.as_deref().map(Content::Bytes).or_else(whole).ok_or_else(|| damaged(path));
        // A file or a link replaces another in one step.
        let is_simple = |kind| matches!(kind, FileKind::File | FileKind::Symlink);
        match found {
            Some(FileKind::Dir) if was.kind == FileKind::Dir => return host.set_attributes(path, was.attributes),
            Some(kind) if is_simple(kind) && is_simple(was.kind) => {}
            Some(_) => host.remove_tree(path)?,
            None => self.provide_parent(path)?,
        }
        match was.kind {
            FileKind::File if in_place => host.edit(path, content()?)?,
            FileKind::File => host.write_over(path, content()?, was.attributes)?,
            FileKind::Dir => return host.make_dir(path, was.attributes),
            FileKind::Symlink => host.symlink(&was.target, path)?,
            kind => host.make_node(path, kind, was.device, was.attributes)?,
        }
        if host.lstat(path)?.is_some_and(|made| made.attributes() != was.attributes) {
            host.set_attributes(path, was.attributes)?;
        }
        host.set_times(path, was.modified, was.modified)
    }

    /// Puts back the owner and mode, and the time if the run set it and nothing has since.
    fn reset(&self, path: &Path, was: &Snapshot, now: Option<&Snapshot>, found: Option<&Snapshot>) -> Result<()> {
        let [now, found] = [now, found].map(|snapshot| snapshot.map(|it| (it.attributes, it.modified)).unzip());
        if found.0 != Some(was.attributes) {
            self.host.set_attributes(path, was.attributes)?;
        }
        if found.1 == now.1 && now.1 != Some(was.modified) {
            self.host.set_times(path, was.modified, was.modified)?;
        }
        Ok(())
    }
}
