use natron_api::{Inspection, Outcome, Params, State};
use natron_data::merge::{Strategy, merge};
use natron_data::{Dict, LineMap, Result, Source, Value, bail, dict, error, path};

use super::access::{Mode, Ownership};
use super::managed::Encoded;
use super::paths::{absolute, vet_name};
use super::wanted::{Wanted, Writing};
use crate::Ctx;
use crate::serializers::Format;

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
        let encoding = self.encoded.encoding.unwrap_or(crate::encoding::Encoding::Utf8 { mark: true });
        let (text, false) = encoding.decode(bytes) else { bail!("{} is not in the expected encoding", self.name) };
        let lines = LineMap::Whole(Source::secret(&self.name, text.as_str()));
        let options = self.deserializer_opts.iter().flat_map(Dict::items).collect();
        let loaded =
            if text.trim().is_empty() { Ok(Value::None) } else { self.serializer.load(&text, &lines, &options) };
        loaded.map_err(|problem| problem.context("Failed to deserialize existing data"))
    }

    fn dump(&self, data: &Value) -> Result<String> {
        let options = match self.serializer {
            Format::Yaml => dict! { "default_flow_style" => false, "allow_unicode" => self.encoded.encoding.is_some() },
            Format::Json => dict! { "indent" => 2, "sort_keys" => true, "separators" => vec![",", ": "] },
            Format::Ini => Dict::new(),
        };
        self.serializer_opts.iter().for_each(|given| options.update(given));
        Ok(self.serializer.dump(data, &options)? + "\n")
    }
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
