//! To and from YAML and JSON.

use std::cell::RefCell;

use foldhash::HashMap;
use natron_data::yaml::Dialect;
use natron_data::{Result, Span, Value, bail, dict, json, yaml};
use natron_jinja::{Arg, Args, Module, Rendered, Vm, is_undefined, python};

use super::{Table, input};
use crate::print::double_quoted;

pub(super) const FILTERS: Table = &[
    ("json", |_, value, args| {
        let [sort_keys, indent] = args.bind(["sort_keys", "indent"])?;
        let options = json::DumpOptions {
            sort_keys: sort_keys.flag_or(true)?,
            indent: json_indent(indent)?,
            ..Default::default()
        };
        serialize(&value, |value| json::dump(value, &options))
    }),
    ("yaml", |_, value, args| to_yaml(&value, args, true)),
    ("tojson", tojson),
    ("load_yaml", load_yaml),
    ("load_json", load_json),
    ("load_text", load_text),
    ("python", |_, value, args| args.none().and_then(|()| serialize(&value, |value| natron_data::pformat(value, 1)))),
    ("xml", |_, value, args| args.none().and_then(|()| serialize(&value, super::xml::document))),
    ("dict_to_sls_yaml_params", |_, value, args| {
        let pairs = input(value).dict()?.items().into_iter();
        to_yaml(&Value::List(pairs.map(|(key, value)| dict! { key => value }).collect()), args, false)
    }),
    ("yaml_dquote", |_, value, args| {
        args.none().and(python::text(&value)).map(|text| double_quoted(&text, false).into())
    }),
    ("yaml_squote", |_, value, args| args.none().and(python::text(&value)).map(|text| single_quoted(&text).into())),
    ("yaml_encode", |_, value, args| {
        args.none().and(natron_jinja::defined(&value))?;
        Ok(match &value {
            Value::Str(text) => double_quoted(text, false),
            Value::Bytes(bytes) => natron_data::digest::base64_lines(bytes),
            Value::None | Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_) => {
                yaml_text(&value, None)?
            }
            _ => bail!("it takes a single value, not {}", value.describe()),
        }
        .into())
    }),
];

fn find_undefined(value: &Value) -> Option<Value> {
    match value {
        Value::List(list) => list.items().iter().find_map(find_undefined),
        Value::Tuple(items) => items.iter().find_map(find_undefined),
        Value::Dict(dict) => dict.map().values().find_map(|entry| find_undefined(&entry.value)),
        _ => (is_undefined(value) && python::truth(value).is_err()).then(|| value.clone()),
    }
}

/// Data that holds something undefined gives that, so that `| default` may still follow.
fn serialize(value: &Value, write: impl FnOnce(&Value) -> Result<String>) -> Result<Value> {
    python::check_printable(value)?;
    find_undefined(value).map_or_else(|| write(value).map(Value::from), Ok)
}

fn json_indent(indent: Arg) -> Result<Option<usize>> {
    let spaces = |indent: Arg| match indent.required()? {
        Value::Str(spaces) if spaces.bytes().all(|byte| byte == b' ') => Ok(spaces.len()),
        other => Arg::new("indent", other).size(),
    };
    indent.some().map(spaces).transpose()
}

fn tojson(_: &mut Vm, value: Value, mut args: Args) -> Result<Value> {
    let (sort_keys, ensure_ascii) = (args.take("sort_keys").flag()?, args.take("ensure_ascii").flag_or(true)?);
    let separators = match args.take("separators").some().map(Arg::items).transpose()?.as_deref() {
        Some([items, keys]) => Some((items.to_string(), keys.to_string())),
        Some(_) => bail!("'separators' must be a pair"),
        None => None,
    };
    let [indent] = args.bind(["indent"])?;
    let options =
        json::DumpOptions { indent: json_indent(indent)?, sort_keys, separators, ensure_ascii, ..Default::default() };
    let for_html =
        |text: String| "<>&'".chars().fold(text, |text, c| text.replace(c, &format!("\\u{:04x}", u32::from(c))));
    serialize(&value, |value| json::dump(value, &options).map(for_html))
}

fn to_yaml(value: &Value, args: Args, flow_style: bool) -> Result<Value> {
    let [chosen] = args.bind(["flow_style"])?;
    let chosen = Some(chosen.or(flow_style)).filter(|chosen| !chosen.is_none()).map(|chosen| chosen.is_truthy());
    serialize(value, |value| yaml_text(value, chosen))
}

fn yaml_text(value: &Value, flow_style: Option<bool>) -> Result<String> {
    let text = yaml::dump(value, &yaml::DumpOptions { flow_style, ..Default::default() })?;
    let text = text.trim_matches(python::is_space);
    Ok(text.strip_suffix("\n...").unwrap_or(text).to_owned())
}

/// A YAML scalar in single quotes, where a run of line breaks is written one longer than it is.
fn single_quoted(text: &str) -> String {
    let mut out = String::from('\'');
    for c in text.chars() {
        if c == '\'' || (c == '\n' && !out.ends_with('\n')) {
            out.push(c);
        }
        out.push(c);
    }
    out + "'"
}

/// Reads the output of an imported file or a block, or else plain text.
fn load(value: Value, args: Args, read: impl FnOnce(&Rendered) -> Result<Value>) -> Result<Value> {
    args.none()?;
    match Module::output(&value) {
        Some(output) => read(output),
        None if is_undefined(&value) => Ok(value),
        None => read(&Rendered::from(&*input(value).text()?)),
    }
}

/// Data by its text, and by a span that tells equal files apart.
type Documents = HashMap<(Span, String), Value>;

/// How much YAML text is remembered with its data.
const MAX_REMEMBERED: usize = 8 << 20;

pub(crate) fn load_yaml(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    thread_local! {
        /// A formula reads the same defaults for each of its files.
        static READ: RefCell<(usize, Documents)> = RefCell::default();
    }
    load(value, args, |output| {
        READ.with_borrow_mut(|(size, read)| {
            let key = (output.last_source(), output.text.clone());
            if let Some(data) = read.get(&key) {
                return Ok(data.deep_copy());
            }
            let data = yaml::load_as(Dialect::Data, &output.text, &output.lines())?;
            *size += output.text.len();
            if *size > MAX_REMEMBERED {
                (*size, *read) = Default::default();
            }
            // The copy also parts what YAML aliases share, as Salt does.
            Ok(read.entry(key).or_insert(data).deep_copy())
        })
    })
}

pub(crate) fn load_json(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    load(value, args, |output| json::load(&output.text, &output.lines()))
}

pub(crate) fn load_text(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    args.none().map(|()| Module::output(&value).map_or_else(|| value.clone(), |output| Value::from(&output.text)))
}
