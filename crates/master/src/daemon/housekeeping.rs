//! What the master does as time passes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use natron_data::fields;

use super::Master;
use crate::clock;

const TICK: Duration = Duration::from_secs(2);

/// Without `job_cache`, a finished job is kept only for those who may still be following it.
const BRIEFLY: Duration = Duration::from_secs(60);

impl Master {
    pub(super) async fn run_housekeeping(&'static self) {
        let seconds = self.config.opts.get("loop_interval").and_then(|seconds| seconds.as_float());
        let interval = Duration::from_secs_f64(seconds.unwrap_or(60.0).clamp(1.0, 3600.0));
        let keep = if self.config.opts.flag("job_cache") { self.config.keep_jobs } else { BRIEFLY };
        let (mut last_round, mut present, mut requests) = (Instant::now(), BTreeSet::new(), [0; 2]);
        loop {
            if !keep.is_zero() {
                self.commits.expire(clock::now() - clock::micros(keep));
            }
            tokio::time::sleep(TICK).await;
            self.workers.dismiss_idle();
            _ = self.sync_keys().await.inspect_err(|problem| tracing::error!("{problem}"));
            requests = [requests[1], self.counters.requests.get()];
            if requests[0] != requests[1] {
                natron_host::release_memory();
            }
            if last_round.elapsed() >= interval {
                last_round = Instant::now();
                self.scan_keys_if_changed();
                self.auth.tokens.remove_expired();
                if self.config.opts.flag("presence_events") {
                    present = self.tell_presence(&present);
                }
            }
        }
    }

    fn tell_presence(&self, before: &BTreeSet<String>) -> BTreeSet<String> {
        let now: BTreeSet<_> = self.connected().into_keys().collect();
        if now != *before {
            let [new, lost] = [now.difference(before), before.difference(&now)].map(Vec::from_iter);
            self.bus.tell("salt/presence/change", true, || fields! { "new" => new, "lost" => lost });
        }
        self.bus.tell("salt/presence/present", true, || fields! { "present" => Vec::from_iter(&now) });
        now
    }
}
