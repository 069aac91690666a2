//! Making, moving and removing files, and setting their owners and modes.

use std::io::{self, Read};
use std::path::Path;

use natron_api::{Args, Extra, Ignored, Rest, State, function};
use natron_data::{Dict, Result, Value, bad_argument, bail, dict, error};
use natron_host::{Attributes, Command, Content, Host};

use super::status::get_mode;
use crate::Ctx;
use crate::file::access::{Account, Mode, Ownership};
use crate::file::housekeeping::{empty_directories, not_empty};
use crate::file::moving;
use crate::file::paths::{absolute, expand, normalize, parent, text};
use crate::file::presence::{self, Mknod, Timestamp};
use crate::file::route::{Route, check_apart, check_link_target};

/// Sets a path's mode, and returns it.
#[function]
pub(crate) fn set_mode(
    ctx: &Ctx,
    /// The path.
    path: String,
    /// The mode in octal, such as `0644`.
    mode: Mode,
) -> Result<String> {
    let Mode(Some(mode)) = mode else { return Err(bad_argument!("mode", "is missing")) };
    ctx.host().chmod(expand(ctx.host(), &path), mode)?;
    get_mode(ctx, path, true)
}

/// Sets a path's user and group.
#[function]
pub(crate) fn chown(
    ctx: &Ctx,
    /// The path.
    path: String,
    ownership: Ownership,
) -> Result<()> {
    let host = ctx.host();
    let path = expand(ctx.host(), &path);
    lchown(ctx, text(&if host.exists(&path) { host.follow(path)? } else { path }), ownership)
}

/// Sets the user and group of a link itself.
#[function]
pub(crate) fn lchown(
    ctx: &Ctx,
    /// The path.
    path: String,
    ownership: Ownership,
) -> Result<()> {
    ctx.host().set_attributes(expand(ctx.host(), &path), ownership.attributes(ctx.host(), Mode(None))?)
}

/// Sets a path's group.
#[function]
pub(crate) fn chgrp(
    ctx: &Ctx,
    /// The path.
    path: String,
    /// The group's name or ID.
    group: Account,
) -> Result<()> {
    chown(ctx, path, Ownership { user: Account(None), group })
}

/// Adds or removes `chattr` flags.
#[function]
pub(crate) fn chattr(
    ctx: &Ctx,
    /// The files' paths.
    files: Rest,
    /// `add` or `remove`.
    operator: String,
    /// The flags' letters, such as `i`.
    attributes: String,
    /// Options for `chattr`, such as `R`.
    flags: Option<String>,
    /// The version number to give the files, as with `chattr -v`.
    version: Option<u32>,
) -> Result<bool> {
    let sign = match operator.as_str() {
        "add" => '+',
        "remove" => '-',
        _ => {
            return Err(error!("Need an operator: 'add' or 'remove' to modify attributes.").blaming("operator"));
        }
    };
    let chattr = Command::new("chattr").arg(format!("{sign}{attributes}")).args(flags.map(|flags| format!("-{flags}")));
    let version = version.into_iter().flat_map(|version| ["-v".to_owned(), version.to_string()]);
    Ok(ctx.host().run(&chattr.args(version).arg("--").args(files.0.iter().map(Value::to_string)))?.success())
}

/// Makes a file if it is missing, and sets its times.
#[function]
pub(crate) fn touch(
    ctx: &Ctx,
    /// The file's path.
    name: String,
    /// The time of last access. It defaults to now.
    atime: Option<Timestamp>,
    /// The time of last change. It defaults to now.
    mtime: Option<Timestamp>,
) -> Result<bool> {
    presence::touch(ctx.host(), &expand(ctx.host(), &name), atime, mtime).map(|()| true)
}

/// Cuts a file to a length, or pads it with zeros.
#[function]
pub(crate) fn truncate(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    /// The new length, in bytes.
    length: u64,
) -> Result<()> {
    let host = ctx.host();
    let path = expand(ctx.host(), &path);
    host.edit(&path, Content::Stream(&mut host.open(&path)?.chain(io::repeat(0)).take(length)))
}

