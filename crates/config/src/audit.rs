//! What a daemon says of its configuration before it starts: options that nobody knows, and features that Natron lacks.

use natron_data::{Diagnostic, Dict, LineMap, Result, Value, json, warning};

use crate::{MasterConfig, MinionConfig, unsupported};

/// The names of Salt's options, and of Natron's own, that have no entry among the defaults. One that ends in `*`
/// stands for all that start so.
const OTHER_NAMES: &str = include_str!("other-options.txt");

/// Options that turn on something which Natron would not do.
const FEATURES: &[&str] = &["discovery", "ext_job_cache", "log_handlers", "log_rotate_max_bytes"];

const MINION_FEATURES: &[&str] = &[
    "cache_jobs",
    "grains_refresh_pre_exec",
    "minion_memory_headroom",
    "open_mode",
    "reactor",
    "source_interface_name",
    "source_publish_port",
    "source_ret_port",
];

const MASTER_FEATURES: &[&str] = &["enable_ssh_minions", "order_masters", "schedule", "syndic_master", "zmq_filtering"];

const AUTH_BACKENDS: &[&str] = &["file", "pam"];

impl MinionConfig {
    /// Every warning about the configuration, or the reason why the daemon must not start.
    pub fn audit(&self) -> Result<Vec<Diagnostic>> {
        self.check_link_safety()?;
        Ok([self.warnings.clone(), features(&self.opts, MINION_FEATURES), unknown_options(&self.opts)?].concat())
    }

    /// All that it asks for and Natron lacks. The subject of each is the option.
    pub fn lacks(&self) -> Vec<Diagnostic> {
        [self.refusals(), unsupported::lacks(&self.opts), features(&self.opts, MINION_FEATURES)].concat()
    }
}

impl MasterConfig {
    /// Every warning about the configuration, or the reason why the daemon must not start.
    pub fn audit(&self) -> Result<Vec<Diagnostic>> {
        self.check_safety()?;
        Ok([self.warnings.clone(), features(&self.opts, MASTER_FEATURES), unknown_options(&self.opts)?].concat())
    }

    /// All that it asks for and Natron lacks. The subject of each is the option.
    pub fn lacks(&self) -> Vec<Diagnostic> {
        let backends = self.opts.get_dict("external_auth").unwrap_or_default().spanned().into_iter();
        let backends =
            backends.filter(|(name, ..)| !AUTH_BACKENDS.contains(&&*name.to_str())).map(|(name, _, span)| {
                warning!("Natron has no `{name}` in `external_auth`").at(span).concerning("external_auth")
            });
        [self.refusals(), unsupported::lacks(&self.opts), features(&self.opts, MASTER_FEATURES), backends.collect()]
            .concat()
    }
}

fn features(opts: &Dict, of_role: &[&str]) -> Vec<Diagnostic> {
    unsupported::ignored(opts, &[FEATURES, of_role].concat())
}

/// The options that were written, and that neither Salt nor Natron has.
pub fn unknown_options(opts: &Dict) -> Result<Vec<Diagnostic>> {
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
