//! Bounds what connections can cost, before and after they prove whose they are.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, ToSocketAddrs};
use std::rc::Rc;
use std::time::{Duration, Instant};

use natron_config::MasterConfig;
use natron_data::{Result, error};
use natron_wire::zmtp::{self, Connection, Message, Role};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::Master;

/// How many connections may be unproven, beyond two for each accepted minion.
const LOBBY: usize = 8192;
/// With more unproven connections than this, they are what is using up the descriptors.
const CROWD: usize = 1024;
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
const DAWDLE: Duration = Duration::from_secs(3);

pub(super) struct Door {
    most: usize,
    open: Cell<usize>,
    count: Cell<u64>,
    /// Unproven connections, from the oldest.
    lobby: RefCell<BTreeMap<u64, Rc<Pass>>>,
    /// Connections that await their next request, from the one that has waited longest.
    resting: RefCell<BTreeMap<u64, Rc<Pass>>>,
    /// Connections with a large request, from the one that began first.
    holders: RefCell<BTreeMap<u64, Rc<Pass>>>,
    held: Cell<usize>,
}

/// One connection's standing.
pub(super) struct Pass {
    pub address: IpAddr,
    number: u64,
    ending: Notify,
    /// Its place among the holders, and its bytes.
    holding: Cell<(u64, usize)>,
    /// Since when the master has been waiting on it for the rest of a large request.
    reading: Cell<Option<Instant>>,
}

impl Pass {
    pub fn close(&self) {
        self.ending.notify_one();
    }

    pub async fn closed(&self) -> io::Error {
        self.ending.notified().await;
        io::Error::other("the master closed it")
    }
}

/// Gives back what a connection held, however its task ends.
struct Leaving(&'static Door, Rc<Pass>);

impl Drop for Leaving {
    fn drop(&mut self) {
        self.0.trust(&self.1);
        self.0.hold(&self.1, 0);
        self.0.open.update(|open| open - 1);
    }
}

/// A connection's place among those that rest, which it leaves when a request begins.
struct Resting<'a>(&'a Door, u64);

impl<'a> Resting<'a> {
    /// One that has yet to prove itself has its place in the lobby.
    fn begin(door: &'a Door, pass: &Rc<Pass>) -> Option<Self> {
        let place = (!door.lobby.borrow().contains_key(&pass.number)).then(|| door.next_number())?;
        door.resting.borrow_mut().insert(place, pass.clone());
        Some(Self(door, place))
    }
}

impl Drop for Resting<'_> {
    fn drop(&mut self) {
        self.0.resting.borrow_mut().remove(&self.1);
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

impl Door {
    pub fn new() -> Self {
        let limit = getrlimit(Resource::Nofile);
        _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        let descriptors = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |most| most as usize);
        Self {
            most: descriptors.saturating_sub(SPARE_DESCRIPTORS).max(descriptors / 2),
            open: Cell::new(0),
            count: Cell::new(0),
            lobby: RefCell::default(),
            resting: RefCell::default(),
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

    /// The connection that makes way for a new one. A minion redials a resting one when it has something to ask, so a
    /// fleet fits in little more than one descriptor each.
    fn least_needed(&self) -> Option<Rc<Pass>> {
        let (mut lobby, mut resting) = (self.lobby.borrow_mut(), self.resting.borrow_mut());
        let oldest = if lobby.len() > CROWD || resting.is_empty() { lobby.pop_first() } else { resting.pop_first() };
        oldest.map(|(_, pass)| pass)
    }

    /// Stops counting a connection among those that give way to new ones.
    pub fn trust(&self, pass: &Pass) {
        self.lobby.borrow_mut().remove(&pass.number);
    }

    /// Counts the bytes of a connection's request.
    pub fn hold(&self, pass: &Rc<Pass>, size: usize) {
        let ((place, before), size) = (pass.holding.get(), if size < SMALL { 0 } else { size });
        let place = if before == 0 && size > 0 { self.next_number() } else { place };
        match (before, size) {
            (0, 0) => return,
            (0, _) => drop(self.holders.borrow_mut().insert(place, pass.clone())),
            (_, 0) => drop(self.holders.borrow_mut().remove(&place)),
            _ => {}
        }
        pass.holding.set((place, size));
        self.held.update(|held| held + size - before);
    }

    /// The first in line always goes on, so the budget cannot deadlock.
    async fn wait_for_room(&self, pass: &Pass) {
        let is_behind =
            || self.holders.borrow().first_key_value().is_some_and(|(first, _)| *first != pass.holding.get().0);
        while pass.holding.get().1 > 0 && self.held.get() > BUDGET && is_behind() {
            pass.reading.set(None);
            let is_slow = |holder: &&Rc<Pass>| holder.reading.get().is_some_and(|since| since.elapsed() > DAWDLE);
            self.holders.borrow().values().take(64).filter(is_slow).for_each(|holder| holder.close());
            sleep(Duration::from_millis(50)).await;
        }
    }

    /// The next request, which stays counted until [`Self::hold`] is told otherwise.
    pub async fn receive(&self, pass: &Rc<Pass>, connection: &mut Connection) -> io::Result<Message> {
        let mut deadline = None;
        loop {
            if let Some(message) = connection.take()? {
                pass.reading.set(None);
                self.hold(pass, message.body.len() + connection.buffered());
                return Ok(message);
            }
            self.hold(pass, connection.buffered());
            if connection.buffered() == 0 {
                deadline = None;
                let _resting = Resting::begin(self, pass);
                connection.fill().await?;
                continue;
            }
            let more = async {
                self.wait_for_room(pass).await;
                pass.reading.update(|since| since.or(Some(Instant::now())));
                connection.fill().await
            };
            Box::pin(tokio::time::timeout_at(*deadline.get_or_insert(tokio::time::Instant::now() + TRANSFER), more))
                .await??;
        }
    }
}

pub(super) async fn greet(stream: TcpStream, role: Role<'_>, pass: &Pass) -> io::Result<Connection> {
    zmtp::tune(&stream, KEEPALIVE)?;
    tokio::select! {
        connection = timeout(HANDSHAKE, Connection::open(stream, role)) => connection?,
        cause = pass.closed() => Err(cause),
    }
}

impl Master {
    pub(super) async fn admit<F>(
        &'static self,
        listener: TcpListener,
        serve: fn(&'static Self, TcpStream, Rc<Pass>) -> F,
    ) where
        F: Future<Output = io::Result<()>> + 'static,
    {
        let door = &self.door;
        loop {
            let (stream, peer) = match listener.accept().await {
                Ok(_) if self.is_cut_off() => continue,
                Ok(accepted) => accepted,
                Err(cause) => {
                    tracing::warn!("cannot take a connection: {cause}");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            if door.open.get() >= door.most || door.lobby.borrow().len() >= LOBBY + 2 * self.roster.len() {
                self.counters.refused_connections.update(|count| count + 1);
                let Some(oldest) = door.least_needed() else { continue };
                oldest.close();
                tokio::task::yield_now().await;
            }
            let (address, number) = (peer.ip().to_canonical(), door.next_number());
            let pass = Rc::new(Pass {
                address,
                number,
                ending: Notify::new(),
                holding: Cell::default(),
                reading: Cell::default(),
            });
            door.lobby.borrow_mut().insert(number, pass.clone());
            door.open.update(|open| open + 1);
            let leaving = Leaving(door, pass.clone());
            tokio::task::spawn_local(async move {
                let _leaving = leaving;
                if let Err(cause) = serve(self, stream, pass).await {
                    tracing::debug!("the connection from {address} ended: {cause}");
                }
            });
        }
    }
}
