//! Looking after state runs: switching them off and on, seeing whether one is going on, and clearing what they left.

use natron_api::{Args, Functions, Job, function};
use natron_data::{Dict, Result, Value, dict};
use natron_host::Host;

use super::work::split_names;
use crate::Session;

/// The grain that lists what is switched off.
const GRAIN: &str = "state_runs_disabled";

impl Session {
    pub(super) fn disabled_states(&self) -> Vec<String> {
        self.grains()
            .get(GRAIN)
            .and_then(|names| names.to_vec())
            .unwrap_or_default()
            .iter()
            .map(Value::to_string)
            .collect()
    }
}

/// Switches off `highstate`, SLS files or state functions, until `state.enable`.
#[function]
pub(super) fn disable(
    session: &Session,
    /// `highstate`, SLS names or state functions, as a list or with commas between them.
    states: Value,
) -> Result<Dict> {
    switch(session, &states, true)
}

/// Undoes `state.disable`.
#[function]
pub(super) fn enable(
    session: &Session,
    /// `highstate`, SLS names or state functions, as a list or with commas between them.
    states: Value,
) -> Result<Dict> {
    switch(session, &states, false)
}

fn switch(session: &Session, names: &Value, off: bool) -> Result<Dict> {
    let mut disabled = session.disabled_states();
    let mut lines = Vec::new();
    for name in split_names(names).iter().map(Value::to_string) {
        let already = if disabled.contains(&name) == off { "already " } else { "" };
        lines.push(format!("Info: {name} state {already}{}.", if off { "disabled" } else { "enabled" }));
        if !off {
            disabled.retain(|other| *other != name);
        } else if already.is_empty() {
            disabled.push(name);
        }
    }
    if disabled != session.disabled_states() {
        session.call("grains.setval", Args::of([Value::from(GRAIN), disabled.into()]))?;
    }
    Ok(dict! { "res" => true, "msg" => lines.join("\n") })
}

/// Lists what `state.disable` has switched off.
#[function]
pub(super) fn list_disabled(session: &Session) -> Result<Value> {
    Ok(session.grains().get(GRAIN).unwrap_or_else(|| "".into()))
}

/// Describes the state run that is going on, if there is one.
#[function]
pub(super) fn running(
    session: &Session,
    /// With true, another run is no obstacle, so none is listed.
    #[default(false)]
    concurrent: bool,
) -> Result<Vec<String>> {
    Ok(session.lock.other_run().filter(|_| !concurrent).into_iter().collect())
}

/// Removes the compiled states that Salt keeps for `cache=True`, and lists them.
#[function]
pub(super) fn clear_cache(session: &Session) -> Result<Vec<String>> {
    let host = Host::new();
    let directory = &session.config.cachedir;
    if !host.is_dir(directory) {
        return Ok(Vec::new());
    }
    let names = host.read_dir(directory)?.into_iter().filter_map(|name| name.into_string().ok());
    let caches = names.filter(|name| name.ends_with(".cache.p") && host.is_file(directory.join(name)));
    caches.map(|name| host.remove(directory.join(&name)).map(|()| name)).collect()
}
