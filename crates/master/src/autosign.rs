//! The rules by which a new key is accepted or rejected without `salt-key`.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use natron_config::MasterConfig;
use natron_data::msgpack::View;
use natron_data::{Result, Value};

use crate::{cannot, fits};

/// Whoever can write to the list can only keep keys out, so its mode does not matter.
pub(crate) fn rejects(config: &MasterConfig, id: &str) -> Result<bool> {
    let Some(path) = config.opts.get_str("autoreject_file") else { return Ok(false) };
    Ok(entries(Path::new(&*path))?.iter().any(|pattern| fits(pattern, id)))
}

pub(crate) fn accepts(config: &MasterConfig, id: &str, grains: View<'_>) -> bool {
    config.opts.flag("auto_accept") || is_listed(config, id) || has_grain(config, grains) || takes_ticket(config, id)
}

fn is_listed(config: &MasterConfig, id: &str) -> bool {
    let path = config.opts.get_str("autosign_file");
    path.is_some_and(|path| trusted_entries(config, Path::new(&*path)).iter().any(|pattern| fits(pattern, id)))
}

/// Whether a grain that the minion sent is among the lines of the file of that name in `autosign_grains_dir`.
fn has_grain(config: &MasterConfig, grains: View<'_>) -> bool {
    let Some(directory) = config.opts.get_str("autosign_grains_dir") else { return false };
    fs::read_dir(&*directory).into_iter().flatten().flatten().any(|file| {
        let sent = grains.field(&file.file_name().to_string_lossy()).value().unwrap_or_default();
        !sent.is_none() && trusted_entries(config, &file.path()).contains(&sent.to_string())
    })
}

/// An empty file in `minions_autosign` admits its id once, for `autosign_timeout` minutes.
fn takes_ticket(config: &MasterConfig, id: &str) -> bool {
    let ticket = config.pki_dir.join("minions_autosign").join(id);
    let Ok(made) = fs::metadata(&ticket).and_then(|ticket| ticket.modified()) else { return false };
    let minutes = config.opts.get("autosign_timeout").as_ref().and_then(Value::as_float).unwrap_or(0.0);
    let is_fresh = minutes <= 0.0 || made.elapsed().unwrap_or_default().as_secs_f64() < minutes * 60.0;
    fs::remove_file(ticket).is_ok() && is_fresh
}

/// The lines of a list, unless others than its owner could have written them.
fn trusted_entries(config: &MasterConfig, path: &Path) -> Vec<String> {
    let Ok(metadata) = fs::metadata(path) else { return Vec::new() };
    let is_our_group = || {
        nix::unistd::getgroups()
            .unwrap_or_default()
            .into_iter()
            .chain([nix::unistd::getegid()])
            .any(|own| own.as_raw() == metadata.gid())
    };
    let forbidden = if config.opts.flag("permissive_pki_access") && is_our_group() { 0o002 } else { 0o022 };
    if metadata.mode() & forbidden != 0 {
        tracing::warn!("{} is ignored, because others than its owner may write to it", path.display());
        return Vec::new();
    }
    entries(path).inspect_err(|problem| tracing::error!("{problem}")).unwrap_or_default()
}

fn entries(path: &Path) -> Result<Vec<String>> {
    let bytes = match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound && !path.is_symlink() => Vec::new(),
        read => read.map_err(cannot("read", path))?,
    };
    let text = String::from_utf8_lossy(&bytes);
    let lines = natron_data::text::without_bom(&text).lines().map(str::trim);
    Ok(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect())
}
