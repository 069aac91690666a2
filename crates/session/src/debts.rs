//! Keeps the reactions that states owe from one run to the next: an empty file for each, named by a digest.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use natron_data::digest::Algorithm;
use natron_engine::Ledger;
use natron_host::failure;

use crate::Session;

impl Session {
    /// Its last part is the version of this layout.
    fn debts(&self) -> PathBuf {
        self.config.cachedir.join("owed_reactions/1")
    }

    fn debt(&self, state: &str) -> PathBuf {
        self.debts().join(Algorithm::Sha256.hex(state.as_bytes()))
    }

    fn keep_debt(&self, state: &str) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.debts())?;
        File::create(self.debt(state))?;
        // The file that is about to be replaced is flushed, and a power cut must not keep that and lose this.
        File::open(self.debts())?.sync_all()
    }
}

impl Ledger for Session {
    fn has_debts(&self) -> bool {
        fs::read_dir(self.debts()).is_ok_and(|mut debts| debts.next().is_some())
    }

    fn owes(&self, state: &str) -> bool {
        self.debt(state).exists()
    }

    fn set_owes(&self, state: &str, owes: bool) {
        let done = if owes { self.keep_debt(state) } else { fs::remove_file(self.debt(state)) };
        if let Some(cause) = done.err().filter(|cause| owes || cause.kind() != ErrorKind::NotFound) {
            log::warn!("{}", failure("note what `watch` owes in", &self.debts(), &cause));
        }
    }
}
