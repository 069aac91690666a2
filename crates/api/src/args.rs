//! Binding a call's arguments to a function's parameters.

use natron_data::{Diagnostic, Dict, Kind, Result, Span, Value, error};

use crate::{FromValue, Role, Subject, keywords};

/// The arguments of a call.
#[derive(Clone, Debug, Default)]
pub struct Args {
    pub positional: Vec<Value>,
    pub named: Dict,
}

impl Args {
    pub fn of<T: Into<Value>>(positional: impl IntoIterator<Item = T>) -> Self {
        Self { positional: positional.into_iter().map(Into::into).collect(), named: Dict::new() }
    }

    /// A module's setting in the options: a dictionary of named arguments, a list of positional ones, or just one.
    pub fn from_setting(setting: &Value) -> Self {
        match setting {
            Value::Dict(named) => Self { positional: Vec::new(), named: named.shallow_copy() },
            Value::List(positional) => Self::of(positional.to_vec()),
            one => Self::of([one.clone()]),
        }
    }

    pub fn with(self, name: &str, value: impl Into<Value>) -> Self {
        self.named.insert(name, value);
        self
    }

    /// Gives the positional arguments these names.
    pub(crate) fn named_as(self, names: &[&str]) -> Result<Self> {
        if self.positional.len() > names.len() {
            return Err(too_many(self.positional.len() - names.len()));
        }
        let named = self.named.shallow_copy();
        for (name, value) in names.iter().zip(self.positional) {
            if named.contains(*name) {
                return Err(given_twice(name));
            }
            named.insert(*name, value);
        }
        Ok(Self { positional: Vec::new(), named })
    }

    /// Reads a group of parameters from the arguments, and passes over the rest.
    pub fn bind<T: Bind>(&self) -> Result<T> {
        T::bind(&mut Binder::new(&self.positional, &self.named, false, |_| {}), &Spec::WHOLE)
    }
}

/// What a declaration says of one parameter.
#[derive(Clone, Copy)]
pub struct Spec {
    pub name: &'static str,
    /// Another spelling that Salt accepts.
    pub alias: Option<&'static str>,
    pub doc: &'static str,
    pub default: Option<fn() -> Value>,
    /// Whatever its type, it holds text, so a bare `no` or `1.10` in it is taken as written.
    pub verbatim: bool,
    pub role: Role,
}

impl Spec {
    /// Stands for a whole struct of parameters.
    pub(crate) const WHOLE: Self =
        Self { name: "", alias: None, doc: "", default: None, verbatim: false, role: Role::Plain };
}

/// A parameter, for documentation and checking.
#[derive(Clone, Copy)]
pub struct Param {
    pub spec: Spec,
    /// Its type, in plain words.
    pub kind: &'static str,
    pub need: Need,
}

impl Param {
    /// Its spellings. The catch-all parameters have none.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        let is_named = !matches!(self.need, Need::Rest | Need::Extra);
        self.spec.alias.into_iter().chain([self.spec.name]).filter(move |_| is_named)
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Required,
    Optional,
    Rest,
    Extra,
    Ignored,
    Unsupported,
}

/// A type that a parameter may have.
pub trait Bind: Sized {
    /// The doc comment of a struct of parameters.
    const DOC: &'static str = "";
    /// For a state, what it manages.
    const SUBJECT: Subject = Subject::Other;
    /// `#[expands_home]`: a state reports its name with `~` expanded.
    const EXPANDS_HOME: bool = false;

    fn bind(binder: &mut Binder<'_>, spec: &Spec) -> Result<Self>;

    fn describe(spec: &Spec, params: &mut Vec<Param>);
}

/// Hands out a call's arguments, and remembers which are left.
pub struct Binder<'a> {
    positional: std::slice::Iter<'a, Value>,
    named: &'a Dict,
    taken: Vec<bool>,
    /// A state's arguments hold the engine's keywords too.
    is_state: bool,
    describe: fn(&mut Vec<Param>),
}

fn misuse(problem: Diagnostic) -> Diagnostic {
    problem.with_kind(Kind::Arguments)
}

fn too_many(excess: usize) -> Diagnostic {
    misuse(error!("it was given {excess} more positional arguments than it takes"))
}

fn given_twice(name: &str) -> Diagnostic {
    misuse(error!("`{name}` is given twice, by position and by name"))
}

impl<'a> Binder<'a> {
    pub(crate) fn new(positional: &'a [Value], named: &'a Dict, is_state: bool, describe: fn(&mut Vec<Param>)) -> Self {
        Self { positional: positional.iter(), named, taken: vec![false; named.len()], is_state, describe }
    }

