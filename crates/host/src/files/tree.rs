//! Operations on many paths, made of the single ones.

use std::path::{Component, Path, PathBuf};

use natron_data::{Result, bail};

use super::{Attributes, Content, Extended, FileKind, MAX_LINKS, Metadata, failure};
use crate::Host;

impl Host {
    /// Makes a directory and its missing parents. Only the new ones get the attributes.
    pub fn make_dirs(&self, path: impl AsRef<Path>, attributes: Attributes) -> Result<()> {
        let is_missing = |directory: &&Path| !directory.as_os_str().is_empty() && !self.is_dir(directory);
        let missing: Vec<&Path> = path.as_ref().ancestors().take_while(is_missing).collect();
        for directory in missing.into_iter().rev() {
            // It may have appeared meanwhile, or be `new/..`.
            self.make_dir(directory, attributes)
                .or_else(|error| if self.is_dir(directory) { Ok(()) } else { Err(error) })?;
        }
        Ok(())
    }

    /// Everything below a directory, in order of name, each directory before what it holds. Links in it are not followed.
    pub fn walk(&self, directory: impl AsRef<Path>) -> Result<Vec<(PathBuf, Metadata)>> {
        self.walk_to_depth(directory, usize::MAX)
    }

    /// As [`Host::walk`], going no more than `levels` down.
    pub fn walk_to_depth(&self, directory: impl AsRef<Path>, levels: usize) -> Result<Vec<(PathBuf, Metadata)>> {
        let children = |directory: &Path, levels: usize| -> Result<Vec<(PathBuf, usize)>> {
            let Some(below) = levels.checked_sub(1) else { return Ok(Vec::new()) };
            Ok(self.read_dir(directory)?.iter().rev().map(|name| (directory.join(name), below)).collect())
        };
        let mut found = Vec::new();
        let mut pending = children(directory.as_ref(), levels)?;
        while let Some((path, levels)) = pending.pop() {
            let Some(metadata) = self.lstat(&path)? else { continue };
            if metadata.is_dir() {
                pending.extend(children(&path, levels)?);
            }
            found.push((path, metadata));
        }
        Ok(found)
    }

    /// Copies a file, a link or a whole directory, with modes and times, and with owners and ACLs if asked.
    pub fn copy_tree(&self, from: impl AsRef<Path>, to: impl AsRef<Path>, keep_owners: bool) -> Result<()> {
        let from = from.as_ref();
        let to = to.as_ref();
        let top = self.lstat(from)?.map_or_else(|| self.require(from), Ok)?;
        let mut copies = vec![(from.to_owned(), to.to_owned(), top)];
        if top.is_dir() {
            if self.real_path(to)?.starts_with(self.real_path(from)?) {
                bail!("cannot copy {} into itself", from.display());
            }
            copies.extend(self.walk(from)?.into_iter().filter_map(|(path, metadata)| {
                let copy = to.join(path.strip_prefix(from).ok()?);
                Some((path, copy, metadata))
            }));
        }
        let keep_owners = keep_owners && self.is_root();
        let attributes = |of: &Metadata| if keep_owners { of.attributes() } else { Attributes::mode(of.mode) };
        for (path, copy, metadata) in &copies {
            match metadata.kind {
                FileKind::File => self.write_over(copy, Content::File(path), attributes(metadata))?,
                FileKind::Dir => self.make_dir(copy, Attributes::mode(0o700))?,
                FileKind::Symlink => self.symlink(self.read_link(path)?, copy)?,
                kind => self.make_node(copy, kind, metadata.device, attributes(metadata))?,
            }
        }
        // A directory gets its mode and times last: it may be read-only, and filling it changes its times.
        for (path, copy, metadata) in copies.iter().rev() {
            self.set_attributes(copy, attributes(metadata))?;
            if keep_owners && !self.is_preview() && self.fake.is_none() {
                Extended::of(path)
                    .and_then(|own| own.give_anew(copy))
                    .map_err(|error| failure("write", copy, &error))?;
            }
            self.set_times(copy, metadata.accessed, metadata.modified)?;
        }
        Ok(())
    }

    /// The absolute path with no links, `.` or `..` in it. Its parts need not exist.
    pub fn real_path(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = path.as_ref();
        let mut rest = std::path::absolute(path).map_err(|error| failure("follow", path, &error))?;
        let mut real = PathBuf::new();
        'links: for _ in 0..=MAX_LINKS {
            let mut parts = rest.components();
            while let Some(part) = parts.next() {
                match part {
                    Component::CurDir => {}
                    Component::ParentDir => drop(real.pop()),
                    _ => {
                        real.push(part);
                        if let Ok(target) = self.view(|files| files.read_link(&real)) {
                            real.pop();
                            rest = target.join(parts.as_path());
                            continue 'links;
                        }
                    }
                }
            }
            return Ok(real);
        }
        Err(failure("follow", path, &rustix::io::Errno::LOOP.into()))
    }
}
