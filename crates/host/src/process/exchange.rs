//! Feeding a command and collecting what it prints, on one thread.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Child};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, kill_process_group};

use super::{Command, Output};

pub(super) fn run(mut process: process::Command, command: &Command) -> io::Result<Output> {
    let (stdout, their_stdout) = io::pipe()?;
    let (stderr, their_stderr) = match command.merge_stderr {
        true => (None, their_stdout.try_clone()?),
        false => io::pipe().map(|(ours, theirs)| (Some(ours), theirs))?,
    };
    let mut stdin = None;
    if command.stdin.is_some() {
        let (theirs, ours) = io::pipe()?;
        process.stdin(theirs);
        stdin = Some(ours);
    }
    let mut child = process.stdout(their_stdout).stderr(their_stderr).spawn()?;
    // It holds our copies of the child's ends, which would keep the pipes open.
    drop(process);

    let deadline = command.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let mut pipes = Pipes {
        stdin,
        input: command.stdin.as_deref().unwrap_or_default(),
        outputs: [(Some(stdout), Vec::new()), (stderr, Vec::new())],
    };
    let timed_out = !(pipes.drain(deadline)? && ends_by(&mut child, deadline)?);
    if timed_out && kill_process_group(Pid::from_child(&child), Signal::KILL).is_err() {
        child.kill()?;
    }
    let status = child.wait()?;
    let code = status.code().or(status.signal().map(|signal| -signal)).unwrap_or(1);
    let [(_, stdout), (_, stderr)] = pipes.outputs;
    Ok(Output { pid: child.id(), code, timed_out, stdout, stderr, ..Output::default() })
}

/// Our ends of the pipes. Each becomes `None` when it is done with.
struct Pipes<'a> {
    stdin: Option<PipeWriter>,
    input: &'a [u8],
    outputs: [(Option<PipeReader>, Vec<u8>); 2],
}

impl Pipes<'_> {
    /// Runs until all pipes close, as Salt does, so the output of a command's own children is kept. False if the
    /// deadline came first.
    fn drain(&mut self, deadline: Option<Instant>) -> io::Result<bool> {
        if let Some(stdin) = &self.stdin {
            rustix::io::ioctl_fionbio(stdin, true)?;
        }
        loop {
            self.feed();
            let readers = self.outputs.iter().filter_map(|(pipe, _)| Some(PollFd::new(pipe.as_ref()?, PollFlags::IN)));
            let mut waiting: Vec<_> =
                readers.chain(self.stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT))).collect();
            if waiting.is_empty() {
                return Ok(true);
            }
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left.is_some_and(|left| left.is_zero()) {
                return Ok(false);
            }
            match poll(&mut waiting, left.and_then(|left| Timespec::try_from(left).ok()).as_ref()) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            let events: Vec<PollFlags> = waiting.iter().map(PollFd::revents).collect();
            let open = self.outputs.iter_mut().filter(|(pipe, _)| pipe.is_some());
            for ((pipe, collected), events) in open.zip(events) {
                match events {
                    // It is closed, and empty.
                    PollFlags::HUP => *pipe = None,
                    _ if events.is_empty() => {}
                    _ => collect(pipe, collected)?,
                }
            }
        }
    }

    fn feed(&mut self) {
        let Some(stdin) = &mut self.stdin else { return };
        match stdin.write(self.input) {
            Ok(written) if written < self.input.len() => self.input = &self.input[written..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            // It has all of its input, or wants no more.
            _ => self.stdin = None,
        }
    }
}

fn collect(pipe: &mut Option<PipeReader>, collected: &mut Vec<u8>) -> io::Result<()> {
    let Some(reader) = pipe else { return Ok(()) };
    collected.reserve(4096);
    if retry_on_intr(|| rustix::io::read(&*reader, spare_capacity(collected)))? == 0 {
        *pipe = None;
    }
    Ok(())
}

/// A command can close its pipes and go on running.
fn ends_by(child: &mut Child, deadline: Option<Instant>) -> io::Result<bool> {
    let Some(deadline) = deadline else { return Ok(true) };
    let mut pause = Duration::from_micros(100);
    while child.try_wait()?.is_none() {
        if Instant::now() >= deadline {
            return Ok(false);
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(20));
    }
    Ok(true)
}
