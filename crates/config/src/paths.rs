//! Directories in options: globs, `~`, `root_dir`, and the roots of each environment.

use std::path::{Path, PathBuf};

use natron_data::glob;

/// Each environment's directories, in the order written.
pub type Roots = Vec<(String, Vec<PathBuf>)>;

/// Replaces a leading `~` with the home directory.
pub fn expand_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), path.starts_with('~').then(std::env::home_dir).flatten()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// The paths that exist and match a pattern, sorted. Only a pattern that starts with a dot matches hidden names.
pub fn glob(base: &Path, pattern: &Path) -> Vec<PathBuf> {
    let mut found = vec![base.to_owned()];
    for part in pattern {
        found = match part.to_str().filter(|part| glob::is_pattern(part)) {
            Some(part) => found.iter().flat_map(|directory| matching_entries(directory, part)).collect(),
            None => found.iter().map(|directory| directory.join(part)).collect(),
        };
    }
    found.retain(|path| path.symlink_metadata().is_ok());
    found.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    found
}

fn matching_entries(directory: &Path, pattern: &str) -> Vec<PathBuf> {
    let fits = |name: &str| (pattern.starts_with('.') || !name.starts_with('.')) && glob::matches(pattern, name);
    let names = directory.join(".").read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    names.filter(|name| fits(&name.to_string_lossy())).map(|name| directory.join(name)).collect()
}

/// A path moved under `root_dir`, unless it is there already.
pub(crate) fn under_root(root: &Path, path: &Path) -> PathBuf {
    if path.starts_with(root) { path.to_owned() } else { root.join(path.strip_prefix("/").unwrap_or(path)) }
}
