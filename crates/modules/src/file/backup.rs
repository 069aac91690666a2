//! The copies that `backup: minion` keeps in the cache.

use std::path::{Path, PathBuf};

use jiff::civil::DateTime;
use natron_api::function;
use natron_data::{Dict, Result, Value, dict};
use natron_host::{Attributes, Content};

use super::paths::{absolute, parent, text};
use crate::Ctx;
use crate::source::cache_folder;

const STAMP: &str = "%a_%b_%d_%H:%M:%S_%6f_%Y";

/// The backups of a file have this path, and then a time.
fn stem(ctx: &Ctx, path: &Path) -> PathBuf {
    format!("{}/file_backup{}_", text(&cache_folder(ctx)), text(path)).into()
}

pub(super) fn save(ctx: &Ctx, path: &Path) -> Result<()> {
    let host = ctx.host();
    let copy = PathBuf::from(format!("{}{}", text(&stem(ctx, path)), jiff::Zoned::now().strftime(STAMP)));
    host.make_dirs(parent(&copy), Attributes::mode(0o700))?;
    host.write_over(copy, Content::File(path), host.require(path)?.attributes())
}

/// Newest first.
fn backups(ctx: &Ctx, path: &str) -> Result<Vec<(DateTime, PathBuf)>> {
    let stem = stem(ctx, &absolute(ctx.host(), path)?);
    let dated = |name| {
        let copy = parent(&stem).join(name);
        Some((DateTime::strptime(STAMP, text(&copy).strip_prefix(&text(&stem))?).ok()?, copy))
    };
    let mut copies: Vec<_> =
        ctx.host().read_dir(parent(&stem)).unwrap_or_default().into_iter().filter_map(dated).collect();
    copies.sort_by(|a, b| b.cmp(a));
    Ok(copies)
}

/// The backups of a file, numbered from the newest.
#[function]
pub(super) fn list_backups(ctx: &Ctx, path: String, limit: Option<usize>) -> Result<Dict> {
    let describe = |(number, (time, copy)): (usize, (DateTime, PathBuf))| {
        let (time, size) = (time.strftime("%a %b %d %Y %H:%M:%S.%6f").to_string(), ctx.host().require(&copy)?.size);
        Ok((number, dict! { "Backup Time" => time, "Size" => size, "Location" => text(&copy) }))
    };
    backups(ctx, &path)?.into_iter().take(limit.unwrap_or(usize::MAX)).enumerate().map(describe).collect()
}

fn with_backup(ctx: &Ctx, path: &str, id: &Value, act: impl FnOnce(&Path) -> Result<String>) -> Result<Dict> {
    let backups = backups(ctx, path)?;
    Ok(match id.to_str().parse().ok().and_then(|number: usize| backups.get(number)) {
        Some((_, copy)) => dict! { "result" => true, "comment" => act(copy)? },
        None => dict! { "result" => false, "comment" => format!("backup_id '{id}' does not exist for {path}") },
    })
}

/// Puts a backup back, after making one of the file as it is.
#[function]
pub(super) fn restore_backup(ctx: &Ctx, path: String, backup_id: Value) -> Result<Dict> {
    let file = absolute(ctx.host(), &path)?;
    with_backup(ctx, &path, &backup_id, |copy| {
        let old = ctx.host().stat(&file)?.map(|old| save(ctx, &file).map(|()| old)).transpose()?;
        ctx.host().write_with(&file, Content::File(copy), old.unwrap_or(ctx.host().require(copy)?).attributes())?;
        Ok(format!("Successfully restored {} to {path}", copy.display()))
    })
}

/// Removes a backup.
#[function]
pub(super) fn delete_backup(ctx: &Ctx, path: String, backup_id: Value) -> Result<Dict> {
    with_backup(ctx, &path, &backup_id, |copy| {
        ctx.host().remove(copy).map(|()| format!("Successfully removed {}", copy.display()))
    })
}
