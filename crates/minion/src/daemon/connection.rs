//! Staying connected to a master: hearing its jobs, and telling it what became of them.

use std::convert::Infallible;
use std::rc::Rc;

use natron_data::msgpack::{Map, Packed, View};
use natron_data::{error, fields};
use natron_wire::Transport;
use natron_wire::zmtp::{Connection, Role};
use tokio::time::{Instant, sleep, sleep_until};

use super::backoff::Backoff;
use super::remote::{ConnectError, Remote};
use super::{Daemon, Stopped};
use crate::channel::{PROBE, Receipt, event};
use crate::job::MinionJob;

type Ended = Result<Infallible, ConnectError>;

impl Daemon {
    /// Keeps to one master of a group at a time, and moves to the next when it fails.
    pub(super) async fn stay_connected(
        &self,
        mut group: Vec<Rc<Remote>>,
        serve: impl AsyncFn(&Rc<Remote>) -> Ended,
    ) -> Stopped {
        let mut backoff = Backoff::new(&self.link);
        let preferred = group[0].clone();
        loop {
            let remote = group[0].clone();
            let ended = tokio::select! {
                Err(failure) = serve(&remote) => Some(failure),
                () = self.await_return(&preferred, &remote) => None,
            };
            if remote.is_connected.get() {
                backoff = Backoff::new(&self.link);
                self.tell_of_master("__master_disconnected", &remote);
            }
            remote.disconnect();
            // Another master may take the results that were for this one.
            self.wake_masters();
            self.outbox.secure_all();
            let wait = match ended {
                None => {
                    group.sort_by_key(|other| !Rc::ptr_eq(other, &preferred));
                    continue;
                }
                Some(ConnectError::Stop(Stopped::Rejected(problem))) if group.len() > 1 => {
                    tracing::error!("{problem}");
                    group.remove(0);
                    continue;
                }
                Some(ConnectError::Stop(stopped)) => return stopped,
                Some(ConnectError::Pending) => backoff.after_pending(&remote.label, group.len()),
                Some(ConnectError::Transient(problem)) => backoff.after_failure(&remote.label, &problem, group.len()),
            };
            group.rotate_left(1);
            sleep(wait).await;
        }
    }

    fn tell_of_master(&self, tag: &str, remote: &Remote) {
        self.bus.fire(tag, || fields! { "master" => remote.name.host });
    }

    /// Under `master_failback`, ends when the first master answers again while another is in use.
    async fn await_return(&self, preferred: &Remote, current: &Remote) {
        let Some(interval) = self.link.failback.filter(|_| !std::ptr::eq(preferred, current)) else {
            return std::future::pending().await;
        };
        loop {
            sleep(interval).await;
            if preferred.locate(self).await.is_ok() && preferred.request(self, PROBE, Map::default()).await.is_ok() {
                return;
            }
        }
    }

    pub(super) async fn renew_access(&self, remote: &Remote) -> Result<(), ConnectError> {
        remote.locate(self).await?;
        // A Natron master keeps its sessions over a restart, and this signs in only if it has not. A stock one has a
        // new publish key, or may have been replaced by one that would publish nothing to a stranger.
        match remote.access() {
            Some(held) if held.credentials.extended => drop(remote.request(self, PROBE, Map::default()).await?),
            held => drop(remote.sign_in(self, held.as_ref()).await?),
        }
        Ok(())
    }

    pub(super) async fn subscribe(&self, remote: &Remote) -> Result<Connection, ConnectError> {
        let access = remote.sign_in(self, None).await?;
        let mut publishes =
            remote.connect(self, access.publish_port, Role::Subscriber { identity: &self.config.id }).await?;
        if crate::access::transport(&self.link) == Transport::Tcp {
            publishes.send(&[], access.credentials.subscription(&access.me).bytes()).await?;
        }
        remote.is_connected.set(true);
        Ok(publishes)
    }

