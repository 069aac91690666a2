//! The secrets that this process has decrypted. They are kept only in memory.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use natron_data::Result;
use natron_data::digest::Algorithm;

use crate::program;

/// Of plain text and its keys, in each of two generations.
const MAX_BYTES: usize = 8 << 20;

type Key = Vec<u8>;

/// When the newer generation is full it becomes the older, so what is in use survives and the rest is dropped.
#[derive(Default)]
struct Cache {
    newer: HashMap<Key, Vec<u8>>,
    older: HashMap<Key, Vec<u8>>,
    bytes: usize,
}

static CACHE: Mutex<Option<Cache>> = Mutex::new(None);
/// Held while `gpg` runs, so that many minions asking at once do not each start one for the same secrets.
static DECRYPTING: Mutex<()> = Mutex::new(());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    fn get(&mut self, key: &Key) -> Option<Vec<u8>> {
        if let Some(secret) = self.older.remove(key) {
            self.put(key.clone(), secret.clone());
            return Some(secret);
        }
        self.newer.get(key).cloned()
    }

    fn put(&mut self, key: Key, secret: Vec<u8>) {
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

/// Changes when a private key is added or removed, so that a secret is not served after its key is gone.
fn version(home: &Path) -> String {
    let stamp = |name| std::fs::metadata(home.join(name)).ok().map(|own| (own.ino(), own.mtime(), own.mtime_nsec()));
    format!("{home:?}{:?}", ["private-keys-v1.d", "secring.gpg"].map(stamp))
}

/// The plain text of each message, or why it has none.
pub(crate) fn decrypt(home: &Path, messages: &[String]) -> Result<Vec<Result<Vec<u8>>>> {
    let version = version(home);
    let keys =
        Vec::from_iter(messages.iter().map(|own| Algorithm::Sha256.digest(format!("{version}{own}").as_bytes())));
    let recall = || {
        let mut cache = lock(&CACHE);
        Vec::from_iter(keys.iter().map(|key| cache.get_or_insert_default().get(key).map(Ok)))
    };
    let mut known = recall();
    if known.iter().any(Option::is_none) {
        let _turn = lock(&DECRYPTING);
        known = recall();
        let missing = Vec::from_iter((0..known.len()).filter(|index| known[*index].is_none()));
        let decrypted = program::decrypt(home, &Vec::from_iter(missing.iter().map(|index| &*messages[*index])))?;
        for (index, secret) in missing.into_iter().zip(decrypted) {
            if let Ok(secret) = &secret {
                lock(&CACHE).get_or_insert_default().put(keys[index].clone(), secret.clone());
            }
            known[index] = Some(secret);
        }
    }
    Ok(known.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_use_outlasts_what_is_not() {
        let mut cache = Cache::default();
        for number in 0..20 {
            cache.put(vec![number], vec![0; MAX_BYTES / 5]);
            assert!(cache.get(&vec![0]).is_some());
        }
        assert!(cache.get(&vec![1]).is_none());
        assert!(cache.newer.len() + cache.older.len() <= 10);
    }
}
