//! `str.format`, and the format specifications that `%` shares with it.

use natron_data::{Dict, Result, Value, bail, error, float_repr};
use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};

use super::number::Number;
use super::text::{Align, code_point, pad};
use crate::limits::check_text;
use crate::{Vm, defined};

const MAX_PRECISION: usize = 10_000;

pub(super) fn format(vm: &mut Vm, template: &str, positional: &[Value], named: &Dict) -> Result<String> {
    Formatter { vm, positional, named, next: Some(0) }.expand(template, 2)
}

struct Formatter<'a, 'h> {
    vm: &'a mut Vm<'h>,
    positional: &'a [Value],
    named: &'a Dict,
    /// What `{}` stands for, until a field gives its own number.
    next: Option<usize>,
}

impl Formatter<'_, '_> {
    fn expand(&mut self, mut rest: &str, depth: usize) -> Result<String> {
        let mut out = String::with_capacity(rest.len() + 32);
        while let Some(at) = rest.find(['{', '}']) {
            out.push_str(&rest[..at]);
            let (brace, after) = rest[at..].split_at(1);
            if let Some(after) = after.strip_prefix(brace) {
                out.push_str(brace);
                rest = after;
                continue;
            }
            let end = closing_brace(after).filter(|_| brace == "{" && depth > 0);
            let end = end.ok_or_else(|| error!("a `{brace}` has no partner").hint("write a plain brace twice"))?;
            out.push_str(&self.field(&after[..end], depth - 1)?);
            check_text(out.len())?;
            rest = &after[end + 1..];
        }
        Ok(out + rest)
    }

    fn field(&mut self, field: &str, depth: usize) -> Result<String> {
        let mut in_brackets = false;
        let path_end = field.find(|c| {
            in_brackets = (in_brackets || c == '[') && c != ']';
            !in_brackets && matches!(c, '!' | ':')
        });
        let (path, rest) = field.split_at(path_end.unwrap_or(field.len()));
        let (conversion, spec) = rest.split_once(':').unwrap_or((rest, ""));
        let value = self.look_up(path)?;
        let value = match conversion {
            "" => value,
            "!s" => super::text(&value)?.into(),
            "!r" => super::repr(&value)?.into(),
            "!a" => ascii(&value)?.into(),
            _ => bail!("a conversion must be `!s`, `!r` or `!a`"),
        };
        match &*self.expand(spec, depth)? {
            "" => Ok(super::text(&value)?.to_string()),
            spec => Spec::parse(spec).ok_or_else(|| error!("'{spec}' is not a format specification"))?.apply(&value),
        }
    }

    fn look_up(&mut self, path: &str) -> Result<Value> {
        let part_end = |text: &str| text.find(['.', '[']).unwrap_or(text.len());
        let (first, mut rest) = path.split_at(part_end(path));
        let mut value = self.argument(first)?;
        while !rest.is_empty() {
            if let Some(after) = rest.strip_prefix('.') {
                let name;
                (name, rest) = after.split_at(part_end(after));
                value = self.vm.attribute(&value, &name.into())?;
            } else {
                let key;
                (key, rest) = rest
                    .strip_prefix('[')
                    .and_then(|rest| rest.split_once(']'))
                    .ok_or_else(|| error!("'{path}' is not a field"))?;
                value = self.vm.item(&value, &key.parse::<u32>().map_or_else(|_| key.into(), Value::from))?;
            }
        }
        Ok(value)
    }

    fn argument(&mut self, name: &str) -> Result<Value> {
        let index;
        (index, self.next) = match (name.parse::<usize>(), self.next) {
            (Err(_), Some(next)) if name.is_empty() => (next, Some(next + 1)),
            (Ok(index), None | Some(0)) => (index, None),
            (Err(_), _) if !name.is_empty() => {
                return self.named.get(name).ok_or_else(|| error!("it was given no value for {{{name}}}"));
            }
            _ => bail!("either number all the fields or none"),
        };
        self.positional.get(index).cloned().ok_or_else(|| error!("it was given no value for field {index}"))
    }
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1;
    text.find(|c| {
        open += i32::from(c == '{') - i32::from(c == '}');
        open == 0
    })
}

