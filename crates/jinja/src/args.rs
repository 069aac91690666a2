//! The arguments of a call, and matching them to parameters as Python does.

use natron_data::{Diagnostic, Dict, Result, Str, Value, bail, error};

use crate::{defined, python};

#[derive(Clone, Default)]
pub struct Args {
    pub positional: Vec<Value>,
    pub named: Vec<(Str, Value)>,
}

impl Args {
    pub fn of(positional: impl IntoIterator<Item = Value>) -> Self {
        Self { positional: positional.into_iter().collect(), named: Vec::new() }
    }

    /// Gives each parameter its argument, if it has one, and refuses any that are left over.
    pub fn bind<const N: usize>(self, names: [&'static str; N]) -> Result<[Arg; N]> {
        if self.positional.len() > N {
            bail!("it takes at most {N} argument(s), but was given {}", self.positional.len());
        }
        let mut positional = self.positional.into_iter();
        let mut bound = names.map(|name| Arg { name, value: positional.next() });
        for (name, value) in self.named {
            let Some(arg) = bound.iter_mut().find(|arg| arg.name == &*name) else {
                return Err(error!("it has no argument named '{name}'").suggest(&name, names));
            };
            if arg.value.replace(value).is_some() {
                bail!("it was given the argument '{name}' twice");
            }
        }
        Ok(bound)
    }

    /// Refuses every argument.
    pub fn none(self) -> Result<()> {
        self.bind([]).map(drop)
    }

    /// The only argument, which must be there.
    pub fn one(self, name: &'static str) -> Result<Value> {
        let [arg] = self.bind([name])?;
        arg.required()
    }

    /// Removes an argument that can only be given by name.
    pub fn take(&mut self, name: &'static str) -> Arg {
        let index = self.named.iter().position(|(given, _)| &**given == name);
        Arg { name, value: index.map(|index| self.named.remove(index).1) }
    }

    /// Removes the first positional argument.
    pub fn shift(&mut self, name: &'static str) -> Arg {
        Arg { name, value: (!self.positional.is_empty()).then(|| self.positional.remove(0)) }
    }

    /// The positional arguments of a function that takes any number of them, and none by name.
    pub fn rest(mut self) -> Result<Vec<Value>> {
        let positional = std::mem::take(&mut self.positional);
        self.none().map(|()| positional)
    }

    pub fn named_dict(&self) -> Dict {
        self.named.iter().cloned().collect()
    }
}

/// One parameter, and the argument that it was given.
pub struct Arg {
    name: &'static str,
    value: Option<Value>,
}

impl Arg {
    pub fn new(name: &'static str, value: Value) -> Self {
        Self { name, value: Some(value) }
    }

    pub fn given(self) -> Option<Value> {
        self.value
    }

    /// This argument, unless it is absent or `None`.
    pub fn some(self) -> Option<Self> {
        self.value.as_ref().is_some_and(|value| !value.is_none()).then_some(self)
    }

    pub fn required(self) -> Result<Value> {
        self.value.ok_or_else(|| error!("it needs the argument '{}'", self.name))
    }

    pub fn or(self, default: impl Into<Value>) -> Value {
        self.value.unwrap_or_else(|| default.into())
    }

    pub fn flag(self) -> Result<bool> {
        self.flag_or(false)
    }

    pub fn flag_or(self, default: bool) -> Result<bool> {
        self.value.map_or(Ok(default), |value| python::truth(&value))
    }

    pub fn text(self) -> Result<Str> {
        let name = self.name;
        match self.required()? {
            Value::Str(text) => Ok(text),
            other => Err(mismatch(name, "text", &other)),
        }
    }

    pub fn text_or(self, default: &str) -> Result<Str> {
        if self.value.is_some() { self.text() } else { Ok(default.into()) }
    }

    pub fn optional_text(self) -> Result<Option<Str>> {
        self.some().map(Self::text).transpose()
    }

    pub fn int(self) -> Result<i64> {
        let name = self.name;
        let value = self.required()?;
        value.as_int().ok_or_else(|| mismatch(name, "a whole number of ordinary size", &value))
    }

    pub fn int_or(self, default: i64) -> Result<i64> {
        if self.value.is_some() { self.int() } else { Ok(default) }
    }

    pub fn optional_int(self) -> Result<Option<i64>> {
        self.some().map(Self::int).transpose()
    }

    /// A width or count, where a negative number counts as zero.
    pub fn size(self) -> Result<usize> {
        Ok(usize::try_from(self.int()?).unwrap_or(0))
    }

    pub fn size_or(self, default: usize) -> Result<usize> {
        if self.value.is_some() { self.size() } else { Ok(default) }
    }

    pub fn dict(self) -> Result<Dict> {
        let name = self.name;
        match self.required()? {
            Value::Dict(dict) => Ok(dict),
            other => Err(mismatch(name, "a dictionary", &other)),
        }
    }

    pub fn items(self) -> Result<Vec<Value>> {
        python::collect(&self.required()?)
    }
}

fn mismatch(name: &str, wanted: &str, found: &Value) -> Diagnostic {
    defined(found).err().unwrap_or_else(|| error!("'{name}' must be {wanted}, but it is {}", found.describe()))
}
