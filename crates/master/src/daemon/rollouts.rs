//! Keeps a driver running, in a worker, for each rollout that has work left. In a cluster the leader does.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use natron_data::Result;
use natron_data::msgpack::Packed;
use natron_ipc::worker::Task;
use tokio::sync::Notify;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{sleep, timeout};

use super::workers::Workers;
use crate::store::{Fact, Reader};

const TICK: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Rollouts {
    open: RefCell<BTreeSet<String>>,
    changed: Notify,
}

impl Rollouts {
    pub fn reopen(&self, store: &Reader) -> Result<()> {
        for id in store.ids_with(Fact::Rollout)? {
            let rollout = store.fact(Fact::Rollout, &id)?;
            self.follow(id, rollout.as_ref());
        }
        Ok(())
    }

    /// Follows a rollout that has been stored.
    pub fn follow(&self, id: String, rollout: Option<&Packed>) {
        match rollout.is_some_and(|own| !own.view().field("is_settled").is_truthy()) {
            true => self.open.borrow_mut().insert(id),
            false => self.open.borrow_mut().remove(&id),
        };
        self.changed.notify_one();
    }

    pub fn open_count(&self) -> usize {
        self.open.borrow().len()
    }

    pub async fn drive(&self, workers: &'static Workers, is_leader: impl Fn() -> bool + Copy + 'static) {
        let mut drivers = HashMap::<String, JoinHandle<()>>::new();
        loop {
            drivers.retain(|_, driver| !driver.is_finished());
            for id in self.open.borrow().iter().filter(|_| is_leader()) {
                drivers.entry(id.clone()).or_insert_with(|| spawn_local(drive_one(id.clone(), workers, is_leader)));
            }
            let wait = if self.open_count() == 0 { Duration::MAX } else { TICK };
            _ = timeout(wait, self.changed.notified()).await;
        }
    }
}

async fn drive_one(id: String, workers: &Workers, is_leader: impl Fn() -> bool) {
    let deposed = async {
        while is_leader() {
            sleep(TICK).await;
        }
        natron_data::error!("another master takes it over")
    };
    if let Err(problem) = workers.run_until(&Task::Rollout { id: id.clone() }, deposed).await {
        tracing::warn!("The rollout {id} was interrupted, and goes on from where it stands: {problem}");
        sleep(2 * TICK).await;
    }
}
