//! From text to a [`Template`].

mod expressions;
mod lexer;
mod literal;
mod scopes;
mod statements;

use std::borrow::Cow;
use std::rc::Rc;

use natron_data::{Diagnostic, Result, Source, Value, error};

use self::lexer::Token;
use self::scopes::{Nesting, Scopes};
use crate::ast::{Block, Body, Template};
use crate::limits::MAX_NESTING;
use crate::{Dialect, Syntax};

impl Template {
    /// Parses the text of `source`. The name is for the [`Host`](crate::Host), which may resolve imports by it.
    pub fn parse(name: &str, text: &str, source: Source, syntax: &Syntax, dialect: &'static Dialect) -> Result<Self> {
        Self::parse_except(name, text, None, source, syntax, dialect, &|_, _| false)
    }

    /// As [`Template::parse`], leaving out a line near the top, counted from 0. Those above it are plain text.
    /// `is_added` says whether the host has a `filter` or `test` that the dialect lacks.
    pub fn parse_except(
        name: &str,
        text: &str,
        header: Option<usize>,
        source: Source,
        syntax: &Syntax,
        dialect: &'static Dialect,
        is_added: &dyn Fn(&str, &str) -> bool,
    ) -> Result<Self> {
        syntax.check().map_err(|problem| problem.at(source.line(1)))?;
        let text: Cow<str> =
            if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() };
        let text = text.strip_suffix('\n').filter(|_| !syntax.keep_trailing_newline).unwrap_or(&text);
        let parse = || {
            Parser::new(lexer::tokenize(text, header, source, syntax)?, source, syntax, dialect)
                .template(name, is_added)
        };
        parse().map_err(|problem| problem.context("Jinja syntax error"))
    }
}

struct Parser<'s> {
    /// Ends with [`Token::End`].
    tokens: Vec<(Token<'s>, u32)>,
    at: usize,
    source: Source,
    newline: &'s str,
    dialect: &'static Dialect,
    scopes: Scopes<'s>,
    blocks: Vec<Rc<Block>>,
    depth: usize,
    in_loop: bool,
    /// The filters and tests that do not exist, other than those that a condition guards.
    unknown: Vec<(&'static str, natron_data::Str, Diagnostic)>,
}

impl<'s> Parser<'s> {
    fn new(tokens: Vec<(Token<'s>, u32)>, source: Source, syntax: &'s Syntax, dialect: &'static Dialect) -> Self {
        let (scopes, blocks, unknown) = Default::default();
        let newline = &syntax.newline_sequence;
        Self { tokens, at: 0, source, newline, dialect, scopes, blocks, depth: 0, in_loop: false, unknown }
    }

    fn template(mut self, name: &str, is_added: &dyn Fn(&str, &str) -> bool) -> Result<Template> {
        let scope = self.scopes.enter(Nesting::Isolated);
        let (statements, _) = self.statements(None, &[])?;
        if let Some((.., problem)) = self.unknown.into_iter().find(|(kind, name, _)| !is_added(kind, name)) {
            return Err(problem);
        }
        Ok(Template {
            name: name.into(),
            source: self.source,
            newline: self.newline.into(),
            root: Body { scope, statements },
            blocks: self.blocks,
            layout: self.scopes.finish(),
        })
    }

    fn peek_at(&self, ahead: usize) -> &Token<'s> {
        self.tokens.get(self.at + ahead).map_or(&Token::End, |(token, _)| token)
    }

    fn peek(&self) -> &Token<'s> {
        self.peek_at(0)
    }

    fn line(&self) -> u32 {
        self.tokens.get(self.at).or(self.tokens.last()).map_or(1, |(_, line)| *line)
    }

    fn at_symbol(&self, symbol: &str) -> bool {
        matches!(self.peek(), Token::Symbol(found) if *found == symbol)
    }

    fn at_word(&self, word: &str) -> bool {
        matches!(self.peek(), Token::Name(found) if *found == word)
    }

    fn skip_symbol(&mut self, symbol: &str) -> bool {
        let found = self.at_symbol(symbol);
        self.at += usize::from(found);
        found
    }

    fn skip_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        self.at += usize::from(found);
        found
    }

    fn symbol(&mut self, symbol: &str) -> Result<()> {
        if self.skip_symbol(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn word(&mut self, word: &str) -> Result<()> {
        if self.skip_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    fn name(&mut self) -> Result<&'s str> {
        let Token::Name(name) = *self.peek() else { return Err(self.expected("a name")) };
        self.at += 1;
        Ok(name)
    }

    fn at_tag_end(&self) -> bool {
        matches!(self.peek(), Token::TagEnd | Token::PrintEnd)
    }

    fn tag_end(&mut self) -> Result<()> {
        if !self.at_tag_end() {
            return Err(self.expected("the end of the tag"));
        }
        self.at += 1;
        Ok(())
    }

    fn fail_at(&self, line: u32, problem: Diagnostic) -> Diagnostic {
        problem.at(self.source.line(line as usize))
    }

    fn fail(&self, problem: Diagnostic) -> Diagnostic {
        self.fail_at(self.line(), problem)
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let found = match self.peek() {
            // In pillar, a stray word may be part of a password.
            Token::Name(_) if self.source.is_secret() => "a name".into(),
            Token::Name(text) | Token::Symbol(text) => format!("`{text}`"),
            Token::Literal(Value::Str(_)) => "a string".into(),
            Token::Literal(_) => "a number".into(),
            Token::TagEnd | Token::PrintEnd => "the end of the tag".into(),
            Token::Text(_) | Token::TagStart | Token::PrintStart | Token::End => "the end of the template".into(),
        };
        let problem = self.fail(error!("expected {what}, found {found}"));
        let mut near = self.tokens[self.at.saturating_sub(3).min(self.tokens.len())..].windows(2).take(4);
        if near.any(|pair| pair.iter().all(|(token, _)| *token == Token::Symbol("{"))) {
            return problem.hint("inside a tag, write a variable without `{{ }}`, and join text to it with `~`");
        }
        problem
    }

    /// Counts a level of the tree, which the caller takes off `depth` again.
    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(self.fail(error!("tags and expressions nest deeper than the limit of {MAX_NESTING} levels")));
        }
        Ok(())
    }

    /// Parses something one level deeper.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        self.deepen()?;
        let parsed = parse(self);
        self.depth = depth;
        parsed
    }

    /// Parses items separated by commas, and the bracket that closes them.
    fn separated<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.skip_symbol(close) {
            items.push(item(self)?);
            if !self.at_symbol(close) && !self.skip_symbol(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }
}
