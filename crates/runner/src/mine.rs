//! `mine.*`.

use natron_api::{Args, function};
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, dict};

use crate::{Module, Runner, target_spec};

pub(crate) const MODULE: Module =
    Module { name: "mine", doc: "Read and refresh the mine.", functions: &[GET, UPDATE], states: &[] };

pub(crate) fn query(runner: &Runner, query: Dict) -> Result<Value> {
    let query = Packed::from_value(&query.into())?;
    natron_master::mine::get(&runner.config, runner.store()?, &runner.accepted()?, query.view(), None)?.view().value()
}

/// What each of some minions has in the mine under a function's name.
#[function]
fn get(runner: &Runner, tgt: Value, fun: Value, #[default("glob")] tgt_type: String) -> Result<Value> {
    query(runner, dict! { "tgt" => tgt, "fun" => fun, "tgt_type" => tgt_type })
}

/// Has minions send their mine again.
#[function]
fn update(
    runner: &Runner,
    tgt: Value,
    #[default("glob")] tgt_type: String,
    #[default(false)] clear: bool,
    mine_functions: Option<Value>,
) -> Result<Dict> {
    let args = Args::default().with("clear", clear).with("mine_functions", mine_functions);
    runner.returns(&runner.job_spec(target_spec(&tgt, &tgt_type)?, "mine.update", &args)?)
}
