//! `salt-minion`: one thread that listens to masters, forks jobs, and sees their results delivered.

mod attend;
mod backoff;
mod control;
mod outbox;
mod remote;
mod runner;
mod timetable;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::rc::Rc;
use std::time::Duration;

use natron_config::{LinkConfig, MinionConfig};
use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Diagnostic, Result, bail, error};
use nix::sys::signal::Signal;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, Semaphore};
use tokio::task::{JoinSet, LocalSet, spawn_local};
use tokio::time::sleep;

use self::outbox::Outbox;
use self::remote::Remote;
use crate::child;
use crate::home::{self, Known};
use crate::job::Job;
use crate::keys;
use crate::link::Channel;
use crate::schedule::Saved;
use crate::store::{self, Store};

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
    known: RefCell<Known>,
    remotes: Vec<Rc<Remote>>,
    /// The jobs that are running, here or left by an earlier daemon, by the names of their records.
    running: RefCell<HashMap<String, runner::Running>>,
    /// What `process_count_max` allows.
    places: Semaphore,
    outbox: Outbox,
    has_started: Cell<bool>,
    reschedule: Notify,
    refreshes: control::Refreshes,
}

/// Runs the minion until SIGTERM or SIGINT. Its jobs outlive it, and the next daemon delivers their results.
///
/// `ready` is called once nothing but the network can stop it from working.
pub fn serve(config: MinionConfig, ready: &dyn Fn()) -> Result<(), Stopped> {
    let daemon = Rc::new(Daemon::new(config)?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| error!("cannot start: {cause}"))?;
    LocalSet::new().block_on(&runtime, daemon.run(ready))
}

impl Daemon {
    fn new(config: MinionConfig) -> Result<Self> {
        let mut link = config.link()?;
        if !natron_wire::is_valid_id(&config.id) {
            bail!(
                "the id `{}` cannot be a minion's, as it is not safe as the name of a file",
                config.id.escape_debug()
            );
        }
        if link.random_master {
            fastrand::shuffle(&mut link.masters);
        }
        let store = Store::of(&config);
        Ok(Self {
            remotes: link.masters.iter().cloned().map(Remote::new).map(Rc::new).collect(),
            places: Semaphore::new(link.process_count_max.unwrap_or(usize::MAX).min(Semaphore::MAX_PERMITS)),
            outbox: Outbox::new(store.records(), link.masters.iter().map(ToString::to_string).collect()),
            config: Rc::new(config),
            link: Rc::new(link),
            store,
            known: RefCell::default(),
            running: RefCell::default(),
            has_started: Cell::new(false),
            reschedule: Notify::new(),
            refreshes: control::Refreshes::default(),
        })
    }

