//! One minion: what is it, and what happened to it?

use std::slice;

use maud::{Markup, html};
use natron_api::Args;
use natron_data::msgpack::View;
use natron_data::{Dict, Result, Value, bail};
use natron_insight::explain::whole_pillar;
use natron_ipc::{JobSpec, retcode};
use natron_master::store::{Fact, StoredJob, Trouble};

use super::fleet::{self, Standing};
use super::{drift, job, jobs};
use crate::catalog::Entry;
use crate::memory::Highstate;
use crate::results;
use crate::trees;
use crate::veil::Veil;
use crate::view::data::Lines;
use crate::view::parts::{self, Icon, Tone};
use crate::view::{Page, states};
use crate::visit::{Visit, connect, list_of, not_found, target_of};

/// The grains that say what a machine is.
const FACTS: [(&str, &str); 6] = [
    ("System", "osfinger"),
    ("Kernel", "kernelrelease"),
    ("Architecture", "cpuarch"),
    ("Processors", "num_cpus"),
    ("Memory, MiB", "mem_total"),
    ("Salt version", "saltversion"),
];

pub(crate) fn page(visit: &Visit<'_>, id: &str) -> Result<Page> {
    if !visit.accepted()?.iter().any(|own| own == id) || !visit.visible().has(id) {
        let missing = not_found("There is no such minion.");
        return Err(missing.hint("Its key may not be accepted, or your grants may not cover it."));
    }
    let address = connect(visit.config)?.presence()?.remove(id);
    let last = visit.store.with_fact(Fact::Highstate, id, Highstate::unpack)?;
    let standing = Standing::of(last.as_ref(), visit.store.fact(Fact::Drift, id)?.is_some(), address.is_some());
    let tab = visit.query.get("tab");
    let content = match tab {
        "grains" => grains(visit, id),
        "pillar" => pillar(visit, id),
        "schedule" => schedule(visit, id),
        "undo" => undo(visit, id),
        _ => overview(visit, id),
    };
    let about = html! {
        (standing.badges())
        span { "Last highstate: " (fleet::last_run(visit, id, last.as_ref())) }
        @if let Some(address) = address.filter(|_| visit.may_run("grains.items", id)) {
            span { "Connected from " (address) }
        }
    };
    let target = target_of(&[id]);
    let actions = html! {
        @if matches!(tab, "pillar" | "schedule") && content.is_ok() { (parts::reveal(visit)) }
        a.button href=(visit.url(&["run"], &[("target", &target)])) { (Icon::Run) "Run" }
        @if visit.may_run("state.apply", id) {
            @let fields = [("do", "review"), ("target", &target), ("function", "state.apply")];
            (parts::action(visit, &visit.at(&["run"]), &fields, "primary", "Apply the highstate…"))
        }
    };
    let tabs =
        [("", "Overview"), ("grains", "Grains"), ("pillar", "Pillar"), ("schedule", "Schedule"), ("undo", "Undo")];
    let body = html! {
        (parts::heading(Some(("Fleet", visit.at(&[]))), id, about, actions))
        (parts::tabs(visit, "tab", &tabs))
        (content.unwrap_or_else(|problem| parts::problem(&problem)))
    };
    // The other tabs ask the minion or compile its trees, which must not happen over and over.
    Ok(Page { is_live: matches!(tab, "" | "grains"), ..Page::new(id, body) })
}

