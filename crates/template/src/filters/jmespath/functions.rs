//! JMESPath's functions.

use std::cmp::Ordering;

use natron_data::{Dict, Result, Value, bail, json};
use natron_jinja::python::{self, Operator};
use natron_jinja::{Arg, Vm};

use super::{Node, each, evaluate, is_number};

pub(super) fn call(vm: &mut Vm, name: &str, arguments: &[Node], current: &Value) -> Result<Value> {
    match (name, arguments) {
        ("map", [Node::Reference(node), list]) | ("sort_by" | "min_by" | "max_by", [list, Node::Reference(node)]) => {
            let Value::List(list) = evaluate(vm, list, current)? else { bail!("`{name}` needs a list") };
            let (items, key) = (list.to_vec(), |item: &Value| evaluate(vm, node, item));
            match name {
                "sort_by" => python::sort_by_key(items, false, key).map(Value::from),
                "min_by" => python::extreme(items, Ordering::Less, key).map(Value::from),
                "max_by" => python::extreme(items, Ordering::Greater, key).map(Value::from),
                _ => each(vm, node, &items).map(Value::from),
            }
        }
        _ => plain(vm, name, arguments, current),
    }
}

fn plain(vm: &mut Vm, name: &str, arguments: &[Node], current: &Value) -> Result<Value> {
    use Value::{Dict as Object, Float, List, Str};
    let arguments = arguments.iter().map(|argument| evaluate(vm, argument, current)).collect::<Result<Vec<_>>>()?;
    let sum =
        |items: &[Value]| items.iter().try_fold(0.into(), |total, item| python::binary(Operator::Add, &total, item));
    let same = |item: &Value| Ok(item.clone());
    Ok(match (name, &arguments[..]) {
        ("abs", [Float(number)]) => number.abs().into(),
        ("abs", [Value::Int(number)]) => number.unsigned_abs().into(),
        ("ceil", [Float(number)]) => python::to_int(&number.ceil().into())?,
        ("floor", [Float(number)]) => python::to_int(&number.floor().into())?,
        ("ceil" | "floor" | "to_number", [number]) if is_number(number) => number.clone(),
        ("to_number", [Str(text)]) => python::parse_int(text, 10).or(python::parse_float(text).map(Value::from)).into(),
        ("to_number", [_]) => Value::None,
        ("sum", [List(list)]) => sum(&list.items())?,
        ("avg", [List(list)]) if list.is_empty() => Value::None,
        ("avg", [List(list)]) => python::binary(Operator::Divide, &sum(&list.items())?, &list.len().into())?,
        ("min", [List(list)]) => python::extreme(list.to_vec(), Ordering::Less, same)?.into(),
        ("max", [List(list)]) => python::extreme(list.to_vec(), Ordering::Greater, same)?.into(),
        ("sort", [List(list)]) => python::sort_by_key(list.to_vec(), false, same)?.into(),
        ("contains", [subject @ (List(_) | Str(_)), part]) => vm.contains(subject, part)?.into(),
        ("starts_with", [Str(text), Str(part)]) => text.starts_with(&**part).into(),
        ("ends_with", [Str(text), Str(part)]) => text.ends_with(&**part).into(),
        ("join", [Str(separator), List(list)]) => {
            let parts = list.to_vec().into_iter().map(|part| Arg::new("each item to join", part).text());
            python::join(separator, &parts.collect::<Result<Vec<_>>>()?)?.into()
        }
        ("keys", [Object(dict)]) => dict.keys().into(),
        ("values", [Object(dict)]) => dict.values().into(),
        ("length", [sized @ (Str(_) | List(_) | Object(_))]) => python::length(sized)?.into(),
        ("merge", all) if all.iter().all(|dict| dict.as_dict().is_some()) => {
            Object(all.iter().filter_map(Value::as_dict).flat_map(Dict::items).collect())
        }
        ("not_null", all) => all.iter().find(|value| !value.is_none()).into(),
        ("reverse", [sequence @ (Str(_) | List(_))]) => {
            python::slice(sequence, &[Value::None, Value::None, (-1).into()])?
        }
        ("to_array", [same @ List(_)]) | ("to_string", [same @ Str(_)]) => same.clone(),
        ("to_array", [one]) => vec![one].into(),
        ("to_string", [value]) => {
            let separators = Some((",".into(), ":".into()));
            json::dump(value, &json::DumpOptions { separators, ensure_ascii: true, ..Default::default() })?.into()
        }
        ("type", [value]) => match value {
            Value::None => "null",
            Value::Bool(_) => "boolean",
            Str(_) => "string",
            List(_) => "array",
            Object(_) => "object",
            _ => "number",
        }
        .into(),
        _ => bail!("JMESPath has no function `{name}` that takes these arguments"),
    })
}
