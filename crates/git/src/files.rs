//! Serves checkouts as the files of a tree.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_api::{Files, Listing, Stamp};
use natron_data::{Dict, Result, dict};
use natron_tree::FileRoots;

use crate::mirror::{Checkout, Mirror};
use crate::remote::{Remote, Role, is_commit_id};

/// Several trees as one. Of two files with the same path, the earlier tree's is served.
pub(crate) struct Layers(pub Vec<Rc<dyn Files>>);

impl Files for Layers {
    fn environments(&self) -> Vec<String> {
        let mut all = Vec::new();
        for saltenv in self.0.iter().flat_map(|layer| layer.environments()) {
            if !all.contains(&saltenv) {
                all.push(saltenv);
            }
        }
        all
    }

    fn find(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        self.0.iter().find_map(|layer| layer.find(saltenv, path).transpose()).transpose()
    }

    fn just_found(&self, local: &Path) -> Option<Stamp> {
        self.0.iter().find_map(|layer| layer.just_found(local))
    }

    fn list(&self, saltenv: &str, prefix: &str) -> Result<Rc<Listing>> {
        let mut all = Listing::default();
        for layer in &self.0 {
            let own = layer.list(saltenv, prefix)?;
            let is_hidden = |path: &String| all.files.binary_search(path).is_ok();
            let links = Vec::from_iter(own.links.iter().filter(|(path, _)| !is_hidden(path)).cloned());
            unite(&mut all.links, &links);
            unite(&mut all.files, &own.files);
            unite(&mut all.dirs, &own.dirs);
            unite(&mut all.empty_dirs, &own.empty_dirs);
        }
        Ok(Rc::new(all))
    }
}

fn unite<T: Clone + Ord>(all: &mut Vec<T>, more: &[T]) {
    all.extend_from_slice(more);
    all.sort();
    all.dedup();
}

/// The files of one commit, which are written out as they are needed.
struct Commit {
    id: String,
    mirror: Rc<Mirror>,
    checkout: OnceCell<Checkout>,
}

impl Commit {
    fn serve(directory: &Path) -> Result<FileRoots> {
        // Whoever can push must not be able to read this machine's files through a link.
        let confined = dict! { "fileserver_followsymlinks" => false };
        FileRoots::new(vec![("git".to_owned(), vec![directory.to_owned()])], &confined)
    }

    fn whole(&self) -> Result<FileRoots> {
        match self.checkout.get() {
            Some(checkout) => Self::serve(&checkout.path),
            None => {
                let checkout = self.mirror.checkout(&self.id)?;
                Self::serve(&self.checkout.get_or_init(|| checkout).path)
            }
        }
    }

    fn find(&self, path: &str) -> Result<Option<PathBuf>> {
        let is_plain = !path.contains('\0') && path.split('/').all(|part| !matches!(part, "" | "." | ".." | ".git"));
        let alone =
            if is_plain && self.checkout.get().is_none() { self.mirror.one_file(&self.id, path)? } else { None };
        alone.map_or_else(|| self.whole(), |directory| Self::serve(&directory))?.find("git", path)
    }
}

/// One directory of a commit, served as one environment, under a mount point.
struct Mounted {
    saltenv: String,
    commit: Rc<Commit>,
    root: String,
    mountpoint: String,
}

impl Files for Mounted {
    fn environments(&self) -> Vec<String> {
        vec![self.saltenv.clone()]
    }

    fn find(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        let path = natron_data::posix::normalize(path);
        match path.strip_prefix(&self.mountpoint).filter(|path| !path.starts_with('/') && !path.starts_with("../")) {
            Some(inside) if saltenv == self.saltenv => self.commit.find(&format!("{}{inside}", self.root)),
            _ => Ok(None),
        }
    }

    fn list(&self, saltenv: &str, prefix: &str) -> Result<Rc<Listing>> {
        let inside = prefix.strip_prefix(&self.mountpoint).or(self.mountpoint.starts_with(prefix).then_some(""));
        let Some(inside) = inside.filter(|_| saltenv == self.saltenv) else { return Ok(Rc::default()) };
        let own = self.commit.whole()?.list("git", &format!("{}{inside}", self.root))?;
        let moved = |path: &String| format!("{}{}", self.mountpoint, &path[self.root.len()..]);
        let own_directory = self.mountpoint.strip_suffix('/').map(str::to_owned).into_iter();
        Ok(Rc::new(Listing {
            files: own.files.iter().map(moved).collect(),
            dirs: own_directory
                .filter(|directory| directory.starts_with(prefix))
                .chain(own.dirs.iter().map(moved))
                .collect(),
            empty_dirs: Vec::new(),
            links: own.links.iter().map(|(path, target)| (moved(path), target.clone())).collect(),
        }))
    }
}

/// What a remote held at one fetch.
#[derive(Default)]
struct Snapshot {
    version: Option<(u64, i64, i64)>,
    references: Vec<(String, String)>,
    /// Sorted.
    environments: OnceCell<Vec<String>>,
    commits: RefCell<HashMap<String, Rc<Commit>>>,
    /// The commits that were asked for by id.
    pinned: RefCell<HashMap<String, String>>,
}

/// A remote, as a reader sees it.
pub(crate) struct Source {
    pub remote: Remote,
    mirror: Rc<Mirror>,
    is_ready: Cell<bool>,
    snapshot: RefCell<Rc<Snapshot>>,
}

