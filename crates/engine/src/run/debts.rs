//! Reactions that are owed. A state that watches or listens to another owes one from just before that one changes
//! until it has reacted, even if that takes until a later run.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};

use super::listen;
use crate::Program;

/// Remembers from one run to the next which states owe a reaction.
pub trait Ledger {
    fn has_debts(&self) -> bool;

    fn owes(&self, state: &str) -> bool;

    fn set_owes(&self, state: &str, owes: bool);
}

/// The chunk that reacts, and what makes it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Debtor {
    Watcher(usize),
    Listener(usize),
}

pub(super) struct Debts<'a> {
    program: &'a Program,
    ledger: &'a dyn Ledger,
    /// A preview reads the ledger, and does not write to it.
    is_real: bool,
    /// Who reacts to each chunk.
    debtors: HashMap<usize, Vec<Debtor>>,
    /// Left by earlier runs.
    inherited: HashSet<Debtor>,
    /// What may be in the ledger, and whether it is known to be.
    entered: RefCell<HashMap<Debtor, bool>>,
    /// Those for whom something really did change.
    due: HashSet<Debtor>,
}

impl<'a> Debts<'a> {
    pub fn new(program: &'a Program, ledger: &'a dyn Ledger, is_real: bool) -> Self {
        let (debtors, inherited, entered, due) = Default::default();
        Self { program, ledger, is_real, debtors, inherited, entered, due }
    }

    /// Finds who reacts to what, and what they owe already.
    pub fn open(&mut self, with_listeners: bool) {
        let Program { graph, steps, .. } = self.program;
        let watches = steps.iter().filter(|node| !graph.is_check(**node)).flat_map(|&node| {
            let watched = graph.nodes[node].needs.iter().filter(|edge| edge.kind.is_watch());
            watched.map(move |edge| (edge.node, Debtor::Watcher(node)))
        });
        let listens = if with_listeners { listen::pairs(self.program) } else { Vec::new() };
        for (cause, debtor) in watches.chain(listens.into_iter().map(|(cause, node)| (cause, Debtor::Listener(node)))) {
            self.debtors.entry(cause).or_default().push(debtor);
        }
        if !self.debtors.is_empty() && self.ledger.has_debts() {
            let all = self.debtors.values().flatten().copied();
            self.inherited = all.filter(|debtor| self.ledger.owes(&self.name(*debtor))).collect();
            self.entered = RefCell::new(self.inherited.iter().map(|debtor| (*debtor, true)).collect());
            self.due.clone_from(&self.inherited);
        }
    }

    fn name(&self, debtor: Debtor) -> String {
        match debtor {
            Debtor::Watcher(node) => format!("watch {}", self.program.chunks[node].tag()),
            Debtor::Listener(node) => format!("listen {}", self.program.chunks[node].tag()),
        }
    }

    fn of(&self, cause: usize) -> impl Iterator<Item = Debtor> {
        self.debtors.get(&cause).into_iter().flatten().copied().filter(|_| self.is_real)
    }

    pub fn is_inherited(&self, debtor: Debtor) -> bool {
        self.inherited.contains(&debtor)
    }

    /// A chunk is about to change something.
    pub fn expect(&self, cause: usize) {
        for debtor in self.of(cause) {
            if self.entered.borrow_mut().insert(debtor, true) != Some(true) {
                self.ledger.set_owes(&self.name(debtor), true);
            }
        }
    }

    /// A chunk runs in another process, which may write to the ledger.
    pub fn suspect(&self, cause: usize) {
        self.of(cause).for_each(|debtor| _ = self.entered.borrow_mut().entry(debtor).or_insert(false));
    }

    /// A chunk has changed something.
    pub fn incur(&mut self, cause: usize) {
        self.expect(cause);
        let debtors: Vec<_> = self.of(cause).collect();
        self.due.extend(debtors);
    }

    /// It has reacted, or its own conditions say that it should not.
    pub fn settle(&self, debtor: Debtor) {
        if self.is_real && self.entered.borrow_mut().remove(&debtor).is_some() {
            self.ledger.set_owes(&self.name(debtor), false);
        }
    }

    /// Takes back what was entered for changes that did not come.
    pub fn close(&self) {
        let idle: Vec<_> = self.entered.borrow().keys().copied().filter(|debtor| !self.due.contains(debtor)).collect();
        idle.into_iter().for_each(|debtor| self.settle(debtor));
    }
}
