//! Which states listen to which. `listen` orders nothing, so it is no part of the graph.

use std::cell::LazyCell;

use natron_data::Diagnostic;

use crate::Program;
use crate::requisite::{Index, Reference};

/// Each entry of a `listen` or `listen_in`, in the order of the run: its chunk, its keyword and what it refers to.
pub(crate) fn entries(program: &Program) -> impl Iterator<Item = (usize, &'static str, Reference)> {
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
