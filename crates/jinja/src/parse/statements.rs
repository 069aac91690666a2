//! Tags.

use std::rc::Rc;

use natron_data::{Diagnostic, Result, Str, error};

use super::{Nesting, Parser, Token};
use crate::ast::{
    Applied, Block, Body, Expr, For, Kind, Macro, Parameter, Reference, ScopeId, Statement, Stmt, Target,
};
use crate::{Filter, Tag};

const TAGS: [&str; 18] = [
    "if",
    "for",
    "set",
    "do",
    "from",
    "import",
    "include",
    "macro",
    "call",
    "filter",
    "with",
    "block",
    "extends",
    "print",
    "break",
    "continue",
    "autoescape",
    "raw",
];

/// A tag that needs closing, and its line.
type Opener<'s> = (&'s str, u32);

/// The left side of an assignment, before its names are given to a scope.
enum Pattern<'s> {
    Name(&'s str),
    Attribute(&'s str, &'s str),
    Tuple(Vec<Pattern<'s>>),
}

impl<'s> Parser<'s> {
    /// Parses up to one of the closing words, and returns it. The rest of its tag is left to read.
    pub(super) fn statements(&mut self, opener: Option<Opener>, ends: &[&str]) -> Result<(Vec<Statement>, &'s str)> {
        let mut statements = Vec::new();
        loop {
            let (line, token) = (self.line(), self.peek().clone());
            self.at += 1;
            let kind = match token {
                Token::Text(text) if self.newline == "\n" => Stmt::Text(text.into()),
                Token::Text(text) => Stmt::Text(text.replace('\n', self.newline).into()),
                Token::PrintStart => {
                    let value = self.tuple(Self::expression)?;
                    self.tag_end()?;
                    Stmt::Print(value)
                }
                Token::TagStart => {
                    let word = self.name()?;
                    if ends.contains(&word) {
                        return Ok((statements, word));
                    }
                    let Some(kind) = self.nested(|this| this.tag((word, line)))? else {
                        return Err(self.fail_at(line, self.unknown_tag(word, opener, ends)));
                    };
                    self.tag_end()?;
                    kind
                }
                _ => {
                    let Some(((tag, line), end)) = opener.zip(ends.last()) else { return Ok((statements, "")) };
                    return Err(self.fail_at(line, error!("this `{tag}` is never closed with `{end}`")));
                }
            };
            statements.push(Statement { kind, line });
        }
    }

    fn unknown_tag(&self, word: &str, opener: Option<Opener>, ends: &[&str]) -> Diagnostic {
        let extra = self.dialect.tags.iter().map(|(name, _)| *name);
        let is_closer = word.starts_with("end") || matches!(word, "else" | "elif");
        let problem = match opener.zip(ends.last()) {
            Some(((tag, line), end)) if is_closer => error!("found `{word}` where `{end}` must close the `{tag}`")
                .note(format!("the `{tag}` opens at"), self.source.line(line as usize)),
            None if is_closer => return error!("`{word}` has no tag to close"),
            _ => error!("there is no tag named '{word}'"),
        };
        problem.suggest(word, ends.iter().copied().chain(TAGS).chain(extra))
    }

    /// Parses a tag and its body, up to the end of its last tag.
    fn tag(&mut self, opener: Opener<'s>) -> Result<Option<Stmt>> {
        Ok(Some(match opener.0 {
            "if" => self.if_tag(opener)?,
            "set" => self.set_tag(opener)?,
            "for" => self.for_tag(opener)?,
            "do" => Stmt::Do(self.tuple(Self::expression)?),
            "from" => self.import_names()?,
            "import" => self.import_tag(None)?,
            "include" => self.include_tag()?,
            "macro" => self.macro_tag(opener)?,
            "call" => self.call_tag(opener)?,
            "with" => self.with_tag(opener)?,
            "block" => self.block_tag(opener)?,
            "print" => self.print_tag()?,
            "filter" => {
                let first = self.filter()?;
                let filters = self.more_filters(vec![first])?;
                Stmt::Capture(None, filters, self.scoped_body(opener, "endfilter")?)
            }
            "autoescape" => Stmt::Autoescape(self.expression()?, self.scoped_body(opener, "endautoescape")?),
            "extends" if self.scopes.is_top_level() => {
                Stmt::Extends(Reference { name: self.expression()?, context: None })
            }
            "extends" => return Err(self.fail(error!("`extends` cannot be inside a loop, macro or block"))),
            "break" if self.in_loop => Stmt::Break,
            "continue" if self.in_loop => Stmt::Continue,
            word @ ("break" | "continue") => return Err(self.fail(error!("`{word}` is not inside a loop"))),
            word => match self.dialect.tags.iter().find(|(name, _)| *name == word) {
                Some((_, tag)) => self.extra_tag(opener, *tag)?,
                None => return Ok(None),
            },
        }))
    }

    /// Ends the opening tag, and parses what follows it.
    fn body(&mut self, opener: Opener, ends: &[&str]) -> Result<(Vec<Statement>, &'s str)> {
        self.skip_symbol(":");
        self.tag_end()?;
        self.statements(Some(opener), ends)
    }

    /// Parses a body in the scope that was just entered, and leaves it.
    fn finish_scope(&mut self, scope: ScopeId, opener: Opener, end: &str) -> Result<Body> {
        let (statements, _) = self.body(opener, &[end])?;
        self.scopes.leave();
        Ok(Body { scope, statements })
    }

    fn scoped_body(&mut self, opener: Opener, end: &str) -> Result<Body> {
        let scope = self.scopes.enter(Nesting::Inner);
        self.finish_scope(scope, opener, end)
    }

    fn with_loop<T>(&mut self, in_loop: bool, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.in_loop, in_loop);
        let parsed = parse(self);
        self.in_loop = outer;
        parsed
    }

    fn if_tag(&mut self, opener: Opener) -> Result<Stmt> {
        self.scopes.enter_condition();
        let mut branches = Vec::new();
        let otherwise = loop {
            let condition = self.tuple(Self::unconditional)?;
            let (body, end) = self.body(opener, &["elif", "else", "endif"])?;
            branches.push((condition, body));
            match end {
                "elif" => {}
                "else" if self.at_word("if") => return Err(self.expected("the end of the tag").hint("write `elif`")),
                "else" => break self.body(opener, &["endif"])?.0,
                _ => break Vec::new(),
            }
        };
        self.scopes.leave_condition();
        Ok(Stmt::If(branches, otherwise))
    }

    fn pattern(&mut self) -> Result<Pattern<'s>> {
        let first = self.single_pattern()?;
        if !self.at_symbol(",") {
            return Ok(first);
        }
        let mut items = vec![first];
        while self.skip_symbol(",") && !self.at_symbol(")") && !self.at_word("in") {
            items.push(self.single_pattern()?);
        }
        Ok(Pattern::Tuple(items))
    }

    fn single_pattern(&mut self) -> Result<Pattern<'s>> {
        if self.skip_symbol("(") {
            let inside = self.nested(Self::pattern)?;
            return self.symbol(")").map(|()| inside);
        }
        let name = self.assignable_name()?;
        if self.skip_symbol(".") { Ok(Pattern::Attribute(name, self.name()?)) } else { Ok(Pattern::Name(name)) }
    }

    fn assignable_name(&mut self) -> Result<&'s str> {
        match self.name()? {
            name @ ("true" | "false" | "none" | "True" | "False" | "None") => {
                Err(self.fail(error!("`{name}` cannot be assigned to")))
            }
            name => Ok(name),
        }
    }

    fn target(&mut self, pattern: &Pattern<'s>, is_parameter: bool) -> Target {
        match pattern {
            Pattern::Name(name) if is_parameter => Target::Name(self.scopes.parameter(name)),
            Pattern::Name(name) => Target::Name(self.scopes.assign(name)),
            Pattern::Attribute(name, attribute) => Target::Attribute(self.scopes.read(name), Str::from(*attribute)),
            Pattern::Tuple(items) => Target::Tuple(items.iter().map(|item| self.target(item, is_parameter)).collect()),
        }
    }

    fn more_filters(&mut self, mut filters: Vec<Applied<Filter>>) -> Result<Vec<Applied<Filter>>> {
        while self.skip_symbol("|") {
            filters.push(self.filter()?);
        }
        Ok(filters)
    }

    fn set_tag(&mut self, opener: Opener) -> Result<Stmt> {
        let pattern = self.pattern()?;
        if self.skip_symbol("=") {
            let value = self.tuple(Self::expression)?;
            return Ok(Stmt::Set(self.target(&pattern, false), value));
        }
        if self.at_symbol("[") || self.at_symbol(".") {
            return Err(self.expected("`=`").hint("to change a key, write `{% do name.update({key: value}) %}`"));
        }
        let target = self.target(&pattern, false);
        let filters = self.more_filters(Vec::new())?;
        Ok(Stmt::Capture(Some(target), filters, self.scoped_body(opener, "endset")?))
    }

    fn for_tag(&mut self, opener: Opener) -> Result<Stmt> {
        let pattern = self.pattern()?;
        self.word("in")?;
        let items = self.tuple(Self::unconditional)?;
        let whole = self.scopes.enter(Nesting::Inner);
        let mut condition = None;
        if self.skip_word("if") {
            self.scopes.enter(Nesting::Inner);
            condition = Some((self.target(&pattern, true), self.expression()?));
            self.scopes.leave();
        }
        let recursive = self.skip_word("recursive").then_some(whole);
        if recursive.is_some() {
            self.scopes.promote(whole);
        }
        let scope = self.scopes.enter(Nesting::Inner);
        let (target, mark) = (self.target(&pattern, true), self.scopes.mark());
        let (statements, end) = self.with_loop(true, |this| this.body(opener, &["else", "endfor"]))?;
        let state = self.scopes.implicit_parameter("loop", mark);
        self.scopes.leave();
        let in_loop = self.in_loop && recursive.is_none();
        let otherwise = self.with_loop(in_loop, |this| (end == "else").then(|| this.scoped_body(opener, "endfor")));
        self.scopes.leave();
        let (body, otherwise) = (Body { scope, statements }, otherwise.transpose()?);
        Ok(Stmt::For(Rc::new(For { target, items, condition, state, recursive, body, otherwise })))
    }

    fn with_tag(&mut self, opener: Opener) -> Result<Stmt> {
        let mut pairs = Vec::new();
        while !self.at_tag_end() {
            if !pairs.is_empty() {
                self.symbol(",")?;
            }
            let pattern = self.pattern()?;
            self.symbol("=")?;
            pairs.push((pattern, self.expression()?));
        }
        let scope = self.scopes.enter(Nesting::Inner);
        let pairs = pairs.into_iter().map(|(pattern, value)| (self.target(&pattern, true), value)).collect();
        Ok(Stmt::With(pairs, self.finish_scope(scope, opener, "endwith")?))
    }

    fn print_tag(&mut self) -> Result<Stmt> {
        let (line, mut parts) = (self.line(), Vec::new());
        while !self.at_tag_end() {
            if !parts.is_empty() {
                self.symbol(",")?;
            }
            parts.push(self.expression()?);
        }
        Ok(Stmt::Print(
            <[Expr; 1]>::try_from(parts).map_or_else(|parts| Expr { kind: Kind::Concat(parts), line }, |[one]| one),
        ))
    }

    /// Parses `with context` or `without context`, if one is next.
    fn context_clause(&mut self) -> Option<bool> {
        let (Token::Name(word @ ("with" | "without")), Token::Name("context")) = (self.peek(), self.peek_at(1)) else {
            return None;
        };
        let with = *word == "with";
        self.at += 2;
        Some(with)
    }

    fn reference(&self, name: Expr, with_context: bool) -> Reference {
        Reference { name, context: with_context.then(|| self.scopes.current()) }
    }

    fn include_tag(&mut self) -> Result<Stmt> {
        let name = self.expression()?;
        let ignore_missing = self.skip_word("ignore");
        if ignore_missing {
            self.word("missing")?;
        }
        let with_context = self.context_clause().unwrap_or(true);
        Ok(Stmt::Include { template: self.reference(name, with_context), ignore_missing })
    }

    fn import_tag(&mut self, filter: Option<Filter>) -> Result<Stmt> {
        let name = self.expression()?;
        self.word("as")?;
        let target = self.assignable_name()?;
        let with_context = self.context_clause().unwrap_or(false);
        Ok(Stmt::Import { template: self.reference(name, with_context), target: self.scopes.assign(target), filter })
    }

    fn import_names(&mut self) -> Result<Stmt> {
        let template = self.expression()?;
        self.word("import")?;
        let mut names = Vec::new();
        let with_context = loop {
            if let Some(with_context) = self.context_clause() {
                break with_context;
            }
            let name = self.assignable_name()?;
            if name.starts_with('_') {
                return Err(self.fail(error!("`{name}` starts with an underscore, so it cannot be imported")));
            }
            let alias = if self.skip_word("as") { self.assignable_name()? } else { name };
            names.push((name.into(), self.scopes.assign(alias)));
            if !self.skip_symbol(",") {
                break self.context_clause().unwrap_or(false);
            }
        };
        Ok(Stmt::From { template: self.reference(template, with_context), names })
    }

    fn parameters(&mut self) -> Result<Vec<Parameter>> {
        let parameters = self.separated(")", |this| {
            let name = this.assignable_name()?;
            let var = this.scopes.parameter(name);
            let default = this.skip_symbol("=").then(|| this.expression()).transpose()?;
            Ok(Parameter { name: name.into(), var, default })
        })?;
        if let Some(pair) = parameters.windows(2).find(|pair| pair[0].default.is_some() && pair[1].default.is_none()) {
            return Err(self.fail(error!("`{}` needs a default, as it follows a parameter with one", pair[1].name)));
        }
        Ok(parameters)
    }

    /// Parses a macro's body in the scope that holds its parameters, and leaves that.
    fn function(&mut self, name: &str, parameters: Vec<Parameter>, opener: Opener, end: &str) -> Result<Rc<Macro>> {
        let (scope, mark) = (self.scopes.current(), self.scopes.mark());
        let (statements, _) = self.with_loop(false, |this| this.body(opener, &[end]))?;
        let [varargs, kwargs, caller] = ["varargs", "kwargs", "caller"].map(|implicit| {
            let is_explicit = parameters.iter().any(|parameter| &*parameter.name == implicit);
            if is_explicit { None } else { self.scopes.implicit_parameter(implicit, mark) }
        });
        self.scopes.leave();
        Ok(Rc::new(Macro { name: name.into(), parameters, varargs, kwargs, caller, body: Body { scope, statements } }))
    }

    fn macro_tag(&mut self, opener: Opener) -> Result<Stmt> {
        let name = self.assignable_name()?;
        let var = self.scopes.assign(name);
        self.symbol("(")?;
        self.scopes.enter(Nesting::Function);
        let parameters = self.parameters()?;
        Ok(Stmt::Macro(var, self.function(name, parameters, opener, "endmacro")?))
    }

    fn call_tag(&mut self, opener: Opener) -> Result<Stmt> {
        let scope = self.scopes.enter(Nesting::Function);
        let parameters = if self.skip_symbol("(") { self.parameters()? } else { Vec::new() };
        self.scopes.leave();
        let call = self.expression()?;
        if !matches!(call.kind, Kind::Call(..)) {
            return Err(self.fail(error!("`call` must be followed by a call, such as `name()`")));
        }
        self.scopes.resume(scope);
        Ok(Stmt::CallBlock(call, self.function("caller", parameters, opener, "endcall")?))
    }

    fn block_tag(&mut self, opener: Opener) -> Result<Stmt> {
        let name = self.name()?;
        let scoped = self.skip_word("scoped").then(|| self.scopes.current());
        if scoped.is_some() {
            self.scopes.read("loop");
        }
        let required = self.skip_word("required");
        let (scope, mark) = (self.scopes.enter(Nesting::Isolated), self.scopes.mark());
        let (statements, _) = self.with_loop(false, |this| this.body(opener, &["endblock"]))?;
        let parent = self.scopes.implicit_parameter("super", mark);
        self.scopes.leave();
        self.skip_word(name);
        if self.blocks.iter().any(|block| &*block.name == name) {
            return Err(self.fail_at(opener.1, error!("the block '{name}' is defined twice")));
        }
        self.blocks.push(Rc::new(Block { name: name.into(), required, parent, body: Body { scope, statements } }));
        Ok(Stmt::Block(name.into(), scoped))
    }

    fn extra_tag(&mut self, opener: Opener, tag: Tag) -> Result<Stmt> {
        match tag {
            Tag::Import { filter } => self.import_tag(Some(filter)),
            Tag::Capture { end, filter } => {
                self.word("as")?;
                let pattern = self.pattern()?;
                let body = self.with_loop(false, |this| this.scoped_body(opener, end))?;
                Ok(Stmt::Load(self.target(&pattern, false), filter, body))
            }
            Tag::Label { end } => {
                self.word("as")?;
                self.expression()?;
                Ok(Stmt::If(Vec::new(), self.body(opener, &[end])?.0))
            }
        }
    }
}
