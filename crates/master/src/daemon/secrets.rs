//! The secrets that workers have decrypted, so that each is decrypted once for all of them.

use std::cell::RefCell;

use natron_gpg::Cache;
use natron_ipc::worker::Recalled;
use serde_bytes::ByteBuf;
use tokio::sync::{Mutex, MutexGuard};

#[derive(Default)]
pub(super) struct Secrets {
    cache: RefCell<Cache>,
    /// Held by the worker that runs `gpg`. Its agent decrypts one message at a time, so the others lose nothing.
    decrypting: Mutex<()>,
}

impl Secrets {
    /// A worker that lacks one of them gets the lock too. It holds that until it says what it found, or its task ends.
    pub async fn recall(&self, keys: &[ByteBuf]) -> (Recalled, Option<MutexGuard<'_, ()>>) {
        let look_up =
            || Recalled::from_iter(keys.iter().map(|key| self.cache.borrow_mut().get(key).map(ByteBuf::from)));
        let known = look_up();
        if !known.contains(&None) {
            return (known, None);
        }
        let lock = self.decrypting.lock().await;
        let known = look_up();
        let lock = known.contains(&None).then_some(lock);
        (known, lock)
    }

    pub fn keep(&self, secrets: Vec<(ByteBuf, ByteBuf)>) {
        for (key, secret) in secrets {
            self.cache.borrow_mut().put(key.into_vec(), secret.into_vec());
        }
    }
}
