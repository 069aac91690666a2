//! The master: its keys, its store, targeting, and the daemon.
//!
//! It does not know about terminals, and runs no template: pillar and runners go to [worker](natron_ipc::worker)
//! processes.

#![forbid(unsafe_code)]

mod access;
pub mod acl;
mod autosign;
mod daemon;
mod inherit;
pub mod mine;
pub mod pki;
pub mod revision;
pub mod select;
pub mod store;

use std::fmt::Display;
use std::path::Path;

pub use access::{allows_on_master, is_blacklisted, peer_may_run, targets as granted_targets};
pub use daemon::{may_fire, serve};
use natron_api::events::{fits, fits_regex};
use natron_config::MasterConfig;
use natron_data::msgpack::{Map, Packed};
use natron_data::{Diagnostic, Dict, Result, error, fields};
use natron_ipc::clock;

use crate::pki::{KeyDirectory, Status};
use crate::store::{Fact, Reader};

/// The options that a master settles for its minions. The first three are all that `env_only` gives.
const SHARED_OPTIONS: [&str; 16] = [
    "top_file_merging_strategy",
    "env_order",
    "default_top",
    "renderer",
    "failhard",
    "state_top",
    "state_top_saltenv",
    "nodegroups",
    "range_server",
    "state_auto_order",
    "state_events",
    "state_aggregate",
    "jinja_env",
    "jinja_sls_env",
    "jinja_lstrip_blocks",
    "jinja_trim_blocks",
];

/// The answer to `_master_opts`.
pub fn shared_options(opts: &Dict, environments: &[String]) -> Result<Packed> {
    let mut options = fields! { "file_roots" => environments.iter().map(|name| (name, [(); 0])).collect::<Map>() };
    for name in SHARED_OPTIONS {
        options.put(name, Packed::from_value(&opts.get(name).unwrap_or_default())?);
    }
    Ok(options.finish())
}

/// Each accepted minion that the master has grains for, sorted by id.
pub fn known_minions(config: &MasterConfig) -> Result<Vec<(String, Dict)>> {
    let store = Reader::open(&config.cachedir, &config.pki_dir)?;
    let with_grains = |id: String| Ok(store.fact(Fact::Grains, &id)?.map(|grains| (id, grains.view().dict())));
    KeyDirectory::new(&config.pki_dir)
        .list(Status::Accepted)?
        .into_iter()
        .filter_map(|id| with_grains(id).transpose())
        .collect()
}

/// The returner that keeps jobs beside the master's own store, if there is one.
pub fn job_cache(opts: &Dict) -> Option<String> {
    let is_wanted = opts.get("job_cache").is_none_or(|wanted| wanted.is_truthy());
    let name = opts.get_str("master_job_cache").filter(|_| is_wanted)?;
    (!["", "local_cache", "salt_cache"].contains(&&*name)).then(|| name.to_string())
}

/// The returner that the master gives its jobs to, and that minions give their results to themselves.
pub fn ext_job_cache(opts: &Dict) -> Option<String> {
    opts.get_str("ext_job_cache").filter(|name| !name.is_empty()).map(|name| name.to_string())
}

/// Words an error about a file.
fn cannot<E: Display>(verb: &str, path: &Path) -> impl FnOnce(E) -> Diagnostic {
    move |cause| error!("cannot {verb} {}: {cause}", path.display())
}
