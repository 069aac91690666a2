//! Reading typed arguments from values, as leniently as Salt does.

use std::path::PathBuf;

use natron_data::{Diagnostic, Dict, List, Result, Str, Value, error};

/// A type that one argument can be read as. Errors name the value's type and never the value, which may be secret.
pub trait FromValue: Sized {
    /// The type in plain words, for the reference.
    const KIND: &'static str;
    /// Whether it means the characters that were written, where YAML read them as a number or a boolean.
    const IS_TEXT: bool = false;

    fn from_value(value: &Value) -> Result<Self>;

    /// What an argument that was left out means, where that is allowed.
    fn absent() -> Option<Self> {
        None
    }
}

fn mismatch(wanted: &str, found: &Value) -> Diagnostic {
    error!("expected {wanted}, found {}", found.describe())
}

impl FromValue for Value {
    const KIND: &'static str = "any";

    fn from_value(value: &Value) -> Result<Self> {
        Ok(value.clone())
    }
}

/// Python's truth.
impl FromValue for bool {
    const KIND: &'static str = "boolean";

    fn from_value(value: &Value) -> Result<Self> {
        Ok(value.is_truthy())
    }
}

/// Text, or a scalar that YAML read as a number or a boolean.
impl FromValue for Str {
    const KIND: &'static str = "text";
    const IS_TEXT: bool = true;

    fn from_value(value: &Value) -> Result<Self> {
        match value {
            Value::Str(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_) | Value::Bool(_) => Ok(value.to_str()),
            Value::Bytes(bytes) => std::str::from_utf8(bytes).map(Into::into).map_err(|_| mismatch("text", value)),
            _ => Err(mismatch("text", value)),
        }
    }
}

impl FromValue for String {
    const KIND: &'static str = "text";
    const IS_TEXT: bool = true;

    fn from_value(value: &Value) -> Result<Self> {
        Str::from_value(value).map(|text| String::from(&*text))
    }
}

impl FromValue for PathBuf {
    const KIND: &'static str = "path";
    const IS_TEXT: bool = true;

    fn from_value(value: &Value) -> Result<Self> {
        String::from_value(value).map(Self::from)
    }
}

impl FromValue for f64 {
    const KIND: &'static str = "number";

    fn from_value(value: &Value) -> Result<Self> {
        value.as_float().or_else(|| value.as_str()?.trim().parse().ok()).ok_or_else(|| mismatch("a number", value))
    }
}

macro_rules! integers {
    ($($type:ty),*) => {
        $(impl FromValue for $type {
            const KIND: &'static str = "integer";

            fn from_value(value: &Value) -> Result<Self> {
                let whole = match value {
                    Value::Str(text) => text.trim().parse().ok(),
                    Value::Float(number) if number.fract() == 0.0 => Some(*number as i64),
                    _ => value.as_int(),
                };
                let whole = whole.ok_or_else(|| mismatch("a whole number", value))?;
                Self::try_from(whole).map_err(|_| error!("expected a number from {} to {}", Self::MIN, Self::MAX))
            }
        })*
    };
}

integers!(i32, i64, u16, u32, u64, usize);

impl FromValue for Dict {
    const KIND: &'static str = "dictionary";

    fn from_value(value: &Value) -> Result<Self> {
        value.as_dict().cloned().ok_or_else(|| mismatch("a dictionary", value))
    }
}

impl FromValue for List {
    const KIND: &'static str = "list";

    fn from_value(value: &Value) -> Result<Self> {
        let copied = || value.to_vec().map(List::from_iter);
        value.as_list().cloned().or_else(copied).ok_or_else(|| mismatch("a list", value))
    }
}

/// Absent or None.
impl<T: FromValue> FromValue for Option<T> {
    const KIND: &'static str = T::KIND;
    const IS_TEXT: bool = T::IS_TEXT;

    fn from_value(value: &Value) -> Result<Self> {
        if value.is_none() { Ok(None) } else { T::from_value(value).map(Some) }
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

/// A list, or one item alone. Absent or None is empty.
impl<T: FromValue> FromValue for Vec<T> {
    const KIND: &'static str = "one or a list";
    const IS_TEXT: bool = T::IS_TEXT;

    fn from_value(value: &Value) -> Result<Self> {
        match value.to_vec() {
            Some(items) => items.iter().map(T::from_value).collect(),
            None => Ok(Option::<T>::from_value(value)?.into_iter().collect()),
        }
    }

    fn absent() -> Option<Self> {
        Some(Self::new())
    }
}
