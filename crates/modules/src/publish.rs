//! Jobs that one minion sends to others, as far as the master's `peer` and `peer_run` allow.

use std::time::{Duration, Instant};

use natron_api::{FromValue, Params, Unsupported, function, words};
use natron_data::{Dict, Result, Value, dict};

use crate::{Ctx, Module, own_master};

pub(crate) const MODULE: Module = Module {
    name: "publish",
    doc: "Run functions on other minions, and runners on the master, where its `peer` and `peer_run` allow it.",
    functions: &[FULL_DATA, PUBLISH, RUNNER],
    states: &[],
};

#[derive(Params)]
struct Publication {
    /// The minions, as a target such as `web*`.
    tgt: Value,
    /// The function, such as `test.ping`.
    fun: String,
    /// One argument, or a list of them.
    arg: Option<Value>,
    /// The kind of target, such as `glob`, `list`, `grain` or `compound`.
    #[default("glob")]
    tgt_type: String,
    /// Returners that get each minion's result too, with commas between them.
    #[default("")]
    returner: String,
    /// How many seconds to wait for the results.
    #[default(5)]
    timeout: u32,
    _via_master: Unsupported,
}

fn arguments(given: Option<Value>) -> Result<Vec<Value>> {
    match given {
        Some(Value::Str(text)) => Vec::from_value(&words::typed(&text)),
        other => Vec::from_value(&other.into()),
    }
}

/// Gives each minion's result, by id. It gives nothing if the master does not allow it.
#[function]
fn publish(ctx: &Ctx, publication: Publication) -> Result<Dict> {
    Ok(full_data(ctx, publication)?.map_values(|full| full.as_dict().and_then(|full| full.get("ret")).into()))
}

/// As `publish.publish`, with each result under `ret` beside its details.
#[function]
fn full_data(ctx: &Ctx, publication: Publication) -> Result<Dict> {
    let Publication { tgt, fun, arg, tgt_type, returner, timeout, .. } = publication;
    let Some(master) = ctx.master().filter(|_| !fun.starts_with("publish.")) else { return Ok(Dict::new()) };
    let job = dict! { "fun" => &fun, "arg" => arguments(arg)?, "tgt" => tgt, "tgt_type" => tgt_type, "ret" => returner, "tmo" => timeout, "form" => "full" };
    let sent = master.request("minion_pub", job)?.as_dict().cloned().unwrap_or_default();
    let (Some(jid), Some(minions)) = (sent.get("jid"), sent.get("minions").and_then(|ids| ids.to_vec())) else {
        tracing::warn!(
            "The master did not publish {fun}: either nothing matches, or its `peer` option does not allow it"
        );
        return Ok(Dict::new());
    };
    let deadline = Instant::now() + Duration::from_secs(timeout.into());
    let mut pause = Duration::from_millis(10);
    loop {
        ctx.host().sleep(pause);
        let results = master.request("pub_ret", dict! { "jid" => &jid })?.as_dict().cloned().unwrap_or_default();
        if minions.iter().all(|id| results.contains(id)) || Instant::now() >= deadline {
            return Ok(results);
        }
        pause = (pause * 2).min(Duration::from_millis(300));
    }
}

/// Runs a runner on the master, and gives its result.
#[function]
fn runner(
    ctx: &Ctx,
    /// The runner, such as `manage.up`.
    fun: String,
    /// One argument, or a list of them.
    arg: Option<Value>,
    /// How many seconds to wait for the result.
    #[default(5)]
    timeout: u32,
) -> Result<Value> {
    own_master(ctx)?.request("minion_runner", dict! { "fun" => fun, "arg" => arguments(arg)?, "tmo" => timeout })
}
