//! Walks a program: decides for each state whether its requisites let it run, and gathers the results.

mod aggregate;
mod call;
mod guard;
mod listen;
mod pending;
mod reactors;
mod record;
mod replay;
mod retry;
mod slot;
mod verdict;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use crate::graph::Edge;
use natron_api::{Args, CurrentState, Inspection, Outcome, Progress};
use natron_data::secrets::Redactor;
use natron_data::{Diagnostic, Dict, Result, Value, glob};

use self::call::Caller;
pub(crate) use self::guard::Condition;
use self::pending::Trigger;
pub use self::pending::{PendingStore, pending_change};
use self::record::Record;
pub use self::record::succeeded;
pub use self::replay::{Reacted, Replay};
pub(crate) use self::slot::has_slot;
use self::verdict::Verdict;
use crate::requisite::Requisite;
use crate::{Catalog, Chunk, Program};

/// What the engine needs of the world in order to run states.
pub trait Executor: Catalog + PendingStore {
    /// Runs `body` as that state, under its `umask`, and returns the warnings that it gave.
    fn within(&self, state: CurrentState, umask: Option<u32>, body: &mut dyn FnMut()) -> Vec<Diagnostic>;

    fn inspect(&self, module: &str, function: &str, args: &Dict) -> Result<Inspection<'_>>;

    /// The state's `name`, as its result gives it.
    fn shown(&self, chunk: &Chunk, name: Value) -> Value;

    /// Calls an execution function on the real machine, even in a preview. Returns its value and its status.
    fn ask(&self, function: &str, args: Args) -> Result<(Value, i32)>;

    /// Whether a path exists on the real machine.
    fn exists(&self, path: &str) -> bool;

    /// Calls `body` with the path of an empty directory, if one can be made.
    fn with_empty_directory(&self, body: &mut dyn FnMut(&str));

    /// In a preview: why the machine may differ from what the overlay shows.
    fn doubts(&self) -> Option<String>;

    /// In a preview: a guess that anything has relied on since this was last asked.
    fn take_assumption(&self) -> Option<String>;

    /// Is told why the running state's prediction is uncertain.
    fn doubted(&self, reason: &str);

    /// Starts `work` in a process of its own.
    fn spawn(&self, work: &dyn Fn() -> Dict) -> Result<Box<dyn Child>>;

    /// Waits while the run is paused at this state. False if the run is to stop here.
    fn may_start(&self, chunk: &Chunk) -> bool;

    /// Called before each state.
    fn starting(&self, progress: &Progress<'_>);

    /// Called before a state makes its changes, with what a [`Replay`] needs of the states that react to it.
    fn changing(&self, chunk: &Chunk, reactors: &[Dict]);

    /// Called after that, with whether it reported any.
    fn changed(&self, any: bool);

    /// Goes up whenever a state may have changed something, whatever it then reports.
    fn change_count(&self) -> u64;

    /// Called after a state's function has run.
    fn finished(&self, chunk: &Chunk);

    /// Called before a state is tried again. What was known of the machine may have changed meanwhile.
    fn retrying(&self) {}

    /// Is told each result that has to be announced, as soon as it is known. `total` is the number of states.
    fn announce(&self, chunk: &Chunk, result: Dict, total: usize);

    /// Masks the job's pillar.
    fn redactor(&self) -> Redactor;

    /// The local time of day, as `HH:MM:SS.ffffff`.
    fn time_of_day(&self) -> String;
}

/// A parallel state that has been started.
pub trait Child {
    fn has_ended(&mut self) -> bool;

