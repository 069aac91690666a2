//! Plans: making one, reviewing it, and starting its rollout.

use std::collections::BTreeMap;
use std::time::Instant;

use maud::{Markup, html};
use natron_api::Args;
use natron_data::msgpack::Packed;
use natron_data::{Result, bail, posix};
use natron_ipc::{Family, JobSpec};
use natron_master::store::Fact;
use natron_runner::rollout::{Group, Plan, Policy, Rollouts};
use natron_session::rollout::Preview;

use super::{confirm, rollouts};
use crate::drafts::Draft;
use crate::view::data::Lines;
use crate::view::parts::{self, Icon, Tone, count};
use crate::view::{Answer, Page, states};
use crate::visit::{Visit, target_spec};

const LISTED: usize = 15;

/// What a plan is made from: each field's name, label and example.
const PROPOSAL: [(&str, &str, &str); 3] = [
    ("target", "Target", "web*"),
    ("mods", "SLS files", "the highstate"),
    ("to", "Git revision", "the files as they are"),
];

/// The options of a rollout: each one's name, label, default and meaning.
const POLICY: [(&str, &str, &str, &str); 4] = [
    ("waves", "Waves", "1,10%,rest", "The size of each. The last repeats."),
    ("check", "Check", "", "An SLS to apply after the change. A failure stops the rollout."),
    ("soak", "Soak", "0", "The wait after each wave, such as 5m."),
    ("confirm_within", "Confirm within", "2m", "A minion goes back unless it can reconnect in this time."),
];

fn minions(plan: &Plan, is_counted: fn(&Group<Preview>) -> bool) -> impl Iterator<Item = &String> {
    plan.groups.iter().filter(move |group| is_counted(group)).flat_map(|group| &group.minions)
}

