//! The directories of the runs, and their order.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::log::Event;
use super::{BLOCK, Journal};

const LOG: &str = "log";

/// A fact about a run that is kept beside its log, as the target of a link. A link has no content to lose in a power
/// cut, takes no block on a full disk, and is read in one call.
#[derive(Clone, Copy)]
pub(super) enum Tag {
    /// Its place among the runs. The clock cannot give that, since it may be set back.
    Order,
    /// How many bytes its copies take.
    Size,
    /// The SHA-256 of its log, once it has ended.
    Digest,
    /// Copies have been dropped to make room.
    Trimmed,
}

impl Tag {
    fn name(self) -> &'static str {
        match self {
            Self::Order => "order",
            Self::Size => "size",
            Self::Digest => "digest",
            Self::Trimmed => "trimmed",
        }
    }
}

/// One run's directory.
#[derive(Clone, Debug)]
pub(super) struct RunDirectory(pub PathBuf);

impl RunDirectory {
    pub fn id(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn log(&self) -> PathBuf {
        self.0.join(LOG)
    }

    pub fn tag(&self, tag: Tag) -> Option<String> {
        fs::read_link(self.0.join(tag.name())).ok()?.into_os_string().into_string().ok()
    }

    pub fn number(&self, tag: Tag) -> Option<u64> {
        self.tag(tag)?.parse().ok()
    }

    pub fn set_tag(&self, tag: Tag, value: impl ToString) -> io::Result<()> {
        let link = self.0.join(tag.name());
        _ = fs::remove_file(&link);
        symlink(value.to_string(), link)
    }

    /// Each copy, with the room that it takes.
    pub fn copies(&self) -> Vec<(PathBuf, u64)> {
        let mut copies = Vec::new();
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            if let Ok(found) = entry.metadata()
                && found.is_file()
                && entry.file_name() != LOG
            {
                copies.push((entry.path(), found.len().next_multiple_of(BLOCK)));
            }
        }
        copies
    }

    /// Adds up the copies, and keeps the sum.
    pub fn measure(&self) -> u64 {
        let size = self.copies().iter().map(|(_, size)| size).sum();
        _ = self.set_tag(Tag::Size, size);
        size
    }

    /// Drops copies, the largest first, until the rest fit. Returns the room that those take.
    pub fn trim_to(&self, room: u64) -> u64 {
        let mut copies = self.copies();
        copies.sort_by_key(|(_, size)| *size);
        let mut size: u64 = copies.iter().map(|(_, size)| size).sum();
        if size > room {
            while let Some((copy, own)) = copies.pop().filter(|_| size > room) {
                _ = fs::remove_file(copy);
                size -= own;
            }
            _ = self.set_tag(Tag::Trimmed, "yes");
        }
        self.measure()
    }

    /// When it began, by the clock of that time.
    fn began(&self) -> Option<SystemTime> {
        let second_line = File::open(self.log()).ok().and_then(|log| BufReader::new(log).split(b'\n').nth(1)?.ok());
        match second_line.and_then(|line| Event::read(&line)) {
            Some((_, Event::Began { time, .. })) => Some(time),
            _ => self.0.metadata().and_then(|found| found.modified()).ok(),
        }
    }
}

impl Journal {
    /// The runs, oldest first, each with its number. Those that have none yet come last: the first format had no
    /// numbers, and a run may have died before it got its own.
    pub(super) fn list(&self) -> io::Result<Vec<(Option<u64>, RunDirectory)>> {
        let entries = match fs::read_dir(self.directory()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut runs = Vec::new();
        for entry in entries {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                let run = RunDirectory(entry.path());
                runs.push((run.number(Tag::Order), run));
            }
        }
        runs.sort_by_cached_key(|(order, run)| match order {
            Some(order) => (*order, None, run.id()),
            None => (u64::MAX, run.began(), run.id()),
        });
        Ok(runs)
    }

    /// As [`Journal::list`], and gives a number to each that lacks one.
    pub(super) fn list_and_number(&self) -> io::Result<Vec<RunDirectory>> {
        let mut latest = 0;
        let mut runs = Vec::new();
        for (order, run) in self.list()? {
            latest = order.unwrap_or(latest + 1);
            if order.is_none() {
                // Without its number it still comes last.
                _ = run.set_tag(Tag::Order, latest);
            }
            runs.push(run);
        }
        Ok(runs)
    }

    /// Makes the directory of a new run, which comes after `previous`.
    pub(super) fn add(&self, job: &str, previous: Option<&RunDirectory>) -> io::Result<RunDirectory> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.directory())?;
        let mut path = self.directory().join(job);
        for number in 2.. {
            match DirBuilder::new().mode(0o700).create(&path) {
                Ok(()) => break,
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    path = self.directory().join(format!("{job}.{number}"));
                }
                Err(error) => return Err(error),
            }
        }
        let run = RunDirectory(path);
        match previous.map(|previous| previous.number(Tag::Order)) {
            None => run.set_tag(Tag::Order, 1)?,
            Some(Some(order)) => run.set_tag(Tag::Order, order + 1)?,
            // A number would put it before the run that could not be given one.
            Some(None) => {}
        }
        Ok(run)
    }
}

/// The free and the whole space of the disk that holds a path, in bytes.
pub(super) fn disk_space(path: &Path) -> (u64, u64) {
    let Ok(disk) = rustix::fs::statvfs(path) else { return (0, 0) };
    // A file system with no limit, such as ramfs, says that it has no blocks.
    if disk.f_blocks == 0 {
        return (u64::MAX, u64::MAX);
    }
    (disk.f_bavail.saturating_mul(disk.f_frsize), disk.f_blocks.saturating_mul(disk.f_frsize))
}
