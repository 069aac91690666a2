//! The git revision that a plan previews. Its minions ask for it by adding the plan's id to an environment's name, and
//! it is served only while that preview lasts.

use std::path::PathBuf;

use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Result, error};
use natron_git::AT_REVISION;

/// Where the revision's files are, beside the [`OPTIONS`] that lead to them.
pub fn directory(config: &MasterConfig, plan: &str) -> PathBuf {
    crate::store::directory(&config.cachedir).join("revisions").join(plan)
}

/// The file that has, packed, the options in which the revision differs.
pub const OPTIONS: &str = "options";

/// An environment's own name, and the plan that it is asked for under.
pub fn split(environment: &str) -> Option<(&str, &str)> {
    environment.rsplit_once(AT_REVISION).filter(|(_, plan)| crate::clock::time_of(plan).is_some())
}

pub fn config(config: &MasterConfig, plan: &str) -> Result<MasterConfig> {
    let options = std::fs::read(directory(config, plan).join(OPTIONS));
    let options =
        Packed::parse(options.map_err(|_| error!("this master does not have the revision of the plan {plan}"))?)?;
    let opts = config.opts.shallow_copy();
    opts.update(&options.view().dict());
    MasterConfig::from_opts(opts)
}
