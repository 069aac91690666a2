//! Arguments that arrive as text, from a command line or from another minion.

use natron_data::yaml::{self, Dialect};
use natron_data::{LineMap, Value};

/// A list of names, or names with commas between them.
pub fn list(given: &Value) -> Vec<String> {
    match given.to_vec() {
        Some(names) => names.iter().map(Value::to_string).collect(),
        None => given.to_str().split(',').map(|name| name.trim().to_owned()).collect(),
    }
}

/// The two halves of `name=value`.
pub fn named(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let value = value.strip_suffix('\n').unwrap_or(value);
    let is_name = name.starts_with(|c: char| c == '_' || c.is_alphabetic())
        && name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
    (is_name && !value.starts_with('=') && !value.contains('\n')).then_some((name, value))
}

/// A word as YAML, where that is plainly what was meant, and otherwise as text.
pub fn typed(word: &str) -> Value {
    let bare = word.trim();
    let is_text = matches!(bare, "" | "---" | "...")
        || matches!(word, "|" | "!")
        || word.contains(['\t', '\r', '\n'])
        || (word.contains('_') && bare.bytes().all(|byte| byte == b'_' || byte.is_ascii_digit()));
    let has_comment = word.contains('#');
    match yaml::load_as(Dialect::Data, word, &LineMap::NONE).ok().filter(|_| !is_text) {
        _ if word == "None" => Value::None,
        Some(Value::Str(_) | Value::None) if has_comment => word.into(),
        Some(value) if has_comment => value,
        Some(Value::Dict(_)) if !word.starts_with('{') => word.into(),
        Some(Value::List(_)) if !word.starts_with('[') => word.into(),
        Some(Value::Bytes(_) | Value::Set(_)) | None => word.into(),
        Some(value) => value,
    }
}
