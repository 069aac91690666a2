//! Requests to a daemon's own HTTP socket, such as Docker's.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use natron_data::{Kind, Result, bail, error};

use crate::{Command, Host};

#[derive(Default)]
pub struct ApiRequest<'a> {
    /// Any but `GET` may change the machine.
    pub method: &'a str,
    /// The path and query, already quoted.
    pub path: &'a str,
    pub headers: &'a [(&'a str, &'a str)],
    pub body: &'a [u8],
    /// A file to send in place of `body`. It is never held in memory.
    pub file: Option<&'a Path>,
    /// How long the daemon may be silent. By default, for ever.
    pub timeout: Option<Duration>,
}

impl Host {
    /// Gives the answer's status and body. `address` is a socket's path, or `HOST:PORT`. A preview refuses a request that
    /// may change something, and a daemon that is not there is an error of [`Kind::Missing`].
    pub fn call_api(&self, address: &str, request: &ApiRequest<'_>) -> Result<(u16, Vec<u8>)> {
        let is_change = request.method != "GET";
        if is_change {
            if self.is_preview() {
                bail!("a preview cannot ask {address} to change anything");
            }
            self.apply_labels();
            self.note_action();
            self.pass_barrier();
            self.forget();
        }
        if let Some(fake) = &self.fake {
            let call = Command::new("(http)").args([request.method, request.path]).stdin(request.body);
            let output = fake.run(&call, None, is_change);
            return Ok((if output.code == 0 { 200 } else { output.code as u16 }, output.stdout));
        }
        let (length, mut body): (u64, Box<dyn Read>) = match request.file {
            Some(file) => (self.require(file)?.size, self.open(file)?),
            None => (request.body.len() as u64, Box::new(request.body)),
        };
        // In HTTP/1.0, an answer has no chunks, and ends when the connection does.
        let mut head = format!("{} {} HTTP/1.0\r\nHost: localhost\r\n", request.method, request.path);
        request.headers.iter().for_each(|(name, value)| head.extend([name, ": ", value, "\r\n"]));
        head += &format!("Content-Length: {length}\r\n\r\n");
        let mut message = head.as_bytes().chain(&mut body);
        let unreachable = |cause| error!("cannot connect to {address}").caused_by(&cause).with_kind(Kind::Missing);
        let answer = if address.starts_with('/') {
            let stream = UnixStream::connect(address).map_err(unreachable)?;
            stream.set_read_timeout(request.timeout).and_then(|()| exchange(stream, &mut message))
        } else {
            let stream = TcpStream::connect(address).map_err(unreachable)?;
            stream.set_read_timeout(request.timeout).and_then(|()| exchange(stream, &mut message))
        };
        let answer = answer.map_err(|cause| match cause.kind() {
            io::ErrorKind::WouldBlock => error!("{address} did not answer in time"),
            _ => error!("{address} did not answer").caused_by(&cause),
        })?;
        split(answer).ok_or_else(|| error!("{address} did not answer in HTTP"))
    }
}

fn exchange(mut stream: impl Read + Write, message: &mut dyn Read) -> io::Result<Vec<u8>> {
    // A daemon that refuses a request says why without reading it all.
    let (sent, mut answer) = (io::copy(message, &mut stream), Vec::new());
    if let Some(cause) = sent.err().filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe) {
        return Err(cause);
    }
    match stream.read_to_end(&mut answer) {
        Err(cause) if cause.kind() != io::ErrorKind::ConnectionReset || answer.is_empty() => Err(cause),
        _ => Ok(answer),
    }
}

fn split(mut answer: Vec<u8>) -> Option<(u16, Vec<u8>)> {
    let status = str::from_utf8(answer.strip_prefix(b"HTTP/1.")?.get(2..5)?).ok()?.parse().ok()?;
    let head = answer.windows(4).position(|bytes| bytes == b"\r\n\r\n")?;
    Some((status, answer.split_off(head + 4)))
}
