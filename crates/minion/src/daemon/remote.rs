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
use crate::access::{self, Access, Admission, Ticket};
use crate::channel::{PROBE, UNPROVEN_LIMIT};
use crate::task::{KnownMaster, Task};

pub(super) struct Remote {
    /// Its place in the list of masters.
    index: usize,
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
    pub needs_refresh: Cell<bool>,
    pub has_heard_start: Cell<bool>,
    /// The jobs' states that it has yet to be told.
    pub job_states: RefCell<Vec<Map>>,
    /// There is something to send.
    pub wake: Notify,
}

/// Why a master cannot be used now.
pub(super) enum ConnectError {
    Transient(Diagnostic),
    Pending,
    Stop(Stopped),
}

impl From<Diagnostic> for ConnectError {
    fn from(problem: Diagnostic) -> Self {
        Self::Transient(problem)
    }
}

impl From<io::Error> for ConnectError {
    fn from(cause: io::Error) -> Self {
        Self::Transient(error!("{cause}"))
    }
}

impl Remote {
    pub fn new(index: usize, name: MasterName) -> Self {
        Self {
            index,
            label: name.to_string(),
            name,
            addresses: RefCell::default(),
            access: RefCell::default(),
            signing_in: Mutex::default(),
            requests: RefCell::default(),
            is_connected: Cell::new(false),
            needs_refresh: Cell::new(true),
            has_heard_start: Cell::new(false),
            job_states: RefCell::default(),
            wake: Notify::new(),
        }
    }

    pub fn access(&self) -> Option<Rc<Access>> {
        self.access.borrow().clone()
    }

    pub fn is_natron(&self) -> bool {
        self.access().is_some_and(|access| access.credentials.extended)
    }

    pub fn for_child(&self) -> KnownMaster {
        let ticket = self.access().map(|access| access.ticket());
        KnownMaster { index: self.index, addresses: self.addresses.borrow().clone(), ticket }
    }

    pub fn disconnect(&self) {
        self.is_connected.set(false);
        self.requests.take();
        self.job_states.take();
    }

    /// Looks its name up afresh, since a master may have moved. If that fails, the earlier addresses serve.
    pub async fn locate(&self, daemon: &Daemon) -> Result<()> {
        if let Ok(address) = self.name.host.parse::<IpAddr>() {
            self.addresses.replace(vec![SocketAddr::new(address, self.name.port)]);
            return Ok(());
        }
        match daemon.ask_child(Task::Resolve { master: self.index }).await {
            Ok(found) => *self.addresses.borrow_mut() = found,
            Err(problem) if self.addresses.borrow().is_empty() => return Err(problem),
            Err(problem) => tracing::info!("{problem}"),
        }
        Ok(())
    }

    pub async fn connect(&self, daemon: &Daemon, port: u16, role: Role<'_>) -> io::Result<Connection> {
        let addresses = self.addresses.borrow().clone();
        let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in addresses.iter().map(|address| SocketAddr::new(address.ip(), port)) {
            let open = async {
                let socket = access::socket(&daemon.link, address)?;
                socket.set_nonblocking(true)?;
                let connecting = TcpSocket::from_std_stream(socket.into()).connect(address);
                let stream = timeout(daemon.link.auth_timeout, connecting).await??;
                timeout(daemon.link.alive_timeout, Connection::open(access::transport(&daemon.link), stream, role))
                    .await?
            };
            outcome = open.await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Replaces the access that has failed, unless that has been done since.
    pub async fn sign_in(&self, daemon: &Daemon, failed: Option<&Rc<Access>>) -> Result<Rc<Access>, ConnectError> {
        let _turn = self.signing_in.lock().await;
        if let Some(newer) = self.access().filter(|held| !failed.is_some_and(|failed| Rc::ptr_eq(failed, held))) {
            return Ok(newer);
        }
        let addresses = self.addresses.borrow().clone();
        let failure = match daemon.ask_child::<Admission<Ticket>>(Task::SignIn { addresses }).await? {
            Admission::Accepted(ticket) => {
                let access = ticket.into_access(&daemon.config, &daemon.link)?;
                // Only a stock master changes its keys as a matter of course.
                self.needs_refresh
                    .update(|needs_refresh| needs_refresh || access.credentials.extended || self.is_natron());
                return Ok(self.access.borrow_mut().insert(access.into()).clone());
            }
            Admission::Pending => ConnectError::Pending,
            Admission::Refused if daemon.link.rejected_retry => error!("{}", access::REFUSED).into(),
            Admission::Refused => ConnectError::Stop(Stopped::Rejected(error!("{}: {}", self.label, access::REFUSED))),
            Admission::Impostor(problem) => ConnectError::Stop(Stopped::Impostor(problem)),
        };
        self.access.take();
        self.needs_refresh.set(true);
        Err(failure)
    }

    /// Signs in again only if the master does not know the session.
    pub async fn request(&self, daemon: &Daemon, command: &str, fields: Map) -> Result<Packed, ConnectError> {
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
