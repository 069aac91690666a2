//! `survey.*` and `match.*`: questions about the fleet as a whole.

use natron_api::{Args, Extra, Rest, function};
use natron_data::{Dict, Result, Value, dict};
use natron_master::select::{Asker, select};

use crate::{Module, Runner, target_spec};

pub(crate) const MODULE: Module =
    Module { name: "survey", doc: "Compare what minions answer.", functions: &[DIFF, HASH], states: &[] };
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

/// As `survey.hash`, and also prints how each group's result differs from that of the first.
///
/// ```console
/// $ salt-run survey.diff 'web*' cp.get_file_str /etc/hosts
/// ```
#[function]
fn diff(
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
    let groups = hash(runner, tgt, fun, args, kwargs)?;
    let result = |group: &Dict| group.get("result").unwrap_or_default().to_string();
    let lines = |group: &Dict| Vec::from_iter(result(group).lines().map(|line| format!("{line}\n")));
    let pool = |group: &Dict| group.get("pool").and_then(|pool| pool.to_vec()).unwrap_or_default();
    let name = |group: &Dict| pool(group).first().map(Value::to_string).unwrap_or_default();
    let titled = |title: &str, text: String| format!("{title} :\n{}\n{text}\n", "-".repeat(title.len() + 1));
    for (place, group) in groups.iter().enumerate() {
        let first = &groups[0];
        let body = if place == 0 {
            titled("pool result", format!("    {}", result(group)))
        } else {
            let diff = natron_session::diff_lines(&lines(first), &lines(group), (&name(first), &name(group)), 0);
            titled(&format!("differences from \"{}\" results", name(first)), diff.concat())
        };
        let members = titled("minion pool", Value::from(pool(group)).to_string());
        runner.show_progress(&[members, titled("pool size", format!("    {}", pool(group).len())), body].concat())?;
    }
    Ok(groups)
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
