//! `cache.*`.

use natron_api::{Extra, Ignored, Params, function};
use natron_data::msgpack::{Map, Packed};
use natron_data::{Dict, Result, Value};
use natron_master::store::{Change, Fact};

use crate::{Module, Runner, banks, target_spec};

pub(crate) const MODULE: Module = Module {
    name: "cache",
    doc: "Read and clear what the master last heard of each minion, and keep data of your own.",
    functions: &[
        CLEAR_ALL,
        CLEAR_GIT_LOCK,
        CLEAR_GRAINS,
        CLEAR_MINE,
        CLEAR_MINE_FUNC,
        CLEAR_PILLAR,
        banks::FETCH,
        banks::FLUSH,
        GRAINS,
        banks::LIST,
        MINE,
        PILLAR,
        banks::STORE,
    ],
    states: &[],
};

#[derive(Params)]
struct Whose {
    /// The minions, as a target such as `web*`.
    tgt: Option<Value>,
    /// The kind of target, such as `glob`, `list`, `grain` or `compound`.
    #[default("glob")]
    tgt_type: String,
}

impl Whose {
    fn read(&self, runner: &Runner, fact: Fact) -> Result<Dict> {
        // With no target, the minions of which nothing is known are left out.
        let ids = match &self.tgt {
            Some(tgt) => runner.select(&target_spec(tgt, &self.tgt_type)?)?,
            None => runner.store()?.ids_with(Fact::Grains)?,
        };
        ids.iter().map(|id| Ok((id, runner.stored(fact, id)?.unwrap_or_default()))).collect()
    }

    /// With no target, nothing is changed.
    fn change(&self, runner: &Runner, facts: &[Fact], value: impl Fn(&str) -> Result<Option<Packed>>) -> Result<bool> {
        let Some(tgt) = &self.tgt else { return Ok(false) };
        let mut changes = Vec::new();
        for id in runner.select(&target_spec(tgt, &self.tgt_type)?)? {
            let value = value(&id)?;
            changes.extend(facts.iter().map(|fact| Change::Fact { fact: *fact, id: id.clone(), value: value.clone() }));
        }
        runner.master()?.commit(changes.iter().map(Change::pack)).map(|()| true)
    }

    fn clear(&self, runner: &Runner, facts: &[Fact]) -> Result<bool> {
        self.change(runner, facts, |_| Ok(None))
    }
}

/// Each minion's grains.
///
/// ```console
/// $ salt-run cache.grains 'web*'
/// ```
#[function]
fn grains(
    runner: &Runner,
    whose: Whose,
    /// Other arguments are accepted, and not read.
    _others: Extra,
) -> Result<Dict> {
    whose.read(runner, Fact::Grains)
}

/// Each minion's pillar, as it was last compiled.
///
/// ```console
/// $ salt-run cache.pillar 'web*'
/// ```
#[function]
fn pillar(
    runner: &Runner,
    whose: Whose,
    /// Other arguments are accepted, and not read.
    _others: Extra,
) -> Result<Dict> {
    whose.read(runner, Fact::Pillar)
}

/// Each minion's mine.
///
/// ```console
/// $ salt-run cache.mine 'web*'
/// ```
#[function]
fn mine(
    runner: &Runner,
    whose: Whose,
    /// Other arguments are accepted, and not read.
    _others: Extra,
) -> Result<Dict> {
    whose.read(runner, Fact::Mine)
}

/// Forgets the minions' grains, pillar and mine.
///
/// ```console
/// $ salt-run cache.clear_all 'web*'
/// ```
#[function]
fn clear_all(runner: &Runner, whose: Whose) -> Result<bool> {
    whose.clear(runner, &[Fact::Grains, Fact::Pillar, Fact::Mine])
}

/// Forgets the minions' grains.
///
/// ```console
/// $ salt-run cache.clear_grains 'web*'
/// ```
#[function]
fn clear_grains(runner: &Runner, whose: Whose) -> Result<bool> {
    whose.clear(runner, &[Fact::Grains])
}

/// Forgets the minions' pillar.
///
/// ```console
/// $ salt-run cache.clear_pillar 'web*'
/// ```
#[function]
fn clear_pillar(runner: &Runner, whose: Whose) -> Result<bool> {
    whose.clear(runner, &[Fact::Pillar])
}

/// Forgets the minions' mine.
///
/// ```console
/// $ salt-run cache.clear_mine 'web*'
/// ```
#[function]
fn clear_mine(runner: &Runner, whose: Whose) -> Result<bool> {
    whose.clear(runner, &[Fact::Mine])
}

/// Forgets one function in the minions' mine.
///
/// ```console
/// $ salt-run cache.clear_mine_func 'web*' clear_mine_func_flag=network.ip_addrs
/// ```
#[function]
fn clear_mine_func(
    runner: &Runner,
    whose: Whose,
    /// The function's name in the mine.
    clear_mine_func_flag: String,
) -> Result<bool> {
    let without = |id: &str| {
        runner.store()?.with_fact(Fact::Mine, id, |mine| Map::without(mine, &[&clear_mine_func_flag]).finish())
    };
    whose.change(runner, &[Fact::Mine], without)
}

/// Says that there were no locks. None outlasts the process that took it.
///
/// ```console
/// $ salt-run cache.clear_git_lock gitfs
/// ```
#[function]
fn clear_git_lock(
    _runner: &Runner,
    /// There is no lock to choose.
    _role: Ignored,
    /// There is no lock to choose.
    _remote: Ignored,
    /// Other arguments are accepted, and not read.
    _others: Extra,
) -> Result<&'static str> {
    Ok("No locks were removed")
}
