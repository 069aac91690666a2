//! One simulated minion. It makes the requests that a real one makes, in the same order and with the same waits.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Diagnostic, Dict, Result, bail, dict, error, fields};
use natron_target::Target;
use natron_wire::client::{Answer, Credentials, Identity, Request, SignIn};
use natron_wire::zmtp::{Connection, Role};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::{Fleet, results};

const PATIENCE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

struct Minion {
    fleet: Rc<Fleet>,
    me: Arc<Identity>,
    number: usize,
    /// The keys of its session, and the port to subscribe on.
    session: Option<(Credentials, u16)>,
    requests: Option<Connection>,
    pillar: Option<Packed>,
    /// It has fetched the files of the tree, so it only checks them from now on.
    has_files: bool,
    has_started: bool,
    is_connected: bool,
}

fn failure(cause: impl std::fmt::Display) -> Diagnostic {
    error!("{cause}")
}

async fn connect(port: u16, role: Role<'_>) -> Result<Connection> {
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.map_err(failure)?;
    stream.set_nodelay(true).map_err(failure)?;
    timeout(PATIENCE, Connection::open(natron_wire::Transport::ZeroMq, stream, role))
        .await
        .map_err(failure)?
        .map_err(failure)
}

/// A real fleet does its RSA on many machines. Here it must at least not hold up the others' sockets.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let work = || work().map_err(|problem| problem.to_string());
    tokio::task::spawn_blocking(work).await.map_err(failure)?.map_err(failure)
}

