use std::path::PathBuf;

use natron_api::{Outcome, function};
use natron_data::yaml::{self, Dialect, DumpOptions};
use natron_data::{Dict, LineMap, List, Result, SourceFile, Value, bail, dict, path};

use super::read::find;
use crate::Ctx;

/// Writes grains to the grains file, and to the job's own.
pub(super) fn store(ctx: &Ctx, grains: &Dict, destructive: bool) -> Result<()> {
    let file = PathBuf::from(&*ctx.opts().get_str("conf_file").unwrap_or_default()).with_file_name("grains");
    let text = ctx.host().read_text_if_exists(&file)?.unwrap_or_default();
    let source = SourceFile::new(&file.to_string_lossy(), &*text);
    let kept = match yaml::load_as(Dialect::Data, &text, &LineMap::Whole(source.id()))? {
        Value::Dict(kept) => kept,
        Value::None => Dict::new(),
        other => bail!("{} holds {}, not a dictionary", file.display(), other.describe()),
    };
    let change = |target: &Dict| {
        target.update(&grains.deep_copy());
        target.map_mut().retain(|name, _| !destructive || grains.get(name) != Some(Value::None));
    };
    Value::from(grains.clone()).check_size()?;
    change(&kept);
    ctx.host()
        .write(&file, &yaml::dump(&kept.into(), &DumpOptions { flow_style: Some(false), ..Default::default() })?)?;
    change(&ctx.grains());
    Ok(())
}

/// Sets some grains, and keeps them in the grains file.
#[function]
pub(super) fn setvals(
    ctx: &Ctx,
    /// The grains to set, by name.
    grains: Dict,
    /// Remove each grain whose value is None.
    #[default(false)]
    destructive: bool,
    /// Compile pillar again, on a minion that has a master.
    #[default(true)]
    refresh_pillar: bool,
) -> Result<Dict> {
    store(ctx, &grains, destructive)?;
    if refresh_pillar && !ctx.opts().flag("local") {
        ctx.refresh_pillar();
    }
    Ok(grains)
}

/// Sets one top-level grain, and keeps it in the grains file.
#[function]
pub(crate) fn setval(
    ctx: &Ctx,
    /// The grain's name.
    key: String,
    /// The value.
    val: Value,
    /// Remove the grain if the value is None.
    #[default(false)]
    destructive: bool,
    /// Compile pillar again, on a minion that has a master.
    #[default(true)]
    refresh_pillar: bool,
) -> Result<Dict> {
    setvals(ctx, dict! { key => val }, destructive, refresh_pillar)
}

/// The top-level grain that would hold a value at a path, or the reason that it cannot. It changes nothing.
fn placed(
    ctx: &Ctx,
    key: &str,
    delimiter: &str,
    mut value: Value,
    force: bool,
    destructive: bool,
) -> Result<Dict, String> {
    let mut key = key;
    while let Some((parent, last)) = key.rsplit_once(delimiter).filter(|_| !delimiter.is_empty()) {
        let holder = find(ctx, parent, delimiter).map_or_else(|| Dict::new().into(), |holder| holder.deep_copy());
        value = match &holder {
            Value::Dict(dict) if destructive && value.is_none() => {
                dict.remove(last);
                holder
            }
            Value::Dict(dict) => {
                dict.insert(last, value);
                holder
            }
            Value::List(list) => with_entry(list, last, &value).into(),
            other if force || other == last => path::nest(last, delimiter, value),
            _ => {
                return Err(format!(
                    "The key '{parent}' has a value that is not '{last}'. Use 'force=True' to overwrite."
                ));
            }
        };
        key = parent;
    }
    Ok(dict! { key => value })
}

/// A list, used as a dict, in which a key has a value.
fn with_entry(list: &List, key: &str, value: &Value) -> List {
    let holds = |item: &Value| item == key || item.as_dict().is_some_and(|dict| dict.contains(key));
    if !list.items().iter().any(holds) {
        list.push(key);
    }
    list.map_values(|item| {
        if !holds(item) {
            return item.clone();
        }
        let entry = item.as_dict().cloned().unwrap_or_default();
        entry.insert(key, value);
        entry.into()
    })
}

/// What `grains.set` is asked to do.
pub(super) struct Setting<'a> {
    pub key: &'a str,
    pub value: Value,
    pub force: bool,
    pub destructive: bool,
    pub delimiter: &'a str,
}

