//! Bounds what connections can cost, before and after they prove whose they are.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, ToSocketAddrs};
use std::rc::Rc;
use std::time::{Duration, Instant};

use natron_config::MasterConfig;
use natron_data::{Result, error};
use natron_wire::Transport;
use natron_wire::zmtp::{self, Connection, Message, Role};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

/// How many connections may be unproven, beyond two for each accepted minion.
const MAX_UNAUTHENTICATED: usize = 8192;
/// With more unproven connections than this, they are what is using up the descriptors.
const MANY_UNAUTHENTICATED: usize = 1024;
/// The descriptors left for files, workers and local programs.
const SPARE_DESCRIPTORS: usize = 256;
const HANDSHAKE: Duration = Duration::from_secs(15);
/// How long a message may take to arrive or to leave.
pub(super) const TRANSFER: Duration = Duration::from_secs(120);
/// How soon a peer that has vanished is noticed.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// The bytes of requests that may be held at once. A request smaller than `SMALL` is not counted.
const BUDGET: usize = 96 << 20;
const SMALL: usize = 8 << 10;
/// When that is spent, a request that has been arriving for this long makes way.
const SLOW_REQUEST: Duration = Duration::from_secs(3);

pub(super) struct Connections {
    most: usize,
    open: Cell<usize>,
    count: Cell<u64>,
    /// How many have been closed to stay within the limits.
    pub refused: Cell<u64>,
    /// Unproven connections, from the oldest.
    unauthenticated: RefCell<BTreeMap<u64, Rc<Peer>>>,
    /// Connections that await their next request, from the one that has waited longest.
    idle: RefCell<BTreeMap<u64, Rc<Peer>>>,
    /// Connections with a large request, from the one that began first.
    holders: RefCell<BTreeMap<u64, Rc<Peer>>>,
    held: Cell<usize>,
}

/// The other end of one connection.
pub(super) struct Peer {
    pub address: IpAddr,
    number: u64,
    ending: Notify,
    /// Its place among the holders, and its bytes.
    holding: Cell<(u64, usize)>,
    /// Since when the master has been waiting on it for the rest of a large request.
    reading: Cell<Option<Instant>>,
}

impl Peer {
    pub fn close(&self) {
        self.ending.notify_one();
    }

    pub async fn closed(&self) -> io::Error {
        self.ending.notified().await;
        io::Error::other("the master closed it")
    }
}

/// Gives back what a connection held, however its task ends.
struct OpenGuard(&'static Connections, Rc<Peer>);

impl Drop for OpenGuard {
    fn drop(&mut self) {
        self.0.trust(&self.1);
        self.0.hold(&self.1, 0);
        self.0.open.update(|open| open - 1);
    }
}

/// A connection's place among the idle ones, which it leaves when a request begins.
struct IdleGuard<'a>(&'a Connections, u64);

impl<'a> IdleGuard<'a> {
    /// One that has yet to prove itself is among the unauthenticated instead.
    fn begin(connections: &'a Connections, peer: &Rc<Peer>) -> Option<Self> {
        let place =
            (!connections.unauthenticated.borrow().contains_key(&peer.number)).then(|| connections.next_number())?;
        connections.idle.borrow_mut().insert(place, peer.clone());
        Some(Self(connections, place))
    }
}

impl Drop for IdleGuard<'_> {
    fn drop(&mut self) {
        self.0.idle.borrow_mut().remove(&self.1);
    }
}

pub(super) fn listen(config: &MasterConfig, port: u16) -> Result<TcpListener> {
    let host = config.interface.trim_matches(['[', ']']);
    let host = if host == "0.0.0.0" && config.opts.flag("ipv6") { "::" } else { host };
    let bind = || {
        let address = (host, port).to_socket_addrs()?.next().ok_or(ErrorKind::AddrNotAvailable)?;
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(65535)?;
        TcpListener::from_std(socket.into())
    };
    bind().map_err(|cause| {
        error!("cannot listen on {host} port {port}: {cause}")
            .hint("see `interface`, and whether another master is running")
    })
}

