//! What a master does for each kind of reaction.

use natron_api::{Args, Ignored, Params};
use natron_data::msgpack::Packed;
use natron_data::{Result, Value, bail};
use natron_ipc::{Call, Event, Family, JobSpec};
use natron_session::Reaction;

use crate::{Runner, seconds, target_spec};

/// Starts the jobs, and gives back the runners and wheel functions for the master to start.
pub(crate) fn react(runner: &Runner, event: &Event, files: &[String]) -> Result<Vec<Call>> {
    let data = event.data.view().dict();
    let calls = runner.site()?.react(&event.tag, data, files, |reaction| start(runner, reaction));
    Ok(calls.into_iter().flatten().collect())
}

/// What a `local` action says beside its function's arguments.
#[derive(Params)]
struct Local {
    /// The minions, as a target such as `web*`.
    tgt: Value,
    /// The kind of target, such as `glob`, `list`, `grain` or `compound`.
    #[default("glob")]
    #[alias("expr_form")]
    tgt_type: String,
    /// How many seconds a minion may be silent before it is asked about the job.
    timeout: Option<f64>,
    /// Data to keep with the job.
    metadata: Option<Value>,
    /// Returners that get each minion's result too, with commas between them.
    ret: Option<Value>,
    /// The section of the minions' options that the returners read.
    ret_config: Option<Value>,
    /// Options for the returners.
    ret_kwargs: Option<Value>,
    /// It only labels the action.
    _name: Ignored,
    /// The function's arguments.
    others: natron_api::Extra,
}

fn start(runner: &Runner, reaction: Reaction) -> Result<Option<Call>> {
    let Reaction { kind, function, args, rest, .. } = &reaction;
    match kind.as_str() {
        "local" | "cmd" => publish(runner, &reaction).map(|()| None),
        "runner" | "wheel" => {
            args.named.update(rest);
            let family = if kind == "runner" { Family::Runner } else { Family::Wheel };
            let arguments = Packed::from_value(&JobSpec::arguments(args))?;
            Ok(Some(Call { family, function: function.clone(), arguments }))
        }
        other => bail!("a master's reactor has `local`, `runner` and `wheel` actions, and no `{other}`"),
    }
}

fn publish(runner: &Runner, reaction: &Reaction) -> Result<()> {
    let local: Local = Args { positional: Vec::new(), named: reaction.rest.clone() }.bind()?;
    reaction.ignore(&local.others.0);
    let extra = JobSpec::extra_of([
        ("metadata", local.metadata),
        ("ret", local.ret),
        ("ret_config", local.ret_config),
        ("ret_kwargs", local.ret_kwargs),
    ])?;
    let job = runner.job_spec(target_spec(&local.tgt, &local.tgt_type)?, &reaction.function, &reaction.args)?;
    if runner.master()?.publish(&JobSpec { timeout: seconds(local.timeout), extra, ..job })?.jid.is_empty() {
        tracing::warn!("No minions matched the target of the reaction '{}'", reaction.id);
    }
    Ok(())
}
