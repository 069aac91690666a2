//! Keeps the git remotes up to date, each at its own pace, so that one that hangs delays no other.

use std::sync::Arc;

use natron_data::{Dict, Result, fields};
use natron_git::Upstream;
use tokio::task::{spawn_blocking, spawn_local};

use super::bus::Bus;

pub(super) fn follow_all(opts: &Dict, bus: &'static Bus) -> Result<()> {
    for upstream in Upstream::of_file_server(opts)? {
        spawn_local(follow(Arc::new(upstream), opts.flag("fileserver_events").then_some(bus)));
    }
    for upstream in Upstream::of_pillar(opts)? {
        spawn_local(follow(Arc::new(upstream), None));
    }
    Ok(())
}

/// With a `bus`, each fetch fires an event.
async fn follow(upstream: Arc<Upstream>, bus: Option<&Bus>) {
    loop {
        let shared = upstream.clone();
        let fetched = spawn_blocking(move || shared.fetch().inspect_err(|problem| tracing::error!("{problem}"))).await;
        if let (Ok(Ok(has_changed)), Some(bus)) = (fetched, bus) {
            bus.fire("salt/fileserver/gitfs/update", || fields! { "changed" => has_changed, "backend" => "gitfs" });
        }
        tokio::time::sleep(upstream.interval).await;
    }
}
