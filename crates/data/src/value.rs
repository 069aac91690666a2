use std::any::Any;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use num_bigint::BigInt;
use num_traits::{FromPrimitive, ToPrimitive};

use crate::limits::MAX_DEPTH;
use crate::{Dict, List, Object};

/// Immutable text that is cheap to clone.
pub type Str = Rc<str>;

/// A Python value. Cloning one shares its containers; [`Value::deep_copy`] does not.
///
/// `Display` is Python's `str`, `Debug` is its `repr`, and `==` is its equality: `1 == 1.0 == True`.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    None,
    Bool(bool),
    Int(i64),
    /// An integer that does not fit `Int`.
    BigInt(Rc<BigInt>),
    Float(f64),
    Str(Str),
    Bytes(Rc<[u8]>),
    List(List),
    Tuple(Rc<[Value]>),
    Dict(Dict),
    /// The members are the keys.
    Set(Dict),
    Object(Rc<dyn Object>),
}

impl Value {
    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Self {
        Self::Tuple(items.into_iter().collect())
    }

    pub fn object(object: impl Object) -> Self {
        Self::Object(Rc::new(object))
    }

    /// Text if the bytes are UTF-8, and bytes otherwise.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        std::str::from_utf8(bytes).map_or_else(|_| Self::Bytes(bytes.into()), Self::from)
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::None => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::BigInt(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "str",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Tuple(_) => "tuple",
            Self::Dict(_) => "dict",
            Self::Set(_) => "set",
            Self::Object(object) => object.type_name(),
        }
    }

    /// The type in plain words, for a sentence such as "expected a list, found text".
    pub fn describe(&self) -> &'static str {
        match self {
            Self::None => "nothing",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::BigInt(_) | Self::Float(_) => "a number",
            Self::Str(_) => "text",
            Self::Bytes(_) => "binary data",
            Self::List(_) | Self::Tuple(_) => "a list",
            Self::Dict(_) => "a dictionary",
            Self::Set(_) => "a set",
            Self::Object(object) => object.type_name(),
        }
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    pub fn is_truthy(&self) -> bool {
        match self {
            Self::None => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::BigInt(_) => true,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Tuple(items) => !items.is_empty(),
            Self::Dict(dict) | Self::Set(dict) => !dict.is_empty(),
            Self::Object(object) => object.is_truthy(),
        }
    }

    /// Whether Python allows it as a dict key.
    pub fn is_hashable(&self) -> bool {
        match self {
            Self::List(_) | Self::Dict(_) | Self::Set(_) => false,
            Self::Tuple(items) => items.iter().all(Self::is_hashable),
            _ => true,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    /// The integer, counting booleans as Python does.
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            Self::Bool(flag) => Some(i64::from(*flag)),
            _ => None,
        }
    }

    /// Any number, as a float.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(*number),
            Self::BigInt(number) => number.to_f64(),
            _ => self.as_int().map(|number| number as f64),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    pub fn as_dict(&self) -> Option<&Dict> {
        if let Self::Dict(dict) = self { Some(dict) } else { None }
    }

    /// The items of a list, tuple or set.
    pub fn to_vec(&self) -> Option<Vec<Value>> {
        match self {
            Self::List(list) => Some(list.to_vec()),
            Self::Tuple(items) => Some(items.to_vec()),
            Self::Set(members) => Some(members.keys()),
            _ => None,
        }
    }

    /// Python's `str`, without copying text.
    pub fn to_str(&self) -> Str {
        if let Self::Str(text) = self { text.clone() } else { self.to_string().into() }
    }

    pub fn downcast<T: Object>(&self) -> Option<&T> {
        if let Self::Object(object) = self { (&**object as &dyn Any).downcast_ref() } else { None }
    }

    /// A copy that shares no list or dict with this value, and keeps its spans.
    pub fn deep_copy(&self) -> Self {
        self.copy_to_depth(MAX_DEPTH)
    }

    pub(crate) fn copy_to_depth(&self, depth: usize) -> Self {
        let Some(depth) = depth.checked_sub(1) else { return self.clone() };
        match self {
            Self::List(list) => Self::List(list.map_values(|item| item.copy_to_depth(depth))),
            Self::Tuple(items) => Self::tuple(items.iter().map(|item| item.copy_to_depth(depth))),
            Self::Dict(dict) => {
                Self::Dict(Dict::of_map(dict.kind(), dict.map().map_values(|item| item.copy_to_depth(depth))))
            }
            Self::Set(members) => Self::Set(members.shallow_copy()),
            _ => self.clone(),
        }
    }

    fn equals(&self, other: &Self, depth: usize) -> bool {
        let Some(depth) = depth.checked_sub(1) else { return false };
        let all = |a: &[Self], b: &[Self]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.equals(b, depth));
        match (self, other) {
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::None, Self::None) => true,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::List(a), Self::List(b)) => a.is(b) || all(&a.items(), &b.items()),
            (Self::Tuple(a), Self::Tuple(b)) => Rc::ptr_eq(a, b) || all(a, b),
            (Self::Dict(a), Self::Dict(b)) | (Self::Set(a), Self::Set(b)) => {
                let (left, right) = (a.map(), b.map());
                let held = |(key, entry): (&Self, &crate::Entry)| {
                    right.get(key).is_some_and(|found| entry.value.equals(&found.value, depth))
                };
                a.is(b) || (left.len() == right.len() && left.iter().all(held))
            }
            (Self::Object(a), Self::Object(b)) if Rc::ptr_eq(a, b) => true,
            (Self::Object(object), other) | (other, Self::Object(object)) => object.equals(other),
            (Self::BigInt(a), Self::BigInt(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Float(float), whole) | (whole, Self::Float(float)) => {
                whole_number(*float).is_some_and(|number| number.equals(whole, 1))
            }
            _ => self.as_int().is_some_and(|number| other.as_int() == Some(number)),
        }
    }
}

