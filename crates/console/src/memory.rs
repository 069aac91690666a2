//! What the console remembers from one request to the next. All but the drafts can be read again from the master.

use std::sync::{Arc, OnceLock};

use natron_config::MasterConfig;
use natron_master::store::{Reader, Trouble};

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
    pub highstates: Memo<Facts<Highstate>>,
    pub troubles: Memo<Facts<Vec<Trouble>>>,
    warmed: OnceLock<()>,
}

impl Memory {
    /// Reads the jobs while the first user looks at another page.
    pub fn warm_up(self: &Arc<Self>, config: &MasterConfig) {
        self.warmed.get_or_init(|| {
            let (memory, cachedir, pki_dir) = (self.clone(), config.cachedir.clone(), config.pki_dir.clone());
            // If this fails, the first page that needs them reads them, and says why.
            let read = move || Reader::open(&cachedir, &pki_dir).and_then(|store| memory.catalog.update(&store));
            _ = std::thread::Builder::new().spawn(read);
        });
    }
}
