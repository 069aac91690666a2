use std::cell::{Ref, RefCell, RefMut};
use std::rc::Rc;

use crate::{Span, Value};

/// A Python list, shared by reference, that remembers where its items were written.
#[derive(Clone, Default)]
pub struct List(Rc<RefCell<Items>>);

#[derive(Clone, Default)]
struct Items {
    values: Vec<Value>,
    /// The spans of the first items. Lists that templates build have none, and pay nothing.
    spans: Vec<Span>,
}

impl Drop for Items {
    fn drop(&mut self) {
        crate::release::release(std::mem::take(&mut self.values));
    }
}

impl List {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn len(&self) -> usize {
        self.0.borrow().values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Python's `is`.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// How many handles to this list there are.
    pub fn handles(&self) -> usize {
        Rc::strong_count(&self.0)
    }

    /// Python's `id`: the same for all handles to one list.
    pub fn id(&self) -> usize {
        Rc::as_ptr(&self.0) as usize
    }

    pub fn get(&self, index: usize) -> Option<Value> {
        self.0.borrow().values.get(index).cloned()
    }

    pub fn span(&self, index: usize) -> Span {
        self.0.borrow().spans.get(index).copied().unwrap_or_default()
    }

    pub fn contains(&self, value: &Value) -> bool {
        self.items().contains(value)
    }

    pub fn push(&self, value: impl Into<Value>) {
        let value = value.into();
        self.0.borrow_mut().values.push(value);
    }

    pub fn push_at(&self, value: impl Into<Value>, span: Span) {
        let value = value.into();
        let items = &mut *self.0.borrow_mut();
        if span.is_known() || span.spelling != crate::spelling::Spelling::Usual {
            items.spans.resize(items.values.len(), Span::default());
            items.spans.push(span);
        }
        items.values.push(value);
    }

    /// Borrows the items. Run no template and call no function while holding them.
    pub fn items(&self) -> Ref<'_, [Value]> {
        Ref::map(self.0.borrow(), |items| &items.values[..])
    }

    /// Borrows the items to rearrange them, which forgets their spans.
    pub fn items_mut(&self) -> RefMut<'_, Vec<Value>> {
        RefMut::map(self.0.borrow_mut(), |items| {
            items.spans.clear();
            &mut items.values
        })
    }

    pub fn to_vec(&self) -> Vec<Value> {
        self.items().to_vec()
    }

    /// A snapshot of the items with their spans.
    pub fn spanned(&self) -> Vec<(Value, Span)> {
        self.items().iter().enumerate().map(|(index, item)| (item.clone(), self.span(index))).collect()
    }

    pub fn shallow_copy(&self) -> Self {
        self.map_values(Value::clone)
    }

    /// A new list with the same spans.
    pub fn map_values(&self, change: impl FnMut(&Value) -> Value) -> Self {
        let items = self.0.borrow();
        Self(Rc::new(RefCell::new(Items {
            values: items.values.iter().map(change).collect(),
            spans: items.spans.clone(),
        })))
    }
}

impl<T: Into<Value>> FromIterator<T> for List {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(Rc::new(RefCell::new(Items { values: items.into_iter().map(Into::into).collect(), spans: Vec::new() })))
    }
}

impl From<Vec<Value>> for List {
    fn from(values: Vec<Value>) -> Self {
        Self(Rc::new(RefCell::new(Items { values, spans: Vec::new() })))
    }
}

impl std::fmt::Debug for List {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Value::List(self.clone()).fmt(f)
    }
}

/// Builds a [`List`]: `list!["a", 1]`.
#[macro_export]
macro_rules! list {
    ($($item:expr),* $(,)?) => {
        <$crate::List as FromIterator<$crate::Value>>::from_iter([$($crate::Value::from($item)),*])
    };
}
