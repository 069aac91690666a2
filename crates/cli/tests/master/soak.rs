//! Each daemon's private memory and descriptors stay level under steady work.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use natron_api::Args;
use natron_data::msgpack::Packed;
use natron_data::{fields, packed};
use natron_ipc::{JobSpec, TargetSpec};

use crate::peer::{Peer, dial};
use crate::site::{Running, Site, eventually, free_port};

#[derive(Clone, Copy, Debug)]
struct Usage {
    private_kib: u64,
    descriptors: usize,
}

fn usage(daemon: &Running) -> Usage {
    let process = format!("/proc/{}", daemon.0.id());
    let status = fs::read_to_string(format!("{process}/status")).unwrap();
    let private = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    Usage {
        private_kib: private.trim().trim_end_matches(" kB").parse().unwrap(),
        descriptors: fs::read_dir(format!("{process}/fd")).unwrap().count(),
    }
}

/// Caches fill in the first `rounds`. Three times as many must then add no more than `slack`.
fn assert_level(daemon: &Running, rounds: usize, slack: Usage, mut round: impl FnMut(usize)) {
    (0..rounds).for_each(&mut round);
    let warm = usage(daemon);
    (rounds..4 * rounds).for_each(&mut round);
    let began = Instant::now();
    loop {
        let now = usage(daemon);
        if now.private_kib <= warm.private_kib + slack.private_kib
            && now.descriptors <= warm.descriptors + slack.descriptors
        {
            println!("{warm:?}, then {now:?}");
            return;
        }
        // Idle threads and workers take a while to go.
        assert!(began.elapsed() < Duration::from_secs(45), "it grew from {warm:?} to {now:?}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

fn job_spec(function: &str, argument: &str) -> JobSpec {
    let args = Args::of(Some(argument).filter(|argument| !argument.is_empty()));
    JobSpec::new(TargetSpec::new(Packed::of("web"), "glob"), function, &args).unwrap()
}

#[test]
fn the_master_stays_level() {
    let site = Site::start("timeout: 60");
    site.write("pillar/top.sls", "base:\n  '*': [all]\n");
    site.write("pillar/all.sls", "round: {{ grains.round }}\n");
    site.write("states/motd", "hello");
    let mut web = Peer::join(&site, "web", 1);
    // Large enough to fill SQLite's cache in the first rounds, and for a leak of one to show.
    let bulk = "x".repeat(16 << 10);
    assert_level(site.master.as_ref().unwrap(), 150, Usage { private_kib: 768, descriptors: 4 }, |round| {
        web.hang_up(&site);
        web.reconnect(&site);
        let mut client = site.client();
        client.listen().unwrap();
        web.ask("_own_pillar", fields! { "grains" => packed! { "round" => round } });
        web.ask("_minion_event", fields! { "tag" => "tick", "data" => bulk });
        web.ask("_mine", fields! { "data" => packed! { "round" => round } });
        web.ask("_serve_file", fields! { "path" => "motd", "loc" => 0 });
        let jid = client.publish_and_follow(&job_spec("test.echo", "hello")).unwrap().jid;
        assert_eq!(web.next_job().1, jid);
        assert!(web.answer(&jid, &bulk));
        while client.next_progress(None).unwrap().is_some() {}
    });
}

#[test]
fn the_minion_stays_level() {
    let site = Site::start("timeout: 60\nauto_accept: true");
    let minion = site.start_minion("web");
    let mut client = site.client();
    eventually(|| client.presence().unwrap().contains_key("web"));
    let bulk = "x".repeat(8 << 10);
    assert_level(&minion, 50, Usage { private_kib: 192, descriptors: 1 }, |round| {
        let other = if round % 10 == 0 { "saltutil.refresh_pillar" } else { "no.such_function" };
        for job_spec in [job_spec("test.echo", &bulk), job_spec(other, "")] {
            assert!(client.run(&job_spec).unwrap().1[0].result.is_some());
        }
    });
}

#[test]
fn the_api_stays_level() {
    let mut site = Site::new("");
    let port = free_port();
    let users = site.path("users");
    site.write("users", "ops:secret\n");
    site.write(
        "master.d/api.conf",
        &format!(
            "rest_cherrypy: {{host: 127.0.0.1, port: {port}, disable_ssl: true}}\nnetapi_enable_clients: [local]\n\
             external_auth: {{file: {{^filename: {}, ops: ['.*', '@events']}}}}",
            users.display()
        ),
    );
    site.restart();
    let api = Running(site.command("api", &[]).stderr(Stdio::null()).spawn().unwrap());
    eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
    let send = |line: &str, token: &str, body: &str| {
        let mut stream = dial(port);
        let headers =
            format!("X-Auth-Token: {token}\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        write!(stream, "{line} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n\r\n{body}").unwrap();
        stream
    };
    let ask = |line: &str, token: &str, body: &str| std::io::read_to_string(send(line, token, body)).unwrap();
    let session = ask("POST /login", "", r#"{"eauth": "file", "username": "ops", "password": "secret"}"#);
    let token = session.lines().find_map(|line| line.strip_prefix("X-Auth-Token: ")).unwrap();
    assert_level(&api, 100, Usage { private_kib: 1024, descriptors: 0 }, |_| {
        assert!(ask("GET /", "", "").contains("Welcome"));
        assert!(ask("POST /", "wrong", "").starts_with("HTTP/1.1 401"));
        let ping = r#"{"client": "local", "tgt": "*", "fun": "test.ping"}"#;
        assert!(ask("POST /", token, ping).starts_with("HTTP/1.1 200"));
        send("GET /events", token, "").read_exact(&mut [0; 12]).unwrap();
        assert!(ask("POST /hook/tick", token, "{}").contains("success"));
    });
}
