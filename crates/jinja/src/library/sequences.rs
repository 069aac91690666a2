//! Filters for lists and dicts.

use std::cmp::Ordering;

use natron_data::{Dict, List, Object, Result, Value, bail, error};

use super::escaped;
use crate::limits::check_items;
use crate::python::{self, Iter, Operator, collect, generator};
use crate::{Arg, Args, Dynamic, Filter, Vm, is_undefined, wrap};

pub(super) const FILTERS: &[(&str, Filter)] = &[
    ("join", join),
    ("length", length),
    ("count", length),
    ("list", |_, value, args| args.none().and(collect(&value)).map(list)),
    ("select", |vm, value, args| Ok(select(vm, &value, args, false, true))),
    ("reject", |vm, value, args| Ok(select(vm, &value, args, false, false))),
    ("selectattr", |vm, value, args| Ok(select(vm, &value, args, true, true))),
    ("rejectattr", |vm, value, args| Ok(select(vm, &value, args, true, false))),
    ("map", |vm, value, args| Ok(generator(|out| map(vm, &value, args, out)))),
    ("dictsort", dictsort),
    ("sort", sort),
    ("reverse", reverse),
    ("first", |vm, value, args| {
        let first = args.none().and(python::iter(&value))?.next().transpose()?;
        Ok(or_empty(vm, first))
    }),
    ("last", |vm, value, args| {
        let reversed = args.none().and(python::reversed(&value))?;
        let reversed = reversed.ok_or_else(|| error!("{} has no last item", value.describe()))?;
        Ok(or_empty(vm, reversed.into_iter().next()))
    }),
    ("random", |vm, value, args| {
        let items = args.none().and(python::length(&value)).and(collect(&value))?;
        Ok(or_empty(vm, fastrand::choice(items)))
    }),
    ("min", |vm, value, args| extreme(vm, &value, args, Ordering::Less)),
    ("max", |vm, value, args| extreme(vm, &value, args, Ordering::Greater)),
    ("unique", unique),
    ("sum", sum),
    ("items", |_, value, args| {
        args.none()?;
        Ok(generator(|out| {
            let dict = if is_undefined(&value) { Dict::new() } else { Arg::new("the value", value).dict()? };
            out.extend(pairs(&dict));
            Ok(())
        }))
    }),
    ("batch", batch),
    ("slice", slice),
    ("groupby", groupby),
    ("attr", |vm, value, args| {
        let name = Arg::new("name", args.one("name")?).text()?;
        Ok(vm.real_attribute(&value, &name)?.unwrap_or_else(|| vm.missing_member(&value, name.into())))
    }),
];

fn list(items: Vec<Value>) -> Value {
    List::from(items).into()
}

fn pairs(dict: &Dict) -> Vec<Value> {
    dict.items().into_iter().map(|(key, value)| Value::tuple([key, value])).collect()
}

fn length(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    args.none().and(python::length(&value)).map(Value::from)
}

fn or_empty(vm: &Vm, item: Option<Value>) -> Value {
    item.unwrap_or_else(|| vm.undefined(error!("the value is undefined, as it is an item of an empty list")))
}

fn fold_case(value: Value, case_sensitive: bool) -> Value {
    match value {
        Value::Str(text) if !case_sensitive && text.chars().any(|c| !c.is_ascii() || c.is_ascii_uppercase()) => {
            text.to_lowercase().into()
        }
        other => other,
    }
}

/// The `attribute` argument of a filter: keys and indexes with dots between them.
struct Path {
    steps: Vec<Value>,
    default: Value,
}

impl Path {
    fn new(attribute: Value) -> Self {
        let step = |step: &str| step.parse::<u32>().map_or_else(|_| step.into(), Value::from);
        let steps = match attribute {
            Value::None => Vec::new(),
            Value::Str(path) => path.split('.').map(step).collect(),
            other => vec![other],
        };
        Self { steps, default: Value::None }
    }

    fn follow(&self, vm: &mut Vm, item: &Value) -> Result<Value> {
        self.steps.iter().try_fold(item.clone(), |item, step| {
            let found = vm.item(&item, step)?;
            Ok(if is_undefined(&found) && !self.default.is_none() { self.default.clone() } else { found })
        })
    }

    fn key(&self, vm: &mut Vm, item: &Value, case_sensitive: bool) -> Result<Value> {
        self.follow(vm, item).map(|key| fold_case(key, case_sensitive))
    }
}

