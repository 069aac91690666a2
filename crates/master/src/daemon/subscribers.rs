//! The publish port. A subscriber only claims an id, and gets what is sealed for that id alone.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::rc::Rc;

use natron_data::msgpack::{Map, Packed, Raw, View};
use natron_data::{Result, fields};
use natron_wire::Transport;
use natron_wire::zmtp::{Connection, Role};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;

use super::Master;
use super::cluster::Cluster;
use super::connections::{self, Connections, Peer, TRANSFER};
use super::pools::Lane;
use super::tcp_subscribers::RecentSignIns;
use crate::clock::{self, Micros};

/// How many connections may claim one id.
const MOST_CLAIMS: usize = 8;
/// How many jobs a subscriber may fall behind before it is cut off.
const BACKLOG: usize = 20_000;
/// The KiB of sealed jobs that may be on their way at once.
const SENDING: usize = 128 << 10;
/// A list of more ids than this is sent to each minion as its own id alone.
const LONG_LIST: usize = 100;

/// The field of a stored load that holds what only syndics are sent.
pub(super) const RELAY: &str = "relay";

/// The id whose connection takes what is for one of a job's targets.
pub(super) fn receiver(target: &str) -> &str {
    natron_ipc::syndic_of(target).unwrap_or(target)
}

pub(super) struct Subscribers {
    /// Each id's connections, from the oldest.
    claims: RefCell<HashMap<String, Vec<Claim>>>,
    sending: Semaphore,
    pub recent: RecentSignIns,
}

struct Claim {
    peer: Rc<Peer>,
    queue: mpsc::Sender<Rc<Publish>>,
    is_sending: Rc<Cell<bool>>,
}

/// A job's load, ready to be sealed for each of its minions.
pub(super) struct Publish {
    fields: Map,
    size: usize,
    /// The target, if it is a long list.
    list: Option<Packed>,
    /// What syndics are told beside the job. Without it, the job is not theirs to pass on.
    relay: Option<Packed>,
    deadline: Micros,
}

impl Publish {
    pub fn new(load: &Packed, deadline: Micros) -> Rc<Self> {
        let needs_target = load.view().field("tgt").items().nth(LONG_LIST).is_some();
        let fields = Map::without(load.view(), if needs_target { &["tgt", RELAY] } else { &[RELAY] });
        let list = needs_target.then(|| load.view().field("tgt").to_packed());
        let relay = load.view().get(RELAY).map(View::to_packed);
        let size = load.bytes().len() - if needs_target { load.view().field("tgt").packed_bytes().len() } else { 0 };
        Rc::new(Self { fields, size, list, relay, deadline })
    }

    fn fields_for(&self, id: &str, is_syndic: bool) -> Map {
        let fields = self.fields.clone();
        match &self.relay {
            _ if !is_syndic => fields.with_some("tgt", self.list.as_ref().map(|_| [id])),
            Some(relay) => {
                let window = ((self.deadline - clock::now()) / 1_000_000).max(1);
                let fields = fields.with_some("tgt", self.list.as_ref()).with("window", window);
                relay.view().entries().fold(fields, |fields, (key, value)| fields.with(key, value))
            }
            // It is for a minion that shares the key. A stock syndic passes on whatever it hears.
            None => {
                Map::without(fields.finish().view(), &["tgt", "tgt_type"]).with("tgt", [id]).with("tgt_type", "list")
            }
        }
    }
}

impl Subscribers {
    pub fn new() -> Self {
        Self { claims: RefCell::default(), sending: Semaphore::new(SENDING), recent: RecentSignIns::default() }
    }

    pub fn has(&self, id: &str) -> bool {
        self.claims.borrow().contains_key(receiver(id))
    }

    pub fn count(&self, id: &str) -> usize {
        self.claims.borrow().get(id).map_or(0, Vec::len)
    }

    /// Whether the master has yet to hand over something for this id, as when thousands of jobs wait to be signed.
    pub fn owes(&self, id: &str) -> bool {
        let is_owed = |claim: &Claim| claim.is_sending.get() || claim.queue.capacity() < BACKLOG;
        self.claims.borrow().get(receiver(id)).is_some_and(|claims| claims.iter().all(is_owed))
    }

    /// The ids that are claimed, and from where.
    pub fn all(&self) -> Vec<(String, IpAddr)> {
        self.claims
            .borrow()
            .iter()
            .filter_map(|(id, claims)| Some((id.clone(), claims.first()?.peer.address)))
            .collect()
    }

    pub fn send(&self, id: &str, publish: &Rc<Publish>) {
        for claim in self.claims.borrow().get(receiver(id)).into_iter().flatten() {
            claim.queue.try_send(publish.clone()).unwrap_or_else(|_| claim.peer.close());
        }
    }

    pub fn dismiss(&self, id: &str) {
        for claim in self.claims.borrow_mut().remove(id).into_iter().flatten() {
            claim.peer.close();
        }
    }

    /// An accepted id has one connection that never gives way to the crowd.
    pub fn trust_first(&self, connections: &Connections, id: &str) {
        if let Some(claim) = self.claims.borrow().get(id).and_then(|claims| claims.first()) {
            connections.trust(&claim.peer);
        }
    }

    /// With too many claims, one from a strange address goes, or else the second oldest.
    fn add(&self, id: &str, claim: Claim, proven: Option<IpAddr>) {
        let mut all = self.claims.borrow_mut();
        let claims = all.entry(id.to_owned()).or_insert_with(|| Vec::with_capacity(1));
        claims.push(claim);
        if claims.len() > MOST_CLAIMS {
            let strange = claims.iter().position(|claim| proven.is_some_and(|proven| claim.peer.address != proven));
            claims.remove(strange.unwrap_or(1)).peer.close();
        }
    }

