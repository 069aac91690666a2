//! What a child has to do for itself before its program starts: change its user, and drop the descriptors that we
//! inherited.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use nix::libc;
use nix::unistd::{Gid, Uid, setgid, setgroups, setuid};

/// The descriptors past the standard three that a program would get from us. Ours all close on `exec`, so these came
/// from whatever started Natron. A service that a command starts would hold for ever the lock of a `flock` around the run.
static INHERITED: LazyLock<Vec<RawFd>> = LazyLock::new(|| {
    let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    // SAFETY: it only reads a descriptor's flags, and fails for one that has been closed.
    numbers.filter(|number| *number > 2 && unsafe { libc::fcntl(*number, libc::F_GETFD) } == 0).collect()
});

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
    let inherited = &*INHERITED;
    // With nothing to run in the child, the standard library need not fork.
    if account.is_none() && inherited.is_empty() {
        return Ok(());
    }
    // After a fork it calls `execvp`, which would hand such a file to `sh`. A program that cannot be read may still run.
    let program = command.get_current_dir().unwrap_or(Path::new("/")).join(command.get_program());
    if is_bare_text(&program).unwrap_or(false) {
        return Err(io::Error::from_raw_os_error(libc::ENOEXEC));
    }
    let in_child = move || {
        for number in inherited {
            // SAFETY: it only sets a descriptor's flags, in the child's own table.
            unsafe { libc::fcntl(*number, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
        account.as_ref().map_or(Ok(()), Account::assume)
    };
    // SAFETY: the closure makes only system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(in_child) };
    Ok(())
}
