//! Reads the plain YAML that most files are written in, several times faster than libyaml does.
//!
//! That is ASCII, with block lists and mappings whose scalars and flow collections each fit on a line. At anything
//! else, a mistake included, it gives up, and libyaml reads the text from its start.

use super::Dialect;
use super::scalar::Type;
use crate::limits::{MAX_DEPTH, MAX_VALUES};
use crate::spelling::Spelling;
use crate::{Dict, Entry, LineMap, List, Map, Span, Value};

/// libyaml takes nothing much longer for a key.
const MAX_KEY: usize = 1000;
/// How many different texts are remembered, so that the keys that every state repeats share their memory.
const REMEMBERED: usize = 64;

pub(super) fn load(dialect: Dialect, text: &str, lines: &LineMap) -> Option<Value> {
    let is_plain = text.bytes().fold(true, |so_far, byte| so_far & matches!(byte, b' '..=b'~' | b'\n'));
    if !is_plain || text.len() > MAX_VALUES / 2 {
        return None;
    }
    let texts = [const { Value::None }; REMEMBERED];
    let mut reader = Reader { text, lines, dialect, at: 0, line: 1, line_start: 0, texts, spelling: Spelling::Usual };
    reader.skip_blank();
    if reader.column() == Some(0) && text[reader.at..].starts_with("---\n") {
        reader.at += 3;
        reader.skip_blank();
    }
    let value = if reader.column().is_some() { reader.block(0)? } else { Value::None };
    reader.column().is_none().then_some(value)
}

struct Reader<'a> {
    text: &'a str,
    lines: &'a LineMap,
    dialect: Dialect,
    at: usize,
    line: usize,
    line_start: usize,
    texts: [Value; REMEMBERED],
    /// That of the last scalar that was not text.
    spelling: Spelling,
}

/// Moving through the text.
impl Reader<'_> {
    /// The end of the text reads as the end of a line.
    fn peek(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(b'\n')
    }

    fn rest(&self) -> &[u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// `None` at the end of the text, which is less than any column.
    fn column(&self) -> Option<usize> {
        (self.at < self.text.len()).then(|| self.at - self.line_start)
    }

    fn span(&self) -> Span {
        self.lines.span(self.line)
    }

    /// A span, with the spelling of the value that has just been read. That counts only if it is a number or a boolean.
    fn spelt(&self, span: Span) -> Span {
        Span { spelling: self.spelling, ..span }
    }

    fn skip_spaces(&mut self) {
        while self.peek(0) == b' ' {
            self.at += 1;
        }
    }

    /// Skips spaces, comments and line breaks.
    fn skip_blank(&mut self) {
        while let Some(byte) = self.rest().first() {
            match byte {
                b' ' => self.at += 1,
                b'#' => self.at += self.rest().iter().take_while(|byte| **byte != b'\n').count(),
                b'\n' => (self.at, self.line, self.line_start) = (self.at + 1, self.line + 1, self.at + 1),
                _ => break,
            }
        }
    }

    /// Goes on to the next line that has something on it, if this one has nothing more.
    fn end_line(&mut self) -> Option<()> {
        self.skip_spaces();
        let is_comment = self.peek(0) == b'#' && self.text[..self.at].ends_with(' ');
        (is_comment || self.peek(0) == b'\n').then(|| self.skip_blank())
    }

    /// Whether this is a dash or a colon that stands apart from what follows.
    fn is_at(&self, indicator: u8) -> bool {
        self.peek(0) == indicator && matches!(self.peek(1), b' ' | b'\n')
    }

    /// Takes the colon after a key that began at `start`.
    fn colon(&mut self, start: usize) -> Option<()> {
        self.skip_spaces();
        (self.is_at(b':') && self.at - start < MAX_KEY).then(|| self.at += 1)
    }
}

