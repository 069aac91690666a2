//! The host's end of the connection, which a job shares with the forks of its `parallel` states.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use natron_data::{Result, bail, error};
use natron_ipc::frame;
use nix::unistd;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FlockOperation, MemfdFlags, fcntl_lock, memfd_create};
use rustix::io::retry_on_intr;

use crate::protocol::{Answer, FromHost, Piece, Question, Task};

pub(super) struct Channel {
    input: File,
    output: File,
    /// Locked for each exchange, and not empty during one. So one that was cut short is the last.
    turn: File,
    timeout: Cell<Duration>,
}

fn in_memory(name: &str) -> io::Result<File> {
    // RHEL 7.0 has no `memfd_create`.
    memfd_create(name, MemfdFlags::CLOEXEC).map(File::from).or_else(|_| tempfile::tempfile())
}

impl Channel {
    /// Moves the connection off the standard streams, which commands inherit. What is printed goes to the file.
    pub fn take_over() -> io::Result<(Self, File)> {
        let input = io::stdin().as_fd().try_clone_to_owned()?.into();
        let output = io::stdout().as_fd().try_clone_to_owned()?.into();
        let (log, turn) = (in_memory("natron-log")?, in_memory("natron-turn")?);
        unistd::dup2_stdin(File::open("/dev/null")?)?;
        unistd::dup2_stdout(&log)?;
        unistd::dup2_stderr(&log)?;
        Ok((Self { input, output, turn, timeout: Cell::new(Duration::from_secs(300)) }, log))
    }

    pub fn greet(&self, mark: &str) -> Result<Task> {
        let task: Task = self.exchange(|| {
            (&self.output).write_all(format!("{mark}:ready;").as_bytes())?;
            frame::read(self)
        })?;
        self.timeout.set(task.timeout);
        Ok(task)
    }

    fn exchange<T>(&self, body: impl FnOnce() -> io::Result<T>) -> Result<T> {
        let guarded = || {
            if self.turn.metadata()?.len() > 0 {
                return Err(ErrorKind::BrokenPipe.into());
            }
            self.turn.set_len(1)?;
            let outcome = body()?;
            self.turn.set_len(0).map(|()| outcome)
        };
        // A POSIX lock is a process's own, where `flock` would be shared with the forks.
        let locked = retry_on_intr(|| fcntl_lock(&self.turn, FlockOperation::LockExclusive));
        let outcome = locked.map_err(io::Error::from).and_then(|()| guarded());
        _ = fcntl_lock(&self.turn, FlockOperation::Unlock);
        outcome.map_err(|cause| error!("the connection to salt-ssh is lost: {cause}"))
    }

    pub fn tell(&self, message: &FromHost) -> Result<()> {
        self.exchange(|| frame::write(&self.output, message))
    }

    /// An answer for each question.
    pub fn ask(&self, questions: Vec<Question>) -> Result<Vec<Result<Answer>>> {
        let count = questions.len();
        let answers: Vec<_> = self.exchange(|| {
            frame::write(&self.output, &FromHost::Ask(questions))?;
            frame::read(self)
        })?;
        if answers.len() != count {
            bail!("salt-ssh did not answer every question");
        }
        Ok(answers)
    }

    /// After `take` has failed, as on a full disk, the rest is read and dropped.
    pub fn download(&self, saltenv: &str, path: &str, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.exchange(|| {
            frame::write(&self.output, &FromHost::Download { saltenv: saltenv.to_owned(), path: path.to_owned() })?;
            let mut taken = Ok(());
            loop {
                match frame::read::<Piece>(self)? {
                    Ok(bytes) if !bytes.is_empty() => taken = taken.and_then(|()| take(&bytes)),
                    last => return Ok(last.and(taken)),
                }
            }
        })?
    }
}

/// It has no buffer, since a fork would copy that. A network that drops everything gives no error, hence the timeout.
impl Read for &Channel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let timeout = Timespec::try_from(self.timeout.get()).ok();
        match poll(&mut [PollFd::new(&self.input, PollFlags::IN)], timeout.as_ref())? {
            0 => Err(ErrorKind::TimedOut.into()),
            _ => (&self.input).read(buffer),
        }
    }
}
