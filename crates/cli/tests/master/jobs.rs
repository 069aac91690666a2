//! Every job is accounted for on every minion, whatever the minion or the master does meanwhile.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use natron_data::{fields, packed};

use crate::peer::Peer;
use crate::site::{Site, data, eventually, finish};

const FAILED: &str = "ERROR: Minions returned with non-zero exit code";

#[test]
fn a_missing_minion_fails_every_mode() {
    let site = Site::start("timeout: 60");
    let (mut web, db) = (Peer::join(&site, "web", 1), Peer::join(&site, "db", 2));
    db.hang_up(&site);
    for (mode, jobs) in
        [("-v", 1), ("--static", 1), ("--async", 1), ("--hide-timeout", 1), ("--summary", 1), ("--batch=1", 2)]
    {
        for target in [&["*"][..], &["-L", "web,unknown"]] {
            let salt = site.salt(&[&[mode], target, &["test.ping"]].concat());
            for _ in 0..jobs {
                let (_, jid) = web.next_job();
                web.answer(&jid, true);
            }
            let (status, text) = finish(salt);
            assert!(status == 1 && text.contains(FAILED), "{mode} {target:?}: {text}");
        }
    }
}

#[test]
fn a_stock_minion_is_asked_after_its_job_and_is_never_sent_it_twice() {
    let site = Site::start("timeout: 0.2\ngather_job_timeout: 30");
    let mut web = Peer::join(&site, "web", 1);
    let salt = site.salt(&["web", "test.sleep"]);
    let (_, jid) = web.next_job();
    let mut answer = |found| {
        let (function, question) = web.next_job();
        assert!(function == "saltutil.find_job" && web.answer(&question, found));
    };
    answer(packed! { "jid" => jid });
    eventually(|| site.state(&jid, "web") == "running");
    answer(packed! {});
    answer(packed! {});
    let (status, text) = finish(salt);
    assert!(status == 1 && text.contains("Minion did not return. [No response"), "{text}");
    assert_eq!(site.state(&jid, "web"), "lost");
    assert!(web.answer(&jid, "late"));
    assert_eq!(
        (site.state(&jid, "web"), site.runner(&["jobs.lookup_jid", &jid])),
        ("done".to_owned(), data(r#"{"web": "late"}"#))
    );
}

#[test]
fn held_jobs_outlast_the_master_and_arrive_in_order() {
    let mut site = Site::start("timeout: 60");
    let (mut stock, mut natron) = (Peer::join(&site, "stock", 1), Peer::join(&site, "natron", 2));
    [&stock, &natron].iter().for_each(|peer| peer.hang_up(&site));
    let held = ["first", "second", "third"].map(|function| site.send(&["--deliver-within=10m", "*", function]));
    let brief = site.send(&["--deliver-within=0.2", "*", "too.late"]);
    eventually(|| site.state(&brief, "stock") == "expired");
    assert_eq!(site.state(&held[0], "stock"), "waiting");
    site.restart();

    // Whoever claims a stock minion's id has to prove it before the one delivery is spent.
    stock.reconnect(&site);
    for (turn, jid) in held.iter().enumerate() {
        let (function, question) = stock.next_job();
        assert_eq!((&*function, &*site.state(jid, "stock")), ("saltutil.running", "waiting"));
        stock.answer(&question, [(); 0]);
        assert_eq!(stock.next_job().1, *jid);
        assert!(held[turn + 1..].iter().all(|later| site.state(later, "stock") == "waiting"));
        stock.answer(jid, true);
    }

    for _ in 0..2 {
        natron.reconnect(&site);
        natron.sync();
        assert_eq!(natron.next_held_job().unwrap(), held[0], "it comes until the minion says that it has it");
        natron.hang_up(&site);
    }
    assert_eq!(site.metric("sign_ins_total"), 0);
}

#[test]
fn a_held_job_waits_for_one_that_was_lost_and_still_runs_even_past_its_deadline() {
    let site = Site::start("timeout: 0.2\ngather_job_timeout: 30");
    let mut web = Peer::join(&site, "web", 1);
    let first = site.send(&["--deliver-within=10m", "web", "first"]);
    assert_eq!(web.next_held_job().unwrap(), first);
    web.hang_up(&site);
    eventually(|| site.state(&first, "web") == "lost");

    web.reconnect(&site);
    let second = site.send(&["--deliver-within=2", "web", "second"]);
    for _ in 0..4 {
        // An earlier question about the first may still be unanswered.
        let question =
            std::iter::repeat_with(|| web.next_job()).find(|(function, _)| function != "saltutil.find_job").unwrap();
        assert_eq!(question.0, "saltutil.running");
        web.answer(&question.1, [packed! { "jid" => first }]);
    }
    web.answer(&first, true);
    assert_eq!(web.next_held_job().unwrap(), second);
}

#[test]
fn a_key_that_is_deleted_while_the_master_is_down_takes_its_held_jobs_with_it() {
    let mut site = Site::start("");
    Peer::join(&site, "web", 1).hang_up(&site);
    let held = site.send(&["--deliver-within=10m", "web", "secret"]);
    site.master = None;
    site.succeed("key", &["-y", "-d", "web"]);
    site.restart();
    eventually(|| site.state(&held, "web") == "expired");
}

#[test]
fn salt_goes_on_waiting_across_a_restart_of_the_master() {
    let mut site = Site::start("timeout: 60");
    let (mut web, mut db) = (Peer::join(&site, "web", 1), Peer::join(&site, "db", 2));
    let mut salt = site.salt(&["--out=txt", "*", "test.ping"]);
    let mut lines = BufReader::new(salt.stdout.take().unwrap()).lines();
    let (_, jid) = web.next_job();
    web.answer(&jid, "before");
    assert_eq!(lines.next().unwrap().unwrap(), "web: before");
    site.restart();
    db.reconnect(&site);
    db.answer(&jid, "x".repeat(5 << 20));
    assert_eq!(Vec::from_iter(lines.map(|line| line.unwrap().len())), [4 + (5 << 20)]);
    assert_eq!(finish(salt).0, 0);
}

#[test]
fn a_minion_of_unknown_grains_decides_for_itself() {
    let site = Site::start("timeout: 0.2\ngather_job_timeout: 30");
    let (mut web, mut db) = (Peer::join(&site, "web", 1), Peer::join(&site, "db", 2));
    web.ask("_pillar", fields! { "grains" => packed! { "role" => "web" } });
    let preview = |target| site.succeed("exec", &["--out=txt", "--preview-target", "-C", target]);
    assert_eq!(
        [preview("G@role:web"), preview("w* and G@role:web"), preview("not G@role:web")],
        ["['db', 'web']\n", "['web']\n", "['db']\n"]
    );

    let salt = site.salt(&["--out=txt", "-G", "role:web", "test.ping"]);
    let (_, jid) = web.next_job();
    web.answer(&jid, true);
    assert_eq!(db.next_job().1, jid);
    for (expected, answer) in
        [("saltutil.find_job", packed! {}), ("match.grain", natron_data::msgpack::Packed::of(false))]
    {
        let (function, question) = db.next_job();
        assert!(function == expected && db.answer(&question, answer));
    }
    assert_eq!((finish(salt), site.state(&jid, "db")), ((0, "web: True\n".to_owned()), "skipped".to_owned()));
}

#[test]
fn a_jobs_own_pillar_does_not_replace_the_one_that_targets_use() {
    let site = Site::start("");
    site.write("pillar/top.sls", "base:\n  '*': [all]\n");
    site.write("pillar/all.sls", "tier: gold\n");
    let mut web = Peer::join(&site, "web", 1);
    let overridden = fields! { "pillar_override" => packed! { "tier" => "tin" } };
    for request in
        [fields! {}, overridden, fields! { "pillarenv" => "dev" }, fields! { "usual" => false, "saltenv" => "dev" }]
    {
        web.ask("_pillar", request);
        assert_eq!(site.runner(&["cache.pillar", "web"]), data(r#"{"web": {"tier": "gold"}}"#));
    }
    web.ask("_own_pillar", fields! { "usual" => true, "pillarenv" => "dev" });
    assert_eq!(site.runner(&["cache.pillar", "web"]), data(r#"{"web": {}}"#));
}

#[test]
fn finished_jobs_expire() {
    let site = Site::start("keep_jobs_seconds: 1\ntimeout: 1");
    let mut web = Peer::join(&site, "web", 1);
    let done = site.send(&["web", "test.ping"]);
    web.answer(&done, true);
    web.hang_up(&site);
    let held = site.send(&["--deliver-within=1h", "web", "test.ping"]);
    eventually(|| site.runner(&["jobs.list_jobs"]).as_dict().unwrap().keys() == [&*held]);
}

#[test]
fn ranges_are_asked_of_the_range_server() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = Site::start(&format!(
        "range_server: {}\nnodegroups: {{racked: ['R@%rack:1&a', 'or', 'N@none'], none: 'R@%none'}}",
        server.local_addr().unwrap()
    ));
    let _peers = (Peer::join(&site, "web", 1), Peer::join(&site, "db", 2));
    let preview = |words: &[&str], answers: &[(&str, &str)]| {
        let salt = site.salt(&[&["--out=txt", "--preview-target"], words].concat());
        for (query, answer) in answers {
            let (mut stream, _) = server.accept().unwrap();
            let request =
                Vec::from_iter(BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
            assert_eq!(request[0], format!("GET /range/list?{query} HTTP/1.1"));
            write!(stream, "HTTP/1.0 {answer}").unwrap();
        }
        finish(salt)
    };
    assert_eq!(
        preview(&["-R", "%机房 a"], &[("%25%E6%9C%BA%E6%88%BF%20a", "200 OK\r\n\r\nweb\r\nother\r\n")]),
        (0, "['web']\n".to_owned())
    );
    assert_eq!(preview(&["-C", "not R@x"], &[("x", "200 OK\r\n\r\nweb\n")]), (0, "['db']\n".to_owned()));
    assert_eq!(
        preview(&["-N", "racked"], &[("%25rack%3A1%26a", "200 OK\r\n\r\ndb"), ("%25none", "200 OK\r\n\r\n")]),
        (0, "['db']\n".to_owned())
    );
    // With no answer, `not R@x` must not come to mean everyone.
    for failure in ["500 Oops\r\n\r\n", "200 OK\r\nRangeException: no such cluster\r\n\r\n", "200 OK\r\n\r\nweb or *"] {
        let (status, text) = preview(&["-C", "not R@x"], &[("x", failure)]);
        assert!(status == 1 && text.contains("range server"), "{text}");
    }
}
