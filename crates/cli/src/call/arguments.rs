//! Turns the words after a function's name into its arguments.

use natron_api::Args;
use natron_data::yaml::{self, Dialect};
use natron_data::{LineMap, Value, punctuation};

/// Job ids are twenty digits, and stay text.
const JOB_ID_LENGTH: usize = 20;

/// `name=value` is a named argument, and any other word is positional. `as_text` names those not to read as YAML.
pub(super) fn parse(words: &[String], as_text: &[&str]) -> Args {
    let mut args = Args::default();
    for (index, word) in words.iter().enumerate() {
        warn_of_pasting(index, word);
        // Salt looks for a name again after unquoting, so quotes do not hide one.
        let whole = if named(word).is_some() { word.into() } else { typed(word) };
        match whole.as_str().and_then(named) {
            Some((name, text)) => {
                args.named.insert(name, if as_text.contains(&name) { text.into() } else { typed(text) })
            }
            None if matches!(whole, Value::BigInt(_)) && word.len() == JOB_ID_LENGTH => {
                args.positional.push(word.into())
            }
            None => args.positional.push(whole),
        }
    }
    args
}

fn named(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let value = value.strip_suffix('\n').unwrap_or(value);
    let is_name = name.starts_with(|c: char| c == '_' || c.is_alphabetic())
        && name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
    (is_name && !value.starts_with('=') && !value.contains('\n')).then_some((name, value))
}

/// A word as YAML, where that is plainly what was meant, and otherwise as text.
pub(crate) fn typed(word: &str) -> Value {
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

/// In Chinese text, full-width marks follow Chinese characters. Before any, they have probably been pasted.
fn warn_of_pasting(index: usize, word: &str) {
    if let Some(hint) = word.chars().find(|c| !c.is_ascii()).and_then(|c| punctuation::hint(&c.to_string())) {
        log::warn!("in argument {} of the function, {hint}", index + 1);
    }
}
