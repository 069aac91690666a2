//! Salt's serializers, which write and read other programs' formats.

use natron_api::FromValue;
use natron_data::{Dict, LineMap, Result, Value, bail, error, json, toml, yaml};

use crate::ini;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Yaml,
    Json,
    Ini,
    Toml,
}

impl FromValue for Format {
    const KIND: &'static str = "text";

    fn from_value(value: &Value) -> Result<Self> {
        match String::from_value(value)?.to_lowercase().as_str() {
            "yaml" | "yamlex" => Ok(Self::Yaml),
            "json" => Ok(Self::Json),
            "configparser" => Ok(Self::Ini),
            "toml" => Ok(Self::Toml),
            other => Err(error!("Natron has no {other} serializer").hint("use yaml, json, toml or configparser")),
        }
    }
}

impl Format {
    /// The text, with no final newline unless the format has one.
    pub fn dump(self, data: &Value, options: &Dict) -> Result<String> {
        match self {
            Self::Yaml => dump_yaml(data, &options.items()),
            Self::Json => dump_json(data, &options.items()),
            Self::Ini => dump_ini(data, &options.items()),
            Self::Toml => options.keys().first().map_or_else(|| toml::dump(data), unsupported),
        }
    }

    /// The only options are `strict` for JSON and `interpolation` for INI, neither of which changes the result.
    pub fn load(self, text: &str, lines: &LineMap, options: &Dict) -> Result<Value> {
        if let Some(option) = options.keys().iter().find(|option| *option != "strict" && *option != "interpolation") {
            return unsupported(option);
        }
        match self {
            Self::Yaml => yaml::load_as(yaml::Dialect::Standard, text, lines),
            Self::Json => json::load(text, lines),
            Self::Ini => Ok(ini::load(text).into()),
            Self::Toml => toml::load(text, lines),
        }
    }
}

fn unsupported<T>(option: &Value) -> Result<T> {
    bail!("Natron does not support the serializer option `{option}`")
}

fn dump_yaml(data: &Value, given: &[(Value, Value)]) -> Result<String> {
    let mut options =
        yaml::DumpOptions { flow_style: None, allow_unicode: false, sort_ordered: true, ..Default::default() };
    for (option, value) in given {
        match &*option.to_str() {
            "default_flow_style" => options.flow_style = FromValue::from_value(value)?,
            "indent" => options.indent = i64::from_value(value)?,
            "width" => options.width = i64::from_value(value)?,
            "allow_unicode" => options.allow_unicode = value.is_truthy(),
            "sort_keys" => (options.sort_keys, options.sort_ordered) = (value.is_truthy(), value.is_truthy()),
            "explicit_start" => options.explicit_start = value.is_truthy(),
            "explicit_end" => options.explicit_end = value.is_truthy(),
            _ => return unsupported(option),
        }
    }
    let text = yaml::dump(data, &options)?;
    Ok(text.strip_suffix("\n...\n").or(text.strip_suffix('\n')).unwrap_or(&text).to_owned())
}

fn dump_json(data: &Value, given: &[(Value, Value)]) -> Result<String> {
    let mut options = json::DumpOptions::default();
    for (option, value) in given {
        match (&*option.to_str(), value.to_vec().as_deref()) {
            ("indent", _) => options.indent = FromValue::from_value(value)?,
            ("sort_keys", _) => options.sort_keys = value.is_truthy(),
            ("ensure_ascii", _) => options.ensure_ascii = value.is_truthy(),
            ("separators", Some([item, key])) => options.separators = Some((item.to_string(), key.to_string())),
            _ => return unsupported(option),
        }
    }
    json::dump(data, &options)
}

/// As Python's `configparser` writes it: the defaults first, and keys in lower case.
fn dump_ini(data: &Value, given: &[(Value, Value)]) -> Result<String> {
    if let Some((option, _)) = given.iter().find(|(option, _)| *option != "interpolation") {
        return unsupported(option);
    }
    let not_nested = |_| error!("configparser needs a dictionary of dictionaries");
    let mut sections = Dict::from_value(data).map_err(not_nested)?.items();
    sections.sort_by_key(|(name, _)| *name != "DEFAULT");
    let mut text = String::new();
    for (name, section) in sections {
        text += &format!("[{name}]\n");
        for (key, value) in Dict::from_value(&section).map_err(not_nested)?.items() {
            text += &format!("{} = {}\n", key.to_string().to_lowercase(), value.to_string().replace('\n', "\n\t"));
        }
        text += "\n";
    }
    Ok(text)
}
