//! Processes that compile pillar and run runners. A template that hangs, crashes or leaks takes only its own with it.

use std::cell::RefCell;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Result, error};
use natron_ipc::frame;
use natron_ipc::worker::{FromWorker, Outcome, Task};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::net::UnixStream;
use tokio::sync::Semaphore;

use super::secrets::Secrets;

/// How long a worker stays without work. The last one stays for good, with its caches.
const IDLE: Duration = Duration::from_secs(5);

/// How much a worker may grow after its first task, before another takes its place.
const GROWTH: u64 = 16 << 20;

pub(super) struct Workers {
    opts: Packed,
    pillar_timeout: Duration,
    pillar_turns: Semaphore,
    /// A runner may wait on a job that waits on pillar, so they do not share turns.
    runner_turns: Semaphore,
    idle: RefCell<Vec<(Worker, Instant)>>,
    secrets: Secrets,
}

struct Worker {
    child: Option<Child>,
    stream: UnixStream,
    first_size: Option<u64>,
}

impl Worker {
    async fn start(opts: &Packed) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        // This path leads to the running program even after an upgrade has replaced its file.
        let child = Command::new("/proc/self/exe")
            .arg0("natron")
            .arg("worker")
            .stdin(OwnedFd::from(theirs))
            .process_group(0)
            .spawn()?;
        let mut worker = Self { child: Some(child), stream: UnixStream::from_std(ours)?, first_size: None };
        frame::send(&mut worker.stream, opts).await?;
        Ok(worker)
    }

    async fn perform(&mut self, task: &Task, secrets: &Secrets) -> io::Result<Result<Outcome>> {
        frame::send(&mut self.stream, task).await?;
        let mut decrypting = None;
        loop {
            let message = frame::receive(&mut self.stream, frame::MAX_SIZE).await?;
            drop(decrypting.take());
            match message {
                FromWorker::Done(outcome) => return Ok(outcome),
                FromWorker::KeepSecrets(decrypted) => secrets.keep(decrypted),
                FromWorker::RecallSecrets(keys) => {
                    let (known, lock) = secrets.recall(&keys).await;
                    decrypting = lock;
                    frame::send(&mut self.stream, &known).await?;
                }
            }
        }
    }

    fn is_alive(&mut self) -> bool {
        self.child.as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None)))
    }

    fn has_grown(&mut self) -> bool {
        let pages = |child: &Child| {
            std::fs::read_to_string(format!("/proc/{}/statm", child.id())).ok()?.split(' ').nth(1)?.parse::<u64>().ok()
        };
        let size = self.child.as_ref().and_then(pages).unwrap_or(0) * natron_host::page_size();
        size > *self.first_size.get_or_insert(size) + GROWTH
    }

    /// Ends it in mid-task, with whatever it started.
    fn kill(self) {
        if let Some(child) = &self.child {
            _ = kill_process_group(Pid::from_child(child), Signal::KILL);
        }
    }
}

impl Drop for Worker {
    /// It ends when its socket closes.
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            tokio::task::spawn_blocking(move || child.wait());
        }
    }
}

impl Workers {
    pub fn new(config: &MasterConfig, opts: Packed) -> Self {
        let turns = || Semaphore::new(config.worker_threads.min(1024));
        Self {
            opts,
            pillar_timeout: config.pillar_timeout,
            pillar_turns: turns(),
            runner_turns: turns(),
            idle: RefCell::default(),
            secrets: Secrets::default(),
        }
    }

    pub async fn compile_pillar(&self, task: &Task) -> Result<Packed> {
        let _turn = self.pillar_turns.acquire().await;
        self.value_of(task, Some(self.pillar_timeout).filter(|timeout| !timeout.is_zero())).await
    }

    pub async fn call_runner(&self, task: &Task) -> Result<Packed> {
        let _turn = self.runner_turns.acquire().await;
        self.value_of(task, None).await
    }

    /// Runs a task whose outcome is a value.
    pub async fn value_of(&self, task: &Task, timeout: Option<Duration>) -> Result<Packed> {
        match self.run(task, timeout).await? {
            Outcome::Value(value) => Ok(value),
            _ => Err(error!("a worker gave the wrong kind of answer")),
        }
    }

    /// The caller limits how many of these run at once.
    pub async fn run(&self, task: &Task, timeout: Option<Duration>) -> Result<Outcome> {
        let timeout = timeout.unwrap_or(Duration::MAX);
        let too_late = async {
            tokio::time::sleep(timeout).await;
            match task {
                Task::Return { .. } => error!("it did not finish in time"),
                _ => error!("it took longer than `pillar_timeout`, {} seconds", timeout.as_secs_f64()),
            }
        };
        self.run_until(task, too_late).await
    }

    /// If `stop` ends first, so does the worker.
    pub async fn run_until(&self, task: &Task, stop: impl Future<Output = Diagnostic>) -> Result<Outcome> {
        let rested = std::iter::from_fn(|| self.idle.borrow_mut().pop())
            .find_map(|(mut worker, _)| worker.is_alive().then_some(worker));
        let mut worker = match rested {
            Some(worker) => worker,
            None => Worker::start(&self.opts).await.map_err(|cause| error!("cannot start a worker: {cause}"))?,
        };
        let performed = tokio::select! {
            performed = worker.perform(task, &self.secrets) => {
                performed.map_err(|cause| error!("the master's worker ended without an answer: {cause}"))
            }
            problem = stop => Err(problem),
        };
        let problem = match performed {
            Ok(outcome) => {
                if !worker.has_grown() {
                    self.idle.borrow_mut().push((worker, Instant::now()));
                }
                return outcome;
            }
            Err(problem) => problem,
        };
        worker.kill();
        Err(problem)
    }

    pub fn dismiss_idle(&self) {
        let mut idle = self.idle.borrow_mut();
        let rested =
            idle.iter().take_while(|(_, since)| since.elapsed() > IDLE).count().min(idle.len().saturating_sub(1));
        idle.drain(..rested);
    }
}
