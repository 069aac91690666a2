//! The small parts that pages are made of.

use jiff::Timestamp;
use maud::{Markup, Render, html};
use natron_data::Diagnostic;
use natron_ipc::clock::{self, Micros};

use crate::visit::Visit;

#[derive(Clone, Copy)]
pub(crate) enum Icon {
    Audit,
    Changed,
    Clock,
    Cross,
    Drift,
    Eye,
    Fleet,
    Jobs,
    Key,
    Leave,
    Plans,
    Run,
    Silent,
    Theme,
    Tick,
}

impl Render for Icon {
    fn render(&self) -> Markup {
        let path = match self {
            Self::Audit => "M4 2h8v12H4zM6.5 5.5h3M6.5 8h3M6.5 10.5h1.5",
            Self::Changed => "M8 3l5.5 10h-11z",
            Self::Clock => "M8 2.5a5.5 5.5 0 1 0 .01 0M8 5v3l2 1.5",
            Self::Cross => "M4 4l8 8M12 4l-8 8",
            Self::Drift => "M2 6c2-3 4 3 6 0s4 3 6 0M2 10.5c2-3 4 3 6 0s4 3 6 0",
            Self::Eye => "M1.5 8c3-6 10-6 13 0c-3 6-10 6-13 0M8 6.5a1.5 1.5 0 1 0 .01 0",
            Self::Fleet => "M2.5 2.5h4v4h-4zM9.5 2.5h4v4h-4zM2.5 9.5h4v4h-4zM9.5 9.5h4v4h-4z",
            Self::Jobs => "M2.5 4h.5M2.5 8h.5M2.5 12h.5M6 4h7.5M6 8h7.5M6 12h7.5",
            Self::Key => "M5 8a3 3 0 1 0 .01 0M7.2 8.8L13.5 2.5M11 5l2 2",
            Self::Leave => "M6.5 2.5h-4v11h4M6.5 8h7M11 5l3 3l-3 3",
            Self::Plans => "M8 2l6 3l-6 3l-6-3zM2 8.2l6 3l6-3M2 11.2l6 3l6-3",
            Self::Run => "M3 4l4 4l-4 4M9 12h4",
            Self::Silent => "M8 2.5a5.5 5.5 0 1 0 .01 0M4.2 11.8l7.6-7.6",
            Self::Theme => "M13.5 9.5a5.7 5.7 0 1 1-7-7a5.2 5.2 0 0 0 7 7",
            Self::Tick => "M3 8.5l3.2 3.2L13 4.5",
        };
        html! { svg.icon viewBox="0 0 16 16" aria-hidden="true" { path d=(path) {} } }
    }
}

/// How something stands. Each has a colour, and a sign for those who cannot tell the colours apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tone {
    Bad,
    Drifted,
    Silent,
    Busy,
    Changed,
    Good,
}

impl Tone {
    pub fn class(self) -> &'static str {
        ["bad", "drifted", "silent", "busy", "changed", "good"][self as usize]
    }

    pub fn icon(self) -> Icon {
        [Icon::Cross, Icon::Drift, Icon::Silent, Icon::Clock, Icon::Changed, Icon::Tick][self as usize]
    }
}

pub(crate) fn badge(tone: Tone, words: impl Render) -> Markup {
    html! { span.badge.(tone.class()) { (tone.icon()) (words) } }
}

/// With commas between its thousands.
pub(crate) fn number(value: usize) -> String {
    if value < 1000 { value.to_string() } else { format!("{},{:03}", number(value / 1000), value % 1000) }
}

