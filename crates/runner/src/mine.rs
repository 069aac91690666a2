//! `mine.*`.

use natron_api::{Args, function};
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, dict};

use crate::{Module, Runner, target_spec};

pub(crate) const MODULE: Module =
    Module { name: "mine", doc: "Read and refresh the mine.", functions: &[GET, UPDATE], states: &[] };

impl Runner {
    /// Answers `tgt`, `tgt_type` and `fun` from the store. A minion that asks sees only what it is allowed.
    pub fn read_mine(&self, asker: Option<&str>, query: &Dict) -> Result<Value> {
        let query = Packed::from_value(&query.clone().into())?;
        natron_master::mine::get(&self.config, self.store()?, &self.accepted()?, query.view(), asker)?.view().value()
    }
}

/// What each of some minions has in the mine under a function's name.
///
/// ```console
/// $ salt-run mine.get 'web*' network.ip_addrs
/// ```
#[function]
fn get(
    runner: &Runner,
    /// The minions, as a target such as `web*`.
    tgt: Value,
    /// The name that the results are kept under.
    fun: Value,
    /// The kind of target, such as `glob`, `list`, `grain` or `compound`.
    #[default("glob")]
    tgt_type: String,
) -> Result<Value> {
    runner.read_mine(None, &dict! { "tgt" => tgt, "fun" => fun, "tgt_type" => tgt_type })
}

/// Has minions send their mine again.
///
/// ```console
/// $ salt-run mine.update 'web*'
/// ```
#[function]
fn update(
    runner: &Runner,
    /// The minions, as a target such as `web*`.
    tgt: Value,
    /// The kind of target, such as `glob`, `list`, `grain` or `compound`.
    #[default("glob")]
    tgt_type: String,
    /// Have them forget all other results.
    #[default(false)]
    clear: bool,
    /// These functions, in place of the configured ones.
    mine_functions: Option<Value>,
) -> Result<Dict> {
    let args = Args::default().with("clear", clear).with("mine_functions", mine_functions);
    runner.returns(&runner.job_spec(target_spec(&tgt, &tgt_type)?, "mine.update", &args)?)
}
