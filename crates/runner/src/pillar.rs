//! Pillar, as the master compiles it for a minion.

use std::rc::Rc;

use natron_api::{Extra, Ignored, Job, PillarRequest, function};
use natron_data::{Dict, Report, Result, Value, dict};
use natron_master::store::Fact;
use natron_session::{Seed, Session};

use crate::{Module, Runner};

pub(crate) const MODULE: Module = Module {
    name: "pillar",
    doc: "Compile pillar on the master.",
    functions: &[CLEAR_PILLAR_CACHE, SHOW_PILLAR, SHOW_TOP],
    states: &[],
};

/// A job on the master that speaks for a minion.
pub(crate) fn session(runner: &Runner, id: &str, grains: Dict, pillar: Option<Dict>) -> Result<Rc<Session>> {
    crate::session::new(runner, runner.config.for_minion(id)?, Seed { grains: Some(grains), pillar, ..Seed::default() })
}

pub(crate) fn compile(runner: &Runner, id: &str, grains: Dict, request: &PillarRequest) -> Result<Dict> {
    Ok(session(runner, id, grains, None)?.compile_pillar(request))
}

fn stored_grains(runner: &Runner, id: &str) -> Result<Dict> {
    Ok(runner.stored(Fact::Grains, id)?.unwrap_or_else(|| dict! { "fqdn" => id, "id" => id }))
}

/// The pillar that a minion would get, from its stored grains. It is not masked.
///
/// ```console
/// $ salt-run pillar.show_pillar web1
/// ```
#[function]
fn show_pillar(
    runner: &Runner,
    /// The minion's ID.
    #[default("*")]
    minion: String,
    /// The environment that templates are given as `saltenv`.
    #[default("base")]
    saltenv: String,
    /// The only pillar environment to use.
    pillarenv: Option<String>,
    /** Grains to put over the stored ones. */
    grains: Extra,
) -> Result<Dict> {
    let known = stored_grains(runner, &minion)?;
    known.update(&grains.0);
    let pillar =
        compile(runner, &minion, known, &PillarRequest { saltenv: Some(saltenv), pillarenv, overrides: None })?;
    runner.retcode.set(pillar.contains("_errors").into());
    Ok(pillar)
}

/// The pillar's top files as they render for a minion, with every target. It gives the errors if there are any.
///
/// ```console
/// $ salt-run pillar.show_top web1
/// ```
#[function]
fn show_top(
    runner: &Runner,
    /** By default, the first whose grains are stored. */
    minion: Option<String>,
    /// The environment that templates are given as `saltenv`.
    #[default("base")]
    saltenv: String,
) -> Result<Value> {
    let any = runner.store()?.ids_with(Fact::Grains)?.into_iter().min();
    let id = minion.or(any).unwrap_or_else(|| runner.config.id.clone());
    let session = session(runner, &id, stored_grains(runner, &id)?, None)?;
    let mut report = Report::default();
    session.set_saltenv(Some(saltenv));
    let top = session.with_pillar_tree(|tree, settings| tree.show_pillar_top(settings, &mut report))?;
    let errors = Vec::from_iter(report.errors().map(ToString::to_string));
    runner.retcode.set((!errors.is_empty()).into());
    Ok(if errors.is_empty() { top.into() } else { errors.into() })
}

/// Gives True. The master compiles pillar for every request, so there is nothing to clear.
///
/// ```console
/// $ salt-run pillar.clear_pillar_cache
/// ```
#[function]
fn clear_pillar_cache(
    _runner: &Runner,
    /// There is no cache to choose.
    _minion: Ignored,
    /// Other arguments are accepted, and not read.
    _others: Extra,
) -> Result<bool> {
    Ok(true)
}
