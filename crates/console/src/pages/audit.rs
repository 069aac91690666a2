//! Who did what: all that was done in the console, and the stored jobs that people started elsewhere.

use std::collections::HashSet;

use maud::{Markup, html};
use natron_data::Result;
use natron_ipc::clock;
use natron_master::store::Fact;

use super::jobs::{self, ROWS};
use crate::veil::Veil;
use crate::view::Page;
use crate::view::parts::{self, Icon};
use crate::visit::Visit;

struct Row {
    /// Its time, as a job id.
    id: String,
    user: String,
    what: Markup,
    is_from_console: bool,
}

pub(crate) fn page(visit: &Visit<'_>) -> Result<Page> {
    let [search, before, show] = ["q", "before", "show"].map(|name| visit.query.get(name));
    let (sees_all, mut rows, mut started) = (visit.sees_all_jobs(), Vec::new(), HashSet::new());
    let mut ids = visit.store.ids_with(Fact::Audit)?;
    ids.retain(|id| before.is_empty() || id.as_str() < before);
    visit.store.at_once(|| {
        while let Some(id) = ids.pop().filter(|_| rows.len() <= ROWS) {
            let entry = visit.store.fact(Fact::Audit, &id)?.unwrap_or_default();
            let [user, action, jid] = ["user", "action", "jid"].map(|key| entry.view().text(key).unwrap_or_default());
            if (sees_all || user == visit.user.name) && (user == search || action.contains(search)) {
                let (action, detail) = action.split_once('\n').unwrap_or((action, ""));
                let what = html! {
                    @if visit.job(jid).is_ok() { a href=(visit.at(&["jobs", jid])) { (action) } } @else { (action) }
                    code.below.fingerprint { (detail) }
                };
                started.insert(jid.to_owned());
                rows.push(Row { id, user: user.to_owned(), what, is_from_console: true });
            }
        }
        Ok(())
    })?;
    let mut has_more = false;
    if show != "console" {
        let (jobs, last) = jobs::find(visit, |jid, entry| {
            let fits = *entry.user == *search || entry.function.contains(search);
            Ok(fits && !entry.user.is_empty() && (!entry.is_routine() || !search.is_empty()) && !started.contains(jid))
        })?;
        let veil = Veil::general(visit);
        rows.extend(jobs.iter().map(|job| {
            let (function, arguments) = jobs::call(job, &veil, 70);
            let what = html! {
                a href=(visit.at(&["jobs", &job.jid])) { "Run " (function) " on " (jobs::target(job)) }
                code.below { (arguments) }
            };
            Row { id: job.jid.clone(), user: jobs::user(job).to_owned(), what, is_from_console: false }
        }));
        has_more = last.is_some();
    }
    rows.sort_by(|a, b| b.id.cmp(&a.id));
    has_more |= rows.len() > ROWS;
    rows.truncate(ROWS);
    let about = html! { @if sees_all { "Who did what" } @else { "Your grants cover only what you did yourself" } };
    let body = html! {
        (parts::heading(None, "Audit", about, html! {}))
        (parts::tabs(visit, "show", &[("", "With all jobs"), ("console", "Only the console")]))
        (parts::search(visit, "Search the record", "A user, or a word such as Revealed", parts::kept(visit, "show")))
        div.card {
            @if rows.is_empty() { (parts::empty(Icon::Audit, "Nothing is on record", "No entry fits.")) }
            @else {
                (parts::table(&["What", "Who", "~From", "When, in UTC"], html! {
                    @for row in &rows {
                        tr id={ "entry-" (row.id) } {
                            td.main.plain { (row.what) }
                            td { (row.user) }
                            td.wide.when { @if row.is_from_console { "The console" } @else { "The stored jobs" } }
                            td.when { (parts::utc(clock::time_of(&row.id).unwrap_or(0), "%F %T")) }
                        }
                    }
                }))
            }
            (parts::older(visit, rows.last().filter(|_| has_more).map(|row| &*row.id)))
        }
    };
    Ok(Page::live("Audit", body))
}
