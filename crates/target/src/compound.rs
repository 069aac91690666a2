//! Compound expressions: words joined by `and`, `or`, `not` and parentheses, with Python's precedence.

use std::iter::Peekable;
use std::vec;

use natron_data::limits::MAX_DEPTH;
use natron_data::{Result, bail};

use crate::{Parser, Test};

pub(crate) fn is_operator(word: &str) -> bool {
    matches!(word, "and" | "or" | "not" | "(" | ")")
}

enum Token {
    Operator(String),
    Test(Test),
}

impl Parser<'_> {
    pub(crate) fn compound(&mut self, expression: &str, words: Vec<String>) -> Result<Test> {
        let (mut tokens, mut depth) = (Vec::new(), 0_usize);
        for word in self.expand_nodegroups(&words)? {
            match word.as_str() {
                "(" if depth == MAX_DEPTH => bail!("the target nests deeper than the limit of {MAX_DEPTH} levels"),
                "(" => depth += 1,
                ")" => depth = depth.saturating_sub(1),
                _ => {}
            }
            tokens.push(if is_operator(&word) { Token::Operator(word) } else { Token::Test(self.word(&word)?) });
        }
        if tokens.is_empty() {
            return Ok(Test::NEVER);
        }
        let mut grammar = Grammar(tokens.into_iter().peekable());
        let parsed = grammar.any().and_then(|test| match grammar.0.next() {
            None => Ok(test),
            Some(Token::Operator(word)) if word == ")" => Err("a `)` has no `(` with a space on each side"),
            Some(_) => Err("two parts have no `and` or `or` between them; write a space within a value as `?`"),
        });
        if parsed.as_ref().is_ok_and(|test| test.has(&|test| matches!(test, Test::Broken))) {
            self.warn(format!("the target `{expression}` lacks an `and` or `or` before a `(`"));
        }
        Ok(parsed.unwrap_or_else(|why| self.never(expression, why)))
    }

    /// One of `web*`, `G@os:Debian` or `G|@a:b|c`.
    fn word(&mut self, word: &str) -> Result<Test> {
        let (kind, delimiter, pattern) = split_prefix(word).unwrap_or(("glob", ":", word));
        let unbalanced = word.matches('(').count() != word.matches(')').count();
        let is_regex = kind.ends_with("pcre");
        if (word.starts_with('(') || word.ends_with(')')) && (kind == "glob" || (unbalanced && !is_regex)) {
            self.warn(format!("`{word}` is read as one pattern: parentheses need a space on each side"));
        }
        self.test(kind, pattern, delimiter)
    }
}

/// The kind, the delimiter and the pattern of a word that starts with a letter and `@`.
fn split_prefix(word: &str) -> Option<(&'static str, &str, &str)> {
    let (letter, rest) = word.split_at_checked(1)?;
    let kind = match letter {
        "G" => "grain",
        "P" => "grain_pcre",
        "I" => "pillar",
        "J" => "pillar_pcre",
        "L" => "list",
        "S" => "ipcidr",
        "E" => "pcre",
        "R" => "range",
        "T" => "resource",
        "M" => "managing_minion",
        _ => return None,
    };
    let split = |at: usize| Some((&rest[..at], rest[at..].strip_prefix('@').filter(|pattern| !pattern.is_empty())?));
    let delimited =
        rest.chars().next().filter(|_| "GPIJ".contains(letter)).and_then(|delimiter| split(delimiter.len_utf8()));
    let (delimiter, pattern) = delimited.or_else(|| Some((":", split(0)?.1)))?;
    Some((kind, delimiter, pattern))
}

struct Grammar(Peekable<vec::IntoIter<Token>>);

type Parsed = Result<Test, &'static str>;

impl Grammar {
    fn at(&mut self, operator: &str) -> bool {
        matches!(self.0.peek(), Some(Token::Operator(word)) if word == operator)
    }

    fn eat(&mut self, operator: &str) -> bool {
        self.at(operator) && self.0.next().is_some()
    }

    fn any(&mut self) -> Parsed {
        let mut tests = vec![self.all()?];
        while self.eat("or") {
            tests.push(self.all()?);
        }
        Ok(Test::Any(tests))
    }

    /// Salt reads `a not b` as `a and not b`.
    fn all(&mut self) -> Parsed {
        let mut tests = vec![self.negation()?];
        while self.eat("and") || self.at("not") {
            tests.push(self.negation()?);
        }
        Ok(Test::All(tests))
    }

    fn negation(&mut self) -> Parsed {
        if self.eat("not") { Ok(Test::Not(Box::new(self.operands()?))) } else { self.operands() }
    }

    fn operands(&mut self) -> Parsed {
        let mut test = self.operand()?;
        while self.at("(") {
            test = self.operand().map(|_| Test::Broken)?;
        }
        Ok(test)
    }

    fn operand(&mut self) -> Parsed {
        if self.eat("(") {
            if self.eat(")") {
                return Ok(Test::NEVER);
            }
            let inner = self.any()?;
            return if self.eat(")") { Ok(inner) } else { Err("a `(` has no `)` with a space on each side") };
        }
        match self.0.next() {
            Some(Token::Test(test)) => Ok(test),
            _ => Err("an `and`, `or` or `not` has nothing to work on"),
        }
    }
}
