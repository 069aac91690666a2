//! What the file system knows of a path.

use std::collections::HashSet;
use std::time::SystemTime;

use natron_api::function;
use natron_data::{Dict, Result, Value, dict, error};
use natron_host::{FileKind, Metadata};

use crate::Ctx;
use crate::file::access::{Account, group_name, octal, user_name};
use crate::file::labels;
use crate::file::paths::{absolute, expand, missing, normalize, text};
use crate::source::{HashType, hash_file};

/// A link that leads nowhere is described itself.
fn examine(ctx: &Ctx, path: &str, follow: bool) -> Result<Metadata> {
    let host = ctx.host();
    let place = expand(ctx.host(), path);
    let followed = if follow { host.stat(&place)? } else { None };
    followed.or(host.lstat(&place)?).ok_or_else(|| missing(format!("Path not found: {path}")))
}

pub(super) fn seconds(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .map_or_else(|before| -before.duration().as_secs_f64(), |it| it.as_secs_f64())
}

/// A kind's name in `file.stats`, its letter in `file.find`, and its bits in `st_mode`.
pub(super) fn spellings(kind: FileKind) -> (&'static str, &'static str, u32) {
    match kind {
        FileKind::File => ("file", "f", 0o100000),
        FileKind::Dir => ("dir", "d", 0o040000),
        FileKind::Symlink => ("link", "l", 0o120000),
        FileKind::Fifo => ("pipe", "p", 0o010000),
        FileKind::Socket => ("socket", "s", 0o140000),
        FileKind::CharDevice => ("char", "c", 0o020000),
        FileKind::BlockDevice => ("block", "b", 0o060000),
    }
}

/// A path's owner, mode, size, times and type, and with `hash_type`, its hash as `sum`.
#[function]
#[returns(Record)]
pub(crate) fn stats(
    ctx: &Ctx,
    /// The path.
    path: String,
    /// A type of hash, such as `sha256`.
    hash_type: Option<HashType>,
    /// With false, describe a link itself, and not what it leads to.
    #[default(true)]
    follow_symlinks: bool,
) -> Result<Dict> {
    let host = ctx.host();
    let file = examine(ctx, &path, follow_symlinks)?;
    let place = expand(ctx.host(), &path);
    let stats = dict! {
        "inode" => file.identity.1,
        "uid" => file.uid,
        "gid" => file.gid,
        "group" => group_name(host, file.gid),
        "user" => user_name(host, file.uid),
        "atime" => seconds(file.accessed),
        "mtime" => seconds(file.modified),
        "ctime" => seconds(file.changed),
        "size" => file.size,
        "mode" => octal(file.mode),
    };
    if let Some(HashType(algorithm)) = hash_type {
        stats.insert("sum", hash_file(host, algorithm, &place)?);
    }
    stats.insert("type", spellings(file.kind).0);
    stats.insert("target", if follow_symlinks { text(&host.real_path(place)?) } else { normalize(&text(&place)) });
    Ok(stats)
}

/// The `st_*` fields of a path itself, or nothing if it is missing.
#[function]
pub(crate) fn lstat(
    ctx: &Ctx,
    /// The absolute path.
    path: String,
) -> Result<Dict> {
    let Some(file) = ctx.host().lstat(absolute(ctx.host(), &path)?)? else { return Ok(Dict::new()) };
    Ok(dict! {
        "st_atime" => seconds(file.accessed),
        "st_ctime" => seconds(file.changed),
        "st_gid" => file.gid,
        "st_mode" => spellings(file.kind).2 | file.mode,
        "st_mtime" => seconds(file.modified),
        "st_nlink" => file.links,
        "st_size" => file.size,
        "st_uid" => file.uid,
    })
}

/// A path's mode, in octal.
#[function]
pub(crate) fn get_mode(
    ctx: &Ctx,
    /// The path.
    path: String,
    /// With false, describe a link itself, and not what it leads to.
    #[default(true)]
    follow_symlinks: bool,
) -> Result<String> {
    Ok(octal(examine(ctx, &path, follow_symlinks)?.mode))
}

/// The id of a path's user.
#[function]
pub(crate) fn get_uid(
    ctx: &Ctx,
    /// The path.
    path: String,
    /// With false, describe a link itself, and not what it leads to.
    #[default(true)]
    follow_symlinks: bool,
) -> Result<u32> {
    Ok(examine(ctx, &path, follow_symlinks)?.uid)
}

/// The id of a path's group.
#[function]
pub(crate) fn get_gid(
    ctx: &Ctx,
    /// The path.
    path: String,
    /// With false, describe a link itself, and not what it leads to.
    #[default(true)]
    follow_symlinks: bool,
) -> Result<u32> {
    Ok(examine(ctx, &path, follow_symlinks)?.gid)
}

/// The name of a path's user.
#[function]
pub(crate) fn get_user(
    ctx: &Ctx,
    /// The path.
    path: String,
    /// With false, describe a link itself, and not what it leads to.
    #[default(true)]
    follow_symlinks: bool,
) -> Result<Value> {
    uid_to_user(ctx, get_uid(ctx, path, follow_symlinks)?)
}

/// The name of a path's group.
#[function]
pub(crate) fn get_group(
    ctx: &Ctx,
    /// The path.
    path: String,
    /// With false, describe a link itself, and not what it leads to.
    #[default(true)]
    follow_symlinks: bool,
) -> Result<Value> {
    gid_to_group(ctx, get_gid(ctx, path, follow_symlinks)?)
}