/// Makes a directory and those above it.
#[function]
pub(crate) fn mkdir(
    ctx: &Ctx,
    /// The directory's path.
    dir_path: String,
    ownership: Ownership,
    /// The mode of the directories that are made.
    mode: Mode,
) -> Result<bool> {
    let host = ctx.host();
    host.make_dirs(normalize(&text(&expand(host, &dir_path))), ownership.attributes(host, mode)?).map(|()| true)
}

/// Makes a directory and those above it.
#[function]
pub(crate) fn makedirs_perms(
    ctx: &Ctx,
    /// The directory's path.
    name: String,
    ownership: Ownership,
    /// The mode of the directories that are made.
    #[default("0755")]
    mode: Mode,
) -> Result<()> {
    mkdir(ctx, name, ownership, mode).map(drop)
}

/// Makes the directories above a path. One that ends in a slash is made too.
#[function]
pub(crate) fn makedirs(
    ctx: &Ctx,
    /// The path.
    path: String,
    ownership: Ownership,
    /// The mode of the directories that are made.
    mode: Mode,
) -> Result<Option<String>> {
    let directory = normalize(&super::names::dirname(ctx, text(&absolute(ctx.host(), &path)?))?);
    if ctx.host().is_dir(&directory) {
        return Ok(Some(format!("Directory '{directory}' already exists")));
    }
    mkdir(ctx, directory, ownership, mode).map(|_| None)
}

/// Makes a character device (`c`), a block device (`b`) or a named pipe (`p`).
#[function]
pub(crate) fn mknod(
    ctx: &Ctx,
    /// Its absolute path.
    name: String,
    /// `c`, `b` or `p`.
    ntype: String,
    /// The device's major number.
    #[default(0)]
    major: u32,
    /// The device's minor number.
    #[default(0)]
    minor: u32,
    /// `user`, `group` and `mode`, as for the state `file.mknod`.
    more: Extra,
) -> Result<Dict> {
    let args = Args { positional: vec![(&name).into(), ntype.into(), major.into(), minor.into()], named: more.0 };
    let outcome = args.bind::<Mknod>()?.inspect(ctx)?.settle()?;
    Ok(dict! { "name" => name, "changes" => outcome.changes, "comment" => outcome.comment, "result" => outcome.result })
}

/// Makes a hard link to `src`.
#[function]
pub(crate) fn link(
    ctx: &Ctx,
    /// The absolute path of the existing file.
    src: String,
    /// The path of the new link.
    path: String,
) -> Result<bool> {
    if ctx.host().lstat(&path)?.is_some() {
        bail!("Could not create '{path}': it exists");
    }
    ctx.host().hard_link(absolute(ctx.host(), &src)?, path).map(|()| true)
}

/// Makes a symbolic link to `src`. `force` or `atomic` lets it replace a file or another link.
#[function]
pub(crate) fn symlink(
    ctx: &Ctx,
    /// What the link leads to.
    src: String,
    /// The path of the new link.
    path: String,
    /// Replace a file or link that is in the way.
    #[default(false)]
    force: bool,
    /// The same as `force`. The replacement is always made in one step.
    #[default(false)]
    atomic: bool,
    /// A link in the way is always seen as a link, even if it leads nowhere.
    _follow_symlinks: Ignored,
) -> Result<bool> {
    let host = ctx.host();
    let path = absolute(ctx.host(), &path)?;
    if host.read_link(&path).is_ok_and(|target| normalize(&text(&target)) == normalize(&src)) {
        return Ok(true);
    }
    if !force && !atomic && host.lstat(&path)?.is_some() {
        bail!("Could not create '{}': it exists", path.display());
    }
    check_link_target(host, &src, &path)?;
    host.symlink(src, path).map(|()| true)
}

/// Renames a file or directory.
#[function]
pub(crate) fn rename(
    ctx: &Ctx,
    /// The absolute path of the source.
    src: String,
    /// The path of the destination.
    dst: String,
) -> Result<bool> {
    let host = ctx.host();
    let from = absolute(host, &src)?;
    let to = expand(host, &dst);
    if from != to || host.lstat(&from)?.is_none() {
        moving::rename(host, &from, &to)?;
    }
    Ok(true)
}

