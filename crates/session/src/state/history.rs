//! The machine's past runs, and undoing one.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use natron_api::{Job, function};
use natron_data::{Dict, Result, Value, dict, error};
use natron_host::journal::{Journal, Run, Step, Undone};

use crate::Session;
use crate::lock::Turn;

/// The default of `history_max_size`, in MiB.
const MAX_SIZE: u64 = 256;
/// The default of `history_max_days`.
const MAX_DAYS: u64 = 30;

impl Session {
    fn journal(&self) -> Result<Journal> {
        let opts = &self.config.opts;
        let number = |option: &str, usual| match opts.get(option).filter(|value| !value.is_none()) {
            None => Ok(usual),
            Some(value) => (value.as_int().and_then(|number| u64::try_from(number).ok()))
                .ok_or_else(|| error!("the option `{option}` must be a whole number").at(opts.span(option))),
        };
        Ok(Journal {
            cachedir: self.config.cachedir.clone(),
            max_size: number("history_max_size", MAX_SIZE)?.saturating_mul(1 << 20),
            max_age: Duration::from_secs(number("history_max_days", MAX_DAYS)?.saturating_mul(24 * 60 * 60)),
        })
    }

    /// Runs `body`, which says whether it succeeded, and keeps a record of what it changes.
    pub(super) fn recorded<T>(&self, title: &str, undoes: Option<&str>, body: impl FnOnce() -> (T, bool)) -> Result<T> {
        let journal = self.journal()?;
        // A master's job has one id on every minion, so a whole fleet can undo it by that.
        let job = self.opts().get_str("jid").filter(|id| !id.is_empty() && id.bytes().all(|c| c.is_ascii_digit()));
        let id = job.unwrap_or_else(|| jiff::Timestamp::now().strftime("%Y%m%d%H%M%S%6f").to_string().into());
        let is_own = journal.max_size > 0 && self.host.begin_run(&journal, &id, title, undoes);
        let (value, succeeded) = body();
        if is_own {
            self.host.end_run(succeeded);
        }
        Ok(value)
    }
}

/// Lists the state runs that changed this machine, oldest first, with what each changed.
#[function]
pub(super) fn history(
    session: &Session,
    /// Only the run with this id.
    run: Option<Value>,
) -> Result<Vec<Dict>> {
    let runs = session.journal()?.runs()?;
    match run {
        Some(id) => Ok(vec![describe(find(&runs, &id.to_str())?)]),
        None => Ok(runs.iter().map(describe).collect()),
    }
}

/// Puts back the files, folders, links, owners and modes that a state run changed, and names the steps that it cannot
/// reverse.
#[function]
pub(super) fn undo(
    session: &Session,
    /// An id from `state.history`. The default is the latest run that has not been undone.
    run: Option<Value>,
    /// Show what would be put back, and change nothing.
    #[default(false)]
    test: bool,
    /// Go on although that overwrites later edits.
    #[default(false)]
    force: bool,
    /// Wait for a state run to end, where otherwise it is an error.
    #[default(false)]
    queue: bool,
) -> Result<Dict> {
    let _lock = match session.take_turn("state.undo", queue)? {
        Turn::Ours(lock) => lock,
        Turn::Taken(holder) => return Err(error!("{holder}")),
    };
    let runs = session.journal()?.runs()?;
    let run = choose(&runs, run)?;
    let (host, test) = (&session.host, test || session.opts().flag("test"));
    let mut undone = host.preview_undo(run);
    let is_refused = !force && !undone.edited.is_empty();
    if !test && !is_refused {
        undone = session.recorded(&format!("state.undo {}", run.id), Some(&run.id), || {
            let undone = host.undo(run);
            let succeeded = undone.failures.is_empty();
            (undone, succeeded)
        })?;
    }
    let (result, comment) = match (is_refused, undone.failures.is_empty() && undone.lost.is_empty(), test) {
        (true, ..) => (Some(false), "has later edits, so nothing is undone without force"),
        (_, false, true) => (Some(false), "could be undone only in part"),
        (_, false, false) => (Some(false), "is undone only in part"),
        (_, true, true) => (None, "would be undone"),
        (_, true, false) => (Some(true), "is undone"),
    };
    session.set_retcode(i32::from(result == Some(false)));
    let report = dict! { "run" => &run.id, "comment" => format!("Run {} ({}) {comment}.", run.id, run.title) };
    report.insert("outcome", result.map_or("predicted", |result| if result { "undone" } else { "failed" }));
    report
        .update(&details(run, if is_refused { Undone { edited: undone.edited, ..Undone::default() } } else { undone }));
    Ok(report)
}

fn find<'a>(runs: &'a [Run], id: &str) -> Result<&'a Run> {
    let missing = || error!("this machine's history has no run {id}").hint("`natron history` lists the runs");
    runs.iter().find(|run| run.id == id).ok_or_else(missing)
}

fn choose(runs: &[Run], id: Option<Value>) -> Result<&Run> {
    let Some(id) = id else {
        let latest = runs.iter().rfind(|run| run.undoes.is_none() && run.undone_by.is_none());
        return latest.ok_or_else(|| error!("this machine's history has no run to undo"));
    };
    let run = find(runs, &id.to_str())?;
    match &run.undone_by {
        Some(other) => Err(error!("run {id} is undone already").hint(format!("to bring it back, undo run {other}"))),
        None => Ok(run),
    }
}

fn describe_step(step: &Step) -> Dict {
    dict! { "id" => &step.id, "function" => &step.function }
}

fn irreversible(run: &Run) -> Vec<Dict> {
    let mut steps: Vec<_> = run.steps.iter().filter(|step| step.is_irreversible).map(describe_step).collect();
    // A state that is retried is a step each time.
    steps.dedup();
    steps
}

fn describe(run: &Run) -> Dict {
    let began = jiff::Timestamp::try_from(run.began).unwrap_or_default();
    let paths = run.differences().into_iter().map(|it| (it.path.to_string_lossy().into_owned(), it.summary));
    dict! {
        "run" => &run.id,
        "began" => began.to_zoned(crate::clock::now().time_zone().clone()).strftime("%F %T").to_string(),
        "function" => &run.title,
        "outcome" => run.succeeded.map_or("unfinished", |succeeded| if succeeded { "succeeded" } else { "failed" }),
        "undone_by" => run.undone_by.clone(),
        "states" => run.steps.iter().map(describe_step).collect::<Vec<_>>(),
        "paths" => paths.collect::<Dict>(),
        "irreversible" => irreversible(run),
    }
}

fn details(run: &Run, undone: Undone) -> Dict {
    let names =
        |paths: BTreeSet<PathBuf>| paths.iter().map(|path| path.to_string_lossy().into()).collect::<Vec<String>>();
    dict! {
        "restored" => names(undone.restored),
        "removed" => names(undone.removed),
        "edited" => names(undone.edited),
        "not_empty" => names(undone.occupied),
        "not_kept" => names(undone.lost),
        "errors" => undone.failures.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "irreversible" => irreversible(run),
    }
}
