use std::path::{Path, PathBuf};

use natron_api::{Ignored, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_host::{Host, Metadata};

use super::access::{Mode, Ownership, group_name, user_name};
use super::moving::move_over;
use super::paths::{absolute, missing, normalize, parent, provide_parent, text, vet_name};
use super::route::{Route, check_link_target};
use super::wanted::Windows;
use crate::Ctx;

/// Makes a symbolic link. An old link is replaced in one step.
#[derive(Params)]
#[manages(Link)]
#[expands_home]
pub(super) struct Symlink {
    /// The link's absolute path.
    name: String,
    /// What it leads to.
    target: String,
    /// Remove a file that is in the way, or a directory with all that it holds.
    #[default(false)]
    force: bool,
    /// Move what is in the way to this absolute path, or to this name beside it.
    backupname: Option<PathBuf>,
    /// Make missing directories above it, with its owner.
    #[default(false)]
    makedirs: bool,
    ownership: Ownership,
    /// The mode of those directories.
    mode: Mode,
    /// Replace a file that is in the way.
    #[default(false)]
    atomic: bool,
    /// Fail if the backup would have to be copied to another file system.
    #[default(false)]
    disallow_copy_and_unlink: bool,
    /// An old link keeps its owner, unless one is given.
    #[default(false)]
    inherit_user_and_group: bool,
    /// A link in the way is always seen as a link, even if it leads nowhere.
    _follow_symlinks: Ignored,
    _windows: Windows,
}

impl State<Ctx> for Symlink {
    fn vet(&self) -> Result<()> {
        vet_name(&self.name)
    }

    fn inspect(mut self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let path = absolute(host, &self.name)?.components().as_path().to_owned();
        let name = text(&path);
        let found = host.lstat(&path)?;
        let link = found.filter(Metadata::is_symlink);
        if let Some(link) = link.filter(|_| self.inherit_user_and_group) {
            self.ownership.user.0.get_or_insert_with(|| user_name(host, link.uid));
            self.ownership.group.0.get_or_insert_with(|| group_name(host, link.gid));
        }
        let target = &self.target;
        let (comment, predicted) = match (found, link) {
            (_, Some(link)) if normalize(&text(&host.read_link(&path)?)) == normalize(target) => {
                return Ok(self.fix_owner(host, path, link));
            }
            (_, Some(_)) => {
                (format!("Link {name} target is set to be changed to {target}"), dict! { "change" => &name })
            }
            (None, _) => (format!("Symlink {name} to {target} is set for creation"), dict! { "new" => &name }),
            (Some(found), _) if self.backupname.is_some() || self.force || (self.atomic && !found.is_dir()) => {
                (format!("{name} is set to make way for a symlink to {target}"), Dict::new())
            }
            (Some(found), _) => {
                let kind = if found.is_dir() { "Directory" } else { "File" };
                return Err(
                    error!("{kind} exists where the symlink {name} should be").hint("add `force` or `backupname`")
                );
            }
        };
        check_link_target(host, target, &path)?;
        Ok(Plan::new(comment, predicted, move || self.create(host, &path, found)).rehearsed().into())
    }
}

impl Symlink {
    fn fix_owner(mut self, host: &Host, path: PathBuf, link: Metadata) -> Inspection<'_> {
        self.ownership = self.ownership.or_ours(host);
        let Ownership { user, group } = self.ownership.clone();
        let name = text(&path);
        let owner = format!("{}:{}", Value::from(user.0), Value::from(group.0));
        if self.ownership.differences(host, Mode(None), &link).is_empty() {
            return Outcome::unchanged(format!("Symlink {name} is present and owned by {owner}")).into();
        }
        let predicted =
            dict! { "ownership" => format!("{}:{}", user_name(host, link.uid), group_name(host, link.gid)) };
        let comment = format!("The ownership of the symlink {name} would be changed to {owner}");
        let apply = move || {
            self.ownership.enforce(host, Mode(None), &path, &link)?;
            Ok(Outcome::changed(format!("Set ownership of symlink {name} to {owner}"), dict! { "ownership" => owner }))
        };
        Plan::new(comment, predicted, apply).rehearsed().into()
    }

    fn create(&self, host: &Host, path: &Path, found: Option<Metadata>) -> Result<Outcome> {
        let attributes = self.ownership.attributes_or_ours(host, self.mode)?;
        match (found.filter(|found| !found.is_symlink()), &self.backupname) {
            (Some(found), Some(backup)) => self.back_up(host, path, &found, backup)?,
            (Some(found), None) if found.is_dir() => remove_directory(host, path, &found)?,
            _ => provide_parent(host, path, self.makedirs, attributes)?,
        }
        host.symlink(&self.target, path)?;
        if host.lstat(path)?.is_none_or(|link| (Some(link.uid), Some(link.gid)) != (attributes.uid, attributes.gid)) {
            host.set_attributes(path, attributes)?;
        }
        let comment = format!("Created new symlink {} -> {}", path.display(), self.target);
        Ok(Outcome::changed(comment, dict! { "new" => text(path) }))
    }

    fn back_up(&self, host: &Host, path: &Path, found: &Metadata, backup: &Path) -> Result<()> {
        if !backup.has_root() && backup.file_name() != Some(backup.as_os_str()) {
            return Err(error!("Backupname must be an absolute path or a file name: {}", backup.display())
                .blaming("backupname"));
        }
        let backup = parent(path).join(backup);
        if !self.force && host.lstat(&backup)?.is_some() {
            return Err(
                error!("the backup {} exists already, and `force` is not set", backup.display()).blaming("backupname")
            );
        }
        Route::to(host, &parent(path).join(&self.target))?.protect(host, &backup)?;
        if self.disallow_copy_and_unlink && host.require(parent(&backup))?.identity.0 != found.identity.0 {
            bail!("the backup {} is on another file system", backup.display());
        }
        move_over(host, path, &backup)
    }
}

