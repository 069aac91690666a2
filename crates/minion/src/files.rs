//! The master's state tree, seen through a cache on disk. A file travels only when its hash has changed.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_api::{Files, Listing};
use natron_data::msgpack::{Map, Packed};
use natron_data::{Result, bail, error, fields, posix};

use crate::channel::Channel;
use crate::file_cache::{FileCache, FileVersion};

/// How often to fetch a file that changes while it travels.
const FETCHES: usize = 3;

/// An environment, and a path or a prefix in it.
type Place = (String, String);

pub(crate) struct ServedFiles {
    channel: Rc<Channel>,
    cache: FileCache,
    /// What the master has said since the job last changed the machine.
    answers: RefCell<Answers>,
    changes: Cell<u64>,
}

#[derive(Default)]
struct Answers {
    environments: Option<Vec<String>>,
    found: HashMap<Place, Option<PathBuf>>,
    listings: HashMap<Place, Rc<Listing>>,
}

impl ServedFiles {
    pub fn new(channel: Rc<Channel>, cachedir: &Path) -> Self {
        Self { channel, cache: FileCache::new(cachedir), answers: RefCell::default(), changes: Cell::new(0) }
    }

    fn version(&self, place: &Map, path: &str) -> Result<Option<FileVersion>> {
        let reply = self.channel.ask("_file_hash_and_stat", place.clone())?;
        let mut parts = reply.view().items();
        let hash = parts.next().ok_or_else(|| error!("the master failed to look for salt://{path}"))?;
        let Some(sum) = hash.text("hsum").filter(|sum| !sum.is_empty()) else { return Ok(None) };
        let mode = parts.next().and_then(|stat| stat.items().next()?.as_int());
        Ok(Some(FileVersion {
            algorithm: hash.text("hash_type").unwrap_or("sha256").parse()?,
            hash: sum.to_owned(),
            mode: mode.map(|mode| mode as u32 & 0o7777),
        }))
    }

    fn fetch(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        let Some(copy) = self.cache.place(saltenv, path) else { return Ok(None) };
        let place = fields! { "path" => posix::normalize(path), "saltenv" => saltenv };
        for _ in 0..FETCHES {
            let Some(version) = self.version(&place, path)? else {
                // A secret that the master no longer serves should not linger here.
                _ = fs::remove_file(&copy);
                return Ok(None);
            };
            let download = |take: &mut dyn FnMut(&[u8]) -> Result<()>| {
                self.download(&place, take)
                    .inspect(|()| tracing::debug!("Fetched salt://{path} of '{saltenv}' from the master"))
            };
            if self.cache.update(&copy, &version, download)? {
                tracing::debug!("The cached copy of salt://{path} of '{saltenv}' is current");
                return Ok(Some(copy));
            }
        }
        bail!("salt://{path} did not arrive as the master described it, {FETCHES} times over")
    }

    fn download(&self, place: &Map, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut offset = 0;
        loop {
            let reply = self.channel.ask("_serve_file", place.clone().with("loc", offset))?;
            match reply.view().field("data").as_bytes() {
                None | Some([]) => return Ok(()),
                Some(chunk) => {
                    take(chunk)?;
                    offset += chunk.len();
                }
            }
        }
    }

    fn listing(&self, saltenv: &str, prefix: &str) -> Result<Listing> {
        let ask = |command| {
            let reply = self.channel.ask(command, fields! { "saltenv" => saltenv, "prefix" => prefix })?;
            match reply.view().is_list() || reply.view().is_map() {
                true => Ok(reply),
                false => Err(error!("the master failed to list the environment '{saltenv}'")),
            }
        };
        // Salt drops a prefix's last slash. A path that leads upwards would have `file.recurse` write there.
        let is_wanted = |path: &str| {
            path.starts_with(prefix) && !path.starts_with('/') && !path.split('/').any(|part| part == "..")
        };
        let paths = |reply: Packed| {
            let mut paths: Vec<_> =
                reply.view().texts().filter(|path| is_wanted(path) && *path != ".").map(str::to_owned).collect();
            paths.sort();
            paths
        };
        let links = ask("_symlink_list")?;
        let links = links.view().entries().filter_map(|(link, target)| Some((link.as_str()?, target.as_str()?)));
        let mut links: Vec<_> = links
            .filter(|(link, _)| is_wanted(link))
            .map(|(link, target)| (link.to_owned(), target.to_owned()))
            .collect();
        links.sort();
        Ok(Listing {
            files: paths(ask("_file_list")?),
            dirs: paths(ask("_dir_list")?),
            empty_dirs: paths(ask("_file_list_emptydirs")?),
            links,
        })
    }
}

impl Files for ServedFiles {
    fn environments(&self) -> Vec<String> {
        let mut answers = self.answers.borrow_mut();
        if answers.environments.is_none() {
            let reply =
                self.channel.ask("_file_envs", Map::default()).inspect_err(|problem| tracing::error!("{problem}"));
            answers.environments = reply.ok().map(|reply| reply.view().texts().map(str::to_owned).collect());
        }
        answers.environments.clone().unwrap_or_default()
    }

    fn find(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        let place = (saltenv.to_owned(), path.to_owned());
        if let Some(found) = self.answers.borrow().found.get(&place) {
            return Ok(found.clone());
        }
        self.fetch(saltenv, path).inspect(|found| drop(self.answers.borrow_mut().found.insert(place, found.clone())))
    }

    fn list(&self, saltenv: &str, prefix: &str) -> Result<Rc<Listing>> {
        let place = (saltenv.to_owned(), prefix.to_owned());
        if let Some(listing) = self.answers.borrow().listings.get(&place) {
            return Ok(listing.clone());
        }
        let listing = Rc::new(self.listing(saltenv, prefix)?);
        self.answers.borrow_mut().listings.insert(place, listing.clone());
        Ok(listing)
    }

    fn note_changes(&self, count: u64) {
        if self.changes.replace(count) != count {
            self.answers.take();
        }
    }
}
