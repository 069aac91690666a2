//! Reads packed bytes in place.

use rmp::Marker;

use super::Packed;
use crate::limits::{MAX_DEPTH, MAX_VALUES};
use crate::{Dict, Result, Value, bail, error};

/// Salt's extension type for a date and time.
const DATE_TIME: u8 = 78;

/// The bytes of exactly one well-formed value. As in Salt, text and binary are not told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View<'a>(pub(super) &'a [u8]);

/// The start of a value. The parts of a list or a map follow it.
enum Head<'a> {
    Nil,
    Bool(bool),
    Int(i128),
    Float(f64),
    Bytes(&'a [u8]),
    Extension(u8, &'a [u8]),
    List(usize),
    Map(usize),
}

impl<'a> Head<'a> {
    fn read(rest: &mut &'a [u8]) -> Option<Self> {
        fn number(rest: &mut &[u8], width: usize) -> Option<u64> {
            Some(rest.split_off(..width)?.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
        }
        let size = |rest: &mut &[u8], width| usize::try_from(number(rest, width)?).ok();
        let bytes = |size: usize, rest: &mut &'a [u8]| rest.split_off(..size).map(Self::Bytes);
        let extension =
            |size: usize, rest: &mut &'a [u8]| Some(Self::Extension(*rest.split_off_first()?, rest.split_off(..size)?));
        let unsigned = |rest: &mut &[u8], width| Some(Self::Int(number(rest, width)?.into()));
        let signed = |rest: &mut &[u8], width: usize| {
            let unused = 64 - 8 * width;
            Some(Self::Int(((number(rest, width)? << unused).cast_signed() >> unused).into()))
        };
        match Marker::from_u8(*rest.split_off_first()?) {
            Marker::Null => Some(Self::Nil),
            Marker::True => Some(Self::Bool(true)),
            Marker::False => Some(Self::Bool(false)),
            Marker::FixPos(number) => Some(Self::Int(number.into())),
            Marker::FixNeg(number) => Some(Self::Int(number.into())),
            Marker::U8 => unsigned(rest, 1),
            Marker::U16 => unsigned(rest, 2),
            Marker::U32 => unsigned(rest, 4),
            Marker::U64 => unsigned(rest, 8),
            Marker::I8 => signed(rest, 1),
            Marker::I16 => signed(rest, 2),
            Marker::I32 => signed(rest, 4),
            Marker::I64 => signed(rest, 8),
            Marker::F32 => Some(Self::Float(f32::from_bits(number(rest, 4)? as u32).into())),
            Marker::F64 => Some(Self::Float(f64::from_bits(number(rest, 8)?))),
            Marker::FixStr(size) => bytes(size.into(), rest),
            Marker::Str8 | Marker::Bin8 => bytes(size(rest, 1)?, rest),
            Marker::Str16 | Marker::Bin16 => bytes(size(rest, 2)?, rest),
            Marker::Str32 | Marker::Bin32 => bytes(size(rest, 4)?, rest),
            Marker::FixArray(size) => Some(Self::List(size.into())),
            Marker::Array16 => size(rest, 2).map(Self::List),
            Marker::Array32 => size(rest, 4).map(Self::List),
            Marker::FixMap(size) => Some(Self::Map(size.into())),
            Marker::Map16 => size(rest, 2).map(Self::Map),
            Marker::Map32 => size(rest, 4).map(Self::Map),
            Marker::FixExt1 => extension(1, rest),
            Marker::FixExt2 => extension(2, rest),
            Marker::FixExt4 => extension(4, rest),
            Marker::FixExt8 => extension(8, rest),
            Marker::FixExt16 => extension(16, rest),
            Marker::Ext8 => extension(size(rest, 1)?, rest),
            Marker::Ext16 => extension(size(rest, 2)?, rest),
            Marker::Ext32 => extension(size(rest, 4)?, rest),
            Marker::Reserved => None,
        }
    }

    fn parts(&self) -> usize {
        match *self {
            Self::List(size) => size,
            Self::Map(size) => size.saturating_mul(2),
            _ => 0,
        }
    }
}

fn head<'a>(rest: &mut &'a [u8]) -> Result<Head<'a>> {
    Head::read(rest).ok_or_else(|| error!("it is not MessagePack, or is cut short"))
}

fn check(rest: &mut &[u8], depth: usize, values: &mut usize) -> Result<()> {
    let parts = head(rest)?.parts();
    *values = values.saturating_add(parts);
    // Messages wrap a few levels of their own around a value.
    if depth > MAX_DEPTH + 8 {
        bail!("its MessagePack nests deeper than the limit of {MAX_DEPTH} levels");
    } else if *values > 2 * MAX_VALUES {
        bail!("its MessagePack holds more than the limit of {MAX_VALUES} values");
    }
    (0..parts).try_for_each(|_| check(rest, depth + 1, values))
}

/// Takes one value off bytes that have been checked.
fn next<'a>(rest: &mut &'a [u8]) -> Option<View<'a>> {
    let (start, mut left) = (*rest, 1);
    while left > 0 {
        left = left - 1 + Head::read(rest)?.parts();
    }
    Some(View(&start[..start.len() - rest.len()]))
}

