//! How a minion's highstate went, for the metrics.

use natron_api::words;
use natron_data::msgpack::{Packed, View};
use natron_data::{Dict, Value, packed};

use crate::clock;

/// A state run's arguments by name, with the first that has none as `mods`.
fn arguments(given: View<'_>) -> Dict {
    let named = Dict::new();
    for argument in given.items() {
        match argument.as_str().and_then(words::named) {
            Some((name, text)) => named.insert(name, words::typed(text)),
            None if argument.is_map() => named.update(&argument.dict()),
            None if !named.contains("mods") => named.insert("mods", argument.value().unwrap_or(Value::None)),
            None => {}
        }
    }
    named
}

/// Its `time`, and how many states `failed` and `changed`, if the result is a real highstate's. One that could not run
/// counts as one failure.
pub(super) fn summary(result: View<'_>) -> Option<Packed> {
    let function = result.text("fun").filter(|name| matches!(*name, "state.apply" | "state.highstate"))?;
    let arguments = arguments(result.field("fun_args"));
    let states = result.field("return");
    let count = |counts: fn(View<'_>) -> bool| states.entries().filter(|(_, state)| counts(*state)).count();
    let is_preview = arguments.flag("test") || arguments.flag("mock") || count(|own| own.field("result").is_nil()) > 0;
    if is_preview || (function == "state.apply" && arguments.flag("mods")) {
        return None;
    }
    let failed = if states.is_map() { count(|own| !own.field("result").is_truthy()) } else { 1 };
    let changed = count(|own| own.field("changes").is_truthy());
    Some(packed! { "time" => clock::now(), "failed" => failed as u64, "changed" => changed as u64 })
}
