//! Recording a run as it goes. Trouble with the journal never stops the run: the run may be what clears a full disk.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::log::{Effect, Event, HEADER, Snapshot};
use super::{BLOCK, Journal, LOG};
use crate::files::{Change, Extended};
use crate::{FileKind, Host, Metadata};

/// A write to one of these is an order to the kernel.
const KERNEL: [&str; 2] = ["/proc", "/sys"];

pub(crate) struct Recorder {
    journal: Journal,
    folder: PathBuf,
    process: u32,
    /// Opened at the first change.
    log: Option<io::Result<File>>,
    /// The events that have not been written yet.
    pending: Vec<u8>,
    /// How many bytes the run may still keep.
    room: u64,
    copies: u32,
    /// How many steps are under way, one inside another.
    depth: usize,
    has_changed: bool,
}

/// Marking a run and its steps. Outside a run, these do nothing.
impl Host {
    /// Records changes until [`Host::end_run`]. False if a run is under way already, which then takes in this one.
    pub fn begin_run(&self, journal: &Journal, id: &str, title: &str, undoes: Option<&str>) -> bool {
        if self.recorder.borrow().is_some() || self.is_preview() {
            return false;
        }
        let mut recorder = Recorder {
            journal: journal.clone(),
            folder: journal.folder().join(id),
            process: std::process::id(),
            log: None,
            pending: HEADER.into(),
            room: journal.max_size,
            copies: 0,
            depth: 0,
            // That a run was undone is worth keeping, even if none of it could be.
            has_changed: undoes.is_some(),
        };
        let undoes = undoes.unwrap_or_default().to_owned();
        recorder.note(&Event::Began { time: SystemTime::now(), title: title.to_owned(), undoes });
        self.recorder.replace(Some(recorder));
        true
    }

    pub fn end_run(&self, succeeded: bool) {
        let Some(mut recorder) = self.recorder.take().filter(|it| it.has_changed || it.log.is_some()) else { return };
        recorder.write(&Event::Ended(succeeded));
        // A command may have run to no effect, or a `parallel` state may have made the only change.
        if !recorder.has_changed && super::Run::read(&recorder.folder).is_ok_and(|run| run.is_empty()) {
            _ = fs::remove_dir_all(&recorder.folder);
        }
        recorder.journal.prune();
    }

    /// Says that a state starts to make its changes.
    pub fn begin_step(&self, id: &str, function: &str) {
        self.record(|recorder| {
            (recorder.depth, recorder.process) = (recorder.depth + 1, std::process::id());
            recorder.note(&Event::Step { id: id.to_owned(), function: function.to_owned() });
        });
    }

    pub fn end_step(&self, changed: bool) {
        self.record(|recorder| {
            recorder.depth = recorder.depth.saturating_sub(1);
            recorder.has_changed |= changed;
            recorder.note(&Event::Reported(changed));
        });
    }

    /// Writes what is pending. A process that shares the log through a fork needs this before the fork, and before it
    /// ends.
    pub fn flush_journal(&self) {
        self.record(Recorder::flush);
    }

    /// Notes that the running step does what no copy of a file can reverse.
    pub(crate) fn note_action(&self) {
        self.record(|recorder| {
            if recorder.depth > 0 {
                recorder.write(&Event::Acts);
            }
        });
    }

    fn record(&self, record: impl FnOnce(&mut Recorder)) {
        self.recorder.borrow_mut().as_mut().map(record);
    }

    /// Makes a change with `make`, and records it. That is told whether the path was just seen to have nothing,
    /// and may say what it left there.
    pub(crate) fn journaled(
        &self,
        path: &Path,
        change: Change<'_>,
        make: impl FnOnce(Change<'_>, bool) -> io::Result<Option<Metadata>>,
    ) -> io::Result<()> {
        let mut watched = None;
        self.record(|recorder| watched = recorder.before(self, path, &change));
        let made = make(change, matches!(watched, Some((_, None))));
        if let Some((path, was)) = watched {
            self.record(|recorder| recorder.after(self, &path, was, &made));
        }
        made.map(drop)
    }
}

impl Recorder {
    /// Returns the path that is about to change, and what is there.
    fn before(&mut self, host: &Host, path: &Path, change: &Change<'_>) -> Option<(PathBuf, Option<Snapshot>)> {
        let absolute =
            |path: &Path| if path.has_root() { Some(path.to_owned()) } else { std::path::absolute(path).ok() };
        let (path, source) = match change {
            Change::RenameTo(to) => (absolute(to)?, absolute(path)),
            _ => (absolute(path)?, None),
        };
        if path.starts_with(&self.journal.cachedir) {
            return None;
        }
        let was = Snapshot::take(host, &path).ok()?;
        let is_special = was.as_ref().is_some_and(|was| !matches!(was.kind, FileKind::File | FileKind::Symlink));
        if KERNEL.iter().any(|folder| path.starts_with(folder)) || (is_special && matches!(change, Change::Write(..))) {
            self.write(&Event::Acts);
            return None;
        }
        let effect = match (change, &was) {
            (Change::Attributes(_) | Change::Times { .. }, _) => Effect::Attributes,
            (Change::RemoveTree, Some(was)) if was.kind == FileKind::Dir => self.keep_contents(host, &path),
            (_, was) => self.keep(&path, was.as_ref()),
        };
        let effect = match source {
            Some(source) if effect != Effect::Destroys => {
                if was.is_some() {
                    self.note_before(&path, effect, was.as_ref());
                }
                Effect::Arrives(source)
            }
            _ => effect,
        };
        self.note_before(&path, effect, was.as_ref());
        self.flush();
        Some((path, was))
    }

