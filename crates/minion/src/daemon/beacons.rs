//! Keeping the beacons' processes running, and holding their events until a master takes them.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, fields};
use natron_ipc::frame;
use tokio::sync::{Notify, watch};
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{Instant, sleep};

use super::Daemon;
use super::remote::{ConnectError, Remote};
use crate::beacons::{self, Event, Orders, Own};
use crate::task::Task;

/// What one beacon may have waiting for a master: so many events, of so many bytes, for so long.
const MOST_EVENTS: usize = 1000;
const MOST_BYTES: usize = 4 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// How many of one beacon's events go in a request.
const BATCH: usize = 50;

/// One beacon's events, oldest first.
type Queue = VecDeque<(Instant, Rc<Packed>)>;

#[derive(Default)]
pub(super) struct Beacons {
    pub changed: Notify,
    pub refreshes: Cell<u64>,
    /// By the master's label, and then the beacon's name. Masters that stand in for one another share an entry.
    waiting: RefCell<HashMap<String, HashMap<String, Queue>>>,
}

impl Daemon {
    pub(super) async fn run_beacons(self: Rc<Self>) {
        let mut processes: HashMap<String, (watch::Sender<Orders>, JoinHandle<()>)> = HashMap::new();
        loop {
            match self.beacon_orders() {
                Ok(wanted) => {
                    for (_, (_, task)) in processes.extract_if(|key, _| !wanted.contains_key(key)) {
                        task.abort();
                    }
                    for (key, orders) in wanted {
                        if let Some((sender, _)) = processes.get(&key) {
                            sender.send_replace(orders);
                        } else {
                            let (sender, receiver) = watch::channel(orders);
                            processes.insert(key, (sender, spawn_local(self.clone().keep_watching(receiver))));
                        }
                    }
                }
                Err(problem) => tracing::error!("The beacons are left as they were: {problem}"),
            }
            self.beacons.changed.notified().await;
        }
    }

    fn beacon_orders(&self) -> Result<HashMap<String, Orders>> {
        let known = self.known.borrow();
        let orders = |(key, beacons): (String, Dict)| {
            let beacons = Packed::from_value(&beacons.into())?;
            Ok((key, Orders { beacons, known: known.to_packed(), refreshes: self.beacons.refreshes.get() }))
        };
        let (of_pillar, own) = (known.pillar().field("beacons").dict(), Own::of(&self.config).live()?);
        beacons::by_process(&self.config.opts, of_pillar, &own).into_iter().map(orders).collect()
    }

    async fn keep_watching(self: Rc<Self>, mut orders: watch::Receiver<Orders>) {
        let mut pause = Duration::from_secs(1);
        loop {
            let began = Instant::now();
            if let Err(problem) = self.watch_in_child(&mut orders).await {
                tracing::error!("{problem}");
            }
            if began.elapsed() > Duration::from_secs(60) {
                pause = Duration::from_secs(1);
            }
            let names =
                orders.borrow().beacons.view().dict().keys().iter().map(ToString::to_string).collect::<Vec<_>>();
            tracing::error!("The process of the beacons {} has ended, and starts again in {pause:?}", names.join(", "));
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(60));
        }
    }

    async fn watch_in_child(&self, orders: &mut watch::Receiver<Orders>) -> Result<()> {
        let task = Task::Beacons { masters: self.known_masters(None) };
        let mut child = self.fork_server.spawn(self.assignment(task), false).await?;
        let (mut reader, mut writer) = child.stream.split();
        let give_orders = async {
            loop {
                let latest = orders.borrow_and_update().clone();
                let is_sent = frame::send(&mut writer, &latest).await.is_ok();
                drop(latest);
                if !is_sent || orders.changed().await.is_err() {
                    break;
                }
            }
        };
        let take_events = async {
            while let Ok(events) = frame::receive::<Vec<Event>>(&mut reader, usize::MAX).await {
                self.bus.fire_beacons(&events);
                self.hold_events(events);
            }
        };
        tokio::select! { () = give_orders => {}, () = take_events => {} }
        Ok(())
    }

    fn queue_of<'a>(&self, remote: &'a Remote) -> &'a str {
        if self.link.failover { "" } else { &remote.label }
    }

    pub(super) fn hold_events(&self, events: Vec<Event>) {
        let mut waiting = self.beacons.waiting.borrow_mut();
        let masters = if self.link.failover { 1 } else { self.remotes.len() };
        for Event { beacon, fields } in events {
            let fields = Rc::new(fields);
            for remote in self.remotes.iter().take(masters) {
                let queues = waiting.entry(self.queue_of(remote).to_owned()).or_default();
                let queue = queues.entry(beacon.clone()).or_default();
                queue.push_back((Instant::now(), fields.clone()));
                while queue.len() > MOST_EVENTS
                    || queue.iter().map(|own| own.1.bytes().len()).sum::<usize>() > MOST_BYTES
                {
                    queue.pop_front();
                }
            }
        }
        self.wake_masters();
    }

    /// Sends some of each beacon's events, so that a flood holds up neither another beacon nor a job's result.
    pub(super) async fn send_beacon_events(&self, remote: &Remote) -> Result<(), ConnectError> {
        let key = self.queue_of(remote);
        let names =
            Vec::from_iter(self.beacons.waiting.borrow().get(key).into_iter().flat_map(|own| own.keys().cloned()));
        for name in names {
            let edit = |change: &mut dyn FnMut(&mut Queue)| {
                if let Some(queue) = self.beacons.waiting.borrow_mut().get_mut(key).and_then(|own| own.get_mut(&name)) {
                    change(queue);
                }
            };
            let mut batch = Vec::new();
            edit(&mut |queue| {
                queue.retain(|(time, _)| time.elapsed() < LONGEST_WAIT);
                batch.extend(queue.iter().take(BATCH).map(|(_, event)| event.clone()));
            });
            if batch.is_empty() {
                continue;
            }
            let events: Vec<_> = batch.iter().map(|event| event.view()).collect();
            remote.request(self, "_minion_event", fields! { "events" => events, "pretag" => None::<&str> }).await?;
            edit(&mut |queue| {
                queue.retain(|(_, event)| !batch.iter().any(|sent| Rc::ptr_eq(sent, event)));
                if !queue.is_empty() {
                    remote.wake.notify_one();
                }
            });
        }
        Ok(())
    }
}
