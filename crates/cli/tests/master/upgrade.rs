//! What the release 76fc844 stored is read whole. `tests/upgrade/make-fleet` made it, and says what is in it.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::cluster::{Nats, second};
use crate::site::{Site, data, eventually, holds_text};

const ARCHIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/upgrade/fleet-76fc844.tar.gz");
const OPTIONS: &str = "keep_jobs_seconds: 0\n";
const SECRET: &str = "open sesame";

/// Puts the content of one of the archive's directories in a place.
fn unpack(member: &str, place: &Path) {
    fs::create_dir_all(place).unwrap();
    let mut tar = Command::new("tar");
    tar.args(["--no-same-owner", "--strip-components=1", "-xzf", ARCHIVE, "-C"]).arg(place).arg(member);
    assert!(tar.status().unwrap().success());
}

fn jid(name: &str) -> String {
    let output = Command::new("tar").args(["-xzOf", ARCHIVE, &format!("jids/{name}")]).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn assert_has_everything(site: &Site) {
    assert_eq!(site.runner(&["cache.pillar", "web1"]), data(r#"{"web1": {"door": "open sesame"}}"#));
    assert!(site.runner(&["cache.grains", "web1"]).to_string().contains("'id': 'web1'"));
    assert_eq!(site.runner(&["mine.get", "web1", "greeting"]), data(r#"{"web1": "hello"}"#));
    assert_eq!(site.runner(&["jobs.lookup_jid", &jid("done")]), data(r#"{"web1": "open sesame"}"#));
    assert_eq!(site.state(&jid("held"), "web1"), "waiting");
}

#[test]
fn a_masters_store_and_a_minions_records_are_taken_over() {
    let mut site = Site::new(OPTIONS);
    unpack("single", &site.path(""));
    unpack("minion", &site.path("minion"));
    assert!(holds_text(&site.path("var/cache"), SECRET));
    assert_has_everything(&site);
    site.restart();
    assert_has_everything(&site);
    assert!(!holds_text(&site.path("var/cache"), SECRET));

    let _minion = site.start_minion("web1");
    let result = |name| site.runner(&["jobs.lookup_jid", &jid(name)]).to_string();
    eventually(|| result("late") == "{'web1': 'late'}" && result("held") == "{'web1': 'held'}");
    eventually(|| result("cut").contains("The job was interrupted"));
    let schedule = site.succeed("exec", &["-t", "60", "web1", "schedule.list"]);
    assert!(schedule.contains("nightly") && schedule.contains("15 2 * * *"), "{schedule}");
}

#[test]
#[ignore = "needs nats-server"]
fn a_clusters_streams_are_taken_over_and_sealed() {
    for has_store in [true, false] {
        let directory = TempDir::new().unwrap();
        unpack("nats", &directory.path().join("0"));
        assert!(holds_text(directory.path(), SECRET) && holds_text(directory.path(), "PRIVATE KEY"));
        let nats = Nats::start_in(directory, 1, &[]);
        let options = nats.option() + OPTIONS;
        let mut first = Site::new(&options);
        if has_store {
            unpack("cluster", &first.path(""));
        }
        first.restart();
        assert_has_everything(&first);

        // A new master has only the sealed streams to learn from, and a deleted key's file does not count.
        let mut later = second(&options);
        eventually(|| later.runner(&["jobs.list_jobs"]) == first.runner(&["jobs.list_jobs"]));
        later.master = None;
        fs::copy(later.pki().join("minions/web1"), later.pki().join("minions/gone")).unwrap();
        later.restart();
        assert_has_everything(&later);
        assert!(!later.pki().join("minions/gone").exists());
        eventually(|| !holds_text(nats.directory.path(), SECRET) && !holds_text(nats.directory.path(), "PRIVATE KEY"));
        assert!(!holds_text(&first.path("var/cache"), SECRET));
    }
}
