//! What needs attention?

use std::collections::{BTreeMap, HashSet};

use maud::{Markup, html};
use natron_api::Args;
use natron_data::msgpack::View;
use natron_data::{Result, glob};
use natron_ipc::Family;
use natron_master::pki::{KeyDirectory, Status};
use natron_master::store::Fact;

use crate::grants::Scope;
use crate::memory::{Highstate, Matched};
use crate::view::Page;
use crate::view::parts::{self, Icon, Tone, count, number};
use crate::visit::{Visit, connect, target_of, target_spec};

/// Up to so many minions, the map names each.
const MOST_TILES: usize = 120;
/// Past so many groups, the smallest are put together.
const MOST_GROUPS: usize = 120;
/// Past so many minions, the cells are small, and an element draws a strip of them.
const MOST_SINGLE_CELLS: usize = 2000;
const STRIP: usize = 10;
const ROWS: usize = 50;

/// Each filter: its value in the query, its name, and what it means. The gravest comes first.
const FILTERS: [(Tone, &str, &str, &str); 5] = [
    (Tone::Bad, "failed", "Failed", "in their last highstate"),
    (Tone::Drifted, "drifted", "Drifted", "changed on the machine"),
    (Tone::Silent, "silent", "Silent", "not connected"),
    (Tone::Busy, "waiting", "Waiting", "to be accepted"),
    (Tone::Good, "healthy", "Healthy", "with nothing amiss"),
];

/// Which of [`FILTERS`] fit a minion.
#[derive(Clone, Copy)]
pub(super) struct Standing([bool; 5]);

impl Standing {
    pub fn of(highstate: Option<&Highstate>, has_drifted: bool, is_connected: bool) -> Self {
        let has_failed = highstate.is_some_and(|last| last.failed > 0);
        Self([has_failed, has_drifted, !is_connected, false, !has_failed && !has_drifted && is_connected])
    }

    const WAITING: Self = Self([false, false, false, true, false]);

    fn gravest(self) -> usize {
        self.0.iter().position(|fits| *fits).unwrap_or(0)
    }

    pub fn badges(self) -> Markup {
        let fitting = FILTERS.into_iter().zip(self.0).filter(|(_, fits)| *fits);
        html! { span.badges { @for ((tone, _, name, _), _) in fitting { (parts::badge(tone, name)) } } }
    }
}

struct Member<'a> {
    id: &'a str,
    standing: Standing,
}

impl Member<'_> {
    fn is_waiting(&self) -> bool {
        self.standing.0 == Standing::WAITING.0
    }

    fn url(&self, visit: &Visit<'_>) -> String {
        if self.is_waiting() { visit.url(&["keys"], &[("q", self.id)]) } else { visit.at(&["minions", self.id]) }
    }
}

pub(super) fn last_run(visit: &Visit<'_>, id: &str, last: Option<&Highstate>) -> Markup {
    let Some(last) = last else { return html! { span.faint { "None on record" } } };
    let words = html! {
        (parts::ago(last.time))
        @if last.failed > 0 { ", " (number(last.failed)) " failed" }
        @if last.changed > 0 { ", " (number(last.changed)) " changed" }
    };
    let jid = last.jid.as_ref().filter(|jid| visit.job(jid).is_ok());
    html! { @if let Some(jid) = jid { a href=(visit.at(&["jobs", jid, id])) { (words) } } @else { (words) } }
}

/// A grain such as `os` or `ec2:region`, in a few words.
pub(super) fn grain(grains: View<'_>, path: &str) -> Option<String> {
    let found = path.split(':').try_fold(grains, View::get)?.value().ok()?;
    let words =
        found.to_vec().map_or_else(|| vec![found.to_string()], |all| all.iter().map(|own| own.to_string()).collect());
    Some(format!("{:.80}", words.join(", "))).filter(|words| !words.is_empty())
}

fn system(grains: View<'_>) -> Option<String> {
    grain(grains, "osfinger").or_else(|| grain(grains, "os"))
}

