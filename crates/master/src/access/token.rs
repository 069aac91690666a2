//! Tokens. Each is a file that is named by the token's digest, so the folder does not give them away.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use natron_data::digest::{self, Algorithm};
use natron_data::msgpack::{Packed, View};
use natron_data::{Result, error, packed};

use crate::{cannot, clock};

/// Under `cachedir`. The number is the version of the format.
const FOLDER: &str = "natron/tokens-1";

/// Someone who has signed in.
#[derive(Clone, Debug, Default)]
pub struct Account {
    pub name: String,
    /// The backend of `external_auth` that knew them.
    pub eauth: String,
    pub groups: Vec<String>,
    /// Seconds since 1970.
    pub start: f64,
    pub expire: f64,
    pub token: Option<String>,
}

fn now() -> f64 {
    clock::now() as f64 / 1e6
}

impl Account {
    pub(crate) fn new(name: &str, eauth: &str, groups: Vec<String>, seconds: f64) -> Self {
        let start = now();
        Self { name: name.to_owned(), eauth: eauth.to_owned(), groups, start, expire: start + seconds, token: None }
    }

    pub fn pack(&self) -> Packed {
        packed! {
            "token" => self.token,
            "start" => self.start,
            "expire" => self.expire,
            "name" => self.name,
            "eauth" => self.eauth,
            "groups" => self.groups,
        }
    }

    pub(crate) fn read(fields: View<'_>) -> Self {
        let [name, eauth] = ["name", "eauth"].map(|key| fields.text(key).unwrap_or_default().to_owned());
        let [start, expire] = ["start", "expire"].map(|key| fields.field(key).as_float().unwrap_or_default());
        let groups = fields.field("groups").texts().map(str::to_owned).collect();
        Self { name, eauth, groups, start, expire, token: fields.text("token").map(str::to_owned) }
    }
}

pub(crate) struct Tokens(PathBuf);

impl Tokens {
    pub fn new(cachedir: &Path) -> Self {
        Self(cachedir.join(FOLDER))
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
        Some(Account::read(stored.view())).filter(|account| account.expire > now())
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
