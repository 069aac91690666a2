//! Recording a run as it goes. Trouble with the journal never stops the run: the run may be what clears a full disk.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use natron_data::Result;
use natron_data::digest::Algorithm;

use super::log::{Effect, Event, HEADER, Snapshot};
use super::retention::DISK_SHARE;
use super::store::{RunDirectory, Tag, disk_space};
use super::{BLOCK, Journal, Run, SMALL_FILE, boot_id};
use crate::files::{Change, Extended, sync_directory};
use crate::{FileKind, Host, Metadata, failure};

/// A write to one of these is an order to the kernel.
const KERNEL: [&str; 2] = ["/proc", "/sys"];
/// On a disk that is nine tenths full, a removal is there to free space, and a run keeps only this much of them.
const REMOVED_FROM_FULL_DISK: u64 = 1 << 20;

pub(super) struct Recorder {
    journal: Journal,
    job: String,
    process: u32,
    log: Log,
    /// The events that have not been written yet.
    pending: Vec<u8>,
    /// How many bytes of copies the run may still keep, and how many of those may be of files that it removes.
    room: u64,
    room_for_removed: u64,
    copies: u32,
    /// For each step under way, one inside another: the host's counts of commands and of writes when it began.
    steps: Vec<(u64, u64)>,
    has_changed: bool,
    is_undo: bool,
}

struct SharedCopy {
    name: String,
    file: File,
    length: u64,
}

enum Log {
    /// Nothing has changed yet.
    Unopened,
    Open(File, RunDirectory),
    /// The journal is off, or could not be written.
    Unavailable,
}

/// Marking a run and its steps. Outside a run, these do nothing.
impl Host {
    /// Records changes until [`Host::end_run`]. False if a run is under way already, which then takes in this one.
    pub fn begin_run(&self, journal: &Journal, job: &str, title: &str, undoes: Option<&str>) -> bool {
        if self.recording.recorder.borrow().is_some() || self.is_preview() {
            return false;
        }
        let mut recorder = Recorder {
            journal: journal.clone(),
            job: job.to_owned(),
            process: std::process::id(),
            log: if journal.max_size > 0 { Log::Unopened } else { Log::Unavailable },
            pending: HEADER.into(),
            room: 0,
            room_for_removed: 0,
            copies: 0,
            steps: Vec::new(),
            // That a run was undone is worth keeping, even if none of it could be.
            has_changed: undoes.is_some(),
            is_undo: undoes.is_some(),
        };
        let undoes = undoes.unwrap_or_default().to_owned();
        recorder.note(&Event::Began { time: SystemTime::now(), title: title.to_owned(), undoes });
        if let Some(id) = boot_id() {
            recorder.note(&Event::Boot(id));
        }
        self.recording.recorder.replace(Some(recorder));
        true
    }

    /// Ends the record, and waits until the run's changes are on disk.
    pub fn end_run(&self, succeeded: bool) -> Result<()> {
        let Some(recorder) = self.recording.recorder.take() else { return Ok(()) };
        let journal = recorder.journal.clone();
        if recorder.end(succeeded) {
            self.will_change_in(&journal.cachedir);
        }
        journal.prune();
        self.sync()
    }

    /// Says that a state starts to make its changes. `tag` is what other states' reactions call it.
    pub fn begin_step(&self, id: &str, function: &str, tag: &str) {
        self.record(|recorder| {
            recorder.process = std::process::id();
            recorder.steps.push((self.generation(), self.writes()));
            recorder.note(&Event::Step { id: id.to_owned(), function: function.to_owned(), tag: tag.to_owned() });
        });
    }

    pub fn end_step(&self, changed: bool) {
        self.apply_labels();
        self.drop_barrier();
        self.record(|recorder| {
            let Some((commands, writes)) = recorder.steps.pop() else { return };
            if changed && (commands != self.generation() || writes == self.writes()) {
                self.expect_changes_anywhere();
            }
            recorder.has_changed |= changed;
            recorder.note(&Event::Reported(changed));
        });
    }

    /// Keeps a state that reacts to the run's changes, for `undo`. The journal does not look inside it.
    pub fn note_reaction(&self, packed: Vec<u8>) {
        self.record(|recorder| recorder.note(&Event::Reaction(packed)));
    }

    /// Writes what is pending. A process that shares the log through a fork needs this before the fork, and before it
    /// ends.
    pub fn flush_journal(&self) {
        self.record(Recorder::flush);
    }

    /// Notes that the running step does what no copy of a file can reverse.
    pub(crate) fn note_action(&self) {
        self.record(|recorder| {
            if !recorder.steps.is_empty() {
                recorder.write(&Event::Acts);
            }
        });
    }

    fn record(&self, record: impl FnOnce(&mut Recorder)) {
        if let Some(recorder) = self.recording.recorder.borrow_mut().as_mut() {
            record(recorder);
        }
    }

