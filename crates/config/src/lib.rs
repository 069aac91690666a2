//! Typed options, read from Salt's configuration files. It does not know about states.
//!
//! Reading files (`files`), typing options (`options`), directories (`paths`) and output options serve any role.
//! `minion` and `master` hold what only one of them has.

#![forbid(unsafe_code)]

mod audit;
mod engines;
mod files;
mod id;
mod link;
mod master;
mod minion;
mod options;
mod output;
mod paths;
mod reactor;
mod safety;
pub mod sdb;
mod syndic;
mod unsupported;

use std::path::PathBuf;

pub use crate::engines::Engine;
pub use audit::unknown_options;
pub use files::read_file;
pub use link::{LinkConfig, MasterName};
pub use master::MasterConfig;
pub use minion::MinionConfig;
pub use output::{LogConfig, OutputConfig};
pub use paths::{Roots, expand_home, glob};
pub use reactor::Reactors;

const DEFAULT_DIR: &str = "/etc/salt";
const MINION_DEFAULTS: &str = include_str!("minion-defaults.json");
const MASTER_DEFAULTS: &str = include_str!("master-defaults.json");

/// The configuration directory when the command line names none: `$SALT_CONFIG_DIR`, or `/etc/salt`.
pub fn default_dir() -> PathBuf {
    std::env::var_os("SALT_CONFIG_DIR").filter(|dir| !dir.is_empty()).map_or_else(|| DEFAULT_DIR.into(), PathBuf::from)
}