impl Connections {
    pub fn new() -> Self {
        let limit = getrlimit(Resource::Nofile);
        _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        let descriptors = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |most| most as usize);
        Self {
            most: descriptors.saturating_sub(SPARE_DESCRIPTORS).max(descriptors / 2),
            open: Cell::new(0),
            count: Cell::new(0),
            refused: Cell::new(0),
            unauthenticated: RefCell::default(),
            idle: RefCell::default(),
            holders: RefCell::default(),
            held: Cell::new(0),
        }
    }

    pub fn open_connections(&self) -> usize {
        self.open.get()
    }

    fn next_number(&self) -> u64 {
        self.count.update(|count| count + 1);
        self.count.get()
    }

    /// The connection that makes way for a new one. A minion redials an idle one when it has something to ask, so a
    /// fleet fits in little more than one descriptor each.
    fn least_needed(&self) -> Option<Rc<Peer>> {
        let mut unauthenticated = self.unauthenticated.borrow_mut();
        let mut idle = self.idle.borrow_mut();
        let oldest = if unauthenticated.len() > MANY_UNAUTHENTICATED || idle.is_empty() {
            unauthenticated.pop_first()
        } else {
            idle.pop_first()
        };
        oldest.map(|(_, peer)| peer)
    }

    /// Stops counting a connection among those that give way to new ones.
    pub fn trust(&self, peer: &Peer) {
        self.unauthenticated.borrow_mut().remove(&peer.number);
    }

    /// Counts the bytes of a connection's request.
    pub fn hold(&self, peer: &Rc<Peer>, size: usize) {
        let (place, before) = peer.holding.get();
        let size = if size < SMALL { 0 } else { size };
        let place = if before == 0 && size > 0 { self.next_number() } else { place };
        match (before, size) {
            (0, 0) => return,
            (0, _) => drop(self.holders.borrow_mut().insert(place, peer.clone())),
            (_, 0) => drop(self.holders.borrow_mut().remove(&place)),
            _ => {}
        }
        peer.holding.set((place, size));
        self.held.update(|held| held + size - before);
    }

    /// The first in line always goes on, so the budget cannot deadlock.
    async fn wait_for_room(&self, peer: &Peer) {
        let is_behind =
            || self.holders.borrow().first_key_value().is_some_and(|(first, _)| *first != peer.holding.get().0);
        while peer.holding.get().1 > 0 && self.held.get() > BUDGET && is_behind() {
            peer.reading.set(None);
            let is_slow = |holder: &&Rc<Peer>| holder.reading.get().is_some_and(|since| since.elapsed() > SLOW_REQUEST);
            for holder in self.holders.borrow().values().take(64).filter(is_slow) {
                holder.close();
            }
            sleep(Duration::from_millis(50)).await;
        }
    }

    /// The next request, which stays counted until [`Self::hold`] is told otherwise.
    pub async fn receive(&self, peer: &Rc<Peer>, connection: &mut Connection) -> io::Result<Message> {
        let mut deadline = None;
        loop {
            if let Some(message) = connection.take()? {
                peer.reading.set(None);
                self.hold(peer, message.body.len() + connection.buffered());
                return Ok(message);
            }
            self.hold(peer, connection.buffered());
            if connection.buffered() == 0 {
                deadline = None;
                let _idle = IdleGuard::begin(self, peer);
                connection.fill().await?;
                continue;
            }
            let more = async {
                self.wait_for_room(peer).await;
                peer.reading.update(|since| since.or(Some(Instant::now())));
                connection.fill().await
            };
            Box::pin(tokio::time::timeout_at(*deadline.get_or_insert(tokio::time::Instant::now() + TRANSFER), more))
                .await??;
        }
    }
}

pub(super) async fn handshake(
    transport: Transport,
    stream: TcpStream,
    role: Role<'_>,
    peer: &Peer,
) -> io::Result<Connection> {
    zmtp::tune(&stream, KEEPALIVE)?;
    tokio::select! {
        connection = timeout(HANDSHAKE, Connection::open(transport, stream, role)) => connection?,
        cause = peer.closed() => Err(cause),
    }
}

impl Connections {
    /// Takes connections for ever. `fleet_size` gives the number of accepted minions, or none while the master must
    /// turn them all away.
    pub async fn accept_all<F: Future<Output = io::Result<()>> + 'static>(
        &'static self,
        listener: TcpListener,
        fleet_size: impl Fn() -> Option<usize>,
        serve: impl Fn(TcpStream, Rc<Peer>) -> F + Copy + 'static,
    ) {
        loop {
            let (stream, address) = match listener.accept().await {
                Ok((stream, address)) => (stream, address.ip().to_canonical()),
                Err(cause) => {
                    tracing::warn!("cannot take a connection: {cause}");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let Some(minions) = fleet_size() else { continue };
            if self.open.get() >= self.most || self.unauthenticated.borrow().len() >= MAX_UNAUTHENTICATED + 2 * minions
            {
                self.refused.update(|count| count + 1);
                let Some(oldest) = self.least_needed() else { continue };
                oldest.close();
                tokio::task::yield_now().await;
            }
            let number = self.next_number();
            let peer = Rc::new(Peer {
                address,
                number,
                ending: Notify::new(),
                holding: Cell::default(),
                reading: Cell::default(),
            });
            self.unauthenticated.borrow_mut().insert(number, peer.clone());
            self.open.update(|open| open + 1);
            let guard = OpenGuard(self, peer.clone());
            tokio::task::spawn_local(async move {
                let _guard = guard;
                if let Err(cause) = serve(stream, peer).await {
                    tracing::debug!("the connection from {address} ended: {cause}");
                }
            });
        }
    }
}