    fn note_before(&mut self, path: &Path, effect: Effect, was: Option<&Snapshot>) {
        self.note(&Event::Before { path: path.to_owned(), effect, was: was.cloned() });
        let had = was.and_then(|_| Extended::of(path).ok()).filter(|had| !had.0.is_empty());
        had.into_iter().for_each(|had| self.note(&Event::Had(had)));
    }

    fn after(&mut self, host: &Host, path: &Path, was: Option<Snapshot>, made: &io::Result<Option<Metadata>>) {
        let now = match made {
            Ok(Some(left)) => Snapshot::of(host, path, left).map(Some),
            _ => Snapshot::take(host, path),
        };
        match now {
            Ok(now) if made.is_err() && now == was => return self.write(&Event::Cancelled),
            Ok(Some(now)) => self.write(&Event::After(now)),
            Ok(None) | Err(_) => {}
        }
        self.has_changed = true;
    }

    /// Keeps all that is in a folder, deepest first, as if each were removed in its turn.
    fn keep_contents(&mut self, host: &Host, folder: &Path) -> Effect {
        let Ok(contents) = host.walk(folder) else { return Effect::Destroys };
        let size = contents.iter().map(|(_, found)| if found.is_file() { found.size + BLOCK } else { BLOCK }).sum();
        if !self.has_room(size) {
            return Effect::Destroys;
        }
        for (path, found) in contents.into_iter().rev() {
            let Ok(was) = Snapshot::of(host, &path, &found) else { continue };
            let effect = self.keep(&path, Some(&was));
            self.note_before(&path, effect, Some(&was));
        }
        Effect::Replaces(String::new())
    }

    /// Copies what is at the path, if it is a file.
    fn keep(&mut self, path: &Path, was: Option<&Snapshot>) -> Effect {
        let Some(was) = was.filter(|was| was.kind == FileKind::File) else { return Effect::Replaces(String::new()) };
        self.copies += 1;
        let name = format!("{}-{}", self.process, self.copies);
        let (copy, size) = (self.folder.join(&name), was.size.next_multiple_of(BLOCK));
        let make = || {
            let flags = (rustix::fs::OFlags::NOFOLLOW | rustix::fs::OFlags::NONBLOCK).bits() as i32;
            let mut original = OpenOptions::new().read(true).custom_flags(flags).open(path)?;
            io::copy(&mut original, &mut OpenOptions::new().write(true).create_new(true).mode(0o600).open(&copy)?)
        };
        if self.has_room(size) && make().is_ok_and(|copied| copied == was.size) {
            self.room -= size;
            return Effect::Replaces(name);
        }
        _ = fs::remove_file(copy);
        Effect::Destroys
    }

    /// Half of the disk's free space is left to the run itself.
    fn has_room(&mut self, size: u64) -> bool {
        self.flush();
        let free = rustix::fs::statvfs(&self.folder).map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        matches!(self.log, Some(Ok(_))) && size <= self.room.min(free / 2)
    }

    fn note(&mut self, event: &Event) {
        event.write(self.process, &mut self.pending);
    }

    fn write(&mut self, event: &Event) {
        self.note(event);
        self.flush();
    }

    fn flush(&mut self) {
        let written = match &mut self.log {
            Some(Ok(log)) => log.write_all(&self.pending),
            Some(Err(_)) => Ok(()),
            None => self.open().and_then(|mut log| log.write_all(&self.pending).map(|()| self.log = Some(Ok(log)))),
        };
        self.pending.clear();
        if let Err(cause) = written {
            ::log::warn!("The rest of this run cannot be undone: {}", crate::failure("write", &self.folder, &cause));
            self.log = Some(Err(cause));
        }
    }

    /// One job may make several runs, and each after the first gets a number.
    fn open(&mut self) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.journal.folder())?;
        let first = self.folder.clone();
        for number in 2.. {
            match DirBuilder::new().mode(0o700).create(&self.folder) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    self.folder = first.with_extension(number.to_string());
                }
                made => {
                    made?;
                    break;
                }
            }
        }
        OpenOptions::new().append(true).create_new(true).mode(0o600).open(self.folder.join(LOG))
    }
}
