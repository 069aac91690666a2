//! `owner.name`, `owner[key]` and slices.

use natron_data::{Result, Str, Value, bail, error};

use super::methods::{Bound, method, property};
use super::{Range, check_key, position};
use crate::dynamic::unwrap;
use crate::undefined::{Cause, usable};
use crate::{Arg, Vm, defined, dynamic, is_undefined, wrap};

impl Vm<'_> {
    /// `owner.name`: a method if there is one, and otherwise a key.
    pub fn attribute(&mut self, owner: &Value, name: &Str) -> Result<Value> {
        let found = self.real_attribute(owner, name)?.or_else(|| owner.as_dict()?.get(&**name));
        Ok(found.unwrap_or_else(|| self.missing_member(owner, name.into())))
    }

    /// `owner[key]`: a key if there is one, and otherwise a method.
    pub fn item(&mut self, owner: &Value, key: &Value) -> Result<Value> {
        let found = match owner {
            Value::Dict(dict) => check_key(key).ok().and_then(|()| dict.get(key)),
            _ => key.as_int().and_then(|index| indexed(owner, index)),
        };
        let found = match (found, key) {
            (Some(found), _) => return Ok(found),
            (None, Value::Str(name)) => self.real_attribute(owner, name)?,
            (None, _) if owner.as_dict().is_some() => usable(key).map(|()| None)?,
            (None, _) => defined(owner).map(|()| is_undefined(key).then(|| key.clone()))?,
        };
        Ok(found.unwrap_or_else(|| self.missing_member(owner, key.clone())))
    }

    /// Python's `getattr`, which does not look at keys.
    pub fn real_attribute(&mut self, owner: &Value, name: &Str) -> Result<Option<Value>> {
        if method(owner, name).is_some() {
            return Ok(Some(wrap(Bound { owner: owner.clone(), name: name.clone() })));
        }
        match dynamic(owner) {
            Some(object) => object.attribute(self, name),
            None => defined(owner).map(|()| property(owner, name)),
        }
    }

    pub(crate) fn missing_member(&self, owner: &Value, key: Value) -> Value {
        let (Some(object), Some(name)) = (dynamic(owner), key.as_str()) else {
            return self.missing(Cause::Member { owner: owner.clone(), key, method_names: super::method_names });
        };
        let problem = error!("Jinja variable is undefined: {} has no attribute '{name}'", object.type_name());
        self.undefined(problem.suggest(name, object.attribute_names(self)))
    }
}

fn indexed(owner: &Value, index: i64) -> Option<Value> {
    match owner {
        Value::List(list) => list.get(position(index, list.len())?),
        Value::Tuple(items) => Some(items[position(index, items.len())?].clone()),
        Value::Bytes(bytes) => Some(i64::from(bytes[position(index, bytes.len())?]).into()),
        Value::Str(text) => {
            let found = match usize::try_from(index) {
                Ok(index) => text.chars().nth(index),
                Err(_) => text.chars().nth_back(usize::try_from(!index).ok()?),
            };
            found.map(super::text::character)
        }
        _ => dynamic(owner)?.index(index),
    }
}

/// The indexes that `[start:stop:step]` picks from a sequence of some length.
fn indexes(bounds: &[Value; 3], length: usize) -> Result<Range> {
    let [start, stop, step] = bounds.clone().map(|bound| Arg::new("a slice's bound", bound).optional_int());
    let (length, step) = (length as i64, step?.unwrap_or(1));
    if step == 0 {
        bail!("a slice's step cannot be zero");
    }
    let (low, high) = if step < 0 { (-1, length - 1) } else { (0, length) };
    let clamp = |bound: i64| if bound < 0 { bound + length } else { bound }.clamp(low, high);
    let (first, last) = if step < 0 { (high, low) } else { (low, high) };
    Ok(Range { start: start?.map_or(first, clamp), stop: stop?.map_or(last, clamp), step })
}

/// `owner[start:stop:step]`.
pub fn slice(owner: &Value, bounds: &[Value; 3]) -> Result<Value> {
    fn pick<T: Clone, C: FromIterator<T>>(items: &[T], bounds: &[Value; 3]) -> Result<C> {
        Ok(indexes(bounds, items.len())?.values().map(|index| items[index as usize].clone()).collect())
    }
    defined(owner)?;
    Ok(match owner {
        Value::Str(text) if text.is_ascii() => Value::from_bytes(&pick::<_, Vec<_>>(text.as_bytes(), bounds)?),
        Value::Str(text) => pick::<_, String>(&text.chars().collect::<Vec<_>>(), bounds)?.into(),
        Value::List(list) => Value::List(pick(&list.items(), bounds)?),
        Value::Tuple(items) => Value::Tuple(pick(items, bounds)?),
        Value::Bytes(bytes) => Value::Bytes(pick(bytes, bounds)?),
        _ => {
            let Some(range) = unwrap::<Range>(owner) else { bail!("{} cannot be sliced", owner.describe()) };
            let picked = indexes(bounds, range.count())?;
            let step = range.step.saturating_mul(picked.step);
            wrap(Range { start: range.at(picked.start), stop: range.at(picked.stop), step })
        }
    })
}
