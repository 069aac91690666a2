//! Runs a `parallel` state in a forked process, which has the job's values without their being thread-safe.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use natron_data::json::{self, DumpOptions};
use natron_data::{Dict, LineMap, Result, Value, bail, error};
use natron_engine::Child;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};
use rustix::fs::{MemfdFlags, memfd_create};

struct Forked {
    pid: Pid,
    /// Where it leaves its result. A pipe would fill while the parent is busy.
    result: File,
    status: Option<nix::Result<WaitStatus>>,
}

pub(crate) fn spawn(work: &dyn Fn() -> Dict) -> Result<Box<dyn Child>> {
    let failure = |cause: &dyn std::fmt::Display| error!("cannot start the parallel state: {cause}");
    let mut result = File::from(memfd_create("natron-result", MemfdFlags::CLOEXEC).map_err(|cause| failure(&cause))?);
    let seed = fastrand::u64(..);
    let stderr = std::io::stderr().lock();
    // SAFETY: the job's other threads only wait or draw progress. The C library makes allocation safe after a fork,
    // and standard error, the one lock that both use, is held by this thread.
    let forked = unsafe { fork() };
    drop(stderr);
    match forked.map_err(|cause| failure(&cause))? {
        ForkResult::Parent { child } => Ok(Box::new(Forked { pid: child, result, status: None })),
        ForkResult::Child => {
            fastrand::seed(seed);
            let options = DumpOptions { repr_others: true, ..DumpOptions::default() };
            let text = catch_unwind(AssertUnwindSafe(|| json::dump(&work().into(), &options)));
            let is_written = matches!(text, Ok(Ok(text)) if result.write_all(text.as_bytes()).is_ok());
            // SAFETY: `_exit` takes any status, and runs none of the parent's clean-up.
            unsafe { nix::libc::_exit(i32::from(!is_written)) }
        }
    }
}

/// Does the work for each item at once, each in a process of its own.
pub fn map_in_parallel<T>(items: &[T], work: impl Fn(&T) -> Dict) -> Vec<Result<Dict>> {
    let children = Vec::from_iter(items.iter().map(|item| spawn(&|| work(item))));
    children.into_iter().map(|child| child?.wait()).collect()
}

impl Child for Forked {
    fn has_ended(&mut self) -> bool {
        if self.status.is_none() {
            self.status = Some(waitpid(self.pid, Some(WaitPidFlag::WNOHANG)))
                .filter(|status| *status != Ok(WaitStatus::StillAlive));
        }
        self.status.is_some()
    }

    fn wait(mut self: Box<Self>) -> Result<Dict> {
        let status = self.status.unwrap_or_else(|| waitpid(self.pid, None));
        let mut text = String::new();
        let read = self.result.rewind().and_then(|()| self.result.read_to_string(&mut text));
        match (read.ok().and_then(|_| json::load(&text, &LineMap::NONE).ok()), status) {
            (Some(Value::Dict(fields)), _) => Ok(fields),
            (_, Ok(WaitStatus::Signaled(_, signal, _))) => {
                bail!("Parallel process failed to return: it was killed by {signal}")
            }
            _ => bail!("Parallel process failed to return"),
        }
    }
}
