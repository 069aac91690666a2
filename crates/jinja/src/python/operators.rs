//! Arithmetic operators, on every type that has them.

use natron_data::{Dict, List, Result, Value, error};

use super::iter::View;
use super::number::{Number, arithmetic, small_arithmetic};
use super::{check_key, collect, is_iterable, percent};
use crate::defined;
use crate::limits::{check_items, check_text};

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

impl Operator {
    fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::FloorDivide => "//",
            Self::Remainder => "%",
            Self::Power => "**",
        }
    }
}

pub fn binary(operator: Operator, left: &Value, right: &Value) -> Result<Value> {
    if let (Value::Int(a), Value::Int(b)) = (left, right)
        && let Some(result) = small_arithmetic(operator, *a, *b)
    {
        return Ok(result.into());
    }
    let result = match (operator, left, right) {
        (Operator::Add, ..) => concatenate(left, right)?,
        (Operator::Multiply, Value::Int(_) | Value::Bool(_), _) => repeat(right, left)?,
        (Operator::Multiply, ..) => repeat(left, right)?,
        (Operator::Remainder, Value::Str(format), _) => Some(percent(format, right)?.into()),
        (Operator::Subtract, ..) => difference(left, right)?,
        _ => None,
    };
    match (result, Number::of(left).zip(Number::of(right))) {
        (Some(result), _) => Ok(result),
        (None, Some((a, b))) => arithmetic(operator, &a, &b),
        (None, None) => {
            defined(left).and_then(|()| defined(right))?;
            let problem =
                error!("`{}` cannot be used on {} and {}", operator.symbol(), left.type_name(), right.type_name());
            let is_joining = operator == Operator::Add && (left.as_str().is_some() || right.as_str().is_some());
            Err(if is_joining { problem.hint("`~` joins any values as text") } else { problem })
        }
    }
}

fn concatenate(left: &Value, right: &Value) -> Result<Option<Value>> {
    let items = |a: &[Value], b: &[Value]| check_items(a.len() + b.len()).map(|()| [a, b].concat());
    Ok(Some(match (left, right) {
        (Value::Str(a), Value::Str(b)) => check_text(a.len() + b.len()).map(|()| [&**a, b].concat().into())?,
        (Value::Bytes(a), Value::Bytes(b)) => Value::Bytes([&**a, b].concat().into()),
        (Value::List(a), Value::List(b)) => List::from(items(&a.items(), &b.items())?).into(),
        (Value::Tuple(a), Value::Tuple(b)) => Value::Tuple(items(a, b)?.into()),
        _ => return Ok(None),
    }))
}

fn repeat(sequence: &Value, times: &Value) -> Result<Option<Value>> {
    let Some(times) = times.as_int().map(|times| usize::try_from(times).unwrap_or(0)) else { return Ok(None) };
    let items = |items: &[Value]| {
        let total = items.len().saturating_mul(times);
        check_items(total).map(|()| items.iter().cycle().take(total).cloned().collect::<Vec<_>>())
    };
    Ok(Some(match sequence {
        Value::Str(text) => check_text(text.len().saturating_mul(times)).map(|()| text.repeat(times).into())?,
        Value::Bytes(bytes) => {
            check_text(bytes.len().saturating_mul(times)).map(|()| Value::Bytes(bytes.repeat(times).into()))?
        }
        Value::List(list) => List::from(items(&list.items())?).into(),
        Value::Tuple(tuple) => Value::Tuple(items(tuple)?.into()),
        _ => return Ok(None),
    }))
}

fn difference(left: &Value, right: &Value) -> Result<Option<Value>> {
    let are_sets = matches!((left, right), (Value::Set(_), Value::Set(_)));
    let has_view = (View::is_set_like(left) || View::is_set_like(right)) && is_iterable(left) && is_iterable(right);
    if !are_sets && !has_view {
        return Ok(None);
    }
    let unwanted = set(collect(right)?)?;
    Ok(Some(Value::Set(set(collect(left)?.into_iter().filter(|member| !unwanted.contains(member)))?)))
}

/// The members of Python's `set(items)`, in the order in which they first appear.
pub fn set(items: impl IntoIterator<Item = Value>) -> Result<Dict> {
    items.into_iter().map(|item| check_key(&item).map(|()| (item, ()))).collect()
}
