//! The running master. One thread holds all its state and serves every socket; slow work goes to other threads and to
//! worker processes.

mod audience;
mod auth;
mod bus;
mod calls;
mod cluster;
mod commands;
mod commits;
mod connections;
mod engines;
mod event_sockets;
mod highstates;
mod housekeeping;
mod jobs;
mod key_watch;
mod local;
mod metrics;
mod permissions;
mod pools;
mod reactor;
mod registry;
mod repeats;
mod requests;
mod returners;
mod rollouts;
mod secrets;
mod sign_in;
mod subscribers;
mod tcp_subscribers;
mod unix_socket;
mod upstreams;
mod workers;

use std::fs::{File, TryLockError};
use std::time::Duration;

pub use commands::may_fire;
use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Result, error};
use natron_ipc::outbox;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{LocalSet, spawn_local};

use crate::cannot;
use crate::clock::{self, Micros, Rising};
use crate::pki::{self, KeyDirectory};
use crate::store::{self, Reader, Writer};

/// How many runners and wheel functions may run at once for local programs, and how many may be running or waiting.
const MAX_RUNNING_CALLS: usize = 32;
const MAX_QUEUED_CALLS: usize = 1000;

/// The master's parts. Each holds its own state, and those that work alone are given only what they use. A method is
/// `Master`'s own only where it ties several of them together.
///
/// It lasts as long as the process, so every task can hold it.
struct Master {
    config: &'static MasterConfig,
    began: Micros,
    clock: &'static Rising,
    counters: metrics::Counters,

    // Keys.
    directory: KeyDirectory,
    identity: sign_in::Identity,
    key_watch: key_watch::KeyWatch,

    // Stored data.
    /// For small reads only, as they hold up every socket.
    store: Reader,
    commits: commits::CommitQueue,
    cluster: Option<&'static cluster::Cluster>,

    // Minions and their jobs.
    connections: connections::Connections,
    registry: registry::Registry,
    subscribers: subscribers::Subscribers,
    open_jobs: jobs::OpenJobs,
    rollouts: rollouts::Rollouts,

    // Local programs.
    auth: auth::Auth,
    calls: calls::Calls,
    bus: bus::Bus,
    returners: &'static returners::Returners,

    // Slow work.
    pools: pools::Pools,
    workers: &'static workers::Workers,
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// Runs the master until it is told to stop. `ready` is called once it listens.
pub fn serve(config: MasterConfig, ready: impl FnOnce()) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_stack_size(pools::STACK_SIZE)
        .thread_keep_alive(Duration::from_secs(30))
        .build()
        .map_err(|cause| error!("cannot start: {cause}"))?;
    let tasks = LocalSet::new();
    let outcome = tasks.block_on(&runtime, async {
        let listen = |kind| signal(kind).map_err(|cause| error!("cannot listen for signals: {cause}"));
        let mut terminate = listen(SignalKind::terminate())?;
        let mut interrupt = listen(SignalKind::interrupt())?;
        let life = async {
            start(config).await?;
            ready();
            std::future::pending().await
        };
        tokio::select! {
            outcome = life => outcome,
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        }
    });
    // All that was acknowledged is stored, so there is nothing to wait for or to undo.
    std::mem::forget((tasks, runtime));
    outcome
}

async fn start(config: MasterConfig) -> Result<()> {
    let config = leak(config);
    let directory = KeyDirectory::new(&config.pki_dir);
    directory.create()?;
    lock_cachedir(config)?;
    // Stock Salt's runners fail without it, as when a stock minion on this machine calls one.
    _ = pki::private_directory(&config.cachedir.join("proc"));
    let writer = Writer::open(&config.cachedir, &config.pki_dir)?;
    let is_new = writer.is_new;
    let cluster = cluster::Cluster::connect(config, &directory).await?.map(leak);
    let (commits, notices) = commits::CommitQueue::start(writer)?;
    let opts = Packed::from_value(&config.opts.clone().into())?;
    let clock = leak(Rising::default());
    let workers = leak(workers::Workers::new(config, opts.clone()));
    let returners = leak(returners::Returners::new(config)?);
    let master = leak(Master {
        began: clock::now(),
        clock,
        identity: sign_in::Identity::load(config, &directory)?,
        store: Reader::open(&config.cachedir, &config.pki_dir)?,
        commits,
        cluster,
        pools: pools::Pools::new(opts),
        workers,
        connections: connections::Connections::new(),
        registry: registry::Registry::new(&config.opts),
        key_watch: key_watch::KeyWatch::new()?,
        subscribers: subscribers::Subscribers::new(),
        open_jobs: jobs::OpenJobs::new(config.syndic_wait),
        bus: bus::Bus::new(cluster, returners),
        rollouts: rollouts::Rollouts::default(),
        returners,
        auth: auth::Auth::new(config, workers),
        calls: calls::Calls::new(workers, clock, MAX_RUNNING_CALLS, MAX_QUEUED_CALLS),
        counters: metrics::Counters::default(),
        directory,
        config,
    });
    master.pools.check().await?;
    master.reopen_jobs()?;
    master.rollouts.reopen(&master.store)?;
    spawn_local(master.follow_commits(notices));
    if let Some(cluster) = master.cluster {
        master.join(cluster).await?;
    }
    master.scan_keys()?;
    if let Some(cluster) = master.cluster {
        cluster.keys_scanned();
    }
    master.forget_removed_minions()?;
    if is_new {
        master.inherit_minion_data().await?;
    }

    let requests = connections::listen(config, config.ret_port)?;
    let publishes = connections::listen(config, config.publish_port)?;
    master.serve_local()?;
    event_sockets::serve(&config.sock_dir, &master.bus)?;
    reactor::start(&config.opts, &master.bus, workers, clock)?;
    returners.start(workers);
    engines::start(&config.opts, workers);
    upstreams::follow_all(&config.opts, &master.bus)?;
    spawn_local(metrics::serve(&config.opts, || master.metrics()));
    let fleet_size = move || (!master.is_cut_off()).then(|| master.registry.len());
    spawn_local(
        master.connections.accept_all(requests, fleet_size, move |stream, peer| requests::serve(master, stream, peer)),
    );
    spawn_local(
        master
            .connections
            .accept_all(publishes, fleet_size, move |stream, peer| subscribers::serve(master, stream, peer)),
    );
    spawn_local(master.watch_keys());
    spawn_local(master.watch_jobs());
    spawn_local(master.run_housekeeping());
    spawn_local(master.rollouts.drive(workers, move || master.cluster.is_none_or(|cluster| cluster.is_leader())));
    tracing::info!("the master is listening, with {} accepted minions", master.registry.len());
    Ok(())
}

/// Two masters on one store would each miss the other's jobs.
fn lock_cachedir(config: &MasterConfig) -> Result<()> {
    let directory = store::directory(&config.cachedir);
    pki::private_directory(&directory)?;
    let path = directory.join("master.lock");
    let lock = File::create(&path).map_err(cannot("make", &path))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => Err(error!("another master is using {}", config.cachedir.display())),
        Err(TryLockError::Error(cause)) => Err(cannot("lock", &path)(cause)),
        Ok(()) => {
            std::mem::forget(lock);
            Ok(())
        }
    }
}
