//! Generated templates give what Python's Jinja2 gives, or fail where it fails.

use std::io::Write;
use std::process::{Command, Stdio};

use fastrand::Rng;
use natron_data::{Dict, LineMap, Value, dict, json};
use natron_jinja::{Syntax, Undefined};

use crate::generate::{FILES, generate};
use crate::{render, seeds};

struct Case {
    text: String,
    syntax: Syntax,
    strict: bool,
}

impl Case {
    fn files(&self) -> Vec<(&str, &str)> {
        [("main", &*self.text)].into_iter().chain(FILES).collect()
    }

    fn to_json(&self) -> String {
        let syntax = &self.syntax;
        let options = dict! {
            "trim_blocks" => syntax.trim_blocks,
            "lstrip_blocks" => syntax.lstrip_blocks,
            "keep_trailing_newline" => syntax.keep_trailing_newline,
            "newline_sequence" => &syntax.newline_sequence,
            "line_statement_prefix" => syntax.line_statement_prefix.clone(),
            "line_comment_prefix" => syntax.line_comment_prefix.clone(),
            "variable_start_string" => &syntax.variable_start_string,
            "variable_end_string" => &syntax.variable_end_string,
        };
        let case = dict! { "files" => Dict::from_iter(self.files()), "strict" => self.strict, "options" => options };
        json::dump(&case.into(), &json::DumpOptions { ensure_ascii: true, ..Default::default() }).unwrap() + "\n"
    }
}

fn ask_python(cases: &[Case]) -> Vec<Value> {
    let python = std::env::var("NATRON_SALT").expect("NATRON_SALT names the bin directory of stock Salt") + "/python";
    let mut command = Command::new(python);
    let mut child =
        command.args(["-c", include_str!("oracle.py")]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, questions) = (child.stdin.take().unwrap(), cases.iter().map(Case::to_json).collect::<String>());
    std::thread::spawn(move || input.write_all(questions.as_bytes()));
    let answers = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    answers.lines().map(|line| json::load(line, &LineMap::NONE).unwrap()).collect()
}

fn compare(rule: &str, count: u64, base: &Syntax) {
    let case = |seed| {
        let random = &mut Rng::with_seed(seed);
        let syntax = Syntax {
            trim_blocks: random.bool(),
            lstrip_blocks: random.bool(),
            keep_trailing_newline: random.bool(),
            newline_sequence: if random.u8(..8) == 0 { "\r\n" } else { "\n" }.into(),
            ..base.clone()
        };
        Case { text: generate(rule, random.usize(1..4), random), syntax, strict: random.u8(..4) > 0 }
    };
    let cases: Vec<_> = seeds(count).map(case).collect();
    let answers = ask_python(&cases);
    assert_eq!(answers.len(), cases.len());
    let rendered = answers.iter().filter(|answer| answer.as_str().is_some()).count();
    assert!(rendered * 2 > cases.len(), "only {rendered} of {} templates render", cases.len());
    let difference = |(case, theirs): (&Case, &Value)| {
        let undefined = if case.strict { Undefined::Fails } else { Undefined::IsEmpty };
        let ours = render(&case.files(), &case.syntax, undefined).map(|rendered| rendered.text);
        let ours = ours.as_deref().map_err(|problem| problem.message());
        (ours.ok() != theirs.as_str()).then(|| format!("{:?}\n  Python: {theirs:?}\n  Natron: {ours:?}", case.text))
    };
    let mut differences: Vec<_> = cases.iter().zip(&answers).filter_map(difference).collect();
    differences.sort_by_key(String::len);
    assert!(
        differences.is_empty(),
        "{} differ:\n{}",
        differences.len(),
        differences[..differences.len().min(20)].join("\n")
    );
}

#[test]
#[ignore = "needs stock Salt"]
fn expressions_match_python() {
    compare("expression", 4000, &Syntax::default());
}

#[test]
#[ignore = "needs stock Salt"]
fn tags_scopes_and_whitespace_match_python() {
    compare("template", 1500, &Syntax::default());
}

#[test]
#[ignore = "needs stock Salt"]
fn line_statements_and_other_delimiters_match_python() {
    let (line_statement_prefix, line_comment_prefix) = (Some("%".into()), Some("##".into()));
    let (variable_start_string, variable_end_string) = ("${".into(), "}".into());
    let syntax = Syntax {
        line_statement_prefix,
        line_comment_prefix,
        variable_start_string,
        variable_end_string,
        ..Syntax::default()
    };
    compare("lines", 200, &syntax);
}
