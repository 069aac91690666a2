//! The methods of dicts, lists, tuples and sets.

use natron_data::{Dict, DictKind, List, Result, Value, bail, error};

use super::iter::{Part, View};
use super::position;
use super::table::Table;
use super::{check_key, collect, iter, set, sort_by_key};
use crate::limits::check_items;
use crate::{Arg, Args, Vm, wrap};

fn key_of(arg: Arg) -> Result<Value> {
    arg.required().and_then(|key| check_key(&key).map(|()| key))
}

fn view(dict: &Dict, part: Part, args: Args) -> Result<Value> {
    args.none().map(|()| wrap(View { dict: dict.clone(), part }))
}

fn clear(_: &mut Vm, dict: &Dict, args: Args) -> Result<Value> {
    args.none().map(|()| dict.map_mut().clear()).map(Value::from)
}

/// Fills an empty dict from the arguments of Python's `dict()`.
pub fn dict(empty: Dict, args: Args) -> Result<Dict> {
    update(&empty, args).map(|()| empty)
}

fn update(dict: &Dict, mut args: Args) -> Result<()> {
    let named = std::mem::take(&mut args.named);
    let [other] = args.bind(["other"])?;
    match other.given() {
        None => {}
        Some(Value::Dict(other)) => dict.update(&other),
        Some(pairs) => {
            crate::defined(&pairs)?;
            for pair in iter(&pairs)? {
                let Ok([key, value]) = <[Value; 2]>::try_from(collect(&pair?)?) else {
                    bail!("expected a dictionary or a list of pairs, found {}", pairs.describe())
                };
                check_key(&key)?;
                dict.insert(key, value);
            }
        }
    }
    for (name, value) in named {
        dict.insert(name, value);
    }
    Ok(())
}

pub(super) const DICT_METHODS: Table<Dict> = &[
    ("get", |_, dict, args| {
        let [key, default] = args.bind(["key", "default"])?;
        Ok(dict.get(&key_of(key)?).unwrap_or_else(|| default.or(())))
    }),
    ("items", |_, dict, args| view(dict, Part::Items, args)),
    ("update", |_, dict, args| update(dict, args).map(Value::from)),
    ("keys", |_, dict, args| view(dict, Part::Keys, args)),
    ("values", |_, dict, args| view(dict, Part::Values, args)),
    ("copy", |vm, dict, args| args.none().and(vm.spend(dict.len() / 4)).map(|()| dict.shallow_copy().into())),
    ("clear", clear),
    ("pop", |_, dict, args| {
        let [key, default] = args.bind(["key", "default"])?;
        let key = key_of(key)?;
        dict.remove(&key).or(default.given()).ok_or_else(|| error!("the dictionary has no key {key:?}"))
    }),
    ("setdefault", |_, dict, args| {
        let [key, default] = args.bind(["key", "default"])?;
        let (key, default) = (key_of(key)?, default.or(()));
        Ok(dict.get(&key).unwrap_or_else(|| {
            dict.insert(key, &default);
            default
        }))
    }),
    ("popitem", |_, dict, args| {
        let [last] = args.bind(["last"])?;
        let popped = if last.flag_or(true)? { dict.map_mut().pop() } else { dict.map_mut().shift_remove_index(0) };
        popped.map(|(key, entry)| Value::tuple([key, entry.value])).ok_or_else(|| error!("the dictionary is empty"))
    }),
    ("fromkeys", |_, _, args| {
        let [keys, value] = args.bind(["iterable", "value"])?;
        let value = value.or(());
        Ok(set(keys.items()?)?.map_values(|_| value.clone()).into())
    }),
    ("move_to_end", |_, dict, args| {
        let [key, last] = args.bind(["key", "last"])?;
        let (key, to) = (key_of(key)?, if last.flag_or(true)? { dict.len().saturating_sub(1) } else { 0 });
        let from = dict.map().get_index_of(&key).filter(|_| dict.kind() != DictKind::Plain);
        let from = from.ok_or_else(|| error!("it needs an ordered dictionary with the key {key:?}"))?;
        dict.map_mut().move_index(from, to);
        Ok(Value::None)
    }),
];

/// Clamps an index as slices do.
pub(super) fn clamp(index: i64, length: usize) -> usize {
    usize::try_from(if index < 0 { index + length as i64 } else { index }).unwrap_or(0).min(length)
}

fn index(_: &mut Vm, items: &[Value], args: Args) -> Result<Value> {
    let [value, start, stop] = args.bind(["value", "start", "stop"])?;
    let (value, length) = (value.required()?, items.len());
    let found = (clamp(start.int_or(0)?, length)..clamp(stop.int_or(i64::MAX)?, length)).find(|at| items[*at] == value);
    found.map(Value::from).ok_or_else(|| error!("the value is not in the list"))
}

