//! Keeps each engine running, in a child of its own.

use std::rc::Rc;
use std::time::{Duration, Instant};

use natron_config::Engine;

use super::Daemon;
use crate::task::Task;

impl Daemon {
    pub(super) fn start_engines(self: &Rc<Self>) {
        for (index, Engine { name, module, arguments }) in Engine::all(&self.config.opts).into_iter().enumerate() {
            if module == "reactor" {
                self.start_reactor(&arguments);
            } else {
                tokio::task::spawn_local(self.clone().keep_engine_running(index, name));
            }
        }
    }

    async fn keep_engine_running(self: Rc<Self>, index: usize, name: String) {
        let mut pause = Duration::ZERO;
        loop {
            let (began, known) = (Instant::now(), self.known.borrow().to_packed());
            let outcome = self.ask_child::<()>(Task::Engine { index, known, masters: self.known_masters(None) }).await;
            pause = Engine::next_pause(pause, began.elapsed());
            let reason = outcome.map_or_else(|problem| problem.to_string(), |()| "it returned".to_owned());
            tracing::error!("The engine `{name}` has ended, and starts again in {pause:?}: {reason}");
            tokio::time::sleep(pause).await;
        }
    }
}