pub(crate) fn page(visit: &Visit<'_>) -> Result<Page> {
    let (target, by) = (visit.query.get("q"), visit.query.get("by"));
    let spec = target_spec(if target.is_empty() { "*" } else { target });
    let (Matched { minions, warnings }, problem) = match visit.select(&spec) {
        Ok(matched) => (matched, None),
        Err(problem) => (Matched { minions: Vec::new(), warnings: Vec::new() }, Some(problem)),
    };
    let connected = connect(visit.config)?.presence()?;
    let drifted = HashSet::<String>::from_iter(visit.store.ids_with(Fact::Drift)?);
    let highstates = visit.memory.highstates(&visit.store)?;
    let sees_keys = visit.may_call(Family::Wheel, "key.finger", &[]);
    let mut pending =
        if sees_keys { KeyDirectory::new(&visit.config.pki_dir).list(Status::Pending)? } else { Vec::new() };
    pending.retain(|id| target.is_empty() || glob::matches(target, id));

    let standing = |id: &String| Standing::of(highstates.get(id), drifted.contains(id), connected.contains_key(id));
    let accepted = minions.iter().map(|id| Member { id, standing: standing(id) });
    let mut members =
        Vec::from_iter(accepted.chain(pending.iter().map(|id| Member { id, standing: Standing::WAITING })));
    let counts: [usize; 5] = std::array::from_fn(|place| members.iter().filter(|own| own.standing.0[place]).count());
    let filter = FILTERS.iter().position(|(_, value, ..)| *value == visit.query.get("status"));
    members.retain(|own| filter.is_none_or(|place| own.standing.0[place]));
    members.sort_by_key(|own| own.standing.gravest());

    let with_grains = visit.scope("grains.items", &Args::default());
    let grains_of = |own: &Member<'_>| visit.store.fact(Fact::Grains, own.id).ok()?.filter(|_| with_grains.has(own.id));
    let sample = members.iter().take(ROWS).find_map(grains_of).unwrap_or_default();
    let (shown, pager) = parts::paged(visit, &members, ROWS);
    let rows = html! {
        @for member in shown {
            @let grains = grains_of(member);
            tr {
                td.main { a href=(member.url(visit)) { (member.id) } }
                td { (member.standing.badges()) }
                td.wide { @if !member.is_waiting() { (last_run(visit, member.id, highstates.get(member.id))) } }
                td.wide { (grains.as_ref().and_then(|own| system(own.view())).unwrap_or_default()) }
                td.wide.faint { (connected.get(member.id).filter(|_| grains.is_some()).map_or("", String::as_str)) }
            }
        }
    };
    let running = if visit.sees_all_jobs() { visit.store.open_jids()?.len() } else { 0 };
    let about = html! {
        span { (count(minions.len(), "minion")) @if !target.is_empty() { " matching " code { (target) } } }
        @if running > 0 { a href=(visit.url(&["jobs"], &[("show", "running")])) { (count(running, "job")) " running" } }
    };
    let ids = || target_of(&Vec::from_iter(members.iter().filter(|own| !own.is_waiting()).map(|own| own.id)));
    // An address cannot hold a long list.
    let run_on = match filter {
        None => Some(target.to_owned()).filter(|_| !minions.is_empty()),
        Some(_) => Some(ids()).filter(|ids| (1..4000).contains(&ids.len())),
    };
    let actions = html! {
        @if let Some(target) = run_on {
            a.button.primary href=(visit.url(&["run"], &[("target", if target.is_empty() { "*" } else { &target })])) {
                (Icon::Run) "Run on these"
            }
        }
    };
    let grouping = html! {
        (parts::kept(visit, "status"))
        @if !with_grains.is_empty() {
            label.inline {
                span { "Group by" }
                input name="by" value=(by) list="grains" placeholder="a grain" size="12" data-submit;
            }
            datalist #grains {
                @for name in sample.view().entries().filter_map(|(name, _)| name.as_str()).take(300) {
                    option value=(name) {}
                }
            }
        }
    };
    let body = html! {
        (parts::heading(None, "Fleet", about, actions))
        nav.stats aria-label="Filters" {
            @for (place, (tone, value, name, meaning)) in FILTERS.into_iter().enumerate() {
                @let is_on = filter == Some(place);
                @if value != "waiting" || sees_keys {
                    a.stat.(tone.class()).none[counts[place] == 0]
                        href=(visit.here(&[("status", if is_on { "" } else { value })]))
                        aria-current=[is_on.then_some("true")] {
                        span.name { (tone.icon()) (name) }
                        strong { (number(counts[place])) }
                        span.meaning { (meaning) }
                    }
                }
            }
        }
        (parts::search(visit, "Target", "Any target: web*, G@os:Debian and not db*, N@group", grouping))
        (parts::notes(&warnings))
        @if let Some(problem) = problem {
            (parts::problem(&problem))
        } @else if members.is_empty() {
            div.card { (nobody(visit, target.is_empty() && filter.is_none())) }
        } @else {
            (parts::card(
                "Map",
                html! {},
                map(visit, &members, if with_grains.is_empty() { "" } else { by }, &with_grains)?,
            ))
            (parts::card("Minions", html! { span.faint { "Those that need attention come first" } }, html! {
                (parts::table(&["Minion", "Status", "~Last highstate", "~System", "~Address"], rows))
                (pager)
            }))
        }
    };
    Ok(Page::live("Fleet", body))
}

