//! The ordered map inside a dict.
//!
//! Nearly all dicts are small: an argument, a state, a result. Those need no hashing and no second allocation, since
//! a byte for each key, all compared at once, leads to the entry. Larger ones have a hash table as well.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::{Entry, Value};

/// How many entries a map holds without a hash table.
const SMALL: usize = 16;

/// What a dict can be searched by: `str` or [`Value`].
pub trait Key: Hash {
    /// A byte that equal keys share. It is never zero.
    fn mark(&self) -> u8;

    fn matches(&self, key: &Value) -> bool;
}

impl Key for str {
    #[inline]
    fn mark(&self) -> u8 {
        let bytes = self.as_bytes();
        let (Some(first), Some(last)) = (bytes.first(), bytes.last()) else { return 1 };
        let sample = u32::from_le_bytes([bytes.len() as u8, *first, bytes[bytes.len() / 2], *last]);
        (sample.wrapping_mul(0x9e37_79b1) >> 24) as u8 | 1
    }

    #[inline]
    fn matches(&self, key: &Value) -> bool {
        key == self
    }
}

impl Key for Value {
    #[inline]
    fn mark(&self) -> u8 {
        self.as_str().map_or(2, str::mark)
    }

    #[inline]
    fn matches(&self, key: &Value) -> bool {
        self.as_str().map_or_else(|| self == key, |text| key == text)
    }
}

/// Keys and their entries, in the order that they were added.
#[derive(Clone, Default)]
pub struct Map {
    entries: Vec<(Value, Entry)>,
    /// The mark of each key of a small map, and then zeroes.
    marks: [u8; SMALL],
    table: Option<Box<Table>>,
}

#[derive(Clone)]
struct Table {
    places: HashTable<usize>,
    hasher: RandomState,
}

impl Table {
    fn add(&mut self, entries: &[(Value, Entry)], place: usize) {
        let hash = |place: &usize| self.hasher.hash_one(&entries[*place].0);
        self.places.insert_unique(hash(&place), place, hash);
    }

    fn find(&self, entries: &[(Value, Entry)], key: &(impl Key + ?Sized)) -> Option<usize> {
        self.places.find(self.hasher.hash_one(key), |place| key.matches(&entries[*place].0)).copied()
    }
}

impl Map {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { entries: Vec::with_capacity(capacity), ..Self::default() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn get_index_of(&self, key: &(impl Key + ?Sized)) -> Option<usize> {
        const ONES: u128 = u128::MAX / 255;
        if let Some(table) = &self.table {
            return table.find(&self.entries, key);
        }
        // A byte that was the key's mark is now zero. The subtraction flags each of those, and perhaps a neighbour.
        let differences = u128::from_le_bytes(self.marks) ^ u128::from_le_bytes([key.mark(); SMALL]);
        let mut candidates = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        while candidates != 0 {
            let place = candidates.trailing_zeros() as usize / 8;
            if key.matches(&self.entries.get(place)?.0) {
                return Some(place);
            }
            candidates &= candidates - 1;
        }
        None
    }

    #[inline]
    pub fn get_index(&self, place: usize) -> Option<(&Value, &Entry)> {
        self.entries.get(place).map(|(key, entry)| (key, entry))
    }

    #[inline]
    pub fn get_full(&self, key: &(impl Key + ?Sized)) -> Option<(usize, &Value, &Entry)> {
        let place = self.get_index_of(key)?;
        self.get_index(place).map(|(key, entry)| (place, key, entry))
    }

    #[inline]
    pub fn get(&self, key: &(impl Key + ?Sized)) -> Option<&Entry> {
        self.get_full(key).map(|(.., entry)| entry)
    }

