//! Several masters as one, through NATS.
//!
//! JetStream puts every [`Change`] in one order, and each master applies them all to its own store, so there is no
//! consensus here. Who is connected, and events that are not stored, go by plain NATS messages.
//! Everything but the beats is sealed.

mod follow;
mod gossip;
mod identity;
mod keys;
mod link;
mod restate;
mod send;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::{Duration, Instant};

use async_nats::jetstream::stream;
use natron_config::MasterConfig;
use natron_data::digest::Algorithm;
use natron_data::{Result, error};
use natron_wire::{PrivateKey, Secret};
use tokio::sync::oneshot;
use tokio::task::spawn_local;

use self::link::{Link, persist};
use super::Master;
use super::commits::Done;
use crate::pki::KeyDirectory;
use crate::store::{Change, Reader};

/// How often each master writes to each stream, so that silence means that something is wrong.
const BEAT: Duration = Duration::from_secs(1);

/// After this long without word, a master stops judging jobs.
const DOUBT: Duration = Duration::from_secs(4);

/// After this long, a change is given up, and the master sends its minions away to another.
const CUT_OFF: Duration = Duration::from_secs(15);

const LEAST_RETENTION: Duration = Duration::from_secs(3600);

pub(super) struct Cluster {
    link: Link,
    /// Tells this run of this master from all others.
    me: String,
    /// The same in every run of this master, so that its beats replace one another.
    seat: String,
    began: Instant,
    count: Cell<u64>,
    /// This master's changes that have yet to come back, by their number.
    awaited: RefCell<HashMap<u64, Done>>,
    /// The last word on each fact.
    facts: Stream,
    /// Jobs, results and requests, for as long as jobs are kept.
    jobs: Stream,
    /// Held jobs and their results, each until the masters delete it.
    held: Stream,
    key: PrivateKey,
    secret: Secret,
    /// Whether the masters' keys have been compared since this one started.
    has_joined: Cell<bool>,
    gossip: gossip::Gossip,
    keys: keys::Mirror,
}

struct Stream {
    config: stream::Config,
    subject: String,
    /// What the store files its position under. It differs if the stream is deleted and made again.
    lineage: RefCell<String>,
    position: Cell<u64>,
    queue: send::Queue,
    /// When the store was last level with it.
    heard: Cell<Option<Instant>>,
}

impl Stream {
    /// Waits until NATS has it.
    async fn make(link: &Link, kind: &str, shape: impl FnOnce(&mut stream::Config)) -> Self {
        let mut config = link.stream_config(kind);
        shape(&mut config);
        let make = async || link.jetstream.get_or_create_stream(config.clone()).await;
        persist(&format!("make the stream {}", config.name), make).await;
        Self {
            config,
            subject: link.subject(kind),
            lineage: RefCell::default(),
            position: Cell::new(0),
            queue: send::Queue::default(),
            heard: Cell::new(None),
        }
    }

    fn name(&self) -> &str {
        &self.config.name
    }

    fn place(&self, position: u64) -> Option<(String, u64)> {
        Some((self.lineage.borrow().clone(), position))
    }
}

impl Cluster {
    /// Waits until NATS answers. A master without a key pair is given the cluster's.
    pub async fn connect(config: &MasterConfig, directory: &KeyDirectory) -> Result<Option<Self>> {
        let Some(link) = Link::open(config).await? else { return Ok(None) };
        let max_age = if config.keep_jobs.is_zero() { Duration::ZERO } else { config.keep_jobs.max(LEAST_RETENTION) };
        let facts = Stream::make(&link, "facts", |stream| stream.max_messages_per_subject = 1).await;
        let jobs = Stream::make(&link, "jobs", |stream| stream.max_age = max_age).await;
        let held = Stream::make(&link, "held", |_| {}).await;
        let kind = natron_wire::scheme(&config.opts, "key_type", natron_wire::KeyType::named)?;
        let key = link.settle_key(&facts, directory, kind, config.keysize).await?;
        let me = natron_wire::nonce();
        let gossip = gossip::Gossip::new();
        let keys = keys::Mirror::default();
        let seat = Algorithm::Sha1.hex(format!("{} {}", config.id, config.cachedir.display()).as_bytes());
        Ok(Some(Self {
            link,
            me,
            seat,
            began: Instant::now(),
            count: Cell::new(0),
            awaited: RefCell::default(),
            facts,
            jobs,
            held,
            secret: Secret::derive(key.pem().as_bytes(), "natron cluster"),
            key,
            has_joined: Cell::new(false),
            gossip,
            keys,
        }))
    }

    fn streams(&self) -> [&Stream; 3] {
        [&self.facts, &self.jobs, &self.held]
    }

    fn silence(&self) -> Duration {
        self.streams()
            .iter()
            .map(|stream| stream.heard.get().map_or(Duration::MAX, |heard| heard.elapsed()))
            .max()
            .unwrap_or_default()
    }

    /// Whether what this master knows of jobs and minions is current.
    pub fn is_current(&self) -> bool {
        self.silence() < DOUBT
    }

    pub fn is_cut_off(&self) -> bool {
        self.silence() > CUT_OFF
    }

    /// Sends a change. The outcome comes when the change has come back and been applied here.
    pub fn commit(&'static self, change: &Change, store: &Reader) -> impl Future<Output = Result<bool>> + use<> {
        let (done, outcome) = oneshot::channel();
        self.count.update(|count| count + 1);
        let number = self.count.get();
        self.awaited.borrow_mut().insert(number, done);
        self.enqueue(number, change, store);
        async {
            let outcome = tokio::time::timeout(CUT_OFF, outcome).await.ok().and_then(Result::ok);
            outcome.unwrap_or_else(|| Err(error!("the cluster did not confirm it in time, and it may yet take effect")))
        }
    }
}

impl Master {
    /// Returns when the store and the key files are level with the cluster.
    pub(super) async fn join(&'static self, cluster: &'static Cluster) -> Result<()> {
        for stream in cluster.streams() {
            spawn_local(cluster.send_all(stream));
        }
        spawn_local(self.follow_cluster(cluster));
        self.start_gossip(cluster).await?;
        let mut warn_at = Some(Instant::now() + CUT_OFF);
        while !cluster.has_joined.get() || !cluster.is_current() {
            if warn_at.take_if(|until| *until < Instant::now()).is_some() {
                tracing::warn!("the master is still catching up with the cluster, and listens when it has");
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        self.mirror_all_keys(cluster)?;
        spawn_local(self.watch_cluster(cluster));
        Ok(())
    }

    async fn watch_cluster(&'static self, cluster: &'static Cluster) {
        let mut was_cut_off = false;
        loop {
            tokio::time::sleep(BEAT).await;
            cluster.awaited.borrow_mut().retain(|_, done| !done.is_closed());
            match (std::mem::replace(&mut was_cut_off, cluster.is_cut_off()), was_cut_off) {
                (false, true) => {
                    tracing::error!("this master has lost the cluster, and serves no minion until it is back");
                    for (id, _) in self.subscribers.all() {
                        self.subscribers.dismiss(&id);
                    }
                }
                (true, false) => tracing::warn!("this master is level with the cluster again"),
                _ => {}
            }
        }
    }

    /// A master that is cut off cannot know which keys are still good.
    pub(super) fn is_cut_off(&self) -> bool {
        self.cluster.is_some_and(Cluster::is_cut_off)
    }
}
