//! A rollout: its waves as they go, and the orders that it takes.

use std::collections::BTreeMap;

use maud::{Markup, html};
use natron_api::Args;
use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Result, bail};
use natron_ipc::{Family, JobSpec};
use natron_runner::Runner;
use natron_runner::rollout::{Action, Member, Phase, Rollout, Rollouts};
use natron_session::masking::without_id;
use natron_session::rollout::Standing;

use super::confirm;
use crate::audit;
use crate::drafts::Draft;
use crate::view::parts::{self, Tone, count};
use crate::view::{Answer, Page};
use crate::visit::Visit;

/// What reads plans and rollouts for the user, as the runners do.
pub(super) fn runner(visit: &Visit<'_>) -> Result<Runner> {
    let grants = visit.user.grants.clone().map(|grants| Packed::from_value(&grants.into())).transpose()?;
    Ok(Runner::new(MasterConfig::from_opts(visit.config.opts.clone())?, &visit.user.name).limited_to(grants))
}

pub(super) fn subject(sls: &[String]) -> String {
    if sls.is_empty() { "highstate".to_owned() } else { sls.join(", ") }
}

fn phase(rollout: &Rollout) -> Markup {
    let (tone, word) = match rollout.phase {
        Phase::Paused if rollout.is_to_pause() => (Tone::Silent, "Paused"),
        phase if phase.is_going() && rollout.is_to_pause() => (Tone::Busy, "Pausing"),
        Phase::Holding => (Tone::Busy, "Starting"),
        Phase::Applying | Phase::Paused => (Tone::Busy, "Applying"),
        Phase::Soaking => (Tone::Busy, "Soaking"),
        Phase::Checking => (Tone::Busy, "Checking"),
        Phase::Finishing => (Tone::Busy, "Finishing"),
        Phase::Done => (Tone::Good, "Done"),
        Phase::Stopping => (Tone::Bad, "Going back"),
        Phase::Stopped if rollout.order_to(Action::Abort).is_some() => (Tone::Bad, "Aborted"),
        Phase::Stopped | Phase::Releasing => (Tone::Bad, "Stopped"),
        Phase::Released => (Tone::Silent, "Stopped and released"),
    };
    parts::badge(tone, word)
}

fn progress(rollout: &Rollout) -> String {
    match rollout.wave {
        0 => "No wave has begun".to_owned(),
        wave => format!("Wave {wave} of {}", rollout.wave_count),
    }
}

fn standing(member: &Member) -> (Tone, &'static str) {
    match member.standing {
        _ if member.is_lost => (Tone::Bad, "out of its reach"),
        _ if member.is_silent => (Tone::Bad, "silent"),
        Standing::Waiting => (Tone::Silent, "waiting"),
        Standing::Applying => (Tone::Busy, "being changed"),
        Standing::Unconfirmed => (Tone::Busy, "not yet confirmed"),
        Standing::Updated => (Tone::Good, "updated"),
        Standing::Reverting => (Tone::Drifted, "going back"),
        Standing::Reverted => (Tone::Drifted, "reverted"),
        Standing::PartlyReverted => (Tone::Bad, "reverted in part"),
        Standing::Untouched => (Tone::Silent, "untouched"),
    }
}

fn shares<'a>(members: impl Iterator<Item = &'a Member>) -> Vec<(Tone, usize, &'static str)> {
    let mut counts = BTreeMap::<_, usize>::new();
    members.filter(|own| own.wave.is_some()).for_each(|own| *counts.entry(standing(own)).or_default() += 1);
    let mut shares = Vec::from_iter(counts.into_iter().map(|((tone, word), number)| (tone, number, word)));
    shares.sort_by_key(|(tone, ..)| (*tone == Tone::Silent, std::cmp::Reverse(*tone)));
    shares
}

pub(super) fn row(visit: &Visit<'_>, rollout: &Rollout) -> Markup {
    let shares = shares(rollout.minions.values());
    html! {
        tr {
            td.main {
                a href=(visit.at(&["rollouts", &rollout.id])) {
                    (subject(&rollout.sls)) " on " (count(shares.iter().map(|own| own.1).sum(), "minion"))
                }
            }
            td { (phase(rollout)) }
            td.wide.meter { (parts::bar(&shares)) span.faint { (progress(rollout)) } }
            td.wide { (rollout.user) }
            td.when { (parts::began(&rollout.id)) }
        }
    }
}

fn read(visit: &Visit<'_>, id: &str) -> Result<Rollout> {
    visit.require(Family::Runner, "rollout.status", &[id.into()])?;
    Rollouts::on_master(&runner(visit)?).find(Some(id))
}

