//! The two sockets on which Salt's tools read the master's events and fire them.

use std::path::Path;
use std::rc::Rc;

use natron_data::Result;
use natron_data::msgpack::Map;
use natron_ipc::event_socket::{self, MASTER_PUB, MASTER_PULL};

use super::bus::Bus;
use super::outbox::Outbox;
use super::unix_socket;

/// They carry every job's results and check nothing, so they are for root and the master's user alone.
pub(super) fn serve(sock_dir: &Path, bus: &'static Bus) -> Result<()> {
    unix_socket::serve(sock_dir, MASTER_PUB, false, move |stream, _| async move {
        let outbox = Rc::new(Outbox::default());
        bus.listen(&outbox);
        event_socket::send_events(&outbox, stream).await;
    })?;
    unix_socket::serve(sock_dir, MASTER_PULL, false, move |stream, _| {
        event_socket::receive_events(stream, move |tag, data| bus.fire(tag, || Map::without(data, &["_stamp"])))
    })
}