/// Blocks. Each ends at the start of a line's text, and its parent checks that line's indentation.
impl Reader<'_> {
    fn block(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH / 2 {
            return None;
        } else if self.is_at(b'-') {
            return self.sequence(depth + 1);
        }
        let (start, column) = (self.at, self.column());
        let first = self.inline(depth, false)?;
        match self.colon(start) {
            Some(()) => self.mapping(first, column, depth + 1),
            None => self.end_line().map(|()| first),
        }
    }

    fn sequence(&mut self, depth: usize) -> Option<Value> {
        let (list, column) = (List::new(), self.column());
        while self.column() == column && self.is_at(b'-') {
            let dash = self.span();
            self.at += 1;
            self.skip_blank();
            let (span, item) =
                if self.column() > column { (self.span(), self.block(depth)?) } else { (dash, Value::None) };
            list.push_at(item, self.spelt(span));
        }
        (self.column() <= column).then(|| list.into())
    }

    /// Begins after the colon of its first key.
    fn mapping(&mut self, mut key: Value, column: Option<usize>, depth: usize) -> Option<Value> {
        let mut map = Map::with_capacity(1);
        loop {
            let span = self.span();
            add(&mut map, key, Entry { value: self.value(column, depth)?, span: self.spelt(span) })?;
            if self.column() != column {
                return (self.column() < column).then(|| Dict::of_map(self.dialect.kind(), map).into());
            }
            let start = self.at;
            key = self.scalar(false)?;
            self.colon(start)?;
        }
    }

    /// What follows the colon of a key in this column.
    fn value(&mut self, column: Option<usize>, depth: usize) -> Option<Value> {
        if self.end_line().is_none() {
            let value = self.inline(depth, false)?;
            self.end_line().map(|()| value)
        } else if self.column() > column || (self.column() == column && self.is_at(b'-')) {
            self.block(depth)
        } else {
            Some(Value::None)
        }
    }
}

/// What fits on a line.
impl Reader<'_> {
    fn inline(&mut self, depth: usize, in_flow: bool) -> Option<Value> {
        match self.peek(0) {
            b'[' | b'{' if depth > MAX_DEPTH / 2 => None,
            b'[' => {
                let (list, span) = (List::new(), self.span());
                self.flow(b']', |reader| {
                    reader.inline(depth + 1, true).map(|item| list.push_at(item, reader.spelt(span)))
                })?;
                Some(list.into())
            }
            b'{' => {
                let (mut map, span) = (Map::default(), self.span());
                self.flow(b'}', |reader| {
                    let (start, key) = (reader.at, reader.scalar(true)?);
                    reader.colon(start)?;
                    reader.skip_spaces();
                    add(&mut map, key, Entry { value: reader.inline(depth + 1, true)?, span: reader.spelt(span) })
                })?;
                Some(Dict::of_map(self.dialect.kind(), map).into())
            }
            _ => self.scalar(in_flow),
        }
    }

    fn flow(&mut self, closer: u8, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.at += 1;
        self.skip_spaces();
        while self.peek(0) != closer {
            item(self)?;
            self.skip_spaces();
            if self.peek(0) != closer {
                (self.peek(0) == b',').then(|| self.at += 1)?;
                self.skip_spaces();
            }
        }
        self.at += 1;
        Some(())
    }

    fn scalar(&mut self, in_flow: bool) -> Option<Value> {
        match self.peek(0) {
            quote @ (b'\'' | b'"') => self.quoted(quote),
            b'-' | b'.' if !self.peek(1).is_ascii_alphanumeric() && self.peek(1) != b'/' => None,
            b'?' | b':' | b',' | b'[' | b']' | b'{' | b'}' | b'#' | b'&' | b'*' | b'!' => None,
            b'|' | b'>' | b'%' | b'@' | b'`' | b'\n' => None,
            _ => self.unquoted(in_flow),
        }
    }

    /// A doubled quote is left to whatever is expected next, which gives up.
    fn quoted(&mut self, quote: u8) -> Option<Value> {
        let length = self.rest()[1..].iter().position(|byte| [quote, b'\n', b'\\'].contains(byte))?;
        let text = &self.text[self.at + 1..][..length];
        (self.peek(length + 1) == quote).then(|| self.at += length + 2)?;
        Some(self.remembered(text))
    }

    fn unquoted(&mut self, in_flow: bool) -> Option<Value> {
        let start = self.at;
        loop {
            self.at += self.rest().iter().take_while(|byte| !MAY_END[usize::from(**byte)]).count();
            match self.peek(0) {
                b'\n' => break,
                b':' if self.is_at(b':') => break,
                b'#' if self.text[..self.at].ends_with(' ') => break,
                b',' | b']' | b'}' if in_flow => break,
                b':' | b'?' | b'[' | b'{' if in_flow => return None,
                _ => self.at += 1,
            }
        }
        let text = self.text[start..self.at].trim_ascii_end();
        match Type::of_plain(text) {
            Type::Text => Some(self.remembered(text)),
            Type::Merge | Type::Equals => None,
            kind => {
                let value = kind.read(text, self.dialect == Dialect::Standard)?;
                self.spelling = Spelling::of(text, &value);
                Some(value)
            }
        }
    }

    fn remembered(&mut self, text: &str) -> Value {
        let slot = &mut self.texts[usize::from(crate::Key::mark(text) >> 1) % REMEMBERED];
        if *slot != *text {
            *slot = text.into();
        }
        slot.clone()
    }
}

