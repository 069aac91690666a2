use std::time::{Duration, Instant};

use natron_api::{Args, Extra, Rest, function};
use natron_data::digest::Algorithm;
use natron_data::{Dict, Result, Value, bail, dict, error};
use num_bigint::BigInt;

use crate::Ctx;

/// Answers `True`.
#[function]
#[pure]
pub(super) fn ping(_: &Ctx) -> Result<bool> {
    Ok(true)
}

/// Answers `True`.
#[function]
#[pure]
pub(super) fn true_(_: &Ctx) -> Result<bool> {
    Ok(true)
}

/// Answers `False`.
#[function]
#[pure]
pub(super) fn false_(_: &Ctx) -> Result<bool> {
    Ok(false)
}

/// The name of the file that would supply a module in Salt on this machine. Formulas ask it of `service` and `pkg`.
#[function]
pub(super) fn provider(
    ctx: &Ctx,
    /// The module's name.
    module: String,
) -> Result<String> {
    let is_red_hat = || ctx.grains().get_str("os_family").as_deref() == Some("RedHat");
    let provider = match &*module {
        "service" if ctx.host().is_dir("/run/systemd/system") => "systemd_service",
        "service" if is_red_hat() => "rh_service",
        "service" => "debian_service",
        "pkg" if is_red_hat() => "yumpkg",
        "pkg" => "aptpkg",
        "cmd" => "cmdmod",
        "user" => "useradd",
        "group" => "groupadd",
        "shadow" => "linux_shadow",
        name if crate::MODULES.iter().any(|module| module.name == name) => name,
        _ => "",
    };
    Ok(provider.into())
}

/// Each module, by the name that `test.provider` gives it.
#[function]
pub(super) fn providers(ctx: &Ctx) -> Result<Dict> {
    let entry = |module: Value| {
        let name = Some(provider(ctx, module.to_string())?).filter(|name| !name.is_empty());
        Ok((name.unwrap_or_else(|| module.to_string()), module))
    };
    ctx.call("sys.list_modules", Args::default())?.to_vec().unwrap_or_default().into_iter().map(entry).collect()
}

/// Returns its argument.
#[function]
#[pure]
pub(super) fn echo(
    _: &Ctx,
    /// What to return.
    #[alias("data")]
    text: Value,
) -> Result<Value> {
    Ok(text)
}

/// Returns its positional and named arguments.
#[function]
#[pure]
pub(super) fn arg(
    _: &Ctx,
    /// Any positional arguments.
    args: Rest,
    /// Any named arguments.
    kwargs: Extra,
) -> Result<Dict> {
    Ok(dict! { "args" => Value::tuple(args.0), "kwargs" => kwargs.0 })
}

/// Returns its arguments as Python would print them.
#[function]
#[pure]
pub(super) fn arg_repr(
    _: &Ctx,
    /// Any positional arguments.
    args: Rest,
    /// Any named arguments.
    kwargs: Extra,
) -> Result<Dict> {
    Ok(dict! { "args" => format!("{:?}", Value::tuple(args.0)), "kwargs" => format!("{:?}", kwargs.0) })
}

/// Returns the Python type of each argument.
#[function]
#[pure]
pub(super) fn arg_type(
    _: &Ctx,
    /// Any positional arguments.
    args: Rest,
    /// Any named arguments.
    kwargs: Extra,
) -> Result<Dict> {
    let class = |value: &Value| Value::from(format!("<class '{}'>", value.type_name()));
    Ok(dict! { "args" => args.0.iter().map(class).collect::<Vec<_>>(), "kwargs" => kwargs.0.map_values(class) })
}

/// Returns its named arguments.
#[function]
#[pure]
pub(super) fn kwarg(
    _: &Ctx,
    /// Any named arguments.
    kwargs: Extra,
) -> Result<Dict> {
    Ok(kwargs.0)
}

/// Fails unless its argument is true.
#[function]
pub(super) fn assertion(
    _: &Ctx,
    /// The value that must be true.
    assertion: bool,
) -> Result<()> {
    if assertion { Ok(()) } else { bail!("AssertionError") }
}

/// Fails with a message.
#[function]
#[pure]
pub(super) fn exception(
    _: &Ctx,
    /// The error's text.
    #[default("Test Exception")]
    message: String,
) -> Result<()> {
    bail!("{message}")
}

