//! How `{{ }}` writes lists and dicts: as Python does, but so that YAML reads a dict's line breaks back.

use std::fmt::Write;

use natron_data::{Result, Value};
use natron_jinja::python;

pub(crate) fn print(value: &Value) -> Result<String> {
    let mut out = String::new();
    write_value(value, &mut out).map(|()| out)
}

fn write_value(value: &Value, out: &mut String) -> Result<()> {
    match value {
        Value::List(list) => write_group(["[", "]"], list.items().iter(), out, write_value),
        Value::Tuple(items) => {
            write_group(["(", if items.len() == 1 { ",)" } else { ")" }], items.iter(), out, write_value)
        }
        Value::Dict(dict) => write_group(["{", "}"], dict.map().iter(), out, |(key, entry), out| {
            _ = write!(out, "{key:?}: ");
            match &entry.value {
                Value::Str(text) if text.contains(['\n', '\r', '\t']) => out.push_str(&double_quoted(text, true)),
                other => python::truth(other).and_then(|_| write_value(other, out))?,
            }
            Ok(())
        }),
        _ => {
            _ = write!(out, "{value:?}");
            Ok(())
        }
    }
}

fn write_group<T>(
    [open, close]: [&str; 2],
    items: impl Iterator<Item = T>,
    out: &mut String,
    write_item: impl Fn(T, &mut String) -> Result<()>,
) -> Result<()> {
    out.push_str(open);
    for (index, item) in items.enumerate() {
        out.push_str(if index == 0 { "" } else { ", " });
        write_item(item, out)?;
    }
    out.push_str(close);
    Ok(())
}

/// A YAML scalar in double quotes, on one line.
pub(crate) fn double_quoted(text: &str, allow_unicode: bool) -> String {
    const SPECIAL: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
    const LETTERS: &str = "0abtnvfre\"\\N_LP";
    let mut out = String::from('"');
    for c in text.chars() {
        let is_unicode = matches!(c, '\u{a0}'..='\u{fffd}') && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}');
        if (matches!(c, ' '..='~') && !matches!(c, '"' | '\\')) || (allow_unicode && is_unicode) {
            out.push(c);
            continue;
        }
        _ = match (SPECIAL.chars().zip(LETTERS.chars()).find(|(special, _)| *special == c), u32::from(c)) {
            (Some((_, letter)), _) => write!(out, "\\{letter}"),
            (None, code @ ..=0xff) => write!(out, "\\x{code:02X}"),
            (None, code @ ..=0xffff) => write!(out, "\\u{code:04X}"),
            (None, code) => write!(out, "\\U{code:08X}"),
        };
    }
    out + "\""
}
