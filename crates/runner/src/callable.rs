//! Finds a function by its name: a built-in one, or a runner in the site's own Python.

use std::cell::Cell;
use std::rc::Rc;

use natron_api::{Args, Function, Param};
use natron_data::{Dict, Kind, Result, Value, bail, error};
use natron_python::Kind::Runners;
use natron_python::{Declaration, Lookup, catalog};
use natron_session::{Seed, Session};

use crate::{Family, Runner};

/// How deeply runners and orchestrations may start one another.
const MAX_DEPTH: usize = 20;

pub(crate) enum Callable {
    BuiltIn(&'static Function<Runner>),
    Site(Rc<Session>, Rc<Declaration>),
}

impl Runner {
    pub(crate) fn find(&self, family: Family, name: &str) -> Result<Callable> {
        self.find_with(family, name, || self.site())
    }

    /// `site` is asked for only if the name may be Python's.
    fn find_with(&self, family: Family, name: &str, site: impl FnOnce() -> Result<Rc<Session>>) -> Result<Callable> {
        let built_in =
            crate::functions_of(family).into_iter().find(|(own, _)| own == name).map(|(_, function)| function);
        let module = name.split('.').next().unwrap_or(name);
        let unknown = || {
            let names = crate::functions_of(family).into_iter().map(|(name, _)| name);
            let problem = error!("'{name}' is not available.").with_kind(Kind::UnknownFunction).suggest(name, names);
            if family == Family::Runner { catalog::advise(problem, Runners, name) } else { problem }
        };
        if family == Family::Wheel || (built_in.is_some() && !Runners.is_claimed(&self.config.opts, module)) {
            return built_in.map(Callable::BuiltIn).ok_or_else(unknown);
        }
        let session = site()?;
        match session.python().find(Runners, name) {
            Lookup::Found(declaration) => Ok(Callable::Site(session, declaration)),
            Lookup::Elsewhere => built_in.map(Callable::BuiltIn).ok_or_else(unknown),
            Lookup::Missing(None) => Err(unknown()),
            Lookup::Missing(Some(why)) | Lookup::Unknown(why) => {
                Err(why.context(format_args!("'{name}' is not available")).with_kind(Kind::UnknownFunction))
            }
        }
    }

    /// The name and the manual of each runner whose name starts so.
    pub fn manuals(&self, start: &str) -> Result<Vec<(String, String)>> {
        let site = self.site()?;
        let own = site.python().names(Runners);
        let mut names =
            Vec::from_iter(crate::functions_of(Family::Runner).into_iter().map(|(name, _)| name).chain(own));
        names.retain(|name| name.starts_with(start));
        names.sort();
        names.dedup();
        let manual = |name: String| {
            self.find_with(Family::Runner, &name, || Ok(site.clone())).ok().map(|found| (name, found.manual()))
        };
        Ok(names.into_iter().filter_map(manual).collect())
    }

    /// A job on the master that has no pillar.
    pub(crate) fn site(&self) -> Result<Rc<Session>> {
        let seed = Seed { pillar: Some(Dict::new()), ..Seed::default() };
        crate::session::new(self, self.config.for_minion(&self.config.id)?, seed)
    }
}

impl Callable {
    pub fn call(&self, runner: &Runner, name: &str, args: Args) -> Result<Value> {
        thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
        if DEPTH.get() >= MAX_DEPTH {
            bail!("runners and orchestrations start one another deeper than the limit of {MAX_DEPTH} levels");
        }
        DEPTH.set(DEPTH.get() + 1);
        let value = match self {
            Self::BuiltIn(function) => function.call(runner, args),
            Self::Site(session, _) => session.run_site_runner(name, args).map(|returned| {
                runner.retcode.set(returned.retcode);
                returned.value
            }),
        };
        DEPTH.set(DEPTH.get() - 1);
        value
    }

    pub fn params(&self) -> Vec<Param> {
        match self {
            Self::BuiltIn(function) => function.params(),
            Self::Site(_, declaration) => declaration.params.to_vec(),
        }
    }

    pub fn manual(&self) -> String {
        match self {
            Self::BuiltIn(function) => natron_session::plain_text(function.doc, &function.params()),
            Self::Site(_, declaration) => declaration.doc.clone(),
        }
    }
}
