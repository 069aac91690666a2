//! Whether a change to one path would cut the way to another, so that no state destroys its own source.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use natron_data::{Result, bail};
use natron_host::{Host, failure};

use super::paths::parent;

/// How many links the kernel follows in one path.
const MAX_LINKS: usize = 40;

/// Every directory and link that the kernel passes through to reach some paths, and what it finds at their ends.
#[derive(Default)]
pub(crate) struct Route {
    /// By file system and inode number.
    steps: HashMap<(u64, u64), Vec<Step>>,
}

struct Step {
    /// With no link above it.
    place: PathBuf,
    destination: PathBuf,
}

impl Route {
    pub fn to(host: &Host, path: &Path) -> Result<Self> {
        Self::to_all(host, [path])
    }

    pub fn to_all(host: &Host, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut route = Self::default();
        for path in paths {
            route.add(host, path.as_ref())?;
        }
        Ok(route)
    }

    fn add(&mut self, host: &Host, destination: &Path) -> Result<()> {
        let mut rest = std::path::absolute(Path::new(".").join(destination))
            .map_err(|error| failure("follow", destination, &error))?;
        let mut place = PathBuf::new();
        let mut links = 0;
        while let Some(part) = rest.components().next().filter(|_| links <= MAX_LINKS) {
            let mut next: PathBuf = rest.components().skip(1).collect();
            if part == Component::ParentDir {
                place.pop();
            } else if part != Component::CurDir {
                place.push(part);
                let Some(found) = host.lstat(&place)? else { break };
                let steps = self.steps.entry(found.identity).or_default();
                if steps.iter().all(|step| step.place != place) {
                    steps.push(Step { place: place.clone(), destination: destination.to_owned() });
                }
                if found.is_symlink() {
                    next = host.read_link(&place)?.join(next);
                    place.pop();
                    links += 1;
                }
            }
            rest = next;
        }
        Ok(())
    }

    fn step_at(&self, host: &Host, place: &Path) -> Result<Option<&Step>> {
        let place = place.components().as_path();
        let Some(found) = host.lstat(place)? else { return Ok(None) };
        let Some(steps) = self.steps.get(&found.identity) else { return Ok(None) };
        if found.is_dir() || found.links == 1 {
            return Ok(steps.first());
        }
        // Another name of the same file can go without harm.
        let real = host.real_path(parent(place))?.join(place.file_name().unwrap_or_default());
        Ok(steps.iter().find(|step| step.place == real))
    }

    /// Whether removing or replacing what is at `place`, without following a link there, would break this route.
    pub fn passes(&self, host: &Host, place: &Path) -> Result<bool> {
        Ok(self.step_at(host, place)?.is_some())
    }

    /// Fails if [`Route::passes`].
    pub fn protect(&self, host: &Host, place: &Path) -> Result<()> {
        match self.step_at(host, place)? {
            Some(step) => bail!(
                "refusing to remove or replace {}: it is the source {}, or leads to it",
                place.display(),
                step.destination.display()
            ),
            None => Ok(()),
        }
    }

    /// Removes all that is at `place`, except what this route passes through.
    pub fn remove_around(&self, host: &Host, place: &Path) -> Result<()> {
        if !self.passes(host, place)? {
            return host.remove_tree(place);
        }
        if host.lstat(place)?.is_some_and(|found| found.is_dir()) {
            for name in host.read_dir(place)? {
                self.remove_around(host, &place.join(name))?;
            }
        }
        Ok(())
    }
}

/// Fails unless `from` can take the place of `to`: neither may be the other, hold it, or be a link that leads to it.
pub(super) fn check_apart(host: &Host, from: &Path, to: &Path) -> Result<()> {
    Route::to(host, from)?.protect(host, to)?;
    if Route::to(host, parent(to))?.passes(host, from)? {
        bail!("{} is inside {}", to.display(), from.display());
    }
    Ok(())
}

/// Fails if a link at `path` would replace its own target, or something on the way to it.
pub(super) fn check_link_target(host: &Host, target: &str, path: &Path) -> Result<()> {
    if Route::to(host, &parent(path).join(target))?.passes(host, path)? {
        bail!("refusing to replace {} with a link to {target}, which it is or leads to", path.display());
    }
    Ok(())
}
