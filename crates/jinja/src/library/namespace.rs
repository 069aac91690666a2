//! `namespace()`: the one thing whose attributes `set` can assign.

use std::cell::RefCell;
use std::rc::Rc;

use natron_data::{Dict, Object, Result, Str, Value};

use crate::{Dynamic, Vm, python};

/// Text that is only ever added to.
type Buffer = Rc<RefCell<String>>;

pub(crate) struct Namespace {
    attributes: Dict,
    /// The attributes that a loop is adding text to. Each becomes a value again when it is read.
    growing: RefCell<Vec<(Str, Buffer)>>,
}

impl Namespace {
    pub fn new(attributes: Dict) -> Self {
        Self { attributes, growing: RefCell::default() }
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        if let Some(buffer) = self.stop_growing(name) {
            self.attributes.insert(name, buffer.borrow().as_str());
        }
        self.attributes.get(name)
    }

    pub fn set(&self, name: &Str, value: Value) {
        self.stop_growing(name);
        self.attributes.insert(name, value);
    }

    /// An attribute's text, if it is text, in a form that can be added to.
    pub fn buffer(&self, name: &str) -> Option<Buffer> {
        let known = self.growing.borrow().iter().find(|(own, _)| **own == *name).map(|(_, buffer)| buffer.clone());
        known.or_else(|| Some(Rc::new(RefCell::new(self.attributes.get(name)?.as_str()?.to_owned()))))
    }

    pub fn set_buffer(&self, name: &Str, buffer: Buffer) {
        self.stop_growing(name);
        self.growing.borrow_mut().push((name.clone(), buffer));
    }

    fn stop_growing(&self, name: &str) -> Option<Buffer> {
        self.growing.borrow_mut().extract_if(.., |(own, _)| **own == *name).next().map(|(_, buffer)| buffer)
    }
}

impl Object for Namespace {
    fn type_name(&self) -> &'static str {
        "the namespace"
    }

    fn repr(&self) -> String {
        for (name, buffer) in self.growing.take() {
            self.attributes.insert(name, buffer.borrow().as_str());
        }
        format!("<Namespace {}>", python::nested_repr(&self.attributes.clone().into()))
    }
}

impl Dynamic for Namespace {
    fn attribute(&self, vm: &mut Vm, name: &str) -> Result<Option<Value>> {
        let is_copied = self.growing.borrow().iter().any(|(own, _)| **own == *name);
        self.get(name).map(|value| if is_copied { vm.made(value) } else { Ok(value) }).transpose()
    }

    fn attribute_names(&self, _: &Vm) -> Vec<String> {
        self.attributes.keys().iter().map(Value::to_string).collect()
    }
}