/// A mount point would be emptied before its removal failed.
fn remove_directory(host: &Host, path: &Path, found: &Metadata) -> Result<()> {
    if host.require(parent(path))?.identity.0 != found.identity.0 {
        bail!("{} is a mount point, so a link cannot replace it", path.display());
    }
    host.remove_tree(path)
}

/// Makes a hard link.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(super) struct Hardlink {
    /// The link's absolute path.
    name: String,
    /// The file that it is another name for.
    target: String,
    /// Replace a file that is in the way.
    #[default(false)]
    force: bool,
    /// Make missing directories above it.
    #[default(false)]
    makedirs: bool,
    /// The owner of those directories.
    ownership: Ownership,
    /// The mode of those directories.
    dir_mode: Mode,
}

impl State<Ctx> for Hardlink {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let path = absolute(host, &self.name)?;
        let target = absolute(host, &self.target)?;
        let name = text(&path);
        let shown = text(&target);
        let file =
            host.stat(&target)?.ok_or_else(|| missing(format!("Target {shown} for hard link does not exist")))?;
        let changes = Dict::new();
        let predicted = match host.lstat(&path)? {
            _ if file.is_dir() => {
                return Err(error!("Unable to hard link from directory {shown}").blaming("target"));
            }
            None => dict! { "new" => &name },
            Some(found) if found.is_dir() => bail!("Unable to hard link to directory {name}"),
            Some(found) if found.identity == file.identity => {
                return Ok(
                    Outcome::unchanged(format!("Target of hard link {name} is already pointing to {shown}")).into()
                );
            }
            Some(found) if found.links > 1 => dict! { "change" => &name },
            Some(_) if self.force => {
                changes.insert("forced", "File for hard link was forcibly replaced");
                Dict::new()
            }
            Some(_) => bail!("File exists where the hard link {name} should be"),
        };
        Route::to(host, parent(&target))?.protect(host, &path)?;
        changes.insert("new", &name);
        let comment = format!("Hard link {name} to {shown} is set for creation");
        let apply = move || {
            provide_parent(host, &path, self.makedirs, self.ownership.attributes_or_ours(host, self.dir_mode)?)?;
            host.hard_link(host.follow(target)?, path)?;
            Ok(Outcome::changed(format!("Created new hard link {name} -> {shown}"), changes))
        };
        Ok(Plan::new(comment, predicted, apply).rehearsed().into())
    }
}
