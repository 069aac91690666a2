//! Whether a state's requisites let it run.

use natron_api::Outcome;
use natron_data::Dict;

use super::record::Record;
use crate::Chunk;
use crate::requisite::Requisite;

pub(super) enum Verdict {
    Run,
    /// Run, and react to these watched states, which changed.
    React(Vec<Dict>),
    /// Do not run, and report this.
    Skip(Outcome),
}

/// A state that another waits for, and what came of it.
pub(super) struct Need<'a> {
    pub kind: Requisite,
    pub chunk: &'a Chunk,
    pub record: &'a Record,
}

/// The reactions that a state has yet to make to what an earlier run, or an undo, changed.
#[derive(Clone, Copy)]
pub(super) struct Owed {
    pub watch: bool,
    pub onchanges: bool,
}

pub(super) fn decide(needs: &[Need<'_>], owed: Owed) -> Verdict {
    use Requisite::*;
    let of = |kind| needs.iter().filter(move |need| need.kind == kind).map(|need| need.record);
    let skip = |comment| Verdict::Skip(Outcome::unchanged(comment));

    // As in Salt, a state that was itself skipped or blocked is no alternative for an `_any` requisite.
    let none_succeeded = |kind| of(kind).all(|record| record.failed() || !record.ran);
    let blocks = |need: &&Need<'_>| match need.kind {
        Require | Watch | Prereq => need.record.failed(),
        RequireAny | WatchAny => need.record.failed() && none_succeeded(need.kind),
        _ => false,
    };
    let mut blockers: Vec<_> = needs.iter().filter(blocks).map(|need| label(need.chunk)).collect();
    if !blockers.is_empty() {
        blockers.dedup();
        return Verdict::Skip(Outcome::failed(
            format!("One or more requisite failed: {}", blockers.join(", ")),
            Dict::new(),
        ));
    }

    let coming = |record: &Record| record.outcome.result.is_none();
    if of(Prereq).any(|record| !coming(record)) {
        return if of(Prereq).any(coming) { Verdict::Run } else { skip("No changes detected") };
    }

    let succeeded = |record: &Record| record.outcome.result == Some(true);
    let lacks_failure = |kind| of(kind).any(succeeded) && !of(kind).any(|record| record.ran && !succeeded(record));
    let awaits_failure = lacks_failure(OnFail) || lacks_failure(OnFailAny) || of(OnFailAll).any(succeeded);
    let mut on_changes = of(OnChanges).chain(of(OnChangesAny)).peekable();
    let has_onchanges = on_changes.peek().is_some();
    let changed = owed.onchanges || on_changes.any(Record::changed);
    let watched: Vec<_> =
        needs.iter().filter(|need| need.kind.is_watch() && (owed.watch || need.record.changed())).collect();
    if awaits_failure && (!changed || watched.is_empty()) {
        skip("State was not run because onfail req did not change")
    } else if has_onchanges && !changed {
        skip("State was not run because none of the onchanges reqs changed")
    } else if watched.is_empty() {
        Verdict::Run
    } else {
        Verdict::React(watched.iter().filter(|need| need.kind == Watch).map(|need| need.chunk.low.clone()).collect())
    }
}

fn label(chunk: &Chunk) -> String {
    chunk.sls().map_or_else(|| chunk.id.to_string(), |sls| format!("{sls}.{}", chunk.id))
}