pub(crate) fn page(visit: &Visit<'_>, id: &str) -> Result<Page> {
    let rollout = read(visit, id)?;
    let (mut waves, mut notes) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, (String, Vec<String>)>::new());
    for (id, member, wave) in rollout.minions.iter().filter_map(|(id, member)| Some((id, member, member.wave?))) {
        waves.entry(wave).or_default().push((id, member));
        if !member.note.is_empty() || !member.left.is_empty() {
            let note = Vec::from_iter([&member.note].into_iter().chain(&member.left).map(String::as_str)).join("\n");
            notes.entry(without_id(&note, id)).or_insert_with(|| (note, Vec::new())).1.push(id.clone());
        }
    }
    let (all, waves) = (shares(rollout.minions.values()), Vec::from_iter(waves));
    let (shown, pager) = parts::paged(visit, &waves, 25);
    let button = |order: &str, class, words: &str| {
        html! {
            @if visit.may(&format!("rollout.{order}")) {
                (parts::action(visit, &visit.at(&["rollouts", &rollout.id]), &[("do", order)], class, words))
            }
        }
    };
    let actions = html! {
        @if rollout.phase.is_going() {
            @if rollout.is_to_pause() { (button("resume", "primary", "Resume…")) }
            @else { (button("pause", "", "Pause")) }
            (button("abort", "danger", "Abort…"))
        } @else if rollout.phase == Phase::Stopped && rollout.minions.values().any(|own| own.is_held) {
            (button("release", "", "Release the minions…"))
        }
    };
    let about = html! {
        (phase(&rollout))
        span { "By " (rollout.user) ", " (parts::began(&rollout.id)) }
        a href=(visit.at(&["plans", &rollout.plan])) { "Its plan" }
        @if let Some(check) = &rollout.policy.check { span { "Checked by " code { (check) } } }
        @if rollout.policy.soak > 0.0 { span { "Soaks for " (rollout.policy.soak) " s" } }
    };
    let title = format!("Rollout: {}", subject(&rollout.sls));
    let body = html! {
        (parts::heading(Some(("Plans and rollouts", visit.at(&["plans"]))), &title, about, actions))
        @if !rollout.reason.is_empty() { p.notice.bad.lines { "Why it stopped: " (rollout.reason) } }
        div.card.padded.progress {
            div.title { strong role="status" { (progress(&rollout)) } span.end { (parts::counts(&all)) } }
            (parts::bar(&all))
        }
        (parts::card("Waves", html! {}, html! {
            @for (wave, members) in shown {
                @let mut first = members.clone();
                @let () = first.sort_by_key(|(_, member)| standing(member).0);
                div.state.current[*wave == rollout.wave && rollout.phase.is_going()] {
                    div.title {
                        h3 { "Wave " (wave) }
                        span.faint { (count(members.len(), "minion")) }
                        span.end { (parts::counts(&shares(members.iter().map(|(_, member)| *member)))) }
                    }
                    div.tiles {
                        @for (id, member) in first.iter().take(40) {
                            @let (tone, word) = standing(member);
                            a.(tone.class()) href=(visit.at(&["minions", id])) title=(word) {
                                (tone.icon()) (id) span.hidden { ", " (word) }
                            }
                        }
                        @if members.len() > 40 { span.faint { "and " (parts::number(members.len() - 40)) " more" } }
                    }
                }
            }
            (pager)
        }))
        @if !notes.is_empty() {
            (parts::card("What the minions said", html! {}, html! {
                @for (note, ids) in notes.values().take(20) {
                    div.state { p.lines { (note.trim()) } (parts::minions(visit, ids)) }
                }
            }))
        }
        @if !rollout.orders.is_empty() {
            (parts::card("Orders", html! {}, parts::table(&["Order", "By", "At, in UTC"], html! {
                @for order in &rollout.orders {
                    tr {
                        td.main { (format!("{:?}", order.action)) }
                        td { (order.user) } td.when { (format!("{:.19}", order.given).replace('T', " ")) }
                    }
                }
            })))
        }
    };
    Ok(Page::live(title, body))
}

pub(crate) fn order(visit: &Visit<'_>, id: &str, order: &str) -> Result<Answer> {
    let rollout = read(visit, id)?;
    let (args, back) = (Args::of([&rollout.id]), visit.at(&["rollouts", &rollout.id]));
    let (function, verb, note, is_reached): (_, _, _, fn(&Member) -> bool) = match order {
        // It changes no machine, and may be wanted in a hurry.
        "pause" => {
            let report = confirm::run(
                visit,
                Family::Runner,
                "rollout.pause",
                &Packed::from_value(&JobSpec::arguments(&args))?,
                true,
            )?;
            audit::record(
                visit.config,
                &visit.user.name,
                &format!("Pause the rollout {}", rollout.id),
                report.view().text("jid"),
            )?;
            return Ok(Answer::Go(back));
        }
        "resume" => ("rollout.resume", "Resume", "The waves that are left are applied.", |own| {
            own.wave.is_some() && own.standing == Standing::Waiting
        }),
        "abort" => (
            "rollout.abort",
            "Abort",
            "No more waves start. Each minion that has the change by then goes back.",
            |own| own.standing != Standing::Waiting,
        ),
        "release" => (
            "rollout.release",
            "Release",
            "Their scheduled state runs start again, with the trees as they are now.",
            |own| own.is_held,
        ),
        _ => bail!("A rollout takes no such order."),
    };
    let draft = Draft {
        title: format!("{verb} the rollout of {}", subject(&rollout.sls)),
        note: note.to_owned(),
        verb,
        minions: rollout.minions.iter().filter(|(_, member)| is_reached(member)).map(|(id, _)| id.clone()).collect(),
        command: format!("natron rollout {order} {}", rollout.id),
        deed: confirm::call(function, &args, false)?,
        back,
    };
    confirm::propose(visit, draft)
}
