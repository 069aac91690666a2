//! Merging dicts as Salt does. Spans travel with the values.

use std::str::FromStr;

use crate::limits::MAX_DEPTH;
use crate::{Diagnostic, Dict, List, Value, error, list};

/// A value of `pillar_source_merging_strategy`, or of a `strategy` argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Dicts merge at every level. `smart` means the same.
    #[default]
    Recurse,
    /// As `Recurse`, but lists never join.
    None,
    /// Top-level keys are replaced whole.
    Overwrite,
    /// Without the `yamlex` renderer to mark what joins, the same as `Overwrite`.
    Aggregate,
    /// A key on both sides gets a list of both values. Keys only on the later side are dropped.
    List,
}

impl FromStr for Strategy {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self, Diagnostic> {
        Ok(match name {
            "smart" | "recurse" => Self::Recurse,
            "none" => Self::None,
            "overwrite" => Self::Overwrite,
            "aggregate" => Self::Aggregate,
            "list" => Self::List,
            _ => {
                let hint = "use smart, recurse, overwrite, aggregate, list or none";
                return Err(error!("there is no merge strategy `{name}`").hint(hint));
            }
        })
    }
}

/// Merges `other` into `target` at every level, in place. What is taken from `other` stays shared with it.
pub fn update(target: &Dict, other: &Dict, merge_lists: bool) {
    update_to_depth(target, other, merge_lists, MAX_DEPTH);
}

fn update_to_depth(target: &Dict, other: &Dict, merge_lists: bool, depth: usize) {
    if target.is(other) {
        return;
    }
    for (key, value, span) in other.spanned() {
        match (target.get(&key), &value) {
            (Some(Value::Dict(old)), Value::Dict(new)) if depth > 0 => {
                update_to_depth(&old, new, merge_lists, depth - 1)
            }
            (Some(Value::List(old)), Value::List(new)) if merge_lists => target.insert_at(key, join(&old, new), span),
            _ => target.insert_at(key, value, span),
        }
    }
}

fn join(old: &List, new: &List) -> List {
    let joined = old.map_values(Value::deep_copy);
    for (item, span) in new.spanned().into_iter().filter(|(item, _)| !old.contains(item)) {
        joined.push_at(item, span);
    }
    joined
}

/// A new dict with `other` merged over `base`. Neither is changed.
pub fn merge(base: &Dict, other: &Dict, strategy: Strategy, merge_lists: bool) -> Dict {
    merge_into(base.deep_copy(), other, strategy, merge_lists)
}

/// As [`merge`], for a `base` that nothing else shares and that may be used up.
pub fn merge_into(base: Dict, other: &Dict, strategy: Strategy, merge_lists: bool) -> Dict {
    match strategy {
        Strategy::Recurse => update(&base, other, merge_lists),
        Strategy::None => update(&base, other, false),
        Strategy::Overwrite | Strategy::Aggregate => base.update(other),
        Strategy::List => {
            let both = |(key, old): (Value, Value)| match other.get(&key) {
                Some(new) => (key, list![old, new].into()),
                None => (key, old),
            };
            return base.items().into_iter().map(both).collect();
        }
    }
    base
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dict;

    #[test]
    fn strategies_differ_below_the_top_level() {
        let base = dict! { "a" => dict! { "x" => list![1, 2], "y" => 1 }, "b" => 1 };
        let other = dict! { "a" => dict! { "x" => list![2, 3] }, "c" => 2 };
        let merged = |strategy, lists| format!("{:?}", merge(&base, &other, strategy, lists));
        assert_eq!(merged(Strategy::Recurse, false), "{'a': {'x': [2, 3], 'y': 1}, 'b': 1, 'c': 2}");
        assert_eq!(merged(Strategy::Recurse, true), "{'a': {'x': [1, 2, 3], 'y': 1}, 'b': 1, 'c': 2}");
        assert_eq!(merged(Strategy::Overwrite, true), "{'a': {'x': [2, 3]}, 'b': 1, 'c': 2}");
        assert_eq!(merged(Strategy::List, false), "{'a': [{'x': [1, 2], 'y': 1}, {'x': [2, 3]}], 'b': 1}");
        assert_eq!(format!("{base:?}"), "{'a': {'x': [1, 2], 'y': 1}, 'b': 1}");
    }
}
