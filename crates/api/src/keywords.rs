//! The arguments that any state may have, which the engine reads.

/// The requisites that make a state wait for others or react to them.
pub const REQUISITES: &[&str] = &[
    "require",
    "require_any",
    "watch",
    "watch_any",
    "onchanges",
    "onchanges_any",
    "onfail",
    "onfail_any",
    "onfail_all",
    "prereq",
    "listen",
];

/// Every other argument that the engine reads.
pub const OPTIONS: &[&str] = &[
    "require_in",
    "watch_in",
    "onchanges_in",
    "onfail_in",
    "prereq_in",
    "listen_in",
    "use",
    "use_in",
    "onlyif",
    "unless",
    "creates",
    "check_cmd",
    "cmd_opts_exclude",
    "retry",
    "parallel",
    "failhard",
    "order",
    "names",
    "runas",
    "runas_password",
    "umask",
    "saltenv",
    "aggregate",
    "no_log",
    "fire_event",
    "beacon",
    "beacon_data",
    "onfail_stop",
    "reload_modules",
    "force_reload_modules",
    "reload_grains",
    "reload_pillar",
    "prerequired",
    "state",
    "fun",
    "sfun",
];

/// The arguments that `onlyif` and `unless` commands run with.
pub const GUARD_OPTIONS: &[&str] =
    &["cwd", "root", "runas", "env", "prepend_path", "umask", "timeout", "success_retcodes", "shell"];

pub fn is_reserved(name: &str) -> bool {
    name.starts_with("__") || REQUISITES.contains(&name) || OPTIONS.contains(&name)
}
