//! Prometheus metrics, at `/metrics`.

use std::cell::Cell;
use std::convert::{Infallible, identity};
use std::fmt::Write;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use natron_data::Dict;
use natron_data::msgpack::Packed;
use natron_ipc::JobState;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;
use tokio_io_timeout::TimeoutWriter;

use super::Master;
use crate::clock;

const MAX_CONNECTIONS: usize = 16;
/// For the request line and the headers together.
const MAX_HEAD: usize = 16 << 10;
/// How long a connection may take to send its next request, or to take a part of the response.
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Counters {
    pub requests: Cell<u64>,
    pub bad_requests: Cell<u64>,
    pub sign_ins: Cell<u64>,
    pub pillars: Cell<u64>,
    pub jobs: Cell<u64>,
    pub store_failures: Cell<u64>,
    /// How often a job has ended on a minion, by state.
    pub endings: [Cell<u64>; JobState::ALL.len()],
}

/// Where to listen, unless the option `metrics` turns them off.
fn address(opts: &Dict) -> Option<String> {
    let options = opts.get_dict("metrics").unwrap_or_default();
    if options.contains("enabled") && !options.flag("enabled") {
        return None;
    }
    let prometheus = options.get_dict("prometheus").unwrap_or_default();
    let host = prometheus.get("host").map_or_else(|| "127.0.0.1".to_owned(), |host| host.to_string());
    let port = prometheus.get("port").map_or_else(|| "9464".to_owned(), |port| port.to_string());
    Some(if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
}

/// A master is of more use without metrics than not at all, so a port that is taken is only reported.
pub(super) async fn serve(opts: &Dict, render: impl Fn() -> String + Copy + 'static) {
    static PERMITS: Semaphore = Semaphore::const_new(MAX_CONNECTIONS);
    let Some(address) = address(opts) else { return };
    let listener = match TcpListener::bind(&address).await {
        Ok(listener) => listener,
        Err(cause) => {
            return tracing::warn!("there are no metrics, because the master cannot listen on {address}: {cause}");
        }
    };
    loop {
        let permit = PERMITS.acquire().await;
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        spawn_local(async move {
            // A scraper that leaves, or says nothing, is not worth a line in the log.
            _ = serve_connection(stream, render).await;
            drop(permit);
        });
    }
}

async fn serve_connection(stream: TcpStream, render: impl Fn() -> String) -> hyper::Result<()> {
    let respond = |request: Request<Incoming>| {
        let (status, text) = match (request.method(), request.uri().path()) {
            (&Method::GET | &Method::HEAD, "/metrics") => (StatusCode::OK, render()),
            _ => (StatusCode::NOT_FOUND, "See /metrics.\n".to_owned()),
        };
        let mut response = Response::new(Full::new(Bytes::from(text)));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4"));
        std::future::ready(Ok::<_, Infallible>(response))
    };
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(TIMEOUT));
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(TIMEOUT)
        .max_buf_size(MAX_HEAD)
        .half_close(true)
        .title_case_headers(true)
        .serve_connection(TokioIo::new(Box::pin(stream)), service_fn(respond))
        .await
}

fn minion_label(id: &str) -> String {
    format!("{{minion=\"{}\"}}", id.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

impl Master {
    pub(super) fn metrics(&self) -> String {
        let mut out = String::new();
        let counters = &self.counters;
        let mut family = |name: &str, help: &str, samples: &[(String, u64)]| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            _ = writeln!(out, "# HELP natron_{name} {help}\n# TYPE natron_{name} {kind}");
            for (labels, value) in samples {
                _ = writeln!(out, "natron_{name}{labels} {value}");
            }
        };
        let connected = self.subscribers.all().iter().filter(|(id, _)| self.registry.get(id).is_some()).count();
        for (name, help, value) in [
            ("minions_accepted", "Minions with an accepted key.", self.registry.len() as u64),
            ("minions_unaccepted", "Ids whose key is pending or rejected.", self.key_watch.unaccepted() as u64),
            ("minions_connected", "Accepted minions connected to this master.", connected as u64),
            (
                "cluster_peers",
                "Other masters that this one hears from.",
                self.cluster.map_or(0, |cluster| cluster.others() as u64),
            ),
            ("connections", "Open connections on both ports.", self.connections.open_connections() as u64),
            (
                "connections_refused_total",
                "Connections closed to stay within the limits.",
                self.connections.refused.get(),
            ),
            ("sign_ins_total", "Sign-ins.", counters.sign_ins.get()),
            ("requests_total", "Requests of every kind.", counters.requests.get()),
            ("requests_refused_total", "Requests that were malformed or not authentic.", counters.bad_requests.get()),
            ("pillars_total", "Pillars compiled.", counters.pillars.get()),
            ("jobs_total", "Jobs published.", counters.jobs.get()),
            ("rollouts_open", "Rollouts that have work left.", self.rollouts.open_count() as u64),
            ("store_failures_total", "Changes that could not be stored.", counters.store_failures.get()),
        ] {
            family(name, help, &[(String::new(), value)]);
        }
        let label = |state: JobState| format!("{{state=\"{}\"}}", state.name());
        let open = [JobState::Waiting, JobState::Delivered, JobState::Running]
            .map(|state| (label(state), self.open_jobs.count(state.name()) as u64));
        family("job_minions", "Minions that have yet to finish a job, counted once for each job.", &open);
        let ended = [JobState::Done, JobState::Expired, JobState::Lost, JobState::Skipped]
            .map(|state| (label(state), counters.endings[state as usize].get()));
        family("job_endings_total", "How jobs ended on minions.", &ended);
        let highstate = |id: &String| Some((minion_label(id), self.registry.get(id)?.highstate.borrow().clone()?));
        let highstates = Vec::from_iter(self.registry.ids().iter().filter_map(highstate));
        let each = |field: &str, value: &dyn Fn(i64) -> i64| {
            let number = |summary: &Packed| value(summary.view().field(field).as_int().unwrap_or(0)).max(0) as u64;
            Vec::from_iter(highstates.iter().map(|(label, summary)| (label.clone(), number(summary))))
        };
        family("minion_states_failed", "States that failed in its last highstate.", &each("failed", &identity));
        family("minion_states_changed", "States that changed in its last highstate.", &each("changed", &identity));
        let ages = each("time", &|time| (clock::now() - time) / 1_000_000);
        family("minion_highstate_age_seconds", "How long ago its last highstate ended.", &ages);
        let drifted = |id: &String| Some((minion_label(id), self.registry.get(id)?.drifted.get() as u64));
        let drifted = Vec::from_iter(self.registry.ids().iter().filter_map(drifted));
        family("minion_states_drifted", "States that it last said have drifted.", &drifted);
        out
    }
}
