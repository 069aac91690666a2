//! Undoing a run: choosing it, putting its files back, and making the reactions that those call for.

use std::collections::BTreeSet;
use std::path::PathBuf;

use natron_api::{Job, function};
use natron_data::{Dict, Result, Value, bail, dict, error, msgpack};
use natron_engine::{PendingStore, Reacted, Replay, pending_change};
use natron_host::journal::{Journal, Run, Step, Undone};

use super::history::{ID_FORMAT, find, irreversible, journal, new_run_id};
use crate::Session;
use crate::lock::Turn;

/// Puts back the files, directories, links, owners and modes that a state run changed, has the states that watch them
/// react, and names the steps that it cannot reverse.
#[function]
pub(super) fn undo(
    session: &Session,
    /// An id from `state.history`. The default is the latest run that has not been undone. Through a master, give the
    /// id of the job.
    run: Option<Value>,
    /// Show what would be put back, and change nothing.
    #[default(false)]
    test: bool,
    /// Go on although that overwrites later edits, or although part of the record is lost.
    #[default(false)]
    force: bool,
    /// Wait for a state run to end, where otherwise it is an error.
    #[default(false)]
    queue: bool,
) -> Result<Dict> {
    let _lock = match session.lock.take_turn("state.undo", queue)? {
        Turn::Ours(lock) => lock,
        Turn::Taken(holder) => bail!("{holder}"),
    };
    let test = test || session.settings().test;
    let journal = journal(&session.config)?;
    if !test {
        journal.prune();
    }
    let runs = journal.runs()?;
    let is_through_master = session.job_id().is_some();
    let run = match run.map(|id| id.to_str()) {
        None if is_through_master => {
            let problem = error!("through a master, `state.undo` needs the id of the job to undo");
            return Err(problem.hint("each minion's latest run may be another job's; `state.history` lists the ids"));
        }
        None => latest(&runs)?,
        Some(job) if is_through_master && runs.iter().all(|run| run.id != *job) => return untouched(&journal, &job),
        Some(id) => named(&runs, &id)?,
    };

    let predicted = session.host.preview_undo(run);
    if let Some(reason) = obstacle(run, &predicted).filter(|_| !force) {
        session.set_retcode(1);
        let undone = Undone { edited: predicted.edited, failures: predicted.failures, ..Undone::default() };
        let report = report(run, "failed", &format!("{reason}, so nothing is undone without force"), &undone, &[]);
        report.insert("refused", true);
        return Ok(report);
    }
    let replay = replay(run, &predicted.reversed)?;
    let (undone, reacted) =
        if test { (predicted, replay.predict()) } else { session.undo(&session.run_id(), run, &predicted, &replay)? };

    let is_whole = undone.failures.is_empty() && undone.lost.is_empty();
    let is_owing = reacted.iter().any(|reaction| reaction.failure.is_some());
    let (outcome, comment) = match (is_whole, test) {
        (false, true) => ("failed", "could be undone only in part"),
        (false, false) => ("failed", "is undone only in part"),
        (true, true) => ("predicted", "would be undone"),
        (true, false) if is_owing => ("failed", "is undone, but not every state has reacted to that"),
        (true, false) => ("undone", "is undone"),
    };
    session.set_retcode(i32::from(outcome == "failed"));
    Ok(report(run, outcome, comment, &undone, &reacted))
}

impl Session {
    /// Undoes a run whatever stands in the way, and gives the report of `state.undo`. Every reaction is made, since an
    /// earlier try may have put the files back and come no further.
    pub(crate) fn take_back(&self, id: &str) -> Result<Dict> {
        let journal = journal(&self.config)?;
        let runs = journal.runs()?;
        let Ok(run) = find(&runs, id) else {
            self.remember_undo(id, &new_run_id(), &Undone::default());
            return untouched(&journal, id);
        };
        let predicted = self.host.preview_undo(readable(run)?);
        let mut reversed = predicted.reversed.clone();
        reversed.extend(run.steps.iter().filter(|step| !step.is_irreversible).cloned());
        let (undone, reacted) = self.undo(&new_run_id(), run, &predicted, &replay(run, &reversed)?)?;
        let report = report(run, "undone", "is undone", &undone, &reacted);
        report.insert("was_cut_off", run.was_cut_off);
        Ok(report)
    }

    fn undo(&self, id: &str, run: &Run, predicted: &Undone, replay: &Replay) -> Result<(Undone, Vec<Reacted>)> {
        let (done, synced) = self.recorded(id, &format!("state.undo {}", run.id), Some(&run.id), || {
            // A record in the first format does not say what reacts, so the next run finds out.
            for step in predicted.reversed.iter().filter(|step| step.tag.is_none()) {
                self.set_pending(&pending_change(&step.id, &step.function), true);
            }
            let (undone, reacted) = replay.run(self, || {
                self.host.pass_barrier();
                self.host.undo(run)
            });
            let succeeded = undone.failures.is_empty();
            ((undone, reacted), succeeded)
        })?;
        self.remember_undo(&run.id, id, &done.0);
        synced.map(|()| done)
    }
}

