//! Reading pillar.

use natron_api::{Given, Ignored, Params, PillarRequest, Rest, function};
use natron_data::{Dict, Result, Value, bail, error, path};

use crate::lookup::{self, Fallbacks};
use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "pillar",
    doc: "Read this minion's pillar.",
    functions: &[
        ITEMS.named("data"),
        GET.named("fetch"),
        FILE_EXISTS,
        FILTER_BY,
        GET,
        ITEM,
        ITEMS,
        KEYS,
        LS,
        OBFUSCATE,
        RAW,
    ],
    states: &[],
};

/// Which pillar to read.
#[derive(Params)]
struct View {
    /// Compile pillar afresh from this environment alone.
    pillarenv: Option<String>,
    /// Compile pillar afresh, as a state run in this environment would.
    saltenv: Option<String>,
    /// Values are never masked.
    _unmask: Ignored,
}

impl View {
    fn compile(&self, ctx: &Ctx, overrides: Option<Dict>) -> Dict {
        ctx.compile_pillar(&PillarRequest {
            saltenv: self.saltenv.clone(),
            pillarenv: self.pillarenv.clone(),
            overrides,
        })
    }

    fn pillar(&self, ctx: &Ctx) -> Value {
        if self.pillarenv.is_none() && self.saltenv.is_none() { ctx.pillar() } else { self.compile(ctx, None) }.into()
    }
}

fn map_leaves(value: &Value, change: fn(&Value) -> Value) -> Value {
    match value {
        Value::Dict(dict) => dict.map_values(|item| map_leaves(item, change)).into(),
        Value::List(list) => list.map_values(|item| map_leaves(item, change)).into(),
        leaf => change(leaf),
    }
}

/// The pillar value at a path such as `db:replicas:0:host`.
#[function]
#[pure]
fn get(
    ctx: &Ctx,
    /// The path of the value.
    key: Value,
    /// What to give if there is none: empty text, or an error under `pillar_raise_on_missing`.
    default: Given,
    /// Merge the value over a default that is a dictionary or a list.
    #[default(false)]
    merge: bool,
    /// Join lists while merging. The default is the option `pillar_merge_lists`.
    merge_nested_lists: Option<bool>,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
    view: View,
) -> Result<Value> {
    Ok(match (path::get_by_key(&view.pillar(ctx), &key, &delimiter), default.0) {
        (found, Some(default)) if merge => {
            merged(found, &default, merge_nested_lists.unwrap_or_else(|| ctx.opts().flag("pillar_merge_lists")))?
        }
        (Some(value), _) | (None, Some(value)) => value,
        (None, None) if ctx.opts().flag("pillar_raise_on_missing") => bail!("Pillar key not found: {key}"),
        (None, None) => "".into(),
    })
}

fn merged(found: Option<Value>, default: &Value, merge_lists: bool) -> Result<Value> {
    default.check_size()?;
    Ok(match (found, default) {
        (None, _) => default.deep_copy(),
        (Some(Value::Dict(found)), Value::Dict(default)) => lookup::merged_copy(default, &found, merge_lists)?.into(),
        (Some(Value::List(found)), Value::List(default)) => {
            let more = found.to_vec().into_iter().filter(|item| !default.contains(item));
            Value::List(default.items().iter().map(Value::deep_copy).chain(more).collect())
        }
        (Some(found), _) => {
            tracing::error!(
                "pillar.get: {} cannot be merged over {}. Merge will be skipped.",
                found.describe(),
                default.describe()
            );
            found
        }
    })
}

/// The pillar values at some paths, by path.
#[function]
#[pure]
fn item(
    ctx: &Ctx,
    /// The paths of the values.
    keys: Rest,
    /// What to give for a value that is not there.
    default: Option<Value>,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
    view: View,
) -> Result<Value> {
    let pillar = view.pillar(ctx);
    let default = default.unwrap_or("".into());
    let found =
        |key: Value| (key.to_str(), path::get_by_key(&pillar, &key, &delimiter).unwrap_or_else(|| default.clone()));
    Ok(Value::Dict(keys.0.into_iter().map(found).collect()))
}

#[derive(Params)]
struct Query {
    /// Give only the values at these paths.
    keys: Rest,
    /// Merged over the result.
    pillar: Option<Dict>,
    /// The renderer that decrypts `pillar`, such as `gpg`.
    pillar_enc: Option<String>,
    view: View,
}

/// Compiles pillar afresh, and gives all of it.
#[function]
#[pure]
fn items(ctx: &Ctx, query: Query) -> Result<Value> {
    if !query.keys.0.is_empty() {
        return item(ctx, query.keys, None, ":".into(), query.view);
    }
    let overrides =
        query.pillar.map(|overrides| natron_api::given_pillar(ctx, &overrides, query.pillar_enc.as_deref()));
    Ok(query.view.compile(ctx, overrides.transpose()?).into())
}

/// As `pillar.items`, with each value's type in its place.
#[function]
#[pure]
fn obfuscate(ctx: &Ctx, query: Query) -> Result<Value> {
    Ok(map_leaves(&items(ctx, query)?, |leaf| format!("<{}>", leaf.type_name()).into()))
}

/// The top-level keys of a freshly compiled pillar.
#[function]
#[pure]
fn ls(ctx: &Ctx, query: Query) -> Result<Option<Vec<Value>>> {
    Ok(items(ctx, query)?.as_dict().map(Dict::keys))
}

/// The pillar in memory, or one of its top-level keys.
#[function]
#[pure]
fn raw(
    ctx: &Ctx,
    /// A top-level key.
    key: Option<Value>,
    /// Values are never masked.
    _unmask: Ignored,
) -> Result<Value> {
    Ok(match key.filter(Value::is_truthy) {
        Some(key) => ctx.pillar().get(&key).unwrap_or_else(|| Dict::new().into()),
        None => Value::Dict(ctx.pillar().items().into_iter().collect()),
    })
}

/// The keys of the dictionary at a path.
#[function]
#[pure]
fn keys(
    ctx: &Ctx,
    /// The path of the value.
    key: Value,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
    /// Keys are never masked.
    _unmask: Ignored,
) -> Result<Vec<Value>> {
    let found = path::get_by_key(&ctx.pillar().into(), &key, &delimiter)
        .ok_or_else(|| error!("Pillar key not found: {key}"))?;
    found.as_dict().map(Dict::keys).ok_or_else(|| error!("Pillar value in key {key} is not a dict"))
}

/// Whether `pillar_roots` has a file, in one environment or in any.
#[function]
#[pure]
fn file_exists(
    ctx: &Ctx,
    /// The file's path under the roots.
    path: String,
    /// Look only in this environment.
    saltenv: Option<String>,
) -> Result<bool> {
    let roots = ctx.opts().get_dict("pillar_roots").unwrap_or_default().items();
    let chosen = roots.iter().filter(|(name, _)| saltenv.as_deref().is_none_or(|saltenv| name == saltenv));
    let mut directories = chosen.flat_map(|(_, directories)| directories.to_vec().unwrap_or_default());
    Ok(directories.any(|directory| ctx.host().is_file(std::path::Path::new(&*directory.to_str()).join(&path))))
}

/// Picks the value of a table whose key matches a pillar value. Keys may be globs.
#[function]
#[pure]
fn filter_by(
    ctx: &Ctx,
    /// The table, by the values that pillar may have.
    lookup_dict: Dict,
    /// The path of the pillar value.
    pillar: Value,
    fallbacks: Fallbacks,
) -> Result<Value> {
    lookup::filter_by(&lookup_dict, ctx.pillar(), &pillar, fallbacks)
}
