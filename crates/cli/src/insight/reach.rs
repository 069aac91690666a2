//! What `plan`, `rollout` and `drift` share: reaching a master or a roster, and the words for machines and states.

use std::collections::BTreeMap;

use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Dict, Kind, Result, error};
use natron_insight::{Answer, count, name_some};
use natron_ipc::TargetSpec;
use natron_runner::Runner;
use natron_runner::rollout::Rollouts;
use natron_session::Finding;

use super::{Request, setting};
use crate::optparse::Takes::{Nothing, Text};
use crate::optparse::{Flag, flag};
use crate::progress::Line;
use crate::{Failure, fleet, logging};

/// As for `salt`.
const NO_MATCH: u8 = 2;

pub(super) const ROSTER: &[Flag] = &[
    flag("--ssh", "ssh", Nothing, "Work on the hosts of salt-ssh's roster"),
    flag("--roster", "roster", Text("KIND"), "The same, with this kind of roster"),
    flag("--roster-file", "roster_file", Text("FILE"), "The same, with this roster"),
];
pub(super) const MATCH: &[Flag] =
    &[flag("--match", "match", Text("KIND"), "Read the target with this matcher, not as compound")];

impl Request {
    pub(super) fn is_for_roster(&self) -> bool {
        ROSTER.iter().any(|flag| self.options.flag(flag.key))
    }

    pub(super) fn text(&self, option: &str) -> Option<String> {
        self.options.get(option).map(|value| value.to_string())
    }

    pub(super) fn runner(&self, is_over_ssh: bool) -> Result<Runner, Failure> {
        let options = self.options.shallow_copy();
        let has = |names: &[&str]| names.iter().any(|name| options.contains(*name));
        if has(&["id", "local"]) || (!is_over_ssh && has(&["file_root", "pillar_root"])) {
            let problem = error!("it works on live minions, with the trees that their master serves");
            return Err(self.misuse(problem.hint("for trees that are only proposed, use `natron impact` or --to")));
        }
        if let Some(file) = options.get_str("roster_file").and_then(|file| std::path::absolute(&*file).ok()) {
            options.insert("roster_file", &*file.to_string_lossy());
        }
        crate::call::settings::set_roots(&options)?;
        let config = match is_over_ssh {
            true => fleet::ssh::configure(&options)?,
            false => MasterConfig::load(&setting::config_dir(&options)?, &Dict::new())?,
        };
        Ok(Runner::new(config, &fleet::user()))
    }

    pub(super) fn target_spec(&self, target: &str) -> TargetSpec {
        match self.text("match").as_deref() {
            Some("list") => TargetSpec::new(Packed::of(Vec::from_iter(target.split(','))), "list"),
            kind => TargetSpec::new(Packed::of(target), kind.unwrap_or("compound")),
        }
    }
}

/// It starts the log too, for warnings alone: the configured level and file are the daemon's.
pub(super) fn rollouts(runner: &Runner, is_over_ssh: bool) -> Result<Rollouts<'_>> {
    logging::start(&natron_config::LogConfig {
        log_file: None,
        log_level: "warning".to_owned(),
        ..runner.config.log.clone()
    })?;
    Ok(if is_over_ssh { Rollouts::over_ssh(runner) } else { Rollouts::on_master(runner) })
}

/// Runs `work`, and shows on a terminal how many machines have answered.
pub(super) fn counting<T>(work: impl FnOnce(&mut dyn FnMut(usize, usize)) -> Result<T>) -> Result<T, Failure> {
    let mut line = Line::new();
    work(&mut |done, total| line.update(|| format!("{done} of {} have answered", count(total, "minion")))).map_err(
        |problem: Diagnostic| {
            if problem.kind() == Kind::Missing { Failure::new(NO_MATCH, problem) } else { problem.into() }
        },
    )
}

pub(super) fn answer(lines: Vec<String>, data: &impl serde::Serialize, is_bad: bool) -> Result<Answer, Failure> {
    Ok(Answer { text: lines.join("\n"), data: natron_session::disk::as_value(data)?, is_bad })
}

/// Such as `2 minions would change: web1, web2`.
pub(super) fn heading(ids: &[impl AsRef<str>], words: &str) -> String {
    format!("{} {words}: {}", count(ids.len(), "minion"), name_some(ids))
}

pub(super) fn indented(text: &str, depth: usize) -> impl Iterator<Item = String> {
    text.lines().map(move |line| format!("{:depth$}{line}", ""))
}

/// A state's label after `lead`, and its changes below that.
pub(super) fn finding_lines(lead: &str, finding: &Finding) -> Vec<String> {
    let changes = finding.lines.iter().flat_map(|line| indented(line, 4));
    [format!("  {lead}{}", finding.label())].into_iter().chain(changes).collect()
}

/// Those that gave no answer, by their reasons.
pub(super) fn left_out_lines(left_out: &BTreeMap<String, String>) -> Vec<String> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    left_out.iter().for_each(|(id, reason)| by_reason.entry(reason).or_default().push(id));
    let lines = |(reason, ids): (&String, Vec<_>)| {
        [vec![heading(&ids, "did not answer")], indented(reason, 2).collect(), vec![String::new()]]
    };
    by_reason.into_iter().flat_map(lines).flatten().collect()
}

/// Such as `3 minions: 2 would change, 1 unchanged`.
pub(super) fn tally(parts: &[(usize, &str)]) -> String {
    let words = Vec::from_iter(
        parts.iter().filter(|(number, _)| *number > 0).map(|(number, words)| format!("{number} {words}")),
    );
    format!("{}: {}.", count(parts.iter().map(|part| part.0).sum(), "minion"), words.join(", "))
}
