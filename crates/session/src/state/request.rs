//! Runs that one person asks for and another lets go ahead. They are kept in Salt's file, in Salt's format.

use std::path::PathBuf;

use natron_api::{Args, Extra, Functions, function};
use natron_data::{Dict, Result, Value, dict, error, msgpack};
use natron_host::{Attributes, Host};

use crate::Session;

const DEFAULT: &str = "default";

impl Session {
    fn requests_file(&self) -> PathBuf {
        self.config.cachedir.join("req_state.p")
    }

    fn requests(&self) -> Result<Dict> {
        Host::new().read_packed_dict(self.requests_file(), "`state.clear_request` removes it")
    }

    /// The file is private, since a request holds its `pillar=` and its diffs.
    fn keep_requests(&self, requests: Dict) -> Result<()> {
        let host = Host::new();
        let path = self.requests_file();
        match requests.is_empty() {
            true if host.exists(&path) => host.remove(path),
            true => Ok(()),
            false => host.write_with(path, &msgpack::dump(&requests.into())?, Attributes::mode(0o600)),
        }
    }

    fn apply_request(&self, mods: Option<Value>, arguments: &Dict) -> Result<Value> {
        let named = arguments.shallow_copy();
        named.remove("name");
        self.call("state.apply", Args { positional: mods.into_iter().collect(), named })
    }
}

/// Previews a run as `state.apply` does, and keeps it for `state.run_request`. With `name`, several can be kept.
#[function]
pub(super) fn request(
    session: &Session,
    /// SLS names or globs, as a list or with commas between them.
    mods: Option<Value>,
    /// The arguments of `state.apply`, and `name` for the request.
    kwargs: Extra,
) -> Result<Value> {
    let Extra(arguments) = kwargs;
    arguments.insert("test", true);
    let preview = session.apply_request(mods.clone(), &arguments)?;
    let requests = session.requests()?;
    let name = arguments.get("name").unwrap_or(DEFAULT.into());
    requests.insert(name, dict! { "test_run" => &preview, "mods" => mods, "kwargs" => arguments });
    session.keep_requests(requests).map(|()| preview)
}

/// Shows the requests that are kept, or one of them.
#[function]
pub(super) fn check_request(
    session: &Session,
    /// The request's name.
    name: Option<Value>,
) -> Result<Value> {
    let requests = session.requests()?;
    match name.filter(|name| name.is_truthy() && !requests.is_empty()) {
        Some(name) => requests.get(&name).ok_or_else(|| error!("there is no request `{name}`")),
        None => Ok(requests.into()),
    }
}

/// Drops all requests, or one of them. False if there are others, but none of that name.
#[function]
pub(super) fn clear_request(
    session: &Session,
    /// The request's name.
    name: Option<Value>,
) -> Result<bool> {
    let Some(name) = name.filter(Value::is_truthy) else { return session.keep_requests(Dict::new()).map(|()| true) };
    let requests = session.requests()?;
    let is_gone = requests.is_empty() || requests.remove(&name).is_some();
    session.keep_requests(requests).map(|()| is_gone)
}

/// Applies a request, and drops it. Other arguments override those that it was made with.
#[function]
pub(super) fn run_request(
    session: &Session,
    /// The request's name.
    #[default(DEFAULT)]
    name: Value,
    /// Arguments for `state.apply`, over those of the request.
    kwargs: Extra,
) -> Result<Value> {
    let Some(request) = session.requests()?.get(&name).and_then(|request| request.as_dict().cloned()) else {
        return Ok(Dict::new().into());
    };
    let arguments = request.get_dict("kwargs").unwrap_or_default();
    arguments.remove("test");
    arguments.update(&kwargs.0);
    let results = session.apply_request(request.get("mods"), &arguments)?;
    // A list says why nothing ran.
    if results.as_dict().is_some() && !arguments.flag("test") {
        clear_request(session, Some(name))?;
    }
    Ok(results)
}
