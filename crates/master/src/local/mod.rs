//! How programs on the master's machine talk to it: frames on a Unix socket, each a length and a packed map.
//!
//! A request names what it wants under `do`, and is answered by `ok` or `error`. Between answers come the `progress`
//! of the jobs that the caller follows, and each `event` if it listens.

mod client;
mod gather;
mod order;
mod rollout;
mod sign_in;
mod worker;

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

pub use client::{Client, Presence};
use natron_data::msgpack::{Packed, View};
use natron_data::{Result, error, packed};
pub use order::{Order, Published};
pub use rollout::{BATCH, News, Omission, Pace, Rollout, batch_width, retcode};
pub use sign_in::Password;
use tokio::io::{AsyncRead, AsyncReadExt};
pub use worker::serve_tasks;

pub(crate) const SOCKET: &str = "natron.sock";

/// The version of these messages. The two ends differ when the program is upgraded and the master not restarted.
pub(crate) const VERSION: i64 = 1;

pub(crate) const MAX_FRAME: usize = 2 * natron_wire::MAX_MESSAGE;

/// Binds or connects by a path that is short enough for a socket, however deep `sock_dir` is.
pub fn at_socket<T>(folder: &Path, name: &str, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    if folder.as_os_str().len() + name.len() < 100 {
        return open(folder.join(name));
    }
    let folder = File::open(folder)?;
    open(format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()).into())
}

fn at_own_socket<T>(sock_dir: &Path, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    at_socket(sock_dir, SOCKET, open)
}

pub(crate) fn add_frame(out: &mut Vec<u8>, message: &Packed) {
    out.extend((message.bytes().len() as u32).to_be_bytes());
    out.extend(message.bytes());
}

pub(crate) fn frame(message: &Packed) -> Vec<u8> {
    let mut out = Vec::with_capacity(message.bytes().len() + 4);
    add_frame(&mut out, message);
    out
}

fn size(header: [u8; 4], limit: usize) -> io::Result<u64> {
    let size = u32::from_be_bytes(header);
    let refusal = || io::Error::new(ErrorKind::InvalidData, format!("a message is past the limit of {limit} bytes"));
    if size as usize <= limit { Ok(size.into()) } else { Err(refusal()) }
}

fn whole(body: Vec<u8>, size: u64) -> io::Result<Packed> {
    if body.len() as u64 != size {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Packed::parse(body).map_err(|problem| io::Error::new(ErrorKind::InvalidData, problem.to_string()))
}

fn read_frame(stream: &mut impl Read) -> io::Result<Packed> {
    let (mut header, mut body) = ([0; 4], Vec::new());
    stream.read_exact(&mut header)?;
    let size = size(header, MAX_FRAME)?;
    stream.take(size).read_to_end(&mut body)?;
    whole(body, size)
}

pub(crate) async fn receive_frame(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Packed> {
    receive_within(stream, MAX_FRAME).await
}

pub(crate) async fn receive_within(stream: &mut (impl AsyncRead + Unpin), limit: usize) -> io::Result<Packed> {
    let (mut header, mut body) = ([0; 4], Vec::new());
    stream.read_exact(&mut header).await?;
    let size = size(header, limit)?;
    stream.take(size).read_to_end(&mut body).await?;
    whole(body, size)
}

pub(crate) fn answer(outcome: Result<Packed>) -> Packed {
    outcome.map_or_else(|problem| packed! { "error" => problem.to_string() }, |value| packed! { "ok" => value })
}

/// The outcome in an answer, if the message is one.
pub(crate) fn outcome(message: View<'_>) -> Option<Result<Packed>> {
    let failure = || Some(Err(error!("{}", message.text("error")?)));
    message.get("ok").map(|value| Ok(value.to_packed())).or_else(failure)
}
