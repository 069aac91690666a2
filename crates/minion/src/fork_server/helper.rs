//! The helper process. It has one thread, forks a child when the daemon asks, and reports how each ends. It ends when
//! the daemon does.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};

use natron_ipc::frame;
use nix::libc;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{self, ForkResult, Pid, fork};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::process::{WaitOptions, wait};

use super::{Command, DESCRIPTORS, Ending, cannot_start};

struct Helper {
    daemon: UnixStream,
    /// Readable when a child has ended.
    child_signals: SignalFd,
    children: HashMap<Pid, Forked>,
}

struct Forked {
    id: u64,
    outlives_daemon: bool,
}

/// The helper reads the first through a descriptor. It leaves the others to the daemon, whose end it then follows.
fn blocked_signals() -> SigSet {
    SigSet::from_iter([Signal::SIGCHLD, Signal::SIGINT, Signal::SIGTERM])
}

/// Forks the helper, and gives the daemon's end of the socket between them.
///
/// # Safety
///
/// No other thread may be running, except one that only waits for this one.
pub(super) unsafe fn start(work: &dyn Fn(UnixStream)) -> io::Result<UnixStream> {
    let (daemon_end, helper_end) = UnixStream::pair()?;
    // SAFETY: by the caller's promise, no other thread holds a lock.
    if unsafe { fork() }?.is_parent() {
        return Ok(daemon_end);
    }
    drop(daemon_end);
    let succeeded = catch_unwind(AssertUnwindSafe(|| {
        let Ok(socket) = Helper::new(helper_end).and_then(Helper::serve) else { return false };
        // Only a child comes here, and all that the helper had open has been closed in it.
        work(socket);
        true
    }));
    // SAFETY: `_exit` takes any status, and runs none of the daemon's clean-up.
    unsafe { libc::_exit(if matches!(succeeded, Ok(true)) { 0 } else { libc::EXIT_FAILURE }) }
}

fn set_standard_streams(stdin: impl AsFd, stdout: impl AsFd, stderr: impl AsFd) -> nix::Result<()> {
    unistd::dup2_stdin(stdin)?;
    unistd::dup2_stdout(stdout)?;
    unistd::dup2_stderr(stderr)
}

impl Helper {
    fn new(daemon: UnixStream) -> io::Result<Self> {
        blocked_signals().thread_block()?;
        let child_signals = SignalFd::with_flags(&Signal::SIGCHLD.into(), SfdFlags::SFD_CLOEXEC)?;
        // A daemon that leaves its terminal must not be tied to it through its helper.
        let nowhere = File::options().read(true).write(true).open("/dev/null")?;
        set_standard_streams(&nowhere, &nowhere, &nowhere)?;
        Ok(Self { daemon, child_signals, children: HashMap::new() })
    }

    /// In each child it returns that child's socket. In the helper it returns an error, when the daemon has gone.
    fn serve(mut self) -> io::Result<UnixStream> {
        loop {
            match self.step() {
                Ok(None) => {}
                Ok(Some([socket, stdin, stdout, stderr])) => {
                    set_standard_streams(stdin, stdout, stderr)?;
                    blocked_signals().thread_unblock()?;
                    return Ok(socket.into());
                }
                Err(cause) => {
                    self.kill_where(|child| !child.outlives_daemon);
                    return Err(cause);
                }
            }
        }
    }

    /// Waits for something to do, and does it. It gives descriptors only in a new child.
    fn step(&mut self) -> io::Result<Option<[OwnedFd; DESCRIPTORS]>> {
        let mut waited = [PollFd::new(&self.child_signals, PollFlags::IN), PollFd::new(&self.daemon, PollFlags::IN)];
        retry_on_intr(|| poll(&mut waited, None))?;
        let [child_has_ended, has_command] = waited.map(|descriptor| !descriptor.revents().is_empty());
        if child_has_ended {
            self.reap()?;
        }
        if !has_command {
            return Ok(None);
        }
        let descriptors = self.receive_descriptors()?;
        match frame::read(&self.daemon)? {
            Command::Kill { id } => self.kill_where(|child| child.id == id),
            Command::Fork { id, outlives_daemon } => match self.fork_child(Forked { id, outlives_daemon }, descriptors)
            {
                Ok(in_child) => return Ok(in_child),
                Err(cause) => frame::write(&self.daemon, &(id, Ending::NotStarted(cannot_start(cause))))?,
            },
        }
        Ok(None)
    }

    fn fork_child(&mut self, forked: Forked, descriptors: Vec<OwnedFd>) -> io::Result<Option<[OwnedFd; DESCRIPTORS]>> {
        // The kernel drops those that there is no room for.
        let descriptors = descriptors.try_into().map_err(|_| rustix::io::Errno::MFILE)?;
        // Otherwise every child would draw the same random numbers.
        let seed = fastrand::u64(..);
        // SAFETY: the helper has one thread.
        match unsafe { fork() }? {
            ForkResult::Parent { child } => {
                self.children.insert(child, forked);
                Ok(None)
            }
            ForkResult::Child => {
                fastrand::seed(seed);
                Ok(Some(descriptors))
            }
        }
    }

    fn receive_descriptors(&self) -> io::Result<Vec<OwnedFd>> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(DESCRIPTORS))];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        retry_on_intr(|| {
            recvmsg(&self.daemon, &mut [IoSliceMut::new(&mut [0])], &mut ancillary, RecvFlags::CMSG_CLOEXEC)
        })?;
        let mut descriptors = Vec::new();
        for message in ancillary.drain() {
            if let RecvAncillaryMessage::ScmRights(received) = message {
                descriptors.extend(received);
            }
        }
        Ok(descriptors)
    }

    /// A child is listed until it is reaped, so its process id cannot have gone to another.
    fn kill_where(&self, is_meant: impl Fn(&Forked) -> bool) {
        for (pid, _) in self.children.iter().filter(|(_, child)| is_meant(child)) {
            _ = kill(*pid, Signal::SIGKILL);
        }
    }

    fn reap(&mut self) -> io::Result<()> {
        self.child_signals.read_signal()?;
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            let Some(child) = self.children.remove(&Pid::from_raw(pid.as_raw_pid())) else { continue };
            let name = |number| Signal::try_from(number).map_or(format!("signal {number}"), |known| known.to_string());
            let ending = status.terminating_signal().map(name).map_or(Ending::Exited, Ending::Signal);
            frame::write(&self.daemon, &(child.id, ending))?;
        }
        Ok(())
    }
}
