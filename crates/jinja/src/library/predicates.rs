//! Jinja2's tests: `value is name`.

use std::rc::Rc;

use natron_data::{Result, Value};

use crate::python::{self, Comparison, Operator};
use crate::undefined::usable;
use crate::{Args, Dynamic, Test, Vm, dynamic, is_undefined};

macro_rules! is {
    ($pattern:pat) => {
        |_, value, args| args.none().map(|()| matches!(value, $pattern))
    };
}

macro_rules! compares {
    ($comparison:ident) => {
        |vm, value, args| vm.compare(Comparison::$comparison, value, &args.one("other")?)
    };
}

pub(crate) const TESTS: &[(&str, Test)] = &[
    ("defined", |_, value, args| args.none().map(|()| !is_undefined(value))),
    ("undefined", |_, value, args| args.none().map(|()| is_undefined(value))),
    ("string", is!(Value::Str(_))),
    ("mapping", is!(Value::Dict(_))),
    ("none", is!(Value::None)),
    ("number", is!(Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_))),
    ("integer", is!(Value::Int(_) | Value::BigInt(_))),
    ("float", is!(Value::Float(_))),
    ("boolean", is!(Value::Bool(_))),
    ("true", is!(Value::Bool(true))),
    ("false", is!(Value::Bool(false))),
    ("iterable", |_, value, args| args.none().and(usable(value)).map(|()| python::is_iterable(value))),
    ("sequence", |_, value, args| args.none().map(|()| is_sequence(value))),
    ("callable", |_, value, args| {
        args.none().map(|()| is_undefined(value) || dynamic(value).is_some_and(Dynamic::is_callable))
    }),
    ("sameas", |_, value, args| Ok(is_same(value, &args.one("other")?))),
    ("odd", |_, value, args| args.none().and(remainder_is(value, &2.into(), 1))),
    ("even", |_, value, args| args.none().and(remainder_is(value, &2.into(), 0))),
    ("divisibleby", |_, value, args| remainder_is(value, &args.one("num")?, 0)),
    ("lower", |vm, value, args| text_method(vm, value, "islower", args)),
    ("upper", |vm, value, args| text_method(vm, value, "isupper", args)),
    ("escaped", |vm, value, args| args.none().map(|()| vm.is_safe(value))),
    ("filter", |vm, value, args| {
        args.none().map(|()| {
            vm.dialect.all_filters().any(|(name, _)| value == name)
                || vm.host().addition("filter", &value.to_str()).is_some()
        })
    }),
    ("test", |vm, value, args| {
        args.none().map(|()| {
            vm.dialect.all_tests().any(|(name, _)| value == name)
                || vm.host().addition("test", &value.to_str()).is_some()
        })
    }),
    ("in", |vm, value, args| vm.contains(&args.one("seq")?, value)),
    ("==", compares!(Equal)),
    ("eq", compares!(Equal)),
    ("equalto", compares!(Equal)),
    ("!=", compares!(NotEqual)),
    ("ne", compares!(NotEqual)),
    (">", compares!(Greater)),
    ("gt", compares!(Greater)),
    ("greaterthan", compares!(Greater)),
    (">=", compares!(GreaterOrEqual)),
    ("ge", compares!(GreaterOrEqual)),
    ("<", compares!(Less)),
    ("lt", compares!(Less)),
    ("lessthan", compares!(Less)),
    ("<=", compares!(LessOrEqual)),
    ("le", compares!(LessOrEqual)),
];

/// Whether it has a length and can be subscripted.
fn is_sequence(value: &Value) -> bool {
    match value {
        Value::Str(_) | Value::Bytes(_) | Value::List(_) | Value::Tuple(_) | Value::Dict(_) => true,
        Value::Object(_) => python::size(value).is_some() && !python::is_view(value),
        _ => false,
    }
}

/// Python's `is`. Equal numbers and equal text count as the same, as Python's small and literal ones are.
fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::List(a), Value::List(b)) => a.is(b),
        (Value::Dict(a), Value::Dict(b)) | (Value::Set(a), Value::Set(b)) => a.is(b),
        (Value::Tuple(a), Value::Tuple(b)) => Rc::ptr_eq(a, b) || (a.is_empty() && b.is_empty()),
        (Value::Object(a), Value::Object(b)) => Rc::ptr_eq(a, b),
        _ => std::mem::discriminant(left) == std::mem::discriminant(right) && left == right,
    }
}

fn remainder_is(value: &Value, divisor: &Value, wanted: i64) -> Result<bool> {
    Ok(python::binary(Operator::Remainder, value, divisor)? == Value::Int(wanted))
}

fn text_method(vm: &mut Vm, value: &Value, name: &str, args: Args) -> Result<bool> {
    let method = vm.attribute(&python::text(value)?.into(), &name.into())?;
    vm.call(&method, args).map(|answer| answer.is_truthy())
}
