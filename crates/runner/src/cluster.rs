//! `cluster.*`.

use natron_api::function;
use natron_data::{Dict, Result, bail, dict};
use natron_ipc::Client;
use natron_master::store::{Change, Fact};

use crate::{Module, Runner};

pub(crate) const MODULE: Module =
    Module { name: "cluster", doc: "Work with a cluster of masters.", functions: &[IMPORT], states: &[] };

/// Sends changes in batches of a modest size.
struct Sender {
    master: Client,
    batch: Vec<Change>,
    bytes: usize,
}

impl Sender {
    fn push(&mut self, change: Change) -> Result<()> {
        let size = change.pack().bytes().len();
        if self.bytes + size > 1 << 20 {
            self.flush()?;
        }
        self.bytes += size;
        self.batch.push(change);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.bytes = 0;
        self.master.commit(self.batch.drain(..).map(|change| change.pack()))
    }
}

/// Gives the cluster the sessions, grains, pillar, mine, jobs and results that this master had before it joined, and
/// returns when it has them. A master does so by itself in the background. Running it again does no harm.
///
/// ```console
/// $ salt-run cluster.import
/// ```
#[function]
fn import(runner: &Runner) -> Result<Dict> {
    if !runner.config.opts.flag("cluster") {
        bail!("this master is in no cluster: set `cluster` in its configuration, and restart it");
    }
    let store = runner.store()?;
    let mut sender = Sender { master: runner.master()?, batch: Vec::new(), bytes: 0 };
    let minions = runner.accepted()?;
    let jids = store.jids()?;
    for id in &minions {
        for fact in Fact::OF_A_MINION {
            store
                .fact(fact, id)?
                .into_iter()
                .try_for_each(|value| sender.push(Change::Fact { fact, id: id.clone(), value: Some(value) }))?;
        }
    }
    let mut results = 0;
    for jid in &jids {
        for change in store.restate_job(jid)? {
            let change = change?;
            results += usize::from(matches!(change, Change::Result { .. }));
            sender.push(change)?;
        }
    }
    sender.flush()?;
    Ok(dict! { "minions" => minions.len(), "jobs" => jids.len(), "results" => results })
}
