//! `state_aggregate`: lets a module do the work of several states at once. Each still runs and reports for itself.

use super::Mode;
use super::Runner;
use super::verdict::Verdict;
use crate::Chunk;

impl Runner<'_> {
    /// Offers the module every later state of the same function that is sure to run and waits for nothing.
    pub(super) fn aggregate(&mut self, node: usize) {
        let (chunk, options) = (self.chunk(node), self.caller.options);
        let is_due = !options.test && self.may_aggregate(chunk) && !self.aggregated.contains(&node);
        if !is_due || self.caller.executor.schema(&chunk.module, "mod_aggregate").is_none() {
            return;
        }
        let is_companion = |other: &usize| {
            let Some(own) = self.program.chunks.get(*other).filter(|_| *other != node) else { return false };
            (&own.module, &own.function) == (&chunk.module, &chunk.function)
                && self.records[*other].is_none()
                && self.may_aggregate(own)
                && self.open_needs(*other).iter().all(|edge| self.records[edge.node].is_some())
                && !matches!(self.verdict(*other), Verdict::Skip(_))
        };
        let companions: Vec<_> = self.program.steps.iter().copied().filter(is_companion).collect();
        if !companions.is_empty() {
            for companion in companions.iter().chain([&node]) {
                self.caller.pending.expect(*companion);
            }
            // If it fails, each state tries alone, and the one at fault says why.
            let lows = companions.iter().map(|other| self.chunk(*other).low.clone()).collect();
            self.caller.call(&chunk.through("mod_aggregate"), lows, Mode::Apply);
            self.aggregated.extend(companions);
        }
    }

    fn may_aggregate(&self, chunk: &Chunk) -> bool {
        let own = &chunk.options;
        let setting = own.aggregate.as_ref().map_or(&self.caller.options.aggregate, |entry| &entry.value);
        let is_on = setting
            .as_list()
            .map_or(setting.as_bool() == Some(true), |modules| modules.contains(&(&chunk.module).into()));
        let may_not_run = own.has_conditions() || own.creates.is_some() || chunk.misspelling.is_some();
        is_on && !may_not_run && !own.parallel && own.retry.is_none()
    }
}
