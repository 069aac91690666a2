//! `clean`: finding what no state manages in a folder. It never follows a link.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use natron_data::{Dict, Result, Value};

use super::paths::{Patterns, expand, normalize, text};
use super::recurse;
use crate::Ctx;

/// What is in `folder` besides `managed`, the files of the states that the running one requires, and what `excluded`
/// matches. A folder comes before what it holds.
pub(crate) fn strays(ctx: &Ctx, folder: &Path, managed: Vec<PathBuf>, excluded: &Patterns) -> Result<Vec<PathBuf>> {
    let host = ctx.host();
    let (mut kept, mut kept_whole) = (managed, Vec::new());
    for low in required_file_states(ctx) {
        let path = expand(host, &normalize(&low.get("name").unwrap_or_default().to_str()));
        if !host.is_dir(&path) {
            kept.push(path);
        } else if path.starts_with(folder) && low.get_str("fun").as_deref() == Some("recurse") {
            kept.extend(recurse::managed_paths(ctx, &low)?);
        } else if path.starts_with(folder) {
            kept_whole.push(path);
        }
    }
    let kept: HashSet<&Path> = kept.iter().chain(&kept_whole).flat_map(|path| path.ancestors()).collect();
    let mut strays = Vec::new();
    for (path, _) in host.walk(folder)? {
        let is_kept = kept.contains(path.as_path()) || kept_whole.iter().any(|whole| path.starts_with(whole));
        if !is_kept && !excluded.matches(&text(path.strip_prefix(folder).unwrap_or(&path)))? {
            strays.push(path);
        }
    }
    Ok(strays)
}

/// Removes them, and returns those that did not go with a folder above them.
pub(crate) fn remove(ctx: &Ctx, strays: &[PathBuf]) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for path in strays {
        if ctx.host().lstat(path)?.is_some() {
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
