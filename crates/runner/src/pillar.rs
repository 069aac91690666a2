//! Pillar, as the master compiles it for a minion.

use natron_api::{Extra, Job, PillarRequest, function};
use natron_data::{Dict, Result, dict};
use natron_master::store::Fact;
use natron_session::Seed;

use crate::{Module, Runner, salt};

pub(crate) const MODULE: Module =
    Module { name: "pillar", doc: "Compile pillar on the master.", functions: &[SHOW_PILLAR], states: &[] };

pub(crate) fn compile(runner: &Runner, id: &str, grains: Dict, request: &PillarRequest) -> Result<Dict> {
    let config = runner.config.for_minion(id)?;
    Ok(salt::session(runner, config, Seed { grains: Some(grains), ..Seed::default() })?.compile_pillar(request))
}

/// The pillar that a minion would get, from its stored grains. It is not masked.
#[function]
fn show_pillar(
    runner: &Runner,
    #[default("*")] minion: String,
    #[default("base")] saltenv: String,
    pillarenv: Option<String>,
    /** Grains to put over the stored ones. */
    grains: Extra,
) -> Result<Dict> {
    let stored = runner.store()?.with_fact(Fact::Grains, &minion, |stored| stored.dict())?;
    let known = stored.unwrap_or_else(|| dict! { "fqdn" => &minion, "id" => &minion });
    known.update(&grains.0);
    let pillar =
        compile(runner, &minion, known, &PillarRequest { saltenv: Some(saltenv), pillarenv, overrides: None })?;
    runner.retcode.set(pillar.contains("_errors").into());
    Ok(pillar)
}
