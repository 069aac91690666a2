//! A state tree that is asked each thing once. It does not change while it is looked at.

use std::cell::RefCell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use natron_api::{Files, Listing, Stamp};
use natron_data::Result;
use natron_data::digest::Algorithm;
use natron_host::failure;

use natron_session::masking::Written;

/// A file that is larger is known by its digest.
const MAX_HELD: u64 = 1 << 20;

/// An environment, and a path or the start of some.
pub(crate) type Address = (String, String);

/// What has been asked of a tree.
#[derive(Default)]
pub(crate) struct Questions {
    pub files: HashSet<Address>,
    pub listings: HashSet<Address>,
}

pub(crate) struct Shelf {
    tree: Rc<dyn Files>,
    environments: Vec<String>,
    found: RefCell<HashMap<Address, Option<PathBuf>>>,
    listings: RefCell<HashMap<Address, Rc<Listing>>>,
    stamps: RefCell<HashMap<std::ffi::OsString, Option<Stamp>>>,
    contents: RefCell<HashMap<PathBuf, Rc<[u8]>>>,
    written: RefCell<HashMap<Address, Option<Rc<Written>>>>,
    pub asked: RefCell<Questions>,
}

impl Shelf {
    pub fn new(tree: Rc<dyn Files>) -> Self {
        let (found, listings, stamps, contents, written, asked) = Default::default();
        Self { environments: tree.environments(), tree, found, listings, stamps, contents, written, asked }
    }

    /// What a file holds, or for a large one, a line that changes when that does.
    pub fn content(&self, local: &Path) -> Result<Rc<[u8]>> {
        if let Some(known) = self.contents.borrow().get(local) {
            return Ok(known.clone());
        }
        let read = || match local.metadata()?.len() {
            ..=MAX_HELD => std::fs::read(local),
            size => {
                Ok(format!("({size} bytes, SHA-256 {})\n", Algorithm::Sha256.hex_of(&mut File::open(local)?)?).into())
            }
        };
        let content = Rc::<[u8]>::from(read().map_err(|cause| failure("read", local, &cause))?);
        self.contents.borrow_mut().insert(local.to_owned(), content.clone());
        Ok(content)
    }

    pub fn read(&self, saltenv: &str, path: &str) -> Result<Option<Rc<[u8]>>> {
        self.find(saltenv, path)?.map(|local| self.content(&local)).transpose()
    }

    /// What some files spell out. One that cannot be read spells out nothing, so that more is masked.
    pub fn written(&self, files: &[Address]) -> Vec<Rc<Written>> {
        let index = |address: &Address| {
            let read = || {
                let content = self.read(&address.0, &address.1)?;
                Ok(content.map(|bytes| Rc::new(Written::new(String::from_utf8_lossy(&bytes).into_owned()))))
            };
            remember(&self.written, address, read).ok().flatten()
        };
        files.iter().filter_map(index).collect()
    }

    /// The files that have been asked for since [`Shelf::asked`] was last cleared.
    pub fn files_asked(&self) -> Vec<Address> {
        let mut files = Vec::from_iter(self.asked.borrow().files.iter().cloned());
        files.sort_unstable();
        files
    }

    /// Whether this tree and another give the same answers.
    pub fn agrees(&self, other: &Self, questions: &Questions) -> bool {
        let file = |shelf: &Self, (saltenv, path): &Address| shelf.read(saltenv, path);
        let listing = |shelf: &Self, (saltenv, prefix): &Address| shelf.list(saltenv, prefix).ok();
        let lists_alike = |address| match (listing(self, address), listing(other, address)) {
            (Some(ours), Some(theirs)) => ours.files == theirs.files && ours.dirs == theirs.dirs,
            _ => false,
        };
        self.environments == other.environments
            && questions.files.iter().all(|address| file(self, address) == file(other, address))
            && questions.listings.iter().all(lists_alike)
    }
}

impl Questions {
    /// All that can be asked of a tree.
    pub fn whole(tree: &Shelf) -> Result<Self> {
        let mut all = Self::default();
        for saltenv in &tree.environments {
            all.files.extend(tree.list(saltenv, "")?.files.iter().map(|path| (saltenv.clone(), path.clone())));
            all.listings.insert((saltenv.clone(), String::new()));
        }
        Ok(all)
    }
}

/// The answer that is known, or else the one that `ask` gives.
fn remember<T: Clone>(
    known: &RefCell<HashMap<Address, T>>,
    address: &Address,
    ask: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if let Some(answer) = known.borrow().get(address) {
        return Ok(answer.clone());
    }
    ask().inspect(|answer| drop(known.borrow_mut().insert(address.clone(), answer.clone())))
}

impl Files for Shelf {
    fn environments(&self) -> Vec<String> {
        self.environments.clone()
    }

    fn find(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        let address = (saltenv.to_owned(), path.to_owned());
        let found = remember(&self.found, &address, || self.tree.find(saltenv, path));
        self.asked.borrow_mut().files.insert(address);
        found
    }

    fn is_named_by_local_path(&self) -> bool {
        true
    }

    fn just_found(&self, local: &Path) -> Option<Stamp> {
        let stamp = || local.metadata().ok().map(|file| Stamp::from(&file));
        *self.stamps.borrow_mut().entry(local.into()).or_insert_with(stamp)
    }

    fn list(&self, saltenv: &str, prefix: &str) -> Result<Rc<Listing>> {
        let address = (saltenv.to_owned(), prefix.to_owned());
        let listing = remember(&self.listings, &address, || self.tree.list(saltenv, prefix));
        self.asked.borrow_mut().listings.insert(address);
        listing
    }
}
