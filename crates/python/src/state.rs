//! State functions in Python. Unlike ours, each reads `__opts__["test"]` and decides for itself what to do.

use natron_api::{Outcome, keywords};
use natron_data::{Dict, Result, Value, bail, dict, list};

use crate::{Kind, Python};

impl Python<'_> {
    /// Runs a state function with all of a state's arguments.
    pub fn run_state(&self, name: &str, args: &Dict) -> Result<Outcome> {
        let (job, host) = (self.site.job(), self.site.host());
        let state = job.current_state();
        // A function with `**kwargs` is not given the engine's keywords, as in Salt.
        let offered: Dict = args.items().into_iter().filter(|(key, _)| !keywords::is_reserved(&key.to_str())).collect();
        if let Some(state) = state.as_ref().filter(|_| name.ends_with(".mod_watch")) {
            offered.insert("sfun", args.get("sfun"));
            offered.insert("__reqs__", dict! { "watch" => state.triggers.clone() });
        }
        let umask = args.get("umask").and_then(|mask| u32::from_str_radix(&mask.to_str(), 8).ok());
        let (test, was_test) = (host.is_preview() || state.is_some_and(|state| state.is_dry), job.opts().get("test"));
        job.opts().insert("test", test);
        let request = list![name, args.clone(), offered, job.saltenv(), test, umask];
        let returned = self.ask_for(Kind::States, name, "state", request);
        job.opts().insert("test", was_test);
        let outcome = outcome(returned.map_err(|problem| problem.context("An exception occurred in this state"))?)?;
        if outcome.result.is_none() {
            host.doubt(&format!("the state `{name}`"));
        }
        Ok(outcome)
    }
}

fn outcome(returned: Value) -> Result<Outcome> {
    let Value::Dict(fields) = returned else {
        bail!("Malformed state return. Data must be a dictionary type, not {}.", returned.describe());
    };
    let missing =
        Vec::from_iter(["name", "result", "changes", "comment"].into_iter().filter(|key| !fields.contains(*key)));
    if !missing.is_empty() {
        bail!("The following keys were not present in the state return: {}.", missing.join(", "));
    }
    let take = |key: &str| fields.remove(key).unwrap_or_default();
    let lines =
        |value: Value| Vec::from_iter(value.to_vec().unwrap_or_else(|| vec![value]).iter().map(Value::to_string));
    let Value::Dict(changes) = take("changes") else { bail!("'Changes' should be a dictionary.") };
    Ok(Outcome {
        result: Some(take("result")).filter(|result| !result.is_none()).map(|result| result.is_truthy()),
        comment: lines(take("comment")).join("\n"),
        changes,
        warnings: fields.remove("warnings").map(lines).unwrap_or_default(),
        still_reacts: take("force_mod_watch").is_truthy(),
        extra: Some(fields),
    })
}
