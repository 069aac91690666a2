//! What came of a state, and its entry in the results.

use natron_api::Outcome;
use natron_data::secrets::MASK;
use natron_data::{Dict, Value, dict};

use crate::{Chunk, Program};

#[derive(Clone, Debug)]
pub(super) struct Record {
    pub outcome: Outcome,
    /// Its requisites let it run.
    pub ran: bool,
    /// A guard held it back, which holds back its reaction to `watch` too.
    pub guarded: bool,
    /// When it started, and the milliseconds that it took. A state that could not be called has neither.
    pub timing: Option<(String, f64)>,
}

impl Record {
    pub fn failed(&self) -> bool {
        self.outcome.result == Some(false)
    }

    /// Whether it has changes to report. Some states predict a change without saying what it is.
    pub fn has_changes(&self) -> bool {
        !self.outcome.changes.is_empty() || self.outcome.result.is_none()
    }

    pub fn changed(&self) -> bool {
        // A state sets `skip_req` for a change that it was told does not matter.
        let is_excused = self.outcome.extra.as_ref().is_some_and(|extra| extra.flag("skip_req"));
        !self.failed() && self.has_changes() && !is_excused
    }

    /// Says why it reacted although nothing that it watches may have changed in this run.
    pub fn late_if(mut self, is_late: bool) -> Self {
        if is_late && !self.guarded {
            self.outcome.comment += "\nAn earlier run changed what this state reacts to, and it had not reacted yet.";
        }
        self
    }

    pub fn in_parallel(self) -> Self {
        if self.guarded { self } else { Self { outcome: self.outcome.with("__parallel__", true), ..self } }
    }

    /// As plain data, to cross from a parallel state's process.
    pub fn pack(&self) -> Dict {
        let Outcome { result, comment, changes, warnings, extra, .. } = self.outcome.clone();
        let (start, duration) = self.timing.clone().unzip();
        dict! {
            "result" => result, "comment" => comment, "changes" => changes, "warnings" => warnings, "extra" => extra,
            "guarded" => self.guarded, "start" => start, "duration" => duration,
        }
    }

    pub fn unpack(fields: &Dict) -> Self {
        let field = |name| fields.get(name).unwrap_or_default();
        let outcome = Outcome {
            result: field("result").as_bool(),
            comment: field("comment").to_string(),
            changes: fields.get_dict("changes").unwrap_or_default(),
            warnings: field("warnings").to_vec().unwrap_or_default().iter().map(Value::to_string).collect(),
            extra: fields.get_dict("extra"),
            still_reacts: false,
        };
        let timing = field("duration").as_float().map(|duration| (field("start").to_string(), duration));
        Self { outcome, ran: true, guarded: fields.flag("guarded"), timing }
    }

    /// The state's entry in the results.
    pub fn report(&self, chunk: &Chunk, number: usize) -> Dict {
        let Outcome { result, comment, changes, warnings, extra, .. } = &self.outcome;
        let report = Dict::with_capacity(9 + usize::from(!self.ran));
        report.insert("name", &chunk.name);
        report.insert("changes", changes.clone());
        report.insert("result", *result);
        report.insert("comment", comment);
        if let Some(extra) = extra {
            report.update(extra);
        }
        let warnings: Vec<_> = chunk.warnings.iter().map(ToString::to_string).chain(warnings.iter().cloned()).collect();
        if !warnings.is_empty() {
            report.insert("warnings", warnings);
        }
        if self.guarded {
            report.insert("skip_watch", true);
        }
        if !self.ran {
            report.insert("__state_ran__", false);
        }
        if self.timing.is_some() {
            report.insert("__sls__", chunk.sls());
        }
        report.insert("__run_num__", number);
        if let Some((start, duration)) = &self.timing {
            report.insert("start_time", start);
            report.insert("duration", *duration);
            report.insert("__id__", &chunk.id);
        }
        if chunk.options.no_log {
            for field in ["name", "comment", "changes"] {
                report.insert(field, masked(&report.get(field).unwrap_or_default()));
            }
        }
        report
    }
}

fn masked(value: &Value) -> Value {
    match value {
        Value::Dict(dict) => dict.map_values(masked).into(),
        Value::List(list) => list.map_values(masked).into(),
        _ if value.is_truthy() => MASK.into(),
        _ => value.clone(),
    }
}

/// Whether a run counts as a success. A failure is forgiven if the states that handle it with `onfail` and
/// `onfail_stop: False` all succeeded.
pub fn succeeded(program: &Program, results: &Dict) -> bool {
    let result = |tag: &Value| results.get(tag)?.as_dict()?.get("result")?.as_bool();
    let by_tag = || {
        program.chunks.iter().map(Chunk::tag).zip(0..program.chunks.len()).rev().collect::<foldhash::HashMap<_, _>>()
    };
    let by_tag = std::cell::LazyCell::new(by_tag);
    let is_handled = |tag: &Value| {
        let Some(&node) = by_tag.get(&*tag.to_str()) else { return false };
        let on_fail =
            program.graph.nodes[node].needed_by.iter().filter(|edge| edge.kind == crate::requisite::Requisite::OnFail);
        let handlers = on_fail.filter_map(|edge| program.chunks.get(edge.node));
        let mut handlers = handlers.filter(|chunk| chunk.options.forgives_failure).peekable();
        handlers.peek().is_some() && handlers.all(|chunk| result(&chunk.tag().into()) == Some(true))
    };
    !results.is_empty() && results.keys().iter().all(|tag| result(tag) != Some(false) || is_handled(tag))
}
