//! Which state is wrong on how many minions, since when, and over time?

use std::collections::BTreeMap;

use maud::{Markup, html};
use natron_api::Args;
use natron_data::msgpack::{Packed, View};
use natron_data::{Result, bail, posix};
use natron_ipc::clock::{self, Micros};
use natron_ipc::{Family, JobSpec};
use natron_master::select::Asker;
use natron_master::store::{Fact, Trouble};

use super::confirm;
use crate::drafts::Draft;
use crate::grants::forbidden;
use crate::veil::Veil;
use crate::view::parts::{self, Icon, Tone, count, number};
use crate::view::{Answer, Page};
use crate::visit::{Visit, target_of, target_spec};

const HOUR: Micros = 3_600_000_000;
const RANGES: [(&str, &str, Micros); 4] = [
    ("hour", "An hour", HOUR),
    ("", "A day", 24 * HOUR),
    ("week", "A week", 168 * HOUR),
    ("month", "30 days", 720 * HOUR),
];
/// Into how many parts a range is divided. Each is a bit of a minion's mask.
const SLOTS: usize = 60;

/// How many minions had some trouble in each slot of a range.
struct Series([usize; SLOTS]);

impl Default for Series {
    fn default() -> Self {
        Self([0; SLOTS])
    }
}

impl Series {
    fn add(&mut self, mask: u64) {
        self.0.iter_mut().enumerate().for_each(|(slot, count)| *count += (mask >> slot & 1) as usize);
    }

    fn peak(&self) -> usize {
        self.0.into_iter().max().unwrap_or(0)
    }

    fn chart(&self, class: &str, tone: Tone) -> Markup {
        let peak = self.peak().max(1);
        html! {
            svg.(class) viewBox={ "0 0 " (SLOTS * 10) " 100" } preserveAspectRatio="none" role="img"
                aria-label={ "Minions over time, with a peak of " (self.peak()) } {
                @for (slot, value) in self.0.into_iter().enumerate().filter(|(_, value)| *value > 0) {
                    @let height = (value * 100 / peak).max(3);
                    rect.(tone.class()) x=(slot * 10 + 1) y=(100 - height) width="8" height=(height) {
                        title { (count(value, "minion")) }
                    }
                }
            }
        }
    }
}

/// The slots of the range that ends `now` which a trouble touches.
fn mask(trouble: &Trouble, now: Micros, range: Micros) -> u64 {
    let slot = |time: Micros| ((time - (now - range)).clamp(0, range - 1) / (range / SLOTS as i64)) as u32;
    match trouble.until.unwrap_or(now) {
        until if until < now - range => 0,
        until => (u64::MAX << slot(trouble.since)) & (u64::MAX >> (63 - slot(until))),
    }
}

/// One state that is or was wrong in one way.
#[derive(Default)]
struct Row<'a> {
    /// Where it is wrong now.
    minions: Vec<String>,
    /// The earliest that is still wrong, or else the last that was, with its minion.
    sample: Option<(&'a str, &'a Trouble)>,
    series: Series,
}

pub(super) fn state_name(trouble: &Trouble, veil: &Veil) -> Markup {
    let (module, function) = trouble.function.split_once('.').unwrap_or_default();
    html! {
        @if trouble.id.is_empty() { "The highstate could not run" }
        @else { (veil.name(module, function, &trouble.id)) " " code.faint { (trouble.function) } }
    }
}

pub(super) fn kind(is_drift: bool, is_open: bool) -> Markup {
    match (is_drift, is_open) {
        (true, true) => parts::badge(Tone::Drifted, "Drifted"),
        (false, true) => parts::badge(Tone::Bad, "Failing"),
        (true, false) => parts::badge(Tone::Good, "Had drifted"),
        (false, false) => parts::badge(Tone::Good, "Had failed"),
    }
}

