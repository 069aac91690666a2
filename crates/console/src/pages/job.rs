//! One job: who is it waiting for, and why?

use std::time::{Duration, Instant};

use maud::{Markup, html};
use natron_api::Args;
use natron_data::msgpack::{Map, Packed};
use natron_data::{Result, bail};
use natron_ipc::{BATCH, JobSpec, JobState, TargetSpec, syndic_of};
use natron_master::store::StoredJob;

use super::{confirm, jobs};
use crate::catalog::words;
use crate::command_line;
use crate::drafts::{Deed, Draft};
use crate::results::{self, Verdict};
use crate::veil::Veil;
use crate::view::data::Lines;
use crate::view::parts::{self, Tone, count, number};
use crate::view::{Answer, Page, states};
use crate::visit::{Visit, list_of};

const GROUPS: usize = 20;
const NAMED: usize = 12;
/// How many of a run's states a group shows.
const STATES: usize = 4;

/// The fields of a job that say how it runs, which a second one must have too.
const CARRIED: [&str; 7] =
    ["metadata", "ret", "ret_config", "ret_kwargs", "module_executors", "executor_opts", "kwargs"];

pub(super) fn standing(state: JobState) -> Markup {
    let (tone, word) = match state {
        JobState::Waiting => (Tone::Busy, "Held"),
        JobState::Sent | JobState::Delivered => (Tone::Busy, "Delivered"),
        JobState::Running => (Tone::Busy, "Running"),
        JobState::Done => (Tone::Silent, "Erased"),
        JobState::Expired => (Tone::Silent, "Not delivered"),
        JobState::Lost => (Tone::Bad, "Lost"),
        JobState::Skipped => (Tone::Silent, "Skipped"),
    };
    parts::badge(tone, word)
}

pub(super) fn outcome(verdict: Verdict, is_preview: bool) -> Markup {
    let word = match verdict {
        Verdict::Failed => "Failed",
        Verdict::Changed if is_preview => "Would change",
        Verdict::Changed => "Changed",
        Verdict::Succeeded => "Succeeded",
    };
    parts::badge(states::tone(verdict), word)
}

/// The id of the first job of its batch, if it is part of one.
fn batch_of(job: &StoredJob) -> Option<&str> {
    job.load.view().get(BATCH).map(|tie| tie.as_str().unwrap_or(&job.jid))
}

/// A runner's job is not one that minions can be given, and a rollout's is its driver's alone.
fn can_be_repeated(job: &StoredJob) -> bool {
    let function = words(job.load.view().field("fun"));
    !["runner.", "wheel.", "rollout."].iter().any(|start| function.starts_with(start))
}

