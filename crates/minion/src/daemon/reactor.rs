//! The engine `reactor`: a child renders each event's files, and their `caller` actions then run as jobs, one at a time.

use std::rc::Rc;
use std::time::Duration;

use natron_config::Reactors;
use natron_data::{Value, error};
use natron_ipc::Event;
use natron_ipc::master::Message;
use tokio::sync::mpsc::{self, Receiver};
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::Daemon;
use crate::job::MinionJob;
use crate::task::Task;

/// How long one event's files may take to render.
const RENDER_TIMEOUT: Duration = Duration::from_secs(60);

impl Daemon {
    pub(super) fn start_reactor(self: &Rc<Self>, arguments: &Value) {
        let opts = &self.config.opts;
        let rules = match Reactors::read(opts) {
            Ok(rules) => rules,
            Err(problem) => return tracing::error!("{}", problem.context("the reactor does not run")),
        };
        let backlog =
            arguments.as_dict().and_then(|own| own.get("worker_hwm")).or_else(|| opts.get("reactor_worker_hwm"));
        let backlog = backlog.and_then(|count| count.as_int()).map_or(10_000, |count| count.clamp(1, 1_000_000));
        let (queue, receiver) = mpsc::channel(backlog as usize);
        spawn_local(self.clone().react(receiver));
        let (daemon, mut events) = (self.clone(), self.bus.listen());
        spawn_local(async move {
            loop {
                let Some(messages) = events.take().await else {
                    tracing::error!("The reactor fell behind, and has missed some events");
                    events = daemon.bus.listen();
                    continue;
                };
                for message in messages {
                    let Message::Event(event) = &*message else { continue };
                    let files = rules.files_for(&event.tag, event.data.view());
                    if !files.is_empty() && queue.try_send((event.clone(), files)).is_err() {
                        tracing::error!(
                            "An event gets no reaction, as `reactor_worker_hwm` others are waiting for theirs"
                        );
                    }
                }
            }
        });
    }

    async fn react(self: Rc<Self>, mut queue: Receiver<(Event, Vec<String>)>) {
        while let Some((event, files)) = queue.recv().await {
            let (tag, known) = (event.tag.clone(), self.known.borrow().to_packed());
            let task = Task::React { event, files, known, masters: self.known_masters(None) };
            let rendered = timeout(RENDER_TIMEOUT, self.ask_child::<Vec<MinionJob>>(task)).await;
            match rendered.unwrap_or_else(|_| Err(error!("its files took more than {RENDER_TIMEOUT:?} to render"))) {
                Ok(jobs) => {
                    for job in jobs {
                        self.run_to_end(job).await;
                    }
                }
                Err(problem) => tracing::error!("The reaction to {tag:?} failed: {problem}"),
            }
        }
    }
}
