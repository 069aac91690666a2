//! A parsed template, with every name resolved to a place.

use std::rc::Rc;

use natron_data::{Dict, Result, Source, Span, Str, Value};

use crate::python::{Comparison, Operator};
use crate::{Filter, Test};

/// A template that is ready to render any number of times.
pub struct Template {
    pub(crate) name: Str,
    pub(crate) source: Source,
    pub(crate) newline: Str,
    pub(crate) root: Body,
    pub(crate) blocks: Vec<Rc<Block>>,
    pub(crate) layout: Layout,
}

impl Template {
    /// The name that it was parsed under.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn span(&self, line: u32) -> Span {
        self.source.line(line as usize)
    }
}

/// Where the variables of a template live.
#[derive(Default)]
pub(crate) struct Layout {
    /// Indexed by [`Var`].
    pub variables: Vec<Variable>,
    /// Indexed by [`ScopeId`].
    pub scopes: Vec<Scope>,
}

/// One name, as one scope sees it.
#[derive(Clone, Copy)]
pub(crate) struct Var(pub usize);

#[derive(Clone, Copy)]
pub(crate) struct ScopeId(pub usize);

pub(crate) struct Variable {
    pub name: Str,
    /// Absent if no enclosing scope assigns the name, so that it can only come from the context.
    pub slot: Option<Slot>,
    /// Assigning it also changes the context, which importers and blocks see.
    pub top_level: bool,
}

/// A cell in the frame of the enclosing function that is `level` functions deep.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub level: usize,
    pub index: usize,
}

#[derive(Default)]
pub(crate) struct Scope {
    pub parent: Option<ScopeId>,
    pub level: usize,
    /// The size of the frame, if this scope starts a function.
    pub frame_size: usize,
    /// The names that it assigns, and what each holds on entry.
    pub own: Vec<(Var, Start)>,
}

#[derive(Clone, Copy)]
pub(crate) enum Start {
    Context,
    Undefined,
    Copy(Slot),
    Parameter,
}

/// Statements with a scope of their own.
pub(crate) struct Body {
    pub scope: ScopeId,
    pub statements: Vec<Statement>,
}

pub(crate) struct Statement {
    pub kind: Stmt,
    pub line: u32,
}

pub(crate) enum Stmt {
    Text(Box<str>),
    Print(Expr),
    Do(Expr),
    Set(Target, Expr),
    /// Branches in order, then the `else`.
    If(Vec<(Expr, Vec<Statement>)>, Vec<Statement>),
    For(Rc<For>),
    Break,
    Continue,
    With(Vec<(Target, Expr)>, Body),
    Autoescape(Expr, Body),
    /// `{% set %}...{% endset %}` with a target, and `{% filter %}` without.
    Capture(Option<Target>, Vec<Applied<Filter>>, Body),
    /// A [`Tag::Capture`](crate::Tag::Capture).
    Load(Target, Filter, Body),
    Macro(Var, Rc<Macro>),
    CallBlock(Expr, Rc<Macro>),
    Include {
        template: Reference,
        ignore_missing: bool,
    },
    Import {
        template: Reference,
        target: Var,
        filter: Option<Filter>,
    },
    From {
        template: Reference,
        names: Vec<(Str, Var)>,
    },
    Extends(Reference),
    /// A block's name, and the scope that it sees if it is `scoped`.
    Block(Str, Option<ScopeId>),
}

/// Another template, and the scope that it sees if it is used `with context`.
pub(crate) struct Reference {
    pub name: Expr,
    pub context: Option<ScopeId>,
}

pub(crate) enum Target {
    Name(Var),
    Attribute(Var, Str),
    Tuple(Vec<Target>),
}

pub(crate) struct For {
    pub target: Target,
    pub items: Expr,
    /// The `if` clause, which has its own copy of the target.
    pub condition: Option<(Target, Expr)>,
    /// `loop`, if the body mentions it.
    pub state: Option<Var>,
    /// The function scope around a recursive loop.
    pub recursive: Option<ScopeId>,
    pub body: Body,
    pub otherwise: Option<Body>,
}

pub(crate) struct Macro {
    pub name: Str,
    pub parameters: Vec<Parameter>,
    /// Each of these three is accepted only if the body mentions it.
    pub varargs: Option<Var>,
    pub kwargs: Option<Var>,
    pub caller: Option<Var>,
    pub body: Body,
}

pub(crate) struct Parameter {
    pub name: Str,
    pub var: Var,
    pub default: Option<Expr>,
}

pub(crate) struct Block {
    pub name: Str,
    pub required: bool,
    /// `super`, if the body mentions it.
    pub parent: Option<Var>,
    pub body: Body,
}

pub(crate) struct Expr {
    pub kind: Kind,
    pub line: u32,
}

pub(crate) enum Kind {
    Constant(Value),
    Variable(Var),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    /// A dict whose keys are distinct constants, hashed once, and its values in order.
    Record(Dict, Vec<Expr>),
    Attribute(Box<Expr>, Str),
    Item(Box<[Expr; 2]>),
    Slice(Box<Expr>, Box<[Option<Expr>; 3]>),
    Call(Box<Expr>, Vec<Argument>),
    Filter(Box<(Expr, Applied<Filter>)>),
    Test(Box<(Expr, Applied<Test>)>),
    Not(Box<Expr>),
    Negative(Box<Expr>),
    Positive(Box<Expr>),
    /// Worked out from left to right. This and the next two are flat, so that a long chain is not deep.
    Arithmetic(Box<Expr>, Vec<Operation>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Concat(Vec<Expr>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    Conditional(Box<(Expr, Expr, Option<Expr>)>),
}

pub(crate) struct Operation {
    pub operator: Operator,
    pub right: Expr,
    pub line: u32,
}

/// A filter or test with its arguments. An unknown one inside a condition fails only if it is reached.
pub(crate) struct Applied<F> {
    pub name: Str,
    pub function: Result<F>,
    pub arguments: Vec<Argument>,
}

pub(crate) enum Argument {
    Positional(Expr),
    Named(Str, Expr),
    Spread(Expr),
    SpreadNamed(Expr),
}