    pub(super) async fn serve_master(self: &Rc<Self>, remote: &Rc<Remote>) -> Ended {
        self.renew_access(remote).await?;
        self.refresh_if_needed(remote).await;
        let publishes = self.subscribe(remote).await?;
        self.tell_of_master("__master_connected", remote);
        let start = |load: View<'_>, is_dated| match MinionJob::published(load, &remote.label, is_dated) {
            Some(job) => self.start(job, Some(remote.clone())),
            None => tracing::warn!("Ignoring a message from {}, which is not a job", remote.label),
        };
        tracing::info!("Minion is ready to receive requests from {}", remote.label);
        tokio::select! {
            ended = self.listen(remote, publishes, start) => ended,
            ended = self.send_to_master(remote) => ended,
        }
    }

    async fn refresh_if_needed(&self, remote: &Remote) {
        if remote.needs_refresh.get() {
            self.refresh(Some(remote)).await;
            remote.needs_refresh.set(false);
        }
    }

    /// Without its pillar a minion lacks part of its schedule, and nothing else would ask for it again.
    pub(super) async fn retry_pillar(&self) {
        while !self.known.borrow().pillar().is_map() {
            sleep(self.link.alive_timeout).await;
            if !self.known.borrow().pillar().is_map() && self.remotes.iter().any(|remote| remote.is_connected.get()) {
                self.refresh(None).await;
            }
        }
    }

    /// `take` is given each job, and whether the master is Natron.
    pub(super) async fn listen(
        &self,
        remote: &Remote,
        mut publishes: Connection,
        take: impl Fn(View<'_>, bool),
    ) -> Ended {
        // A stock master counts its publishes from 1 under each key, so one that goes back is a replay.
        let mut latest = None;
        loop {
            let message = publishes.receive().await?.body;
            let mut access = remote.sign_in(self, None).await?;
            let mut opened = access.credentials.open_publish(self.link.sign_pub_messages, &message);
            if matches!(opened, Ok(None)) {
                access = remote.sign_in(self, Some(&access)).await?;
                opened = access.credentials.open_publish(self.link.sign_pub_messages, &message);
            }
            let load = match opened
                .and_then(|load| load.ok_or_else(|| error!("a publish is under a key that it no longer gives")))
            {
                Ok(load) => load,
                Err(problem) => {
                    tracing::warn!("Ignoring a message from {}: {problem}", remote.label);
                    continue;
                }
            };
            let credentials = &access.credentials;
            if let Some(serial) = load.view().field("serial").as_int().filter(|_| !credentials.extended) {
                if latest.as_ref().is_some_and(|(key, last)| *key == credentials.publish && serial <= *last) {
                    continue;
                }
                latest = Some((credentials.publish.clone(), serial));
            }
            take(load.view(), credentials.extended);
        }
    }

    async fn send_to_master(self: &Rc<Self>, remote: &Remote) -> Ended {
        self.adopt_records();
        self.outbox.hurry();
        self.deliver(remote).await?;
        if remote.is_natron() {
            remote.request(self, "_sync", fields! { "running" => self.unfinished_jids() }).await?;
        }
        if !remote.has_heard_start.get() {
            self.announce(remote).await?;
        }
        self.start_up();
        let interval = Some(self.link.ping_interval).filter(|interval| !interval.is_zero());
        let mut ping = interval.and_then(|interval| Instant::now().checked_add(interval));
        loop {
            for state in remote.job_states.take() {
                remote.request(self, "_job_state", state).await?;
            }
            self.deliver(remote).await?;
            self.send_beacon_events(remote).await?;
            self.refresh_if_needed(remote).await;
            if ping.is_some_and(|due| due <= Instant::now()) {
                remote.request(self, "_minion_event", event("minion_ping", "ping")).await?;
                ping = interval.and_then(|interval| Instant::now().checked_add(interval));
            }
            match ping.into_iter().chain(self.outbox.next_retry()).min() {
                Some(due) => tokio::select! { () = remote.wake.notified() => {}, () = sleep_until(due) => {} },
                None => remote.wake.notified().await,
            }
        }
    }

    async fn announce(&self, remote: &Remote) -> Result<(), ConnectError> {
        let id = &self.config.id;
        let opts = &self.config.opts;
        let sentence = format!("Minion {id} started at {}", jiff::Zoned::now().strftime("%a %b %e %H:%M:%S %Y"));
        let wanted = opts.get("start_event_grains").and_then(|names| names.to_vec()).filter(|names| !names.is_empty());
        let known = self.known.borrow().clone();
        let grains = wanted.map(|names| {
            names
                .iter()
                .filter_map(|name| Some((name.as_str()?, known.grains().get(name.as_str()?)?)))
                .collect::<Map>()
                .finish()
        });
        let legacy = opts.flag("enable_legacy_startup_events").then(|| "minion_start".to_owned());
        for tag in legacy.into_iter().chain([format!("salt/minion/{id}/start")]) {
            remote.request(self, "_minion_event", event(&tag, &sentence).with_some("grains", grains.as_ref())).await?;
        }
        remote.has_heard_start.set(true);
        Ok(())
    }

    /// Sends each waiting result that this master may take.
    async fn deliver(&self, remote: &Remote) -> Result<(), ConnectError> {
        while let Some(delivery) = self.outbox.take(remote, &|origin| self.may_stand_in(remote, origin)) {
            let receipt = match delivery.result() {
                Some(result) => self.send_result(remote, result).await?,
                None => Receipt::Stored,
            };
            delivery.settle(remote, receipt);
        }
        Ok(())
    }

    async fn send_result(&self, remote: &Remote, result: Packed) -> Result<Receipt, ConnectError> {
        let is_large = result.bytes().len() > 32 << 10;
        let fields = Map::without(result.view(), &[]);
        drop(result);
        let reply = remote.request(self, "_return", fields).await;
        if is_large {
            natron_host::release_memory();
        }
        Ok(Receipt::of(reply?.view()))
    }

    /// Whether a master may be offered the result of a job that another published. Natron's masters refuse what is not
    /// their cluster's. A stock one takes anything, so it is offered only what has nowhere else to go.
    fn may_stand_in(&self, remote: &Remote, origin: &str) -> bool {
        match self.remotes.iter().find(|other| other.label == origin) {
            Some(origin) => !origin.is_connected.get() && (self.link.failover || remote.is_natron()),
            None => true,
        }
    }

    pub(super) fn wake_masters(&self) {
        for remote in &self.remotes {
            remote.wake.notify_one();
        }
    }
}
