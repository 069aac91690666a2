//! The files of a state tree or a pillar tree.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_data::Result;

/// Serves files by environment. Paths are relative, with `/`, and cannot lead out of the roots.
pub trait Files {
    fn environments(&self) -> Vec<String>;

    /// Where a file can be read on this machine, if the environment has it.
    fn find(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>>;

    /// As [`Files::find`], for one who only wants to keep clear of the file. What it holds is no input to the run.
    fn locate(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        self.find(saltenv, path)
    }

    /// The version that [`Files::find`] has just seen of the file that it gave, which saves looking again.
    fn just_found(&self, _local: &Path) -> Option<Stamp> {
        None
    }

    /// Whether messages must name a file by where it was read, even in a cache, so that a tool can find it again.
    fn is_named_by_local_path(&self) -> bool {
        false
    }

    /// Everything in the environment whose path begins with `prefix`.
    fn list(&self, saltenv: &str, prefix: &str) -> Result<Rc<Listing>>;

    /// Says how many changes the job has made to the machine. The tree may be on it, so what was remembered before a
    /// change must be asked for again.
    fn note_changes(&self, _count: u64) {}
}

/// Changes when a file does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub size: u64,
    inode: u64,
    changed: (i64, i64),
}

impl Stamp {
    /// As bytes that can be stored.
    pub fn to_bytes(self) -> Vec<u8> {
        [self.size, self.inode, self.changed.0.cast_unsigned(), self.changed.1.cast_unsigned()]
            .map(u64::to_le_bytes)
            .concat()
    }
}

impl From<&std::fs::Metadata> for Stamp {
    fn from(file: &std::fs::Metadata) -> Self {
        Self { size: file.len(), inode: file.ino(), changed: (file.ctime(), file.ctime_nsec()) }
    }
}

/// Paths in an environment, each list sorted.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub files: Vec<String>,
    pub dirs: Vec<String>,
    pub empty_dirs: Vec<String>,
    /// Each symbolic link, and its target as written. A link is also among the files or directories.
    pub links: Vec<(String, String)>,
}

impl Listing {
    /// The dotted names of the SLS files, sorted.
    pub fn sls_names(&self) -> Vec<String> {
        let name = |path: &String| {
            let stem = path.strip_suffix("/init.sls").or_else(|| path.strip_suffix(".sls"))?;
            Some(stem.replace('/', "."))
        };
        let mut names: Vec<_> = self.files.iter().filter_map(name).collect();
        names.sort();
        names.dedup();
        names
    }
}

/// A `salt://` address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SaltUrl<'a> {
    pub path: &'a str,
    /// The environment that `?saltenv=` names.
    pub saltenv: Option<&'a str>,
}

impl<'a> SaltUrl<'a> {
    pub fn parse(url: &'a str) -> Option<Self> {
        let rest = url.strip_prefix("salt://")?;
        let (path, saltenv) = match rest.split_once("?saltenv=") {
            Some((path, saltenv)) => (path, Some(saltenv)),
            // Salt drops the older `?env=` without reading it.
            None => (rest.split_once("?env=").map_or(rest, |(path, _)| path), None),
        };
        Some(Self { path: path.trim_start_matches('|').trim_start_matches('/'), saltenv })
    }
}
