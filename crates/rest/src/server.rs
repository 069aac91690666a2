//! Accepts connections and reads their requests, within the limits. One thread serves every socket. A request's route
//! runs on a thread of a pool, because it waits for the master.

use std::convert::Infallible;
use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited, StreamBody};
use hyper::body::{Body as _, Bytes, Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Result, dict, error};
use natron_ipc::Client;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;

use crate::http::{Refused, Request, Response, refuse};
use crate::pages::{Feed, Pages, Served};
use crate::routes::{self, Exchange, Reply};
use crate::settings::Settings;
use crate::stats::Stats;
use crate::websocket;

const MAX_CONNECTIONS: usize = 1000;
/// For the request line and the headers together.
const MAX_HEAD: usize = 64 << 10;
/// For each of: the TLS handshake, the next request's headers, its body, and a client taking a part of the response.
const TIMEOUT: Duration = Duration::from_secs(30);
/// How long a closing connection is still read from.
const LINGER: Duration = Duration::from_secs(2);
/// How many events may wait here for a slow reader. The master holds the rest, up to its own limit.
const EVENT_BACKLOG: usize = 16;
/// Bodies recurse up to their stated limits. Only the pages that are touched cost memory.
const STACK_SIZE: usize = 32 << 20;

type AnyError = Box<dyn Error + Send + Sync>;
type Body = BoxBody<Bytes, Infallible>;

/// A server that has its port and its key, so that it may now give up root.
pub struct Server {
    listener: std::net::TcpListener,
    shared: Arc<Shared>,
}

struct Shared {
    /// Values cannot move between threads, so each request unpacks its own.
    opts: Packed,
    max_body: usize,
    tls: Option<TlsAcceptor>,
    cors_origin: Vec<String>,
    stats: Stats,
    pages: Box<dyn Pages>,
    is_only_for_pages: bool,
}

/// Each thread that works for a connection holds this, so it counts towards the limit even after its client has left.
struct Connection {
    shared: Arc<Shared>,
    peer: IpAddr,
    /// The listener for the WebSocket that this has agreed to become.
    upgrade: Mutex<Option<Client>>,
    _permit: OwnedSemaphorePermit,
}

impl Server {
    /// The API, with some pages beside it.
    pub fn bind(config: &MasterConfig, pages: impl Pages + 'static) -> Result<Self> {
        Self::new(config, Box::new(pages), false)
    }

    /// Only the pages, and only for this machine. With the port 0, the system picks one.
    pub fn on_loopback(config: &MasterConfig, port: u16, pages: impl Pages + 'static) -> Result<Self> {
        let opts = config.opts.shallow_copy();
        opts.insert("rest_cherrypy", dict! { "host" => "127.0.0.1", "port" => u32::from(port), "disable_ssl" => true });
        Self::new(&MasterConfig::from_opts(opts)?, Box::new(pages), true)
    }

    pub fn address(&self) -> Result<SocketAddr> {
        self.listener.local_addr().map_err(|cause| error!("cannot tell which port is listened on: {cause}"))
    }

    fn new(config: &MasterConfig, pages: Box<dyn Pages>, is_only_for_pages: bool) -> Result<Self> {
        let settings = Settings::read(config)?;
        settings.check_unsupported()?;
        let shared = Shared {
            opts: Packed::from_value(&config.opts.clone().into())?,
            max_body: settings.max_request_body_size,
            tls: settings.tls()?.map(TlsAcceptor::from),
            cors_origin: settings.cors_origin.clone(),
            stats: Stats::new(),
            pages,
            is_only_for_pages,
        };
        let listener = std::net::TcpListener::bind((settings.host.as_str(), settings.port))
            .map_err(|cause| error!("cannot listen on {}:{}: {cause}", settings.host, settings.port))?;
        Ok(Self { listener, shared: Arc::new(shared) })
    }