pub async fn live(fleet: Rc<Fleet>, me: Identity, number: usize) {
    let (session, requests, pillar) = (None, None, None);
    let mut minion = Minion {
        fleet,
        me: me.into(),
        number,
        session,
        requests,
        pillar,
        has_files: false,
        has_started: false,
        is_connected: false,
    };
    let mut pause = FIRST_PAUSE;
    loop {
        let Err(problem) = Box::pin(minion.attend()).await;
        minion.fleet.complain(&problem);
        minion.requests = None;
        if std::mem::take(&mut minion.is_connected) {
            minion.fleet.leave();
            pause = FIRST_PAUSE;
        }
        sleep(pause.mul_f64(0.1 + 0.9 * fastrand::f64())).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

impl Minion {
    /// About as many as a real machine has, with a few to target by.
    fn grains(&self) -> Dict {
        let (role, rack) = (["web", "db", "cache", "queue"][self.number % 4], self.number % 100);
        let grains =
            dict! { "id" => &self.me.id, "os" => "Debian", "os_family" => "Debian", "role" => role, "rack" => rack };
        grains.insert("cpu_flags", (0..100).map(|flag| format!("flag{flag}")).collect::<Vec<_>>());
        (0..60).for_each(|fact| grains.insert(format!("fact_{fact}"), format!("value {fact} of {}", self.me.id)));
        grains
    }

    fn is_troubled(&self, one_in: usize) -> bool {
        self.fleet.settings.is_troubled && self.number % one_in == 1
    }

    async fn attend(&mut self) -> Result<Infallible> {
        let (credentials, port) = self.session().await?;
        if self.pillar.is_none() {
            self.fetch_pillar().await?;
        } else if credentials.extended {
            self.request("_file_envs", Map::default()).await?;
        }
        let mut publishes = connect(port, Role::Subscriber { identity: &self.me.id }).await?;
        if credentials.extended {
            self.request("_sync", fields! { "running" => [(); 0] }).await?;
        }
        if !self.has_started {
            for tag in ["minion_start".to_owned(), format!("salt/minion/{}/start", self.me.id)] {
                self.request("_minion_event", fields! { "tag" => tag, "data" => "started", "pretag" => () }).await?;
            }
            if self.is_troubled(31) {
                let events = [results::drift(&self.me.id, self.number)];
                self.request("_minion_event", fields! { "events" => events, "pretag" => () }).await?;
            }
        }
        (self.has_started, self.is_connected) = (true, true);
        self.fleet.arrive();
        loop {
            let message = publishes.receive().await.map_err(failure)?.body;
            Box::pin(self.hear(&message)).await?;
        }
    }

    async fn session(&mut self) -> Result<(Credentials, u16)> {
        if let Some(session) = &self.session {
            return Ok(session.clone());
        }
        self.fleet.sign_ins.update(|count| count + 1);
        let (me, attempt) = (self.me.clone(), SignIn::new(&self.me, None, None)?);
        let reply = self.exchange(attempt.message.bytes()).await?;
        // A real minion signs in on a connection of its own.
        self.requests = None;
        let Answer::Accepted(welcome) = aside(move || attempt.finish(&me, None, &reply)).await? else {
            bail!("the master has not accepted a key");
        };
        Ok(self.session.insert((welcome.credentials, welcome.publish_port)).clone())
    }

    async fn exchange(&mut self, message: &[u8]) -> Result<Vec<u8>> {
        loop {
            let is_fresh = self.requests.is_none();
            let mut connection = match self.requests.take() {
                Some(idle) => idle,
                None => connect(self.fleet.settings.port, Role::Requester).await?,
            };
            match timeout(PATIENCE, connection.request(message)).await.map_err(failure)? {
                Ok(reply) => {
                    self.requests = Some(connection);
                    return Ok(reply);
                }
                Err(cause) if is_fresh => return Err(failure(cause)),
                Err(_) => {}
            }
        }
    }

    async fn request(&mut self, command: &str, fields: Map) -> Result<Packed> {
        for _ in 0..2 {
            let (credentials, _) = self.session().await?;
            let request = credentials.request(&self.me, command, fields.clone());
            let reply = self.exchange(request.message.bytes()).await?;
            match self.open(command, credentials, request, reply).await? {
                Some(reply) => return Ok(reply),
                None => self.session = None,
            }
        }
        bail!("the master does not accept the session that it gave")
    }

    async fn open(&self, command: &str, keys: Credentials, request: Request, reply: Vec<u8>) -> Result<Option<Packed>> {
        let me = self.me.clone();
        match command {
            "_pillar" => aside(move || keys.open_pillar(&me, &request, &reply)).await,
            _ => Ok(keys.open_reply(&request, &reply)),
        }
    }

    async fn fetch_pillar(&mut self) -> Result<()> {
        let command = if self.session().await?.0.extended { "_own_pillar" } else { "_pillar" };
        let grains = Packed::from_value(&self.grains().into())?;
        let fields = fields! { "grains" => grains, "saltenv" => (), "pillarenv" => (), "ver" => "2" };
        let pillar = self.request(command, fields).await?;
        if !pillar.view().is_map() || pillar.view().field("_errors").is_truthy() {
            bail!("the master did not compile pillar: {}", pillar.view().value()?);
        }
        self.pillar = Some(pillar);
        Ok(())
    }

    /// Asks for all that a highstate does, and renders nothing.
    async fn read_tree(&mut self) -> Result<()> {
        self.fetch_pillar().await?;
        for command in ["_master_opts", "_file_envs"] {
            self.request(command, Map::default()).await?;
        }
        let listing = self.request("_file_list", fields! { "saltenv" => "base", "prefix" => "" }).await?;
        for path in listing.view().texts() {
            let place = fields! { "path" => path, "saltenv" => "base" };
            let version = self.request("_file_hash_and_stat", place.clone()).await?;
            if version.view().items().next().is_none_or(|hash| hash.text("hsum").is_none()) {
                bail!("the master has no hash of {path}");
            } else if !self.has_files {
                self.request("_serve_file", place.with("loc", 0)).await?;
            }
        }
        self.has_files = true;
        Ok(())
    }

    async fn hear(&mut self, message: &[u8]) -> Result<()> {
        let mut load = self.session().await?.0.open_publish(false, message)?;
        if load.is_none() {
            self.session = None;
            load = self.session().await?.0.open_publish(false, message)?;
        }
        let load = load.ok_or_else(|| error!("a publish is under an unknown key"))?;
        let job = load.view();
        if !self.is_target(job)? {
            if self.session().await?.0.extended {
                self.request("_job_state", fields! { "jid" => job.field("jid"), "state" => "skipped" }).await?;
            }
            return Ok(());
        }
        let (value, retcode) = match job.text("fun").unwrap_or_default() {
            "test.ping" => (Packed::of(true), 0),
            "saltutil.find_job" => (Map::default().finish(), 0),
            "saltutil.refresh_pillar" => (Packed::of(self.fetch_pillar().await.map(|()| true)?), 0),
            "saltutil.running" => (Packed::of([(); 0]), 0),
            "grains.items" => (Packed::from_value(&self.grains().into())?, 0),
            "test.version" => (Packed::of("3008.7"), 0),
            "state.apply" if self.is_troubled(47) => (results::failure(self.number), 2),
            "state.apply" => (self.read_tree().await.map(|()| results::highstate())?, 0),
            "rollout.preview" => (results::preview(&self.me.id, self.number), 0),
            other => (Packed::of(format!("'{other}' is not available in a simulated minion.")), 1),
        };
        let result = fields! { "return" => value, "retcode" => retcode, "success" => retcode == 0, "fun_args" => job.field("arg") };
        let result = ["jid", "fun", "user"].iter().fold(result, |result, name| result.with(name, job.field(name)));
        while self.request("_return", result.clone()).await?.view().as_str().is_some() {
            sleep(FIRST_PAUSE).await;
        }
        Ok(())
    }

    fn is_target(&self, job: View<'_>) -> Result<bool> {
        let (kind, target) = (job.text("tgt_type").unwrap_or("glob"), job.field("tgt"));
        let words = || target.texts().collect::<Vec<_>>().join(if kind == "list" { "," } else { " " });
        let target = Target::parse(kind, &target.as_str().map_or_else(words, str::to_owned), &Dict::new())?;
        let grains = if target.reads_grains() { self.grains() } else { Dict::new() };
        let pillar = self.pillar.as_ref().filter(|_| target.reads_pillar()).map(|pillar| pillar.view().dict());
        Ok(target.matches(&natron_target::Minion {
            id: &self.me.id,
            grains: &grains,
            pillar: &pillar.unwrap_or_default(),
        }))
    }
}
