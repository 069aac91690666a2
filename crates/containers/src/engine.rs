//! The client of Docker's API.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use natron_api::{Args, FromValue, Params};
use natron_data::json::{self, DumpOptions};
use natron_data::{Diagnostic, Dict, Kind, LineMap, Result, Value, bail, error, posix};
use natron_host::{ApiRequest, Command};
use natron_modules::Ctx;

const SOCKET: &str = "/var/run/docker.sock";
/// In a preview, the objects that would be there, or None for those that would not, by their paths.
const FORESEEN: &str = "docker";

#[derive(Clone, Copy, Params)]
pub(crate) struct Patience {
    /// How many seconds the engine may be silent.
    #[default(60)]
    client_timeout: u64,
}

#[derive(Default)]
struct Memory {
    /// The engine's address, and the start of each path.
    place: RefCell<Option<(String, String)>>,
    /// Answers by their paths, with the host's generation when they were given.
    answers: RefCell<HashMap<String, (u64, Option<Value>)>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Engine<'a> {
    pub ctx: &'a Ctx,
    timeout: Option<Duration>,
}

/// The path of an object, such as one of the `containers`. An image's name keeps its slashes.
pub(crate) fn object(kind: &str, name: &str) -> Result<String> {
    let name = name.trim_start_matches('/');
    let is_valid = |part: &str| !matches!(part, "" | "." | "..");
    if !name.split('/').all(is_valid) || (kind != "images" && name.contains('/')) {
        bail!("`{name}` is not a name that Docker allows");
    }
    Ok(format!("/{kind}/{}", posix::url_quote(name.as_bytes(), false).replace("%3A", ":")))
}

/// A path with a query, without the values that are None or false.
pub(crate) fn query(path: &str, fields: Dict) -> Result<String> {
    let mut pairs = Vec::new();
    for (key, value) in fields.items() {
        let text = match &value {
            Value::None | Value::Bool(false) => continue,
            Value::Bool(true) => "1".to_owned(),
            Value::Dict(_) => to_json(&value)?,
            _ => value.to_string(),
        };
        pairs.push(format!("{key}={}", posix::url_quote(text.as_bytes(), true)));
    }
    Ok(if pairs.is_empty() { path.to_owned() } else { format!("{path}?{}", pairs.join("&")) })
}

pub(crate) fn to_json(value: &Value) -> Result<String> {
    json::dump(value, &DumpOptions::default())
}

fn from_json(body: &[u8]) -> Result<Value> {
    let text = String::from_utf8_lossy(body);
    if text.trim().is_empty() { Ok(Value::None) } else { json::load(&text, &LineMap::NONE) }
}

/// A field below others, as in `State.Running`. It is None if any is missing.
pub(crate) fn field(data: &Dict, path: &str) -> Value {
    path.split('.').fold(data.into(), |value: Value, key| value.as_dict().and_then(|dict| dict.get(key)).into())
}

pub(crate) fn text(data: &Dict, path: &str) -> String {
    field(data, path).as_str().unwrap_or_default().to_owned()
}

pub(crate) fn table(data: &Dict, path: &str) -> Dict {
    field(data, path).as_dict().cloned().unwrap_or_default()
}

pub(crate) fn strings(value: &Value) -> Vec<String> {
    Vec::from_value(value).unwrap_or_default()
}

pub(crate) fn option(ctx: &Ctx, name: &str) -> Result<Option<Value>> {
    Ok(Some(ctx.call("config.option", Args::of([name]))?).filter(Value::is_truthy))
}

fn refusal(status: u16, body: &[u8]) -> Diagnostic {
    let message = from_json(body).ok().and_then(|body| body.as_dict()?.get_str("message"));
    let problem = error!("Error {status}: {}", message.as_deref().unwrap_or(&String::from_utf8_lossy(body)).trim());
    if status == 404 { problem.with_kind(Kind::Missing) } else { problem }
}

impl<'a> Engine<'a> {
    pub fn of(ctx: &'a Ctx) -> Self {
        Self::with(ctx, Patience { client_timeout: 60 })
    }

    pub fn with(ctx: &'a Ctx, patience: Patience) -> Self {
        Self { ctx, timeout: Some(Duration::from_secs(patience.client_timeout)).filter(|time| !time.is_zero()) }
    }

    /// For a request that lasts as long as a container's work does.
    pub fn waiting(self) -> Self {
        Self { timeout: None, ..self }
    }

    fn url(self) -> Result<Option<String>> {
        let from_environment = || self.ctx.host().env("DOCKER_HOST").map(|url| url.to_string_lossy().into_owned());
        Ok(option(self.ctx, "docker.url")?
            .map(|url| url.to_string())
            .or_else(from_environment)
            .filter(|url| !url.is_empty()))
    }

