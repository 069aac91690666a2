//! `state.*` and `event.*`.

use natron_api::events::Watch;
use natron_api::{Ignored, Unsupported, function};
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, bail};

use crate::orchestrate::{ORCHESTRATE, ORCHESTRATE_HIGH, ORCHESTRATE_SHOW_SLS, ORCHESTRATE_SINGLE};
use crate::{Module, Runner};

pub(crate) const MODULE: Module = Module {
    name: "state",
    doc: "Orchestrate minions, and follow events.",
    functions: &[
        WATCH.named("event"),
        ORCHESTRATE.named("orch"),
        ORCHESTRATE_SHOW_SLS.named("orch_show_sls"),
        ORCHESTRATE,
        ORCHESTRATE_HIGH,
        ORCHESTRATE_SHOW_SLS,
        ORCHESTRATE_SINGLE,
        ORCHESTRATE.named("sls"),
    ],
    states: &[],
};
pub(crate) const EVENT: Module = Module { name: "event", doc: "Fire events.", functions: &[SEND], states: &[] };
pub(crate) const REACTOR: Module = Module {
    name: "reactor",
    doc: "See how the master answers events.",
    functions: &[RULES.named("list")],
    states: &[],
};

/// The tags and their files, as they are configured.
///
/// ```console
/// $ salt-run reactor.list
/// ```
#[function]
fn rules(
    runner: &Runner,
    /// Salt does not read it either.
    _saltenv: Ignored,
    /// Salt does not read it either.
    _test: Ignored,
) -> Result<Value> {
    Ok(runner.config.opts.get("reactor").filter(Value::is_truthy).unwrap_or_else(|| Vec::<Value>::new().into()))
}

/// Prints each event's tag and data as it happens.
///
/// ```console
/// $ salt-run state.event 'salt/job/*/new' count=1
/// ```
#[function]
fn watch(
    runner: &Runner,
    /** A glob or a regular expression. */
    #[default("*")]
    tagmatch: String,
    /** Stops after this many. */
    #[default(-1)]
    count: i64,
    /// Print nothing, and only wait for the events.
    #[default(false)]
    quiet: bool,
    _sock_dir: Unsupported,
    /// Indent each event's JSON.
    #[default(false)]
    pretty: bool,
    /** Only `master`. */
    #[default("master")]
    node: String,
) -> Result<Value> {
    if node != "master" {
        bail!("`node` can only be `master` here; `salt-call state.event` follows a minion's events");
    }
    let watch = Watch { tagmatch: &tagmatch, count, pretty, as_json: runner.prints_json() };
    watch.run(&mut runner.listen()?, runner.sink.as_deref().filter(|_| !quiet))?;
    Ok(Value::None)
}

/// Fires an event on the master.
///
/// ```console
/// $ salt-run event.send app/deployed '{"version": 2}'
/// ```
#[function]
fn send(
    runner: &Runner,
    /// The event's tag.
    tag: String,
    /// The event's data.
    data: Option<Dict>,
) -> Result<bool> {
    runner.master()?.fire(&tag, Packed::from_value(&data.unwrap_or_default().into())?.view()).map(|()| true)
}
