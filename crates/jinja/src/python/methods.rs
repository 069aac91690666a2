//! Finds a value's method by name.

use natron_data::{Dict, List, Object, Result, Str, Value, bail};

use super::collections::{DICT_METHODS, LIST_METHODS, SET_METHODS, TUPLE_METHODS};
use super::number::{FLOAT_METHODS, INT_METHODS};
use super::strings::{TEXT_METHODS, call_on_bytes, is_bytes_method};
use super::table::{Function, Table, find};
use crate::{Args, Dynamic, Vm, dynamic};

/// A method, and the value that it was found on.
pub(crate) enum Method<'v> {
    Text(Function<Str>, &'v Str),
    List(Function<List>, &'v List),
    Tuple(Function<[Value]>, &'v [Value]),
    Dict(Function<Dict>, &'v Dict),
    Int(Function<Value>, &'v Value),
    Float(Function<f64>, &'v f64),
    Bytes(&'v [u8]),
    Object(&'v dyn Dynamic),
}

pub(crate) fn method<'v>(owner: &'v Value, name: &str) -> Option<Method<'v>> {
    Some(match owner {
        Value::Dict(dict) => Method::Dict(find(DICT_METHODS, name)?, dict),
        Value::Str(text) => Method::Text(find(TEXT_METHODS, name)?, text),
        Value::List(list) => Method::List(find(LIST_METHODS, name)?, list),
        Value::Tuple(items) => Method::Tuple(find(TUPLE_METHODS, name)?, items),
        Value::Set(members) => Method::Dict(find(SET_METHODS, name)?, members),
        Value::Bool(_) | Value::Int(_) | Value::BigInt(_) => Method::Int(find(INT_METHODS, name)?, owner),
        Value::Float(number) => Method::Float(find(FLOAT_METHODS, name)?, number),
        Value::Bytes(bytes) => is_bytes_method(name).then_some(Method::Bytes(bytes))?,
        Value::Object(_) => Method::Object(dynamic(owner).filter(|object| object.has_method(name))?),
        Value::None => return None,
    })
}

pub(crate) fn method_names(owner: &Value) -> Vec<&'static str> {
    fn names<T: ?Sized>(table: Table<T>) -> Vec<&'static str> {
        table.iter().map(|(name, _)| *name).collect()
    }
    match owner {
        Value::Dict(_) => names(DICT_METHODS),
        Value::Str(_) | Value::Bytes(_) => names(TEXT_METHODS),
        Value::List(_) => names(LIST_METHODS),
        Value::Set(_) => names(SET_METHODS),
        _ => Vec::new(),
    }
}

/// An attribute of a number that is not a method.
pub(super) fn property(owner: &Value, name: &str) -> Option<Value> {
    match (owner, name) {
        (Value::Float(_), "real") => Some(owner.clone()),
        (Value::Float(_), "imag") => Some(0.0.into()),
        (Value::Bool(_) | Value::Int(_) | Value::BigInt(_), _) => match name {
            "real" | "numerator" => super::positive(owner).ok(),
            "imag" => Some(0.into()),
            "denominator" => Some(1.into()),
            _ => None,
        },
        _ => None,
    }
}

impl Method<'_> {
    pub fn call(self, vm: &mut Vm, name: &str, args: Args) -> Result<Value> {
        let result = match self {
            Self::Text(function, text) => function(vm, text, args),
            Self::List(function, list) => function(vm, list, args),
            Self::Tuple(function, items) => function(vm, items, args),
            Self::Dict(function, dict) => function(vm, dict, args),
            Self::Int(function, number) => function(vm, number, args),
            Self::Float(function, number) => function(vm, number, args),
            Self::Bytes(bytes) => call_on_bytes(vm, bytes, name, args),
            Self::Object(object) => object.call_method(vm, name, args),
        };
        result.map_err(|problem| problem.context(format_args!("in the method `{name}`")))
    }
}

/// A method that was named but not called.
pub(super) struct Bound {
    pub owner: Value,
    pub name: Str,
}

impl Object for Bound {
    fn type_name(&self) -> &'static str {
        "a method"
    }

    fn repr(&self) -> String {
        format!("<built-in method {} of {} object>", self.name, self.owner.type_name())
    }
}

impl Dynamic for Bound {
    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, vm: &mut Vm, args: Args) -> Result<Value> {
        let Some(method) = method(&self.owner, &self.name) else { bail!("there is no method '{}'", self.name) };
        method.call(vm, &self.name, args)
    }
}
