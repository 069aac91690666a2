//! Keeps each engine running, in a worker of its own.

use std::time::{Duration, Instant};

use natron_config::Engine;
use natron_data::Dict;
use natron_ipc::worker::Task;

use super::workers::Workers;

pub(super) fn start(opts: &Dict, workers: &'static Workers) {
    // Salt's reactor is an engine, and this master's runs already.
    for (index, engine) in Engine::all(opts).into_iter().enumerate().filter(|(_, own)| own.module != "reactor") {
        tokio::task::spawn_local(keep_running(index, engine.name, workers));
    }
}

async fn keep_running(index: usize, name: String, workers: &Workers) {
    let mut pause = Duration::ZERO;
    loop {
        let began = Instant::now();
        let outcome = workers.run(&Task::Engine { index }, None).await;
        pause = Engine::next_pause(pause, began.elapsed());
        let reason = outcome.map_or_else(|problem| problem.to_string(), |_| "it returned".to_owned());
        tracing::error!("The engine `{name}` has ended, and starts again in {pause:?}: {reason}");
        tokio::time::sleep(pause).await;
    }
}
