//! `survey.*` and `match.*`: questions about the fleet as a whole.

use natron_api::{Args, Extra, Rest, function};
use natron_data::{Dict, Result, Value, dict};
use natron_master::select::{Asker, select};

use crate::{Module, Runner, target_spec};

pub(crate) const MODULE: Module =
    Module { name: "survey", doc: "Compare what minions answer.", functions: &[HASH], states: &[] };
pub(crate) const MATCH: Module =
    Module { name: "match", doc: "Test targets on the master.", functions: &[COMPOUND_MATCHES], states: &[] };

/// Runs a function on the minions of a compound target, and groups them by result, from the largest group.
/// `survey_sort=up` starts from the smallest.
///
/// ```console
/// $ salt-run survey.hash 'web*' grains.get osrelease
/// ```
#[function]
fn hash(
    runner: &Runner,
    /// A compound target.
    tgt: Value,
    /// The function, such as `test.ping`.
    fun: String,
    /// The function's positional arguments.
    args: Rest,
    /// Its named arguments, and `survey_sort`.
    kwargs: Extra,
) -> Result<Vec<Dict>> {
    let [sort, tgt_type] = ["survey_sort", "tgt_type"].map(|name| kwargs.0.remove(name).map(|own| own.to_string()));
    let target_spec = target_spec(&tgt, tgt_type.as_deref().unwrap_or("compound"))?;
    let job_spec = runner.job_spec(target_spec, &fun, &Args { positional: args.0, named: kwargs.0 })?;
    let mut pools = Vec::<(String, Vec<Value>)>::new();
    for (id, result) in runner.returns(&job_spec)?.items() {
        let result = result.to_string();
        match pools.iter_mut().find(|(own, _)| *own == result) {
            Some((_, pool)) => pool.push(id),
            None => pools.push((result, vec![id])),
        }
    }
    pools.sort_by_key(|(_, pool)| pool.len() as isize * if sort.as_deref() == Some("up") { 1 } else { -1 });
    Ok(pools.into_iter().map(|(result, pool)| dict! { "pool" => pool, "result" => result }).collect())
}

/// Gives the minion's id under `res` if its stored data matches a compound target, and False there if not.
///
/// ```console
/// $ salt-run match.compound_matches 'G@os:Debian and web*' web1
/// ```
#[function]
fn compound_matches(
    runner: &Runner,
    /// A compound target.
    expr: Value,
    /// The minion's ID.
    minion_id: String,
) -> Result<Dict> {
    // Minions call this through `peer_run`, so they must not guess at another's pillar with patterns.
    let (target_spec, ids) =
        (target_spec(&expr, "compound")?, Vec::from_iter(runner.accepted()?.into_iter().filter(|id| *id == minion_id)));
    let found = select(&runner.config, runner.store()?, &ids, &target_spec, Asker::Minion)?.minions.pop();
    Ok(dict! { "res" => found.map_or(Value::Bool(false), Value::from) })
}
