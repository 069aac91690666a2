//! `onlyif`, `unless`, `creates` and `check_cmd`. They see the real machine, in a preview too.

use natron_api::keywords::GUARD_OPTIONS;
use natron_api::{Args, Outcome};
use natron_data::{Dict, Kind, Result, Span, Value, error, path, warning};

use super::call::{Mode, entries};
use super::{Executor, slot};
use crate::Chunk;

#[derive(Default)]
pub(super) struct Guarded {
    /// Why the state is not to run.
    pub skip: Option<String>,
    /// Why a preview could not tell.
    pub doubt: Option<String>,
    pub warnings: Vec<String>,
}

/// As in Salt, every kind of guard is asked, although one is enough to hold the state back.
pub(super) fn check(executor: &dyn Executor, chunk: &Chunk, mode: Mode) -> Result<Guarded> {
    let mut guard = Guard { executor, chunk, mode, found: Guarded::default() };
    let mut reasons = Vec::new();
    if guard.all_hold("onlyif")? == Some(false) {
        reasons.push("onlyif condition is false".to_owned());
    }
    if guard.all_hold("unless")? == Some(true) {
        reasons.push("unless condition is true".to_owned());
    }
    reasons.extend(guard.created());
    Ok(Guarded { skip: (!reasons.is_empty()).then(|| reasons.join("\n")), ..guard.found })
}

struct Guard<'a> {
    executor: &'a dyn Executor,
    chunk: &'a Chunk,
    mode: Mode,
    found: Guarded,
}

impl Guard<'_> {
    /// Whether all of a guard's conditions hold, if it has any that can be asked.
    fn all_hold(&mut self, keyword: &str) -> Result<Option<bool>> {
        let Some(guard) = self.chunk.low.entry(keyword) else { return Ok(None) };
        let mut all = None;
        for entry in entries(guard.value) {
            all = match entry {
                Value::Str(line) if line.trim().is_empty() => {
                    return Err(error!("`{keyword}` holds an empty command").at(guard.span));
                }
                Value::Str(_) => self.command(keyword, entry, guard.span),
                Value::Dict(call) if call.contains("fun") => {
                    Some(self.function(&call).map_err(|problem| problem.context(keyword).at(guard.span))?)
                }
                // Salt goes on to the next condition of `unless`, though not of `onlyif`.
                _ if keyword == "unless" && entry.as_dict().is_none() => {
                    all = None;
                    continue;
                }
                _ => None,
            };
            if all != Some(true) {
                break;
            }
        }
        Ok(all)
    }

    fn command(&mut self, keyword: &str, command: Value, span: Span) -> Option<bool> {
        let (low, options) = (&self.chunk.low, Dict::new());
        let excluded = low.get("cmd_opts_exclude").map(entries).unwrap_or_default();
        for option in GUARD_OPTIONS.iter().copied().filter(|option| !excluded.contains(&(*option).into())) {
            low.get(option).into_iter().for_each(|value| options.insert(option, value));
        }
        let problem = match succeeds(self.executor, command, options) {
            Ok(succeeded) => return Some(succeeded),
            Err(problem) => problem,
        };
        if self.mode != Mode::Apply && problem.kind() == Kind::Missing {
            self.found.doubt = Some(format!("`{keyword}` cannot be asked yet ({})", problem.message()));
            return None;
        }
        // Salt takes a command that cannot start as a reason to skip the state, whichever guard it is in.
        let slip =
            warning!("the state is skipped because `{keyword}` could not be run: {}", problem.message()).at(span);
        log::warn!("{slip}");
        self.found.warnings.push(slip.to_string());
        Some(keyword == "unless")
    }

    fn function(&self, call: &Dict) -> Result<bool> {
        let named = slot::fill(self.executor, call)?.shallow_copy();
        let function = named.remove("fun").unwrap_or_default().to_str();
        let (positional, key) = (named.remove("args").map(entries).unwrap_or_default(), named.remove("get_return"));
        let (value, status) = self.executor.ask(&function, Args { positional, named })?;
        let value = match key.filter(Value::is_truthy) {
            Some(key) => path::get_by_key(&value, &key, ":").unwrap_or_default(),
            None => value,
        };
        Ok(status == 0 && value.is_truthy())
    }

    fn created(&self) -> Option<String> {
        let exists = |path: &Value| self.executor.exists(&path.to_str());
        match self.chunk.low.get("creates")? {
            path @ Value::Str(_) => exists(&path).then(|| format!("{path} exists")),
            Value::List(paths) => paths.to_vec().iter().all(exists).then(|| "All files in creates exist".to_owned()),
            _ => None,
        }
    }
}

fn succeeds(executor: &dyn Executor, command: Value, named: Dict) -> Result<bool> {
    let args = Args { positional: vec![command], named }.with("python_shell", true).with("ignore_retcode", true);
    Ok(executor.ask("cmd.retcode", args)?.0 == Value::Int(0))
}

/// `check_cmd` has the last word on whether a state succeeded.
pub(super) fn check_cmd(executor: &dyn Executor, chunk: &Chunk, outcome: &mut Outcome) {
    let Some(commands) = chunk.low.get("check_cmd").filter(Value::is_truthy) else { return };
    let mut checks = entries(commands).into_iter().map(|command| succeeds(executor, command, Dict::new()));
    let verdict = match checks.find(|check| !matches!(check, Ok(true))) {
        None => Ok("check_cmd determined the state succeeded".to_owned()),
        Some(Ok(_)) => Err("check_cmd determined the state failed".to_owned()),
        Some(Err(problem)) => Err(problem.context("check_cmd").at(chunk.low.span("check_cmd")).to_string()),
    };
    let earlier = if outcome.result == Some(false) { format!("{}\n", outcome.comment) } else { String::new() };
    outcome.result = Some(verdict.is_ok());
    outcome.comment = earlier + &verdict.unwrap_or_else(|comment| comment);
}
