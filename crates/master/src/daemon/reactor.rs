//! Answers events as the option `reactor` says. A worker renders each event's files and starts their jobs, in the order
//! that the events came. Runners and wheel functions then run beside one another.

use std::rc::Rc;
use std::time::Duration;

use natron_config::Reactors;
use natron_data::{Dict, Result};
use natron_ipc::Event;
use natron_ipc::master::Message;
use natron_ipc::worker::{Outcome, Task};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::spawn_local;

use super::bus::Bus;
use super::calls::Calls;
use super::outbox::Outbox;
use super::workers::Workers;
use crate::clock::Rising;

/// How long one event's files may take to render.
const RENDER_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) fn start(opts: &Dict, bus: &'static Bus, workers: &'static Workers, clock: &'static Rising) -> Result<()> {
    let rules = Reactors::read(opts)?;
    if rules.is_empty() {
        return Ok(());
    }
    let count = |option, default| {
        let given = opts.get(option).and_then(|count| count.as_int());
        given.map_or(default, |count| count.clamp(1, 1_000_000) as usize)
    };
    let backlog = count("reactor_worker_hwm", 10_000);
    let calls = Box::leak(Box::new(Calls::new(workers, clock, count("reactor_worker_threads", 10), backlog)));
    let (sender, receiver) = mpsc::channel(backlog);
    spawn_local(queue_events(bus, bus.listen_as_reactor(), rules, sender));
    spawn_local(react(receiver, workers, calls));
    Ok(())
}

async fn queue_events(bus: &Bus, mut events: Rc<Outbox>, rules: Reactors, queue: Sender<(Event, Vec<String>)>) {
    loop {
        let Some(messages) = events.take().await else {
            tracing::error!("the reactor fell behind, and has missed some events");
            events = bus.listen_as_reactor();
            continue;
        };
        for message in messages {
            let Message::Event(event) = &*message else { continue };
            let files = rules.files_for(&event.tag, event.data.view());
            if !files.is_empty() && queue.try_send((event.clone(), files)).is_err() {
                tracing::error!("an event gets no reaction, as `reactor_worker_hwm` others are waiting for theirs");
            }
        }
    }
}

async fn react(mut queue: Receiver<(Event, Vec<String>)>, workers: &Workers, calls: &'static Calls) {
    while let Some((event, files)) = queue.recv().await {
        let tag = event.tag.clone();
        tracing::debug!("Reacting to {tag:?} with {}", files.join(", "));
        match workers.run(&Task::React { event, files }, Some(RENDER_TIMEOUT)).await {
            Ok(Outcome::Calls(wanted)) => {
                for call in wanted {
                    calls.react(call, Reactors::USER).await;
                }
            }
            Ok(_) => tracing::error!("the reaction to {tag} failed: its worker gave the wrong kind of answer"),
            Err(problem) => tracing::error!("the reaction to {tag} failed: {problem}"),
        }
    }
}
