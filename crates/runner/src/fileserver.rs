//! `fileserver.*`.

use std::rc::Rc;

use natron_api::{Files, Ignored, Listing, Params, function, words};
use natron_data::{Dict, Result, Value, bail};
use natron_git::Upstream;

use crate::{Module, Runner};

pub(crate) const MODULE: Module = Module {
    name: "fileserver",
    doc: "List and update what the master serves. A `backend` keeps to those named, or with a minus sign leaves them out.",
    functions: &[
        CLEAR_CACHE,
        CLEAR_FILE_LIST_CACHE,
        CLEAR_LOCK,
        DIR_LIST,
        EMPTY_DIR_LIST,
        ENVS,
        FILE_LIST,
        LOCK,
        SYMLINK_LIST,
        UPDATE,
    ],
    states: &[],
};

/// Those of `fileserver_backend` that a `backend` argument means.
pub(crate) fn backends(runner: &Runner, backend: Option<&Value>) -> Vec<String> {
    let proper = |name: &str| if ["git", "minion"].contains(&name) { format!("{name}fs") } else { name.to_owned() };
    let named = backend.map(words::list).unwrap_or_default();
    let subtracts = named.iter().all(|name| name.starts_with('-'));
    let is_named = |own: &String| named.iter().any(|name| proper(name.trim_start_matches('-')) == *own);
    let configured = words::list(&runner.config.opts.get("fileserver_backend").unwrap_or_default());
    configured.iter().map(|name| proper(name)).filter(|own| is_named(own) != subtracts).collect()
}

fn served_by(runner: &Runner, backends: Vec<String>) -> Result<Rc<dyn Files>> {
    let config = runner.config.for_minion(&runner.config.id)?;
    config.opts.insert("fileserver_backend", backends);
    natron_git::file_server(config.file_roots, &config.opts)
}

pub(crate) fn files(runner: &Runner) -> Result<Rc<dyn Files>> {
    served_by(runner, backends(runner, None))
}

#[derive(Params)]
struct Place {
    /// The environment of the state tree.
    #[default("base")]
    saltenv: String,
    /// Only these backends, such as `roots` or `gitfs`.
    backend: Option<Value>,
}

impl Place {
    fn list(&self, runner: &Runner) -> Result<Rc<Listing>> {
        served_by(runner, backends(runner, self.backend.as_ref()))?.list(&self.saltenv, "")
    }
}

/// The environments, sorted.
///
/// ```console
/// $ salt-run fileserver.envs
/// ```
#[function]
fn envs(
    runner: &Runner,
    /// Only these backends, such as `roots` or `gitfs`.
    backend: Option<Value>,
    /** Lists the backends instead, as Salt does. */
    #[default(false)]
    sources: bool,
) -> Result<Vec<String>> {
    let backends = backends(runner, backend.as_ref());
    let mut names = if sources { backends } else { served_by(runner, backends)?.environments() };
    names.sort();
    Ok(names)
}

/// The files of an environment.
///
/// ```console
/// $ salt-run fileserver.file_list saltenv=base
/// ```
#[function]
fn file_list(runner: &Runner, place: Place) -> Result<Vec<String>> {
    Ok(place.list(runner)?.files.clone())
}

/// The directories of an environment.
///
/// ```console
/// $ salt-run fileserver.dir_list saltenv=base
/// ```
#[function]
fn dir_list(runner: &Runner, place: Place) -> Result<Vec<String>> {
    Ok(place.list(runner)?.dirs.clone())
}

/// The empty directories of an environment.
///
/// ```console
/// $ salt-run fileserver.empty_dir_list saltenv=base
/// ```
#[function]
fn empty_dir_list(runner: &Runner, place: Place) -> Result<Vec<String>> {
    Ok(place.list(runner)?.empty_dirs.clone())
}

/// The symbolic links of an environment, and where each leads.
///
/// ```console
/// $ salt-run fileserver.symlink_list saltenv=base
/// ```
#[function]
fn symlink_list(runner: &Runner, place: Place) -> Result<Dict> {
    Ok(place.list(runner)?.links.iter().cloned().collect())
}

/// The lists that were cleared. There are never any, as the master reads the disk for every request.
///
/// ```console
/// $ salt-run fileserver.clear_file_list_cache
/// ```
#[function]
fn clear_file_list_cache(
    _runner: &Runner,
    /// There is no list to choose.
    _saltenv: Ignored,
    /// There is no list to choose.
    _backend: Ignored,
) -> Result<Dict> {
    Ok(Dict::new())
}

/// Says that nothing was cleared. A copy of a git remote never goes stale, as `fileserver.update` replaces it.
///
/// ```console
/// $ salt-run fileserver.clear_cache
/// ```
#[function]
fn clear_cache(
    _runner: &Runner,
    /// There is no cache to choose.
    _backend: Ignored,
) -> Result<&'static str> {
    Ok("No cache was cleared")
}

/// Says that there were no locks. None outlasts the process that took it.
///
/// ```console
/// $ salt-run fileserver.clear_lock
/// ```
#[function]
fn clear_lock(
    _runner: &Runner,
    /// There is no lock to choose.
    _backend: Ignored,
    /// There is no lock to choose.
    _remote: Ignored,
) -> Result<&'static str> {
    Ok("No locks were removed")
}

/// Fails for `gitfs`, whose updates cannot be held back. Other backends have nothing to lock.
///
/// ```console
/// $ salt-run fileserver.lock backend=roots
/// ```
#[function]
fn lock(
    runner: &Runner,
    /// Only these backends, such as `roots` or `gitfs`.
    backend: Option<Value>,
    /// No remote can be locked, whichever is named.
    _remote: Ignored,
) -> Result<&'static str> {
    if backends(runner, backend.as_ref()).iter().any(|name| name == "gitfs") {
        bail!("Natron cannot hold back the updates of a git remote");
    }
    Ok("No locks were set")
}

/// Fetches one remote, and says whether it changed. One that fails is logged, and sets the exit status.
pub(crate) fn fetch(runner: &Runner, upstream: &Upstream) -> Option<bool> {
    let failed = |problem: &_| {
        tracing::error!("{problem}");
        runner.retcode.set(1);
    };
    upstream.fetch().inspect_err(failed).ok()
}

/// Fetches the `gitfs` remotes now. Gives False if one could not be, whose last good copy then stays in service.
///
/// ```console
/// $ salt-run fileserver.update
/// ```
#[function]
fn update(
    runner: &Runner,
    /// Only these backends, such as `roots` or `gitfs`.
    backend: Option<Value>,
    /** Fetches only these, by address or by name. */
    remotes: Option<Value>,
) -> Result<bool> {
    let wants_git = backends(runner, backend.as_ref()).iter().any(|name| name == "gitfs");
    let remotes = remotes.as_ref().map(words::list);
    let is_named = |own: &&Upstream| {
        remotes.as_ref().is_none_or(|names| names.iter().any(|name| *name == own.id || Some(name) == own.name.as_ref()))
    };
    let upstreams = if wants_git { Upstream::of_file_server(&runner.config.opts)? } else { Vec::new() };
    Ok(upstreams.iter().filter(is_named).filter(|upstream| fetch(runner, upstream).is_none()).count() == 0)
}