/// A user's name, or the id if it has none.
#[function]
pub(crate) fn uid_to_user(
    ctx: &Ctx,
    /// The user's ID.
    uid: u32,
) -> Result<Value> {
    Ok(user_name(ctx.host(), uid))
}

/// A group's name, or the id if it has none.
#[function]
pub(crate) fn gid_to_group(
    ctx: &Ctx,
    /// The group's ID.
    gid: u32,
) -> Result<Value> {
    Ok(group_name(ctx.host(), gid))
}

/// A user's id, or empty text if there is no such user.
#[function]
pub(crate) fn user_to_uid(
    ctx: &Ctx,
    /// The user's name.
    user: Account,
) -> Result<Value> {
    Ok(user.uid(ctx.host()).map_or("".into(), |uid| uid.unwrap_or(ctx.host().ids().0).into()))
}

/// A group's id, or empty text if there is no such group.
#[function]
pub(crate) fn group_to_gid(
    ctx: &Ctx,
    /// The group's name.
    group: Account,
) -> Result<Value> {
    Ok(group.gid(ctx.host()).ok().flatten().map_or("".into(), Value::from))
}

fn is_kind(ctx: &Ctx, path: &str, kind: FileKind) -> Result<bool> {
    Ok(ctx.host().stat(expand(ctx.host(), path))?.is_some_and(|file| file.kind == kind))
}

/// Whether a path is a character device.
#[function]
pub(crate) fn is_chrdev(
    ctx: &Ctx,
    /// The path.
    name: String,
) -> Result<bool> {
    is_kind(ctx, &name, FileKind::CharDevice)
}

/// Whether a path is a block device.
#[function]
pub(crate) fn is_blkdev(
    ctx: &Ctx,
    /// The path.
    name: String,
) -> Result<bool> {
    is_kind(ctx, &name, FileKind::BlockDevice)
}

/// Whether a path is a named pipe.
#[function]
pub(crate) fn is_fifo(
    ctx: &Ctx,
    /// The path.
    name: String,
) -> Result<bool> {
    is_kind(ctx, &name, FileKind::Fifo)
}

/// Whether a file has another name too.
#[function]
pub(crate) fn is_hardlink(
    ctx: &Ctx,
    /// The absolute path.
    path: String,
) -> Result<bool> {
    Ok(ctx.host().lstat(absolute(ctx.host(), &path)?)?.is_some_and(|file| file.links > 1))
}

/// A device's major and minor numbers.
#[function]
pub(crate) fn get_devmm(
    ctx: &Ctx,
    /// The path.
    name: String,
) -> Result<Value> {
    let (major, minor) = ctx.host().stat(expand(ctx.host(), &name))?.map_or((0, 0), |file| file.device);
    Ok(Value::tuple([major.into(), minor.into()]))
}

/// Whether a path exists (`f`), or can be read (`r`), written (`w`) or run (`x`).
#[function]
pub(crate) fn access(
    ctx: &Ctx,
    /// The absolute path.
    path: String,
    /// `f`, `r`, `w` or `x`.
    mode: String,
) -> Result<bool> {
    let wanted = match mode.as_str() {
        "f" => 0,
        "r" => 4,
        "w" => 2,
        "x" => 1,
        _ => return Err(error!("Invalid mode specified.").blaming("mode")),
    };
    Ok(ctx.host().may_access(&absolute(ctx.host(), &path)?, wanted))
}

/// The `f_*` figures of the file system that holds a path.
#[function]
pub(crate) fn statvfs(
    ctx: &Ctx,
    /// The absolute path.
    path: String,
) -> Result<Dict> {
    let path = absolute(ctx.host(), &path)?;
    let figures = ctx.host().file_system_usage(path)?;
    Ok(dict! {
        "f_bavail" => figures.blocks_available,
        "f_bfree" => figures.blocks_free,
        "f_blocks" => figures.blocks,
        "f_bsize" => figures.block_size,
        "f_favail" => figures.inodes_available,
        "f_ffree" => figures.inodes_free,
        "f_files" => figures.inodes,
        "f_flag" => figures.flags,
        "f_frsize" => figures.fragment_size,
        "f_namemax" => figures.max_name_length,
    })
}

/// The size of a file, or of all the files in a directory, in bytes.
#[function]
pub(crate) fn diskusage(
    ctx: &Ctx,
    /// The path.
    path: String,
) -> Result<u64> {
    let host = ctx.host();
    let path = expand(ctx.host(), &path);
    let inside = if host.is_dir(&path) { host.walk(&path)? } else { Vec::new() };
    let files = inside.iter().map(|(path, _)| path).chain([&path]).filter_map(|path| host.stat(path).ok().flatten());
    let mut seen = HashSet::new();
    Ok(files.filter(|file| !file.is_dir() && seen.insert(file.identity)).map(|file| file.size).sum())
}

/// A path's `chattr` flags, under its name.
#[function]
pub(crate) fn lsattr(
    ctx: &Ctx,
    /// The path.
    path: String,
) -> Result<Dict> {
    let flags = labels::flags(ctx.host(), path.as_ref())?;
    Ok(dict! { path => flags.chars().map(String::from).collect::<Vec<_>>() })
}

/// A path's SELinux context.
#[function]
pub(crate) fn get_selinux_context(
    ctx: &Ctx,
    /// The path.
    path: String,
) -> Result<String> {
    Ok(labels::context(ctx.host(), path.as_ref())
        .unwrap_or_else(|_| format!("No selinux context information is available for {path}")))
}
