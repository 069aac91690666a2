//! Telling an SLS file of states from example pillar, data to import or a reactor.

use natron_data::{Dict, Value};
use natron_engine::Catalog;
use natron_tree::High;

/// `high` is what the file and its includes rendered to, which is nothing if it failed.
pub(super) fn holds_states(text: &str, high: &High, catalog: &dyn Catalog) -> bool {
    let names = catalog.state_names();
    // One half is enough, since the other may be the slip.
    let is_function = |word: &str| {
        let Some((module, function)) = word.split_once('.') else { return false };
        let shares_a_half = |name: &String| name.split_once('.').is_some_and(|(m, f)| m == module || f == function);
        let is_name = |part: &str| part.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        is_name(module) && is_name(function) && names.iter().any(shares_a_half)
    };
    if high.data.is_empty() {
        return text.lines().any(|line| line.starts_with("include:") || words_of(line).any(is_function));
    }
    let is_state = |(key, items): (Value, Value)| {
        let is_called = |item: &Value| item.as_str().is_some_and(|function| is_function(&format!("{key}.{function}")));
        is_function(&key.to_str()) || items.to_vec().iter().flatten().any(is_called)
    };
    // A top file has the same shape, and a target or an SLS in it may be called what a module or a function is.
    let is_exact = |(key, items): &(Value, Value)| {
        let is_called = |item: &Value| names.contains(&format!("{key}.{item}"));
        is_function(&key.to_str()) || items.to_vec().iter().flatten().any(is_called)
    };
    if high.data.get_dict("base").is_some_and(|rules| high.data.len() == 1 && !rules.items().iter().any(is_exact)) {
        return false;
    }
    // The mine's keys are functions too, but not those of states.
    let bodies = high.data.items().into_iter().filter(|(id, _)| *id != "mine_functions");
    let mut blocks = bodies.filter_map(|(_, body)| body.as_dict().map(Dict::items)).flatten();
    high.data.contains("__extend__") || blocks.any(is_state)
}

/// The parts of a line that stand where a function could: alone on it, or after an ID.
fn words_of(line: &str) -> impl Iterator<Item = &str> {
    let line = line.split(" #").next().unwrap_or_default().trim_end();
    let after_id = line.split_once(": ").filter(|_| !line.starts_with([' ', '-'])).map(|(_, rest)| rest);
    let alone = line.trim_start_matches([' ', '\t', '-']).trim_end_matches(" []").trim_end_matches([':', '\u{ff1a}']);
    [alone].into_iter().chain(after_id)
}
