//! Masters that share everything through real NATS servers.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use natron_data::{Value, fields, packed};
use natron_wire::client::Answer;
use tempfile::TempDir;

use crate::peer::{Peer, dial, identity, sign_in, try_connect};
use crate::site::{Running, Site, data, eventually, finish, free_port, holds_text};

pub struct Nats {
    servers: Vec<Running>,
    ports: Vec<u16>,
    routes: Vec<u16>,
    flags: Vec<String>,
    /// Each server's store is in a directory named by its number.
    pub directory: TempDir,
}

impl Nats {
    pub fn start(count: usize, flags: &[&str]) -> Self {
        Self::start_in(TempDir::new().unwrap(), count, flags)
    }

    pub fn start_in(directory: TempDir, count: usize, flags: &[&str]) -> Self {
        let [ports, routes] = [(); 2].map(|()| Vec::from_iter((0..count).map(|_| free_port())));
        let flags = flags.iter().map(ToString::to_string).collect();
        let mut nats = Self { servers: Vec::new(), ports, routes, flags, directory };
        nats.launch();
        nats
    }

    fn launch(&mut self) {
        let route = |port: &u16| format!("nats://127.0.0.1:{port}");
        for (at, port) in self.ports.iter().enumerate() {
            let mut server = Command::new("nats-server");
            server.args(["-js", "-a", "127.0.0.1", "-p", &port.to_string(), "-n", &format!("n{at}"), "-sd"]);
            server.arg(self.directory.path().join(at.to_string()));
            if self.ports.len() > 1 {
                let all = Vec::from_iter(self.routes.iter().map(route)).join(",");
                server.args(["--cluster_name", "test", "--cluster", &route(&self.routes[at]), "--routes", &all]);
            }
            let child = server.args(&self.flags).stderr(Stdio::null()).spawn().expect("nats-server is installed");
            self.servers.push(Running(child));
        }
        eventually(|| self.ports.iter().all(|port| std::net::TcpStream::connect(("127.0.0.1", *port)).is_ok()));
    }

    /// Kills the one server, runs a shell command beside its store, and starts it again.
    fn restart_after(&mut self, command: &str) {
        self.servers.clear();
        assert!(Command::new("sh").args(["-c", command]).current_dir(&self.directory).status().unwrap().success());
        self.launch();
    }

    /// Calls JetStream's API, and gives its answer.
    fn ask(&self, subject: &str, body: &str) -> Value {
        let mut stream = dial(self.ports[0]);
        let request = format!("PUB $JS.API.{subject} answer {}\r\n{body}\r\n", body.len());
        write!(stream, "CONNECT {{\"verbose\": false}}\r\nSUB answer 1\r\n{request}").unwrap();
        let answer = BufReader::new(stream).lines().map(Result::unwrap).find(|line| line.starts_with('{')).unwrap();
        assert!(!answer.contains("\"error\""), "{answer}");
        data(&answer)
    }

    fn subjects(&self, stream: &str) -> String {
        self.ask(&format!("STREAM.INFO.natron_1_{stream}"), r#"{"subjects_filter": ">"}"#).to_string()
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.ports[0])
    }

    pub fn option(&self) -> String {
        format!(
            "timeout: 60\ncluster: {}\n",
            Vec::from_iter(self.ports.iter().map(|port| format!("nats://127.0.0.1:{port}"))).join(",")
        )
    }
}

/// A master with no key of its own.
pub fn second(options: &str) -> Site {
    let mut site = Site::new(options);
    site.restart();
    site
}

fn sees(site: &Site, id: &str) {
    eventually(|| site.client().presence().unwrap().contains_key(id));
}

