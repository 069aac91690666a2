//! JMESPath's grammar.

use natron_data::{Diagnostic, LineMap, Result, Value, error, json};
use natron_jinja::limits::MAX_NESTING;

pub(super) enum Node {
    Current,
    Field(String),
    Literal(Value),
    Index(i64),
    Slice([Value; 3]),
    /// The second is applied to what the first gives.
    Then(Box<[Node; 2]>),
    /// Applies a node to each item of a list, and drops the nulls.
    Project(Box<Node>),
    Values,
    Flatten,
    Filter(Box<Node>),
    List(Vec<Node>),
    Dict(Vec<(String, Node)>),
    Not(Box<Node>),
    Binary(&'static str, Box<[Node; 2]>),
    Call(String, Vec<Node>),
    /// `&expression`, for a function to apply.
    Reference(Box<Node>),
}

/// The tokens that continue an expression, and how tightly each binds.
const INFIX: [(&str, u8); 13] = [
    ("||", 2),
    ("|", 1),
    ("&&", 3),
    ("==", 5),
    ("!=", 5),
    ("<=", 5),
    (">=", 5),
    ("<", 5),
    (">", 5),
    ("[]", 9),
    ("[?", 21),
    (".", 40),
    ("[", 55),
];

/// A projection takes in the tokens that bind at least this tightly.
const PROJECTED: u8 = 10;

pub(super) fn parse(text: &str) -> Result<Node> {
    let mut parser = Parser { rest: text, depth: 0 };
    let node = parser.expression(0)?;
    if parser.rest.trim().is_empty() { Ok(node) } else { Err(parser.unexpected()) }
}

struct Parser<'t> {
    rest: &'t str,
    depth: usize,
}

fn then(first: Node, second: Node) -> Node {
    Node::Then(Box::new([first, second]))
}

