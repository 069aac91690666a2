//! Looping over values, and the objects that exist to be looped over.

use std::cell::RefCell;
use std::rc::Rc;

use natron_data::{Diagnostic, Dict, List, Object, Result, Value, bail, error};

use super::position;
use super::text::character;
use crate::dynamic::{opaque, unwrap};
use crate::limits::check_items;
use crate::undefined::usable;
use crate::{Dynamic, Vm, dynamic, is_undefined, wrap};

pub type Iter = Box<dyn Iterator<Item = Result<Value>>>;

fn by_index(mut at: impl FnMut(usize) -> Option<Value> + 'static) -> Iter {
    Box::new((0..).map_while(move |index| at(index).map(Ok)))
}

/// Python's `iter`. It sees changes that are made to a list or dict on the way.
pub fn iter(value: &Value) -> Result<Iter> {
    usable(value)?;
    Ok(match value.clone() {
        Value::List(list) => by_index(move |index| list.get(index)),
        Value::Tuple(items) => by_index(move |index| items.get(index).cloned()),
        Value::Bytes(bytes) => by_index(move |index| bytes.get(index).map(|byte| Value::Int((*byte).into()))),
        Value::Dict(dict) | Value::Set(dict) => View { dict, part: Part::Keys }.entries(),
        Value::Str(text) => {
            let mut at = 0;
            by_index(move |_| text[at..].chars().next().inspect(|c| at += c.len_utf8()).map(character))
        }
        _ if is_undefined(value) => by_index(|_| None),
        Value::None => bail!("the value is None, so it cannot be looped over"),
        _ => dynamic(value)
            .and_then(Dynamic::iter)
            .ok_or_else(|| error!("{} cannot be looped over", value.describe()))?,
    })
}

pub fn is_iterable(value: &Value) -> bool {
    match value {
        Value::None | Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_) => false,
        Value::Object(_) => iter(value).is_ok(),
        _ => true,
    }
}

/// Python's `list`.
pub fn collect(value: &Value) -> Result<Vec<Value>> {
    if let Value::Str(_) | Value::Bytes(_) = value {
        check_items(length(value)?)?;
    }
    value.to_vec().map_or_else(|| iter(value)?.collect(), Ok)
}

/// Python's `len`, for a value that has one.
pub fn size(value: &Value) -> Option<usize> {
    match value {
        Value::Str(text) => Some(text.chars().count()),
        Value::Bytes(bytes) => Some(bytes.len()),
        Value::List(list) => Some(list.len()),
        Value::Tuple(items) => Some(items.len()),
        Value::Dict(dict) | Value::Set(dict) => Some(dict.len()),
        _ if is_undefined(value) => usable(value).ok().map(|()| 0),
        _ => dynamic(value)?.length(),
    }
}

pub fn length(value: &Value) -> Result<usize> {
    usable(value)?;
    size(value).ok_or_else(|| {
        let problem = error!("{} has no length", value.describe());
        if unwrap::<Generator>(value).is_some() { problem.hint("put `| list` before it") } else { problem }
    })
}

/// Python's `reversed`, for a value that allows it.
pub(crate) fn reversed(value: &Value) -> Result<Option<Vec<Value>>> {
    usable(value)?;
    let is_ordered = size(value).is_some() && !matches!(value, Value::Set(_));
    is_ordered.then(|| collect(value).map(|items| items.into_iter().rev().collect())).transpose()
}

/// Makes what `map` and `select` give: it is always true, has no length, and can be looped over once.
///
/// The items are worked out at once. An error is kept until the loop reaches it, as Python would not meet it sooner.
pub fn generator(produce: impl FnOnce(&mut Vec<Value>) -> Result<()>) -> Value {
    let mut items = Vec::new();
    let failure = produce(&mut items).err();
    items.reverse();
    wrap(Generator { reversed: items.into(), failure: Rc::new(RefCell::new(failure)) })
}

#[derive(Clone)]
struct Generator {
    reversed: List,
    failure: Rc<RefCell<Option<Diagnostic>>>,
}

opaque!(Generator, "a generator");

