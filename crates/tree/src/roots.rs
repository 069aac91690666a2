//! Serves files from directories on this machine: `file_roots` and `pillar_roots`.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_api::{Files, Listing, Stamp};
use natron_config::Roots;
use natron_data::regex::{Flags, Regex};
use natron_data::{Diagnostic, Dict, Result, Value, error, glob};

/// The environment that stands for any that is not named.
const ANY_ENV: &str = "__env__";

/// Nothing is cached, so an edit is seen at once, even one that an earlier state made.
pub struct FileRoots {
    roots: Roots,
    ignore_globs: Vec<Value>,
    ignore_regexes: Vec<Regex>,
    follow_links: bool,
    ignore_links: bool,
    last_found: Cell<Option<(PathBuf, Stamp)>>,
}

impl FileRoots {
    /// `opts` may hold `file_ignore_glob`, `file_ignore_regex` and the `fileserver_*symlinks` options.
    pub fn new(roots: Roots, opts: &Dict) -> Result<Self> {
        let patterns = |option| {
            let value = opts.get(option).filter(Value::is_truthy);
            value.map(|value| value.to_vec().unwrap_or_else(|| vec![value])).unwrap_or_default()
        };
        let compile = |pattern: &Value| {
            Regex::new(&pattern.to_str(), Flags::NONE).map_err(|problem| problem.at(opts.span("file_ignore_regex")))
        };
        Ok(Self {
            roots,
            ignore_globs: patterns("file_ignore_glob"),
            ignore_regexes: patterns("file_ignore_regex").iter().map(compile).collect::<Result<_>>()?,
            follow_links: opts.get("fileserver_followsymlinks").is_none_or(|follow| follow.is_truthy()),
            ignore_links: opts.flag("fileserver_ignoresymlinks"),
            last_found: Cell::default(),
        })
    }

    fn directories(&self, saltenv: &str) -> Cow<'_, [PathBuf]> {
        let named =
            |name: &str| self.roots.iter().find(|(own, _)| own == name).map(|(_, directories)| &directories[..]);
        if let Some(directories) = named(saltenv) {
            return directories.into();
        }
        let is_one_directory = !saltenv.is_empty() && !saltenv.split('/').any(|part| part == "..");
        let dynamic = named(ANY_ENV).filter(|_| is_one_directory).unwrap_or_default();
        dynamic.iter().map(|directory| directory.to_string_lossy().replace(ANY_ENV, saltenv).into()).collect()
    }

    fn is_ignored(&self, path: &Path) -> bool {
        self.ignore_globs.iter().any(|pattern| glob::matches(&pattern.to_str(), &path.to_string_lossy()))
            || self.ignore_regexes.iter().any(|regex| regex.is_found(&path.to_string_lossy()).unwrap_or(false))
    }
}

/// The path without `.` and `..`, unless it is absolute or leads upwards.
fn confined(path: &str) -> Option<Cow<'_, str>> {
    if path.starts_with('/') || path.contains('\0') {
        return None;
    } else if path.as_bytes().split(|byte| *byte == b'/').all(|part| !matches!(part, b"" | b"." | b"..")) {
        return Some(path.into());
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/").into())
}

fn is_inside(root: &Path, path: &Path) -> bool {
    matches!((root.canonicalize(), path.canonicalize()), (Ok(root), Ok(path)) if path.starts_with(&root))
}

/// Nothing if the path is not there. A directory that cannot be read is an error, not an absence.
fn if_present<T>(path: &Path, result: std::io::Result<T>) -> Result<Option<T>, Diagnostic> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(cause) if matches!(cause.kind(), ErrorKind::PermissionDenied) => {
            Err(error!("cannot read {}: {cause}", path.display()))
        }
        Err(_) => Ok(None),
    }
}

impl Files for FileRoots {
    fn environments(&self) -> Vec<String> {
        self.roots.iter().map(|(name, _)| name.clone()).collect()
    }

    fn find(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        let Some(path) = confined(path) else { return Ok(None) };
        for root in self.directories(saltenv).iter() {
            let full = root.join(&*path);
            let Some(file) = if_present(&full, fs::metadata(&full))?.filter(fs::Metadata::is_file) else { continue };
            if (self.follow_links || is_inside(root, &full)) && !self.is_ignored(&full) {
                tracing::debug!("Found {path} of '{saltenv}' at {}", full.display());
                self.last_found.set(Some((full.clone(), Stamp::from(&file))));
                return Ok(Some(full));
            }
        }
        tracing::debug!("There is no {path} in '{saltenv}'");
        Ok(None)
    }

    fn just_found(&self, local: &Path) -> Option<Stamp> {
        self.last_found.take().filter(|(found, _)| found.as_os_str() == local.as_os_str()).map(|(_, stamp)| stamp)
    }

