//! Holds a job to its caller's grants, which takes knowing the minions that it and the grants reach.

use std::collections::HashSet;

use natron_data::Result;
use natron_data::msgpack::Packed;
use natron_ipc::{BATCH, BATCH_PLAN, JobSpec, PROGRESS, TargetSpec};

use super::Master;
use super::auth::Grantee;
use super::pools::Lane;
use crate::select::Asker;
use crate::{access, acl};

impl Master {
    /// Of the fields that a caller may add to a job, a grant covers only those that change nothing in how it runs.
    /// That leaves out a returner's options, which may name any file or server.
    pub(super) async fn check_job(&self, grantee: &Grantee, job_spec: &JobSpec, minions: &[String]) -> Result<()> {
        if job_spec
            .extra
            .view()
            .entries()
            .any(|(key, _)| !matches!(key.as_str(), Some("metadata" | "ret" | BATCH | BATCH_PLAN | PROGRESS)))
        {
            return Err(grantee.refusal("add fields to a job"));
        }
        self.check_calls(Lane::Local, grantee, job_spec, minions).await
    }

    /// Every function must be granted, with its arguments, on every minion that would get it.
    pub(super) async fn check_calls(
        &self,
        lane: Lane,
        grantee: &Grantee,
        job_spec: &JobSpec,
        minions: &[String],
    ) -> Result<()> {
        let only = job_spec.only.as_ref().map(HashSet::<&String>::from_iter);
        let reached = Vec::from_iter(minions.iter().filter(|id| only.as_ref().is_none_or(|only| only.contains(id))));
        let mut covering = Vec::new();
        for target in access::targets(&grantee.grants) {
            let granted = match self.select(lane, TargetSpec::new(Packed::of(&target), "compound"), Asker::Rule).await {
                Ok(selection) => HashSet::<String>::from_iter(selection.minions),
                Err(problem) => {
                    tracing::warn!("the grant for the target `{target}` covers no minion: {problem}");
                    HashSet::new()
                }
            };
            covering.extend(reached.iter().all(|id| granted.contains(*id)).then_some(target));
        }
        let covers = |target: &str| covering.iter().any(|own| own == target);
        match job_spec.calls()?.iter().find(|(function, arg)| !acl::allows(&grantee.grants, function, arg, &covers)) {
            Some((function, _)) => {
                Err(grantee.refusal(format_args!("run {:.100} there", function.escape_debug().to_string())))
            }
            None => Ok(()),
        }
    }

    /// A job's results are for whoever started it, and for those who may look up any job.
    pub(super) fn may_see_job(&self, grantee: &Grantee, jid: &str) -> bool {
        access::allows_on_master(&grantee.grants, "runner", "jobs.list_job", &[]) || self.is_own_job(grantee, jid)
    }

    pub(super) fn is_own_job(&self, grantee: &Grantee, jid: &str) -> bool {
        self.store.job(jid).ok().flatten().is_some_and(|job| job.load.view().text("user") == Some(&grantee.name))
    }
}
