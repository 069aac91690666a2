//! Splits a template into text and the tokens inside tags, applying whitespace control.

use natron_data::{Diagnostic, Result, Source, Value, error};

use super::literal;
use crate::Syntax;
use crate::python::is_space;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'s> {
    Text(&'s str),
    PrintStart,
    PrintEnd,
    TagStart,
    TagEnd,
    Name(&'s str),
    Symbol(&'static str),
    Literal(Value),
    End,
}

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 26] = [
    ",", ":", "(", ")", "[", "]", "{", "}", ".", "|", "~", "==", "=", "!=", ">=", "<=", ">", "<", "+", "-", "//", "/",
    "**", "*", "%", ";",
];

#[derive(Clone, Copy, PartialEq)]
enum Opening {
    Print,
    Tag,
    Comment,
    LineTag,
    LineComment,
}

struct Lexer<'s, 'o> {
    text: &'s str,
    at: usize,
    line: u32,
    source: Source,
    syntax: &'o Syntax,
    /// The opening delimiters, longest first.
    openings: Vec<(&'o str, Opening)>,
    tokens: Vec<(Token<'s>, u32)>,
}

/// The tokens and their lines. Every newline of the text must be `\n`.
pub(super) fn tokenize<'s>(
    text: &'s str,
    header: Option<usize>,
    source: Source,
    syntax: &Syntax,
) -> Result<Vec<(Token<'s>, u32)>> {
    let mut openings = vec![
        (&*syntax.variable_start_string, Opening::Print),
        (&*syntax.block_start_string, Opening::Tag),
        (&*syntax.comment_start_string, Opening::Comment),
    ];
    openings.extend(syntax.line_statement_prefix.as_deref().map(|prefix| (prefix, Opening::LineTag)));
    openings.extend(syntax.line_comment_prefix.as_deref().map(|prefix| (prefix, Opening::LineComment)));
    openings.sort_by_key(|(delimiter, _)| std::cmp::Reverse(delimiter.len()));
    let mut lexer = Lexer { text, at: 0, line: 1, source, syntax, openings, tokens: Vec::new() };
    for (index, line) in text.split_inclusive('\n').enumerate().take(header.map_or(0, |header| header + 1)) {
        lexer.push_text(if Some(index) == header { "" } else { line });
        lexer.advance(line.len());
    }
    lexer.run()?;
    Ok(lexer.tokens)
}

impl<'s> Lexer<'s, '_> {
    fn run(&mut self) -> Result<()> {
        while let Some((start, end, opening)) = self.next_opening() {
            self.text_before(start, end, opening != Opening::Print);
            let line = self.line;
            match opening {
                Opening::Tag if self.raw_start() => self.raw(line)?,
                Opening::Comment => self.comment()?,
                Opening::LineComment => self.advance(self.rest().find('\n').unwrap_or(self.rest().len())),
                Opening::Print | Opening::Tag | Opening::LineTag => self.code(opening)?,
            }
        }
        self.push_text(self.rest());
        self.advance(self.rest().len());
        self.tokens.push((Token::End, self.line));
        Ok(())
    }

    fn rest(&self) -> &'s str {
        &self.text[self.at..]
    }

    fn advance(&mut self, bytes: usize) {
        self.line += self.rest().as_bytes()[..bytes].iter().filter(|byte| **byte == b'\n').count() as u32;
        self.at += bytes;
    }

    fn skip_space(&mut self) {
        self.advance(self.rest().len() - self.rest().trim_start_matches(is_space).len());
    }

    fn fail(&self, line: u32, problem: Diagnostic) -> Diagnostic {
        problem.at(self.source.line(line as usize))
    }

    fn push_text(&mut self, text: &'s str) {
        if !text.is_empty() {
            self.tokens.push((Token::Text(text), self.line));
        }
    }

    /// Where the next opening delimiter starts and ends.
    fn next_opening(&self) -> Option<(usize, usize, Opening)> {
        let bytes = self.text.as_bytes();
        let mut is_first = [false; 256];
        for (delimiter, _) in self.openings.iter() {
            is_first[usize::from(delimiter.as_bytes()[0])] = true;
        }
        (self.at..bytes.len()).filter(|at| is_first[usize::from(bytes[*at])]).find_map(|at| {
            let matching = self.openings.iter().filter(|(delimiter, _)| bytes[at..].starts_with(delimiter.as_bytes()));
            matching.copied().find_map(|(delimiter, opening)| {
                let indent = || self.at + self.text[self.at..at].trim_end_matches([' ', '\t', '\x0b']).len();
                let start = match opening {
                    Opening::LineTag => Some(indent()).filter(|start| self.starts_line(*start))?,
                    Opening::LineComment => indent(),
                    _ => at,
                };
                Some((start, at + delimiter.len(), opening))
            })
        })
    }

    fn starts_line(&self, at: usize) -> bool {
        at == 0 || self.text.as_bytes()[at - 1] == b'\n'
    }

    /// Emits the text before a delimiter, less what the delimiter strips, and moves past it and its sign.
    fn text_before(&mut self, start: usize, end: usize, is_block: bool) {
        let text = &self.text[self.at..start];
        let sign = self.text.as_bytes().get(end).filter(|sign| matches!(sign, b'-' | b'+'));
        let kept = match sign {
            Some(b'-') => text.trim_end_matches(is_space),
            None if is_block && self.syntax.lstrip_blocks => {
                let unindented = text.trim_end_matches(|c| c != '\n' && is_space(c));
                if self.starts_line(self.at + unindented.len()) { unindented } else { text }
            }
            _ => text,
        };
        self.push_text(kept);
        self.advance(end - self.at + usize::from(sign.is_some()));
    }

    /// Moves past a closing delimiter and the whitespace that it strips, if one is next.
    fn close(&mut self, delimiter: &str, is_block: bool) -> bool {
        let signed = |sign| self.rest().strip_prefix(sign).is_some_and(|rest| rest.starts_with(delimiter));
        if is_block && signed('+') {
            self.advance(delimiter.len() + 1);
        } else if signed('-') {
            self.advance(delimiter.len() + 1);
            self.skip_space();
        } else if let Some(after) = self.rest().strip_prefix(delimiter) {
            self.advance(delimiter.len() + usize::from(is_block && self.syntax.trim_blocks && after.starts_with('\n')));
        } else {
            return false;
        }
        true
    }

    fn comment(&mut self) -> Result<()> {
        let end = &self.syntax.comment_end_string;
        let Some(length) = self.rest().find(end) else {
            return Err(self
                .fail(self.line, error!("this comment is never closed with `{end}`"))
                .hint("to write such text as it is, put it between `{% raw %}` and `{% endraw %}`"));
        };
        self.advance(length - usize::from(self.rest()[..length].ends_with(['-', '+'])));
        self.close(end, true);
        Ok(())
    }

    /// The offset of the closing delimiter, if the tag whose inside starts at `at` holds only this word.
    fn lone_word(&self, at: usize, word: &str) -> Option<usize> {
        let rest = self.text[at..].trim_start_matches(is_space).strip_prefix(word)?.trim_start_matches(is_space);
        let unsigned = rest.strip_prefix(['-', '+']).unwrap_or(rest);
        unsigned.starts_with(&self.syntax.block_end_string).then_some(self.text.len() - rest.len())
    }

    fn raw_start(&mut self) -> bool {
        let Some(end) = self.lone_word(self.at, "raw").filter(|end| !self.text[*end..].starts_with('+')) else {
            return false;
        };
        self.advance(end - self.at);
        // `trim_blocks` does not apply to this one tag.
        self.close(&self.syntax.block_end_string, false)
    }

    fn raw(&mut self, line: u32) -> Result<()> {
        let opening = &self.syntax.block_start_string;
        let found = self.rest().match_indices(opening).find_map(|(offset, _)| {
            let (start, inside) = (self.at + offset, self.at + offset + opening.len());
            let signed = self.text[inside..].starts_with(['-', '+']);
            Some((start, inside, self.lone_word(inside + usize::from(signed), "endraw")?))
        });
        let (start, inside, end) =
            found.ok_or_else(|| self.fail(line, error!("this `raw` is never closed with `endraw`")))?;
        self.text_before(start, inside, true);
        self.advance(end - self.at);
        self.close(&self.syntax.block_end_string, true);
        Ok(())
    }

    fn close_code(&mut self, opening: Opening) -> bool {
        match opening {
            Opening::Print => self.close(&self.syntax.variable_end_string, false),
            Opening::Tag => self.close(&self.syntax.block_end_string, true),
            _ => {
                let rest = self.rest();
                let space = &rest[..rest.len() - rest.trim_start_matches(is_space).len()];
                let end = if space.len() == rest.len() { Some(rest.len()) } else { space.rfind('\n').map(|at| at + 1) };
                end.map(|end| self.advance(end)).is_some()
            }
        }
    }

    fn code(&mut self, opening: Opening) -> Result<()> {
        let (start, end, delimiter) = match opening {
            Opening::Print => (Token::PrintStart, Token::PrintEnd, &self.syntax.variable_end_string),
            _ => (Token::TagStart, Token::TagEnd, &self.syntax.block_end_string),
        };
        let (first_line, inside) = (self.line, self.at);
        self.tokens.push((start, first_line));
        let mut open = Vec::new();
        loop {
            let line = self.line;
            if open.is_empty() && self.close_code(opening) {
                self.tokens.push((end, line));
                return Ok(());
            }
            match self.rest().chars().next() {
                None => return Err(self.fail(first_line, error!("this tag is never closed with `{delimiter}`"))),
                Some(first) if is_space(first) => self.skip_space(),
                Some(first) => {
                    let (token, length) = self.token(first).map_err(|problem| {
                        // Having run on into other tags, it is this one that is at fault.
                        let mut later = self.text[inside..self.at].lines().skip(1);
                        match later.any(|line| line.trim_start().starts_with(&self.syntax.block_start_string)) {
                            true => self.fail(first_line, error!("this tag is never closed with `{delimiter}`")),
                            false => self.fail(line, problem),
                        }
                    })?;
                    self.balance(&token, &mut open, (delimiter, first_line))?;
                    self.tokens.push((token, line));
                    self.advance(length);
                }
            }
        }
    }

    fn token(&self, first: char) -> Result<(Token<'s>, usize)> {
        let rest = self.rest();
        let literal = |(value, length)| (Token::Literal(value), length);
        match first {
            '0'..='9' => literal::number(rest, self.text[..self.at].ends_with('.')).map(literal),
            '\'' | '"' => literal::string(rest, &self.syntax.newline_sequence).map(literal),
            _ if first == '_' || first.is_alphabetic() => {
                let length = rest.find(|c: char| c != '_' && !c.is_alphanumeric()).unwrap_or(rest.len());
                Ok((Token::Name(&rest[..length]), length))
            }
            _ => {
                let symbol = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
                let symbol = symbol.ok_or_else(|| error!("unexpected character {first:?}"))?;
                Ok((Token::Symbol(symbol), symbol.len()))
            }
        }
    }

    fn balance(&self, token: &Token, open: &mut Vec<(&str, u32)>, (delimiter, first_line): (&str, u32)) -> Result<()> {
        let Token::Symbol(symbol) = *token else { return Ok(()) };
        match symbol {
            "(" => open.push((")", self.line)),
            "[" => open.push(("]", self.line)),
            "{" => open.push(("}", self.line)),
            ")" | "]" | "}" => match open.pop() {
                Some((wanted, _)) if wanted == symbol => {}
                Some((wanted, line)) => {
                    return Err(
                        self.fail(line, error!("a bracket here is not closed: expected `{wanted}`, found `{symbol}`"))
                    );
                }
                None if symbol == "}" => {
                    return Err(self.fail(first_line, error!("unexpected `}}`: this tag must end with `{delimiter}`")));
                }
                None => return Err(self.fail(self.line, error!("unexpected `{symbol}`"))),
            },
            _ => {}
        }
        Ok(())
    }
}