pub(crate) fn count(value: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// A badge for each number that is not zero.
pub(crate) fn counts(all: &[(Tone, usize, &str)]) -> Markup {
    html! {
        span.badges {
            @for (tone, value, words) in all.iter().filter(|(_, value, _)| *value > 0) {
                (badge(*tone, format!("{} {words}", number(*value))))
            }
        }
    }
}

/// The same numbers as shares of a whole. Even one of ten thousand can be seen.
pub(crate) fn bar(all: &[(Tone, usize, &str)]) -> Markup {
    let total = all.iter().map(|(_, value, _)| value).sum::<usize>();
    let shares =
        all.iter().filter(|(_, value, _)| *value > 0).map(|(tone, value, _)| (tone, *value.max(&(total / 80))));
    let mut end = 0;
    let spans = Vec::from_iter(shares.map(|(tone, width)| {
        end += width;
        (tone, end - width, width)
    }));
    html! {
        svg.bar viewBox={ "0 0 " (end.max(1)) " 1" } preserveAspectRatio="none" aria-hidden="true" {
            @for (tone, start, width) in spans { rect.(tone.class()) x=(start) width=(width) height="1" {} }
        }
    }
}

pub(crate) fn utc(time: Micros, pattern: &str) -> String {
    Timestamp::from_microsecond(time).unwrap_or_default().strftime(pattern).to_string()
}

pub(crate) fn ago(time: Micros) -> Markup {
    let words = match clock::now().saturating_sub(time) / 1_000_000 {
        ..10 => "just now".to_owned(),
        seconds @ ..60 => format!("{} s ago", seconds / 10 * 10),
        seconds @ ..3600 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    };
    html! { time datetime=(utc(time, "%FT%TZ")) title=(utc(time, "%F %T UTC")) { (words) } }
}

/// The time of a job, a plan or a rollout, from its id.
pub(crate) fn began(id: &str) -> Markup {
    clock::time_of(id).map(ago).unwrap_or_default()
}

/// Text in which backquotes mark code.
pub(crate) fn prose(text: &str) -> Markup {
    html! {
        @for (place, part) in text.split('`').enumerate() { @if place % 2 == 1 { code { (part) } } @else { (part) } }
    }
}

/// The lines after a message's first quote a file, and point into it.
pub(crate) fn message(text: &str) -> Markup {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    html! { p { (prose(first)) } @if !rest.is_empty() { pre { (rest) } } }
}

pub(crate) fn problem(problem: &Diagnostic) -> Markup {
    html! {
        div.notice.bad role="alert" {
            (message(problem.message()))
            @if let Some(hint) = problem.advice() { p { (prose(hint)) } }
        }
    }
}

pub(crate) fn notes(notes: &[String]) -> Markup {
    html! {
        @if !notes.is_empty() {
            div.notice.drifted { @for note in notes.iter().take(5) { (message(note)) } }
        }
    }
}

pub(crate) fn empty(icon: Icon, title: &str, text: &str) -> Markup {
    html! { div.empty { (icon) strong { (title) } p { (prose(text)) } } }
}

pub(crate) fn loading(words: &str) -> Markup {
    html! { p.loading role="status" { (words) noscript { " This needs JavaScript." } } }
}

/// The top of a page. `above` is the page that it belongs to.
pub(crate) fn heading(above: Option<(&str, String)>, title: impl Render, about: Markup, actions: Markup) -> Markup {
    html! {
        div.heading {
            div {
                @if let Some((name, url)) = above { a.above href=(url) { (name) } }
                h1 { (title) }
                div.about { (about) }
            }
            div.actions { (actions) }
        }
    }
}

pub(crate) fn card(title: impl Render, aside: Markup, body: Markup) -> Markup {
    html! { section.card { header { h2 { (title) } (aside) } (body) } }
}

/// A column whose name starts with `~` is left out on a narrow screen, as are the cells of the class `wide`.
pub(crate) fn table(columns: &[&str], rows: Markup) -> Markup {
    html! {
        table {
            thead { tr { @for name in columns { th.wide[name.starts_with('~')] { (name.trim_start_matches('~')) } } } }
            tbody { (rows) }
        }
    }
}

/// Views of a page, chosen by a field of its query. With an empty value, one is the default.
pub(crate) fn tabs(visit: &Visit<'_>, field: &str, all: &[(&str, impl Render)]) -> Markup {
    html! {
        nav.tabs aria-label="Views" {
            @for (value, name) in all {
                a href=(visit.here(&[(field, value)]))
                    aria-current=[(visit.query.get(field) == *value).then_some("page")] {
                    (name)
                }
            }
        }
    }
}

/// The part of a list that the query asks for, and links to the parts beside it.
pub(crate) fn paged<'a, T>(visit: &Visit<'_>, all: &'a [T], size: usize) -> (&'a [T], Markup) {
    let pages = all.len().div_ceil(size).max(1);
    let page = visit.query.get("page").parse().unwrap_or(1_usize).clamp(1, pages);
    let (start, end) = ((page - 1) * size, all.len().min(page * size));
    let link = |to: usize, name| html! { a.button href=(visit.here(&[("page", &to.to_string())])) { (name) } };
    let links = html! {
        @if pages > 1 {
            div.pager {
                span { (number(start + 1)) " to " (number(end)) " of " (number(all.len())) }
                @if page > 1 { (link(page - 1, "Previous")) }
                @if page < pages { (link(page + 1, "Next")) }
            }
        }
    };
    (&all[start..end], links)
}

