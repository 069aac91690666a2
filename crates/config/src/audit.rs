//! What a daemon says of its configuration before it starts: options that nobody knows, and features that Natron lacks.

use natron_data::{Diagnostic, Dict, LineMap, Result, Value, json, warning};

use crate::{Engine, MasterConfig, MinionConfig, unsupported};

/// The names of Salt's options, and of Natron's own, that have no entry among the defaults. One that ends in `*`
/// stands for all that start so.
const OTHER_NAMES: &str = include_str!("other-options.txt");

/// Options that turn on something which Natron would not do.
const FEATURES: &[&str] = &["discovery", "log_handlers", "log_rotate_max_bytes"];

const MINION_FEATURES: &[&str] = &[
    "cache_jobs",
    "grains_refresh_pre_exec",
    "minion_memory_headroom",
    "open_mode",
    "source_interface_name",
    "source_publish_port",
    "source_ret_port",
];

const MASTER_FEATURES: &[&str] = &["enable_ssh_minions", "schedule", "zmq_filtering"];

const AUTH_BACKENDS: &[&str] = &["file", "ldap", "pam"];

impl MinionConfig {
    /// Every warning about the configuration, or the reason why the daemon must not start.
    pub fn audit(&self) -> Result<Vec<Diagnostic>> {
        self.check_link_safety()?;
        Ok([self.warnings.clone(), self.unused(), unknown_options(&self.opts)?].concat())
    }

    /// All that it asks for and Natron lacks. The subject of each is the option.
    pub fn lacks(&self) -> Vec<Diagnostic> {
        [self.refusals(), unsupported::lacks(&self.opts), self.unused()].concat()
    }

    fn unused(&self) -> Vec<Diagnostic> {
        let opts = &self.opts;
        let mut unused = features(opts, MINION_FEATURES);
        if opts.flag("reactor") && !Engine::all(opts).iter().any(|engine| engine.module == "reactor") {
            let idle = warning!("as in Salt, a minion's `reactor` does nothing unless `engines` lists `reactor`");
            unused.push(idle.at(opts.span("reactor")).concerning("reactor"));
        }
        if opts.get("ipc_mode").is_some_and(|mode| mode == "tcp") {
            let lack = warning!("Natron does not support `ipc_mode: tcp`, so the event bus is on Unix sockets");
            unused.push(lack.at(opts.span("ipc_mode")).concerning("ipc_mode"));
        }
        unused
    }
}

impl MasterConfig {
    /// Every warning about the configuration, or the reason why the daemon must not start.
    pub fn audit(&self) -> Result<Vec<Diagnostic>> {
        self.check_safety()?;
        Ok([self.warnings.clone(), self.unused(), unknown_options(&self.opts)?].concat())
    }

    /// All that it asks for and Natron lacks. The subject of each is the option.
    pub fn lacks(&self) -> Vec<Diagnostic> {
        let backends = self.opts.get_dict("external_auth").unwrap_or_default().spanned().into_iter();
        let backends =
            backends.filter(|(name, ..)| !AUTH_BACKENDS.contains(&&*name.to_str())).map(|(name, _, span)| {
                warning!("Natron has no `{name}` in `external_auth`").at(span).concerning("external_auth")
            });
        [self.refusals(), unsupported::lacks(&self.opts), self.unused(), backends.collect()].concat()
    }

    fn unused(&self) -> Vec<Diagnostic> {
        let lists = self.opts.get_dict("external_auth").and_then(|all| all.get_dict("ldap")).unwrap_or_default();
        let grants = lists.values().into_iter().filter_map(|grants| grants.to_vec()).flatten();
        let targets = grants.filter_map(|grant| grant.as_dict().map(Dict::spanned)).flatten();
        let of_directory =
            targets.filter(|(target, ..)| target.to_str().starts_with("ldap(")).map(|(target, _, span)| {
                let lack = warning!("Natron does not look minions up in a directory, so `{target}` grants nothing");
                lack.at(span).concerning("external_auth")
            });
        [features(&self.opts, MASTER_FEATURES), of_directory.collect()].concat()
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
