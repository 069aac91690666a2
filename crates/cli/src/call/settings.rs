//! From the options on the command line to the configuration of a run.

use std::path::{self, Path};

use natron_config::{MinionConfig, expand_home};
use natron_data::{Dict, Result, Value, dict, error};

use crate::stream;

pub(crate) fn load(options: &Dict) -> Result<MinionConfig> {
    let named = options.get("config_dir").map(|directory| expand_home(&directory.to_str()));
    if let Some(directory) = named.as_ref().filter(|directory| !directory.is_dir()) {
        stream::note(&format!("WARNING: CONFIG '{}' directory does not exist.", directory.display()));
    }
    let overrides = options.shallow_copy();
    overrides.insert("caller", true);
    if options.flag("local") {
        overrides.insert("file_client", "local");
    }
    set_roots(&overrides)?;
    for option in ["module_dirs", "states_dirs"] {
        if let Some(given) = options.get(option) {
            let given = given.to_vec().unwrap_or_else(|| vec![given]).iter().map(Value::to_string).collect::<Vec<_>>();
            let directories = given
                .iter()
                .flat_map(|directories| directories.split(','))
                .map(|directory| absolute(&directory.into()));
            overrides.insert(option, directories.collect::<Result<Vec<_>>>()?);
        }
    }
    if let Some(directory) = options.get("cachedir") {
        overrides.insert("cachedir", absolute(&directory)?);
    }
    if !options.flag("id") {
        overrides.remove("id");
    }
    MinionConfig::load(&named.unwrap_or_else(natron_config::default_dir), &overrides)
}

/// Turns `--file-root` and `--pillar-root` into the options that they stand for.
pub(crate) fn set_roots(options: &Dict) -> Result<()> {
    for (flag, option) in [("file_root", "file_roots"), ("pillar_root", "pillar_roots")] {
        if let Some(directories) = options.get(flag) {
            let directories = directories.to_vec().unwrap_or_else(|| vec![directories]);
            options.insert(option, dict! { "base" => directories.iter().map(absolute).collect::<Result<Vec<_>>>()? });
        }
    }
    Ok(())
}

fn absolute(directory: &Value) -> Result<Value> {
    let path = path::absolute(Path::new(&*directory.to_str()))
        .map_err(|problem| error!("cannot find the directory `{directory}`: {problem}"))?;
    Ok(path.to_string_lossy().into_owned().into())
}
