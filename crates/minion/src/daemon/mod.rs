//! `salt-minion`: listens to masters, starts jobs, and sees their results delivered.

mod backoff;
mod beacons;
mod bus;
mod connection;
mod control;
mod drift;
mod engines;
mod jobs;
mod outbox;
mod reactor;
mod remote;
mod returners;
mod scheduler;
mod syndic;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::rc::Rc;
use std::time::Duration;

use natron_config::{LinkConfig, MinionConfig};
use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Diagnostic, Result, bail, error, fields};
use nix::sys::signal::Signal;
use serde::de::DeserializeOwned;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, Semaphore};
use tokio::task::{JoinSet, LocalSet, spawn_local};
use tokio::time::sleep;

use self::outbox::Outbox;
use self::remote::Remote;
pub use self::syndic::serve_syndic;
use crate::fork_server::{Ending, ForkServer, HelperSocket};
use crate::job::MinionJob;
use crate::known::Known;
use crate::schedule::Saved;
use crate::store::{self, Store};
use crate::task::{Assignment, KnownMaster, Task};
use crate::worker::Worker;

/// How long a new daemon waits for the one that it replaces to end.
const HANDOVER: Duration = Duration::from_secs(5);

/// How often the undo journal is held to its limits on a machine that runs no states.
const PRUNING: Duration = Duration::from_secs(3600);

/// Why the daemon stopped, other than by being told to.
pub enum Stopped {
    Failed(Diagnostic),
    /// Every master has refused its key.
    Rejected(Diagnostic),
    /// A master's key is not the one that `master_finger` names.
    Impostor(Diagnostic),
}

impl From<Diagnostic> for Stopped {
    fn from(problem: Diagnostic) -> Self {
        Self::Failed(problem)
    }
}

struct Daemon {
    config: Rc<MinionConfig>,
    link: Rc<LinkConfig>,
    store: Store,
    fork_server: ForkServer,
    known: RefCell<Known>,
    /// The variables that have been changed for its children. One with no value is removed.
    environment: RefCell<BTreeMap<String, Option<String>>>,
    remotes: Vec<Rc<Remote>>,
    /// The jobs that are running, here or left by an earlier daemon, by the names of their records.
    running: RefCell<HashMap<String, jobs::Running>>,
    /// What `process_count_max` allows.
    places: Semaphore,
    outbox: Outbox,
    has_started: Cell<bool>,
    reschedule: Notify,
    refreshes: control::Refreshes,
    beacons: beacons::Beacons,
    returners: returners::Returners,
    bus: bus::Bus,
}

/// Runs the minion until SIGTERM or SIGINT. Its jobs outlive it, and the next daemon delivers their results.
///
/// `ready` is called once nothing but the network can stop it from working.
///
/// # Safety
///
/// No other thread may be running yet, except one that only waits for this one.
pub unsafe fn serve(config: MinionConfig, ready: &dyn Fn()) -> Result<(), Stopped> {
    // SAFETY: the caller's promise.
    unsafe { run_daemon(config, async |daemon, helper| daemon.run(helper, ready).await) }
}

/// # Safety
///
/// As for [`serve`].
unsafe fn run_daemon(
    config: MinionConfig,
    life: impl AsyncFnOnce(Rc<Daemon>, HelperSocket) -> Result<(), Stopped>,
) -> Result<(), Stopped> {
    let mut link = config.link()?;
    natron_session::drift::Mode::of(&config)?;
    if !natron_wire::is_valid_id(&config.id) {
        let id = config.id.escape_debug();
        return Err(error!("the id `{id}` cannot be a minion's, as it is not safe as the name of a file").into());
    }
    if link.random_master {
        fastrand::shuffle(&mut link.masters);
    }
    let worker = Worker { store: Store::of(&config), config: Rc::new(config), link: Rc::new(link) };
    // SAFETY: the caller's promise covers the start, and a child of the fork server has one thread.
    let (fork_server, helper) = unsafe { ForkServer::start(&|socket| worker.run(socket)) }?;
    let daemon = Rc::new(Daemon::new(worker.config, worker.link, fork_server));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| error!("cannot start: {cause}"))?;
    LocalSet::new().block_on(&runtime, life(daemon, helper))
}

/// Ends when one connection fails for good, or when all have been rejected.
async fn last_to_stop(mut connections: JoinSet<Stopped>) -> Stopped {
    loop {
        let stopped = connections.join_next().await.and_then(Result::ok);
        match stopped.unwrap_or_else(|| error!("the minion stopped on a bug of its own").into()) {
            Stopped::Rejected(problem) if !connections.is_empty() => tracing::error!("{problem}"),
            stopped => return stopped,
        }
    }
}

