//! The bounds on data that comes from users. `docs/limits.md` lists them.

use crate::{Result, Value, bail};

/// How deeply lists and dicts may nest.
pub const MAX_DEPTH: usize = 200;
/// How many values one structure may hold, counting a shared part each time that it is reached.
pub const MAX_VALUES: usize = 5_000_000;
/// The longest string, and the largest output of one template, in bytes.
pub const MAX_TEXT: usize = 128 << 20;
/// The longest integer that is read from text, as in Python.
pub const MAX_DIGITS: usize = 4300;

impl Value {
    /// Refuses a value that contains itself or is past the limits, before something walks all of it.
    pub fn check_size(&self) -> Result<()> {
        let mut budget = MAX_VALUES;
        spend(self, 0, &mut budget)
    }
}

fn spend(value: &Value, depth: usize, budget: &mut usize) -> Result<()> {
    if depth > MAX_DEPTH {
        bail!("the data contains itself, or nests deeper than the limit of {MAX_DEPTH} levels");
    }
    let Some(left) = budget.checked_sub(1) else {
        bail!("the data expands past the limit of {MAX_VALUES} values");
    };
    *budget = left;
    match value {
        Value::List(list) => list.items().iter().try_for_each(|item| spend(item, depth + 1, budget)),
        Value::Tuple(items) => items.iter().try_for_each(|item| spend(item, depth + 1, budget)),
        Value::Dict(dict) | Value::Set(dict) => dict.map().iter().try_for_each(|(key, entry)| {
            spend(key, depth + 1, budget)?;
            spend(&entry.value, depth + 1, budget)
        }),
        _ => Ok(()),
    }
}
