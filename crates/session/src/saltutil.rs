//! The `saltutil` functions that mean something without a master.

use natron_api::{Extra, Job, Module, Rest, function};
use natron_data::{Dict, List, Result, Value, error};

use crate::{Session, jobs};

pub(crate) const MODULE: Module<Session> = Module {
    name: "saltutil",
    doc: "Refresh what a job knows.",
    functions: &[
        jobs::CLEAR_CACHE,
        jobs::FIND_JOB,
        jobs::IS_RUNNING,
        jobs::KILL_ALL_JOBS,
        jobs::KILL_JOB,
        jobs::REGEN_KEYS,
        jobs::REVOKE_AUTH,
        jobs::RUNNING,
        jobs::SIGNAL_JOB,
        jobs::TERM_ALL_JOBS,
        jobs::TERM_JOB,
        REFRESH_GRAINS,
        REFRESH_MODULES,
        REFRESH_PILLAR,
        REFRESH_PILLAR.named("pillar_refresh"),
        SYNC_ALL,
        SYNC_MODULES,
        SYNC_MODULES.named("sync_grains"),
        SYNC_MODULES.named("sync_states"),
    ],
    states: &[],
};

/// What Salt loads from the folders of a state tree that begin with an underscore.
const EXTENSIONS: &[&str] = &[
    "beacons",
    "clouds",
    "engines",
    "executors",
    "grains",
    "log_handlers",
    "matchers",
    "modules",
    "output",
    "pillar",
    "proxymodules",
    "renderers",
    "returners",
    "sdb",
    "serializers",
    "states",
    "thorium",
    "tops",
    "utils",
];

/// Reads the grains again, and then pillar.
#[function]
fn refresh_grains(session: &Session, _kwargs: Extra) -> Result<bool> {
    session.reload_grains()?;
    session.refresh_pillar();
    Ok(true)
}

/// Compiles pillar again.
#[function]
fn refresh_pillar(session: &Session, _args: Rest, _kwargs: Extra) -> Result<bool> {
    session.refresh_pillar();
    Ok(true)
}

/// Forgets what is known of the machine's packages, services and accounts.
#[function]
fn refresh_modules(session: &Session, _kwargs: Extra) -> Result<bool> {
    session.host.forget();
    Ok(true)
}

/// Succeeds if the tree has no Python modules, and otherwise names them: Natron cannot load those.
#[function]
fn sync_all(session: &Session, saltenv: Vec<String>, _args: Rest, _kwargs: Extra) -> Result<Dict> {
    refuse_python(session, saltenv)?;
    Ok(EXTENSIONS.iter().map(|kind| (*kind, List::new())).collect())
}

/// As `saltutil.sync_all`, and returns an empty list.
#[function]
fn sync_modules(session: &Session, saltenv: Vec<String>, _args: Rest, _kwargs: Extra) -> Result<Value> {
    refuse_python(session, saltenv).map(|()| List::new().into())
}

fn refuse_python(session: &Session, environments: Vec<String>) -> Result<()> {
    let environments = if environments.is_empty() { session.files.environments() } else { environments };
    environments.iter().flat_map(|names| names.split(',')).try_for_each(|saltenv| session.check_no_python(saltenv))
}

impl Session {
    /// A tree's own grains and functions would otherwise be missed without a word.
    pub(crate) fn check_no_python(&self, saltenv: &str) -> Result<()> {
        let listing = self.files.list(saltenv, "_")?;
        let is_module = |path: &&String| {
            path.ends_with(".py") && path[1..].split_once('/').is_some_and(|(folder, _)| EXTENSIONS.contains(&folder))
        };
        match listing.files.iter().find(is_module) {
            Some(path) => Err(error!("Natron does not load a tree's own Python, such as salt://{path} in '{saltenv}'")),
            None => Ok(()),
        }
    }
}
