//! An object that stays in the child, as a template sees it.

use std::any::Any;
use std::rc::{Rc, Weak};

use natron_data::{Object, Result, Value, error};
use natron_jinja::python::{self, Iter};
use natron_jinja::{Args, Dynamic, Vm, dynamic, wrap};

/// The process that holds some objects.
pub(crate) trait Owner {
    fn is_running(&self) -> bool;

    /// Asks for an object's `str`, `len` or the like. `other` is the second operand, if the question has one.
    fn inspect(&self, question: &str, object: Value, other: Value) -> Result<Value>;
}

#[derive(Clone)]
pub(crate) struct Foreign {
    child: Weak<dyn Owner>,
    /// The child's name for it.
    handle: Value,
    /// Its `str` when it arrived, for when the child cannot be asked.
    text: String,
    is_callable: bool,
    type_name: &'static str,
}

impl Foreign {
    /// From the child's description.
    pub fn value(described: &Value, child: Weak<dyn Owner>) -> Value {
        match described.to_vec().as_deref() {
            Some([handle, text, is_callable, class]) => wrap(Self {
                child,
                handle: handle.clone(),
                text: text.to_string(),
                is_callable: is_callable.is_truthy(),
                // Serializers know dates by these names.
                type_name: ["date", "datetime"]
                    .into_iter()
                    .find(|name| class == *name)
                    .unwrap_or("an object from Python"),
            }),
            _ => Value::None,
        }
    }

    /// The name of an object in a child that is still running.
    pub fn handle_of(value: &Value) -> Option<Value> {
        let object = (dynamic(value)? as &dyn Any).downcast_ref::<Self>()?;
        object.running_child().ok().map(|_| object.handle.clone())
    }

    fn running_child(&self) -> Result<Rc<dyn Owner>> {
        let child = self.child.upgrade().filter(|child| child.is_running());
        child.ok_or_else(|| error!("the Python that made this object has ended"))
    }

    fn inspect(&self, question: &str, other: Value) -> Result<Value> {
        self.running_child()?.inspect(question, wrap(self.clone()), other)
    }

    fn operate(&self, vm: &Vm, operation: &str, mut args: Args) -> Result<Value> {
        self.running_child()?;
        args.positional.insert(0, wrap(self.clone()));
        vm.host().use_object(operation, args)
    }
}

impl Object for Foreign {
    fn type_name(&self) -> &'static str {
        self.type_name
    }

    fn repr(&self) -> String {
        self.inspect("repr", Value::None).map_or_else(|_| self.text.clone(), |text| text.to_string())
    }

    fn text(&self) -> String {
        self.inspect("str", Value::None).map_or_else(|_| self.text.clone(), |text| text.to_string())
    }

    fn is_truthy(&self) -> bool {
        self.inspect("bool", Value::None).map_or(true, |answer| answer.is_truthy())
    }

    fn equals(&self, other: &Value) -> bool {
        self.inspect("eq", other.clone()).is_ok_and(|answer| answer.is_truthy())
    }
}

impl Dynamic for Foreign {
    fn attribute(&self, vm: &mut Vm, name: &str) -> Result<Option<Value>> {
        let found = self.operate(vm, "attribute", Args::of([name.into()]))?;
        Ok(found.as_list().and_then(|found| found.get(0)))
    }

    fn is_callable(&self) -> bool {
        self.is_callable
    }

    fn is_foreign(&self) -> bool {
        true
    }

    fn call(&self, vm: &mut Vm, args: Args) -> Result<Value> {
        self.operate(vm, "call", args)
    }

    fn index(&self, index: i64) -> Option<Value> {
        self.inspect("item", index.into()).ok()
    }

    fn iter(&self) -> Option<Iter> {
        python::iter(&self.inspect("items", Value::None).ok()?).ok()
    }

    fn length(&self) -> Option<usize> {
        usize::try_from(self.inspect("len", Value::None).ok()?.as_int()?).ok()
    }

    fn contains(&self, vm: &mut Vm, member: &Value) -> Option<bool> {
        self.operate(vm, "contains", Args::of([member.clone()])).ok().map(|answer| answer.is_truthy())
    }
}