impl Source {
    pub fn new(remote: Remote) -> Result<Self> {
        Ok(Self {
            mirror: Mirror::of(&remote)?.into(),
            remote,
            is_ready: Cell::new(false),
            snapshot: RefCell::default(),
        })
    }

    fn snapshot(&self) -> Rc<Snapshot> {
        if !self.is_ready.replace(true) {
            let fetched = match self.remote.opts.get_str("__role").as_deref() {
                Some("master") if self.mirror.version().is_some() => Ok(()),
                Some("master") => self.mirror.await_first_fetch(),
                _ => self.mirror.fetch().map(drop),
            };
            fetched.unwrap_or_else(|problem| tracing::error!("{problem}"));
        }
        let (version, mut snapshot) = (self.mirror.version(), self.snapshot.borrow_mut());
        if snapshot.version != version {
            match self.mirror.references() {
                Ok(references) => *snapshot = Rc::new(Snapshot { version, references, ..Snapshot::default() }),
                // With no references it would seem to be empty, so the last good ones stay in service.
                Err(problem) => tracing::error!("{problem}"),
            }
        }
        snapshot.clone()
    }

    pub fn has_been_fetched(&self) -> bool {
        self.snapshot().version.is_some()
    }

    fn environments<'a>(&self, snapshot: &'a Snapshot) -> &'a [String] {
        snapshot.environments.get_or_init(|| {
            let mut all = self.remote.environments(self.named(snapshot).map(|(name, _)| name.to_owned()));
            all.sort();
            all
        })
    }

    /// The branches and tags that `ref_types` allows, in its order, each with its commit.
    fn named<'a>(&self, snapshot: &'a Snapshot) -> impl Iterator<Item = (&'a str, &'a str)> {
        let prefix = |kind: String| match kind.as_str() {
            "branch" => Some("refs/remotes/origin/"),
            "tag" => Some("refs/tags/"),
            _ => None,
        };
        self.kinds().into_iter().filter_map(prefix).flat_map(|prefix| {
            snapshot.references.iter().filter_map(move |(name, commit)| Some((name.strip_prefix(prefix)?, &**commit)))
        })
    }

    fn kinds(&self) -> Vec<String> {
        let kinds = Some(self.remote.texts("ref_types")).filter(|kinds| !kinds.is_empty());
        kinds.unwrap_or_else(|| ["branch", "tag", "sha"].map(String::from).into())
    }

    fn commit(&self, snapshot: &Snapshot, reference: &str) -> Option<String> {
        let by_id = || {
            if !is_commit_id(reference) || snapshot.version.is_none() || !self.kinds().iter().any(|kind| kind == "sha")
            {
                return None;
            }
            let mut pinned = snapshot.pinned.borrow_mut();
            let commit = pinned.get(reference).cloned().or_else(|| self.mirror.commit(reference))?;
            pinned.insert(reference.to_owned(), commit.clone());
            Some(commit)
        };
        self.named(snapshot).find(|(name, _)| *name == reference).map(|(_, commit)| commit.to_owned()).or_else(by_id)
    }

    /// The files of a branch, tag or commit, or else of the `fallback`, as one environment.
    pub fn tree(&self, reference: &str, saltenv: &str) -> Option<Rc<dyn Files>> {
        let snapshot = self.snapshot();
        let fallback = || self.commit(&snapshot, &self.remote.text("fallback")?);
        let id = self.commit(&snapshot, reference).or_else(fallback)?;
        let new =
            |id: &String| Rc::new(Commit { id: id.clone(), mirror: self.mirror.clone(), checkout: OnceCell::new() });
        let commit = snapshot.commits.borrow_mut().entry(id).or_insert_with_key(new).clone();
        Some(Rc::new(Mounted {
            saltenv: saltenv.to_owned(),
            commit,
            root: self.remote.directory(saltenv, "root"),
            mountpoint: self.remote.directory(saltenv, "mountpoint"),
        }))
    }
}

/// The remotes of `gitfs_remotes`.
pub(crate) struct GitFs(Vec<Source>);

impl GitFs {
    pub fn new(opts: &Dict) -> Result<Self> {
        let remotes = Remote::list(Role::Files, &opts.get("gitfs_remotes").unwrap_or_default(), opts)?;
        remotes.into_iter().map(Source::new).collect::<Result<_>>().map(Self)
    }

    fn layers(&self, saltenv: &str) -> Layers {
        let has_it = |source: &Source| {
            source.environments(&source.snapshot()).binary_search_by(|own| (**own).cmp(saltenv)).is_ok()
        };
        // A remote with `all_saltenvs` joins the environments that there are, and makes no new ones.
        let exists = is_commit_id(saltenv) || self.0.iter().any(has_it);
        let tree = |source: &Source| {
            let serves = source.remote.exposes(saltenv) && (exists || source.remote.text("fallback").is_some());
            let reference = source.remote.reference(saltenv).filter(|_| serves)?;
            source.tree(&reference, saltenv)
        };
        Layers(self.0.iter().filter_map(tree).collect())
    }
}

impl Files for GitFs {
    fn environments(&self) -> Vec<String> {
        let mut all = Vec::new();
        for source in &self.0 {
            unite(&mut all, source.environments(&source.snapshot()));
        }
        all
    }

    fn find(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        self.layers(saltenv).find(saltenv, path)
    }

    fn list(&self, saltenv: &str, prefix: &str) -> Result<Rc<Listing>> {
        self.layers(saltenv).list(saltenv, prefix)
    }
}
