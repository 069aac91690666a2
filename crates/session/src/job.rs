//! What functions may ask of the session.

use std::rc::Rc;

use natron_api::{
    Args, Caches, CurrentState, Extensions, Files, Functions, Job, Master, Minion, Param, PillarRequest, Template,
};
use natron_data::{Diagnostic, Dict, Kind, Result, Str, Value, error};
use natron_host::Host;
use natron_modules::Context;
use natron_python::Kind::Modules;
use natron_python::Lookup;

use crate::pillar::{Pass, refill};
use crate::{Session, registry};

impl Session {
    /// Calls a function for Natron's own use, whether or not `whitelist_modules` has it.
    pub(crate) fn call_unlisted(&self, name: &str, args: Args) -> Result<Value> {
        self.check_enabled(name)?;
        let (lookup, built_in) = (self.python().find(Modules, name), registry::function(name));
        if let Some(harness) = &self.harness {
            match (&lookup, built_in) {
                (Lookup::Unknown(_), _) => {
                    let shape = built_in.map_or(natron_api::Shape::Text, |function| function.shape());
                    return Ok(harness.stand_in(name, shape, &args));
                }
                (Lookup::Elsewhere, Some(function)) if !function.is_pure_with(&args) => {
                    return Ok(harness.stand_in(name, function.shape(), &args));
                }
                _ => {}
            }
        }
        match (lookup, built_in) {
            (Lookup::Found(_) | Lookup::Unknown(_), _) => {
                self.calls.call(name, || self.python().call(Modules, name, args))
            }
            (Lookup::Elsewhere, Some(function)) => self.calls.call(name, || function.call(self, args)),
            (Lookup::Missing(Some(reason)), _) => {
                Err(reason.context(format_args!("'{name}' is not available")).with_kind(Kind::UnknownFunction))
            }
            (Lookup::Missing(None), Some(_)) => {
                let problem = error!("'{name}' is not available.").with_kind(Kind::UnknownFunction);
                Err(problem.hint("one of the site's own modules takes the place of the built-in one"))
            }
            _ => Err(registry::unknown_function(name)),
        }
    }
}

impl Functions for Session {
    fn has_function(&self, name: &str) -> bool {
        match self.python().find(Modules, name) {
            _ if self.check_allowed(name).is_err() => false,
            Lookup::Elsewhere => registry::function(name).is_some(),
            found => !matches!(found, Lookup::Missing(_)),
        }
    }

    fn function_names(&self) -> Vec<String> {
        let mut names = self.with_site_names(Modules, registry::functions().into_iter().map(|(name, _)| name));
        names.retain(|name| self.check_allowed(name).is_ok());
        names
    }

    fn has_module(&self, name: &str) -> bool {
        registry::has_functions(name) || self.python().has_module(Modules, name)
    }

    fn call(&self, name: &str, args: Args) -> Result<Value> {
        self.check_allowed(name)?;
        self.call_unlisted(name, args)
    }

    fn machine(&self) -> &dyn natron_api::Machine {
        self
    }

    fn extensions(&self) -> Option<&dyn Extensions> {
        Some(self)
    }
}

impl Job for Session {
    fn function_params(&self, name: &str) -> Option<Vec<Param>> {
        match self.python().find(Modules, name) {
            Lookup::Found(declaration) => Some(declaration.params.to_vec()),
            Lookup::Elsewhere => registry::function(name).map(|function| function.params()),
            Lookup::Missing(_) => None,
            Lookup::Unknown(_) => Some(Vec::new()),
        }
    }

    fn opts(&self) -> Dict {
        self.config.opts.clone()
    }

    fn grains(&self) -> Dict {
        let known = self.grains.borrow().clone();
        known.unwrap_or_else(|| {
            let grains = self.known_grains().unwrap_or_else(|| self.read_grains());
            self.config.opts.insert("grains", grains.clone());
            self.grains.replace(Some(grains.clone()));
            grains
        })
    }

    fn reload_grains(&self) -> Result<()> {
        if self.seed.grains.is_none() {
            refill(&self.grains(), &self.read_grains());
        }
        Ok(())
    }

    fn pillar(&self) -> Dict {
        let known = self.pillar.data.borrow().clone();
        known.unwrap_or_else(|| {
            let pillar = self.minion().and_then(Minion::pillar).unwrap_or_else(|| self.own_pillar(Pass::First));
            self.set_pillar(Some(pillar.clone()));
            pillar
        })
    }

    fn compile_pillar(&self, request: &PillarRequest) -> Dict {
        let outer = self.pillar.overrides.borrow().clone();
        self.pillar_for(request, Pass::Second(outer))
    }

    fn refresh_pillar(&self) {
        self.renew_pillar(Pass::First);
    }

    fn files(&self) -> Rc<dyn Files> {
        self.inputs.note_changes(self.host.generation() + self.host.writes());
        self.inputs.clone()
    }

    fn master(&self) -> Option<&dyn Master> {
        self.seed.master.as_ref().map(|_| &*self.inputs as _)
    }

    fn minion(&self) -> Option<&dyn Minion> {
        self.seed.minion.as_deref()
    }

    fn saltenv(&self) -> Str {
        match self.current_state() {
            Some(state) => state.saltenv.clone(),
            None => self.settings().saltenv.as_deref().unwrap_or("base").into(),
        }
    }

    fn render(&self, template: &Template<'_>) -> Result<Value> {
        self.traced_render(&template.input, || {
            self.renderer.render(template, &self.scope(self.files(), self.pillar(), false))
        })
    }

    fn current_state(&self) -> Option<Rc<CurrentState>> {
        self.calls.state()
    }

    fn is_outermost(&self) -> bool {
        self.calls.is_outermost()
    }

    fn set_retcode(&self, retcode: i32) {
        self.host.replace_status(0);
        self.calls.retcode.set(retcode);
    }

    fn warn(&self, warning: Diagnostic) {
        self.calls.warn(warning);
    }

    fn caches(&self) -> &Caches {
        &self.caches
    }
}

impl Context for Session {
    fn call_for_status(&self, function: &str, args: Args) -> Result<(Value, i32)> {
        Session::call_for_status(self, function, args)
    }

    fn host(&self) -> &Host {
        &self.host
    }
}
