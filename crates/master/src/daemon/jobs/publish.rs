//! Starts a job.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use natron_data::msgpack::Map;
use natron_data::{Result, bail};
use natron_ipc::{JobSpec, JobState, Published, TargetSpec};

use crate::clock;
use crate::daemon::Master;
use crate::daemon::outbox::Outbox;
use crate::daemon::pools::Lane;
use crate::select::{Asker, Selection, select};
use crate::store::{Change, StoredJob};

/// The least time in which an ordinary job may still reach a minion that was connected when it began.
const LEAST_WINDOW: Duration = Duration::from_secs(5);

/// The fields of a load that a caller cannot set through `extra`.
const OWN_FIELDS: [&str; 9] = ["fun", "arg", "tgt", "tgt_type", "delimiter", "jid", "user", "serial", "remember"];

impl Master {
    pub(in crate::daemon) async fn select(
        &self,
        lane: Lane,
        target_spec: TargetSpec,
        asker: Asker,
    ) -> Result<Selection> {
        let ids = self.registry.ids();
        self.pools
            .with_context(lane, move |context| {
                context.store.at_once(|| select(&context.config, &context.store, &ids, &target_spec, asker))
            })
            .await
    }

    /// The state in which a job leaves for a minion that is connected.
    pub(super) fn outgoing(&self, id: &str) -> JobState {
        let remote_minion =
            self.cluster.filter(|_| !self.subscribers.has(id)).and_then(|cluster| cluster.remote_minion(id));
        if remote_minion.map_or_else(
            || self.registry.get(id).is_some_and(|minion| minion.is_natron.get()),
            |remote_minion| remote_minion.is_natron,
        ) {
            JobState::Delivered
        } else {
            JobState::Sent
        }
    }

    /// Nothing is sent unless the job has been stored.
    pub(in crate::daemon) async fn publish(
        &'static self,
        job_spec: &JobSpec,
        selection: Selection,
        follower: Option<&Rc<Outbox>>,
    ) -> Result<Published> {
        let Selection { target_spec, mut minions, missing, warnings } = selection;
        if let Some(only) = &job_spec.only {
            let only = HashSet::<&String>::from_iter(only);
            minions.retain(|id| only.contains(id));
        }
        let fun = job_spec.fun.view();
        if fun.as_str().is_none() && (fun.items().next().is_none() || fun.items().any(|name| name.as_str().is_none())) {
            bail!("a job needs the name of a function, or a list of them");
        } else if self.is_cut_off() {
            bail!("the job was not accepted: this master has lost the cluster");
        } else if minions.is_empty() {
            return Ok(Published { jid: String::new(), minions, missing, warnings });
        }
        let state = |id: &str| match job_spec.deliver_within {
            Some(_) => JobState::Waiting,
            None if self.is_connected(id) => self.outgoing(id),
            None => JobState::Expired,
        };
        let timeout = job_spec.timeout.unwrap_or(self.config.timeout).max(Duration::from_millis(100));
        let mut load = Map::without(job_spec.extra.view(), &OWN_FIELDS)
            .with("fun", fun)
            .with("arg", &job_spec.arg)
            .with("user", &job_spec.user);
        for (key, value) in target_spec.fields().finish().view().entries() {
            load.put(key, value);
        }
        let load = load.with_some("ret", job_spec.extra.view().get("ret").is_none().then_some(""));
        loop {
            let jid = clock::jid_at(self.clock.next());
            let job = StoredJob {
                jid: jid.clone(),
                load: load.clone().with("jid", &jid).finish(),
                deadline: clock::now() + clock::micros(job_spec.deliver_within.unwrap_or(timeout.max(LEAST_WINDOW))),
                timeout,
                gather_timeout: job_spec.gather_job_timeout.unwrap_or(self.config.gather_job_timeout),
                is_held: job_spec.deliver_within.is_some(),
            };
            if let Some(outbox) = follower {
                self.open_jobs.add_follower(&jid, outbox);
            }
            let stored = self
                .commit(Change::Job { job, targets: minions.iter().map(|id| (id.clone(), state(id))).collect() })
                .await;
            self.open_jobs.drop_followers_if_over(&jid);
            // Otherwise another master of the cluster took this job id first.
            if stored.map_err(|problem| problem.context(format_args!("the job {jid} was not accepted")))? {
                return Ok(Published { jid, minions, missing, warnings });
            }
        }
    }
}
