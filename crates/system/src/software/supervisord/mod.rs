//! The programs that supervisord runs, through `supervisorctl`.

mod states;

use std::path::PathBuf;

use natron_api::{Params, function};
use natron_data::{Dict, Kind, Result, Value, dict, error};
use natron_host::providers::check_word;
use natron_host::{Command, Output};
use natron_modules::{Ctx, Module, set_status, state};

use crate::program::{ask, text};

pub(crate) const MODULE: Module = Module {
    name: "supervisord",
    doc: "Start and stop the programs that supervisord runs.",
    functions: &[ADD, CUSTOM, OPTIONS, REMOVE, REREAD, RESTART, START, STATUS, STATUS_BOOL, STATUS_RAW, STOP, UPDATE],
    states: &[
        state::<states::Dead>("dead"),
        state::<states::OnWatch>("mod_watch"),
        state::<states::Running>("running"),
    ],
};

/// The status of `supervisorctl status` when it has answered, and some program is not running.
const SOME_ARE_STOPPED: i32 = 3;

/// Which supervisord is meant.
#[derive(Params)]
struct Control {
    /// The user to run `supervisorctl` as.
    user: Option<String>,
    /// Its configuration file.
    conf_file: Option<String>,
    /// The path of `supervisorctl`, or of a virtual environment that has it.
    bin_env: Option<PathBuf>,
}

struct Process {
    name: String,
    state: String,
    reason: String,
}

/// A group is `NAME:` to `start` and `stop`.
fn without_star(name: &str) -> &str {
    name.strip_suffix('*').filter(|rest| rest.ends_with(':')).unwrap_or(name)
}

/// It is `NAME` to `add`, `remove` and `update`.
fn group_of(name: &str) -> &str {
    name.split(':').next().unwrap_or(name)
}

impl Control {
    fn command(&self, ctx: &Ctx, verb: &str, name: Option<&str>) -> Result<Command> {
        let program = match self.bin_env.as_ref().filter(|path| !path.as_os_str().is_empty()) {
            Some(directory) if ctx.host().is_dir(directory) => {
                ctx.host().require_program(directory.join("bin/supervisorctl"))?
            }
            Some(program) => ctx.host().require_program(program)?,
            None => "supervisorctl".into(),
        };
        let names: Vec<_> = name.into_iter().flat_map(str::split_whitespace).collect();
        names.iter().try_for_each(|name| check_word("the name of a program", name))?;
        let configuration = self.conf_file.iter().flat_map(|path| ["-c", path]);
        Ok(Command::new(program).args(configuration).arg(verb).args(names).runas(self.user.as_deref()))
    }

    /// What a command said, marked as Salt marks a failure.
    fn said(ctx: &Ctx, output: &Output, is_failure: bool) -> String {
        set_status(ctx, if is_failure { output.code } else { 0 });
        match text(output) {
            said if said.is_empty() && is_failure => format!("ERROR: {}", output.stderr_text().trim()),
            said if !said.contains("ERROR") && is_failure => format!("ERROR: {said}"),
            said => said,
        }
    }

    fn tell(&self, ctx: &Ctx, verb: &str, name: Option<&str>) -> Result<String> {
        let output = ctx.host().run(&self.command(ctx, verb, name)?)?;
        Ok(Self::said(ctx, &output, !output.success()))
    }

    /// Fails if supervisord does not answer.
    fn processes(&self, output: &Output) -> Result<Vec<Process>> {
        let process = |line: &str| {
            let (name, rest) = line.split_once(' ')?;
            let (state, reason) = rest.trim().split_once(' ').unwrap_or((rest.trim(), ""));
            let is_state = state.chars().all(|letter| letter.is_ascii_uppercase());
            is_state.then(|| Process {
                name: name.to_owned(),
                state: state.to_owned(),
                reason: reason.trim().to_owned(),
            })
        };
        let processes: Vec<_> = output.stdout_text().lines().filter_map(process).collect();
        if processes.is_empty() && (!output.success() || !output.stdout.trim_ascii().is_empty()) {
            let said = output.stdout_text() + output.stderr_text();
            return Err(error!("supervisord does not answer: {}", said.trim()).with_kind(Kind::Missing));
        }
        Ok(processes)
    }

    fn all_processes(&self, ctx: &Ctx) -> Result<Vec<Process>> {
        self.processes(&*ask(ctx, &self.command(ctx, "status", None)?)?)
    }
}

/// Starts a program, and returns what `supervisorctl` said.
#[function]
fn start(
    ctx: &Ctx,
    /// The program, or a group as `NAME:`.
    #[default("all")]
    name: String,
    control: Control,
) -> Result<String> {
    control.tell(ctx, "start", Some(without_star(&name)))
}

/// Restarts a program.
#[function]
fn restart(
    ctx: &Ctx,
    /// The program, or a group as `NAME:`.
    #[default("all")]
    name: String,
    control: Control,
) -> Result<String> {
    control.tell(ctx, "restart", Some(without_star(&name)))
}

/// Stops a program.
#[function]
fn stop(
    ctx: &Ctx,
    /// The program, or a group as `NAME:`.
    #[default("all")]
    name: String,
    control: Control,
) -> Result<String> {
    control.tell(ctx, "stop", Some(without_star(&name)))
}

