//! Masters that share everything through real NATS servers.

use std::process::{Command, Stdio};

use natron_data::{fields, packed};
use natron_wire::client::Answer;
use tempfile::TempDir;

use crate::peer::{Peer, dial, identity, sign_in};
use crate::site::{Running, Site, data, eventually, finish, free_port};

pub struct Nats {
    servers: Vec<Running>,
    ports: Vec<u16>,
    _folder: TempDir,
}

impl Nats {
    pub fn start(count: usize, flags: &[&str]) -> Self {
        let (folder, [ports, routes]) =
            (TempDir::new().unwrap(), [(); 2].map(|()| Vec::from_iter((0..count).map(|_| free_port()))));
        let route = |port: &u16| format!("nats://127.0.0.1:{port}");
        let start = |at: usize| {
            let mut server = Command::new("nats-server");
            server
                .args(["-js", "-a", "127.0.0.1", "-p", &ports[at].to_string(), "-n", &format!("n{at}"), "-sd"])
                .arg(folder.path().join(at.to_string()));
            if count > 1 {
                server.args([
                    "--cluster_name",
                    "test",
                    "--cluster",
                    &route(&routes[at]),
                    "--routes",
                    &Vec::from_iter(routes.iter().map(route)).join(","),
                ]);
            }
            Running(server.args(flags).stderr(Stdio::null()).spawn().expect("nats-server is installed"))
        };
        let servers = (0..count).map(start).collect();
        eventually(|| ports.iter().all(|port| std::net::TcpStream::connect(("127.0.0.1", *port)).is_ok()));
        Self { servers, ports, _folder: folder }
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.ports[0])
    }

    fn option(&self) -> String {
        format!(
            "timeout: 60\ncluster: {}\n",
            Vec::from_iter(self.ports.iter().map(|port| format!("nats://127.0.0.1:{port}"))).join(",")
        )
    }
}

/// A master with no key of its own.
fn second(options: &str) -> Site {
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
    for _ in 0..2 {
        assert_eq!(old.runner(&["cluster.import"]), data(r#"{"minions": 1, "jobs": 2, "results": 1}"#));
    }
    old.master = None;
    let new = second(&nats.option());
    assert_eq!(new.runner(&["jobs.lookup_jid", &done]), data(r#"{"web": "kept"}"#));
    assert_eq!(new.runner(&["mine.get", "*", "port"]), data(r#"{"web": 80}"#));
    web.reconnect(&new);
    web.sync();
    while web.next_job().1 != held {}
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
    eventually(|| {
        web.reconnect(&two);
        web.try_ask("_sync", fields! {}).is_some()
    });
    let jid = std::iter::repeat_with(|| web.next_job()).find(|(function, _)| function == "held.job").unwrap().1;
    eventually(|| {
        web.try_ask("_return", fields! { "jid" => jid, "return" => "stored" }).is_some_and(|answer| answer.is_truthy())
    });
    eventually(|| one.state(&jid, "web") == "done");

    nats.servers.clear();
    eventually(|| std::io::Read::read(&mut dial(two.request_port), &mut [0]).is_ok_and(|size| size == 0));
    let (status, text) = finish(two.salt(&["web", "test.ping"]));
    assert!(status == 1 && text.contains("not accepted"), "{text}");
}