    fn place(self) -> Result<(String, String)> {
        let memory = self.ctx.caches().get::<Memory>();
        if let Some(place) = memory.place.borrow().clone() {
            return Ok(place);
        }
        if option(self.ctx, "docker.machine")?.is_some() {
            bail!("Natron does not support the option `docker.machine`");
        }
        let address = match self.url()?.as_deref().map(|url| url.split_once("://")) {
            None => SOCKET.to_owned(),
            Some(Some(("unix" | "http+unix", path))) => format!("/{}", path.trim_start_matches('/')),
            Some(Some(("tcp" | "http", address))) => address.trim_end_matches('/').to_owned(),
            Some(_) => bail!("Natron reaches Docker only at a unix:// or tcp:// address, without TLS or ssh"),
        };
        let version = option(self.ctx, "docker.version")?.filter(|version| *version != "auto");
        let place = (address, version.map(|version| format!("/v{version}")).unwrap_or_default());
        Ok(memory.place.borrow_mut().insert(place).clone())
    }

    fn exchange(self, request: ApiRequest<'_>) -> Result<(u16, Vec<u8>)> {
        let (address, start) = self.place()?;
        let request = ApiRequest { path: &(start + request.path), timeout: self.timeout, ..request };
        self.ctx.host().call_api(&address, &request).map_err(|problem| problem.context("Docker"))
    }

    pub fn bytes(self, request: ApiRequest<'_>) -> Result<Vec<u8>> {
        match self.exchange(request)? {
            (200..300 | 304, body) => Ok(body),
            (status, body) => Err(refusal(status, &body)),
        }
    }

    pub fn get<T: FromValue>(self, path: &str) -> Result<T> {
        T::from_value(&from_json(&self.bytes(ApiRequest { method: "GET", path, ..ApiRequest::default() })?)?)
    }

    /// What is at a path, if anything, or what a preview has put there.
    pub fn find<T: FromValue>(self, path: &str) -> Result<Option<T>> {
        if let Some(foreseen) = self.ctx.host().foreseen(FORESEEN).get(path) {
            return Option::from_value(foreseen);
        }
        match self.exchange(ApiRequest { method: "GET", path, ..ApiRequest::default() })? {
            (200, body) => T::from_value(&from_json(&body)?).map(Some),
            (404, _) => Ok(None),
            (status, body) => Err(refusal(status, &body)),
        }
    }

    /// As [`Engine::find`], but it asks only once for as long as the job has changed nothing. It is for what does not
    /// change by itself. Change only a copy.
    pub fn recall<T: FromValue>(self, path: &str) -> Result<Option<T>> {
        let (memory, now) = (self.ctx.caches().get::<Memory>(), self.ctx.host().generation());
        if self.ctx.host().foreseen(FORESEEN).contains_key(path) {
            return self.find(path);
        }
        let known =
            memory.answers.borrow().get(path).filter(|(then, _)| *then == now).map(|(_, answer)| answer.clone());
        let answer = known.map_or_else(|| self.find::<Value>(path), Ok)?;
        memory.answers.borrow_mut().insert(path.to_owned(), (now, answer.clone()));
        answer.as_ref().map(T::from_value).transpose()
    }

    pub fn foresee(self, path: &str, found: impl Into<Value>) -> Result<()> {
        self.ctx.host().foresee(FORESEEN, path, found.into());
        Ok(())
    }

    pub fn post(self, path: &str, body: Option<&Dict>) -> Result<Value> {
        let body = body.map(|body| to_json(&body.into())).transpose()?.unwrap_or_default();
        let (headers, body) = (&[("Content-Type", "application/json")], body.as_bytes());
        from_json(&self.bytes(ApiRequest { method: "POST", path, headers, body, ..ApiRequest::default() })?)
    }

    pub fn delete(self, path: &str) -> Result<Value> {
        from_json(&self.bytes(ApiRequest { method: "DELETE", path, ..ApiRequest::default() })?)
    }

    /// Starts work that reports as it goes, and gives its events. One of those may be an error.
    pub fn events(self, path: &str, headers: &[(&str, &str)], file: Option<&Path>) -> Result<Vec<Dict>> {
        let body = self.bytes(ApiRequest { method: "POST", path, headers, file, ..ApiRequest::default() })?;
        let (text, mut events) = (String::from_utf8_lossy(&body), Vec::new());
        let mut rest = text.trim();
        while !rest.is_empty() {
            let (event, after) = json::load_prefix(rest)?;
            events.push(Dict::from_value(&event)?);
            rest = after.trim_start();
        }
        Ok(events)
    }

    /// The `docker` program, aimed at the same engine. It does what needs more than a request.
    pub fn program(self) -> Result<Command> {
        Ok(self.url()?.into_iter().fold(Command::new("docker"), |command, url| command.env("DOCKER_HOST", url)))
    }

    /// The `docker` program's own settings, which hold logins and proxies.
    pub fn client_settings(self) -> Result<Dict> {
        let host = self.ctx.host();
        let usual = || natron_modules::expand_home(host, "~/.docker");
        let path = host.env("DOCKER_CONFIG").map_or_else(usual, Into::into).join("config.json");
        let Some(text) = host.read_text_if_exists(&path)? else { return Ok(Dict::new()) };
        Ok(from_json(text.as_bytes())
            .map_err(|problem| problem.context(path.display()))?
            .as_dict()
            .cloned()
            .unwrap_or_default())
    }

    /// The daemon's own settings, as far as its usual file has them.
    pub fn daemon_settings(self) -> Dict {
        let settings = self.ctx.host().read("/etc/docker/daemon.json").and_then(|text| from_json(&text));
        settings.ok().and_then(|settings| settings.as_dict().cloned()).unwrap_or_default()
    }
}
