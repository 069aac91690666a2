//! How a YAML scalar was written, where its value no longer shows that. `1.10` is the number 1.1 and `no` is false,
//! but an argument that is text means the characters.

use crate::{Span, Value};

/// `true` and `false` are not among them: trees rely on Salt's writing `True`, and it means the same.
const WORDS: [&str; 12] = ["yes", "Yes", "YES", "on", "On", "ON", "no", "No", "NO", "off", "Off", "OFF"];
/// Text is looked for in an argument's items and in theirs, as in `pkgs: [{nginx: 1.10}]`. Deeper values are options.
const MAX_DEPTH: usize = 2;

/// Enough to write a value as it was written, in two bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spelling {
    #[default]
    Usual,
    Word(u8),
    /// With leading zeros, to this width.
    Padded(u8),
    Decimals(u8),
    Signed,
    LowerHex(u8),
    UpperHex(u8),
    /// As in `22:22`.
    BaseSixty,
}

impl Spelling {
    /// The spelling with which `value` is `text`.
    pub(crate) fn of(text: &str, value: &Value) -> Self {
        let Ok(width) = u8::try_from(text.len()) else { return Self::Usual };
        let candidates = match value {
            Value::Bool(_) => {
                return WORDS
                    .iter()
                    .zip(0..)
                    .find(|(word, _)| **word == text)
                    .map_or(Self::Usual, |(_, index)| Self::Word(index));
            }
            Value::Int(_) => {
                &[Self::Padded(width), Self::Signed, Self::LowerHex(width), Self::UpperHex(width), Self::BaseSixty][..]
            }
            Value::Float(_) => &[Self::Decimals(text.rsplit('.').next().map_or(0, |decimals| decimals.len() as u8))],
            _ => return Self::Usual,
        };
        if *value.to_str() == *text {
            return Self::Usual;
        }
        candidates
            .iter()
            .copied()
            .find(|spelling| spelling.write(value).is_some_and(|own| own == text))
            .unwrap_or_default()
    }

    fn write(self, value: &Value) -> Option<String> {
        Some(match (self, value) {
            // A template may have put another value in its place.
            (Self::Word(index), Value::Bool(truth)) if *truth == (index < 6) => WORDS[usize::from(index)].to_owned(),
            (Self::Padded(width), Value::Int(number)) => format!("{number:0width$}", width = width.into()),
            (Self::Signed, Value::Int(number)) => format!("{number:+}"),
            (Self::LowerHex(width), Value::Int(number)) => format!("{number:#0width$x}", width = width.into()),
            (Self::UpperHex(width), Value::Int(number)) => format!("{number:#0width$X}", width = width.into()),
            (Self::BaseSixty, Value::Int(number @ 60..)) => {
                let mut places = String::new();
                let mut rest = *number;
                while rest >= 60 {
                    places = format!(":{:02}{places}", rest % 60);
                    rest /= 60;
                }
                format!("{rest}{places}")
            }
            (Self::Decimals(count), Value::Float(number)) => format!("{number:.count$}", count = count.into()),
            _ => return None,
        })
    }
}

impl Value {
    /// This value, which is declared at `span`, with text in place of each scalar that YAML changed.
    pub fn as_written(&self, span: Span) -> Self {
        self.respelt(span, MAX_DEPTH)
    }

    fn respelt(&self, span: Span, depth: usize) -> Self {
        match (self, depth.checked_sub(1)) {
            (Self::List(list), Some(depth)) => {
                let copy = crate::List::new();
                for (item, span) in list.spanned() {
                    copy.push_at(item.respelt(span, depth), span);
                }
                copy.into()
            }
            (Self::Dict(dict), Some(depth)) => {
                let copy = dict.shallow_copy();
                for entry in copy.map_mut().values_mut() {
                    entry.value = entry.value.respelt(entry.span, depth);
                }
                copy.into()
            }
            _ => span.spelling.write(self).map_or_else(|| self.clone(), Self::from),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{LineMap, Span, yaml};

    #[test]
    fn both_readers_keep_what_was_written() {
        let odd = ["no", "On", "1.10", "0.50", "0123", "-007", "+5", "0x1f", "0x0A", "22:22", "1:00:05"];
        // The second is not ASCII, and so goes to libyaml.
        for comment in ["", " # é"] {
            for text in odd {
                let document = format!("block: {text}{comment}\nflow: [{text}]\nnested:\n  - key: {text}\n");
                let loaded = yaml::load(&document, &LineMap::NONE).unwrap();
                let entries = loaded.as_dict().unwrap().spanned();
                let written: Vec<_> =
                    entries.iter().map(|(_, value, span)| format!("{:?}", value.as_written(*span))).collect();
                assert_eq!(written, [format!("'{text}'"), format!("['{text}']"), format!("[{{'key': '{text}'}}]")]);
            }
        }
        let usual = yaml::load("[true, 12, 1.5, '1.10', ~]", &LineMap::NONE).unwrap();
        assert_eq!(format!("{:?}", usual.as_written(Span::default())), "[True, 12, 1.5, '1.10', None]");
    }
}