    fn wait(self: Box<Self>) -> Result<Dict>;
}

#[derive(Clone, Default)]
pub struct RunOptions {
    pub test: bool,
    /// Call no state function at all.
    pub mock: bool,
    pub failhard: bool,
    /// Announce every state, and not only those with `fire_event`.
    pub state_events: bool,
    /// States may not choose their own `saltenv`.
    pub lock_saltenv: bool,
    /// The option `state_aggregate`: true, or a list of modules.
    pub aggregate: Value,
    pub max_parallel: Option<usize>,
    /// Globs of the state functions that `state.disable` has switched off.
    pub disabled: Vec<String>,
    /// From `global_state_conditions`: a module, a function or `*`, and whether this minion meets its condition.
    pub conditions: Vec<(String, bool)>,
    pub only: Option<Subset>,
}

/// Part of a program, by the tags of its states. The rest count as done, and have no results.
#[derive(Clone)]
pub struct Subset {
    pub has_state: Rc<dyn Fn(&str) -> bool>,
    /// These run only to react. A reaction of any other stays owed.
    pub reactors: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// Only find out whether it would change anything, for a `prereq`.
    Inspect,
    Preview,
    Apply,
}

pub struct Runner<'a> {
    program: &'a Program,
    caller: Caller<'a>,
    /// What came of each node.
    records: Vec<Option<Record>>,
    /// The chunks that have been reached, in order.
    reached: Vec<usize>,
    children: Vec<(usize, Box<dyn Child>)>,
    /// Parallel states that wait for other parallel states, while the run goes on.
    deferred: Vec<usize>,
    /// The states whose work has been done together with an earlier one's.
    aggregated: Vec<usize>,
    /// For each group, how many of its first members are known to have succeeded.
    succeeded: RefCell<Vec<usize>>,
    stopped: bool,
}

impl<'a> Runner<'a> {
    pub fn new(program: &'a Program, executor: &'a dyn Executor, options: &'a RunOptions) -> Self {
        Self {
            program,
            caller: Caller::new(program, executor, options),
            records: vec![None; program.graph.nodes.len()],
            reached: Vec::new(),
            children: Vec::new(),
            deferred: Vec::new(),
            aggregated: Vec::new(),
            succeeded: RefCell::new(vec![0; program.graph.groups.len()]),
            stopped: false,
        }
    }

    /// Runs the states, and then their listeners if `listen` is set. Returns each one's result by its tag.
    pub fn run(mut self, listen: bool) -> Dict {
        let total = self.program.steps.len();
        if !self.caller.options.mock {
            self.caller.pending.open(listen);
        }
        for (done, &node) in self.program.steps.iter().enumerate() {
            self.advance_parallel();
            self.caller.executor.starting(&Progress { done, total, label: &self.chunk(node).id });
            if self.is_parallel(node) && self.is_waiting(node) {
                self.deferred.push(node);
                continue;
            }
            self.wait_while(|runner| runner.is_waiting(node));
            self.step(node);
        }
        self.wait_while(|runner| !runner.children.is_empty() || !runner.deferred.is_empty());
        let mut reactions = if listen { listen::react(&self) } else { Vec::new() };
        if !self.stopped {
            reactions.extend(listen::add_beacons(&self));
        }
        self.caller.pending.close();
        let states =
            self.reached.iter().filter_map(|node| Some((&self.program.chunks[*node], self.records[*node].as_ref()?)));
        let all = states.chain(reactions.iter().map(|(chunk, record)| (chunk, record)));
        all.enumerate().map(|(number, (chunk, record))| (chunk.tag(), record.report(chunk, number))).collect()
    }

