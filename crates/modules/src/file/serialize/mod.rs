mod json;
mod yaml;

use natron_api::{Inspection, Outcome, Params, State};
use natron_data::{Dict, LineMap, Result, Value, bail, dict, error, path};

use super::access::{Mode, Ownership};
use super::paths::{absolute, vet_name};
use super::payload::Payload;
use super::wanted::{Wanted, Writing};
use crate::encoding::Encoded;
use crate::serializers::Format;
use crate::textfile::{TextFile, shown, terminated};
use crate::{Ctx, ini};

/// Writes data to a file as YAML, JSON, TOML or INI.
#[derive(Params)]
#[manages(File)]
#[expands_home]
pub(super) struct Serialize {
    /// The file's absolute path.
    name: String,
    /// The data.
    dataset: Option<Value>,
    /// The pillar key that holds the data.
    dataset_pillar: Option<String>,
    /// `yaml`, `json`, `toml` or `configparser`.
    #[default("yaml")]
    #[alias("formatter")]
    serializer: Format,
    /// Options for it, as a list of dicts: `indent`, `sort_keys`, `default_flow_style` and the like.
    serializer_opts: Vec<Dict>,
    /// Only `strict` for JSON and `interpolation` for INI, neither of which changes the result.
    deserializer_opts: Vec<Dict>,
    /// Merge the data over what the file holds. In YAML, TOML and INI, the rest stays as it is written, comments included.
    /// JSON is laid out afresh, with each number as it is written.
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

impl State<Ctx> for Serialize {
    fn vet(&self) -> Result<()> {
        vet_name(&self.name)
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let name = absolute(ctx.host(), &self.name)?;
        let existing = self.writing.look_at(ctx, &name)?;
        if !self.create && existing.file.is_none() {
            return Ok(
                Outcome::unchanged(format!("File {} is not present and is not set for creation", self.name)).into()
            );
        }
        let data = self.data(ctx)?;
        let (bytes, changes) = if self.merge_if_exists && existing.file.is_some() {
            self.merge(TextFile::read_as(ctx.host(), &name, self.encoded.encoding)?, &data)?
        } else {
            (Some(self.encoded.encode(self.dump(&data)?)?), None)
        };
        let changes = changes.filter(|_| self.writing.show_changes);
        let payload = bytes.map(Payload::Bytes);
        let wanted = Wanted {
            name,
            payload,
            is_sourced: false,
            ownership: self.ownership,
            mode: self.mode,
            writing: self.writing,
        };
        wanted.inspect(ctx, existing)?.then(|outcome| {
            if let (Ok(outcome), Some(changes)) = (&outcome, changes) {
                outcome.changes.insert("diff", changes);
            }
            outcome
        })
    }
}

impl Serialize {
    fn data(&self, ctx: &Ctx) -> Result<Value> {
        match (&self.dataset, &self.dataset_pillar) {
            (Some(data), Some(_)) if data.is_truthy() => {
                Err(error!("Only one of 'dataset' and 'dataset_pillar' is permitted").blaming("dataset_pillar"))
            }
            (_, Some(key)) => path::get(&ctx.pillar().into(), key, ":")
                .filter(|data| !data.is_none())
                .ok_or_else(|| error!("Pillar {key} does not exist")),
            (Some(data), None) => Ok(data.clone()),
            (None, None) => bail!("Neither 'dataset' nor 'dataset_pillar' was defined"),
        }
    }

