//! Operations that a preview treats in a way of its own, so that no state has to ask whether this is one.

use std::io::Write;
use std::path::Path;

use natron_data::{Result, bail};

use crate::{Command, Host, failure};

impl Host {
    /// Runs a command that changes the machine, and fails if it does. A preview passes over it, so tell that what
    /// would come of it with [`Host::foresee`], [`Host::foresee_file`] or [`Host::doubt`].
    pub fn perform(&self, command: &Command) -> Result<()> {
        self.side_effect(|| self.run(command)?.check().map(drop))
    }

    /// As [`Host::perform`], with a stand-in that a preview calls in the command's place. It records what would come of
    /// the command, or fails where the command would.
    pub fn perform_or_foresee(&self, command: &Command, foresee: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.passes_over() { foresee() } else { self.perform(command) }
    }

    /// Does something that a preview can neither hold nor take back, such as telling a daemon. A preview passes over it.
    pub fn side_effect(&self, effect: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.passes_over() { Ok(()) } else { effect() }
    }

    /// Does what goes with a write and needs the real file, such as checking or labelling it. A preview passes over it.
    pub fn with_real_file(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.is_preview() { Ok(()) } else { work() }
    }

    /// Makes changes in memory and then forgets them, to learn whether they would succeed before any is really made.
    pub fn try_out<T>(&self, changes: impl FnOnce() -> T) -> T {
        self.begin_preview();
        let result = changes();
        self.end_preview();
        result
    }

    /// Records what a command would leave in a file. Outside a preview it does nothing.
    pub fn foresee_file(&self, path: impl AsRef<Path>, content: &[u8]) -> Result<()> {
        if self.passes_over() { self.write(path, content) } else { Ok(()) }
    }

    /// Whether another program would find at a path what this job does. It may not, once a preview has written there.
    pub fn is_on_disk(&self, path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        let is_faked = self.fake.as_ref().is_some_and(|fake| !path.starts_with(&fake.real_directory));
        let version = || self.stat(path).ok().flatten().map(|file| (file.identity, file.modified, file.size));
        !is_faked && (!self.is_preview() || version() == self.on_real_machine(version))
    }

    /// Adds to the end of a file in place, for one too large to replace each time. It is not atomic, and undo does not
    /// take it back. A preview refuses it.
    pub fn append(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        if self.is_preview() {
            bail!("a preview cannot add to {}", path.display());
        }
        if self.fake.is_some() {
            let old = if self.exists(path) { self.read(path)? } else { Vec::new() };
            return self.write(path, &[&old, bytes].concat());
        }
        let file = std::fs::File::options().append(true).create(true).open(path);
        file.and_then(|mut file| file.write_all(bytes)).map_err(|cause| failure("write", path, &cause))
    }

    /// Gives a value to one of the kernel's files, which cannot be replaced as others are. Undo does not take it back.
    pub fn write_kernel_file(&self, path: &Path, text: &str) -> Result<()> {
        if self.passes_over() || self.fake.is_some() {
            return self.write(path, text.as_bytes());
        }
        let file = std::fs::File::options().write(true).truncate(true).open(path);
        self.forget();
        file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|cause| failure("write", path, &cause))
    }

    /// Whether this process may use a path as `access(2)` is asked to: a sum of 4 to read, 2 to write and 1 to run.
    pub fn may_access(&self, path: &Path, wanted: u32) -> bool {
        if self.is_on_disk(path) {
            return rustix::fs::access(path, rustix::fs::Access::from_bits_truncate(wanted)).is_ok();
        }
        let Ok(Some(file)) = self.stat(path) else { return false };
        let granted = match self.ids() {
            (0, _) => 6 | u32::from(file.is_dir() || file.mode & 0o111 != 0),
            (uid, _) if uid == file.uid => file.mode >> 6,
            (_, gid) if gid == file.gid => file.mode >> 3,
            _ => file.mode,
        };
        granted & wanted == wanted
    }
}
