//! What a session is given, and what it takes from a master and from its minion.

use std::rc::Rc;

use natron_api::{Job, Master, Minion, PillarRequest};
use natron_config::MinionConfig;
use natron_data::{Dict, Result, error};
use natron_host::fake::FakeMachine;
use natron_tree::PillarSettings;

use crate::Session;
use crate::pillar::Pass;

/// What a session starts from. Whatever is left out, it finds on this machine.
#[derive(Default)]
pub struct Seed {
    /// These grains for the whole job. The machine is never read for them.
    pub grains: Option<Dict>,
    /// This pillar for the whole job, under a state run's `pillar=`. [`Job::compile_pillar`] still compiles.
    pub pillar: Option<Dict>,
    pub master: Option<Rc<dyn Master>>,
    pub minion: Option<Rc<dyn Minion>>,
    /// A machine to work on in place of this one.
    pub machine: Option<Rc<FakeMachine>>,
}

impl Session {
    pub(crate) fn known_grains(&self) -> Option<Dict> {
        self.seed.grains.clone().or_else(|| self.minion()?.grains())
    }

    pub(crate) fn file_server(&self) -> Option<&dyn Master> {
        self.master().filter(|master| master.files().is_some())
    }

    /// The configuration that state trees are read with.
    pub(crate) fn tree_config(&self) -> &MinionConfig {
        self.served_config.get().unwrap_or(&self.config)
    }

    pub(crate) fn adopt_master_options(&self) -> Result<()> {
        // Each pin needs its own copy of the answer.
        let is_wanted = self.served_config.get().is_none() || self.inputs.is_recording();
        let Some(master) = self.file_server().filter(|_| is_wanted) else { return Ok(()) };
        let reply = master.request("_master_opts", Dict::new())?;
        let served = reply.as_dict().filter(|served| !served.is_empty());
        let served = served.ok_or_else(|| error!("the master did not give its options for state trees"))?;
        let config = self.config.under_master(served).map_err(|problem| problem.context("the master's options"))?;
        self.served_config.get_or_init(|| config);
        Ok(())
    }

    pub(crate) fn served_pillar(&self, settings: PillarSettings<'_>) -> Option<Result<Dict>> {
        let request = PillarRequest {
            saltenv: settings.saltenv.map(str::to_owned),
            pillarenv: settings.pillarenv.map(str::to_owned),
            overrides: settings.overrides.cloned(),
        };
        self.master()?.pillar(&self.grains(), &request)
    }

    /// The machine's grains and their pillar, free of whatever this job has laid over its own. There is no pillar if
    /// the master could not be asked.
    pub fn fresh_grains_and_pillar(&self) -> (Dict, Option<Dict>) {
        let grains = self.read_grains();
        let (saltenv, pillarenv) = (self.config.saltenv.clone(), self.config.pillarenv.clone());
        let pillarenv = pillarenv.or_else(|| saltenv.clone().filter(|_| self.config.pillarenv_from_saltenv));
        let request = PillarRequest { saltenv, pillarenv, overrides: None };
        let pillar = match self.master().and_then(|master| master.pillar(&grains, &request)) {
            Some(served) => served.inspect_err(|problem| tracing::error!("Pillar is left as it was: {problem}")).ok(),
            None => Some(self.pillar_for(&request, Pass::First)),
        };
        (grains, pillar)
    }

    pub(crate) fn refresh_minion(&self) {
        self.minion().inspect(|minion| minion.refresh(&|| self.fresh_grains_and_pillar()));
    }
}
