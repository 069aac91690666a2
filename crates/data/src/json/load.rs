use num_bigint::BigInt;

use crate::limits::{MAX_DEPTH, MAX_DIGITS};
use crate::{Diagnostic, Dict, LineMap, List, Result, Span, Value, error};

/// Reads one value. Of a repeated key, the last value wins. Errors use Python's words, and never quote the text.
pub fn load(text: &str, lines: &LineMap) -> Result<Value> {
    let mut reader = Reader::new(text, lines);
    let value = reader.value(0)?;
    if reader.peek().is_some() { Err(reader.error("Extra data")) } else { Ok(value) }
}

/// Reads the value that some text starts with, and returns it with the rest of the text.
pub fn load_prefix(text: &str) -> Result<(Value, &str)> {
    let mut reader = Reader::new(text, &LineMap::NONE);
    Ok((reader.value(0)?, reader.rest))
}

struct Reader<'text, 'map> {
    rest: &'text str,
    line: usize,
    lines: &'map LineMap,
}

impl<'text, 'map> Reader<'text, 'map> {
    fn new(text: &'text str, lines: &'map LineMap) -> Self {
        Self { rest: crate::text::without_bom(text), line: 1, lines }
    }

    /// Skips white space, and looks at the next byte.
    fn peek(&mut self) -> Option<u8> {
        let blank = self.rest.bytes().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r')).count();
        let next = self.rest.as_bytes().get(blank).copied()?;
        self.line += self.rest[..blank].bytes().filter(|byte| *byte == b'\n').count();
        self.rest = &self.rest[blank..];
        Some(next)
    }

    fn eat(&mut self, word: &str) -> bool {
        self.peek();
        self.rest.strip_prefix(word).map(|rest| self.rest = rest).is_some()
    }

    fn next_span(&mut self) -> Span {
        self.peek();
        self.lines.span(self.line)
    }

    fn error(&self, problem: &str) -> Diagnostic {
        let span = self.lines.span(self.line);
        let error = if span.is_known() {
            error!("invalid JSON: {problem}")
        } else {
            error!("invalid JSON: {problem} on line {}", self.line)
        };
        match self.rest.bytes().next() {
            Some(b'\'') => error.hint("JSON strings take double quotes; in a template, use the `tojson` filter"),
            Some(b']' | b'}') => error.hint("JSON allows no comma after the last item"),
            _ => error,
        }
        .at(span)
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(self.error(&format!("it nests deeper than the limit of {MAX_DEPTH} levels")));
        }
        Ok(match self.peek() {
            Some(b'"') => self.string()?,
            Some(b'{') => self.object(depth + 1)?.into(),
            Some(b'[') => self.array(depth + 1)?.into(),
            _ if self.eat("true") => true.into(),
            _ if self.eat("false") => false.into(),
            _ if self.eat("null") => Value::None,
            _ if self.eat("NaN") => f64::NAN.into(),
            _ if self.eat("Infinity") => f64::INFINITY.into(),
            _ if self.eat("-Infinity") => f64::NEG_INFINITY.into(),
            _ => self.number()?,
        })
    }

    /// Reads from an opening bracket to its closing one.
    fn items(&mut self, close: &str, mut item: impl FnMut(&mut Self, Span) -> Result<()>) -> Result<()> {
        self.rest = &self.rest[1..];
        if self.eat(close) {
            return Ok(());
        }
        loop {
            let span = self.next_span();
            item(self, span)?;
            if self.eat(close) {
                return Ok(());
            } else if !self.eat(",") {
                return Err(self.error("Expecting ',' delimiter"));
            }
        }
    }

    fn array(&mut self, depth: usize) -> Result<List> {
        let list = List::new();
        self.items("]", |this, span| this.value(depth).map(|item| list.push_at(item, span)))?;
        Ok(list)
    }

    fn object(&mut self, depth: usize) -> Result<Dict> {
        let dict = Dict::new();
        self.items("}", |this, span| {
            if this.peek() != Some(b'"') {
                return Err(this.error("Expecting property name enclosed in double quotes"));
            }
            let key = this.string()?;
            if !this.eat(":") {
                return Err(this.error("Expecting ':' delimiter"));
            }
            this.value(depth).map(|value| dict.insert_at(key, value, span))
        })?;
        Ok(dict)
    }

    fn number(&mut self) -> Result<Value> {
        let bytes = self.rest.as_bytes();
        let digits_from = |at: usize| {
            Some(at + bytes.iter().skip(at).take_while(|byte| byte.is_ascii_digit()).count()).filter(|end| *end > at)
        };
        let is = |at: usize, among: &[u8]| bytes.get(at).is_some_and(|byte| among.contains(byte));
        let start = usize::from(is(0, b"-"));
        let whole = if is(start, b"0") {
            start + 1
        } else {
            digits_from(start).ok_or_else(|| self.error("Expecting value"))?
        };
        let fraction = if is(whole, b".") { digits_from(whole + 1).unwrap_or(whole) } else { whole };
        let exponent = || digits_from(fraction + 1 + usize::from(is(fraction + 1, b"+-")));
        let end = if is(fraction, b"eE") { exponent().unwrap_or(fraction) } else { fraction };
        let (text, rest) = self.rest.split_at(end);
        self.rest = rest;
        let value = match text.parse::<i64>() {
            Ok(number) => Some(number.into()),
            Err(_) if end > whole => text.parse().ok().map(Value::Float),
            Err(_) if end > MAX_DIGITS => None,
            Err(_) => text.parse::<BigInt>().ok().map(Value::from),
        };
        value.ok_or_else(|| self.error(&format!("a number is longer than the limit of {MAX_DIGITS} digits")))
    }

    fn string(&mut self) -> Result<Value> {
        self.rest = &self.rest[1..];
        let mut out = String::new();
        loop {
            let stop = self.rest.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '));
            let (plain, rest) = self.rest.split_at(stop.ok_or_else(|| self.error("Unterminated string"))?);
            self.rest = &rest[1..];
            match rest.as_bytes()[0] {
                b'"' if out.is_empty() => return Ok(plain.into()),
                b'"' => return Ok((out + plain).into()),
                b'\\' => {
                    out.push_str(plain);
                    out.push(self.escape().ok_or_else(|| self.error("Invalid \\escape"))?);
                }
                _ => return Err(self.error("Invalid control character")),
            }
        }
    }

    fn escape(&mut self) -> Option<char> {
        let (letter, rest) = self.rest.split_at_checked(1)?;
        self.rest = rest;
        Some(match letter {
            "\"" => '"',
            "\\" => '\\',
            "/" => '/',
            "b" => '\u{8}',
            "f" => '\u{c}',
            "n" => '\n',
            "r" => '\r',
            "t" => '\t',
            "u" => {
                let first = self.code_unit()?;
                char::from_u32(first.into()).or_else(|| {
                    self.rest = self.rest.strip_prefix("\\u")?;
                    char::decode_utf16([first, self.code_unit()?]).next()?.ok()
                })?
            }
            _ => return None,
        })
    }

    fn code_unit(&mut self) -> Option<u16> {
        let (digits, rest) = self.rest.split_at_checked(4).filter(|(digits, _)| !digits.starts_with('+'))?;
        self.rest = rest;
        u16::from_str_radix(digits, 16).ok()
    }
}
