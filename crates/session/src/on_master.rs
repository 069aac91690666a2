//! The `saltutil` functions for pillar, orchestrations and reactors, which are rendered on the master.

use natron_api::{Extra, Rest, Unsupported, function};
use natron_data::{Dict, Result, Value, dict, error};
use natron_modules::{OverSsh, ask_own_master};

use crate::Session;

/// Calls a runner. It works only on the master's machine.
#[function]
pub(crate) fn runner(
    session: &Session,
    /// The runner, such as `manage.up`.
    name: String,
    /// The function's positional arguments.
    arg: Vec<Value>,
    /// The function's named arguments.
    kwarg: Option<Dict>,
    /** Give the job's details too. */
    #[default(false)]
    full_return: bool,
    /// The environment of the state tree.
    #[default("base")]
    saltenv: String,
    /// More named arguments for the runner.
    kwargs: Extra,
) -> Result<Value> {
    kwargs.0.update(&kwarg.unwrap_or_default());
    let report = ask_own_master(
        session,
        "_runner",
        dict! { "fun" => name, "arg" => arg, "kwarg" => kwargs.0, "saltenv" => saltenv },
    )?;
    let field = |key| report.as_dict().and_then(|report| report.get(key));
    match field("error") {
        _ if full_return => Ok(report),
        // Salt gives the message as if it were the result, which then ends up in pillar.
        Some(problem) => Err(error!("{problem}")),
        None => Ok(field("return").unwrap_or_default()),
    }
}

/// Calls a wheel function, and gives its result under `return`. It works only on the master's machine.
#[function]
pub(crate) fn wheel(
    session: &Session,
    /// The wheel function, such as `key.list_all`.
    name: String,
    /// Its positional arguments.
    args: Rest,
    /// Its named arguments.
    kwargs: Extra,
) -> Result<Value> {
    ask_own_master(session, "_wheel", dict! { "fun" => name, "arg" => args.0, "kwarg" => kwargs.0 })
}

/// Runs a function on minions, and gives each one's result under `ret`. It works only on the master.
#[function]
pub(crate) fn cmd(
    session: &Session,
    /// The minions, as a target such as `web*`.
    tgt: Value,
    /// The function, such as `test.ping`.
    fun: String,
    /// The function's positional arguments.
    arg: Vec<Value>,
    /// How many seconds a minion may be silent before it is asked about the job.
    timeout: Option<f64>,
    /// The kind of target, such as `glob`, `list`, `grain` or `compound`.
    #[default("glob")]
    tgt_type: String,
    _ret: Unsupported,
    /// The function's named arguments.
    kwarg: Option<Dict>,
    over_ssh: OverSsh,
    /// How many minions run it at a time, or what share of them, as in `10%`.
    batch: Option<String>,
    /// Run it on this many minions, chosen at random.
    subset: Option<usize>,
    /// Start no more of a batch once a minion fails.
    #[default(false)]
    failhard: bool,
) -> Result<Dict> {
    let fields = dict! { "tgt" => tgt, "tgt_type" => tgt_type, "fun" => fun, "arg" => arg, "kwarg" => kwarg };
    fields.update(&dict! { "timeout" => timeout, "batch" => batch, "subset" => subset, "failhard" => failhard });
    over_ssh.mark(&fields);
    let reports = ask_own_master(session, "_gather", fields)?.as_dict().map(Dict::items).unwrap_or_default();
    Ok(reports
        .into_iter()
        .filter(|(_, report)| report.as_dict().is_some_and(|report| report.contains("ret")))
        .collect())
}
