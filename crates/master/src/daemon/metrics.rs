//! Prometheus metrics, at `/metrics`.

use std::cell::Cell;
use std::fmt::Write;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;

use super::Master;
use crate::store::State;

const MOST_SCRAPERS: usize = 16;

#[derive(Default)]
pub(super) struct Counters {
    pub requests: Cell<u64>,
    pub bad_requests: Cell<u64>,
    pub refused_connections: Cell<u64>,
    pub sign_ins: Cell<u64>,
    pub pillars: Cell<u64>,
    pub jobs: Cell<u64>,
    pub store_failures: Cell<u64>,
    /// How often a job has ended on a minion, by state.
    pub endings: [Cell<u64>; State::ALL.len()],
}

impl Master {
    /// A master is of more use without metrics than not at all, so a port that is taken is only reported.
    pub(super) fn serve_metrics(&'static self) {
        let options = self.config.opts.get_dict("metrics").unwrap_or_default();
        if options.contains("enabled") && !options.flag("enabled") {
            return;
        }
        let place = options.get_dict("prometheus").unwrap_or_default();
        let part = |name, usual: &str| place.get(name).map_or_else(|| usual.to_owned(), |value| value.to_string());
        let (host, port) = (part("host", "127.0.0.1"), part("port", "9464"));
        let address = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        spawn_local(async move {
            static TURNS: Semaphore = Semaphore::const_new(MOST_SCRAPERS);
            let listener = match TcpListener::bind(&address).await {
                Ok(listener) => listener,
                Err(cause) => {
                    return log::warn!("there are no metrics, because the master cannot listen on {address}: {cause}");
                }
            };
            loop {
                let turn = TURNS.acquire().await;
                match listener.accept().await {
                    Ok((stream, _)) => drop(spawn_local(async move {
                        (tokio::time::timeout(Duration::from_secs(5), self.scrape(stream)).await, turn)
                    })),
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        });
    }

    async fn scrape(&self, mut stream: TcpStream) -> std::io::Result<()> {
        let mut lines = BufReader::new((&mut stream).take(16 << 10)).lines();
        let request = lines.next_line().await?.unwrap_or_default();
        while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
        let is_ours = request.strip_prefix("GET /metrics").is_some_and(|rest| rest.starts_with([' ', '?']));
        let (status, body) =
            if is_ours { ("200 OK", self.metrics()) } else { ("404 Not Found", "See /metrics.\n".to_owned()) };
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: {}\r\nConnection: close",
            body.len()
        );
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await
    }

    fn metrics(&self) -> String {
        let (mut out, counters) = (String::new(), &self.counters);
        let mut family = |name: &str, help: &str, samples: &[(String, u64)]| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            _ = writeln!(out, "# HELP natron_{name} {help}\n# TYPE natron_{name} {kind}");
            samples.iter().for_each(|(labels, value)| _ = writeln!(out, "natron_{name}{labels} {value}"));
        };
        let connected = self.subscribers.all().iter().filter(|(id, _)| self.roster.get(id).is_some()).count();
        for (name, help, value) in [
            ("minions_accepted", "Minions with an accepted key.", self.roster.len() as u64),
            ("minions_unaccepted", "Ids whose key is pending or rejected.", self.key_watch.strangers() as u64),
            ("minions_connected", "Accepted minions connected to this master.", connected as u64),
            (
                "cluster_peers",
                "Other masters that this one hears from.",
                self.cluster.as_ref().map_or(0, |cluster| cluster.others() as u64),
            ),
            ("connections", "Open connections on both ports.", self.door.open_connections() as u64),
            (
                "connections_refused_total",
                "Connections closed to stay within the limits.",
                counters.refused_connections.get(),
            ),
            ("sign_ins_total", "Sign-ins.", counters.sign_ins.get()),
            ("requests_total", "Requests of every kind.", counters.requests.get()),
            ("requests_refused_total", "Requests that were malformed or not authentic.", counters.bad_requests.get()),
            ("pillars_total", "Pillars compiled.", counters.pillars.get()),
            ("jobs_total", "Jobs published.", counters.jobs.get()),
            ("store_failures_total", "Changes that could not be stored.", counters.store_failures.get()),
        ] {
            family(name, help, &[(String::new(), value)]);
        }
        let label = |state: State| format!("{{state=\"{}\"}}", state.name());
        let open = [State::Waiting, State::Delivered, State::Running]
            .map(|state| (label(state), self.ledger.count(state.name()) as u64));
        family("job_minions", "Minions that have yet to finish a job, counted once for each job.", &open);
        let ended = [State::Done, State::Expired, State::Lost, State::Skipped]
            .map(|state| (label(state), counters.endings[state as usize].get()));
        family("job_endings_total", "How jobs ended on minions.", &ended);
        out
    }
}