/// Links for a list that goes back in time. `last` is the id of its last row, if there are more.
pub(crate) fn older(visit: &Visit<'_>, last: Option<&str>) -> Markup {
    let is_first = visit.query.get("before").is_empty();
    html! {
        @if last.is_some() || !is_first {
            div.pager {
                @if !is_first { a.button href=(visit.here(&[("before", "")])) { "Newest" } }
                @if let Some(last) = last { a.button href=(visit.here(&[("before", last)])) { "Older" } }
            }
        }
    }
}

pub(crate) fn search(visit: &Visit<'_>, label: &str, example: &str, more: Markup) -> Markup {
    html! {
        form.search role="search" {
            label.grow {
                span.hidden { (label) }
                input type="search" name="q" value=(visit.query.get("q")) placeholder=(example) autocapitalize="none"
                    spellcheck="false" aria-keyshortcuts="/";
            }
            (more)
            button.button { "Search" }
        }
    }
}

/// A field of the query that a search is to keep.
pub(crate) fn kept(visit: &Visit<'_>, name: &str) -> Markup {
    html! { @if !visit.query.get(name).is_empty() { input type="hidden" name=(name) value=(visit.query.get(name)); } }
}

/// What shows that a form is the console's own.
pub(crate) fn key(visit: &Visit<'_>) -> Markup {
    html! { input type="hidden" name="key" value=(visit.user.form_key); }
}

/// A button that sends an action, with some fields, to an address.
pub(crate) fn action(visit: &Visit<'_>, url: &str, fields: &[(&str, &str)], class: &str, words: impl Render) -> Markup {
    html! {
        form method="post" action=(url) {
            (key(visit))
            @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
            button.button.(class) { (words) }
        }
    }
}

pub(crate) fn reveal(visit: &Visit<'_>) -> Markup {
    html! {
        @if visit.is_revealed {
            a.button href=(visit.here(&[])) { (Icon::Eye) "Mask secrets" }
        } @else if visit.may_reveal() {
            (action(visit, &visit.here(&[]), &[("do", "reveal")], "", html! { (Icon::Eye) "Reveal secrets" }))
        }
    }
}

pub(crate) fn command(line: &str) -> Markup {
    html! { div.command { code { (line) } button.button.small type="button" data-copy { "Copy" } } }
}

/// The first of some minions, each leading to its page under `path`, and a link to them all if there is one.
pub(crate) fn chips(visit: &Visit<'_>, path: &[&str], ids: &[String], most: usize, all: Option<String>) -> Markup {
    let more = format!("and {} more", number(ids.len().saturating_sub(most)));
    html! {
        ul.chips {
            @for id in ids.iter().take(most) { li { a href=(visit.at(&[path, &[id.as_str()]].concat())) { (id) } } }
            @if ids.len() > most { li.more { @if let Some(url) = all { a href=(url) { (more) } } @else { (more) } } }
        }
    }
}

pub(crate) fn minions(visit: &Visit<'_>, ids: &[String]) -> Markup {
    chips(visit, &["minions"], ids, 24, None)
}
