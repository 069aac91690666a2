//! `publish.*` on a host: jobs for the roster's other hosts, and runners, as far as `peer` and `peer_run` allow.

use natron_data::msgpack::{Packed, View};
use natron_data::{Dict, Result, bail, packed};
use natron_ipc::worker::Task;
use natron_ipc::{Call, Family, JobSpec, TargetSpec};
use natron_master::acl;

use super::Selection;
use super::visit::{Visit, checked};

impl Visit<'_> {
    /// It runs the job to its end, and keeps the results for the host's next question.
    pub fn publish(&self, load: View<'_>) -> Result<Packed> {
        let (id, function) = (&self.host.id, load.text("fun").unwrap_or_default());
        if self.manner.is_inner {
            bail!("a job that a host has started, or a mine function, cannot start another");
        } else if load.field("ret").is_truthy() {
            bail!("salt-ssh has no `returner` for a job that a host starts");
        }
        let job_spec = JobSpec {
            fun: Packed::of(function),
            arg: load.field("arg").to_packed(),
            ..JobSpec::ping_of(checked(TargetSpec::read(load))?)
        }
        .normalized();
        let (grants, width) = (acl::minion_grants(&self.config, "peer", id), self.manner.width);
        let Some(Selection { hosts, mut failed, .. }) =
            self.site.select_as_granted(&self.config, &job_spec, &grants, width)?
        else {
            bail!("the option `peer` does not let {id} run `{function}` there");
        };
        let (mut endings, mut unreached): (Vec<_>, Vec<_>) =
            self.site.run_inner(function, job_spec.arg, &hosts, width).into_iter().partition(|own| own.result.is_ok());
        unreached.append(&mut failed);
        for ending in unreached {
            tracing::warn!("{} did not run the job of {id}: {}", ending.id, ending.value());
        }
        endings.sort_by(|one, other| one.id.cmp(&other.id));
        let reports = Dict::from_iter(endings.iter().map(|ending| (&ending.id, ending.report())));
        self.published.replace(Packed::from_value(&reports.into())?);
        Ok(packed! { "jid" => self.manner.jid, "minions" => Vec::from_iter(endings.iter().map(|ending| &ending.id)) })
    }

    pub fn call_runner(&self, load: View<'_>) -> Result<Packed> {
        let (id, function) = (&self.host.id, load.text("fun").unwrap_or_default());
        if !natron_master::peer_may_run(&self.config, id, load)? {
            bail!("the option `peer_run` does not let {id} run `{function}`");
        }
        let arguments = load.field("arg").to_packed();
        let call = Call { family: Family::Runner, function: function.to_owned(), arguments };
        self.perform(Task::PeerRunner { call, user: format!("minion:{id}") })
    }
}
