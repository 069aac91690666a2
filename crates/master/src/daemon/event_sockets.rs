//! The two sockets on which Salt 3008's tools read events and fire them.
//!
//! An event is its tag, a blank line and its packed data, as the `body` of a packed map. On the way in, each map comes
//! after its length. On the way out there is none.

use std::path::Path;
use std::rc::Rc;

use natron_data::msgpack::{Binary, Map, Packed, View};
use natron_data::{Result, fields, packed};
use natron_ipc::master::Message;
use natron_ipc::{Event, frame};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::bus::Bus;
use super::outbox::Outbox;
use super::unix_socket;

const SEPARATOR: &[u8] = b"\n\n";

fn pack(event: &Event) -> Packed {
    let body = [event.tag.as_bytes(), SEPARATOR, event.data.bytes()].concat();
    packed! { "head" => fields! {}.finish(), "body" => Binary(&body) }
}

fn unpack(frame: View<'_>) -> Option<(&str, View<'_>)> {
    let body = frame.field("body").as_bytes()?;
    let end = body.windows(SEPARATOR.len()).position(|bytes| bytes == SEPARATOR)?;
    Some((str::from_utf8(&body[..end]).ok()?, View::parse(&body[end + SEPARATOR.len()..]).ok()?))
}

/// They carry every job's results and check nothing, so they are for root and the master's user alone.
pub(super) fn serve(sock_dir: &Path, bus: &'static Bus) -> Result<()> {
    unix_socket::serve(sock_dir, "master_event_pub.ipc", false, |stream, _| send_events(bus, stream))?;
    unix_socket::serve(sock_dir, "master_event_pull.ipc", false, |stream, _| receive_events(bus, stream))
}

async fn send_events(bus: &Bus, mut stream: UnixStream) {
    let outbox = Rc::new(Outbox::default());
    bus.listen(&outbox);
    let (mut reader, mut writer) = stream.split();
    let write = async {
        while let Some(messages) = outbox.take().await {
            let mut bytes = Vec::new();
            for message in messages {
                if let Message::Event(event) = &*message {
                    bytes.extend(pack(event).bytes());
                }
            }
            if writer.write_all(&bytes).await.is_err() {
                break;
            }
        }
    };
    let mut nowhere = tokio::io::sink();
    tokio::select! { () = write => {}, _ = tokio::io::copy(&mut reader, &mut nowhere) => {} }
    outbox.close();
}

async fn receive_events(bus: &Bus, stream: UnixStream) {
    let mut reader = BufReader::new(stream);
    while let Ok(body) = frame::receive_body(&mut reader, frame::MAX_SIZE).await {
        match View::parse(&body).ok().and_then(unpack) {
            Some((tag, data)) => bus.fire(tag, || Map::without(data, &["_stamp"])),
            None => tracing::warn!("what came on master_event_pull.ipc is not an event"),
        }
    }
}