    /// Serves until the process is ended.
    pub fn run(self) -> Result<Infallible> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(MAX_CONNECTIONS)
            .thread_stack_size(STACK_SIZE)
            .build();
        runtime.and_then(|runtime| runtime.block_on(self.accept_all())).map_err(|cause| error!("cannot start: {cause}"))
    }

    async fn accept_all(self) -> std::io::Result<Infallible> {
        self.listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(self.listener)?;
        let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            let (socket, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(cause) => {
                    tracing::warn!("cannot take a connection: {cause}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let Ok(permit) = permits.clone().try_acquire_owned() else {
                tracing::warn!("a connection is refused: there are {MAX_CONNECTIONS} already");
                tokio::time::sleep(Duration::from_millis(10)).await;
                continue;
            };
            let connection = Connection {
                shared: self.shared.clone(),
                peer: peer.ip().to_canonical(),
                upgrade: Mutex::default(),
                _permit: permit,
            };
            tokio::spawn(Arc::new(connection).serve(socket));
        }
    }
}

impl Connection {
    async fn serve(self: Arc<Self>, mut socket: TcpStream) {
        if let Err(cause) = self.serve_socket(&mut socket).await {
            tracing::debug!("the connection from {} ended early: {cause}", self.peer);
        }
        // Closing with some of a refused body unread would take the response with it.
        _ = socket.shutdown().await;
        _ = timeout(LINGER, tokio::io::copy(&mut socket, &mut tokio::io::sink())).await;
    }

    async fn serve_socket(self: &Arc<Self>, socket: &mut TcpStream) -> Result<(), AnyError> {
        socket.set_nodelay(true)?;
        let mut socket = TimeoutWriter::new(socket);
        socket.set_timeout(Some(TIMEOUT));
        let socket = Box::pin(socket);
        match &self.shared.tls {
            Some(tls) => {
                let stream = timeout(TIMEOUT, tls.accept(socket)).await??;
                self.serve_http(stream).await
            }
            None => self.serve_http(socket).await,
        }
    }

    async fn serve_http(self: &Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin) -> Result<(), AnyError> {
        let connection = self.clone();
        let service = service_fn(move |request| connection.clone().respond(request));
        let parts = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(TIMEOUT)
            .max_buf_size(MAX_HEAD)
            .title_case_headers(true)
            .serve_connection(TokioIo::new(stream), service)
            .without_shutdown()
            .await?;
        let mut stream = parts.io.into_inner();
        if let Some(master) = self.upgrade.lock().ok().and_then(|mut master| master.take()) {
            let events = self.clone().relay(master, |_, json| format!("data: {json}\n\n"));
            websocket::serve(&mut stream, parts.read_buf.into(), events).await?;
        }
        Ok(stream.shutdown().await?)
    }

