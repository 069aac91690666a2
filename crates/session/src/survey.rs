//! A state run that another function steers, and what it found: the ground of plans, rollouts and drift.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use natron_api::{Functions, Job};
use natron_data::secrets::Redactor;
use natron_data::{Dict, Result, Value, error, msgpack, posix};
use natron_engine::{Chunk, Program, Subset};
use serde::{Deserialize, Serialize};

use crate::Session;
use crate::inputs::Source;
use crate::masking::{Audiences, Masker, Origins, Reviewer, Written, shown};
use crate::pin::{Call, Pin, digest};
use crate::trace::{Demand, Trace, Traces};

/// A larger file is not searched for what the tree spells out.
const MAX_SEARCHED: u64 = 256 << 10;

#[derive(Default)]
pub(crate) struct Steering {
    pub test: bool,
    pub only: Option<Subset>,
    /// Its id in the history, if not the job's.
    pub run: Option<String>,
    /// It only checks the machine, so it sets nothing to drift from.
    pub is_check: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Failure,
    Change,
    /// It changes only because another state does.
    Reaction,
    /// No change is predicted, but there may be one.
    Uncertain,
}

/// A state that did not simply find all in order. Its texts are masked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    pub function: String,
    pub name: String,
    pub kind: Kind,
    /// Its changes, or why it failed.
    pub lines: Vec<String>,
    /// Why the prediction is uncertain.
    pub doubt: Option<String>,
    /// Whether undo can take it back.
    pub is_reversible: bool,
}

impl Finding {
    pub fn label(&self) -> String {
        let name = Some(&self.name).filter(|name| **name != self.id).map(|name| format!(": {name}"));
        format!("{} ({}{})", self.id, self.function, name.unwrap_or_default())
    }
}

pub(crate) struct Found {
    pub finding: Finding,
    pub tag: String,
    /// A listener has none.
    pub chunk: Option<Chunk>,
    pub demand: Demand,
    /// Differs if its demand or its changes do.
    pub fingerprint: u64,
}

#[derive(Default)]
pub(crate) struct Survey {
    /// In the order of the run.
    pub found: Vec<Found>,
    /// The digest of every state's arguments, by its tag.
    pub arguments: BTreeMap<String, u64>,
    pub succeeded: bool,
}

impl Survey {
    pub fn findings(&self) -> Vec<Finding> {
        self.found.iter().map(|found| found.finding.clone()).collect()
    }

    /// A line for each failure.
    pub fn failures(&self) -> Vec<String> {
        let failed = self.found.iter().map(|found| &found.finding).filter(|own| own.kind == Kind::Failure);
        failed.map(|own| format!("{}: {}", own.label(), own.lines.join(" "))).collect()
    }
}

impl Session {
    /// Makes a call of `state.*`, and gives what it found and what it was given. It is an error if no state was reached.
    pub(crate) fn survey(&self, call: &Call, source: Source, steering: Steering) -> Result<(Survey, Pin)> {
        self.steering.set(Some(steering));
        let (value, pin) = self.inputs.record(call, source, || self.call(&call.function, call.args()));
        self.steering.take();
        self.set_retcode(0);
        match (self.surveyed.take(), value?) {
            (Some(survey), _) => Ok((survey, pin)),
            (None, answer) => Err(error!("{}", refusal(&answer))),
        }
    }

    /// As [`Session::survey`], with the call and the inputs of a pin.
    pub(crate) fn survey_again(&self, pin: &Rc<Pin>, steering: Steering) -> Result<Survey> {
        Ok(self.survey(&pin.call, Source::Pinned(pin.clone()), steering)?.0)
    }

    pub(crate) fn take_survey(&self, program: &Program, results: &Dict, traces: &Traces, succeeded: bool) -> Survey {
        let chunks: HashMap<_, _> = program.declared().iter().map(|chunk| (chunk.tag(), chunk)).collect();
        let reviewer = std::cell::LazyCell::new(|| self.reviewer(program));
        let mut found = Vec::new();
        for (tag, result) in results.items() {
            let (tag, result) = (tag.to_string(), result.as_dict().cloned().unwrap_or_default());
            let (chunk, trace) = (chunks.get(&tag).copied(), traces.get(&tag));
            let Some(kind) = kind(&result, chunk, trace) else { continue };
            let demand = chunk.map(|chunk| self.demand(chunk, trace)).unwrap_or_default();
            let changes = msgpack::dump(&result.get("changes").unwrap_or_default()).unwrap_or_default();
            let fingerprint = digest(&[format!("{kind:?} {demand:?}").into_bytes(), changes].concat());
            let finding = describe(&reviewer, kind, &tag, &result, chunk, trace);
            found.push(Found { finding, tag, chunk: chunk.cloned(), demand, fingerprint });
        }
        let arguments = chunks.into_iter().map(|(tag, chunk)| (tag, self.demand(chunk, None).arguments)).collect();
        Survey { found, arguments, succeeded }
    }