fn join(vm: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [separator, attribute] = args.bind(["d", "attribute"])?;
    let (separator, path, escaping) = (separator.or(""), Path::new(attribute.or(())), vm.autoescape);
    let text = |vm: &Vm, value: &Value| if escaping { escaped(vm, value) } else { python::text(value) };
    let parts = collect(&value)?.into_iter().map(|item| path.follow(vm, &item).and_then(|part| text(vm, &part)));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let joined = python::join(&text(vm, &separator)?, &parts)?;
    Ok(if escaping { vm.mark_safe(&joined) } else { joined.into() })
}

fn select(vm: &mut Vm, value: &Value, mut args: Args, by_attribute: bool, wanted: bool) -> Value {
    generator(|out| {
        if !python::truth(value)? {
            return Ok(());
        }
        let path = Path::new(if by_attribute { args.shift("attribute").required()? } else { Value::None });
        let test = args.shift("test").given().map(|name| (vm.dialect.test(&name.to_str()), name.to_str()));
        for item in python::iter(value)? {
            let item = item?;
            let subject = vm.spend(1).and(path.follow(vm, &item))?;
            let passes = match &test {
                Some((Ok(test), _)) => test(vm, &subject, args.clone())?,
                Some((Err(unknown), name)) => {
                    vm.apply_addition("test", name, subject, args.clone(), unknown)?.is_truthy()
                }
                None => python::truth(&subject)?,
            };
            out.extend((passes == wanted).then_some(item));
        }
        Ok(())
    })
}

fn map(vm: &mut Vm, value: &Value, mut args: Args, out: &mut Vec<Value>) -> Result<()> {
    if !python::truth(value)? {
        return Ok(());
    }
    let filter = args.shift("filter").given().map(|name| (vm.dialect.filter(&name.to_str()), name.to_str()));
    let mut path = Path::new(Value::None);
    if filter.is_none() {
        let [attribute, default] = std::mem::take(&mut args).bind(["attribute", "default"])?;
        path = Path { default: default.or(()), ..Path::new(attribute.required()?) };
    }
    for item in python::iter(value)? {
        let item = vm.spend(1).and(item)?;
        let mapped = match &filter {
            Some((Ok(filter), _)) => filter(vm, item, args.clone())?,
            Some((Err(unknown), name)) => vm.apply_addition("filter", name, item, args.clone(), unknown)?,
            None => path.follow(vm, &item)?,
        };
        out.push(vm.made(mapped)?);
    }
    Ok(())
}

fn dictsort(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [case_sensitive, by, reverse] = args.bind(["case_sensitive", "by", "reverse"])?;
    let (case_sensitive, by) = (case_sensitive.flag()?, by.text_or("key")?);
    let Some(side) = ["key", "value"].iter().position(|side| *side == &*by) else {
        bail!("'by' must be 'key' or 'value'")
    };
    let key = |pair: &Value| match pair {
        Value::Tuple(pair) => Ok(fold_case(pair[side].clone(), case_sensitive)),
        other => Ok(other.clone()),
    };
    python::sort_by_key(pairs(&Arg::new("the value", value).dict()?), reverse.flag()?, key).map(list)
}

fn sort(vm: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [reverse, case_sensitive, attribute] = args.bind(["reverse", "case_sensitive", "attribute"])?;
    let case_sensitive = case_sensitive.flag()?;
    let paths: Vec<_> = match attribute.or(()) {
        Value::Str(paths) => paths.split(',').map(|path| Path::new(path.into())).collect(),
        other => vec![Path::new(other)],
    };
    // Inside a tuple, keys that are equal need not have an order.
    let key = |item: &Value| {
        paths.iter().map(|path| path.key(vm, item, case_sensitive)).collect::<Result<_>>().map(Value::Tuple)
    };
    python::sort_by_key(collect(&value)?, reverse.flag()?, key).map(list)
}

fn reverse(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    args.none()?;
    if let Value::Str(text) = &value {
        return Ok(text.chars().rev().collect::<String>().into());
    }
    Ok(match python::reversed(&value)? {
        Some(reversed) => generator(|out| {
            *out = reversed;
            Ok(())
        }),
        None => Value::List(collect(&value)?.into_iter().rev().collect()),
    })
}

