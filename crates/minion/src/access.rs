//! Finding a master and signing in to it, on blocking sockets.

use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use natron_config::{LinkConfig, MasterName, MinionConfig};
use natron_data::msgpack::{Packed, View};
use natron_data::{Diagnostic, Dict, Result, Value, error, packed};
use natron_wire::client::{Answer, Credentials, Identity, SignIn};
use natron_wire::zmtp::{self, BlockingConnection};
use natron_wire::{PublicKey, Secret};
use socket2::{Domain, Socket, Type};

use crate::keys;

/// What a sign-in gave.
pub(crate) struct Access {
    pub me: Identity,
    pub credentials: Credentials,
    pub publish_port: u16,
}

pub(crate) enum Admission {
    Accepted(Box<Access>),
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

/// A socket that is ready to connect to a master.
pub(crate) fn socket(link: &LinkConfig, address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if let Some(source) = link.source_address {
        socket.bind(&SocketAddr::new(source, 0).into())?;
    }
    zmtp::tune(&socket, link.patience).map(|()| socket)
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
            BlockingConnection::open(TcpStream::from(socket))
        });
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

/// One attempt. A busy master is given all the time of Salt's tries at once, since asking again only adds to its load.
pub(crate) fn sign_in(
    config: &MinionConfig,
    link: &LinkConfig,
    addresses: &[SocketAddr],
    grains: &dyn Fn() -> Dict,
) -> Result<Admission> {
    let (me, pinned) = (keys::identity(config, link)?, keys::pinned(link)?);
    let shown = (!link.autosign_grains.is_empty()).then(|| {
        let grains = grains();
        Packed::from_value(&Value::Dict(link.autosign_grains.iter().map(|name| (name, grains.get(&**name))).collect()))
    });
    let attempt = SignIn::new(&me, pinned.as_ref(), shown.transpose()?.as_ref().map(Packed::view))?;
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

impl Admission {
    pub const PENDING: &str = "The Salt Master has cached the public key for this node, which awaits `salt-key -a`";
    pub const REFUSED: &str = "The Salt Master has rejected this minion's public key. To repair this, delete the key \
                               for this id on the master, and restart the minion";

    /// For the child that signed in to hand to the daemon.
    pub fn pack(&self) -> Packed {
        match self {
            Self::Accepted(access) => {
                let Credentials { master, publish, session, extended } = &access.credentials;
                packed! {
                    "master" => master.pem(),
                    "publish" => publish.text(),
                    "session" => session.text(),
                    "extended" => extended,
                    "port" => access.publish_port,
                }
            }
            Self::Pending => Packed::of(true),
            Self::Refused => Packed::of(false),
            Self::Impostor(problem) => Packed::of(problem.to_string()),
        }
    }

    pub fn unpack(packed: View<'_>, config: &MinionConfig, link: &LinkConfig) -> Result<Self> {
        if let Some(problem) = packed.as_str() {
            return Ok(Self::Impostor(error!("{problem}")));
        } else if let Some(is_pending) = packed.as_bool() {
            return Ok(if is_pending { Self::Pending } else { Self::Refused });
        }
        let secret = |name| {
            packed.field(name).as_bytes().and_then(Secret::parse).ok_or_else(|| error!("the sign-in gave no keys"))
        };
        let credentials = Credentials {
            master: PublicKey::parse(packed.text("master").unwrap_or_default())?,
            publish: secret("publish")?,
            session: secret("session")?,
            extended: packed.field("extended").is_truthy(),
        };
        let publish_port = packed.field("port").as_int().unwrap_or_default() as u16;
        Ok(Self::Accepted(Box::new(Access { me: keys::identity(config, link)?, credentials, publish_port })))
    }
}