pub(crate) fn page(visit: &Visit<'_>, jid: &str) -> Result<Page> {
    let job = visit.job(jid)?;
    let deadline = if visit.is_revealed { far_off() } else { visit.deadline };
    let overview = visit.memory.folds.overview(&visit.store, jid, deadline)?;
    let (tally, is_preview) = (overview.tally, jobs::is_preview(&job));
    visit.is_partial.set(tally.unread > 0);
    let (function, arguments) = jobs::call(&job, &Veil::general(visit), 2000);
    let (shares, here) = (jobs::shares(&tally, is_preview), visit.at(&["jobs", jid]));

    // A list of all of a group takes the place of the rest. It goes by any of its minions.
    let wanted = visit.query.exact("like");
    let all = overview.groups.iter().map(|(_, ids)| ids).chain(overview.others.values());
    let whole = all.filter(|_| !wanted.is_empty()).find(|ids| ids.iter().any(|id| id == wanted));
    let chips =
        |ids: &[String]| parts::chips(visit, &["jobs", jid], ids, NAMED, Some(visit.here(&[("like", &ids[0])])));
    let (groups, pager) = parts::paged(visit, &overview.groups, GROUPS);
    let (mut lines, failures) = (Lines(3000), groups.partition_point(|(verdict, _)| *verdict == Verdict::Failed));
    let group = |(verdict, ids): &(Verdict, Vec<String>)| {
        Ok(html! {
            section.card id={ "like-" (ids[0]) } {
                header { (outcome(*verdict, is_preview)) h2 { (count(ids.len(), "minion")) } (chips(ids)) }
                (sample(visit, &job, ids, &mut lines)?)
            }
        })
    };
    let groups = groups.iter().filter(|_| whole.is_none()).map(group).collect::<Result<Vec<_>>>()?;
    let others = |is_open: bool, title: &str| {
        let rows = Vec::from_iter(overview.others.iter().filter(|((state, _), _)| state.is_open() == is_open).take(50));
        html! {
            @if !rows.is_empty() {
                (parts::card(title, html! {}, html! {
                    @for ((state, reason), ids) in rows {
                        div.state {
                            div.title { (standing(*state)) h3 { (count(ids.len(), "minion")) } span { (reason) } }
                            (chips(ids))
                        }
                    }
                }))
            }
        }
    };
    let may_repeat = can_be_repeated(&job) && function.split(',').all(|own| visit.is_named(own));
    let unlucky = tally.failed + tally.absent;
    let actions = html! {
        (parts::reveal(visit))
        @if tally.open > 0 && visit.is_named("saltutil.kill_job") {
            (parts::action(visit, &here, &[("do", "stop")], "danger", "Stop…"))
        }
        @if unlucky > 0 && may_repeat {
            (parts::action(visit, &here, &[("do", "retry")], "", format!("Retry on {}…", number(unlucky))))
        }
        @if is_preview && may_repeat && tally.changed + tally.succeeded > 0 && tally.open == 0 {
            (parts::action(visit, &here, &[("do", "apply")], "primary", "Run it for real…"))
        }
    };
    let about = html! {
        span { "On " code { (jobs::target(&job)) } }
        span { "By " (jobs::user(&job)) ", " (parts::began(jid)) }
        span { code { (jid) } }
        @if let Some(first) = batch_of(&job) { a href=(visit.at(&["jobs", first])) { "Part of a batch" } }
    };
    let body = html! {
        (parts::heading(
            Some(("Jobs", visit.at(&["jobs"]))),
            html! { (function) " " code.faint { (arguments) } },
            about,
            actions,
        ))
        @if is_preview { p.notice.changed { "This is a preview. Nothing is changed." } }
        div.card.padded.progress {
            div.title {
                strong role="status" {
                    @if tally.open > 0 {
                        (number(tally.total() - tally.open)) " of " (count(tally.total(), "minion")) " done"
                    }
                    @else {
                        "Finished on " @if tally.absent > 0 { (number(tally.total() - tally.absent)) " of " }
                        (count(tally.total(), "minion"))
                    }
                }
                span.end { (parts::counts(&shares)) }
            }
            (parts::bar(&shares))
        }
        @if let Some(ids) = whole {
            @let (shown, pager) = parts::paged(visit, ids, 500);
            (parts::card(
                format!("{} like {wanted}", count(ids.len(), "minion")),
                html! { a href=(here) { "Back to the results" } },
                html! { div.padded { (parts::chips(visit, &["jobs", jid], shown, usize::MAX, None)) } (pager) },
            ))
        } @else {
            (others(true, "Waiting for"))
            @for group in &groups[..failures] { (group) }
            (others(false, "No result"))
            @for group in &groups[failures..] { (group) }
            (pager)
        }
    };
    Ok(Page::live(format!("{function} · Jobs"), body))
}

