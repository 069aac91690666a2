//! Execution functions from the master: on minions, and on its own machine.

use std::time::Duration;

use natron_api::{Args, Extra, Rest, Unsupported, function};
use natron_data::{Dict, Result, Value, dict, path};
use natron_ipc::JobSpec;
use natron_session::Seed;

use crate::{Module, Runner, seconds, target_spec};

pub(crate) const MODULE: Module =
    Module { name: "salt", doc: "Call execution functions.", functions: &[CMD, EXECUTE], states: &[] };
pub(crate) const CONFIG: Module =
    Module { name: "config", doc: "Read the master's options.", functions: &[GET], states: &[] };
pub(crate) const WHEEL_CONFIG: Module =
    Module { name: "config", doc: "Read the master's options.", functions: &[VALUES], states: &[] };
pub(crate) const DOC: Module =
    Module { name: "doc", doc: "Describe what can be called.", functions: &[EXECUTION, RUNNER, WHEEL], states: &[] };
pub(crate) const HTTP: Module =
    Module { name: "http", doc: "Make HTTP requests from the master.", functions: &[QUERY], states: &[] };
pub(crate) const TEST: Module = Module { name: "test", doc: "Try runners out.", functions: &[ARG, SLEEP], states: &[] };

/// Calls an execution function on the master's machine.
///
/// ```console
/// $ salt-run salt.cmd grains.get os
/// ```
#[function]
fn cmd(
    runner: &Runner,
    /// The function, such as `test.ping`.
    fun: String,
    /// The function's positional arguments.
    arg: Rest,
    /// The function's named arguments.
    kwarg: Extra,
) -> Result<Value> {
    let with_pillar = kwarg.0.remove("with_pillar").is_some_and(|wanted| wanted.is_truthy());
    let config = runner.config.for_minion(&runner.config.id)?;
    config.check_restrictions()?;
    let session =
        crate::session::new(runner, config, Seed { pillar: (!with_pillar).then(Dict::new), ..Seed::default() })?;
    let returned = session.run(&fun, Args { positional: arg.0, named: kwarg.0 })?;
    runner.retcode.set(returned.retcode);
    Ok(returned.value)
}

/// Runs a function on minions, and gives each one's result.
///
/// ```console
/// $ salt-run salt.execute 'web*' test.ping
/// ```
#[function]
fn execute(
    runner: &Runner,
    /// The minions, as a target such as `web*`.
    tgt: Value,
    /// The function, such as `test.ping`.
    fun: String,
    /// The function's positional arguments.
    arg: Option<Value>,
    /// How many seconds a minion may be silent before it is asked about the job.
    timeout: Option<f64>,
    /// The kind of target, such as `glob`, `list`, `grain` or `compound`.
    #[default("glob")]
    tgt_type: String,
    _ret: Unsupported,
    _jid: Unsupported,
    /// The function's named arguments.
    kwarg: Option<Dict>,
) -> Result<Dict> {
    let positional = arg.map(|arg| arg.to_vec().unwrap_or_else(|| vec![arg])).unwrap_or_default();
    let job_spec =
        runner.job_spec(target_spec(&tgt, &tgt_type)?, &fun, &Args { positional, named: kwarg.unwrap_or_default() })?;
    runner.returns(&JobSpec { timeout: seconds(timeout), ..job_spec })
}

/// An option, by a path such as `file_roots:base`.
///
/// ```console
/// $ salt-run config.get file_roots:base
/// ```
#[function]
fn get(
    runner: &Runner,
    /// The option's name, or a path into it.
    key: String,
    /// What to give if there is no such option.
    #[default("")]
    default: Value,
    /// What separates the levels of the path.
    #[default(":")]
    delimiter: String,
) -> Result<Value> {
    Ok(path::get(&runner.config.opts.clone().into(), &key, &delimiter).unwrap_or(default))
}

/// Gives back its arguments.
///
/// ```console
/// $ salt-run test.arg one two=2
/// ```
#[function]
fn arg(
    _runner: &Runner,
    /// Any positional arguments.
    args: Rest,
    /// Any named arguments.
    kwargs: Extra,
) -> Result<Dict> {
    Ok(dict! { "args" => args.0, "kwargs" => kwargs.0 })
}

/// Waits for some seconds.
///
/// ```console
/// $ salt-run test.sleep 5
/// ```
#[function]
fn sleep(
    _runner: &Runner,
    /// How many seconds.
    #[default(10)]
    s_time: f64,
) -> Result<bool> {
    std::thread::sleep(seconds(Some(s_time)).unwrap_or(Duration::ZERO));
    Ok(true)
}

/// Gives all of the master's options. Those whose names end as a password's, a secret's or a token's are masked.
///
/// ```console
/// $ salt-run salt.cmd saltutil.wheel config.values
/// ```
#[function]
fn values(runner: &Runner) -> Result<Dict> {
    let shown = runner.config.opts.items().into_iter().filter(|(name, _)| !name.to_str().starts_with("__"));
    Ok(masked(&shown.collect()))
}

/// A front end such as SaltGUI reads the options as each user who signs in.
fn masked(options: &Dict) -> Dict {
    const ENDINGS: [&str; 7] = ["bindpw", "pass", "passphrase", "passwd", "password", "secret", "token"];
    fn inside(value: Value) -> Value {
        match (value.as_dict(), value.to_vec()) {
            (Some(options), _) => masked(options).into(),
            (None, Some(items)) => Vec::from_iter(items.into_iter().map(inside)).into(),
            (None, None) => value,
        }
    }
    let shown = |(name, value): (Value, Value)| {
        let is_text = value.is_truthy() && matches!(value, Value::Str(_) | Value::Int(_));
        let is_secret = is_text && ENDINGS.iter().any(|ending| name.to_str().to_lowercase().ends_with(ending));
        (name, if is_secret { natron_ipc::MASK.into() } else { inside(value) })
    };
    options.items().into_iter().map(shown).collect()
}

/// Describes each runner.
///
/// ```console
/// $ salt-run doc.runner
/// ```
#[function]
fn runner(runner: &Runner) -> Result<Dict> {
    Ok(runner.manuals("")?.into_iter().collect())
}

/// Describes each wheel function.
///
/// ```console
/// $ salt-run doc.wheel
/// ```
#[function]
fn wheel(_: &Runner) -> Result<Dict> {
    let all = crate::functions_of(crate::Family::Wheel).into_iter();
    Ok(all.map(|(name, function)| (name, natron_session::plain_text(function.doc, &function.params()))).collect())
}

/// Describes each execution function that the master has.
///
/// ```console
/// $ salt-run doc.execution
/// ```
#[function]
fn execution(runner: &Runner) -> Result<Value> {
    Ok(runner.site()?.run("sys.doc", Args::default())?.value)
}

/// As the execution function `http.query`.
///
/// ```console
/// $ salt-run http.query https://example.com/health status=True
/// ```
#[function]
fn query(
    runner: &Runner,
    /// The address.
    url: String,
    /// As for the execution function.
    kwargs: Extra,
) -> Result<Value> {
    Ok(runner.site()?.run("http.query", Args { positional: vec![url.into()], named: kwargs.0 })?.value)
}
