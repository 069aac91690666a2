use natron_api::{FromValue, Inspection, Outcome, Params, State};
use natron_data::merge::{Strategy, merge};
use natron_data::{Dict, LineMap, Result, Source, Value, bail, dict, error, json, path, yaml};

use super::access::{Mode, Ownership};
use super::managed::Encoded;
use super::paths::absolute;
use super::wanted::{Wanted, Writing};
use crate::{Ctx, ini};

/// Writes data to a file as YAML, JSON or INI.
#[derive(Params)]
pub(super) struct Serialize {
    /// The file's absolute path.
    name: String,
    /// The data.
    dataset: Option<Value>,
    /// The pillar key that holds the data.
    dataset_pillar: Option<String>,
    /// `yaml`, `json` or `configparser`.
    #[default("yaml")]
    #[alias("formatter")]
    serializer: Format,
    /// Options for it, as a list of dicts: `indent`, `sort_keys`, `default_flow_style` and the like.
    serializer_opts: Vec<Dict>,
    /// Only `strict` for JSON and `interpolation` for INI, neither of which changes the result.
    deserializer_opts: Vec<Dict>,
    /// Merge the data over what the file holds.
    #[default(false)]
    merge_if_exists: bool,
    /// Make the file if it is missing.
    #[default(true)]
    create: bool,
    ownership: Ownership,
    /// Its mode.
    mode: Mode,
    encoded: Encoded,
    writing: Writing,
}

#[derive(Clone, Copy)]
enum Format {
    Yaml,
    Json,
    Ini,
}

impl FromValue for Format {
    const KIND: &'static str = "text";

    fn from_value(value: &Value) -> Result<Self> {
        match String::from_value(value)?.to_lowercase().as_str() {
            "yaml" | "yamlex" => Ok(Self::Yaml),
            "json" => Ok(Self::Json),
            "configparser" => Ok(Self::Ini),
            other => Err(error!("Natron has no {other} serializer").hint("use yaml, json or configparser")),
        }
    }
}

impl State<Ctx> for Serialize {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let name = absolute(ctx.host(), &self.name)?;
        let existing = self.writing.look_at(ctx, &name)?;
        if !self.create && existing.file.is_none() {
            return Ok(
                Outcome::unchanged(format!("File {} is not present and is not set for creation", self.name)).into()
            );
        }
        let old = if self.merge_if_exists && existing.file.is_some() {
            self.load(&ctx.host().read(&name)?)?
        } else {
            Value::None
        };
        let data = match (&old, self.data(ctx)?) {
            (Value::Dict(old), Value::Dict(data)) => merge(&old.deep_copy(), &data, Strategy::Recurse, false).into(),
            (Value::None, data) => data,
            _ => bail!("merge_if_exists needs a dictionary both in the file and in the data"),
        };
        // A file that says the same in another layout is left as it is.
        let payload = (data != old).then(|| self.encoded.payload(self.dump(&data)?)).transpose()?;
        let merged = old.as_dict().zip(data.as_dict()).filter(|_| payload.is_some() && self.writing.show_changes);
        let merged = merged.map(|(old, new)| differences(old, new));
        let wanted = Wanted {
            name,
            payload,
            is_sourced: false,
            ownership: self.ownership,
            mode: self.mode,
            writing: self.writing,
        };
        wanted.inspect(ctx, existing)?.then(|outcome| {
            outcome.inspect(|outcome| merged.into_iter().for_each(|merged| outcome.changes.insert("diff", merged)))
        })
    }
}

impl Serialize {
    fn data(&self, ctx: &Ctx) -> Result<Value> {
        match (&self.dataset, &self.dataset_pillar) {
            (Some(data), Some(_)) if data.is_truthy() => {
                bail!("Only one of 'dataset' and 'dataset_pillar' is permitted")
            }
            (_, Some(key)) => path::get(&ctx.pillar().into(), key, ":")
                .filter(|data| !data.is_none())
                .ok_or_else(|| error!("Pillar {key} does not exist")),
            (Some(data), None) => Ok(data.clone()),
            (None, None) => bail!("Neither 'dataset' nor 'dataset_pillar' was defined"),
        }
    }

    fn load(&self, bytes: &[u8]) -> Result<Value> {
        if let Some(option) =
            self.deserializer_opts.iter().flat_map(Dict::keys).find(|it| *it != "strict" && *it != "interpolation")
        {
            bail!("Natron does not support the deserializer option `{option}`");
        }
        let encoding = self.encoded.encoding.unwrap_or(crate::encoding::Encoding::Utf8 { mark: true });
        let (text, false) = encoding.decode(bytes) else { bail!("{} is not in the expected encoding", self.name) };
        let lines = LineMap::Whole(Source::secret(&self.name, text.as_str()));
        let loaded = match self.serializer {
            _ if text.trim().is_empty() => Ok(Value::None),
            Format::Yaml => yaml::load(&text, &lines),
            Format::Json => json::load(&text, &lines),
            Format::Ini => Ok(ini::load(&text).into()),
        };
        loaded.map_err(|problem| problem.context("Failed to deserialize existing data"))
    }

    fn dump(&self, data: &Value) -> Result<String> {
        let options: Vec<(Value, Value)> = self.serializer_opts.iter().flat_map(Dict::items).collect();
        let text = match self.serializer {
            Format::Yaml => dump_yaml(data, &options, self.encoded.encoding.is_some())?,
            Format::Json => dump_json(data, &options)?,
            Format::Ini => dump_ini(data, &options)?,
        };
        Ok(text + "\n")
    }
}

fn unsupported<T>(option: &Value) -> Result<T> {
    bail!("Natron does not support the serializer option `{option}`")
}

fn dump_yaml(data: &Value, given: &[(Value, Value)], allow_unicode: bool) -> Result<String> {
    let mut options =
        yaml::DumpOptions { flow_style: Some(false), allow_unicode, sort_ordered: true, ..Default::default() };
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
    let separators = Some((",".into(), ": ".into()));
    let mut options = json::DumpOptions { indent: Some(2), sort_keys: true, separators, ..Default::default() };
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

/// The `old` and `new` of each value that a merge changed.
fn differences(old: &Dict, new: &Dict) -> Dict {
    let change = |(key, new): (Value, Value)| match (old.get(&key), &new) {
        (Some(old), _) if old == new => None,
        (Some(Value::Dict(old)), Value::Dict(new)) => Some((key, differences(&old, new))),
        (old, _) => Some((key, dict! { "new" => new, "old" => old.unwrap_or("<_null_>".into()) })),
    };
    new.items().into_iter().filter_map(change).collect()
}
