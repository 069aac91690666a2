//! Compiles the job's pillar from `pillar_roots`.

use std::rc::Rc;

use natron_api::{Job, PillarRequest};
use natron_data::{Dict, Report, Result, merge};
use natron_tree::{FileRoots, PillarSettings, Tree};

use crate::Session;

impl Session {
    /// Returns the one before. With none, pillar is compiled when next it is needed.
    pub(crate) fn set_pillar(&self, pillar: Option<Dict>) -> Option<Dict> {
        self.config.opts.insert("pillar", pillar.clone().unwrap_or_default());
        self.pillar.replace(pillar)
    }

    pub(crate) fn own_pillar(&self) -> Dict {
        let overrides = self.pillar_overrides.borrow().clone();
        if let Some(given) = &self.seed.pillar {
            let pillar = given.deep_copy();
            overrides.inspect(|overrides| merge::update(&pillar, overrides, self.config.pillar_merge_lists));
            return pillar;
        }
        self.pillar_for(&PillarRequest { overrides, ..PillarRequest::default() })
    }

    /// The `saltenv` and the `pillarenv` that a request comes to.
    pub(crate) fn pillar_environments(&self, request: &PillarRequest) -> (Option<String>, Option<String>) {
        let saltenv = request.saltenv.clone().or_else(|| self.environment("saltenv"));
        let from_saltenv = || saltenv.clone().filter(|_| self.config.pillarenv_from_saltenv);
        let pillarenv = request.pillarenv.clone().or_else(|| self.environment("pillarenv")).or_else(from_saltenv);
        (saltenv, pillarenv)
    }

    pub(crate) fn pillar_for(&self, request: &PillarRequest) -> Dict {
        let (saltenv, pillarenv) = self.pillar_environments(request);
        let settings = PillarSettings {
            saltenv: saltenv.as_deref(),
            pillarenv: pillarenv.as_deref(),
            overrides: request.overrides.as_ref(),
        };
        let mut report = Report::default();
        let pillar = match self.served_pillar(settings) {
            Some(served) => served,
            None => self.in_pillar_tree(settings, |tree| tree.compile_pillar(settings, &mut report)),
        };
        let pillar = report.check(pillar).unwrap_or_default();
        if self.config.state_strict {
            report.harden();
        }
        report.warnings().for_each(|warning| log::warn!("{warning}"));
        let errors: Vec<_> = report.errors().map(ToString::to_string).collect();
        if !errors.is_empty() {
            // A state run shows them itself, but `pillar.get` would only give its default.
            if !self.is_preparing_states.get() {
                errors.iter().for_each(|error| log::error!("Pillar failed to render: {error}"));
            }
            pillar.insert("_errors", errors);
        }
        pillar
    }

    pub(crate) fn in_pillar_tree<T>(
        &self,
        settings: PillarSettings<'_>,
        body: impl FnOnce(Tree<'_>) -> T,
    ) -> Result<T> {
        let files = Rc::new(FileRoots::new(self.config.pillar_roots.clone(), &self.opts())?);
        // Pillar templates see only the pillar being built, so nothing leaks in from another environment's.
        let (building, pillarenv) = (Dict::new(), self.config.opts.get("pillarenv"));
        let earlier = self.set_pillar(Some(building.clone()));
        self.config.opts.insert("pillarenv", settings.pillarenv);
        self.depth.update(|depth| depth + 1);
        let tree = Tree {
            config: &self.config,
            renderer: &*self.renderer,
            scope: self.scope(files, building, true),
            on_pillar_file: None,
        };
        let retcode = self.retcode.get();
        let made = body(tree);
        self.retcode.set(retcode);
        self.depth.update(|depth| depth - 1);
        self.config.opts.insert("pillarenv", pillarenv);
        self.set_pillar(earlier);
        Ok(made)
    }
}
