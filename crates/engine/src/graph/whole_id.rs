//! A bare ID in an `_in` requisite means every state of that ID, as it does in the requisite's other form.
//!
//! Salt gives the requisite only to the ID's first state, and so does the pass that `state.show_lowstate` shows. Trees
//! have come to rely on that where the other states would close a cycle, so those are left out here.

use foldhash::HashSet;

use super::{Graph, Rules};
use crate::Chunk;
use crate::requisite::{Index, Reference, Requisite};

const REVERSED: [(&str, Requisite); 5] = [
    ("require_in", Requisite::Require),
    ("watch_in", Requisite::Watch),
    ("onchanges_in", Requisite::OnChanges),
    ("onfail_in", Requisite::OnFail),
    ("prereq_in", Requisite::Prereq),
];

impl Graph {
    pub(super) fn reach_whole_ids(&mut self, chunks: &[Chunk], index: &Index<'_>, rules: &Rules<'_>) {
        for (needed, chunk) in chunks.iter().enumerate() {
            for (keyword, kind) in REVERSED {
                let Some(entry) = chunk.low.entry(keyword) else { continue };
                if rules.disabled.iter().any(|disabled| disabled == keyword || disabled == kind.keyword()) {
                    continue;
                }
                for reference in Reference::all(&entry.value, entry.span).iter().filter(|it| &*it.kind == "id") {
                    for node in states_of(reference, chunks, index) {
                        let only_waits =
                            kind == Requisite::Watch && !rules.catalog.reacts_to_watch(&chunks[node].module);
                        let kind = if only_waits { Requisite::Require } else { kind };
                        if !self.has(node, kind, needed) && !self.would_cycle(node, kind, needed) {
                            self.add(node, kind, needed, reference.span);
                        }
                    }
                }
            }
        }
    }

    fn has(&self, node: usize, kind: Requisite, needed: usize) -> bool {
        let needed = if kind == Requisite::Prereq { self.nodes[needed].check } else { Some(needed) };
        needed.is_some_and(|needed| self.edges.contains(&(node, needed, kind)))
    }

    fn would_cycle(&self, node: usize, kind: Requisite, needed: usize) -> bool {
        let waiting: Vec<usize> = [node].into_iter().chain(self.nodes[node].check).collect();
        if kind != Requisite::Prereq {
            return self.waits_for_any(needed, &waiting);
        }
        // The state waits for the target's check, and the target for the state.
        let check = self.nodes[needed].check.unwrap_or(needed);
        self.waits_for_any(check, &waiting) || self.waits_for_any(node, &[needed])
    }

    /// Whether a node is one of the others, or waits for one, however indirectly.
    fn waits_for_any(&self, node: usize, others: &[usize]) -> bool {
        let mut seen = HashSet::default();
        let mut unvisited = vec![node];
        while let Some(node) = unvisited.pop() {
            if others.contains(&node) {
                return true;
            }
            unvisited.extend(self.needs(node).iter().map(|edge| edge.node).filter(|next| seen.insert(*next)));
        }
        false
    }
}

/// The states that have this ID, or if none has, this name.
fn states_of(reference: &Reference, chunks: &[Chunk], index: &Index<'_>) -> Vec<usize> {
    let mut found = index.find(reference);
    let has_id = |node: &usize| reference.target == *chunks[*node].id;
    if found.iter().any(has_id) {
        found.retain(has_id);
    }
    found
}
