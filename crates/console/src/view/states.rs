//! States that ran, and those that a preview found.

use maud::{Markup, html};
use natron_data::Value;
use natron_insight::explain::Source;
use natron_session::{Finding, FindingKind};

use super::data::Lines;
use super::parts::{self, Tone};
use crate::results::{State, Verdict};
use crate::veil::Veil;

pub(crate) fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Failed => Tone::Bad,
        Verdict::Changed => Tone::Changed,
        Verdict::Succeeded => Tone::Good,
    }
}

pub(crate) fn shares(states: &[State<'_>]) -> [(Tone, usize, &'static str); 3] {
    let of = |verdict, words| (tone(verdict), states.iter().filter(|own| own.verdict == verdict).count(), words);
    let changed = if states.iter().any(State::is_predicted) { "would change" } else { "changed" };
    [of(Verdict::Failed, "failed"), of(Verdict::Changed, changed), of(Verdict::Succeeded, "unchanged")]
}

pub(crate) fn duration(milliseconds: f64) -> String {
    if milliseconds < 1000.0 { format!("{milliseconds:.1} ms") } else { format!("{:.1} s", milliseconds / 1000.0) }
}

/// Its ID, masked, and its function.
pub(crate) fn label(state: &State<'_>, veil: &Veil) -> (String, String) {
    let [module, id, _, function] = state.parts();
    (veil.name(module, function, id), format!("{module}.{function}"))
}

fn title(tone: Tone, word: &str, id: &str, function: &str, aside: Markup) -> Markup {
    html! { div.title { (parts::badge(tone, word)) h3 { (id) } code.faint { (function) } span.end { (aside) } } }
}

pub(crate) fn state(state: &State<'_>, veil: &Veil, source: Option<&Source>, lines: &mut Lines) -> Markup {
    let ([module, id, name, short], (shown, function)) = (state.parts(), label(state, veil));
    let word = match state.verdict {
        Verdict::Failed => "Failed",
        Verdict::Changed if state.is_predicted() => "Would change",
        Verdict::Changed => "Changed",
        Verdict::Succeeded => "Unchanged",
    };
    let [comment, changes, warnings] =
        ["comment", "changes", "warnings"].map(|key| veil.value(&state.report.field(key).value().unwrap_or_default()));
    let warnings = Vec::from_iter(warnings.to_vec().unwrap_or_default().iter().map(Value::to_string));
    html! {
        (title(tone(state.verdict), word, &shown, &function, html! { (duration(state.milliseconds())) }))
        @if name != id { p.faint.lines { code { (format!("{:.400}", veil.name(module, short, name))) } } }
        @match comment.as_str() {
            Some("") => {},
            Some(comment) => (parts::message(&format!("{comment:.4000}"))),
            None => (lines.value(&comment)),
        }
        (parts::notes(&warnings))
        @if changes.is_truthy() { div { (lines.value(&changes)) } }
        @if let Some(source) = source {
            details.source open[state.verdict == Verdict::Failed] {
                summary { "Written at " code { (source.file) ":" (source.line) } }
                pre {
                    @for (number, line) in (source.line..).zip(&source.lines) {
                        span data-line=(number) { (veil.source(line)) }
                    }
                }
            }
        }
    }
}

/// The minion has masked it. `word` takes the place of the usual one.
pub(crate) fn finding(finding: &Finding, word: Option<(Tone, &str)>, note: &str, lines: &mut Lines) -> Markup {
    let (tone, word) = word.unwrap_or(match finding.kind {
        FindingKind::Failure => (Tone::Bad, "Would fail"),
        FindingKind::Change => (Tone::Changed, "Would change"),
        FindingKind::Reaction => (Tone::Changed, "Reacts"),
        FindingKind::Uncertain => (Tone::Silent, "Uncertain"),
    });
    let is_for_good = finding.kind == FindingKind::Change && !finding.is_reversible;
    html! {
        div.state {
            (title(tone, word, &finding.id, &finding.function, html! { @if is_for_good { "Cannot be undone" } }))
            @if finding.name != finding.id { p.faint.lines { code { (finding.name) } } }
            @if !note.is_empty() { p.capital { (note) "." } }
            @if let Some(doubt) = &finding.doubt { p.lines { "Uncertain: " (doubt) } }
            @if !finding.lines.is_empty() { (lines.diff(finding.lines.iter().map(String::as_str).collect())) }
        }
    }
}
