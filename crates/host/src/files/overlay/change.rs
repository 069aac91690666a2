//! Changes to the overlay, each refused where the kernel would refuse it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::Access;
use rustix::io::Errno;
use rustix::process::{getegid, geteuid, getgroups};

use super::{Body, Found, Inode, Overlay, ROOT};
use crate::files::{Attributes, Change, Content, FileKind, Metadata};
use crate::process::current_umask;

const SETUID: u32 = 0o4000;
const SETGID: u32 = 0o2000;

/// A name in a held directory, and what it holds now.
struct Slot {
    /// From the root down. Empty for the root itself.
    directories: Vec<usize>,
    name: OsString,
    inode: Option<usize>,
}

impl Slot {
    fn directory(&self) -> io::Result<usize> {
        Ok(*self.directories.last().ok_or(Errno::BUSY)?)
    }

    fn existing(&self) -> io::Result<usize> {
        Ok(self.inode.ok_or(Errno::NOENT)?)
    }
}

impl Overlay {
    pub(super) fn apply(&mut self, path: &Path, change: Change<'_>) -> io::Result<()> {
        let slot = self.slot(path)?;
        let old = slot.inode.map(|index| self.inodes[index].metadata);
        match change {
            Change::MakeDir(_) | Change::MakeNode(..) if old.is_some() => Err(Errno::EXIST.into()),
            Change::Write(..) | Change::Symlink(_) | Change::HardLink(_) if old.is_some_and(|old| old.is_dir()) => {
                Err(Errno::ISDIR.into())
            }
            Change::Write(content, attributes) => self.write(&slot, old, content, attributes),
            Change::Overwrite(content) => self.overwrite(&slot, self.load(content)?, Attributes::default()),
            Change::MakeDir(attributes) => self.create(&slot, FileKind::Dir, Body::Empty, attributes).map(drop),
            Change::MakeNode(kind, device, attributes) => {
                self.create(&slot, kind, Body::Empty, attributes).map(|new| new.device = device)
            }
            Change::Symlink(target) if target.as_os_str().is_empty() => Err(Errno::NOENT.into()),
            Change::Symlink(target) => self
                .create(&slot, FileKind::Symlink, Body::Link(target.to_owned()), Attributes::default())
                .map(|new| new.size = target.as_os_str().len() as u64),
            Change::HardLink(target) => self.hard_link(&slot, target),
            Change::RenameTo(to) => self.rename(&slot, to),
            Change::Remove if self.is_occupied(slot.existing()?)? => Err(Errno::NOTEMPTY.into()),
            Change::Remove | Change::RemoveTree => slot.existing().and_then(|_| self.put(&slot, None)),
            Change::Attributes(attributes) => {
                let ids = self.ids();
                set_attributes(ids, &mut self.inodes[slot.existing()?].metadata, attributes)
            }
            Change::Times { accessed, modified } => {
                let metadata = &mut self.inodes[slot.existing()?].metadata;
                (metadata.accessed, metadata.modified) = (accessed, modified);
                Ok(())
            }
        }
    }

    /// Makes the missing directories above a path, if an earlier state may supply them.
    pub(super) fn assume_parent(&mut self, path: &Path) -> io::Result<()> {
        let Some(parent) = path.parent().filter(|_| self.doubt.is_some() && path.has_root()) else { return Ok(()) };
        let is_missing =
            |directory: &&Path| self.find(directory, false).is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
        let missing: Vec<&Path> = parent.ancestors().take_while(is_missing).collect();
        for directory in missing.into_iter().rev() {
            self.assume(&format!("the directory {}", directory.display()));
            self.apply(directory, Change::MakeDir(Attributes::default()))?;
        }
        Ok(())
    }

    /// The user and group that make the changes.
    fn ids(&self) -> (u32, u32) {
        if self.is_detached { (0, 0) } else { (geteuid().as_raw(), getegid().as_raw()) }
    }

