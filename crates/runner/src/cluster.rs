//! `cluster.*`.

use natron_api::function;
use natron_data::{Dict, Result, bail, dict};
use natron_master::local::Client;
use natron_master::store::{Change, Fact, State};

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
        self.master.commit(&std::mem::take(&mut self.batch))
    }
}

/// Gives the cluster the sessions, grains, pillar, mine, jobs and results that this master had before it joined. Its
/// keys went when it started. Running it again does no harm.
#[function]
fn import(runner: &Runner) -> Result<Dict> {
    if !runner.config.opts.flag("cluster") {
        bail!("this master is in no cluster: set `cluster` in its configuration, and restart it");
    }
    let (store, mut sender) = (runner.store()?, Sender { master: runner.master()?, batch: Vec::new(), bytes: 0 });
    let (minions, jids) = (runner.accepted()?, store.jids()?);
    for id in &minions {
        for fact in [Fact::Session, Fact::Grains, Fact::Pillar, Fact::Mine] {
            store
                .fact(fact, id)?
                .into_iter()
                .try_for_each(|value| sender.push(Change::Fact { fact, id: id.clone(), value: Some(value) }))?;
        }
    }
    let mut results = 0;
    for jid in &jids {
        let Some(job) = store.job(jid)? else { continue };
        let states = store.states(jid)?;
        // Lost is the one state that takes a result and is never delivered or asked after.
        let targets =
            states.iter().map(|own| (own.id.clone(), if own.state == State::Done { State::Lost } else { own.state }));
        sender.push(Change::Job { job, targets: targets.collect() })?;
        for id in states.into_iter().map(|own| own.id) {
            if let Some(result) = store.result(jid, &id)? {
                sender.push(Change::Result { jid: jid.clone(), id, result })?;
                results += 1;
            }
        }
    }
    sender.flush()?;
    Ok(dict! { "minions" => minions.len(), "jobs" => jids.len(), "results" => results })
}
