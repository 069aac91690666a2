//! What a minion that has proved who it is may ask. Nothing here takes an id from the request's fields.

mod events;
mod files;
mod mine;
mod peer;
mod pillar;
mod push;
mod returns;
mod syndic;

pub use events::may_fire;
use natron_data::msgpack::{Packed, View};
use natron_data::{Result, fields, packed};
use natron_ipc::worker::Task;
use natron_wire::{Signing, Wrapping};

use super::Master;
use super::pools::Lane;
use super::registry::Minion;
use crate::pki::Status;

/// A request from a minion that has proved who it is.
pub(super) struct Request<'a> {
    pub minion: &'a Minion,
    pub load: View<'a>,
    pub nonce: &'a str,
    /// Whether it has been acted on before, and so must change nothing.
    pub is_repeat: bool,
    pub wrapping: Wrapping,
    pub signing: Signing,
}

/// Whether acting on a command twice could differ from acting on it once. The store tells a repeated result itself.
pub(super) fn changes_something(command: &str) -> bool {
    let is_mine = matches!(command, "_mine" | "_mine_delete" | "_mine_flush");
    let is_peer = matches!(command, "minion_pub" | "minion_publish" | "minion_runner");
    is_mine || is_peer || matches!(command, "_pillar" | "_own_pillar" | "_minion_event" | "_file_recv" | "revoke_auth")
}

impl Master {
    pub(super) async fn run_command(&'static self, command: &str, request: &Request<'_>) -> Result<Packed> {
        if let Some(read) = files::command(command) {
            let load = request.load.to_packed();
            return self.pools.with_context(Lane::Minions, move |context| read(context, load.view())).await;
        }
        match command {
            "_return" => self.take_result(request).await,
            "_syndic_return" => self.take_syndic_results(request).await,
            "_job_state" => self.take_job_state(request).await,
            "_sync" => Ok(self.take_sync(request)),
            "_pillar" | "_own_pillar" => self.pillar_for(request, command == "_pillar").await,
            "_minion_event" => Ok(self.take_syndic_events(request).await?.unwrap_or_else(|| self.take_events(request))),
            "_mine" | "_mine_delete" | "_mine_flush" => self.change_mine(command, request).await,
            "_mine_get" => self.read_mine(request).await,
            "_file_recv" => self.take_file(request).await,
            "minion_pub" | "minion_publish" => self.publish_for_peer(request, command == "minion_publish").await,
            "pub_ret" => self.results_for_peer(request).await,
            "minion_runner" => self.run_for_peer(request).await,
            "revoke_auth" => self.revoke(request).await,
            "_master_tops" | "_ext_nodes" if !self.config.opts.flag("master_tops") => Ok(packed! {}),
            "_master_tops" | "_ext_nodes" => {
                self.workers.compile_pillar(&Task::Tops { id: request.minion.id.to_string() }).await
            }
            // The master keeps no resources.
            "_register_resources" => Ok(Packed::of(!request.load.field("resources").is_truthy())),
            _ => {
                tracing::warn!(
                    "{} asked for `{:.40}`, which this master does not offer",
                    request.minion.id,
                    command.escape_debug().to_string()
                );
                Ok(packed! {})
            }
        }
    }

    async fn revoke(&'static self, request: &Request<'_>) -> Result<Packed> {
        let id = &request.minion.id;
        let is_allowed = self.config.opts.flag("allow_minion_key_revoke");
        if is_allowed {
            self.directory.remove(Status::Accepted, id)?;
            self.read_keys(id)?;
            self.key_watch.note_unsynced(id);
            self.sync_keys().await?;
            self.bus.fire("salt/key", || fields! { "result" => true, "act" => "delete", "id" => id });
        }
        Ok(Packed::of(is_allowed))
    }
}
