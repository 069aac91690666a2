//! Work in a forked child, which reports to the daemon in packed messages.
//!
//! Whatever the work allocates, maps or breaks goes with the child.

use std::io::Write;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};

use natron_data::msgpack::Packed;
use natron_data::{Result, error, packed};
use nix::libc;
use nix::sys::signal::{self, SigHandler, Signal};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};
use tokio::io::AsyncReadExt;

/// The child's end.
pub(crate) struct Parent(UnixStream);

impl Parent {
    /// Says whether the daemon was there to hear it.
    pub fn tell(&self, message: &Packed) -> bool {
        let size = (message.bytes().len() as u64).to_le_bytes();
        (&self.0).write_all(&[&size, message.bytes()].concat()).is_ok()
    }
}

/// The daemon's end. Dropping it leaves the child to finish, as a job must when the daemon restarts.
pub(crate) struct Child {
    pid: Pid,
    stream: tokio::net::UnixStream,
}

impl Child {
    pub fn spawn(work: impl FnOnce(Parent)) -> Result<Self> {
        let failure = |cause: &dyn std::fmt::Display| error!("cannot start a process: {cause}");
        let (ours, theirs) = UnixStream::pair().map_err(|cause| failure(&cause))?;
        let stream = ours.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(ours));
        let (stream, seed) = (stream.map_err(|cause| failure(&cause))?, fastrand::u64(..));
        // SAFETY: the daemon's only other thread is the main one, which waits for this one and holds no lock.
        match unsafe { fork() }.map_err(|cause| failure(&cause))? {
            ForkResult::Parent { child } => Ok(Self { pid: child, stream }),
            ForkResult::Child => {
                leave_daemon(theirs.as_raw_fd());
                fastrand::seed(seed);
                let outcome = catch_unwind(AssertUnwindSafe(|| work(Parent(theirs))));
                // SAFETY: `_exit` takes any status, and runs none of the daemon's clean-up.
                unsafe { libc::_exit(if outcome.is_ok() { 0 } else { libc::EXIT_FAILURE }) }
            }
        }
    }

    /// Nothing once the child has ended.
    pub async fn hear(&mut self) -> Option<Packed> {
        let mut message = vec![0; self.stream.read_u64_le().await.ok()?.try_into().ok()?];
        self.stream.read_exact(&mut message).await.ok()?;
        Packed::parse(message).ok()
    }

    /// Says how the child ended. Call it once there is no more to hear.
    pub fn reap(&self) -> String {
        match waitpid(self.pid, None) {
            Ok(WaitStatus::Signaled(_, signal, _)) => format!("its process was ended by {signal}"),
            _ => "its process ended on a fault of its own, which the minion's log may show".to_owned(),
        }
    }
}

/// Drops the daemon's signal handlers and sockets. A job that kept them would hide the daemon's death from the master.
fn leave_daemon(kept: RawFd) {
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        // SAFETY: the default action runs none of our code.
        _ = unsafe { signal::signal(signal, SigHandler::SigDfl) };
    }
    natron_host::survive_signals();
    let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2 && *descriptor != kept) {
        // SAFETY: `fstat` fills in the struct or fails. The sockets' owners are never used or dropped in the child.
        unsafe {
            let mut status: libc::stat = std::mem::zeroed();
            if libc::fstat(descriptor, &mut status) == 0 && status.st_mode & libc::S_IFMT == libc::S_IFSOCK {
                libc::close(descriptor);
            }
        }
    }
}

/// Ends a child whose answer is no longer awaited.
struct Errand(Child);

impl Drop for Errand {
    fn drop(&mut self) {
        _ = signal::kill(self.0.pid, Signal::SIGKILL);
        self.0.reap();
    }
}

/// Has a child work out one value.
pub(crate) async fn ask(work: impl FnOnce() -> Result<Packed>) -> Result<Packed> {
    let answer = |parent: Parent| {
        parent.tell(&match work() {
            Ok(value) => packed! { "value" => value },
            Err(problem) => packed! { "error" => problem.to_string() },
        });
    };
    let answer = Errand(Child::spawn(answer)?).0.hear().await;
    let answer = answer.ok_or_else(|| error!("a process of the minion's ended without an answer"))?;
    match answer.view().text("error") {
        Some(problem) => Err(error!("{problem}")),
        None => Ok(answer.view().field("value").to_packed()),
    }
}
