//! `onlyif`, `unless`, `creates` and `check_cmd`. They see the real machine, in a preview too.

use std::path::Path;

use natron_api::keywords::GUARD_OPTIONS;
use natron_api::{Args, Outcome, Param};
use natron_data::{Dict, Entry, Kind, Result, Span, Value, bail, error, path, warning};

use super::{Executor, Mode, entries, slot};
use crate::Chunk;

#[derive(Default)]
pub(super) struct Guarded {
    /// Why the state is not to run.
    pub skip: Option<String>,
    /// Why a preview could not tell.
    pub doubt: Option<String>,
    pub warnings: Vec<String>,
}

/// One entry of `onlyif` or `unless`.
pub(crate) enum Condition {
    Command(Value),
    Function(Dict),
    /// A template has decided it already, or the command `true` or `false` was written with no quotes.
    Constant(bool),
    /// A template left it empty.
    Nothing,
}

impl Condition {
    /// Each entry of a guard.
    pub fn all(keyword: &str, guard: &Entry) -> Vec<Result<Self>> {
        let entries =
            guard.value.as_list().map_or_else(|| vec![(guard.value.clone(), guard.span)], |list| list.spanned());
        let read = |(entry, span)| Self::read(keyword, entry, span).map_err(|problem| problem.at(guard.span));
        entries.into_iter().map(read).collect()
    }

    fn read(keyword: &str, entry: Value, span: Span) -> Result<Self> {
        // As in `- onlyif: {{ settings.repo }}`, which asks whether there is one.
        let is_whole_expression = || {
            let line = span.text().unwrap_or_default();
            let value = line.trim().trim_start_matches(['-', ' ']);
            let value = value.strip_prefix(keyword).map_or(value, |rest| rest.trim_start_matches([':', ' ']));
            value.starts_with("{{") && value.ends_with("}}") && value.matches("{{").count() == 1
        };
        Ok(match &entry {
            Value::None => Self::Nothing,
            Value::Bool(holds) => Self::Constant(*holds),
            Value::Str(line) => match line.trim() {
                "" => bail!("`{keyword}` holds an empty command"),
                "True" => Self::Constant(true),
                "False" => Self::Constant(false),
                _ => Self::Command(entry),
            },
            Value::Dict(call) if call.contains("fun") => Self::Function(call.clone()),
            _ if is_whole_expression() => Self::Constant(entry.is_truthy()),
            _ => {
                let problem = error!("`{keyword}` holds {}, which is no condition", entry.describe());
                return Err(problem.hint("write a command in quotes, or a function as `- fun: NAME`"));
            }
        })
    }
}

/// `params` are those of the state's function.
pub(super) fn check(executor: &dyn Executor, chunk: &Chunk, params: &[Param], mode: Mode) -> Result<Guarded> {
    let mut guard = Guard { executor, chunk, params, mode, found: Guarded::default() };
    // As in Salt, every kind of guard is asked, although one is enough to hold the state back.
    let [onlyif, unless] = chunk.options.conditions().map(|(keyword, entry)| guard.all_hold(keyword, entry));
    let mut reasons = Vec::new();
    if matches!(onlyif, Ok(Some(false))) {
        reasons.push("onlyif condition is false".to_owned());
    }
    if matches!(unless, Ok(Some(true))) {
        reasons.push("unless condition is true".to_owned());
    }
    reasons.extend(guard.created());
    if reasons.is_empty() {
        onlyif.and(unless)?;
    } else {
        // The answer that is missing could not have changed the outcome.
        guard.found.warnings.extend([onlyif, unless].into_iter().filter_map(Result::err).map(|it| it.to_string()));
        guard.found.skip = Some(reasons.join("\n"));
    }
    Ok(guard.found)
}

struct Guard<'a> {
    executor: &'a dyn Executor,
    chunk: &'a Chunk,
    params: &'a [Param],
    mode: Mode,
    found: Guarded,
}

