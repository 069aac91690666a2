use std::cell::{Ref, RefCell, RefMut};
use std::rc::Rc;

use crate::{Key, Map, Span, Str, Value};

/// A Python dict, shared by reference, that remembers where its keys were written.
#[derive(Clone, Default)]
pub struct Dict(Rc<Shared>);

#[derive(Default)]
struct Shared {
    map: RefCell<Map>,
    kind: DictKind,
}

impl Drop for Shared {
    fn drop(&mut self) {
        crate::release::release(self.map.get_mut().dismantle());
    }
}

/// Which Python class Salt would hold a dict in. All keep their order, but serializers treat them differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DictKind {
    /// `dict`, whose keys the YAML emitter sorts.
    #[default]
    Plain,
    /// `OrderedDict`, which the YAML emitter leaves in order.
    Ordered,
}

/// A dict's value, and where its key was written.
#[derive(Clone, Debug)]
pub struct Entry {
    pub value: Value,
    pub span: Span,
}

impl Dict {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn of_kind(kind: DictKind) -> Self {
        Self::of_map(kind, Map::default())
    }

    pub fn with_capacity(capacity: usize) -> Self {
        Self::of_map(DictKind::Plain, Map::with_capacity(capacity))
    }

    pub(crate) fn of_map(kind: DictKind, map: Map) -> Self {
        Self(Rc::new(Shared { map: RefCell::new(map), kind }))
    }

    pub fn kind(&self) -> DictKind {
        self.0.kind
    }

    pub fn len(&self) -> usize {
        self.map().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Python's `is`.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// Python's `id`: the same for all handles to one dict.
    pub fn id(&self) -> usize {
        Rc::as_ptr(&self.0) as usize
    }

    pub fn contains(&self, key: &(impl Key + ?Sized)) -> bool {
        self.map().contains_key(key)
    }

    pub fn get(&self, key: &(impl Key + ?Sized)) -> Option<Value> {
        self.map().get(key).map(|entry| entry.value.clone())
    }

    pub fn entry(&self, key: &(impl Key + ?Sized)) -> Option<Entry> {
        self.map().get(key).cloned()
    }

    /// The value, if it is text.
    pub fn get_str(&self, key: &str) -> Option<Str> {
        if let Value::Str(text) = self.get(key)? { Some(text) } else { None }
    }

    /// The value, if it is a dict.
    pub fn get_dict(&self, key: &str) -> Option<Self> {
        if let Value::Dict(dict) = self.get(key)? { Some(dict) } else { None }
    }

    /// Whether the key is there with a truthy value.
    pub fn flag(&self, key: &str) -> bool {
        self.map().get(key).is_some_and(|entry| entry.value.is_truthy())
    }

    pub fn span(&self, key: &(impl Key + ?Sized)) -> Span {
        self.map().get(key).map(|entry| entry.span).unwrap_or_default()
    }

    pub fn insert(&self, key: impl Into<Value>, value: impl Into<Value>) {
        self.insert_at(key, value, Span::default());
    }

    pub fn insert_at(&self, key: impl Into<Value>, value: impl Into<Value>, span: Span) {
        let (key, entry) = (key.into(), Entry { value: value.into(), span });
        self.map_mut().insert(key, entry);
    }

    /// Removes a key, keeping the order of the rest.
    pub fn remove(&self, key: &(impl Key + ?Sized)) -> Option<Value> {
        self.map_mut().shift_remove(key).map(|entry| entry.value)
    }

    /// Python's `update`, which carries the spans along.
    pub fn update(&self, other: &Self) {
        if !self.is(other) {
            self.map_mut().extend(other.map().iter().map(|(key, entry)| (key.clone(), entry.clone())));
        }
    }

    /// Borrows the entries. Run no template and call no function while holding them.
    pub fn map(&self) -> Ref<'_, Map> {
        self.0.map.borrow()
    }

    pub fn map_mut(&self) -> RefMut<'_, Map> {
        self.0.map.borrow_mut()
    }

    /// A snapshot of the keys.
    pub fn keys(&self) -> Vec<Value> {
        self.map().keys().cloned().collect()
    }

    /// A snapshot of the values.
    pub fn values(&self) -> Vec<Value> {
        self.map().values().map(|entry| entry.value.clone()).collect()
    }

    /// A snapshot of the keys and values.
    pub fn items(&self) -> Vec<(Value, Value)> {
        self.map().iter().map(|(key, entry)| (key.clone(), entry.value.clone())).collect()
    }

    /// A snapshot of the keys and values with their spans.
    pub fn spanned(&self) -> Vec<(Value, Value, Span)> {
        self.map().iter().map(|(key, entry)| (key.clone(), entry.value.clone(), entry.span)).collect()
    }

    pub fn shallow_copy(&self) -> Self {
        Self::of_map(self.kind(), self.map().clone())
    }

    /// A copy that shares no list or dict with this one.
    pub fn deep_copy(&self) -> Self {
        self.map_values(Value::deep_copy)
    }

    /// A new dict with the same kind, keys and spans.
    pub fn map_values(&self, mut change: impl FnMut(&Value) -> Value) -> Self {
        let mut map = self.map().clone();
        for entry in map.values_mut() {
            entry.value = change(&entry.value);
        }
        Self::of_map(self.kind(), map)
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Dict {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(items: I) -> Self {
        let entry = |(key, value): (K, V)| (key.into(), Entry { value: value.into(), span: Span::default() });
        let mut map = Map::default();
        map.extend(items.into_iter().map(entry));
        Self::of_map(DictKind::Plain, map)
    }
}

impl PartialEq for Dict {
    fn eq(&self, other: &Self) -> bool {
        Value::Dict(self.clone()) == Value::Dict(other.clone())
    }
}

impl std::fmt::Debug for Dict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Value::Dict(self.clone()).fmt(f)
    }
}

/// Builds a [`Dict`]: `dict! { "a" => 1, "b" => "text" }`.
#[macro_export]
macro_rules! dict {
    ($($key:expr => $value:expr),* $(,)?) => {
        <$crate::Dict as FromIterator<($crate::Value, $crate::Value)>>::from_iter(
            [$(($crate::Value::from($key), $crate::Value::from($value))),*],
        )
    };
}