/// The bytes that may end an unquoted scalar.
const MAY_END: [bool; 256] = {
    let (mut table, mut bytes) = ([false; 256], b"\n:#,[]{}?".as_slice());
    while let [byte, rest @ ..] = bytes {
        (table[*byte as usize], bytes) = (true, rest);
    }
    table
};

fn add(map: &mut Map, key: Value, entry: Entry) -> Option<()> {
    (key.is_hashable() && map.insert(key, entry).is_none()).then_some(())
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const SCALARS: &str = "a¦b¦c d¦/e/f.g¦1¦010¦-2¦.5¦~¦no¦'q'¦\"r: #s\"¦''¦a:b¦a#b¦x [y]¦a, b?¦[]¦{}¦[a, 1,]¦[ [b] , 'c' ]¦\
                           {k: v}¦{\"k\" : [1], 2: {a: b},}¦1:30¦2001-01-01";
    const NOISE: &str = " ¦  ¦\n¦\n\n¦\n  ¦-¦- ¦:¦: ¦#¦ # c¦'¦\"¦,¦[¦]¦{¦}¦?¦\\¦---¦---\n¦...¦<<¦=¦&a¦*a¦|¦%¦a";

    fn pick<'a>(random: &mut Rng, choices: &'a str) -> &'a str {
        random.choice(choices.split('¦').collect::<Vec<_>>()).unwrap()
    }

    /// Writes a block whose first line is indented already.
    fn block(random: &mut Rng, indent: usize, out: &mut String) {
        let is_list = random.bool();
        for index in 0..random.usize(1..4) {
            out.push_str(&" ".repeat(if index > 0 { indent } else { 0 }));
            out.push_str(&if is_list { "-".to_owned() } else { format!("{}:", pick(random, SCALARS)) });
            match random.u8(if indent > 6 { 2..6 } else { 0..6 }) {
                0 if is_list => (out.push(' '), block(random, indent + 2, out)).0,
                0 | 1 => {
                    let deeper = indent + random.usize(..4);
                    out.extend([pick(random, "\n¦ # c\n¦\n\n#\n"), &" ".repeat(deeper)]);
                    block(random, deeper, out);
                }
                2 => out.push('\n'),
                _ => out.extend([" ", pick(random, SCALARS), pick(random, "\n¦\n¦  \n¦ # c: d\n")]),
            }
        }
    }

    /// The value with every type, kind and span in it.
    fn show(value: &Value) -> String {
        match value {
            Value::Dict(dict) => {
                let entries = dict.spanned().into_iter().map(|(key, value, span)| (key, show(&value), span.line));
                format!("{:?} {:?}", dict.kind(), entries.collect::<Vec<_>>())
            }
            Value::List(list) => list.spanned().iter().map(|(item, span)| format!("({} {span})", show(item))).collect(),
            _ => format!("{value:?}"),
        }
    }

    #[test]
    fn what_it_reads_is_what_libyaml_reads() {
        let file = crate::SourceFile::new("plain", "");
        let (mut random, lines, mut read) = (Rng::with_seed(1), LineMap::Whole(file.id()), 0);
        for _ in 0..40_000 {
            let mut text = String::new();
            block(&mut random, 0, &mut text);
            for _ in 0..random.usize(..3) {
                let at = random.usize(..=text.len());
                text.replace_range(at..text.len().min(at + random.usize(..3)), pick(&mut random, NOISE));
            }
            let dialect = random.choice([Dialect::Sls, Dialect::Data, Dialect::Standard]).unwrap();
            let Some(value) = load(dialect, &text, &lines) else { continue };
            let full = super::super::load::load_in_full(dialect, &text, &lines);
            assert_eq!(Ok(show(&value)), full.map(|full| show(&full)), "{text}");
            read += 1;
        }
        assert!(read > 10_000, "only {read} documents were plain");
    }
}