impl Setting<'_> {
    /// The top-level grain to store, if any changes, or the reason that none may.
    pub fn plan(self, ctx: &Ctx) -> Result<Option<Dict>, String> {
        let Self { key, value, force, destructive, delimiter } = self;
        let is_complex = |value: &Value| matches!(value, Value::Dict(_) | Value::List(_));
        match find(ctx, key, delimiter) {
            Some(old) if old == value && !(destructive && value.is_none()) => Ok(None),
            Some(old) if !force && is_complex(&old) => {
                Err(format!("The key '{key}' exists but is a dict or a list. Use 'force=True' to overwrite."))
            }
            Some(old) if !force && !old.is_none() && is_complex(&value) => Err(format!(
                "The key '{key}' exists and the given value is a dict or a list. Use 'force=True' to overwrite."
            )),
            _ => placed(ctx, key, delimiter, value, force, destructive).map(Some),
        }
    }
}

/// Sets the grain at a path, and answers as a state does.
#[function]
pub(super) fn set(
    ctx: &Ctx,
    /// The grain's name, or a path such as `app:port`.
    key: String,
    /// The value.
    #[default("")]
    val: Value,
    /// Replace a list or dictionary, or put one in place of a plain value.
    #[default(false)]
    force: bool,
    /// Remove the key if the value is None.
    #[default(false)]
    destructive: bool,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
) -> Result<Dict> {
    let outcome = match (Setting { key: &key, value: val, force, destructive, delimiter: &delimiter }).plan(ctx) {
        Ok(None) => Outcome::unchanged("Grain is already set"),
        Ok(Some(grain)) => Outcome::changed("", setvals(ctx, grain, destructive, true)?),
        Err(reason) => Outcome::failed(reason, Dict::new()),
    };
    Ok(dict! { "comment" => outcome.comment, "changes" => outcome.changes, "result" => outcome.result })
}

/// Sets the grain at a path to None.
#[function]
pub(super) fn delval(
    ctx: &Ctx,
    /// The grain's name, or a path such as `app:port`.
    key: String,
    /// Remove the key too.
    #[default(false)]
    destructive: bool,
    /// Even if it holds a list or dictionary.
    #[default(false)]
    force: bool,
) -> Result<Dict> {
    set(ctx, key, Value::None, force, destructive, ":".into())
}

/// Removes the grain at a path.
#[function]
pub(super) fn delkey(
    ctx: &Ctx,
    /// The grain's name, or a path such as `app:port`.
    key: String,
    /// Even if it holds a list or dictionary.
    #[default(false)]
    force: bool,
) -> Result<Dict> {
    delval(ctx, key, true, force)
}

/// Stores a list at a path, and gives the top-level grain that holds it.
pub(super) fn store_list(ctx: &Ctx, key: &str, delimiter: &str, items: Vec<Value>) -> Result<Dict> {
    let grain = placed(ctx, key, delimiter, items.into(), false, false).map_err(natron_data::Diagnostic::error)?;
    setvals(ctx, grain, false, true)
}

/// A list's items, or any other value alone.
pub(super) fn one_or_more(value: &Value) -> Vec<Value> {
    value.as_list().map_or_else(|| vec![value.clone()], List::to_vec)
}

/// Adds a value, or several, to a grain that is a list.
#[function]
pub(super) fn append(
    ctx: &Ctx,
    /// The grain's name, or a path such as `app:port`.
    key: String,
    /// The value.
    val: Value,
    /// Make a list of a grain that is not one.
    #[default(false)]
    convert: bool,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
) -> Result<Value> {
    let items = match find(ctx, &key, &delimiter) {
        Some(Value::List(list)) => list.to_vec(),
        Some(_) if !convert => return Ok(format!("The key {key} is not a valid list").into()),
        other => Vec::from_iter(other.filter(|value| !value.is_none())),
    };
    if items.contains(&val) {
        return Ok(format!("The val {val} was already in the list {key}").into());
    }
    store_list(ctx, &key, &delimiter, [items, one_or_more(&val)].concat()).map(Value::from)
}

/// Takes a value out of a grain that is a list.
#[function]
pub(super) fn remove(
    ctx: &Ctx,
    /// The grain's name, or a path such as `app:port`.
    key: String,
    /// The value.
    val: Value,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
) -> Result<Value> {
    let Value::List(list) = find(ctx, &key, &delimiter).unwrap_or_else(|| List::new().into()) else {
        return Ok(format!("The key {key} is not a valid list").into());
    };
    let mut items = list.to_vec();
    let Some(at) = items.iter().position(|item| *item == val) else {
        return Ok(format!("The val {val} was not in the list {key}").into());
    };
    items.remove(at);
    store_list(ctx, &key, &delimiter, items).map(Value::from)
}
