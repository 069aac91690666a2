//! Natron's own files on a minion. They are no part of what states manage, so they do not go through the host.

use std::fs::{DirBuilder, File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use natron_data::msgpack::{Packed, View};
use natron_data::{Result, Value, error};
use natron_host::failure;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Makes a directory for this user alone. Those above it get the usual mode, and one that exists is left as it is.
pub fn private_directory(path: &Path) -> Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|directory| !directory.exists()).collect();
    let above = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let made = above.and_then(|()| DirBuilder::new().recursive(true).mode(0o700).create(path));
    let synced = made.and_then(|()| missing.into_iter().try_for_each(sync_parent));
    synced.map_err(|cause| failure("make", path, &cause))
}

/// Waits for its turn at a file or a directory, which lasts until the result is dropped.
pub fn lock(path: &Path) -> Result<File> {
    File::open(path).and_then(|file| file.lock().map(|()| file)).map_err(|cause| failure("lock", path, &cause))
}

/// Makes a file's name survive a loss of power.
pub fn sync_parent(path: &Path) -> std::io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

/// Writes a file so that neither a reader nor a crash finds half of it, and a loss of power does not undo it.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        draft.write_all(bytes)?;
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        draft.as_file().sync_all()?;
        draft.persist(path).map_err(|failed| failed.error)?;
        sync_parent(path)
    };
    write().map_err(|cause| failure("write", path, &cause))
}

/// Fields keep their names, so that the result reads as a dictionary.
pub fn pack(value: &impl Serialize) -> Result<Packed> {
    Packed::parse(rmp_serde::to_vec_named(value).map_err(|cause| error!("{cause}"))?)
}

pub fn as_value(value: &impl Serialize) -> Result<Value> {
    pack(value)?.view().value()
}

pub fn unpack<T: DeserializeOwned>(packed: View<'_>) -> Result<T> {
    rmp_serde::from_slice(packed.packed_bytes()).map_err(|cause| error!("it is not in the form expected: {cause}"))
}

/// Stores a value for this user alone.
pub(crate) fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    private_directory(path.parent().unwrap_or(path))?;
    replace(path, &rmp_serde::to_vec_named(value).map_err(|cause| error!("{cause}"))?, 0o600)
}

/// `None` if there is no such file.
pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read(path)?.map(|bytes| parse(path, &bytes)).transpose()
}

pub(crate) fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|cause| failure("read", path, &cause)),
    }
}

pub(crate) fn parse<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|_| error!("{} is damaged", path.display()))
}

/// Removes a directory that is no longer needed. Failing to costs only space.
pub fn discard(directory: &Path) {
    if let Some(cause) = std::fs::remove_dir_all(directory).err().filter(|cause| cause.kind() != ErrorKind::NotFound) {
        tracing::warn!("{}", failure("remove", directory, &cause));
    }
}
