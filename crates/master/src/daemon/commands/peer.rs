//! Jobs and runners that a minion starts, where `peer` and `peer_run` allow it.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Result, packed};
use natron_ipc::master::Message;
use natron_ipc::worker::Task;
use natron_ipc::{Call, Family, JobSpec, TargetSpec};

use super::Request;
use crate::daemon::Master;
use crate::daemon::auth::Grantee;
use crate::daemon::jobs::Origin;
use crate::daemon::outbox::Outbox;
use crate::daemon::pools::Lane;
use crate::select::Asker;
use crate::{access, acl};

impl Master {
    /// Gives the job's id and minions, or with `waits` its results.
    pub(super) async fn publish_for_peer(&'static self, request: &Request<'_>, waits: bool) -> Result<Packed> {
        let Request { minion, load, .. } = *request;
        let function = load.text("fun").unwrap_or_default();
        let grantee = Grantee {
            name: format!("minion:{}", minion.id),
            grants: acl::minion_grants(self.config, "peer", &minion.id),
        };
        let target_spec = TargetSpec::new(load.field("tgt").to_packed(), load.text("tgt_type").unwrap_or("glob"));
        let job_spec = JobSpec {
            fun: Packed::of(function),
            arg: load.field("arg").to_packed(),
            user: Some(grantee.name.clone()),
            extra: packed! { "id" => minion.id, "ret" => load.text("ret") },
            timeout: load.field("tmo").as_float().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            ..JobSpec::ping_of(target_spec)
        }
        .normalized();
        if grantee.grants.is_empty() || function.starts_with("publish") {
            tracing::warn!("`peer` does not let {} run `{:.100}`", minion.id, function.escape_debug().to_string());
            return Ok(packed! {});
        }
        let selection = self.select(Lane::Minions, job_spec.target_spec.clone(), Asker::Minion).await?;
        if self.check_calls(Lane::Minions, &grantee, &job_spec, &selection.minions).await.is_err() {
            return Ok(packed! {});
        }
        let outbox = Rc::new(Outbox::default());
        let published = self.publish(&job_spec, selection, Origin::Peer, waits.then_some(&outbox)).await?;
        if !waits {
            return Ok(packed! { "jid" => published.jid, "minions" => published.minions });
        }
        let mut awaited = HashSet::<String>::from_iter(published.minions);
        let all_ended = async {
            while !awaited.is_empty()
                && let Some(messages) = outbox.take().await
            {
                for message in messages {
                    if let Message::Progress(progress) = &*message
                        && !progress.state.is_open()
                    {
                        awaited.remove(&progress.id);
                    }
                }
            }
        };
        _ = tokio::time::timeout(
            job_spec.timeout.unwrap_or(self.config.timeout).min(Duration::from_secs(55)),
            all_ended,
        )
        .await;
        outbox.close();
        let is_full = load.text("form") == Some("full");
        self.results_of(
            published.jid,
            move |result| if is_full { with_ret(result) } else { result.field("return").to_packed() },
        )
        .await
    }

    /// Only the minion that began a job may read its results.
    pub(super) async fn results_for_peer(&self, request: &Request<'_>) -> Result<Packed> {
        let job = self.store.job(request.load.text("jid").unwrap_or_default())?;
        match job.filter(|job| job.load.view().text("id") == Some(&request.minion.id)) {
            Some(job) => self.results_of(job.jid, with_ret).await,
            None => Ok(packed! {}),
        }
    }

    async fn results_of(&self, jid: String, shape: impl Fn(View<'_>) -> Packed + Send + 'static) -> Result<Packed> {
        self.pools
            .with_context(Lane::Minions, move |context| {
                Ok(context
                    .store
                    .results(&jid)?
                    .into_iter()
                    .map(|(id, result)| (id, shape(result.view())))
                    .collect::<Map>()
                    .finish())
            })
            .await
    }

    pub(super) async fn run_for_peer(&self, request: &Request<'_>) -> Result<Packed> {
        let Request { minion, load, .. } = *request;
        let function = load.text("fun").unwrap_or_default();
        if !access::peer_may_run(self.config, &minion.id, load)? {
            tracing::warn!("`peer_run` does not let {} run `{:.100}`", minion.id, function.escape_debug().to_string());
            return Ok(packed! {});
        }
        let call =
            Call { family: Family::Runner, function: function.to_owned(), arguments: load.field("arg").to_packed() };
        self.workers.call_runner(&Task::PeerRunner { call, user: format!("minion:{}", minion.id) }).await
    }
}

/// A result in the form that `publish.*` reads.
fn with_ret(result: View<'_>) -> Packed {
    let kept = ["out", "retcode", "success"].into_iter().filter_map(|name| Some((name, result.get(name)?)));
    kept.collect::<Map>().with("ret", result.field("return")).finish()
}