impl Parser<'_> {
    fn unexpected(&self) -> Diagnostic {
        error!("the JMESPath expression is not understood at `{:.20}`", self.rest)
    }

    fn at(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.starts_with(token)
    }

    fn skip(&mut self, token: &str) -> bool {
        let found = self.at(token);
        self.rest = if found { &self.rest[token.len()..] } else { self.rest };
        found
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.skip(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn next_infix(&mut self) -> Option<(&'static str, u8)> {
        INFIX.into_iter().find(|(token, _)| self.at(token))
    }

    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            Err(error!("the expression is past the limit of {MAX_NESTING} levels"))
        } else {
            Ok(())
        }
    }

    fn expression(&mut self, power: u8) -> Result<Node> {
        let depth = self.depth;
        let mut left = self.deepen().and_then(|()| self.operand())?;
        while let Some((token, binding)) = self.next_infix().filter(|(_, binding)| *binding > power) {
            self.deepen().and(self.expect(token))?;
            left = match token {
                "." => then(left, self.after_dot(binding)?),
                "|" => then(left, self.expression(binding)?),
                "[" | "[]" | "[?" => then(left, self.bracket(token)?.ok_or_else(|| self.unexpected())?),
                _ => Node::Binary(token, Box::new([left, self.expression(binding)?])),
            };
        }
        self.depth = depth;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Node> {
        let starts = ["[]", "[?", "[", "{", "(", "*", "@", "&", "!", "'", "`"];
        Ok(match starts.into_iter().find(|token| self.skip(token)) {
            Some(token @ ("[]" | "[?" | "[")) => match self.bracket(token)? {
                Some(node) => node,
                None => Node::List(self.separated("]", |this| this.expression(0))?),
            },
            Some("{") => Node::Dict(
                self.separated("}", |this| Ok((this.name()?, this.expect(":").and_then(|()| this.expression(0))?)))?,
            ),
            Some("(") => self.expression(0).and_then(|inside| self.expect(")").map(|()| inside))?,
            Some("*") => self.projection(Node::Values, 20)?,
            Some("@") => Node::Current,
            Some("&") => Node::Reference(Box::new(self.expression(0)?)),
            Some("!") => Node::Not(Box::new(self.expression(45)?)),
            Some("'") => Node::Literal(self.until('\'')?.into()),
            Some(_) => {
                let text = self.until('`')?;
                // Text without its quotes is an older way to write a string.
                Node::Literal(json::load(&text, &LineMap::NONE).unwrap_or_else(|_| text.trim_start().into()))
            }
            None => {
                let name = self.name()?;
                if self.skip("(") {
                    Node::Call(name, self.separated(")", |this| this.expression(0))?)
                } else {
                    Node::Field(name)
                }
            }
        })
    }

    fn after_dot(&mut self, power: u8) -> Result<Node> {
        if self.skip("[") {
            return self.separated("]", |this| this.expression(0)).map(Node::List);
        }
        if self.at("{") || self.at("*") { self.operand() } else { self.expression(power) }
    }

    /// What follows an opening bracket, unless it is a list of expressions.
    fn bracket(&mut self, token: &str) -> Result<Option<Node>> {
        let is_star = self.at("*") && self.rest[1..].trim_start().starts_with(']');
        let node = match token {
            "[]" => self.projection(Node::Flatten, 9),
            "[?" => {
                let condition = self.expression(0)?;
                self.expect("]").and_then(|()| self.projection(Node::Filter(Box::new(condition)), 21))
            }
            _ if is_star => self.expect("*").and(self.expect("]")).and_then(|()| self.projection(Node::Current, 20)),
            _ if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == ':') => self.index(),
            _ => return Ok(None),
        };
        node.map(Some)
    }

    fn index(&mut self) -> Result<Node> {
        let (inside, rest) = self.rest.split_once(']').ok_or_else(|| self.unexpected())?;
        let bound = |text: &str| {
            if text.trim().is_empty() { Some(Value::None) } else { text.trim().parse().ok().map(Value::Int) }
        };
        let bounds = inside
            .split(':')
            .map(bound)
            .collect::<Option<Vec<_>>>()
            .filter(|bounds| bounds.len() <= 3)
            .ok_or_else(|| self.unexpected())?;
        self.rest = rest;
        match bounds[..] {
            [Value::Int(index)] => Ok(Node::Index(index)),
            _ => {
                self.projection(Node::Slice(std::array::from_fn(|at| bounds.get(at).cloned().unwrap_or_default())), 20)
            }
        }
    }

    fn projection(&mut self, source: Node, power: u8) -> Result<Node> {
        self.deepen()?;
        let each = match self.next_infix().filter(|(_, binding)| *binding >= PROJECTED) {
            None => Node::Current,
            Some((".", _)) => self.expect(".").and_then(|()| self.after_dot(power))?,
            Some(_) => self.expression(power)?,
        };
        Ok(then(source, Node::Project(Box::new(each))))
    }

    fn separated<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.skip(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn name(&mut self) -> Result<String> {
        if self.at("\"") {
            let name;
            (name, self.rest) = json::load_prefix(self.rest)?;
            return Ok(name.to_string());
        }
        let (name, rest) = self
            .rest
            .split_at(self.rest.find(|c: char| c != '_' && !c.is_ascii_alphanumeric()).unwrap_or(self.rest.len()));
        if !name.starts_with(|c: char| !c.is_ascii_digit()) {
            return Err(self.unexpected());
        }
        self.rest = rest;
        Ok(name.to_owned())
    }

    /// The text up to a closing mark, which a backslash escapes.
    fn until(&mut self, mark: char) -> Result<String> {
        let mut is_escaped = false;
        let end = self.rest.find(|c| {
            let was_escaped = std::mem::replace(&mut is_escaped, false);
            is_escaped = c == '\\' && !was_escaped;
            c == mark && !was_escaped
        });
        let (text, rest) = self.rest.split_at(end.ok_or_else(|| self.unexpected())?);
        self.rest = &rest[1..];
        Ok(text.replace(&format!("\\{mark}"), &mark.to_string()))
    }
}
