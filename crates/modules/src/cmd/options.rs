//! The arguments that every way of running a command shares.

use std::path::PathBuf;
use std::time::Duration;

use natron_api::{FromValue, Ignored, Params};
use natron_data::{Dict, Result, Value, bail, dict, glob, warning};
use natron_host::{Command, Output};

use crate::encoding::Encoding;
use crate::file::Mode;
use crate::{Ctx, set_status, source, words};

/// Variables, given as a dict or as a list of dicts.
#[derive(Clone, Default)]
pub struct Environment(Vec<(String, String)>);

impl FromValue for Environment {
    const KIND: &'static str = "dictionary";

    fn from_value(value: &Value) -> Result<Self> {
        let dicts = Vec::<Dict>::from_value(if value.is_truthy() { value } else { &Value::None })?;
        let text = |value: Value| if value.is_none() { String::new() } else { value.to_string() };
        Ok(Self(dicts.iter().flat_map(Dict::items).map(|(name, value)| (name.to_string(), text(value))).collect()))
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }
}

impl Environment {
    pub fn give_to(&self, command: Command) -> Command {
        self.0.iter().fold(command, |command, (name, value)| command.env(name, value))
    }
}

/// A list, or text with commas between its items.
#[derive(Clone, Default)]
pub struct Items(pub Vec<String>);

impl FromValue for Items {
    const KIND: &'static str = "one or a list";

    fn from_value(value: &Value) -> Result<Self> {
        let split =
            |text: &str| text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect();
        value.as_str().map_or_else(|| Vec::from_value(value), |text| Ok(split(text))).map(Self)
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }
}

#[derive(Clone, Params)]
pub(super) struct Options {
    /// The working directory. It defaults to the user's home.
    pub cwd: Option<String>,
    /// Text for standard input, in which `\n` is a line break.
    stdin: Option<Value>,
    /// The user to run as.
    pub runas: Option<String>,
    /// The group to run as.
    pub group: Option<String>,
    /// The shell. It defaults to `$SHELL`.
    pub shell: Option<String>,
    /// Have the shell read the command. That is the default in a state and on the command line.
    pub python_shell: Option<bool>,
    /// More environment variables.
    #[verbatim]
    env: Environment,
    /// Pass on no other variables.
    #[default(false)]
    clean_env: bool,
    /// A template engine to render the command with, or for a script, the script.
    pub template: Option<String>,
    /// Drop the white space at the end of the output.
    #[default(true)]
    rstrip: bool,
    /// The umask, in octal.
    umask: Mode,
    /// The output's encoding, if it is not UTF-8.
    output_encoding: Option<Encoding>,
    /// `quiet` keeps even a failure out of the log. Output is never logged.
    output_loglevel: Option<String>,
    /// It edits the output for the log, and output is never logged.
    _log_callback: Ignored,
    /// Leave the output out of the result.
    #[default(false)]
    hide_output: bool,
    /// Seconds after which the command and its process group are killed.
    timeout: Option<Value>,
    /// Run in the C locale.
    #[default(true)]
    reset_system_locale: bool,
    /// Do not log a failure, or let it set the exit status.
    #[default(false)]
    ignore_retcode: bool,
    /// The environment that a script comes from.
    pub saltenv: Option<String>,
    /// The command runs without a terminal even so, with a warning.
    #[default(false)]
    use_vt: bool,
    /// Send standard error to standard output.
    pub redirect_stderr: Option<bool>,
    /// Do not wait for the command.
    #[default(false)]
    pub bg: bool,
    /// Only Windows needs it to run as another user.
    _password: Ignored,
    /// Directories to put at the front of `PATH`.
    prepend_path: Option<String>,
    /// More exit statuses that count as 0.
    success_retcodes: Items,
    /// Text on standard output that makes the status 0.
    success_stdout: Items,
    /// Text on standard error that makes the status 0.
    success_stderr: Items,
    /// Leave `\n` in `stdin` as it is.
    #[default(false)]
    stdin_raw_newlines: bool,
}

/// A command that has ended, or gone into the background.
pub(super) struct Finished {
    pub pid: u32,
    pub retcode: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub timed_out: bool,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.retcode.is_none_or(|code| code == 0)
    }

    pub fn to_dict(&self) -> Dict {
        dict! { "pid" => self.pid, "retcode" => self.retcode, "stdout" => &self.stdout, "stderr" => &self.stderr }
    }
}

/// How a program ended, in the shape that `cmd.run_all` gives.
pub fn report(output: &Output) -> Dict {
    let stdout = output.stdout_text();
    let stderr = output.stderr_text();
    let stdout = stdout.trim_end();
    let stderr = stderr.trim_end();
    dict! { "pid" => output.pid, "retcode" => output.code, "stdout" => stdout, "stderr" => stderr }
}

/// As [`report`], for a function whose status is its program's.
pub fn conclude(ctx: &Ctx, output: &Output) -> Dict {
    set_status(ctx, output.code);
    report(output)
}

/// Formulas pass empty text for what they do not want to set.
pub(super) fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

