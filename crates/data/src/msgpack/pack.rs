//! Writes packed bytes. A write to memory cannot fail, so the encoder's results are dropped.

use rmp::encode;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::View;
use crate::{Result, Value, bail};

/// Exactly one well-formed value, packed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Packed(pub(super) Vec<u8>);

impl Default for Packed {
    fn default() -> Self {
        View::NIL.to_packed()
    }
}

impl Packed {
    pub fn of(value: impl Pack) -> Self {
        let mut out = Vec::new();
        value.pack(&mut out);
        Self(out)
    }

    pub fn from_value(value: &Value) -> Result<Self> {
        value.check_size()?;
        let mut out = Vec::new();
        pack_value(value, &mut out)?;
        Ok(Self(out))
    }

    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        View::parse(&bytes)?;
        Ok(Self(bytes))
    }

    pub fn view(&self) -> View<'_> {
        View(&self.0)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

/// In a `serde` message it travels as its bytes, so it is never unpacked on the way.
impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        Self::parse(bytes.to_vec()).map_err(de::Error::custom)
    }
}

fn pack_value(value: &Value, out: &mut Vec<u8>) -> Result<()> {
    match value {
        Value::None => ().pack(out),
        Value::Bool(flag) => flag.pack(out),
        Value::Int(number) => number.pack(out),
        Value::BigInt(number) => match u64::try_from(&**number) {
            Ok(number) => number.pack(out),
            // Salt writes as text a number that the format has no room for.
            Err(_) => number.to_string().pack(out),
        },
        Value::Float(number) => number.pack(out),
        Value::Str(text) => text.pack(out),
        Value::Bytes(bytes) => _ = encode::write_bin(out, bytes),
        Value::Dict(dict) => {
            _ = encode::write_map_len(out, dict.len() as u32);
            for (key, entry) in dict.map().iter() {
                pack_value(key, out)?;
                pack_value(&entry.value, out)?;
            }
        }
        Value::Object(object) => bail!("{} cannot be stored", object.type_name()),
        Value::List(_) | Value::Tuple(_) | Value::Set(_) => {
            let items = value.to_vec().unwrap_or_default();
            _ = encode::write_array_len(out, items.len() as u32);
            items.iter().try_for_each(|item| pack_value(item, out))?;
        }
    }
    Ok(())
}

/// What can be packed as one value.
pub trait Pack {
    fn pack(&self, out: &mut Vec<u8>);
}

/// Binary, packed as text, which is how Salt's ports carry it.
pub struct Raw<'a>(pub &'a [u8]);

/// Binary, packed as such.
pub struct Binary<'a>(pub &'a [u8]);

impl Pack for Binary<'_> {
    fn pack(&self, out: &mut Vec<u8>) {
        _ = encode::write_bin(out, self.0);
    }
}

macro_rules! packs {
    ($($type:ty => |$value:ident, $out:ident| $write:expr),* $(,)?) => {$(
        impl Pack for $type {
            fn pack(&self, $out: &mut Vec<u8>) {
                let $value = self;
                _ = $write;
            }
        }
    )*};
}

packs! {
    () => |_nothing, out| encode::write_nil(out),
    bool => |flag, out| encode::write_bool(out, *flag),
    i32 => |number, out| encode::write_sint(out, (*number).into()),
    i64 => |number, out| encode::write_sint(out, *number),
    u16 => |number, out| encode::write_uint(out, (*number).into()),
    u32 => |number, out| encode::write_uint(out, (*number).into()),
    u64 => |number, out| encode::write_uint(out, *number),
    usize => |number, out| encode::write_uint(out, *number as u64),
    f64 => |number, out| encode::write_f64(out, *number),
    str => |text, out| encode::write_str(out, text),
    String => |text, out| encode::write_str(out, text),
    Raw<'_> => |raw, out| encode::write_str_len(out, raw.0.len() as u32).map(|_| out.extend_from_slice(raw.0)),
    View<'_> => |view, out| out.extend_from_slice(view.0),
    Packed => |packed, out| out.extend_from_slice(&packed.0),
    Map => |map, out| encode::write_map_len(out, map.size).map(|_| out.extend_from_slice(&map.entries)),
}

impl<T: Pack + ?Sized> Pack for &T {
    fn pack(&self, out: &mut Vec<u8>) {
        (**self).pack(out);
    }
}

impl<T: Pack + ?Sized> Pack for std::rc::Rc<T> {
    fn pack(&self, out: &mut Vec<u8>) {
        (**self).pack(out);
    }
}

impl<T: Pack> Pack for Option<T> {
    fn pack(&self, out: &mut Vec<u8>) {
        match self {
            Some(value) => value.pack(out),
            None => ().pack(out),
        }
    }
}

impl<T: Pack> Pack for [T] {
    fn pack(&self, out: &mut Vec<u8>) {
        _ = encode::write_array_len(out, self.len() as u32);
        for item in self.iter() {
            item.pack(out);
        }
    }
}

impl<T: Pack, const N: usize> Pack for [T; N] {
    fn pack(&self, out: &mut Vec<u8>) {
        self[..].pack(out);
    }
}

impl<T: Pack> Pack for Vec<T> {
    fn pack(&self, out: &mut Vec<u8>) {
        self[..].pack(out);
    }
}

/// A map being packed.
#[derive(Clone, Debug, Default)]
pub struct Map {
    size: u32,
    entries: Vec<u8>,
}

impl Map {
    /// The entries of a packed map, but for some keys.
    pub fn without(map: View<'_>, keys: &[&str]) -> Self {
        map.entries().filter(|(key, _)| key.as_str().is_none_or(|key| !keys.contains(&key))).collect()
    }

    /// Adds an entry. The key must be new.
    pub fn put(&mut self, key: impl Pack, value: impl Pack) {
        key.pack(&mut self.entries);
        value.pack(&mut self.entries);
        self.size += 1;
    }

    pub fn with(mut self, key: impl Pack, value: impl Pack) -> Self {
        self.put(key, value);
        self
    }

    /// Adds an entry if there is a value for it.
    pub fn with_some(self, key: impl Pack, value: Option<impl Pack>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    pub fn finish(self) -> Packed {
        Packed::of(self)
    }
}

impl<K: Pack, V: Pack> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        entries.into_iter().fold(Self::default(), |map, (key, value)| map.with(key, value))
    }
}

/// Starts a [`msgpack::Map`](crate::msgpack::Map), which can take more entries.
#[macro_export]
macro_rules! fields {
    ($($key:expr => $value:expr),* $(,)?) => { $crate::msgpack::Map::default()$(.with($key, &$value))* };
}

/// Packs a map: `packed! { "a" => 1, "b" => "text" }`.
#[macro_export]
macro_rules! packed {
    ($($entries:tt)*) => { $crate::fields! { $($entries)* }.finish() };
}
