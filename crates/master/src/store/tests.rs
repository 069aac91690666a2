use std::time::Duration;

use natron_data::packed;

use super::*;

fn job(jid: &str) -> StoredJob {
    let timeout = Duration::from_secs(5);
    let gather_timeout = Duration::from_secs(10);
    StoredJob {
        jid: jid.to_owned(),
        load: packed! { "fun" => "test.ping" },
        deadline: 100,
        timeout,
        gather_timeout,
        is_held: true,
    }
}

fn result(id: &str, value: &str) -> Change {
    Change::Result { jid: "1".into(), id: id.into(), result: packed! { "return" => value } }
}

fn mark(id: &str, state: JobState) -> Change {
    Change::Mark { jid: "1".into(), ids: vec![id.into()], state, reason: None }
}

fn apply(writer: &mut Writer, change: Change) -> (bool, usize) {
    assert_eq!(Change::unpack(change.pack().view()).as_ref(), Some(&change));
    let effect = writer.apply([&change].into_iter(), &[]).unwrap().remove(0);
    (effect.holds, effect.moved.len())
}

#[test]
fn a_job_moves_only_forwards_and_keeps_its_first_result() {
    let directory = tempfile::tempdir().unwrap();
    let mut writer = Writer::open(directory.path(), directory.path()).unwrap();
    let targets = [("a", JobState::Delivered), ("b", JobState::Waiting), ("c", JobState::Expired)];
    let targets: Vec<_> = targets.map(|(id, state)| (id.to_owned(), state)).into();
    assert_eq!(apply(&mut writer, Change::Job { job: job("1"), targets: targets.clone() }), (true, 3));
    assert_eq!(apply(&mut writer, Change::Job { job: job("1"), targets: targets.clone() }), (true, 0));
    assert_eq!(apply(&mut writer, Change::Job { job: StoredJob { deadline: 7, ..job("1") }, targets }), (false, 0));

    for never_sent in ["b", "c", "stranger"] {
        assert_eq!(apply(&mut writer, result(never_sent, "forged")), (false, 0));
    }
    assert_eq!(apply(&mut writer, mark("a", JobState::Lost)), (true, 1));
    assert_eq!(apply(&mut writer, result("a", "late")), (true, 1));
    assert_eq!(apply(&mut writer, result("a", "again")), (true, 0));
    assert_eq!(apply(&mut writer, mark("a", JobState::Lost)), (true, 0));

    let reader = Reader::open(directory.path(), directory.path()).unwrap();
    assert_eq!(reader.results("1").unwrap(), [("a".to_owned(), packed! { "return" => "late" })]);
    assert_eq!(reader.open_jobs().unwrap(), [job("1")]);
    assert!(writer.expire(200).unwrap().is_empty(), "a job that is still waiting is kept");
    assert_eq!(apply(&mut writer, mark("b", JobState::Sent)), (true, 1));
    assert_eq!(apply(&mut writer, mark("b", JobState::Sent)), (true, 0));
    assert_eq!(apply(&mut writer, mark("b", JobState::Skipped)), (true, 1));
    assert!(writer.expire(100).unwrap().is_empty());
    assert_eq!(writer.expire(200).unwrap(), [("1".to_owned(), true)]);
    assert!(reader.jids().unwrap().is_empty() && reader.states("1").unwrap().is_empty());
}

#[test]
fn a_repeated_report_is_stored_once() {
    let directory = tempfile::tempdir().unwrap();
    let mut writer = Writer::open(directory.path(), directory.path()).unwrap();
    let report = |jid, id: &str| Change::Report { job: job(jid), id: id.into(), once: "x".into(), result: packed! {} };
    assert_eq!(apply(&mut writer, report("1", "a")), (true, 1));
    assert_eq!(apply(&mut writer, report("2", "a")), (true, 0));
    let other = StoredJob { load: packed! { "fun" => "cmd.run" }, ..job("1") };
    let clash = Change::Report { job: other, id: "b".into(), once: "x".into(), result: packed! {} };
    assert_eq!(apply(&mut writer, clash), (false, 0));
    assert_eq!(apply(&mut writer, report("1", "b")), (true, 1), "each host of one job reports");
    assert_eq!(Reader::open(directory.path(), directory.path()).unwrap().jids().unwrap(), ["1"]);
}

#[test]
fn a_store_from_a_later_release_is_left_alone() {
    let directory = tempfile::tempdir().unwrap();
    drop(Writer::open(directory.path(), directory.path()).unwrap());
    Connection::open(path(directory.path())).unwrap().execute_batch("PRAGMA user_version = 3").unwrap();
    assert!(Writer::open(directory.path(), directory.path()).err().unwrap().message().contains("has format 3"));
}