/// What the first of some minions returned, in short.
fn sample(visit: &Visit<'_>, job: &StoredJob, ids: &[String], lines: &mut Lines) -> Result<Markup> {
    let (load, id) = (job.load.view(), &ids[0]);
    let (result, veil) = (visit.store.result(&job.jid, id)?.unwrap_or_default(), Veil::of(visit, id, load)?);
    let (mut own, url) =
        (Lines(lines.0.min(if ids.len() == 1 { 150 } else { 300 })), visit.at(&["jobs", &job.jid, id]));
    let room = own.0;
    let markup = match results::states(result.view()) {
        Some(mut all) => {
            let shares = states::shares(&all);
            all.retain(|state| state.verdict != Verdict::Succeeded);
            all.sort_by_key(|state| state.verdict);
            html! {
                @for state in all.iter().take(STATES) { div.state { (states::state(state, &veil, None, &mut own)) } }
                div.foot.title { (parts::counts(&shares)) a.end href=(url) { "The whole run on " (id) } }
            }
        }
        None => {
            let value = own.value(&veil.result(&words(load.field("fun")), &result.view().field("return").value()?));
            html! { div.padded { (value) } @if own.0 == 0 { p.foot { a href=(url) { "The whole result of " (id) } } } }
        }
    };
    lines.0 -= room - own.0;
    Ok(markup)
}

/// A deadline that leaves no result unread.
fn far_off() -> Instant {
    Instant::now() + Duration::from_secs(86_400)
}

pub(crate) fn stop(visit: &Visit<'_>, jid: &str) -> Result<Answer> {
    let job = visit.job(jid)?;
    let open = visit.store.states(jid)?.into_iter().filter(|own| own.state.is_open() && syndic_of(&own.id).is_none());
    let minions = Vec::from_iter(open.map(|own| own.id));
    let note = "Its process is killed where it is running, which may leave a change half made.";
    let (note, command, deed) = match batch_of(&job) {
        _ if minions.is_empty() => bail!("The job has ended."),
        Some(first) => (
            format!("{note} The batch starts on no more minions."),
            format!("salt-run batch.stop {first} kill=True"),
            confirm::call("batch.stop", &Args::of([first]).with("kill", true), false)?,
        ),
        None => (
            format!("{note} Where it is held, it is never delivered."),
            command_line::salt(&list_of(&minions), "saltutil.kill_job", &vec![jid].into()),
            Deed::Stop { jid: jid.to_owned() },
        ),
    };
    let title = format!("Stop {:.100}", words(job.load.view().field("fun")));
    confirm::propose(visit, Draft { title, note, verb: "Stop", minions, command, deed, back: visit.at(&["jobs", jid]) })
}

/// The same job where it went wrong, or else, `for_real`, where its preview went well.
pub(crate) fn again(visit: &Visit<'_>, jid: &str, for_real: bool) -> Result<Answer> {
    let job = visit.job(jid)?;
    if !can_be_repeated(&job) || (for_real && !jobs::is_preview(&job)) {
        bail!("This job cannot be run again from here.");
    }
    let overview = visit.memory.folds.overview(&visit.store, jid, far_off())?;
    let groups = overview.groups.into_iter().filter(|(verdict, _)| (*verdict == Verdict::Failed) != for_real);
    let is_unlucky =
        |state: JobState| !for_real && matches!(state, JobState::Expired | JobState::Lost | JobState::Done);
    let others = overview.others.into_iter().filter(|((state, _), _)| is_unlucky(*state));
    let mut ids = Vec::from_iter(groups.flat_map(|(_, ids)| ids).chain(others.flat_map(|(_, ids)| ids)));
    ids.sort();

    let load = job.load.view();
    let mut arg = load.field("arg").to_packed();
    if for_real {
        let args = command_line::unpack(&arg.view().value()?);
        args.named.remove("test");
        arg = Packed::from_value(&JobSpec::arguments(&args))?;
    }
    let carried = CARRIED.into_iter().filter_map(|name| Some((name, load.get(name).filter(|own| own.is_truthy())?)));
    let (fun, extra) = (load.field("fun").to_packed(), Map::from_iter(carried).finish());
    let target = if ids.len() > confirm::LONGEST_LIST { TargetSpec::read(load) } else { list_of(&ids) };
    let spec = JobSpec { fun, arg, extra, only: Some(ids), ..JobSpec::ping_of(target) };
    let mut draft = confirm::job(visit, spec, visit.at(&["jobs", jid]))?;
    if let (true, Deed::Job { preview, .. }) = (for_real, &mut draft.deed) {
        *preview = None;
        draft.note = "It runs where the preview went well. It takes the trees as they are now.".to_owned();
    }
    confirm::propose(visit, draft)
}