/// Python's `ascii`.
pub(super) fn ascii(value: &Value) -> Result<String> {
    let escape = |c: char| match u32::from(c) {
        0..0x80 => c.to_string(),
        code @ 0x80..0x100 => format!("\\x{code:02x}"),
        code @ 0x100..0x1_0000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    Ok(super::repr(value)?.chars().map(escape).collect())
}

#[derive(Default)]
pub(super) struct Spec {
    pub fill: Option<char>,
    pub align: Option<char>,
    pub sign: Option<char>,
    pub alternate: bool,
    pub zero: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

/// Takes the next character if it is one of these.
pub(super) fn take(text: &mut &str, among: &str) -> Option<char> {
    let c = text.chars().next().filter(|c| among.contains(*c))?;
    *text = &text[c.len_utf8()..];
    Some(c)
}

pub(super) fn take_number(text: &mut &str) -> Option<usize> {
    let digits;
    (digits, *text) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

impl Spec {
    fn parse(mut text: &str) -> Option<Self> {
        let fill = text.chars().next().filter(|fill| text[fill.len_utf8()..].starts_with(['<', '>', '^', '=']));
        let text = &mut text;
        *text = &text[fill.map_or(0, char::len_utf8)..];
        let spec = Self {
            fill,
            align: take(text, "<>^="),
            sign: take(text, "+- "),
            alternate: take(text, "#").is_some(),
            zero: take(text, "0").is_some(),
            width: take_number(text).unwrap_or(0),
            grouping: take(text, ",_"),
            precision: if take(text, ".").is_some() { Some(take_number(text)?) } else { None },
            kind: take(text, "sbcdoxXneEfFgG%"),
        };
        text.is_empty().then_some(spec)
    }

    fn apply(&self, value: &Value) -> Result<String> {
        defined(value)?;
        let is_plain = self.sign.is_none() && self.grouping.is_none() && !self.alternate;
        let takes_grouping =
            !matches!((self.grouping, self.kind), (Some(','), Some('b' | 'o' | 'x' | 'X')) | (Some(_), Some('n')));
        match (value, Number::of(value), self.kind) {
            (Value::Str(text), _, None | Some('s')) if is_plain && self.align != Some('=') => {
                self.text(text, Align::Left)
            }
            (_, Some(Number::Int(code)), Some('c')) if is_plain && self.precision.is_none() => {
                self.number(false, "", &code_point(code.to_i64().unwrap_or(-1))?.to_string(), "")
            }
            (_, Some(Number::Int(number)), None | Some('b' | 'd' | 'o' | 'x' | 'X' | 'n'))
                if self.precision.is_none() && takes_grouping =>
            {
                self.integer(&number)
            }
            (Value::Float(number), _, None | Some('n')) if takes_grouping => self.float(*number),
            (_, Some(number), Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%')) => self.float(number.float()?),
            _ => bail!("the format specification does not suit {}", value.type_name()),
        }
    }

    fn filler(&self) -> char {
        self.fill.unwrap_or(if self.zero { '0' } else { ' ' })
    }

    fn padded(&self, text: &str, default: Align) -> Result<String> {
        let align = match self.align {
            Some('<') => Align::Left,
            Some('>') => Align::Right,
            Some('^') => Align::Middle,
            _ => default,
        };
        pad(text, self.width, self.filler(), align)
    }

    pub fn text(&self, text: &str, default: Align) -> Result<String> {
        let end = self.precision.and_then(|length| text.char_indices().nth(length)).map_or(text.len(), |(at, _)| at);
        self.padded(&text[..end], default)
    }

    /// A precision is the least number of digits, as for `%`.
    pub fn integer(&self, number: &BigInt) -> Result<String> {
        let (radix, prefix) = match self.kind {
            Some('b') => (2, "0b"),
            Some('o') => (8, "0o"),
            Some('x') => (16, "0x"),
            Some('X') => (16, "0X"),
            _ => (10, ""),
        };
        let mut digits = pad(&number.magnitude().to_str_radix(radix), self.precision.unwrap_or(0), '0', Align::Right)?;
        if self.kind == Some('X') {
            digits.make_ascii_uppercase();
        }
        self.number(number.is_negative(), if self.alternate { prefix } else { "" }, &digits, "")
    }

    pub fn float(&self, number: f64) -> Result<String> {
        if self.precision.is_some_and(|precision| precision > MAX_PRECISION) {
            bail!("the precision is past the limit of {MAX_PRECISION} digits");
        }
        let is_percent = self.kind == Some('%');
        let mut body = self.float_digits(number.abs() * if is_percent { 100.0 } else { 1.0 });
        if self.kind.is_some_and(|kind| kind.is_ascii_uppercase()) {
            body.make_ascii_uppercase();
        }
        body.extend(is_percent.then_some('%'));
        let (whole, rest) = body.split_at(body.find(|c: char| !c.is_ascii_digit()).unwrap_or(body.len()));
        self.number(number.is_sign_negative() && !number.is_nan(), "", whole, rest)
    }

    fn float_digits(&self, size: f64) -> String {
        if !size.is_finite() || (self.kind.is_none() && self.precision.is_none()) {
            return float_repr(size);
        }
        let precision = self.precision.unwrap_or(6);
        let scientific = |decimals: usize| {
            let text = format!("{size:.decimals$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
            (digits.to_owned(), exponent.parse::<i64>().unwrap_or(0))
        };
        let (mut digits, exponent, is_general) = match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            Some('f' | '%') => (format!("{size:.precision$}"), None, false),
            Some('e') => (scientific(precision).0, Some(scientific(precision).1), false),
            _ => {
                let significant = precision.max(1) as i64;
                match scientific(significant as usize - 1) {
                    (_, exponent) if (-4..significant - i64::from(self.kind.is_none())).contains(&exponent) => {
                        (format!("{size:.0$}", (significant - 1 - exponent) as usize), None, true)
                    }
                    (digits, exponent) => (digits, Some(exponent), true),
                }
            }
        };
        if is_general && !self.alternate && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        if !digits.contains('.') {
            let keeps_zero = self.kind.is_none() && exponent.is_none();
            digits.push_str(if keeps_zero {
                ".0"
            } else if self.alternate {
                "."
            } else {
                ""
            });
        }
        digits + &exponent.map(|exponent| format!("e{exponent:+03}")).unwrap_or_default()
    }

    /// Lays out a number: its sign, its prefix, its whole digits in groups, and the rest.
    fn number(&self, is_negative: bool, prefix: &str, whole: &str, rest: &str) -> Result<String> {
        let sign = if is_negative { Some('-') } else { self.sign.filter(|sign| *sign != '-') };
        let head = String::from_iter(sign) + prefix;
        if self.align.map_or(!self.zero, |align| align != '=') {
            return self.padded(&(head + &self.grouped(whole, 0) + rest), Align::Right);
        }
        let room = self.width.saturating_sub(head.len() + rest.len());
        check_text(room)?;
        let whole = self.grouped(whole, if self.filler() == '0' { room } else { 0 });
        Ok(head + &pad(&whole, room, self.filler(), Align::Right)? + rest)
    }

    /// Puts separators among the digits, and zeros before them until they fill `room`.
    fn grouped(&self, digits: &str, room: usize) -> String {
        let Some(separator) = self.grouping.filter(|_| !digits.is_empty()) else { return digits.to_owned() };
        let group = if matches!(self.kind, Some('b' | 'o' | 'x' | 'X')) { 4 } else { 3 };
        let mut reversed = Vec::new();
        for (count, digit) in digits.chars().rev().chain(std::iter::repeat('0')).enumerate() {
            if count >= digits.len() && reversed.len() >= room {
                break;
            }
            reversed.extend((count > 0 && count % group == 0).then_some(separator));
            reversed.push(digit);
        }
        reversed.into_iter().rev().collect()
    }
}
