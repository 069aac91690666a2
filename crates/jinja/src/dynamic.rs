//! Objects that templates can look into, call and loop over.

use std::any::Any;

use natron_data::{Object, Result, Value, bail};

use crate::python::Iter;
use crate::{Args, Vm};

/// The part of Python's object protocol that templates reach. [`wrap`] makes a value of one.
pub trait Dynamic: Object {
    /// `object.name`, and `object['name']`.
    fn attribute(&self, _vm: &mut Vm, _name: &str) -> Result<Option<Value>> {
        Ok(None)
    }

    /// What to suggest in place of an attribute that it lacks.
    fn attribute_names(&self, _vm: &Vm) -> Vec<String> {
        Vec::new()
    }

    /// Whether [`Dynamic::call_method`] answers to this name.
    fn has_method(&self, _name: &str) -> bool {
        false
    }

    fn call_method(&self, _vm: &mut Vm, name: &str, _args: Args) -> Result<Value> {
        bail!("{} has no method '{name}'", self.type_name())
    }

    fn is_callable(&self) -> bool {
        false
    }

    fn call(&self, _vm: &mut Vm, _args: Args) -> Result<Value> {
        bail!("{} cannot be called", self.type_name())
    }

    /// Whether it lives outside this program, and so cannot be replaced by its items.
    fn is_foreign(&self) -> bool {
        false
    }

    /// `object[index]`.
    fn index(&self, _index: i64) -> Option<Value> {
        None
    }

    fn iter(&self) -> Option<Iter> {
        None
    }

    fn length(&self) -> Option<usize> {
        None
    }

    /// `member in object`, if there is a better way to tell than looping over it.
    fn contains(&self, _vm: &mut Vm, _member: &Value) -> Option<bool> {
        None
    }
}

struct Wrapped(Box<dyn Dynamic>);

impl Object for Wrapped {
    fn type_name(&self) -> &'static str {
        self.0.type_name()
    }

    fn repr(&self) -> String {
        self.0.repr()
    }

    fn text(&self) -> String {
        self.0.text()
    }

    fn is_truthy(&self) -> bool {
        self.0.length().map_or_else(|| self.0.is_truthy(), |length| length > 0)
    }

    fn equals(&self, other: &Value) -> bool {
        self.0.equals(other)
    }
}

pub fn wrap(object: impl Dynamic) -> Value {
    Value::object(Wrapped(Box::new(object)))
}

/// The object that [`wrap`] was given.
pub fn dynamic(value: &Value) -> Option<&dyn Dynamic> {
    value.downcast::<Wrapped>().map(|wrapped| &*wrapped.0)
}

pub(crate) fn unwrap<T: Dynamic>(value: &Value) -> Option<&T> {
    (dynamic(value)? as &dyn Any).downcast_ref()
}

/// Implements [`Object`] for a type that has only its name to show.
macro_rules! opaque {
    ($type:ty, $name:literal) => {
        impl natron_data::Object for $type {
            fn type_name(&self) -> &'static str {
                $name
            }
        }
    };
}
pub(crate) use opaque;
