//! The mine of a minion that has no master: its own results, kept where Salt keeps them.

use std::path::PathBuf;

use natron_api::{Args, Extra, Ignored, Rest, function};
use natron_data::{Dict, Result, Value, dict, msgpack};
use natron_host::Attributes;

use crate::source::cache_folder;
use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "mine",
    doc: "Keep the results of functions for templates to read. Without a master, a minion sees only its own.",
    functions: &[DELETE, FLUSH, GET, SEND, UPDATE],
    states: &[],
};

const KEY: &str = "mine_cache";

fn store_path(ctx: &Ctx) -> PathBuf {
    cache_folder(ctx).join("datastore")
}

fn read_store(ctx: &Ctx) -> Result<Dict> {
    let path = store_path(ctx);
    if !ctx.host().is_file(&path) {
        return Ok(Dict::new());
    }
    let store = msgpack::load(&ctx.host().read(&path)?).map_err(|problem| problem.context(path.display()))?;
    Ok(store.as_dict().cloned().unwrap_or_default())
}

fn change(ctx: &Ctx, change: impl FnOnce(&Dict)) -> Result<bool> {
    let store = read_store(ctx)?;
    let mine = store.get_dict(KEY).unwrap_or_default();
    change(&mine);
    store.insert(KEY, mine);
    ctx.host().make_dirs(cache_folder(ctx), Attributes::default())?;
    ctx.host().write_with(store_path(ctx), &msgpack::dump(&store.into())?, Attributes::mode(0o600)).map(|()| true)
}

/// The results of some functions, by the minions that a target matches.
#[function]
fn get(
    ctx: &Ctx,
    tgt: Value,
    /// A name, or several as a list or with commas.
    fun: Value,
    #[default("glob")] tgt_type: String,
    _exclude_minion: Ignored,
) -> Result<Dict> {
    if !ctx.call(&format!("match.{tgt_type}"), Args::of([tgt]))?.is_truthy() {
        return Ok(Dict::new());
    }
    let mine = read_store(ctx)?.get_dict(KEY).unwrap_or_default();
    let by_minion = |name: &Value| {
        // Salt wraps a result that only some minions may read.
        let result = mine
            .get(name)
            .map(|result| result.as_dict().and_then(|wrapped| wrapped.get("__data__")).unwrap_or(result))?;
        Some(dict! { ctx.opts().get("id") => result })
    };
    let names = fun.to_vec().unwrap_or_else(|| fun.to_str().split(',').map(Value::from).collect());
    if names == [fun.clone()] {
        return Ok(by_minion(&fun).unwrap_or_default());
    }
    Ok(names.iter().filter_map(|name| Some((name, by_minion(name)?))).collect())
}

/// Calls what `name` or its `mine_function` argument names. A failure is logged, and gives nothing.
fn gather(ctx: &Ctx, name: &Value, args: Args) -> Option<Value> {
    let function = args.named.remove("mine_function").unwrap_or_else(|| name.clone());
    // With no other minions, there is nobody to refuse.
    args.named.remove("allow_tgt");
    args.named.remove("allow_tgt_type");
    ctx.call(&function.to_str(), args)
        .inspect_err(|problem| log::error!("Function {function} in the mine failed: {problem}"))
        .ok()
}

/// Calls a function, and keeps its result.
#[function]
fn send(ctx: &Ctx, name: Value, args: Rest, kwargs: Extra) -> Result<bool> {
    let Some(result) = gather(ctx, &name, Args { positional: args.0, named: kwargs.0 }) else { return Ok(false) };
    change(ctx, |mine| mine.insert(name, result))
}

/// Calls the functions that the option or pillar key `mine_functions` lists, and keeps their results.
#[function]
fn update(
    ctx: &Ctx,
    /// Forget all others.
    #[default(false)]
    clear: bool,
    /// These functions, in place of the configured ones.
    mine_functions: Option<Value>,
) -> Result<Option<bool>> {
    let functions = match mine_functions.filter(Value::is_truthy) {
        Some(functions) => functions,
        None => ctx.call("config.merge", Args::of(["mine_functions"]))?,
    };
    let functions = match functions {
        Value::Dict(functions) if !functions.is_empty() => functions.items(),
        Value::List(names) => names.to_vec().into_iter().map(|name| (name, Value::None)).collect(),
        _ => return Ok(None),
    };
    let result = |(name, definition): (Value, Value)| {
        let mut args = Args::default();
        for part in
            definition.to_vec().unwrap_or_else(|| Vec::from_iter(definition.as_dict().cloned().map(Value::from)))
        {
            match part {
                Value::Dict(named) => args.named.update(&named),
                positional => args.positional.push(positional),
            }
        }
        gather(ctx, &name, args).map(|result| (name, result))
    };
    let results: Dict = functions.into_iter().filter_map(result).collect();
    let keep = |mine: &Dict| {
        mine.map_mut().retain(|_, _| !clear);
        mine.update(&results);
    };
    change(ctx, keep).map(Some)
}

/// Forgets one result.
#[function]
fn delete(ctx: &Ctx, fun: Value) -> Result<bool> {
    change(ctx, |mine| drop(mine.remove(&fun)))
}

/// Forgets all results.
#[function]
fn flush(ctx: &Ctx) -> Result<bool> {
    change(ctx, |mine| mine.map_mut().clear())
}