    fn chunk(&self, node: usize) -> &'a Chunk {
        &self.program.chunks[self.program.graph.nodes[node].chunk]
    }

    fn is_parallel(&self, node: usize) -> bool {
        !self.program.graph.is_check(node) && self.chunk(node).options.parallel
    }

    /// Whether a node needs a parallel state that has not ended, or needs room to start as one.
    fn is_waiting(&self, node: usize) -> bool {
        let is_full = self.caller.options.max_parallel.is_some_and(|most| self.children.len() >= most);
        let is_unfinished =
            |other| self.deferred.contains(&other) || self.children.iter().any(|(own, _)| *own == other);
        (is_full && self.is_parallel(node)) || self.open_needs(node).iter().any(|edge| is_unfinished(edge.node))
    }

    /// What a node needs. Its groups are left out if all in them have succeeded, as they then decide nothing.
    fn open_needs(&self, node: usize) -> Cow<'a, [Edge]> {
        let (graph, mut succeeded) = (&self.program.graph, self.succeeded.borrow_mut());
        let has_succeeded = |member: &&usize| self.records[**member].as_ref().is_some_and(|record| !record.failed());
        let is_met = |edge: &Edge| {
            let (members, known) = (&graph.groups[edge.node].members, &mut succeeded[edge.node]);
            *known += members[*known..].iter().take_while(has_succeeded).count();
            *known == members.len()
        };
        let own = &graph.nodes[node];
        if own.groups.iter().all(is_met) { Cow::Borrowed(&own.own_needs) } else { graph.needs(node).into() }
    }

    fn wait_while(&mut self, condition: impl Fn(&Self) -> bool) {
        while condition(self) {
            std::thread::sleep(std::time::Duration::from_millis(2));
            self.advance_parallel();
        }
    }

    /// Collects the parallel states that have ended, and starts those that were waiting for them.
    fn advance_parallel(&mut self) {
        let ended: Vec<_> = self.children.extract_if(.., |(_, child)| child.has_ended()).collect();
        for (node, child) in ended {
            let record = child.wait().map(|fields| Record::unpack(&fields));
            if record.is_err() {
                self.caller.pending.incur(node, true);
            }
            self.finish(node, record.unwrap_or_else(|problem| self.caller.refusal(problem.into())));
        }
        while let Some(ready) = self.deferred.iter().position(|node| !self.is_waiting(*node)) {
            let node = self.deferred.remove(ready);
            self.step(node);
        }
    }

    fn step(&mut self, node: usize) {
        let (index, chunk) = (self.program.graph.nodes[node].chunk, self.chunk(node));
        if !self.stopped && !self.program.graph.is_check(node) {
            self.stopped = !self.caller.executor.may_start(chunk);
        }
        // A `prereq` check may have found already that the state will not run.
        if self.stopped || self.records[index].is_some() {
            return;
        }
        let verdict = self.disabled(chunk).map_or_else(|| self.verdict(node), Verdict::Skip);
        if self.is_left_out(node, &verdict) {
            self.records[node] = Some(Record { ran: true, ..self.caller.refusal(Outcome::unchanged("")) });
            return;
        }
        if self.program.graph.is_check(node) && !matches!(verdict, Verdict::Skip(_)) {
            self.records[node] = Some(self.check(chunk, verdict));
            return;
        }
        self.reached.push(index);
        let triggers = match verdict {
            Verdict::Run => None,
            Verdict::React(triggers) => Some(triggers),
            Verdict::Skip(outcome) => {
                let record = self.caller.refusal(outcome);
                self.records[node] = Some(record.clone());
                return self.finish(index, record);
            }
        };
        self.aggregate(node);
        let owed = self.owed(node);
        let is_late = (triggers.is_some() && owed.watch) || owed.onchanges;
        let apply = || self.caller.apply_node(node, chunk, triggers.clone()).late_if(is_late);
        if !self.is_parallel(node) {
            return self.finish(node, apply());
        }
        // What a child did in a preview would be lost to later states.
        if self.caller.options.test {
            return self.finish(node, apply().in_parallel());
        }
        self.caller.pending.suspect(node);
        match self.caller.executor.spawn(&|| apply().in_parallel().pack()) {
            Ok(child) => self.children.push((node, child)),
            Err(problem) => self.finish(node, self.caller.refusal(problem.at(chunk.span).into())),
        }
    }

    fn is_left_out(&self, node: usize, verdict: &Verdict) -> bool {
        let Some(Subset { has_state, reactors }) = &self.caller.options.only else { return false };
        let chunk = self.chunk(node);
        let is_reacting = match verdict {
            Verdict::React(_) => true,
            Verdict::Run => chunk.runs_only_to_react() && !self.program.graph.is_check(node),
            Verdict::Skip(_) => false,
        };
        let is_wanted = has_state(&chunk.tag()) || (is_reacting && reactors.contains(&chunk.tag()));
        !is_wanted
    }

    /// For a `prereq`: whether the state is about to change, by itself or in its reaction to `watch`.
    fn check(&self, chunk: &Chunk, verdict: Verdict) -> Record {
        let record = self.caller.call(chunk, Vec::new(), Mode::Inspect);
        match verdict {
            Verdict::React(triggers) if record.outcome.result == Some(true) && !record.guarded => {
                self.caller.call(&chunk.through("mod_watch"), triggers, Mode::Inspect)
            }
            _ => record,
        }
    }

    fn owed(&self, node: usize) -> verdict::Owed {
        let is_owed = |trigger| self.caller.pending.is_inherited((trigger, self.program.graph.nodes[node].chunk));
        verdict::Owed { watch: is_owed(Trigger::Watch), onchanges: is_owed(Trigger::OnChanges) }
    }

    fn finish(&mut self, node: usize, record: Record) {
        let chunk = self.chunk(node);
        if record.ran {
            self.caller.executor.finished(chunk);
        }
        if record.changed() || (record.failed() && record.has_changes()) {
            self.caller.pending.incur(node, record.failed());
        }
        let has_succeeded = record.outcome.result == Some(true);
        if has_succeeded {
            self.caller.pending.settle((Trigger::Watch, node));
        }
        // As in Salt, a state that `onchanges` ran is not tried again when it fails: it may be a step that is not safe
        // to repeat, and the run has said that it failed.
        if has_succeeded || (record.ran && !self.owed(node).onchanges) {
            self.caller.pending.settle((Trigger::OnChanges, node));
        }
        self.stopped |= self.caller.fails_hard(chunk, &record);
        if (self.caller.options.state_events || chunk.low.flag("fire_event")) && !self.program.graph.is_check(node) {
            let number = self.reached.iter().rposition(|own| *own == node).unwrap_or(self.reached.len());
            self.caller.executor.announce(chunk, record.report(chunk, number), self.program.chunks.len());
        }
        self.records[node] = Some(record);
    }

    fn disabled(&self, chunk: &Chunk) -> Option<Outcome> {
        let name = || chunk.full_function();
        let pattern = self.caller.options.disabled.iter().find(|pattern| glob::matches(pattern, &name()))?;
        let comment =
            format!("The state function \"{}\" is disabled. To enable it, run state.enable {pattern}", name());
        Some(Outcome::failed(comment, Dict::new()))
    }

    fn verdict(&self, node: usize) -> Verdict {
        let own = &self.program.graph.nodes[node];
        // The states that asked for a failed check fail with it. Its own reason says more than theirs.
        if let Some(check) = own.check.and_then(|check| self.records[check].as_ref()).filter(|check| check.failed()) {
            return Verdict::Skip(Outcome::failed(&check.outcome.comment, Dict::new()));
        }
        let needs = self.open_needs(node);
        let needs = needs.iter().filter_map(|edge| {
            Some(verdict::Need {
                kind: edge.kind,
                chunk: self.chunk(edge.node),
                record: self.records[edge.node].as_ref()?,
            })
        });
        verdict::decide(&needs.collect::<Vec<_>>(), self.owed(node))
    }
}

impl Requisite {
    fn is_watch(self) -> bool {
        matches!(self, Self::Watch | Self::WatchAny)
    }
}

/// An argument that may be one value or a list of them.
fn entries(value: Value) -> Vec<Value> {
    value.to_vec().unwrap_or_else(|| vec![value])
}