    async fn run(self: Rc<Self>, ready: &dyn Fn()) -> Result<(), Stopped> {
        let hear = |kind: Signal| {
            signal(SignalKind::from_raw(kind as i32)).map_err(|cause| error!("cannot hear {kind}: {cause}"))
        };
        let (mut terminate, mut interrupt) = (hear(Signal::SIGTERM)?, hear(Signal::SIGINT)?);
        let (refresh, mut reschedule) = (hear(store::REFRESH)?, hear(store::RESCHEDULE)?);
        let work = async {
            let (_claim, listener) = self.settle_in().await?;
            ready();
            let reschedules = async {
                while reschedule.recv().await.is_some() {
                    self.reschedule.notify_one();
                }
            };
            tokio::select! {
                stopped = self.attend_masters() => Err(stopped),
                _ = async { tokio::join!(self.refresh_when_asked(refresh), self.serve_control(listener), reschedules, self.watch_records(), self.insist_on_pillar(), self.prune_history()) } => Ok(()),
            }
        };
        tokio::select! {
            outcome = work => return outcome,
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("The minion is stopping");
        self.outbox.secure_all();
        Ok(())
    }

    /// Becomes this id's one daemon, for as long as the file is open.
    async fn settle_in(&self) -> Result<(File, UnixListener)> {
        self.store.prepare()?;
        let deadline = tokio::time::Instant::now() + HANDOVER;
        let claim = loop {
            match self.store.claim()? {
                Some(claim) => break claim,
                None if tokio::time::Instant::now() < deadline => sleep(Duration::from_millis(50)).await,
                None => bail!(
                    "another salt-minion is running as `{}`, on {}",
                    self.config.id,
                    self.config.cachedir.display()
                ),
            }
        };
        let listener = crate::control::listen(&self.store)?;
        self.store.ledger()?;
        Saved::of(&self.config).reset();
        if !self.remotes.is_empty() {
            child::ask(|| keys::identity(&self.config, &self.link).map(|_| Packed::default())).await?;
        }
        self.adopt_records();
        Ok((claim, listener))
    }

    /// Ends only when no master is left to try.
    async fn attend_masters(self: &Rc<Self>) -> Stopped {
        sleep(self.link.random_startup_delay.mul_f64(fastrand::f64())).await;
        if self.remotes.is_empty() || self.config.opts.flag("scheduler_before_connect") {
            spawn_local(self.clone().keep_timetable());
        }
        if self.remotes.is_empty() {
            self.refresh(None).await;
            self.start_up();
            return std::future::pending().await;
        }
        let mut attendants = JoinSet::new();
        for group in self.remotes.chunks(if self.link.failover { self.remotes.len() } else { 1 }) {
            attendants.spawn_local(self.clone().attend(group.to_vec()));
        }
        loop {
            let stopped = attendants.join_next().await.and_then(Result::ok);
            match stopped.unwrap_or_else(|| error!("the minion stopped on a bug of its own").into()) {
                Stopped::Rejected(problem) if !attendants.is_empty() => tracing::error!("{problem}"),
                stopped => return stopped,
            }
        }
    }

    async fn prune_history(&self) {
        loop {
            let prune = || natron_session::prune_history(&self.config).map(|()| Packed::default());
            if let Err(problem) = child::ask(prune).await {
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
            spawn_local(self.clone().keep_timetable());
        }
        let (function, argument) = match opts.get("startup_states").filter(|states| states.is_truthy()) {
            None => return,
            Some(states) if states == "sls" => ("state.sls", opts.get("sls_list")),
            Some(states) if states == "top" => ("state.top", opts.get("top_file")),
            Some(_) => ("state.highstate", None),
        };
        match Packed::from_value(&Vec::from_iter(argument).into()) {
            Ok(arguments) => {
                self.start(Job::local(function, arguments, Map::default(), !self.remotes.is_empty()), None)
            }
            Err(problem) => tracing::error!("`startup_states` is not run: {problem}"),
        }
    }

    /// A child's own way to the masters: the given one or one that is connected, then those that may stand in for it.
    fn channel(&self, origin: Option<&Remote>) -> Option<Rc<Channel>> {
        let is_origin = |remote: &Remote| origin.is_some_and(|origin| std::ptr::eq(origin, remote));
        let mut remotes: Vec<_> =
            self.remotes.iter().filter(|remote| self.link.failover || origin.is_none() || is_origin(remote)).collect();
        remotes.sort_by_key(|remote| (!is_origin(remote), !remote.is_connected.get()));
        let routes = remotes.iter().map(|remote| remote.route()).collect();
        Channel::new(self.config.clone(), self.link.clone(), routes).inspect(|channel| channel.advertise())
    }

    /// Says whether it got pillar.
    async fn refresh(&self, origin: Option<&Remote>) -> bool {
        match child::ask(|| home::survey(&self.config, self.channel(origin).as_ref())).await {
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
    fn spread(&self, told: Option<&Remote>) {
        let is_told = |remote: &Remote| {
            remote.is_connected.get() && told.map_or(self.remotes.len() == 1, |told| std::ptr::eq(told, remote))
        };
        self.remotes.iter().filter(|remote| !is_told(remote)).for_each(|remote| remote.is_stranger.set(true));
        self.wake_masters();
    }

    fn learn(&self, fresh: View<'_>) {
        self.known.replace_with(|known| known.updated(fresh));
        self.reschedule.notify_one();
        natron_host::release_memory();
    }
}
