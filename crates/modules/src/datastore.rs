//! `data.*`: values that a minion keeps between jobs, in Salt's file and format.

use std::path::PathBuf;

use natron_api::function;
use natron_data::{Dict, Result, Value, msgpack};
use natron_host::Attributes;

use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "data",
    doc: "Keep values on this minion between jobs.",
    functions: &[CAS, CLEAR, DUMP, GET, HAS_KEY, LOAD.named("items"), KEYS, LOAD, POP, UPDATE, VALUES],
    states: &[],
};

fn file(ctx: &Ctx) -> PathBuf {
    PathBuf::from(&*ctx.opts().get_str("cachedir").unwrap_or_default()).join("datastore")
}

/// All that is kept.
#[function]
pub(crate) fn load(ctx: &Ctx) -> Result<Dict> {
    ctx.host().read_packed_dict(file(ctx), "`data.clear` removes it")
}

/// Replaces all that is kept.
#[function]
fn dump(
    ctx: &Ctx,
    /// The keys and values to keep.
    new_data: Dict,
) -> Result<bool> {
    let host = ctx.host();
    let path = file(ctx);
    path.parent().map_or(Ok(()), |directory| host.make_dirs(directory, Attributes::default()))?;
    host.write_with(path, &msgpack::dump(&new_data.into())?, Attributes::mode(0o600)).map(|()| true)
}

/// Drops all that is kept.
#[function]
fn clear(ctx: &Ctx) -> Result<bool> {
    let host = ctx.host();
    let path = file(ctx);
    if host.exists(&path) {
        host.remove(path)?;
    }
    Ok(true)
}

/// Keeps a value.
#[function]
fn update(
    ctx: &Ctx,
    /// The name that the value is kept under.
    key: Value,
    /// The value to keep.
    value: Value,
) -> Result<bool> {
    let store = load(ctx)?;
    store.insert(key, value);
    dump(ctx, store)
}

/// Replaces a value, if it is `old_value`.
#[function]
fn cas(
    ctx: &Ctx,
    /// The name that the value is kept under.
    key: Value,
    /// The value to keep.
    value: Value,
    /// The value that must be there now.
    old_value: Value,
) -> Result<bool> {
    Ok(load(ctx)?.get(&key) == Some(old_value) && update(ctx, key, value)?)
}

/// Drops a value, and returns it.
#[function]
fn pop(
    ctx: &Ctx,
    /// The name that the value is kept under.
    key: Value,
    /// What to give if nothing is kept under the key.
    default: Option<Value>,
) -> Result<Option<Value>> {
    let store = load(ctx)?;
    match store.remove(&key) {
        Some(value) => dump(ctx, store).map(|_| Some(value)),
        None => Ok(default),
    }
}

/// One value, or a list of them for a list of keys. Without a `default`, that leaves out the missing ones.
#[function]
fn get(
    ctx: &Ctx,
    /// The name that the value is kept under.
    key: Value,
    /// What to give if nothing is kept under the key.
    default: Option<Value>,
) -> Result<Option<Value>> {
    let store = load(ctx)?;
    let find = |key: &Value| store.get(key).or_else(|| default.clone());
    Ok(match key.to_vec() {
        Some(keys) => Some(keys.iter().filter_map(find).collect::<Vec<_>>().into()),
        None => find(&key),
    })
}

/// Whether a value is kept under a key.
#[function]
fn has_key(
    ctx: &Ctx,
    /// The name that the value is kept under.
    key: Value,
) -> Result<bool> {
    Ok(load(ctx)?.contains(&key))
}

/// The keys.
#[function]
fn keys(ctx: &Ctx) -> Result<Vec<Value>> {
    Ok(load(ctx)?.keys())
}

/// The values.
#[function]
fn values(ctx: &Ctx) -> Result<Vec<Value>> {
    Ok(load(ctx)?.values())
}
