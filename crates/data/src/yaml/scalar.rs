//! Which type a scalar has, and its value.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use num_bigint::BigInt;

use crate::Value;
use crate::limits::MAX_DIGITS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Type {
    Text,
    Null,
    Bool,
    Int,
    Float,
    Binary,
    /// Salt loads it as text, but text that looks like one is still quoted when dumped.
    Timestamp,
    /// `<<`
    Merge,
    /// `=`, which YAML 1.1 reserves.
    Equals,
}

impl Type {
    /// The type of an unquoted, untagged scalar.
    pub fn of_plain(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "yes" | "Yes" | "YES" | "no" | "No" | "NO" | "on" | "On" | "ON" | "off" | "Off" | "OFF" => Self::Bool,
            "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Self::Bool,
            "<<" => Self::Merge,
            "=" => Self::Equals,
            ".nan" | ".NaN" | ".NAN" => Self::Float,
            _ if !matches!(text.as_bytes()[0], b'0'..=b'9' | b'-' | b'+' | b'.') => Self::Text,
            _ if is_int(text) => Self::Int,
            _ if is_float(text) => Self::Float,
            _ if after_timestamp(text) == Some("") => Self::Timestamp,
            _ => Self::Text,
        }
    }

    /// The type that a tag such as `!!str` names, given the part after `!!`.
    pub fn of_tag(name: &str) -> Option<Self> {
        Some(match name {
            "str" | "python/unicode" => Self::Text,
            "null" => Self::Null,
            "bool" => Self::Bool,
            "int" => Self::Int,
            "float" => Self::Float,
            "binary" => Self::Binary,
            "timestamp" => Self::Timestamp,
            "merge" => Self::Merge,
            "value" => Self::Equals,
            _ => return None,
        })
    }

    /// The value of some text as this type. Salt reads `0644` as decimal, so that file modes survive, unless `octal`.
    pub fn read(self, text: &str, octal: bool) -> Option<Value> {
        match self {
            Self::Text | Self::Timestamp | Self::Merge | Self::Equals => Some(text.into()),
            Self::Null => Some(Value::None),
            Self::Bool => read_bool(text).map(Value::Bool),
            Self::Int if octal || text.starts_with("0b") || text.starts_with("0x") => read_int(text),
            Self::Int if !text.is_empty() && text.bytes().all(|byte| byte == b'0') => Some(Value::Int(0)),
            Self::Int => read_int(text.trim_start_matches('0')),
            Self::Float => read_float(text).map(Value::Float),
            Self::Binary => read_binary(text),
        }
    }
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

/// Whether it is all digits of the radix and underscores. It may be empty.
fn is_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c == '_' || c.is_digit(radix))
}

/// Whether it is a decimal number, perhaps followed by base-60 places as in `1:30:05`.
fn is_places(text: &str) -> bool {
    let mut places = text.split(':');
    places.next().is_some_and(|first| first.starts_with(|c: char| c.is_ascii_digit()) && is_digits(first, 10))
        && places.all(|place| matches!(place.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
}

fn is_int(text: &str) -> bool {
    let body = unsigned(text);
    match body.as_bytes() {
        [b'0', b'b', _, ..] => is_digits(&body[2..], 2),
        [b'0', b'x', _, ..] => is_digits(&body[2..], 16),
        [b'0', ..] => is_digits(body, 8),
        _ => is_places(body),
    }
}

fn is_float(text: &str) -> bool {
    let Some((whole, rest)) = unsigned(text).split_once('.') else { return false };
    let (fraction, exponent) = rest.split_once(['e', 'E']).map_or((rest, None), |(left, right)| (left, Some(right)));
    let is_exponent = |text: &str| matches!(text.as_bytes(), [b'-' | b'+', _, ..] if text.bytes().skip(1).all(|byte| byte.is_ascii_digit()));
    let tail_fits = is_digits(fraction, 10) && exponent.is_none_or(|text| is_exponent(text) && !whole.contains(':'));
    match whole {
        "" if matches!(rest, "inf" | "Inf" | "INF") => true,
        "" => text.starts_with('.') && fraction.starts_with(|c: char| c.is_ascii_digit()) && tail_fits,
        _ => is_places(whole) && tail_fits,
    }
}

/// What follows from `least` to `most` digits.
fn after_digits(text: &str, least: usize, most: usize) -> Option<&str> {
    let count = text.bytes().take(most).take_while(u8::is_ascii_digit).count();
    (count >= least).then(|| &text[count..])
}

fn after_timestamp(text: &str) -> Option<&str> {
    fn field(text: &str, separator: char, least: usize) -> Option<&str> {
        after_digits(text.strip_prefix(separator)?, least, 2)
    }
    const BLANK: [char; 2] = [' ', '\t'];
    let rest = field(field(after_digits(text, 4, 4)?, '-', 1)?, '-', 1)?;
    if rest.is_empty() {
        return (text.len() == 10).then_some(rest);
    }
    let time = rest.strip_prefix(['T', 't']).or_else(|| Some(rest.strip_prefix(BLANK)?.trim_start_matches(BLANK)))?;
    let rest = field(field(after_digits(time, 1, 2)?, ':', 2)?, ':', 2)?;
    let rest = rest.strip_prefix('.').and_then(|fraction| after_digits(fraction, 0, usize::MAX)).unwrap_or(rest);
    let zone = rest.trim_start_matches(BLANK);
    let offset = || after_digits(zone.strip_prefix(['-', '+'])?, 1, 2).map(|rest| field(rest, ':', 2).unwrap_or(rest));
    zone.strip_prefix('Z').or_else(offset).or(Some(rest))
}

fn read_bool(text: &str) -> Option<bool> {
    let among = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if among(["true", "yes", "on"]) { Some(true) } else { among(["false", "no", "off"]).then_some(false) }
}

fn read_int(text: &str) -> Option<Value> {
    if !unsigned(text).starts_with('0')
        && let Ok(number) = text.parse::<i64>()
    {
        return Some(number.into());
    }
    let text = Some(text.replace('_', "")).filter(|text| text.len() <= MAX_DIGITS)?;
    let body = unsigned(&text);
    let parse = |digits: &str, radix| BigInt::parse_bytes(digits.as_bytes(), radix);
    let size = match body.as_bytes() {
        [b'0', b'b', ..] => parse(&body[2..], 2)?,
        [b'0', b'x', ..] => parse(&body[2..], 16)?,
        [b'0', ..] => parse(body, 8)?,
        _ => body.split(':').try_fold(BigInt::ZERO, |sum, place| Some(sum * 60 + parse(place, 10)?))?,
    };
    Some(if text.starts_with('-') { -size } else { size }.into())
}

fn read_float(text: &str) -> Option<f64> {
    let text = text.replace('_', "").to_ascii_lowercase();
    let size = match unsigned(&text) {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        // The least place is added first, which decides the rounding.
        body => {
            let add = |(sum, unit): (f64, f64), place: &str| {
                Some((sum + place.trim().parse::<f64>().ok()? * unit, unit * 60.0))
            };
            body.rsplit(':').try_fold((0.0, 1.0), add)?.0
        }
    };
    Some(if text.starts_with('-') { -size } else { size })
}

fn read_binary(text: &str) -> Option<Value> {
    const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let digits: Vec<u8> = text.bytes().filter(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte)).collect();
    let bytes = GeneralPurpose::new(&base64::alphabet::STANDARD, LENIENT).decode(digits).ok()?;
    text.is_ascii().then(|| Value::Bytes(bytes.into()))
}
