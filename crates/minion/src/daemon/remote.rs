//! The daemon's side of one master: finding it, signing in, and sealed requests.

use std::cell::{Cell, RefCell};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;

use natron_config::MasterName;
use natron_data::msgpack::{Map, Packed};
use natron_data::{Diagnostic, Result, error};
use natron_wire::client::Request;
use natron_wire::zmtp::{Connection, Role};
use tokio::net::TcpSocket;
use tokio::sync::{Mutex, Notify};
use tokio::time::timeout;

use super::{Daemon, Stopped};
use crate::access::{self, Access, Admission};
use crate::link::{PROBE, Route, UNPROVEN_LIMIT};
use crate::{child, home};

pub(super) struct Remote {
    pub name: MasterName,
    /// The name as text, which is how a job's record holds it.
    pub label: String,
    addresses: RefCell<Vec<SocketAddr>>,
    access: RefCell<Option<Rc<Access>>>,
    /// Held while signing in, so that a publish and a request that fail together sign in once.
    signing_in: Mutex<()>,
    /// Between requests: the connection, and whether the master has accepted a request on it.
    requests: RefCell<Option<(Connection, bool)>>,
    pub is_connected: Cell<bool>,
    /// Whether it may lack this minion's grains, and the minion its pillar.
    pub is_stranger: Cell<bool>,
    pub has_heard_start: Cell<bool>,
    /// The jobs' states that it has yet to be told.
    pub news: RefCell<Vec<Map>>,
    /// There is something to send.
    pub wake: Notify,
}

/// Why a master cannot be used now.
pub(super) enum Setback {
    Trouble(Diagnostic),
    Pending,
    Stop(Stopped),
}

impl From<Diagnostic> for Setback {
    fn from(problem: Diagnostic) -> Self {
        Self::Trouble(problem)
    }
}

impl From<io::Error> for Setback {
    fn from(cause: io::Error) -> Self {
        Self::Trouble(error!("{cause}"))
    }
}

impl Remote {
    pub fn new(name: MasterName) -> Self {
        Self {
            label: name.to_string(),
            name,
            addresses: RefCell::default(),
            access: RefCell::default(),
            signing_in: Mutex::default(),
            requests: RefCell::default(),
            is_connected: Cell::new(false),
            is_stranger: Cell::new(true),
            has_heard_start: Cell::new(false),
            news: RefCell::default(),
            wake: Notify::new(),
        }
    }

    pub fn access(&self) -> Option<Rc<Access>> {
        self.access.borrow().clone()
    }

    pub fn is_natron(&self) -> bool {
        self.access().is_some_and(|access| access.credentials.extended)
    }

    pub fn route(&self) -> Route {
        Route { name: self.name.clone(), addresses: self.addresses.borrow().clone(), access: self.access() }
    }

    pub fn hang_up(&self) {
        self.is_connected.set(false);
        self.requests.take();
        self.news.take();
    }

    /// Looks its name up afresh, since a master may have moved. If that fails, the earlier addresses serve.
    pub async fn locate(&self, daemon: &Daemon) -> Result<()> {
        if let Ok(address) = self.name.host.parse::<IpAddr>() {
            self.addresses.replace(vec![SocketAddr::new(address, self.name.port)]);
            return Ok(());
        }
        let texts = |found: Vec<SocketAddr>| Packed::of(found.iter().map(SocketAddr::to_string).collect::<Vec<_>>());
        match child::ask(|| access::resolve(&daemon.link, &self.name).map(texts)).await {
            Ok(found) => {
                drop(self.addresses.replace(found.view().texts().filter_map(|text| text.parse().ok()).collect()))
            }
            Err(problem) if self.addresses.borrow().is_empty() => return Err(problem),
            Err(problem) => tracing::info!("{problem}"),
        }
        Ok(())
    }

