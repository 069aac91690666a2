//! An overlay with no disk behind it, which holds a fake machine's files.

use std::io;
use std::path::Path;

use super::{Body, Inode, Overlay};
use crate::files::{Attributes, Change, FileSystem, Metadata};

impl Overlay {
    /// It has only one real directory, and empty ones above that.
    pub fn detached(real_directory: &Path) -> io::Result<Self> {
        let real = Inode::real(real_directory.to_owned())?;
        let metadata = Metadata { mode: 0o755, uid: 0, gid: 0, identity: (0, 0), ..real.metadata };
        let root = Inode { metadata, body: Body::Empty, ..real.clone() };
        let mut overlay = Self { inodes: vec![root], is_detached: true, ..Self::default() };
        let directories: Vec<&Path> = real_directory.ancestors().collect();
        for directory in directories.into_iter().rev().skip(1) {
            overlay.apply(directory, Change::MakeDir(Attributes::mode(0o755)))?;
        }
        overlay.inodes.pop();
        overlay.inodes.push(real);
        Ok(overlay)
    }

    pub fn text(&self, path: &Path) -> Option<String> {
        io::read_to_string(self.open(path).ok()?).ok()
    }
}
