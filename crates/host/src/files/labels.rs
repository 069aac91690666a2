//! Giving new files the SELinux labels that the policy has for their paths.
//!
//! The kernel labels a new file after its directory, and a file that is moved keeps its label. The policy goes by the
//! whole path, so `restorecon` is run on each. A file that replaces another keeps that one's label. Starting
//! `restorecon` is slow, so the paths wait until their state ends or a command runs. Where SELinux is off, it does
//! nothing.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Change;
use crate::{Command, Host};

/// Even at the longest that a path can be, this many fit on a command line.
const BATCH: usize = 256;

#[derive(Default)]
pub(super) struct Unlabeled {
    paths: BTreeSet<PathBuf>,
    /// With all that they hold.
    trees: BTreeSet<PathBuf>,
    /// Whether there was a `restorecon`, at a [`Host::generation`].
    has_program: Option<(u64, bool)>,
    /// Whether SELinux is off, which only a reboot changes.
    is_off: Option<bool>,
}

impl Host {
    /// Has a path get the policy's label, for one that another program made or that must not keep its old label.
    pub fn label(&self, path: &Path) {
        if self.can_label() {
            self.disks.unlabeled.borrow_mut().paths.insert(path.to_owned());
        }
    }

    /// Labels the paths that are waiting.
    pub fn apply_labels(&self) {
        let paths = std::mem::take(&mut self.disks.unlabeled.borrow_mut().paths);
        let trees = std::mem::take(&mut self.disks.unlabeled.borrow_mut().trees);
        for (options, paths) in [(&["-i"][..], paths), (&["-i", "-R"], trees)] {
            for batch in Vec::from_iter(paths).chunks(BATCH) {
                let command = Command::new("restorecon").args(options).arg("--").args(batch);
                if let Err(error) = self.without_runas(|| self.probe(&command)).and_then(|output| output.check()) {
                    tracing::warn!("New files may lack their SELinux labels: {error}");
                }
            }
        }
    }

    /// Call before a change is made.
    pub(super) fn will_need_label(&self, path: &Path, change: &Change<'_>) {
        match change {
            Change::MakeDir(_) | Change::MakeNode(..) | Change::Symlink(_) => self.label(path),
            Change::Write(..) if self.can_label() && !fs::symlink_metadata(path).is_ok_and(|old| !old.is_symlink()) => {
                self.label(path)
            }
            Change::RenameTo(to) if self.can_label() => {
                _ = self.disks.unlabeled.borrow_mut().trees.insert(to.to_path_buf())
            }
            // A hard link shares its label with the file's other names.
            _ => {}
        }
    }

    /// Says that a new path has been given the label that it should have.
    pub(crate) fn keep_label(&self, path: &Path) {
        self.disks.unlabeled.borrow_mut().paths.remove(path);
    }

    fn can_label(&self) -> bool {
        if self.is_preview() {
            return false;
        }
        let known =
            self.disks.unlabeled.borrow().has_program.filter(|(generation, _)| *generation == self.generation());
        let has_program = known.map_or_else(|| self.which("restorecon").is_some(), |(_, has_program)| has_program);
        self.disks.unlabeled.borrow_mut().has_program = Some((self.generation(), has_program));
        has_program && !self.is_selinux_off()
    }

    /// `restorecon` then does nothing, but would still be started for each state.
    fn is_selinux_off(&self) -> bool {
        let known = self.disks.unlabeled.borrow().is_off;
        let ask = || self.without_runas(|| self.probe(&Command::new("selinuxenabled")));
        let is_off = known.unwrap_or_else(|| ask().is_ok_and(|answer| answer.code == 1));
        self.disks.unlabeled.borrow_mut().is_off = Some(is_off);
        is_off
    }
}
