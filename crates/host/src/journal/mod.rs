//! The journal: what each run changed, and what was there before, so that the run can be undone.
//!
//! A run has a directory, made at its first change, with a log and a copy of each file that it replaced or removed.
//! The small files of a removed directory share one copy, as making a file costs more than all the rest of a removal.
//! What was at a path is logged before the path changes, so a run that is killed can be undone as far as it came.

mod log;
mod read;
mod record;
mod retention;
mod store;
mod summary;
mod undo;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::time::Duration;

pub use self::read::{Run, Step};
use self::record::Recorder;
pub use self::summary::Difference;
pub use self::undo::Undone;

/// What a file costs on disk, at least.
const BLOCK: u64 = 4096;
/// The largest that shares a copy with others.
const SMALL_FILE: u64 = 64 << 10;

/// Where a machine's runs are kept, and how many.
#[derive(Clone, Debug)]
pub struct Journal {
    /// The runs are in a directory of their own here. What else is written here is not recorded.
    pub cachedir: PathBuf,
    /// In bytes, for all runs together. Zero turns the journal off.
    pub max_size: u64,
    pub max_age: Duration,
}

impl Journal {
    fn directory(&self) -> PathBuf {
        self.cachedir.join("history")
    }
}

/// Changes at each boot.
fn boot_id() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(|id| id.trim().to_owned())
}

/// One job may make several runs. Each after the first has a number after the job's id.
fn job_of(run: &str) -> &str {
    run.split_once('.').map_or(run, |(job, _)| job)
}

/// A job's hold on the journal.
#[derive(Default)]
pub(crate) struct Recording {
    /// The run being recorded.
    recorder: RefCell<Option<Recorder>>,
    is_suspended: Cell<bool>,
}

impl Recording {
    /// Whether what is written now is a cache or the like, and no part of what states manage.
    pub fn is_suspended(&self) -> bool {
        self.is_suspended.get()
    }

    /// Runs `body` with nothing recorded.
    pub fn suspended<T>(&self, body: impl FnOnce() -> T) -> T {
        let recorder = self.recorder.take();
        let was_suspended = self.is_suspended.replace(true);
        crate::restoring(body, || {
            self.recorder.replace(recorder);
            self.is_suspended.set(was_suspended);
        })
    }
}
