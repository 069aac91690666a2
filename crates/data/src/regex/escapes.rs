//! The reading that patterns and replacement templates share.

use crate::{Diagnostic, Result, error};

pub(super) struct Cursor<'a> {
    symbols: &'a [char],
    pub at: usize,
    /// What is being read, for errors.
    subject: &'static str,
}

/// What a backslash and digits stand for.
pub(super) enum Numbered {
    Char(char),
    Group(usize),
}

/// The character that a letter names after a backslash. Outside a class, a pattern reads `\b` otherwise.
pub(super) fn control(letter: char) -> Option<char> {
    let at = "abfnrtv\\".find(letter)?;
    Some(b"\x07\x08\x0c\n\r\t\x0b\\"[at].into())
}

impl<'a> Cursor<'a> {
    pub fn new(symbols: &'a [char], subject: &'static str) -> Self {
        Self { symbols, at: 0, subject }
    }

    pub fn peek(&self) -> Option<char> {
        self.symbols.get(self.at).copied()
    }

    pub fn next(&mut self) -> Option<char> {
        self.peek().inspect(|_| self.at += 1)
    }

    pub fn eat(&mut self, wanted: char) -> bool {
        self.peek() == Some(wanted) && self.next().is_some()
    }

    /// Takes at most `most` characters that pass the test.
    pub fn take(&mut self, most: usize, test: impl Fn(char) -> bool) -> String {
        let taken: String = self.symbols[self.at..].iter().take(most).take_while(|c| test(**c)).collect();
        self.at += taken.chars().count();
        taken
    }

    /// Takes a group's name or number, and the character that closes it.
    pub fn name(&mut self, close: char) -> Result<String> {
        let name = self.take(usize::MAX, |c| c != close);
        match (self.eat(close), name.is_empty()) {
            (_, true) => Err(self.error("missing group name")),
            (false, _) => Err(self.error(format!("missing {close}, unterminated name"))),
            _ => Ok(name),
        }
    }

    /// The character after a backslash.
    pub fn escaped(&mut self) -> Result<char> {
        self.next().ok_or_else(|| self.error("bad escape (end of pattern)"))
    }

    /// Reads the digits after a backslash: octal if there are three or the first is 0, and otherwise a group.
    pub fn numbered(&mut self) -> Result<Numbered> {
        let three = self.symbols.get(self.at..self.at + 3).is_some_and(|next| next.iter().all(|c| c.is_digit(8)));
        if three || self.peek() == Some('0') {
            return self.octal().map(Numbered::Char);
        }
        Ok(Numbered::Group(self.take(2, |c| c.is_ascii_digit()).parse().unwrap_or_default()))
    }

    pub fn octal(&mut self) -> Result<char> {
        let code = u8::from_str_radix(&self.take(3, |c| c.is_digit(8)), 8);
        code.map(char::from).map_err(|_| self.error("octal escape value outside of range 0-0o377"))
    }

    pub fn hex(&mut self, length: usize) -> Result<char> {
        let digits = Some(self.take(length, |c| c.is_ascii_hexdigit())).filter(|digits| digits.len() == length);
        let code = digits.and_then(|digits| u32::from_str_radix(&digits, 16).ok());
        code.and_then(char::from_u32).ok_or_else(|| self.error("incomplete escape"))
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Diagnostic {
        error!("invalid {}: {problem} at position {}", self.subject, self.at.saturating_sub(1))
    }
}
