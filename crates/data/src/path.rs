//! `a:b:c` paths into nested dicts and lists.

use crate::{Dict, List, Value};

/// Follows a path such as `db:replicas:0:host`.
pub fn get(data: &Value, path: &str, delimiter: &str) -> Option<Value> {
    if delimiter.is_empty() {
        return step(data, path);
    }
    path.split(delimiter).try_fold(data.clone(), |at, part| step(&at, part))
}

/// Follows a key as Salt's functions take one: a path, a number, or a list of the parts.
pub fn get_by_key(data: &Value, key: &Value, delimiter: &str) -> Option<Value> {
    if let Value::Str(path) = key {
        return get(data, path, delimiter);
    }
    key.to_vec().unwrap_or_else(|| vec![key.clone()]).iter().try_fold(data.clone(), |at, part| match (&at, part) {
        (_, Value::Str(part)) => step(&at, part),
        (Value::Dict(dict), _) => dict.get(part),
        (Value::List(list), _) => by_number(list, part.as_int()?),
        _ => None,
    })
}

/// Wraps a value in a dict for each part of a path.
pub fn nest(path: &str, delimiter: &str, value: Value) -> Value {
    path.rsplit(delimiter).fold(value, |inner, key| Dict::from_iter([(key, inner)]).into())
}

fn step(at: &Value, part: &str) -> Option<Value> {
    match at {
        Value::Dict(dict) => dict.get(part).or_else(|| dict.get(&typed_key(part)?)),
        // A list of one-key dicts is searched as if it were a dict.
        Value::List(list) => match part.trim().parse() {
            Ok(number) => by_number(list, number),
            Err(_) => list.items().iter().find_map(|item| item.as_dict()?.get(part)),
        },
        _ => None,
    }
}

fn by_number(list: &List, number: i64) -> Option<Value> {
    let embedded = list.items().iter().find_map(|item| item.as_dict()?.get(&Value::Int(number)));
    let index = if number < 0 { number.checked_add(list.len() as i64)? } else { number };
    embedded.or_else(|| list.get(index.try_into().ok()?))
}

/// The key that YAML would have made of this text, where that is not text.
fn typed_key(part: &str) -> Option<Value> {
    Some(match part {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        "None" | "null" | "Null" | "NULL" | "~" => Value::None,
        _ if part.contains('.') => part.parse::<f64>().ok()?.into(),
        _ => part.parse::<i64>().ok()?.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{dict, list};

    #[test]
    fn paths_cross_dicts_and_lists() {
        let data = dict! { "db" => list![dict! { "host" => "r1" }, "last"], 80 => dict! { true => "on" } }.into();
        assert_eq!(get(&data, "db:0:host", ":"), Some("r1".into()));
        assert_eq!(get(&data, "db/host", "/"), Some("r1".into()));
        assert_eq!(get(&data, "db:-1", ":"), Some("last".into()));
        assert_eq!(get(&data, "80:yes", ":"), Some("on".into()));
        assert_eq!(get(&data, "db:2", ":"), None);
        assert_eq!(get_by_key(&data, &list!["db", 1].into(), ":"), Some("last".into()));
    }
}
