//! Python's `str` and `repr`.

use std::fmt::{self, Write};

use crate::limits::MAX_DEPTH;
use crate::{DictKind, Value};

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Str(text) => f.write_str(text),
            Self::Int(number) if f.width().is_none() => fmt::Display::fmt(number, f),
            Self::Object(object) => f.write_str(&object.text()),
            _ => fmt::Debug::fmt(self, f),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printer { names_ordered: f.alternate(), out: f, open: Vec::new() }.value(self)
    }
}

struct Printer<'a> {
    out: &'a mut dyn Write,
    /// `{:#?}` writes `OrderedDict([...])` where Python would. Without it, all dicts look alike.
    names_ordered: bool,
    /// The containers being printed. Python prints one that holds itself as `[...]`.
    open: Vec<usize>,
}

impl Printer<'_> {
    fn value(&mut self, value: &Value) -> fmt::Result {
        match value {
            Value::None => self.out.write_str("None"),
            Value::Bool(flag) => self.out.write_str(if *flag { "True" } else { "False" }),
            Value::Int(number) => write!(self.out, "{number}"),
            Value::BigInt(number) => write!(self.out, "{number}"),
            Value::Float(number) => self.out.write_str(&float_repr(*number)),
            Value::Str(text) => self.out.write_str(&str_repr(text)),
            Value::Bytes(bytes) => {
                write!(self.out, "b{}", quote(bytes.iter().map(|byte| char::from(*byte)), |c| matches!(c, ' '..='~')))
            }
            Value::List(list) => self.group(list.id(), ["[", "]"], list.items().iter(), Self::value),
            Value::Tuple(items) => {
                let close = if items.len() == 1 { ",)" } else { ")" };
                self.group(items.as_ptr() as usize, ["(", close], items.iter(), Self::value)
            }
            Value::Dict(dict) if self.names_ordered && dict.kind() == DictKind::Ordered => {
                let marks = if dict.is_empty() { ["OrderedDict(", ")"] } else { ["OrderedDict([", "])"] };
                self.group(dict.id(), marks, dict.items().into_iter(), |this, pair| {
                    this.value(&Value::tuple(<[Value; 2]>::from(pair)))
                })
            }
            Value::Dict(dict) => self.group(dict.id(), ["{", "}"], dict.map().iter(), |this, (key, entry)| {
                this.value(key)?;
                this.out.write_str(": ")?;
                this.value(&entry.value)
            }),
            Value::Set(members) if members.is_empty() => self.out.write_str("set()"),
            Value::Set(members) => self.group(members.id(), ["{", "}"], members.map().keys(), Self::value),
            Value::Object(object) => self.out.write_str(&object.repr()),
        }
    }

    fn group<T>(
        &mut self,
        id: usize,
        [open, close]: [&str; 2],
        items: impl Iterator<Item = T>,
        print: impl Fn(&mut Self, T) -> fmt::Result,
    ) -> fmt::Result {
        self.out.write_str(open)?;
        if self.open.len() > MAX_DEPTH || self.open.contains(&id) {
            self.out.write_str("...")?;
        } else {
            self.open.push(id);
            for (index, item) in items.enumerate() {
                if index > 0 {
                    self.out.write_str(", ")?;
                }
                print(self, item)?;
            }
            self.open.pop();
        }
        self.out.write_str(close)
    }
}

/// Python's `repr` of a float: the shortest digits that read back the same.
pub fn float_repr(number: f64) -> String {
    if number.is_nan() {
        return "nan".into();
    }
    // With so few digits there is one shortest spelling, and in this range neither language uses an exponent.
    let short = number.to_string();
    if short.len() <= 15 && (1e-4..1e15).contains(&number.abs()) {
        return if short.contains('.') { short } else { short + ".0" };
    }
    let scientific = format!("{number:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else { return scientific };
    let length = digits.bytes().filter(u8::is_ascii_digit).count();
    // Between two candidates that are equally short and equally near, Python takes the even one and Rust the upper.
    let nearest = |text: String| Some(text).filter(|text| length > 15 && text.parse() == Ok(number));
    match exponent.parse::<i32>().unwrap_or_default() {
        -4..16 if number.fract() == 0.0 => format!("{number}.0"),
        exponent @ -4..16 => {
            let decimals = (length as i32 - 1 - exponent) as usize;
            nearest(format!("{number:.decimals$}")).unwrap_or_else(|| number.to_string())
        }
        exponent => {
            let nearest = nearest(format!("{number:.0$e}", length - 1));
            format!("{}e{exponent:+03}", nearest.as_deref().and_then(|text| text.split('e').next()).unwrap_or(digits))
        }
    }
}

/// Python's `repr` of text.
pub fn str_repr(text: &str) -> String {
    quote(text.chars(), is_printable)
}

/// Python's `str.isprintable`.
pub fn is_printable(c: char) -> bool {
    if c.is_ascii() {
        return !c.is_ascii_control();
    }
    // The standard library escapes by the same Unicode categories as Python, except for a leading combining mark.
    String::from_iter(['x', c]).escape_debug().count() == 2
}

fn quote(chars: impl Iterator<Item = char> + Clone, printable: fn(char) -> bool) -> String {
    let holds = |wanted| chars.clone().any(|c| c == wanted);
    let mark = if holds('\'') && !holds('"') { '"' } else { '\'' };
    let mut out = String::from(mark);
    for c in chars {
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if c == mark || c == '\\' => out.extend(['\\', c]),
            _ if printable(c) => out.push(c),
            '\0'..='\u{ff}' => out.push_str(&format!("\\x{:02x}", c as u32)),
            '\u{100}'..='\u{ffff}' => out.push_str(&format!("\\u{:04x}", c as u32)),
            _ => out.push_str(&format!("\\U{:08x}", c as u32)),
        }
    }
    out.push(mark);
    out
}

#[cfg(test)]
mod tests {
    use crate::{Value, dict, list};

    #[test]
    fn values_print_as_in_python() {
        let value = Value::from(
            dict! { "a" => list![1, 2.0, 1e16, 1e-5, "it's", "甲\u{a0}\n"], 2 => Value::tuple([Value::None]) },
        );
        assert_eq!(value.to_string(), r#"{'a': [1, 2.0, 1e+16, 1e-05, "it's", '甲\xa0\n'], 2: (None,)}"#);
    }

    #[test]
    fn a_list_that_holds_itself_prints_and_is_refused() {
        let list = list![1];
        list.push(list.clone());
        assert_eq!(format!("{list:?}"), "[1, [...]]");
        assert!(Value::from(list).check_size().is_err());
    }
}
