//! A syndic's options, which are in the master's file and the minion's.

use std::path::Path;

use natron_data::{Dict, Result, error};

use crate::options::Options;
use crate::{MasterConfig, MinionConfig, paths};

impl MasterConfig {
    /// The options with which the syndic beside this master signs in to the masters above. They are a minion's, as the
    /// syndic has the id and the key of this machine's minion.
    pub fn for_syndic(&self, overrides: &Dict) -> Result<MinionConfig> {
        let minion = MinionConfig::load(&self.conf_dir, &Dict::new())?;
        let options = Options { all: minion.opts, warnings: Vec::new() };
        let own = |name: &str| {
            [&options.all, &self.opts].into_iter().find(|opts| opts.flag(name)).and_then(|opts| opts.entry(name))
        };
        if own("syndic_master").is_none() {
            let problem = error!("the option `syndic_master` names no master");
            return Err(problem.hint(format!("set it in {}", self.conf_dir.join("master").display())));
        }
        if let Some(mode) = own("syndic_mode").filter(|mode| mode.value != "sync" && mode.value != "cluster") {
            return Err(error!("the option `syndic_mode` must be `sync` or `cluster`").at(mode.span));
        }
        // The minion's `master_finger` is that of its own master, which may be the one on this machine.
        options.set("master_finger", "");
        options.set("master_type", "str");
        for name in ["user", "log_level"] {
            options.set(name, self.opts.get(name));
        }
        for (name, syndics) in [
            ("master", "syndic_master"),
            ("master_port", "syndic_master_port"),
            ("master_finger", "syndic_finger"),
            ("master_id", "master_id"),
            ("syndic_mode", "syndic_mode"),
            ("user", "syndic_user"),
        ] {
            if let Some(entry) = own(syndics) {
                options.all.insert_at(name, entry.value, entry.span);
            }
        }
        for (name, syndics, usual) in [
            ("log_file", "syndic_log_file", "/var/log/salt/syndic"),
            ("pidfile", "syndic_pidfile", "/var/run/salt-syndic.pid"),
        ] {
            match own(syndics).map_or_else(|| usual.to_owned(), |entry| entry.value.to_string()) {
                address if address.contains("://") => options.set(name, address),
                path => options.set_path(name, &paths::under_root(&self.root_dir, Path::new(&path))),
            }
        }
        options.set_path("cachedir", &self.cachedir.join("natron-syndic"));
        options.set("__role", "syndic");
        options.all.update(overrides);
        MinionConfig::typed(options, minion.conf_dir, minion.root_dir)
    }
}
