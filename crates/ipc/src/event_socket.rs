//! Both ends of the two sockets on which Salt 3008's tools read a daemon's events and fire them.
//!
//! An event is its tag, a blank line and its packed data, as the `body` of a packed map. On the way in, each map comes
//! after its length. On the way out there is none.

use std::io::{self, BufRead, ErrorKind, Write};
use std::os::unix::net::UnixStream as BlockingStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use natron_api::events::Listener;
use natron_data::msgpack::{Binary, Packed, View};
use natron_data::{Result, error, fields, packed};
use serde::Deserialize;
use serde_bytes::ByteBuf;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use crate::frame;
use crate::master::{Event, Message};
use crate::outbox::Outbox;

pub const MASTER_PUB: &str = "master_event_pub.ipc";
pub const MASTER_PULL: &str = "master_event_pull.ipc";

const SEPARATOR: &[u8] = b"\n\n";
/// How often a subscriber looks for a daemon that is not running.
const RETRY: Duration = Duration::from_millis(100);
/// How long a daemon has to take an event.
const TIMEOUT: Duration = Duration::from_secs(30);

fn pack(event: &Event) -> Packed {
    let body = [event.tag.as_bytes(), SEPARATOR, event.data.bytes()].concat();
    packed! { "head" => fields! {}.finish(), "body" => Binary(&body) }
}

fn split(body: &[u8]) -> Option<(&str, View<'_>)> {
    let end = body.windows(SEPARATOR.len()).position(|bytes| bytes == SEPARATOR)?;
    Some((str::from_utf8(&body[..end]).ok()?, View::parse(&body[end + SEPARATOR.len()..]).ok()?))
}

/// Writes an outbox's events to a subscriber, until either is closed.
pub async fn send_events(outbox: &Outbox, mut stream: UnixStream) {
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

pub async fn receive_events(stream: UnixStream, fire: impl Fn(&str, View<'_>)) {
    let mut reader = BufReader::new(stream);
    while let Ok(body) = frame::receive_body(&mut reader, frame::MAX_SIZE).await {
        match View::parse(&body).ok().and_then(|frame| split(frame.field("body").as_bytes()?)) {
            Some((tag, data)) => fire(tag, data),
            None => tracing::warn!("what came on the socket for firing events is not an event"),
        }
    }
}

/// `None` if no daemon listens there.
fn connect(sock_dir: &Path, name: &str) -> Result<Option<BlockingStream>> {
    match frame::at_socket(sock_dir, name, BlockingStream::connect) {
        Ok(stream) => Ok(Some(stream)),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
        Err(cause) => Err(error!("cannot reach the event bus at {}: {cause}", sock_dir.join(name).display())),
    }
}

/// Says whether a daemon was there to take it.
pub fn fire(sock_dir: &Path, name: &str, event: &Event) -> Result<bool> {
    let packed = pack(event);
    let size = u32::try_from(packed.bytes().len()).ok().filter(|size| *size as usize <= frame::MAX_SIZE);
    let size = size.ok_or_else(|| error!("the event is past the limit of {} MiB", frame::MAX_SIZE >> 20))?;
    let Some(mut stream) = connect(sock_dir, name)? else { return Ok(false) };
    let framed = [&size.to_be_bytes(), packed.bytes()].concat();
    let sent = stream.set_write_timeout(Some(TIMEOUT)).and_then(|()| stream.write_all(&framed));
    sent.map(|()| true).map_err(|cause| error!("cannot fire the event: {cause}"))
}

/// Hears a daemon's events. It waits for one that is not running, so it outlasts a restart.
pub struct Subscriber {
    sock_dir: PathBuf,
    name: String,
    stream: Option<io::BufReader<BlockingStream>>,
}

#[derive(Deserialize)]
struct Framed {
    body: ByteBuf,
}

impl Subscriber {
    pub fn new(sock_dir: PathBuf, name: String) -> Result<Self> {
        let stream = connect(&sock_dir, &name)?.map(io::BufReader::new);
        Ok(Self { sock_dir, name, stream })
    }

    /// `None` if nothing begins in time. An event that has begun is read to its end.
    fn read(stream: &mut io::BufReader<BlockingStream>, wait: Option<Duration>) -> io::Result<Option<ByteBuf>> {
        // The system takes a timeout of zero for none.
        stream.get_ref().set_read_timeout(wait.map(|wait| wait.max(Duration::from_micros(1))))?;
        match stream.fill_buf() {
            Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => return Ok(None),
            filled => filled?,
        };
        stream.get_ref().set_read_timeout(None)?;
        rmp_serde::from_read(stream).map(|Framed { body }| Some(body)).map_err(io::Error::other)
    }
}

impl Listener for Subscriber {
    fn next_event(&mut self, until: Option<Instant>) -> Result<Option<(String, Packed)>> {
        loop {
            let wait = until.map(|until| until.saturating_duration_since(Instant::now()));
            match self.stream.as_mut().map(|stream| Self::read(stream, wait)) {
                Some(Ok(body)) => {
                    if let Some((tag, data)) = body.as_ref().and_then(|body| split(body)) {
                        return Ok(Some((tag.to_owned(), data.to_packed())));
                    }
                }
                Some(Err(_)) | None => {
                    std::thread::sleep(wait.map_or(RETRY, |wait| wait.min(RETRY)));
                    self.stream = connect(&self.sock_dir, &self.name)?.map(io::BufReader::new);
                }
            }
            if until.is_some_and(|until| until <= Instant::now()) {
                return Ok(None);
            }
        }
    }
}
