//! `salt.parallel_runners`.

use natron_api::{FromValue, Ignored, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, bad_argument, dict};

use super::ask_own_master;
use crate::Ctx;

/// Calls several runners at once, and waits for them all.
#[derive(Params)]
pub(super) struct Runners {
    /// Only a label, as in Salt.
    _name: Ignored,
    /// A runner's name, or a dictionary of labels. Each label has a list with the runner's `name` and its `kwarg`.
    runners: Value,
}

impl Runners {
    /// Each label, with the request for its runner.
    fn calls(&self, ctx: &Ctx) -> Result<Vec<(String, Dict)>> {
        let entries = match &self.runners {
            Value::Str(_) => vec![(self.runners.clone(), Value::None)],
            Value::Dict(runners) => runners.items(),
            _ => return Err(bad_argument!("runners", "must be a string or a dictionary")),
        };
        let call = |(label, given): (Value, Value)| {
            let settings = dict! { "name" => label.clone() };
            for part in given.to_vec().unwrap_or_else(|| vec![given]).iter().filter(|part| !part.is_none()) {
                settings.update(&Dict::from_value(part)?);
            }
            let (name, kwarg) = (settings.remove("name"), settings.remove("kwarg"));
            if let Some(other) = settings.keys().first() {
                return Err(bad_argument!("runners", "has `{other}`, and takes only `name` and `kwarg`"));
            }
            let kwarg = kwarg.filter(Value::is_truthy).map(|kwarg| Dict::from_value(&kwarg)).transpose()?;
            Ok((label.to_string(), dict! { "fun" => name, "kwarg" => kwarg, "saltenv" => ctx.saltenv() }))
        };
        entries.into_iter().map(call).collect()
    }
}

impl State<Ctx> for Runners {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (labels, calls): (Vec<_>, Vec<_>) = self.calls(ctx)?.into_iter().unzip();
        let comment = format!("Runners {} would be executed.", labels.join(", "));
        let run = move || {
            let reports = Vec::<Dict>::from_value(&ask_own_master(ctx, "_runners", dict! { "calls" => calls })?)?;
            Ok(judge(&Vec::from_iter(labels.into_iter().zip(reports))))
        };
        Ok(Plan::new(comment, Dict::new(), run).reported_only().into())
    }
}

fn judge(reports: &[(String, Dict)]) -> Outcome {
    let has_failed = |report: &Dict| {
        !report.flag("success") || report.get_dict("return").is_some_and(|value| value.flag("exit_code"))
    };
    let failed = Vec::from_iter(reports.iter().filter(|(_, report)| has_failed(report)).map(|(label, _)| &**label));
    let states = |(label, report): &(String, Dict)| {
        let value = report.get_dict("return").filter(|value| value.get("outputter") == Some("highstate".into()))?;
        Some((label.clone(), changes_in(&value.get("data")?)))
    };
    // As in Salt, orchestrations give only what they changed. A failure keeps the whole, which says why.
    let changes = match reports.iter().map(states).collect::<Option<Vec<_>>>().filter(|_| failed.is_empty()) {
        Some(all) => all.into_iter().filter(|(_, changes)| changes.is_truthy()).collect(),
        None => dict! { "ret" => Dict::from_iter(reports.iter().map(|(label, report)| (label, report.get("return")))) },
    };
    match &failed[..] {
        [] => Outcome::changed("All runner functions executed successfully.", changes),
        [one] => Outcome::failed(format!("Runner {one} failed."), changes),
        several => Outcome::failed(format!("Runners {} failed.", several.join(", ")), changes),
    }
}

/// An orchestration's results, with each state reduced to its changes.
fn changes_in(results: &Value) -> Value {
    let Some(results) = results.as_dict() else { return Value::None };
    let Some(changes) = results.get("changes") else {
        let inner = results.items().into_iter().map(|(key, value)| (key, changes_in(&value)));
        return Dict::from_iter(inner.filter(|(_, changes)| changes.is_truthy())).into();
    };
    let of_minions = changes.as_dict().filter(|changes| changes.get("out") == Some("highstate".into()));
    of_minions.and_then(|changes| changes.get("ret")).unwrap_or(changes)
}
