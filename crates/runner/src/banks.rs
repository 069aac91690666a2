//! The banks of `cache.*`. `grains`, `pillar` and `mine` are the master's store, by minion. Any other is a directory of
//! `cachedir` with a file for each key, as in Salt.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use natron_api::{Unsupported, function};
use natron_data::{Dict, Result, Value, bail, error, msgpack};
use natron_master::pki::{private_directory, write_whole};
use natron_master::store::{Change, Fact};
use natron_wire::is_valid_id;

use crate::Runner;

enum Bank {
    Facts(Fact),
    Directory(PathBuf),
}

impl Bank {
    fn named(runner: &Runner, name: &str) -> Result<Self> {
        if let Some(fact) = [Fact::Grains, Fact::Pillar, Fact::Mine].into_iter().find(|fact| fact.name() == name) {
            return Ok(Self::Facts(fact));
        } else if !name.split('/').all(is_valid_id) {
            bail!("`{name}` cannot be the name of a bank");
        }
        // A stock master may have left these here, or come back to them.
        match name.split('/').next() {
            Some("tokens") => bail!("the bank `tokens` is closed to `cache` runners"),
            Some("minions" | "minions_pre" | "minions_rejected" | "minions_denied")
                if !runner.config.opts.flag("cache_runner_allow_minions_bank") =>
            {
                bail!("the bank `{name}` is closed to `cache` runners, unless `cache_runner_allow_minions_bank` is set")
            }
            _ => {}
        }
        Ok(Self::Directory(runner.config.cachedir.join(name)))
    }
}

fn file(directory: &Path, key: &str) -> Result<PathBuf> {
    if is_valid_id(key) { Ok(directory.join(format!("{key}.p"))) } else { bail!("`{key}` cannot be a key") }
}

/// What is absent gives `None`.
fn if_present<T>(path: &Path, outcome: std::io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some).map_err(|cause| error!("cannot use {}: {cause}", path.display())),
    }
}

fn names(directory: &Path) -> Result<Vec<String>> {
    let entries = if_present(directory, fs::read_dir(directory))?.into_iter().flatten().flatten();
    Ok(entries.filter_map(|entry| entry.file_name().into_string().ok()).collect())
}

/// Removes a bank's keys and those of the banks in it. Other files are not its own, and stay.
fn empty(directory: &Path) -> Result<()> {
    for path in names(directory)?.iter().map(|name| directory.join(name)) {
        if path.is_dir() && !path.is_symlink() {
            empty(&path)?;
        } else if path.extension().is_some_and(|ending| ending == "p") {
            if_present(&path, fs::remove_file(&path))?;
        }
    }
    _ = fs::remove_dir(directory);
    Ok(())
}

/// Keeps a value under a key of a bank.
///
/// ```console
/// $ salt-run cache.store releases app 1.4
/// ```
#[function]
pub(crate) fn store(
    runner: &Runner,
    /// The bank's name, which may be a path such as `app/releases`.
    bank: String,
    /// The key's name.
    key: String,
    /// The value to keep.
    data: Value,
    _cachedir: Unsupported,
) -> Result<()> {
    let Bank::Directory(directory) = Bank::named(runner, &bank)? else {
        bail!("only minions write to the bank `{bank}`")
    };
    private_directory(&directory)?;
    write_whole(&file(&directory, &key)?, msgpack::dump(&data)?, 0o600, true)
}

/// The value under a key of a bank, or an empty dictionary.
///
/// ```console
/// $ salt-run cache.fetch releases app
/// ```
#[function]
pub(crate) fn fetch(
    runner: &Runner,
    /// The bank's name, which may be a path such as `app/releases`.
    bank: String,
    /// The key's name.
    key: String,
    _cachedir: Unsupported,
) -> Result<Value> {
    let found = match Bank::named(runner, &bank)? {
        Bank::Facts(fact) => runner.stored(fact, &key)?.map(Value::from),
        Bank::Directory(directory) => {
            let path = file(&directory, &key)?;
            if_present(&path, fs::read(&path))?.map(|bytes| msgpack::load(&bytes)).transpose()?
        }
    };
    Ok(found.unwrap_or_else(|| Dict::new().into()))
}

/// The keys of a bank, and the banks in it.
///
/// ```console
/// $ salt-run cache.list releases
/// ```
#[function]
pub(crate) fn list(
    runner: &Runner,
    /// The bank's name, which may be a path such as `app/releases`.
    bank: String,
    _cachedir: Unsupported,
) -> Result<Vec<String>> {
    let mut keys = match Bank::named(runner, &bank)? {
        Bank::Facts(fact) => runner.store()?.ids_with(fact)?,
        Bank::Directory(directory) => {
            names(&directory)?.iter().map(|name| name.strip_suffix(".p").unwrap_or(name).to_owned()).collect()
        }
    };
    keys.sort();
    Ok(keys)
}

/// Removes one key of a bank, or all of it. Gives whether there was such a thing.
///
/// ```console
/// $ salt-run cache.flush releases app
/// ```
#[function]
pub(crate) fn flush(
    runner: &Runner,
    /// The bank's name, which may be a path such as `app/releases`.
    bank: String,
    /// The key. By default, the whole bank.
    key: Option<String>,
    _cachedir: Unsupported,
) -> Result<bool> {
    match (Bank::named(runner, &bank)?, key) {
        (Bank::Facts(fact), key) => {
            let ids = runner.store()?.ids_with(fact)?.into_iter().filter(|id| key.as_ref().is_none_or(|key| key == id));
            let changes = Vec::from_iter(ids.map(|id| Change::Fact { fact, id, value: None }));
            runner.master()?.commit(changes.iter().map(Change::pack)).map(|()| !changes.is_empty())
        }
        (Bank::Directory(directory), Some(key)) => {
            let path = file(&directory, &key)?;
            Ok(if_present(&path, fs::remove_file(&path))?.is_some())
        }
        (Bank::Directory(directory), None) => {
            let existed = directory.is_dir();
            empty(&directory).map(|()| existed)
        }
    }
}
