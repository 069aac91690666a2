//! What a tool may ask of a program without running it.

use natron_api::Extras;
use natron_data::{Code, Diagnostic, Span, error};

use super::{Catalog, Program, strangers};
use crate::Chunk;

/// One state waits for another. Both are places in [`Program::declared`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dependency {
    pub state: usize,
    pub needs: usize,
    /// The requisite, such as `require`.
    pub keyword: &'static str,
    pub span: Span,
}

impl Program {
    /// Each chunk once, in the order declared, even those that a cycle keeps from running.
    pub fn declared(&self) -> &[Chunk] {
        &self.chunks
    }

    pub fn dependencies(&self) -> Vec<Dependency> {
        let nodes = &self.graph.nodes;
        let of = |state: usize| {
            let dependency = move |edge: crate::graph::Edge| Dependency {
                state,
                needs: nodes[edge.node].chunk,
                keyword: edge.kind.keyword(),
                span: edge.span,
            };
            self.graph.needs(state).into_iter().map(dependency)
        };
        let listeners = crate::listeners::pairs(self).into_iter().map(|(needs, state)| {
            let span = self.chunks[state].low.span("listen").or(self.chunks[needs].low.span("listen_in"));
            Dependency { state, needs, keyword: "listen", span }
        });
        (0..self.chunks.len()).flat_map(of).chain(listeners).collect()
    }

    /// The entries of `listen` and `listen_in` that mean no state, which a run finds only at its end.
    pub fn missing_listened(&self) -> Vec<Diagnostic> {
        crate::listeners::missing_listened(self)
    }
}

impl Chunk {
    /// What would make it fail on any machine: its function, or arguments that the function would refuse.
    pub fn mistakes(&self, catalog: &dyn Catalog) -> Vec<Diagnostic> {
        let name = || format!("{}.{}", self.module, self.function);
        let Some(schema) = catalog.schema(&self.module, &self.function) else {
            let problem = error!("Natron has no state function `{}`", name())
                .about(Code::UnknownFunction)
                .hint("`sys.list_state_functions` lists those that it has");
            let problem = problem.at(self.function_span()).suggest(&name(), catalog.state_names());
            let reason = catalog.why_missing(&self.module, &self.function);
            return vec![reason.iter().filter_map(Diagnostic::advice).fold(problem, Diagnostic::hint)];
        };
        let mut mistakes = Vec::new();
        if (schema.extras)(&self.low) == Extras::Refused {
            let params = schema.params();
            mistakes.extend(strangers(self, &params).map(|key| self.refusal(&key, &params)));
        }
        let mut args = self.low.clone();
        while let Err(problem) = schema.accepts(&args) {
            // An argument is taken out to let the next be judged. Its absence is then no mistake.
            let blamed = args.items().into_iter().find(|(key, _)| problem.argument().is_some_and(|own| *key == own));
            let is_slot = blamed.as_ref().is_some_and(|(_, value)| crate::run::has_slot(value, 0));
            if !is_slot && (blamed.is_some() || args.is(&self.low)) {
                let hint = format!("`salt-call --local sys.state_doc {}` describes its arguments", name());
                let problem = if problem.advice().is_some() { problem } else { problem.hint(hint) };
                let line = blamed.as_ref().map(|(key, _)| self.low.span(key)).unwrap_or_default();
                mistakes.push(problem.context(name()).at(line).at(self.span).about(Code::ArgumentValue));
            }
            let Some((key, _)) = blamed else { break };
            args = args.shallow_copy();
            args.remove(&key);
        }
        mistakes
    }
}
