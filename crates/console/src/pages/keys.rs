//! Minions' keys, accepted or rejected by their fingerprints.

use maud::html;
use natron_data::{Result, bail, posix};
use natron_ipc::Family;
use natron_master::pki::{KeyDirectory, Status};

use super::confirm;
use crate::drafts::{Deed, Draft};
use crate::view::parts::{self, Icon, number};
use crate::view::{Answer, Page};
use crate::visit::Visit;

const TABS: [(&str, &str, Status); 4] = [
    ("", "Waiting", Status::Pending),
    ("accepted", "Accepted", Status::Accepted),
    ("rejected", "Rejected", Status::Rejected),
    ("denied", "Denied", Status::Denied),
];

fn status(tab: &str) -> Status {
    TABS.into_iter().find(|(value, ..)| *value == tab).map_or(Status::Pending, |(.., status)| status)
}

pub(crate) fn page(visit: &Visit<'_>) -> Result<Page> {
    visit.require(Family::Wheel, "key.finger", &[])?;
    let (directory, tab, search) =
        (KeyDirectory::new(&visit.config.pki_dir), visit.query.get("show"), visit.query.get("q"));
    let (status, mut tabs, mut ids) = (status(tab), Vec::new(), Vec::new());
    for (value, name, own) in TABS {
        let listed = if own == Status::Accepted { visit.accepted()?.to_vec() } else { directory.list(own)? };
        tabs.push((value, html! { (name) " " span.count { (number(listed.len())) } }));
        ids = if own == status { listed } else { ids };
    }
    let fingerprint = |id: &str| confirm::fingerprint(visit, status, id).ok().flatten().unwrap_or_default();
    let is_fingerprint =
        search.contains(':') && search.chars().all(|letter| letter == ':' || letter.is_ascii_hexdigit());
    ids.retain(|id| id.contains(search) || (is_fingerprint && fingerprint(id).contains(&search.to_lowercase())));
    let (shown, pager) = parts::paged(visit, &ids, 50);
    let own = directory.read_own("master.pub")?.map(|pem| natron_wire::fingerprint(&pem, visit.config.hash_type));
    let rows = html! {
        @for id in shown {
            @let fingerprint = fingerprint(id);
            @let button = |action: &str, class, words: &str| {
                let fields = [("do", action), ("id", id), ("fingerprint", &fingerprint), ("show", tab)];
                let may = visit.may_call(Family::Wheel, &format!("key.{action}"), &[id.into()]);
                html! { @if may { (parts::action(visit, &visit.at(&["keys"]), &fields, class, words)) } }
            };
            tr id={ "key-" (id) } {
                td.main {
                    @if status == Status::Accepted { a href=(visit.at(&["minions", id])) { (id) } } @else { (id) }
                }
                td.long { code.fingerprint { (fingerprint) } }
                td {
                    div.actions {
                        @if matches!(status, Status::Pending | Status::Accepted) {
                            (button("reject", "small", "Reject…"))
                        }
                        @if matches!(status, Status::Pending | Status::Rejected) {
                            (button("accept", "small primary", "Accept…"))
                        }
                    }
                }
            }
        }
    };
    let body = html! {
        (parts::heading(
            None,
            "Keys",
            html! { "A minion gets jobs and pillar only once its key is accepted" },
            html! {},
        ))
        (parts::tabs(visit, "show", &tabs))
        (parts::search(visit, "Search the keys", "An id, or a fingerprint", parts::kept(visit, "show")))
        @if status == Status::Denied && !ids.is_empty() {
            p.notice.drifted {
                "Each of these claimed an id that has another key. "
                "If that machine was rebuilt, delete the old key with " code { "salt-key -d" } "."
            }
        }
        div.card {
            @if !ids.is_empty() { (parts::table(&["Minion", "Fingerprint", "Actions"], rows)) }
            @else if search.is_empty() && status == Status::Pending {
                (parts::empty(Icon::Key, "No key is waiting", "A new minion's appears here as soon as it connects."))
            }
            @else { (parts::empty(Icon::Key, "No keys", "There is none here that fits.")) }
            (pager)
        }
        @if let Some(own) = own {
            (parts::card(
                "This master's key",
                html! { span.faint { "For a minion's " code { "master_finger" } } },
                html! { div.padded { (parts::command(&own)) } },
            ))
        }
    };
    Ok(Page::live("Keys", body))
}

pub(crate) fn propose(visit: &Visit<'_>, accept: bool) -> Result<Answer> {
    let (id, tab) = (visit.form.exact("id"), visit.form.get("show"));
    let (from, fingerprint) = (status(tab), visit.form.get("fingerprint").to_owned());
    visit.require(Family::Wheel, if accept { "key.accept" } else { "key.reject" }, &[id.into()])?;
    let (verb, to, flags, note) = match (accept, from) {
        (true, Status::Pending | Status::Rejected) => (
            "Accept",
            Status::Accepted,
            if from == Status::Pending { "-a" } else { "--include-rejected -a" },
            "Whoever holds this key gets that minion's jobs and pillar. \
             Compare it with `salt-call --local key.finger` on the machine.",
        ),
        (false, Status::Pending | Status::Accepted) => (
            "Reject",
            Status::Rejected,
            if from == Status::Pending { "-r" } else { "--include-accepted -r" },
            "The minion is cut off at once, and cannot sign in until its key is accepted or deleted.",
        ),
        _ => bail!("A key in that state cannot be moved there."),
    };
    let draft = Draft {
        title: format!("{verb} the key of {id}"),
        note: note.to_owned(),
        verb,
        minions: vec![id.to_owned()],
        command: format!("salt-key {flags} {}", posix::quote(id)),
        deed: Deed::Key { id: id.to_owned(), fingerprint, from, to },
        back: visit.url(&["keys"], &[("show", tab)]),
    };
    confirm::propose(visit, draft)
}
