use std::time::Duration;

use natron_data::packed;

use super::*;

fn job(jid: &str) -> Job {
    let (timeout, patience) = (Duration::from_secs(5), Duration::from_secs(10));
    Job { jid: jid.to_owned(), load: packed! { "fun" => "test.ping" }, deadline: 100, timeout, patience }
}

fn result(id: &str, value: &str) -> Change {
    Change::Result { jid: "1".into(), id: id.into(), result: packed! { "return" => value } }
}

fn mark(id: &str, state: State) -> Change {
    Change::Mark { jid: "1".into(), ids: vec![id.into()], state, reason: None }
}

fn apply(writer: &mut Writer, change: Change) -> (bool, usize) {
    assert_eq!(Change::unpack(change.pack().view()).as_ref(), Some(&change));
    let effect = writer.apply([&change].into_iter(), &[]).unwrap().remove(0);
    (effect.holds, effect.moved.len())
}

#[test]
fn a_job_moves_only_forwards_and_keeps_its_first_result() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::open(folder.path()).unwrap();
    let targets = [("a", State::Delivered), ("b", State::Waiting), ("c", State::Expired)];
    let targets: Vec<_> = targets.map(|(id, state)| (id.to_owned(), state)).into();
    assert_eq!(apply(&mut writer, Change::Job { job: job("1"), targets: targets.clone() }), (true, 3));
    assert_eq!(apply(&mut writer, Change::Job { job: job("1"), targets: targets.clone() }), (true, 0));
    assert_eq!(apply(&mut writer, Change::Job { job: Job { deadline: 7, ..job("1") }, targets }), (false, 0));

    for never_sent in ["b", "c", "stranger"] {
        assert_eq!(apply(&mut writer, result(never_sent, "forged")), (false, 0));
    }
    assert_eq!(apply(&mut writer, mark("a", State::Lost)), (true, 1));
    assert_eq!(apply(&mut writer, result("a", "late")), (true, 1));
    assert_eq!(apply(&mut writer, result("a", "again")), (true, 0));
    assert_eq!(apply(&mut writer, mark("a", State::Lost)), (true, 0));

    let reader = Reader::open(folder.path()).unwrap();
    assert_eq!(reader.results("1").unwrap(), [("a".to_owned(), packed! { "return" => "late" })]);
    assert_eq!(reader.open_jobs().unwrap(), [job("1")]);
    assert!(!writer.expire(200).unwrap(), "a job that is still waiting is kept");
    assert_eq!(apply(&mut writer, mark("b", State::Sent)), (true, 1));
    assert_eq!(apply(&mut writer, mark("b", State::Sent)), (true, 0));
    assert_eq!(apply(&mut writer, mark("b", State::Skipped)), (true, 1));
    assert!(!writer.expire(100).unwrap() && writer.expire(200).unwrap());
    assert!(reader.jids().unwrap().is_empty() && reader.states("1").unwrap().is_empty());
}

#[test]
fn a_repeated_report_is_stored_once() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::open(folder.path()).unwrap();
    let report = |jid, id: &str| Change::Report { job: job(jid), id: id.into(), once: "x".into(), result: packed! {} };
    assert_eq!(apply(&mut writer, report("1", "a")), (true, 1));
    assert_eq!(apply(&mut writer, report("2", "a")), (true, 0));
    assert_eq!(apply(&mut writer, report("1", "b")), (false, 0));
    assert_eq!(Reader::open(folder.path()).unwrap().jids().unwrap(), ["1"]);
}

#[test]
fn a_store_from_a_later_release_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    drop(Writer::open(folder.path()).unwrap());
    Connection::open(path(folder.path())).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
    assert!(Writer::open(folder.path()).err().unwrap().message().contains("has format 2"));
}
