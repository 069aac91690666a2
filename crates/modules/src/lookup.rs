//! Picking a value from a table by a grain or a pillar value.

use natron_data::{Dict, Result, Value, bail, error, glob, merge, path};

/// The arguments that `grains.filter_by` and `pillar.filter_by` share after the key.
#[derive(natron_api::Params)]
pub(crate) struct Fallbacks {
    /// Merged over what is found.
    merge: Option<Value>,
    /// The table's key to use when none matches.
    #[default("default")]
    default: Value,
    /// The table's key whose value lies under what is found.
    base: Option<Value>,
}

/// The value of the first key of the table that equals, or matches as a glob, what `data` holds at `key`.
pub(crate) fn filter_by(table: &Dict, data: Dict, key: &Value, fallbacks: Fallbacks) -> Result<Value> {
    let wanted = match path::get_by_key(&data.into(), key, ":") {
        Some(Value::List(several)) => several.to_vec(),
        one => Vec::from_iter(one),
    };
    let matching = |wanted: &Value| {
        let wanted = wanted.to_str();
        let fits = |key: &str| key == &*wanted || glob::matches(key, &wanted);
        table.map().iter().find(|(key, _)| fits(&key.to_str())).map(|(_, entry)| entry.value.clone())
    };
    let found = wanted.iter().filter_map(matching).find(|found| !found.is_none());
    let found = found.or_else(|| table.get(&fallbacks.default)).unwrap_or_default();
    let found = match (fallbacks.base.filter(Value::is_truthy).and_then(|base| table.get(&base)), found) {
        (Some(base), Value::None) => base,
        (Some(Value::Dict(base)), Value::Dict(found)) => merged_copy(&base, &found, false)?.into(),
        (Some(Value::Dict(_)), _) => bail!("filter_by default and look-up values must both be dictionaries."),
        (_, found) => found,
    };
    let Some(over) = fallbacks.merge.filter(Value::is_truthy) else { return Ok(found) };
    let over = over.as_dict().ok_or_else(|| error!("filter_by merge argument must be a dictionary."))?;
    match &found {
        Value::None => return Ok(over.clone().into()),
        Value::Dict(found) => merge::update(found, &copy(over)?, false),
        other => bail!("`merge` needs a dictionary to merge into, but the table gave {}", other.describe()),
    }
    Ok(found)
}

/// A deep copy of data that a template built, and that may contain itself.
pub(crate) fn copy(dict: &Dict) -> Result<Dict> {
    Value::from(dict.clone()).check_size().map(|()| dict.deep_copy())
}

/// `over`, merged into a copy of `base`.
pub(crate) fn merged_copy(base: &Dict, over: &Dict, merge_lists: bool) -> Result<Dict> {
    copy(base).inspect(|merged| merge::update(merged, over, merge_lists))
}
