//! `natron rollout`.

use std::collections::BTreeMap;

use natron_data::error;
use natron_insight::{Answer, count, name_some};
use natron_runner::rollout::{Action, Member, Phase, Policy, Rollout, Rollouts};
use natron_session::masking::without_id;
use natron_session::rollout::Standing;

use super::reach::{self, ROSTER, heading, indented};
use super::{Command, Request};
use crate::optparse::Takes::{Nothing, Text};
use crate::optparse::{Flag, flag};
use crate::progress::Line;
use crate::{Failure, stream};

#[rustfmt::skip]
const POLICY: &[Flag] = &[
    flag("--waves", "waves", Text("SIZES"), "The size of each wave, not 1,10%,rest; the last one repeats"),
    flag("--check", "check", Text("SLS"), "Apply this on each minion after the change, and stop if it fails"),
    flag("--soak", "soak", Text("TIME"), "Wait this long after each wave, such as 5m, and check again"),
    flag("--confirm-within", "confirm_within", Text("TIME"), "Give a new connection this long to confirm, not 2m; 0 is off"),
];

#[rustfmt::skip]
pub(super) const ROLLOUT: Command = Command {
    name: "rollout",
    about: "Apply a plan in waves, and take it back if it goes wrong",
    usage: " <action> [ID]\n\nActions:\n  \
            start PLAN  Start a rollout, and follow it. It exits with 1 if the rollout stops\n  \
            status      Show where it stands\n  \
            list        Show those that are kept\n  \
            pause       Start no more waves\n  \
            resume      Go on\n  \
            abort       Stop, and take the change back\n  \
            release     Let the minions of one that stopped make their scheduled runs again\n\n\
            ID is that of a rollout or of its plan. The default is the one that is under way, or else the latest.",
    flags: &[POLICY, ROSTER, &[
        flag("--async", "async", Nothing, "With `start`, do not follow it"),
        flag("--wait", "wait", Nothing, "With `status`, follow it to its end, and exit with 1 if it stops"),
    ]],
    formats: &["text", "json"],
    run: rollout,
};

const ACTIONS: [&str; 7] = ["start", "status", "list", "pause", "resume", "abort", "release"];

fn rollout(request: &Request) -> Result<Answer, Failure> {
    let (action, id) = (request.words.first().map_or("", String::as_str), request.words.get(1).map(String::as_str));
    let given = POLICY.iter().find(|flag| request.options.contains(flag.key));
    let problem = match (action, id, given) {
        _ if !ACTIONS.contains(&action) => Some(
            error!("it needs an action").hint(format!("use one of {}", ACTIONS.join(", "))).suggest(action, ACTIONS),
        ),
        _ if request.words.len() > 2 - usize::from(action == "list") => Some(error!("`{action}` takes nothing more")),
        ("start", None, _) => Some(error!("`start` takes the id of a plan").hint("`natron plan TARGET` makes one")),
        ("start", ..) | (.., None) => None,
        (.., Some(flag)) => Some(error!("only `start` takes {}", flag.names)),
    };
    problem.map_or(Ok(()), |problem| Err(request.misuse(problem)))?;
    let [waves, check, soak, confirm_within] =
        ["waves", "check", "soak", "confirm_within"].map(|option| request.text(option));
    let policy = Policy::read(waves, check, soak.as_deref(), confirm_within.as_deref())
        .map_err(|problem| request.misuse(problem))?;

    let is_over_ssh = request.is_for_roster() || {
        let runner = request.runner(false)?;
        Rollouts::over_ssh(&runner).has(id) && !Rollouts::on_master(&runner).has(id)
    };
    let runner = request.runner(is_over_ssh)?;
    let rollouts = reach::rollouts(&runner, is_over_ssh)?;
    let (rollout, follows) = match action {
        "list" => return list(&rollouts.list()?),
        "start" if is_over_ssh && request.options.flag("async") => {
            return Err(request.misuse(error!("over SSH this command drives the rollout, so it cannot be --async")));
        }
        "start" => (rollouts.start(id.unwrap_or_default(), policy)?, !request.options.flag("async")),
        "status" => (rollouts.find(id)?, request.options.flag("wait")),
        "pause" => (rollouts.order(id, Action::Pause)?, false),
        "resume" => (rollouts.order(id, Action::Resume)?, is_over_ssh),
        "abort" => (rollouts.order(id, Action::Abort)?, true),
        _ => (rollouts.order(id, Action::Release)?, true),
    };
    let rollout = if follows { follow(&rollouts, &rollout.id)? } else { rollout };
    let is_amiss =
        |member: &Member| member.wave.is_some() && !matches!(member.standing, Standing::Reverted | Standing::Untouched);
    let is_bad = match action {
        "abort" => rollout.minions.values().any(is_amiss),
        "release" => rollout.minions.values().any(|member| member.wave.is_some() && member.is_held),
        _ => follows && rollout.phase.has_failed(),
    };
    reach::answer(lines(&rollout), &rollout, is_bad)
}

