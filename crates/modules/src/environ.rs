//! The environment variables of this job, which the commands that it runs inherit.

use natron_api::{Extras, Ignored, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, Value, dict, error};

use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "environ",
    doc: "Read and set the environment variables that commands inherit.",
    functions: &[GET, HAS_VALUE, ITEM, ITEMS, SETENV, SETVAL],
    states: &[state::<Setenv>("setenv")],
};

fn variable(ctx: &Ctx, name: &str) -> Option<Value> {
    ctx.host().env(name).map(|value| (*value.to_string_lossy()).into())
}

/// One variable.
#[function]
fn get(
    ctx: &Ctx,
    /// The variable's name.
    key: String,
    /// What to give for a variable that is not set.
    #[default("")]
    default: Value,
) -> Result<Value> {
    Ok(variable(ctx, &key).unwrap_or(default))
}

/// Whether a variable is set, or has a certain value.
#[function]
fn has_value(
    ctx: &Ctx,
    /// The variable's name.
    key: String,
    /// The value that it must have. By default, any will do.
    value: Option<Value>,
) -> Result<bool> {
    Ok(variable(ctx, &key).is_some_and(|found| value.is_none_or(|value| value == found)))
}

/// Some variables, by name.
#[function]
fn item(
    ctx: &Ctx,
    /// The variables' names.
    keys: Vec<String>,
    /// What to give for a variable that is not set.
    #[default("")]
    default: Value,
) -> Result<Dict> {
    Ok(keys.iter().map(|key| (key, variable(ctx, key).unwrap_or_else(|| default.clone()))).collect())
}

/// All variables.
#[function]
pub(crate) fn items(ctx: &Ctx) -> Result<Dict> {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    Ok(ctx.host().environment().into_iter().map(|(name, value)| (text(name), text(value))).collect())
}

#[derive(Params)]
struct Options {
    /// `False` removes a variable, in place of emptying it.
    #[default(false)]
    false_unsets: bool,
    /// Treat every other variable as if it were given as `False`.
    #[default(false)]
    clear_all: bool,
    /// Also set them in a running `salt-minion`, for its later jobs.
    #[default(false)]
    update_minion: bool,
    /// It is for the registry of Windows.
    _permanent: Ignored,
}

impl Options {
    /// The value that each variable is to have, where None removes it. There are none if one cannot be a variable.
    fn resolve(&self, ctx: &Ctx, environ: &Dict) -> Result<Option<Dict>> {
        let cleared = if self.clear_all { items(ctx)?.keys() } else { Vec::new() };
        let cleared = cleared.into_iter().filter(|name| !environ.contains(name)).map(|name| (name, false.into()));
        let resolve = |(name, value): (Value, Value)| {
            name.as_str().filter(|name| !name.is_empty() && !name.contains(['=', '\0']))?;
            match value {
                Value::Bool(false) => Some((name, (!self.false_unsets).then_some("").into())),
                _ => value.as_str().is_some_and(|text| !text.contains('\0')).then_some((name, value)),
            }
        };
        Ok(cleared.chain(environ.items()).map(resolve).collect())
    }
}

fn assign(ctx: &Ctx, values: Dict, update_minion: bool) -> Result<Dict> {
    for (name, value) in values.items() {
        ctx.host().set_env(&*name.to_str(), value.as_str());
    }
    if let Some(minion) = ctx.minion().filter(|_| update_minion) {
        ctx.host().side_effect(|| minion.set_environment(&values))?;
    }
    Ok(values)
}

/// Sets some variables for the rest of the job. It gives `False` if a value is neither text nor `False`.
#[function]
fn setenv(
    ctx: &Ctx,
    /// Each variable's name, with its value.
    environ: Dict,
    options: Options,
) -> Result<Value> {
    match options.resolve(ctx, &environ)? {
        Some(values) => Ok(assign(ctx, values, options.update_minion)?.into()),
        None => Ok(false.into()),
    }
}

/// Sets one variable for the rest of the job.
#[function]
fn setval(
    ctx: &Ctx,
    /// The variable's name.
    key: String,
    /// Its value, or `False` to empty it.
    val: Value,
    /// `False` removes the variable, in place of emptying it.
    #[default(false)]
    false_unsets: bool,
    /// It is for the registry of Windows.
    permanent: Ignored,
) -> Result<Value> {
    let options = Options { false_unsets, clear_all: false, update_minion: false, _permanent: permanent };
    let set = setenv(ctx, dict! { &key => val }, options)?;
    Ok(set.as_dict().and_then(|values| values.get(&*key)).unwrap_or(set))
}

/// Sets environment variables for the states that follow.
#[derive(Params)]
struct Setenv {
    /// The variable's name.
    name: String,
    /// Text, `False`, or a dictionary of those by variable.
    value: Value,
    options: Options,
}

impl State<Ctx> for Setenv {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let environ = self.value.as_dict().cloned().unwrap_or_else(|| dict! { &self.name => &self.value });
        let Some(values) = self.options.resolve(ctx, &environ)? else {
            return Err(error!("Environ value must be string, dict or False").blaming("value"));
        };
        // To Salt, a variable that is to be empty need not exist, unless it was given as False.
        let differs = |(name, value): &(Value, Value)| match variable(ctx, &name.to_str()) {
            None if environ.get(name).is_some_and(|given| given == "") => false,
            current => current.unwrap_or_default() != *value,
        };
        let changes: Dict = values.items().into_iter().filter(differs).collect();
        if changes.is_empty() {
            return Ok(Outcome::unchanged("Environ values were already set with the correct values").into());
        }
        let update_minion = self.options.update_minion;
        let apply = move || Ok(Outcome::changed("Environ values were set", assign(ctx, values, update_minion)?));
        let mut plan = Plan::new("Environ values will be changed", changes, apply);
        // Salt predicts success here, and not a change.
        plan.prediction.result = Some(true);
        Ok(plan.reported_only().into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
