//! Decrypted secrets, within a bound. They are kept only in memory.

use std::collections::HashMap;

/// Of plain text and its keys, in each of two generations.
const MAX_BYTES: usize = 8 << 20;

/// When the newer generation is full it becomes the older, so what is in use survives and the rest is dropped.
#[derive(Default)]
pub struct Cache {
    newer: HashMap<Vec<u8>, Vec<u8>>,
    older: HashMap<Vec<u8>, Vec<u8>>,
    bytes: usize,
}

impl Cache {
    pub fn get(&mut self, key: &[u8]) -> Option<Vec<u8>> {
        if let Some((key, secret)) = self.older.remove_entry(key) {
            self.put(key, secret.clone());
            return Some(secret);
        }
        self.newer.get(key).cloned()
    }

    pub fn put(&mut self, key: Vec<u8>, secret: Vec<u8>) {
        let size = secret.len() + 4 * key.len();
        if self.bytes + size > MAX_BYTES {
            (self.older, self.bytes) = (std::mem::take(&mut self.newer), 0);
        }
        if size <= MAX_BYTES {
            self.bytes += size;
            self.newer.insert(key, secret);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_use_outlasts_what_is_not() {
        let mut cache = Cache::default();
        for number in 0..20 {
            cache.put(vec![number], vec![0; MAX_BYTES / 5]);
            assert!(cache.get(&[0]).is_some());
        }
        assert!(cache.get(&[1]).is_none());
        assert!(cache.newer.len() + cache.older.len() <= 10);
    }
}
