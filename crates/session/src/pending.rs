//! Keeps the reactions that states owe from one run to the next: an empty file for each, named by a digest.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use natron_data::digest::Algorithm;
use natron_engine::PendingStore;
use natron_host::failure;

use crate::Session;

impl Session {
    /// Its last part is the version of this layout.
    fn pending_directory(&self) -> PathBuf {
        self.config.cachedir.join("owed_reactions/1")
    }

    fn pending_file(&self, name: &str) -> PathBuf {
        self.pending_directory().join(Algorithm::Sha256.hex(name.as_bytes()))
    }

    fn add_pending(&self, name: &str) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.pending_directory())?;
        File::create(self.pending_file(name)).map(drop)
    }
}

impl PendingStore for Session {
    fn has_pending(&self) -> bool {
        fs::read_dir(self.pending_directory()).is_ok_and(|mut entries| entries.next().is_some())
    }

    fn is_pending(&self, name: &str) -> bool {
        self.pending_file(name).exists()
    }

    fn set_pending(&self, name: &str, is_pending: bool) {
        let done = if is_pending { self.add_pending(name) } else { fs::remove_file(self.pending_file(name)) };
        if let Some(cause) = done.err().filter(|cause| is_pending || cause.kind() != ErrorKind::NotFound) {
            tracing::warn!("{}", failure("note an owed reaction in", &self.pending_directory(), &cause));
        }
    }

    fn sync_pending(&self) {
        self.host.sync_before_changes(&self.pending_directory());
    }
}
