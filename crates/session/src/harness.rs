//! A job that only compiles, for a tool that looks at a tree: it changes nothing, and runs no command and no Python.

use std::rc::Rc;

use natron_api::{Args, Files, PillarRequest, Renderer, Shape};
use natron_config::MinionConfig;
use natron_data::{Dict, Result, Value};
use natron_tree::{PillarSettings, Tree};

use crate::{Seed, Session};

/// What stands between such a job and the world.
pub trait Harness {
    fn files(&self) -> Rc<dyn Files>;

    fn renderer(&self) -> Box<dyn Renderer>;

    /// What a function returns in place of being called. Only those that are declared pure are called.
    fn stand_in(&self, function: &str, shape: Shape, args: &Args) -> Value;
}

impl Session {
    /// With no `grains`, they are this machine's. Secrets that are encrypted stay so.
    pub fn harnessed(config: MinionConfig, grains: Option<Dict>, harness: Rc<dyn Harness>) -> Rc<Self> {
        let (files, renderer) = (harness.files(), harness.renderer());
        let session = Self::assemble(config, Seed { grains, ..Seed::default() }, files, renderer, Some(harness));
        session.forbid_python();
        session
    }

    /// The state tree that a configuration names.
    pub fn served_by(config: &MinionConfig) -> Result<Rc<dyn Files>> {
        natron_git::file_server(config.file_roots.clone(), &config.opts)
    }

    /// Gives `body` the pillar tree, as it is while the job's own pillar is compiled.
    pub fn with_pillar_tree<T>(&self, body: impl FnOnce(Tree<'_>, PillarSettings<'_>) -> T) -> Result<T> {
        let (saltenv, pillarenv) = self.pillar_environments(&PillarRequest::default());
        let settings = PillarSettings { saltenv: saltenv.as_deref(), pillarenv: pillarenv.as_deref(), overrides: None };
        self.in_pillar_tree(settings, self.config.pillar.deep_copy(), |tree| body(tree, settings))
    }

    /// Makes this the job's pillar.
    pub fn use_pillar(&self, pillar: Dict) {
        self.set_pillar(Some(pillar));
    }
}
