//! A directory of records that a returner has yet to take, one to a file, named from the oldest.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_data::{Dict, Result, Value, msgpack};
use natron_host::failure;

const LONGEST_WAIT: Duration = Duration::from_secs(7 * 86400);

/// What is kept for one returner. Past either, the oldest records are dropped.
pub struct Limits {
    pub records: usize,
    pub bytes: u64,
}

/// The names in a directory, sorted, without the files that are still being written.
pub fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    names
}

/// The records that are within the limits, oldest first.
pub fn pruned(returner: &str, directory: &Path, limits: &Limits) -> Vec<PathBuf> {
    let (mut kept, mut bytes, mut dropped) = (Vec::new(), 0, 0);
    for path in names_in(directory).iter().rev().map(|name| directory.join(name)) {
        let Ok(file) = path.metadata() else { continue };
        bytes += file.len();
        let age = file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
        if kept.len() < limits.records && bytes <= limits.bytes && age <= LONGEST_WAIT {
            kept.push(path);
        } else {
            dropped += usize::from(fs::remove_file(path).is_ok());
        }
    }
    if dropped > 0 {
        tracing::error!(
            "The returner `{returner}` has been down too long, so its {dropped} oldest results are dropped"
        );
    }
    kept.reverse();
    kept
}

/// Reads some records, and removes them once `store` has succeeded.
pub fn take(paths: &[PathBuf], store: impl FnOnce(&[Dict]) -> Result<()>) -> Result<()> {
    let mut records = Vec::new();
    for path in paths {
        match msgpack::load(&fs::read(path).map_err(|cause| failure("read", path, &cause))?) {
            Ok(Value::Dict(record)) => records.push(record),
            _ => tracing::error!("{} is damaged, so it is dropped", path.display()),
        }
    }
    if !records.is_empty() {
        store(&records)?;
    }
    paths.iter().try_for_each(|path| fs::remove_file(path).map_err(|cause| failure("remove", path, &cause)))
}

/// If the returner refuses one and takes the newest, it is up, and that one must not hold back the rest.
pub fn offer_each<T>(all: &[T], offer: impl Fn(&T) -> Result<()>) -> Result<()> {
    for (at, one) in all.iter().enumerate() {
        let Err(problem) = offer(one) else { continue };
        if let Some((newest, between)) = all[at + 1..].split_last()
            && offer(newest).is_ok()
        {
            for one in between {
                _ = offer(one);
            }
        }
        return Err(problem);
    }
    Ok(())
}
