//! Rewrites Python's syntax as fancy-regex's.
//!
//! Every literal is spelt out and every flag resolved here, so nothing that only fancy-regex gives a meaning to
//! (`\<`, `[[:alpha:]]`, `&&`) can reach it.

use std::fmt::Write;

use super::Flags;
use super::escapes::{Cursor, Numbered, control};
use crate::Result;

/// What a text needs of a pattern. Most need neither, and get one that is far quicker to compile and to run.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Shape {
    /// `\w` and its kin need their Unicode tables.
    pub unicode: bool,
    /// `$` must also match before the final newline.
    pub final_newline: bool,
    /// A repeat of one character would keep more choices open than the engine has room for.
    pub long_runs: bool,
}

impl Shape {
    pub fn of(text: &[u8]) -> Self {
        Self { unicode: !text.is_ascii(), final_newline: text.ends_with(b"\n"), long_runs: false }
    }
}

/// fancy-regex allows 64 levels, and the translation adds a few.
const MAX_NESTING: usize = 50;
const ASCII_WORD: &str = "0-9A-Za-z_";

pub(super) struct Translation {
    pub syntax: String,
    pub group_count: usize,
    pub names: Vec<(String, usize)>,
    /// The parts of the shape that the translation depends on.
    pub sensitive: Shape,
}

/// Translates a pattern for texts of the given shape.
pub(super) fn translate(pattern: &[char], flags: Flags, bytes: bool, shape: Shape) -> Result<Translation> {
    let out = Translation { syntax: String::new(), group_count: 0, names: Vec::new(), sensitive: Shape::default() };
    let cursor = Cursor::new(pattern, "regular expression");
    let mut translator = Translator { cursor, out, flags, bytes, shape, open: Vec::new() };
    translator.branches()?;
    if translator.cursor.next().is_some() {
        return Err(translator.cursor.error("unbalanced parenthesis"));
    }
    if translator.flags.contains(Flags::IGNORECASE) {
        translator.out.syntax = format!("(?i:{})", translator.out.syntax);
    }
    Ok(translator.out)
}

struct Translator<'a> {
    cursor: Cursor<'a>,
    out: Translation,
    flags: Flags,
    bytes: bool,
    shape: Shape,
    /// The groups that are open, with their numbers if they capture.
    open: Vec<Option<usize>>,
}

/// What was last written, which decides whether a repeat may follow.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    Nothing,
    /// Something that matches exactly one character.
    Char,
    Atom,
    /// A look-around or an empty group. Python repeats them, and fancy-regex does not.
    Hollow,
    Repeat,
}

enum Member {
    Char(char),
    /// The inside of a class, or a whole negated one, which may nest in another.
    Set(String),
}

