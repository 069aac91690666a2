//! A minion's end of the protocol, with every field in the test's hands.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use natron_data::msgpack::{Map, Packed, Raw, View};
use natron_data::{Value, fields, packed};
use natron_master::pki::{KeyDirectory, Status};
use natron_wire::client::{Answer, Credentials, Identity, SignIn};
use natron_wire::zmtp::BlockingConnection;

use crate::site::{KEYS, Site, eventually};

pub fn dial(port: u16) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream
}

pub fn try_connect(site: &Site) -> Option<BlockingConnection> {
    BlockingConnection::open(natron_wire::Transport::ZeroMq, dial(site.request_port)).ok()
}

pub fn connect(site: &Site) -> BlockingConnection {
    try_connect(site).expect("the master hangs up")
}

pub fn identity(id: &str, key: usize) -> Identity {
    Identity { extended: false, ..Identity::new(id, KEYS[key].clone()).unwrap() }
}

pub fn sign_in(site: &Site, me: &Identity) -> Answer {
    let master = KEYS[0].public();
    let attempt = SignIn::new(me, Some(&master), None).unwrap();
    attempt.finish(me, Some(&master), &connect(site).request(attempt.message.bytes()).unwrap()).unwrap()
}

pub fn is_refusal(reply: &[u8]) -> bool {
    View::parse(reply).unwrap().as_str() == Some("bad load")
}

pub fn now() -> i64 {
    natron_ipc::clock::now() / 1_000_000
}

pub struct Peer {
    pub me: Identity,
    pub credentials: Credentials,
    pub connection: BlockingConnection,
    pub jobs: TcpStream,
}

impl Peer {
    /// Accepted, signed in and subscribed, as a stock minion would be.
    pub fn join(site: &Site, id: &str, key: usize) -> Self {
        let me = identity(id, key);
        KeyDirectory::new(&site.pki()).write(Status::Accepted, id, &me.key.public().pem()).unwrap();
        let Answer::Accepted(welcome) = sign_in(site, &me) else { panic!("{id} is not accepted") };
        Self { credentials: welcome.credentials, connection: connect(site), jobs: subscribe(site, id), me }
    }

    /// Comes back, to the same master or another, without signing in.
    pub fn reconnect(&mut self, site: &Site) {
        (self.connection, self.jobs) = (connect(site), subscribe(site, &self.me.id));
    }

    /// As a minion does with a master that may send it away at any moment: comes back, and takes its held job.
    pub fn try_for_held_job(&mut self, site: &Site) -> Option<String> {
        self.connection = try_connect(site)?;
        self.jobs = claim(site, &self.me.id)?;
        self.try_ask("_sync", fields! {})?;
        self.next_held_job()
    }

    pub fn hang_up(&self, site: &Site) {
        self.jobs.shutdown(std::net::Shutdown::Both).unwrap();
        eventually(|| !site.client().presence().unwrap().contains_key(&self.me.id));
    }

    /// `None` if the master refuses it.
    pub fn try_ask(&mut self, command: &str, fields: Map) -> Option<Value> {
        let request = self.credentials.request(&self.me, command, fields);
        let reply = self.connection.request(request.message.bytes()).ok()?;
        let opened = match command {
            "_pillar" => self.credentials.open_pillar(&self.me, &request, &reply).unwrap(),
            _ => self.credentials.open_reply(&request, &reply),
        };
        opened.map(|answer| answer.view().value().unwrap())
    }

    #[track_caller]
    pub fn ask(&mut self, command: &str, fields: Map) -> Value {
        self.try_ask(command, fields).expect("the request is refused")
    }

    /// A sound request for the environments, with some fields of its load and its envelope replaced.
    pub fn forge(&self, in_load: Map, in_envelope: Map) -> Packed {
        let over = |usual: Packed, changes: Map| {
            let changes = changes.finish();
            let kept = usual.view().entries().filter(|(key, _)| changes.view().get(key.as_str().unwrap()).is_none());
            kept.chain(changes.view().entries()).collect::<Map>().finish()
        };
        let usual = packed! { "cmd" => "_file_envs", "id" => self.me.id, "nonce" => natron_wire::nonce(), "ts" => now(), "tok" => Raw(&self.me.tok) };
        let sealed = self.credentials.session.seal(b"", over(usual, in_load).view());
        over(packed! { "enc" => "aes", "version" => 3, "id" => self.me.id, "load" => Raw(&sealed) }, in_envelope)
    }

    pub fn is_refused(&mut self, message: &Packed) -> bool {
        is_refusal(&self.connection.request(message.bytes()).unwrap())
    }

    /// `None` if the master hangs up.
    pub fn next_publish(&mut self) -> Option<Vec<u8>> {
        let mut header = [0; 9];
        self.jobs.read_exact(&mut header[..2]).ok()?;
        let size = match header[0] {
            0 => header[1].into(),
            _ => {
                self.jobs.read_exact(&mut header[2..]).ok()?;
                u64::from_be_bytes(header[1..].try_into().unwrap())
            }
        };
        let mut body = vec![0; size as usize];
        self.jobs.read_exact(&mut body).ok().map(|()| body)
    }

    fn try_next_job(&mut self) -> Option<(String, String)> {
        let publish = self.next_publish()?;
        let load = self.credentials.open_publish(false, &publish).unwrap().expect("a job is sealed with another key");
        Some((load.view().text("fun").unwrap().to_owned(), load.view().text("jid").unwrap().to_owned()))
    }

    /// The next job's function and id.
    #[track_caller]
    pub fn next_job(&mut self) -> (String, String) {
        self.try_next_job().expect("no job comes")
    }

    /// Says that nothing is running, until a job comes that is none of the master's questions.
    pub fn next_held_job(&mut self) -> Option<String> {
        loop {
            match self.try_next_job()? {
                (function, question) if function.starts_with("saltutil.") => {
                    self.try_ask("_return", fields! { "jid" => question, "return" => [(); 0] });
                }
                (_, jid) => return Some(jid),
            }
        }
    }

    /// Whether the master stores it.
    pub fn answer(&mut self, jid: &str, value: impl natron_data::msgpack::Pack) -> bool {
        self.ask("_return", fields! { "jid" => jid, "return" => value, "retcode" => 0 }).as_bool().unwrap()
    }

    /// Says that it is a Natron minion with nothing running.
    pub fn sync(&mut self) {
        self.ask("_sync", fields! { "running" => [(); 0] });
    }
}

/// Claims an id on the publish port, in ZMTP 2.0.
fn claim(site: &Site, id: &str) -> Option<TcpStream> {
    let mut stream = dial(site.publish_port);
    let greeting = [b"\xff\0\0\0\0\0\0\0\x01\x7f\x01\x02\0", &[id.len() as u8][..], id.as_bytes(), b"\0\x01\x01"];
    stream.write_all(&greeting.concat()).ok()?;
    stream.read_exact(&mut [0; 14]).ok().map(|()| stream)
}

pub fn subscribe(site: &Site, id: &str) -> TcpStream {
    let stream = claim(site, id).expect("the master hangs up");
    eventually(|| site.client().presence().unwrap().contains_key(id));
    stream
}
