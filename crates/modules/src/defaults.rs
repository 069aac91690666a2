//! A formula's defaults, and merging over them.

use natron_api::{Input, Pipe, Template, function};
use natron_data::{Dict, Result, Value, bail, merge, path};

use crate::lookup::{copy, merged_copy};
use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "defaults",
    doc: "Read a formula's defaults, and merge settings over them.",
    functions: &[DEEPCOPY, GET, MERGE, UPDATE],
    states: &[],
};

/// Reads `FORMULA:a:b` from `salt://FORMULA/defaults.yaml`, or else from `defaults.json`.
#[function]
#[pure]
fn get(
    ctx: &Ctx,
    /// The formula's directory, and then the path of the value, with colons between them.
    key: String,
    /// What to give if there is no such value.
    #[default("")]
    default: Value,
) -> Result<Value> {
    let (formula, key) = key.split_once(':').unwrap_or((&key, ""));
    let mut defaults = Value::None;
    for format in ["yaml", "json"] {
        let path = format!("{formula}/defaults.{format}");
        if let Some(local) = ctx.files().find("base", &path)? {
            let input = Input::Served { path: &path, local: &local };
            let pipe = Pipe::Shebang { default: format };
            defaults = ctx.render(&Template { input, pipe, saltenv: "base", sls: None, context: &Dict::new() })?;
            break;
        }
    }
    Ok(if key.is_empty() { defaults } else { path::get(&defaults, key, ":").unwrap_or(default) })
}

/// The dictionary to merge into.
fn destination(dest: Option<Dict>, in_place: bool, convert_none: bool) -> Result<Dict> {
    match dest {
        Some(dest) if in_place => Ok(dest),
        Some(dest) => copy(&dest),
        None if in_place || !convert_none => bail!("`dest` is None, so nothing can be merged into it"),
        None => Ok(Dict::new()),
    }
}

fn source(dict: Option<Dict>, convert_none: bool) -> Result<Dict> {
    if dict.is_none() && !convert_none {
        bail!("None cannot be merged without `convert_none`");
    }
    Ok(dict.unwrap_or_default())
}

/// Merges one dictionary into another, at every level.
#[function]
#[pure]
fn merge(
    _: &Ctx,
    /// The dictionary to merge into.
    dest: Option<Dict>,
    /// The dictionary whose values win.
    src: Option<Dict>,
    /// Join lists, in place of replacing them.
    #[default(false)]
    merge_lists: bool,
    /// Change `dest`, and not a copy.
    #[default(true)]
    in_place: bool,
    /// Take None for an empty dictionary.
    #[default(true)]
    convert_none: bool,
) -> Result<Dict> {
    let merged = destination(dest, in_place, convert_none)?;
    merge::update(&merged, &source(src, convert_none)?, merge_lists);
    Ok(merged)
}

/// Puts the same defaults under each value of a dictionary.
#[function]
#[pure]
fn update(
    _: &Ctx,
    /// A dictionary of dictionaries, whose own values win.
    dest: Option<Dict>,
    /// What each of them starts from.
    defaults: Option<Dict>,
    /// Join lists, in place of replacing them.
    #[default(true)]
    merge_lists: bool,
    /// Change `dest`, and not a copy.
    #[default(true)]
    in_place: bool,
    /// Take None for an empty dictionary.
    #[default(true)]
    convert_none: bool,
) -> Result<Dict> {
    let nodes = destination(dest, in_place, convert_none)?;
    let defaults = source(defaults, convert_none)?;
    for (name, node, span) in nodes.spanned() {
        let node = source(natron_api::FromValue::from_value(&node)?, convert_none)?;
        nodes.insert_at(name, merged_copy(&defaults, &node, merge_lists)?, span);
    }
    Ok(nodes)
}

/// A copy that shares no list or dictionary with the original.
#[function]
#[pure]
fn deepcopy(
    _: &Ctx,
    /// The value to copy.
    source: Value,
) -> Result<Value> {
    source.check_size().map(|()| source.deep_copy())
}