impl Options {
    /// Runs a line of text or a list of arguments.
    pub fn run(mut self, ctx: &Ctx, line: &Value) -> Result<Finished> {
        let mut line = line.clone();
        if let Some(engine) = given(&self.template) {
            let render = |text: &str| source::render_text(ctx, text, engine, &Dict::new());
            line = render(&line.to_str())?.into();
            self.cwd = self.cwd.as_deref().map(render).transpose()?;
        }
        if ctx.is_outermost() {
            check_permitted(&ctx.opts(), &line)?;
        }
        let by_default = || ctx.is_outermost() || ctx.opts().get("cmd_safe") == Some(false.into());
        let through_shell = self.python_shell.unwrap_or_else(by_default);
        let words = match line.to_vec() {
            Some(words) => words.iter().map(Value::to_string).collect(),
            None if through_shell => vec![line.to_string()],
            None => words::split(&line.to_str())?,
        };
        // A shell would run nothing, and call it a success.
        let Some((first, rest)) = words.split_first().filter(|(first, _)| !first.trim().is_empty()) else {
            bail!("the command is empty")
        };
        let command = if through_shell { Command::shell(self.shell(ctx), first) } else { Command::new(first) };
        self.execute(ctx, command.args(rest), &if through_shell { line } else { words.clone().into() })
    }

    pub fn shell(&self, ctx: &Ctx) -> PathBuf {
        given(&self.shell)
            .map(PathBuf::from)
            .or_else(|| ctx.host().env("SHELL").map(Into::into))
            .unwrap_or("/bin/sh".into())
    }

    /// `shown` stands for the command in the report of a timeout.
    pub fn execute(&self, ctx: &Ctx, command: Command, shown: &Value) -> Result<Finished> {
        if self.use_vt {
            ctx.warn(warning!("`use_vt` has no effect: the command runs without a terminal"));
        }
        let output = ctx.host().run_for_user(&self.configure(ctx, command)?)?;
        let Output { pid, code, timed_out, .. } = output;
        if timed_out {
            let stdout = format!("{shown} : Timed out after {} seconds", self.timeout.clone().unwrap_or_default());
            let stdout = if self.hide_output { String::new() } else { stdout };
            return Ok(Finished { pid, retcode: Some(1), stdout, stderr: String::new(), timed_out });
        }
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| self.decode(bytes));
        let says = |output: &str, phrases: &Items| phrases.0.iter().any(|phrase| output.contains(phrase));
        let is_success = self.success_retcodes.0.contains(&code.to_string())
            || says(&stdout, &self.success_stdout)
            || says(&stderr, &self.success_stderr);
        let code = if is_success { 0 } else { code };
        self.note_status(ctx, shown, if self.ignore_retcode { 0 } else { code });
        let [stdout, stderr] = [stdout, stderr].map(|text| if self.hide_output { String::new() } else { text });
        Ok(Finished { pid, retcode: (!self.bg).then_some(code), stdout, stderr, timed_out })
    }

    fn configure(&self, ctx: &Ctx, command: Command) -> Result<Command> {
        if self.success_retcodes.0.iter().any(|code| code.parse::<i64>().is_err()) {
            bail!("success_retcodes must be a list of integers");
        }
        let mut command = (self.env.give_to(command).clean_env(self.clean_env).keep_locale(!self.reset_system_locale))
            .runas(given(&self.runas))
            .group(given(&self.group))
            .login_shell(self.shell(ctx))
            .background(self.bg)
            .merge_stderr(self.redirect_stderr == Some(true));
        if let Some(directory) = given(&self.cwd) {
            command = command.cwd(directory);
        }
        if let Some(directories) = given(&self.prepend_path) {
            command = command.prepend_path(directories);
        }
        if let Some(mask) = self.umask.0 {
            command = command.umask(mask);
        }
        if let Some(input) = self.stdin.as_ref().map(Value::to_string) {
            command = command.stdin(if self.stdin_raw_newlines { input } else { input.replace("\\n", "\n") });
        }
        Ok(self.time_limit()?.into_iter().fold(command, Command::timeout))
    }

    pub fn time_limit(&self) -> Result<Option<Duration>> {
        let read = |seconds| {
            let limit = f64::from_value(seconds).ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            limit.ok_or_else(|| natron_data::bad_argument!("timeout", "must be a number of seconds"))
        };
        self.timeout.as_ref().filter(|seconds| seconds.is_truthy()).map(read).transpose()
    }

    fn decode(&self, bytes: &[u8]) -> String {
        let (mut text, _) = self.output_encoding.unwrap_or(Encoding::Utf8 { mark: false }).decode(bytes);
        if self.rstrip {
            text.truncate(text.trim_end().len());
        }
        text
    }

    fn note_status(&self, ctx: &Ctx, command: &Value, code: i32) {
        set_status(ctx, code);
        if code != 0 && self.output_loglevel.as_deref() != Some("quiet") {
            // Its arguments, and the variables set before it, may be secret.
            let text = command.to_vec().and_then(|words| words.first().cloned()).unwrap_or(command.clone()).to_string();
            let program = text.split_whitespace().next().and_then(|word| word.split('=').next()).unwrap_or_default();
            tracing::error!("Command '{program}' failed with return code: {code}");
        }
    }
}

/// `cmd_blacklist_glob` and `cmd_whitelist_glob` limit what can be run by hand.
fn check_permitted(opts: &Dict, line: &Value) -> Result<()> {
    let joined = |words: Vec<Value>| words.iter().map(Value::to_string).collect::<Vec<_>>().join(" ");
    let line = line.to_vec().map_or_else(|| line.to_string(), joined);
    let patterns =
        |option: &str| Vec::<String>::from_value(&opts.get(option).filter(Value::is_truthy).unwrap_or_default());
    let refused = patterns("cmd_blacklist_glob")?;
    let allowed = patterns("cmd_whitelist_glob")?;
    let is_listed = |patterns: &[String]| patterns.iter().any(|pattern| glob::matches(pattern, &line));
    if is_listed(&refused) || (!allowed.is_empty() && !is_listed(&allowed)) {
        bail!("The shell command \"{line}\" is not permitted");
    }
    Ok(())
}
