//! Starts a job.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use natron_data::msgpack::Map;
use natron_data::{Result, bail};

use crate::clock;
use crate::daemon::Master;
use crate::daemon::outbox::Outbox;
use crate::daemon::pools::Lane;
use crate::local::{Order, Published};
use crate::select::{Aim, Asker, Selection, select};
use crate::store::{Change, Job, State};

/// The least time in which an ordinary job may still reach a minion that was connected when it began.
const LEAST_WINDOW: Duration = Duration::from_secs(5);

/// The fields of a load that an order cannot set through `extra`.
const OWN_FIELDS: [&str; 9] = ["fun", "arg", "tgt", "tgt_type", "delimiter", "jid", "user", "serial", "remember"];

impl Master {
    pub(in crate::daemon) async fn select(&self, lane: Lane, aim: Aim, asker: Asker) -> Result<Selection> {
        let ids = self.roster.ids();
        self.pools
            .with_site(lane, move |site| site.store.at_once(|| select(&site.config, &site.store, &ids, &aim, asker)))
            .await
    }

    /// The state in which a job leaves for a minion that is connected.
    pub(super) fn outgoing(&self, id: &str) -> State {
        let afar = self.cluster.as_ref().filter(|_| !self.subscribers.has(id)).and_then(|cluster| cluster.afar(id));
        if afar.map_or_else(|| self.roster.get(id).is_some_and(|minion| minion.is_natron.get()), |afar| afar.is_natron)
        {
            State::Delivered
        } else {
            State::Sent
        }
    }

    /// Nothing is sent unless the job has been stored.
    pub(in crate::daemon) async fn publish(
        &'static self,
        order: &Order,
        selection: Selection,
        follower: Option<&Rc<Outbox>>,
    ) -> Result<Published> {
        let Selection { aim, mut minions, missing, warnings } = selection;
        if let Some(only) = &order.only {
            let only = HashSet::<&String>::from_iter(only);
            minions.retain(|id| only.contains(id));
        }
        let fun = order.fun.view();
        if fun.as_str().is_none() && (fun.items().next().is_none() || fun.items().any(|name| name.as_str().is_none())) {
            bail!("a job needs the name of a function, or a list of them");
        } else if self.is_cut_off() {
            bail!("the job was not accepted: this master has lost the cluster");
        } else if minions.is_empty() {
            return Ok(Published { jid: String::new(), minions, missing, warnings });
        }
        let state = |id: &str| match order.deliver_within {
            Some(_) => State::Waiting,
            None if self.is_connected(id) => self.outgoing(id),
            None => State::Expired,
        };
        let timeout = order.timeout.unwrap_or(self.config.timeout).max(Duration::from_millis(100));
        let mut load = Map::without(order.extra.view(), &OWN_FIELDS)
            .with("fun", fun)
            .with("arg", &order.arg)
            .with("user", &order.user);
        aim.fields().finish().view().entries().for_each(|(key, value)| load.put(key, value));
        let load = load.with_some("ret", order.extra.view().get("ret").is_none().then_some(""));
        loop {
            let jid = clock::jid_at(self.clock.next());
            let job = Job {
                jid: jid.clone(),
                load: load.clone().with("jid", &jid).finish(),
                deadline: clock::now() + clock::micros(order.deliver_within.unwrap_or(timeout.max(LEAST_WINDOW))),
                timeout,
                patience: order.gather_job_timeout.unwrap_or(self.config.gather_job_timeout),
                is_held: order.deliver_within.is_some(),
            };
            follower.iter().for_each(|outbox| self.ledger.add_follower(&jid, outbox));
            let stored = self
                .commit(Change::Job { job, targets: minions.iter().map(|id| (id.clone(), state(id))).collect() })
                .await;
            self.ledger.drop_followers_if_over(&jid);
            // Otherwise another master of the cluster took this job id first.
            if stored.map_err(|problem| problem.context(format_args!("the job {jid} was not accepted")))? {
                return Ok(Published { jid, minions, missing, warnings });
            }
        }
    }
}
