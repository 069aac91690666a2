//! The requisite graph. The target of a `prereq` has a second node, where it is only inspected.

mod order;
mod whole_id;

use foldhash::{HashMap, HashSet};
use natron_data::{Code, Diagnostic, Report, Span, Str, Value, error};

use crate::requisite::{Index, Reference, Requisite};
use crate::{Catalog, Chunk};

pub(crate) use self::order::sort;

/// A `require` that means this many states is kept as a [`Group`].
const GROUP_SIZE: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    /// The node at the other end.
    pub node: usize,
    pub kind: Requisite,
    pub span: Span,
    /// Edges are numbered as they are made, which their order in a run depends on.
    pub number: usize,
}

/// The states that one `require` means, such as a whole SLS. Many states may require them all, and an edge for each pair
/// would take the product in time and memory.
#[derive(Debug)]
pub(crate) struct Group {
    pub members: Vec<usize>,
    required_by: Vec<Edge>,
}

#[derive(Debug, Default)]
pub(crate) struct Node {
    pub chunk: usize,
    /// This and the next leave out groups. [`Graph::needs`] has everything.
    pub own_needs: Vec<Edge>,
    pub needed_by: Vec<Edge>,
    /// The groups that it requires, each in place of an edge's node.
    pub groups: Vec<Edge>,
    member_of: Vec<usize>,
    /// The node where this one's chunk is inspected for a `prereq`.
    pub check: Option<usize>,
}

/// Node `n` applies chunk `n`. The check nodes come after those.
#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    pub groups: Vec<Group>,
    edges: HashSet<(usize, usize, Requisite)>,
    edge_count: usize,
}

/// What besides the chunks decides the edges.
pub(crate) struct Rules<'a> {
    pub through_includes: bool,
    pub disabled: &'a [String],
    /// Every SLS that was read. One may be required although it declares no states.
    pub sls_read: &'a [String],
    pub catalog: &'a dyn Catalog,
    /// The `_in` requisites have been applied.
    pub has_reversed: bool,
}

impl Graph {
    pub fn build(chunks: &[Chunk], rules: &Rules<'_>, report: &mut Report) -> Self {
        let nodes = (0..chunks.len()).map(|chunk| Node { chunk, ..Node::default() }).collect();
        let mut graph = Self { nodes, ..Self::default() };
        let mut groups = HashMap::<(Str, Str), usize>::default();
        let index = Index::new(chunks, rules.through_includes);
        for (node, chunk) in chunks.iter().enumerate() {
            for kind in Requisite::ALL {
                let Some(entry) = chunk.low.entry(kind.keyword()) else { continue };
                if rules.disabled.iter().any(|disabled| disabled == kind.keyword()) {
                    continue;
                }
                for reference in Reference::all(&entry.value, entry.span.or(chunk.span)) {
                    let key = (kind == Requisite::Require).then(|| (reference.kind.clone(), reference.target.to_str()));
                    if let Some(group) = key.as_ref().and_then(|key| groups.get(key)) {
                        graph.require_group(node, *group, reference.span);
                        continue;
                    }
                    let found = index.find(&reference);
                    if let Some(key) = key.filter(|_| found.len() >= GROUP_SIZE) {
                        let group = graph.add_group(found);
                        groups.insert(key, group);
                        graph.require_group(node, group, reference.span);
                        continue;
                    }
                    let is_empty_sls =
                        || &*reference.kind == "sls" && rules.sls_read.iter().any(|sls| reference.target == **sls);
                    if found.is_empty() && reference.target != Value::None && !is_empty_sls() {
                        report.push(index.not_found(chunk, kind.keyword(), &reference));
                    }
                    for other in found {
                        graph.add(node, kind, other, reference.span);
                    }
                }
            }
        }
        if rules.has_reversed {
            graph.reach_whole_ids(chunks, &index, rules);
        }
        graph
    }

    pub fn is_check(&self, node: usize) -> bool {
        self.nodes[node].chunk != node
    }

    /// All that a node waits for, in the order written.
    pub fn needs(&self, node: usize) -> Vec<Edge> {
        let Node { own_needs, groups, .. } = &self.nodes[node];
        let mut all = own_needs.clone();
        if !groups.is_empty() {
            for edge in groups {
                all.extend(self.groups[edge.node].members.iter().map(|member| Edge { node: *member, ..*edge }));
            }
            all.sort_by_key(|edge| edge.number);
            let mut seen = HashSet::default();
            all.retain(|edge| seen.insert((edge.node, edge.kind)));
        }
        all
    }

