use std::any::Any;

/// A value that is not plain data, such as a macro or a date. The crate that defines one gets it back with
/// [`Value::downcast`](crate::Value::downcast).
pub trait Object: Any {
    /// The name of its Python type, for error messages.
    fn type_name(&self) -> &'static str;

    /// Python's `repr`.
    fn repr(&self) -> String {
        format!("<{}>", self.type_name())
    }

    /// Python's `str`.
    fn text(&self) -> String {
        self.repr()
    }

    fn is_truthy(&self) -> bool {
        true
    }

    /// Equality beyond identity.
    fn equals(&self, _other: &crate::Value) -> bool {
        false
    }
}
