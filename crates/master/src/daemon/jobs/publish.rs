//! Starts a job.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use natron_data::msgpack::{Map, Packed};
use natron_data::{Diagnostic, Kind, Result, bail, fields};
use natron_ipc::{BATCH, BATCH_STOP, JobSpec, JobState, Published, TargetSpec};

use super::relay::Relays;
use crate::clock;
use crate::daemon::Master;
use crate::daemon::outbox::Outbox;
use crate::daemon::pools::Lane;
use crate::daemon::subscribers::{RELAY, receiver};
use crate::select::{Asker, Selection, select};
use crate::store::{Change, StoredJob};

/// The least time in which an ordinary job may still reach a minion that was connected when it began.
const LEAST_WINDOW: Duration = Duration::from_secs(5);

/// The fields of a load that a caller cannot set through `extra`.
const OWN_FIELDS: [&str; 11] =
    ["fun", "arg", "tgt", "tgt_type", "delimiter", "jid", "user", "serial", "remember", "window", RELAY];

/// Where a job comes from.
pub(in crate::daemon) enum Origin {
    /// A local program, or with a `jid` a higher master. The masters behind syndics hold it to the `grants` too.
    Operator { jid: Option<String>, grants: Option<Packed> },
    /// It stays among this master's own minions.
    Peer,
}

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
        let id = receiver(id);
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
        mut selection: Selection,
        origin: Origin,
        follower: Option<&Rc<Outbox>>,
    ) -> Result<Published> {
        let Relays { syndics, sought } = self.plan_relays(job_spec, &mut selection, !matches!(origin, Origin::Peer))?;
        let (given_jid, grants) = match origin {
            Origin::Operator { jid, grants } => (jid, grants),
            Origin::Peer => (None, None),
        };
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
        } else if let Some(first) = job_spec.extra.view().text(BATCH)
            && self.store.has_target(first, BATCH_STOP)?
        {
            return Ok(Published { is_stopped: true, ..Published::default() });
        } else if minions.is_empty() && syndics.is_empty() {
            return Ok(Published { missing, warnings, ..Published::default() });
        }
        let state = |id: &str| match job_spec.deliver_within {
            Some(_) => JobState::Waiting,
            None if self.is_connected(id) => self.outgoing(id),
            None => JobState::Expired,
        };
        let timeout = job_spec.timeout.unwrap_or(self.config.timeout).max(Duration::from_millis(100));
        let mut load = Map::without(job_spec.extra.view(), &[&OWN_FIELDS[..], &["ret"]].concat())
            .with("fun", fun)
            .with("arg", &job_spec.arg)
            .with("user", &job_spec.user);
        for (key, value) in target_spec.fields().finish().view().entries() {
            load.put(key, value);
        }
        let relay = (!syndics.is_empty()).then(|| {
            let master_id = self.config.opts.get_str("master_id").map(|id| id.to_string());
            // A stock syndic takes a second from `to`, and gives its own master the rest to answer in.
            fields! { "to" => timeout.as_secs().max(2), "held" => job_spec.deliver_within.is_some() }
                .with_some("auth_list", grants)
                .with_some("master_id", master_id.filter(|_| job_spec.extra.view().get("master_id").is_none()))
        });
        let load =
            load.with("ret", self.returners.for_minions(job_spec.extra.view().field("ret"))).with_some(RELAY, relay);
        loop {
            let jid = given_jid.clone().unwrap_or_else(|| clock::jid_at(self.clock.next()));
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
                self.open_jobs.note_batch(&job, outbox);
            }
            let stored = self
                .commit(Change::Job {
                    job,
                    targets: minions.iter().chain(&syndics).map(|id| (id.clone(), state(id))).collect(),
                })
                .await;
            self.open_jobs.drop_followers_if_over(&jid);
            // Otherwise another master of the cluster took this job id first.
            let refusal = |problem: Diagnostic| problem.context(format_args!("the job {jid} was not accepted"));
            if stored.map_err(|problem| refusal(problem).with_kind(Kind::Unavailable))? || given_jid.is_some() {
                minions.extend_from_slice(&sought);
                return Ok(Published { jid, minions, missing, warnings, syndics, sought, is_stopped: false });
            }
        }
    }
}
