//! Operations on text that methods, filters and formatting share.

pub use natron_data::text::split_lines;
use natron_data::{Result, Value};

use crate::limits::check_text;

/// Python's `str.isspace`, which also counts the ASCII separators.
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

pub(super) fn character(c: char) -> Value {
    Value::from(&*c.encode_utf8(&mut [0; 4]))
}

/// Whether `strip(chars)` removes a character.
pub(super) fn stripped(chars: Option<&str>) -> impl Fn(char) -> bool + Copy {
    move |c| chars.map_or_else(|| is_space(c), |chars| chars.contains(c))
}

pub(crate) fn strip<'t>(text: &'t str, chars: Option<&str>) -> &'t str {
    text.trim_matches(stripped(chars))
}

/// Python's `str.capitalize`.
pub fn capitalize(text: &str) -> String {
    let mut chars = text.chars();
    let mut upper = chars.next().into_iter().flat_map(char::to_uppercase);
    // A letter such as `ß` becomes two, of which only the first is a capital.
    upper.next().into_iter().chain(upper.flat_map(char::to_lowercase)).collect::<String>()
        + &chars.as_str().to_lowercase()
}

/// A negative count replaces every occurrence.
pub(crate) fn replace(text: &str, old: &str, new: &str, count: i64) -> Result<String> {
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    if check_text((text.len() + 1).saturating_mul(new.len())).is_err() {
        check_text(text.matches(old).take(count).count().saturating_mul(new.len()))?;
    }
    Ok(text.replacen(old, new, count))
}

pub fn join(separator: &str, parts: &[impl AsRef<str>]) -> Result<String> {
    let size = parts.iter().map(|part| part.as_ref().len() + separator.len()).sum();
    check_text(size)?;
    let mut joined = String::with_capacity(size);
    for (index, part) in parts.iter().enumerate() {
        joined.extend([if index == 0 { "" } else { separator }, part.as_ref()]);
    }
    Ok(joined)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    Left,
    Right,
    /// As `format` centres: an odd space goes on the right.
    Middle,
    /// As `str.center` centres: an odd space goes on the left if the width is odd.
    Center,
}

/// Fills text out to a width.
pub fn pad(text: &str, width: usize, fill: char, align: Align) -> Result<String> {
    let spare = width.saturating_sub(text.chars().count());
    check_text(spare.saturating_mul(fill.len_utf8()))?;
    let left = match align {
        Align::Left => 0,
        Align::Right => spare,
        Align::Middle => spare / 2,
        Align::Center => spare / 2 + (spare & width & 1),
    };
    let fill = fill.to_string();
    Ok(fill.repeat(left) + text + &fill.repeat(spare - left))
}

pub(super) fn code_point(code: i64) -> Result<char> {
    u32::try_from(code).ok().and_then(char::from_u32).ok_or_else(|| natron_data::error!("no character has that number"))
}