fn nobody(visit: &Visit<'_>, is_whole: bool) -> Markup {
    let (title, text) = match () {
        () if !visit.has_client("local") => {
            ("No minion is shown", "The master's `netapi_enable_clients` lacks `local`.")
        }
        () if visit.visible().is_empty() => ("No minion is shown", "Your grants cover none."),
        () if is_whole => {
            ("No minions yet", "Start `salt-minion` with this master's address, and its key will wait here.")
        }
        () => ("No minion fits", "Try a wider target, or another filter."),
    };
    parts::empty(Icon::Fleet, title, text)
}

/// `members` have the gravest first.
fn map(visit: &Visit<'_>, members: &[Member<'_>], by: &str, with_grains: &Scope) -> Result<Markup> {
    let read = || visit.memory.grain.facts(by, &visit.store, Fact::Grains, |grains| grain(grains, by));
    let values = (!by.is_empty()).then(read).transpose()?;
    let mut groups = BTreeMap::<(u8, &str), Vec<&Member<'_>>>::new();
    for member in members {
        let name =
            match values.as_ref().and_then(|all| all.get(member.id)?.as_ref()).filter(|_| with_grains.has(member.id)) {
                _ if by.is_empty() => (0, ""),
                _ if member.is_waiting() => (3, "Not accepted"),
                Some(value) => (0, value.as_str()),
                None => (2, "No value"),
            };
        groups.entry(name).or_default().push(member);
    }
    let mut groups = Vec::from_iter(groups);
    if groups.len() > MOST_GROUPS {
        groups.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
        let mut rest = Vec::from_iter(groups.drain(MOST_GROUPS..).flat_map(|(_, members)| members));
        rest.sort_by_key(|own| own.standing.gravest());
        groups.push(((1, "Other values"), rest));
    }
    groups.sort_by_key(|((rank, name), _)| (*rank, name.parse::<i64>().ok(), *name));
    let is_dense = members.len() > MOST_SINGLE_CELLS;
    Ok(html! {
        div.map.few[groups.len() <= 4].many[groups.len() > 12 && members.len() > MOST_TILES].dense[is_dense]
            data-minions=(visit.at(&["minions"])) {
            @for ((_, name), group) in &groups {
                div.group {
                    @if !name.is_empty() { h3 { span { (name) } span.faint { (number(group.len())) } } }
                    @if members.len() <= MOST_TILES { (tiles(visit, group)) } @else { (cells(visit, group, is_dense)) }
                }
            }
        }
    })
}

fn tiles(visit: &Visit<'_>, members: &[&Member<'_>]) -> Markup {
    html! {
        div.tiles {
            @for member in members {
                @let (tone, _, name, _) = FILTERS[member.standing.gravest()];
                a.(tone.class()) href=(member.url(visit)) title=(name) {
                    (tone.icon()) (member.id) span.hidden { ", " (name) }
                }
            }
        }
    }
}

/// A cell for each minion. One link stands for all of a status, and the script tells which cell was meant.
fn cells(visit: &Visit<'_>, members: &[&Member<'_>], is_dense: bool) -> Markup {
    html! {
        div.cells {
            @for run in members.chunk_by(|a, b| a.standing.gravest() == b.standing.gravest()) {
                @let (tone, value, ..) = FILTERS[run[0].standing.gravest()];
                @let ids = (!run[0].is_waiting()).then(|| Vec::from_iter(run.iter().map(|own| own.id)).join("/"));
                a.(tone.class()) href=(visit.here(&[("status", value)])) data-ids=[ids]
                    aria-label={ (number(run.len())) " " (value) } {
                    @let strips = if is_dense { run.len() / STRIP } else { 0 };
                    @for _ in 0..strips { b {} }
                    @for _ in strips * STRIP..run.len() { i {} }
                }
            }
        }
    }
}
