//! Ordering, equality and `in`.

use std::cmp::Ordering;

use natron_data::limits::MAX_DEPTH;
use natron_data::{Result, Value, bail, error};

use super::iter::View;
use super::number::{Number, compare_numbers};
use super::{check_key, collect, iter};
use crate::undefined::usable;
use crate::{Vm, defined, dynamic};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}

impl Vm<'_> {
    pub(crate) fn compare(&mut self, comparison: Comparison, left: &Value, right: &Value) -> Result<bool> {
        let equal = || usable(left).and_then(|()| usable(right)).map(|()| left == right);
        let ordered = |test: fn(Ordering) -> bool| Ok(order(left, right, MAX_DEPTH)?.is_some_and(test));
        match comparison {
            Comparison::Equal => equal(),
            Comparison::NotEqual => equal().map(|equal| !equal),
            Comparison::Less => ordered(Ordering::is_lt),
            Comparison::LessOrEqual => ordered(Ordering::is_le),
            Comparison::Greater => ordered(Ordering::is_gt),
            Comparison::GreaterOrEqual => ordered(Ordering::is_ge),
            Comparison::In => self.contains(right, left),
            Comparison::NotIn => self.contains(right, left).map(|found| !found),
        }
    }

    /// `member in container`.
    pub fn contains(&mut self, container: &Value, member: &Value) -> Result<bool> {
        match (container, member) {
            (Value::Dict(dict) | Value::Set(dict), _) => check_key(member).map(|()| dict.contains(member)),
            (Value::Str(text), Value::Str(part)) => self.spend(text.len() / 512).map(|()| text.contains(&**part)),
            (Value::Bytes(bytes), Value::Bytes(part)) => {
                Ok(part.is_empty() || bytes.windows(part.len()).any(|window| window == &**part))
            }
            (Value::Bytes(bytes), Value::Int(byte @ 0..256)) => Ok(bytes.contains(&(*byte as u8))),
            (Value::Str(_) | Value::Bytes(_), _) => {
                defined(member)?;
                bail!("cannot look for {} in {}", member.describe(), container.describe())
            }
            (Value::List(list), _) if !list.is_empty() => {
                self.spend(list.len() / 8)?;
                usable(member).map(|()| list.contains(member))
            }
            _ => self.search(container, member),
        }
    }

    fn search(&mut self, container: &Value, member: &Value) -> Result<bool> {
        if let Some(found) = dynamic(container).and_then(|object| object.contains(self, member)) {
            return usable(member).map(|()| found);
        }
        for item in iter(container)? {
            self.spend(1)?;
            if self.compare(Comparison::Equal, &item?, member)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// How two values are ordered. NaN, and sets that only overlap, have no order.
fn order(left: &Value, right: &Value, depth: usize) -> Result<Option<Ordering>> {
    let Some(depth) = depth.checked_sub(1) else { bail!("the data nests too deeply to compare") };
    let sequences = |left: &[Value], right: &[Value]| match left.iter().zip(right).find(|(a, b)| a != b) {
        Some((a, b)) => order(a, b, depth),
        None => Ok(Some(left.len().cmp(&right.len()))),
    };
    let is_set = |value: &Value| matches!(value, Value::Set(_)) || View::is_set_like(value);
    match (left, right) {
        (Value::Str(a), Value::Str(b)) => Ok(Some(a.cmp(b))),
        (Value::Int(a), Value::Int(b)) => Ok(Some(a.cmp(b))),
        (Value::Bytes(a), Value::Bytes(b)) => Ok(Some(a.cmp(b))),
        (Value::List(a), Value::List(b)) => sequences(&a.items(), &b.items()),
        (Value::Tuple(a), Value::Tuple(b)) => sequences(a, b),
        _ if is_set(left) && is_set(right) => {
            let (a, b) = (collect(left)?, collect(right)?);
            let (small, large) = if a.len() <= b.len() { (&a, &b) } else { (&b, &a) };
            Ok(small.iter().all(|member| large.contains(member)).then(|| a.len().cmp(&b.len())))
        }
        _ => {
            if let (Some(a), Some(b)) = (Number::of(left), Number::of(right)) {
                return Ok(compare_numbers(&a, &b));
            }
            defined(left).and_then(|()| defined(right))?;
            let problem = error!("cannot tell which is greater of {} and {}", left.type_name(), right.type_name());
            let is_mixed = |a: &Value, b: &Value| a.as_str().is_some() && b.as_float().is_some();
            let is_mixed = is_mixed(left, right) || is_mixed(right, left);
            Err(if is_mixed { problem.hint("make the text a number with `| int` or `| float`") } else { problem })
        }
    }
}

fn is_less(left: &Value, right: &Value) -> Result<bool> {
    Ok(order(left, right, MAX_DEPTH)? == Some(Ordering::Less))
}

/// Python's `sorted`: stable, also in reverse, and failing on keys that cannot be compared.
pub fn sort_by_key(items: Vec<Value>, reverse: bool, key: impl FnMut(&Value) -> Result<Value>) -> Result<Vec<Value>> {
    let keys = items.iter().map(key).collect::<Result<Vec<_>>>()?;
    let mut order: Vec<usize> = (0..items.len()).collect();
    let precedes = |a: usize, b: usize| if reverse { is_less(&keys[b], &keys[a]) } else { is_less(&keys[a], &keys[b]) };
    merge_sort(&mut order, &mut Vec::new(), &precedes)?;
    Ok(order.into_iter().map(|index| items[index].clone()).collect())
}

/// The standard library's sort cannot fail, and may panic if the order is not total, as Python's need not be.
fn merge_sort(
    items: &mut [usize],
    spare: &mut Vec<usize>,
    precedes: &impl Fn(usize, usize) -> Result<bool>,
) -> Result<()> {
    let middle = items.len() / 2;
    if middle == 0 {
        return Ok(());
    }
    merge_sort(&mut items[..middle], spare, precedes)?;
    merge_sort(&mut items[middle..], spare, precedes)?;
    spare.clear();
    spare.extend_from_slice(&items[..middle]);
    let mut right = middle;
    for (placed, left) in spare.iter().enumerate() {
        while right < items.len() && precedes(items[right], *left)? {
            items[placed + right - middle] = items[right];
            right += 1;
        }
        items[placed + right - middle] = *left;
    }
    Ok(())
}

/// Python's `min` for [`Ordering::Less`], and its `max` for [`Ordering::Greater`].
pub fn extreme(
    items: Vec<Value>,
    end: Ordering,
    mut key: impl FnMut(&Value) -> Result<Value>,
) -> Result<Option<Value>> {
    let mut best: Option<(Value, Value)> = None;
    for item in items {
        let key = key(&item)?;
        if best.as_ref().map_or(Ok(true), |(best, _)| order(&key, best, MAX_DEPTH).map(|order| order == Some(end)))? {
            best = Some((key, item));
        }
    }
    Ok(best.map(|(_, item)| item))
}
