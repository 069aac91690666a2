//! The copies on disk of a state tree that another machine serves.

use std::fs::{self, File, Permissions};
use std::io::{Seek, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use natron_data::digest::Algorithm;
use natron_data::{Result, posix};
use natron_host::failure;

use crate::store::private_directory;

pub struct FileCache(PathBuf);

/// What the server says of a file.
pub struct FileVersion {
    pub algorithm: Algorithm,
    pub hash: String,
    pub mode: Option<u32>,
}

impl FileVersion {
    fn is_in(&self, mut file: &File) -> bool {
        file.rewind().and_then(|()| self.algorithm.hex_of(&mut file)).is_ok_and(|hash| hash == self.hash)
    }

    /// The copy has the original's mode, for `keep_mode`. Its directory keeps other users out.
    fn stamp(&self, file: &File) -> std::io::Result<()> {
        let held = file.metadata()?.mode() & 0o7777;
        self.mode.filter(|mode| *mode != held).map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))
    }
}

/// The path without `.` and `..`, if it stays beneath where it starts.
fn confined(path: &str) -> Option<String> {
    let plain = posix::normalize(path);
    let is_inside = !plain.starts_with('/') && !matches!(plain.split('/').next(), Some("." | ".." | ""));
    (is_inside && !plain.contains('\0')).then_some(plain)
}

impl FileCache {
    pub fn new(cachedir: &Path) -> Self {
        Self(cachedir.join("files"))
    }

    /// Where a file's copy belongs, unless that would be outside the cache.
    pub fn place(&self, saltenv: &str, path: &str) -> Option<PathBuf> {
        Some(self.0.join(confined(saltenv)?).join(confined(path)?))
    }

    /// Has `download` give the content, unless the copy is that version already. Says whether it now is.
    pub fn update(
        &self,
        copy: &Path,
        version: &FileVersion,
        download: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<bool> {
        let trouble = |cause| failure("write", copy, &cause);
        if let Some(file) = File::open(copy).ok().filter(|file| version.is_in(file)) {
            return version.stamp(&file).map_err(trouble).map(|()| true);
        }
        let draft = tempfile::NamedTempFile::new_in(self.make_room(copy)?).map_err(trouble)?;
        download(&mut |chunk| draft.as_file().write_all(chunk).map_err(trouble))?;
        if !version.is_in(draft.as_file()) {
            return Ok(false);
        }
        version.stamp(draft.as_file()).map_err(trouble)?;
        draft.persist(copy).map_err(|failed| trouble(failed.error)).map(|_| true)
    }

    /// Makes a copy's directory. What was once a file on the server may now be a directory, or the reverse.
    fn make_room<'a>(&self, copy: &'a Path) -> Result<&'a Path> {
        let directory = copy.parent().unwrap_or(copy);
        for above in directory.ancestors().take_while(|above| *above != self.0).filter(|above| above.is_file()) {
            fs::remove_file(above).map_err(|cause| failure("remove", above, &cause))?;
        }
        if copy.is_dir() {
            fs::remove_dir_all(copy).map_err(|cause| failure("remove", copy, &cause))?;
        }
        private_directory(&self.0)?;
        // A copy can be fetched again, so nothing here is synced.
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(directory);
        made.map(|()| directory).map_err(|cause| failure("make", directory, &cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_lead_out_of_the_cache() {
        assert_eq!(confined("a/./b/../c").as_deref(), Some("a/c"));
        for path in ["../a", "a/../../b", "/etc/shadow", "//etc", "", ".", "a/..", "a\0b"] {
            assert_eq!(confined(path), None, "{path}");
        }
    }
}