fn unpack(rest: &mut &[u8]) -> Result<Value> {
    Ok(match head(rest)? {
        Head::Nil => Value::None,
        Head::Bool(flag) => flag.into(),
        Head::Int(number) => i64::try_from(number).map_or_else(|_| (number as u64).into(), Value::Int),
        Head::Float(number) => number.into(),
        Head::Extension(DATE_TIME, text) if text.len() > 8 && text.is_ascii() => {
            Value::from_bytes(&[&text[..4], &text[4..6], &text[6..]].join(&b'-'))
        }
        Head::Bytes(bytes) | Head::Extension(_, bytes) => Value::from_bytes(bytes),
        Head::List(size) => (0..size).map(|_| unpack(rest)).collect::<Result<Vec<_>>>()?.into(),
        Head::Map(size) => {
            Value::Dict((0..size).map(|_| Ok((as_key(unpack(rest)?)?, unpack(rest)?))).collect::<Result<Dict>>()?)
        }
    })
}

/// A tuple travels as a list, and becomes a tuple again where it is a key.
fn as_key(key: Value) -> Result<Value> {
    let key = key.as_list().map_or(key.clone(), |_| Value::tuple(key.to_vec().unwrap_or_default()));
    if key.is_hashable() { Ok(key) } else { Err(error!("{} cannot be a key", key.describe())) }
}

impl<'a> View<'a> {
    pub const NIL: View<'static> = View(&[0xc0]);

    /// Checks that the bytes are one value, within the limits of depth and size.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut rest = bytes;
        check(&mut rest, 0, &mut 0)?;
        if rest.is_empty() { Ok(Self(bytes)) } else { Err(error!("other bytes follow its MessagePack")) }
    }

    pub fn packed_bytes(self) -> &'a [u8] {
        self.0
    }

    pub fn to_packed(self) -> Packed {
        Packed(self.0.to_vec())
    }

    pub fn value(self) -> Result<Value> {
        unpack(&mut { self.0 })
    }

    /// The map as a dict. Anything else gives an empty one.
    pub fn dict(self) -> Dict {
        self.value().ok().and_then(|value| value.as_dict().cloned()).unwrap_or_default()
    }

    fn head(self) -> (Head<'a>, &'a [u8]) {
        let mut rest = self.0;
        (Head::read(&mut rest).unwrap_or(Head::Nil), rest)
    }

    pub fn is_nil(self) -> bool {
        matches!(self.head().0, Head::Nil)
    }

    pub fn is_list(self) -> bool {
        matches!(self.head().0, Head::List(_))
    }

    pub fn is_map(self) -> bool {
        matches!(self.head().0, Head::Map(_))
    }

    pub fn is_truthy(self) -> bool {
        match self.head().0 {
            Head::Nil => false,
            Head::Bool(flag) => flag,
            Head::Int(number) => number != 0,
            Head::Float(number) => number != 0.0,
            Head::Bytes(bytes) | Head::Extension(_, bytes) => !bytes.is_empty(),
            Head::List(size) | Head::Map(size) => size > 0,
        }
    }

    pub fn as_bool(self) -> Option<bool> {
        if let Head::Bool(flag) = self.head().0 { Some(flag) } else { None }
    }

    pub fn as_int(self) -> Option<i64> {
        if let Head::Int(number) = self.head().0 { number.try_into().ok() } else { None }
    }

    /// Any number, as a float.
    pub fn as_float(self) -> Option<f64> {
        match self.head().0 {
            Head::Int(number) => Some(number as f64),
            Head::Float(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_bytes(self) -> Option<&'a [u8]> {
        if let Head::Bytes(bytes) = self.head().0 { Some(bytes) } else { None }
    }

    pub fn as_str(self) -> Option<&'a str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    /// The items of a list. Anything else has none.
    pub fn items(self) -> impl Iterator<Item = Self> + use<'a> {
        let mut rest = if let (Head::List(_), rest) = self.head() { rest } else { &[] };
        std::iter::from_fn(move || next(&mut rest))
    }

    /// The items of a list that are text.
    pub fn texts(self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.items().filter_map(Self::as_str)
    }

    /// The keys and values of a map. Anything else has none.
    pub fn entries(self) -> impl Iterator<Item = (Self, Self)> + use<'a> {
        let mut rest = if let (Head::Map(_), rest) = self.head() { rest } else { &[] };
        std::iter::from_fn(move || Some((next(&mut rest)?, next(&mut rest)?)))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.entries().find(|(own, _)| own.as_bytes() == Some(key.as_bytes())).map(|(_, value)| value)
    }

    /// A map's value, or nil.
    pub fn field(self, key: &str) -> Self {
        self.get(key).unwrap_or(View::NIL)
    }

    /// A map's value, if it is text.
    pub fn text(self, key: &str) -> Option<&'a str> {
        self.get(key)?.as_str()
    }
}
