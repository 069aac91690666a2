//! The `xml` filter. A dict's plain values are attributes, and its dicts and lists are child elements.

use std::fmt::Write;

use natron_data::{Result, Value, bail};

pub(super) fn document(value: &Value) -> Result<String> {
    let root = match value {
        Value::Dict(dict) => dict.items().pop(),
        _ => value.to_vec().and_then(|pair| <[Value; 2]>::try_from(pair).ok()).map(Into::into),
    };
    let Some((tag, content)) = root.filter(|(_, content)| content.as_list().is_none()) else {
        bail!("it needs a dictionary that holds the root element")
    };
    let mut out = String::from("<?xml version=\"1.0\" ?>\n");
    element(&tag, &content, 0, &mut out).map(|()| out)
}

fn name(value: &Value) -> Result<&str> {
    let is_name = |name: &&str| {
        name.starts_with(|c: char| c == '_' || c.is_alphabetic())
            && name.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c))
    };
    value.as_str().filter(is_name).map_or_else(|| bail!("{value:?} cannot be a name in XML"), Ok)
}

fn escape(value: &Value) -> String {
    value.to_str().replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;").replace('>', "&gt;")
}

fn element(tag: &Value, content: &Value, depth: usize, out: &mut String) -> Result<()> {
    let (tag_name, margin) = (name(tag)?, " ".repeat(depth));
    let entries = match content {
        Value::List(items) => return items.items().iter().try_for_each(|item| element(tag, item, depth, out)),
        Value::Dict(dict) => dict.items(),
        Value::Str(text) if text.is_empty() => Vec::new(),
        Value::Str(_) | Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_) => {
            _ = writeln!(out, "{margin}<{tag_name}>{}</{tag_name}>", escape(content));
            return Ok(());
        }
        _ => bail!("{} cannot be written as XML", content.describe()),
    };
    let (children, attributes): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|(_, value)| matches!(value, Value::Dict(_) | Value::List(_)));
    _ = write!(out, "{margin}<{tag_name}");
    for (key, value) in &attributes {
        _ = write!(out, " {}=\"{}\"", name(key)?, escape(value));
    }
    out.push_str(if children.is_empty() { "/>\n" } else { ">\n" });
    children.iter().try_for_each(|(tag, content)| element(tag, content, depth + 1, out))?;
    if !children.is_empty() {
        _ = writeln!(out, "{margin}</{tag_name}>");
    }
    Ok(())
}
