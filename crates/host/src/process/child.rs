//! A process that we have started.

use std::io;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions};

pub(super) struct Child {
    pid: Pid,
    /// Set once it has been reaped, after which its id may be another process's.
    code: Option<i32>,
}

impl Child {
    pub fn new(pid: Pid) -> Self {
        Self { pid, code: None }
    }

    pub fn id(&self) -> u32 {
        self.pid.as_raw_pid().unsigned_abs()
    }

    /// Its exit status, or minus the signal that ended it.
    pub fn wait(&mut self) -> io::Result<i32> {
        Ok(self.reap(WaitOptions::empty())?.unwrap_or(1))
    }

    pub fn has_ended(&mut self) -> io::Result<bool> {
        Ok(self.reap(WaitOptions::NOHANG)?.is_some())
    }

    /// Kills it, with the process group that it leads.
    pub fn kill(&self) -> io::Result<()> {
        if self.code.is_none() {
            let alone = |_| rustix::process::kill_process(self.pid, Signal::KILL);
            rustix::process::kill_process_group(self.pid, Signal::KILL).or_else(alone)?;
        }
        Ok(())
    }

    fn reap(&mut self, options: WaitOptions) -> io::Result<Option<i32>> {
        if self.code.is_none() {
            let status = retry_on_intr(|| rustix::process::waitpid(Some(self.pid), options))?;
            self.code = status.and_then(|(_, it)| it.exit_status().or(it.terminating_signal().map(|signal| -signal)));
        }
        Ok(self.code)
    }
}
