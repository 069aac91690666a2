//! Seals what the store keeps. The key is in `pki_dir`, so a copy of `cachedir` gives no secret away.

use std::path::Path;

use natron_data::msgpack::Packed;
use natron_data::{Result, error};
use natron_wire::Secret;

use crate::pki::{self, KeyDirectory};

const KEY_FILE: &str = "store.key";

#[derive(Clone)]
pub(super) enum Vault {
    /// For reading a store of the first format.
    Plain,
    Sealed(Secret),
}

fn read_key(pki_dir: &Path) -> Result<Option<Secret>> {
    Ok(KeyDirectory::new(pki_dir).read_own(KEY_FILE)?.and_then(|text| Secret::parse(text.trim().as_bytes())))
}

impl Vault {
    pub fn load(pki_dir: &Path) -> Result<Self> {
        let missing =
            || error!("{} is missing or damaged, so the store cannot be read", pki_dir.join(KEY_FILE).display());
        read_key(pki_dir)?.map(Self::Sealed).ok_or_else(missing)
    }

    pub fn load_or_create(pki_dir: &Path) -> Result<Self> {
        if let Some(key) = read_key(pki_dir)? {
            return Ok(Self::Sealed(key));
        }
        let key = Secret::generate();
        pki::write_whole(&pki_dir.join(KEY_FILE), key.text(), 0o400, true)?;
        Ok(Self::Sealed(key))
    }

    /// Grains and public keys are no secret, and a target reads the grains of every minion.
    pub fn for_fact(&self, fact: super::Fact) -> &Self {
        if matches!(fact, super::Fact::Grains | super::Fact::Keys) { &Self::Plain } else { self }
    }

    pub fn seal(&self, value: &Packed) -> Vec<u8> {
        match self {
            Self::Plain => value.bytes().to_vec(),
            Self::Sealed(key) => key.seal(b"", value.view()),
        }
    }

    /// `None` if it is damaged, or is under another key.
    pub fn open(&self, stored: &[u8]) -> Option<Packed> {
        match self {
            Self::Plain => Packed::parse(stored.to_vec()).ok(),
            Self::Sealed(key) => key.open(b"", stored),
        }
    }

    pub fn open_column(&self, row: &rusqlite::Row<'_>, column: usize) -> Option<Packed> {
        self.open(row.get_ref(column).ok()?.as_blob().ok()?)
    }
}