/// Fails with the name of an exception and a message.
#[function]
#[pure]
pub(super) fn raise_exception(
    _: &Ctx,
    /// The exception's name, such as `TypeError`.
    name: String,
    /// Its message.
    args: Rest,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<()> {
    bail!("{name}: {}", args.0.iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
}

/// Calls a function, and returns nothing if it fails.
#[function]
pub(super) fn try_(
    ctx: &Ctx,
    /// The function's full name.
    module: String,
    /// Return the error's text in place of nothing.
    #[default(false)]
    return_try_exception: bool,
    /// The function's named arguments.
    kwargs: Extra,
) -> Result<Value> {
    let called = ctx.call(&module, Args { positional: Vec::new(), named: kwargs.0 });
    Ok(called.unwrap_or_else(|problem| return_try_exception.then(|| problem.message()).into()))
}

/// Calls another function.
#[function]
pub(super) fn cross_test(
    ctx: &Ctx,
    /// The function's full name.
    func: String,
    /// The function's positional arguments.
    args: Vec<Value>,
) -> Result<Value> {
    ctx.call(&func, Args::of(args))
}

/// Returns the option `test.foo`.
#[function]
pub(super) fn conf_test(ctx: &Ctx) -> Result<Value> {
    crate::config::lookup_option(ctx, "test.foo")
}

/// Returns every configuration option.
#[function]
pub(super) fn get_opts(ctx: &Ctx) -> Result<Dict> {
    Ok(ctx.opts())
}

/// Returns every configuration option, and the grains.
#[function]
pub(super) fn opts_pkg(ctx: &Ctx) -> Result<Dict> {
    let opts = ctx.opts().shallow_copy();
    opts.insert("grains", ctx.grains());
    Ok(opts)
}

/// Sets the job's status.
#[function]
pub(super) fn retcode(
    ctx: &Ctx,
    /// The status.
    #[default(42)]
    code: i32,
) -> Result<bool> {
    ctx.set_retcode(code);
    Ok(true)
}

/// Waits some whole seconds.
#[function]
pub(super) fn sleep(
    ctx: &Ctx,
    /// The seconds to wait.
    length: f64,
) -> Result<bool> {
    ctx.host().sleep(Duration::try_from_secs_f64(length.trunc()).map_err(|_| error!("that is no length of time"))?);
    Ok(true)
}

/// Waits up to `max` seconds.
#[function]
pub(super) fn rand_sleep(
    ctx: &Ctx,
    /// The most seconds to wait.
    #[default(60)]
    max: u64,
) -> Result<bool> {
    ctx.host().sleep(Duration::from_secs(fastrand::u64(..=max)));
    Ok(true)
}

/// Returns the version of Salt that Natron follows.
#[function]
#[pure]
pub(super) fn version(_: &Ctx) -> Result<&'static str> {
    Ok(natron_api::SALT_VERSION)
}

/// Returns the versions of Natron and of the Salt that it follows.
#[function]
pub(super) fn versions_report(_: &Ctx) -> Result<String> {
    Ok(format!("Salt Version:\n    Salt: {}\n    Natron: {}\n", natron_api::SALT_VERSION, env!("CARGO_PKG_VERSION")))
}

/// Returns the same versions as data.
#[function]
pub(super) fn versions_information(_: &Ctx) -> Result<Dict> {
    Ok(dict! { "Salt Version" => dict! { "Salt" => natron_api::SALT_VERSION, "Natron" => env!("CARGO_PKG_VERSION") } })
}

/// Returns the digest of a random number.
#[function]
pub(super) fn random_hash(
    _: &Ctx,
    /// The greatest that the number may be.
    #[default(9_999_999_999_i64)]
    size: u64,
    /// The algorithm, such as `md5`, `sha256` or `sha512`.
    #[default("sha256")]
    hash_type: String,
) -> Result<String> {
    Ok(hash_type.parse::<Algorithm>()?.hex(fastrand::u64(..=size).to_string().as_bytes()))
}

/// Returns a Fibonacci number, and the seconds that it took.
#[function]
pub(super) fn fib(
    _: &Ctx,
    /// Which number of the sequence, counting from 0.
    num: u16,
) -> Result<Value> {
    let start = Instant::now();
    let (number, _) = (0..num).fold((BigInt::ZERO, BigInt::from(1)), |(a, b), _| (b.clone(), a + b));
    Ok(Value::tuple([number.into(), start.elapsed().as_secs_f64().into()]))
}

/// Returns the Collatz sequence from a number, and the seconds that it took.
#[function]
pub(super) fn collatz(
    _: &Ctx,
    /// The first number.
    start: u32,
) -> Result<Value> {
    let began = Instant::now();
    let next = |n: &u64| Some(if n.is_multiple_of(2) { n / 2 } else { n * 3 + 1 });
    let steps: Vec<_> = std::iter::successors(Some(u64::from(start)), next).take_while(|n| *n > 1).collect();
    Ok(Value::tuple([steps.into(), began.elapsed().as_secs_f64().into()]))
}
