//! The file system as a preview would leave it.
//!
//! It is a tree of inodes that holds only what was changed, and the directories above that. A held directory remembers the
//! real directory behind it and looks there for other names, so moving or removing a large tree costs nothing.

mod change;
mod detached;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::io::{self, Cursor, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rustix::io::Errno;

use super::disk::Disk;
use super::{Change, FileKind, FileSystem, MAX_LINKS, Metadata, Reader};

const MAX_NAME: usize = 255;
const ROOT: usize = 0;

#[derive(Clone, Default)]
pub(crate) struct Overlay {
    inodes: Vec<Inode>,
    /// It holds a fake machine's files, which are changed as root whoever runs the test.
    is_detached: bool,
    /// The real files that are held, by identity, so that their hard links change with them.
    held: HashMap<(u64, u64), usize>,
    /// The latest thing that may have changed the machine in ways that are not held here.
    pub doubt: Option<String>,
    /// The guess that the running state relies on.
    assumption: RefCell<Option<Rc<str>>>,
}

#[derive(Clone)]
struct Inode {
    metadata: Metadata,
    body: Body,
    /// A directory's changed names. `None` is one that was removed.
    entries: BTreeMap<OsString, Option<usize>>,
    /// The guess that its making relied on.
    assumption: Option<Rc<str>>,
}

#[derive(Clone)]
enum Body {
    /// The content, or the other names, are those of this real path.
    Real(PathBuf),
    Bytes(Rc<[u8]>),
    Link(PathBuf),
    Empty,
}

/// An inode that a look-up came to. It has an index if the overlay holds it.
struct Found<'a> {
    inode: Cow<'a, Inode>,
    index: Option<usize>,
}

/// The end of a look-up.
struct Route<'a> {
    /// From the root down to the directory that has the name.
    directories: Vec<(OsString, Found<'a>)>,
    name: OsString,
    found: Option<Found<'a>>,
}

impl Inode {
    fn real(path: PathBuf) -> io::Result<Self> {
        let metadata = Disk.stat(&path, false)?;
        let body = if metadata.is_symlink() { Body::Link(Disk.read_link(&path)?) } else { Body::Real(path) };
        Ok(Self { metadata, body, entries: BTreeMap::new(), assumption: None })
    }

    fn names(&self) -> io::Result<Vec<OsString>> {
        if !self.metadata.is_dir() {
            return Err(Errno::NOTDIR.into());
        }
        let mut names = if let Body::Real(path) = &self.body { Disk.read_dir(path)? } else { Vec::new() };
        names.retain(|name| !self.entries.contains_key(name));
        names.extend(self.entries.iter().filter(|(_, entry)| entry.is_some()).map(|(name, _)| name.clone()));
        Ok(names)
    }
}

impl Overlay {
    pub fn is_empty(&self) -> bool {
        self.inodes.is_empty()
    }

    pub fn assume(&self, what: &str) -> bool {
        let Some(doubt) = &self.doubt else { return false };
        self.assumption.replace(Some(format!("{doubt} may supply {what}").into()));
        true
    }

    pub fn take_assumption(&self) -> Option<String> {
        self.assumption.take().map(|assumption| assumption.to_string())
    }

    fn at(&self, index: usize) -> Found<'_> {
        if let Some(assumption) = &self.inodes[index].assumption {
            self.assumption.borrow_mut().get_or_insert_with(|| assumption.clone());
        }
        Found { inode: Cow::Borrowed(&self.inodes[index]), index: Some(index) }
    }

    fn child(&self, directory: &Inode, name: &OsStr) -> io::Result<Option<Found<'_>>> {
        if name.len() > MAX_NAME {
            return Err(Errno::NAMETOOLONG.into());
        }
        if name.as_encoded_bytes().contains(&0) {
            return Err(Errno::INVAL.into());
        }
        if let Some(entry) = directory.entries.get(name) {
            return Ok(entry.map(|index| self.at(index)));
        }
        let Body::Real(path) = &directory.body else { return Ok(None) };
        match Inode::real(path.join(name)) {
            Ok(inode) => Ok(Some(match self.held.get(&inode.metadata.identity) {
                Some(index) => self.at(*index),
                None => Found { inode: Cow::Owned(inode), index: None },
            })),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Looks a path up as the kernel does. Only its last part may be missing.
    fn route(&self, path: &Path, follow: bool) -> io::Result<Route<'_>> {
        if path.as_os_str().is_empty() {
            return Err(Errno::NOENT.into());
        }
        let reversed = |path: &Path| -> Vec<OsString> {
            let parts =
                path.components().rev().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
            parts.map(|part| part.as_os_str().to_owned()).collect()
        };
        let mut pending = reversed(&std::path::absolute(path)?);
        let mut directories = vec![(OsString::new(), self.at(ROOT))];
        let mut links = 0;
        while let Some(name) = pending.pop() {
            if name == ".." {
                directories.truncate((directories.len() - 1).max(1));
                continue;
            }
            let found = self.child(&directories[directories.len() - 1].1.inode, &name)?;
            let is_last = pending.is_empty();
            if let Some(Body::Link(target)) = found.as_ref().map(|found| &found.inode.body)
                && (follow || !is_last)
            {
                links += 1;
                if links > MAX_LINKS {
                    return Err(Errno::LOOP.into());
                }
                if target.has_root() {
                    directories.truncate(1);
                }
                pending.extend(reversed(target));
                continue;
            }
            match found {
                found if is_last => return Ok(Route { directories, name, found }),
                Some(found) if found.inode.metadata.is_dir() => directories.push((name, found)),
                Some(_) => return Err(Errno::NOTDIR.into()),
                None => return Err(Errno::NOENT.into()),
            }
        }
        let (name, found) = directories.pop().ok_or(Errno::NOENT)?;
        Ok(Route { directories, name, found: Some(found) })
    }

    fn find(&self, path: &Path, follow: bool) -> io::Result<Cow<'_, Inode>> {
        let wants_directory = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let inode = self.route(path, follow || wants_directory)?.found.ok_or(Errno::NOENT)?.inode;
        if wants_directory && !inode.metadata.is_dir() { Err(Errno::NOTDIR.into()) } else { Ok(inode) }
    }
}

impl FileSystem for Overlay {
    fn stat(&self, path: &Path, follow: bool) -> io::Result<Metadata> {
        Ok(self.find(path, follow)?.metadata)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Reader>> {
        let inode = self.find(path, true)?;
        match &inode.body {
            _ if inode.metadata.kind == FileKind::Dir => Err(Errno::ISDIR.into()),
            Body::Real(path) => Disk.open(path),
            Body::Bytes(bytes) => Ok(Box::new(Cursor::new(bytes.clone()))),
            Body::Link(_) | Body::Empty => Ok(Box::new(io::empty())),
        }
    }

    fn read_dir(&self, path: &Path) -> io::Result<Vec<OsString>> {
        self.find(path, true)?.names()
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        if let Body::Link(target) = &self.find(path, false)?.body {
            Ok(target.clone())
        } else {
            Err(Errno::INVAL.into())
        }
    }

    fn change(&mut self, path: &Path, change: Change<'_>) -> io::Result<()> {
        if self.is_empty() {
            self.inodes.push(Inode::real("/".into())?);
        }
        match change {
            Change::Write(..) | Change::MakeDir(_) | Change::MakeNode(..) => self.assume_parent(path)?,
            Change::Symlink(_) | Change::HardLink(_) => self.assume_parent(path)?,
            Change::RenameTo(to) => self.assume_parent(to)?,
            _ => {}
        }
        self.apply(path, change)
    }
}
