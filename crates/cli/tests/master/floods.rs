//! Garbage, huge frames, stalled peers and floods of sign-ins neither stop the master nor grow it without bound.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use natron_data::{fields, packed};
use natron_wire::client::{Answer, Identity};

use crate::peer::{Peer, connect, dial, identity, is_refusal, sign_in};
use crate::site::{Site, data, eventually};

/// A connection that has shaken hands in ZMTP 2.0, and then claims a frame of some size.
fn claim(port: u16, size: u64) -> TcpStream {
    let mut stream = dial(port);
    stream.write_all(&[&b"\xff\0\0\0\0\0\0\0\x01\x7f\x01\x03\0\0\x02"[..], &size.to_be_bytes()].concat()).unwrap();
    stream
}

fn peak_mebibytes(site: &Site) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", site.master.as_ref().unwrap().0.id())).unwrap();
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<usize>().ok())
        .unwrap()
        >> 10
}

#[track_caller]
fn assert_serves(site: &Site, web: &mut Peer) {
    let jid = site.send(&["web", "test.ping"]);
    while web.next_job().1 != jid {}
    assert!(web.answer(&jid, "x".repeat(100_000)));
}

#[test]
fn garbage_is_answered_or_dropped() {
    let site = Site::start("");
    let (mut web, mut random) = (Peer::join(&site, "web", 1), fastrand::Rng::with_seed(1));
    for port in [site.request_port, site.publish_port] {
        for size in [u64::MAX, 1 << 40, (64 << 20) + 1] {
            assert!(
                claim(port, size).read_to_end(&mut Vec::new()).is_ok(),
                "a frame past the limit ends the connection"
            );
        }
        for _ in 0..200 {
            let mut stream = if random.bool() { dial(port) } else { claim(port, 0) };
            _ = stream.write_all(&Vec::from_iter((0..random.usize(..2000)).map(|_| random.u8(..))));
        }
    }
    let (mut connection, sound) = (connect(&site), web.forge(fields! {}, fields! {}));
    for message in [&b""[..], &[0xc1], &[0x91; 100_000], b"\xdf\xff\xff\xff\xff", &sound.bytes()[..40]] {
        assert!(is_refusal(&connection.request(message).unwrap()));
    }
    // Each command, with every field of a wrong type, is answered.
    let commands = "_return _job_state _sync _pillar _minion_event _mine _mine_get _mine_delete _file_recv _file_list _file_hash _serve_file \
        _file_find _master_opts minion_pub pub_ret minion_runner";
    for command in commands.split_whitespace() {
        for odd in
            [packed! { 1 => [()] }, natron_data::msgpack::Packed::of([-1]), natron_data::msgpack::Packed::of(-1.5)]
        {
            let names =
                "jid return running grains saltenv pillarenv tag events data tgt tgt_type fun path loc prefix arg"
                    .split(' ');
            web.ask(command, names.map(|name| (name, &odd)).collect());
        }
    }
    assert_serves(&site, &mut web);
}

#[test]
fn peers_that_stall_in_large_frames_are_held_within_a_budget() {
    let site = Site::start("");
    let mut web = Peer::join(&site, "web", 1);
    let silent: Vec<_> =
        (0..200).map(|number| dial(if number % 2 == 0 { site.request_port } else { site.publish_port })).collect();
    let (port, filler) = (site.request_port, vec![0; 1 << 20]);
    let stall = || {
        let mut stream = claim(port, 60 << 20);
        stream.set_write_timeout(Some(Duration::from_secs(2))).unwrap();
        _ = (0..50).try_for_each(|_| stream.write_all(&filler));
        stream
    };
    let stalled: Vec<_> = std::thread::scope(|scope| {
        Vec::from_iter((0..20).map(|_| scope.spawn(stall))).into_iter().map(|own| own.join().unwrap()).collect()
    });
    assert_serves(&site, &mut web);
    assert!(peak_mebibytes(&site) < 350, "{} MiB for 1,000 MiB of frames", peak_mebibytes(&site));
    drop((silent, stalled));
    eventually(|| site.metric("connections") == 2);
}

#[test]
fn a_flood_of_sign_ins_fills_no_disk_and_locks_nobody_out() {
    let site = Site::start("max_pending_keys: 10");
    let (mut web, stranger) = (Peer::join(&site, "web", 1), identity("", 2));
    let answers = Vec::from_iter(
        (0..40).map(|number| sign_in(&site, &Identity { id: format!("flood{number}"), ..stranger.clone() })),
    );
    assert!(answers[..10].iter().all(|answer| matches!(answer, Answer::Pending)));
    assert!(answers[10..].iter().all(|answer| matches!(answer, Answer::Full)));
    assert_eq!(fs::read_dir(site.pki().join("minions_pre")).unwrap().count(), 10);
    assert!(matches!(sign_in(&site, &web.me), Answer::Accepted(_)));
    assert_serves(&site, &mut web);
}

#[test]
fn a_pillar_that_hangs_or_crashes_costs_only_its_own_request() {
    let site = Site::start("pillar_timeout: 5\nworker_threads: 1");
    site.write("pillar/top.sls", "base:\n  '*': [all]\n");
    site.write("pillar/all.sls", "said: {{ salt['cmd.shell'](grains['run']) }}\n");
    let mut web = Peer::join(&site, "web", 1);
    let mut pillar = |command: &str| web.ask("_own_pillar", fields! { "grains" => packed! { "run" => command } });
    assert!(pillar("exec sleep 600").to_string().contains("pillar_timeout"));
    assert!(pillar("kill -KILL $PPID").to_string().contains("ended without an answer"));
    assert_eq!(pillar("echo fine"), data(r#"{"said": "fine"}"#));
}