    fn reviewer(&self, program: &Program) -> Reviewer {
        let recording = self.inputs.recording.borrow().as_ref().map(|pin| pin.files.clone()).unwrap_or_default();
        let is_small = |local: &std::path::PathBuf| local.metadata().is_ok_and(|file| file.len() <= MAX_SEARCHED);
        let texts = recording.into_values().flatten().filter(is_small).filter_map(|local| std::fs::read(local).ok());
        let texts =
            texts.filter(|text| !posix::is_binary(text)).map(|text| String::from_utf8_lossy(&text).into_owned());
        let sources = texts.map(|text| Rc::new(Written::new(text))).collect();
        Reviewer {
            masker: Masker::new(&self.pillar(), Origins::Lost, &self.grains(), sources),
            audiences: Audiences::of(program.declared(), true),
            redactor: Redactor::of(&self.pillar()),
        }
    }
}

/// Why a `state.*` function ran no state.
fn refusal(answer: &Value) -> String {
    match (answer.to_vec(), answer.as_dict()) {
        (Some(errors), _) => Vec::from_iter(errors.iter().map(Value::to_string)).join("\n"),
        (_, Some(only)) if only.len() == 1 => refusal(&only.values()[0]),
        (_, Some(result)) => {
            format!("{}: {}", result.get("name").unwrap_or_default(), result.get("comment").unwrap_or_default())
        }
        _ => answer.to_string(),
    }
}

fn kind(result: &Dict, chunk: Option<&Chunk>, trace: Option<&Trace>) -> Option<Kind> {
    let verdict = result.get("result").and_then(|verdict| verdict.as_bool());
    if verdict == Some(false) {
        Some(Kind::Failure)
    } else if verdict.is_some() && !result.flag("changes") {
        trace?.doubt.as_ref().map(|_| Kind::Uncertain)
    } else if chunk.is_none_or(Chunk::runs_only_to_react) || trace.is_some_and(|trace| trace.has_reacted) {
        Some(Kind::Reaction)
    } else {
        Some(Kind::Change)
    }
}

fn describe(
    reviewer: &Reviewer,
    kind: Kind,
    tag: &str,
    result: &Dict,
    chunk: Option<&Chunk>,
    trace: Option<&Trace>,
) -> Finding {
    let field = |key| result.get(key).unwrap_or_default().to_string();
    let show = |argument| match chunk {
        Some(chunk) if chunk.options.no_log && argument == "name" => field(argument),
        Some(chunk) => shown(chunk, argument, Some(&reviewer.masker)),
        None => reviewer.text(None, &field(argument)),
    };
    let changes = result.get_dict("changes").unwrap_or_default();
    let new_file = trace.and_then(|trace| trace.new_file.as_deref());
    let lines = match chunk {
        _ if kind == Kind::Uncertain => Vec::new(),
        Some(chunk) if kind != Kind::Failure && !changes.is_empty() => reviewer.changes(chunk, &changes, new_file),
        _ => {
            let stderr = changes.get_str("stderr").filter(|_| kind == Kind::Failure).unwrap_or_default();
            // The comment of a command that failed says only that it was run.
            let status = changes.get("retcode").filter(|status| kind == Kind::Failure && status.is_truthy());
            let why = status.map_or_else(|| field("comment"), |status| format!("it exited with {status}"));
            let text = reviewer.text(chunk, &format!("{why}\n{stderr:.1000}"));
            text.trim_end().lines().map(str::to_owned).collect()
        }
    };
    let (module, function) = (tag.split("_|-").next(), tag.rsplit("_|-").next());
    Finding {
        id: show("__id__"),
        function: format!("{}.{}", module.unwrap_or_default(), function.unwrap_or_default()),
        name: show("name"),
        kind,
        lines,
        doubt: trace.and_then(|trace| trace.doubt.as_deref()).map(|doubt| reviewer.text(None, doubt)),
        is_reversible: trace.is_some_and(|trace| trace.writes && !trace.acts),
    }
}
