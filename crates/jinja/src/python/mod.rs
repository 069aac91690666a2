//! Python's behaviour for the values that templates handle.

mod access;
mod collections;
mod compare;
mod format;
mod iter;
mod methods;
mod number;
mod operators;
mod percent;
mod strings;
mod table;
mod text;
mod textwrap;

use natron_data::{Result, Str, Value, bail};

pub use self::access::slice;
pub use self::collections::dict;
pub(crate) use self::compare::Comparison;
pub use self::compare::{extreme, sort_by_key};
pub use self::iter::{Iter, collect, generator, is_iterable, iter, length, size};
pub(crate) use self::iter::{Range, is_view, reversed};
pub(crate) use self::methods::{method, method_names};
pub(crate) use self::number::{negative, positive, round};
pub use self::number::{parse_float, parse_int, to_float, to_int};
pub use self::operators::{Operator, binary, set};
pub use self::percent::percent;
pub use self::text::{Align, capitalize, is_space, join, pad, split_lines};
pub(crate) use self::text::{replace, strip};
pub use self::textwrap::Wrapper;
use crate::limits::check_text;
use crate::undefined::usable;

/// Python's `bool`.
#[inline]
pub fn truth(value: &Value) -> Result<bool> {
    usable(value).map(|()| value.is_truthy())
}

/// Python's `str`.
pub fn text(value: &Value) -> Result<Str> {
    match value {
        Value::Str(text) => Ok(text.clone()),
        Value::List(_) | Value::Tuple(_) | Value::Dict(_) | Value::Set(_) => repr(value).map(Str::from),
        _ => usable(value).map(|()| value.to_str()),
    }
}

/// Python's `repr`.
pub fn repr(value: &Value) -> Result<String> {
    check_printable(value).map(|()| format!("{value:#?}"))
}

/// The `repr` of data inside an object, which may lead back to that object.
pub(crate) fn nested_repr(value: &Value) -> String {
    inside_object(|| repr(value).ok()).flatten().unwrap_or_else(|| "...".into())
}

/// Looks at an object's data, unless that is already being done a few objects deep.
fn inside_object<T>(look: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static DEPTH: std::cell::Cell<u8> = const { std::cell::Cell::new(0) });
    let depth = DEPTH.replace(DEPTH.get() + 1);
    let seen = (depth < 3).then(look);
    DEPTH.set(depth);
    seen
}

/// Refuses a value that would be too long as text. Sharing lets a small template build a vast one.
pub fn check_printable(value: &Value) -> Result<()> {
    fn add_text(value: &Value, bytes: &mut usize) {
        match value {
            Value::Str(text) => *bytes += text.len(),
            Value::Bytes(text) => *bytes += text.len(),
            Value::BigInt(number) => *bytes += number.bits() as usize,
            Value::List(list) => list.items().iter().for_each(|item| add_text(item, bytes)),
            Value::Tuple(items) => items.iter().for_each(|item| add_text(item, bytes)),
            Value::Dict(dict) | Value::Set(dict) => dict.map().iter().for_each(|(key, entry)| {
                add_text(key, bytes);
                add_text(&entry.value, bytes);
            }),
            _ => {}
        }
    }
    value.check_size()?;
    let mut bytes = 0;
    add_text(value, &mut bytes);
    check_text(bytes)
}

/// Refuses what cannot be a dict's key or a set's member.
pub fn check_key(key: &Value) -> Result<()> {
    usable(key)?;
    if let Value::Tuple(parts) = key {
        return parts.iter().try_for_each(check_key);
    }
    if !key.is_hashable() || is_view(key) {
        bail!("{} cannot be a dictionary's key or a set's member", key.describe());
    }
    Ok(())
}

/// Makes a tuple. Tuples are hashed and freed recursively, so those that hold others are kept within the limits.
pub fn tuple(items: Vec<Value>) -> Result<Value> {
    let is_nested = items.iter().any(|item| matches!(item, Value::Tuple(_)));
    let tuple = Value::Tuple(items.into());
    if is_nested {
        tuple.check_size()?;
    }
    Ok(tuple)
}

/// Counts a negative index from the end.
fn position(index: i64, length: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i64 } else { index }).ok().filter(|index| *index < length)
}
