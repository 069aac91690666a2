//! From declarations, as `state.show_highstate` shows them, to a [`Program`].
//!
//! The passes are `declare`, `extend`, `exclude`, `reverse`, `expand` and `lint`. Each records its errors and goes
//! on, so that one run shows them all.

mod audit;
mod declare;
mod exclude;
mod expand;
mod extend;
mod lint;
mod misspelling;
mod reverse;

use natron_api::Schema;
use natron_data::{Diagnostic, Dict, Report, Value, warning};

pub use self::audit::Dependency;
use self::declare::High;
pub(crate) use self::lint::strangers;
use crate::Chunk;
use crate::graph::{self, Graph, Rules};
use crate::requisite::Requisite;

/// What the compiler needs to know of the state functions.
pub trait Catalog {
    fn schema(&self, module: &str, function: &str) -> Option<Schema>;

    /// Every `module.function`, for suggestions.
    fn state_names(&self) -> Vec<String>;

    /// Whether `watch` means more to the module than `require` does.
    fn reacts_to_watch(&self, module: &str) -> bool;

    /// Why a function is missing, if more can be said than that it is.
    fn why_missing(&self, _module: &str, _function: &str) -> Option<Diagnostic> {
        None
    }
}

/// Which passes run. Salt's functions differ in this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Passes {
    #[default]
    All,
    /// No `extend` or `exclude`, as in `state.sls_id`.
    WithoutExtend,
    /// Nor `use` and the `_in` requisites, as in `state.show_low_sls`.
    AsWritten,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct CompileOptions<'a> {
    pub passes: Passes,
    /// The option `disabled_requisites`.
    pub disabled_requisites: &'a [String],
    /// Every SLS that was read, with states in it or not.
    pub sls_read: &'a [String],
}

/// States in the order that they run.
#[derive(Debug)]
pub struct Program {
    pub(crate) chunks: Vec<Chunk>,
    pub(crate) graph: Graph,
    /// Nodes of the graph.
    pub(crate) steps: Vec<usize>,
}

/// Reports what is wrong with the form of the declarations, and looks no further.
pub fn check_shape(high: &Dict, report: &mut Report) {
    High::read(high, report).require_functions(report);
}

/// The program is fit to run only if the report has no errors.
pub fn compile(rendered: Dict, catalog: &dyn Catalog, options: &CompileOptions<'_>, report: &mut Report) -> Program {
    let mut high = High::read(&rendered, report);
    // It is as large as the program, which can now take its memory.
    drop(rendered);
    if options.passes == Passes::All {
        extend::apply(&mut high, report);
        exclude::mark(&mut high);
    } else if let (Passes::WithoutExtend, Some(extension)) = (options.passes, high.extensions.first()) {
        report.push(warning!("`state.sls_id` does not apply `extend`").at(extension.span).hint("use `state.sls`"));
    }
    high.require_functions(report);
    if options.passes != Passes::AsWritten {
        reverse::apply(&mut high, options.disabled_requisites, report);
    }
    Program::new(expand::chunks(high, catalog, report), catalog, options, report)
}

impl Program {
    /// Checks and orders chunks.
    pub fn new(
        mut chunks: Vec<Chunk>,
        catalog: &dyn Catalog,
        options: &CompileOptions<'_>,
        report: &mut Report,
    ) -> Self {
        lint::arguments(&mut chunks, catalog, report);
        let rules = |through_includes| Rules {
            through_includes,
            disabled: options.disabled_requisites,
            sls_read: options.sls_read,
            catalog,
            has_reversed: options.passes != Passes::AsWritten,
        };
        let mut graph = Graph::build(&chunks, &rules(true), report);
        let mut steps = graph::sort(&graph, &chunks, false);
        if steps.len() < graph.nodes.len() {
            // To Salt 3006 an SLS does not stand for its includes, so it may see no cycle here.
            graph = Graph::build(&chunks, &rules(false), &mut Report::default());
            steps = graph::sort(&graph, &chunks, true);
            graph.report_cycles(&chunks, &steps, report);
        }
        Self { chunks, graph, steps }
    }

    /// Chunks that the caller runs one by one.
    pub(crate) fn unordered(chunks: Vec<Chunk>) -> Self {
        Self { chunks, graph: Graph::default(), steps: Vec::new() }
    }

    /// Keeps only the states of one ID and what they need. Returns whether there are any.
    pub fn narrow_to(&mut self, id: &str) -> bool {
        let chosen = |node: &usize| self.chunks.get(*node).is_some_and(|chunk| *chunk.id == *id);
        self.steps = self.graph.depth_first(self.steps.iter().copied().filter(chosen));
        !self.steps.is_empty()
    }

    /// The chunks in order. The target of a `prereq` comes twice: when it is inspected and when it is applied.
    pub fn chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.steps.iter().map(|node| &self.chunks[self.graph.nodes[*node].chunk])
    }

    /// What `state.show_lowstate` shows.
    pub fn lowstate(&self) -> Vec<Value> {
        let low = |node: &usize| {
            let index = self.graph.nodes[*node].chunk;
            let (low, node) = (self.chunks[index].low.shallow_copy(), &self.graph.nodes[index]);
            if node.own_needs.iter().any(|edge| edge.kind == Requisite::Prereq) {
                low.insert("__prerequiring__", true);
            }
            if node.check.is_some() {
                low.insert("__prereq__", true);
            }
            low.into()
        };
        self.steps.iter().map(low).collect()
    }

    /// The requisite graph in Graphviz's language.
    pub fn to_dot(&self) -> String {
        let quoted =
            |text: String| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
        let chunk = |node: usize| &self.chunks[self.graph.nodes[node].chunk];
        let key = |node| quoted(chunk(node).tag() + if self.graph.is_check(node) { "_|-__prereq_test__" } else { "" });
        let mut lines = vec!["digraph G {".to_owned()];
        for node in 0..self.graph.nodes.len() {
            let Chunk { module, function, id, name, .. } = chunk(node);
            let name = if *name == **id { String::new() } else { format!("\n({name})") };
            lines.push(format!("  {} [label={}];", key(node), quoted(format!("{module}.{function}\n{id}{name}"))));
        }
        let of_node = |node| self.graph.needs(node).into_iter().map(move |edge| (node, edge));
        let mut edges = Vec::from_iter((0..self.graph.nodes.len()).flat_map(of_node));
        edges.sort_by_key(|(_, edge)| (edge.node, edge.number));
        for (node, edge) in edges {
            lines.push(format!("  {} -> {} [label=\"{}\"];", key(edge.node), key(node), edge.kind.keyword()));
        }
        lines.join("\n") + "\n}"
    }
}
