//! Deciding what is a mistake whatever the minion, and what cannot be judged from here.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use natron_data::{Code, Diagnostic, Source, Span, glob};
use natron_engine::Program;

use super::Checked;
use crate::differences::{Place, StateInUse};
use crate::job::Unknown;
use crate::live;

/// How much was known when a problem was met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    /// No top file gave the file to a minion, or something stood in for a live one.
    Alone,
    /// It is this machine's highstate, and there is no pillar.
    Bare,
    /// It is this machine's highstate, which may not be a minion at all.
    Local,
    /// It is a real minion's highstate.
    Sure,
}

#[derive(Default)]
pub(super) struct Evidence {
    /// Each problem by its line and its words, on the surest certainty that it was met on.
    problems: BTreeMap<(Span, String), (Diagnostic, Certainty)>,
    pub unknowns: BTreeSet<Unknown>,
    /// Every SLS file.
    pub files: BTreeSet<String>,
    /// The SLS files of the state tree that have been read, by environment and name.
    pub read: HashSet<(String, String)>,
    pub pillar_read: HashSet<Arc<str>>,
    /// Every ID, name and SLS that has been declared.
    labels: HashSet<String>,
    /// The files whose states are all known.
    settled: HashSet<Arc<str>>,
    pub has_nodegroups: bool,
    excused: BTreeMap<String, String>,
    /// What is wrong in the text of a file, whatever it renders to.
    pub written: Vec<Diagnostic>,
    /// If they are wanted, the states by where they are declared, and their function.
    pub in_use: Option<BTreeMap<(Place, String), StateInUse>>,
}

impl Evidence {
    pub fn new(keeps_states: bool) -> Self {
        Self { in_use: keeps_states.then(BTreeMap::new), ..Self::default() }
    }

    pub fn note_states(&mut self, program: &Program, is_sure: bool) {
        let Some(in_use) = &mut self.in_use else { return };
        for chunk in program.declared() {
            in_use
                .entry((chunk.span.into(), chunk.full_function()))
                .or_insert_with(|| StateInUse::of(chunk, program, is_sure));
        }
    }

    pub fn add(&mut self, problem: Diagnostic, certainty: Certainty) {
        let key = (problem.span(), problem.message().to_owned());
        let known = &mut self.problems.entry(key).or_insert((problem, certainty)).1;
        *known = certainty.max(*known);
    }

    pub fn excuse(&mut self, file: &str, reason: &str) {
        self.excused.entry(file.to_owned()).or_insert_with(|| reason.to_owned());
    }

    pub fn declare(&mut self, program: &Program, is_settled: bool) {
        for chunk in program.declared() {
            for label in [chunk.id.clone(), chunk.name.to_str()].into_iter().chain(chunk.sls()) {
                if !self.labels.contains(&*label) {
                    self.labels.insert(label.to_string());
                }
            }
        }
        if is_settled {
            let sources: HashSet<Source> = program.declared().iter().map(|chunk| chunk.span.source).collect();
            self.settled.extend(sources.into_iter().filter_map(Source::name));
        }
    }

    pub fn join(mut self, other: Self) -> Self {
        for (problem, certainty) in other.problems.into_values() {
            self.add(problem, certainty);
        }
        self.unknowns.extend(other.unknowns);
        self.read.extend(other.read);
        self.pillar_read.extend(other.pillar_read);
        self.labels.extend(other.labels);
        self.settled.extend(other.settled);
        if let (Some(own), Some(more)) = (&mut self.in_use, other.in_use) {
            own.extend(more);
        }
        self
    }