    fn list(&self, saltenv: &str, prefix: &str) -> Result<Rc<Listing>> {
        let mut found = Found::default();
        for root in self.directories(saltenv).iter() {
            Walk { roots: self, root, prefix, found: &mut found, open: Vec::new() }.directory(root, "")?;
        }
        Ok(Rc::new(Listing {
            files: found.files.into_iter().collect(),
            dirs: found.dirs.into_iter().collect(),
            empty_dirs: found.empty_dirs.into_iter().collect(),
            links: found.links.into_iter().collect(),
        }))
    }
}

#[derive(Default)]
struct Found {
    files: BTreeSet<String>,
    dirs: BTreeSet<String>,
    empty_dirs: BTreeSet<String>,
    links: BTreeMap<String, String>,
}

struct Walk<'a> {
    roots: &'a FileRoots,
    root: &'a Path,
    prefix: &'a str,
    found: &'a mut Found,
    /// The directories being walked, by device and inode, so that a link to one of them is not followed for ever.
    open: Vec<(u64, u64)>,
}

impl Walk<'_> {
    /// Returns whether the directory is empty.
    fn directory(&mut self, directory: &Path, relative: &str) -> Result<bool> {
        let Some(identity) = if_present(directory, fs::metadata(directory))?.map(|own| (own.dev(), own.ino())) else {
            return Ok(true);
        };
        let Some(entries) = if_present(directory, fs::read_dir(directory))?.filter(|_| !self.open.contains(&identity))
        else {
            return Ok(false);
        };
        self.open.push(identity);
        let mut is_empty = true;
        for entry in entries {
            let entry = entry.map_err(|cause| error!("cannot read {}: {cause}", directory.display()))?;
            is_empty = false;
            let path = format!("{relative}{}", entry.file_name().to_string_lossy());
            if path.starts_with(self.prefix) || self.prefix.starts_with(&format!("{path}/")) {
                self.entry(&entry, path)?;
            }
        }
        self.open.pop();
        Ok(is_empty)
    }

    fn entry(&mut self, entry: &fs::DirEntry, path: String) -> Result<()> {
        let (full, kind) = (entry.path(), entry.file_type().ok());
        let is_link = kind.is_some_and(|kind| kind.is_symlink());
        let is_dir = if is_link { full.is_dir() } else { kind.is_some_and(|kind| kind.is_dir()) };
        let is_empty = is_dir && (!is_link || self.roots.follow_links) && self.directory(&full, &format!("{path}/"))?;
        if !path.starts_with(self.prefix)
            || (is_link && self.roots.ignore_links)
            || self.roots.is_ignored(path.as_ref())
        {
            return Ok(());
        }
        // A link that leads out of the root is served as what it leads to.
        let stays_a_link = is_link && (!self.roots.follow_links || !full.exists() || is_inside(self.root, &full));
        if let Some(target) = stays_a_link.then(|| fs::read_link(&full).ok()).flatten() {
            self.found.links.entry(path.clone()).or_insert_with(|| target.to_string_lossy().into_owned());
        }
        if is_empty {
            self.found.empty_dirs.insert(path.clone());
        }
        if is_dir { &mut self.found.dirs } else { &mut self.found.files }.insert(path);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roots_are_layered_and_cannot_be_left() {
        let dir = tempfile::tempdir().unwrap();
        for file in ["one/a/init.sls", "two/a/init.sls", "two/a/b.sls", "two/a/b.sls.swp", "secret"] {
            fs::create_dir_all(dir.path().join(file).parent().unwrap()).unwrap();
            fs::write(dir.path().join(file), file).unwrap();
        }
        std::os::unix::fs::symlink("..", dir.path().join("two/a/loop")).unwrap();
        let directories = vec![dir.path().join("one"), dir.path().join("two")];
        let roots =
            FileRoots::new(vec![("base".into(), directories)], &natron_data::dict! { "file_ignore_glob" => "*.swp" })
                .unwrap();

        assert_eq!(roots.find("base", "a/./init.sls").unwrap(), Some(dir.path().join("one/a/init.sls")));
        for path in ["../secret", "a/../../secret", dir.path().join("secret").to_str().unwrap(), "a/b.sls.swp", "a"] {
            assert_eq!(roots.find("base", path).unwrap(), None, "{path}");
        }
        assert_eq!(roots.list("base", "").unwrap().sls_names(), ["a", "a.b"]);
        assert_eq!(roots.list("base", "a/b").unwrap().files, ["a/b.sls"]);
        assert_eq!(roots.list("base", "a").unwrap().links, [("a/loop".to_owned(), "..".to_owned())]);
    }
}
