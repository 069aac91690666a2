use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::time::{Duration, SystemTime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Dir,
    Symlink,
    Fifo,
    Socket,
    CharDevice,
    BlockDevice,
}

/// What `stat` says of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metadata {
    pub kind: FileKind,
    /// The permission bits, with setuid, setgid and sticky.
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    pub accessed: SystemTime,
    pub modified: SystemTime,
    /// When the inode last changed.
    pub changed: SystemTime,
    /// The file system and inode numbers, which hard links share.
    pub identity: (u64, u64),
    pub links: u64,
    /// The major and minor numbers of a device.
    pub device: (u32, u32),
}

impl Metadata {
    pub fn is_file(&self) -> bool {
        self.kind == FileKind::File
    }

    pub fn is_dir(&self) -> bool {
        self.kind == FileKind::Dir
    }

    pub fn is_symlink(&self) -> bool {
        self.kind == FileKind::Symlink
    }

    /// The owner and mode, to give to another file.
    pub fn attributes(&self) -> Attributes {
        Attributes { mode: Some(self.mode), uid: Some(self.uid), gid: Some(self.gid) }
    }
}

impl From<fs::Metadata> for Metadata {
    fn from(stat: fs::Metadata) -> Self {
        let kind = match stat.file_type() {
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_dir() => FileKind::Dir,
            kind if kind.is_symlink() => FileKind::Symlink,
            kind if kind.is_fifo() => FileKind::Fifo,
            kind if kind.is_char_device() => FileKind::CharDevice,
            kind if kind.is_block_device() => FileKind::BlockDevice,
            _ => FileKind::Socket,
        };
        let changed = Duration::new(stat.ctime().try_into().unwrap_or(0), stat.ctime_nsec().try_into().unwrap_or(0));
        Self {
            kind,
            mode: stat.mode() & 0o7777,
            uid: stat.uid(),
            gid: stat.gid(),
            size: stat.size(),
            accessed: stat.accessed().unwrap_or(SystemTime::UNIX_EPOCH),
            modified: stat.modified().unwrap_or(SystemTime::UNIX_EPOCH),
            changed: SystemTime::UNIX_EPOCH + changed,
            identity: (stat.dev(), stat.ino()),
            links: stat.nlink(),
            device: (rustix::fs::major(stat.rdev()), rustix::fs::minor(stat.rdev())),
        }
    }
}

/// The owner and mode to give a file. What is `None` stays as it was, or for a new file, is the system's choice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    pub mode: Option<u32>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
}

impl Attributes {
    pub fn mode(mode: u32) -> Self {
        Self { mode: Some(mode), ..Self::default() }
    }

    /// Fills in what is not given from `other`.
    pub fn or(self, other: Self) -> Self {
        Self { mode: self.mode.or(other.mode), uid: self.uid.or(other.uid), gid: self.gid.or(other.gid) }
    }

    /// What is left to set on a file. A change of owner may clear bits of the mode, so that is then set again.
    pub(crate) fn lacking_in(self, file: &Metadata) -> Self {
        let uid = self.uid.filter(|uid| *uid != file.uid);
        let gid = self.gid.filter(|gid| *gid != file.gid);
        Self { mode: self.mode.filter(|mode| *mode != file.mode || uid.or(gid).is_some()), uid, gid }
    }

    pub(crate) fn has_owner(self) -> bool {
        self.uid.is_some() || self.gid.is_some()
    }
}
