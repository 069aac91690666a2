//! Arguments that arrive as text, from a command line or from another minion.

use std::time::Duration;

use natron_data::yaml::{self, Dialect};
use natron_data::{LineMap, Result, Value, bail};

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

/// Seconds, or parts such as `1h30m`.
pub fn duration(text: &str) -> Result<Duration> {
    let part = |part: &str| {
        let unit = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86400.0)]
            .into_iter()
            .find(|(letter, _)| part.ends_with(*letter));
        let number: f64 = part[..part.len() - usize::from(unit.is_some())].trim().parse().ok()?;
        (number >= 0.0).then_some(number * unit.map_or(1.0, |(_, seconds)| seconds))
    };
    match text.split_inclusive(['s', 'm', 'h', 'd']).map(part).sum::<Option<f64>>().filter(|_| !text.is_empty()) {
        Some(seconds) if seconds <= 366.0 * 86400.0 => Ok(Duration::from_secs_f64(seconds)),
        Some(_) => bail!("`{text}` is past the limit of a year"),
        None => bail!("`{text}` is not a length of time, such as 90, 10m or 1h30m"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_of_time_are_read_or_refused() {
        let seconds = |text| duration(text).ok().map(|length| length.as_secs_f64());
        assert_eq!(["90", "0.5", "10m", "1h30m", "2d"].map(seconds), [90.0, 0.5, 600.0, 5400.0, 172_800.0].map(Some));
        assert_eq!(["", "m", "-1", "10ms", "nan", "inf", "十分", "9999d"].map(seconds), [None; 8]);
    }
}
