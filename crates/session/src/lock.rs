//! Keeps two state runs on one machine from overlapping.
//!
//! The lock is an `flock`, so the kernel lets go of it when its holder dies, and it can never go stale.

use std::cell::Cell;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use natron_data::{Diagnostic, Result, error};

pub(crate) struct RunLock {
    path: PathBuf,
    is_held: Cell<bool>,
}

pub(crate) struct LockGuard<'a> {
    file: File,
    is_held: &'a Cell<bool>,
    /// A lock that tells other runs to wait for this one, and not to fail.
    brief: Option<File>,
}

impl Drop for LockGuard<'_> {
    fn drop(&mut self) {
        // The text says who holds the lock. It is only ever shown, so failing to clear it is harmless.
        self.file.set_len(0).ok();
        // Closing alone would leave it with a child that another thread has forked, until that runs its program.
        self.file.unlock().ok();
        self.is_held.set(false);
    }
}

pub(crate) enum Turn<'a> {
    /// There is no lock to hold if this job has it already, as when a state calls `state.apply`.
    Ours(Option<LockGuard<'a>>),
    /// A sentence about the run that has it.
    Taken(String),
}

impl RunLock {
    pub fn new(cachedir: &Path) -> Self {
        Self { path: cachedir.join("state.lock"), is_held: Cell::new(false) }
    }

    pub fn take_turn(&self, function: &str, wait: bool) -> Result<Turn<'_>> {
        if self.is_held.get() {
            return Ok(Turn::Ours(None));
        }
        let path = &self.path;
        let failure = |cause| lock_failure(path, &cause);
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) if self.is_taken_briefly() => file.lock().map_err(failure)?,
            Err(TryLockError::WouldBlock) if wait => {
                tracing::warn!("Waiting for another state run. {}", holder(path));
                file.lock().map_err(failure)?;
            }
            Err(TryLockError::WouldBlock) => return Ok(Turn::Taken(holder(path))),
            Err(TryLockError::Error(cause)) => return Err(failure(cause)),
        }
        Ok(Turn::Ours(Some(self.guard(file, function))))
    }

    pub fn wait_for_turn(&self, function: &str) -> Result<Option<LockGuard<'_>>> {
        if self.is_held.get() {
            return Ok(None);
        }
        let file = open(&self.path)?;
        file.lock().map_err(|cause| lock_failure(&self.path, &cause))?;
        Ok(Some(self.guard(file, function)))
    }

    /// As [`RunLock::wait_for_turn`], for work that a user does not expect, and that must not make their run fail.
    pub fn take_briefly(&self, function: &str) -> Result<Option<LockGuard<'_>>> {
        let mut guard = self.wait_for_turn(function)?;
        if let Some(guard) = &mut guard {
            guard.brief = Some(open(&self.path.with_extension("brief"))?).filter(|file| file.lock().is_ok());
        }
        Ok(guard)
    }

    fn is_taken_briefly(&self) -> bool {
        File::open(self.path.with_extension("brief")).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    fn guard(&self, mut file: File, function: &str) -> LockGuard<'_> {
        let (pid, now) = (std::process::id(), crate::clock::now().strftime("%Y, %b %d %H:%M:%S"));
        let about = format!("The function \"{function}\" is running as PID {pid} and was started at {now}");
        // A full disk must not stop the run that may be about to clear it.
        file.set_len(0).and_then(|()| file.write_all(about.as_bytes())).ok();
        self.is_held.set(true);
        LockGuard { file, is_held: &self.is_held, brief: None }
    }

    /// For one who asks often. Trying the lock of a run that is just starting would have that run refused.
    pub fn is_surely_taken(&self) -> bool {
        self.path.metadata().is_ok_and(|file| file.len() > 0) && self.other_run().is_some()
    }

    /// A sentence about another state run, if there is one.
    pub fn other_run(&self) -> Option<String> {
        let path = &self.path;
        let is_taken = !self.is_held.get() && File::open(path).is_ok_and(|file| file.try_lock_shared().is_err());
        is_taken.then(|| holder(path))
    }
}

fn open(path: &Path) -> Result<File> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| OpenOptions::new().append(true).create(true).mode(0o600).open(path))
        .map_err(|cause| lock_failure(path, &cause))
}

fn holder(path: &Path) -> String {
    fs::read_to_string(path)
        .ok()
        .filter(|about| !about.is_empty())
        .unwrap_or_else(|| "Another state function is running".into())
}

fn lock_failure(path: &Path, cause: &io::Error) -> Diagnostic {
    let problem = error!("cannot lock {}: {cause}", path.display());
    match cause.kind() {
        io::ErrorKind::PermissionDenied => problem.hint("run as root, or set `root_dir` to a directory of your own"),
        _ => problem,
    }
}