    pub fn judge(self) -> Checked {
        let judge = Judge { evidence: &self, texts: OnceCell::new() };
        let (mut findings, mut unjudged) = (Vec::new(), self.excused.clone());
        for (problem, certainty) in self.problems.values() {
            if !judge.is_mistake(problem, *certainty) {
                let (file, line) = (problem.span().source.name().unwrap_or_default(), problem.span().line);
                unjudged.entry(file.to_string()).or_insert_with(|| format!("at line {line}, {}", problem.message()));
            } else if !is_silenced(problem) {
                findings.push(problem.clone());
            }
        }
        let place = |problem: &Diagnostic| (Place::from(problem.span()), problem.code());
        let found: HashSet<_> = findings.iter().map(place).collect();
        findings.extend(
            self.written.iter().filter(|problem| !found.contains(&place(problem)) && !is_silenced(problem)).cloned(),
        );
        for Unknown { file, function } in &self.unknowns {
            unjudged.entry(file.clone()).or_insert_with(|| format!("it uses `{function}`, which needs a live minion"));
        }
        findings.sort_by_cached_key(|finding| (finding.span().source.name(), finding.span().line));
        // One mistake is met by each file that imports it, and on each turn of a loop.
        let cause = |finding: &Diagnostic| (finding.span(), finding.code(), finding.cause().to_owned());
        let mut seen = HashSet::default();
        findings.retain(|finding| seen.insert(cause(finding)));
        Checked { findings, unjudged, files: self.files.len() }
    }
}

struct Judge<'a> {
    evidence: &'a Evidence,
    /// The text of each SLS file.
    texts: OnceCell<HashMap<&'a str, String>>,
}

impl Judge<'_> {
    fn is_mistake(&self, problem: &Diagnostic, certainty: Certainty) -> bool {
        let span = problem.span();
        let line = span.text().unwrap_or_default();
        let spans = || [span].into_iter().chain(problem.notes().iter().map(|(_, other)| *other));
        match (problem.code(), certainty) {
            (Code::Unknowable, _) => false,
            _ if problem.message().contains(live::MARK) => false,
            (Code::TemplateSyntax, _) | (_, Certainty::Sure) => true,
            // Without the master's configuration, no nodegroup is defined.
            (Code::Target, _) if !self.evidence.has_nodegroups && problem.kind() == natron_data::Kind::Missing => false,
            (Code::MissingKey, Certainty::Local) => !line.contains("grains"),
            (Code::Rendering, Certainty::Local) => problem.subject().is_none_or(|name| self.is_never_set(name, span)),
            (_, Certainty::Local) => true,
            (Code::MissingKey, _) => false,
            (Code::Rendering, _) => {
                (certainty == Certainty::Bare || self.is_sls(span))
                    && problem.subject().is_some_and(|name| self.is_never_set(name, span))
            }
            (Code::Form | Code::DataSyntax, _) => is_plain_around(span),
            (Code::ArgumentValue, _) => is_plain(&line) && is_plain_block(span),
            (_, Certainty::Bare) => true,
            (Code::MissingRequisite, _) => {
                is_plain(&line) && problem.subject().is_some_and(|name| self.is_nowhere(name))
            }
            (Code::Fight, _) => spans().all(is_plain_file),
            (Code::MissingSource, _) if line.trim_start().starts_with("{%") => is_spelt_out(&line),
            (Code::UnknownFunction | Code::UnknownArgument, _)
                if problem.subject().is_some_and(|name| line.contains(name)) =>
            {
                true
            }
            (Code::Cycle, _) => spans().all(|span| is_plain(&span.text().unwrap_or_default())),
            _ => is_plain(&line) && (problem.code() != Code::MissingSource || is_plain_block(span)),
        }
    }

    fn texts(&self) -> &HashMap<&str, String> {
        let read = |file| (file, std::fs::read_to_string(file).unwrap_or_default());
        self.texts.get_or_init(|| self.evidence.files.iter().map(String::as_str).map(read).collect())
    }

    /// Whether nothing could give a variable its value, with any grains or pillar.
    fn is_never_set(&self, name: &str, span: Span) -> bool {
        let sets = |line: &str| {
            has_word(line, name) && (line.contains("{%") || line.contains(&format!("{name}:")) || line.contains('='))
        };
        let own = span.source.text().unwrap_or_default();
        let elsewhere =
            own.lines().enumerate().filter(|(index, _)| index + 1 != span.line as usize).map(|(_, line)| line);
        let others = self.texts().iter().filter(|(file, _)| span.source.name().is_none_or(|own| *own != ***file));
        // A reactor is given these.
        !matches!(name, "data" | "tag") && !elsewhere.chain(others.flat_map(|(_, text)| text.lines())).any(sets)
    }

    fn is_sls(&self, span: Span) -> bool {
        span.source.name().is_some_and(|file| self.evidence.files.contains(&*file))
    }

    /// Whether no file of the tree declares an ID or a name, or could with other grains or pillar.
    fn is_nowhere(&self, label: &str) -> bool {
        let settled = &self.evidence.settled;
        let mut open =
            self.texts().iter().filter(|(file, _)| !settled.contains(**file)).flat_map(|(_, text)| text.lines());
        !self.evidence.labels.iter().any(|own| own == label || glob::matches(label, own))
            && !open.any(|line| {
                declared_by(line).is_some_and(|shape| glob::is_pattern(label) || glob::matches(&shape, label))
            })
    }
}