    async fn respond(self: Arc<Self>, request: hyper::Request<Incoming>) -> hyper::http::Result<hyper::Response<Body>> {
        let (head, body) = request.into_parts();
        let counted = self.shared.stats.begin();
        let reply = match read_body(body, self.shared.max_body).await {
            Ok(body) => {
                counted.read(&body);
                let request = Request::new(&head, body);
                let connection = self.clone();
                let routed = spawn_blocking(move || connection.route(&request)).await;
                routed.unwrap_or_else(|_| refuse(500, "salt-api stopped this request on a bug of its own"))
            }
            Err(refusal) => Err(refusal),
        };
        let is_page = matches!(reply, Ok(Reply::Page(_)));
        let stream = || Response::new(200, "text/event-stream;charset=utf-8", Vec::new());
        let (response, events) = match reply {
            Ok(Reply::Whole(response) | Reply::Page(Served::Whole(response))) => (response, None),
            Ok(Reply::Events(master)) => {
                let word = |tag: &str, json: &str| format!("tag: {}\ndata: {json}\n\n", tag.replace(['\r', '\n'], " "));
                (stream(), Some(self.clone().relay(*master, word)))
            }
            Ok(Reply::Page(Served::Feed(feed))) => (stream(), Some(self.clone().feed(feed))),
            Ok(Reply::WebSocket(master, response)) => {
                _ = self.upgrade.lock().map(|mut upgrade| upgrade.replace(*master));
                (response, None)
            }
            Err(refusal) => (refusal.into(), None),
        };
        counted.wrote(&response.body);
        drop(counted);
        // What follows `/ws/` is a token.
        let path = head.uri.path();
        let path = path.find("/ws/").map_or(path, |place| &path[..place + "/ws/".len()]);
        tracing::info!("{} {} {path:?} {}", self.peer, head.method, response.status);

        // Pages of any origin may call with a token of their own, but only those of `cors_origin` with the user's cookie.
        let is_listed = |origin: &&str| *origin != "*" && self.shared.cors_origin.iter().any(|own| own == origin);
        let origin = head.headers.get("Origin").and_then(|origin| origin.to_str().ok()).filter(is_listed);
        let mut builder = hyper::Response::builder().status(response.status);
        if response.headers.iter().all(|(name, _)| *name != "Cache-Control") {
            builder = builder.header("Cache-Control", "no-store");
        }
        if !is_page {
            builder = builder.header("Access-Control-Allow-Origin", origin.unwrap_or("*"));
        }
        if origin.is_some() && !is_page {
            builder = builder.header("Access-Control-Allow-Credentials", "true").header("Vary", "Origin");
        }
        for (name, value) in response.headers {
            builder = builder.header(name, value);
        }
        builder.body(match events {
            Some(events) => server_sent(events),
            None => Full::from(response.body).boxed(),
        })
    }

    fn route(&self, request: &Request) -> Result<Reply, Refused> {
        let config = MasterConfig::from_opts(self.shared.opts.view().dict())?;
        let settings = Settings::read(&config)?;
        let (stats, pages, is_only_for_pages) =
            (&self.shared.stats, &*self.shared.pages, self.shared.is_only_for_pages);
        Exchange { config: &config, settings: &settings, request, peer: self.peer, stats, pages, is_only_for_pages }
            .answer()
    }

    fn relay(self: Arc<Self>, master: Client, word: fn(&str, &str) -> String) -> mpsc::Receiver<String> {
        let (sender, receiver) = mpsc::channel(EVENT_BACKLOG);
        spawn_blocking(move || {
            let _connection = self;
            routes::relay_events(master, &sender, word);
        });
        receiver
    }

    fn feed(self: Arc<Self>, feed: Feed) -> mpsc::Receiver<String> {
        let (sender, receiver) = mpsc::channel(EVENT_BACKLOG);
        spawn_blocking(move || {
            if let Ok(config) = MasterConfig::from_opts(self.shared.opts.view().dict()) {
                feed(&config, &|event| sender.blocking_send(format!("data: {event}\n\n")).is_ok());
            }
        });
        receiver
    }
}

fn server_sent(mut events: mpsc::Receiver<String>) -> Body {
    let mut opening = Some("retry: 400\n".to_owned());
    let frames = futures_util::stream::poll_fn(move |context| {
        let text = opening.take().map_or_else(|| events.poll_recv(context), |text| Some(text).into());
        text.map(|text| text.map(|text| Ok(Frame::data(Bytes::from(text)))))
    });
    StreamBody::new(frames).boxed()
}

async fn read_body(body: Incoming, limit: usize) -> Result<Bytes, Refused> {
    let too_large = || refuse(413, format!("the body is past `max_request_body_size`, {limit} bytes"));
    if body.size_hint().lower() > limit as u64 {
        return too_large();
    }
    match timeout(TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(cause)) if cause.is::<LengthLimitError>() => too_large(),
        Ok(Err(_)) => refuse(400, "the body is cut short, or its chunks are malformed"),
        Err(_) => refuse(408, "the request did not arrive whole in time"),
    }
}