fn shares(plan: &Plan) -> [(Tone, usize, &'static str); 4] {
    [
        (Tone::Bad, minions(plan, Group::fails).count(), "would fail"),
        (Tone::Silent, plan.left_out.len(), "did not answer"),
        (Tone::Changed, minions(plan, Group::changes).count(), "would change"),
        (Tone::Good, minions(plan, |group| !group.fails() && !group.changes()).count(), "unchanged"),
    ]
}

fn target(plan: &Plan) -> String {
    if plan.target.starts_with('[') { "a list".to_owned() } else { format!("{:.60}", plan.target) }
}

/// The rows for a page of plans or rollouts, from the newest, as far as there is time. One that cannot be read is not
/// the user's.
fn newest(
    visit: &Visit<'_>,
    fact: Fact,
    row: impl Fn(&str) -> Result<Markup>,
) -> Result<(Vec<Markup>, Option<String>)> {
    let (before, mut rows, mut last) = (visit.query.get("before"), Vec::new(), None);
    for id in visit.store.ids_with(fact)?.into_iter().rev().filter(|id| before.is_empty() || id.as_str() < before) {
        if rows.len() == LISTED {
            return Ok((rows, last));
        } else if !visit.is_follow_up && Instant::now() > visit.deadline {
            visit.is_partial.set(true);
            break;
        }
        rows.extend(row(&id).ok());
        last = Some(id);
    }
    Ok((rows, None))
}

pub(crate) fn list(visit: &Visit<'_>) -> Result<Page> {
    if !visit.may("rollout.list") {
        visit.require(Family::Runner, "rollout.show_plan", &[])?;
    }
    let runner = rollouts::runner(visit)?;
    let archive = Rollouts::on_master(&runner);
    let plan = |id: &str| {
        visit.require(Family::Runner, "rollout.show_plan", &[])?;
        let plan = archive.plan(id)?;
        Ok(html! {
            tr {
                td.main {
                    a href=(visit.at(&["plans", id])) { (rollouts::subject(&plan.proposal.sls)) " on " (target(&plan)) }
                }
                td { (parts::counts(&shares(&plan))) }
                td.wide { (plan.user) }
                td.when { (parts::began(id)) }
            }
        })
    };
    let rollout = |id: &str| {
        visit.require(Family::Runner, "rollout.list", &[])?;
        Ok(rollouts::row(visit, &archive.find(Some(id))?))
    };
    let ((rollouts, last_rollout), (plans, last_plan)) =
        (newest(visit, Fact::Rollout, rollout)?, newest(visit, Fact::Plan, plan)?);
    let body = html! {
        (parts::heading(
            None,
            "Plans and rollouts",
            html! { "Review a change on every minion, and then apply it in waves" },
            html! {},
        ))
        @if visit.may("rollout.plan") {
            form.card.padded.row method="post" action=(visit.at(&["plans"])) {
                (parts::key(visit))
                @for (name, label, example) in PROPOSAL {
                    label.field {
                        span { (label) }
                        input.mono name=(name) placeholder=(example) required[name == "target"] autocapitalize="none"
                            spellcheck="false";
                    }
                }
                button.button.primary name="do" value="make" { "Make a plan" }
            }
        }
        @if !rollouts.is_empty() {
            @let columns = ["Rollout", "Status", "~Progress", "~By", "Started"];
            (parts::card("Rollouts", html! {}, parts::table(&columns, html! { @for row in rollouts { (row) } })))
        }
        (parts::card("Plans", html! {}, html! {
            @if plans.is_empty() && visit.is_partial.get() {
                (parts::loading("Reading the plans…"))
            } @else if plans.is_empty() {
                (parts::empty(Icon::Plans, "No plans", "A plan previews a change on each minion, and changes nothing."))
            }
            @else { (parts::table(&["Plan", "Minions", "~By", "Made"], html! { @for row in plans { (row) } })) }
        }))
        (parts::older(visit, last_plan.max(last_rollout).as_deref()))
    };
    Ok(Page::live("Plans and rollouts", body))
}

pub(crate) fn make(visit: &Visit<'_>) -> Result<Answer> {
    let spec = target_spec(visit.form.get("target"));
    let mut args = Args::of([spec.tgt.view().value()?]).with("tgt_type", &spec.tgt_type);
    for name in ["mods", "to"].into_iter().filter(|name| !visit.form.get(name).is_empty()) {
        args = args.with(name, visit.form.get(name));
    }
    let report =
        confirm::run(visit, Family::Runner, "rollout.plan", &Packed::from_value(&JobSpec::arguments(&args))?, false)?;
    Ok(Answer::Go(visit.at(&["calls", report.view().text("jid").unwrap_or_default()])))
}

fn read(visit: &Visit<'_>, id: &str) -> Result<Plan> {
    visit.require(Family::Runner, "rollout.show_plan", &[id.into()])?;
    Rollouts::on_master(&rollouts::runner(visit)?).plan(id)
}

pub(super) fn left_out(visit: &Visit<'_>, all: &BTreeMap<String, String>) -> Markup {
    let mut by_reason = BTreeMap::<_, Vec<String>>::new();
    all.iter().for_each(|(id, reason)| by_reason.entry(reason).or_default().push(id.clone()));
    html! {
        @if !all.is_empty() {
            (parts::card("Did not answer", html! {}, html! {
                @for (reason, ids) in by_reason.iter().take(20) {
                    div.state { p { (parts::prose(reason)) } (parts::minions(visit, ids)) }
                }
            }))
        }
    }
}

pub(crate) fn page(visit: &Visit<'_>, id: &str) -> Result<Page> {
    let mut plan = read(visit, id)?;
    plan.groups.sort_by_key(|group| (!group.fails(), !group.changes()));
    let (shares, subject) = (shares(&plan), rollouts::subject(&plan.proposal.sls));
    let ((shown, pager), mut lines) = (parts::paged(visit, &plan.groups, 10), Lines(3000));
    let has_work = plan.groups.iter().any(|group| group.changes() || group.answer.is_held);
    let about = html! {
        span { "On " code { (target(&plan)) } }
        @if let Some(revision) = &plan.proposal.revision { span { "At " code { (revision) } } }
        span { "By " (plan.user) ", " (parts::began(id)) }
        span { code { (id) } }
    };
    let can_start = has_work && !plan.has_failed() && visit.may("rollout.start");
    let body = html! {
        (parts::heading(Some(("Plans and rollouts", visit.at(&["plans"]))), format!("Plan: {subject}"), about,
            html! { @if can_start { a.button.primary href="#start" { "Roll it out" } } }))
        div.card.padded.progress {
            div.title {
                strong { (count(shares.iter().map(|own| own.1).sum(), "minion")) } span.end { (parts::counts(&shares)) }
            }
            (parts::bar(&shares))
        }
        @if plan.has_failed() {
            p.notice.bad { "This plan has failures, so it cannot be rolled out. Mend them, and make a new one." }
        }
        @for group in shown {
            @let (tone, word) = match (group.fails(), group.changes()) {
                (true, _) => (Tone::Bad, "Would fail"),
                (_, true) => (Tone::Changed, "Would change"),
                _ => (Tone::Good, "Unchanged"),
            };
            section.card {
                header {
                    (parts::badge(tone, word)) h2 { (count(group.minions.len(), "minion")) }
                    (parts::chips(visit, &["minions"], &group.minions, 12, None))
                }
                @if let Some(error) = &group.error { div.state { p.notice.bad.lines { (error) } } }
                @for finding in group.answer.findings.iter().take(200) {
                    (states::finding(finding, None, "", &mut lines))
                }
                @if group.answer.findings.len() > 200 || lines.0 == 0 {
                    p.foot { "There is more than a page can hold. All is in " code { "natron plan --show " (id) } "." }
                } @else if group.minions.len() > 1 && !group.answer.findings.is_empty() {
                    p.foot { "As on " (group.minions[0]) ". The others differ at most in their own ids." }
                }
            }
        }
        (pager)
        (left_out(visit, &plan.left_out))
        @if can_start {
            form.card #start method="post" action=(visit.at(&["plans", id])) {
                header { h2 { "Roll it out" } }
                div.padded.row.top {
                    (parts::key(visit))
                    @for (name, label, default, meaning) in POLICY {
                        label.field {
                            span { (label) }
                            input.mono name=(name) placeholder=(default) autocapitalize="none";
                            small { (meaning) }
                        }
                    }
                }
                div.foot.actions { button.button.primary name="do" value="start" { "Review…" } }
            }
        }
    };
    Ok(Page::new(format!("Plan: {subject}"), body))
}