/// Takes up a program or a group that `supervisord.reread` has found.
#[function]
fn add(
    ctx: &Ctx,
    /// Its name.
    name: String,
    control: Control,
) -> Result<String> {
    control.tell(ctx, "add", Some(group_of(&name)))
}

/// Drops a program or a group that has stopped.
#[function]
fn remove(
    ctx: &Ctx,
    /// Its name.
    name: String,
    control: Control,
) -> Result<String> {
    control.tell(ctx, "remove", Some(group_of(&name)))
}

/// Has supervisord read its configuration, without acting on it.
#[function]
fn reread(ctx: &Ctx, control: Control) -> Result<String> {
    control.tell(ctx, "reread", None)
}

/// Has supervisord read its configuration, and add, drop and restart what has changed.
#[function]
fn update(
    ctx: &Ctx,
    control: Control,
    /// Only this program or group.
    name: Option<String>,
) -> Result<String> {
    control.tell(ctx, "update", name.as_deref().map(group_of))
}

/// Runs any command of `supervisorctl`.
#[function]
fn custom(
    ctx: &Ctx,
    /// The command, with its arguments.
    command: String,
    control: Control,
) -> Result<String> {
    control.tell(ctx, &command, None)
}

/// Returns each program's `state` and `reason`.
#[function]
#[returns(Dict)]
fn status(
    ctx: &Ctx,
    /// Only this program, or this group as `NAME:`.
    name: Option<String>,
    control: Control,
) -> Result<Dict> {
    let processes = control.processes(&ctx.host().probe(&control.command(ctx, "status", name.as_deref())?)?)?;
    Ok(processes.into_iter().map(|it| (it.name, dict! { "state" => it.state, "reason" => it.reason })).collect())
}

/// Returns what `supervisorctl status` says.
#[function]
fn status_raw(
    ctx: &Ctx,
    /// Only this program, or this group as `NAME:`.
    name: Option<String>,
    control: Control,
) -> Result<String> {
    let output = ctx.host().probe(&control.command(ctx, "status", name.as_deref())?)?;
    Ok(Control::said(ctx, &output, !output.success() && output.code != SOME_ARE_STOPPED))
}

/// Whether supervisord has a program.
#[function]
fn status_bool(
    ctx: &Ctx,
    /// The program.
    name: String,
    /// And whether it is in this state, such as `RUNNING`.
    expected_state: Option<String>,
    control: Control,
) -> Result<bool> {
    let details = status(ctx, Some(name.clone()), control)?.get_dict(&name);
    Ok(details.is_some_and(|details| expected_state.is_none_or(|state| details.get("state") == Some(state.into()))))
}

/// Returns the settings of a program, from the configuration file or those that it includes.
#[function]
#[returns(Dict)]
fn options(
    ctx: &Ctx,
    /// The program.
    name: String,
    /// The file. The default is `/etc/supervisor/supervisord.conf` or `/etc/supervisord.conf`.
    conf_file: Option<PathBuf>,
) -> Result<Dict> {
    let host = ctx.host();
    let usual =
        ["/etc/supervisor/supervisord.conf", "/etc/supervisord.conf"].into_iter().find(|path| host.exists(path));
    let path = conf_file.or(usual.map(PathBuf::from)).ok_or_else(|| error!("No suitable config file found"))?;
    let mut texts = vec![host.read_text(&path)?];
    let included = section(&texts[0], "include").and_then(|include| include.get_str("files")).unwrap_or_default();
    for pattern in
        included.split_whitespace().map(|pattern| path.with_file_name("").join(pattern.trim_start_matches("%(here)s/")))
    {
        let (directory, pattern) =
            (pattern.with_file_name(""), pattern.file_name().unwrap_or_default().to_string_lossy());
        for name in host.read_dir(&directory).unwrap_or_default() {
            if natron_data::glob::matches(&pattern, &name.to_string_lossy()) {
                texts.push(host.read_text(directory.join(name))?);
            }
        }
    }
    let settings = texts.iter().find_map(|text| section(text, &format!("program:{name}")));
    let typed = |value: &Value| match &*value.to_str().to_lowercase() {
        "true" => true.into(),
        "false" => false.into(),
        text => text
            .parse::<i64>()
            .map(Value::from)
            .or_else(|_| text.parse::<f64>().map(Value::from))
            .unwrap_or_else(|_| value.clone()),
    };
    Ok(settings.ok_or_else(|| error!("Process '{name}' not found"))?.map_values(typed))
}

/// The settings of one section of a configuration.
fn section(text: &str, name: &str) -> Option<Dict> {
    let mut lines = text.lines().map(|line| line.split(" ;").next().unwrap_or(line).trim_end());
    lines.find(|line| *line == format!("[{name}]"))?;
    let mut settings = Vec::<(String, String)>::new();
    for line in
        lines.take_while(|line| !line.starts_with('[')).filter(|line| !line.trim_start().starts_with([';', '#']))
    {
        match (settings.last_mut(), line.split_once(['=', ':'])) {
            (Some((_, value)), _) if line.starts_with([' ', '\t']) => *value += &format!("\n{}", line.trim()),
            (_, Some((key, value))) => settings.push((key.trim().to_lowercase(), value.trim().to_owned())),
            _ => {}
        }
    }
    Some(settings.into_iter().collect())
}