    /// Looks a path up, and holds every inode on the way.
    fn slot(&mut self, path: &Path) -> io::Result<Slot> {
        let detach = |(name, found): (OsString, Found<'_>)| (name, found.index.ok_or_else(|| found.inode.into_owned()));
        let route = self.route(path, false)?;
        let name = route.name;
        let exists = route.found.is_some();
        let last = route.found.map(|found| (name.clone(), found));
        let steps: Vec<_> = route.directories.into_iter().chain(last).map(detach).collect();
        let mut directories = vec![ROOT];
        for (name, step) in steps.into_iter().skip(1) {
            let index = step.unwrap_or_else(|inode| {
                if !inode.metadata.is_dir() && inode.metadata.links > 1 {
                    self.held.insert(inode.metadata.identity, self.inodes.len());
                }
                self.inodes.push(inode);
                self.inodes.len() - 1
            });
            self.inodes[directories[directories.len() - 1]].entries.insert(name, Some(index));
            directories.push(index);
        }
        let inode = if exists { directories.pop() } else { None };
        Ok(Slot { directories, name, inode })
    }

    fn is_occupied(&self, index: usize) -> io::Result<bool> {
        let inode = &self.inodes[index];
        Ok(inode.metadata.is_dir() && !inode.names()?.is_empty())
    }

    fn put(&mut self, slot: &Slot, inode: Option<usize>) -> io::Result<()> {
        check_writable(self.ids(), &self.inodes[slot.directory()?])?;
        let directory = &mut self.inodes[slot.directory()?];
        directory.entries.insert(slot.name.clone(), inode);
        directory.metadata.modified = SystemTime::now();
        if let Some(old) = slot.inode.map(|old| &mut self.inodes[old].metadata) {
            old.links = old.links.saturating_sub(1);
        }
        Ok(())
    }

    /// The content as a body, and its size.
    fn load(&self, content: Content<'_>) -> io::Result<(Body, u64)> {
        let in_memory = |bytes: &[u8]| (Body::Bytes(bytes.into()), bytes.len() as u64);
        match content {
            Content::Bytes(bytes) => Ok(in_memory(bytes)),
            Content::File(source) => match self.find(source, true).map(Cow::into_owned)? {
                Inode { metadata, .. } if metadata.is_dir() => Err(Errno::ISDIR.into()),
                Inode { metadata, body, .. } => Ok((body, metadata.size)),
            },
            Content::Stream(reader) => {
                let mut bytes = Vec::new();
                reader.read_to_end(&mut bytes).map(|_| in_memory(&bytes))
            }
        }
    }

    fn write(
        &mut self,
        slot: &Slot,
        old: Option<Metadata>,
        content: Content<'_>,
        wanted: Attributes,
    ) -> io::Result<()> {
        let (body, size) = self.load(content)?;
        let old = old.filter(|old| !old.is_symlink());
        if old.is_some_and(|old| !old.is_file()) {
            return Ok(());
        }
        let attributes = old.map_or(wanted, |old| wanted.or(old.attributes()));
        match self.create(slot, FileKind::File, body.clone(), attributes) {
            // As on the disk, a file that cannot be replaced is written in place.
            Err(_) if old.is_some() => self.overwrite(slot, (body, size), wanted),
            created => created.map(|new| new.size = size),
        }
    }

    fn overwrite(&mut self, slot: &Slot, (body, size): (Body, u64), wanted: Attributes) -> io::Result<()> {
        let ids = self.ids();
        let inode = &mut self.inodes[slot.existing()?];
        check_writable(ids, inode)?;
        set_attributes(ids, &mut inode.metadata, wanted)?;
        (inode.body, inode.metadata.size, inode.metadata.modified) = (body, size, SystemTime::now());
        Ok(())
    }

    fn create(&mut self, slot: &Slot, kind: FileKind, body: Body, wanted: Attributes) -> io::Result<&mut Metadata> {
        let directory = self.inodes[slot.directory()?].metadata;
        let index = self.inodes.len();
        let now = SystemTime::now();
        let mode = match kind {
            FileKind::Symlink => 0o777,
            // It is set below, and reading the umask is slow.
            _ if wanted.mode.is_some() => 0,
            FileKind::Dir => 0o777 & !current_umask() | directory.mode & SETGID,
            _ => 0o666 & !current_umask(),
        };
        let mut metadata = Metadata {
            kind,
            mode,
            uid: self.ids().0,
            gid: if directory.mode & SETGID == 0 { self.ids().1 } else { directory.gid },
            size: 0,
            accessed: now,
            modified: now,
            changed: now,
            identity: (directory.identity.0, u64::MAX - index as u64),
            links: 1,
            device: (0, 0),
        };
        set_attributes(self.ids(), &mut metadata, wanted)?;
        self.put(slot, Some(index))?;
        let assumption = self.assumption.borrow().clone();
        self.inodes.push(Inode { metadata, body, entries: BTreeMap::new(), assumption });
        Ok(&mut self.inodes[index].metadata)
    }

    fn hard_link(&mut self, slot: &Slot, target: &Path) -> io::Result<()> {
        let index = self.slot(target)?.existing()?;
        if self.inodes[index].metadata.is_dir() {
            return Err(Errno::PERM.into());
        }
        self.put(slot, Some(index))?;
        self.inodes[index].metadata.links += 1;
        Ok(())
    }

    fn rename(&mut self, from: &Slot, to: &Path) -> io::Result<()> {
        let to = self.slot(to)?;
        let moved = from.existing()?;
        if to.directories.contains(&moved) {
            return Err(Errno::INVAL.into());
        }
        if let Some(replaced) = to.inode {
            match (self.inodes[moved].metadata.is_dir(), self.inodes[replaced].metadata.is_dir()) {
                _ if replaced == moved => return Ok(()),
                (true, false) => return Err(Errno::NOTDIR.into()),
                (false, true) => return Err(Errno::ISDIR.into()),
                _ if self.is_occupied(replaced)? => return Err(Errno::NOTEMPTY.into()),
                _ => {}
            }
        }
        check_writable(self.ids(), &self.inodes[from.directory()?])?;
        self.put(&to, Some(moved))?;
        self.inodes[moved].metadata.links += 1;
        self.put(from, None)
    }
}

/// The kernel is asked where it can be, since it knows of ACLs and read-only mounts.
fn check_writable((uid, _): (u32, u32), inode: &Inode) -> io::Result<()> {
    let is_mine = inode.metadata.uid == uid;
    let allowed = uid == 0 || (is_mine && inode.metadata.mode & 0o200 != 0);
    let verdict = if let Body::Real(path) = &inode.body {
        rustix::fs::access(path, Access::WRITE_OK)
    } else {
        Err(Errno::ACCESS)
    };
    match verdict {
        Err(Errno::ACCESS) if allowed => Ok(()),
        verdict => Ok(verdict?),
    }
}

fn set_attributes((me, my_group): (u32, u32), metadata: &mut Metadata, wanted: Attributes) -> io::Result<()> {
    if me != 0 && wanted != Attributes::default() {
        let is_my_group = |gid| {
            gid == metadata.gid
                || gid == my_group
                || getgroups().is_ok_and(|groups| groups.iter().any(|group| group.as_raw() == gid))
        };
        let stays_mine = metadata.uid == me && wanted.uid.is_none_or(|uid| uid == metadata.uid);
        if !stays_mine || !wanted.gid.is_none_or(is_my_group) {
            return Err(Errno::PERM.into());
        }
    }
    if wanted.has_owner() && !metadata.is_dir() {
        metadata.mode &= if metadata.mode & 0o010 == 0 { !SETUID } else { !(SETUID | SETGID) };
    }
    metadata.uid = wanted.uid.unwrap_or(metadata.uid);
    metadata.gid = wanted.gid.unwrap_or(metadata.gid);
    if !metadata.is_symlink() {
        metadata.mode = wanted.mode.map_or(metadata.mode, |mode| mode & 0o7777);
    }
    Ok(())
}
