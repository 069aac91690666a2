//! The arguments that any state may have, read once. Requisites and `order` are the graph's.

use natron_data::{Dict, Entry, Str, Value};

/// What a state asks of the engine. An [`Entry`] is a value with its line, and is boxed since few states have one.
#[derive(Clone, Debug, Default)]
pub struct ChunkOptions {
    pub parallel: bool,
    /// `None` leaves it to the run.
    pub failhard: Option<bool>,
    pub no_log: bool,
    pub reload_modules: bool,
    pub reload_grains: bool,
    pub reload_pillar: bool,
    /// `onfail_stop: False`: if this state succeeds, the failure that it handles does not fail the run.
    pub forgives_failure: bool,
    /// The environment that it names for its sources, and that of its SLS.
    pub saltenv: Option<Str>,
    pub sls_saltenv: Option<Str>,
    pub aggregate: Option<Box<Entry>>,
    pub retry: Option<Box<Entry>>,
    pub umask: Option<Box<Entry>>,
    pub runas: Option<Box<Entry>>,
    pub onlyif: Option<Box<Entry>>,
    pub unless: Option<Box<Entry>>,
    pub creates: Option<Box<Entry>>,
    pub check_cmd: Option<Box<Entry>>,
}

impl ChunkOptions {
    pub(crate) fn read(low: &Dict) -> Self {
        let mut options = Self::default();
        for (key, entry) in low.map().iter() {
            let value = &entry.value;
            let given = || Some(Box::new(entry.clone()));
            match key.as_str().unwrap_or_default() {
                "parallel" => options.parallel = value.is_truthy(),
                "failhard" => options.failhard = Some(value.is_truthy()),
                "no_log" => options.no_log = value.is_truthy(),
                "reload_modules" | "force_reload_modules" => options.reload_modules |= value.is_truthy(),
                "reload_grains" => options.reload_grains = value.is_truthy(),
                "reload_pillar" => options.reload_pillar = value.is_truthy(),
                "onfail_stop" => options.forgives_failure = *value == Value::Bool(false),
                "saltenv" if !value.is_none() => options.saltenv = Some(value.to_str()),
                "__env__" => options.sls_saltenv = Some(value.to_str()),
                "aggregate" => options.aggregate = given(),
                "retry" => options.retry = given(),
                "umask" if !value.is_none() => options.umask = given(),
                "runas" => options.runas = given(),
                "onlyif" => options.onlyif = given(),
                "unless" => options.unless = given(),
                "creates" if value.is_truthy() => options.creates = given(),
                "check_cmd" if value.is_truthy() => options.check_cmd = given(),
                _ => {}
            }
        }
        options
    }

    /// `onlyif` and `unless`, each with its keyword.
    pub(crate) fn conditions(&self) -> [(&'static str, Option<&Entry>); 2] {
        [("onlyif", self.onlyif.as_deref()), ("unless", self.unless.as_deref())]
    }

    pub(crate) fn has_conditions(&self) -> bool {
        self.onlyif.is_some() || self.unless.is_some()
    }
}
