//! A job's own connection to the master, which is opened when it is first needed.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use natron_api::{Files, Master, PillarRequest};
use natron_config::{LinkConfig, MasterName, MinionConfig};
use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Diagnostic, Dict, Result, Value, bail, dict, error, fields};
use natron_wire::client::Request;
use natron_wire::zmtp::BlockingConnection;

use crate::access::{self, Access, Admission};
use crate::files::ServedFiles;
use crate::home::{cache_pillar, read_grains};

/// A master takes a message above this size only on a connection that has carried a good request.
pub(crate) const UNPROVEN_LIMIT: usize = 32 << 10;

/// The least that a master can be asked.
pub(crate) const PROBE: &str = "_file_envs";

/// The way to one master, as far as it is known.
pub(crate) struct Route {
    pub name: MasterName,
    pub addresses: Vec<SocketAddr>,
    pub access: Option<Rc<Access>>,
}

impl Route {
    pub fn to(name: &MasterName) -> Self {
        Self { name: name.clone(), addresses: Vec::new(), access: None }
    }
}

pub(crate) struct Channel {
    config: Rc<MinionConfig>,
    link: Rc<LinkConfig>,
    /// The one in use is first. The others are for when it stops answering.
    routes: RefCell<Vec<Route>>,
    connection: RefCell<Option<BlockingConnection>>,
    is_proven: Cell<bool>,
}

enum Setback {
    Passing(Diagnostic),
    Lasting(Diagnostic),
}

impl From<Diagnostic> for Setback {
    fn from(problem: Diagnostic) -> Self {
        Self::Passing(problem)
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
        let (route, opts) = (&self.routes.borrow()[0], &self.config.opts);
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
        self.persist(&|route| Ok(self.access(route)?.credentials.extended))
    }

    fn exchange<'a>(&self, command: &dyn Fn(&Access) -> &'a str, fields: &Map, open: Open<'_>) -> Result<Packed> {
        // A request that is sent again must be the same one, so that the master can tell that it is a repeat.
        let sealed = RefCell::new(None::<(Rc<Access>, Request)>);
        self.persist(&|route| {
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
    fn persist<T>(&self, attempt: &dyn Fn(&mut Route) -> Result<T, Setback>) -> Result<T> {
        let mut routes = self.routes.borrow_mut();
        let mut may_be_stale = routes[0].access.is_some();
        let mut failures = 0;
        loop {
            let (problem, is_lasting) = match attempt(&mut routes[0]) {
                Ok(done) => return Ok(done),
                Err(Setback::Passing(problem)) => (problem, false),
                Err(Setback::Lasting(problem)) => (problem, true),
            };
            self.connection.take();
            self.is_proven.set(false);
            if std::mem::take(&mut may_be_stale) && !is_lasting {
                continue;
            }
            failures += 1;
            if failures >= routes.len() * if is_lasting { 1 } else { self.link.request_tries.into() } {
                return Err(problem.context(format_args!("cannot reach the master {}", routes[0].name)));
            } else if failures % routes.len() == 0 {
                std::thread::sleep(Duration::from_millis(fastrand::u64(500..1500)));
            }
            routes.rotate_left(1);
        }
    }

    fn access(&self, route: &mut Route) -> Result<Rc<Access>, Setback> {
        if route.addresses.is_empty() {
            route.addresses = access::resolve(&self.link, &route.name).map_err(Setback::Lasting)?;
        }
        if let Some(access) = &route.access {
            return Ok(access.clone());
        }
        match access::sign_in(&self.config, &self.link, &route.addresses, &|| read_grains(&self.config))? {
            Admission::Accepted(access) => Ok(route.access.insert(access.into()).clone()),
            Admission::Pending => Err(Setback::Lasting(error!("{}", Admission::PENDING))),
            Admission::Refused => Err(Setback::Lasting(error!("{}", Admission::REFUSED))),
            Admission::Impostor(problem) => Err(Setback::Lasting(problem)),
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

    fn pillar(&self, grains: &Dict, request: &PillarRequest) -> Result<Dict> {
        let opts = &self.config.opts;
        let wanted = opts.get("pass_to_ext_pillars").map(|names| names.to_vec().unwrap_or_else(|| vec![names]));
        let extra: Dict = wanted.iter().flatten().filter_map(|name| Some((name, opts.get(name)?))).collect();
        let is_usual = request.overrides.is_none()
            && request.saltenv == self.config.saltenv
            && (request.pillarenv == self.config.pillarenv || self.config.pillarenv_from_saltenv);
        let fields = packed_fields(dict! {
            "usual" => is_usual,
            "grains" => grains,
            "saltenv" => request.saltenv.clone(),
            "pillarenv" => request.pillarenv.clone(),
            "pillar_override" => request.overrides.clone().unwrap_or_default(),
            "extra_minion_data" => extra,
        })?;
        let command = |access: &Access| if access.credentials.extended { "_own_pillar" } else { "_pillar" };
        let open = |Access { me, credentials, .. }: &Access, request: &Request, reply: &[u8]| match credentials.extended
        {
            true => Ok(credentials.open_reply(request, reply)),
            false => credentials.open_pillar(me, request, reply),
        };
        let Value::Dict(pillar) = self.exchange(&command, &fields.with("ver", "2"), &open)?.view().value()? else {
            bail!("the master failed to compile pillar; its log says why");
        };
        if is_usual && opts.flag("minion_pillar_cache") {
            cache_pillar(&self.config, &pillar).unwrap_or_else(|problem| tracing::error!("{problem}"));
        }
        Ok(pillar)
    }
}

fn packed_fields(fields: Dict) -> Result<Map> {
    Ok(Map::without(Packed::from_value(&fields.into())?.view(), &["cmd", "id", "nonce", "ts", "tok"]))
}

/// A channel, as a session sees it.
pub(crate) struct Link {
    channel: Rc<Channel>,
    /// None under `file_client: local`, which keeps the state tree and pillar on this machine.
    files: Option<Rc<ServedFiles>>,
}

impl Link {
    pub fn over(channel: &Rc<Channel>) -> Rc<dyn Master> {
        let config = &channel.config;
        let files = (config.file_client != "local").then(|| ServedFiles::new(channel.clone(), &config.cachedir));
        Rc::new(Self { channel: channel.clone(), files: files.map(Rc::new) })
    }
}

impl Master for Link {
    fn request(&self, command: &str, fields: Dict) -> Result<Value> {
        self.channel.ask(command, packed_fields(fields)?)?.view().value()
    }

    fn files(&self) -> Option<Rc<dyn Files>> {
        self.files.clone().map(|files| files as _)
    }

    fn pillar(&self, grains: &Dict, request: &PillarRequest) -> Option<Result<Dict>> {
        self.files.as_ref().map(|_| self.channel.pillar(grains, request))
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
