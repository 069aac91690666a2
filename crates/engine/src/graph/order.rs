//! The order that states run in.

use std::cell::Cell;
use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use natron_data::Value;

use super::Graph;
use crate::Chunk;
use crate::requisite::Requisite;

/// How far past every numbered state `order: last` goes.
const LAST: f64 = 1_000_000.0;
/// The states of one `names` are spaced this finely.
const NAME_STEP: f64 = 10_000.0;

/// A chunk's `order`, as a number.
struct Position {
    /// As written, with words made numbers. It is what pulls the chunk's requisites forward.
    written: Cell<f64>,
    /// With its place among `names`, and counted from the end if it was negative.
    settled: f64,
}

/// Sorts the nodes so that each follows those that it needs. The nodes of a cycle, and what waits for them, are
/// left out.
///
/// Of the nodes that are ready, the one with the lowest `order` goes first, and a node takes the order of one that
/// directly waits for it where that is lower. `depth_first` asks for Salt 3006's way instead: by `order` alone, each
/// preceded by what it needs. Each chunk's `order` is left as the number that it came to.
pub(crate) fn sort(graph: &Graph, chunks: &[Chunk], depth_first: bool) -> Vec<usize> {
    let unordered = default_order(chunks);
    let positions: Vec<_> = chunks.iter().map(|chunk| position(chunk, unordered)).collect();
    let lowest = lowest_orders(graph, &positions);
    let ready = |node: usize| {
        let chunk = graph.nodes[node].chunk;
        let own = positions[chunk].settled;
        // This matters only to a chunk with a check node, which is ready twice.
        positions[chunk].written.set(own);
        let pulled = if depth_first { own } else { own.min(pull(graph, node, &positions, &lowest)) };
        Ready { pulled, own, chunk: &chunks[chunk], node }
    };
    let mut waiting: Vec<_> = graph.nodes.iter().map(|node| node.own_needs.len() + node.groups.len()).collect();
    let mut unplaced: Vec<_> = graph.groups.iter().map(|group| group.members.len()).collect();
    let mut heap: BinaryHeap<_> =
        (0..waiting.len()).filter(|node| waiting[*node] == 0).map(ready).map(Reverse).collect();
    let mut sorted = Vec::with_capacity(waiting.len());
    while let Some(Reverse(Ready { node, .. })) = heap.pop() {
        sorted.push(node);
        let completed = graph.nodes[node].member_of.iter().filter(|group| {
            unplaced[**group] -= 1;
            unplaced[**group] == 0
        });
        for edge in
            graph.nodes[node].needed_by.iter().chain(completed.flat_map(|group| &graph.groups[*group].required_by))
        {
            waiting[edge.node] -= 1;
            if waiting[edge.node] == 0 {
                heap.push(Reverse(ready(edge.node)));
            }
        }
    }
    if sorted.len() < graph.nodes.len() {
        return sorted;
    }
    for (chunk, position) in chunks.iter().zip(&positions) {
        record(chunk, position.settled);
    }
    if depth_first {
        let mut roots: Vec<_> = (0..chunks.len()).map(ready).collect();
        roots.sort();
        return graph.depth_first(roots.iter().map(|root| root.node));
    }
    sorted
}

/// The order of a state that has none: past all the numbered ones.
fn default_order(chunks: &[Chunk]) -> f64 {
    let numbers = chunks.iter().filter_map(|chunk| chunk.low.get("order")?.as_int());
    numbers.fold(1, |past: i64, order| if order >= past { order.saturating_add(100) } else { past }) as f64
}

fn position(chunk: &Chunk, unordered: f64) -> Position {
    let order = chunk.low.get("order");
    let number = match order.as_ref() {
        Some(word) if *word == "first" => 0.0,
        Some(word) if *word == "last" => unordered + LAST,
        other => other.and_then(Value::as_float).unwrap_or(unordered),
    };
    let place = chunk.low.get("name_order").and_then(|place| place.as_float()).unwrap_or_default();
    let settled = number + place / NAME_STEP;
    Position {
        written: Cell::new(if order.is_some() { number } else { f64::INFINITY }),
        settled: if settled < 0.0 { settled + (unordered + LAST) } else { settled },
    }
}

fn record(chunk: &Chunk, order: f64) {
    let written_as_float = matches!(chunk.low.get("order"), Some(Value::Float(_)));
    let is_whole = chunk.low.remove("name_order").is_none() && !written_as_float;
    let number = if is_whole { Value::Int(order as i64) } else { Value::Float(order) };
    chunk.low.insert_at("order", number, chunk.low.span("order"));
}

/// The lowest order among a node's dependants. As in Salt, one is passed over if an earlier one holds the node by
/// a weightier requisite.
fn pull(graph: &Graph, node: usize, positions: &[Position], lowest: &[Vec<f64>]) -> f64 {
    let own = &graph.nodes[node];
    let groups = own.member_of.iter().map(|group| (&graph.groups[*group].required_by, &lowest[*group]));
    let first_of_groups = groups.clone().map(|(edges, _)| edges[0].number).min().unwrap_or(usize::MAX);
    let weightier = own.needed_by.iter().find(|edge| edge.kind > Requisite::Require);
    let through_groups = groups.map(|(edges, lowest)| {
        lowest[edges.partition_point(|edge| weightier.is_none_or(|weightier| edge.number < weightier.number))]
    });
    let mut heaviest = None;
    let counted = own.needed_by.iter().filter(|edge| {
        heaviest = heaviest.max(Some(edge.kind)).max((edge.number > first_of_groups).then_some(Requisite::Require));
        heaviest == Some(edge.kind)
    });
    let direct = counted.map(|edge| positions[graph.nodes[edge.node].chunk].written.get());
    direct.chain(through_groups).fold(f64::INFINITY, f64::min)
}

/// For each group, the lowest order among none of its dependants, the first, the first two, and so on.
fn lowest_orders(graph: &Graph, positions: &[Position]) -> Vec<Vec<f64>> {
    let of_group = |group: &super::Group| {
        let mut lowest = vec![f64::INFINITY];
        for (at, edge) in group.required_by.iter().enumerate() {
            lowest.push(lowest[at].min(positions[graph.nodes[edge.node].chunk].written.get()));
        }
        lowest
    };
    graph.groups.iter().map(of_group).collect()
}

struct Ready<'a> {
    pulled: f64,
    own: f64,
    chunk: &'a Chunk,
    node: usize,
}

impl Ready<'_> {
    fn label(&self) -> impl Iterator<Item = u8> {
        let Chunk { module, name, function, .. } = self.chunk;
        module.bytes().chain(name.as_str().unwrap_or_default().bytes()).chain(function.bytes())
    }
}

impl Ord for Ready<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.pulled.total_cmp(&other.pulled))
            .then_with(|| self.own.total_cmp(&other.own))
            .then_with(|| self.label().cmp(other.label()))
            .then_with(|| (self.chunk.tag(), self.node).cmp(&(other.chunk.tag(), other.node)))
    }
}

impl PartialOrd for Ready<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ready<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.node == other.node
    }
}

impl Eq for Ready<'_> {}
