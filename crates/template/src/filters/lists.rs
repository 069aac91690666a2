//! Lists, and lists used as sets.

use std::cmp::Ordering;

use natron_data::limits::MAX_DEPTH;
use natron_data::{Dict, Result, Value, bail, error, random};
use natron_jinja::python::{self, Operator, collect};
use natron_jinja::{Arg, Args, Vm, defined};

use super::{Table, bytes};

pub(super) const FILTERS: Table = &[
    ("is_list", |_, value, args| args.none().map(|()| value.as_list().is_some().into())),
    ("is_iter", |_, value, args| args.none().and(python::truth(&value)).map(|_| is_collection(&value).into())),
    ("sequence", |_, value, args| {
        let is_sequence = matches!(value, Value::List(_) | Value::Tuple(_) | Value::Set(_) | Value::Dict(_));
        args.none().map(|()| if is_sequence { value } else { vec![value].into() })
    }),
    ("unique", |_, value, args| args.none().and_then(|()| distinct(collect(&value)?, is_hashable(&value)))),
    ("min", |_, value, args| extreme(&value, args, Ordering::Less)),
    ("max", |_, value, args| extreme(&value, args, Ordering::Greater)),
    ("avg", |_, value, args| {
        args.none()?;
        if is_hashable(&value) {
            return python::to_float(&value).map(Value::from);
        }
        let items = collect(&value)?;
        let total = items.iter().try_fold(0.into(), |total, item| python::binary(Operator::Add, &total, item))?;
        python::binary(Operator::Divide, &total, &items.len().into())
    }),
    ("union", |vm, value, args| combine(vm, &value, args, |_, _| true)),
    ("intersect", |vm, value, args| combine(vm, &value, args, |left, right| left && right)),
    ("difference", |vm, value, args| combine(vm, &value, args, |_, right| !right)),
    ("symmetric_difference", |vm, value, args| combine(vm, &value, args, |left, right| left != right)),
    ("flatten", |vm, value, args| {
        let [levels, preserve_nulls] = args.bind(["levels", "preserve_nulls"])?;
        let mut flat = Vec::new();
        flatten(vm, &value, (levels.optional_int()?.unwrap_or(i64::MAX), 0), preserve_nulls.flag()?, &mut flat)?;
        Ok(flat.into())
    }),
    ("sorted_ignorecase", |_, value, args| {
        let key = |item: &Value| Arg::new("each item", item.clone()).text().map(|text| text.to_lowercase().into());
        args.none().and_then(|()| python::sort_by_key(collect(&value)?, false, key)).map(Value::from)
    }),
    ("compare_lists", |vm, old, args| {
        let (new, changes) = (args.one("new")?, Dict::new());
        for (name, these, others) in [("new", &new, &old), ("old", &old, &new)] {
            let only = keep(collect(these)?, |item| Ok(!vm.contains(others, item)?))?;
            if !only.is_empty() {
                changes.insert(name, only);
            }
        }
        Ok(changes.into())
    }),
    ("substring_in_list", |vm, value, args| {
        Ok((!keep(collect(&args.one("list_to_search")?)?, |item| vm.contains(item, &value))?.is_empty()).into())
    }),
    ("exactly_n_true", |_, value, args| {
        let [amount] = args.bind(["amount"])?;
        Ok((keep(collect(&value)?, python::truth)?.len() == amount.size_or(1)?).into())
    }),
    ("exactly_one_true", |_, value, args| {
        Ok((args.none().and(keep(collect(&value)?, python::truth))?.len() == 1).into())
    }),
    ("random_sample", |_, value, args| {
        let [size, seed] = args.bind(["size", "seed"])?;
        sample(collect(&value)?, usize::try_from(size.int()?).unwrap_or(usize::MAX), seed)
    }),
    ("random_shuffle", |_, value, args| {
        let [seed] = args.bind(["seed"])?;
        sample(collect(&value)?, python::length(&value)?, seed)
    }),
];

fn is_collection(value: &Value) -> bool {
    value.as_str().is_none() && python::is_iterable(value)
}

/// Salt gives a set for what Python could hash, such as a tuple or a generator, and a list for the rest.
fn is_hashable(value: &Value) -> bool {
    !matches!(value, Value::List(_) | Value::Dict(_) | Value::Set(_))
        && !matches!(value.type_name(), "dict_keys" | "dict_items")
}

fn keep(items: Vec<Value>, mut test: impl FnMut(&Value) -> Result<bool>) -> Result<Vec<Value>> {
    items.into_iter().filter_map(|item| test(&item).map(|passes| passes.then_some(item)).transpose()).collect()
}

fn distinct(items: Vec<Value>, as_set: bool) -> Result<Value> {
    if as_set {
        return python::set(items).map(Value::Set);
    }
    // All lists and dicts hash alike, so they are simply compared with one another.
    Ok(items.into_iter().map(|item| (item, ())).collect::<Dict>().keys().into())
}

fn extreme(value: &Value, args: Args, end: Ordering) -> Result<Value> {
    args.none()?;
    python::extreme(collect(value)?, end, |item| Ok(item.clone()))?.ok_or_else(|| error!("the list is empty"))
}

fn combine(vm: &mut Vm, left: &Value, args: Args, wanted: fn(bool, bool) -> bool) -> Result<Value> {
    let right = args.one("lst2")?;
    let as_set = is_hashable(left) && is_hashable(&right);
    let (ours, theirs) = (collect(left)?, collect(&right)?);
    let index = |items: &[Value]| items.iter().map(|item| (item, ())).collect::<Dict>();
    let (in_left, in_right) = (index(&ours), index(&theirs));
    let by_substring = !as_set && right.as_str().is_some();
    let from_right = theirs.into_iter().filter(|item| !in_left.contains(item) && wanted(false, true));
    let mut items = keep(ours, |item| {
        Ok(wanted(true, if by_substring { vm.contains(&right, item)? } else { in_right.contains(item) }))
    })?;
    items.extend(from_right);
    distinct(items, as_set)
}

fn flatten(
    vm: &mut Vm,
    value: &Value,
    (levels, depth): (i64, usize),
    preserve_nulls: bool,
    flat: &mut Vec<Value>,
) -> Result<()> {
    if depth > MAX_DEPTH {
        bail!("the list contains itself, or nests deeper than the limit of {MAX_DEPTH} levels");
    }
    for item in collect(value)? {
        vm.spend(1).and(defined(&item))?;
        if levels > 0 && is_collection(&item) {
            flatten(vm, &item, (levels - 1, depth + 1), preserve_nulls, flat)?;
        } else if preserve_nulls || !(item.is_none() || item == "None" || item == "null") {
            flat.push(item);
        }
    }
    Ok(())
}

fn sample(items: Vec<Value>, size: usize, seed: Arg) -> Result<Value> {
    random::sample(&items, size, seed.some().map(bytes).transpose()?).map(Value::from)
}
