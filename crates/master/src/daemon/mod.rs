//! The running master. One thread holds all its state and serves every socket; slow work goes to other threads and to
//! worker processes.

mod audience;
mod bus;
mod caller;
mod calls;
mod cluster;
mod commands;
mod door;
mod event_sockets;
mod housekeeping;
mod jobs;
mod journal;
mod key_watch;
mod local;
mod metrics;
mod outbox;
mod pools;
mod reactor;
mod repeats;
mod requests;
mod roster;
mod secrets;
mod sign_in;
mod subscribers;
mod upstreams;
mod workers;

use std::fs::{File, TryLockError};
use std::time::Duration;

use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Result, error};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{LocalSet, spawn_local};

use crate::access::Tokens;
use crate::cannot;
use crate::clock::{self, Micros, Rising};
use crate::pki::{self, KeyFolder};
use crate::store::{self, Reader, Writer};

/// It lasts as long as the process, so every task can hold it.
struct Master {
    config: MasterConfig,
    began: Micros,
    clock: Rising,
    folder: KeyFolder,
    identity: sign_in::Identity,
    /// For small reads only, as they hold up every socket.
    store: Reader,
    journal: journal::Journal,
    cluster: Option<cluster::Cluster>,
    pools: pools::Pools,
    workers: workers::Workers,
    door: door::Door,
    roster: roster::Roster,
    key_watch: key_watch::KeyWatch,
    subscribers: subscribers::Subscribers,
    ledger: jobs::Ledger,
    bus: bus::Bus,
    gate: caller::Gate,
    calls: calls::Calls,
    counters: metrics::Counters,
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
        let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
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
    let folder = KeyFolder::new(&config.pki_dir);
    folder.create()?;
    keep_others_out(&config)?;
    let writer = Writer::open(&config.cachedir, &config.pki_dir)?;
    let (is_new, cluster) = (writer.is_new, cluster::Cluster::connect(&config, &folder).await?);
    let (journal, news) = journal::Journal::start(writer)?;
    let opts = Packed::from_value(&config.opts.clone().into())?;
    let master: &'static Master = Box::leak(Box::new(Master {
        began: clock::now(),
        clock: Rising::default(),
        identity: sign_in::Identity::load(&config, &folder)?,
        store: Reader::open(&config.cachedir, &config.pki_dir)?,
        journal,
        cluster,
        pools: pools::Pools::new(opts.clone()),
        workers: workers::Workers::new(&config, opts),
        door: door::Door::new(),
        roster: roster::Roster::default(),
        key_watch: key_watch::KeyWatch::new()?,
        subscribers: subscribers::Subscribers::new(),
        ledger: jobs::Ledger::default(),
        bus: bus::Bus::default(),
        gate: caller::Gate::new(Tokens::new(&config.cachedir)),
        calls: calls::Calls::default(),
        counters: metrics::Counters::default(),
        folder,
        config,
    }));
    master.pools.check().await?;
    master.reopen_jobs()?;
    spawn_local(master.follow_journal(news));
    if let Some(cluster) = &master.cluster {
        master.join(cluster).await?;
    }
    master.scan_keys()?;
    if let Some(cluster) = &master.cluster {
        cluster.keys_scanned();
    }
    master.forget_the_departed()?;
    if is_new {
        master.inherit_minion_data().await?;
    }

    let requests = door::listen(&master.config, master.config.ret_port)?;
    let publishes = door::listen(&master.config, master.config.publish_port)?;
    master.serve_local()?;
    master.serve_events()?;
    master.start_reactor()?;
    master.follow_upstreams()?;
    spawn_local(metrics::serve(&master.config.opts, || master.metrics()));
    spawn_local(master.admit(requests, requests::serve));
    spawn_local(master.admit(publishes, subscribers::serve));
    spawn_local(master.watch_keys());
    spawn_local(master.watch_jobs());
    spawn_local(master.keep_house());
    tracing::info!("the master is listening, with {} accepted minions", master.roster.len());
    Ok(())
}

/// Two masters on one store would each miss the other's jobs.
fn keep_others_out(config: &MasterConfig) -> Result<()> {
    let directory = store::directory(&config.cachedir);
    pki::private_folder(&directory)?;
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
