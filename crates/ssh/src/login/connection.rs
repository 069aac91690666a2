//! A running `ssh`, and its three streams.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use natron_data::{Result, error};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::askpass::Askpass;

/// How much is kept of standard error, and of what a login script prints.
const KEPT: usize = 1 << 20;

/// How long `ssh` has to end by itself. A process that a login script left running would keep it for ever.
const GRACE: Duration = Duration::from_millis(500);

pub(crate) struct Connection {
    child: Child,
    input: Option<ChildStdin>,
    output: Option<ChildStdout>,
    error_output: Option<ChildStderr>,
    askpass: Option<Askpass>,
    /// What starts a notice, which ends at a semicolon. It tells the host's part from whatever else is printed.
    mark: String,
    received: VecDeque<u8>,
    errors: Vec<u8>,
    noise: Vec<u8>,
    /// When reading and writing give up.
    pub deadline: Option<Instant>,
}

fn keep_end(bytes: &mut Vec<u8>) {
    if bytes.len() > 2 * KEPT {
        bytes.drain(..bytes.len() - KEPT);
    }
}

/// Reads what is there, and closes a stream that has ended.
fn take(stream: &mut Option<impl Read>, into: &mut impl Write) {
    let mut buffer = [0; 64 << 10];
    match stream.as_mut().map(|stream| stream.read(&mut buffer)) {
        Some(Ok(count @ 1..)) => _ = into.write_all(&buffer[..count]),
        Some(Err(cause)) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
        _ => *stream = None,
    }
}

impl Connection {
    pub(super) fn start(mut ssh: Command, mark: String, askpass: Option<Askpass>, deadline: Instant) -> Result<Self> {
        let started = ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = started.map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => error!("there is no `ssh` program").hint("install OpenSSH's client"),
            _ => error!("cannot start ssh: {cause}"),
        })?;
        let (input, output, error_output) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let ends = input.iter().map(AsFd::as_fd).chain(output.iter().map(AsFd::as_fd));
        for end in ends.chain(error_output.iter().map(AsFd::as_fd)) {
            rustix::io::ioctl_fionbio(end, true).map_err(|cause| error!("cannot start ssh: {cause}"))?;
        }
        let (received, errors, noise) = Default::default();
        let deadline = Some(deadline);
        Ok(Self { child, input, output, error_output, askpass, mark, received, errors, noise, deadline })
    }

    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Waits until there is something to read, or room to write if that is wanted, and reads.
    fn pump(&mut self, is_sending: bool) -> io::Result<()> {
        if self.is_late() {
            return Err(ErrorKind::TimedOut.into());
        }
        // A host that talks when it should listen must not fill the memory.
        let output = self.output.iter().filter(|_| self.received.len() < 2 * KEPT).map(AsFd::as_fd);
        let readable = output.chain(self.error_output.iter().map(AsFd::as_fd));
        let readable = readable.chain(self.askpass.iter().map(AsFd::as_fd)).map(|end| (end, PollFlags::IN));
        let writable = self.input.iter().filter(|_| is_sending).map(|end| (end.as_fd(), PollFlags::OUT));
        let mut watched = Vec::from_iter(readable.chain(writable).map(|(end, on)| PollFd::from_borrowed_fd(end, on)));
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        match poll(&mut watched, left.and_then(|left| Timespec::try_from(left).ok()).as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(cause) => return Err(cause.into()),
        }
        if self.received.len() < 2 * KEPT {
            take(&mut self.output, &mut self.received);
        }
        take(&mut self.error_output, &mut self.errors);
        keep_end(&mut self.errors);
        self.askpass.iter().for_each(Askpass::answer);
        Ok(())
    }

    pub fn send(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.input.as_mut().ok_or(ErrorKind::BrokenPipe)?.write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    self.pump(true)?
                }
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }

    pub fn end_input(&mut self) {
        self.input = None;
    }

    /// Reads up to the end of the next notice, and gives its text. There is none if the login has ended, or is late.
    pub fn next_notice(&mut self) -> Option<String> {
        let start = format!("{}:", self.mark).into_bytes();
        let mut notice: Option<Vec<u8>> = None;
        loop {
            let mut byte = [0];
            self.read_exact(&mut byte).ok()?;
            match &mut notice {
                Some(text) if byte == *b";" || text.len() > KEPT => {
                    // Whoever sends one has signed in.
                    self.askpass = None;
                    return Some(String::from_utf8_lossy(text).into_owned());
                }
                Some(text) => text.extend(byte),
                None => {
                    keep_end(&mut self.noise);
                    self.noise.extend(byte);
                    if self.noise.ends_with(&start) {
                        self.noise.clear();
                        notice = Some(Vec::new());
                    }
                }
            }
        }
    }

    /// Reads standard error until `ssh` has ended. The proxy of a connection that stays open holds that for longer.
    fn await_exit(&mut self, until: Option<Instant>) {
        while self.error_output.is_some()
            && matches!(self.child.try_wait(), Ok(None))
            && until.is_none_or(|until| Instant::now() < until)
        {
            self.deadline = Some(Instant::now() + Duration::from_millis(5));
            _ = self.pump(false);
        }
    }

    /// The exit status of `ssh`, whose output has ended.
    pub fn wait(&mut self) -> i32 {
        self.end_input();
        self.await_exit(None);
        let status = self.child.wait().ok().and_then(|status| status.code()).unwrap_or(255);
        take(&mut self.error_output, &mut self.errors);
        status
    }

    /// What has come on standard error.
    pub fn errors(&self) -> String {
        String::from_utf8_lossy(&self.errors).into_owned()
    }

    /// Ends the login, and gives the last lines that `ssh` and the host printed outside any message.
    pub fn last_words(mut self) -> String {
        self.close();
        let all = format!("{}\n{}", String::from_utf8_lossy(&self.noise), self.errors());
        let is_news = |line: &&str| !line.is_empty() && !line.starts_with("Warning: Permanently added");
        let lines = Vec::from_iter(all.lines().map(str::trim_end).filter(is_news));
        lines[lines.len().saturating_sub(30)..].join("\n")
    }

    fn close(&mut self) {
        self.end_input();
        if !self.is_late() {
            self.deadline = Some(Instant::now() + GRACE);
        }
        while self.output.is_some() && self.pump(false).is_ok() {
            self.received.clear();
        }
        self.await_exit(self.deadline);
        _ = self.child.kill();
        _ = self.child.wait();
        take(&mut self.error_output, &mut self.errors);
    }
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.received.is_empty() && self.output.is_some() {
            self.pump(false)?;
        }
        self.received.read(buffer)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}
