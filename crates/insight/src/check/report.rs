//! The findings, as text, as data and as SARIF.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use natron_data::{Code, Diagnostic, Dict, Span, Value, dict, list};

use crate::{Answer, count, place};

pub struct Checked {
    pub(super) findings: Vec<Diagnostic>,
    /// The files that could not be judged in full, each with a reason.
    pub(super) unjudged: BTreeMap<String, String>,
    pub(super) files: usize,
}

/// The name of a code's rule, and what it is about.
pub(super) fn rule(code: Code) -> (&'static str, &'static str) {
    match code {
        Code::TemplateSyntax | Code::DataSyntax => ("syntax", "Jinja, YAML or JSON that cannot be parsed"),
        Code::Rendering | Code::MissingKey => ("rendering", "A template that fails as it runs"),
        Code::Form | Code::Unknowable => ("malformed", "A declaration of the wrong form"),
        Code::UnknownFunction => ("unknown-function", "A function that does not exist"),
        Code::UnknownArgument => ("unknown-argument", "An argument that its function does not have"),
        Code::ArgumentValue => ("wrong-argument", "An argument that is missing, or of the wrong type"),
        Code::MissingSource => ("missing-source", "A salt:// file or a template that is not in the tree"),
        Code::MissingSls => ("missing-sls", "An SLS that is not in the tree"),
        Code::MissingRequisite => ("missing-requisite", "A requisite or an extension that names no state"),
        Code::Cycle => ("circular-requisite", "States that wait for each other"),
        Code::Fight => ("fight", "Two states that want different things of one file"),
        Code::Target => ("target", "A target that cannot mean what it says"),
        Code::IgnoredTop => ("ignored-top", "A part of a top file that has no effect"),
    }
}

fn level(finding: &Diagnostic) -> &'static str {
    if finding.is_error() { "error" } else { "warning" }
}

impl Checked {
    /// The text counts the files that could not be judged, and with `lists_unjudged` names them.
    pub fn answer(&self, lists_unjudged: bool) -> Answer {
        let show = |finding: &Diagnostic| format!("{}[{}]: {finding}\n", level(finding), rule(finding.code()).0);
        let mut lines: Vec<_> = self.findings.iter().map(show).collect();
        if lists_unjudged && !self.unjudged.is_empty() {
            lines.push("These cannot be judged alone:".into());
            lines.extend(self.unjudged.iter().map(|(file, reason)| format!("  {file}: {reason}")));
            lines.push(String::new());
        }
        let found = if self.findings.is_empty() { "No findings".into() } else { count(self.findings.len(), "finding") };
        lines.push(format!("{found} in {}.", count(self.files, "SLS file")));
        if !lists_unjudged && !self.unjudged.is_empty() {
            lines.push(format!(
                "{} cannot be judged alone; --verbose says which, and why.",
                count(self.unjudged.len(), "file")
            ));
        }
        let data = dict! {
            "findings" => self.findings.iter().map(as_data).collect::<Vec<_>>(),
            "unjudged" => self.unjudged.iter().map(|(file, why)| dict! { "file" => file, "reason" => why }).collect::<Vec<_>>(),
            "files" => self.files,
        };
        Answer { is_bad: !self.findings.is_empty(), ..Answer::of(lines, data) }
    }

    /// SARIF 2.1.0. Files under `base` are named from there, as a code host wants them.
    pub fn sarif(&self, base: &Path) -> Value {
        let text = |words: &str| dict! { "text" => words };
        let result = |finding: &Diagnostic| {
            let words: Vec<_> = [finding.message()].into_iter().chain(finding.advice()).collect();
            let related = |(words, span): &(String, Span)| {
                let place = line_location(*span, base)?;
                place.insert("message", text(words));
                Some(place)
            };
            dict! {
                "ruleId" => rule(finding.code()).0,
                "level" => level(finding),
                "message" => text(&words.join("\n")),
                "locations" => Vec::from_iter(line_location(finding.span(), base)),
                "relatedLocations" => finding.notes().iter().filter_map(related).collect::<Vec<_>>(),
            }
        };
        let notice = |(file, reason): (&String, &String)| {
            let message = text(&format!("This file cannot be judged alone: {reason}"));
            dict! { "level" => "note", "message" => message, "locations" => list![location(file, None, base)] }
        };
        let rules: BTreeSet<_> = self.findings.iter().map(|finding| rule(finding.code())).collect();
        let rules: Vec<_> =
            rules.iter().map(|(id, about)| dict! { "id" => *id, "shortDescription" => text(about) }).collect();
        let notices: Vec<_> = self.unjudged.iter().map(notice).collect();
        let run = dict! {
            "tool" => dict! { "driver" => dict! { "name" => "natron", "version" => env!("CARGO_PKG_VERSION"), "rules" => rules } },
            "invocations" => list![dict! { "executionSuccessful" => true, "toolExecutionNotifications" => notices }],
            "results" => self.findings.iter().map(result).collect::<Vec<_>>(),
        };
        dict! { "$schema" => "https://json.schemastore.org/sarif-2.1.0.json", "version" => "2.1.0", "runs" => list![run] }.into()
    }
}

fn as_data(finding: &Diagnostic) -> Dict {
    let related = |(words, span): &(String, Span)| {
        let place = place(*span);
        place.insert("note", words);
        place
    };
    let data = dict! { "rule" => rule(finding.code()).0, "level" => level(finding), "message" => finding.message() };
    data.update(&place(finding.span()));
    let columns = finding.columns().filter(|_| !finding.span().source.is_secret());
    data.insert("column", columns.as_ref().map(|columns| columns.start + 1));
    data.insert("end_column", columns.map(|columns| columns.end + 1));
    data.insert("argument", finding.argument());
    data.insert("hint", finding.advice());
    data.insert("related", finding.notes().iter().map(related).collect::<Vec<_>>());
    data
}

fn line_location(span: Span, base: &Path) -> Option<Dict> {
    Some(location(&span.source.name()?, Some(span.line.max(1)), base))
}

fn location(file: &str, line: Option<u32>, base: &Path) -> Dict {
    let relative = Path::new(file).strip_prefix(base).ok().and_then(Path::to_str);
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let path: String = relative.unwrap_or(file).bytes().map(encode).collect();
    let place = dict! { "artifactLocation" => dict! { "uri" => if relative.is_some() { path } else { format!("file://{path}") } } };
    if let Some(line) = line {
        place.insert("region", dict! { "startLine" => line });
    }
    dict! { "physicalLocation" => place }
}
