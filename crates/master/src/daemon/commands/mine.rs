//! The mine: values that each minion offers to the others.

use natron_data::Result;
use natron_data::msgpack::Packed;

use super::Request;
use crate::daemon::Master;
use crate::daemon::pools::Lane;
use crate::mine;
use crate::store::Fact;

impl Master {
    pub(super) async fn change_mine(&'static self, command: &str, request: &Request<'_>) -> Result<Packed> {
        let Request { minion, load, .. } = *request;
        if !self.config.opts.flag("minion_data_cache") && !self.config.opts.flag("enforce_mine_cache") {
            return Ok(Packed::of(true));
        }
        let _turn = minion.mine.lock().await;
        let stored = self.store.fact(Fact::Mine, &minion.id)?.unwrap_or_default();
        let changed = mine::changed(&stored, command, load)?;
        if changed != stored {
            self.remember(minion, Fact::Mine, changed).await?;
        }
        Ok(Packed::of(true))
    }

    pub(super) async fn read_mine(&self, request: &Request<'_>) -> Result<Packed> {
        let ids = self.registry.ids();
        let query = request.load.to_packed();
        let id = request.minion.id.to_string();
        self.pools
            .with_context(Lane::Minions, move |context| {
                context.store.at_once(|| mine::get(&context.config, &context.store, &ids, query.view(), Some(&id)))
            })
            .await
    }
}