/// The integer that equals a float, if there is one.
fn whole_number(float: f64) -> Option<Value> {
    if float.fract() != 0.0 {
        return None;
    }
    i64::from_f64(float).map(Value::Int).or_else(|| BigInt::from_f64(float).map(Value::from))
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.equals(other, MAX_DEPTH)
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            // Text hashes as `str` does, so that a dict can be searched without building a value.
            Self::Str(text) => text.hash(state),
            Self::Bool(flag) => i64::from(*flag).hash(state),
            Self::Int(number) => number.hash(state),
            Self::BigInt(number) => number.hash(state),
            Self::Float(number) => match whole_number(*number) {
                Some(whole) => whole.hash(state),
                None => number.to_bits().hash(state),
            },
            Self::Bytes(bytes) => bytes.hash(state),
            Self::Tuple(items) => items.iter().for_each(|item| item.hash(state)),
            Self::None | Self::List(_) | Self::Dict(_) | Self::Set(_) | Self::Object(_) => state.write_u8(0),
        }
    }
}

impl PartialEq<str> for Value {
    #[inline]
    fn eq(&self, other: &str) -> bool {
        self.as_str() == Some(other)
    }
}

impl PartialEq<&str> for Value {
    #[inline]
    fn eq(&self, other: &&str) -> bool {
        self == *other
    }
}

macro_rules! convert {
    ($($from:ty => |$input:pat_param| $value:expr,)*) => {
        $(impl From<$from> for Value {
            fn from($input: $from) -> Self {
                $value
            }
        })*
    };
}

convert! {
    () => |()| Self::None,
    bool => |flag| Self::Bool(flag),
    i32 => |number| Self::Int(number.into()),
    u32 => |number| Self::Int(number.into()),
    i64 => |number| Self::Int(number),
    u64 => |number| i64::try_from(number).map_or_else(|_| BigInt::from(number).into(), Self::Int),
    usize => |number| Self::from(number as u64),
    BigInt => |number| number.to_i64().map_or_else(|| Self::BigInt(Rc::new(number)), Self::Int),
    f64 => |number| Self::Float(number),
    &str => |text| Self::Str(text.into()),
    String => |text| Self::Str(text.into()),
    &String => |text| Self::Str(text.as_str().into()),
    &Dict => |dict| Self::Dict(dict.clone()),
    Str => |text| Self::Str(text),
    &Str => |text| Self::Str(text.clone()),
    List => |list| Self::List(list),
    Dict => |dict| Self::Dict(dict),
    &Value => |value| value.clone(),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().collect())
    }
}
