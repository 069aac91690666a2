//! `natron plan`.

use natron_api::words;
use natron_data::error;
use natron_insight::Answer;
use natron_runner::rollout::{Group, Plan, Proposal};
use natron_session::FindingKind;
use natron_session::rollout::Preview;

use super::reach::{self, MATCH, ROSTER, finding_lines, heading, indented};
use super::{Command, Request};
use crate::optparse::Takes::Text;
use crate::optparse::flag;
use crate::{Failure, daemon};

#[rustfmt::skip]
pub(super) const PLAN: Command = Command {
    name: "plan",
    about: "Preview a change on live minions, and keep it for a rollout",
    usage: " <target> [SLS...]\n\nPreviews a highstate, or some SLS files, and shows one diff for the minions that change alike. Each keeps\n\
            the files and the pillar that it was given, for `natron rollout start`. It exits with 1 if a preview fails.",
    flags: &[MATCH, ROSTER, &[
        flag("--to", "to", Text("REVISION"), "Take the trees from this git revision, not from the files as they are"),
        flag("--saltenv", "saltenv", Text("NAME"), "The environment of the state tree"),
        flag("--pillarenv", "pillarenv", Text("NAME"), "The only pillar environment to use"),
        flag("--show", "show", Text("PLAN"), "Show a plan that was made earlier"),
    ]],
    formats: &["text", "json"],
    run: plan,
};

fn plan(request: &Request) -> Result<Answer, Failure> {
    let runner = request.runner(request.is_for_roster())?;
    let rollouts = reach::rollouts(&runner, request.is_for_roster())?;
    let plan = match (&request.words[..], request.text("show")) {
        ([], Some(id)) => rollouts.plan(&id)?,
        ([target, sls @ ..], None) => {
            let [saltenv, pillarenv, revision] = ["saltenv", "pillarenv", "to"].map(|option| request.text(option));
            if revision.is_some() && !rollouts.is_over_ssh() {
                // The master must be able to read the revision's files.
                daemon::become_user(runner.config.opts.get_str("user").as_deref(), &runner.config.opts)?;
            }
            let sls = sls.iter().flat_map(|names| words::list(&names.into())).collect();
            let proposal = Proposal { sls, saltenv, pillarenv, revision };
            reach::counting(|progress| rollouts.make_plan(&request.target_spec(target), proposal, progress))?
        }
        _ => return Err(request.misuse(error!("it takes a target, as in `natron plan 'web*'`, or else --show"))),
    };
    reach::answer(lines(&plan), &plan, plan.has_failed())
}

fn lines(plan: &Plan) -> Vec<String> {
    let number = |is_counted: fn(&Group<Preview>) -> bool| {
        plan.groups.iter().filter(|own| is_counted(own)).map(|own| own.minions.len()).sum()
    };
    let (changing, failing) = (number(Group::changes), number(Group::fails));
    let mut lines = Vec::from_iter(
        plan.groups
            .iter()
            .filter(|group| group.error.is_some() || !group.answer.findings.is_empty())
            .flat_map(group_lines),
    );
    lines.extend(reach::left_out_lines(&plan.left_out));
    let unchanged = number(|group| !group.changes() && !group.fails());
    let parts = [
        (changing, "would change"),
        (failing, "would fail"),
        (unchanged, "unchanged"),
        (plan.left_out.len(), "did not answer"),
    ];
    lines.push(format!("Plan {}, for {}", plan.id, reach::tally(&parts)));
    if !plan.has_failed() && (changing > 0 || plan.groups.iter().any(|group| group.answer.is_held)) {
        lines.push(format!("To roll it out: natron rollout start {}", plan.id));
    }
    lines
}

fn group_lines(group: &Group<Preview>) -> Vec<String> {
    let verdict = if group.fails() {
        "would fail"
    } else if group.changes() {
        "would change"
    } else {
        "would probably not change"
    };
    let mut lines = vec![heading(&group.minions, verdict)];
    lines.extend((group.minions.len() > 1).then(|| format!("  As on {}:", group.minions[0])));
    lines.extend(group.error.iter().flat_map(|error| indented(error, 2)));
    let of = |kind| group.answer.findings.iter().filter(move |finding| finding.kind == kind);
    lines.extend(of(FindingKind::Failure).flat_map(|finding| finding_lines("fails: ", finding)));
    lines.extend(of(FindingKind::Change).flat_map(|finding| finding_lines("", finding)));
    for finding in of(FindingKind::Reaction) {
        // What a reaction writes is worth reviewing too.
        lines.extend(finding_lines("reacts: ", finding).into_iter().take(if finding.is_reversible {
            usize::MAX
        } else {
            1
        }));
    }
    let doubts = group.answer.findings.iter().filter_map(|finding| Some((finding.label(), finding.doubt.as_ref()?)));
    lines.extend(doubts.map(|(label, doubt)| format!("  uncertain: {label}: {doubt}")));
    let irreversible = of(FindingKind::Change).filter(|finding| !finding.is_reversible);
    lines.extend(irreversible.map(|finding| format!("  cannot be undone: {}", finding.label())));
    lines.push(String::new());
    lines
}
