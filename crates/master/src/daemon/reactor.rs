//! Answers events as the option `reactor` says. A worker renders each event's files and starts their jobs, in the order
//! that the events came. Runners and wheel functions then run beside one another.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use natron_data::msgpack::{Packed, View};
use natron_data::{Dict, LineMap, Result, Value, error, glob, packed, yaml};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{self, Receiver};
use tokio::task::spawn_local;

use super::Master;
use super::outbox::Outbox;
use crate::cannot;

/// Whom a reaction's runners are recorded as. Their own events get no reaction, which would never end.
const USER: &str = "Reactor";
/// How long one event's files may take to render.
const PATIENCE: Duration = Duration::from_secs(60);

/// Globs for tags, each with its files.
type Rules = Vec<(String, Vec<String>)>;

fn rules(opts: &Dict) -> Result<Rules> {
    let listed = match opts.get("reactor").unwrap_or_default() {
        Value::Str(path) => {
            yaml::load(&std::fs::read_to_string(&*path).map_err(cannot("read", Path::new(&*path)))?, &LineMap::NONE)?
        }
        listed => listed,
    };
    let malformed = || error!("the option `reactor` must list tags, each with its files").at(opts.span("reactor"));
    let entries = if listed.is_truthy() { listed.to_vec().ok_or_else(malformed)? } else { Vec::new() };
    let rule = |(tag, files): (Value, Value)| {
        (tag.to_string(), files.to_vec().unwrap_or_else(|| vec![files]).iter().map(Value::to_string).collect())
    };
    let entries = entries.iter().map(|entry| entry.as_dict().ok_or_else(malformed)).collect::<Result<Vec<_>>>()?;
    Ok(entries.into_iter().flat_map(Dict::items).map(rule).collect())
}

/// What a worker is to do about an event, if anything.
fn task(rules: &Rules, event: View<'_>) -> Option<Packed> {
    let (tag, data) = (event.text("event")?, event.field("data"));
    let files =
        Vec::from_iter(rules.iter().filter(|(pattern, _)| glob::matches(pattern, tag)).flat_map(|(_, files)| files));
    let is_due = !files.is_empty() && data.text("user") != Some(USER);
    is_due.then(|| packed! { "do" => "react", "tag" => tag, "data" => data, "files" => files })
}

impl Master {
    pub(super) fn start_reactor(&'static self) -> Result<()> {
        let rules = rules(&self.config.opts)?;
        if rules.is_empty() {
            return Ok(());
        }
        let count = |option, usual| {
            let given = self.config.opts.get(option).and_then(|count| count.as_int());
            given.map_or(usual, |count| count.clamp(1, 1_000_000) as usize)
        };
        let (events, backlog) = (Rc::new(Outbox::default()), count("reactor_worker_hwm", 10_000));
        let (queue, tasks) = mpsc::channel(backlog);
        self.bus.listen_as_reactor(&events);
        spawn_local(self.react(tasks, count("reactor_worker_threads", 10), backlog));
        spawn_local(async move {
            let mut events = events;
            loop {
                let Some(taken) = events.take().await else {
                    tracing::error!("the reactor fell behind, and has missed some events");
                    events = Rc::new(Outbox::default());
                    self.bus.listen_as_reactor(&events);
                    continue;
                };
                for task in taken.iter().filter_map(|event| task(&rules, event.view())) {
                    if queue.try_send(task).is_err() {
                        tracing::error!(
                            "an event gets no reaction, as `reactor_worker_hwm` others are waiting for theirs"
                        );
                    }
                }
            }
        });
        Ok(())
    }

    async fn react(&'static self, mut tasks: Receiver<Packed>, at_once: usize, backlog: usize) {
        let [turns, places] = [at_once, backlog].map(|count| &*Box::leak(Box::new(Semaphore::new(count))));
        while let Some(task) = tasks.recv().await {
            let calls = self.workers.run(&task, Some(PATIENCE)).await.unwrap_or_else(|problem| {
                tracing::error!("the reaction to {} failed: {problem}", task.view().text("tag").unwrap_or_default());
                Packed::default()
            });
            for call in calls.view().items() {
                let (place, (call, _)) = (places.acquire().await, self.call_task(call, USER, false));
                spawn_local(async move {
                    let _held = (place, turns.acquire().await);
                    let report = self
                        .workers
                        .run(&call, None)
                        .await
                        .unwrap_or_else(|problem| packed! { "error" => problem.to_string() });
                    if !report.view().field("success").is_truthy() {
                        let [name, reason] = [(&call, "fun"), (&report, "error")].map(|(of, key)| of.view().text(key));
                        tracing::error!(
                            "the reaction {} failed: {}",
                            name.unwrap_or_default(),
                            reason.unwrap_or("see its event")
                        );
                    }
                });
            }
        }
    }
}
