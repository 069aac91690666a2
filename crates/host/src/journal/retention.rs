//! Keeping the journal within its age, its size and its share of the disk.
//!
//! Runs are always dropped oldest first. A gap would make `undo` step over a run without knowing it.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use natron_data::Result;

use super::store::{RunDirectory, Tag, disk_space};
use super::{BLOCK, Journal, job_of};
use crate::failure;

/// Each run looks at all the others, so their number is bounded too.
const MAX_RUNS: usize = 500;
/// The copies take no more than one part in this many of the space that would be free without them.
pub(super) const DISK_SHARE: u64 = 20;
/// Past this many bytes, the older half of the list of forgotten runs goes.
const MAX_FORGOTTEN_SIZE: u64 = 1 << 20;

impl Journal {
    /// Drops what is past a limit.
    pub fn prune(&self) {
        if let Err(cause) = self.prune_and_list() {
            tracing::warn!("{}", failure("tidy", &self.directory(), &cause));
        }
    }

    /// Returns the runs that are left, oldest first.
    pub(super) fn prune_and_list(&self) -> io::Result<Vec<RunDirectory>> {
        let mut runs = self.list_and_number()?;
        let mut kept = Vec::new();
        let mut room = self.max_size;
        while let Some(run) = runs.last().filter(|_| kept.len() < MAX_RUNS && room > 0) {
            let log = run.log().metadata().or_else(|_| run.0.metadata())?;
            let is_old = log.modified()?.elapsed().is_ok_and(|age| age > self.max_age);
            let Some(left) = room.checked_sub(log.len().next_multiple_of(BLOCK)).filter(|_| !is_old) else { break };
            let mut size = run.number(Tag::Size).unwrap_or_else(|| run.measure());
            // Part of the latest run is better than no run at all.
            if size > left && kept.is_empty() {
                size = run.trim_to(left);
            }
            let Some(left) = left.checked_sub(size) else { break };
            room = left;
            kept.extend(runs.pop().map(|run| (run, size)));
        }
        for run in &runs {
            self.forget(run)?;
        }
        let all_copies: u64 = kept.iter().map(|(_, size)| size).sum();
        if all_copies > 0 {
            let mut share = disk_space(&self.directory()).0.saturating_add(all_copies) / DISK_SHARE;
            for (run, size) in &kept {
                share = share.saturating_sub(if *size > share { run.trim_to(share) } else { *size });
            }
        }
        Ok(kept.into_iter().rev().map(|(run, _)| run).collect())
    }

    /// Drops every copy, for a run that needs the room. Returns whether there were any.
    pub(super) fn drop_copies(&self) -> bool {
        let mut had_any = false;
        for (_, run) in self.list().unwrap_or_default() {
            had_any |= !run.copies().is_empty();
            run.trim_to(0);
        }
        had_any
    }

    pub(super) fn forget(&self, run: &RunDirectory) -> io::Result<()> {
        match fs::remove_dir_all(&run.0) {
            // Another process has just done the same.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            removed => removed?,
        }
        self.note_forgotten(&run.id());
        Ok(())
    }

    /// The ids of the jobs that changed something, and have no record. Each has a line.
    fn forgotten_list(&self) -> PathBuf {
        self.cachedir.join("history.forgotten")
    }

    pub(super) fn note_forgotten(&self, run: &str) {
        let path = self.forgotten_list();
        let add = || {
            let mut list = OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
            list.write_all(format!("{}\n", job_of(run)).as_bytes())?;
            if list.metadata()?.len() > MAX_FORGOTTEN_SIZE {
                let ids = fs::read(&path)?;
                fs::write(&path, &ids[ids.len() / 2..])?;
            }
            Ok(())
        };
        if let Err(cause) = add() {
            tracing::warn!("{}", failure("write", &path, &cause));
        }
    }

    /// Whether a job is known to have changed something of which no record is left.
    pub fn has_forgotten(&self, job: &str) -> Result<bool> {
        match fs::read(self.forgotten_list()) {
            Ok(ids) => Ok(ids.split(|byte| *byte == b'\n').any(|id| id == job.as_bytes())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(failure("read", &self.forgotten_list(), &error)),
        }
    }
}