pub(crate) fn start(visit: &Visit<'_>, id: &str) -> Result<Answer> {
    let plan = read(visit, id)?;
    if plan.has_failed() {
        bail!("This plan has failures, so it cannot be rolled out.");
    }
    let given = POLICY.map(|(name, ..)| Some(visit.form.get(name)).filter(|value| !value.is_empty()));
    let [waves, check, soak, confirm_within] = given;
    let policy = Policy::read(waves.map(str::to_owned), check.map(str::to_owned), soak, confirm_within)?;
    let (mut args, mut command) = (Args::of([id]), format!("natron rollout start {id}"));
    for (name, value) in POLICY.iter().zip(given).filter_map(|((name, ..), value)| Some((name, value?))) {
        args = args.with(name, value);
        command += &format!(" --{} {}", name.replace('_', "-"), posix::quote(value));
    }
    let draft = Draft {
        title: format!("Roll out {}", rollouts::subject(&plan.proposal.sls)),
        note: format!(
            "What you reviewed is applied in waves of `{}`. If one fails, the minions that it changed go back.",
            policy.waves
        ),
        verb: "Start",
        minions: minions(&plan, Group::changes).cloned().collect(),
        command,
        deed: confirm::call("rollout.start", &args, false)?,
        back: visit.at(&["plans", id]),
    };
    confirm::propose(visit, draft)
}
