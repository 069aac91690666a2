//! State runs in a directory of their own.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use tempfile::TempDir;

const NATRON: &str = env!("CARGO_BIN_EXE_natron");

struct Site(TempDir);

impl Site {
    /// `HERE` in a file stands for the site's directory.
    fn new(files: &[(&str, &str)]) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        let options = "{id: one, root_dir: HERE, file_client: local, enable_fqdns_grains: false, \
                       file_roots: {base: [HERE]}, pillar_roots: {base: [HERE/pillar]}}";
        for (name, text) in [("minion", options)].iter().chain(files) {
            let path = site.0.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text.replace("HERE", site.0.path().to_str().unwrap())).unwrap();
        }
        site
    }

    fn call(&self, args: &[&str]) -> Command {
        let mut command = Command::new(NATRON);
        command.args(["call", "-c"]).arg(self.0.path()).args(args).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }
}

fn said(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

#[test]
fn the_example_site_applies_and_then_changes_nothing() {
    let copy = tempfile::tempdir().unwrap();
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples");
    assert!(Command::new("cp").arg("-r").arg(examples).arg(copy.path()).status().unwrap().success());
    fs::remove_dir_all(copy.path().join("examples/site/out")).ok();
    let run = || said(&Command::new(copy.path().join("examples/run")).env("NATRON", NATRON).output().unwrap());
    let (first, second) = (run(), run());
    assert!(first.contains("Succeeded: 5 (changed=5)") && first.contains("reloading with port = 8080"), "{first}");
    assert!(second.contains("Succeeded: 5\n"), "{second}");
}

#[test]
fn a_second_run_is_refused_or_waits() {
    let slow = "hold:\n  cmd.run:\n    - name: touch HERE/began; until test -e HERE/go; do sleep 0.02; done; touch HERE/ended\n";
    let site = Site::new(&[("slow.sls", slow), ("next.sls", "after:\n  cmd.run:\n    - name: test -e HERE/ended\n")]);
    let first = site.call(&["state.apply", "slow"]).spawn().unwrap();
    while !site.has("began") {
        std::thread::sleep(Duration::from_millis(10));
    }
    let refused = site.call(&["state.apply", "next"]).output().unwrap();
    let mut queued = site.call(&["state.apply", "next", "queue=True"]).spawn().unwrap();
    let notice = BufReader::new(queued.stderr.take().unwrap()).lines().next();
    fs::write(site.0.path().join("go"), "").unwrap();

    assert!(said(&refused).contains(&format!("is running as PID {}", first.id())) && !refused.status.success());
    assert!(notice.unwrap().unwrap().contains("Waiting for another state run"));
    assert!(first.wait_with_output().unwrap().status.success() && queued.wait_with_output().unwrap().status.success());
}

#[test]
fn a_state_that_a_prereq_blocks_has_failed() {
    let tree = "drain:\n  test.fail_with_changes:\n    - prereq: [deploy]\ndeploy:\n  cmd.run:\n    - name: touch HERE/deployed\n";
    let site = Site::new(&[("main.sls", tree)]);
    let output = site.call(&["state.apply", "main"]).output().unwrap();
    assert!(said(&output).contains("Failed:    2") && !site.has("deployed"), "{}", said(&output));
}

#[test]
fn a_killed_parallel_state_fails_alone() {
    let tree = "doomed:\n  cmd.run:\n    - name: kill -KILL $PPID\n    - parallel: True\nother:\n  test.nop\n";
    let output = said(&Site::new(&[("main.sls", tree)]).call(&["state.apply", "main"]).output().unwrap());
    assert!(output.contains("killed by SIGKILL") && output.contains("Succeeded: 1"), "{output}");
}

#[test]
fn a_pillar_error_is_located_and_keeps_its_secret() {
    let site =
        Site::new(&[("pillar/top.sls", "base: {'*': [db]}"), ("pillar/db.sls", "user: app\npassword: hunter2: x\n")]);
    let output = said(&site.call(&["state.apply"]).output().unwrap());
    assert!(
        output.contains("db.sls:2") && output.contains("password: ****") && !output.contains("hunter2"),
        "{output}"
    );
}

#[test]
fn a_pillarenv_reads_no_other_environment() {
    let site = Site::new(&[
        ("minion.d/pillar.conf", "pillar_roots: {base: [HERE/pillar], dev: [HERE/dev]}"),
        ("pillar/top.sls", "base: {'*': [all]}"),
        ("pillar/all.sls", "secret: of-base"),
        ("dev/top.sls", "{dev: {'*': [all]}, base: {'*': [all]}}"),
        ("dev/all.sls", "seen: {{ pillar.get('secret', 'nothing') }}"),
        ("main.sls", "{{ pillar.seen }}-{{ pillar.get('secret', 'nothing') }}:\n  test.nop"),
    ]);
    let output = said(&site.call(&["state.apply", "main", "pillarenv=dev"]).output().unwrap());
    assert!(output.contains("nothing-nothing"), "{output}");
}
