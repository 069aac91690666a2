//! The job's data that the child holds already, so that each part of it is sent once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use natron_data::{Value, list};

/// A copy of each part as it was sent, by the child's name for it. Templates change the originals in place.
#[derive(Default)]
pub(crate) struct Sent(RefCell<HashMap<String, Value>>);

impl Sent {
    /// A list of the value, or an empty list if the child has just that under this name.
    pub fn update(&self, name: &str, value: &Value) -> Value {
        let mut sent = self.0.borrow_mut();
        if sent.get(name).is_some_and(|copy| is_unchanged(copy, value)) {
            return list![].into();
        }
        // What is too large or too deep fails to be sent, and so is not remembered.
        if value.check_size().is_ok() {
            sent.insert(name.to_owned(), value.deep_copy());
        }
        list![value.clone()].into()
    }
}

/// Stricter than `==`, as order and types count, and quicker, as a copy shares its strings.
fn is_unchanged(copy: &Value, value: &Value) -> bool {
    match (copy, value) {
        (Value::Str(copy), Value::Str(text)) => Rc::ptr_eq(copy, text) || copy == text,
        (Value::List(copy), Value::List(list)) => {
            copy.len() == list.len() && copy.items().iter().zip(list.items().iter()).all(|(a, b)| is_unchanged(a, b))
        }
        (Value::Dict(copy), Value::Dict(dict)) => {
            copy.len() == dict.len()
                && copy.map().iter().zip(dict.map().iter()).all(|((copied_key, copied), (key, entry))| {
                    is_unchanged(copied_key, key) && is_unchanged(&copied.value, &entry.value)
                })
        }
        _ => std::mem::discriminant(copy) == std::mem::discriminant(value) && copy == value,
    }
}
