//! `salt-api`: the routes and bodies of Salt's `rest_cherrypy`, with a thread for each connection.
//!
//! It decides nothing about permissions, and runs nothing itself. Each request opens a connection to the master and
//! signs in on it as its user, so the master allows or refuses all that follows.

mod body;
mod clients;
mod hook;
mod http;
mod routes;
mod settings;

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Result, error};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::http::{Request, Response};
use crate::routes::{Exchange, Reply};
use crate::settings::Settings;

const MAX_CONNECTIONS: usize = 1000;
/// How long a request may take to arrive, and a client to take a part of the response.
const PATIENCE: Duration = Duration::from_secs(30);
/// Bodies recurse up to their stated limits. Only the pages that are touched cost memory.
const STACK_SIZE: usize = 32 << 20;

/// A server that has its port and its key, so that it may now give up root.
pub struct Server {
    listener: TcpListener,
    shared: Arc<Shared>,
}

struct Shared {
    /// Values cannot move between threads, so each unpacks its own.
    opts: Packed,
    tls: Option<Arc<ServerConfig>>,
}

impl Server {
    pub fn bind(config: &MasterConfig) -> Result<Self> {
        let settings = Settings::read(config)?;
        settings.check_unsupported()?;
        let (tls, place) = (settings.tls()?, (settings.host.as_str(), settings.port));
        let listener =
            TcpListener::bind(place).map_err(|cause| error!("cannot listen on {}:{}: {cause}", place.0, place.1))?;
        Ok(Self { listener, shared: Arc::new(Shared { opts: Packed::from_value(&config.opts.clone().into())?, tls }) })
    }

    pub fn run(self) -> ! {
        loop {
            let started = self.listener.accept().and_then(|(socket, _)| {
                let shared = self.shared.clone();
                if Arc::strong_count(&shared) > MAX_CONNECTIONS + 1 {
                    return Err(io::Error::other(format!("there are {MAX_CONNECTIONS} already")));
                }
                thread::Builder::new().stack_size(STACK_SIZE).spawn(move || shared.serve(&socket))
            });
            if let Err(cause) = started {
                log::warn!("a connection is refused: {cause}");
                thread::sleep(Duration::from_millis(10));
            }
        }
    }
}

/// A socket whose reads all end by one time, however slowly the bytes come.
struct Timed<'a> {
    socket: &'a TcpStream,
    until: Instant,
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A timeout of zero is an error, which is what is wanted.
        self.socket.set_read_timeout(Some(self.until.saturating_duration_since(Instant::now())))?;
        self.socket.read(buffer)
    }
}

impl Write for Timed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Shared {
    fn serve(&self, socket: &TcpStream) {
        let timed = |limit| Timed { socket, until: Instant::now() + limit };
        let served = socket.set_write_timeout(Some(PATIENCE)).and(socket.set_nodelay(true)).and_then(|()| match &self
            .tls
        {
            Some(tls) => {
                let mut stream =
                    StreamOwned::new(ServerConnection::new(tls.clone()).map_err(io::Error::other)?, timed(PATIENCE));
                self.answer(&mut stream, socket)?;
                stream.conn.send_close_notify();
                stream.flush()
            }
            None => self.answer(&mut timed(PATIENCE), socket),
        });
        served.unwrap_or_else(|cause| log::debug!("a connection ended early: {cause}"));
        // Closing with some of a refused body unread would take the response with it.
        _ = socket.shutdown(Shutdown::Write);
        _ = io::copy(&mut timed(Duration::from_secs(2)), &mut io::sink());
    }

    fn answer(&self, stream: &mut (impl Read + Write), socket: &TcpStream) -> io::Result<()> {
        let config = MasterConfig::from_opts(self.opts.view().dict()).map_err(io::Error::other)?;
        let settings = Settings::read(&config).map_err(io::Error::other)?;
        let request = match Request::read(stream, settings.max_request_body_size) {
            Ok(request) => request,
            Err(refusal) => return Response::from(refusal).write(stream),
        };
        let peer = socket.peer_addr()?.ip().to_canonical();
        match (Exchange { config: &config, settings: &settings, request: &request, peer }).answer() {
            Reply::Whole(response) => {
                log::info!("{peer} {} {:?} {}", request.method, request.path.join("/"), response.status);
                response.write(stream)
            }
            Reply::Events(master) => routes::relay_events(*master, stream, socket),
        }
    }
}