impl Dynamic for Generator {
    fn iter(&self) -> Option<Iter> {
        let Self { reversed, failure } = self.clone();
        Some(Box::new(std::iter::from_fn(move || {
            reversed.items_mut().pop().map(Ok).or_else(|| failure.take().map(Err))
        })))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Range {
    pub start: i64,
    pub stop: i64,
    /// Never zero.
    pub step: i64,
}

impl Range {
    pub fn count(self) -> usize {
        let distance = (i128::from(self.stop) - i128::from(self.start)) * i128::from(self.step.signum());
        u128::try_from(distance).map_or(0, |distance| distance.div_ceil(self.step.unsigned_abs().into()) as usize)
    }

    pub fn at(self, index: i64) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(index))
    }

    pub fn values(self) -> impl Iterator<Item = i64> {
        (0..self.count()).map(move |index| self.at(index as i64))
    }
}

impl Object for Range {
    fn type_name(&self) -> &'static str {
        "a range"
    }

    fn repr(&self) -> String {
        let Self { start, stop, step } = self;
        if *step == 1 { format!("range({start}, {stop})") } else { format!("range({start}, {stop}, {step})") }
    }

    fn equals(&self, other: &Value) -> bool {
        unwrap::<Self>(other).is_some_and(|other| self.values().eq(other.values()))
    }
}

impl Dynamic for Range {
    fn attribute(&self, _: &mut Vm, name: &str) -> Result<Option<Value>> {
        let parts = [("start", self.start), ("stop", self.stop), ("step", self.step)];
        Ok(parts.into_iter().find(|(part, _)| *part == name).map(|(_, value)| value.into()))
    }

    fn index(&self, index: i64) -> Option<Value> {
        position(index, self.count()).map(|index| self.at(index as i64).into())
    }

    fn iter(&self) -> Option<Iter> {
        Some(Box::new(self.values().map(|number| Ok(number.into()))))
    }

    fn length(&self) -> Option<usize> {
        Some(self.count())
    }
}

/// What a dict's `keys`, `values` and `items` give.
pub(super) struct View {
    pub dict: Dict,
    pub part: Part,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Keys,
    Values,
    Items,
}

pub(crate) fn is_view(value: &Value) -> bool {
    unwrap::<View>(value).is_some()
}

impl View {
    fn entries(&self) -> Iter {
        let (dict, part, size) = (self.dict.clone(), self.part, self.dict.len());
        Box::new((0..=size).map_while(move |index| {
            let map = dict.map();
            if map.len() != size {
                return Some(Err(error!("the dictionary changed size while it was being looped over")
                    .hint("loop over a copy, by adding `| list`")));
            }
            map.get_index(index).map(|(key, entry)| match part {
                Part::Keys => Ok(key.clone()),
                Part::Values => Ok(entry.value.clone()),
                Part::Items => Ok(Value::Tuple(Rc::new([key.clone(), entry.value.clone()]))),
            })
        }))
    }

    fn holds(&self, member: &Value) -> Option<bool> {
        match (self.part, member) {
            (Part::Keys, _) => Some(self.dict.contains(member)),
            (Part::Items, Value::Tuple(pair)) if pair.len() == 2 => {
                Some(self.dict.get(&pair[0]).as_ref() == Some(&pair[1]))
            }
            _ => None,
        }
    }

    /// Keys and items take part in set arithmetic and comparison.
    pub fn is_set_like(value: &Value) -> bool {
        unwrap::<Self>(value).is_some_and(|view| view.part != Part::Values)
    }
}

impl Object for View {
    fn type_name(&self) -> &'static str {
        match self.part {
            Part::Keys => "dict_keys",
            Part::Values => "dict_values",
            Part::Items => "dict_items",
        }
    }

    fn repr(&self) -> String {
        let items = Value::List(self.entries().flatten().collect());
        format!("{}({})", self.type_name(), super::nested_repr(&items))
    }

    fn equals(&self, other: &Value) -> bool {
        let same = || {
            let others = collect(other).unwrap_or_default();
            others.len() == self.dict.len() && others.iter().all(|member| self.holds(member) == Some(true))
        };
        self.part != Part::Values
            && (matches!(other, Value::Set(_)) || Self::is_set_like(other))
            && super::inside_object(same) == Some(true)
    }
}

impl Dynamic for View {
    fn iter(&self) -> Option<Iter> {
        Some(self.entries())
    }

    fn length(&self) -> Option<usize> {
        Some(self.dict.len())
    }

    fn contains(&self, _: &mut Vm, member: &Value) -> Option<bool> {
        self.holds(member)
    }
}