    #[inline]
    pub fn contains_key(&self, key: &(impl Key + ?Sized)) -> bool {
        self.get_index_of(key).is_some()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Value, &Entry)> + ExactSizeIterator + Clone {
        self.entries.iter().map(|(key, entry)| (key, entry))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Value, &mut Entry)> {
        self.entries.iter_mut().map(|(key, entry)| (&*key, entry))
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Entry> + ExactSizeIterator {
        self.iter().map(|(_, entry)| entry)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.iter_mut().map(|(_, entry)| entry)
    }

    /// Returns the entry that it replaces. A key that was there keeps its place.
    pub fn insert(&mut self, key: Value, entry: Entry) -> Option<Entry> {
        if let Some(place) = self.get_index_of(&key) {
            return Some(std::mem::replace(&mut self.entries[place].1, entry));
        }
        let (place, mark) = (self.len(), key.mark());
        self.entries.push((key, entry));
        match (&mut self.table, self.marks.get_mut(place)) {
            (Some(table), _) => table.add(&self.entries, place),
            (None, Some(slot)) => *slot = mark,
            (None, None) => self.reindex(),
        }
        None
    }

    pub fn reserve(&mut self, more: usize) {
        self.entries.reserve(more);
    }

    pub fn reserve_exact(&mut self, more: usize) {
        self.entries.reserve_exact(more);
    }

    /// Removes a key, keeping the order of the rest.
    pub fn shift_remove(&mut self, key: &(impl Key + ?Sized)) -> Option<Entry> {
        self.shift_remove_index(self.get_index_of(key)?).map(|(_, entry)| entry)
    }

    pub fn shift_remove_index(&mut self, place: usize) -> Option<(Value, Entry)> {
        let removed = (place < self.len()).then(|| self.entries.remove(place))?;
        let Some(table) = &mut self.table else {
            self.reindex();
            return Some(removed);
        };
        if let Ok(found) = table.places.find_entry(table.hasher.hash_one(&removed.0), |own| *own == place) {
            found.remove();
        }
        if place < self.entries.len() {
            for own in table.places.iter_mut() {
                *own -= usize::from(*own > place);
            }
        }
        Some(removed)
    }

    pub fn pop(&mut self) -> Option<(Value, Entry)> {
        self.shift_remove_index(self.len().checked_sub(1)?)
    }

    /// Moves an entry to another place, and shifts those between.
    pub fn move_index(&mut self, from: usize, to: usize) {
        let moved = self.entries.remove(from);
        self.entries.insert(to, moved);
        self.reindex();
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Value, &mut Entry) -> bool) {
        self.entries.retain_mut(|(key, entry)| keep(key, entry));
        self.reindex();
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// A map with the same keys and spans.
    pub(crate) fn map_values(&self, mut change: impl FnMut(&Value) -> Value) -> Self {
        let changed = |(key, old): &(Value, Entry)| (key.clone(), Entry { value: change(&old.value), span: old.span });
        Self { entries: self.entries.iter().map(changed).collect(), marks: self.marks, table: self.table.clone() }
    }

    /// Takes the entries out of a map that will not be used again.
    pub(crate) fn dismantle(&mut self) -> Vec<(Value, Entry)> {
        std::mem::take(&mut self.entries)
    }

    fn reindex(&mut self) {
        (self.marks, self.table) = ([0; SMALL], None);
        if self.len() <= SMALL {
            for (mark, (key, _)) in self.marks.iter_mut().zip(&self.entries) {
                *mark = key.mark();
            }
            return;
        }
        let mut table =
            Table { places: HashTable::with_capacity(self.entries.capacity()), hasher: RandomState::default() };
        for place in 0..self.len() {
            table.add(&self.entries, place);
        }
        self.table = Some(Box::new(table));
    }
}

impl Extend<(Value, Entry)> for Map {
    fn extend<I: IntoIterator<Item = (Value, Entry)>>(&mut self, entries: I) {
        let entries = entries.into_iter();
        match entries.size_hint().0 {
            known if self.entries.capacity() == 0 => self.entries.reserve_exact(known),
            known => self.entries.reserve(known.div_ceil(2)),
        }
        for (key, entry) in entries {
            _ = self.insert(key, entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;

    use super::*;

    #[test]
    fn it_behaves_as_an_index_map_at_every_size() {
        let mut random = fastrand::Rng::with_seed(1);
        let numbers = (0..10).map(Value::from).chain([1.0.into(), true.into(), Value::None, "".into()]);
        let keys: Vec<_> = numbers.chain((0..40).map(|number| format!("k{number}y").into())).collect();
        for range in [6, 20, 26, keys.len()] {
            let (mut map, mut model) = (Map::default(), IndexMap::new());
            for step in 0..3000 {
                let (key, place) = (&keys[keys.len() - 1 - random.usize(..range)], random.usize(..=model.len()));
                match random.u8(..20) {
                    0..3 => assert_eq!(map.shift_remove(key).map(|entry| entry.value), model.shift_remove(key)),
                    3 => assert_eq!(map.pop().map(|(key, _)| key), model.pop().map(|(key, _)| key)),
                    4 if place < model.len() => (map.move_index(place, 0), model.move_index(place, 0)).0,
                    5 => (map.retain(|own, _| own != key), model.retain(|own, _| own != key)).0,
                    _ => {
                        let old = map.insert(key.clone(), Entry { value: step.into(), span: Default::default() });
                        assert_eq!(old.map(|entry| entry.value), model.insert(key.clone(), Value::from(step)));
                    }
                }
                assert!(map.iter().map(|(key, entry)| (key, &entry.value)).eq(&model));
                assert!(keys.iter().all(|key| map.get_index_of(key) == model.get_index_of(key)));
            }
        }
    }
}