fn overview(visit: &Visit<'_>, id: &str) -> Result<Markup> {
    let grains = visit.store.fact(Fact::Grains, id)?.filter(|_| visit.may_run("grains.items", id)).unwrap_or_default();
    let facts =
        Vec::from_iter(FACTS.iter().filter_map(|(name, grain)| Some((name, fleet::grain(grains.view(), grain)?))));
    let troubles = visit.store.with_fact(Fact::Troubles, id, Trouble::unpack_all)?;
    let mut troubles = troubles.filter(|_| visit.troubles_scope().has(id)).unwrap_or_default();
    troubles.sort_by_key(|own| (own.until.is_some(), -own.since));
    let veil = Veil::of(visit, id, View::NIL)?;

    let is_its = |jid: &str, entry: &Entry| {
        Ok((!entry.is_routine() || &*entry.function == "rollout.apply")
            && entry.may_reach(id)
            && visit.store.has_target(jid, id)?)
    };
    let (jobs, last) = jobs::find(visit, is_its)?;
    let row = |job: &StoredJob| {
        let result = visit.store.result(&job.jid, id)?;
        let outcome = match result.as_ref().map(|own| (results::states(own.view()), own.view())) {
            Some((Some(all), _)) => parts::counts(&states::shares(&all)),
            Some((None, result)) => job::outcome(results::judge(result, id).0, false),
            None => visit.store.state(&job.jid, id)?.map(job::standing).unwrap_or_default(),
        };
        Ok(html! {
            tr id={ "job-" (job.jid) } {
                td.main { (jobs::title(job, &veil, &visit.at(&["jobs", &job.jid, id]))) }
                td { (outcome) }
                td.wide { (jobs::user(job)) }
                td.when { (parts::began(&job.jid)) }
            }
        })
    };
    let rows = jobs.iter().map(row).collect::<Result<Vec<_>>>()?;
    let check = html! {
        @if visit.may("drift.check") {
            (parts::action(
                visit,
                &visit.at(&["drift"]),
                &[("do", "check"), ("target", &target_of(&[id]))],
                "small",
                "Check for drift",
            ))
        }
    };
    Ok(html! {
        @if !facts.is_empty() {
            dl.card.facts { @for (name, value) in facts { div { dt { (name) } dd { (value) } } } }
        }
        @if visit.troubles_scope().has(id) {
            (parts::card("Drift and failures", check, html! {
                @if troubles.is_empty() { p.padded.faint { "None is on record." } }
                @else {
                    (parts::table(&["State", "What", "Since", "~Until"], html! {
                        @for trouble in troubles.iter().take(15) {
                            tr {
                                td.main { (drift::state_name(trouble, &veil)) }
                                td { (drift::kind(trouble.is_drift, trouble.until.is_none())) }
                                td.when { (parts::ago(trouble.since)) }
                                td.when.wide {
                                    @if let Some(until) = trouble.until { (parts::ago(until)) } @else { "now" }
                                }
                            }
                        }
                    }))
                }
            }))
        }
        (parts::card("Runs and jobs", html! {}, html! {
            @if rows.is_empty() {
                (parts::empty(Icon::Jobs, "No jobs", "None that you may see is stored for this minion."))
            }
            @else { (parts::table(&["Job", "Outcome", "~By", "Started"], html! { @for row in rows { (row) } })) }
            (parts::older(visit, last.as_deref()))
        }))
    })
}

fn grains(visit: &Visit<'_>, id: &str) -> Result<Markup> {
    visit.require_run("grains.items", id)?;
    let search = visit.query.get("q").to_lowercase();
    let mut grains = visit.store.with_fact(Fact::Grains, id, |grains| grains.dict().items())?.unwrap_or_default();
    grains.retain(|(name, value)| format!("{name} {value}").to_lowercase().contains(&search));
    grains.sort_by_cached_key(|(name, _)| name.to_string());
    Ok(html! {
        (parts::search(visit, "Search the grains", "A name or a value", parts::kept(visit, "tab")))
        div.card {
            @if grains.is_empty() { (parts::empty(Icon::Fleet, "No grains", "The master has none that fit.")) }
            @else { div.padded { (Lines(5000).value(&Dict::from_iter(grains).into())) } }
        }
    })
}

fn pillar(visit: &Visit<'_>, id: &str) -> Result<Markup> {
    visit.require_run("pillar.items", id)?;
    let unmask = visit.is_revealed;
    let compile =
        || trees::explain(visit, id, &Dict::new(), |configure, minion| whole_pillar(configure, minion, unmask));
    let Some((mut leaves, caveats)) = visit.later(compile).transpose()? else {
        return Ok(html! { div.card { (parts::loading("Compiling its pillar…")) } });
    };
    leaves.retain(|leaf| leaf.key.contains(visit.query.get("q")));
    let (shown, pager) = parts::paged(visit, &leaves, 300);
    Ok(html! {
        (parts::search(visit, "Search the keys", "A key, such as db:port", parts::kept(visit, "tab")))
        (parts::notes(&trees::caveats(visit, &caveats)))
        div.card {
            @if leaves.is_empty() {
                (parts::empty(Icon::Key, "No pillar", "The trees give this minion no key that fits."))
            }
            @else {
                (parts::table(&["Key", "Value", "Set at"], html! {
                    @for leaf in shown {
                        tr {
                            td.main { code { (leaf.key) } }
                            td.long { (Lines(40).value(&leaf.value.as_str().into())) }
                            td.long {
                                @if let Some(place) = &leaf.set_at { code { (place) } } @else { "An external pillar" }
                                @for place in &leaf.also_at { div.faint { "over " code { (place) } } }
                            }
                        }
                    }
                }))
            }
            (pager)
        }
    })
}

