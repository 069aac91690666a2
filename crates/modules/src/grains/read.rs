use natron_api::{Extra, Ignored, Rest, function};
use natron_data::{Dict, Result, Value, path};

use crate::Ctx;
use crate::lookup::{self, Fallbacks};

pub(super) fn find(ctx: &Ctx, key: &str, delimiter: &str) -> Option<Value> {
    path::get(&ctx.grains().into(), key, delimiter)
}

/// The grain at a path such as `ip_interfaces:eth0:0`.
#[function]
#[pure]
pub(super) fn get(
    ctx: &Ctx,
    /// The grain's name, or a path such as `app:port`.
    key: Value,
    /// What to give for a grain that is not there.
    #[default("")]
    default: Value,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
    /// A dictionary always keeps its order.
    _ordered: Ignored,
) -> Result<Value> {
    Ok(path::get_by_key(&ctx.grains().into(), &key, &delimiter).unwrap_or(default))
}

/// Whether there is a grain at a path.
#[function]
#[pure]
pub(super) fn has_value(
    ctx: &Ctx,
    /// The grain's name, or a path such as `app:port`.
    key: Value,
) -> Result<bool> {
    Ok(path::get_by_key(&ctx.grains().into(), &key, ":").is_some())
}

/// Whether a grain and a value are the same as text.
#[function]
#[pure]
pub(super) fn equals(
    ctx: &Ctx,
    /// The grain's name, or a path such as `app:port`.
    key: String,
    /// The value.
    value: Value,
) -> Result<bool> {
    Ok(find(ctx, &key, ":").unwrap_or("".into()).to_str() == value.to_str())
}

/// All grains.
#[function]
#[pure]
pub(super) fn items(
    ctx: &Ctx,
    /// Hide the machine's names and serial number.
    #[default(false)]
    sanitize: bool,
) -> Result<Dict> {
    Ok(sanitized(ctx.grains().shallow_copy(), sanitize))
}

/// The grains at some paths, by path.
#[function]
#[pure]
pub(super) fn item(
    ctx: &Ctx,
    /// The grains' names or paths.
    keys: Rest,
    /// What to give for a grain that is not there.
    #[default("")]
    default: Value,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
    /// Hide the machine's names and serial number.
    #[default(false)]
    sanitize: bool,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    let found = |key: Value| (key.to_str(), find(ctx, &key.to_str(), &delimiter).unwrap_or_else(|| default.clone()));
    Ok(sanitized(keys.0.into_iter().map(found).collect(), sanitize))
}

fn sanitized(grains: Dict, sanitize: bool) -> Dict {
    for (name, entry) in grains.map_mut().iter_mut().filter(|_| sanitize) {
        entry.value = match name.as_str().unwrap_or_default() {
            "domain" => "DOMAINNAME".into(),
            "fqdn" | "id" => "MINION.DOMAINNAME".into(),
            "host" | "localhost" | "nodename" => "MINION".into(),
            "serialnumber" => {
                let serial = entry.value.to_str();
                let shown = serial.chars().count() * 3 / 4;
                serial.chars().enumerate().map(|(at, c)| if at < shown { c } else { 'X' }).collect::<String>().into()
            }
            _ => continue,
        };
    }
    grains
}

/// The names of all grains, sorted.
#[function]
#[pure]
pub(super) fn ls(ctx: &Ctx) -> Result<Vec<Value>> {
    let mut names = ctx.grains().keys();
    names.sort_by_key(Value::to_str);
    Ok(names)
}

/// Picks the value of a table whose key matches a grain. Keys may be globs.
#[function]
#[pure]
pub(super) fn filter_by(
    ctx: &Ctx,
    /// The table, by the values that the grain may have.
    lookup_dict: Dict,
    /// The grain's name or path.
    #[default("os_family")]
    grain: Value,
    fallbacks: Fallbacks,
) -> Result<Value> {
    lookup::filter_by(&lookup_dict, ctx.grains(), &grain, fallbacks)
}
