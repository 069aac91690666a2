//! The option `reactor`.

use natron_data::msgpack::View;
use natron_data::{Dict, LineMap, Result, Value, error, glob, yaml};

/// Globs for tags, each with the files that answer them.
pub struct Reactors(Vec<(String, Vec<String>)>);

impl Reactors {
    /// Whom a reaction's runners are recorded as. Their own events get no reaction, which would never end.
    pub const USER: &str = "Reactor";

    pub fn read(opts: &Dict) -> Result<Self> {
        let listed = match opts.get("reactor").unwrap_or_default() {
            Value::Str(path) => {
                let text = std::fs::read_to_string(&*path).map_err(|cause| error!("cannot read {path}: {cause}"))?;
                yaml::load(&text, &LineMap::NONE)?
            }
            listed => listed,
        };
        let malformed = || error!("the option `reactor` must list tags, each with its files").at(opts.span("reactor"));
        let entries = if listed.is_truthy() { listed.to_vec().ok_or_else(malformed)? } else { Vec::new() };
        let rule = |(tag, files): (Value, Value)| {
            (tag.to_string(), files.to_vec().unwrap_or_else(|| vec![files]).iter().map(Value::to_string).collect())
        };
        let entries = entries.iter().map(|entry| entry.as_dict().ok_or_else(malformed)).collect::<Result<Vec<_>>>()?;
        Ok(Self(entries.into_iter().flat_map(Dict::items).map(rule).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The files that answer an event.
    pub fn files_for(&self, tag: &str, data: View<'_>) -> Vec<String> {
        if data.text("user") == Some(Self::USER) {
            return Vec::new();
        }
        let matching = self.0.iter().filter(|(pattern, _)| glob::matches(pattern, tag));
        matching.flat_map(|(_, files)| files).cloned().collect()
    }
}
