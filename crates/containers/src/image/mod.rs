//! Images.

pub(crate) mod functions;
mod registry;
mod states;

use std::path::PathBuf;

use natron_api::{Args, FromValue};
use natron_data::{Dict, Kind, Result, Value, bail, error};
use natron_modules::{Ctx, Module, state};

use crate::engine::{Engine, object, strings};

pub(crate) const MODULE: Module = Module {
    name: "docker_image",
    doc: "Manage Docker's images.",
    functions: &[],
    states: &[
        state::<states::Absent>("absent"),
        state::<states::OnWatch>("mod_watch"),
        state::<states::Present>("present"),
    ],
};

/// A name's repository, and its tag or digest.
fn split(name: &str) -> (&str, Option<&str>) {
    let tagged = || name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    name.split_once('@').or_else(tagged).map_or((name, None), |(repository, tag)| (repository, Some(tag)))
}

fn details_path(name: &str) -> Result<String> {
    Ok(object("images", name)? + "/json")
}

/// The paths under which a preview may later be asked for an image.
fn spellings(name: &str) -> Result<Vec<String>> {
    let bare = name.strip_suffix(":latest").unwrap_or(name);
    let tagged = split(bare).1.is_none().then(|| format!("{bare}:latest"));
    [bare].into_iter().chain(tagged.as_deref()).map(details_path).collect()
}

pub(crate) fn find(engine: Engine<'_>, name: &str) -> Result<Option<Dict>> {
    engine.recall(&details_path(name)?)
}

/// Gives the report of a pull, if there was one.
pub(crate) fn pull_if_missing(engine: Engine<'_>, name: &str, platform: Option<&str>) -> Result<Option<Dict>> {
    if find(engine, name)?.is_some() {
        return Ok(None);
    }
    let pulled = registry::pull(engine, name, platform, false).and_then(without_errors);
    pulled.map(Some).map_err(|problem| problem.context(format!("Failed to pull {name}")))
}

/// Makes a report's `Errors` a failure.
fn without_errors(report: Dict) -> Result<Dict> {
    match report.get("Errors") {
        Some(errors) => bail!("{}", strings(&errors).join("; ")),
        None => Ok(report),
    }
}

/// A file of this machine's, fetched first if it is an address.
pub(crate) fn local_copy(ctx: &Ctx, source: &str) -> Result<PathBuf> {
    let found = if source.contains("://") { ctx.call("cp.cache_file", Args::of([source]))? } else { source.into() };
    let path = Some(found).filter(Value::is_truthy).as_ref().map(PathBuf::from_value).transpose()?;
    let path = path.filter(|path| ctx.host().is_file(path));
    ctx.host().real_path(path.ok_or_else(|| error!("Source file {source} does not exist").with_kind(Kind::Missing))?)
}
