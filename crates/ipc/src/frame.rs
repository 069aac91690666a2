//! A frame is a length in four bytes, most significant first, and then one message as MessagePack.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// The largest frame that is read, in bytes: a message from a minion, and room for what goes with it.
pub const MAX_SIZE: usize = 2 * natron_wire::MAX_MESSAGE;

/// Adds a message's frame to a buffer.
pub fn append(buffer: &mut Vec<u8>, message: &impl Serialize) {
    let start = buffer.len();
    buffer.extend([0; 4]);
    rmp_serde::encode::write_named(buffer, message).expect("our messages can be written to memory");
    // One that is too large to count is refused by its reader.
    let size = u32::try_from(buffer.len() - start - 4).unwrap_or(u32::MAX);
    buffer[start..start + 4].copy_from_slice(&size.to_be_bytes());
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut buffer = Vec::new();
    append(&mut buffer, message);
    buffer
}

/// The decoder's own message is left out, as it may quote a password.
fn decode<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    rmp_serde::from_slice(body).map_err(|_| io::Error::new(ErrorKind::InvalidData, "a message is not understood"))
}

fn body_size(header: [u8; 4], limit: usize) -> io::Result<u64> {
    let size = u32::from_be_bytes(header);
    if size as usize > limit {
        return Err(io::Error::new(ErrorKind::FileTooLarge, format!("a message is past the limit of {limit} bytes")));
    }
    Ok(size.into())
}

fn check_whole(body: &[u8], size: u64) -> io::Result<()> {
    if body.len() as u64 == size { Ok(()) } else { Err(ErrorKind::UnexpectedEof.into()) }
}

pub fn write(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&encode(message))
}

/// A whole frame that holds no such message is an error of [`ErrorKind::InvalidData`].
pub fn read<T: DeserializeOwned>(stream: impl Read) -> io::Result<T> {
    read_within(stream, MAX_SIZE)
}

/// As [`read`], with a limit in bytes.
pub fn read_within<T: DeserializeOwned>(mut stream: impl Read, limit: usize) -> io::Result<T> {
    let mut header = [0; 4];
    stream.read_exact(&mut header)?;
    let size = body_size(header, limit)?;
    let mut body = Vec::new();
    stream.take(size).read_to_end(&mut body)?;
    check_whole(&body, size)?;
    decode(&body)
}

pub async fn send(stream: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&encode(message)).await
}

/// As [`read`], with a limit in bytes.
pub async fn receive<T: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin), limit: usize) -> io::Result<T> {
    decode(&receive_body(stream, limit).await?)
}

/// Memory grows with the bytes that arrive, not with the size that the frame claims.
pub async fn receive_body(stream: &mut (impl AsyncRead + Unpin), limit: usize) -> io::Result<Vec<u8>> {
    let mut header = [0; 4];
    stream.read_exact(&mut header).await?;
    let size = body_size(header, limit)?;
    let mut body = Vec::new();
    stream.take(size).read_to_end(&mut body).await?;
    check_whole(&body, size)?;
    Ok(body)
}

/// Binds or connects by a path that is short enough for a socket, however deep its directory is.
pub fn at_socket<T>(directory: &Path, name: &str, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    if directory.as_os_str().len() + name.len() < 100 {
        return open(directory.join(name));
    }
    let directory = File::open(directory)?;
    open(format!("/proc/self/fd/{}/{name}", directory.as_raw_fd()).into())
}

#[cfg(test)]
mod tests {
    use natron_data::{Kind, error, packed};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::Event;
    use crate::master::Message;

    fn event() -> Event {
        Event { tag: "app/deployed".to_owned(), data: packed! { "版本" => [1, 2] } }
    }

    #[test]
    fn errors_and_packed_data_arrive_whole() {
        let refusal = error!("no").with_kind(Kind::Forbidden).hint("ask");
        let mut bytes = encode(&Message::Reply(Err(refusal.clone())));
        append(&mut bytes, &Message::Event(event()));
        let mut stream = &bytes[..];
        assert!(matches!(read(&mut stream), Ok(Message::Reply(Err(arrived))) if arrived == refusal));
        assert!(matches!(read(&mut stream), Ok(Message::Event(arrived)) if arrived == event()));
        assert!(stream.is_empty());
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_cut_frame_is_refused_and_a_damaged_one_gives_no_panic(at: prop::sample::Index, byte: u8) {
            let mut bytes = encode(&Message::Event(event()));
            let at = at.index(bytes.len());
            prop_assert!(read::<Message>(&bytes[..at]).is_err());
            bytes[at] = byte;
            if let Ok(Message::Event(arrived)) = read(&bytes[..]) {
                _ = arrived.data.view().value();
            }
        }
    }
}
