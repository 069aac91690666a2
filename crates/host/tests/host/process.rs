use std::time::Duration;

use natron_data::Kind;
use natron_host::{Command, Host};

fn sh(line: &str) -> Command {
    Command::shell("/bin/sh", line)
}

#[test]
fn input_and_output_larger_than_a_pipe_do_not_deadlock() {
    let input = vec![b'x'; 1 << 20];
    let output = Host::new().run(&sh("echo oops >&2; cat; exit 3").stdin(input.clone())).unwrap();
    assert_eq!((output.code, &output.stdout, output.stderr_text().as_ref()), (3, &input, "oops\n"));
    assert_eq!(output.check().unwrap_err().message(), "/bin/sh failed with exit status 3: oops");
}

#[test]
fn merged_streams_keep_their_order() {
    let output = Host::new().run(&sh("echo 1; echo 2 >&2; echo 3").merge_stderr(true)).unwrap();
    assert_eq!(output.stdout_text(), "1\n2\n3\n");
}

#[test]
fn a_timeout_ends_a_command_that_closed_its_pipes() {
    let output = Host::new().run(&sh("exec sleep 600 >&- 2>&-").timeout(Duration::from_millis(50))).unwrap();
    assert!(output.timed_out);
    assert_eq!(output.code, -9);
}

#[test]
fn commands_get_the_jobs_variables_and_the_c_locale() {
    let host = Host::new();
    host.set_env("STAGE", Some("test"));
    let echo = sh("echo $STAGE $LC_TIME $OWN").env("OWN", "1");
    assert_eq!(host.run(&echo).unwrap().stdout_text(), "test C 1\n");
    assert_eq!(host.run(&echo.clean_env(true)).unwrap().stdout_text(), "C 1\n");
}

#[test]
fn a_preview_only_probes() {
    let host = Host::new();
    host.begin_preview();
    assert!(host.run(&Command::new("true")).is_err());
    assert!(host.probe(&Command::new("true")).unwrap().success());
    assert_eq!(host.generation(), 0);
    assert_eq!(host.probe(&Command::new("no-such-program")).unwrap_err().kind(), Kind::Missing);
    host.run_for_user(&Command::new("true")).unwrap();
    assert_eq!(host.generation(), 1);
}

#[test]
fn a_program_that_cannot_start_says_why() {
    let (host, directory) = (Host::new(), tempfile::tempdir().unwrap());
    let reason = |command: &Command| host.run(command).unwrap_err().message().to_owned();
    assert!(reason(&Command::new(directory.path().join("gone"))).ends_with("No such file or directory"));
    assert!(reason(&Command::new(directory.path()).background(true)).ends_with("Permission denied"));
    for command in [sh("echo a\0b"), sh("true").env("A", "a\0B=b")] {
        assert!(reason(&command).contains("nul byte"));
    }
}

#[test]
fn a_variable_that_is_changed_is_given_once() {
    let output = Host::new().run(&Command::new("/usr/bin/env").arg("-0").env("PATH", "/文")).unwrap();
    let text = output.stdout_text();
    assert_eq!(text.split('\0').filter(|entry| entry.starts_with("PATH=")).collect::<Vec<_>>(), ["PATH=/文"]);
}

#[test]
fn many_threads_start_commands_at_once() {
    std::thread::scope(|scope| {
        for thread in 0..8 {
            scope.spawn(move || {
                for round in 0..20 {
                    let output =
                        Host::new().run(&sh(&format!("cat; exit {round}")).stdin(format!("{thread}"))).unwrap();
                    assert_eq!((output.code, output.stdout), (round, format!("{thread}").into_bytes()));
                }
            });
        }
    });
}
