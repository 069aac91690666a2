//! Asks what `natron explain` does, for one of the master's minions.

use std::sync::Arc;
use std::thread;

use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, error};
use natron_insight::{Configure, Mine, Minion};
use natron_master::store::Fact;
use natron_runner::Runner;

use crate::visit::Visit;

/// As for the commands: templates recurse up to their stated limits. Only the pages that are touched cost memory.
const STACK_SIZE: usize = 256 << 20;

/// An error in pillar may quote what no minion is told, so it is only for those who may compile pillar themselves.
pub(crate) fn caveats(visit: &Visit<'_>, all: &[String]) -> Vec<String> {
    match visit.may_reveal() || all.is_empty() {
        true => all.to_vec(),
        false => vec!["This may be incomplete, as not all of the trees could be compiled here.".to_owned()],
    }
}

/// `options` go over the master's.
pub(crate) fn explain<T: Send>(
    visit: &Visit<'_>,
    id: &str,
    options: &Dict,
    ask: impl FnOnce(Configure<'_>, &Minion) -> Result<T> + Send,
) -> Result<T> {
    let grains = visit.store.with_fact(Fact::Grains, id, |grains| grains.dict())?;
    let grains = grains.ok_or_else(|| error!("The master has no grains of this minion."))?;
    let opts = visit.config.opts.shallow_copy();
    opts.update(options);
    opts.insert("__read_only", true);
    let opts = Packed::from_value(&opts.into())?;
    let master = move || MasterConfig::from_opts(opts.view().dict());
    let own = master.clone();
    let mine: Mine = Arc::new(move |asker, query| Runner::new(own()?, "root").read_mine(asker, query));
    let minion = Minion::new(id, &grains)?.with_mine(Some(mine));
    thread::scope(|scope| {
        let work = || ask(&|| master()?.for_minion(id), &minion);
        let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
        let worker = worker.map_err(|cause| error!("cannot start a thread: {cause}"))?;
        worker.join().unwrap_or_else(|_| Err(error!("Natron stopped on a bug of its own")))
    })
}
