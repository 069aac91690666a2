//! What masters tell each other and do not store: who is connected to each, and events.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Result, error, fields, packed};
use tokio::sync::{Notify, mpsc};
use tokio::task::spawn_local;

use super::{BEAT, Cluster};
use crate::daemon::Master;

/// How long a silent master's minions still count as connected.
const MEMORY: Duration = Duration::from_secs(4);
/// How often the whole list goes out even if it has not changed, in case it was missed.
const REMINDER: Duration = Duration::from_secs(5);
const IDS_IN_A_MESSAGE: usize = 1500;
const EVENTS_WAITING: usize = 10_000;

/// A minion that is connected to another master.
#[derive(Clone)]
pub(in crate::daemon) struct RemoteMinion {
    pub address: String,
    pub is_natron: bool,
}

struct Other {
    heard: Instant,
    minions: HashMap<String, RemoteMinion>,
    /// The list that is arriving in parts.
    next: HashMap<String, RemoteMinion>,
}

pub(super) struct Gossip {
    others: RefCell<HashMap<String, Other>>,
    changed: Notify,
    events: mpsc::Sender<Packed>,
    unsent: RefCell<Option<mpsc::Receiver<Packed>>>,
}

impl Gossip {
    pub fn new() -> Self {
        let (events, unsent) = mpsc::channel(EVENTS_WAITING);
        Self { others: RefCell::default(), changed: Notify::new(), events, unsent: Some(unsent).into() }
    }

    fn hear(&self, from: &str, message: View<'_>) {
        let mut others = self.others.borrow_mut();
        let other = others.entry(from.to_owned()).or_insert_with(|| {
            // A newcomer needs our list.
            self.changed.notify_one();
            Other { heard: Instant::now(), minions: HashMap::new(), next: HashMap::new() }
        });
        other.heard = Instant::now();
        let entry = |(id, about): (View<'_>, View<'_>)| {
            Some((
                id.as_str()?.to_owned(),
                RemoteMinion {
                    address: about.text("address")?.to_owned(),
                    is_natron: about.field("natron").is_truthy(),
                },
            ))
        };
        if message.field("first").is_truthy() {
            other.next.clear();
        }
        other.next.extend(message.field("minions").entries().filter_map(entry));
        if message.field("last").is_truthy() {
            other.minions = std::mem::take(&mut other.next);
        }
    }
}

impl Cluster {
    pub fn presence_changed(&self) {
        self.gossip.changed.notify_one();
    }

    pub fn remote_minion(&self, id: &str) -> Option<RemoteMinion> {
        self.gossip.others.borrow().values().find_map(|other| other.minions.get(id).cloned())
    }

    pub fn remote_minions(&self) -> Vec<(String, String)> {
        self.gossip
            .others
            .borrow()
            .values()
            .flat_map(|other| &other.minions)
            .map(|(id, remote_minion)| (id.clone(), remote_minion.address.clone()))
            .collect()
    }

    /// Whether this master is the one to do what only one may. It has had time to hear of any other by then.
    pub fn is_leader(&self) -> bool {
        self.is_current()
            && self.began.elapsed() > MEMORY
            && self.gossip.others.borrow().keys().all(|other| *other > self.me)
    }

    /// How many other masters are heard from.
    pub fn others(&self) -> usize {
        self.gossip.others.borrow().len()
    }

    pub fn share_event(&self, tag: &str, data: &Map) {
        if self.gossip.events.try_send(packed! { "from" => self.me, "tag" => tag, "data" => data }).is_err() {
            tracing::info!("an event does not reach the other masters, as too many are waiting");
        }
    }

    async fn tell(&self, message: Packed) {
        let told = tokio::time::timeout(
            BEAT,
            self.link.client.publish(self.link.subject("gossip"), self.secret.seal(b"", message.view()).into()),
        )
        .await;
        if let Ok(Err(cause)) = told {
            tracing::warn!("a message does not reach the other masters: {cause}");
        }
    }
}

impl Master {
    pub(super) async fn start_gossip(&'static self, cluster: &'static Cluster) -> Result<()> {
        let mut messages = cluster
            .link
            .client
            .subscribe(cluster.link.subject("gossip"))
            .await
            .map_err(|cause| error!("cannot listen to NATS: {cause}"))?;
        spawn_local(async move {
            while let Some(message) = messages.next().await {
                let Some(opened) = cluster.secret.open(b"", &message.payload) else { continue };
                let message = opened.view();
                match (message.text("from").filter(|from| *from != cluster.me), message.text("tag")) {
                    (Some(_), Some(tag)) => self.bus.tell(tag, false, || Map::without(message.field("data"), &[])),
                    (Some(from), None) => cluster.gossip.hear(from, message),
                    (None, _) => {}
                }
            }
        });
        let unsent = cluster.gossip.unsent.take();
        spawn_local(async move {
            let Some(mut unsent) = unsent else { return };
            while let Some(event) = unsent.recv().await {
                cluster.tell(event).await;
            }
        });
        spawn_local(self.tell_who_is_here(cluster));
        Ok(())
    }

    async fn tell_who_is_here(&self, cluster: &Cluster) {
        let mut listed = Instant::now();
        let mut is_changed = true;
        loop {
            cluster.gossip.others.borrow_mut().retain(|_, other| other.heard.elapsed() < MEMORY);
            if is_changed || listed.elapsed() > REMINDER {
                listed = Instant::now();
                let about = |(id, address): (String, std::net::IpAddr)| {
                    let is_natron = self.registry.get(&id)?.is_natron.get();
                    Some((id, packed! { "address" => address.to_string(), "natron" => is_natron }))
                };
                let here: Vec<_> = self.subscribers.all().into_iter().filter_map(about).collect();
                let parts = here.len().div_ceil(IDS_IN_A_MESSAGE).max(1);
                for part in 0..parts {
                    let minions: Map = here
                        .iter()
                        .skip(part * IDS_IN_A_MESSAGE)
                        .take(IDS_IN_A_MESSAGE)
                        .map(|(id, about)| (id, about))
                        .collect();
                    cluster.tell(packed! { "from" => cluster.me, "first" => part == 0, "last" => part + 1 == parts, "minions" => minions }).await;
                }
                // A long list goes out less often.
                tokio::time::sleep(
                    Duration::from_millis(20) + Duration::from_micros(50) * here.len().min(15_000) as u32,
                )
                .await;
            } else {
                cluster.tell(fields! { "from" => cluster.me }.finish()).await;
            }
            is_changed = tokio::time::timeout(BEAT, cluster.gossip.changed.notified()).await.is_ok();
        }
    }
}
