//! `fileserver.*`.

use std::rc::Rc;

use natron_api::{Files, Ignored, Listing, Params, Unsupported, function};
use natron_data::{Dict, Result};

use crate::{Module, Runner, site};

pub(crate) const MODULE: Module = Module {
    name: "fileserver",
    doc: "List and update what the master serves.",
    functions: &[CLEAR_FILE_LIST_CACHE, DIR_LIST, EMPTY_DIR_LIST, ENVS, FILE_LIST, SYMLINK_LIST, site::UPDATE],
    states: &[],
};

pub(crate) fn files(runner: &Runner) -> Result<Rc<dyn Files>> {
    natron_git::file_server(runner.config.for_minion(&runner.config.id)?.file_roots, &runner.config.opts)
}

#[derive(Params)]
struct Place {
    #[default("base")]
    saltenv: String,
    _backend: Unsupported,
}

impl Place {
    fn list(&self, runner: &Runner) -> Result<Rc<Listing>> {
        files(runner)?.list(&self.saltenv, "")
    }
}

/// The environments, sorted.
#[function]
fn envs(runner: &Runner, _backend: Unsupported, _sources: Unsupported) -> Result<Vec<String>> {
    let mut names = files(runner)?.environments();
    names.sort();
    Ok(names)
}

/// The files of an environment.
#[function]
fn file_list(runner: &Runner, place: Place) -> Result<Vec<String>> {
    Ok(place.list(runner)?.files.clone())
}

/// The folders of an environment.
#[function]
fn dir_list(runner: &Runner, place: Place) -> Result<Vec<String>> {
    Ok(place.list(runner)?.dirs.clone())
}

/// The empty folders of an environment.
#[function]
fn empty_dir_list(runner: &Runner, place: Place) -> Result<Vec<String>> {
    Ok(place.list(runner)?.empty_dirs.clone())
}

/// The symbolic links of an environment, and where each leads.
#[function]
fn symlink_list(runner: &Runner, place: Place) -> Result<Dict> {
    Ok(place.list(runner)?.links.iter().cloned().collect())
}

/// The lists that were cleared. There are never any, as the master reads the disk for every request.
#[function]
fn clear_file_list_cache(_runner: &Runner, _saltenv: Ignored, _backend: Ignored) -> Result<Dict> {
    Ok(Dict::new())
}
