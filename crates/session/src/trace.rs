//! What each state of a run asked for, and what else is known of it beyond its result.

use std::cell::RefCell;

use foldhash::HashMap;
use natron_api::keywords::REQUISITES;
use natron_api::{CurrentState, Input, Job, Subject};
use natron_data::{Dict, Value, msgpack, path};
use natron_engine::Chunk;
use serde::{Deserialize, Serialize};

use crate::Session;
use crate::inputs::Reads;
use crate::pin::digest;
use crate::registry::state_schema;

/// A larger new file is not shown.
const MAX_SHOWN: u64 = 64 << 10;

/// What a state asks for, as digests, so that it holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Demand {
    pub arguments: u64,
    /// Sorted. A state that finds nothing to do may read less.
    pub reads: Reads,
}

impl Demand {
    /// Whether a later run asked for nothing new.
    pub fn covers(&self, later: &Self) -> bool {
        self.arguments == later.arguments && later.reads.iter().all(|read| self.reads.binary_search(read).is_ok())
    }
}

#[derive(Default)]
pub(crate) struct Trace {
    reads: Reads,
    pub has_reacted: bool,
    pub doubt: Option<String>,
    /// In a preview: whether it wrote to files, and whether it did anything else.
    pub writes: bool,
    pub acts: bool,
    /// In a preview: the content of the file that it made.
    pub new_file: Option<Vec<u8>>,
}

/// By each state's tag.
pub(crate) type Traces = HashMap<String, Trace>;

#[derive(Default)]
pub(crate) struct Tracer {
    /// `None` unless a run is being traced.
    pub traces: RefCell<Option<Traces>>,
    /// That of the running state.
    pub doubt: RefCell<Option<String>>,
}

impl Session {
    /// Runs `body` as a state.
    pub(crate) fn traced<T>(&self, state: CurrentState, body: impl FnOnce(CurrentState) -> T) -> T {
        if self.tracer.traces.borrow().is_none() {
            return body(state);
        }
        let text = |key| state.low.get(key).unwrap_or_default().to_str();
        let (module, name, has_reacted) = (text("state"), text("name"), state.low.contains("sfun"));
        let function = text(if has_reacted { "sfun" } else { "fun" });
        let tag = [&*module, &text("__id__"), &name, &function].join("_|-");
        // What a template gives counts, and not how it is written.
        let outer = self.inputs.reads.replace(Some((Vec::new(), !state.low.flag("template"))));
        let before = self.host.tally();
        let made = body(state);
        let (reads, after) = (self.inputs.reads.replace(outer).unwrap_or_default().0, self.host.tally());
        let writes = after.files > before.files;
        let makes_file = writes && state_schema(&module, &function).is_some_and(|own| own.subject == Subject::File);
        let new_file = makes_file.then(|| self.previewed_new_file(&name)).flatten();
        if let Some(traces) = &mut *self.tracer.traces.borrow_mut() {
            let trace = traces.entry(tag).or_default();
            trace.reads.extend(reads);
            trace.has_reacted |= has_reacted;
            trace.doubt = self.tracer.doubt.take().or(trace.doubt.take());
            trace.writes |= writes;
            trace.acts |= after.others > before.others;
            trace.new_file = new_file;
        }
        made
    }

    fn previewed_new_file(&self, path: &str) -> Option<Vec<u8>> {
        let is_small = self.host.stat(path).ok()??.size <= MAX_SHOWN;
        self.host.read(path).ok().filter(|_| is_small && !self.host.on_real_machine(|| self.host.exists(path)))
    }

    /// Notes what a template gives the running state, and none of what it reads on the way.
    pub(crate) fn traced_render<E>(
        &self,
        input: &Input<'_>,
        render: impl FnOnce() -> Result<Value, E>,
    ) -> Result<Value, E> {
        let reads = self.inputs.reads.take();
        let rendered = render();
        self.inputs.reads.replace(reads);
        let name = if let Input::Served { path, .. } = input { path } else { "" };
        rendered.inspect(|value| self.inputs.note_read(name, || digest(&msgpack::dump(value).unwrap_or_default())))
    }

    pub(crate) fn demand(&self, chunk: &Chunk, trace: Option<&Trace>) -> Demand {
        let low = chunk.low.map();
        let named = low.iter().filter_map(|(key, entry)| Some((key.as_str()?, key, &entry.value)));
        // These say when it runs and where it is written, and not what it does.
        let is_asked = |name: &str| !name.starts_with("__") && name != "order" && !REQUISITES.contains(&name);
        let mut named = Vec::from_iter(named.filter(|(name, ..)| is_asked(name)));
        named.sort_unstable_by_key(|(name, ..)| *name);
        let mut arguments = Vec::with_capacity(2 * named.len());
        for (name, key, value) in named {
            let value = match name.rsplit_once('_') {
                Some((_, "pillar")) => looked_up(chunk, value, self.pillar()),
                Some((_, "grains")) => looked_up(chunk, value, self.grains()),
                _ => value.clone(),
            };
            arguments.extend([key.clone(), value]);
        }
        let arguments = Value::from(arguments);
        let bytes = msgpack::dump(&arguments).unwrap_or_else(|_| arguments.to_string().into());
        let mut reads = trace.map(|trace| trace.reads.clone()).unwrap_or_default();
        reads.sort_unstable();
        reads.dedup();
        Demand { arguments: digest(&bytes), reads }
    }
}

/// An argument such as `contents_pillar`, with what it leads to.
fn looked_up(chunk: &Chunk, keys: &Value, data: Dict) -> Value {
    let (delimiter, data) = (chunk.low.get_str("contents_delimiter").unwrap_or_else(|| ":".into()), data.into());
    let keys = keys.to_vec().unwrap_or_else(|| vec![keys.clone()]);
    let values = keys.iter().map(|key| path::get(&data, &key.to_str(), &delimiter).unwrap_or_default());
    Vec::from_iter(values.chain(keys.iter().cloned())).into()
}
