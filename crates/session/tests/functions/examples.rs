//! The manual's reference pages are what the declarations say, with each function's first case as its example.

use natron_data::yaml::{self, DumpOptions};
use natron_data::{Dict, LineMap, Value, dict, json};

use crate::case::{self, Case, entries, list};

#[test]
fn reference_pages_are_current() {
    let cases = case::load_all();
    let example = |is_state: bool, name: &str| {
        let case = cases.iter().find(|case| case.is_state == is_state && case.function == name)?;
        let text = if is_state { state_example(case) } else { call_example(case) };
        Some(text.replace("$SERVER", "https://example.com").replace("$MINION/tree", "/srv/salt").replace("$MINION", ""))
    };
    for (name, text) in [
        ("functions.md", natron_session::function_reference(&|name| example(false, name))),
        ("states.md", natron_session::state_reference(&|name| example(true, name))),
    ] {
        let path = case::repository().join("docs/reference").join(name);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        let is_current = std::fs::read_to_string(path).is_ok_and(|written| written == text);
        assert!(is_current, "docs/reference/{name} is stale: run `UPDATE_DOCS=1 cargo test reference`");
    }
}

fn state_example(case: &Case) -> String {
    let arguments = entries(&case.fields, "args").into_iter().map(|(name, value)| dict! { name => value });
    let declaration = dict! { "example" => dict! { &case.function => arguments.collect::<Vec<Dict>>() } };
    let options = DumpOptions { flow_style: Some(false), sort_keys: false, ..DumpOptions::default() };
    format!("```yaml\n{}```", yaml::dump(&declaration.into(), &options).unwrap())
}

fn call_example(case: &Case) -> String {
    let positional = list(&case.fields, "args").into_iter().map(|value| argument(&value));
    let named = entries(&case.fields, "kwargs").into_iter().map(|(name, value)| format!("{name}={}", argument(&value)));
    let words: Vec<_> = [case.function.clone()].into_iter().chain(positional).chain(named).collect();
    let returned = case.fields.get("returns").map(|value| format!("{value:?}\n"));
    let returned = returned.filter(|text| text.len() <= 120 && text != "'...'\n").unwrap_or_default();
    format!("```console\n$ salt-call {}\n{}```", words.join(" "), returned.replace("'...': '...'", "..."))
}

/// As it is typed in a shell, for the command line to read as YAML.
fn argument(value: &Value) -> String {
    let is_read_back =
        |text: &str| !text.contains(['\n', '=']) && yaml::load(text, &LineMap::NONE).is_ok_and(|read| read == *value);
    let text = match value {
        Value::Str(text) if is_read_back(text) => text.to_string(),
        Value::Bool(_) | Value::None => value.to_string(),
        _ => json::dump(value, &json::DumpOptions::default()).unwrap(),
    };
    if text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./:@,+%$".contains(letter)) && !text.is_empty() {
        return text;
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
