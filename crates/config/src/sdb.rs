//! `sdb://PROFILE/KEY` addresses, and the drivers that need nothing but the machine.

use std::path::Path;

use natron_data::merge::{self, Strategy};
use natron_data::yaml::{self, Dialect};
use natron_data::{Dict, LineMap, Result, SourceFile, Value, error, path};

pub const DRIVERS: &[&str] = &["env", "yaml"];
/// The option that says that some addresses are left for a job to look up.
pub const PENDING: &str = "__sdb_pending";

pub struct Address {
    pub driver: String,
    pub profile: Dict,
    pub key: String,
}

impl Address {
    /// `profile` finds one by its name.
    pub fn parse(text: &Value, profile: impl FnOnce(&str) -> Option<Dict>) -> Result<Self> {
        let rest = text.as_str().and_then(|text| text.strip_prefix("sdb://"));
        let rest = rest.ok_or_else(|| error!("SDB uri must start with \"sdb://\""))?;
        let parts = rest.split_once('/').filter(|(_, key)| !key.is_empty());
        let (name, key) = parts.ok_or_else(|| error!("SDB uri must have a profile name, a / and a key"))?;
        let found = profile(name).and_then(|profile| Some((profile.get_str("driver")?.to_string(), profile)));
        let (driver, profile) = found.ok_or_else(|| error!("there is no SDB profile \"{name}\" with a driver"))?;
        Ok(Self { driver, profile, key: key.to_owned() })
    }

    /// The value in a `yaml` profile's files. `read` gives None for one that is missing, which is passed over.
    pub fn in_yaml(&self, read: impl Fn(&Path) -> Result<Option<String>>) -> Result<Value> {
        let how = self.profile.get_dict("merge").unwrap_or_default();
        let strategy: Strategy = how.get_str("strategy").as_deref().unwrap_or("smart").parse()?;
        let mut all = Dict::new();
        for name in self.profile.get("files").and_then(|files| files.to_vec()).unwrap_or_default() {
            let Some(text) = read(Path::new(&*name.to_str()))? else { continue };
            let source = SourceFile::secret(&name.to_str(), &*text);
            if let Value::Dict(data) = yaml::load_as(Dialect::Standard, &text, &LineMap::Whole(source.id()))? {
                all = merge::merge_into(all, &data, strategy, how.flag("merge_lists"));
            }
        }
        Ok(path::get(&all.into(), &self.key, ":").unwrap_or_default())
    }
}

/// Replaces each address among the options with what `look_up` gives, if it gives anything.
pub fn replace(opts: &Dict, look_up: &mut dyn FnMut(&Address) -> Result<Option<Value>>) -> Result<()> {
    fn visit(
        value: &Value,
        opts: &Dict,
        look_up: &mut dyn FnMut(&Address) -> Result<Option<Value>>,
    ) -> Result<Option<Value>> {
        match value {
            Value::Str(text) if text.starts_with("sdb://") => {
                return Address::parse(value, |name| opts.get_dict(name)).map_or(Ok(None), |address| look_up(&address));
            }
            Value::Dict(dict) => {
                // Pillar and grains are no options, though the options hold them.
                let is_data =
                    |key: &Value| dict.is(opts) && (*key == "pillar" || *key == "grains" && opts.contains(PENDING));
                for (key, item, span) in dict.spanned().into_iter().filter(|(key, ..)| !is_data(key)) {
                    if let Some(found) = visit(&item, opts, look_up).map_err(|problem| problem.at(span))? {
                        dict.insert_at(key, found, span);
                    }
                }
            }
            Value::List(list) => {
                let items = list.to_vec();
                let found = items.iter().map(|item| visit(item, opts, look_up)).collect::<Result<Vec<_>>>()?;
                if found.iter().any(Option::is_some) {
                    return Ok(Some(
                        Vec::from_iter(found.into_iter().zip(items).map(|(new, old)| new.unwrap_or(old))).into(),
                    ));
                }
            }
            _ => {}
        }
        Ok(None)
    }
    visit(&opts.clone().into(), opts, look_up).map(drop)
}

/// Looks up the addresses in what a configuration's files say. One that needs Python or gpg is left for each job.
pub(crate) fn resolve(written: &Dict) -> Result<()> {
    let read = |path: &Path| match std::fs::read_to_string(path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|cause| error!("cannot read {}: {cause}", path.display())),
    };
    let mut is_pending = false;
    replace(written, &mut |address| match &*address.driver {
        "env" => Ok(Some(std::env::var(&address.key).ok().into())),
        "yaml" if !address.profile.flag("gpg") => address.in_yaml(read).map(Some),
        _ => {
            is_pending = true;
            Ok(None)
        }
    })?;
    if is_pending {
        written.insert(PENDING, true);
    }
    Ok(())
}
