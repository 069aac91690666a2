//! Who a subscriber is under `transport: tcp`. It says so in a message that is sealed with its publish key, and each
//! minion has its own, so the master must find the key that opens it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;

use natron_data::msgpack::View;
use natron_wire::zmtp::Connection;
use tokio::time::timeout;

use super::Master;
use super::connections::TRANSFER;

/// The largest introduction, in bytes. It holds a signature.
const MAX_SIZE: usize = 8 << 10;
const MOST_RECENT: usize = 1024;

/// The ids that signed in last, from the newest. A stock minion signs in just before it subscribes.
#[derive(Default)]
pub(super) struct RecentSignIns(RefCell<VecDeque<String>>);

impl RecentSignIns {
    pub fn note(&self, id: &str) {
        let mut ids = self.0.borrow_mut();
        ids.truncate(MOST_RECENT - 1);
        ids.push_front(id.to_owned());
    }
}

impl Master {
    pub(super) async fn identify_subscriber(&self, connection: &mut Connection) -> io::Result<String> {
        connection.set_limit(MAX_SIZE);
        let message = timeout(TRANSFER, connection.receive()).await??;
        let envelope = View::parse(&message.body).map_err(io::Error::other)?;
        let sealed = envelope.field("load").as_bytes().unwrap_or_default();
        // Natron's minions name themselves outside the seal as well.
        let found = match envelope.text("id") {
            Some(id) => self.find_sealer(&[id.to_owned()], sealed).await,
            None => {
                let recent: Vec<_> = self.subscribers.recent.0.borrow().iter().cloned().collect();
                match self.find_sealer(&recent, sealed).await {
                    None => self.find_sealer(&self.registry.ids(), sealed).await,
                    found => found,
                }
            }
        };
        found.ok_or_else(|| io::Error::other("its subscription is not sealed with the key of any minion"))
    }

    async fn find_sealer(&self, ids: &[String], sealed: &[u8]) -> Option<String> {
        for id in ids {
            let session = self.registry.get(id).and_then(|minion| minion.session());
            let load = session.and_then(|session| session.publish.open(b"", sealed));
            if load.is_some_and(|load| load.view().text("id") == Some(id)) {
                return Some(id.clone());
            }
            tokio::task::coop::consume_budget().await;
        }
        None
    }
}
