//! The two sockets on which Salt 3008's tools read events and fire them.
//!
//! An event is its tag, a blank line and its packed data, as the `body` of a packed map. On the way in, each map comes
//! after its length. On the way out there is none.

use std::rc::Rc;

use natron_data::msgpack::{Binary, Map, Packed, View};
use natron_data::{Result, fields, packed};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::Master;
use super::outbox::Outbox;
use crate::local::receive_frame;

const SEPARATOR: &[u8] = b"\n\n";

fn frame(event: View<'_>) -> Packed {
    let body =
        [event.text("event").unwrap_or_default().as_bytes(), SEPARATOR, event.field("data").packed_bytes()].concat();
    packed! { "head" => fields! {}.finish(), "body" => Binary(&body) }
}

fn unframe(frame: View<'_>) -> Option<(&str, View<'_>)> {
    let body = frame.field("body").as_bytes()?;
    let end = body.windows(SEPARATOR.len()).position(|bytes| bytes == SEPARATOR)?;
    Some((str::from_utf8(&body[..end]).ok()?, View::parse(&body[end + SEPARATOR.len()..]).ok()?))
}

impl Master {
    /// They carry every job's results and check nothing, so they are for root and the master's user alone.
    pub(super) fn serve_events(&'static self) -> Result<()> {
        self.serve_socket("master_event_pub.ipc", false, move |stream, _| self.send_events(stream))?;
        self.serve_socket("master_event_pull.ipc", false, move |stream, _| self.receive_events(stream))
    }

    async fn send_events(&self, mut stream: UnixStream) {
        let (outbox, (mut reader, mut writer)) = (Rc::new(Outbox::default()), stream.split());
        self.bus.listen(&outbox);
        let write = async {
            while let Some(events) = outbox.take().await {
                let bytes = Vec::from_iter(events.into_iter().flat_map(|event| frame(event.view()).into_bytes()));
                if writer.write_all(&bytes).await.is_err() {
                    break;
                }
            }
        };
        let mut nowhere = tokio::io::sink();
        tokio::select! { () = write => {}, _ = tokio::io::copy(&mut reader, &mut nowhere) => {} }
        outbox.close();
    }

    async fn receive_events(&'static self, stream: UnixStream) {
        let mut reader = BufReader::new(stream);
        while let Ok(frame) = receive_frame(&mut reader).await {
            match unframe(frame.view()) {
                Some((tag, data)) => self.fire(tag, || Map::without(data, &["_stamp"])),
                None => tracing::warn!("what came on master_event_pull.ipc is not an event"),
            }
        }
    }
}
