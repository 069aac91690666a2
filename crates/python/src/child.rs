//! The interpreter's process, and the conversation with it. Either side may ask while it is being asked.

use std::cell::{Cell, RefCell};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{self, Command};
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use natron_data::limits::MAX_TEXT;
use natron_data::{Diagnostic, Dict, Result, Value, bail, error, list};
use natron_host::Host;

use crate::object::{Foreign, Owner};
use crate::runtime::{BOOT, SOURCES};
use crate::sent::Sent;
use crate::{LOAD_LIMIT, codec, exception};

/// How long a process that has closed its socket is given to end, so that its status can be told.
const GRACE: Duration = Duration::from_millis(200);

/// Answers what the child asks.
pub(crate) type Answer<'a> = &'a dyn Fn(&Child, &str, &[Value]) -> Result<Value>;

/// What the child made of a request: its value, or the description of an exception.
pub(crate) type Reply = Result<Value, Dict>;

pub(crate) struct Child {
    process: RefCell<process::Child>,
    socket: RefCell<BufReader<UnixStream>>,
    /// The process that started it. A fork of that must start its own.
    parent: u32,
    has_ended: Cell<bool>,
    pub sent: Sent,
    /// For the objects that it hands out.
    this: Weak<Self>,
}

impl Child {
    /// With `may_use_salt`, `import salt` finds a Salt that is installed, if there is one, and not Natron's helpers.
    pub fn start(
        program: &Path,
        host: &Host,
        may_use_salt: bool,
        limit: Duration,
        answer: Answer<'_>,
    ) -> Result<Rc<Self>> {
        let failure = |cause: io::Error| natron_host::failure("run", program, &cause);
        let (ours, theirs) = UnixStream::pair().map_err(failure)?;
        ours.set_write_timeout(Some(limit)).map_err(failure)?;
        let process = Command::new(program)
            .args(["-X", "utf8", "-c", BOOT])
            .env_clear()
            .envs(host.environment())
            .stdin(OwnedFd::from(theirs))
            // What a module prints must not get into a result.
            .stdout(io::stderr())
            .spawn()
            .map_err(failure)?;
        let child = Rc::new_cyclic(|this| Self {
            process: process.into(),
            socket: BufReader::new(ours).into(),
            parent: process::id(),
            has_ended: Cell::new(false),
            sent: Sent::default(),
            this: this.clone(),
        });
        let sources: Dict = SOURCES.iter().copied().collect();
        child.send(&codec::encode(&list![sources, may_use_salt].into())?)?;
        child.wait(limit, answer).map(|_| child)
    }

    pub fn is_usable(&self) -> bool {
        !self.has_ended.get() && self.parent == process::id()
    }

    /// `limit` is for the time that Python itself takes, so what it asks of us does not count.
    pub fn ask(&self, request: &str, args: Vec<Value>, limit: Duration, answer: Answer<'_>) -> Result<Reply> {
        self.send(&codec::encode(&list!["ask", request, args].into())?)?;
        self.wait(limit, answer)
    }

    fn wait(&self, limit: Duration, answer: Answer<'_>) -> Result<Reply> {
        let mut spent = Duration::ZERO;
        loop {
            let clock = Instant::now();
            let message = self.receive(limit.saturating_sub(spent), limit)?;
            spent += clock.elapsed();
            match &message[..] {
                [kind, value] if kind == "ok" => return Ok(Ok(value.clone())),
                [kind, Value::Dict(exception)] if kind == "error" => return Ok(Err(exception.clone())),
                [kind, Value::Int(level), text] if kind == "log" => log_at(*level, text),
                [kind, Value::Str(request), args] if kind == "ask" => {
                    let reply = answer(self, request, &args.to_vec().unwrap_or_default())
                        .and_then(|value| codec::encode(&list!["ok", value].into()))
                        .or_else(|problem| codec::encode(&list!["error", problem.message()].into()));
                    self.send(&reply?)?;
                }
                _ => return Err(self.stop(error!("Python sent a message that Natron cannot read"))),
            }
        }
    }

    fn send(&self, line: &str) -> Result<()> {
        let written = self.socket.borrow_mut().get_mut().write_all(format!("{line}\n").as_bytes());
        written.map_err(|_| self.lost())
    }

    fn receive(&self, left: Duration, limit: Duration) -> Result<Vec<Value>> {
        let (mut socket, mut line) = (self.socket.borrow_mut(), String::new());
        let read = match left.is_zero() {
            true => Err(ErrorKind::WouldBlock.into()),
            false => socket.get_ref().set_read_timeout(Some(left)),
        };
        match read.and_then(|()| socket.by_ref().take(MAX_TEXT as u64).read_line(&mut line)) {
            Ok(_) if line.ends_with('\n') => {
                match codec::decode(&line, &|described| Foreign::value(described, self.this.clone())) {
                    Ok(message) => Ok(message.to_vec().unwrap_or_default()),
                    Err(problem) => Err(self.stop(problem.context("what Python gave cannot be used"))),
                }
            }
            Ok(MAX_TEXT) => Err(self.stop(error!("Python gave more than the limit of {} MiB", MAX_TEXT >> 20))),
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                let problem = error!("Python timed out after {} seconds, and was stopped", limit.as_secs_f64());
                Err(self.stop(problem.hint("the option `python_timeout` sets how long it may take")))
            }
            _ => Err(self.lost()),
        }
    }

    fn lost(&self) -> Diagnostic {
        let clock = Instant::now();
        let status = loop {
            match self.process.borrow_mut().try_wait() {
                Ok(None) if clock.elapsed() < GRACE => std::thread::sleep(GRACE / 100),
                ended => break ended.ok().flatten(),
            }
        };
        let how = status.map(|status| format!(" ({status})")).unwrap_or_default();
        self.stop(error!("Python ended without answering{how}"))
    }

    /// Ends the process for a reason, which it returns. The next call starts another.
    fn stop(&self, reason: Diagnostic) -> Diagnostic {
        self.kill();
        reason
    }

    fn kill(&self) {
        if self.is_usable() {
            self.has_ended.set(true);
            let mut process = self.process.borrow_mut();
            _ = process.kill();
            _ = process.wait();
        }
    }
}

impl Owner for Child {
    fn is_running(&self) -> bool {
        self.is_usable()
    }

    fn inspect(&self, question: &str, object: Value, other: Value) -> Result<Value> {
        // No job is at hand to answer.
        let refuse = |_: &Self, _: &str, _: &[Value]| bail!("an object cannot call Natron for its `{question}`");
        let reply = self.ask("inspect", vec![question.into(), object, other], LOAD_LIMIT, &refuse)?;
        reply.map_err(|raised| exception::diagnostic(&raised))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Python's numbers for the levels of logging, from the gravest.
pub(crate) const LOG_LEVELS: [(i64, tracing::Level); 5] = [
    (40, tracing::Level::ERROR),
    (30, tracing::Level::WARN),
    (20, tracing::Level::INFO),
    (10, tracing::Level::DEBUG),
    (1, tracing::Level::TRACE),
];

/// `level` is Python's number.
fn log_at(level: i64, text: &Value) {
    match level {
        40.. => tracing::error!("{text}"),
        30.. => tracing::warn!("{text}"),
        20.. => tracing::info!("{text}"),
        10.. => tracing::debug!("{text}"),
        _ => tracing::trace!("{text}"),
    }
}
