//! The real file system.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{AtFlags, CWD, FileType, Mode, Timespec, Timestamps};

use super::attributes::set_attributes;
use super::{Attributes, Change, FileKind, FileSystem, Metadata, Reader, atomic};

pub(super) struct Disk;

impl Disk {
    /// As [`FileSystem::change`], at a path that was just seen to have nothing. Returns what it made, if it saw
    /// that on the way.
    pub(super) fn make(&mut self, path: &Path, change: Change<'_>) -> io::Result<Option<Metadata>> {
        match change {
            Change::Write(content, attributes) => atomic::create(path, content, attributes),
            Change::MakeDir(attributes) => make_dir(path, attributes),
            change => self.change(path, change).map(|()| None),
        }
    }
}

impl FileSystem for Disk {
    fn stat(&self, path: &Path, follow: bool) -> io::Result<Metadata> {
        if follow { fs::metadata(path) } else { fs::symlink_metadata(path) }.map(Metadata::from)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Reader>> {
        Ok(Box::new(File::open(path)?))
    }

    fn read_dir(&self, path: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        fs::read_link(path)
    }

    fn change(&mut self, path: &Path, change: Change<'_>) -> io::Result<()> {
        match change {
            Change::Write(content, attributes) => atomic::write(path, content, attributes),
            Change::Overwrite(content) => atomic::overwrite(path, content, Attributes::default()),
            Change::MakeDir(attributes) => make_dir(path, attributes).map(drop),
            Change::MakeNode(kind, device, attributes) => make_node(path, kind, device, attributes),
            Change::Symlink(target) => atomic::place(path, |name| symlink(target, name)),
            Change::HardLink(target) => {
                // Renaming one name of a file onto another does nothing, and would leave the spare name behind.
                let identity = self.stat(target, false)?.identity;
                if self.stat(path, false).is_ok_and(|found| found.identity == identity && !found.is_dir()) {
                    return Ok(());
                }
                atomic::place(path, |name| fs::hard_link(target, name))
            }
            Change::RenameTo(to) => fs::rename(path, to),
            Change::Remove => remove(path, |directory| fs::remove_dir(directory)),
            Change::RemoveTree => remove(path, |directory| fs::remove_dir_all(directory)),
            Change::Attributes(attributes) => set_attributes(path, attributes),
            Change::Times { accessed, modified } => {
                let times = Timestamps { last_access: timespec(accessed)?, last_modification: timespec(modified)? };
                Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
            }
        }
    }
}

fn remove(path: &Path, remove_directory: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::IsADirectory => remove_directory(path),
        removed => removed,
    }
}

fn make_dir(path: &Path, attributes: Attributes) -> io::Result<Option<Metadata>> {
    DirBuilder::new().mode(attributes.mode.unwrap_or(0o777) & 0o777).create(path)?;
    let found = fs::symlink_metadata(path)?.into();
    let lacking = attributes.lacking_in(&found);
    set_attributes(path, lacking)?;
    Ok((lacking == Attributes::default()).then_some(found))
}

fn make_node(path: &Path, kind: FileKind, (major, minor): (u32, u32), attributes: Attributes) -> io::Result<()> {
    let kind = match kind {
        FileKind::Fifo => FileType::Fifo,
        FileKind::CharDevice => FileType::CharacterDevice,
        FileKind::BlockDevice => FileType::BlockDevice,
        FileKind::Socket => FileType::Socket,
        _ => return Err(ErrorKind::InvalidInput.into()),
    };
    let mode = Mode::from_raw_mode(attributes.mode.unwrap_or(0o666) & 0o777);
    rustix::fs::mknodat(CWD, path, kind, mode, rustix::fs::makedev(major, minor))?;
    set_attributes(path, attributes)
}

fn timespec(time: SystemTime) -> io::Result<Timespec> {
    let convert = |span| Timespec::try_from(span).map_err(|_| io::Error::from(ErrorKind::InvalidInput));
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => convert(after),
        Err(before) => convert(before.duration()).map(|span| -span),
    }
}
