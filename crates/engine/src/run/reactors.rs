//! What a run's record keeps of the states that react to its changes, so that an undo can replay them.

use std::cell::{OnceCell, RefCell};

use foldhash::{HashMap, HashSet};
use natron_api::keywords::REQUISITES;
use natron_data::{Dict, dict};

use super::pending::Pending;
use crate::requisite::Requisite;
use crate::{Program, listeners};

/// Describes each state that reacts to a run's changes, once.
#[derive(Default)]
pub(super) struct Describer {
    described: RefCell<HashSet<usize>>,
    /// Each node's place in the run.
    positions: OnceCell<HashMap<usize, usize>>,
    /// The nodes that each listener listens to.
    listened: OnceCell<HashMap<usize, Vec<usize>>>,
}

impl Describer {
    /// The states that react to a node, and those that react to them in turn, that have not been described yet.
    pub fn reacting_to(&self, cause: usize, program: &Program, pending: &Pending<'_>) -> Vec<Dict> {
        let mut descriptions = Vec::new();
        let mut causes = vec![cause];
        while let Some(cause) = causes.pop() {
            for &(_, node) in pending.reactions_to(cause) {
                if self.described.borrow_mut().insert(node) {
                    descriptions.extend(self.describe(node, program));
                    causes.push(node);
                }
            }
        }
        descriptions
    }

    fn describe(&self, node: usize, program: &Program) -> Option<Dict> {
        use Requisite::*;
        let needs = program.graph.needs(node);
        // It is there for a failure, and an undo is none.
        if needs.iter().any(|edge| matches!(edge.kind, OnFail | OnFailAny | OnFailAll)) {
            return None;
        }
        let identity = |node: usize| {
            let chunk = &program.chunks[node];
            dict! { "state" => &chunk.module, "__id__" => &chunk.id, "name" => &chunk.name, "fun" => &chunk.function }
        };
        let needed = |kinds: &[Requisite]| -> Vec<Dict> {
            needs.iter().filter(|edge| kinds.contains(&edge.kind)).map(|edge| identity(edge.node)).collect()
        };
        let listened = self.listened.get_or_init(|| {
            let mut listened = HashMap::<_, Vec<_>>::default();
            for (cause, listener) in listeners::pairs(program) {
                listened.entry(listener).or_default().push(cause);
            }
            listened
        });
        let positions = self.positions.get_or_init(|| program.steps.iter().copied().zip(0..).collect());
        let low = program.chunks[node].low.shallow_copy();
        for keyword in REQUISITES {
            low.remove(*keyword);
        }
        Some(dict! {
            "position" => positions.get(&node).copied(),
            "low" => low,
            "require" => needed(&[Require]),
            "watch" => needed(&[Watch, WatchAny]),
            "onchanges" => needed(&[OnChanges, OnChangesAny]),
            "listen" => listened.get(&node).into_iter().flatten().copied().map(identity).collect::<Vec<_>>(),
        })
    }
}
