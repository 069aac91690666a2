//! `whitelist_modules`, `whitelist_state_modules` and `disable_modules`.

use natron_api::words;
use natron_data::{Diagnostic, Kind, Result, Value, error};
use natron_python::Kind::Modules;
use natron_python::catalog;

use crate::Session;

impl Session {
    pub(crate) fn listed_modules(&self, option: &str) -> Vec<String> {
        Vec::from_iter(self.config.opts.get(option).filter(Value::is_truthy).iter().flat_map(words::list))
    }

    /// Salt takes the name of a module's file, such as `cmdmod`. Its name in use counts too.
    pub(crate) fn is_disabled(&self, module: &str) -> bool {
        let is_it = |stem: &String| {
            stem == module || catalog::module_in_file(Modules, stem) == module || self.python().claims(stem, module)
        };
        self.listed_modules("disable_modules").iter().any(is_it)
    }

    /// For a call that the site's Python or Natron itself makes, which the whitelist does not cover.
    pub(crate) fn check_enabled(&self, function: &str) -> Result<()> {
        match self.is_disabled(module_of(function)) {
            true => Err(refusal(function, "`disable_modules` names its module")),
            false => Ok(()),
        }
    }

    pub(crate) fn check_allowed(&self, function: &str) -> Result<()> {
        if !admits(&self.listed_modules("whitelist_modules"), function) {
            return Err(refusal(function, "it is not in `whitelist_modules`"));
        }
        self.check_enabled(function)
    }

    /// Hooks such as `mod_watch` go with any state of their module.
    pub(crate) fn check_state_allowed(&self, module: &str, function: &str) -> Result<()> {
        let whitelist = self.listed_modules("whitelist_state_modules");
        let is_hook = || function.starts_with("mod_") && whitelist.iter().any(|own| module_of(own) == module);
        if whitelist.is_empty() || admits(&whitelist, &format!("{module}.{function}")) || is_hook() {
            return Ok(());
        }
        Err(refusal(&format!("{module}.{function}"), "it is not in `whitelist_state_modules`"))
    }
}

/// A module's name admits all of its functions, unless some of them are named too.
fn admits(whitelist: &[String], function: &str) -> bool {
    let own = || whitelist.iter().filter(|entry| module_of(entry) == module_of(function));
    let is_whole = own().next().is_some() && own().all(|entry| !entry.contains('.'));
    whitelist.is_empty() || is_whole || own().any(|entry| entry == function)
}

fn module_of(function: &str) -> &str {
    function.split('.').next().unwrap_or(function)
}

fn refusal(function: &str, reason: &str) -> Diagnostic {
    error!("'{function}' is not available.").with_kind(Kind::UnknownFunction).hint(reason)
}