impl Daemon {
    fn new(config: Rc<MinionConfig>, link: Rc<LinkConfig>, fork_server: ForkServer) -> Self {
        let store = Store::of(&config);
        let remote = |(index, name)| Rc::new(Remote::new(index, name));
        Self {
            remotes: link.masters.iter().cloned().enumerate().map(remote).collect(),
            places: Semaphore::new(link.process_count_max.unwrap_or(usize::MAX).min(Semaphore::MAX_PERMITS)),
            outbox: Outbox::new(store.records(), link.masters.iter().map(ToString::to_string).collect()),
            config,
            link,
            store,
            fork_server,
            known: RefCell::default(),
            environment: RefCell::default(),
            running: RefCell::default(),
            has_started: Cell::new(false),
            reschedule: Notify::new(),
            refreshes: control::Refreshes::default(),
            beacons: beacons::Beacons::default(),
            returners: returners::Returners::default(),
            bus: bus::Bus::default(),
        }
    }

    async fn run(self: Rc<Self>, helper: HelperSocket, ready: &dyn Fn()) -> Result<(), Stopped> {
        let hear = |kind: Signal| {
            signal(SignalKind::from_raw(kind as i32)).map_err(|cause| error!("cannot hear {kind}: {cause}"))
        };
        let mut terminate = hear(Signal::SIGTERM)?;
        let mut interrupt = hear(Signal::SIGINT)?;
        let refresh = hear(store::REFRESH)?;
        let mut reschedule = hear(store::RESCHEDULE)?;
        let work = async {
            let (_claim, listener) = self.claim_id().await?;
            self.serve_bus().unwrap_or_else(|problem| tracing::warn!("The minion has no event sockets: {problem}"));
            ready();
            let reschedules = async {
                while reschedule.recv().await.is_some() {
                    self.reschedule.notify_one();
                    self.beacons.changed.notify_one();
                }
            };
            let chores = async {
                tokio::join!(
                    self.refresh_when_asked(refresh),
                    self.serve_control(listener),
                    reschedules,
                    self.watch_records(),
                    self.retry_pillar(),
                    self.prune_history(),
                    self.resume_rollout(),
                    self.watch_for_drift(),
                )
            };
            tokio::select! {
                stopped = self.connect_to_masters() => Err(stopped),
                _ = chores => Ok(()),
            }
        };
        tokio::select! {
            outcome = work => return outcome,
            problem = self.fork_server.run(helper) => {
                self.outbox.secure_all();
                return Err(problem.into());
            }
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("The minion is stopping");
        self.outbox.secure_all();
        Ok(())
    }

    /// Becomes this id's one daemon, for as long as the file is open.
    async fn claim(&self, program: &str) -> Result<File> {
        self.store.prepare()?;
        let deadline = tokio::time::Instant::now() + HANDOVER;
        loop {
            match self.store.claim()? {
                Some(claim) => return Ok(claim),
                None if tokio::time::Instant::now() < deadline => sleep(Duration::from_millis(50)).await,
                None => {
                    bail!("another {program} is running as `{}`, on {}", self.config.id, self.config.cachedir.display())
                }
            }
        }
    }

    async fn claim_id(&self) -> Result<(File, UnixListener)> {
        let claim = self.claim("salt-minion").await?;
        let listener = crate::control::listen(&self.store.directory, natron_ipc::minion::SOCKET)?;
        self.store.ledger()?;
        Saved::of(&self.config).reset();
        crate::beacons::Own::of(&self.config).reset();
        if !self.remotes.is_empty() {
            self.ask_child::<()>(Task::MakeKeys).await?;
        }
        self.adopt_records();
        Ok((claim, listener))
    }

    /// Ends only when no master is left to try.
    async fn connect_to_masters(self: &Rc<Self>) -> Stopped {
        sleep(self.link.random_startup_delay.mul_f64(fastrand::f64())).await;
        if self.remotes.is_empty() || self.config.opts.flag("scheduler_before_connect") {
            spawn_local(self.clone().run_scheduler());
            spawn_local(self.clone().serve_returners());
        }
        if self.config.opts.flag("beacons_before_connect") {
            spawn_local(self.clone().run_beacons());
        }
        if self.remotes.is_empty() {
            self.refresh(None).await;
            self.start_up();
            return std::future::pending().await;
        }
        let mut connections = JoinSet::new();
        for group in self.remotes.chunks(if self.link.failover { self.remotes.len() } else { 1 }) {
            let (daemon, group) = (self.clone(), group.to_vec());
            connections.spawn_local(async move {
                daemon.stay_connected(group, async |remote| daemon.serve_master(remote).await).await
            });
        }
        last_to_stop(connections).await
    }

    async fn resume_rollout(&self) {
        if let Err(problem) = self.ask_child::<()>(Task::StartWatchdog).await {
            tracing::error!("{problem}");
        }
    }

    async fn prune_history(&self) {
        loop {
            if let Err(problem) = self.ask_child::<()>(Task::PruneHistory).await {
                tracing::warn!("{}", problem.context("cannot drop old runs from the history"));
            }
            sleep(PRUNING).await;
        }
    }

    /// What is done once, when the minion is first able to work.
    fn start_up(self: &Rc<Self>) {
        if self.has_started.replace(true) {
            return;
        }
        let opts = &self.config.opts;
        if !self.remotes.is_empty() && !opts.flag("scheduler_before_connect") {
            spawn_local(self.clone().run_scheduler());
            spawn_local(self.clone().serve_returners());
        }
        if !opts.flag("beacons_before_connect") {
            spawn_local(self.clone().run_beacons());
        }
        self.start_engines();
        let (function, argument) = match opts.get("startup_states").filter(|states| states.is_truthy()) {
            None => return,
            Some(states) if states == "sls" => ("state.sls", opts.get("sls_list")),
            Some(states) if states == "top" => ("state.top", opts.get("top_file")),
            Some(_) => ("state.highstate", None),
        };
        match Packed::from_value(&Vec::from_iter(argument).into()) {
            Ok(arguments) => {
                let more = Map::default().with_some("ret", opts.get_str("ext_job_cache").as_deref());
                self.start(MinionJob::local(function, arguments, more, !self.remotes.is_empty()), None)
            }
            Err(problem) => tracing::error!("`startup_states` is not run: {problem}"),
        }
    }

    /// A child's own way to the masters: the given one or one that is connected, then those that may stand in for it.
    fn known_masters(&self, origin: Option<&Remote>) -> Vec<KnownMaster> {
        let is_origin = |remote: &Remote| origin.is_some_and(|origin| std::ptr::eq(origin, remote));
        let mut remotes: Vec<_> =
            self.remotes.iter().filter(|remote| self.link.failover || origin.is_none() || is_origin(remote)).collect();
        remotes.sort_by_key(|remote| (!is_origin(remote), !remote.is_connected.get()));
        remotes.iter().map(|remote| remote.for_child()).collect()
    }

    fn assignment(&self, task: Task) -> Assignment {
        Assignment { environment: self.environment.borrow().clone(), task }
    }

    /// Has a child work out one value. It is killed if the answer is no longer awaited.
    async fn ask_child<T: DeserializeOwned>(&self, task: Task) -> Result<T> {
        let mut child = self.fork_server.spawn(self.assignment(task), false).await?;
        if let Some(answer) = child.receive().await {
            return answer;
        }
        match child.wait().await {
            Ending::NotStarted(problem) => Err(problem),
            Ending::Signal(_) | Ending::Exited => Err(error!("a process of the minion's ended without an answer")),
        }
    }

    /// Says whether it got pillar.
    async fn refresh(&self, origin: Option<&Remote>) -> bool {
        match self.ask_child::<Packed>(Task::Refresh { masters: self.known_masters(origin) }).await {
            Ok(fresh) => {
                self.learn(fresh.view());
                fresh.view().field("pillar").is_map()
            }
            Err(problem) => {
                tracing::error!("{}", problem.context("cannot refresh grains and pillar"));
                false
            }
        }
    }

    /// After a refresh, has each master that may have missed it told of the grains, now or when it is next connected.
    fn tell_masters_of_refresh(&self, told: Option<&Remote>) {
        let is_told = |remote: &Remote| {
            remote.is_connected.get() && told.map_or(self.remotes.len() == 1, |told| std::ptr::eq(told, remote))
        };
        for remote in self.remotes.iter().filter(|remote| !is_told(remote)) {
            remote.needs_refresh.set(true);
        }
        self.wake_masters();
    }

    fn learn(&self, fresh: View<'_>) {
        self.known.replace_with(|known| known.updated(fresh));
        self.reschedule.notify_one();
        self.beacons.refreshes.update(|count| count + 1);
        self.beacons.changed.notify_one();
        if fresh.field("pillar").is_map() {
            self.bus.fire("/salt/minion/minion_pillar_refresh_complete", || fields! { "complete" => true });
        }
        natron_host::release_memory();
    }
}
