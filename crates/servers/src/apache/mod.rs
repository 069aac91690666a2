//! The Apache HTTP Server.

mod config;
mod control;
mod switch;

use natron_modules::{Module, state};

#[rustfmt::skip]
pub const MODULE: Module = Module {
    name: "apache",
    doc: "Configure, control and ask the Apache HTTP Server.",
    functions: &[
        config::CONFIG,
        control::DIRECTIVES, control::FULLVERSION, control::MODULES, control::SERVER_STATUS, control::SERVERMODS,
        control::SIGNAL, control::USERADD, control::USERDEL, control::VERSION, control::VHOSTS,
        switch::A2DISCONF, switch::A2DISMOD, switch::A2DISSITE, switch::A2ENCONF, switch::A2ENMOD, switch::A2ENSITE,
        switch::CHECK_CONF_ENABLED, switch::CHECK_MOD_ENABLED, switch::CHECK_SITE_ENABLED,
    ],
    states: &[state::<config::ConfigFile>("configfile")],
};

pub const CONFS: Module = Module {
    name: "apache_conf",
    doc: "Enable and disable Apache's configuration files, on Debian.",
    functions: &[],
    states: &[state::<switch::ConfDisabled>("disabled"), state::<switch::ConfEnabled>("enabled")],
};

pub const MODS: Module = Module {
    name: "apache_module",
    doc: "Enable and disable Apache's modules, on Debian and SUSE.",
    functions: &[],
    states: &[state::<switch::ModDisabled>("disabled"), state::<switch::ModEnabled>("enabled")],
};

pub const SITES: Module = Module {
    name: "apache_site",
    doc: "Enable and disable Apache's sites, on Debian.",
    functions: &[],
    states: &[state::<switch::SiteDisabled>("disabled"), state::<switch::SiteEnabled>("enabled")],
};
