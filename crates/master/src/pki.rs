//! `pki_dir`, laid out as Salt lays it out: the master's own keys, and a file for each minion's.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use natron_data::{Result, bail, digest};
use natron_wire::{KeyType, PrivateKey, PublicKey, Signing, is_valid_id};

use crate::cannot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Pending,
    /// A second key that claimed an id. The id keeps the status of its first.
    Denied,
    Accepted,
    Rejected,
}

impl Status {
    /// In the order in which a key moves, so that reading them in turn cannot miss one that is moving.
    pub const ALL: [Self; 4] = [Self::Pending, Self::Denied, Self::Accepted, Self::Rejected];

    pub fn directory(self) -> &'static str {
        match self {
            Self::Pending => "minions_pre",
            Self::Denied => "minions_denied",
            Self::Accepted => "minions",
            Self::Rejected => "minions_rejected",
        }
    }
}

#[derive(Clone)]
pub struct KeyDirectory(PathBuf);

/// Past this many keys, syncing the whole file system is quicker than syncing each.
const SYNCED_SINGLY: usize = 64;

/// Makes a directory that only its owner can enter, and any that lead to it.
pub fn private_directory(path: &Path) -> Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|directory| !directory.exists()).collect();
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(cannot("make", path))?;
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(cannot("make", path))?;
    missing.into_iter().try_for_each(sync_parent)
}

/// Makes it survive a loss of power that a file has its name, or has lost it.
pub fn sync_parent(path: &Path) -> Result<()> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    sync_if_exists(parent, File::sync_all)
}

fn sync_if_exists(path: &Path, sync: fn(&File) -> io::Result<()>) -> Result<()> {
    match File::open(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        opened => opened.and_then(|file| sync(&file)).map_err(cannot("sync", path)),
    }
}

fn read_if_exists(path: &Path) -> Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => Ok(None),
        Err(cause) => Err(cannot("read", path)(cause)),
    }
}

/// Replaces a file whole. The name that it is written under starts with a dot, so it is never taken for a key.
pub fn write_whole(path: &Path, content: impl AsRef<[u8]>, mode: u32, must_last: bool) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(content.as_ref())?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        if must_last {
            file.as_file().sync_all()?;
        }
        file.persist(path).map(drop).map_err(std::io::Error::from)
    };
    write().map_err(cannot("write", path))?;
    if must_last { sync_parent(path) } else { Ok(()) }
}

fn names_in(directory: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(directory) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(cannot("read", directory))?,
    };
    let files = entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir()));
    let mut names: Vec<_> = files.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| is_valid_id(name));
    names.sort_by_cached_key(|name| (name.to_lowercase(), name.clone()));
    Ok(names)
}

impl KeyDirectory {
    pub fn new(pki_dir: &Path) -> Self {
        Self(pki_dir.to_owned())
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn create(&self) -> Result<()> {
        private_directory(&self.0)?;
        let mut directories = Status::ALL.map(Status::directory).into_iter().chain(["minions_autosign"]);
        directories
            .try_for_each(|name| fs::create_dir_all(self.0.join(name)).map_err(cannot("make", &self.0.join(name))))
    }

    fn path(&self, status: Status, id: &str) -> Result<PathBuf> {
        if !is_valid_id(id) {
            bail!("`{}` cannot be a minion id", id.escape_debug());
        }
        Ok(self.0.join(status.directory()).join(id))
    }

    /// Sorted, whatever their case.
    pub fn list(&self, status: Status) -> Result<Vec<String>> {
        names_in(&self.0.join(status.directory()))
    }

    pub fn read(&self, status: Status, id: &str) -> Result<Option<String>> {
        read_if_exists(&self.path(status, id)?)
    }

    pub fn write(&self, status: Status, id: &str, pem: &str) -> Result<()> {
        write_whole(&self.path(status, id)?, pem, 0o644, false)
    }

    pub fn remove(&self, status: Status, id: &str) -> Result<()> {
        let path = self.path(status, id)?;
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(cannot("delete", &path)(cause)),
            _ => Ok(()),
        }
    }

    /// Makes all that has been done to these ids' keys survive a loss of power.
    pub fn sync(&self, ids: &[String]) -> Result<()> {
        for status in Status::ALL {
            let directory = self.0.join(status.directory());
            if ids.len() > SYNCED_SINGLY {
                sync_if_exists(&directory, |directory| Ok(rustix::fs::syncfs(directory)?))?;
                continue;
            }
            for id in ids {
                sync_if_exists(&self.path(status, id)?, File::sync_all)?;
            }
            sync_if_exists(&directory, File::sync_all)?;
        }
        sync_if_exists(&self.0, File::sync_all)
    }

    /// Gives a key another status. It replaces any other key that the id has, except a denied one.
    pub fn shift(&self, id: &str, from: Status, to: Status) -> Result<()> {
        let old = self.path(from, id)?;
        let new = self.path(to, id)?;
        if to == Status::Accepted {
            let pem = self.read(from, id)?.unwrap_or_default();
            PublicKey::parse(&pem)
                .map_err(|problem| problem.context(format_args!("cannot accept {}", old.display())))?;
        }
        self.create()?;
        fs::rename(&old, new).map_err(cannot("move", &old))?;
        let others = Status::ALL.into_iter().filter(|other| ![to, Status::Denied].contains(other));
        others.into_iter().try_for_each(|other| self.remove(other, id))
    }

    /// The names of the master's own key files.
    pub fn own_files(&self) -> Result<Vec<String>> {
        Ok(names_in(&self.0)?.into_iter().filter(|name| name.ends_with(".pem") || name.ends_with(".pub")).collect())
    }

    pub fn read_own(&self, file: &str) -> Result<Option<String>> {
        read_if_exists(&self.0.join(file))
    }

    /// The private key in `NAME.pem`, if there is that file.
    pub fn pair(&self, name: &str) -> Result<Option<PrivateKey>> {
        read_private(&self.0.join(format!("{name}.pem")))
    }

    /// Writes `NAME.pem` and `NAME.pub`.
    pub fn write_pair(&self, name: &str, key: &PrivateKey) -> Result<()> {
        write_whole(&self.0.join(format!("{name}.pub")), key.public().pem(), 0o644, true)?;
        write_whole(&self.0.join(format!("{name}.pem")), key.pem(), 0o400, true)
    }

    pub fn pair_or_new(&self, name: &str, kind: KeyType, bits: usize) -> Result<PrivateKey> {
        if let Some(key) = self.pair(name)? {
            return Ok(key);
        }
        let key = PrivateKey::generate_as(kind, bits)?;
        self.write_pair(name, &key).map(|()| key)
    }
}

pub fn read_private(path: &Path) -> Result<Option<PrivateKey>> {
    // A new key in place of one that is only out of reach would lock out every minion.
    if path.is_symlink() && !path.exists() {
        bail!("{} is a link to a file that does not exist", path.display());
    }
    let parse = |pem: String| PrivateKey::parse(&pem).map_err(|problem| problem.context(path.display()));
    read_if_exists(path)?.map(parse).transpose()
}

/// A master's public key as minions are sent it, and as a signing key vouches for it.
pub fn announced(key: &PublicKey) -> String {
    key.pem().trim_end().to_owned()
}

/// The `pub_sig` with which a site's signing key vouches for a master's key.
pub fn vouch(signer: &PrivateKey, signing: Signing, master: &PublicKey) -> Result<String> {
    Ok(digest::base64(&signer.sign(signing, announced(master).as_bytes())?) + "\n")
}
