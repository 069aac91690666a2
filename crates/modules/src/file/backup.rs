//! The copies that `backup: minion` keeps in the cache.

use std::path::{Path, PathBuf};

use jiff::civil::DateTime;
use natron_api::{Params, function};
use natron_data::{Dict, Result, Value, dict};
use natron_host::{Attributes, Content};

use super::paths::{absolute, parent, text};
use crate::Ctx;
use crate::source::cache_directory;

const STAMP: &str = "%a_%b_%d_%H:%M:%S_%6f_%Y";

/// The backups of a file have this path, and then a time.
fn stem(ctx: &Ctx, path: &Path) -> PathBuf {
    format!("{}/file_backup{}_", text(&cache_directory(ctx)), text(path)).into()
}

#[derive(Clone, Default, Params)]
pub(crate) struct BackupMode {
    /// `minion` keeps a copy of each file that is replaced or removed, under the cache's `file_backup`. So does any
    /// other true value. It defaults to the option `backup_mode`.
    backup: Option<Value>,
}

impl BackupMode {
    fn is_wanted(&self, ctx: &Ctx) -> bool {
        self.backup.as_ref().is_some_and(Value::is_truthy) || ctx.opts().flag("backup_mode")
    }

    /// Keeps a copy of a file, or of each file in a directory, if that was asked for.
    pub fn save(&self, ctx: &Ctx, path: &Path) -> Result<()> {
        if !self.is_wanted(ctx) {
            return Ok(());
        }
        let Some(found) = ctx.host().lstat(path)? else { return Ok(()) };
        let files = if found.is_dir() { ctx.host().walk(path)? } else { vec![(path.to_owned(), found)] };
        files.iter().filter(|(_, file)| file.is_file()).try_for_each(|(path, _)| save(ctx, path))
    }

    /// As [`BackupMode::save`], for content that a program keeps at `path`.
    pub fn save_content(&self, ctx: &Ctx, path: &Path, content: &[u8]) -> Result<()> {
        if self.is_wanted(ctx) { store(ctx, path, content.into(), Attributes::mode(0o600)) } else { Ok(()) }
    }
}

fn save(ctx: &Ctx, path: &Path) -> Result<()> {
    store(ctx, path, Content::File(path), ctx.host().require(path)?.attributes())
}

fn store(ctx: &Ctx, path: &Path, content: Content<'_>, attributes: Attributes) -> Result<()> {
    let host = ctx.host();
    let copy = PathBuf::from(format!("{}{}", text(&stem(ctx, path)), jiff::Zoned::now().strftime(STAMP)));
    host.make_dirs(parent(&copy), Attributes::mode(0o700))?;
    host.write_over(copy, content, attributes)
}

/// Newest first.
fn backups(ctx: &Ctx, path: &str) -> Result<Vec<(DateTime, PathBuf)>> {
    let stem = stem(ctx, &absolute(ctx.host(), path)?);
    let dated = |name| {
        let copy = parent(&stem).join(name);
        Some((DateTime::strptime(STAMP, text(&copy).strip_prefix(&text(&stem))?).ok()?, copy))
    };
    if !ctx.host().is_dir(parent(&stem)) {
        return Ok(Vec::new());
    }
    let mut copies: Vec<_> = ctx.host().read_dir(parent(&stem))?.into_iter().filter_map(dated).collect();
    copies.sort_by(|a, b| b.cmp(a));
    Ok(copies)
}

/// The backups of a file, numbered from the newest.
#[function]
pub(super) fn list_backups(
    ctx: &Ctx,
    /// The path of the file that was backed up.
    path: String,
    /// List no more than this many.
    limit: Option<usize>,
) -> Result<Dict> {
    let describe = |(number, (time, copy)): (usize, (DateTime, PathBuf))| {
        let time = time.strftime("%a %b %d %Y %H:%M:%S.%6f").to_string();
        let size = ctx.host().require(&copy)?.size;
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
pub(super) fn restore_backup(
    ctx: &Ctx,
    /// The path of the file that was backed up.
    path: String,
    /// The backup's number in `file.list_backups`, where 0 is the newest.
    backup_id: Value,
) -> Result<Dict> {
    let file = absolute(ctx.host(), &path)?;
    with_backup(ctx, &path, &backup_id, |copy| {
        let old = ctx.host().stat(&file)?.map(|old| save(ctx, &file).map(|()| old)).transpose()?;
        ctx.host().write_with(&file, Content::File(copy), old.unwrap_or(ctx.host().require(copy)?).attributes())?;
        Ok(format!("Successfully restored {} to {path}", copy.display()))
    })
}

/// Removes a backup.
#[function]
pub(super) fn delete_backup(
    ctx: &Ctx,
    /// The path of the file that was backed up.
    path: String,
    /// The backup's number in `file.list_backups`, where 0 is the newest.
    backup_id: Value,
) -> Result<Dict> {
    with_backup(ctx, &path, &backup_id, |copy| {
        ctx.host().remove(copy).map(|()| format!("Successfully removed {}", copy.display()))
    })
}
