//! The mine. It is the master's, and a minion that has none keeps its own results where Salt keeps them.

use std::path::PathBuf;

use natron_api::{Args, Extra, FromValue, Rest, function};
use natron_data::{Dict, Result, Value, dict, error, msgpack};
use natron_host::Attributes;

use crate::source::cache_directory;
use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "mine",
    doc: "Keep the results of functions for templates to read. Without a master, a minion sees only its own.",
    functions: &[DELETE, FLUSH, GET, SEND, UPDATE, VALID],
    states: &[],
};

const KEY: &str = "mine_cache";

fn store_path(ctx: &Ctx) -> PathBuf {
    cache_directory(ctx).join("datastore")
}

fn read_store(ctx: &Ctx) -> Result<Dict> {
    let path = store_path(ctx);
    if !ctx.host().is_file(&path) {
        return Ok(Dict::new());
    }
    let store = msgpack::load(&ctx.host().read(&path)?).and_then(|store| Dict::from_value(&store));
    store.map_err(|problem| problem.context(path.display()))
}

/// Sends the master a command, or without one makes the same change here.
fn change(ctx: &Ctx, command: &str, fields: Dict, change: impl FnOnce(&Dict)) -> Result<bool> {
    if let Some(master) = ctx.master() {
        return Ok(master.request(command, fields)?.is_truthy());
    }
    let store = read_store(ctx)?;
    let mine = store.get_dict(KEY).unwrap_or_default();
    change(&mine);
    store.insert(KEY, mine);
    ctx.host().make_dirs(cache_directory(ctx), Attributes::default())?;
    ctx.host().write_with(store_path(ctx), &msgpack::dump(&store.into())?, Attributes::mode(0o600)).map(|()| true)
}

/// The results of some functions, by the minions that a target matches.
#[function]
#[returns(Dict)]
fn get(
    ctx: &Ctx,
    /// The minions, as a target such as `web*`.
    tgt: Value,
    /// A name, or several as a list or with commas.
    fun: Value,
    /// The kind of target, such as `glob`, `list`, `grain` or `compound`.
    #[default("glob")]
    tgt_type: String,
    /// Leave out this minion's own result.
    #[default(false)]
    exclude_minion: bool,
    /// Under `salt-ssh`, False leaves out the roster's hosts.
    ssh_minions: Option<bool>,
    /// Under `salt-ssh`, True adds the minions of the master on its machine.
    regular_minions: Option<bool>,
) -> Result<Dict> {
    if let Some(master) = ctx.master() {
        let query = dict! { "tgt" => tgt, "fun" => fun, "tgt_type" => tgt_type };
        for (name, wanted) in [("ssh_minions", ssh_minions), ("regular_minions", regular_minions)] {
            wanted.into_iter().for_each(|wanted| query.insert(name, wanted));
        }
        let found = master.request("_mine_get", query)?;
        let found = found.as_dict().ok_or_else(|| error!("the master failed to read the mine"))?;
        if exclude_minion && let Some(id) = ctx.opts().get("id") {
            found.remove(&id);
        }
        return Ok(found.clone());
    }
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
    let readers = ["allow_tgt", "allow_tgt_type"].map(|key| (key, args.named.remove(key).filter(Value::is_truthy)));
    let result = ctx.call(&function.to_str(), args);
    let result =
        result.inspect_err(|problem| tracing::error!("Function {function} in the mine failed: {problem}")).ok()?;
    if readers[0].1.is_none() {
        return Some(result);
    }
    let guarded = dict! { "__data__" => result, "__saltmine_acl__" => 1 };
    guarded.update(&readers.into_iter().filter(|(_, value)| value.is_some()).collect());
    Some(guarded.into())
}

/// Calls a function, and keeps its result.
#[function]
fn send(
    ctx: &Ctx,
    /// The function, or with `mine_function`, the name to keep its result under.
    name: Value,
    /// The function's positional arguments.
    args: Rest,
    /// Its named arguments, and any of `mine_function`, `allow_tgt` and `allow_tgt_type`.
    kwargs: Extra,
) -> Result<bool> {
    let Some(result) = gather(ctx, &name, Args { positional: args.0, named: kwargs.0 }) else { return Ok(false) };
    store(ctx, dict! { name => result }, false)
}

fn store(ctx: &Ctx, results: Dict, clear: bool) -> Result<bool> {
    change(ctx, "_mine", dict! { "data" => &results, "clear" => clear }, |mine| {
        if clear {
            mine.map_mut().clear();
        }
        mine.update(&results);
    })
}

/// The configured functions that exist.
#[function]
fn valid(ctx: &Ctx) -> Result<Option<Dict>> {
    let configured = crate::config::lookup_merged(ctx, "mine_functions")?;
    let describe = |(name, definition): (Value, Value)| {
        let args = arguments(&definition);
        let Some(function) = args.named.remove("mine_function") else {
            return ctx.has_function(&name.to_str()).then_some((name, definition));
        };
        let named = args.named.items().into_iter().filter(|(key, _)| !key.to_str().starts_with("allow_tgt"));
        let all = args.positional.into_iter().chain(named.map(|(key, value)| dict! { key => value }.into()));
        ctx.has_function(&function.to_str()).then(|| (name, dict! { function => all.collect::<Vec<_>>() }.into()))
    };
    Ok(configured
        .as_dict()
        .filter(|all| !all.is_empty())
        .map(|all| all.items().into_iter().filter_map(describe).collect()))
}

/// The arguments in one entry of `mine_functions`.
fn arguments(definition: &Value) -> Args {
    let mut args = Args::default();
    for part in definition.to_vec().unwrap_or_else(|| Vec::from_iter(definition.as_dict().cloned().map(Value::from))) {
        match part {
            Value::Dict(named) => args.named.update(&named),
            positional => args.positional.push(positional),
        }
    }
    args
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
        None => crate::config::lookup_merged(ctx, "mine_functions")?,
    };
    let functions = match functions {
        Value::Dict(functions) if !functions.is_empty() => functions.items(),
        Value::List(names) => names.to_vec().into_iter().map(|name| (name, Value::None)).collect(),
        _ => return Ok(None),
    };
    let result = |(name, definition)| gather(ctx, &name, arguments(&definition)).map(|result| (name, result));
    store(ctx, functions.into_iter().filter_map(result).collect(), clear).map(Some)
}

/// Forgets one result.
#[function]
fn delete(
    ctx: &Ctx,
    /// The name that the result is kept under.
    fun: Value,
) -> Result<bool> {
    change(ctx, "_mine_delete", dict! { "fun" => &fun }, |mine| drop(mine.remove(&fun)))
}

/// Forgets all results.
#[function]
fn flush(ctx: &Ctx) -> Result<bool> {
    change(ctx, "_mine_flush", Dict::new(), |mine| mine.map_mut().clear())
}
