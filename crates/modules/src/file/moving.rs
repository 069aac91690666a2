//! Copying and renaming.

use std::path::Path;

use natron_api::{Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, bail, dict};
use natron_host::{Attributes, Content, Host, Metadata};

use super::access::{Mode, Ownership};
use super::paths::{absolute, expand, missing, parent, provide_parent, text};
use super::route::{Route, check_apart};
use crate::Ctx;

/// Removes what is at `to`, if a file could not simply replace it.
fn make_way(host: &Host, from: &Path, source: &Metadata, to: &Path) -> Result<()> {
    let Some(old) = host.lstat(to)? else { return Ok(()) };
    check_apart(host, from, to)?;
    if old.is_dir() || source.is_dir() { host.remove_tree(to) } else { Ok(()) }
}

/// Moves a file or directory onto whatever is at `to`.
pub(super) fn move_over(host: &Host, from: &Path, to: &Path) -> Result<()> {
    let source = host.lstat(from)?.map_or_else(|| host.require(from), Ok)?;
    make_way(host, from, &source, to)?;
    rename(host, from, to)
}

/// As the system call, but it refuses to move a link onto what it leads to, and always takes the old name away.
pub(super) fn rename(host: &Host, from: &Path, to: &Path) -> Result<()> {
    check_apart(host, from, to)?;
    let identity = |path| host.lstat(path).map(|found| found.map(|file| file.identity));
    match identity(from)? {
        // The kernel leaves both names of one file in place.
        Some(source) if Some(source) == identity(to)? => host.remove(from),
        _ => host.rename(from, to),
    }
}

fn kept(name: &Path) -> Inspection<'static> {
    Outcome::unchanged(format!("The target file \"{}\" exists and will not be overwritten", name.display())).into()
}

/// Copies a file or directory of this machine, unless the target exists.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(super) struct Copy {
    /// The copy's absolute path.
    name: String,
    /// What to copy.
    source: String,
    /// Replace the target, on every run.
    #[default(false)]
    force: bool,
    /// Make missing directories above it.
    #[default(false)]
    makedirs: bool,
    /// Give the copy the source's owner and mode.
    #[default(false)]
    preserve: bool,
    ownership: Ownership,
    /// The copy's mode. It defaults to the source's.
    mode: Mode,
    /// The mode of directories made for it.
    dir_mode: Mode,
    /// If the target is a directory, copy into it.
    #[default(false)]
    subdir: bool,
}

impl State<Ctx> for Copy {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let mut to = absolute(host, &self.name)?;
        let from = expand(host, &self.source);
        let source =
            host.stat(&from)?.ok_or_else(|| missing(format!("Source file \"{}\" is not present", from.display())))?;
        if self.subdir && host.is_dir(&to) {
            to.push(from.file_name().unwrap_or_default());
        }
        if !self.force && host.lstat(&to)?.is_some() {
            return Ok(kept(&to));
        }
        let comment = format!("File \"{}\" is set to be copied to \"{}\"", from.display(), to.display());
        Ok(Plan::new(comment, Dict::new(), move || self.copy(host, &from, &source, &to)).rehearsed().into())
    }
}

impl Copy {
    fn copy(self, host: &Host, from: &Path, source: &Metadata, to: &Path) -> Result<Outcome> {
        let ownership = self.ownership.or_ours(host);
        let mode = self.mode.or(Mode(Some(source.mode)));
        let attributes = if self.preserve { source.attributes() } else { ownership.attributes(host, mode)? };
        let directories = Attributes { mode: self.dir_mode.or(Mode(attributes.mode).for_directory()).0, ..attributes };
        Route::to(host, from)?.protect(host, to)?;
        if source.is_dir() && Route::to(host, parent(to))?.passes(host, &host.follow(from)?)? {
            bail!("cannot copy {} into itself", from.display());
        }
        provide_parent(host, to, self.makedirs, directories)?;
        make_way(host, &host.follow(from)?, source, to)?;
        if source.is_dir() {
            host.copy_tree(host.follow(from)?, to, false)?;
            for (path, file) in host.walk(to)? {
                host.set_attributes(path, Attributes { mode: Some(file.mode), ..attributes })?;
            }
            host.set_attributes(to, attributes)?;
        } else {
            host.write_over(to, Content::File(from), attributes)?;
        }
        let changes = dict! { text(to) => text(from) };
        if !self.preserve {
            let (uid, gid) = host.ids();
            changes.update(&ownership.differences(host, mode, &Metadata { uid, gid, ..*source }));
        }
        Ok(Outcome::changed(format!("Copied \"{}\" to \"{}\"", from.display(), to.display()), changes))
    }
}

/// Moves a file or directory, unless the source is gone or the target exists.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(super) struct Rename {
    /// Its new absolute path.
    name: String,
    /// Its old path.
    source: String,
    /// Replace the target.
    #[default(false)]
    force: bool,
    /// Make missing directories above the target.
    #[default(false)]
    makedirs: bool,
}

impl State<Ctx> for Rename {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let to = absolute(host, &with_variables(host, &self.name))?;
        let from = expand(host, &with_variables(host, &self.source));
        let name = text(&to);
        let source = text(&from);
        if host.lstat(&from)?.is_none() {
            return Ok(
                Outcome::unchanged(format!("Source file \"{source}\" has already been moved out of place")).into()
            );
        }
        if !self.force && host.lstat(&to)?.is_some() {
            return Ok(kept(&to));
        }
        let comment = format!("File \"{source}\" is set to be moved to \"{name}\"");
        let apply = move || {
            provide_parent(host, &to, self.makedirs, Attributes::default())?;
            move_over(host, &from, &to)?;
            Ok(Outcome::changed(format!("Moved \"{source}\" to \"{name}\""), dict! { name => source }))
        };
        Ok(Plan::new(comment, Dict::new(), apply).rehearsed().into())
    }
}

/// Replaces each `$NAME` and `${NAME}` that is set in the environment.
fn with_variables(host: &Host, path: &str) -> String {
    let mut pieces = path.split('$');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |done, piece| {
        let bare =
            || piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()));
        let (name, rest) = piece.strip_prefix('{').and_then(|inner| inner.split_once('}')).unwrap_or_else(bare);
        host.env(name).map_or_else(|| format!("{done}${piece}"), |value| format!("{done}{}{rest}", value.display()))
    })
}