/// Says each step on standard error, and on a terminal how far that step has come.
fn follow(rollouts: &Rollouts<'_>, id: &str) -> Result<Rollout, Failure> {
    let (mut line, mut said) = (Line::new(), String::new());
    Ok(rollouts.follow(id, &mut |rollout| {
        let step = step(rollout);
        if step != said && !rollout.phase.is_over() {
            line.erase();
            stream::note(&super::harmless(&format!("Rollout {id} {step}")));
            said = step;
        }
        let updated = || rollout.minions.values().filter(|member| member.standing == Standing::Updated).count();
        line.update(|| format!("{} of {} have the change", updated(), count(in_waves(rollout).count(), "minion")));
    })?)
}

fn in_waves(rollout: &Rollout) -> impl Iterator<Item = (&String, &Member)> {
    rollout.minions.iter().filter(|(_, member)| member.wave.is_some())
}

/// What it is doing, to follow `Rollout ID`.
fn step(rollout: &Rollout) -> String {
    let wave = format!("wave {} of {}", rollout.wave, rollout.wave_count);
    let members =
        || Vec::from_iter(in_waves(rollout).filter(|(_, own)| own.wave == Some(rollout.wave)).map(|(id, _)| id));
    match rollout.phase {
        Phase::Holding => "is starting.".to_owned(),
        Phase::Paused if !rollout.is_to_pause() => format!("is going on after {wave}."),
        Phase::Paused => format!("is paused after {wave}."),
        _ if rollout.phase.is_going() && rollout.is_to_pause() => format!("is to be paused after {wave}."),
        Phase::Applying => format!("is running {wave}: {}", name_some(&members())),
        Phase::Soaking => format!("is letting {wave} soak for {} s.", rollout.policy.soak),
        Phase::Checking => format!("is checking {wave} again."),
        Phase::Finishing => "is finishing.".to_owned(),
        Phase::Done => "is done.".to_owned(),
        Phase::Stopping => "is stopping, and taking the change back.".to_owned(),
        Phase::Stopped if rollout.order_to(Action::Abort).is_some() => {
            format!("was aborted, and has stopped at {wave}.")
        }
        Phase::Stopped => format!("has stopped at {wave}."),
        Phase::Releasing => "has stopped, and is releasing its minions.".to_owned(),
        Phase::Released => "has stopped, and is released.".to_owned(),
    }
}

fn standing(member: &Member) -> &'static str {
    match member.standing {
        _ if member.is_lost => "no longer under this rollout",
        Standing::Waiting => "waiting",
        Standing::Applying if member.is_silent => "silent, perhaps with the change",
        Standing::Unconfirmed if member.is_silent => "silent, and due to go back unaided",
        Standing::Updated if member.is_silent => "silent, with the change",
        Standing::Applying => "being changed",
        Standing::Unconfirmed => "changed, and not yet confirmed",
        Standing::Updated => "updated",
        Standing::Reverting => "going back",
        Standing::Reverted => "reverted",
        Standing::PartlyReverted => "reverted only in part",
        Standing::Untouched => "untouched",
    }
}

fn lines(rollout: &Rollout) -> Vec<String> {
    let Rollout { id, plan, user, began, .. } = rollout;
    let mut lines = vec![
        format!("Rollout {id} {}", step(rollout)),
        format!("  {user} started it at {began:.19} UTC, from the plan {plan}."),
    ];
    lines.extend(rollout.orders.iter().map(|own| {
        format!("  {} ordered `{}` at {:.19} UTC.", own.user, format!("{:?}", own.action).to_lowercase(), own.given)
    }));
    lines.extend(
        indented(&rollout.reason, 2)
            .enumerate()
            .map(|(at, line)| if at == 0 { format!("  Why: {}", line.trim_start()) } else { line }),
    );
    let mut groups = BTreeMap::<_, (Vec<&String>, Vec<String>)>::new();
    for (id, member) in in_waves(rollout) {
        let note = Some(&member.note).filter(|note| !rollout.reason.ends_with(*note) || member.is_silent);
        let notes = Vec::from_iter(note.into_iter().chain(&member.left).flat_map(|note| indented(note, 2)));
        let key = (member.standing, standing(member), without_id(&notes.concat(), id));
        groups.entry(key).or_insert_with(|| (Vec::new(), notes)).0.push(id);
    }
    for ((_, words, _), (ids, notes)) in groups {
        lines.push(heading(&ids, words));
        lines.extend(notes);
    }
    lines.extend(
        (!rollout.left_out.is_empty()).then(|| heading(&rollout.left_out, "left out, with no part in the plan")),
    );
    if rollout.phase == Phase::Stopped && rollout.minions.values().any(|member| member.is_held) {
        lines.push(format!(
            "Their scheduled state runs are skipped until a later rollout, or `natron rollout release {id}`."
        ));
    }
    lines
}

fn list(all: &[Rollout]) -> Result<Answer, Failure> {
    let line = |own: &Rollout| {
        format!(
            "{}  {:.19}  {}  {}  {}",
            own.id,
            own.began,
            own.user,
            count(in_waves(own).count(), "minion"),
            step(own)
        )
    };
    let none = all.is_empty().then(|| "There has been no rollout.".to_owned());
    reach::answer(all.iter().map(line).chain(none).collect(), &all, false)
}
