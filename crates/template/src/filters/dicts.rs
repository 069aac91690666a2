//! Dicts, and paths into them.

use natron_data::{Dict, DictKind, List, Result, Value, bail, dict, error, path};
use natron_jinja::python::{self, collect};
use natron_jinja::{Arg, Args, Vm, defined};

use super::text::to_number;
use super::{Table, input};

pub(super) const FILTERS: Table = &[
    ("traverse", |_, value, args| {
        let [key, default, delimiter] = args.bind(["key", "default", "delimiter"])?;
        let key = key.required()?;
        defined(&value).and(defined(&key))?;
        Ok(path::get_by_key(&value, &key, &delimiter.text_or(":")?).unwrap_or_else(|| default.or(())))
    }),
    ("set_dict_key_value", |vm, value, args| change_at(vm, value, args, None)),
    ("update_dict_key_value", |vm, value, args| change_at(vm, value, args, Some("update"))),
    ("append_dict_key_value", |vm, value, args| change_at(vm, value, args, Some("append"))),
    ("extend_dict_key_value", |vm, value, args| change_at(vm, value, args, Some("extend"))),
    ("json_query", |vm, value, args| super::jmespath::search(vm, &Arg::new("expr", args.one("expr")?).text()?, &value)),
    ("compare_dicts", compare),
    ("to_entries", |_, value, args| {
        args.none()?;
        let pairs = match value {
            Value::List(list) => {
                list.to_vec().into_iter().enumerate().map(|(index, item)| (index.into(), item)).collect()
            }
            other => input(other).dict()?.items(),
        };
        Ok(Value::List(pairs.into_iter().map(|(key, value)| dict! { "key" => key, "value" => value }).collect()))
    }),
    ("from_entries", from_entries),
    ("json_encode_dict", |_, value, args| encode(&input(value).dict()?.into(), args)),
    ("json_decode_dict", |_, value, args| encode(&input(value).dict()?.into(), args)),
    ("json_encode_list", |_, value, args| encode(&collect(&value)?.into(), args)),
    ("json_decode_list", |_, value, args| encode(&collect(&value)?.into(), args)),
    ("mysql_to_dict", mysql_to_dict),
];

/// Sets the value at a path, or calls a method of what is there. Dicts are made on the way.
fn change_at(vm: &mut Vm, root: Value, args: Args, method: Option<&str>) -> Result<Value> {
    let [keys, value, delimiter, ordered] = args.bind(["keys", "value", "delimiter", "ordered_dict"])?;
    let (keys, value, delimiter) = (keys.text()?, value.required()?, delimiter.text_or(":")?);
    let kind = if ordered.flag()? { DictKind::Ordered } else { DictKind::Plain };
    if delimiter.is_empty() {
        bail!("the delimiter cannot be empty");
    }
    let mut keys = keys.split(&*delimiter).collect::<Vec<_>>();
    let last = keys.pop().unwrap_or_default();
    let holder = keys.into_iter().fold(input(root.clone()).dict()?, |outer, key| {
        outer.get_dict(key).unwrap_or_else(|| {
            let inner = Dict::of_kind(kind);
            outer.insert(key, inner.clone());
            inner
        })
    });
    let Some(method) = method else {
        holder.insert(last, value);
        return Ok(root);
    };
    let empty = || if method == "update" { Dict::of_kind(kind).into() } else { List::new().into() };
    let target: Value = holder.get(last).filter(|target| !target.is_none()).unwrap_or_else(empty);
    holder.insert(last, &target);
    let bound = vm.real_attribute(&target, &method.into())?;
    let bound = bound.ok_or_else(|| error!("the key '{last}' holds {}, which cannot {method}", target.describe()))?;
    vm.call(&bound, Args::of([value])).map(|_| root)
}

fn compare(_: &mut Vm, old: Value, args: Args) -> Result<Value> {
    let (old, new) = (input(old).dict()?, Arg::new("new", args.one("new")?).dict()?);
    let changes = Dict::new();
    for key in new.keys().into_iter().chain(old.keys()) {
        match (old.get(&key), new.get(&key)) {
            (Some(old), None) => changes.insert(key, dict! { "new" => "", "old" => old }),
            (old, new) if old != new => changes.insert(key, dict! { "old" => old.unwrap_or("".into()), "new" => new }),
            _ => {}
        }
    }
    Ok(changes.into())
}

fn from_entries(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let dict = args.none().map(|()| Dict::new())?;
    for entry in collect(&value)? {
        let fields = Arg::new("each entry", entry).dict()?.items();
        let field =
            |name| fields.iter().rfind(|(key, _)| key.to_str().eq_ignore_ascii_case(name)).map(|(_, value)| value);
        if let Some(key) = ["key", "name"].into_iter().filter_map(field).find(|key| key.is_truthy()) {
            python::check_key(key)?;
            dict.insert(key, field("value"));
        }
    }
    Ok(dict.into())
}

/// Turns all the text inside a value to bytes.
fn encode(value: &Value, args: Args) -> Result<Value> {
    fn walk(value: &Value) -> Value {
        match value {
            Value::Str(text) => Value::Bytes(text.as_bytes().into()),
            Value::Dict(dict) => {
                Value::Dict(dict.items().iter().map(|(key, value)| (walk(key), walk(value))).collect())
            }
            Value::List(_) | Value::Tuple(_) => Value::List(value.to_vec().iter().flatten().map(walk).collect()),
            _ => value.clone(),
        }
    }
    args.none().and(python::check_printable(value)).map(|()| walk(value))
}

/// Reads the lines of a table as the `mysql` program prints it, into rows by one column's value.
fn mysql_to_dict(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let key = args.one("key")?;
    let lines =
        collect(&value)?.into_iter().map(|line| Arg::new("each line", line).text()).collect::<Result<Vec<_>>>()?;
    let mut rows = lines
        .iter()
        .filter(|line| line.contains('|') && !line.starts_with('+'))
        .map(|line| line.split('|').skip(1).map(str::trim));
    let mut headers: Vec<_> = rows.next().into_iter().flatten().collect();
    headers.pop();
    let table = Dict::new();
    for cells in rows {
        let row = headers
            .iter()
            .zip(cells)
            .map(|(header, cell)| Ok((*header, to_number(cell.into())?)))
            .collect::<Result<Dict>>()?;
        table.insert(row.get(&key).ok_or_else(|| error!("the table has no column {key:?}"))?, row);
    }
    Ok(table.into())
}
