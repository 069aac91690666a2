//! Joins a site's own Python to the built-in functions and states.

use natron_api::{Args, CurrentState, Functions, Inspection, Job, Need, Outcome};
use natron_data::{Dict, Result, Value, dict, error};
use natron_engine::Catalog;
use natron_host::Host;
use natron_python::{Kind, Lookup, Python, Site};

use crate::{Return, Session, registry};

impl Session {
    /// Keeps the site's Python from running, and from being synced. A function or state that one of the tree's modules
    /// may have counts as present with any arguments, and calling it is an error, as is a `#!py` file.
    pub fn forbid_python(&self) {
        self.python.forbid();
    }

    /// Calls one of the site's own runners as a job.
    pub fn run_site_runner(&self, name: &str, args: Args) -> Result<Return> {
        let value = self.python().call(Kind::Runners, name, args)?;
        Ok(Return { value, retcode: self.calls.retcode.get(), outputter: None })
    }

    /// Runs the engine at this place in the option `engines`, until it ends.
    pub fn run_engine(&self, index: usize) -> Result<()> {
        self.resolve_options().unwrap_or_else(|problem| tracing::error!("{problem}"));
        let engine = natron_config::Engine::all(&self.opts()).into_iter().nth(index);
        let engine = engine.ok_or_else(|| error!("the option `engines` has changed"))?;
        self.python().run_engine(&engine.module, engine.arguments)
    }

    pub fn python(&self) -> Python<'_> {
        self.python.with(self)
    }

    /// The built-in names that still stand, and the site's own, sorted.
    pub(crate) fn with_site_names(&self, kind: Kind, built_in: impl Iterator<Item = String>) -> Vec<String> {
        let python = self.python();
        let stands = |name: &String| !matches!(python.find(kind, name), Lookup::Missing(_));
        let mut names: Vec<_> = built_in.filter(stands).chain(python.names(kind)).collect();
        names.sort();
        names.dedup();
        names
    }

    fn built_in_runners(&self) -> impl Iterator<Item = String> {
        let names = self.ask_own_master("_runner_names", Dict::new()).ok().and_then(|names| names.to_vec());
        names.into_iter().flatten().map(|name| name.to_string())
    }

    fn settle(&self, module: &str, function: &str, args: &Dict, test: bool) -> Result<Outcome> {
        self.check_enabled(&format!("{module}.{function}"))?;
        let state =
            registry::state(module, function).ok_or_else(|| error!("State '{module}.{function}' was not found"))?;
        match state.inspect(self, args)? {
            Inspection::Plan(plan) if self.host.is_preview() => plan.preview(),
            Inspection::Plan(plan) if test => plan.predict(),
            inspection => inspection.settle(),
        }
    }
}

impl Site for Session {
    fn job(&self) -> &dyn Job {
        self
    }

    fn host(&self) -> &Host {
        &self.host
    }

    fn has_built_in(&self, kind: Kind, name: &str) -> bool {
        match (kind, name.split_once('.')) {
            (Kind::Modules, Some(_)) => registry::function(name).is_some(),
            (Kind::Modules, None) => registry::has_functions(name),
            (Kind::States, Some((module, function))) => registry::state(module, function).is_some(),
            (Kind::States, None) => registry::has_states(name),
            (Kind::Runners, Some(_)) => self.built_in_runners().any(|own| own == name),
            (Kind::Runners, None) => self.built_in_runners().any(|own| own.split('.').next() == Some(name)),
            (Kind::Renderers, None) => natron_template::RENDERERS.contains(&name),
            (Kind::Pillar, None) => natron_tree::EXTERNAL_PILLARS.contains(&name),
            (Kind::Sdb, None) => natron_config::sdb::DRIVERS.contains(&name),
            (Kind::Beacons, None) => crate::beacons::BUILT_IN.contains(&name),
            (Kind::Returners, None) => crate::returners::BUILT_IN.contains(&name),
            (Kind::Tops, None) => name == "ext_nodes",
            _ => false,
        }
    }

    fn lacks_program(&self, module: &str) -> bool {
        let is_mysql = module == "mysql" || module.starts_with("mysql_");
        is_mysql && self.harness.is_none() && natron_servers::lacks_mysql_client(&self.host)
    }

    fn all_names(&self, kind: Kind) -> Vec<String> {
        match kind {
            Kind::States => self.state_names(),
            Kind::Runners => self.with_site_names(kind, self.built_in_runners()),
            _ => self.function_names(),
        }
    }

    fn ask_own_master(&self, command: &str, fields: Dict) -> Result<Value> {
        natron_modules::ask_own_master(self, command, fields)
    }

    fn ask_minion_bus(&self, command: &str, fields: &Dict) -> Result<Value> {
        self.answer_for_bus(command, fields)
    }

    fn call_built_in(&self, name: &str, args: Args) -> Result<Value> {
        self.check_enabled(name)?;
        let function = registry::function(name).ok_or_else(|| registry::unknown_function(name))?;
        // Python may be running for a grain, with no function around it. This is an inner call even so.
        self.calls.call(name, || self.calls.call(name, || function.call(self, args)))
    }

    fn run_built_in(&self, name: &str, args: Args, test: bool) -> Result<Dict> {
        let (module, function) = name.split_once('.').unwrap_or((name, ""));
        let params = registry::state(module, function).map(|state| state.schema.params()).unwrap_or_default();
        let names = params.iter().filter(|param| param.need != Need::Extra).map(|param| param.spec.name);
        if args.positional.len() > names.clone().count() {
            return Err(error!("{name} was given more positional arguments than it takes"));
        }
        let low: Dict = names.zip(args.positional).collect();
        low.update(&args.named);
        // The inner state reads its own arguments from the job, in the place of the outer one.
        let outer = self.current_state();
        let whole = outer.as_ref().map(|outer| outer.low.items()).unwrap_or_default();
        let whole: Dict = whole.into_iter().filter(|(key, _)| key.to_str().starts_with("__")).collect();
        whole.update(&dict! { "state" => module, "fun" => function });
        whole.update(&low);
        let inner = CurrentState {
            saltenv: low.get_str("saltenv").unwrap_or_else(|| self.saltenv()),
            low: whole.clone(),
            span: outer.as_ref().map(|outer| outer.span).unwrap_or_default(),
            triggers: Vec::new(),
            run: outer.as_ref().map(|outer| outer.run.clone()).unwrap_or_default(),
            is_dry: test,
        };
        let outcome =
            self.calls.with_state(inner, || self.settle(module, function, &whole, test)).unwrap_or_else(Outcome::from);
        let Outcome { result, comment, changes, extra, .. } = outcome;
        let report =
            dict! { "name" => low.get("name"), "changes" => changes, "result" => result, "comment" => comment };
        if let Some(extra) = &extra {
            report.update(extra);
        }
        Ok(report)
    }
}
