//! Draws requisites from left to right: an arrow leads to the state that waits.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::parts::{Tone, number};

/// A larger picture helps nobody, so it keeps to what failed or changed and what is nearest to that.
const MOST_NODES: usize = 80;
const WIDTH: usize = 208;
const HEIGHT: usize = 46;
const COLUMN: usize = WIDTH + 88;
const ROW: usize = HEIGHT + 16;
const LETTERS: usize = 25;

pub(crate) struct Node {
    pub id: String,
    pub function: String,
    pub tone: Tone,
    pub url: String,
}

/// The place of a state in the run, the place of one that waits for it, and the requisite.
pub(crate) type Edge = (usize, usize, &'static str);

fn chosen(nodes: &[Node], edges: &[Edge]) -> (BTreeSet<usize>, usize) {
    let tied = BTreeSet::from_iter(edges.iter().flat_map(|(from, to, _)| [*from, *to]));
    let mut gravity = Vec::from_iter(nodes.iter().map(|node| (node.tone, false)));
    for (one, other) in edges.iter().flat_map(|(from, to, _)| [(*from, *to), (*to, *from)]) {
        gravity[one] = gravity[one].min((nodes[other].tone, true));
    }
    let mut all = Vec::from_iter(tied);
    all.sort_by_key(|place| gravity[*place]);
    (all.iter().copied().take(MOST_NODES).collect(), all.len())
}

/// The column and the row of each. A state is to the right of those that ran before it and that it waits for.
fn places(chosen: &BTreeSet<usize>, edges: &[Edge]) -> BTreeMap<usize, (usize, usize)> {
    let (mut places, mut taken) = (BTreeMap::<usize, (usize, usize)>::new(), BTreeSet::new());
    for node in chosen {
        let earlier =
            Vec::from_iter(edges.iter().filter(|edge| edge.1 == *node).filter_map(|edge| places.get(&edge.0)));
        let column = earlier.iter().map(|(column, _)| column + 1).max().unwrap_or(0);
        // One that waits for nothing starts below all so far, so that its arrows cross no other state.
        let below = taken.iter().map(|(_, row)| row + 1).max().unwrap_or(0);
        let wished = earlier.iter().filter(|(own, _)| own + 1 == column).map(|(_, row)| *row).min().unwrap_or(below);
        let row = (wished..).find(|row| !taken.contains(&(column, *row))).unwrap_or(wished);
        taken.insert((column, row));
        places.insert(*node, (column, row));
    }
    places
}

/// The end of a path tells more than its start.
fn shortened(id: &str) -> String {
    match id.chars().count().checked_sub(LETTERS + 1) {
        None => id.to_owned(),
        Some(over) if id.starts_with('/') => format!("…{}", String::from_iter(id.chars().skip(over + 2))),
        Some(_) => format!("{id:.0$}…", LETTERS - 1),
    }
}

pub(crate) fn draw(nodes: &[Node], edges: &[Edge]) -> Markup {
    let (chosen, all) = chosen(nodes, edges);
    let edges =
        Vec::from_iter(edges.iter().copied().filter(|edge| chosen.contains(&edge.0) && chosen.contains(&edge.1)));
    let places = places(&chosen, &edges);
    let corner = |node: &usize| (places[node].0 * COLUMN + 4, places[node].1 * ROW + 4);
    let (width, height) = chosen.iter().map(corner).fold((0, 0), |(x, y), own| (x.max(own.0), y.max(own.1)));
    html! {
        div.graph {
            svg width=(width + WIDTH + 4) height=(height + HEIGHT + 4) role="group" aria-label="The requisite graph" {
                defs {
                    marker #arrow viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto" {
                        path d="M0 0L8 4L0 8z" {}
                    }
                }
                @for (from, to, requisite) in &edges {
                    @let ((x, y), (end_x, end_y)) = (corner(from), corner(to));
                    @let (x, y, end_y) = (x + WIDTH, y + HEIGHT / 2, end_y + HEIGHT / 2);
                    @let (straight, bend) = (end_x.saturating_sub(88).max(x), end_x.saturating_sub(44));
                    path.edge.reacts[!requisite.starts_with("require")] marker-end="url(#arrow)"
                        d=(format!("M{x} {y}H{straight}C{bend} {y} {bend} {end_y} {end_x} {end_y}")) {
                        title { (requisite) }
                    }
                    @if !requisite.starts_with("require") {
                        text.requisite x=(bend) y=((y + end_y) / 2 - 5) { (requisite) }
                    }
                }
                @for place in &chosen {
                    @let (node, (x, y)) = (&nodes[*place], corner(place));
                    a.node.(node.tone.class()) href=(node.url) {
                        title { (node.id) " (" (node.function) ")" }
                        rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="7" {}
                        svg x=(x + 9) y=(y + 8) width="14" height="14" { (node.tone.icon()) }
                        text x=(x + 30) y=(y + 19) { (shortened(&node.id)) }
                        text.function x=(x + 30) y=(y + 36) { (shortened(&node.function)) }
                    }
                }
            }
        }
        p.foot {
            "An arrow leads to the state that waits. A solid one is a " code { "require" } "."
            @if all > chosen.len() {
                " Of the " (number(all)) " states with requisites, these are the nearest to a failure or a change."
            }
        }
    }
}
