//! `natron drift`.

use natron_api::Args;
use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, error};
use natron_insight::Answer;
use natron_minion::Call;
use natron_runner::rollout::{Drift, Group};
use natron_session::disk;
use natron_session::drift::{Cause, Report};

use super::reach::{self, MATCH, ROSTER, finding_lines, heading, indented};
use super::{Command, Request, setting};
use crate::optparse::Takes::Nothing;
use crate::optparse::flag;
use crate::progress::Meter;
use crate::{Failure, daemon, logging};

pub(super) const DRIFT: Command = Command {
    name: "drift",
    about: "Find what has changed on machines behind their states' backs",
    usage: " [target]\n\nPreviews a highstate, and says of each difference whether the machine changed, or the tree, or that it\n\
            cannot tell. It exits with 1 if a machine changed. Away from a master, it looks at this machine.",
    flags: &[MATCH, ROSTER, &[flag("--fix", "fix", Nothing, "Repair what changed on the machines, and nothing else")]],
    formats: &["text", "json"],
    run: drift,
};

fn drift(request: &Request) -> Result<Answer, Failure> {
    let (target, fix) = (request.word("target")?, request.options.flag("fix"));
    let drift = if request.is_for_roster() || (!request.options.flag("local") && has_minions(request)?) {
        let runner = request.runner(request.is_for_roster())?;
        let rollouts = reach::rollouts(&runner, request.is_for_roster())?;
        reach::counting(|progress| rollouts.drift(&request.target_spec(target.unwrap_or("*")), fix, progress))?
    } else {
        of_this_machine(request, target, fix)?
    };
    reach::answer(lines(&drift), &drift, drift.is_bad())
}

fn has_minions(request: &Request) -> Result<bool> {
    let master = MasterConfig::load(&setting::config_dir(&request.options)?, &Dict::new())?;
    Ok(master.pki_dir.join("minions").read_dir().is_ok_and(|mut keys| keys.next().is_some()))
}

fn of_this_machine(request: &Request, target: Option<&str>, fix: bool) -> Result<Drift, Failure> {
    let options = request.options.shallow_copy();
    options.insert("__cli", "salt-call");
    let mut config = crate::call::settings::load(&options)?;
    // One that has never signed in is run with `salt-call --local`.
    if !config.link()?.pki_dir.join("minion_master.pub").exists() {
        options.insert("local", true);
        config = crate::call::settings::load(&options)?;
    }
    logging::start(&config.log)?;
    daemon::become_user(config.user.as_deref(), &config.opts)?;
    let (minions, meter) = (vec![config.id.clone()], Meter::start());
    let session = Call::new(config)?.session()?;
    if let Some(target) = target
        && !session.run("match.compound", Args::of([target]))?.value.is_truthy()
    {
        return Err(request.misuse(error!("this machine is no master, and the target does not mean it")));
    }
    meter.iter().for_each(|meter| session.on_progress(meter.listener()));
    let report = session.run("drift.check", Args::default().with("fix", fix))?;
    let answer = disk::unpack(Packed::from_value(&report.value)?.view())?;
    Ok(Drift { groups: vec![Group { minions, answer, error: None }], left_out: Default::default() })
}

/// The gravest thing that is so of a group, as a place among [`VERDICTS`].
fn verdict(group: &Group<Report>) -> usize {
    let has = |cause| group.answer.differences.iter().any(|own| own.cause == cause);
    let facts =
        [group.answer.is_bad(), has(Cause::Machine), has(Cause::Tree), has(Cause::Unknown) || group.error.is_some()];
    facts.iter().position(|is_so| *is_so).unwrap_or(facts.len())
}

const VERDICTS: [&str; 5] = ["drifted", "repaired", "behind the tree", "in doubt", "in order"];

fn lines(drift: &Drift) -> Vec<String> {
    let mut groups = Vec::from_iter(&drift.groups);
    groups.sort_by_key(|group| verdict(group));
    let mut lines = Vec::from_iter(
        groups.iter().filter(|group| verdict(group) + 1 < VERDICTS.len()).flat_map(|group| group_lines(group)),
    );
    lines.extend(reach::left_out_lines(&drift.left_out));
    let number = |place| groups.iter().filter(|group| verdict(group) == place).map(|group| group.minions.len()).sum();
    let parts = VERDICTS.into_iter().enumerate().map(|(place, words)| (number(place), words));
    lines.push(reach::tally(&Vec::from_iter(parts.chain([(drift.left_out.len(), "did not answer")]))));
    lines
}

fn group_lines(group: &Group<Report>) -> Vec<String> {
    let Report { differences, reactions, failures } = &group.answer;
    let mut lines = vec![heading(&group.minions, VERDICTS[verdict(group)])];
    lines.extend((group.minions.len() > 1).then(|| format!("  As on {}:", group.minions[0])));
    lines
        .extend(group.error.iter().flat_map(|error| indented(&format!("cannot tell: {error}"), 2).collect::<Vec<_>>()));
    let mut differences = Vec::from_iter(differences);
    differences.sort_by_key(|own| &own.cause);
    for difference in differences {
        let lead = match difference.cause {
            Cause::Machine if difference.is_repaired => "changed on the machine, and repaired: ".to_owned(),
            Cause::Machine => "changed on the machine: ".to_owned(),
            Cause::Tree => "changed in the tree: ".to_owned(),
            Cause::Unknown => format!("cannot tell, as {}: ", difference.note),
        };
        lines.extend(finding_lines(&lead, &difference.finding));
    }
    lines.extend(reactions.iter().map(|finding| format!("  reacted: {}", finding.label())));
    lines.extend(failures.iter().map(|failure| format!("  failed: {failure}")));
    lines.push(String::new());
    lines
}
