//! JSON writes a character beyond the first plane as two escapes, which libyaml refuses in double quotes.
//!
//! Anywhere else in YAML the same text is no escape, and must stay as it is. So each half is first made harmless, and
//! what the parser did to it then shows where it stood.

use std::borrow::Cow;

/// A noncharacter, which no text holds, and its escape.
const MARK: char = '\u{fdd0}';
const ESCAPED_MARK: &str = "\\uFDD0";

fn pair(high: &str, low: &str) -> Option<char> {
    let units = [u16::from_str_radix(high, 16).ok()?, u16::from_str_radix(low, 16).ok()?];
    char::decode_utf16(units).next()?.ok().filter(|character| character.len_utf16() == 2)
}

/// Puts a mark in place of the `\u` of each half of a pair.
pub(super) fn mark(text: &str) -> Cow<'_, str> {
    let mut marked = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("\\u") {
        marked.push_str(before);
        match (after.get(..4), after.get(4..6), after.get(6..10)) {
            (Some(high), Some("\\u"), Some(low)) if pair(high, low).is_some() => {
                marked.extend([ESCAPED_MARK, high, ESCAPED_MARK, low]);
                rest = &after[10..];
            }
            _ => {
                marked.push_str("\\u");
                rest = after;
            }
        }
    }
    if marked.is_empty() { text.into() } else { (marked + rest).into() }
}

/// What a scalar of the marked text was meant to be.
pub(super) fn unmark(scalar: &str) -> Cow<'_, str> {
    if !scalar.contains(MARK) && !scalar.contains(ESCAPED_MARK) {
        return scalar.into();
    }
    let mut pieces = scalar.split(MARK);
    let mut text = pieces.next().unwrap_or_default().to_owned();
    while let (Some(high), Some(low)) = (pieces.next(), pieces.next()) {
        let (low, rest) = low.split_at_checked(4).unwrap_or(("", low));
        text.extend(pair(high, low));
        text.push_str(rest);
    }
    text.replace(ESCAPED_MARK, "\\u").into()
}

#[cfg(test)]
mod tests {
    use crate::{LineMap, yaml};

    #[test]
    fn a_pair_is_a_character_only_in_double_quotes() {
        let text = r#"["a \ud83d\ude80\uD83D\uDE00 \u00e9", '\ud83d\ude80', "\\ud83d\\ude80"]"#;
        let items = yaml::load(text, &LineMap::NONE).unwrap().to_vec().unwrap();
        assert_eq!(items, ["a 🚀😀 é", r"\ud83d\ude80", r"\ud83d\ude80"].map(crate::Value::from));
        assert!(yaml::load(r#""half \ud83d""#, &LineMap::NONE).is_err());
    }
}
