//! From the options on the command line to the configuration of a run.

use std::path::{self, Path};

use natron_config::{MinionConfig, expand_home};
use natron_data::{Dict, Result, Value, dict, error};

use crate::stream;

pub(super) fn load(options: &Dict) -> Result<MinionConfig> {
    let named = options.get("config_dir").map(|folder| expand_home(&folder.to_str()));
    if let Some(folder) = named.as_ref().filter(|folder| !folder.is_dir()) {
        stream::note(&format!("WARNING: CONFIG '{}' directory does not exist.", folder.display()));
    }
    let overrides = options.shallow_copy();
    overrides.insert("caller", true);
    if options.flag("local") {
        overrides.insert("file_client", "local");
    }
    for (flag, option) in [("file_root", "file_roots"), ("pillar_root", "pillar_roots")] {
        if let Some(folders) = options.get(flag) {
            let folders = folders.to_vec().unwrap_or_else(|| vec![folders]);
            overrides.insert(option, dict! { "base" => folders.iter().map(absolute).collect::<Result<Vec<_>>>()? });
        }
    }
    for option in ["module_dirs", "states_dirs"] {
        if let Some(given) = options.get(option) {
            let given = given.to_vec().unwrap_or_else(|| vec![given]).iter().map(Value::to_string).collect::<Vec<_>>();
            let folders = given.iter().flat_map(|folders| folders.split(',')).map(|folder| absolute(&folder.into()));
            overrides.insert(option, folders.collect::<Result<Vec<_>>>()?);
        }
    }
    if let Some(folder) = options.get("cachedir") {
        overrides.insert("cachedir", absolute(&folder)?);
    }
    if !options.flag("id") {
        overrides.remove("id");
    }
    MinionConfig::load(&named.unwrap_or_else(natron_config::default_dir), &overrides)
}

fn absolute(folder: &Value) -> Result<Value> {
    let path = path::absolute(Path::new(&*folder.to_str()))
        .map_err(|problem| error!("cannot find the folder `{folder}`: {problem}"))?;
    Ok(path.to_string_lossy().into_owned().into())
}
