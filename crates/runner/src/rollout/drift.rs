//! The drift of many machines.

use std::collections::BTreeMap;

use natron_api::Args;
use natron_data::{Dict, Result};
use natron_ipc::TargetSpec;
use natron_session::drift::Report;
use serde::Serialize;

use super::archive::Rollouts;
use super::survey::{Group, Groupable, Progress, Survey, add_likeness, survey};

#[derive(Serialize)]
pub struct Drift {
    pub groups: Vec<Group<Report>>,
    /// Those that did not say, each with the reason.
    pub left_out: BTreeMap<String, String>,
}

impl Drift {
    /// Whether any machine has a change of its own that is not repaired.
    pub fn is_bad(&self) -> bool {
        self.groups.iter().any(|group| group.answer.is_bad())
    }
}

impl Groupable for Report {
    fn likeness(&self, text: &mut String) {
        for difference in &self.differences {
            add_likeness(&difference.finding, text);
            text.push_str(&format!("{:?} {} {}", difference.cause, difference.note, difference.is_repaired));
        }
        text.extend(self.reactions.iter().map(|reaction| reaction.label()).chain(self.failures.iter().cloned()));
    }
}

impl Rollouts<'_> {
    pub fn drift(&self, target_spec: &TargetSpec, fix: bool, progress: Progress<'_>) -> Result<Drift> {
        self.permit(target_spec, &[], !fix)?;
        let (mut fleet, args) = (self.fleet(&self.runner.user, &Dict::new())?, Args::default().with("fix", fix));
        let Survey { groups, left_out } = survey(&mut *fleet, target_spec, "drift.check", &args, progress)?;
        Ok(Drift { groups, left_out })
    }
}