    /// What the file should hold, if it must change, and the `old` and `new` of each value that does.
    fn merge(&self, mut file: TextFile, data: &Value) -> Result<(Option<Vec<u8>>, Option<Dict>)> {
        let (old, wanted) = match (self.load(&file.old)?, data) {
            (Value::Dict(old), Value::Dict(wanted)) => (old, wanted),
            (Value::None, _) => {
                // Its comments stay, but not a `null` that stands for no data.
                let comments = file.old.split_inclusive('\n').filter(|line| line.trim_start().starts_with('#'));
                file.text = terminated(&comments.collect::<String>()) + &self.encoded.fit(self.dump(data)?)?;
                return Ok((Some(file.bytes()?), None));
            }
            _ => {
                return Err(error!("merge_if_exists needs a dictionary both in the file and in the data")
                    .blaming("merge_if_exists"));
            }
        };
        let text = match self.serializer {
            Format::Yaml => yaml::merge(&file.old, wanted, &self.options())?,
            Format::Json => json::merge(&file.old, wanted, &self.options())?,
            Format::Toml => natron_data::toml::merge(&file.old, &lacking(&old, wanted))?,
            Format::Ini => ini::merge(&file.old, wanted)?,
        };
        if text == file.old {
            return Ok((None, None));
        }
        file.text = self.encoded.fit(text)?;
        let new = self.load(&file.text)?;
        let changes = new.as_dict().map(|new| differences(&old, new)).filter(|_| file.is_change());
        Ok((Some(file.bytes()?), changes))
    }

    fn load(&self, text: &str) -> Result<Value> {
        if text.trim().is_empty() {
            return Ok(Value::None);
        }
        let text = shown(text);
        let file = natron_data::SourceFile::secret(&self.name, text.as_str());
        let lines = LineMap::Whole(file.id());
        let options = self.deserializer_opts.iter().flat_map(Dict::items).collect();
        self.serializer
            .load(&text, &lines, &options)
            .map_err(|error| error.context("Failed to deserialize existing data"))
    }

    fn options(&self) -> Dict {
        let options = match self.serializer {
            Format::Yaml => dict! { "default_flow_style" => false, "allow_unicode" => self.encoded.encoding.is_some() },
            Format::Json => dict! { "indent" => 2, "sort_keys" => true, "separators" => vec![",", ": "] },
            Format::Ini | Format::Toml => Dict::new(),
        };
        for given in &self.serializer_opts {
            options.update(given);
        }
        options
    }

    fn dump(&self, data: &Value) -> Result<String> {
        Ok(self.serializer.dump(data, &self.options())? + "\n")
    }
}

/// As `==`, but a boolean is not the number that Python takes it for, and NaN is itself.
fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Bool(left), Value::Bool(right)) => left == right,
        (Value::Bool(_), _) | (_, Value::Bool(_)) => false,
        (Value::Float(left), Value::Float(right)) if left.is_nan() => right.is_nan(),
        (Value::Dict(left), Value::Dict(right)) => {
            left.len() == right.len()
                && left.items().iter().all(|(key, left)| right.get(key).is_some_and(|right| is_same(left, &right)))
        }
        _ => match (left.to_vec(), right.to_vec()) {
            (Some(left), Some(right)) => {
                left.len() == right.len() && left.iter().zip(&right).all(|(a, b)| is_same(a, b))
            }
            _ => left == right,
        },
    }
}

/// The part of `wanted` that merging it over `old` would change.
fn lacking(old: &Dict, wanted: &Dict) -> Dict {
    let due = |(key, wanted): (Value, Value)| match (old.get(&key), &wanted) {
        (Some(Value::Dict(old)), Value::Dict(wanted)) => {
            Some(lacking(&old, wanted)).filter(|due| !due.is_empty()).map(|due| (key, due.into()))
        }
        (Some(old), _) if is_same(&old, &wanted) => None,
        _ => Some((key, wanted)),
    };
    wanted.items().into_iter().filter_map(due).collect()
}

/// The `old` and `new` of each value that a merge changed.
fn differences(old: &Dict, new: &Dict) -> Dict {
    let change = |(key, new): (Value, Value)| match (old.get(&key), &new) {
        (Some(old), _) if is_same(&old, &new) => None,
        (Some(Value::Dict(old)), Value::Dict(new)) => Some((key, differences(&old, new))),
        (old, _) => Some((key, dict! { "new" => new, "old" => old.unwrap_or("<_null_>".into()) })),
    };
    new.items().into_iter().filter_map(change).collect()
}
