//! What each path does.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use natron_api::FromValue;
use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Dict, Kind, Value, dict, list, posix};
use natron_ipc::{Account, Client, HOOK, Password};
use tokio::sync::mpsc::Sender;

use crate::body::{self, Format};
use crate::clients::{self, CLIENTS};
use crate::http::{Refused, Request, Response, refuse};
use crate::pages::{Pages, Served, Terms};
use crate::settings::Settings;
use crate::stats::Stats;
use crate::{front_end, hook, websocket};

type Answer<T = Response> = Result<T, Refused>;

/// How often a stream without events looks for its reader.
const QUIET: Duration = Duration::from_secs(2);

pub(crate) struct Exchange<'a> {
    pub config: &'a MasterConfig,
    pub settings: &'a Settings,
    pub request: &'a Request,
    pub peer: IpAddr,
    pub stats: &'a Stats,
    pub pages: &'a dyn Pages,
    /// It serves nothing but those.
    pub is_only_for_pages: bool,
}

pub(crate) enum Reply {
    Whole(Response),
    /// A connection that listens for the user's events.
    Events(Box<Client>),
    /// The same, and the response that opens a WebSocket for them.
    WebSocket(Box<Client>, Response),
    Page(Served),
}

impl From<Diagnostic> for Refused {
    fn from(problem: Diagnostic) -> Self {
        let status = match problem.kind() {
            Kind::Unauthenticated | Kind::Forbidden => 401,
            Kind::TooManyAttempts => 429,
            Kind::Unavailable => 503,
            _ => 400,
        };
        Self(status, problem.message().to_owned())
    }
}