    fn add_group(&mut self, members: Vec<usize>) -> usize {
        for member in &members {
            self.nodes[*member].member_of.push(self.groups.len());
        }
        self.groups.push(Group { members, required_by: Vec::new() });
        self.groups.len() - 1
    }

    fn require_group(&mut self, node: usize, group: usize, span: Span) {
        for node in [node].into_iter().chain(self.nodes[node].check) {
            self.edge_count += 1;
            let edge = Edge { node: group, kind: Requisite::Require, span, number: self.edge_count };
            self.nodes[node].groups.push(edge);
            self.groups[group].required_by.push(Edge { node, ..edge });
        }
    }

    fn add(&mut self, node: usize, kind: Requisite, mut needed: usize, span: Span) {
        if kind == Requisite::Prereq {
            let check = self.check_node(needed);
            self.connect(needed, Requisite::Require, node, span);
            needed = check;
        }
        self.connect(node, kind, needed, span);
        if let Some(check) = self.nodes[node].check {
            self.connect(check, kind, needed, span);
        }
    }

    /// The check waits for what the state itself does, apart from the states that asked for the check.
    fn check_node(&mut self, node: usize) -> usize {
        if let Some(check) = self.nodes[node].check {
            return check;
        }
        let check = self.nodes.len();
        self.nodes.push(Node { chunk: node, ..Node::default() });
        self.nodes[node].check = Some(check);
        for edge in self.needs(node).into_iter().filter(|edge| edge.kind != Requisite::Prereq) {
            self.connect(check, edge.kind, edge.node, edge.span);
        }
        check
    }

    fn connect(&mut self, node: usize, kind: Requisite, needed: usize, span: Span) {
        if self.edges.insert((node, needed, kind)) {
            self.edge_count += 1;
            let edge = Edge { node: needed, kind, span, number: self.edge_count };
            self.nodes[node].own_needs.push(edge);
            self.nodes[needed].needed_by.push(Edge { node, ..edge });
        }
    }

    /// Each root after all that it needs, depth first. It ends on a cycle too.
    pub fn depth_first(&self, roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let (mut seen, mut order) = (vec![false; self.nodes.len()], Vec::new());
        let mut stack: Vec<_> = roots.into_iter().map(|root| (root, false)).collect();
        stack.reverse();
        while let Some((node, expanded)) = stack.pop() {
            if expanded {
                order.push(node);
            } else if !std::mem::replace(&mut seen[node], true) {
                stack.push((node, true));
                stack.extend(self.needs(node).iter().rev().map(|edge| (edge.node, false)));
            }
        }
        order
    }

    /// Reports the cycles among the nodes that could not be placed.
    pub fn report_cycles(&self, chunks: &[Chunk], placed: &[usize], report: &mut Report) {
        let mut stuck = vec![true; self.nodes.len()];
        for node in placed.iter() {
            stuck[*node] = false;
        }
        let mut visited = vec![false; self.nodes.len()];
        for start in (0..self.nodes.len()).filter(|node| stuck[*node]) {
            // A stuck node always needs another, so following those leads round a cycle.
            let (mut path, mut node) = (Vec::new(), start);
            while !std::mem::replace(&mut visited[node], true) {
                let Some(edge) = self.needs(node).into_iter().find(|edge| stuck[edge.node]) else { break };
                path.push((node, edge));
                node = edge.node;
            }
            if let Some(begin) = path.iter().position(|(step, _)| *step == node) {
                report.push(self.describe_cycle(chunks, &path[begin..]));
            }
        }
    }

    fn describe_cycle(&self, chunks: &[Chunk], cycle: &[(usize, Edge)]) -> Diagnostic {
        let label = |node: usize| {
            let chunk = &chunks[self.nodes[node].chunk];
            format!("{}: {}", chunk.module, chunk.id)
        };
        let steps: Vec<_> =
            cycle.iter().map(|(node, edge)| format!("[{}] -{}->", label(*node), edge.kind.keyword())).collect();
        let (first, edge) = cycle[0];
        let problem = error!("Recursive requisites were found: {} [{}]", steps.join(" "), label(first))
            .at(edge.span)
            .about(Code::Cycle)
            .hint("remove one of these requisites");
        cycle[1..]
            .iter()
            .fold(problem, |problem, (node, edge)| problem.note(format!("[{}] waits at", label(*node)), edge.span))
    }
}