pub(super) fn has_word(line: &str, word: &str) -> bool {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|own| own == word)
}

/// A glob of the IDs or names that a line may declare.
fn declared_by(line: &str) -> Option<String> {
    let line = line.trim();
    let shape = match line.trim_start_matches("- ").strip_prefix("name:") {
        Some(name) => name.trim(),
        // A macro or another template may declare anything.
        None if (line.starts_with("{{") && line.ends_with("}}"))
            || (line.starts_with("{%") && line.contains(" include ")) =>
        {
            "*"
        }
        None if line.starts_with("- names:") => "*",
        None if line.starts_with(['-', '#']) => return None,
        None => line.strip_suffix(':').or_else(|| Some(line.split_once(": ")?.0))?,
    };
    let shape = shape.trim_matches(['\'', '"']).replace('[', "?");
    let (start, end) = (shape.find("{{").or(shape.find("{%")), shape.rfind('}'));
    Some(
        start
            .zip(end)
            .map_or_else(|| shape.clone(), |(start, end)| format!("{}*{}", &shape[..start], &shape[end + 1..])),
    )
}

/// Whether a line reads the same for every minion.
fn is_plain(line: &str) -> bool {
    let is_own_place = |rest: &str| {
        let name = rest.split("}}").next().unwrap_or_default().trim();
        matches!(name, "sls" | "slspath" | "tpldir" | "slsdotpath")
    };
    !line.contains("{%") && line.split("{{").skip(1).all(is_own_place)
}

/// Whether a tag's quoted names are whole, and not put together.
fn is_spelt_out(line: &str) -> bool {
    !line.contains(['~', '+']) && !line.contains("format") && line.contains(['\'', '"'])
}

/// The lines from one on, or back from it, that have something on them.
fn lines_from(span: Span, step: i32) -> impl Iterator<Item = String> {
    let spans = std::iter::successors(Some(span), move |span| {
        Some(Span { line: span.line.checked_add_signed(step)?, ..*span })
    });
    spans.skip(1).map_while(Span::text).filter(|line| !line.trim().is_empty())
}

/// A template can break the line before its own, or the one after.
fn is_plain_around(span: Span) -> bool {
    let near = lines_from(span, -1).take(1).chain(lines_from(span, 1).take(1));
    span.text().into_iter().chain(near).all(|line| is_plain(&line))
}

/// Whether all that is indented under a line is plain.
fn is_plain_block(span: Span) -> bool {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let Some(own) = span.text().filter(|line| line.trim_end().ends_with(':')).map(|line| indent(&line)) else {
        return true;
    };
    lines_from(span, 1)
        .take_while(|line| indent(line) > own || line.trim_start().starts_with("{%"))
        .all(|line| is_plain(&line))
}

fn is_plain_file(span: Span) -> bool {
    span.source.text().is_some_and(|text| text.lines().all(is_plain))
}

/// `natron: ignore` silences its own line, or the next if it stands alone, and `natron: ignore-file` its whole file.
/// Either may name rules, as in `natron: ignore[missing-source]`.
fn is_silenced(problem: &Diagnostic) -> bool {
    let (span, rule) = (problem.span(), super::report::rule(problem.code()).0);
    let says = |line: &str, order: &str| {
        let Some((before, rest)) = line.split_once(order) else { return false };
        let rules = rest.strip_prefix('[').and_then(|rest| Some(rest.split_once(']')?.0));
        before.contains('#')
            && !rest.starts_with("-file")
            && rules.is_none_or(|rules| rules.split(',').any(|own| own.trim() == rule))
    };
    let above = lines_from(span, -1).next().filter(|line| line.trim_start().trim_start_matches('{').starts_with('#'));
    span.text().into_iter().chain(above).any(|line| says(&line, "natron: ignore"))
        || span.source.text().is_some_and(|text| text.lines().any(|line| says(line, "natron: ignore-file")))
}
