//! Having children give the spooled results to their returners, until each has taken them all.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use natron_data::error;
use tokio::sync::Notify;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::Daemon;
use crate::spool::Spool;
use crate::task::Task;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A child that takes longer is ended, and the next goes on from where it was.
const LONGEST_TURN: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Returners {
    /// A job may have left a result.
    pub stirred: Notify,
    /// The returners that are being served, each with the way to end its pause.
    busy: RefCell<HashMap<String, Rc<Notify>>>,
}

impl Daemon {
    pub(super) async fn serve_returners(self: Rc<Self>) {
        loop {
            for name in Spool::of(&self.config).returners() {
                let mut busy = self.returners.busy.borrow_mut();
                if let Some(more) = busy.get(&name) {
                    more.notify_one();
                } else {
                    let more = Rc::new(Notify::new());
                    busy.insert(name.clone(), more.clone());
                    spawn_local(self.clone().serve_returner(name, more));
                }
            }
            self.returners.stirred.notified().await;
        }
    }

    async fn serve_returner(self: Rc<Self>, name: String, more: Rc<Notify>) {
        let (mut pause, mut complaint) = (Duration::from_secs(1), String::new());
        while Spool::of(&self.config).has_results(&name) {
            let known = self.known.borrow().to_packed();
            let task = Task::Return { returner: name.clone(), known, masters: self.known_masters(None) };
            let outcome = timeout(LONGEST_TURN, self.ask_child::<()>(task)).await;
            let Err(problem) = outcome.unwrap_or_else(|_| Err(error!("it did not finish in time"))) else { continue };
            if problem.to_string() != complaint {
                complaint = problem.to_string();
                tracing::error!("The returner `{name}` failed, so its results wait: {complaint}");
            }
            sleep(Duration::from_secs(1)).await;
            _ = timeout(pause - Duration::from_secs(1), more.notified()).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
        self.returners.busy.borrow_mut().remove(&name);
    }
}
