//! Why a preview would change a state.

use natron_data::Value;
use natron_engine::Chunk;
use serde::{Deserialize, Serialize};

use super::baseline::{Baseline, Extent, Place, key};
use crate::survey::Found;
use crate::trace::Demand;

/// The modules whose states act without looking at the machine, unless a guard does.
const UNCONDITIONAL: [&str; 7] = ["cmd", "event", "http", "loop", "module", "salt", "test"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// It asks for what it did at its last good run.
    Machine,
    Tree,
    Unknown,
}

/// What is known of a preview beyond its result.
#[derive(Clone, Copy)]
pub(super) struct Grounds {
    /// The state's arguments are all that it goes by.
    pub is_built_in: bool,
    /// The tree is the very one of the state's last run.
    pub is_pinned: bool,
}

/// The cause, and if that is unknown, why.
pub(super) fn of(found: &Found, chunk: &Chunk, grounds: Grounds, baseline: &Baseline) -> (Cause, &'static str) {
    let unknown = |why| (Cause::Unknown, why);
    let Some(last) = baseline.version(&found.tag) else {
        return match baseline.entries.get(&key(&found.tag)) {
            Some(entry) if entry.has_failed => unknown("it has never succeeded here"),
            None if baseline.entries.is_empty() => unknown("no run is on record here"),
            _ => (Cause::Tree, ""),
        };
    };
    let place = last.place.as_ref().filter(|place| matches!(place.extent, Extent::Content | Extent::Entry));
    let is_touched = place.map(Place::is_touched);
    let is_guarded = ["creates", "onlyif", "unless"].iter().any(|guard| chunk.low.contains(*guard));
    match (is_same(&last.demand, &found.demand).or(grounds.is_pinned.then_some(true)), is_touched) {
        (Some(false), Some(true)) => unknown("both the tree and the file have changed"),
        (Some(false), _) => (Cause::Tree, ""),
        (None, _) => unknown("it reads a file that its last run did not"),
        _ if !grounds.is_built_in => unknown("its Python may go by more than its arguments"),
        _ if UNCONDITIONAL.contains(&&*chunk.module) && !is_guarded => unknown("it runs every time"),
        _ if follows_the_world(chunk) => unknown("what it asks for changes by itself"),
        // A state before it may well be what changes it.
        (_, None | Some(false)) if found.finding.doubt.is_some() => unknown("the preview is uncertain"),
        (_, Some(false)) => unknown("neither the tree nor the file has changed"),
        _ => (Cause::Machine, ""),
    }
}

/// `None` if the last run did not read all that is read now.
fn is_same(last: &Demand, now: &Demand) -> Option<bool> {
    let is_new = |read: &&(u64, u64)| last.reads.binary_search(read).is_err();
    let was_read = |(name, _): &(u64, u64)| last.reads.binary_search_by_key(name, |read| read.0).is_ok();
    let new = Vec::from_iter(now.reads.iter().filter(is_new).copied());
    if last.arguments != now.arguments || new.iter().any(was_read) {
        Some(false)
    } else {
        new.is_empty().then_some(true)
    }
}

/// Whether it asks for the newest of something, or for what a function gives.
fn follows_the_world(chunk: &Chunk) -> bool {
    let moves = |value: &Value| value.as_str().is_some_and(|text| text == "latest" || text.starts_with("__slot__"));
    ["latest", "uptodate", "tidied"].iter().any(|word| chunk.function.contains(word))
        || chunk.low.values().iter().any(moves)
}
