//! Reads what a minion returned, without unpacking it.

use std::fmt::Write;

use natron_data::msgpack::View;
use natron_ipc::retcode;
use natron_session::masking::without_id;

/// The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Failed,
    Changed,
    Succeeded,
}

/// One state of a run.
pub(crate) struct State<'a> {
    pub tag: &'a str,
    pub verdict: Verdict,
    pub report: View<'a>,
}

impl<'a> State<'a> {
    /// Its module, ID, name and function.
    pub fn parts(&self) -> [&'a str; 4] {
        let (module, rest) = self.tag.split_once("_|-").unwrap_or_default();
        let (rest, function) = rest.rsplit_once("_|-").unwrap_or_default();
        let (id, name) = rest.split_once("_|-").unwrap_or((rest, rest));
        [module, id, name, function]
    }

    /// In a preview, it would change.
    pub fn is_predicted(&self) -> bool {
        self.report.field("result").is_nil()
    }

    pub fn milliseconds(&self) -> f64 {
        self.report.field("duration").as_float().filter(|time| time.is_finite()).unwrap_or(0.0).max(0.0)
    }
}

/// The states of a result, in the order in which they ran, if it is that of a state run.
pub(crate) fn states(result: View<'_>) -> Option<Vec<State<'_>>> {
    fn read<'a>((tag, report): (View<'a>, View<'a>)) -> Option<(i64, State<'a>)> {
        let tag = tag.as_str().filter(|tag| tag.contains("_|-"))?;
        let (mut outcome, mut has_changes, mut number) = (None, false, 0);
        for (key, value) in report.entries() {
            match key.as_str() {
                Some("result") => outcome = Some(value),
                Some("changes") => has_changes = value.is_truthy(),
                Some("__run_num__") => number = value.as_int().unwrap_or(0),
                _ => {}
            }
        }
        let verdict = match outcome? {
            outcome if outcome.is_nil() => Verdict::Changed,
            outcome if !outcome.is_truthy() => Verdict::Failed,
            _ if has_changes => Verdict::Changed,
            _ => Verdict::Succeeded,
        };
        Some((number, State { tag, verdict, report }))
    }
    let mut states = result.field("return").entries().map(read).collect::<Option<Vec<_>>>()?;
    states.sort_by_key(|(number, _)| *number);
    (!states.is_empty()).then(|| states.into_iter().map(|(_, state)| state).collect())
}

/// How a result went, and what another must share to be equal. Two state runs are equal if the same states failed or
/// changed in the same way, but for times, process ids and the minion's own id.
pub(crate) fn judge(result: View<'_>, id: &str) -> (Verdict, Vec<u8>) {
    let status = retcode(result);
    let least = if status == 0 { Verdict::Succeeded } else { Verdict::Failed };
    let Some(states) = states(result) else {
        return (least, [&status.to_le_bytes(), result.field("return").packed_bytes()].concat());
    };
    let mut likeness = format!("{status} {}", states.len());
    for state in states.iter().filter(|state| state.verdict != Verdict::Succeeded) {
        let shown = |field: View<'_>| field.value().unwrap_or_default();
        let changes = shown(state.report.field("changes"));
        changes.as_dict().inspect(|changes| _ = changes.remove("pid"));
        _ = write!(likeness, "\n{} {:?} {} {changes}", state.tag, state.verdict, shown(state.report.field("comment")));
    }
    (states.iter().map(|state| state.verdict).fold(least, Verdict::min), without_id(&likeness, id).into_bytes())
}

#[cfg(test)]
mod tests {
    use natron_data::msgpack::Packed;
    use natron_data::packed;

    use super::*;

    #[test]
    fn runs_are_equal_but_for_times_and_ids() {
        let run = |id: &str, pid: i64, output: &str| {
            let changes = packed! { "pid" => pid, "stdout" => format!("{output} {id}") };
            let report = packed! { "result" => true, "changes" => changes, "duration" => pid };
            judge(packed! { "return" => packed! { "cmd_|-a_|-a_|-run" => report } }.view(), id)
        };
        assert_eq!(run("web1", 1, "up").0, Verdict::Changed);
        assert_eq!(run("web1", 1, "up"), run("web2", 2, "up"));
        assert_ne!(run("web1", 1, "up"), run("web2", 1, "down"));
        let echo = |id, retcode: i64| judge(packed! { "return" => Packed::of(id), "retcode" => retcode }.view(), id);
        assert_ne!(echo("web1", 0), echo("web2", 0));
        assert_eq!([echo("web1", 0).0, echo("web1", 1).0], [Verdict::Succeeded, Verdict::Failed]);
    }
}
