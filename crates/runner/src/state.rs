//! `state.*` and `event.*`.

use natron_api::{Ignored, Unsupported, function};
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, bail, dict, json};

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
    /** Only `master`, as a minion has no event bus. */
    #[default("master")]
    node: String,
) -> Result<Value> {
    if node != "master" {
        bail!("Natron does not support `node` other than `master`: a minion has no event bus");
    }
    let options =
        json::DumpOptions { indent: pretty.then_some(4), sort_keys: pretty, repr_others: true, ..Default::default() };
    let mut master = runner.master()?;
    let mut seen = 0;
    master.listen()?;
    while seen != count.max(1) || count < 0 {
        let Some((tag, data)) = master.next_event(None)?.filter(|(tag, _)| natron_master::fits(&tagmatch, tag)) else {
            continue;
        };
        seen += 1;
        if let Some(print) = runner.sink.as_ref().filter(|_| !quiet) {
            let data = data.view().value()?;
            print(&match runner.prints_json() {
                true => json::dump(&dict! { "tag" => tag, "data" => data }.into(), &options)?,
                false => format!("{tag}\t{}", json::dump(&data, &options)?),
            })?;
        }
    }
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
