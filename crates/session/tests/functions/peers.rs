//! What a job talks to: its master, its minion's daemon and a web server.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use natron_api::events::Listener;
use natron_api::{Master, Minion};
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, dict, error};

use crate::machine::bytes;

/// The master and the minion's daemon.
#[derive(Default)]
pub struct Peers {
    /// The master's answer to each command.
    pub master: Dict,
    /// What the daemon holds.
    pub minion: Dict,
    /// What either was told, as `{command: fields}`.
    pub sent: RefCell<Vec<Value>>,
}

impl Peers {
    fn record(&self, command: &str, fields: impl Into<Value>) {
        self.sent.borrow_mut().push(dict! { command => fields.into().deep_copy() }.into());
    }

    fn held(&self, key: &str) -> Dict {
        self.minion.get_dict(key).map_or_else(Dict::new, |held| held.deep_copy())
    }
}

impl Master for Peers {
    fn request(&self, command: &str, fields: Dict) -> Result<Value> {
        self.record(command, fields);
        let answer = self.master.get(command).ok_or_else(|| error!("the case's master has no answer to {command}"))?;
        Ok(answer.deep_copy())
    }
}

impl Minion for Peers {
    fn grains(&self) -> Option<Dict> {
        None
    }

    fn pillar(&self) -> Option<Dict> {
        None
    }

    fn refresh(&self, _fresh: &dyn Fn() -> (Dict, Option<Dict>)) {}

    fn await_refresh(&self, _timeout: Duration) -> Result<()> {
        Ok(())
    }

    fn set_environment(&self, variables: &Dict) -> Result<()> {
        self.record("set_environment", variables.clone());
        Ok(())
    }

    fn running(&self) -> Result<Vec<Dict>> {
        Ok(crate::case::list(&self.minion, "running").iter().map(|job| job.as_dict().unwrap().deep_copy()).collect())
    }

    fn fingerprint(&self, file: &str, _hash_type: &str) -> Result<String> {
        Ok(self.held("fingerprints").get(file).map_or_else(String::new, |print| print.to_string()))
    }

    fn renew_keys(&self) -> Result<()> {
        self.record("renew_keys", Dict::new());
        Ok(())
    }

    fn schedule(&self) -> Result<Dict> {
        Ok(self.held("schedule"))
    }

    fn upkeep(&self, _pillar_has_mine: bool) -> Result<Dict> {
        Ok(self.held("upkeep"))
    }

    fn saved_schedule(&self) -> Result<Dict> {
        Ok(self.held("saved_schedule"))
    }

    fn change_schedule(&self, persist: bool, change: &dyn Fn(&Dict)) -> Result<()> {
        let schedule = self.held("schedule");
        change(&schedule);
        self.record("change_schedule", schedule.clone());
        if persist {
            self.minion.insert("saved_schedule", schedule.deep_copy());
        }
        self.minion.insert("schedule", schedule);
        Ok(())
    }

    fn next_run(&self, name: &str, _job: &Dict) -> Result<Option<String>> {
        Ok(self.held("next_run").get(name).map(|time| time.to_string()))
    }

    fn beacons(&self) -> Result<Dict> {
        Ok(self.held("beacons"))
    }

    fn change_beacons(&self, change: &dyn Fn(&Dict)) -> Result<()> {
        let beacons = self.held("beacons");
        change(&beacons);
        self.record("change_beacons", beacons.clone());
        self.minion.insert("beacons", beacons);
        Ok(())
    }

    fn save_beacons(&self) -> Result<String> {
        self.record("save_beacons", self.held("beacons"));
        Ok("/etc/salt/minion.d/beacons.conf".into())
    }

    fn check_beacon(&self, _module: &str, _config: &Value) -> Result<()> {
        Ok(())
    }

    fn run_scheduled(&self, name: &str) -> Result<()> {
        self.record("run_scheduled", name);
        Ok(())
    }

    fn fire(&self, tag: &str, data: &Dict) -> Result<bool> {
        self.record("fire", dict! { "tag" => tag, "data" => data });
        Ok(true)
    }

    fn listen(&self, _node: &str, _sock_dir: Option<&str>) -> Result<Box<dyn Listener>> {
        Ok(Box::new(Events(self.held("events").items().into_iter())))
    }
}

/// Tags, each with its data.
struct Events(std::vec::IntoIter<(Value, Value)>);

impl Listener for Events {
    fn next_event(&mut self, _until: Option<Instant>) -> Result<Option<(String, Packed)>> {
        let (tag, data) = self.0.next().ok_or_else(|| error!("the case has no more events"))?;
        Ok(Some((tag.to_string(), Packed::from_value(&data)?)))
    }
}

/// Serves canned pages on the loopback address, for as long as the test runs.
pub struct WebServer {
    pub address: SocketAddr,
    /// Each request as `METHOD PATH`, and then its body if it has one.
    pub requests: Arc<Mutex<Vec<String>>>,
}

impl WebServer {
    pub fn start(pages: &Dict) -> Self {
        let page = |(path, page): (Value, Value)| {
            let page = page.as_dict().cloned().unwrap_or_else(|| dict! { "body" => page });
            let status = page.get("status").map_or(200, |status| status.as_int().unwrap());
            (path.to_string(), (status, page.get("body").map_or_else(Vec::new, |body| bytes(&body))))
        };
        let pages: BTreeMap<_, _> = pages.items().into_iter().map(page).collect();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let mut stream = stream.unwrap();
                let request = read_request(&stream);
                let (status, body) =
                    pages.get(request.split(' ').nth(1).unwrap()).cloned().unwrap_or((404, Vec::new()));
                requests.lock().unwrap().push(request);
                let head = format!("HTTP/1.1 {status} \r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
                stream.write_all(&[head.into_bytes(), body].concat()).unwrap();
            }
        });
        server
    }
}

fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = (&mut reader).lines().map(|line| line.unwrap()).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let body = std::io::read_to_string(reader.take(length.unwrap_or(0))).unwrap();
    format!("{} {body}", head[0].trim_end_matches(" HTTP/1.1")).trim_end().to_owned()
}