fn extreme(vm: &mut Vm, value: &Value, args: Args, end: Ordering) -> Result<Value> {
    let [case_sensitive, attribute] = args.bind(["case_sensitive", "attribute"])?;
    let (case_sensitive, path) = (case_sensitive.flag()?, Path::new(attribute.or(())));
    let found = python::extreme(collect(value)?, end, |item| path.key(vm, item, case_sensitive))?;
    Ok(or_empty(vm, found))
}

fn unique(vm: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [case_sensitive, attribute] = args.bind(["case_sensitive", "attribute"])?;
    let (case_sensitive, path, seen) = (case_sensitive.flag()?, Path::new(attribute.or(())), Dict::new());
    Ok(generator(|out| {
        for item in python::iter(&value)? {
            let item = item?;
            let key = path.key(vm, &item, case_sensitive)?;
            python::check_key(&key)?;
            if !seen.contains(&key) {
                seen.insert(key, ());
                out.push(item);
            }
        }
        Ok(())
    }))
}

fn sum(vm: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [attribute, start] = args.bind(["attribute", "start"])?;
    let (path, start) = (Path::new(attribute.or(())), start.or(0));
    if start.as_str().is_some() {
        return Err(error!("it cannot add up text").hint("use `join`"));
    }
    collect(&value)?.iter().try_fold(start, |total, item| {
        let total = python::binary(Operator::Add, &total, &path.follow(vm, item)?)?;
        vm.made(total)
    })
}

fn batch(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [size, fill] = args.bind(["linecount", "fill_with"])?;
    let (size, fill) = (size.size()?, fill.or(()));
    Ok(generator(|out| {
        if size == 0 {
            bail!("'linecount' must be at least 1");
        }
        for row in collect(&value)?.chunks(size) {
            let mut row = row.to_vec();
            if !fill.is_none() {
                check_items(size)?;
                row.resize(size, fill.clone());
            }
            out.push(list(row));
        }
        Ok(())
    }))
}

fn slice(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [count, fill] = args.bind(["slices", "fill_with"])?;
    let (count, fill) = (count.size()?, fill.or(()));
    Ok(generator(|out| {
        let mut items = check_items(count).and(collect(&value))?.into_iter();
        let Some(size) = items.len().checked_div(count) else { bail!("'slices' must be at least 1") };
        let longer = items.len() % count;
        for column in 0..count {
            let mut taken: Vec<_> = items.by_ref().take(size + usize::from(column < longer)).collect();
            taken.extend((column >= longer && !fill.is_none()).then(|| fill.clone()));
            out.push(list(taken));
        }
        Ok(())
    }))
}

fn groupby(vm: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [attribute, default, case_sensitive] = args.bind(["attribute", "default", "case_sensitive"])?;
    let path = Path { default: default.or(()), ..Path::new(attribute.required()?) };
    let case_sensitive = case_sensitive.flag()?;
    let mut groups: Vec<(Value, Group)> = Vec::new();
    for item in python::sort_by_key(collect(&value)?, false, |item| path.key(vm, item, case_sensitive))? {
        let key = path.key(vm, &item, case_sensitive)?;
        match groups.last().filter(|(last, _)| *last == key) {
            Some((_, group)) => group.list.push(item),
            None => groups.push((key, Group { grouper: path.follow(vm, &item)?, list: vec![item].into() })),
        }
    }
    Ok(Value::List(groups.into_iter().map(|(_, group)| wrap(group)).collect()))
}

/// A pair whose halves also have names.
struct Group {
    grouper: Value,
    list: List,
}

impl Group {
    fn pair(&self) -> Value {
        Value::tuple([self.grouper.clone(), self.list.clone().into()])
    }
}

impl Object for Group {
    fn type_name(&self) -> &'static str {
        "a group"
    }

    fn repr(&self) -> String {
        python::nested_repr(&self.pair())
    }
}

impl Dynamic for Group {
    fn attribute(&self, _: &mut Vm, name: &str) -> Result<Option<Value>> {
        Ok(["grouper", "list"].iter().position(|half| *half == name).and_then(|half| self.index(half as i64)))
    }

    fn index(&self, index: i64) -> Option<Value> {
        match index {
            0 | -2 => Some(self.grouper.clone()),
            1 | -1 => Some(self.list.clone().into()),
            _ => None,
        }
    }

    fn iter(&self) -> Option<Iter> {
        python::iter(&self.pair()).ok()
    }

    fn length(&self) -> Option<usize> {
        Some(2)
    }
}
