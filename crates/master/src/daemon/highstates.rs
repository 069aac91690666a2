//! How a minion's highstate went, for the metrics and the console.

use natron_api::words;
use natron_data::msgpack::{Packed, View};
use natron_data::{Dict, Value, packed};

use crate::clock;

/// How many of the states that failed are named.
const NAMED: usize = 20;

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

/// The states that failed of themselves, and not for a requisite.
fn failing(states: View<'_>) -> Vec<Packed> {
    let named =
        |id: &str, function: &str| packed! { "id" => format!("{id:.200}"), "function" => format!("{function:.100}") };
    if !states.is_map() {
        return vec![named("", "state.highstate")];
    }
    let is_blocked =
        |state: View<'_>| state.text("comment").is_some_and(|why| why.starts_with("One or more requisite"));
    let failed = states.entries().filter(|(_, state)| !state.field("result").is_truthy() && !is_blocked(*state));
    let name = |(tag, _): (View<'_>, _)| {
        let parts = Vec::from_iter(tag.as_str()?.split("_|-"));
        Some(named(parts.get(1)?, &format!("{}.{}", parts.first()?, parts.last()?)))
    };
    failed.filter_map(name).take(NAMED).collect()
}

/// Its [`Fact::Highstate`](crate::store::Fact), if the result is a real highstate's. One that could not run counts as one
/// failure.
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
    Some(packed! {
        "time" => clock::now(),
        "jid" => result.text("jid"),
        "failed" => failed as u64,
        "changed" => changed as u64,
        "failing" => if failed > 0 { failing(states) } else { Vec::new() },
    })
}
