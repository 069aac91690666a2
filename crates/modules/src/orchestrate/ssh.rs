//! The arguments that send a job to a roster's hosts in place of minions.

use natron_api::Params;
use natron_data::{Dict, dict};

#[derive(Params)]
pub struct OverSsh {
    /// Reach a roster's hosts, as `salt-ssh` does.
    #[default(false)]
    pub ssh: bool,
    /// With `ssh`, the kind of roster.
    roster: Option<String>,
    /// With `ssh`, the roster's file.
    roster_file: Option<String>,
}

impl OverSsh {
    /// Adds `ssh`, with the options of `salt-ssh`, to the fields of a job that is for a roster.
    pub fn mark(&self, job: &Dict) {
        if self.ssh {
            job.insert("ssh", dict! { "roster" => self.roster.clone(), "roster_file" => self.roster_file.clone() });
        } else if self.roster.is_some() || self.roster_file.is_some() {
            tracing::warn!("`roster` and `roster_file` have no effect without `ssh: true`");
        }
    }
}
