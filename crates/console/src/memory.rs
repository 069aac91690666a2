//! What the console remembers from one request to the next. All but the drafts can be read again from the master.

use std::sync::{Arc, OnceLock};

use natron_config::MasterConfig;
use natron_data::Result;
use natron_data::msgpack::View;
use natron_master::store::{Fact, Reader, Trouble};

use crate::catalog::Catalog;
use crate::drafts::Drafts;
use crate::folds::Folds;
use crate::memo::{Facts, Memo};

/// A minion's last highstate.
pub(crate) struct Highstate {
    pub time: i64,
    pub jid: Option<String>,
    pub failed: usize,
    pub changed: usize,
}

impl Highstate {
    pub fn unpack(fact: View<'_>) -> Self {
        let number = |key| fact.field(key).as_int().unwrap_or(0);
        let jid = fact.text("jid").map(str::to_owned);
        Self { time: number("time"), jid, failed: number("failed") as usize, changed: number("changed") as usize }
    }
}

/// The minions that a target means, sorted.
pub(crate) struct Matched {
    pub minions: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Memory {
    pub catalog: Catalog,
    pub folds: Folds,
    pub drafts: Drafts,
    pub accepted: Memo<Vec<String>>,
    pub matched: Memo<Matched>,
    /// One grain of each minion.
    pub grain: Memo<Facts<Option<String>>>,
    highstates: Memo<Facts<Highstate>>,
    troubles: Memo<Facts<Vec<Trouble>>>,
    warmed: OnceLock<()>,
}

impl Memory {
    pub fn highstates(&self, store: &Reader) -> Result<Arc<Facts<Highstate>>> {
        self.highstates.facts("", store, Fact::Highstate, Highstate::unpack)
    }

    pub fn troubles(&self, store: &Reader) -> Result<Arc<Facts<Vec<Trouble>>>> {
        self.troubles.facts("", store, Fact::Troubles, Trouble::unpack_all)
    }

    /// Reads what spans the whole fleet while the first user signs in.
    pub fn warm_up(self: &Arc<Self>, config: &MasterConfig) {
        self.warmed.get_or_init(|| {
            let (memory, cachedir, pki_dir) = (self.clone(), config.cachedir.clone(), config.pki_dir.clone());
            // If this fails, the first page that needs them reads them, and says why.
            let read = move || {
                let store = Reader::open(&cachedir, &pki_dir)?;
                memory.highstates(&store)?;
                memory.troubles(&store)?;
                memory.catalog.update(&store)
            };
            _ = std::thread::Builder::new().spawn(read);
        });
    }
}
