//! Setting a path's owner and mode on the disk.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::Path;

use super::Attributes;

/// The owner goes first, since changing it clears the setuid and setgid bits.
pub(super) fn set_attributes(path: &Path, attributes: Attributes) -> io::Result<()> {
    if attributes.has_owner() {
        lchown(path, attributes.uid, attributes.gid)?;
    }
    match attributes.mode {
        Some(mode) if !fs::symlink_metadata(path)?.is_symlink() => {
            fs::set_permissions(path, Permissions::from_mode(mode))
        }
        _ => Ok(()),
    }
}
