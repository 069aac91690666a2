//! What has to be done before a child's program starts: change its user, and drop the descriptors that we inherited.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Once;

use nix::libc;
use nix::unistd::{Gid, Uid, setgid, setgroups, setuid};

/// Keeps from programs the descriptors that came from whatever started Natron; ours all close on `exec` already. A service
/// that a command starts would hold for ever the lock of a `flock` around the run.
fn withhold_inherited_descriptors() {
    let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers = open.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok());
    for number in numbers.filter(|number| *number > 2) {
        // SAFETY: it only sets a descriptor's flags, and fails for one that has been closed.
        unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

/// Whom a command runs as.
pub(super) struct Account {
    pub gid: Gid,
    /// With all of that user's groups.
    pub user: Option<(Uid, Vec<Gid>)>,
}

impl Account {
    fn assume(&self) -> io::Result<()> {
        setgid(self.gid)?;
        if let Some((uid, groups)) = &self.user {
            setgroups(groups)?;
            setuid(*uid)?;
        }
        Ok(())
    }
}

/// Whether `program` is text with no `#!` line, which the kernel refuses to run.
fn is_bare_text(program: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    if program.is_file() {
        File::open(program)?.take(64).read_to_end(&mut start)?;
    }
    Ok(!start.is_empty() && !start.starts_with(b"#!") && !start.contains(&0))
}

pub(super) fn prepare(command: &mut Command, account: Option<Account>) -> io::Result<()> {
    static WITHHELD: Once = Once::new();
    WITHHELD.call_once(withhold_inherited_descriptors);
    // With nothing to run in the child, the standard library need not fork.
    let Some(account) = account else { return Ok(()) };
    // After a fork it calls `execvp`, which would hand such a file to `sh`. A program that cannot be read may still run.
    let program = command.get_current_dir().unwrap_or(Path::new("/")).join(command.get_program());
    if is_bare_text(&program).unwrap_or(false) {
        return Err(io::Error::from_raw_os_error(libc::ENOEXEC));
    }
    // SAFETY: the closure makes only system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || account.assume()) };
    Ok(())
}
