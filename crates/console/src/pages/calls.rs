//! Waits for a slow runner, and then shows what came of it: a plan, or the drift that was found.

use std::collections::BTreeMap;

use maud::html;
use natron_data::{Result, bail};
use natron_ipc::clock;
use natron_runner::rollout::Group;
use natron_session::disk;
use natron_session::drift::{Cause, Report};
use serde::Deserialize;

use super::plans;
use crate::view::data::Lines;
use crate::view::parts::{self, Icon, Tone, count};
use crate::view::{Answer, Page, states};
use crate::visit::{Visit, not_found};

/// A call is stored only once it has ended, so after so long it is taken to have been lost.
const PATIENCE: i64 = 3_600_000_000;

#[derive(Deserialize)]
struct Drift {
    groups: Vec<Group<Report>>,
    left_out: BTreeMap<String, String>,
}

pub(crate) fn page(visit: &Visit<'_>, jid: &str) -> Result<Answer> {
    let began = clock::time_of(jid).ok_or_else(|| not_found("There is no such call."))?;
    if visit.store.job(jid)?.is_none() && clock::now() - began < PATIENCE {
        let about = html! {
            span { "Started " (parts::ago(began)) }
            a href=(visit.url(&["jobs"], &[("show", "running")])) { "See who is waited for" }
        };
        let body = html! {
            (parts::heading(None, "Asking the minions", about, html! {}))
            div.card { (parts::loading("This page moves on when the last has answered.")) }
        };
        return Ok(Answer::Page(Page::live("Asking the minions", body)));
    }
    let job = visit.job(jid)?;
    let report = visit.store.results(jid)?.pop().map(|(_, report)| report).unwrap_or_default();
    let value = report.view().field("return");
    match (job.load.view().text("fun"), value.text("id"), value.as_str()) {
        (Some("runner.rollout.plan" | "runner.drift.check"), _, Some(reason)) => bail!("{reason}"),
        (Some("runner.rollout.plan"), Some(plan), _) => Ok(Answer::Go(visit.at(&["plans", plan]))),
        (Some("runner.drift.check"), ..) => Ok(Answer::Page(drift(visit, jid, disk::unpack(value)?))),
        _ => Ok(Answer::Go(visit.at(&["jobs", jid]))),
    }
}

fn drift(visit: &Visit<'_>, jid: &str, Drift { mut groups, left_out }: Drift) -> Page {
    let asked: usize = groups.iter().map(|group| group.minions.len()).sum();
    groups.retain(|own| own.error.is_some() || !own.answer.differences.is_empty() || !own.answer.failures.is_empty());
    groups.sort_by_key(|group| !group.answer.is_bad());
    let ((shown, pager), mut lines) = (parts::paged(visit, &groups, 20), Lines(5000));
    let about = html! { span { (count(asked, "minion")) " answered, " (parts::began(jid)) } };
    let body = html! {
        (parts::heading(Some(("Drift and failures", visit.at(&["drift"]))), "What the minions found", about, html! {}))
        @if groups.is_empty() && asked > 0 {
            div.card { (parts::empty(Icon::Tick, "All in order", "No minion that answered differs from its states.")) }
        }
        @for group in shown {
            section.card {
                header { h2 { (count(group.minions.len(), "minion")) } (parts::minions(visit, &group.minions)) }
                @for failure in group.error.iter().chain(&group.answer.failures) {
                    div.state { p.notice.bad.lines { (failure) } }
                }
                @for difference in &group.answer.differences {
                    @let word = match difference.cause {
                        Cause::Machine if difference.is_repaired => (Tone::Good, "Repaired"),
                        Cause::Machine => (Tone::Drifted, "Changed on the machine"),
                        Cause::Tree => (Tone::Changed, "Changed in the tree"),
                        Cause::Unknown => (Tone::Silent, "Cannot tell"),
                    };
                    (states::finding(&difference.finding, Some(word), &difference.note, &mut lines))
                }
                @for reaction in &group.answer.reactions {
                    (states::finding(reaction, Some((Tone::Changed, "Reacted")), "", &mut lines))
                }
            }
        }
        (pager)
        (plans::left_out(visit, &left_out))
    };
    Page::new("What the minions found", body)
}
