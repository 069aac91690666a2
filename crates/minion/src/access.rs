//! Finding a master and signing in to it, on blocking sockets.

use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use natron_api::Job as _;
use natron_config::{LinkConfig, MasterName, MinionConfig};
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Result, Value, error};
use natron_session::Session;
use natron_wire::client::{Answer, Credentials, Identity, SignIn};
use natron_wire::zmtp::{self, BlockingConnection};
use natron_wire::{PublicKey, Secret, Transport};
use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, Type};

use crate::keys;

/// What a sign-in gave.
pub(crate) struct Access {
    pub me: Identity,
    pub credentials: Credentials,
    pub publish_port: u16,
}

/// An [`Access`] as it passes between the daemon and its children: without the minion's own key, which each can read.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ticket {
    master_pem: String,
    publish_key: String,
    session_key: String,
    extended: bool,
    publish_port: u16,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Admission<A = Box<Access>> {
    Accepted(A),
    Pending,
    Refused,
    /// Its key is not the one that `master_finger` names.
    Impostor(Diagnostic),
}

pub(crate) fn resolve(link: &LinkConfig, master: &MasterName) -> Result<Vec<SocketAddr>> {
    let found = (&*master.host, master.port).to_socket_addrs();
    let mut found: Vec<_> = found.map_err(|cause| error!("cannot look up `{}`: {cause}", master.host))?.collect();
    found.sort_by_key(|address| address.is_ipv6() != link.ipv6);
    Ok(found)
}

pub(crate) fn transport(link: &LinkConfig) -> Transport {
    Transport::named(link.transport.as_deref())
}

/// A socket that is ready to connect to a master.
pub(crate) fn socket(link: &LinkConfig, address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if let Some(source) = link.source_address {
        socket.bind(&SocketAddr::new(source, 0).into())?;
    }
    zmtp::tune(&socket, link.alive_timeout).map(|()| socket)
}

/// Connects to the first address that answers. Each reply may then take `timeout`.
pub(crate) fn connect(
    link: &LinkConfig,
    addresses: &[SocketAddr],
    timeout: Duration,
) -> io::Result<BlockingConnection> {
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in addresses {
        outcome = socket(link, *address).and_then(|socket| {
            socket.connect_timeout(&(*address).into(), link.auth_timeout)?;
            socket.set_read_timeout(Some(timeout))?;
            socket.set_write_timeout(Some(timeout))?;
            BlockingConnection::open(transport(link), TcpStream::from(socket))
        });
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

/// One attempt. A busy master is given all the time of Salt's tries at once, since asking again only adds to its load.
pub(crate) fn sign_in(config: &MinionConfig, link: &LinkConfig, addresses: &[SocketAddr]) -> Result<Admission> {
    let me = keys::identity(config, link)?;
    let pinned = keys::pinned(link)?;
    let grains = autosign_grains(config, link)?;
    let attempt = SignIn::new(&me, pinned.as_ref(), grains.as_ref().map(Packed::view))?;
    let reply = connect(link, addresses, link.auth_timeout.saturating_mul(link.auth_tries.into()))
        .and_then(|mut connection| connection.request(attempt.message.bytes()))
        .map_err(|cause| error!("{cause}"))?;
    let welcome = match attempt.finish(&me, pinned.as_ref(), &reply)? {
        Answer::Accepted(welcome) => welcome,
        Answer::Pending => return Ok(Admission::Pending),
        Answer::Refused => return Ok(Admission::Refused),
        Answer::Full => return Err(error!("it has reached its `max_minions`")),
    };
    if let Some(mismatch) = keys::finger_mismatch(config, link, &welcome) {
        return Ok(Admission::Impostor(mismatch));
    }
    keys::trust(link, &me, pinned.as_ref(), &welcome)?;
    let publish_port = link.publish_port.unwrap_or(welcome.publish_port);
    Ok(Admission::Accepted(Box::new(Access { me, credentials: welcome.credentials, publish_port })))
}

fn autosign_grains(config: &MinionConfig, link: &LinkConfig) -> Result<Option<Packed>> {
    if link.autosign_grains.is_empty() {
        return Ok(None);
    }
    let grains = Session::new(config.clone())?.grains();
    let shown = link.autosign_grains.iter().map(|name| (name, grains.get(&**name))).collect();
    Packed::from_value(&Value::Dict(shown)).map(Some)
}

pub(crate) const PENDING: &str = "The Salt Master has cached the public key for this node, which awaits `salt-key -a`";
pub(crate) const REFUSED: &str = "The Salt Master has rejected this minion's public key. To repair this, delete the key \
                                  for this id on the master, and restart the minion";

impl<A> Admission<A> {
    pub fn map<B>(self, convert: impl FnOnce(A) -> B) -> Admission<B> {
        match self {
            Self::Accepted(access) => Admission::Accepted(convert(access)),
            Self::Pending => Admission::Pending,
            Self::Refused => Admission::Refused,
            Self::Impostor(problem) => Admission::Impostor(problem),
        }
    }
}

impl Access {
    pub fn ticket(&self) -> Ticket {
        let Credentials { master, publish, session, extended } = &self.credentials;
        Ticket {
            master_pem: master.pem(),
            publish_key: publish.text().to_string(),
            session_key: session.text().to_string(),
            extended: *extended,
            publish_port: self.publish_port,
        }
    }
}

impl Ticket {
    pub fn into_access(self, config: &MinionConfig, link: &LinkConfig) -> Result<Access> {
        let secret = |text: &str| Secret::parse(text.as_bytes()).ok_or_else(|| error!("the sign-in gave no keys"));
        let credentials = Credentials {
            master: PublicKey::parse(&self.master_pem)?,
            publish: secret(&self.publish_key)?,
            session: secret(&self.session_key)?,
            extended: self.extended,
        };
        Ok(Access { me: keys::identity(config, link)?, credentials, publish_port: self.publish_port })
    }
}