fn count(_: &mut Vm, items: &[Value], args: Args) -> Result<Value> {
    let value = args.one("value")?;
    Ok(items.iter().filter(|item| **item == value).count().into())
}

pub(super) const TUPLE_METHODS: Table<[Value]> = &[("index", index), ("count", count)];

pub(super) const LIST_METHODS: Table<List> = &[
    ("append", |_, list, args| {
        check_items(list.len() + 1).and(args.one("object")).map(|item| list.push(item)).map(Value::from)
    }),
    ("extend", |vm, list, args| {
        let more = collect(&args.one("iterable")?)?;
        check_items(list.len() + more.len())?;
        vm.spend(more.len() / 8)?;
        for item in more {
            list.push(item);
        }
        Ok(Value::None)
    }),
    ("pop", |_, list, args| {
        let [index] = args.bind(["index"])?;
        let at = position(index.int_or(-1)?, list.len()).ok_or_else(|| error!("the list has no such item"))?;
        Ok(list.items_mut().remove(at))
    }),
    ("insert", |vm, list, args| {
        let [index, item] = args.bind(["index", "object"])?;
        let (at, item) = (clamp(index.int()?, list.len()), item.required()?);
        vm.spend(list.len() / 64).map(|()| list.items_mut().insert(at, item)).map(Value::from)
    }),
    ("remove", |_, list, args| {
        let value = args.one("value")?;
        let at = list.items().iter().position(|item| *item == value);
        list.items_mut().remove(at.ok_or_else(|| error!("the value is not in the list"))?);
        Ok(Value::None)
    }),
    ("index", |vm, list, args| index(vm, &list.items(), args)),
    ("count", |vm, list, args| count(vm, &list.items(), args)),
    ("copy", |_, list, args| args.none().map(|()| list.shallow_copy().into())),
    ("clear", |_, list, args| args.none().map(|()| list.items_mut().clear()).map(Value::from)),
    ("reverse", |_, list, args| args.none().map(|()| list.items_mut().reverse()).map(Value::from)),
    ("sort", |vm, list, mut args| {
        let (key, reverse) = (args.take("key").some().and_then(Arg::given), args.take("reverse").flag()?);
        args.none()?;
        let sorted = sort_by_key(list.to_vec(), reverse, |item| match &key {
            Some(key) => vm.call(key, Args::of([item.clone()])),
            None => Ok(item.clone()),
        })?;
        *list.items_mut() = sorted;
        Ok(Value::None)
    }),
];

/// Folds each argument into a copy of the set.
fn combine(members: &Dict, args: Args, keep: fn(bool, bool) -> bool) -> Result<Dict> {
    args.rest()?.iter().try_fold(members.shallow_copy(), |left, right| {
        let right = set(collect(right)?)?;
        let all = left.keys().into_iter().chain(right.keys());
        set(all.filter(|member| keep(left.contains(member), right.contains(member))))
    })
}

fn replace(members: &Dict, with: Dict) -> Value {
    members.map_mut().clear();
    members.update(&with);
    Value::None
}

pub(super) const SET_METHODS: Table<Dict> = &[
    ("union", |_, members, args| combine(members, args, |_, _| true).map(Value::Set)),
    ("intersection", |_, members, args| combine(members, args, |a, b| a && b).map(Value::Set)),
    ("difference", |_, members, args| combine(members, args, |_, b| !b).map(Value::Set)),
    ("symmetric_difference", |_, members, args| combine(members, args, |a, b| a != b).map(Value::Set)),
    ("update", |_, members, args| Ok(replace(members, combine(members, args, |_, _| true)?))),
    ("intersection_update", |_, members, args| Ok(replace(members, combine(members, args, |a, b| a && b)?))),
    ("difference_update", |_, members, args| Ok(replace(members, combine(members, args, |_, b| !b)?))),
    ("symmetric_difference_update", |_, members, args| Ok(replace(members, combine(members, args, |a, b| a != b)?))),
    ("issubset", |_, members, args| Ok(combine(members, args, |_, b| !b)?.is_empty().into())),
    ("issuperset", |_, members, args| Ok(combine(members, args, |a, _| !a)?.is_empty().into())),
    ("isdisjoint", |_, members, args| Ok(combine(members, args, |a, b| a && b)?.is_empty().into())),
    ("copy", |_, members, args| args.none().map(|()| Value::Set(members.shallow_copy()))),
    ("clear", clear),
    ("add", |_, members, args| set([args.one("object")?]).map(|one| members.update(&one)).map(Value::from)),
    ("discard", |_, members, args| Ok(members.remove(&args.one("object")?).into())),
    ("remove", |_, members, args| {
        members.remove(&args.one("object")?).ok_or_else(|| error!("the value is not in the set"))
    }),
    ("pop", |_, members, args| {
        args.none()?;
        members.map_mut().shift_remove_index(0).map(|(member, _)| member).ok_or_else(|| error!("the set is empty"))
    }),
];