pub(crate) fn page(visit: &Visit<'_>) -> Result<Page> {
    let scope = visit.troubles_scope();
    if scope.is_empty() {
        return Err(forbidden("`state.apply` with `test=True`, on some minion"));
    }
    let all = visit.memory.troubles(&visit.store)?;
    let (_, span, range) =
        RANGES.into_iter().find(|(value, ..)| *value == visit.query.get("range")).unwrap_or(RANGES[1]);
    let (now, mut rows) = (clock::now(), BTreeMap::<_, Row<'_>>::new());
    // Failures, and then drift.
    let (mut totals, mut wrong) = ([Series::default(), Series::default()], [Vec::new(), Vec::new()]);
    for (id, troubles) in all.iter().filter(|(id, _)| scope.has(id)) {
        let (mut by_state, mut by_kind) = (BTreeMap::<_, u64>::new(), [0, 0]);
        for (trouble, mask) in troubles.iter().map(|own| (own, mask(own, now, range))).filter(|(_, mask)| *mask != 0) {
            let (key, kind) = ((trouble.is_drift, &trouble.id, &trouble.function), usize::from(trouble.is_drift));
            *by_state.entry(key).or_default() |= mask;
            by_kind[kind] |= mask;
            let (row, rank) =
                (rows.entry(key).or_default(), |own: &Trouble| (own.until.map(|until| -until), own.since));
            row.sample = row.sample.filter(|(_, own)| rank(own) <= rank(trouble)).or(Some((id, trouble)));
            if trouble.until.is_none() {
                row.minions.push(id.to_owned());
                if wrong[kind].last() != Some(&id) {
                    wrong[kind].push(id);
                }
            }
        }
        by_state.into_iter().for_each(|(key, mask)| rows.entry(key).or_default().series.add(mask));
        totals.iter_mut().zip(by_kind).for_each(|(series, mask)| series.add(mask));
    }
    let mut rows = Vec::from_iter(rows.into_values());
    rows.sort_by_key(|row| std::cmp::Reverse(row.minions.len()));
    let (shown, pager) = parts::paged(visit, &rows, 40);
    let row = |row: &Row<'_>| {
        let Some((id, trouble)) = row.sample else { return Ok(html! {}) };
        let list =
            Some(&row.minions).filter(|ids| ids.len() <= 100).map(|ids| visit.url(&[], &[("q", &target_of(ids))]));
        let list =
            list.unwrap_or_else(|| visit.url(&[], &[("status", if trouble.is_drift { "drifted" } else { "failed" })]));
        Ok(html! {
            tr {
                td.main {
                    (state_name(trouble, &Veil::of(visit, id, View::NIL)?))
                    @if !row.minions.is_empty() { (parts::chips(visit, &["minions"], &row.minions, 4, Some(list))) }
                }
                td { (kind(trouble.is_drift, trouble.until.is_none())) }
                td.wide { (number(row.minions.len())) }
                td.when.wide {
                    @if let Some(until) = trouble.until { "ended " (parts::ago(until)) }
                    @else { (parts::ago(trouble.since)) }
                }
                td.wide { (row.series.chart("spark", if trouble.is_drift { Tone::Drifted } else { Tone::Bad })) }
            }
        })
    };
    let table = shown.iter().map(row).collect::<Result<Vec<_>>>()?;
    let actions = html! {
        @if visit.may("drift.check") {
            (parts::action(
                visit,
                &visit.at(&["drift"]),
                &[("do", "check"), ("target", "*")],
                "",
                "Check for drift now",
            ))
            @if !wrong[1].is_empty() {
                (parts::action(
                    visit,
                    &visit.at(&["drift"]),
                    &[("do", "fix"), ("target", "*")],
                    "primary",
                    "Repair the drift…",
                ))
            }
        }
    };
    let body = html! {
        (parts::heading(
            None,
            "Drift and failures",
            html! { "States that fail in a highstate, or whose work was changed on the machine" },
            actions,
        ))
        (parts::tabs(visit, "range", &RANGES.map(|(value, name, _)| (value, name))))
        div.pair {
            @for (place, (tone, name)) in [(Tone::Bad, "failing"), (Tone::Drifted, "drifted")].into_iter().enumerate() {
                (parts::card(
                    format!("{} {name}", count(wrong[place].len(), "minion")),
                    html! { span.faint { "Peak: " (number(totals[place].peak())) } },
                    html! {
                        div.padded {
                            (totals[place].chart("chart", tone))
                            div.title.faint { span { (span) " ago" } span.end { "Now" } }
                        }
                    },
                ))
            }
        }
        div.card {
            @if table.is_empty() {
                (parts::empty(
                    Icon::Tick,
                    "Nothing is wrong",
                    "No state has failed or drifted in this time. With `drift: report`, minions tell of drift unasked.",
                ))
            } @else {
                (parts::table(
                    &["State", "What", "~Minions", "~Since", "~Over time"],
                    html! { @for row in table { (row) } },
                ))
            }
            (pager)
        }
    };
    Ok(Page::live("Drift and failures", body))
}

/// Looks at the user's minions that a target means. With `fix`, it asks whether to repair those that have drifted.
pub(crate) fn check(visit: &Visit<'_>, fix: bool) -> Result<Answer> {
    let spec = target_spec(visit.form.get("target"));
    let mut minions = visit.select(&spec)?.minions;
    let (scope, drifted) = (visit.troubles_scope(), visit.store.ids_with(Fact::Drift)?);
    minions.retain(|id| scope.has(id) && (!fix || drifted.binary_search(id).is_ok()));
    if minions.is_empty() {
        bail!("There is no minion to {}.", if fix { "repair" } else { "check" });
    }
    let args = match !fix && visit.matched(&spec, Asker::Operator)?.minions == minions {
        true => Args::of([spec.tgt.view().value()?]).with("tgt_type", &spec.tgt_type),
        false => Args::of([minions.clone()]).with("tgt_type", "list"),
    };
    if !fix {
        let arguments = Packed::from_value(&JobSpec::arguments(&args))?;
        let report = confirm::run(visit, Family::Runner, "drift.check", &arguments, false)?;
        return Ok(Answer::Go(visit.at(&["calls", report.view().text("jid").unwrap_or_default()])));
    }
    let draft = Draft {
        title: "Repair the drift".to_owned(),
        note:
            "What was changed on each machine is put back, and the states that watch it react. Nothing else is applied."
                .to_owned(),
        verb: "Repair",
        command: format!("natron drift --fix {}", posix::quote(&format!("L@{}", minions.join(",")))),
        deed: confirm::call("drift.check", &args.with("fix", true), true)?,
        minions,
        back: visit.at(&["drift"]),
    };
    confirm::propose(visit, draft)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trouble_fills_the_slots_that_it_touches() {
        let of = |since, until| {
            let trouble = Trouble { is_drift: false, id: String::new(), function: String::new(), since, until };
            mask(&trouble, 1600, 600)
        };
        assert_eq!([of(0, Some(999)), of(0, Some(1000)), of(1015, Some(1039))], [0, 1, 0b1110]);
        assert_eq!([of(1595, None), of(0, None)], [1 << 59, (1 << 60) - 1]);
    }
}