    /// Makes a change with `make`, and records it. That is told whether the path was just seen to have nothing,
    /// and may say what it left there.
    pub(crate) fn journaled(
        &self,
        path: &Path,
        change: Change<'_>,
        make: impl Fn(Change<'_>, bool) -> io::Result<Option<Metadata>>,
    ) -> io::Result<()> {
        let mut watched = None;
        self.record(|recorder| watched = recorder.before(self, path, &change));
        let is_vacant = matches!(watched, Some((_, None)));
        let again = change.repeat();
        let mut made = make(change, is_vacant);
        if let Some(again) = again.filter(|_| made.as_ref().is_err_and(is_out_of_space)) {
            let mut has_room = false;
            self.record(|recorder| has_room = recorder.give_way());
            if has_room {
                made = make(again, is_vacant);
            }
        }
        if let Some((path, was)) = watched {
            self.record(|recorder| recorder.after(self, &path, was, &made));
        }
        made.map(drop)
    }
}

fn is_out_of_space(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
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
        if matches!(self.log, Log::Unavailable) {
            self.has_changed = true;
            return None;
        }
        let was = Snapshot::take(host, &path).ok()?;
        let is_special = was.as_ref().is_some_and(|was| !matches!(was.kind, FileKind::File | FileKind::Symlink));
        if KERNEL.iter().any(|kernel| path.starts_with(kernel)) || (is_special && matches!(change, Change::Write(..))) {
            self.write(&Event::Acts);
            return None;
        }
        let effect = match (change, &was) {
            (Change::Attributes(_) | Change::Times { .. }, _) => Effect::Attributes,
            (Change::RemoveTree, Some(was)) if was.kind == FileKind::Dir => self.keep_contents(host, &path),
            (_, was) => self.keep(&path, was.as_ref(), matches!(change, Change::Remove | Change::RemoveTree)),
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
        if let Some(had) = was.and_then(|_| Extended::of(path).ok()).filter(|had| !had.0.is_empty()) {
            self.note(&Event::Had(had));
        }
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

    /// Keeps all that is in a directory, deepest first, as if each were removed in its turn.
    fn keep_contents(&mut self, host: &Host, directory: &Path) -> Effect {
        let Ok(contents) = host.walk(directory) else { return Effect::Destroys };
        let size = contents.iter().map(|(_, found)| if found.is_file() { found.size + BLOCK } else { BLOCK }).sum();
        if !self.has_room(size, true) {
            return Effect::Destroys;
        }
        let mut shared = None;
        for (path, found) in contents.into_iter().rev() {
            let Ok(was) = Snapshot::of(host, &path, &found) else { continue };
            let effect = match found.is_file() && found.size <= SMALL_FILE {
                true => self.keep_small(&path, found.size, &mut shared).map_or(Effect::Destroys, Effect::Replaces),
                false => self.keep(&path, Some(&was), true),
            };
            self.note_before(&path, effect, Some(&was));
        }
        Effect::Replaces(String::new())
    }

    /// Adds a file that is being removed to a shared copy, and returns the name of its part.
    fn keep_small(&mut self, path: &Path, size: u64, shared: &mut Option<SharedCopy>) -> Option<String> {
        let Log::Open(_, run) = &self.log else { return None };
        let room = self.room.checked_sub(size)?;
        if shared.is_none() {
            self.copies += 1;
            let name = format!("{}-{}", self.process, self.copies);
            *shared = Some(SharedCopy { file: create_copy(&run.0.join(&name)).ok()?, name, length: 0 });
        }
        let shared = shared.as_mut()?;
        // One byte more shows whether it has grown.
        let mut content = Vec::with_capacity(size as usize + 1);
        open_original(path).ok()?.take(size + 1).read_to_end(&mut content).ok().filter(|read| *read as u64 == size)?;
        shared.file.write_all_at(&content, shared.length).ok()?;
        let name = format!("{}@{}", shared.name, shared.length);
        shared.length += size;
        (self.room, self.room_for_removed) = (room, self.room_for_removed.saturating_sub(size));
        self.note(&Event::Kept { copy: name.clone(), digest: Algorithm::Sha256.hex(&content) });
        Some(name)
    }

    /// Copies what is at the path, if it is a file.
    fn keep(&mut self, path: &Path, was: Option<&Snapshot>, is_removed: bool) -> Effect {
        let Some(was) = was.filter(|was| was.kind == FileKind::File) else { return Effect::Replaces(String::new()) };
        let size = was.size.next_multiple_of(BLOCK);
        let has_room = self.has_room(size, is_removed);
        let (Log::Open(_, run), true) = (&self.log, has_room) else { return Effect::Destroys };
        self.copies += 1;
        let name = format!("{}-{}", self.process, self.copies);
        let copy = run.0.join(&name);
        match copy_file(path, &copy) {
            Ok((copied, digest)) if copied == was.size => {
                self.room -= size;
                if is_removed {
                    self.room_for_removed -= size;
                }
                self.note(&Event::Kept { copy: name.clone(), digest });
                Effect::Replaces(name)
            }
            _ => {
                _ = fs::remove_file(copy);
                Effect::Destroys
            }
        }
    }

    fn has_room(&mut self, size: u64, is_removed: bool) -> bool {
        self.flush();
        let Log::Open(_, run) = &self.log else { return false };
        // The run may have filled the disk since it began.
        let room = self.room.min(disk_space(&run.0).0 / DISK_SHARE);
        size <= if is_removed { room.min(self.room_for_removed) } else { room }
    }

    /// Frees what the journal can, and keeps no more copies. Returns whether that was anything.
    fn give_way(&mut self) -> bool {
        // The copies are what it is restoring.
        if self.is_undo {
            return false;
        }
        self.room = 0;
        let had_copies = self.journal.drop_copies();
        if had_copies {
            tracing::warn!("The disk is full, so the copies of files that `undo` needs have been dropped");
        }
        had_copies
    }

    fn note(&mut self, event: &Event) {
        if !matches!(self.log, Log::Unavailable) {
            event.write(self.process, &mut self.pending);
        }
    }

    fn write(&mut self, event: &Event) {
        self.note(event);
        self.flush();
    }

    fn flush(&mut self) {
        let mut written = self.try_flush();
        if written.as_ref().is_err_and(is_out_of_space) && self.give_way() {
            written = self.try_flush();
        }
        if let Err(cause) = written {
            tracing::warn!("This run cannot be undone: {}", failure("write", &self.journal.directory(), &cause));
            self.abandon();
        }
    }

    fn try_flush(&mut self) -> io::Result<()> {
        if matches!(self.log, Log::Unopened) {
            self.open()?;
        }
        let Log::Open(log, _) = &mut self.log else { return Ok(()) };
        // A write that fails half way is taken up again where it stopped.
        while !self.pending.is_empty() {
            let written = log.write(&self.pending)?;
            self.pending.drain(..written);
        }
        Ok(())
    }

    /// Leaves nothing that `undo` could take for a whole record of this run, or for the latest run in its place.
    fn abandon(&mut self) {
        self.pending.clear();
        match std::mem::replace(&mut self.log, Log::Unavailable) {
            Log::Open(log, run) => {
                _ = log.set_len(0);
                run.trim_to(0);
            }
            _ => {
                for (_, run) in self.journal.list().unwrap_or_default() {
                    _ = self.journal.forget(&run);
                }
            }
        }
    }

    fn open(&mut self) -> io::Result<()> {
        let earlier = self.journal.prune_and_list()?;
        let run = self.journal.add(&self.job, earlier.last())?;
        let log = OpenOptions::new().append(true).create_new(true).mode(0o600).open(run.log());
        let log = log.inspect_err(|_| _ = fs::remove_dir_all(&run.0))?;
        let (free, whole) = disk_space(&run.0);
        self.log = Log::Open(log, run);
        self.room = self.journal.max_size.min(free / DISK_SHARE);
        self.room_for_removed = if free < whole / 10 { REMOVED_FROM_FULL_DISK } else { self.room };
        // If a power cut kept a change and lost this, `undo` would take the run before for the latest.
        if earlier.is_empty() {
            sync_directory(&self.journal.cachedir)?;
        }
        sync_directory(&self.journal.directory())
    }

    /// Returns whether the run has a record.
    fn end(mut self, succeeded: bool) -> bool {
        if self.has_changed || matches!(self.log, Log::Open(..)) {
            self.write(&Event::Ended(succeeded));
        }
        let Log::Open(_, run) = self.log else {
            if self.has_changed {
                self.journal.note_forgotten(&self.job);
            }
            return false;
        };
        // A command may have run to no effect, or a `parallel` state may have made the only change.
        if !self.has_changed && Run::read(&run).is_ok_and(|run| run.is_empty()) {
            _ = fs::remove_dir_all(&run.0);
            return false;
        }
        run.measure();
        if let Ok(log) = fs::read(run.log()) {
            _ = run.set_tag(Tag::Digest, Algorithm::Sha256.hex(&log));
        }
        true
    }
}

/// Returns the size of the copy, and its SHA-256.
fn copy_file(from: &Path, to: &Path) -> io::Result<(u64, String)> {
    let (mut original, mut copy) = (open_original(from)?, create_copy(to)?);
    let size = io::copy(&mut original, &mut copy)?;
    copy.rewind()?;
    Ok((size, Algorithm::Sha256.hex_of(&mut copy)?))
}

fn open_original(path: &Path) -> io::Result<File> {
    let flags = (rustix::fs::OFlags::NOFOLLOW | rustix::fs::OFlags::NONBLOCK).bits() as i32;
    OpenOptions::new().read(true).custom_flags(flags).open(path)
}

fn create_copy(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path)
}
