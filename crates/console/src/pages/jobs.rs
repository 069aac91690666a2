//! The stored jobs, from the newest.

use std::collections::HashSet;

use maud::{Markup, html};
use natron_data::Result;
use natron_master::store::StoredJob;

use crate::catalog::{Entry, words};
use crate::command_line;
use crate::folds::Tally;
use crate::veil::Veil;
use crate::view::Page;
use crate::view::parts::{self, Icon, Tone};
use crate::visit::Visit;

pub(super) const ROWS: usize = 40;

pub(super) fn is_preview(job: &StoredJob) -> bool {
    let load = job.load.view();
    let has_preview = load.text("fun").and_then(command_line::declaration).is_some_and(|own| own.has_preview());
    has_preview && command_line::unpack(&load.field("arg").value().unwrap_or_default()).named.flag("test")
}

pub(super) fn shares(tally: &Tally, is_preview: bool) -> [(Tone, usize, &'static str); 6] {
    [
        (Tone::Bad, tally.failed, "failed"),
        (Tone::Silent, tally.absent, "no result"),
        (Tone::Changed, tally.changed, if is_preview { "would change" } else { "changed" }),
        (Tone::Good, tally.succeeded, "succeeded"),
        (Tone::Busy, tally.unread, "being read"),
        (Tone::Busy, tally.open, "to come"),
    ]
}

/// Its function, and the start of its arguments, masked.
pub(super) fn call(job: &StoredJob, veil: &Veil, longest: usize) -> (String, String) {
    let (load, function) = (job.load.view(), words(job.load.view().field("fun")));
    let arguments = command_line::arguments(&veil.arguments(&function, &load.field("arg").value().unwrap_or_default()));
    (format!("{function:.100}"), shortened(&arguments, longest))
}

fn shortened(text: &str, longest: usize) -> String {
    format!("{text:.longest$}{}", if text.chars().nth(longest).is_some() { "…" } else { "" })
}

pub(super) fn target(job: &StoredJob) -> String {
    let target = job.load.view().field("tgt");
    match target.items().count() {
        4.. => parts::count(target.items().count(), "minion"),
        _ => shortened(&words(target), 60),
    }
}

pub(super) fn user(job: &StoredJob) -> &str {
    job.load.view().text("user").unwrap_or("the minion")
}

/// A page of the user's jobs that are wanted, and the id of the last if there are more.
pub(super) fn find(
    visit: &Visit<'_>,
    mut is_wanted: impl FnMut(&str, &Entry) -> Result<bool>,
) -> Result<(Vec<StoredJob>, Option<String>)> {
    let only = (!visit.sees_all_jobs()).then_some(&*visit.user.name);
    let is_wanted =
        |jid: &str, entry: &Entry| Ok(only.is_none_or(|user| *entry.user == *user) && is_wanted(jid, entry)?);
    let before = visit.query.get("before");
    let mut jobs = visit.store.at_once(|| visit.memory.catalog.find(&visit.store, before, ROWS + 1, is_wanted))?;
    let has_more = jobs.len() > ROWS;
    jobs.truncate(ROWS);
    let last = jobs.last().filter(|_| has_more).map(|job| job.jid.clone());
    Ok((jobs, last))
}

pub(super) fn title(job: &StoredJob, veil: &Veil, url: &str) -> Markup {
    let (function, arguments) = call(job, veil, 70);
    html! { a href=(url) { (function) } @if !arguments.is_empty() { code.below { (arguments) } } }
}

pub(crate) fn page(visit: &Visit<'_>) -> Result<Page> {
    let (search, show) = (visit.query.get("q"), visit.query.get("show"));
    let terms = Vec::from_iter(search.split_whitespace());
    let open = HashSet::<String>::from_iter(if show == "running" { visit.store.open_jids()? } else { Vec::new() });
    let (jobs, last) = find(visit, |jid, entry| {
        let is_shown = match show {
            "running" => open.contains(jid),
            "states" => entry.function.starts_with("state."),
            "mine" => *entry.user == *visit.user.name,
            _ => true,
        };
        let has = |term: &&str| {
            entry.function.contains(term) || entry.target.contains(term) || *entry.user == **term || jid == *term
        };
        Ok(is_shown && (!entry.is_routine() || !terms.is_empty() || show == "running") && terms.iter().all(has))
    })?;
    let veil = Veil::general(visit);
    let row = |job: &StoredJob| {
        let tally = visit.memory.folds.tally(&visit.store, &job.jid, visit.deadline)?;
        visit.is_partial.update(|was| was || tally.is_none_or(|tally| tally.unread > 0));
        Ok(html! {
            tr id={ "job-" (job.jid) } {
                td.main { (title(job, &veil, &visit.at(&["jobs", &job.jid]))) code.below.slim { "on " (target(job)) } }
                td.wide { code { (target(job)) } }
                td {
                    @if let Some(tally) = tally { (parts::counts(&shares(&tally, is_preview(job)))) }
                    @else { span.faint { "Reading…" } }
                }
                td.wide { (user(job)) }
                td.when { (parts::began(&job.jid)) }
            }
        })
    };
    let rows = jobs.iter().map(row).collect::<Result<Vec<_>>>()?;
    let about = html! {
        @if visit.sees_all_jobs() { "What has run on the fleet" } @else { "Your grants cover only your own jobs" }
    };
    let body = html! {
        (parts::heading(
            None,
            "Jobs",
            about,
            html! { a.button.primary href=(visit.at(&["run"])) { (Icon::Run) "Run a job" } },
        ))
        (parts::tabs(visit, "show", &[("", "All"), ("running", "Running"), ("states", "State runs"), ("mine", "Mine")]))
        (parts::search(
            visit,
            "Search the jobs",
            "A function, a target, a user or a job id",
            parts::kept(visit, "show"),
        ))
        div.card {
            @if rows.is_empty() && search.is_empty() && show.is_empty() {
                (parts::empty(
                    Icon::Jobs,
                    "No jobs yet",
                    "Jobs appear here as they start, and stay for `keep_jobs_seconds`.",
                ))
            } @else if rows.is_empty() {
                (parts::empty(Icon::Jobs, "No job fits", "One that does will appear here as it starts."))
            } @else {
                (parts::table(&["Job", "~Target", "Minions", "~By", "Started"], html! { @for row in rows { (row) } }))
            }
            (parts::older(visit, last.as_deref()))
        }
    };
    Ok(Page::live("Jobs", body))
}
