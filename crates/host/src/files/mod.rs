//! Files. Every write is one [`Change`], made either on the disk or in a preview's overlay.

mod atomic;
mod attributes;
mod disk;
mod durable;
mod extended;
mod fake;
mod labels;
mod metadata;
mod overlay;
mod tree;

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub(crate) use durable::sync_directory;
pub(crate) use extended::Extended;
pub use metadata::{Attributes, FileKind, Metadata};
use natron_data::{Diagnostic, Dict, Kind, Result, error, msgpack};
pub(crate) use overlay::Overlay;

use crate::Host;

/// How many links the kernel follows in one path.
const MAX_LINKS: usize = 40;

/// What is still to be done for the files that were written.
#[derive(Default)]
pub(crate) struct Pending {
    unsynced: RefCell<durable::Unsynced>,
    unlabeled: RefCell<labels::Unlabeled>,
}

/// An open file.
pub trait Reader: Read + Seek {}

impl<T: Read + Seek> Reader for T {}

/// What to put in a file.
pub enum Content<'a> {
    Bytes(&'a [u8]),
    /// A copy of another file, which is never held in memory.
    File(&'a Path),
    /// An error from the reader leaves the old file as it was.
    Stream(&'a mut dyn Read),
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Content<'a> {
    fn from(bytes: &'a T) -> Self {
        Self::Bytes(bytes.as_ref())
    }
}

/// A change to one path. None of them follows a link in the path's last part.
pub(crate) enum Change<'a> {
    Write(Content<'a>, Attributes),
    /// Writes in place, which is not atomic.
    Overwrite(Content<'a>),
    MakeDir(Attributes),
    MakeNode(FileKind, (u32, u32), Attributes),
    Symlink(&'a Path),
    HardLink(&'a Path),
    RenameTo(&'a Path),
    Remove,
    RemoveTree,
    Attributes(Attributes),
    Times {
        accessed: SystemTime,
        modified: SystemTime,
    },
}

impl<'a> Change<'a> {
    /// The same change, to try once more, if it takes room on the disk and does not use up a stream.
    pub(crate) fn repeat(&self) -> Option<Self> {
        let repeat = |content: &Content<'a>| match *content {
            Content::Bytes(bytes) => Some(Content::Bytes(bytes)),
            Content::File(path) => Some(Content::File(path)),
            Content::Stream(_) => None,
        };
        match *self {
            Self::Write(ref content, attributes) => Some(Self::Write(repeat(content)?, attributes)),
            Self::Overwrite(ref content) => Some(Self::Overwrite(repeat(content)?)),
            Self::MakeDir(attributes) => Some(Self::MakeDir(attributes)),
            Self::Symlink(target) => Some(Self::Symlink(target)),
            _ => None,
        }
    }
}

/// The disk, or a preview of it.
trait FileSystem {
    fn stat(&self, path: &Path, follow: bool) -> io::Result<Metadata>;
    fn open(&self, path: &Path) -> io::Result<Box<dyn Reader>>;
    fn read_dir(&self, path: &Path) -> io::Result<Vec<OsString>>;
    fn read_link(&self, path: &Path) -> io::Result<PathBuf>;
    fn change(&mut self, path: &Path, change: Change<'_>) -> io::Result<()>;
}

/// Reading. Errors name the path, and are of [`Kind::Missing`] when it is not there.
impl Host {
    /// What is at the path, following links. `None` if nothing is.
    pub fn stat(&self, path: impl AsRef<Path>) -> Result<Option<Metadata>> {
        self.examine(path.as_ref(), true)
    }

    /// As [`Host::stat`], but describes a link itself.
    pub fn lstat(&self, path: impl AsRef<Path>) -> Result<Option<Metadata>> {
        self.examine(path.as_ref(), false)
    }

    /// As [`Host::stat`], when nothing being there is an error.
    pub fn require(&self, path: impl AsRef<Path>) -> Result<Metadata> {
        let path = path.as_ref();
        self.stat(path)?.ok_or_else(|| error!("{} does not exist", path.display()).with_kind(Kind::Missing))
    }

    /// False for a link that leads nowhere.
    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        matches!(self.stat(path), Ok(Some(_)))
    }

    pub fn is_file(&self, path: impl AsRef<Path>) -> bool {
        matches!(self.stat(path), Ok(Some(found)) if found.is_file())
    }

    pub fn is_dir(&self, path: impl AsRef<Path>) -> bool {
        matches!(self.stat(path), Ok(Some(found)) if found.is_dir())
    }

    pub fn is_symlink(&self, path: impl AsRef<Path>) -> bool {
        matches!(self.lstat(path), Ok(Some(found)) if found.is_symlink())
    }

    pub fn open(&self, path: impl AsRef<Path>) -> Result<Box<dyn Reader>> {
        let path = path.as_ref();
        self.view(|files| files.open(path)).map_err(|error| failure("read", path, &error))
    }

    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(&path)?.read_to_end(&mut bytes).map_err(|error| failure("read", path.as_ref(), &error))?;
        Ok(bytes)
    }

    /// Refuses a file that is not UTF-8, since writing a repaired copy back would damage it.
    pub fn read_text(&self, path: impl AsRef<Path>) -> Result<String> {
        String::from_utf8(self.read(&path)?).map_err(|_| error!("{} is not UTF-8 text", path.as_ref().display()))
    }

    /// As [`Host::read_text`], with `None` for a file that is not there.
    pub fn read_text_if_exists(&self, path: impl AsRef<Path>) -> Result<Option<String>> {
        match self.read_text(path) {
            Err(error) if error.kind() == Kind::Missing => Ok(None),
            read => read.map(Some),
        }
    }

    /// The dict in a MessagePack file, or an empty one if there is no file. `remedy` is the hint for a damaged one.
    pub fn read_packed_dict(&self, path: impl AsRef<Path>, remedy: &str) -> Result<Dict> {
        let path = path.as_ref();
        if !self.is_file(path) {
            return Ok(Dict::new());
        }
        let dict = msgpack::load(&self.read(path)?).ok().and_then(|value| value.as_dict().cloned());
        dict.ok_or_else(|| error!("{} is damaged", path.display()).hint(remedy))
    }

    /// The names in a directory, sorted.
    pub fn read_dir(&self, path: impl AsRef<Path>) -> Result<Vec<OsString>> {
        let path = path.as_ref();
        let mut names = self.view(|files| files.read_dir(path)).map_err(|error| failure("list", path, &error))?;
        names.sort_unstable();
        Ok(names)
    }

    pub fn read_link(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = path.as_ref();
        self.view(|files| files.read_link(path)).map_err(|error| failure("read the link", path, &error))
    }

    /// Where the links in a path's last part lead, whether or not anything is there.
    pub fn follow(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let mut current = path.as_ref().to_owned();
        for _ in 0..MAX_LINKS {
            let Ok(target) = self.view(|files| files.read_link(&current)) else { return Ok(current) };
            current.pop();
            current.push(target);
        }
        Err(failure("follow", path.as_ref(), &rustix::io::Errno::LOOP.into()))
    }

    fn examine(&self, path: &Path, follow: bool) -> Result<Option<Metadata>> {
        match self.view(|files| files.stat(path, follow)) {
            Ok(found) => Ok(Some(found)),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(error) => Err(failure("examine", path, &error)),
        }
    }

    fn view<T>(&self, read: impl FnOnce(&dyn FileSystem) -> T) -> T {
        match self.previews.innermost() {
            Some(preview) if !preview.files.is_empty() => read(&preview.files),
            _ => match &self.fake {
                Some(fake) => read(&*fake.files.borrow()),
                None => read(&disk::Disk),
            },
        }
    }
}

/// Writing.
impl Host {
    /// Makes or atomically replaces a file, following links. It keeps its owner, mode, ACLs and extended attributes.
    pub fn write<'a>(&self, path: impl AsRef<Path>, content: impl Into<Content<'a>>) -> Result<()> {
        self.write_with(path, content, Attributes::default())
    }

    /// As [`Host::write`]. The file has its new owner and mode before anyone can open it.
    pub fn write_with<'a>(
        &self,
        path: impl AsRef<Path>,
        content: impl Into<Content<'a>>,
        attributes: Attributes,
    ) -> Result<()> {
        self.write_over(self.follow(path)?, content, attributes)
    }

    /// As [`Host::write_with`], but a link at the path is replaced and not followed.
    pub fn write_over<'a>(
        &self,
        path: impl AsRef<Path>,
        content: impl Into<Content<'a>>,
        attributes: Attributes,
    ) -> Result<()> {
        let content = content.into();
        if let Content::File(source) = content {
            self.require(source)?;
        }
        self.change("write", path.as_ref(), Change::Write(content, attributes))
    }

    /// As [`Host::write`], for a change to part of a file. One with hard links is written in place, so that all of
    /// its names have the change.
    pub fn edit<'a>(&self, path: impl AsRef<Path>, content: impl Into<Content<'a>>) -> Result<()> {
        match self.stat(&path)? {
            Some(file) if file.is_file() && file.links > 1 => {
                self.change("write", &self.follow(path)?, Change::Overwrite(content.into()))
            }
            _ => self.write(path, content),
        }
    }

    pub fn make_dir(&self, path: impl AsRef<Path>, attributes: Attributes) -> Result<()> {
        self.change("make the directory", path.as_ref(), Change::MakeDir(attributes))
    }

    /// Makes a named pipe, or a device with these major and minor numbers.
    pub fn make_node(
        &self,
        path: impl AsRef<Path>,
        kind: FileKind,
        device: (u32, u32),
        attributes: Attributes,
    ) -> Result<()> {
        self.change("make", path.as_ref(), Change::MakeNode(kind, device, attributes))
    }

    /// Makes `path` a link to `target`, atomically replacing anything there but a directory.
    pub fn symlink(&self, target: impl AsRef<Path>, path: impl AsRef<Path>) -> Result<()> {
        self.change("make the link", path.as_ref(), Change::Symlink(target.as_ref()))
    }

    /// Makes `path` another name for `target`, atomically replacing anything there but a directory.
    pub fn hard_link(&self, target: impl AsRef<Path>, path: impl AsRef<Path>) -> Result<()> {
        self.change("make the hard link", path.as_ref(), Change::HardLink(target.as_ref()))
    }

    /// Moves a file or directory, by copying it if the new place is on another file system.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
        let (from, to) = (from.as_ref(), to.as_ref());
        match self.try_change(from, Change::RenameTo(to)) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                self.copy_tree(from, to, true)?;
                // Nothing orders the writes to one disk before those to another.
                self.sync()?;
                self.remove_tree(from)
            }
            moved => moved.map_err(|error| failure(&format!("move {} to", from.display()), to, &error)),
        }
    }

    /// Removes a file, a link or an empty directory.
    pub fn remove(&self, path: impl AsRef<Path>) -> Result<()> {
        self.change("remove", path.as_ref(), Change::Remove)
    }

    /// Removes anything, with all that it holds. It never follows a link.
    pub fn remove_tree(&self, path: impl AsRef<Path>) -> Result<()> {
        // Without its trailing slash, `link/` names the link and not the directory behind it.
        self.change("remove", path.as_ref().components().as_path(), Change::RemoveTree)
    }

    /// Sets the owner and then the mode of the path itself. A link has an owner, but no mode to set.
    pub fn set_attributes(&self, path: impl AsRef<Path>, attributes: Attributes) -> Result<()> {
        self.change("set the owner or mode of", path.as_ref(), Change::Attributes(attributes))
    }

    /// Follows links.
    pub fn chmod(&self, path: impl AsRef<Path>, mode: u32) -> Result<()> {
        self.set_attributes(self.follow(path)?, Attributes::mode(mode))
    }

    /// Follows links.
    pub fn chown(&self, path: impl AsRef<Path>, uid: Option<u32>, gid: Option<u32>) -> Result<()> {
        self.set_attributes(self.follow(path)?, Attributes { mode: None, uid, gid })
    }

    /// Sets the times of the path itself.
    pub fn set_times(&self, path: impl AsRef<Path>, accessed: SystemTime, modified: SystemTime) -> Result<()> {
        self.change("set the times of", path.as_ref(), Change::Times { accessed, modified })
    }

    fn change(&self, verb: &str, path: &Path, change: Change<'_>) -> Result<()> {
        self.try_change(path, change).map_err(|error| match path.parent() {
            Some(directory)
                if error.kind() == ErrorKind::NotFound && directory.has_root() && !self.exists(directory) =>
            {
                error!("cannot {verb} {}: the directory {} does not exist", path.display(), directory.display())
                    .with_kind(Kind::Missing)
            }
            _ => failure(verb, path, &error),
        })
    }

    fn try_change(&self, path: &Path, change: Change<'_>) -> io::Result<()> {
        if let Some(mut preview) = self.preview() {
            preview.tally.files += 1;
            return preview.files.change(path, change);
        }
        self.changes.count_write();
        let holds_accounts = |path: &Path| ["passwd", "group", "nsswitch.conf"].iter().any(|name| path.ends_with(name));
        if holds_accounts(path) || matches!(change, Change::RenameTo(to) if holds_accounts(to)) {
            self.forget_accounts();
        }
        let changed = match &self.fake {
            Some(fake) => self.change_on_fake(fake, path, change),
            None => self.change_on_disk(path, change),
        };
        if changed.is_ok() && !self.recording.is_suspended() {
            self.changes.count_change();
        }
        changed
    }

    fn change_on_disk(&self, path: &Path, change: Change<'_>) -> io::Result<()> {
        if !self.recording.is_suspended() {
            // A mount point's attributes are on the disk that is mounted there.
            let is_own = matches!(change, Change::Attributes(_) | Change::Times { .. }) && path.is_dir();
            self.will_change_in(path.parent().filter(|_| !is_own).unwrap_or(path));
            self.will_need_label(path, &change);
        }
        self.journaled(path, change, |change, is_vacant| match is_vacant {
            true => disk::Disk.make(path, change),
            false => disk::Disk.change(path, change).map(|()| None),
        })
    }
}

/// "cannot read /etc/motd: Permission denied".
pub fn failure(verb: &str, path: &Path, error: &io::Error) -> Diagnostic {
    let kind = if error.kind() == ErrorKind::NotFound { Kind::Missing } else { Kind::General };
    error!("cannot {verb} {}", path.display()).caused_by(error).with_kind(kind)
}
