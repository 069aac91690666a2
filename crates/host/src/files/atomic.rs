//! Replacing a file so that it is never seen half written.
//!
//! The new content goes into a file with no name, which vanishes if the process dies or the disk fills. It gets its
//! owner, mode and extended attributes there, and only then a name.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::{AtFlags, CWD, FallocateFlags, Mode, OFlags, XattrFlags};
use rustix::io::Errno;

use super::extended::{ACLS, Extended};
use super::{Attributes, Content, Metadata, attributes, durable};

pub(super) fn write(path: &Path, content: Content<'_>, wanted: Attributes) -> io::Result<()> {
    let old = match fs::symlink_metadata(path).map(Metadata::from) {
        Ok(old) if old.is_dir() => return Err(Errno::ISDIR.into()),
        Ok(old) if old.is_symlink() => return create(path, content, wanted).map(drop),
        Ok(old) if old.is_file() => old,
        Ok(_) => return fill(&mut OpenOptions::new().write(true).open(path)?, content),
        Err(error) if error.kind() == ErrorKind::NotFound => return create(path, content, wanted).map(drop),
        Err(error) => return Err(error),
    };
    let attributes = wanted.or(old.attributes());
    let mut draft = match Draft::new(path, attributes, true) {
        Err(error) if forbids_replacing(&error) => return overwrite(path, content, wanted),
        draft => draft?,
    };
    fill(&mut draft.file, content)?;
    match draft.publish(path, attributes, true) {
        Err(error) if forbids_replacing(&error) => {
            draft.file.rewind()?;
            overwrite(path, Content::Stream(&mut draft.file), wanted)
        }
        published => published.map(drop),
    }
}

/// As [`write`], where there is no file to take after. Returns what it made, if it saw that on the way.
pub(super) fn create(path: &Path, content: Content<'_>, attributes: Attributes) -> io::Result<Option<Metadata>> {
    let mut draft = Draft::new(path, attributes, true)?;
    fill(&mut draft.file, content)?;
    draft.publish(path, attributes, false)
}

/// Whether a file that may well be writable cannot be swapped for another: it is a mount point, is in `/proc` or a
/// directory that is not ours, or has an owner that we cannot give.
fn forbids_replacing(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::BUSY | Errno::ACCESS | Errno::PERM | Errno::ROFS | Errno::NOENT))
}

/// Writes in place. The content is whole, and the space for it reserved, before the first byte changes.
pub(super) fn overwrite(path: &Path, content: Content<'_>, wanted: Attributes) -> io::Result<()> {
    let mut bytes = Vec::new();
    fill(&mut bytes, content)?;
    let mut file = OpenOptions::new().write(true).open(path)?;
    let length = bytes.len() as u64;
    if let Err(error @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) =
        rustix::fs::fallocate(&file, FallocateFlags::KEEP_SIZE, 0, length)
    {
        return Err(error.into());
    }
    attributes::set_attributes(path, wanted)?;
    file.write_all(&bytes)?;
    if file.metadata()?.len() > length {
        file.set_len(length)?;
    }
    match rustix::fs::fdatasync(&file) {
        // The kernel's own files have nothing to flush.
        Err(Errno::INVAL) => Ok(()),
        flushed => Ok(flushed?),
    }
}

fn fill(into: &mut impl Write, content: Content<'_>) -> io::Result<()> {
    match content {
        Content::Bytes(bytes) => into.write_all(bytes),
        Content::File(source) => io::copy(&mut File::open(source)?, into).map(drop),
        Content::Stream(reader) => io::copy(reader, into).map(drop),
    }
}

/// A file being written beside its target.
struct Draft {
    file: File,
    /// Only on a file system that has no nameless files.
    name: Option<PathBuf>,
}

impl Draft {
    fn new(path: &Path, attributes: Attributes, nameless: bool) -> io::Result<Self> {
        if nameless {
            let directory =
                path.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."));
            let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
            // Nobody else can open it yet, so it need not start private.
            match rustix::fs::open(directory, flags, Mode::from_raw_mode(attributes.mode.unwrap_or(0o666) & 0o777)) {
                Err(Errno::OPNOTSUPP | Errno::ISDIR | Errno::INVAL) => {}
                opened => return Ok(Self { file: opened?.into(), name: None }),
            }
        }
        let mode = if attributes.mode.is_some() { 0o600 } else { 0o666 };
        let create = |name: &Path| OpenOptions::new().read(true).write(true).create_new(true).mode(mode).open(name);
        let (name, file) = make_spare(path, create)?;
        Ok(Self { file, name: Some(name) })
    }

    fn publish(&mut self, path: &Path, attributes: Attributes, replacing: bool) -> io::Result<Option<Metadata>> {
        // Some file systems refuse `chown` even when it would change nothing.
        let found = Metadata::from(self.file.metadata()?);
        let lacking = attributes.lacking_in(&found);
        if lacking.has_owner() {
            fchown(&self.file, lacking.uid, lacking.gid)?;
        }
        if replacing {
            self.copy_extended_attributes(path)?;
        }
        // An ACL that was copied has set the mode too.
        if let Some(mode) = if replacing { attributes.mode } else { lacking.mode } {
            self.file.set_permissions(Permissions::from_mode(mode))?;
        }
        durable::write_out(&self.file, replacing)?;
        if let Some(name) = &self.name {
            fs::rename(name, path)?;
            self.name = None;
            return Ok(None);
        }
        match place(path, |name| self.link(name)) {
            // Without /proc, an ordinary user may have no way to name the file.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let mut named = Self::new(path, attributes, false)?;
                self.file.rewind()?;
                fill(&mut named.file, Content::Stream(&mut self.file))?;
                named.publish(path, attributes, replacing)
            }
            placed => placed.map(|()| (!replacing && lacking == Attributes::default()).then_some(found)),
        }
    }

    fn copy_extended_attributes(&self, from: &Path) -> io::Result<()> {
        // The directory's default ACL gave the draft one, which the old file may have lacked. Most have none to remove.
        _ = rustix::fs::fremovexattr(&self.file, ACLS[0]);
        Extended::of(from)?.give(|name, value| rustix::fs::fsetxattr(&self.file, name, value, XattrFlags::empty()))
    }

    fn link(&self, name: &Path) -> io::Result<()> {
        match rustix::fs::linkat(&self.file, "", CWD, name, AtFlags::EMPTY_PATH) {
            // Before Linux 6.10, that needs a capability.
            Err(Errno::NOENT) => {
                let open = format!("/proc/self/fd/{}", self.file.as_raw_fd());
                Ok(rustix::fs::linkat(CWD, open, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
            }
            linked => Ok(linked?),
        }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            let _ = fs::remove_file(name);
        }
    }
}

/// Has `make` create the path, or if something is there, a spare name that is then renamed over it.
pub(super) fn place(path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    match make(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let (spare, ()) = make_spare(path, make)?;
            fs::rename(&spare, path).inspect_err(|_| drop(fs::remove_file(&spare)))
        }
        made => made,
    }
}

fn make_spare<T>(beside: &Path, make: impl Fn(&Path) -> io::Result<T>) -> io::Result<(PathBuf, T)> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    loop {
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let name = beside.with_file_name(format!(".natron-{}-{number}", std::process::id()));
        match make(&name) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => return Ok((name, made?)),
        }
    }
}