/// What only the minion knows, once the page has been shown.
fn ask(visit: &Visit<'_>, id: &str, function: &str, args: &Args) -> Result<Option<Value>> {
    visit.require_run(function, id)?;
    let ask = || {
        let spec = JobSpec::new(list_of(slice::from_ref(&id.to_owned())), function, args)?;
        let ending = visit.master()?.run(&JobSpec { user: Some(visit.user.name.clone()), ..spec })?.1.pop();
        match ending.map(|own| (own.result, own.reason)) {
            Some((Some(result), _)) if retcode(result.view()) == 0 => result.view().field("return").value(),
            Some((Some(result), _)) => {
                bail!("The minion could not tell: {:.500}", result.view().field("return").value()?.to_string())
            }
            Some((None, reason)) => bail!("Only the minion knows this, and it did not answer: {reason}."),
            None => bail!("Only the minion knows this, and it was not asked."),
        }
    };
    visit.later(ask).transpose()
}

fn asking() -> Markup {
    html! { div.card { (parts::loading("Asking the minion…")) } }
}

fn schedule(visit: &Visit<'_>, id: &str) -> Result<Markup> {
    let Some(jobs) = ask(visit, id, "schedule.list", &Args::default().with("return_yaml", false))? else {
        return Ok(asking());
    };
    let veil = Veil::of(visit, id, View::NIL)?;
    let jobs = jobs.as_dict().map(Dict::items).unwrap_or_default();
    let jobs = Vec::from_iter(
        jobs.into_iter()
            .filter_map(|(name, job)| Some((name, job.as_dict()?.clone())))
            .filter(|(_, job)| !job.is_empty()),
    );
    Ok(html! {
        div.card {
            @if jobs.is_empty() {
                (parts::empty(Icon::Clock, "Nothing is scheduled", "Add a job with `schedule.present`, or in pillar."))
            }
            @for (name, job) in jobs.iter().take(200) {
                @let (_, function, enabled) = (job.remove("name"), job.remove("function"), job.remove("enabled"));
                div.state {
                    div.title {
                        @if enabled.is_none_or(|own| own.is_truthy()) { (parts::badge(Tone::Good, "Enabled")) }
                        @else { (parts::badge(Tone::Silent, "Disabled")) }
                        h2 { (name) }
                        code.faint { (function.unwrap_or_default()) }
                    }
                    (Lines(100).value(&veil.value(&job.clone().into())))
                }
            }
        }
    })
}

fn undo(visit: &Visit<'_>, id: &str) -> Result<Markup> {
    let Some(runs) = ask(visit, id, "state.history", &Args::default())? else { return Ok(asking()) };
    let runs = Vec::from_iter(runs.to_vec().unwrap_or_default().iter().rev().filter_map(Value::as_dict).cloned());
    let (veil, target) = (Veil::of(visit, id, View::NIL)?, target_of(&[id]));
    let (shown, pager) = parts::paged(visit, &runs, 20);
    let text =
        |run: &Dict, key: &str| run.get(key).filter(Value::is_truthy).map(|own| own.to_string()).unwrap_or_default();
    Ok(html! {
        div.card {
            @if runs.is_empty() {
                (parts::empty(Icon::Audit, "Nothing to undo", "No run on record has changed this machine."))
            }
            @for run in shown {
                @let (name, outcome) = (text(run, "run"), text(run, "outcome"));
                div.state {
                    div.title {
                        @if run.flag("undone_by") { (parts::badge(Tone::Silent, "Undone")) }
                        @else if outcome == "succeeded" { (parts::badge(Tone::Good, "Succeeded")) }
                        @else { (parts::badge(Tone::Bad, html! { span.capital { (outcome) } })) }
                        h2 {
                            @if visit.job(&name).is_ok() {
                                a href=(visit.at(&["jobs", &name, id])) { (text(run, "function")) }
                            }
                            @else { (text(run, "function")) }
                        }
                        span.faint { (parts::began(&name)) }
                        @if !run.flag("undone_by") && visit.is_named("state.undo") {
                            @let fields = [
                                ("do", "review"),
                                ("target", &target),
                                ("function", "state.undo"),
                                ("state.undo:run", &name),
                            ];
                            div.end { (parts::action(visit, &visit.at(&["run"]), &fields, "small", "Undo…")) }
                        }
                    }
                    @if run.flag("paths") { (Lines(30).value(&veil.value(&run.get("paths").unwrap_or_default()))) }
                    @let lasting = run.get("irreversible").and_then(|own| own.to_vec()).unwrap_or_default();
                    @for state in lasting.iter().filter_map(Value::as_dict).take(10) {
                        p.faint {
                            "Cannot be undone: " (veil.text(&text(state, "id"))) " " code { (text(state, "function")) }
                        }
                    }
                }
            }
            (pager)
        }
    })
}
