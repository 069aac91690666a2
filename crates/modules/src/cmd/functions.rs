use std::path::PathBuf;

use natron_api::{Extra, function};
use natron_data::{Dict, Result, Value, bail, dict};
use natron_host::Command;

use super::options::{Finished, Options};
use super::script::{Script, private_copy, run_in_root};
use crate::Ctx;
use crate::source::Variables;

/// Runs a command and returns its output, with standard error mixed in.
#[function(".. password")]
pub(super) fn run(
    ctx: &Ctx,
    /// A line of text, or a list of arguments.
    cmd: Value,
    mut options: Options,
    /// Make a failure an error.
    #[default(false)]
    raise_err: bool,
    /// Other named arguments are accepted, and have no effect.
    _more: Extra,
) -> Result<String> {
    options.redirect_stderr.get_or_insert(true);
    let finished = options.run(ctx, &cmd)?;
    if raise_err && !finished.succeeded() {
        bail!("the command failed: {}", finished.stdout);
    }
    Ok(finished.stdout)
}

/// As `cmd.run`, but always through the shell.
#[function(".. shell env clean_env template rstrip umask")]
pub(super) fn shell(
    ctx: &Ctx,
    /// A line of text, or a list of arguments.
    cmd: Value,
    mut options: Options,
    /// Make a failure an error.
    #[default(false)]
    raise_err: bool,
    /// Other named arguments are accepted, and have no effect.
    more: Extra,
) -> Result<String> {
    options.python_shell.get_or_insert(true);
    run(ctx, cmd, options, raise_err, more)
}

/// Runs a command and returns its standard output.
#[function(".. use_vt password")]
pub(super) fn run_stdout(
    ctx: &Ctx,
    /// A line of text, or a list of arguments.
    cmd: Value,
    options: Options,
    /// Other named arguments are accepted, and have no effect.
    _more: Extra,
) -> Result<String> {
    Ok(options.run(ctx, &cmd)?.stdout)
}

/// Runs a command and returns its standard error.
#[function(".. use_vt password")]
pub(super) fn run_stderr(
    ctx: &Ctx,
    /// A line of text, or a list of arguments.
    cmd: Value,
    options: Options,
    /// Other named arguments are accepted, and have no effect.
    _more: Extra,
) -> Result<String> {
    Ok(options.run(ctx, &cmd)?.stderr)
}

/// Runs a command and returns its `pid`, `retcode`, `stdout` and `stderr`.
#[function(".. redirect_stderr password")]
#[returns(Process)]
pub(super) fn run_all(
    ctx: &Ctx,
    /// A line of text, or a list of arguments.
    cmd: Value,
    options: Options,
    /// Other named arguments are accepted, and have no effect.
    _more: Extra,
) -> Result<Dict> {
    Ok(options.run(ctx, &cmd)?.to_dict())
}

/// Runs a command and returns its exit status.
#[function(".. template umask output_encoding output_loglevel log_callback timeout")]
#[returns(Status)]
pub(super) fn retcode(
    ctx: &Ctx,
    /// A line of text, or a list of arguments.
    cmd: Value,
    mut options: Options,
    /// Other named arguments are accepted, and have no effect.
    _more: Extra,
) -> Result<Option<i32>> {
    options.redirect_stderr = Some(true);
    Ok(options.run(ctx, &cmd)?.retcode)
}

/// Starts a command and returns its `pid`.
#[function(".. cwd runas group shell python_shell env clean_env template umask timeout")]
pub(super) fn run_bg(
    ctx: &Ctx,
    /// A line of text, or a list of arguments.
    cmd: Value,
    mut options: Options,
    /// Other named arguments are accepted, and have no effect.
    _more: Extra,
) -> Result<Dict> {
    options.bg = true;
    Ok(dict! { "pid" => options.run(ctx, &cmd)?.pid })
}

/// As `cmd.run_all`, with another directory as the root.
#[function(".. python_shell binds env clean_env template rstrip umask")]
#[returns(Process)]
pub(super) fn run_chroot(
    ctx: &Ctx,
    /// The directory that the command sees as `/`.
    root: PathBuf,
    /// The line for the other root's shell to run.
    cmd: Vec<String>,
    options: Options,
    /// Directories to mount there besides `/dev`, `/proc` and `/sys`.
    binds: Vec<PathBuf>,
    /// Other named arguments are accepted, and have no effect.
    _more: Extra,
) -> Result<Dict> {
    Ok(run_in_root(ctx, &root, &binds, &cmd.join(" "), options)?.to_dict())
}