impl Guard<'_> {
    /// Whether all of a guard's conditions hold, if it has any that can be asked.
    fn all_hold(&mut self, keyword: &str, guard: Option<&Entry>) -> Result<Option<bool>> {
        let Some(guard) = guard else { return Ok(None) };
        let mut all = None;
        for condition in Condition::all(keyword, guard) {
            all = match condition? {
                Condition::Nothing => continue,
                Condition::Constant(holds) => Some(holds),
                Condition::Command(command) => self.command(keyword, &command, guard.span)?,
                Condition::Function(call) => {
                    Some(self.function(&call).map_err(|problem| problem.context(keyword).at(guard.span))?)
                }
            };
            tracing::debug!("A condition of `{keyword}` at {} is {}", guard.span, natron_data::Value::from(all));
            if all != Some(true) {
                break;
            }
        }
        Ok(all)
    }

    /// Whether one of the state's arguments is meant for its guards, and not for what the state manages.
    fn is_for_guards(&self, option: &str, value: &Value) -> bool {
        let Chunk { module, name, .. } = self.chunk;
        // The arguments of `module.run` are those of the function that it calls.
        let runs_command = &**module == "cmd" || (&**module == "module" && name.to_str().starts_with("cmd."));
        let is_the_states = &**module == "module" || self.params.iter().any(|param| param.answers_to(option));
        match option {
            "success_retcodes" => !runs_command && !is_the_states,
            _ if runs_command => true,
            "shell" => {
                let refuses_logins =
                    ["nologin", "false"].iter().any(|name| Path::new(&*value.to_str()).ends_with(name));
                !is_the_states && !refuses_logins
            }
            // Text is the old name of `saltenv`.
            "env" => !is_the_states && value.as_str().is_none(),
            "timeout" | "root" => !is_the_states,
            _ => true,
        }
    }

    fn options(&self) -> Dict {
        let low = &self.chunk.low;
        let excluded = low.get("cmd_opts_exclude").map(entries).unwrap_or_default();
        let options = Dict::new();
        for option in GUARD_OPTIONS.iter().copied().filter(|option| !excluded.contains(&(*option).into())) {
            if let Some(value) = low.get(option).filter(|value| self.is_for_guards(option, value)) {
                options.insert(option, value);
            }
        }
        options
    }

    fn command(&mut self, keyword: &str, command: &Value, span: Span) -> Result<Option<bool>> {
        let problem = match succeeds(self.executor, command, &self.options()) {
            Ok(succeeded) => return Ok(Some(succeeded)),
            Err(problem) => problem,
        };
        if let Some(holds) = self.holds_back_without_cwd(keyword, command) {
            let slip = warning!("`{keyword}` ran in an empty directory: {}", problem.message()).at(span);
            self.found.warnings.push(slip.to_string());
            return Ok(Some(holds));
        }
        if problem.kind() == Kind::Missing && self.mode != Mode::Apply {
            self.found.doubt = Some(format!("`{keyword}` cannot be asked yet ({})", problem.message()));
            return Ok(None);
        }
        // Salt skips the state and succeeds, though nothing has shown that the work is done.
        Err(problem.context(format_args!("`{keyword}` could not be run")).at(span))
    }

    /// A guard often covers its state's `cwd` being gone: `onlyif: test -d /opt/app`, or `unless: which tool` beside a
    /// build directory that has been cleared. So it is asked in an empty directory, and believed if it holds the state back.
    fn holds_back_without_cwd(&self, keyword: &str, command: &Value) -> Option<bool> {
        let options = self.options();
        let cwd = options.get_str("cwd")?;
        // There, an `onlyif` of relative paths alone fails whether or not the state is due.
        let is_absolute = |word: &str| word.starts_with('/') && !word.starts_with("/dev/");
        let names_a_path = command.to_str().split([' ', '\'', '"']).any(is_absolute);
        if !cwd.starts_with('/') || self.executor.exists(&cwd) || (keyword == "onlyif" && !names_a_path) {
            return None;
        }
        let mut holds = None;
        self.executor.with_empty_directory(&mut |directory| {
            options.insert("cwd", directory);
            holds = succeeds(self.executor, command, &options).ok();
        });
        holds.filter(|holds| *holds == (keyword == "unless"))
    }

    fn function(&self, call: &Dict) -> Result<bool> {
        let named = slot::fill(self.executor, call)?.shallow_copy();
        let function = named.remove("fun").unwrap_or_default().to_str();
        let positional = named.remove("args").map(entries).unwrap_or_default();
        let key = named.remove("get_return");
        let (value, status) = self.executor.ask(&function, Args { positional, named })?;
        let value = match key.filter(Value::is_truthy) {
            Some(key) => path::get_by_key(&value, &key, ":").unwrap_or_default(),
            None => value,
        };
        Ok(status == 0 && value.is_truthy())
    }

    fn created(&self) -> Option<String> {
        let creates = self.chunk.options.creates.as_ref()?;
        let cwd = self.chunk.low.get_str("cwd");
        let exists = |path: &Value| {
            // A relative path is where the command made it.
            let path = Path::new(cwd.as_deref().unwrap_or_default()).join(&*path.to_str());
            self.executor.exists(&path.to_string_lossy())
        };
        match &creates.value {
            path @ Value::Str(_) => exists(path).then(|| format!("{path} exists")),
            Value::List(paths) => paths.to_vec().iter().all(exists).then(|| "All files in creates exist".to_owned()),
            _ => None,
        }
    }
}

fn succeeds(executor: &dyn Executor, command: &Value, options: &Dict) -> Result<bool> {
    let args = Args { positional: vec![command.clone()], named: options.shallow_copy() };
    Ok(executor.ask("cmd.retcode", args.with("python_shell", true).with("ignore_retcode", true))?.0 == Value::Int(0))
}

/// `check_cmd` has the last word on whether a state succeeded.
pub(super) fn check_cmd(executor: &dyn Executor, chunk: &Chunk, outcome: &mut Outcome) {
    let Some(commands) = &chunk.options.check_cmd else { return };
    let mut checks =
        entries(commands.value.clone()).into_iter().map(|command| succeeds(executor, &command, &Dict::new()));
    let verdict = match checks.find(|check| !matches!(check, Ok(true))) {
        None => Ok("check_cmd determined the state succeeded".to_owned()),
        Some(Ok(_)) => Err("check_cmd determined the state failed".to_owned()),
        Some(Err(problem)) => Err(problem.context("check_cmd").at(commands.span).to_string()),
    };
    let earlier = if outcome.result == Some(false) { format!("{}\n", outcome.comment) } else { String::new() };
    outcome.result = Some(verdict.is_ok());
    outcome.comment = earlier + &verdict.unwrap_or_else(|comment| comment);
}
