//! A job's own connection to the master, which is opened when it is first needed.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use natron_config::{LinkConfig, MasterName, MinionConfig};
use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Diagnostic, Result, dict, error, fields};
use natron_wire::client::Request;
use natron_wire::zmtp::BlockingConnection;

use crate::access::{self, Access, Admission, Ticket};

/// A master takes a message above this size only on a connection that has carried a good request.
pub(crate) const UNPROVEN_LIMIT: usize = 32 << 10;

/// The least that a master can be asked.
pub(crate) const PROBE: &str = "_file_envs";

/// The way to one master, as far as it is known.
pub(crate) struct Route {
    pub name: MasterName,
    pub addresses: Vec<SocketAddr>,
    /// The daemon's session. It becomes `access` only when it is needed, as that takes RSA.
    pub ticket: Option<Ticket>,
    pub access: Option<Rc<Access>>,
}

impl Route {
    pub fn to(name: &MasterName) -> Self {
        Self { name: name.clone(), addresses: Vec::new(), ticket: None, access: None }
    }
}

pub(crate) struct Channel {
    pub config: Rc<MinionConfig>,
    link: Rc<LinkConfig>,
    /// The one in use is first. The others are for when it stops answering.
    routes: RefCell<Vec<Route>>,
    connection: RefCell<Option<BlockingConnection>>,
    is_proven: Cell<bool>,
}

enum AttemptError {
    Transient(Diagnostic),
    Permanent(Diagnostic),
}

impl From<Diagnostic> for AttemptError {
    fn from(problem: Diagnostic) -> Self {
        Self::Transient(problem)
    }
}

/// Reads a reply. `None` means that the master does not know the session.
type Open<'a> = &'a dyn Fn(&Access, &Request, &[u8]) -> Result<Option<Packed>>;

impl Channel {
    pub fn new(config: Rc<MinionConfig>, link: Rc<LinkConfig>, routes: Vec<Route>) -> Option<Rc<Self>> {
        let (connection, is_proven) = Default::default();
        (!routes.is_empty()).then(|| Rc::new(Self { config, link, routes: routes.into(), connection, is_proven }))
    }

    /// Puts the master in use among the options, where templates look for it.
    pub fn advertise(&self) {
        let route = &self.routes.borrow()[0];
        let opts = &self.config.opts;
        opts.insert("master", &route.name.host);
        if let Some(address) = route.addresses.first() {
            opts.update(&dict! { "master_ip" => address.ip().to_string(), "master_uri" => format!("tcp://{address}") });
        }
    }

    pub fn ask(&self, command: &str, fields: Map) -> Result<Packed> {
        self.exchange(&|_| command, &fields, &|access, request, reply| {
            Ok(access.credentials.open_reply(request, reply))
        })
    }

    /// Signs in, unless that has been done. Says whether the master is Natron.
    pub fn open(&self) -> Result<bool> {
        self.retry(&|route| Ok(self.access(route)?.credentials.extended))
    }

    /// Does all that a minion must to hear from the master after a restart: looks its name up, signs in, and reaches
    /// both of its ports. Connections that are open may outlive a change which allows no new one.
    pub fn prove_reachable(&self) -> Result<()> {
        self.connection.take();
        self.routes.borrow_mut().iter_mut().for_each(|route| *route = Route::to(&route.name));
        self.retry(&|route| {
            let port = self.access(route)?.publish_port;
            let connect = |address: &SocketAddr| {
                let address = SocketAddr::new(address.ip(), port);
                access::socket(&self.link, address)?.connect_timeout(&address.into(), self.link.auth_timeout)
            };
            match route.addresses.iter().any(|address| connect(address).is_ok()) {
                true => Ok(()),
                false => Err(error!("its port {port} does not answer").into()),
            }
        })
    }

