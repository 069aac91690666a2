use std::fmt::Write;

use crate::{Dict, Result, Value, bail, float_repr, order};

/// The arguments of Python's `json.dumps`. The defaults are Salt's, which leave non-ASCII text as it is.
#[derive(Clone, Debug, Default)]
pub struct DumpOptions {
    /// Spaces for each level. With `None`, it is all on one line.
    pub indent: Option<usize>,
    pub sort_keys: bool,
    /// What goes between items, and what goes after a key.
    pub separators: Option<(String, String)>,
    pub ensure_ascii: bool,
    /// Writes what JSON has no type for as its `repr`, in place of failing.
    pub repr_others: bool,
}

const MAX_INDENT: usize = 256;

/// The text, with no final newline.
pub fn dump(value: &Value, options: &DumpOptions) -> Result<String> {
    value.check_size()?;
    if options.indent.is_some_and(|indent| indent > MAX_INDENT) {
        bail!("the indent is past the limit of {MAX_INDENT} spaces");
    }
    let (comma, colon) = match &options.separators {
        Some((comma, colon)) => (comma.as_str(), colon.as_str()),
        None => (if options.indent.is_some() { "," } else { ", " }, ": "),
    };
    let mut writer = Writer { out: String::new(), options, comma, colon, depth: 0 };
    writer.value(value)?;
    Ok(writer.out)
}

struct Writer<'a> {
    out: String,
    options: &'a DumpOptions,
    comma: &'a str,
    colon: &'a str,
    depth: usize,
}

/// The spelling of a number, a boolean or `None`.
fn literal(value: &Value) -> Option<String> {
    Some(match value {
        Value::None => "null".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(_) | Value::BigInt(_) => value.to_string(),
        Value::Float(number) if number.is_nan() => "NaN".to_owned(),
        Value::Float(number) => float_repr(*number).replace("inf", "Infinity"),
        _ => return None,
    })
}

impl Writer<'_> {
    fn value(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::Str(text) => self.string(text),
            Value::List(list) => self.group(['[', ']'], &list.items(), Self::value)?,
            Value::Tuple(items) => self.group(['[', ']'], items, Self::value)?,
            Value::Dict(dict) => self.object(dict)?,
            _ => match literal(value) {
                Some(text) => self.out.push_str(&text),
                None if self.options.repr_others => self.string(&format!("{value:?}")),
                None => bail!("Object of type {} is not JSON serializable", value.type_name()),
            },
        }
        Ok(())
    }

    fn object(&mut self, dict: &Dict) -> Result<()> {
        let mut items = dict.items();
        if self.options.sort_keys && !order::sort_by_key(&mut items) {
            bail!("the keys cannot be sorted, because they are of different types");
        }
        self.group(['{', '}'], &items, |this, (key, value)| {
            match (key, literal(key)) {
                (Value::Str(text), _) => this.string(text),
                (_, Some(text)) => this.string(&text),
                _ => bail!("JSON keys must be str, int, float, bool or None, not {}", key.type_name()),
            }
            this.out.push_str(this.colon);
            this.value(value)
        })
    }

    fn group<T>(
        &mut self,
        [open, close]: [char; 2],
        items: &[T],
        write: impl Fn(&mut Self, &T) -> Result<()>,
    ) -> Result<()> {
        self.out.push(open);
        self.depth += 1;
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.out.push_str(self.comma);
            }
            self.new_line();
            write(self, item)?;
        }
        self.depth -= 1;
        if !items.is_empty() {
            self.new_line();
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self) {
        if let Some(indent) = self.options.indent {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n(' ', indent * self.depth));
        }
    }

    fn string(&mut self, mut text: &str) {
        let (out, ensure_ascii) = (&mut self.out, self.options.ensure_ascii);
        out.push('"');
        while let Some(at) =
            text.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' ') || (ensure_ascii && byte > b'~'))
        {
            out.push_str(&text[..at]);
            let mut rest = text[at..].chars();
            match rest.next().unwrap_or_default() {
                c @ ('"' | '\\') => out.extend(['\\', c]),
                '\n' => out.push_str("\\n"),
                '\r' => out.push_str("\\r"),
                '\t' => out.push_str("\\t"),
                '\u{8}' => out.push_str("\\b"),
                '\u{c}' => out.push_str("\\f"),
                c => c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(out, "\\u{unit:04x}")),
            }
            text = rest.as_str();
        }
        out.push_str(text);
        out.push('"');
    }
}
