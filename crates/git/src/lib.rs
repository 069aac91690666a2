//! State trees and pillar trees that are kept in git: `gitfs` and `git_pillar`. It does not know what is in them.
//!
//! Each remote has a bare mirror in the cache, a file that lists its references as of the last good fetch, and a
//! checkout of each commit in use, which never changes. So reading again needs no process and no lock that can go stale, and
//! any number of processes may read and update at once.

#![forbid(unsafe_code)]

mod address;
mod files;
mod mirror;
mod pillar;
mod remote;
mod revision;
mod transport;

use std::rc::Rc;
use std::time::Duration;

use natron_api::Files;
use natron_config::Roots;
use natron_data::{Diagnostic, Dict, Result, Value, error};
use natron_tree::{FileRoots, MinionFs};

use crate::files::{GitFs, Layers};
use crate::mirror::Mirror;
pub use crate::pillar::pillar_trees;
use crate::remote::{Remote, Role};
pub use crate::revision::{AT_REVISION, Revision, roots_option};

/// The state tree that `fileserver_backend` describes: `roots`, git, `minionfs`, or one over another.
///
/// Where `__role` is `master`, git is read as it was last fetched, and [`Upstream::fetch`] is left to the caller. Anywhere
/// else, each remote is fetched when it is first read.
pub fn file_server(roots: Roots, opts: &Dict) -> Result<Rc<dyn Files>> {
    let mut layers = Vec::<Rc<dyn Files>>::new();
    for backend in backends(opts) {
        match &*backend.to_str() {
            "roots" => layers.push(Rc::new(FileRoots::new(roots.clone(), opts)?)),
            "git" | "gitfs" => layers.push(Rc::new(GitFs::new(opts)?)),
            "minion" | "minionfs" if opts.flag("file_recv") => layers.push(Rc::new(MinionFs::new(opts))),
            "minion" | "minionfs" => {}
            // The configuration has warned of it.
            _ => {}
        }
    }
    Ok(if let [only] = &layers[..] { only.clone() } else { Rc::new(Layers(layers)) })
}

fn backends(opts: &Dict) -> Vec<Value> {
    opts.get("fileserver_backend").map_or_else(|| vec!["roots".into()], |names| names.to_vec().unwrap_or(vec![names]))
}

/// A remote, for keeping it up to date.
pub struct Upstream {
    /// Its address without any password, after its branch if it is a pillar's.
    pub id: String,
    pub name: Option<String>,
    /// How often a master fetches it.
    pub interval: Duration,
    mirror: Mirror,
}

impl Upstream {
    /// Those of `gitfs_remotes`, if `fileserver_backend` has git.
    pub fn of_file_server(opts: &Dict) -> Result<Vec<Self>> {
        let is_used = backends(opts).iter().any(|backend| backend == "git" || backend == "gitfs");
        let remotes = opts.get("gitfs_remotes").filter(|_| is_used).unwrap_or_default();
        Self::list(Role::Files, &remotes, opts)
    }

    /// Those under `git` in `ext_pillar`.
    pub fn of_pillar(opts: &Dict) -> Result<Vec<Self>> {
        let sources = opts.get("ext_pillar").and_then(|sources| sources.to_vec()).unwrap_or_default();
        let listed = sources.iter().filter_map(|source| source.as_dict()?.get("git"));
        let lists = listed.map(|remotes| Self::list(Role::Pillar, &remotes, opts)).collect::<Result<Vec<_>>>()?;
        Ok(lists.into_iter().flatten().collect())
    }

    pub fn all(opts: &Dict) -> Result<Vec<Self>> {
        Ok(Self::of_file_server(opts)?.into_iter().chain(Self::of_pillar(opts)?).collect())
    }

    pub fn has_been_fetched(&self) -> bool {
        self.mirror.version().is_some()
    }

    fn list(role: Role, remotes: &Value, opts: &Dict) -> Result<Vec<Self>> {
        let upstream = |remote: Remote| {
            let (id, name, interval) = (remote.id(), remote.text("name"), remote.interval()?);
            Ok(Self { id, name, interval, mirror: Mirror::of(&remote)? })
        };
        Remote::list(role, remotes, opts)?.into_iter().map(upstream).collect()
    }

    /// Returns whether anything changed. If it fails, the last good copy stays in service.
    pub fn fetch(&self) -> Result<bool> {
        self.mirror.fetch()
    }
}

fn misconfigured(role: Role, what: impl std::fmt::Display) -> Diagnostic {
    error!("{} is misconfigured: {what}", role.prefix())
}
