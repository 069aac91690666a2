//! `listen` and `listen_in`: reactions that wait until every state has run.

use std::cell::LazyCell;

use indexmap::{IndexMap, IndexSet};
use natron_api::keywords::REQUISITES;
use natron_data::{Diagnostic, Dict, Severity, Value, dict};

use super::Runner;
use super::pending::Trigger;
use super::record::Record;
use crate::requisite::{Index, Reference};
use crate::{Chunk, Program};

/// Each entry of a `listen` or `listen_in`, in the order of the run: its chunk, its keyword and what it refers to.
fn entries(program: &Program) -> impl Iterator<Item = (usize, &'static str, Reference)> {
    let nodes = program.steps.iter().map(|step| program.graph.nodes[*step].chunk);
    nodes.flat_map(|node| [(node, "listen"), (node, "listen_in")]).flat_map(|(node, keyword)| {
        let entry = program.chunks[node].low.entry(keyword);
        let references = entry.map(|entry| Reference::all(&entry.value, entry.span)).unwrap_or_default();
        references.into_iter().map(move |reference| (node, keyword, reference))
    })
}

/// Each chunk that is listened to, with one that listens to it.
pub(crate) fn pairs(program: &Program) -> Vec<(usize, usize)> {
    let (index, mut pairs) = (LazyCell::new(|| Index::new(&program.chunks, true)), Vec::new());
    for (node, keyword, reference) in entries(program) {
        let pair = |other| if keyword == "listen" { (other, node) } else { (node, other) };
        pairs.extend(index.find(&reference).into_iter().map(pair));
    }
    pairs
}

pub(crate) fn missing_listened(program: &Program) -> Vec<Diagnostic> {
    let index = LazyCell::new(|| Index::new(&program.chunks, true));
    let missing = entries(program).filter(|(.., target)| index.find(target).is_empty());
    missing.map(|(node, keyword, target)| index.not_found(&program.chunks[node], keyword, &target)).collect()
}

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
            log::warn!("{}", problem.with_severity(Severity::Warning));
        } else {
            errors.insert(reference.to_string(), (missing(&reference), problem));
        }
    }
    let mut reactions = Vec::new();
    for node in listeners {
        let chunk = listener(&chunks[node]);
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

fn listener(chunk: &Chunk) -> Chunk {
    let low: Dict = chunk.through("mod_watch").low;
    low.insert("__id__", format!("listener_{}", chunk.id));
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