/// The latest run that has not been undone. A damaged record may be that one.
fn latest(runs: &[Run]) -> Result<&Run> {
    let latest = runs.iter().rfind(|run| run.damage.is_some() || (run.undoes.is_none() && run.undone_by.is_none()));
    readable(latest.ok_or_else(|| error!("this machine's history has no run to undo"))?)
}

fn named<'a>(runs: &'a [Run], id: &str) -> Result<&'a Run> {
    let run = readable(find(runs, id)?)?;
    match &run.undone_by {
        Some(other) => Err(error!("run {id} is undone already").hint(format!("to bring it back, undo run {other}"))),
        None => Ok(run),
    }
}

fn readable(run: &Run) -> Result<&Run> {
    let Some(damage) = &run.damage else { return Ok(run) };
    let problem = damage.clone().context(format_args!("run {} cannot be undone", run.id));
    Err(problem.hint("to undo an earlier run all the same, give its id; `natron history` lists them"))
}

/// The answer for a job that has no record here, if that is because it changed nothing.
fn untouched(journal: &Journal, job: &str) -> Result<Dict> {
    let Ok(sent) = jiff::civil::DateTime::strptime(ID_FORMAT, job) else {
        return Err(error!("{job} is not the id of a job").hint("`state.history` and `jobs.list_jobs` list them"));
    };
    let age = jiff::tz::TimeZone::UTC.to_timestamp(sent).map(|sent| jiff::Timestamp::now().duration_since(sent));
    let is_too_old = age.is_ok_and(|age| age.is_positive() && age.unsigned_abs() > journal.max_age);
    if is_too_old || journal.has_forgotten(job)? {
        let problem = error!("job {job} cannot be undone: this machine's history no longer holds it");
        return Err(problem.hint("`history_max_size` and `history_max_days` say how much it keeps"));
    }
    let report = report(&Run::default(), "unchanged", "", &Undone::default(), &[]);
    report.insert("run", job);
    report.insert("comment", format!("Job {job} changed nothing on this minion."));
    Ok(report)
}

/// Why undoing a run could leave the machine as it never was.
fn obstacle(run: &Run, predicted: &Undone) -> Option<&'static str> {
    if run.was_cut_off {
        Some("was cut off when the machine went down, and its record may lack its last changes")
    } else if !predicted.damaged.is_empty() {
        Some("has a damaged copy")
    } else if !predicted.edited.is_empty() {
        Some("has later edits")
    } else {
        None
    }
}

fn replay(run: &Run, reversed: &BTreeSet<Step>) -> Result<Replay> {
    let mut descriptions = Vec::new();
    for packed in &run.reactions {
        let description = msgpack::load(packed).ok().and_then(|value| value.as_dict().cloned());
        descriptions.push(description.ok_or_else(|| error!("the record of run {} is damaged", run.id))?);
    }
    let restored: BTreeSet<String> = reversed.iter().filter_map(|step| step.tag.clone()).collect();
    let mut rewound = restored.clone();
    for tag in run.steps.iter().filter(|step| step.is_irreversible).filter_map(|step| step.tag.as_ref()) {
        rewound.remove(tag);
    }
    Ok(Replay::new(descriptions, restored, &rewound))
}

fn report(run: &Run, outcome: &str, comment: &str, undone: &Undone, reacted: &[Reacted]) -> Dict {
    let names =
        |paths: &BTreeSet<PathBuf>| paths.iter().map(|path| path.to_string_lossy().into()).collect::<Vec<String>>();
    let mut made = Vec::new();
    let mut owed = Vec::new();
    for Reacted { id, function, failure } in reacted {
        match failure {
            None => made.push(dict! { "id" => id, "function" => function }),
            Some(comment) => owed.push(dict! { "id" => id, "function" => function, "comment" => comment }),
        }
    }
    let mut irreversible = irreversible(run);
    // The run's own reaction has been answered by the one that the undo made.
    irreversible.retain(|step| {
        let is_reaction = step.get_str("function").is_some_and(|function| function.ends_with(".mod_watch"));
        !(is_reaction && made.iter().any(|reaction| reaction.get("id") == step.get("id")))
    });
    dict! {
        "run" => &run.id,
        "comment" => format!("Run {} ({}) {comment}.", run.id, run.title),
        "outcome" => outcome,
        "restored" => names(&undone.restored),
        "removed" => names(&undone.removed),
        "edited" => names(&undone.edited),
        "not_empty" => names(&undone.occupied),
        "not_kept" => names(&undone.lost),
        "errors" => undone.failures.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "irreversible" => irreversible,
        "reactions" => made,
        "owed" => owed,
    }
}
