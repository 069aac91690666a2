//! Which paths of the state tree a `file.recurse` state copies.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use natron_api::{Args, Params, SaltUrl};
use natron_data::{Dict, Result, error};

use super::paths::{Patterns, absolute, normalize, parent};
use crate::Ctx;

/// Which files are copied, and where to.
#[derive(Params)]
pub(super) struct Selection {
    /// The directory's absolute path.
    pub name: String,
    /// A `salt://` directory. Of a list, the first that exists is used.
    #[source(SourceDirectory)]
    pub source: Vec<String>,
    /// Use every directory of the list. Earlier ones win.
    #[default(false)]
    merge: bool,
    /// Make directories that hold no file, too.
    #[default(false)]
    include_empty: bool,
    /// Patterns for the only relative paths to copy. `E@` starts a regular expression.
    include_pat: Patterns,
    /// Patterns for relative paths to neither copy nor clean.
    pub exclude_pat: Patterns,
    /// How many levels of directories to go down.
    maxdepth: Option<usize>,
    /// Copy links as links.
    #[default(false)]
    keep_symlinks: bool,
}

/// What a path should be. Directories are made first, and links last.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Entry {
    Directory,
    /// With its source.
    File(String),
    /// With its target.
    Link(String),
}

impl Entry {
    pub fn source(&self) -> Option<String> {
        if let Self::File(source) = self { Some(source.clone()) } else { None }
    }
}

/// The paths that a `file.recurse` state manages.
pub(super) fn managed_paths(ctx: &Ctx, low: &Dict) -> Result<Vec<PathBuf>> {
    let selection: Selection = Args { positional: Vec::new(), named: low.clone() }.bind()?;
    // Salt passes over a state whose source is missing. It fails for itself.
    Ok(selection.entries(ctx, &selection.directory(ctx)?)?.into_iter().flat_map(BTreeMap::into_keys).collect())
}

impl Selection {
    pub fn directory(&self, ctx: &Ctx) -> Result<PathBuf> {
        absolute(ctx.host(), &normalize(&self.name))
    }

    /// `None` if no source exists.
    pub fn entries(&self, ctx: &Ctx, directory: &Path) -> Result<Option<BTreeMap<PathBuf, Entry>>> {
        let mut entries = BTreeMap::new();
        let mut found = false;
        for source in &self.source {
            let url =
                SaltUrl::parse(source).ok_or_else(|| error!("Invalid source '{source}' (must be a salt:// URI)"))?;
            let root = url.path.trim_end_matches('/');
            let saltenv = url.saltenv.map_or_else(|| ctx.saltenv(), Into::into);
            let is_there = root.is_empty() || ctx.files().list(&saltenv, root)?.dirs.iter().any(|it| it == root);
            if is_there && (self.merge || !found) {
                self.add_source(ctx, &saltenv, root, directory, &mut entries)?;
                found = true;
            }
        }
        Ok(found.then_some(entries))
    }

    fn add_source(
        &self,
        ctx: &Ctx,
        saltenv: &str,
        root: &str,
        directory: &Path,
        entries: &mut BTreeMap<PathBuf, Entry>,
    ) -> Result<()> {
        let prefix = if root.is_empty() { String::new() } else { format!("{root}/") };
        let listing = ctx.files().list(saltenv, &prefix)?;
        let links = if self.keep_symlinks { &listing.links[..] } else { &[] };
        let link_paths: HashSet<_> = links.iter().map(|(link, _)| Path::new(link)).collect();
        let is_linked = |path: &&String| Path::new(path).ancestors().any(|above| link_paths.contains(above));
        let files = listing
            .files
            .iter()
            .filter(|it| !is_linked(it))
            .map(|it| (it, Entry::File(format!("salt://{it}?saltenv={saltenv}"))));
        let directories =
            listing.dirs.iter().filter(|it| self.include_empty && !is_linked(it)).map(|it| (it, Entry::Directory));
        for (served, entry) in
            links.iter().map(|(link, target)| (link, Entry::Link(target.clone()))).chain(files).chain(directories)
        {
            let Some(relative) = served.strip_prefix(&prefix).filter(|it| !it.is_empty() && *it != ".") else {
                continue;
            };
            let path = directory.join(relative);
            let is_under_file =
                path.ancestors().any(|above| entries.get(above).is_some_and(|it| *it != Entry::Directory));
            let is_taken = entries.range(path.clone()..).next().is_some_and(|(next, _)| next.starts_with(&path));
            if !is_under_file && (!is_taken || entry == Entry::Directory) && self.selects(relative)? {
                if matches!(entry, Entry::File(_)) {
                    entries.insert(parent(&path).to_owned(), Entry::Directory);
                }
                entries.insert(path, entry);
            }
        }
        Ok(())
    }

    fn selects(&self, relative: &str) -> Result<bool> {
        Ok(self.maxdepth.is_none_or(|depth| relative.matches('/').count() <= depth)
            && !relative.split('/').any(|part| part == "..")
            && (self.include_pat.is_empty() || self.include_pat.matches(relative)?)
            && !self.exclude_pat.matches(relative)?)
    }
}
