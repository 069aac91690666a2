//! The reactions that an undo makes. The tree may have changed since the run, or be out of reach, so the run's record
//! keeps each state that reacts to its changes.

use std::collections::BTreeSet;

use foldhash::HashSet;
use natron_api::Outcome;
use natron_data::{Dict, Span, Value};

use super::call::Caller;
use super::pending::Trigger;
use super::record::Record;
use super::{Executor, RunOptions};
use crate::{Chunk, Program};

/// A state as the run described it.
struct Reactor {
    chunk: Chunk,
    description: Dict,
}

impl Reactor {
    fn targets(&self, keyword: &str) -> Vec<Chunk> {
        let targets = self.description.get(keyword).and_then(|targets| targets.to_vec()).unwrap_or_default();
        targets.iter().filter_map(Value::as_dict).map(|low| Chunk::from_low(low.clone(), Span::default())).collect()
    }

    fn targets_among(&self, keyword: &str, tags: &BTreeSet<String>) -> Vec<Dict> {
        self.targets(keyword).into_iter().filter(|target| tags.contains(&target.tag())).map(|it| it.low).collect()
    }

    /// Which of `watch` and `onchanges` make it react to these changes.
    fn triggers(&self, changed: &BTreeSet<String>) -> Vec<Trigger> {
        let is_triggered = |trigger: &Trigger| !self.targets_among(trigger.keyword(), changed).is_empty();
        if !self.targets("onchanges").is_empty() && !is_triggered(&Trigger::OnChanges) {
            return Vec::new();
        }
        [Trigger::Watch, Trigger::OnChanges].into_iter().filter(is_triggered).collect()
    }

    fn listens_to(&self, changed: &BTreeSet<String>) -> bool {
        !self.targets_among("listen", changed).is_empty()
    }

    /// Why running it now could bring back what was undone, or use other pillar than the run had.
    fn obstacle(&self) -> Option<&'static str> {
        let Chunk { module, name, low, .. } = &self.chunk;
        let applies_states = |function: &Value| function.to_str().starts_with("state.");
        if &**module == "module" && (applies_states(name) || low.keys().iter().any(applies_states)) {
            Some("it applies states")
        } else if &**module == "file" {
            Some("it manages a file as the undone run's tree had it")
        } else if low.flag("template") {
            Some("it renders a template")
        } else {
            None
        }
    }
}

/// The reactions that an undo calls for.
pub struct Replay {
    /// In the order of the run.
    reactors: Vec<Reactor>,
    /// The tags of the states whose changes the undo takes back.
    restored: BTreeSet<String>,
}

/// What came of one reaction.
pub struct Reacted {
    pub id: String,
    pub function: String,
    /// Why it could not be made. It then stays owed.
    pub failure: Option<String>,
}

impl Replay {
    /// `descriptions` are what the run gave to [`Executor::changing`]. A state in `rewound` only wrote files, and the
    /// undo takes those back too, so running it would redo the change.
    pub fn new(mut descriptions: Vec<Dict>, restored: BTreeSet<String>, rewound: &BTreeSet<String>) -> Self {
        descriptions.sort_by_key(|description| description.get("position").and_then(|position| position.as_int()));
        let mut seen = HashSet::default();
        let mut reactors = Vec::new();
        for description in descriptions {
            let Some(low) = description.get_dict("low") else { continue };
            let chunk = Chunk::from_low(low, Span::default());
            if !rewound.contains(&chunk.tag()) && seen.insert(chunk.tag()) {
                reactors.push(Reactor { chunk, description });
            }
        }
        Self { reactors, restored }
    }

    /// Every reaction that may follow, if each one changes something.
    fn possible(&self) -> Vec<(Trigger, &Reactor)> {
        let mut changed = self.restored.clone();
        let mut possible = Vec::new();
        for reactor in &self.reactors {
            for trigger in reactor.triggers(&changed) {
                changed.insert(reactor.chunk.tag());
                possible.push((trigger, reactor));
            }
        }
        let listeners = self.reactors.iter().filter(|reactor| reactor.listens_to(&changed));
        possible.extend(listeners.map(|reactor| (Trigger::Listen, reactor)));
        possible
    }

