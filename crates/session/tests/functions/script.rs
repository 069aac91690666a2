//! The programs of a fake machine: canned answers, and a record of what was run.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Weak;

use natron_data::{Dict, Value, dict};
use natron_host::Output;
use natron_host::fake::{FakeMachine, Invocation, Script};

use crate::case::{check_keys, entries, list};
use crate::machine::{bytes, install_program, write_files};
use crate::pattern::text_matches;

#[derive(Default)]
pub struct Programs {
    pub machine: OnceCell<Weak<FakeMachine>>,
    /// Each pattern with its answer. The last one that matches counts.
    answers: RefCell<Vec<(String, Value)>>,
    /// The commands that changed something, in the long form of a case's `runs`.
    pub changes: RefCell<Vec<Dict>>,
    /// The commands that only looked, and had no answer.
    pub unanswered: RefCell<Vec<String>>,
    /// The paths that commands wrote.
    pub written: RefCell<BTreeSet<PathBuf>>,
}

impl Programs {
    /// Adds answers, and installs the programs that give them.
    pub fn learn(&self, commands: &Dict) {
        let host = self.machine.get().unwrap().upgrade().unwrap().host();
        for (pattern, answer) in commands.items() {
            self.written.borrow_mut().extend(install_program(&host, &pattern.to_str()));
            self.answers.borrow_mut().push((pattern.to_string(), answer));
        }
    }

    fn take_effect(&self, effects: &Dict) {
        check_keys(effects, "files commands", "then");
        let host = self.machine.get().unwrap().upgrade().unwrap().host();
        if let Some(files) = effects.get_dict("files") {
            write_files(&host, Path::new("/"), &files);
        }
        self.written.borrow_mut().extend(entries(effects, "files").into_iter().map(|(path, _)| path.into()));
        for commands in list(effects, "commands") {
            self.learn(commands.as_dict().unwrap());
        }
    }
}

impl Script for Programs {
    fn run(&self, invocation: &Invocation) -> Output {
        let line = command_line(&invocation.words);
        let found = self.answers.borrow().iter().rev().find(|(pattern, _)| text_matches(pattern, &line)).cloned();
        if invocation.is_change {
            let env: Dict = invocation.env.iter().collect();
            self.changes.borrow_mut().push(dict! {
                "command" => &line,
                "runas" => invocation.runas.clone(),
                "cwd" => invocation.cwd.clone(),
                "env" => env,
                "stdin" => invocation.stdin.as_deref().map(Value::from_bytes),
            });
        } else if found.is_none() {
            self.unanswered.borrow_mut().push(line);
        }
        let answer = match found {
            Some((_, Value::Dict(answer))) => answer,
            Some((_, Value::Int(status))) => dict! { "status" => status },
            Some((_, stdout)) => dict! { "stdout" => stdout },
            None => Dict::new(),
        };
        check_keys(&answer, "stdout stderr status then", "a command's answer");
        if let Some(effects) = answer.get_dict("then") {
            self.take_effect(&effects);
        }
        let stream = |name: &str| answer.get(name).map_or_else(Vec::new, |text| bytes(&text));
        let status = answer.get("status").map_or(0, |status| status.as_int().unwrap().try_into().unwrap());
        Output::canned(status, stream("stdout"), stream("stderr"))
    }
}

/// The words with spaces between them. One that is empty or holds a space is in single quotes.
fn command_line(words: &[String]) -> String {
    let quoted = |word: &String| if word.is_empty() || word.contains(' ') { format!("'{word}'") } else { word.clone() };
    let line = words.iter().map(quoted).collect::<Vec<_>>().join(" ");
    line.strip_prefix("/usr/bin/").unwrap_or(&line).to_owned()
}
