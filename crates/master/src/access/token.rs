//! Tokens. Each is a file that is named by the token's digest, so the directory does not give them away.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use natron_data::digest::{self, Algorithm};
use natron_data::msgpack::Packed;
use natron_data::{Result, error};
use natron_ipc::Account;

use crate::cannot;

/// Under `cachedir`. The number is the version of the format.
const DIRECTORY: &str = "natron/tokens-1";

pub(crate) struct Tokens(PathBuf);

impl Tokens {
    pub fn new(cachedir: &Path) -> Self {
        Self(cachedir.join(DIRECTORY))
    }

    fn path(&self, token: &str) -> PathBuf {
        self.0.join(Algorithm::Sha256.hex(token.as_bytes()))
    }

    /// Gives the account a new token.
    pub fn issue(&self, account: Account) -> Result<Account> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|cause| error!("cannot get random bytes: {cause}"))?;
        let token = digest::hex(&random);
        let write = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(account.pack().bytes())?;
            Ok::<_, std::io::Error>(file.persist(self.path(&token))?)
        };
        write().map_err(cannot("keep a token in", &self.0))?;
        Ok(Account { token: Some(token), ..account })
    }

    /// Whose it is, unless it has expired or been revoked.
    pub fn find(&self, token: &str) -> Option<Account> {
        Some(Account { token: Some(token.to_owned()), ..Self::load(&self.path(token))? })
    }

    fn load(path: &Path) -> Option<Account> {
        let stored = Packed::parse(fs::read(path).ok()?).ok()?;
        Account::unpack(stored.view()).filter(|account| !account.has_expired())
    }

    pub fn revoke(&self, token: &str) -> Result<()> {
        fs::remove_file(self.path(token)).map_err(cannot("remove a token from", &self.0))?;
        crate::pki::sync_parent(&self.path(token))
    }

    pub fn remove_expired(&self) {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        // A hidden one is still being written.
        for file in files.filter(|file| !file.file_name().to_string_lossy().starts_with('.')) {
            if Self::load(&file.path()).is_none() {
                _ = fs::remove_file(file.path());
            }
        }
    }
}
