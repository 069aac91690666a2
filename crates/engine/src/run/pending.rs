//! Reactions that are owed. A state that reacts to another owes that from just before the other changes until it has
//! reacted, even if that takes until a later run.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};

use crate::requisite::Requisite;
use crate::{Chunk, Program, listeners};

/// Remembers from one run to the next which reactions are owed, each by its name.
pub trait PendingStore {
    fn has_pending(&self) -> bool;

    fn is_pending(&self, name: &str) -> bool;

    fn set_pending(&self, name: &str, is_pending: bool);

    /// Has what is pending reach the disk before anything that the running state changes.
    fn sync_pending(&self);
}

/// The requisite that makes a state react.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Trigger {
    Watch,
    OnChanges,
    Listen,
}

impl Trigger {
    pub fn of(requisite: Requisite) -> Option<Self> {
        match requisite {
            Requisite::Watch | Requisite::WatchAny => Some(Self::Watch),
            Requisite::OnChanges | Requisite::OnChangesAny => Some(Self::OnChanges),
            _ => None,
        }
    }

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Watch => "watch",
            Self::OnChanges => "onchanges",
            Self::Listen => "listen",
        }
    }

    /// What a state's reaction is called in the store.
    pub fn name_for(self, chunk: &Chunk) -> String {
        format!("{} {}", self.keyword(), chunk.tag())
    }
}

/// The name under which whatever reacts to a state is owed, where it is not known what does.
pub fn pending_change(id: &str, function: &str) -> String {
    format!("changed {function} {id}")
}

/// A node's reaction.
pub(super) type Reaction = (Trigger, usize);

pub(super) struct Pending<'a> {
    program: &'a Program,
    store: &'a dyn PendingStore,
    /// A preview reads the store, and does not write to it.
    is_real: bool,
    /// The reactions to each node.
    reactions: HashMap<usize, Vec<Reaction>>,
    /// Left by earlier runs.
    inherited: HashSet<Reaction>,
    /// What may be in the store, and whether it is known to be.
    entered: RefCell<HashMap<Reaction, bool>>,
    /// Those for which something really did change.
    due: RefCell<HashSet<Reaction>>,
}

impl<'a> Pending<'a> {
    pub fn new(program: &'a Program, store: &'a dyn PendingStore, is_real: bool) -> Self {
        Self {
            program,
            store,
            is_real,
            reactions: HashMap::default(),
            inherited: HashSet::default(),
            entered: RefCell::default(),
            due: RefCell::default(),
        }
    }

    /// Finds what reacts to what, and what is owed already.
    pub fn open(&mut self, with_listeners: bool) {
        let Program { graph, steps, .. } = self.program;
        for &node in steps.iter().filter(|node| !graph.is_check(**node)) {
            for edge in &graph.nodes[node].own_needs {
                if let Some(trigger) = Trigger::of(edge.kind) {
                    self.reactions.entry(edge.node).or_default().push((trigger, node));
                }
            }
        }
        if with_listeners {
            for (cause, node) in listeners::pairs(self.program) {
                self.reactions.entry(cause).or_default().push((Trigger::Listen, node));
            }
        }
        if !self.reactions.is_empty() && self.store.has_pending() {
            self.inherit();
        }
    }

    fn inherit(&mut self) {
        let all: HashSet<Reaction> = self.reactions.values().flatten().copied().collect();
        self.inherited = all.into_iter().filter(|reaction| self.store.is_pending(&self.name(*reaction))).collect();
        self.entered = RefCell::new(self.inherited.iter().map(|reaction| (*reaction, true)).collect());
        let mut changes = Vec::new();
        for (cause, reactions) in &self.reactions {
            let chunk = &self.program.chunks[*cause];
            let change = pending_change(&chunk.id, &chunk.full_function());
            if self.store.is_pending(&change) {
                self.inherited.extend(reactions);
                self.expect(*cause);
                changes.push(change);
            }
        }
        for change in changes.iter().filter(|_| self.is_real) {
            self.store.set_pending(change, false);
        }
        self.due.get_mut().clone_from(&self.inherited);
    }

    fn name(&self, (trigger, node): Reaction) -> String {
        trigger.name_for(&self.program.chunks[node])
    }

    /// The reactions that a change by this node makes owed. A preview has none.
    pub fn reactions_to(&self, cause: usize) -> &[Reaction] {
        self.reactions.get(&cause).filter(|_| self.is_real).map_or(&[], Vec::as_slice)
    }

    pub fn is_inherited(&self, reaction: Reaction) -> bool {
        self.inherited.contains(&reaction)
    }

    /// A node is about to change something.
    pub fn expect(&self, cause: usize) {
        self.enter(self.reactions_to(cause));
        if !self.reactions_to(cause).is_empty() {
            self.store.sync_pending();
        }
    }

    fn enter(&self, reactions: &[Reaction]) {
        for reaction in reactions {
            if self.entered.borrow_mut().insert(*reaction, true) != Some(true) {
                self.store.set_pending(&self.name(*reaction), true);
            }
        }
    }

    /// A node runs in another process, which may write to the store.
    pub fn suspect(&self, cause: usize) {
        for reaction in self.reactions_to(cause) {
            self.entered.borrow_mut().entry(*reaction).or_insert(false);
        }
    }

    /// A node has changed something. One that failed as well triggers no `onchanges`.
    pub fn incur(&self, cause: usize, has_failed: bool) {
        let mut reactions = self.reactions_to(cause).to_vec();
        reactions.retain(|(trigger, _)| !has_failed || *trigger != Trigger::OnChanges);
        self.enter(&reactions);
        self.due.borrow_mut().extend(reactions);
    }

    /// The node has reacted, or its own conditions say that it should not.
    pub fn settle(&self, reaction: Reaction) {
        if self.is_real && self.entered.borrow_mut().remove(&reaction).is_some() {
            self.store.set_pending(&self.name(reaction), false);
        }
    }

    /// Takes back what was entered for changes that did not come.
    pub fn close(&self) {
        let entered: Vec<_> = self.entered.borrow().keys().copied().collect();
        for reaction in entered.into_iter().filter(|reaction| !self.due.borrow().contains(reaction)) {
            self.settle(reaction);
        }
    }
}