fn open(directory: &tempfile::TempDir) -> (Writer, Reader) {
    let writer = Writer::open(directory.path(), directory.path()).unwrap();
    (writer, Reader::open(directory.path(), directory.path()).unwrap())
}

#[test]
fn a_restated_job_moves_only_forwards() {
    let directories = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [(mut ahead, source), (mut behind, copy)] = directories.each_ref().map(open);
    let targets = Vec::from(["done", "sent", "waiting"].map(|id| (id.to_owned(), JobState::Waiting)));
    for writer in [&mut ahead, &mut behind] {
        apply(writer, Change::Job { job: job("1"), targets: targets.clone() });
    }
    for change in [mark("done", JobState::Sent), result("done", "kept"), mark("sent", JobState::Expired)] {
        apply(&mut ahead, change);
    }
    apply(&mut behind, mark("sent", JobState::Sent));
    for change in source.restate_job("1").unwrap() {
        apply(&mut behind, change.unwrap());
    }
    let states = Vec::from_iter(copy.states("1").unwrap().into_iter().map(|progress| progress.state));
    assert_eq!(states, [JobState::Done, JobState::Sent, JobState::Waiting]);
    assert_eq!(copy.results("1").unwrap(), source.results("1").unwrap());
}

#[test]
fn the_later_version_of_a_key_holds_in_either_order() {
    let version = |pem: Option<&str>, changed| KeyFile { pem: pem.map(str::to_owned), changed };
    let pairs = [
        [version(Some("key"), 1), version(None, 2)],
        [version(None, 1), version(Some("key"), 2)],
        [version(Some("key"), 0), version(None, 0)],
    ];
    let directory = tempfile::tempdir().unwrap();
    let (mut writer, reader) = open(&directory);
    for (number, [earlier, later]) in pairs.iter().enumerate() {
        let path = format!("minions/{number}");
        let holds = [earlier, later, earlier].map(|file| {
            apply(&mut writer, Change::Fact { fact: Fact::Keys, id: path.clone(), value: Some(file.pack()) }).0
        });
        assert_eq!((holds, reader.key_file(&path).unwrap().as_ref()), ([true, true, false], Some(later)));
    }
}

#[test]
fn a_request_holds_once_and_old_ones_are_not_taken_for_new() {
    let directory = tempfile::tempdir().unwrap();
    let (mut writer, reader) = open(&directory);
    let request = |time| Request { id: "web".into(), session: 1, time, nonce: "n".into() };
    assert_eq!([(); 2].map(|()| apply(&mut writer, Change::Request(request(100))).0), [true, false]);
    assert_eq!(reader.seen(&request(100)).unwrap(), Seen::Before);
    apply(&mut writer, Change::Request(request(101 + REQUEST_MEMORY)));
    assert_eq!([100, 101].map(|time| reader.seen(&request(time)).unwrap()), [Seen::Perhaps, Seen::Never]);
}

#[test]
fn no_damage_keeps_the_store_from_opening() {
    const PAGE: usize = 4096;
    let directory = tempfile::tempdir().unwrap();
    let (mut writer, reader) = open(&directory);
    for jid in 100..200 {
        let targets = vec![("a".to_owned(), JobState::Waiting)];
        apply(&mut writer, Change::Job { job: job(&jid.to_string()), targets });
    }
    drop((reader, writer));
    let whole = std::fs::read(path(directory.path())).unwrap();
    let mut saved = 0;
    for page in 0..whole.len() / PAGE {
        let mut overwritten = whole.clone();
        overwritten[page * PAGE..][..PAGE].fill(0xee);
        let mut flipped = whole.clone();
        flipped[page * PAGE + PAGE - 40] ^= 0x10;
        for damaged in [&overwritten[..], &flipped, &whole[..page * PAGE + 100]] {
            std::fs::write(path(directory.path()), damaged).unwrap();
            let (mut writer, reader) = open(&directory);
            saved += usize::from(damaged == overwritten && reader.open_jobs().unwrap().len() > 50);
            let targets = vec![("a".to_owned(), JobState::Waiting)];
            assert_eq!(apply(&mut writer, Change::Job { job: job("999"), targets }), (true, 1), "page {page}");
            assert_eq!(reader.open_jobs().unwrap().last(), Some(&job("999")), "page {page}");
            drop((reader, writer));
        }
    }
    assert!(saved > whole.len() / PAGE / 2, "one bad page mostly costs only the jobs in it");
}
