//! One minion's result. For a state run: what changed or failed, and where is that written?

use std::collections::{HashMap, HashSet};

use maud::{Markup, html};
use natron_api::words;
use natron_data::msgpack::View;
use natron_data::{Dict, Result};
use natron_insight::explain::{Declared, Sketch, Source, sketch};

use super::{job, jobs};
use crate::results::{self, State, Verdict};
use crate::veil::Veil;
use crate::view::data::Lines;
use crate::view::graph::{self, Node};
use crate::view::parts::{self, Icon, Tone, count};
use crate::view::{Page, states};
use crate::visit::{Visit, not_found};
use crate::{catalog, command_line, trees};

/// How many states are on a page.
const STATES: usize = 100;
const SLOWEST: usize = 6;

pub(crate) fn page(visit: &Visit<'_>, jid: &str, id: &str) -> Result<Page> {
    let job = visit.job(jid)?;
    let (load, function) = (job.load.view(), catalog::words(job.load.view().field("fun")));
    let about = html! {
        span { "On " a href=(visit.at(&["minions", id])) { (id) } }
        span { "By " (jobs::user(&job)) ", " (parts::began(jid)) }
        span { code { (jid) } }
    };
    let veil = Veil::of(visit, id, load)?;
    let (shown, arguments) = jobs::call(&job, &veil, 2000);
    let title = html! { (shown) " " code.faint { (arguments) } };
    let heading = parts::heading(Some(("The whole job", visit.at(&["jobs", jid]))), title, about, parts::reveal(visit));
    let name = format!("{shown} on {id}");
    let Some(result) = visit.store.result(jid, id)? else {
        let own = visit.store.states(jid)?.into_iter().find(|own| own.id == id);
        let own = own.ok_or_else(|| not_found("The job was not for that minion."))?;
        let body = html! { (heading) div.card.padded.title { (job::standing(own.state)) span { (own.reason) } } };
        return Ok(Page::live(name, body));
    };
    let body = match results::states(result.view()) {
        Some(all) => run(visit, id, load, &all, &veil),
        None => {
            let value = veil.result(&function, &result.view().field("return").value()?);
            let outcome = job::outcome(results::judge(result.view(), id).0, false);
            parts::card("Result", outcome, html! { div.padded { (Lines(10_000).value(&value)) } })
        }
    };
    Ok(Page::new(name, html! { (heading) (body) }))
}

/// Compiles what the job asked for from the trees as they are now, if that is a highstate or some SLS files.
fn trace(visit: &Visit<'_>, id: &str, load: View<'_>) -> Option<Result<Sketch>> {
    let args = command_line::unpack(&load.field("arg").value().ok()?);
    let place = match load.text("fun")? {
        "state.apply" | "state.sls" | "state.test" => 0,
        "state.sls_id" => 1,
        "state.highstate" => usize::MAX,
        _ => return None,
    };
    let names = args.named.get("mods").or_else(|| args.positional.get(place).cloned()).filter(|own| own.is_truthy());
    let names = names.as_ref().map(words::list).unwrap_or_default();
    let options =
        Dict::from_iter(["saltenv", "pillarenv"].into_iter().filter_map(|name| Some((name, args.named.get(name)?))));
    visit.may_run("state.show_sls", id).then_some(())?;
    visit.later(|| trees::explain(visit, id, &options, |configure, minion| sketch(configure, minion, &names)))
}