    pub async fn connect(&self, daemon: &Daemon, port: u16, role: Role<'_>) -> io::Result<Connection> {
        let (addresses, mut outcome) = (self.addresses.borrow().clone(), Err(io::ErrorKind::AddrNotAvailable.into()));
        for address in addresses.iter().map(|address| SocketAddr::new(address.ip(), port)) {
            let open = async {
                let socket = access::socket(&daemon.link, address)?;
                socket.set_nonblocking(true)?;
                let connecting = TcpSocket::from_std_stream(socket.into()).connect(address);
                let stream = timeout(daemon.link.auth_timeout, connecting).await??;
                timeout(daemon.link.patience, Connection::open(stream, role)).await?
            };
            outcome = open.await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Replaces the access that has failed, unless that has been done since.
    pub async fn sign_in(&self, daemon: &Daemon, failed: Option<&Rc<Access>>) -> Result<Rc<Access>, Setback> {
        let _turn = self.signing_in.lock().await;
        if let Some(newer) = self.access().filter(|held| !failed.is_some_and(|failed| Rc::ptr_eq(failed, held))) {
            return Ok(newer);
        }
        let (config, link, addresses) = (&daemon.config, &daemon.link, self.addresses.borrow().clone());
        let attempt =
            || access::sign_in(config, link, &addresses, &|| home::read_grains(config)).map(|said| said.pack());
        let setback = match Admission::unpack(child::ask(attempt).await?.view(), config, link)? {
            Admission::Accepted(access) => {
                // Only a stock master changes its keys as a matter of course.
                self.is_stranger.update(|is_stranger| is_stranger || access.credentials.extended || self.is_natron());
                return Ok(self.access.borrow_mut().insert(access.into()).clone());
            }
            Admission::Pending => Setback::Pending,
            Admission::Refused if link.rejected_retry => error!("{}", Admission::REFUSED).into(),
            Admission::Refused => Setback::Stop(Stopped::Rejected(error!("{}: {}", self.label, Admission::REFUSED))),
            Admission::Impostor(problem) => Setback::Stop(Stopped::Impostor(problem)),
        };
        self.access.take();
        self.is_stranger.set(true);
        Err(setback)
    }

    /// Signs in again only if the master does not know the session.
    pub async fn request(&self, daemon: &Daemon, command: &str, fields: Map) -> Result<Packed, Setback> {
        let held = self.sign_in(daemon, None).await?;
        if let Some(reply) = self.request_with(daemon, &held, command, fields.clone()).await? {
            return Ok(reply);
        }
        let fresh = self.sign_in(daemon, Some(&held)).await?;
        let reply = self.request_with(daemon, &fresh, command, fields).await?;
        Ok(reply.ok_or_else(|| error!("it does not accept the session that it has just given"))?)
    }

    async fn request_with(
        &self,
        daemon: &Daemon,
        access: &Access,
        command: &str,
        fields: Map,
    ) -> io::Result<Option<Packed>> {
        let request = access.credentials.request(&access.me, command, fields);
        // A master closes a connection that has lain idle, so its failure says nothing yet.
        if let Some(idle) = self.requests.take() {
            match self.exchange(daemon, access, idle, &request).await {
                Err(cause) if cause.kind() != io::ErrorKind::TimedOut => {}
                outcome => return outcome,
            }
        }
        let connection = self.connect(daemon, self.name.port, Role::Requester).await?;
        self.exchange(daemon, access, (connection, false), &request).await
    }

    async fn exchange(
        &self,
        daemon: &Daemon,
        access: &Access,
        (mut connection, is_proven): (Connection, bool),
        request: &Request,
    ) -> io::Result<Option<Packed>> {
        let mut send = async |request: &Request| {
            // A large result on a slow link gets a second more for each 64 KiB.
            let extra = std::time::Duration::from_secs(request.message.bytes().len() as u64 >> 16);
            let reply =
                timeout(daemon.link.request_timeout + extra, connection.request(request.message.bytes())).await??;
            io::Result::Ok(access.credentials.open_reply(request, &reply))
        };
        let needs_proof = !is_proven && request.message.bytes().len() > UNPROVEN_LIMIT;
        if needs_proof && send(&access.credentials.request(&access.me, PROBE, Map::default())).await?.is_none() {
            return Ok(None);
        }
        let reply = send(request).await?;
        self.requests.replace(Some((connection, reply.is_some())));
        Ok(reply)
    }
}