impl Exchange<'_> {
    pub fn answer(&self) -> Answer<Reply> {
        let parts = |path: &'_ str| Vec::from_iter(path.split('/').filter(|part| !part.is_empty()).map(str::to_owned));
        let Some(path) = self.request.path.strip_prefix(&parts(&self.settings.root_prefix)[..]) else {
            return self.not_found();
        };
        let hook = path.strip_prefix(&parts(&self.settings.webhook_url)[..]);
        let under = |prefix: &str| path.strip_prefix(&parts(prefix)[..]).filter(|_| self.request.method == "GET");
        let asset = self.settings.r#static.as_deref().zip(under(&self.settings.static_path));
        // A front end writes addresses of its own into the browser's bar, and each must load it again.
        let accepted = self.request.header("Accept").unwrap_or_default();
        let is_for_browser = self.request.method == "GET" && accepted.starts_with("text/html") && path != ["events"];
        let page = self.settings.app.as_deref().filter(|_| is_for_browser || under(&self.settings.app_path).is_some());
        if !self.settings.admits(self.peer) {
            return refuse(403, "Bad IP");
        } else if let Some(inside) =
            path.strip_prefix(&parts(self.pages.name())[..]).filter(|_| self.settings.has_console())
        {
            return Ok(Reply::Page(self.page(inside)));
        } else if self.is_only_for_pages {
            return refuse(404, "open the link that `natron console` printed");
        } else if let Some((directory, inside)) = asset {
            return Ok(Reply::Whole(front_end::asset(directory, inside)?));
        } else if let Some(page) = page {
            return Ok(Reply::Whole(front_end::file(page.as_ref())?));
        }
        let response = match (self.request.method.as_str(), &Vec::from_iter(path.iter().map(String::as_str))[..], hook)
        {
            ("OPTIONS", ..) => Response::new(200, "text/plain", Vec::new())
                .with("Access-Control-Allow-Methods", "GET, POST")
                .with("Access-Control-Allow-Headers", "Content-Type, X-Auth-Token, X-Requested-With"),
            (_, ["login" | "logout" | "minions" | "jobs", ..], _) if !self.settings.enable_sessions => {
                return self.not_found();
            }
            ("GET", ["events"], _) => return self.events(),
            ("GET", ["ws", token @ ..], _) if token.len() < 2 => return self.websocket(token.first().copied()),
            ("POST", ["keys"], _) => self.new_keys()?,
            ("POST", _, Some(tag)) => self.hook(tag)?,
            (method, path, _) => self.route(method, path, Format::wanted(self.request)?)?,
        };
        Ok(Reply::Whole(response))
    }

    fn page(&self, path: &[String]) -> Served {
        let outside = &self.request.path[..self.request.path.len() - path.len()];
        let terms = Terms {
            base: outside.iter().map(|part| format!("/{}", posix::url_quote(part.as_bytes(), false))).collect(),
            path,
            is_encrypted: !self.settings.disable_ssl,
            source: source(self.peer),
            admits_user: &|name| self.settings.admits_user(name, self.peer),
        };
        self.pages.answer(self.config, self.request, &terms)
    }

    fn not_found<T>(&self) -> Answer<T> {
        refuse(404, "there is nothing at this path")
    }

    fn route(&self, method: &str, path: &[&str], format: Format) -> Answer {
        let returning = |results: Value| format.respond(200, dict! { "return" => results });
        let one = |command: Dict| {
            Ok::<_, Refused>(self.run_all(vec![command], Some(self.token()?))?.pop().unwrap_or_default())
        };
        match (method, path) {
            ("GET", []) => format.respond(200, dict! { "return" => "Welcome", "clients" => CLIENTS.to_vec() }),
            ("POST", []) => returning(self.run_posted(None)?.into()),
            ("POST", ["run"]) => returning(self.run_all(self.commands()?, None)?.into()),
            ("GET", ["login"]) => Ok(format
                .respond(200, dict! { "status" => (), "return" => "Please log in" })?
                .with("WWW-Authenticate", "Session")),
            ("POST", ["login"]) => self.login(format),
            ("POST", ["logout"]) => {
                self.session()?.sign_out()?;
                Ok(returning("Your token has been cleared".into())?
                    .with("Set-Cookie", "session_id=; Max-Age=0; Path=/"))
            }
            ("POST", ["token"]) => {
                let token = |given: &Dict| Ok(self.sign_in(given, true)?.1.pack().view().value()?);
                format.respond(200, self.commands()?.iter().map(token).collect::<Answer<Vec<_>>>()?)
            }
            ("GET", ["minions", id @ ..]) if id.len() < 2 => returning(
                list![one(
                    dict! { "client" => "local", "tgt" => *id.first().unwrap_or(&"*"), "fun" => "grains.items" }
                )?]
                .into(),
            ),
            ("POST", ["minions"]) => {
                let jobs = self.run_posted(Some("local_async"))?;
                let link = |job: &Value| Some(dict! { "href" => format!("/jobs/{}", job.as_dict()?.get("jid")?) });
                let links = dict! { "jobs" => Vec::from_iter(jobs.iter().filter_map(link)) };
                format.respond(202, dict! { "return" => jobs, "_links" => links })
            }
            ("GET", ["jobs"]) => {
                returning(list![one(dict! { "client" => "runner", "fun" => "jobs.list_jobs" })?].into())
            }
            ("GET", ["jobs", jid]) => {
                let job = one(dict! { "client" => "runner", "fun" => "jobs.list_job", "jid" => *jid })?;
                let results = job.as_dict().and_then(|job| job.get_dict("Result")).unwrap_or_default();
                format.respond(
                    200,
                    dict! { "info" => list![job], "return" => list![results.map_values(|own| field(own, "return"))] },
                )
            }
            ("GET", ["stats"]) => {
                if !self.settings.stats_disable_auth {
                    self.session()?;
                }
                format.respond(200, self.stats.report())
            }
            ("GET", ["keys"]) => returning(wheel_result(&one(dict! { "client" => "wheel", "fun" => "key.list_all" })?)),
            ("GET", ["keys", id]) => {
                returning(wheel_result(&one(dict! { "client" => "wheel", "fun" => "key.finger", "match" => *id })?))
            }
            (
                _,
                [] | ["run" | "login" | "logout" | "token" | "events" | "minions" | "jobs" | "keys" | "stats" | "ws"],
            ) => refuse(405, "this path does not take that method"),
            _ => self.not_found(),
        }
    }

    fn connect(&self) -> Answer<Client> {
        Client::connect(self.config).or_else(|_| refuse(503, "Salt Master is not available."))
    }

    fn token(&self) -> Answer<&str> {
        self.request.token().map_or_else(|| refuse(401, "No authentication credentials given"), Ok)
    }

    fn present(&self, token: &str) -> Answer<Client> {
        let mut master = self.connect()?;
        master.present(token)?;
        Ok(master)
    }

    fn session(&self) -> Answer<Client> {
        self.present(self.token()?)
    }

    fn sign_in(&self, given: &Dict, make_token: bool) -> Answer<(Client, Account)> {
        let [eauth, username, password] = ["eauth", "username", "password"]
            .map(|key| given.get(key).and_then(|text| String::from_value(&text).ok()).unwrap_or_default());
        if !self.settings.admits_user(&username, self.peer) {
            return refuse(401, "Could not authenticate using provided credentials");
        }
        let token_expire = given.get("token_expire").and_then(|seconds| f64::from_value(&seconds).ok());
        let mut master = self.connect()?;
        let source = Some(source(self.peer));
        let account = master.sign_in(Password { eauth, username, password, source, make_token, token_expire })?;
        Ok((master, account))
    }

    fn login(&self, format: Format) -> Answer {
        let (mut master, account) = self.sign_in(&self.commands()?.into_iter().next().unwrap_or_default(), true)?;
        let Some(token) = account.token else { return refuse(500, "the master gave no token") };
        let mut grants = master.grants()?;
        grants.sort_by_cached_key(|grant| (grant.as_str().is_none(), grant.to_string()));
        grants.dedup();
        let session = dict! {
            "token" => &token,
            "expire" => account.expire,
            "start" => account.start,
            "user" => account.name,
            "eauth" => account.eauth,
            "perms" => if grants.is_empty() { Value::from(Dict::new()) } else { grants.into() },
        };
        let cookie = format!(
            "session_id={token}; Path=/; HttpOnly; SameSite=Lax{}",
            if self.settings.disable_ssl { "" } else { "; Secure" }
        );
        Ok(format
            .respond(200, dict! { "return" => list![session] })?
            .with("X-Auth-Token", token)
            .with("Set-Cookie", cookie))
    }

    /// One command, or a list of them.
    fn commands(&self) -> Answer<Vec<Dict>> {
        let data = body::read(self.request)?;
        let commands =
            data.to_vec().unwrap_or_else(|| vec![data]).iter().map(|own| own.as_dict().cloned()).collect::<Option<_>>();
        commands.map_or_else(|| refuse(400, "Lowstates must be a list"), Ok)
    }

    /// Runs the body's commands as the session's user.
    fn run_posted(&self, client: Option<&str>) -> Answer<Vec<Value>> {
        drop(self.session()?);
        let commands = self.commands()?;
        if let Some(client) = client {
            for command in &commands {
                command.insert("client", client);
            }
        }
        self.run_all(commands, Some(self.token()?))
    }

    /// Without a `token`, each command brings its own, or a password.
    fn run_all(&self, commands: Vec<Dict>, token: Option<&str>) -> Answer<Vec<Value>> {
        let mut results = Vec::new();
        for command in commands {
            let client = self.client(&command)?;
            let mut master = match token.map(Into::into).or_else(|| command.get_str("token")) {
                Some(token) => self.present(&token)?,
                None if command.contains("eauth") => self.sign_in(&command, false)?.0,
                None => return refuse(401, "No authentication credentials given"),
            };
            for key in ["client", "token", "eauth", "username", "password"] {
                command.remove(key);
            }
            results.extend(clients::run(&mut master, client, command)?);
        }
        Ok(results)
    }

    fn client(&self, command: &Dict) -> Answer<&'static str> {
        let name = command.get("client").unwrap_or_default();
        let enabled =
            self.config.opts.get("netapi_enable_clients").and_then(|names| names.to_vec()).unwrap_or_default();
        match CLIENTS.into_iter().find(|client| name == *client) {
            Some(client) if enabled.contains(&name) => Ok(client),
            Some(_) => {
                refuse(400, format!("Client disabled: '{name}'. Add it to `netapi_enable_clients` to enable it."))
            }
            None => refuse(400, format!("Invalid client specified: '{name}'")),
        }
    }

    /// Makes and accepts a minion's keys, and gives them as an archive.
    fn new_keys(&self) -> Answer {
        let command = self.commands()?.into_iter().next().unwrap_or_default();
        let id = command.remove("mid").or_else(|| command.get("id_")).unwrap_or_default();
        command.update(&dict! { "client" => "wheel", "fun" => "key.gen_accept", "id_" => &id });
        let has_own = command.contains("token") || command.contains("eauth");
        let keys = wheel_result(
            &self.run_all(vec![command], self.request.token().filter(|_| !has_own))?.pop().unwrap_or_default(),
        );
        let mut archive = tar::Builder::new(Vec::new());
        for (name, key) in [("minion.pub", "pub"), ("minion.pem", "priv")] {
            let Value::Str(pem) = field(&keys, key) else {
                return refuse(400, keys.as_str().unwrap_or("the minion has a key already; `force` replaces it"));
            };
            let mut header = tar::Header::new_ustar();
            header.set_size(pem.len() as u64);
            header.set_mode(if key == "priv" { 0o600 } else { 0o644 });
            archive.append_data(&mut header, name, pem.as_bytes()).or_else(|cause| refuse(500, cause))?;
        }
        let name = id.to_str().replace(|letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter), "_");
        let response =
            Response::new(200, "application/x-tar", archive.into_inner().or_else(|cause| refuse(500, cause))?);
        Ok(response.with("Content-Disposition", format!("attachment; filename=\"saltkeys-{name}.tar\"")))
    }

    fn hook(&self, parts: &[String]) -> Answer {
        let mut master = if self.settings.webhook_disable_auth { self.connect()? } else { self.session()? };
        let tag = parts.iter().fold(HOOK.to_owned(), |tag, part| format!("{tag}/{part}"));
        if tag.contains(char::is_control) {
            return refuse(400, "a tag cannot hold control characters");
        }
        let event = hook::event(self.request, self.peer)?;
        let format = Format::wanted(self.request)?;
        master.fire(&tag, Packed::from_value(&event.into())?.view())?;
        format.respond(200, dict! { "success" => true })
    }

    fn events(&self) -> Answer<Reply> {
        if !self.request.query.is_empty() {
            return refuse(
                400,
                "/events takes no query, as a token there would be logged; use `X-Auth-Token` or the cookie",
            );
        }
        let mut master = self.session()?;
        master.listen()?;
        Ok(Reply::Events(master.into()))
    }

    fn websocket(&self, token: Option<&str>) -> Answer<Reply> {
        let request = self.request;
        if !request.query.is_empty() {
            return refuse(400, "/ws takes no query: Natron does not support `format_events`");
        }
        // A browser sends the cookie for a page of any origin, and lets that page read a WebSocket.
        let is_trusted = |origin: &str| {
            self.settings.cors_origin.iter().any(|own| own == origin && own != "*")
                || origin.split_once("://").is_some_and(|(_, host)| Some(host) == request.header("Host"))
        };
        let token = match token.or(request.header("X-Auth-Token").filter(|token| !token.is_empty())) {
            Some(token) => token,
            None if request.header("Origin").is_none_or(is_trusted) => self.token()?,
            None => return refuse(403, "a page of this origin may not use the cookie; list it in `cors_origin`"),
        };
        let mut master = self.present(token)?;
        let response = websocket::handshake(request)?;
        master.listen()?;
        Ok(Reply::WebSocket(master.into(), response))
    }
}

/// Where failures to sign in are counted. One IPv6 host has a whole /64 to choose from.
fn source(peer: IpAddr) -> String {
    match peer {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => format!("{}/64", std::net::Ipv6Addr::from_bits(address.to_bits() >> 64 << 64)),
    }
}

fn field(value: &Value, key: &str) -> Value {
    value.as_dict().and_then(|fields| fields.get(key)).unwrap_or_default()
}

fn wheel_result(reply: &Value) -> Value {
    field(&field(reply, "data"), "return")
}

/// Sends events until the reader leaves, or the master stops them as the token ends. `word` is given each one's tag
/// and JSON.
pub(crate) fn relay_events(mut master: Client, reader: &Sender<String>, word: fn(&str, &str) -> String) {
    while !reader.is_closed() {
        let (tag, data) = match master.next_event(Some(Instant::now() + QUIET)) {
            Ok(Some(event)) => event,
            Ok(None) => continue,
            Err(_) => return,
        };
        match data.view().value().and_then(|data| body::to_json(&dict! { "tag" => &tag, "data" => data }.into())) {
            Ok(json) => _ = reader.blocking_send(word(&tag, &json)),
            Err(problem) => tracing::warn!("the event {tag:?} is left out of a stream: {problem}"),
        }
    }
}
