//! What stands in for the result of a function that needs a live minion.

use std::sync::Arc;

use natron_api::{Args, Shape};
use natron_data::digest::Algorithm;
use natron_data::{Dict, Result, Value, dict, list};

/// Answers a query of the mine from what a master has stored, for the minion that asks if it is one.
pub type Mine = Arc<dyn Fn(Option<&str>, &Dict) -> Result<Value> + Send + Sync>;

/// How a stand-in starts.
pub(crate) const MARK: &str = "UNKNOWN(";

/// What templates read of an account or a file.
const RECORD_FIELDS: [&str; 9] = ["name", "home", "uid", "gid", "shell", "passwd", "user", "group", "mode"];

/// A value of the shape that the function gives, so that a template can go on. Its text is plain YAML, and changes
/// with the arguments. With `is_empty`, it is what would take a template's other branch.
pub(crate) fn stand_in(function: &str, shape: Shape, args: &Args, is_empty: bool) -> Value {
    let digest = Algorithm::Sha256.hex(format!("{args:?}").as_bytes());
    let text = if is_empty { Value::from("") } else { format!("{MARK}{function}/{})", &digest[..6]).into() };
    let status = i64::from(is_empty);
    match shape {
        Shape::Text => text,
        Shape::Status => status.into(),
        Shape::Process => dict! { "retcode" => status, "stdout" => text, "stderr" => "" }.into(),
        Shape::Record if !is_empty => RECORD_FIELDS.into_iter().map(|field| (field, &text)).collect::<Dict>().into(),
        Shape::Record | Shape::Dict => Dict::new().into(),
        Shape::List if is_empty => list![].into(),
        Shape::List => list![text].into(),
    }
}

/// What a call gives, if it only reads the mine.
pub(crate) fn from_mine(mine: &Mine, id: &str, function: &str, args: &Args) -> Option<Value> {
    let (query, mut positional) = (args.named.shallow_copy(), args.positional.clone());
    let asker = match function {
        "mine.get" => Some(id),
        "saltutil.runner" if positional.first().cloned().or_else(|| query.get("name"))? == "mine.get" => {
            query.update(&query.get_dict("kwarg").unwrap_or_default());
            positional = positional
                .get(1)
                .cloned()
                .or_else(|| query.get("arg"))
                .and_then(|own| own.to_vec())
                .unwrap_or_default();
            None
        }
        _ => return None,
    };
    for (name, value) in ["tgt", "fun", "tgt_type", "exclude_minion"].into_iter().zip(positional) {
        query.insert(name, value);
    }
    let found = mine(asker, &query).ok().filter(|_| !query.flag("full_return"))?;
    if query.flag("exclude_minion") {
        found.as_dict()?.remove(id);
    }
    Some(found)
}
