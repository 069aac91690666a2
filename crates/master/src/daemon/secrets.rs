//! The secrets that workers have decrypted, so that each is decrypted once for all of them.

use std::cell::RefCell;

use natron_data::msgpack::{Binary, Packed, View};
use natron_gpg::Cache;
use tokio::sync::{Mutex, MutexGuard};

#[derive(Default)]
pub(super) struct Secrets {
    cache: RefCell<Cache>,
    /// Held by the worker that runs `gpg`. Its agent decrypts one message at a time, so the others lose nothing.
    decrypting: Mutex<()>,
}

pub(super) type Turn<'a> = MutexGuard<'a, ()>;

impl Secrets {
    /// The answer to a worker's message, if that is about secrets. A worker that lacks one holds the `turn` until it
    /// says what it found, or its task ends.
    pub async fn answer<'a>(&'a self, message: View<'_>, turn: &mut Option<Turn<'a>>) -> Option<Packed> {
        *turn = None;
        if let Some(secrets) = message.get("keep") {
            for (key, secret) in secrets.entries() {
                self.cache.borrow_mut().put(key.as_bytes()?.to_vec(), secret.as_bytes()?.to_vec());
            }
            return Some(Packed::default());
        }
        let keys = message.get("recall")?;
        let recall = || Vec::from_iter(keys.items().map(|key| self.cache.borrow_mut().get(key.as_bytes()?)));
        let mut known = recall();
        if known.contains(&None) {
            let waited = self.decrypting.lock().await;
            known = recall();
            *turn = known.contains(&None).then_some(waited);
        }
        Some(Packed::of(Vec::from_iter(known.iter().map(|secret| secret.as_deref().map(Binary)))))
    }
}
