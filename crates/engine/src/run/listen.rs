//! `listen`, `listen_in` and `beacon`: what waits until every state has run.

use std::cell::LazyCell;

use indexmap::{IndexMap, IndexSet};
use natron_api::keywords::REQUISITES;
use natron_data::{Dict, Severity, Value, dict};

use super::Runner;
use super::pending::Trigger;
use super::record::Record;
use crate::Chunk;
use crate::listeners::{entries, pairs};
use crate::requisite::{Index, Reference};

/// Runs `mod_watch` once for each state that listens to one that changed.
pub(super) fn react(runner: &Runner<'_>) -> Vec<(Chunk, Record)> {
    let (chunks, pending) = (&runner.program.chunks, &runner.caller.pending);
    let changed = |node: usize| runner.records[node].as_ref().is_some_and(Record::has_changes);
    let is_late = |node: usize| pending.is_inherited((Trigger::Listen, node));
    let pairs = pairs(runner.program).into_iter();
    let listeners: IndexSet<_> =
        pairs.filter(|(cause, node)| changed(*cause) || is_late(*node)).map(|pair| pair.1).collect();
    let (index, mut errors) = (LazyCell::new(|| Index::new(chunks, true)), IndexMap::new());
    for (node, keyword, reference) in entries(runner.program).filter(|(.., target)| index.find(target).is_empty()) {
        // Salt lets a missing target pass if it is a bare ID, or until `listen_in` has a change to tell of.
        let problem = index.not_found(&chunks[node], keyword, &reference);
        if reference.bare || (keyword == "listen_in" && !changed(node)) {
            tracing::warn!("{}", problem.with_severity(Severity::Warning));
        } else {
            errors.insert(reference.to_string(), (missing(&reference), problem));
        }
    }
    let mut reactions = Vec::new();
    let only = runner.caller.options.only.as_ref();
    for node in
        listeners.into_iter().filter(|node| only.is_none_or(|only| only.reactors.contains(&chunks[*node].tag())))
    {
        let chunk = at_end(&chunks[node], "mod_watch", "listener");
        let record = runner.caller.apply(&chunk, None).late_if(is_late(node));
        // A module that cannot react never will.
        if !record.failed() || record.timing.is_none() {
            pending.settle((Trigger::Listen, node));
        }
        let stops = runner.caller.fails_hard(&chunk, &record);
        reactions.push((chunk, record));
        if stops {
            break;
        }
    }
    reactions.extend(errors.into_values().map(|(chunk, problem)| {
        let outcome = natron_api::Outcome::from(problem).with("name", chunk.low.get("label"));
        (chunk, Record { outcome, ran: true, guarded: false, timing: None })
    }));
    reactions
}

/// Runs `mod_beacon` for each state that has a `beacon` argument.
pub(super) fn add_beacons(runner: &Runner<'_>) -> Vec<(Chunk, Record)> {
    let reached = runner.reached.iter().map(|node| &runner.program.chunks[*node]);
    let add = |chunk: &Chunk| {
        let chunk = at_end(chunk, "mod_beacon", "beacon");
        chunk.low.remove("check_cmd");
        let chunk = Chunk::from_low(chunk.low, chunk.span);
        let record = runner.caller.apply(&chunk, None);
        (chunk, record)
    };
    reached.filter(|chunk| chunk.low.contains("beacon")).map(add).collect()
}

/// The call of one of a state's hooks, after every state.
fn at_end(chunk: &Chunk, hook: &str, prefix: &str) -> Chunk {
    let low: Dict = chunk.through(hook).low;
    low.insert("__id__", format!("{prefix}_{}", chunk.id));
    for keyword in REQUISITES {
        low.remove(*keyword);
    }
    Chunk::from_low(low, chunk.span)
}

/// The stand-in that Salt reports a missing target under.
fn missing(Reference { kind, target, span, .. }: &Reference) -> Chunk {
    let (state, label) = (Value::from("Listen_Error"), format!("listen_{kind}:{target}"));
    let (id, name) = (format!("listen_{target}"), format!("listen_{kind}"));
    Chunk::from_low(
        dict! { "state" => &state, "fun" => &state, "__id__" => id, "name" => name, "label" => label },
        *span,
    )
}
