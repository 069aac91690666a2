//! `clean`: finding what no state manages in a directory. It never follows a link.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use natron_api::FromValue;
use natron_data::{Dict, Result, Value};

use super::backup::BackupMode;
use super::paths::{Patterns, expand, normalize, parent, text};
use super::route::Route;
use super::selection;
use crate::Ctx;

/// What is in `directory` besides `managed`, the files of the states that the running one requires, and what `excluded`
/// matches, with all that it holds. A directory comes before what it holds.
pub(crate) fn strays(ctx: &Ctx, directory: &Path, managed: Vec<PathBuf>, excluded: &Patterns) -> Result<Vec<PathBuf>> {
    let host = ctx.host();
    let mut kept = managed;
    let mut kept_whole = Vec::new();
    for low in required_file_states(ctx) {
        let path = expand(host, &normalize(&low.get("name").unwrap_or_default().to_str()));
        if !host.is_dir(&path) {
            kept.push(path);
        } else if path.starts_with(directory) && low.get_str("fun").as_deref() == Some("recurse") {
            kept.extend(selection::managed_paths(ctx, &low)?);
        } else if path.starts_with(directory) {
            kept_whole.push(path);
        }
    }
    let inside = host.walk(directory)?;
    for (path, _) in &inside {
        if excluded.matches(&text(path.strip_prefix(directory).unwrap_or(path)))? {
            kept_whole.push(path.clone());
        }
    }
    let kept: HashSet<&Path> = kept.iter().chain(&kept_whole).flat_map(|path| path.ancestors()).collect();
    let kept_whole: HashSet<&Path> = kept_whole.iter().map(PathBuf::as_path).collect();
    let is_kept = |path: &Path| kept.contains(path) || path.ancestors().any(|above| kept_whole.contains(above));
    let strays: Vec<PathBuf> = inside.into_iter().map(|(path, _)| path).filter(|path| !is_kept(path)).collect();
    protect_sources(ctx, &[], &strays)?;
    Ok(strays)
}

/// Fails if removing any of `doomed` would take away one of `sources`, the running state's SLS file, or a file root.
pub(super) fn protect_sources(ctx: &Ctx, sources: &[PathBuf], doomed: &[PathBuf]) -> Result<()> {
    if doomed.is_empty() {
        return Ok(());
    }
    let routes = Route::to_all(ctx.host(), sources.iter().chain(&state_tree(ctx)?))?;
    for path in doomed {
        routes.protect(ctx.host(), path)?;
    }
    Ok(())
}

/// The running state's SLS file, and on a minion with no master, the roots that it reads.
fn state_tree(ctx: &Ctx) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    if let Some(sls) = ctx.current_state().and_then(|state| state.low.get_str("__sls__")) {
        for ending in [".sls", "/init.sls"] {
            paths.extend(ctx.files().locate(&ctx.saltenv(), &format!("{}{ending}", sls.replace('.', "/")))?);
        }
    }
    if ctx.master().is_none() {
        for (_, roots) in ctx.opts().get_dict("file_roots").unwrap_or_default().items() {
            paths.extend(Vec::<PathBuf>::from_value(&roots)?);
        }
    }
    Ok(paths)
}

/// Those that are not inside another of them.
pub(super) fn outermost(strays: &[PathBuf]) -> Vec<String> {
    let all: HashSet<&Path> = strays.iter().map(PathBuf::as_path).collect();
    strays.iter().filter(|path| !all.contains(parent(path))).map(|path| text(path)).collect()
}

/// Removes them, and returns those that did not go with a directory above them.
pub(crate) fn remove(ctx: &Ctx, strays: &[PathBuf], backup: &BackupMode) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for path in strays {
        if ctx.host().lstat(path)?.is_some() {
            backup.save(ctx, path)?;
            ctx.host().remove_tree(path)?;
            removed.push(text(path));
        }
    }
    Ok(removed)
}

fn required_file_states(ctx: &Ctx) -> Vec<Dict> {
    let Some(state) = ctx.current_state() else { return Vec::new() };
    let target = |requisite: &Value| match requisite.as_dict() {
        Some(requisite) => requisite.get("file").or_else(|| requisite.get("id")),
        None => Some(requisite.clone()),
    };
    let required = state.low.get("require").and_then(|list| list.to_vec()).unwrap_or_default();
    let required: HashSet<Value> = required.iter().filter_map(target).filter(Value::is_hashable).collect();
    let is_required =
        |low: &&Dict| ["name", "__id__"].iter().any(|key| low.get(*key).is_some_and(|it| required.contains(&it)));
    state.run.iter().filter(is_required).cloned().collect()
}
