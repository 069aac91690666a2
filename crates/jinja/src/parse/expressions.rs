//! Expressions, from the loosest operator to the tightest.

use natron_data::{Dict, Result, Str, Value, error};

use super::{Parser, Token};
use crate::ast::{Applied, Argument, Expr, Kind, Operation};
use crate::python::{Comparison, Operator};
use crate::{Filter, Test};

/// How tightly an infix operator binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Or,
    And,
    Not,
    Compare,
    Sum,
    Concat,
    Product,
    Power,
    Unary,
}

impl Parser<'_> {
    /// One expression, or several with commas between them, which make a tuple.
    pub(super) fn tuple(&mut self, item: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let line = self.line();
        let first = item(self)?;
        if !self.at_symbol(",") {
            return Ok(first);
        }
        let mut items = vec![first];
        while self.skip_symbol(",") && !self.at_tag_end() && !self.at_symbol(")") {
            items.push(item(self)?);
        }
        Ok(Expr { kind: Kind::Tuple(items), line })
    }

    pub(super) fn expression(&mut self) -> Result<Expr> {
        self.nested(|this| {
            let (line, unknown) = (this.line(), this.unknown.len());
            let mut value = this.unconditional()?;
            while this.skip_word("if") {
                this.deepen()?;
                let condition = this.unconditional()?;
                let otherwise = this.skip_word("else").then(|| this.expression()).transpose()?;
                value = Expr { kind: Kind::Conditional(Box::new((condition, value, otherwise))), line };
                this.unknown.truncate(unknown);
            }
            Ok(value)
        })
    }

    /// An expression that stops before `if`.
    pub(super) fn unconditional(&mut self) -> Result<Expr> {
        self.infix(Level::Or)
    }

    /// An expression whose operators all bind at least as tightly as `loosest`.
    fn infix(&mut self, loosest: Level) -> Result<Expr> {
        let (depth, line) = (self.depth, self.line());
        let mut left = if loosest <= Level::Not && self.skip_word("not") {
            Expr { kind: Kind::Not(Box::new(self.nested(|this| this.infix(Level::Not))?)), line }
        } else {
            let operand = self.unary()?;
            self.filters(operand)?
        };
        loop {
            let line = self.line();
            let kind = if loosest <= Level::Or && self.skip_word("or") {
                Kind::Or(self.joined(left, "or", Level::And)?)
            } else if loosest <= Level::And && self.skip_word("and") {
                Kind::And(self.joined(left, "and", Level::Not)?)
            } else if loosest <= Level::Compare && self.comparison().is_some() {
                self.comparisons(left)?
            } else if loosest <= Level::Concat && self.at_symbol("~") {
                let mut parts = vec![left];
                while self.skip_symbol("~") {
                    parts.push(self.infix(Level::Product)?);
                }
                Kind::Concat(parts)
            } else if self.operator(loosest).is_some() {
                let mut operations = Vec::new();
                while let Some((operator, right)) = self.operator(loosest) {
                    let line = self.line();
                    self.at += 1;
                    operations.push(Operation { operator, right: self.infix(right)?, line });
                }
                Kind::Arithmetic(Box::new(left), operations)
            } else {
                self.depth = depth;
                return Ok(left);
            };
            self.deepen()?;
            left = Expr { kind, line };
        }
    }

    /// The operands of a chain of `and` or of `or`, whose first word has been read.
    fn joined(&mut self, first: Expr, word: &str, level: Level) -> Result<Vec<Expr>> {
        let mut operands = vec![first, self.infix(level)?];
        while self.skip_word(word) {
            operands.push(self.infix(level)?);
        }
        Ok(operands)
    }

    /// The arithmetic operator that is next, unless it is looser than `loosest`, and the level of its right side.
    fn operator(&self, loosest: Level) -> Option<(Operator, Level)> {
        let Token::Symbol(symbol) = self.peek() else { return None };
        let (operator, level, right) = match *symbol {
            "+" => (Operator::Add, Level::Sum, Level::Concat),
            "-" => (Operator::Subtract, Level::Sum, Level::Concat),
            "*" => (Operator::Multiply, Level::Product, Level::Power),
            "/" => (Operator::Divide, Level::Product, Level::Power),
            "//" => (Operator::FloorDivide, Level::Product, Level::Power),
            "%" => (Operator::Remainder, Level::Product, Level::Power),
            "**" => (Operator::Power, Level::Power, Level::Unary),
            _ => return None,
        };
        (loosest <= level).then_some((operator, right))
    }

    fn comparison(&self) -> Option<Comparison> {
        Some(match self.peek() {
            Token::Symbol("==") => Comparison::Equal,
            Token::Symbol("!=") => Comparison::NotEqual,
            Token::Symbol("<") => Comparison::Less,
            Token::Symbol("<=") => Comparison::LessOrEqual,
            Token::Symbol(">") => Comparison::Greater,
            Token::Symbol(">=") => Comparison::GreaterOrEqual,
            Token::Name("in") => Comparison::In,
            Token::Name("not") if *self.peek_at(1) == Token::Name("in") => Comparison::NotIn,
            _ => return None,
        })
    }

    fn comparisons(&mut self, first: Expr) -> Result<Kind> {
        let mut rest = Vec::new();
        while let Some(comparison) = self.comparison() {
            self.at += if comparison == Comparison::NotIn { 2 } else { 1 };
            rest.push((comparison, self.infix(Level::Sum)?));
        }
        Ok(Kind::Compare(Box::new(first), rest))
    }

    fn unary(&mut self) -> Result<Expr> {
        let line = self.line();
        let operand = if self.skip_symbol("-") {
            Expr { kind: Kind::Negative(Box::new(self.nested(Self::unary)?)), line }
        } else if self.skip_symbol("+") {
            Expr { kind: Kind::Positive(Box::new(self.nested(Self::unary)?)), line }
        } else {
            self.primary()?
        };
        self.postfix(operand)
    }

    fn primary(&mut self) -> Result<Expr> {
        let (line, token) = (self.line(), self.peek().clone());
        if !matches!(token, Token::Name(_) | Token::Literal(_) | Token::Symbol("(" | "[" | "{")) {
            return Err(self.expected("an expression"));
        }
        self.at += 1;
        let kind = match token {
            Token::Name("true" | "True") => Kind::Constant(true.into()),
            Token::Name("false" | "False") => Kind::Constant(false.into()),
            Token::Name("none" | "None") => Kind::Constant(Value::None),
            Token::Name(name) => Kind::Variable(self.scopes.read(name)),
            Token::Literal(Value::Str(text)) => Kind::Constant(self.adjacent_strings(text)),
            Token::Literal(number) => Kind::Constant(number),
            Token::Symbol("(") if self.skip_symbol(")") => Kind::Tuple(Vec::new()),
            Token::Symbol("(") => {
                let inside = self.tuple(Self::expression)?;
                return self.symbol(")").map(|()| inside);
            }
            Token::Symbol("[") => Kind::List(self.separated("]", Self::expression)?),
            _ => self.dict()?,
        };
        Ok(Expr { kind, line })
    }

    fn adjacent_strings(&mut self, first: Str) -> Value {
        let mut joined = None;
        while let Token::Literal(Value::Str(next)) = self.peek() {
            joined.get_or_insert_with(|| first.to_string()).push_str(next);
            self.at += 1;
        }
        joined.map_or(Value::Str(first), Value::from)
    }

    fn dict(&mut self) -> Result<Kind> {
        let pairs = self.separated("}", |this| {
            let key = this.expression()?;
            this.symbol(":")?;
            Ok((key, this.expression()?))
        })?;
        let keys = Dict::new();
        keys.map_mut().reserve_exact(pairs.len());
        for (key, _) in &pairs {
            if let Kind::Constant(constant) = &key.kind {
                keys.insert_at(constant, (), self.source.line(key.line as usize));
            }
        }
        Ok(if keys.len() == pairs.len() {
            Kind::Record(keys, pairs.into_iter().map(|(_, value)| value).collect())
        } else {
            Kind::Dict(pairs)
        })
    }

    fn postfix(&mut self, mut value: Expr) -> Result<Expr> {
        loop {
            let line = self.line();
            let kind = if self.skip_symbol(".") {
                self.dotted(value)?
            } else if self.skip_symbol("[") {
                self.subscript(value)?
            } else if self.at_symbol("(") {
                Kind::Call(Box::new(value), self.arguments()?)
            } else {
                return Ok(value);
            };
            self.deepen()?;
            value = Expr { kind, line };
        }
    }

    fn dotted(&mut self, owner: Expr) -> Result<Kind> {
        if let Token::Literal(index @ Value::Int(_)) = self.peek() {
            let index = Expr { kind: Kind::Constant(index.clone()), line: self.line() };
            self.at += 1;
            return Ok(Kind::Item(Box::new([owner, index])));
        }
        Ok(Kind::Attribute(Box::new(owner), self.name()?.into()))
    }

    fn subscript(&mut self, owner: Expr) -> Result<Kind> {
        let bound =
            |this: &mut Self| (!this.at_symbol(":") && !this.at_symbol("]")).then(|| this.expression()).transpose();
        let (line, start) = (self.line(), bound(self)?);
        if self.skip_symbol(":") {
            let stop = bound(self)?;
            let step = if self.skip_symbol(":") { bound(self)? } else { None };
            self.symbol("]")?;
            return Ok(Kind::Slice(Box::new(owner), Box::new([start, stop, step])));
        }
        let mut keys = Vec::from_iter(start);
        while self.skip_symbol(",") {
            keys.push(self.expression()?);
        }
        self.symbol("]")?;
        let key = <[Expr; 1]>::try_from(keys).map_or_else(|keys| Expr { kind: Kind::Tuple(keys), line }, |[key]| key);
        Ok(Kind::Item(Box::new([owner, key])))
    }

    /// The arguments in parentheses, if there are any parentheses.
    fn arguments(&mut self) -> Result<Vec<Argument>> {
        if !self.skip_symbol("(") {
            return Ok(Vec::new());
        }
        let mut only_named = false;
        self.separated(")", |this| {
            if this.skip_symbol("*") {
                return Ok(Argument::Spread(this.expression()?));
            }
            let argument = if this.skip_symbol("**") {
                Argument::SpreadNamed(this.expression()?)
            } else if let (Token::Name(name), Token::Symbol("=")) = (this.peek(), this.peek_at(1)) {
                let name = Str::from(*name);
                this.at += 2;
                Argument::Named(name, this.expression()?)
            } else if only_named {
                return Err(this.fail(error!("an argument without a name cannot follow one with a name")));
            } else {
                return Ok(Argument::Positional(this.expression()?));
            };
            only_named = true;
            Ok(argument)
        })
    }

    fn filters(&mut self, mut value: Expr) -> Result<Expr> {
        loop {
            let line = self.line();
            let kind = if self.skip_symbol("|") {
                Kind::Filter(Box::new((value, self.filter()?)))
            } else if self.skip_word("is") {
                let negated = self.skip_word("not");
                let kind = Kind::Test(Box::new((value, self.test()?)));
                if negated { Kind::Not(Box::new(Expr { kind, line })) } else { kind }
            } else if self.at_symbol("(") {
                Kind::Call(Box::new(value), self.arguments()?)
            } else {
                return Ok(value);
            };
            self.deepen()?;
            value = Expr { kind, line };
        }
    }

    /// Reads a filter's or test's name, and looks it up.
    fn named<F>(&mut self, kind: &'static str, find: impl Fn(&str) -> Result<F>) -> Result<(Str, Result<F>)> {
        let line = self.line();
        let mut name = Str::from(self.name()?);
        while self.skip_symbol(".") {
            name = format!("{name}.{}", self.name()?).into();
        }
        let function = find(&name).map_err(|problem| self.fail_at(line, problem));
        if let Err(problem) = &function
            && !self.scopes.in_condition()
        {
            self.unknown.push((kind, name.clone(), problem.clone()));
        }
        Ok((name, function))
    }

    pub(super) fn filter(&mut self) -> Result<Applied<Filter>> {
        let dialect = self.dialect;
        let (name, function) = self.named("filter", |name| dialect.filter(name))?;
        Ok(Applied { name, function, arguments: self.arguments()? })
    }

    fn test(&mut self) -> Result<Applied<Test>> {
        let dialect = self.dialect;
        let (name, function) = self.named("test", |name| dialect.test(name))?;
        let arguments = match self.peek() {
            Token::Name("else" | "or" | "and") => Vec::new(),
            Token::Name("is") => return Err(self.fail(error!("tests cannot be chained with `is`"))),
            Token::Name(_) | Token::Literal(_) | Token::Symbol("[" | "{") => {
                let argument = self.primary()?;
                vec![Argument::Positional(self.postfix(argument)?)]
            }
            _ => self.arguments()?,
        };
        Ok(Applied { name, function, arguments })
    }
}
