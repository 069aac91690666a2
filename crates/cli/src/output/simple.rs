//! The outputters that are little more than a serializer.

use natron_data::{Dict, Result, Value, json, text, yaml};

/// `output_indent`, if it is a number of spaces.
pub(super) fn width(indent: Option<&Value>) -> Option<usize> {
    indent?.as_int()?.try_into().ok()
}

pub(super) fn json(value: &Value, indent: Option<&Value>) -> Result<String> {
    let sort_keys = indent.is_some_and(|indent| *indent == "pretty");
    let indent = if indent.is_none() || sort_keys { Some(4) } else { width(indent) };
    json::dump(value, &json::DumpOptions { indent, sort_keys, repr_others: true, ..Default::default() })
}

pub(super) fn yaml(value: &Value, indent: Option<&Value>) -> Result<String> {
    let indent = indent.and_then(Value::as_int).unwrap_or(2);
    let options = yaml::DumpOptions { flow_style: Some(indent < 0), indent, sort_ordered: true, ..Default::default() };
    // Salt prints a copy, in which nothing is shared and so nothing has an anchor.
    yaml::dump(&value.deep_copy(), &options)
}

pub(super) fn txt(returns: &Dict) -> String {
    let lines = |(id, value): &(Value, Value)| match value {
        Value::Str(text) => text::split_lines(text).map(|(line, _)| format!("{id}: {line}\n")).collect(),
        _ => format!("{id}: {value}\n"),
    };
    returns.items().iter().map(lines).collect()
}

pub(super) fn values_only(whole: &Value) -> String {
    let values = whole
        .as_dict()
        .map_or_else(|| vec![whole.clone()], Dict::values)
        .into_iter()
        .flat_map(|value| value.as_list().map_or_else(|| vec![value.clone()], |list| list.to_vec()));
    values.map(|value| format!("{value}\n")).collect()
}
