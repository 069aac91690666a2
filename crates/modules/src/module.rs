//! `module.run`: a state that calls execution functions.

use natron_api::{Args, Extra, Extras, Inspection, Need, Outcome, Param, Params, Plan, State, Unsupported};
use natron_data::{Diagnostic, Dict, Result, Str, Value, bail, dict, error};

use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "module",
    doc: "Call execution functions from a state.",
    functions: &[],
    states: &[state::<Run>("mod_watch"), state::<Run>("run"), state::<Wait>("wait"), state::<Wait>("watch")],
};

/// Calls execution functions, every time that it runs.
///
/// Either give each function as an argument, with a list of its own arguments, or give one as `name` with its
/// arguments beside it. In that older form, write `m_name`, `m_fun`, `m_state`, `m_names` and `m_saltenv` for the
/// function's arguments of those names, and put any further named ones under `kwargs`.
#[derive(Params)]
struct Run {
    /// A label, or in the older form, the function to call.
    name: Str,
    _returner: Unsupported,
    /// Each function with its arguments, or in the older form, the arguments of `name`.
    kwargs: Extra,
}

/// As `module.run`, but only when something that it watches has changed.
#[derive(Params)]
struct Wait {
    /// A label, or in the older form, the function to call.
    _name: Str,
    /// As for `module.run`.
    _kwargs: Extra,
}

impl State<Ctx> for Wait {
    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        Ok(Outcome::unchanged("").into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

impl State<Ctx> for Run {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let given = self.kwargs.0;
        let is_listed = !given.is_empty() && given.keys().iter().all(|key| key.to_str().contains('.'));
        let doubt = || {
            ctx.host().doubt("an earlier `module.run`");
            Ok(())
        };
        if !is_listed {
            let args = older_args(&params(ctx, &self.name)?, &given)?;
            let comment = format!("Module function {} is set to execute", self.name);
            return Ok(Plan::new(comment, Dict::new(), move || Ok(call_one(ctx, &self.name, args)))
                .foreseen(doubt)
                .into());
        }
        for (label, _, span) in given.spanned() {
            params(ctx, function_of(&label.to_str())).map_err(|problem| problem.at(span))?;
        }
        let labels = given.keys();
        let comment =
            format!("Function {} to be executed.", labels.iter().map(Value::to_string).collect::<Vec<_>>().join(", "));
        let mut plan = Plan::new(comment, Dict::new(), move || Ok(call_listed(ctx, &given))).foreseen(doubt);
        plan.prediction = plan.prediction.with("name", labels);
        Ok(plan.into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

/// `test.echo:second` lets one function be listed twice.
fn function_of(label: &str) -> &str {
    label.split(':').next().unwrap_or(label)
}

fn params(ctx: &Ctx, function: &str) -> Result<Vec<Param>> {
    let unknown = || match ctx.extensions().and_then(|extensions| extensions.load_failure(function)) {
        Some(reason) => reason.context(format_args!("Module function {function} is not available")),
        None => error!("Module function {function} is not available").suggest(function, ctx.function_names()),
    };
    ctx.function_params(function).ok_or_else(unknown)
}

fn older_args(params: &[Param], given: &Dict) -> Result<Args> {
    let mut args = Args::default();
    let mut missing = Vec::new();
    // Arguments before a `*args` go by position, as the rest of it does.
    let mut by_position = params.iter().any(|param| param.need == Need::Rest && given.contains(param.spec.name));
    for param in params {
        let name = param.spec.name;
        let written = if ["name", "fun", "state", "names", "saltenv"].contains(&name) {
            format!("m_{name}")
        } else {
            name.to_owned()
        };
        match (param.need, given.get(&*written).or_else(|| given.get(param.spec.alias?))) {
            (Need::Rest, Some(rest)) => {
                args.positional.extend(rest.to_vec().ok_or_else(|| error!("'{name}' must be a list."))?);
                by_position = false;
            }
            (Need::Extra, _) => {}
            (Need::Required, None) => missing.push(written),
            (_, value) if by_position => args.positional.push(value.or_else(|| Some(param.spec.default?())).into()),
            (_, value) => value.into_iter().for_each(|value| args.named.insert(name, value)),
        }
    }
    if !missing.is_empty() {
        bail!("The following arguments are missing: {}", missing.join(" "));
    }
    if let Some(more) = given.get("kwargs") {
        args.named.update(more.as_dict().ok_or_else(|| error!("'kwargs' must be a dict."))?);
    }
    Ok(args)
}

fn call_one(ctx: &Ctx, function: &str, args: Args) -> Outcome {
    match ctx.call(function, args) {
        Ok(value) => Outcome {
            result: Some(!says_it_failed(&value)),
            ..Outcome::changed(format!("Module function {function} executed"), dict! { "ret" => value })
        },
        Err(problem) => located(ctx, problem.context(format_args!("Module function {function} failed"))).into(),
    }
}

fn call_listed(ctx: &Ctx, calls: &Dict) -> Outcome {
    let changes = Dict::new();
    let mut failures = Vec::new();
    let mut successes = Vec::new();
    for (label, listed, span) in calls.spanned() {
        let mut args = Args::default();
        for item in listed.to_vec().unwrap_or_else(|| [listed].into_iter().filter(|one| !one.is_none()).collect()) {
            match item {
                Value::Dict(named) => args.named.update(&named),
                positional => args.positional.push(positional),
            }
        }
        let summary = |value: &Value, usual: &str| match value.as_dict() {
            Some(fields) => ["comment", "stderr"]
                .iter()
                .find_map(|key| fields.get(*key))
                .map_or(usual.into(), |text| text.to_string()),
            None => value.to_string(),
        };
        match ctx.call(function_of(&label.to_str()), args) {
            Ok(value) if says_it_failed(&value) => {
                failures.push(format!("'{label}' failed: {}", summary(&value, "it gave no reason")))
            }
            Ok(value) => {
                successes.push(format!("{label}: {}", summary(&value, "Success")));
                changes.insert(label, value);
            }
            Err(problem) => failures.push(format!("'{label}' failed: {}", located(ctx, problem.at(span)))),
        }
    }
    let result = Some(failures.is_empty());
    Outcome { result, ..Outcome::changed([failures, successes].concat().join(", "), changes) }
        .with("name", calls.keys())
}

fn located(ctx: &Ctx, problem: Diagnostic) -> Diagnostic {
    problem.at(ctx.current_state().map(|state| state.span).unwrap_or_default())
}

/// `False`, or a dict that has a false `result` or a failing `retcode` at any depth.
fn says_it_failed(value: &Value) -> bool {
    let is_failure = |(key, value): &(Value, Value)| match value {
        Value::Dict(_) => says_it_failed(value),
        _ => (*key == "result" && value.as_bool() == Some(false)) || (*key == "retcode" && *value != Value::Int(0)),
    };
    value.as_bool() == Some(false) || value.as_dict().is_some_and(|fields| fields.items().iter().any(is_failure))
}