/// What Salt reports of a script that it could not fetch.
pub(super) fn cache_error() -> Dict {
    dict! { "pid" => 0, "retcode" => 1, "stdout" => "", "stderr" => "", "cache_error" => true }
}

/// Fetches a script and runs it. Returns what `cmd.run_all` does.
#[function(".. env template umask")]
#[returns(Process)]
pub(super) fn script(
    ctx: &Ctx,
    /// The script, as a `salt://` or web address, or a path.
    source: String,
    /// Its arguments, as a line of text or a list.
    args: Option<Value>,
    options: Options,
    variables: Variables,
    /// More variables for the template.
    more: Extra,
) -> Result<Dict> {
    match Script::load(ctx, &source, &options, &variables.over(more.0))? {
        Ok(script) => Ok(script.run(ctx, &args.unwrap_or_default(), &options)?.to_dict()),
        Err(problem) => {
            tracing::error!("{problem}");
            Ok(cache_error())
        }
    }
}

/// Fetches a script, renders it with Jinja, runs it and returns its exit status.
#[function(".. env template umask timeout")]
#[returns(Status)]
pub(super) fn script_retcode(
    ctx: &Ctx,
    /// The script, as a `salt://` or web address, or a path.
    source: String,
    /// Its arguments, as a line of text or a list.
    args: Option<Value>,
    mut options: Options,
    variables: Variables,
    /// More variables for the template.
    more: Extra,
) -> Result<Option<Value>> {
    options.template.get_or_insert("jinja".into());
    Ok(script(ctx, source, args, options, variables, more)?.get("retcode"))
}

fn interpret(ctx: &Ctx, lang: &str, code: &str, args: Vec<String>, options: &Options) -> Result<Finished> {
    let file = private_copy(ctx, None, "", &mut code.as_bytes(), options)?;
    options.execute(ctx, Command::new(lang).arg(&file).args(args), &lang.into())
}

/// Has an interpreter run some code, and returns its standard output.
#[function(".. cwd args")]
pub(super) fn exec_code(
    ctx: &Ctx,
    /// The interpreter, such as `python3` or `perl`.
    lang: String,
    /// The code to run.
    code: String,
    options: Options,
    /// Arguments for the code.
    args: Vec<String>,
) -> Result<String> {
    Ok(interpret(ctx, &lang, &code, args, &options)?.stdout)
}

/// Has an interpreter run some code, and returns what `cmd.run_all` does.
#[function(".. cwd args")]
#[returns(Process)]
pub(super) fn exec_code_all(
    ctx: &Ctx,
    /// The interpreter, such as `python3` or `perl`.
    lang: String,
    /// The code to run.
    code: String,
    options: Options,
    /// Arguments for the code.
    args: Vec<String>,
) -> Result<Dict> {
    Ok(interpret(ctx, &lang, &code, args, &options)?.to_dict())
}

/// The path of a program, or None.
#[function]
pub(super) fn which(
    ctx: &Ctx,
    /// The program's name.
    cmd: Option<String>,
) -> Result<Option<String>> {
    Ok(cmd.and_then(|name| ctx.host().which(name)).map(|path| path.display().to_string()))
}

/// The path of the first of these programs that is installed, or None.
#[function]
pub(super) fn which_bin(
    ctx: &Ctx,
    /// The programs' names, in order of preference.
    cmds: Vec<String>,
) -> Result<Option<String>> {
    which(ctx, cmds.into_iter().find(|name| ctx.host().which(name).is_some()))
}

/// Whether a program is installed.
#[function]
pub(super) fn has_exec(
    ctx: &Ctx,
    /// The program's name.
    cmd: Option<String>,
) -> Result<bool> {
    Ok(which(ctx, cmd)?.is_some())
}

/// The shells in `/etc/shells`.
#[function]
pub(super) fn shells(ctx: &Ctx) -> Result<Vec<String>> {
    let text = ctx.host().read_text_if_exists("/etc/shells")?.unwrap_or_default();
    Ok(text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).map(Into::into).collect())
}
