//! Putting members in a directory, and never outside it.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use natron_data::{Result, bail};
use natron_host::{Attributes, Content, FileKind, Host};

use super::members::Member;
use crate::file::paths::parent;

/// A member's path below the directory, once its first `strip` parts are gone. As in `tar`, a leading slash is dropped.
pub(super) fn relative(name: &Path, strip: usize) -> Result<Option<PathBuf>> {
    if name.components().any(|part| part == Component::ParentDir) {
        bail!("the archive's member {} would be outside its folder", name.display());
    }
    let parts: PathBuf = name.components().filter(|part| *part != Component::RootDir).skip(strip).collect();
    Ok(Some(parts).filter(|parts| !parts.as_os_str().is_empty()))
}

pub(super) struct Unpacker<'a> {
    host: &'a Host,
    /// With no link in it.
    directory: PathBuf,
    strip: usize,
    /// The last directory found to be inside. Most members share theirs with the one before.
    checked: Option<PathBuf>,
    directories: Vec<(PathBuf, Member)>,
}

impl<'a> Unpacker<'a> {
    pub fn new(host: &'a Host, directory: &Path, strip: usize) -> Result<Self> {
        Ok(Self { host, directory: host.real_path(directory)?, strip, checked: None, directories: Vec::new() })
    }

    /// Where a member goes, with the directories above it made.
    fn place(&mut self, name: &Path) -> Result<Option<PathBuf>> {
        let Some(relative) = relative(name, self.strip)? else { return Ok(None) };
        let path: PathBuf = self.directory.join(relative).components().collect();
        if path != self.directory && self.checked.as_deref() != Some(parent(&path)) {
            if !self.host.real_path(parent(&path))?.starts_with(&self.directory) {
                bail!("the archive's member {} would be outside its folder, by way of a link", name.display());
            }
            self.host.make_dirs(parent(&path), Attributes::default())?;
            self.checked = Some(parent(&path).to_owned());
        }
        Ok(Some(path))
    }

    pub fn add(&mut self, member: Member, content: &mut dyn Read) -> Result<()> {
        let host = self.host;
        let Some(path) = self.place(&member.name)? else { return Ok(()) };
        match (member.kind, &member.link) {
            (FileKind::Dir, _) => {
                if !host.is_dir(&path) {
                    host.make_dir(&path, Attributes::default())?;
                }
                self.directories
                    .push((host.real_path(parent(&path))?.join(path.file_name().unwrap_or_default()), member));
                return Ok(());
            }
            (FileKind::Symlink, target) => {
                host.symlink(target.clone().unwrap_or_default(), &path)?;
                host.set_attributes(&path, member.attributes)?;
            }
            (_, Some(target)) => {
                let Some(target) = self.place(target)? else {
                    bail!("the hard link {} leads out of the directory", member.name.display())
                };
                host.hard_link(target, &path)?;
            }
            (FileKind::File, None) => host.write_over(&path, Content::Stream(content), member.attributes)?,
            (_, None) if host.lstat(&path)?.is_some() => {}
            (kind, None) => host.make_node(&path, kind, member.device, member.attributes)?,
        }
        // Whatever was put there may be, or may have replaced, a link that the directory was reached through.
        if self.checked.as_ref().is_some_and(|checked| member.link.is_some() || checked.starts_with(&path)) {
            self.checked = None;
        }
        member.modified.map_or(Ok(()), |time| host.set_times(&path, time, time))
    }

    /// Directories get their modes and times last: one may be read-only, and filling it changes its times.
    pub fn finish(self) -> Result<()> {
        for (path, member) in self.directories.iter().rev() {
            self.host.set_attributes(path, member.attributes)?;
            member.modified.map_or(Ok(()), |time| self.host.set_times(path, time, time))?;
        }
        Ok(())
    }
}