    fn take(&mut self, spec: &Spec) -> Result<Option<(Value, Span)>> {
        let map = self.named.map();
        let mut find = |name: &str| {
            let (index, _, entry) = map.get_full(name)?;
            self.taken[index] = true;
            Some((entry.value.clone(), entry.span))
        };
        let aliased = spec.alias.and_then(&mut find);
        let named = find(spec.name).or(aliased);
        match self.positional.next() {
            Some(_) if named.is_some() => Err(given_twice(spec.name)),
            Some(value) => Ok(Some((value.clone(), Span::default()))),
            None => Ok(named),
        }
    }

    fn take_left_over(&mut self) -> Dict {
        let left = Dict::new();
        for ((key, entry), taken) in self.named.map().iter().zip(&mut self.taken) {
            let reserved = |key: &str| key.starts_with("__") || (self.is_state && keywords::is_reserved(key));
            if !std::mem::replace(taken, true) && !key.as_str().is_some_and(reserved) {
                left.insert_at(key, &entry.value, entry.span);
            }
        }
        left
    }

    /// Refuses the arguments that no parameter took.
    pub fn finish(&mut self) -> Result<()> {
        if self.positional.len() > 0 {
            return Err(too_many(self.positional.len()));
        }
        if self.taken.iter().all(|taken| *taken) {
            return Ok(());
        }
        let Some((key, _, span)) = self.take_left_over().spanned().into_iter().next() else { return Ok(()) };
        let mut params = Vec::new();
        (self.describe)(&mut params);
        let problem = error!("'{key}' is an invalid keyword argument").blaming(&key.to_str()).at(span);
        Err(misuse(problem.suggest(&key.to_str(), params.iter().map(|param| param.spec.name))))
    }
}

impl<T: FromValue> Bind for T {
    fn bind(binder: &mut Binder<'_>, spec: &Spec) -> Result<Self> {
        let default = || spec.default.and_then(|default| T::from_value(&default()).ok());
        let Some((value, span)) = binder.take(spec)? else {
            return default()
                .or_else(T::absent)
                .ok_or_else(|| misuse(natron_data::bad_argument!(spec.name, "is missing")));
        };
        let value = if T::IS_TEXT || spec.verbatim { value.as_written(span) } else { value };
        // Trees pass None to mean "the default", so it does wherever the type has no use for it.
        T::from_value(&value).or_else(|problem| {
            let fallback = if value.is_none() { default() } else { None };
            fallback.ok_or_else(|| misuse(problem.in_argument(spec.name).at(span)))
        })
    }

    fn describe(spec: &Spec, params: &mut Vec<Param>) {
        let need = if spec.default.is_some() || T::absent().is_some() { Need::Optional } else { Need::Required };
        params.push(Param { spec: *spec, kind: T::KIND, need });
    }
}

/// The remaining positional arguments, as Python's `*args`.
#[derive(Clone, Debug, Default)]
pub struct Rest(pub Vec<Value>);

/// The remaining named arguments, as Python's `**kwargs`. Declare it last.
#[derive(Clone, Debug, Default)]
pub struct Extra(pub Dict);

/// All named arguments, whichever parameters take them. It takes none itself, and is not listed as a parameter.
#[derive(Clone, Debug, Default)]
pub struct Named(pub Dict);

impl Bind for Named {
    fn bind(binder: &mut Binder<'_>, _: &Spec) -> Result<Self> {
        Ok(Self(binder.named.clone()))
    }

    fn describe(_: &Spec, _: &mut Vec<Param>) {}
}

/// An argument whose absence differs from None.
#[derive(Clone, Debug, Default)]
pub struct Given(pub Option<Value>);

/// An argument that has no effect in Salt on Linux either.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ignored;

/// An argument of Salt's that Natron lacks. Giving it a true value is an error that names it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unsupported;

macro_rules! special {
    ($($type:ident: $need:ident = $bind:expr;)*) => {
        $(impl Bind for $type {
            fn bind(binder: &mut Binder<'_>, spec: &Spec) -> Result<Self> {
                let bind: fn(&mut Binder<'_>, &Spec) -> Result<Self> = $bind;
                bind(binder, spec)
            }

            fn describe(spec: &Spec, params: &mut Vec<Param>) {
                params.push(Param { spec: *spec, kind: Value::KIND, need: Need::$need });
            }
        })*
    };
}

special! {
    Rest: Rest = |binder, _| Ok(Rest(binder.positional.by_ref().cloned().collect()));
    Extra: Extra = |binder, _| Ok(Extra(binder.take_left_over()));
    Given: Optional = |binder, spec| Ok(Given(binder.take(spec)?.map(|(value, span)| if spec.verbatim { value.as_written(span) } else { value })));
    Ignored: Ignored = |binder, spec| binder.take(spec).map(|_| Ignored);
    Unsupported: Unsupported = |binder, spec| match binder.take(spec)? {
        Some((value, span)) if value.is_truthy() => Err(error!("Natron does not support the argument `{}`", spec.name).blaming(spec.name).at(span)),
        _ => Ok(Unsupported),
    };
}
