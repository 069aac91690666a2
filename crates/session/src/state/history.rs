//! The machine's past runs.

use std::time::Duration;

use natron_api::{Job, function};
use natron_config::MinionConfig;
use natron_data::{Dict, Result, Str, Value, dict, error};
use natron_host::journal::{Journal, Run, Step};

use crate::Session;

/// The default of `history_max_size`, in MiB.
const MAX_SIZE: u64 = 256;
/// The default of `history_max_days`.
const MAX_DAYS: u64 = 30;
/// The form of a job's id, which is a time in UTC.
pub(super) const ID_FORMAT: &str = "%Y%m%d%H%M%S%6f";

pub(super) fn journal(config: &MinionConfig) -> Result<Journal> {
    let opts = &config.opts;
    let number = |option: &str, usual| match opts.get(option).filter(|value| !value.is_none()) {
        None => Ok(usual),
        Some(value) => (value.as_int().and_then(|number| u64::try_from(number).ok()))
            .ok_or_else(|| error!("the option `{option}` must be a whole number").at(opts.span(option))),
    };
    Ok(Journal {
        cachedir: config.cachedir.clone(),
        max_size: number("history_max_size", MAX_SIZE)?.saturating_mul(1 << 20),
        max_age: Duration::from_secs(number("history_max_days", MAX_DAYS)?.saturating_mul(24 * 60 * 60)),
    })
}

pub(crate) fn new_run_id() -> String {
    jiff::Timestamp::now().strftime(ID_FORMAT).to_string()
}

/// Drops old plans, and the runs that are past the journal's limits, as each state run does too.
pub fn prune_history(config: &MinionConfig) -> Result<()> {
    crate::rollout::prune_plans(config);
    journal(config).map(|journal| journal.prune())
}

impl Session {
    /// The id of the job that a minion's daemon is running. A master's job has one id on every minion.
    pub(super) fn job_id(&self) -> Option<Str> {
        self.opts().get_str("jid").filter(|id| !id.is_empty() && id.bytes().all(|digit| digit.is_ascii_digit()))
    }

    pub(crate) fn run_id(&self) -> String {
        self.job_id().map_or_else(new_run_id, |id| id.to_string())
    }

    pub(crate) fn keeps_history(&self) -> Result<bool> {
        Ok(journal(&self.config)?.max_size > 0)
    }

    /// Runs `body`, which says whether it succeeded, and keeps a record of what it changes. The second result says
    /// whether the changes have reached the disk.
    pub(super) fn recorded<T>(
        &self,
        id: &str,
        title: &str,
        undoes: Option<&str>,
        body: impl FnOnce() -> (T, bool),
    ) -> Result<(T, Result<()>)> {
        let journal = journal(&self.config)?;
        let is_outermost = self.host.begin_run(&journal, id, title, undoes);
        let (value, succeeded) = body();
        Ok((value, if is_outermost { self.host.end_run(succeeded) } else { Ok(()) }))
    }
}

/// Lists the state runs that changed this machine, oldest first, with what each changed.
#[function]
pub(super) fn history(
    session: &Session,
    /// Only the run with this id.
    run: Option<Value>,
) -> Result<Vec<Dict>> {
    let runs = journal(&session.config)?.runs()?;
    match run {
        Some(id) => Ok(vec![describe(find(&runs, &id.to_str())?)]),
        None => Ok(runs.iter().map(describe).collect()),
    }
}

pub(super) fn find<'a>(runs: &'a [Run], id: &str) -> Result<&'a Run> {
    let missing = || error!("this machine's history has no run {id}").hint("`natron history` lists the runs");
    runs.iter().find(|run| run.id == id).ok_or_else(missing)
}

fn describe_step(step: &Step) -> Dict {
    dict! { "id" => &step.id, "function" => &step.function }
}

pub(super) fn irreversible(run: &Run) -> Vec<Dict> {
    let mut steps: Vec<_> = run.steps.iter().filter(|step| step.is_irreversible).map(describe_step).collect();
    // A state that is retried is a step each time.
    steps.dedup();
    steps
}

fn describe(run: &Run) -> Dict {
    let began = run.began.and_then(|began| jiff::Timestamp::try_from(began).ok());
    let began =
        began.map(|began| began.to_zoned(crate::clock::now().time_zone().clone()).strftime("%F %T").to_string());
    let paths = run.differences().into_iter().map(|it| (it.path.to_string_lossy().into_owned(), it.summary));
    let outcome = match run.succeeded {
        _ if run.damage.is_some() => "damaged",
        Some(true) => "succeeded",
        Some(false) => "failed",
        None => "unfinished",
    };
    let description = dict! {
        "run" => &run.id,
        "began" => began,
        "function" => &run.title,
        "outcome" => outcome,
        "undone_by" => run.undone_by.clone(),
        "states" => run.steps.iter().map(describe_step).collect::<Vec<_>>(),
        "paths" => paths.collect::<Dict>(),
        "irreversible" => irreversible(run),
    };
    if let Some(damage) = &run.damage {
        description.insert("damage", damage.message());
    }
    description
}
