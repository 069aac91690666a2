//! Keeps the git remotes up to date, each at its own pace, so that one that hangs delays no other.

use std::sync::Arc;

use natron_data::{Result, fields};
use natron_git::Upstream;
use tokio::task::{spawn_blocking, spawn_local};

use super::Master;

impl Master {
    pub(super) fn follow_upstreams(&'static self) -> Result<()> {
        let opts = &self.config.opts;
        let files = Upstream::of_file_server(opts)?.into_iter().map(|own| (own, opts.flag("fileserver_events")));
        for (upstream, is_announced) in files.chain(Upstream::of_pillar(opts)?.into_iter().map(|own| (own, false))) {
            spawn_local(self.follow_upstream(Arc::new(upstream), is_announced));
        }
        Ok(())
    }

    async fn follow_upstream(&'static self, upstream: Arc<Upstream>, is_announced: bool) {
        loop {
            let own = upstream.clone();
            let fetched = spawn_blocking(move || own.fetch().inspect_err(|problem| tracing::error!("{problem}"))).await;
            if let (Ok(Ok(has_changed)), true) = (fetched, is_announced) {
                self.fire(
                    "salt/fileserver/gitfs/update",
                    || fields! { "changed" => has_changed, "backend" => "gitfs" },
                );
            }
            tokio::time::sleep(upstream.interval).await;
        }
    }
}