    /// What [`Replay::run`] would do.
    pub fn predict(&self) -> Vec<Reacted> {
        let mut possible = self.possible();
        possible.dedup_by_key(|(trigger, reactor)| (*trigger == Trigger::Listen, reactor.chunk.tag()));
        possible.iter().map(|(_, reactor)| Reacted::of(&reactor.chunk, reactor.obstacle().map(postponed))).collect()
    }

    /// Notes each reaction as owed, calls `restore`, and then makes the reactions.
    pub fn run<T>(&self, executor: &dyn Executor, restore: impl FnOnce() -> T) -> (T, Vec<Reacted>) {
        // What was owed before the undo stays so, unless it is made here.
        let mut entered = BTreeSet::new();
        for (trigger, reactor) in self.possible() {
            let name = trigger.name_for(&reactor.chunk);
            if !executor.is_pending(&name) {
                executor.set_pending(&name, true);
                entered.insert(name);
            }
        }
        if executor.has_pending() {
            executor.sync_pending();
        }
        let restored = restore();
        let program = Program::unordered(self.reactors.iter().map(|reactor| reactor.chunk.clone()).collect());
        let options = RunOptions::default();
        let mut progress = Progress {
            caller: Caller::new(&program, executor, &options),
            changed: self.restored.clone(),
            failed: BTreeSet::new(),
            uncalled: entered,
            reacted: Vec::new(),
        };
        for reactor in &self.reactors {
            progress.react(reactor, &reactor.triggers(&progress.changed));
        }
        let changed = progress.changed.clone();
        for reactor in self.reactors.iter().filter(|reactor| reactor.listens_to(&changed)) {
            progress.react(reactor, &[Trigger::Listen]);
        }
        for name in &progress.uncalled {
            executor.set_pending(name, false);
        }
        (restored, progress.reacted)
    }
}

fn postponed(obstacle: &str) -> String {
    format!("It is left to the next run, because {obstacle}")
}

impl Reacted {
    fn of(chunk: &Chunk, failure: Option<String>) -> Self {
        Self { id: chunk.id.to_string(), function: chunk.full_function(), failure }
    }
}

/// A replay under way.
struct Progress<'a> {
    caller: Caller<'a>,
    /// The tags of the states that have changed, and of those that could not react.
    changed: BTreeSet<String>,
    failed: BTreeSet<String>,
    /// The reactions that were noted as owed, and that nothing has called for yet.
    uncalled: BTreeSet<String>,
    reacted: Vec<Reacted>,
}

impl Progress<'_> {
    fn react(&mut self, reactor: &Reactor, triggers: &[Trigger]) {
        let chunk = &reactor.chunk;
        // A module that cannot react never will.
        let can_react = || self.caller.executor.reacts_to_watch(&chunk.module);
        if triggers.is_empty() || (triggers == [Trigger::Listen] && !can_react() && self.is_known(chunk)) {
            return;
        }
        let record = self.call(reactor, triggers);
        for trigger in triggers {
            let name = trigger.name_for(chunk);
            self.uncalled.remove(&name);
            if !record.failed() {
                self.caller.executor.set_pending(&name, false);
            }
        }
        if record.failed() {
            self.failed.insert(chunk.tag());
        } else if record.changed() {
            self.changed.insert(chunk.tag());
        }
        let comment = if chunk.options.no_log { "It failed".into() } else { record.outcome.comment.clone() };
        self.reacted.push(Reacted::of(chunk, record.failed().then_some(comment)));
    }

    fn is_known(&self, chunk: &Chunk) -> bool {
        self.caller.executor.schema(&chunk.module, &chunk.function).is_some()
    }

    fn call(&self, reactor: &Reactor, triggers: &[Trigger]) -> Record {
        let refuse = |comment: String| self.caller.refusal(Outcome::failed(comment, Dict::new()));
        if let Some(obstacle) = reactor.obstacle() {
            return refuse(postponed(obstacle));
        }
        let mut needed = ["require", "watch"].iter().flat_map(|keyword| reactor.targets(keyword));
        if let Some(blocker) = needed.find(|needed| self.failed.contains(&needed.tag())) {
            return refuse(format!("One or more requisite failed: {}", blocker.id));
        }
        let watched = reactor.targets_among("watch", &self.changed);
        if triggers.contains(&Trigger::OnChanges) {
            self.caller.apply(&reactor.chunk, triggers.contains(&Trigger::Watch).then_some(watched))
        } else {
            self.caller.react(&reactor.chunk, &watched)
        }
    }
}
