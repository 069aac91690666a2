//! The journal: what each run changed, and what was there before, so that the run can be undone.
//!
//! A run has a folder, made at its first change, with a log and a copy of each file that it replaced or removed. What
//! was at a path is logged before the path changes, so a run that is killed can be undone as far as it came.

mod log;
mod read;
mod record;
mod undo;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use self::read::{Difference, Run, Step};
pub(crate) use self::record::Recorder;
pub use self::undo::Undone;

const LOG: &str = "log";
/// Finding the oldest runs means listing them all, so their number is bounded too.
const MAX_RUNS: usize = 500;
/// What a file costs on disk, at least.
const BLOCK: u64 = 4096;

/// Where a machine's runs are kept, and how many.
#[derive(Clone, Debug)]
pub struct Journal {
    /// The runs are in a folder of their own here. What else is written here is not recorded.
    pub cachedir: PathBuf,
    /// In bytes, for all runs together.
    pub max_size: u64,
    pub max_age: Duration,
}

impl Journal {
    fn folder(&self) -> PathBuf {
        self.cachedir.join("history")
    }

    /// Removes the oldest runs until the rest are within the bounds.
    fn prune(&self) {
        let entries = std::fs::read_dir(self.folder()).into_iter().flatten().flatten();
        let mut runs: Vec<_> = entries.map(|entry| (last_written(&entry.path()), entry.path())).collect();
        runs.sort_unstable();
        let mut size = 0;
        for (newer, (written, folder)) in runs.iter().rev().enumerate() {
            size += size_of_run(folder);
            let is_old = written.elapsed().is_ok_and(|age| age > self.max_age);
            if newer > 0 && (newer >= MAX_RUNS || size > self.max_size || is_old) {
                _ = std::fs::remove_dir_all(folder);
            }
        }
    }
}

fn last_written(run: &Path) -> SystemTime {
    let log = run.join(LOG).metadata().or_else(|_| run.metadata());
    log.and_then(|log| log.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
}

fn size_of_run(run: &Path) -> u64 {
    let files = std::fs::read_dir(run).into_iter().flatten().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len().next_multiple_of(BLOCK)).sum()
}
