//! What a session is given, and what it takes from a master and from its minion.

use std::rc::Rc;

use natron_api::{Job, Master, Minion, PillarRequest};
use natron_config::MinionConfig;
use natron_data::{Dict, Result, Span, Value, dict, error};
use natron_tree::{PillarSettings, Wanted};

use crate::Session;

/// What a session starts from. Whatever is left out, it finds on this machine.
#[derive(Default)]
pub struct Seed {
    /// These grains for the whole job. The machine is never read for them.
    pub grains: Option<Dict>,
    /// This pillar for the whole job, under a state run's `pillar=`. [`Job::compile_pillar`] still compiles.
    pub pillar: Option<Dict>,
    pub master: Option<Rc<dyn Master>>,
    pub minion: Option<Rc<dyn Minion>>,
}

impl Session {
    pub(crate) fn known_grains(&self) -> Option<Dict> {
        self.seed.grains.clone().or_else(|| self.minion()?.grains())
    }

    fn file_server(&self) -> Option<&dyn Master> {
        self.master().filter(|master| master.files().is_some())
    }

    /// The configuration that state trees are read with.
    pub(crate) fn tree_config(&self) -> &MinionConfig {
        self.served_config.get().unwrap_or(&self.config)
    }

    pub(crate) fn adopt_master_options(&self) -> Result<()> {
        let Some(master) = self.file_server().filter(|_| self.served_config.get().is_none()) else { return Ok(()) };
        let reply = master.request("_master_opts", Dict::new())?;
        let served = reply.as_dict().filter(|served| !served.is_empty());
        let served = served.ok_or_else(|| error!("the master did not give its options for state trees"))?;
        let config = self.config.under_master(served).map_err(|problem| problem.context("the master's options"))?;
        self.served_config.get_or_init(|| config);
        Ok(())
    }

    /// Adds what the master's `master_tops` gives this minion to what the top files give it.
    pub(crate) fn add_master_tops(&self, matches: &mut Vec<(String, Vec<Wanted>)>) -> Result<()> {
        let Some(master) = self.file_server() else { return Ok(()) };
        // Salt sends every option, passwords included. These are the ones that a master reads.
        let opts =
            dict! { "id" => &self.config.id, "grains" => self.grains(), "saltenv" => self.environment("saltenv") };
        let reply = master.request("_master_tops", dict! { "opts" => opts })?;
        let tops = reply.as_dict().ok_or_else(|| error!("the master failed to work out its `master_tops`"))?;
        for (saltenv, names) in tops.items() {
            let place = matches.iter().position(|(own, _)| saltenv == own.as_str()).unwrap_or_else(|| {
                matches.push((saltenv.to_string(), Vec::new()));
                matches.len() - 1
            });
            let wanted = |name: &Value| Wanted { sls: name.to_string(), span: Span::default() };
            let (first, mut second) = (&mut matches[place].1, names.to_vec().iter().flatten().map(wanted).collect());
            if self.config.opts.flag("master_tops_first") {
                std::mem::swap(first, &mut second);
            }
            second.retain(|later| first.iter().all(|earlier| earlier.sls != later.sls));
            first.append(&mut second);
        }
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
            Some(served) => served.inspect_err(|problem| log::error!("Pillar is left as it was: {problem}")).ok(),
            None => Some(self.pillar_for(&request)),
        };
        (grains, pillar)
    }

    pub(crate) fn refresh_minion(&self) {
        self.minion().inspect(|minion| minion.refresh(&|| self.fresh_grains_and_pillar()));
    }
}