    fn exchange<'a>(&self, command: &dyn Fn(&Access) -> &'a str, fields: &Map, open: Open<'_>) -> Result<Packed> {
        // A request that is sent again must be the same one, so that the master can tell that it is a repeat.
        let sealed = RefCell::new(None::<(Rc<Access>, Request)>);
        self.retry(&|route| {
            let access = self.access(route)?;
            let mut sealed = sealed.borrow_mut();
            sealed.take_if(|(used, _)| !Rc::ptr_eq(used, &access));
            let seal = |command, fields| access.credentials.request(&access.me, command, fields);
            let (_, request) = sealed.get_or_insert_with(|| (access.clone(), seal(command(&access), fields.clone())));
            let mut is_known = true;
            if request.message.bytes().len() > UNPROVEN_LIMIT && !self.is_proven.get() {
                let probe = seal(PROBE, Map::default());
                is_known = access.credentials.open_reply(&probe, &self.send(route, &probe)?).is_some();
            }
            let reply = if is_known { open(&access, request, &self.send(route, request)?)? } else { None };
            self.is_proven.set(reply.is_some());
            route.access.take_if(|_| reply.is_none());
            Ok(reply.ok_or_else(|| error!("it does not accept this minion's session"))?)
        })
    }

    /// Tries each master in turn, as often as the options allow. A connection that has lain idle, or a session that
    /// has expired, is renewed without counting as a try.
    fn retry<T>(&self, attempt: &dyn Fn(&mut Route) -> Result<T, AttemptError>) -> Result<T> {
        let mut routes = self.routes.borrow_mut();
        let mut may_be_stale = routes[0].access.is_some() || routes[0].ticket.is_some();
        let mut failures = 0;
        loop {
            let (problem, is_permanent) = match attempt(&mut routes[0]) {
                Ok(done) => return Ok(done),
                Err(AttemptError::Transient(problem)) => (problem, false),
                Err(AttemptError::Permanent(problem)) => (problem, true),
            };
            self.connection.take();
            self.is_proven.set(false);
            if std::mem::take(&mut may_be_stale) && !is_permanent {
                continue;
            }
            failures += 1;
            if failures >= routes.len() * if is_permanent { 1 } else { self.link.request_tries.into() } {
                return Err(problem.context(format_args!("cannot reach the master {}", routes[0].name)));
            } else if failures % routes.len() == 0 {
                std::thread::sleep(Duration::from_millis(fastrand::u64(500..1500)));
            }
            routes.rotate_left(1);
        }
    }

    fn access(&self, route: &mut Route) -> Result<Rc<Access>, AttemptError> {
        if route.addresses.is_empty() {
            route.addresses = access::resolve(&self.link, &route.name).map_err(AttemptError::Permanent)?;
        }
        if let Some(ticket) = route.ticket.take() {
            route.access = Some(Rc::new(ticket.into_access(&self.config, &self.link)?));
        }
        if let Some(access) = &route.access {
            return Ok(access.clone());
        }
        match access::sign_in(&self.config, &self.link, &route.addresses)? {
            Admission::Accepted(access) => Ok(route.access.insert(access.into()).clone()),
            Admission::Pending => Err(AttemptError::Permanent(error!("{}", access::PENDING))),
            Admission::Refused => Err(AttemptError::Permanent(error!("{}", access::REFUSED))),
            Admission::Impostor(problem) => Err(AttemptError::Permanent(problem)),
        }
    }

    fn send(&self, route: &Route, request: &Request) -> Result<Vec<u8>> {
        let connection = self.connection.take();
        let connection =
            connection.map_or_else(|| access::connect(&self.link, &route.addresses, self.link.request_timeout), Ok);
        let sent = connection.and_then(|mut connection| {
            let reply = connection.request(request.message.bytes())?;
            self.connection.replace(Some(connection));
            Ok(reply)
        });
        sent.map_err(|cause| error!("{cause}"))
    }

    /// A Natron master sends pillar as any other reply. A stock one seals it under a key of its own.
    pub fn ask_for_pillar(&self, fields: Map) -> Result<Packed> {
        let command = |access: &Access| if access.credentials.extended { "_own_pillar" } else { "_pillar" };
        let open = |Access { me, credentials, .. }: &Access, request: &Request, reply: &[u8]| {
            if credentials.extended {
                Ok(credentials.open_reply(request, reply))
            } else {
                credentials.open_pillar(me, request, reply)
            }
        };
        self.exchange(&command, &fields.with("ver", "2"), &open)
    }
}

/// What a master's answer to a result means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Receipt {
    Stored,
    /// It will never take it.
    Refused,
    /// It could not store it now.
    Later,
}

impl Receipt {
    pub fn of(reply: View<'_>) -> Self {
        match (reply.as_bool(), reply.as_str()) {
            (Some(false), _) => Self::Refused,
            (_, Some(_)) => Self::Later,
            _ => Self::Stored,
        }
    }
}

/// An event's fields, as `_minion_event` takes them.
pub(crate) fn event(tag: &str, data: impl natron_data::msgpack::Pack) -> Map {
    fields! { "tag" => tag, "data" => data, "pretag" => () }
}
