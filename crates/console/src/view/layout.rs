//! What surrounds every page.

use maud::{DOCTYPE, Markup, html};
use natron_ipc::Family;

use super::Page;
use super::parts::{self, Icon};
use crate::assets;
use crate::visit::Visit;

fn document(base: &str, title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" data-base=(base) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Natron" }
                link rel="icon" href=(assets::url(base, "icon.svg"));
                link rel="stylesheet" href=(assets::url(base, "console.css"));
                script src=(assets::url(base, "console.js")) {}
            }
            body { (body) }
        }
    }
}

fn brand(base: &str) -> Markup {
    html! { a.brand href=(base) { img src=(assets::url(base, "icon.svg")) alt="" width="26" height="26"; "Natron" } }
}

/// For someone who is not known to be a user.
pub(crate) fn outside(base: &str, title: &str, is_live: bool, body: Markup) -> Markup {
    let body = html! {
        main #main .outside data-live[is_live] { (brand(base)) div.card.padded.stack { (body) } }
    };
    document(base, title, body)
}

pub(crate) fn inside(visit: &Visit<'_>, page: Page) -> Markup {
    let sections = [
        ("", "Fleet", Icon::Fleet, true),
        ("jobs", "Jobs", Icon::Jobs, true),
        ("run", "Run", Icon::Run, !visit.visible().is_empty() || visit.user.grants.is_none()),
        ("plans", "Plans", Icon::Plans, visit.may("rollout.show_plan") || visit.may("rollout.list")),
        ("drift", "Drift", Icon::Drift, !visit.troubles_scope().is_empty()),
        ("keys", "Keys", Icon::Key, visit.may_call(Family::Wheel, "key.finger", &[])),
        ("audit", "Audit", Icon::Audit, true),
    ];
    let current = match visit.path.first().map_or("", String::as_str) {
        "minions" => "",
        "rollouts" => "plans",
        other => other,
    };
    // A look again would be masked, and would not be on record.
    let follows = |is_wanted: bool| is_wanted && !visit.is_revealed;
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.side {
            (brand(visit.base))
            nav aria-label="Sections" {
                @for (path, name, icon, _) in sections.into_iter().filter(|(.., is_shown)| *is_shown) {
                    a href={ (visit.base) "/" (path) } aria-current=[(path == current).then_some("page")] {
                        (icon) (name)
                    }
                }
            }
            div.account {
                span.who title=(visit.user.name) { (visit.user.name) }
                button.tool type="button" data-theme-switch aria-label="Switch between light and dark"
                    title="Light or dark" {
                    (Icon::Theme)
                }
                form method="post" action=(visit.at(&["leave"])) {
                    (parts::key(visit))
                    button.tool aria-label="Sign out" title="Sign out" { (Icon::Leave) }
                }
            }
            div #connection role="status" {}
        }
        main #main tabindex="-1" data-live[follows(page.is_live)] data-partial[follows(visit.is_partial.get())] {
            (page.body)
        }
    };
    document(visit.base, &page.title, body)
}
