//! What a state run may set for as long as it lasts.

use natron_data::{Dict, Value};

use crate::Session;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RunSettings {
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    pub test: bool,
}

impl RunSettings {
    pub fn configured(opts: &Dict) -> Self {
        let environment = |option: &str| opts.get(option).filter(Value::is_truthy).map(|name| name.to_string());
        Self { saltenv: environment("saltenv"), pillarenv: environment("pillarenv"), test: opts.flag("test") }
    }
}

impl Session {
    pub(crate) fn settings(&self) -> RunSettings {
        self.settings.borrow().clone()
    }

    /// Templates and a site's Python read the settings from `opts`, so that gets a copy.
    pub(crate) fn change_settings(&self, change: impl FnOnce(&mut RunSettings)) {
        let mut settings = self.settings.borrow_mut();
        change(&mut settings);
        let opts = &self.config.opts;
        opts.insert("saltenv", settings.saltenv.clone());
        opts.insert("pillarenv", settings.pillarenv.clone());
        opts.insert("test", settings.test);
    }

    /// Sets the environment for the rest of the job.
    pub fn set_saltenv(&self, saltenv: Option<String>) {
        self.change_settings(|settings| settings.saltenv = saltenv);
    }
}
