//! Where `log_file` sends the log: a file, or a syslog daemon.

use std::fmt;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use natron_data::{Result, bail, error};
use tracing::Level;

use crate::stream;

const SYSLOG_PORT: u16 = 514;
const TIMEOUT: Duration = Duration::from_secs(1);
/// How long a syslog daemon that timed out is left alone, so that it cannot slow every line.
const PAUSE: Duration = Duration::from_secs(30);
const USER_FACILITY: u8 = 1;
/// By their numbers. Four of those have no name.
const FACILITIES: [&str; 24] = [
    "KERN", "USER", "MAIL", "DAEMON", "AUTH", "SYSLOG", "LPR", "NEWS", "UUCP", "CRON", "AUTHPRIV", "FTP", "-", "-",
    "-", "-", "LOCAL0", "LOCAL1", "LOCAL2", "LOCAL3", "LOCAL4", "LOCAL5", "LOCAL6", "LOCAL7",
];

pub(super) struct Destination {
    transport: Transport,
    /// A path, or a host and a port.
    address: String,
    facility: u8,
    paused_until: Mutex<Option<Instant>>,
}

#[derive(Clone, Copy)]
enum Transport {
    File,
    Unix,
    Udp,
    Tcp,
}

impl Destination {
    /// A path, `file:///dev/log`, `udp://HOST:PORT` or `tcp://HOST:PORT`. The last three may end in `/LOG_DAEMON` or another facility.
    pub fn parse(option: &str) -> Result<Self> {
        let new = |transport, address, facility| Self { transport, address, facility, paused_until: Mutex::new(None) };
        let Some((scheme, rest)) = option.split_once("://") else {
            return Ok(new(Transport::File, option.to_owned(), USER_FACILITY));
        };
        let (address, facility) = match rest.rsplit_once("/LOG_") {
            Some((address, name)) => {
                let number = FACILITIES.iter().zip(0..).find(|(own, _)| own.eq_ignore_ascii_case(name));
                (address, number.ok_or_else(|| error!("`log_file` names LOG_{name}, which is no syslog facility"))?.1)
            }
            None => (rest.trim_end_matches('/'), USER_FACILITY),
        };
        let has_port = address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let with_port = if has_port { address.to_owned() } else { format!("{address}:{SYSLOG_PORT}") };
        Ok(match scheme {
            "file" => new(Transport::Unix, address.to_owned(), facility),
            "udp" => new(Transport::Udp, with_port, facility),
            "tcp" => new(Transport::Tcp, with_port, facility),
            _ => bail!("`log_file` must be a path, or begin with file://, udp:// or tcp://"),
        })
    }

    /// Nothing is kept open: most runs log nothing, and a daemon must follow a file that is rotated.
    pub fn send(&self, level: Level, text: &str) -> io::Result<()> {
        let paused_until = || self.paused_until.lock().unwrap_or_else(PoisonError::into_inner);
        if paused_until().is_some_and(|until| Instant::now() < until) {
            return Ok(());
        }
        let severity = match level {
            Level::ERROR => 3,
            Level::WARN => 4,
            Level::INFO => 6,
            Level::DEBUG | Level::TRACE => 7,
        };
        let record = || format!("<{}>{text}\0", self.facility * 8 + severity);
        let sent = match self.transport {
            Transport::File => self.append(text),
            Transport::Unix => self.send_locally(record().as_bytes()),
            Transport::Udp => self.send_datagram(record().as_bytes()),
            Transport::Tcp => self.send_stream(record().as_bytes()),
        };
        if sent.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::WouldBlock)) {
            *paused_until() = Some(Instant::now() + PAUSE);
        }
        sent
    }

    fn append(&self, text: &str) -> io::Result<()> {
        Path::new(&self.address).parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = OpenOptions::new().append(true).create(true).mode(0o640).open(&self.address)?;
        stream::write(&file, &format!("{text}\n"))
    }

    /// Some daemons listen for datagrams, and some for streams.
    fn send_locally(&self, record: &[u8]) -> io::Result<()> {
        let socket = UnixDatagram::unbound()?;
        socket.set_write_timeout(Some(TIMEOUT))?;
        match socket.send_to(record, &self.address) {
            Err(error) if error.raw_os_error() == Some(nix::libc::EPROTOTYPE) => {
                let mut connection = UnixStream::connect(&self.address)?;
                connection.set_write_timeout(Some(TIMEOUT))?;
                connection.write_all(record)
            }
            sent => sent.map(drop),
        }
    }

    fn resolve(&self) -> io::Result<SocketAddr> {
        self.address.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn send_datagram(&self, record: &[u8]) -> io::Result<()> {
        let address = self.resolve()?;
        UdpSocket::bind(if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?.send_to(record, address).map(drop)
    }

    fn send_stream(&self, record: &[u8]) -> io::Result<()> {
        let mut connection = TcpStream::connect_timeout(&self.resolve()?, TIMEOUT)?;
        connection.set_write_timeout(Some(TIMEOUT))?;
        connection.write_all(record)
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}
