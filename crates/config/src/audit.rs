//! What a daemon says of its configuration before it starts: options that nobody knows, features that Natron lacks,
//! and protections that it lacks, without which it must not run.

use natron_data::{Diagnostic, Dict, LineMap, Result, Value, error, json, warning};

use crate::{MasterConfig, MinionConfig};

/// The names of Salt's options, and of Natron's own, that have no entry among the defaults. One that ends in `*`
/// stands for all that start so.
const OTHER_NAMES: &str = include_str!("other-options.txt");

struct Role {
    /// Options that restrict what a peer may do, or protect what travels.
    protections: &'static [&'static str],
    /// Options that turn on something which Natron would not do.
    features: &'static [&'static str],
}

const BOTH: Role = Role {
    protections: &["disable_modules", "fips_mode", "ssl", "whitelist_modules", "whitelist_state_modules"],
    features: &["discovery", "engines", "ext_job_cache", "log_granular_levels", "log_handlers", "log_rotate_max_bytes"],
};

const MINION: Role = Role {
    protections: &["sudo_user"],
    features: &[
        "beacons",
        "cache_jobs",
        "grains_refresh_pre_exec",
        "open_mode",
        "reactor",
        "source_interface_name",
        "source_publish_port",
        "source_ret_port",
        "state_events",
    ],
};

const MASTER: Role = Role {
    protections: &[
        "cluster_id",
        "cluster_key_pass",
        "cluster_secret",
        "eauth_acl_module",
        "key_pass",
        "signing_key_pass",
    ],
    features: &["enable_ssh_minions", "event_return", "order_masters", "schedule", "syndic_master", "zmq_filtering"],
};

impl MinionConfig {
    /// Every warning about the configuration, or the reason why the daemon must not start.
    pub fn audit(&self) -> Result<Vec<Diagnostic>> {
        audit(&self.opts, &MINION, &self.warnings)
    }
}

impl MasterConfig {
    /// Every warning about the configuration, or the reason why the daemon must not start.
    pub fn audit(&self) -> Result<Vec<Diagnostic>> {
        audit(&self.opts, &MASTER, &self.warnings)
    }
}

fn audit(opts: &Dict, role: &Role, earlier: &[Diagnostic]) -> Result<Vec<Diagnostic>> {
    let set = |names: [&'static [&'static str]; 2]| names.concat().into_iter().filter(|name| opts.flag(name));
    if let Some(name) = set([BOTH.protections, role.protections]).next() {
        let lack = error!("Natron does not support the security option `{name}`, so it will not start");
        return Err(lack.at(opts.span(name)).hint("remove the option if the site can do without what it protects"));
    } else if opts.get("transport").is_some_and(|transport| transport != "zeromq") {
        let lack = error!("Natron speaks only Salt's `zeromq` transport, so it will not start");
        return Err(lack.at(opts.span("transport")).hint("remove the option `transport`, here and on every peer"));
    }
    let lacks = set([BOTH.features, role.features])
        .map(|name| warning!("Natron does not support the option `{name}`, and ignores it").at(opts.span(name)));
    Ok(earlier.iter().cloned().chain(lacks).chain(unknown(opts)?).collect())
}

fn unknown(opts: &Dict) -> Result<Vec<Diagnostic>> {
    let mut known: Vec<_> = OTHER_NAMES.split_whitespace().map(str::to_owned).collect();
    for defaults in [crate::MINION_DEFAULTS, crate::MASTER_DEFAULTS] {
        let defaults = json::load(defaults, &LineMap::NONE)?.as_dict().map(Dict::keys).unwrap_or_default();
        known.extend(defaults.iter().map(Value::to_string));
    }
    let is_known =
        |name: &str| known.iter().any(|own| own.strip_suffix('*').map_or(own == name, |start| name.starts_with(start)));
    // Only what was written in a file has a place.
    let written = opts.spanned().into_iter().filter(|(.., span)| *span != Default::default());
    let report = |(name, _, span): (Value, Value, _)| {
        let name = Some(name.to_str()).filter(|name| !is_known(name))?;
        let unknown = warning!("the option `{name}` is unknown, so only templates and `config.get` see it");
        Some(unknown.at(span).suggest(&name, known.iter().filter(|own| !own.ends_with('*'))))
    };
    Ok(written.filter_map(report).collect())
}
