//! Values as lines of JSON, the twin of `_natron/codec.py`. What JSON lacks is written as `{TAG: kind, "v": content}`.

use natron_data::json::{self, DumpOptions};
use natron_data::{Dict, LineMap, Result, Value, dict, digest};

use crate::object::Foreign;

const TAG: &str = "\0";

pub(crate) fn encode(value: &Value) -> Result<String> {
    value.check_size()?;
    json::dump(&plain(value), &DumpOptions::default())
}

/// `object` makes a value of the description of an object that stays in Python.
pub(crate) fn decode(line: &str, object: &dyn Fn(&Value) -> Value) -> Result<Value> {
    json::load(line, &LineMap::NONE).map(|value| untagged(&value, object))
}

fn plain(value: &Value) -> Value {
    let tagged = |kind: &str, content: Value| dict! { TAG => kind, "v" => content }.into();
    let members = || value.to_vec().iter().flatten().map(plain).collect::<Vec<_>>().into();
    match value {
        Value::Bytes(bytes) => tagged("bytes", digest::hex(bytes).into()),
        Value::List(_) => members(),
        Value::Tuple(_) => tagged("tuple", members()),
        Value::Set(_) => tagged("set", members()),
        Value::Dict(dict) if dict.map().keys().all(|key| key.as_str().is_some_and(|key| key != TAG)) => {
            dict.map_values(plain).into()
        }
        Value::Dict(dict) => {
            let pair = |(key, value): &(Value, Value)| vec![plain(key), plain(value)];
            tagged("dict", dict.items().iter().map(pair).collect::<Vec<_>>().into())
        }
        Value::Object(object) => match Foreign::handle_of(value) {
            Some(handle) => tagged("object", handle),
            None => object.text().into(),
        },
        _ => value.clone(),
    }
}

fn untagged(value: &Value, object: &dyn Fn(&Value) -> Value) -> Value {
    let untagged = |inner: &Value| untagged(inner, object);
    let dict = match value {
        Value::List(list) => return list.map_values(untagged).into(),
        Value::Dict(dict) => dict,
        _ => return value.clone(),
    };
    let Some(kind) = dict.get_str(TAG) else { return dict.map_values(untagged).into() };
    let content = dict.get("v").unwrap_or_default();
    let members = content.to_vec().unwrap_or_default();
    let members = members.iter().map(untagged);
    // An object that Python can hash may have become a list or a dict on its way here.
    let key = |key: Value| if key.is_hashable() { key } else { key.to_str().into() };
    match &*kind {
        "bytes" => Value::Bytes(from_hex(&content.to_str()).into()),
        "tuple" => Value::tuple(members),
        "object" => object(&content),
        "set" => Value::Set(members.map(|member| (key(member), Value::None)).collect()),
        _ => {
            let entry = |pair: Value| <[Value; 2]>::try_from(pair.to_vec()?).ok();
            members.filter_map(entry).map(|[name, value]| (key(name), value)).collect::<Dict>().into()
        }
    }
}

fn from_hex(text: &str) -> Vec<u8> {
    let byte = |digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    text.as_bytes().chunks(2).filter_map(byte).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let scalar = || {
            prop_oneof![
                Just(Value::None),
                Just(TAG.into()),
                any::<i64>().prop_map(Value::Int),
                any::<String>().prop_map(Value::from),
                any::<Vec<u8>>().prop_map(|bytes| Value::Bytes(bytes.into())),
            ]
        };
        scalar().prop_recursive(3, 20, 4, move |inner| {
            let several = || prop::collection::vec(inner.clone(), 0..4);
            prop_oneof![
                several().prop_map(Value::from),
                several().prop_map(Value::tuple),
                prop::collection::vec((scalar(), inner.clone()), 0..4).prop_map(|pairs| Dict::from_iter(pairs).into()),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_value_comes_back_the_same_from_one_line(value in values()) {
            let line = encode(&value).unwrap();
            prop_assert!(!line.contains('\n'));
            prop_assert_eq!(format!("{:?}", decode(&line, &Value::clone).unwrap()), format!("{value:?}"));
        }
    }
}