impl Translator<'_> {
    fn push(&mut self, syntax: &str) {
        self.out.syntax.push_str(syntax);
    }

    fn literal(&mut self, c: char) {
        match c {
            _ if c.is_ascii_alphanumeric() => self.out.syntax.push(c),
            '\0'..='\u{ff}' => _ = write!(self.out.syntax, r"\x{:02X}", c as u32),
            _ => self.out.syntax.push(c),
        }
    }

    /// Translates up to a closing parenthesis or the end.
    fn branches(&mut self) -> Result<()> {
        let (mut last, mut last_start) = (Last::Nothing, 0);
        while let Some(c) = self.cursor.peek().filter(|c| *c != ')') {
            self.cursor.next();
            let start = self.out.syntax.len();
            if self.flags.contains(Flags::VERBOSE) && " \t\n\r\u{b}\u{c}#".contains(c) {
                self.cursor.take(if c == '#' { usize::MAX } else { 0 }, |c| c != '\n');
            } else if let Some(bounds) = self.bounds(c)? {
                self.repeat(bounds, last, last_start)?;
                last = Last::Repeat;
            } else if let Some(item) = self.item(c)? {
                (last, last_start) = (item, start);
            }
        }
        Ok(())
    }

    /// The least and most times of a repeat. A brace that does not start one is a literal.
    fn bounds(&mut self, c: char) -> Result<Option<(u32, Option<u32>)>> {
        match c {
            '*' => return Ok(Some((0, None))),
            '+' => return Ok(Some((1, None))),
            '?' => return Ok(Some((0, Some(1)))),
            '{' if self.cursor.peek() != Some('}') => {}
            _ => return Ok(None),
        }
        let (start, cursor) = (self.cursor.at, &mut self.cursor);
        let least = cursor.take(usize::MAX, |c| c.is_ascii_digit());
        let most = if cursor.eat(',') { cursor.take(usize::MAX, |c| c.is_ascii_digit()) } else { least.clone() };
        if !cursor.eat('}') {
            cursor.at = start;
            return Ok(None);
        }
        let number = |digits: &str| {
            (!digits.is_empty())
                .then(|| digits.parse().map_err(|_| cursor.error("the repetition number is too large")))
                .transpose()
        };
        match (number(&least)?.unwrap_or(0), number(&most)?) {
            (least, Some(most)) if most < least => Err(cursor.error("min repeat greater than max repeat")),
            bounds => Ok(Some(bounds)),
        }
    }

    fn repeat(&mut self, (least, most): (u32, Option<u32>), last: Last, start: usize) -> Result<()> {
        let lazy = self.cursor.eat('?');
        let possessive = !lazy && self.cursor.eat('+');
        match last {
            Last::Nothing => return Err(self.cursor.error("nothing to repeat")),
            Last::Repeat => return Err(self.cursor.error("multiple repeat")),
            Last::Hollow if least > 0 => {}
            Last::Hollow => {
                self.out.syntax.insert_str(start, if lazy { "(?:|" } else { "(?:" });
                self.push(if lazy { ")" } else { "|)" });
            }
            // The same lengths, tried in the same order, with one open choice for each block.
            Last::Char if self.shape.long_runs && most.is_none() && !lazy => {
                let one = self.out.syntax[start..].to_owned();
                self.push(&format!("{{{least}}}(?:{one}{{1000}})*{one}{{0,999}}"));
            }
            Last::Char | Last::Atom => {
                let most = most.map(|most| most.to_string()).unwrap_or_default();
                self.push(&format!("{{{least},{most}}}{}", if lazy { "?" } else { "" }));
            }
        }
        if possessive {
            self.out.syntax.insert_str(start, "(?>");
            self.push(")");
        }
        Ok(())
    }

    /// Translates what starts with `c`. Comments and global flags leave nothing.
    fn item(&mut self, c: char) -> Result<Option<Last>> {
        let multiline = self.flags.contains(Flags::MULTILINE);
        match c {
            '(' => return self.group(),
            '\\' => return self.escape().map(Some),
            '[' => self.class()?,
            '.' => self.push(if self.flags.contains(Flags::DOTALL) { "(?s:.)" } else { "." }),
            '|' => self.push("|"),
            '^' => self.push(if multiline { "(?m:^)" } else { r"\A" }),
            '$' if multiline => self.push("(?m:$)"),
            '$' => {
                self.out.sensitive.final_newline = true;
                self.push(if self.shape.final_newline { r"(?=\n?\z)" } else { r"\z" });
            }
            _ => self.literal(c),
        }
        Ok(Some(if "|^$".contains(c) { Last::Nothing } else { Last::Char }))
    }

    fn escape(&mut self) -> Result<Last> {
        if self.cursor.peek().is_some_and(|c| c.is_ascii_digit()) {
            match self.cursor.numbered()? {
                Numbered::Char(c) => self.literal(c),
                Numbered::Group(number) => self.back_reference(number)?,
            }
            return Ok(Last::Atom);
        }
        let (letter, word) = (self.cursor.escaped()?, ASCII_WORD);
        let ascii_words = self.flags.contains(Flags::ASCII) && !self.bytes;
        match letter {
            'A' => self.push(r"\A"),
            'Z' => self.push(r"\z"),
            'b' if ascii_words => self.push(&format!("(?:(?<=[{word}])(?![{word}])|(?<![{word}])(?=[{word}]))")),
            'B' if ascii_words => self.push(&format!("(?:(?<=[{word}])(?=[{word}])|(?<![{word}])(?![{word}]))")),
            'b' => self.push(r"\b"),
            'B' => self.push(r"\B"),
            _ => {
                match self.member(letter)? {
                    Member::Char(c) => self.literal(c),
                    Member::Set(set) => self.push(&format!("[{set}]")),
                }
                return Ok(Last::Char);
            }
        }
        Ok(Last::Nothing)
    }

    /// An escape that means the same in a class as outside one.
    fn member(&mut self, letter: char) -> Result<Member> {
        Ok(Member::Char(match letter {
            'd' | 's' | 'w' => return Ok(Member::Set(self.category(letter).to_owned())),
            'D' | 'S' | 'W' => return Ok(Member::Set(format!("[^{}]", self.category(letter.to_ascii_lowercase())))),
            'x' => self.cursor.hex(2)?,
            'u' if !self.bytes => self.cursor.hex(4)?,
            'U' if !self.bytes => self.cursor.hex(8)?,
            'N' if !self.bytes => {
                return Err(self.cursor.error(r"\N{name} is not supported; write the character itself"));
            }
            _ if letter.is_ascii_alphanumeric() => {
                control(letter).ok_or_else(|| self.cursor.error(format!("bad escape \\{letter}")))?
            }
            _ => letter,
        }))
    }

    fn category(&mut self, letter: char) -> &'static str {
        let unicode = !self.bytes && !self.flags.contains(Flags::ASCII);
        self.out.sensitive.unicode |= unicode;
        match (letter, unicode && self.shape.unicode) {
            ('d', true) => r"\p{Nd}",
            ('d', false) => "0-9",
            ('w', true) => r"\p{L}\p{N}_",
            ('w', false) => ASCII_WORD,
            (_, true) => r"\s\x1C-\x1F",
            _ if unicode => r"\x09-\x0D\x1C-\x20",
            _ => r"\x09-\x0D\x20",
        }
    }

    fn class(&mut self) -> Result<()> {
        let opening = if self.cursor.eat('^') { "[^" } else { "[" };
        self.push(opening);
        let start = self.cursor.at;
        while self.cursor.at == start || !self.cursor.eat(']') {
            let (low, dash) = (self.class_member()?, self.cursor.at);
            if self.cursor.eat('-') && self.cursor.peek() != Some(']') {
                match (low, self.class_member()?) {
                    (Member::Char(low), Member::Char(high)) if low <= high => {
                        self.literal(low);
                        self.push("-");
                        self.literal(high);
                    }
                    _ => return Err(self.cursor.error("bad character range")),
                }
                continue;
            }
            self.cursor.at = dash;
            match low {
                Member::Char(c) => self.literal(c),
                Member::Set(set) => self.push(&set),
            }
        }
        self.push("]");
        Ok(())
    }

    fn class_member(&mut self) -> Result<Member> {
        match self.cursor.next() {
            None => Err(self.cursor.error("unterminated character set")),
            Some('\\') if self.cursor.peek().is_some_and(|c| c.is_digit(8)) => self.cursor.octal().map(Member::Char),
            Some('\\') => self.cursor.escaped().and_then(|letter| self.member(letter)),
            Some(c) => Ok(Member::Char(c)),
        }
    }

    fn back_reference(&mut self, number: usize) -> Result<()> {
        if number > self.out.group_count {
            return Err(self.cursor.error(format!("invalid group reference {number}")));
        } else if self.open.contains(&Some(number)) {
            return Err(self.cursor.error("cannot refer to an open group"));
        }
        self.push(&format!(r"\k<{number}>"));
        Ok(())
    }

    fn named(&self, name: &str) -> Result<usize> {
        let found = self.out.names.iter().find(|(known, _)| known == name);
        found.map(|(_, number)| *number).ok_or_else(|| self.cursor.error("unknown group name"))
    }

    fn group(&mut self) -> Result<Option<Last>> {
        if !self.cursor.eat('?') {
            return self.capture(None).map(Some);
        }
        let opening = match self.cursor.next() {
            Some('P') if self.cursor.eat('<') => {
                return self.cursor.name('>').and_then(|name| self.capture(Some(name))).map(Some);
            }
            Some('P') if self.cursor.eat('=') => {
                let name = self.cursor.name(')')?;
                return self.back_reference(self.named(&name)?).map(|()| Some(Last::Atom));
            }
            Some('#') => {
                self.cursor.take(usize::MAX, |c| c != ')');
                return if self.cursor.eat(')') {
                    Ok(None)
                } else {
                    Err(self.cursor.error("missing ), unterminated comment"))
                };
            }
            Some('(') => {
                let name = self.cursor.name(')')?;
                let number = name.parse().ok().filter(|number| *number > 0).map_or_else(|| self.named(&name), Ok)?;
                return self.enclose(&format!("(?({number})"), None).map(Some);
            }
            Some(':') => return self.enclose("(?:", None).map(Some),
            Some('>') => return self.enclose("(?>", None).map(Some),
            Some('=') => "(?=",
            Some('!') => "(?!",
            Some('<') if self.cursor.eat('=') => "(?<=",
            Some('<') if self.cursor.eat('!') => "(?<!",
            Some(c) if c == '-' || Flags::from_letter(c).is_some() => {
                self.cursor.at -= 1;
                return self.inline_flags();
            }
            _ => return Err(self.cursor.error("unknown extension")),
        };
        self.enclose(opening, None).map(|_| Some(Last::Hollow))
    }

    fn capture(&mut self, name: Option<String>) -> Result<Last> {
        self.out.group_count += 1;
        if let Some(name) = name {
            if name.starts_with(char::is_numeric) || !name.chars().all(|c| c == '_' || c.is_alphanumeric()) {
                return Err(self.cursor.error("bad character in group name"));
            } else if self.named(&name).is_ok() {
                return Err(self.cursor.error("redefinition of group name"));
            }
            self.out.names.push((name, self.out.group_count));
        }
        self.enclose("(", Some(self.out.group_count)).map(|_| Last::Atom)
    }

    fn enclose(&mut self, opening: &str, number: Option<usize>) -> Result<Last> {
        if self.open.len() >= MAX_NESTING {
            return Err(self.cursor.error(format!("groups nest deeper than the limit of {MAX_NESTING} levels")));
        }
        self.push(opening);
        self.open.push(number);
        let start = self.out.syntax.len();
        self.branches()?;
        self.open.pop();
        if !self.cursor.eat(')') {
            return Err(self.cursor.error("missing ), unterminated subpattern"));
        }
        let inside = &self.out.syntax[start..];
        let hollow = number.is_none() && is_hollow(inside);
        self.push(")");
        Ok(if hollow { Last::Hollow } else { Last::Atom })
    }

    fn inline_flags(&mut self) -> Result<Option<Last>> {
        let letters = |cursor: &mut Cursor| {
            let letters = cursor.take(usize::MAX, |c| Flags::from_letter(c).is_some());
            letters.chars().filter_map(Flags::from_letter).fold(Flags::NONE, |all, flag| all | flag)
        };
        let on = letters(&mut self.cursor);
        if self.cursor.eat(')') {
            if !self.out.syntax.is_empty() {
                return Err(self.cursor.error("global flags not at the start of the expression"));
            }
            self.flags |= on;
            return Ok(None);
        }
        let off = if self.cursor.eat('-') { letters(&mut self.cursor) } else { Flags::NONE };
        if !self.cursor.eat(':') {
            return Err(self.cursor.error("unknown flag"));
        }
        let outer = self.flags;
        self.flags = (outer.without(Flags::ASCII.when(on.contains(Flags::UNICODE))) | on).without(off);
        let last = self.enclose(if self.flags.contains(Flags::IGNORECASE) { "(?i:" } else { "(?-i:" }, None)?;
        self.flags = outer;
        Ok(Some(last))
    }
}

/// Whether translated syntax is something that fancy-regex refuses to repeat.
fn is_hollow(syntax: &str) -> bool {
    use fancy_regex::Expr;
    // Only a group that is empty or starts with an assertion can be, which saves parsing the rest.
    (syntax.is_empty() || syntax.starts_with(['(', '\\']))
        && Expr::parse_tree(syntax)
            .is_ok_and(|tree| matches!(tree.expr, Expr::Empty | Expr::LookAround(..) | Expr::Assertion(_)))
}
