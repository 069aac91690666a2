//! MessagePack, as Salt's caches hold it.

use rmpv::Value as Packed;

use crate::limits::MAX_DEPTH;
use crate::{Result, Value, bail, error};

pub fn load(mut bytes: &[u8]) -> Result<Value> {
    // The decoder counts two levels for each of ours.
    let packed = rmpv::decode::read_value_with_max_depth(&mut bytes, MAX_DEPTH * 2);
    unpack(packed.map_err(|problem| error!("it is not MessagePack: {problem}"))?)
}

fn unpack(packed: Packed) -> Result<Value> {
    Ok(match packed {
        Packed::Nil => Value::None,
        Packed::Boolean(flag) => flag.into(),
        Packed::Integer(number) => number.as_i64().map_or_else(|| number.as_u64().into(), Value::Int),
        Packed::F32(number) => f64::from(number).into(),
        Packed::F64(number) => number.into(),
        Packed::String(text) => Value::from_bytes(text.as_bytes()),
        Packed::Binary(bytes) => Value::from_bytes(&bytes),
        Packed::Array(items) => items.into_iter().map(unpack).collect::<Result<Vec<_>>>()?.into(),
        Packed::Map(entries) => Value::Dict(
            entries.into_iter().map(|(key, value)| Ok((unpack(key)?, unpack(value)?))).collect::<Result<_>>()?,
        ),
        Packed::Ext(kind, _) => bail!("the MessagePack extension type {kind} is not supported"),
    })
}

pub fn dump(value: &Value) -> Result<Vec<u8>> {
    value.check_size()?;
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &pack(value)?).map_err(|problem| error!("{problem}"))?;
    Ok(bytes)
}

fn pack(value: &Value) -> Result<Packed> {
    Ok(match value {
        Value::None => Packed::Nil,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        // Salt writes as text a number that the format has no room for.
        Value::BigInt(number) => u64::try_from(&**number).map_or_else(|_| number.to_string().into(), Packed::from),
        Value::Float(number) => (*number).into(),
        Value::Str(text) => (**text).into(),
        Value::Bytes(bytes) => (**bytes).into(),
        Value::Dict(dict) => {
            Packed::Map(dict.items().iter().map(|(key, value)| Ok((pack(key)?, pack(value)?))).collect::<Result<_>>()?)
        }
        Value::Object(object) => bail!("{} cannot be stored", object.type_name()),
        Value::List(_) | Value::Tuple(_) | Value::Set(_) => {
            Packed::Array(value.to_vec().iter().flatten().map(pack).collect::<Result<_>>()?)
        }
    })
}