#[test]
#[ignore = "needs nats-server"]
fn masters_share_keys_data_jobs_results_and_events() {
    let nats = Nats::start(1, &[]);
    let (mut one, mut two) = (Site::start(&nats.option()), second(&nats.option()));
    let (mut web, mut db) = (Peer::join(&one, "web", 1), Peer::join(&two, "db", 2));
    for (peer, role) in [(&mut web, "web"), (&mut db, "db")] {
        peer.ask("_pillar", fields! { "grains" => packed! { "role" => role, "bulk" => "x".repeat(2 << 20) } });
    }
    sees(&one, "db");
    eventually(|| one.succeed("exec", &["--out=txt", "--preview-target", "-G", "role:web"]) == "['web']\n");

    let mut listener = one.client();
    listener.listen().unwrap();
    db.ask("_minion_event", fields! { "tag" => "app/deployed", "data" => () });
    while listener.next_event(None).unwrap().unwrap().0 != "app/deployed" {}

    let salt = one.salt(&["--out=txt", "-G", "role:db", "test.ping"]);
    let (_, jid) = db.next_job();
    assert!(db.answer(&jid, "y".repeat(3 << 20)));
    assert_eq!(finish(salt), (0, format!("db: {}\n", "y".repeat(3 << 20))));

    // A minion whose master dies takes its result to another, without signing in.
    sees(&two, "web");
    let jid = two.send(&["web", "test.ping"]);
    assert_eq!(web.next_job().1, jid);
    one.master = None;
    web.reconnect(&two);
    assert!(web.answer(&jid, "moved"));
    assert_eq!(two.metric("sign_ins_total"), 1);

    // A master that was away learns of a deletion before it serves anyone.
    two.succeed("key", &["-y", "-d", "web"]);
    one.restart();
    assert_eq!(one.runner(&["jobs.lookup_jid", &jid]), data(r#"{"web": "moved"}"#));
    assert!(matches!(sign_in(&one, &identity("web", 1)), Answer::Pending));
    eventually(|| two.pki().join("minions_pre/web").exists());
    one.succeed("key", &["-y", "-d", "db"]);
    eventually(|| db.try_ask("_file_envs", fields! {}).is_none());
    two.restart();
    assert!(!two.pki().join("minions/db").exists());
}

#[test]
#[ignore = "needs nats-server"]
fn a_single_masters_data_moves_into_a_cluster() {
    let mut old = Site::start("");
    let mut web = Peer::join(&old, "web", 1);
    web.ask("_mine", fields! { "data" => packed! { "port" => 80 } });
    let done = old.send(&["web", "test.ping"]);
    web.answer(&done, "kept");
    web.hang_up(&old);
    let held = old.send(&["--deliver-within=1h", "web", "held.job"]);

    let nats = Nats::start(1, &[]);
    old.write("master.d/cluster.conf", &nats.option());
    old.restart();
    assert_eq!(old.runner(&["cluster.import"]), data(r#"{"minions": 1, "jobs": 2, "results": 1}"#));
    // The first import is itself a job.
    assert_eq!(old.runner(&["cluster.import"]), data(r#"{"minions": 1, "jobs": 3, "results": 2}"#));
    old.master = None;
    let new = second(&nats.option());
    assert_eq!(new.runner(&["jobs.lookup_jid", &done]), data(r#"{"web": "kept"}"#));
    assert_eq!(new.runner(&["mine.get", "*", "port"]), data(r#"{"web": 80}"#));
    web.reconnect(&new);
    web.sync();
    assert_eq!(web.next_held_job().unwrap(), held);
}

#[test]
#[ignore = "needs nats-server"]
fn one_server_of_three_may_die_but_a_master_without_a_cluster_serves_nobody() {
    let mut nats = Nats::start(3, &[]);
    let (one, two) = (Site::start(&nats.option()), second(&nats.option()));
    let mut web = Peer::join(&two, "web", 1);
    sees(&one, "web");
    nats.servers.remove(0);
    eventually(|| finish(one.salt(&["--async", "--deliver-within=1h", "web", "held.job"])).0 == 0);
    // If NATS is slow to choose new leaders, a master sends its minions away meanwhile.
    let mut jid = None;
    eventually(|| {
        jid = jid.take().or_else(|| web.try_for_held_job(&two));
        let (Some(jid), Some(connection)) = (&jid, try_connect(&two)) else { return false };
        web.connection = connection;
        web.try_ask("_return", fields! { "jid" => jid, "return" => "stored" }).is_some_and(|answer| answer.is_truthy())
    });
    let jid = jid.unwrap();
    eventually(|| one.state(&jid, "web") == "done");

    nats.servers.clear();
    eventually(|| std::io::Read::read(&mut dial(two.request_port), &mut [0]).is_ok_and(|size| size == 0));
    let (status, text) = finish(two.salt(&["web", "test.ping"]));
    assert!(status == 1 && text.contains("not accepted"), "{text}");
}

fn has_key(site: &Site, id: &str) -> bool {
    site.pki().join("minions").join(id).exists()
}

fn give_pillar(site: &Site, pillar: &str) {
    site.write("pillar/top.sls", "base:\n  '*': [all]\n");
    site.write("pillar/all.sls", pillar);
}

#[test]
#[ignore = "needs nats-server"]
fn no_secret_is_on_the_disk_of_nats_or_of_a_master() {
    let nats = Nats::start(1, &[]);
    let (one, two) = (Site::start(&nats.option()), second(&nats.option()));
    give_pillar(&one, &format!("door: open sesame\nbulk: {}", "x".repeat(300_000)));
    let (mut web, _db) = (Peer::join(&one, "web", 1), Peer::join(&one, "db", 2));
    web.ask("_pillar", fields! {});
    web.ask("_mine", fields! { "data" => packed! { "door" => "open sesame" } });
    let jid = one.send(&["web", "test.echo", "open sesame"]);
    assert!(web.answer(&jid, "open sesame"));
    eventually(|| two.runner(&["jobs.lookup_jid", &jid]) == data(r#"{"web": "open sesame"}"#));
    let matched = |target| two.succeed("exec", &["--out=txt", "--preview-target", "-C", target]);
    eventually(|| matched("not I@door:open*") == "['db']\n");
    for directory in [nats.directory.path().to_owned(), one.path("var/cache"), two.path("var/cache")] {
        assert!(!holds_text(&directory, "open sesame") && !holds_text(&directory, "PRIVATE KEY"), "{directory:?}");
    }

    assert!(nats.subjects("facts").contains("part.pillar"));
    two.succeed("key", &["-y", "-d", "web"]);
    eventually(|| !nats.subjects("facts").contains("part.pillar"));
    eventually(|| one.runner(&["cache.list", "pillar"]) == data("[]"));
}

/// The master that was away, and still has the key, is the first to fill the streams again.
#[test]
#[ignore = "needs nats-server"]
fn a_deleted_key_stays_dead_whatever_nats_loses() {
    for loss in ["rm -r 0", "rm -r 0 && mv earlier 0"] {
        let mut nats = Nats::start(1, &[]);
        let (mut one, mut two) = (Site::start(&nats.option()), second(&nats.option()));
        give_pillar(&two, "door: open sesame");
        let (mut web, db) = (Peer::join(&two, "web", 1), Peer::join(&two, "db", 2));
        web.ask("_pillar", fields! {});
        db.hang_up(&two);
        eventually(|| has_key(&one, "web") && has_key(&one, "db"));
        two.master = None;
        nats.restart_after("cp -a 0 earlier");
        let held = one.send(&["--deliver-within=1h", "db", "held"]);
        one.succeed("key", &["-y", "-d", "web"]);
        one.master = None;

        nats.restart_after(loss);
        two.restart();
        one.restart();
        assert!(!has_key(&one, "web"), "{loss}");
        eventually(|| !has_key(&two, "web") && two.runner(&["cache.list", "pillar"]) == data("[]"));
        web.connection = crate::peer::connect(&two);
        assert!(web.try_ask("_file_envs", fields! {}).is_none(), "{loss}");

        let three = second(&nats.option());
        assert!(has_key(&three, "db") && !has_key(&three, "web"), "{loss}");
        eventually(|| three.runner(&["jobs.list_jobs"]).to_string().contains(&held));
    }
}

#[test]
#[ignore = "needs nats-server"]
fn a_key_that_is_deleted_while_nats_is_down_stays_deleted_after_a_restart() {
    let mut nats = Nats::start(1, &[]);
    let (mut one, two) = (Site::start(&nats.option()), second(&nats.option()));
    let mut web = Peer::join(&one, "web", 1);
    eventually(|| has_key(&two, "web"));
    nats.servers.clear();
    let deleting = one.command("key", &["-y", "-d", "web"]).output().unwrap();
    assert!(!deleting.status.success() && web.try_ask("_file_envs", fields! {}).is_none());
    one.master = None;
    nats.launch();
    one.restart();
    assert!(!has_key(&one, "web"));
    eventually(|| !has_key(&two, "web"));
}

#[test]
#[ignore = "needs nats-server"]
fn a_held_job_outlasts_the_stream_of_jobs_and_then_leaves_nats() {
    let nats = Nats::start(1, &[]);
    let options = format!("{}keep_jobs_seconds: 1\n", nats.option());
    let mut one = Site::start(&options);
    let mut web = Peer::join(&one, "web", 1);
    web.hang_up(&one);
    let held = one.send(&["--deliver-within=1h", "web", "held"]);
    let brief = one.send(&["--deliver-within=1", "web", "brief"]);
    eventually(|| !nats.subjects("held").contains(&brief));
    one.master = None;
    nats.ask("STREAM.PURGE.natron_1_jobs", "");

    let two = second(&options);
    web.reconnect(&two);
    assert_eq!(web.next_held_job().unwrap(), held);
}

#[test]
#[ignore = "needs nats-server"]
fn a_request_is_acted_on_by_one_master() {
    let nats = Nats::start(1, &[]);
    let (one, two) = (Site::start(&nats.option()), second(&nats.option()));
    let mut web = Peer::join(&one, "web", 1);
    let first = web.credentials.request(&web.me, "_mine", fields! { "data" => packed! { "n" => 1 } });
    web.connection.request(first.message.bytes()).unwrap();
    web.ask("_mine", fields! { "data" => packed! { "n" => 2 } });
    eventually(|| two.runner(&["mine.get", "*", "n"]) == data(r#"{"web": 2}"#));
    web.reconnect(&two);
    assert!(!web.is_refused(&first.message));
    assert_eq!(two.runner(&["mine.get", "*", "n"]), data(r#"{"web": 2}"#));
}