/// Moves a file or directory. If `dst` is a directory, it goes inside.
#[function]
pub(crate) fn move_(
    ctx: &Ctx,
    /// The absolute path of the source.
    src: String,
    /// The path of the destination.
    dst: String,
    /// Fail if it would have to be copied to another file system.
    #[default(false)]
    disallow_copy_and_unlink: bool,
) -> Result<Dict> {
    let host = ctx.host();
    let from = absolute(ctx.host(), &src)?;
    let to = absolute(ctx.host(), &dst)?;
    let inside = host.is_dir(&to).then(|| to.join(from.file_name().unwrap_or_default()));
    if let Some(inside) = inside.as_ref().filter(|inside| host.exists(inside)) {
        bail!("Unable to move '{src}' to '{dst}': {} exists", inside.display());
    }
    let to = inside.unwrap_or(to);
    if disallow_copy_and_unlink && host.require(parent(&from))?.identity.0 != host.require(parent(&to))?.identity.0 {
        bail!("Unable to move '{src}' to '{dst}': it is on another file system");
    }
    moving::rename(host, &from, &to)?;
    Ok(dict! { "result" => true, "comment" => format!("'{src}' moved to '{dst}'") })
}

/// Copies a file with its owner and mode, or with `recurse`, a directory's files over those of another.
#[function]
pub(crate) fn copy(
    ctx: &Ctx,
    /// The absolute path of the source.
    src: String,
    /// The path of the destination.
    dst: String,
    /// Allow the source to be a directory.
    #[default(false)]
    recurse: bool,
    /// Empty the other directory first.
    #[default(false)]
    remove_existing: bool,
) -> Result<bool> {
    let host = ctx.host();
    let from = absolute(ctx.host(), &src)?;
    let to = expand(ctx.host(), &dst);
    let source = host.require(&from)?;
    match source.is_dir() {
        false if !host.is_dir(&to) => host.write_with(&to, Content::File(&from), source.attributes())?,
        true if recurse => {
            if remove_existing && host.exists(&to) {
                check_apart(host, &from, &to)?;
                check_apart(host, &host.follow(&from)?, &to)?;
                host.remove_tree(&to)?;
            }
            copy_into(host, &from, &to)?;
            host.set_attributes(host.real_path(&to)?, source.attributes())?;
        }
        _ => bail!("Cannot copy overwriting a directory without recurse flag set to true!"),
    }
    Ok(true)
}

fn copy_into(host: &Host, from: &Path, to: &Path) -> Result<()> {
    let inside = host.walk(from)?;
    host.make_dirs(to, Attributes::default())?;
    for (path, file) in inside {
        let copy = to.join(path.strip_prefix(from).unwrap_or(&path));
        if file.is_symlink() && host.lstat(&copy)?.is_some_and(|old| !old.is_symlink()) {
            Route::to(host, &path)?.protect(host, &copy)?;
        }
        if file.is_dir() {
            host.make_dirs(copy, Attributes::mode(file.mode))
        } else {
            host.copy_tree(&path, copy, false)
        }?;
    }
    Ok(())
}

/// Removes a file, a link, or a directory with all that it holds. Says whether there was one.
#[function]
pub(crate) fn remove(
    ctx: &Ctx,
    /// Its absolute path.
    path: String,
    /// It is for read-only files on Windows.
    _force: Ignored,
) -> Result<bool> {
    let absent: presence::Absent = Args::of([path]).bind()?;
    Ok(!absent.inspect(ctx)?.settle()?.changes.is_empty())
}

/// Removes an empty directory, and says whether it could. `verbose` lists what was `deleted`, and the `errors`.
#[function]
pub(crate) fn rmdir(
    ctx: &Ctx,
    /// The directory's absolute path.
    path: String,
    /// Remove the empty directories in it first.
    #[default(false)]
    recurse: bool,
    /// Give a dict of `result`, `deleted` and `errors`.
    #[default(false)]
    verbose: bool,
    /// Remove only directories that have not changed for this many days.
    older_than: Option<u32>,
) -> Result<Value> {
    let [empty, occupied] = empty_directories(ctx.host(), &absolute(ctx.host(), &path)?, recurse, older_than)?;
    empty.iter().try_for_each(|directory| ctx.host().remove(directory))?;
    let result = occupied.is_empty() && (recurse || !empty.is_empty());
    let deleted: Vec<String> = empty.iter().map(|directory| text(directory)).collect();
    Ok(if verbose {
        dict! { "deleted" => deleted, "errors" => not_empty(&occupied), "result" => result }.into()
    } else {
        result.into()
    })
}
