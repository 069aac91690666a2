//! `saltutil`: its table, and the functions that refresh what a job and its minion know.

use std::time::Duration;

use natron_api::{Extra, Ignored, Job, Module, function};
use natron_data::{Result, error};

use crate::{Session, jobs, on_master, sync};

pub(crate) const MODULE: Module<Session> = Module {
    name: "saltutil",
    doc: "Refresh what the minion knows, and manage its jobs and keys.",
    functions: &[
        jobs::CLEAR_CACHE,
        jobs::CLEAR_JOB_CACHE,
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
        on_master::CMD,
        on_master::RUNNER,
        on_master::WHEEL,
        REFRESH_BEACONS,
        REFRESH_GRAINS,
        REFRESH_MATCHERS,
        REFRESH_MODULES,
        REFRESH_PILLAR,
        REFRESH_PILLAR.named("pillar_refresh"),
        sync::LIST_EXTMODS,
        sync::SYNC_ALL,
        sync::SYNC_BEACONS,
        sync::SYNC_ENGINES,
        sync::SYNC_EXECUTORS,
        sync::SYNC_GRAINS,
        sync::SYNC_LOG_HANDLERS,
        sync::SYNC_MATCHERS,
        sync::SYNC_MODULES,
        sync::SYNC_OUTPUT,
        sync::SYNC_OUTPUTTERS,
        sync::SYNC_PILLAR,
        sync::SYNC_PROXYMODULES,
        sync::SYNC_RENDERERS,
        sync::SYNC_RETURNERS,
        sync::SYNC_SDB,
        sync::SYNC_SERIALIZERS,
        sync::SYNC_STATES,
        sync::SYNC_UTILS,
    ],
    states: &[],
};

/// Reads the grains again, and then pillar.
#[function]
fn refresh_grains(
    session: &Session,
    /// Other arguments are accepted, and not read.
    _kwargs: Extra,
) -> Result<bool> {
    session.reload_grains()?;
    session.refresh_pillar();
    Ok(true)
}

/// Compiles pillar again.
#[function]
fn refresh_pillar(
    session: &Session,
    /// Return only when a running `salt-minion` has the new pillar, and fail if it does not get it.
    #[default(false)]
    wait: bool,
    /// The seconds to wait.
    #[default(30)]
    timeout: f64,
    /// Pillar is never cached for a compile, so there is nothing to clean.
    _clean_cache: Ignored,
    /// Other arguments are accepted, and not read.
    _kwargs: Extra,
) -> Result<bool> {
    session.refresh_pillar();
    if let Some(minion) = session.minion().filter(|_| wait) {
        let timeout = Duration::try_from_secs_f64(timeout).ok().filter(|timeout| !timeout.is_zero());
        minion.await_refresh(timeout.ok_or_else(|| error!("`timeout` must be a number of seconds above 0"))?)?;
    }
    Ok(true)
}

/// Forgets what is known of the machine's packages, services and accounts, and loads the site's Python afresh.
#[function]
fn refresh_modules(
    session: &Session,
    /// Other arguments are accepted, and not read.
    _kwargs: Extra,
) -> Result<bool> {
    session.host.forget();
    session.python.forget();
    Ok(true)
}

/// Has the minion read pillar's beacons again, and load the site's own afresh.
#[function]
fn refresh_beacons(session: &Session) -> Result<bool> {
    session.refresh_pillar();
    Ok(true)
}

/// Gives True. Natron loads no matchers, so there are none to load again.
#[function]
fn refresh_matchers(_session: &Session) -> Result<bool> {
    Ok(true)
}
