//! Compiles the job's pillar from `pillar_roots`.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use natron_api::{Job, PillarRequest};
use natron_data::{Dict, Report, Result, merge};
use natron_tree::{FileRoots, PillarSettings, Tree};

use crate::Session;

/// A masterless `salt-call` compiles pillar as it starts, and often again. The second time, a pillar file that reads `pillar`
/// finds the result of the first, and the new keys are merged over that. Trees have come to rely on both.
pub(crate) enum Pass {
    First,
    /// With the `pillar=` of the state run that it is made inside, which counts as part of the first.
    Second(Option<Dict>),
}

/// The job's own pillar.
#[derive(Default)]
pub(crate) struct JobPillar {
    /// Compiled on first use.
    pub data: RefCell<Option<Dict>>,
    /// A state run's `pillar=`.
    pub overrides: RefCell<Option<Dict>>,
    pub is_compiling: Cell<bool>,
    /// A state function is compiling it, and will show its errors.
    pub is_for_states: Cell<bool>,
}

impl Session {
    /// Returns the one before. With none, pillar is compiled when next it is needed.
    pub(crate) fn set_pillar(&self, pillar: Option<Dict>) -> Option<Dict> {
        self.config.opts.insert("pillar", pillar.clone().unwrap_or_default());
        self.pillar.data.replace(pillar)
    }

    pub(crate) fn own_pillar(&self, pass: Pass) -> Dict {
        let overrides = self.pillar.overrides.borrow().clone();
        if let Some(given) = &self.seed.pillar {
            let pillar = given.deep_copy();
            overrides.inspect(|overrides| merge::update(&pillar, overrides, self.config.pillar_merge_lists));
            return pillar;
        }
        self.pillar_for(&PillarRequest { overrides, ..PillarRequest::default() }, pass)
    }

    /// The `saltenv` and the `pillarenv` that a request comes to.
    pub(crate) fn pillar_environments(&self, request: &PillarRequest) -> (Option<String>, Option<String>) {
        let saltenv = request.saltenv.clone().or_else(|| self.settings().saltenv);
        let from_saltenv = || saltenv.clone().filter(|_| self.config.pillarenv_from_saltenv);
        let pillarenv = request.pillarenv.clone().or_else(|| self.settings().pillarenv).or_else(from_saltenv);
        (saltenv, pillarenv)
    }

    pub(crate) fn pillar_for(&self, request: &PillarRequest, pass: Pass) -> Dict {
        self.pillar_and_errors(request, pass).0
    }

    /// For a master: pillar, and the errors that it lists under `_errors`.
    pub fn compile_pillar_with_errors(&self, request: &PillarRequest) -> (Dict, Vec<natron_data::Diagnostic>) {
        self.pillar_and_errors(request, Pass::Second(None))
    }

    fn pillar_and_errors(&self, request: &PillarRequest, pass: Pass) -> (Dict, Vec<natron_data::Diagnostic>) {
        let (saltenv, pillarenv) = self.pillar_environments(request);
        let settings = PillarSettings {
            saltenv: saltenv.as_deref(),
            pillarenv: pillarenv.as_deref(),
            overrides: request.overrides.as_ref(),
        };
        let mut report = Report::default();
        if self.config.opts.get("__role").is_some_and(|role| role == "master") {
            report.check(self.resolve_options());
        }
        let asked = PillarRequest { saltenv: saltenv.clone(), pillarenv: pillarenv.clone(), ..request.clone() };
        let pillar = self.inputs.pillar(&asked, |pillarenv| {
            let served = self.served_pillar(PillarSettings { pillarenv, ..settings });
            served.unwrap_or_else(|| self.local_pillar(settings, pass, &mut report))
        });
        let pillar = report.check(pillar).unwrap_or_default();
        if self.config.state_strict {
            report.harden();
        }
        for warning in report.warnings() {
            tracing::warn!("{warning}");
        }
        let errors: Vec<_> = report.errors().map(ToString::to_string).collect();
        if !errors.is_empty() {
            // A state run shows them itself, but `pillar.get` would only give its default.
            if !self.pillar.is_for_states.get() {
                for error in errors.iter() {
                    tracing::error!("Pillar failed to render: {error}");
                }
            }
            pillar.insert("_errors", errors);
        }
        (pillar, report.errors().cloned().collect())
    }

    pub(crate) fn is_salt_call(&self) -> bool {
        self.config.opts.get("__cli").is_some_and(|program| program == "salt-call")
    }

    /// A second pass makes its own first, in the same environment, so that nothing leaks in from another.
    fn local_pillar(&self, settings: PillarSettings<'_>, pass: Pass, report: &mut Report) -> Result<Dict> {
        let compile = |settings, seen, report: &mut Report| {
            self.in_pillar_tree(settings, seen, |tree| tree.compile_pillar(settings, report))
        };
        let configured = self.config.pillar.deep_copy();
        let (Pass::Second(outer), true) = (pass, self.is_salt_call() && !self.pillar.is_compiling.get()) else {
            return compile(settings, configured, report);
        };
        let mut earlier = Report::default();
        let first = compile(PillarSettings { overrides: None, ..settings }, configured, &mut earlier)?;
        outer.inspect(|outer| merge::update(&first, &outer.deep_copy(), self.config.pillar_merge_lists));
        let second = compile(settings, first, report);
        // As in Salt, a file that renders only the second time is an error still.
        if !report.has_errors() {
            for problem in earlier.errors() {
                report.push(problem.clone());
            }
        }
        second
    }

    /// Compiles pillar again in the middle of a job, in place, so that whatever holds it sees the change.
    pub(crate) fn renew_pillar(&self, pass: Pass) {
        let known = self.pillar.data.borrow().clone();
        if let Some(pillar) = known {
            refill(&pillar, &self.own_pillar(pass));
        }
        self.refresh_minion();
    }

    /// `seen` is what the templates have as `pillar`.
    pub(crate) fn in_pillar_tree<T>(
        &self,
        settings: PillarSettings<'_>,
        seen: Dict,
        body: impl FnOnce(Tree<'_>) -> T,
    ) -> Result<T> {
        let files = Rc::new(FileRoots::new(self.config.pillar_roots.clone(), &self.opts())?);
        let pillarenv = self.settings().pillarenv;
        let was_compiling = self.pillar.is_compiling.replace(true);
        let earlier = self.set_pillar(Some(seen.clone()));
        self.change_settings(|own| own.pillarenv = settings.pillarenv.map(str::to_owned));
        let tree = Tree {
            config: &self.config,
            renderer: &*self.renderer,
            scope: self.scope(files, seen, true),
            on_pillar_file: None,
        };
        let retcode = self.calls.retcode.get();
        let made = self.calls.deeper(|| body(tree));
        self.calls.retcode.set(retcode);
        self.change_settings(|own| own.pillarenv = pillarenv);
        self.set_pillar(earlier);
        self.pillar.is_compiling.set(was_compiling);
        Ok(made)
    }
}

/// Replaces a dict's contents, so that all who share it see the change.
pub(crate) fn refill(shared: &Dict, fresh: &Dict) {
    shared.map_mut().clear();
    shared.update(fresh);
}
