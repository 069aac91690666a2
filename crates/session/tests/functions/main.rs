//! Runs the cases in `tests/functions` on a fake machine. The README there has their format.

mod case;
mod check;
mod examples;
mod machine;
mod pattern;
mod peers;
mod script;

use std::collections::BTreeSet;

use natron_api::{Args, Functions, Job, Need};

/// They run one after another, because a umask belongs to the whole process.
#[test]
fn cases() {
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    let filter = std::env::var("CASES").unwrap_or_default();
    let mut cases = case::load_all();
    cases.retain(|case| filter.split(',').any(|prefix| case.function.starts_with(prefix)));
    assert!(!cases.is_empty(), "no case is for a function that starts with {filter}");
    let mut failed = 0;
    for case in &cases {
        let problems = check::run(case);
        if !problems.is_empty() {
            failed += 1;
            println!("{} ({})\n  {}", case.location, case.function, problems.join("\n  "));
        }
    }
    assert!(failed == 0, "{failed} of {} cases failed", cases.len());
}

#[test]
fn every_parameter_is_described() {
    let machine = machine::Machine::new(&case::load_all()[0]);
    let session = machine.session();
    let names = |lister| session.call(lister, Args::default()).unwrap().to_vec().unwrap();
    let mut declared = Vec::new();
    for name in names("sys.list_functions").iter().map(ToString::to_string) {
        declared.push((session.function_params(&name).unwrap(), name));
    }
    for name in names("sys.list_state_functions").iter().map(ToString::to_string) {
        let (module, function) = name.split_once('.').unwrap();
        declared.push((natron_session::state_schema(module, function).unwrap().params(), name));
    }
    let mut lacking = Vec::new();
    for (params, name) in declared {
        let bare = params.iter().filter(|param| param.spec.doc.is_empty() && param.need != Need::Unsupported);
        lacking.extend(bare.map(|param| format!("{name}({})", param.spec.name)));
    }
    assert!(lacking.is_empty(), "these parameters need a doc comment: {}", lacking.join(" "));
}

#[test]
fn every_function_has_a_case() {
    let cases = case::load_all();
    let covered: BTreeSet<_> = cases.iter().flat_map(case::Case::covers).collect();
    let machine = machine::Machine::new(&cases[0]);
    let session = machine.session();
    let mut lacking = BTreeSet::new();
    for (is_state, lister) in [(false, "sys.list_functions"), (true, "sys.list_state_functions")] {
        for name in session.call(lister, Args::default()).unwrap().to_vec().unwrap() {
            if !covered.contains(&(is_state, name.to_string())) {
                lacking.insert((name.to_string(), if is_state { "state" } else { "call" }));
            }
        }
    }
    assert!(lacking.is_empty(), "these need a case in tests/functions: {lacking:?}");
}