    fn remove(&self, id: &str, peer: &Rc<Peer>) {
        let mut all = self.claims.borrow_mut();
        let Some(claims) = all.get_mut(id) else { return };
        claims.retain(|claim| !Rc::ptr_eq(&claim.peer, peer));
        if claims.is_empty() {
            all.remove(id);
        }
    }
}

pub(super) async fn serve(master: &'static Master, stream: TcpStream, peer: Rc<Peer>) -> io::Result<()> {
    let transport = master.identity.transport;
    let mut connection = Box::pin(connections::handshake(transport, stream, Role::Publisher, &peer)).await?;
    let id = match transport {
        Transport::ZeroMq => {
            connection.set_limit(256);
            String::from_utf8_lossy(connection.peer_identity()).into_owned()
        }
        Transport::Tcp => tokio::select! {
            id = Box::pin(master.identify_subscriber(&mut connection)) => id?,
            cause = peer.closed() => return Err(cause),
        },
    };
    let (queue, jobs) = mpsc::channel(BACKLOG);
    let minion = master.registry.get(&id);
    let is_sending = Rc::new(Cell::new(false));
    master.subscribers.add(
        &id,
        Claim { peer: peer.clone(), queue, is_sending: is_sending.clone() },
        minion.as_ref().and_then(|minion| minion.address.get()),
    );
    if let Some(minion) = minion {
        tracing::debug!("{id} subscribes to jobs from {}", peer.address);
        minion.is_starting.set(clock::now() - master.began > 30_000_000);
    }
    master.presence_changed(&id);
    let cause = tokio::select! {
        biased;
        cause = peer.closed() => cause,
        Err(cause) = master.deliver_all(&id, connection, jobs, &is_sending) => cause,
    };
    master.subscribers.remove(&id, &peer);
    master.presence_changed(&id);
    Err(cause)
}

impl Master {
    pub(super) fn presence_changed(&'static self, id: &str) {
        if self.registry.get(id).is_some() {
            if let Some(cluster) = self.cluster {
                cluster.presence_changed();
            }
            self.subscribers.trust_first(&self.connections, id);
            self.check_soon(id);
            if self.registry.is_syndic(id) {
                self.check_soon(&natron_ipc::syndic_target(id));
            }
        }
    }

    /// To this master, or to another of its cluster.
    pub(super) fn is_connected(&self, id: &str) -> bool {
        self.subscribers.has(id) || self.cluster.is_some_and(|cluster| cluster.remote_minion(receiver(id)).is_some())
    }

    /// The accepted minions that are connected, and their addresses.
    pub(super) fn connected(&self) -> std::collections::BTreeMap<String, String> {
        let here = self.subscribers.all().into_iter().map(|(id, address)| (id, address.to_string()));
        self.cluster
            .into_iter()
            .flat_map(Cluster::remote_minions)
            .chain(here)
            .filter(|(id, _)| self.registry.get(id).is_some())
            .collect()
    }

    async fn deliver_all(
        &'static self,
        id: &str,
        mut connection: Connection,
        mut jobs: mpsc::Receiver<Rc<Publish>>,
        is_sending: &Cell<bool>,
    ) -> io::Result<()> {
        loop {
            is_sending.set(false);
            let publish = tokio::select! {
                biased;
                // A subscriber says nothing that matters, but reading shows when it hangs up.
                subscription = connection.receive() => { subscription?; continue }
                publish = jobs.recv() => publish.ok_or(io::ErrorKind::ConnectionAborted)?,
            };
            is_sending.set(true);
            Box::pin(async {
                let _room = self.subscribers.sending.acquire_many((publish.size >> 10).min(SENDING) as u32).await;
                match self.seal_publish(id, &publish).await.map_err(io::Error::other)? {
                    Some(message) => timeout(TRANSFER, connection.send(&[], message.bytes())).await?,
                    None => Ok(()),
                }
            })
            .await?;
        }
    }

    async fn seal_publish(&'static self, id: &str, publish: &Publish) -> Result<Option<Packed>> {
        let Some(minion) = self.registry.get(id) else { return Ok(None) };
        let is_natron = minion.is_natron.get();
        let remember = (publish.deadline - clock::now()).max(0) / 1_000_000 + 3600;
        let load = publish
            .fields_for(id, self.registry.is_syndic(id))
            .with("serial", self.clock.next())
            .with("remember", remember);
        let session = minion.session().filter(|session| session.publish.cipher() == self.identity.cipher);
        let secret = session.unwrap_or_else(|| self.renew_session(&minion)).publish;
        let sealed = secret.seal(b"", load.finish().view());
        let envelope = |sealed: &[u8]| fields! { "enc" => "aes", "load" => Raw(sealed) };
        // A Natron minion knows that only the master shares its key. A stock one may insist on a signature.
        if is_natron || !self.config.opts.flag("sign_pub_messages") {
            return Ok(Some(envelope(&sealed).finish()));
        }
        let key = self.identity.key.clone();
        let signing = self.identity.signing;
        let sign = move || {
            Ok(envelope(&sealed)
                .with("sig_algo", signing.name())
                .with("sig", Raw(&key.sign(signing, &sealed)?))
                .finish())
        };
        self.pools.run(Lane::Signing, sign).await.map(Some)
    }
}
