//! A real minion's processes, and what a master logs of their jobs.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixStream;

use natron_data::packed;
use natron_ipc::frame;
use natron_ipc::master::Message;
use rustix::process::{Pid, Signal, kill_process};

use crate::site::{Running, Site, eventually, finish};

fn connected_minion(site: &Site) -> Running {
    let minion = site.start_minion("web");
    eventually(|| finish(site.salt(&["web", "test.ping"])).0 == 0);
    minion
}

fn children(pid: u32) -> Vec<u32> {
    let parent_of = |process: u32| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    let processes = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    processes.filter(|process| parent_of(*process) == Some(pid)).collect()
}

fn kill(pid: u32) {
    kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), Signal::KILL).unwrap();
}

#[test]
fn jobs_are_forked_by_a_helper_that_the_daemon_does_not_go_on_without() {
    let site = Site::start("auto_accept: true");
    let mut minion = connected_minion(&site);
    let [helper] = children(minion.0.id())[..] else { panic!("the daemon has other children than its helper") };
    assert_eq!(fs::read_dir(format!("/proc/{helper}/task")).unwrap().count(), 1);

    // A command gets none of the helper's blocked signals.
    let (_, blocked) = finish(site.salt(&["web", "cmd.run", "grep SigBlk /proc/self/status"]));
    assert!(blocked.contains("0000000000000000"), "{blocked}");
    eventually(|| children(helper).is_empty());

    let sleeping = site.salt(&["web", "test.sleep", "60"]);
    eventually(|| finish(site.salt(&["web", "saltutil.running"])).1.contains("test.sleep"));
    eventually(|| children(helper).len() == 1);
    kill(children(helper)[0]);
    let (status, said) = finish(sleeping);
    assert!(status == 1 && said.contains("ended by SIGKILL"), "{said}");

    kill(helper);
    assert_eq!(minion.0.wait().unwrap().code(), Some(1));
}

#[test]
fn the_debug_log_follows_a_job_and_has_no_secrets() {
    let mut site = Site::start("auto_accept: true");
    site.write("pillar/top.sls", "base: {'*': [db]}");
    site.write("pillar/db.sls", "password: hunter2");
    site.master = None;
    let _master = Running(site.command("master", &["--log-file-level=debug"]).spawn().unwrap());
    let _minion = connected_minion(&site);
    let jid = site.send(&["web", "pillar.get", "password", "default=swordfish"]);
    eventually(|| site.state(&jid, "web") == "done");

    let log = site.log();
    let of_job: Vec<_> = log.lines().filter(|line| line.contains(&format!("[JID: {jid}]"))).collect();
    for words in ["Publishing \"pillar.get\"", "web requests _return", "on web is done"] {
        assert!(of_job.iter().any(|line| line.contains(words)), "{words}: {log}");
    }
    assert!(log.contains("Compiled the pillar of web"), "{log}");
    assert!(!log.contains("hunter2") && !log.contains("swordfish"), "{log}");
}

#[test]
fn a_program_of_another_release_is_told_so_and_not_left_waiting() {
    let site = Site::start("");
    let mut stream = UnixStream::connect(site.path("var/run/salt/master/natron.sock")).unwrap();
    let request = packed! { "do" => "presence", "version" => 1 };
    stream.write_all(&[&(request.bytes().len() as u32).to_be_bytes(), request.bytes()].concat()).unwrap();
    let Ok(Message::Reply(Err(problem))) = frame::read(&stream) else { panic!("it was not refused") };
    assert_eq!(problem, natron_ipc::master::version_mismatch());
    assert!(frame::read::<Message>(&stream).is_err());
}
