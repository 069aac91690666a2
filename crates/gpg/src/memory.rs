//! Decrypting only what is not remembered.

use std::cell::RefCell;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use natron_data::Result;
use natron_data::digest::Algorithm;

use crate::{Cache, program};

/// Where secrets are remembered, each under a digest of its message and its keyring.
pub trait Memory {
    /// An answer for each key. If one is missing, [`Self::keep`] is called next, so a memory that several processes
    /// share can make the others wait until then.
    fn recall(&mut self, keys: &[Vec<u8>]) -> Vec<Option<Vec<u8>>>;

    fn keep(&mut self, secrets: &[(&[u8], &[u8])]);
}

impl Memory for Cache {
    fn recall(&mut self, keys: &[Vec<u8>]) -> Vec<Option<Vec<u8>>> {
        keys.iter().map(|key| self.get(key)).collect()
    }

    fn keep(&mut self, secrets: &[(&[u8], &[u8])]) {
        for (key, secret) in secrets.iter() {
            self.put(key.to_vec(), secret.to_vec());
        }
    }
}

thread_local!(static MEMORY: RefCell<Box<dyn Memory>> = RefCell::new(Box::new(Cache::default())));

/// Replaces this thread's own cache.
pub fn remember_in(memory: impl Memory + 'static) {
    MEMORY.set(Box::new(memory));
}

/// Changes when a private key is added or removed, so that a secret is not served after its key is gone.
fn version(home: &Path) -> String {
    let stamp = |name| std::fs::metadata(home.join(name)).ok().map(|own| (own.ino(), own.mtime(), own.mtime_nsec()));
    format!("{home:?}{:?}", ["private-keys-v1.d", "secring.gpg"].map(stamp))
}

/// The plain text of each message, or why it has none.
pub(crate) fn decrypt(home: &Path, messages: &[String]) -> Result<Vec<Result<Vec<u8>>>> {
    let version = version(home);
    let key = |message| Algorithm::Sha256.digest(format!("{version}{message}").as_bytes());
    let keys = Vec::from_iter(messages.iter().map(key));
    MEMORY.with_borrow_mut(|memory| {
        let mut known = Vec::from_iter(memory.recall(&keys).into_iter().map(|secret| secret.map(Ok)));
        let missing = Vec::from_iter((0..known.len()).filter(|index| known[*index].is_none()));
        if !missing.is_empty() {
            let decrypted = program::decrypt(home, &Vec::from_iter(missing.iter().map(|index| &*messages[*index])));
            let learnt = missing.iter().zip(decrypted.iter().flatten());
            memory
                .keep(&Vec::from_iter(learnt.filter_map(|(index, own)| Some((&*keys[*index], own.as_deref().ok()?)))));
            for (index, secret) in missing.into_iter().zip(decrypted?) {
                known[index] = Some(secret);
            }
        }
        Ok(known.into_iter().flatten().collect())
    })
}
