//! Runs one case, and says how the outcome differs from what it expects.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use natron_api::Args;
use natron_data::{Dict, Value, dict, list};

use crate::case::{Case, entries, list};
use crate::machine::{Machine, describe};
use crate::pattern::matches;

const ID: &str = "case";

pub fn run(case: &Case) -> Vec<String> {
    let machine = Machine::new(case);
    let mut check =
        Check { function: &case.function, before: machine.snapshot(), machine: &machine, problems: Vec::new() };
    if case.is_state {
        check.state()
    } else {
        check.call()
    }
    let unanswered: BTreeSet<_> = machine.programs.unanswered.take().into_iter().collect();
    let mut problems: Vec<_> = unanswered.iter().map(|line| format!("`commands` has no answer to {line:?}")).collect();
    problems.extend(check.problems);
    problems.iter().map(|problem| machine.shorten(problem)).collect()
}

struct Check<'a> {
    function: &'a str,
    machine: &'a Machine,
    /// The files as they were before this pass.
    before: BTreeMap<PathBuf, Value>,
    problems: Vec<String>,
}

impl Check<'_> {
    fn call(&mut self) {
        let fields = &self.machine.fields;
        let args = Args { positional: list(fields, "args"), named: fields.get_dict("kwargs").unwrap_or_default() };
        match (self.machine.session().run(self.function, args), fields.get("returns"), fields.get("error")) {
            (Ok(returned), Some(expected), None) => {
                self.compare("returns", &expected, &returned.value);
                self.compare("retcode", &fields.get("retcode").unwrap_or(0.into()), &returned.retcode.into());
            }
            (Err(problem), None, Some(expected)) => self.compare("error", &expected, &problem.to_string().into()),
            (Ok(returned), ..) => self.problems.push(format!("it returned {:?}", returned.value)),
            (Err(problem), ..) => self.problems.push(format!("it failed: {problem}")),
        }
        self.effects("", fields);
    }

    fn state(&mut self) {
        let fields = &self.machine.fields;
        let result = fields.get("result").unwrap_or(true.into());
        let changes = fields.get("changes").unwrap_or_else(|| Dict::new().into());

        let Some(preview) = self.apply(true) else { return };
        let predicts = fields.get_dict("predicts").unwrap_or_default();
        if !predicts.contains("result") {
            predicts.insert("result", if changes.is_truthy() { Value::None } else { result.clone() });
        }
        self.report("the preview's ", &predicts, &preview);
        self.effects("in the preview, ", &Dict::new());

        let Some(applied) = self.apply(false) else { return };
        let comment = fields.get("comment").unwrap_or_else(|| "...".into());
        self.report("", &dict! { "result" => &result, "changes" => changes, "comment" => comment }, &applied);
        self.effects("", fields);

        let settles = fields.get("settles").map_or(!fields.flag("watched"), |settles| settles.is_truthy());
        if settles && result.is_truthy() && self.problems.is_empty() {
            let Some(again) = self.apply(false) else { return };
            self.report("the second run's ", &dict! { "result" => true, "changes" => Dict::new() }, &again);
            self.effects("in the second run, ", &Dict::new());
        }
    }

    /// Runs the state in a job of its own, and returns its report.
    fn apply(&mut self, test: bool) -> Option<Dict> {
        let fields = &self.machine.fields;
        let arguments = fields.get_dict("args").unwrap_or_default().deep_copy();
        let high = fields.get_dict("with").unwrap_or_default().deep_copy();
        if fields.flag("watched") {
            high.insert("trigger", dict! { "test" => list!["succeed_with_changes"] });
            arguments.insert("watch", list![dict! { "test" => "trigger" }]);
        }
        let (module, function) = self.function.split_once('.').unwrap();
        let declaration = list![function];
        for (name, value) in arguments.items() {
            declaration.push(dict! { name => value });
        }
        high.insert(ID, dict! { module => declaration });
        let returned = self.machine.session().run("state.high", Args::of([high]).with("test", test));
        let returned = returned.map_or_else(|problem| problem.to_string().into(), |returned| returned.value);
        let reports = returned.as_dict().map_or_else(Vec::new, Dict::values);
        let report = reports.iter().filter_map(Value::as_dict).find(|report| report.get("__id__") == Some(ID.into()));
        if report.is_none() {
            self.problems.push(format!("the state did not run: {returned}"));
        }
        report.cloned()
    }

    fn report(&mut self, pass: &str, expected: &Dict, report: &Dict) {
        let problems = self.problems.len();
        for (key, value) in expected.items() {
            self.compare(&format!("{pass}{key}"), &value, &report.get(&key).unwrap_or_default());
        }
        if self.problems.len() > problems {
            self.problems.push(format!("  (its comment: {:?})", report.get("comment").unwrap_or_default()));
        }
        // A misspelt argument is only a warning.
        if let Some(warnings) = report.get("warnings").filter(|_| pass.is_empty()) {
            self.compare("warnings", &self.machine.fields.get("warnings").unwrap_or_default(), &warnings);
        }
    }

    /// Checks all that a pass did to the machine and its peers. What `expected` does not list must not have happened.
    fn effects(&mut self, pass: &str, expected: &Dict) {
        let runs = list(expected, "runs");
        let mut ran = Vec::new();
        for (index, details) in self.machine.programs.changes.take().into_iter().enumerate() {
            match runs.get(index) {
                Some(Value::Dict(long)) => {
                    details.map_mut().retain(|key, _| long.contains(key));
                    ran.push(details.into());
                }
                _ => ran.push(details.get("command").unwrap()),
            }
        }
        self.compare(&format!("{pass}runs"), &runs.into(), &Value::from(ran));

        // A state may ask the master or a web server in every pass.
        let sent = self.machine.peers.sent.take();
        let requests = self.machine.server.as_ref().map(|server| std::mem::take(&mut *server.requests.lock().unwrap()));
        for (key, actual) in [("sends", Value::from(sent)), ("requests", requests.into())] {
            if let Some(expected) = expected.get(key) {
                self.compare(key, &expected, &actual);
            }
        }

        let mut accounted_for = self.machine.programs.written.take();
        for (path, file) in entries(expected, "files") {
            let actual = describe(&self.machine.host(), Path::new(&path));
            let file =
                if matches!(file, Value::Str(_) | Value::Bytes(_)) { dict! { "content" => file }.into() } else { file };
            if let (Some(file), Some(actual)) = (file.as_dict(), actual.as_dict()) {
                actual.map_mut().retain(|key, _| file.contains(key));
            }
            self.compare(&path, &file, &actual);
            accounted_for.insert(path.into());
        }
        let after = self.machine.snapshot();
        for path in self.before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let (old, new) = (self.before.get(path), after.get(path));
            let is_new_parent = |listed: &PathBuf| old.is_none() && listed.starts_with(path);
            let is_in_removed = |listed: &PathBuf| path.starts_with(listed) && !after.contains_key(listed);
            let is_listed = |listed: &PathBuf| listed == path || is_new_parent(listed) || is_in_removed(listed);
            if old != new && !accounted_for.iter().any(is_listed) {
                let now = new.cloned().unwrap_or_default();
                self.problems.push(format!("{pass}{} changed, to {now:?}", path.display()));
            }
        }
        self.before = after;
    }

    fn compare(&mut self, what: &str, expected: &Value, actual: &Value) {
        if !matches(expected, actual) {
            self.problems.push(format!("{what}: expected {expected:?}\n    but got {actual:?}"));
        }
    }
}