/// A template may give a state another ID here than on the minion. It is still known, if it is the only such state of
/// its function in its SLS.
fn with_tags_of(all: &[State<'_>], mut sketch: Sketch) -> Sketch {
    let ran = HashSet::<&str>::from_iter(all.iter().map(|state| state.tag));
    let declared = HashSet::<String>::from_iter(sketch.states.iter().map(|own| own.tag.clone()));
    let mut strays = HashMap::<_, (Vec<&str>, Vec<&mut Declared>)>::new();
    for state in all.iter().filter(|state| !declared.contains(state.tag)) {
        let ([module, .., function], sls) = (state.parts(), state.report.text("__sls__").unwrap_or_default());
        strays.entry((sls.to_owned(), format!("{module}.{function}"))).or_default().0.push(state.tag);
    }
    for own in sketch.states.iter_mut().filter(|own| !ran.contains(&*own.tag)) {
        strays.entry((own.sls.clone(), own.function.clone())).or_default().1.push(own);
    }
    for (tags, mut states) in strays.into_values() {
        if let ([tag], [own]) = (&tags[..], &mut states[..])
            && own.source.iter().flat_map(|source| &source.lines).any(|line| line.contains("{{"))
        {
            own.tag = (*tag).to_owned();
        }
    }
    sketch
}

fn run(visit: &Visit<'_>, id: &str, load: View<'_>, all: &[State<'_>], veil: &Veil) -> Markup {
    let traced = trace(visit, id, load).map(|traced| traced.map(|sketch| with_tags_of(all, sketch)));
    let sketch = traced.as_ref().and_then(|traced| traced.as_ref().ok());
    let sources = sketch.iter().flat_map(|own| &own.states).filter_map(|own| Some((&*own.tag, own.source.as_ref()?)));
    let sources = HashMap::<&str, &Source>::from_iter(sources);

    let mut order = Vec::from_iter(0..all.len());
    order.sort_by_key(|place| all[*place].verdict);
    let mut links = vec![String::new(); all.len()];
    let current = visit.query.get("page").parse().unwrap_or(1_usize);
    for (rank, place) in order.iter().enumerate() {
        let page = Some(rank / STATES + 1).filter(|page| *page != current);
        links[*place] =
            format!("{}#state-{place}", page.map(|own| visit.here(&[("page", &own.to_string())])).unwrap_or_default());
    }
    let (shown, pager) = parts::paged(visit, &order, STATES);
    let (notable, quiet) = shown.split_at(shown.partition_point(|place| all[*place].verdict != Verdict::Succeeded));
    let (shares, mut lines) = (states::shares(all), Lines(5000));
    let total: f64 = all.iter().map(State::milliseconds).sum();
    html! {
        div.card.padded.progress {
            div.title {
                strong { (count(all.len(), "state")) " in " (states::duration(total)) }
                span.end { (parts::counts(&shares)) }
            }
            (parts::bar(&shares))
        }
        @if !notable.is_empty() {
            (parts::card("Failures and changes", html! {}, html! {
                @for place in notable {
                    div.state id={ "state-" (place) } {
                        (states::state(&all[*place], veil, sources.get(all[*place].tag).copied(), &mut lines))
                    }
                }
            }))
        }
        @if traced.is_some() || visit.is_partial.get() {
            (parts::card("Requisites", html! { span.faint { "From the trees as they are now" } }, html! {
                @match &traced {
                    None => (parts::loading("Reading the state tree…")),
                    Some(Err(problem)) => div.padded { (parts::problem(problem)) },
                    Some(Ok(sketch)) => (requisites(visit, all, sketch, veil, &links)),
                }
            }))
        }
        (parts::card("Slowest states", html! {}, slowest(all, veil, &links)))
        @if !quiet.is_empty() {
            (parts::card("Unchanged", html! {}, parts::table(&["State", "~Function", "~Written at", "Time"], html! {
                @for place in quiet {
                    @let (state, (name, function)) = (&all[*place], states::label(&all[*place], veil));
                    tr id={ "state-" (place) } {
                        td.main { (name) }
                        td.wide { code { (function) } }
                        td.wide.faint {
                            @match sources.get(state.tag) {
                                Some(source) => code { (source.file) ":" (source.line) },
                                None => code { (state.report.text("__sls__").unwrap_or_default()) },
                            }
                        }
                        td.when { (states::duration(state.milliseconds())) }
                    }
                }
            })))
        }
        (pager)
    }
}

fn requisites(visit: &Visit<'_>, all: &[State<'_>], sketch: &Sketch, veil: &Veil, links: &[String]) -> Markup {
    let places = HashMap::<&str, usize>::from_iter(all.iter().map(|state| state.tag).zip(0..));
    let place = |declared: &usize| places.get(&*sketch.states[*declared].tag).copied();
    let edges =
        sketch.requisites.iter().filter_map(|(from, to, requisite)| Some((place(from)?, place(to)?, *requisite)));
    let edges = Vec::from_iter(edges);
    let node = |(state, url): (&State<'_>, &String)| {
        let (id, function) = states::label(state, veil);
        Node { id, function, tone: states::tone(state.verdict), url: url.clone() }
    };
    let unknown = all.len() - sketch.states.iter().filter(|own| places.contains_key(&*own.tag)).count().min(all.len());
    let mut notes = Vec::from_iter(trees::caveats(visit, &sketch.caveats).iter().map(|caveat| veil.text(caveat)));
    notes.extend((unknown > 0).then(|| format!("The trees do not now give {} of this run.", count(unknown, "state"))));
    html! {
        @if !notes.is_empty() { div.padded { (parts::notes(&notes)) } }
        @if edges.is_empty() {
            (parts::empty(Icon::Plans, "No requisites", "No state of this run waits for another."))
        } @else {
            (graph::draw(&Vec::from_iter(all.iter().zip(links).map(node)), &edges))
        }
    }
}

fn slowest(all: &[State<'_>], veil: &Veil, links: &[String]) -> Markup {
    let mut order = Vec::from_iter(all.iter().zip(links));
    order.sort_by(|a, b| b.0.milliseconds().total_cmp(&a.0.milliseconds()));
    let longest = order[0].0.milliseconds().max(f64::MIN_POSITIVE);
    html! {
        ol.slowest {
            @for (state, url) in order.into_iter().take(SLOWEST) {
                li {
                    a href=(url) { (states::label(state, veil).0) }
                    svg.bar aria-hidden="true" {
                        @let share = format!("{:.1}%", state.milliseconds() / longest * 100.0);
                        rect.(Tone::Busy.class()) width=(share) height="100%" {}
                    }
                    span.when { (states::duration(state.milliseconds())) }
                }
            }
        }
    }
}
