//! Compares answers to generated questions with stock Salt's. Several crates' tests include this file.

use std::io::Write;
use std::process::{Command, Stdio};

use natron_data::{LineMap, Value, json};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

/// The same samples on every run. `NATRON_FUZZ` multiplies their number, for a longer search.
pub fn samples<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let (mut runner, scale) =
        (TestRunner::deterministic(), std::env::var("NATRON_FUZZ").map_or(1, |scale| scale.parse().unwrap()));
    (0..count * scale).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// Each case is the arguments for a function of `oracle.py`, and our own answer, or `None` for an error.
pub fn assert_agrees(function: &str, cases: impl IntoIterator<Item = (Vec<Value>, Option<Value>)>) {
    let cases: Vec<_> =
        cases.into_iter().map(|(arguments, ours)| (format!("{:?}\n", Value::tuple(arguments)), ours)).collect();
    let folder = std::env::var("NATRON_SALT").expect("NATRON_SALT names the bin folder of stock Salt");
    let mut python = Command::new(format!("{folder}/python3"))
        .args([concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/oracle/oracle.py"), function])
        .env("PYTHONUTF8", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    python
        .stdin
        .take()
        .unwrap()
        .write_all(cases.iter().map(|(line, _)| line.as_str()).collect::<String>().as_bytes())
        .unwrap();
    let output = String::from_utf8(python.wait_with_output().unwrap().stdout).unwrap();
    let answers = json::load(&output, &LineMap::NONE).unwrap().to_vec().unwrap();
    assert_eq!(answers.len(), cases.len());
    assert!(
        answers.iter().filter(|answer| !answer.is_none()).count() * 10 > cases.len(),
        "nearly every question was refused"
    );

    let difference = |((question, ours), theirs): (&(String, Option<Value>), &Value)| {
        let ours = Value::from(ours.as_ref().map(|ours| format!("{ours:?}")));
        (ours != *theirs).then(|| format!("{question}  ours: {ours}\n  Salt: {theirs}"))
    };
    let mut differences: Vec<_> = cases.iter().zip(&answers).filter_map(difference).collect();
    differences.sort_by_key(String::len);
    let shortest = differences[..differences.len().min(12)].join("\n");
    assert!(differences.is_empty(), "{} of {} differ:\n{shortest}", differences.len(), cases.len());
}

/// Short texts made of the given pieces, which are separated by `¦`.
pub fn pieces(alphabet: &'static str, most: usize) -> impl Strategy<Value = String> + Clone {
    prop::collection::vec(prop::sample::select(alphabet.split('¦').collect::<Vec<_>>()), 0..=most)
        .prop_map(|parts| parts.concat())
}
