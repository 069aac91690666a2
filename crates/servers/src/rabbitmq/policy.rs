//! Policies.

use natron_api::{FromValue, Inspection, Params, State, function};
use natron_data::{Dict, LineMap, Result, Value, dict, json};
use natron_modules::{Ctx, refuses_extras};

use super::broker::{Broker, Caller, answer, compact_json, key, old_and_new, plan};
use crate::catalog::{given, settled, text};

/// A dictionary, or one in JSON.
pub struct Definition(Value);

impl FromValue for Definition {
    const KIND: &'static str = "dictionary";

    fn from_value(value: &Value) -> Result<Self> {
        let value = value.as_str().map_or_else(|| Ok(value.clone()), |text| json::load(text, &LineMap::NONE))?;
        Dict::from_value(&value).map(|_| Self(value))
    }
}

#[derive(Params)]
pub struct Policy {
    /// The policy.
    name: String,
    /// A regular expression for the names of the queues and exchanges that it applies to.
    pattern: String,
    /// Its settings, as a dictionary or in JSON.
    definition: Definition,
    /// Of the policies that match a name, the one with the highest applies.
    #[default(0)]
    priority: i64,
    /// `queues`, `exchanges` or `all`. A new policy applies to all, and an old one keeps what it has.
    apply_to: Option<String>,
}

impl Policy {
    fn set(&self, broker: &Broker<'_>, vhost: &str) -> Result<String> {
        let old = broker.section("policies")?.get(&key(&[vhost, &self.name])).map(|old| text(&old, "apply-to"));
        let (priority, apply_to) = (self.priority.to_string(), given(&self.apply_to).or(given(&old)).unwrap_or("all"));
        let words = ["set_policy", "-p", vhost, "--priority", &priority, "--apply-to", apply_to];
        broker.run(&words, &[&self.name, &self.pattern, &compact_json(&self.definition.0)?])
    }
}

fn clear(broker: &Broker<'_>, vhost: &str, name: &str) -> Result<String> {
    broker.run(&["clear_policy", "-p", vhost], &[name])
}

/// A policy as Salt shows it, which is all strings.
fn shown(record: &Dict) -> Result<Dict> {
    Ok(dict! {
        "pattern" => text(record, "pattern"),
        "apply_to" => text(record, "apply-to"),
        "definition" => compact_json(&record.get("definition").into())?,
        "priority" => text(record, "priority"),
    })
}

/// Returns a virtual host's policies by name, under its own name.
#[function]
#[returns(Dict)]
pub fn list_policies(
    ctx: &Ctx,
    /// The virtual host.
    #[default("/")]
    vhost: String,
    caller: Caller,
) -> Result<Dict> {
    let records = caller.broker(ctx).records_with("policies", "vhost", &vhost)?;
    let policies = records.iter().map(|record| Ok((text(record, "name"), shown(record)?))).collect::<Result<Dict>>()?;
    Ok((!policies.is_empty()).then_some((vhost, policies)).into_iter().collect())
}

/// Whether a policy exists.
#[function]
pub fn policy_exists(
    ctx: &Ctx,
    /// The virtual host.
    vhost: String,
    /// The policy.
    name: String,
    caller: Caller,
) -> Result<bool> {
    Ok(caller.broker(ctx).section("policies")?.has(&key(&[&vhost, &name])))
}

/// Adds or replaces a policy.
#[function("vhost name pattern definition priority runas apply_to")]
#[returns(Dict)]
pub fn set_policy(
    ctx: &Ctx,
    /// The virtual host.
    vhost: String,
    policy: Policy,
    caller: Caller,
) -> Result<Dict> {
    Ok(answer("Set", policy.set(&caller.broker(ctx), &vhost)?))
}

/// Deletes a policy.
#[function]
#[returns(Dict)]
pub fn delete_policy(
    ctx: &Ctx,
    /// The virtual host.
    vhost: String,
    /// The policy.
    name: String,
    caller: Caller,
) -> Result<Dict> {
    Ok(answer("Deleted", clear(&caller.broker(ctx), &vhost, &name)?))
}

/// Makes sure that a policy is as given.
#[derive(Params)]
pub struct Present {
    policy: Policy,
    /// The virtual host.
    #[default("/")]
    vhost: String,
    caller: Caller,
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (policy, vhost, broker) = (self.policy, self.vhost, self.caller.broker(ctx));
        let (name, policies) = (&policy.name, broker.section("policies")?);
        let old = policies.get(&key(&[&vhost, name]));
        let record = old.as_ref().map(Dict::shallow_copy).unwrap_or_default();
        let wanted = [
            ("Pattern", "pattern", Value::from(&policy.pattern)),
            ("Definition", "definition", policy.definition.0.clone()),
            ("Applyto", "apply-to", given(&policy.apply_to).into()),
            ("Priority", "priority", policy.priority.into()),
        ];
        let mut updates = Vec::new();
        for (word, field, value) in wanted {
            if !value.is_none() && record.get(field).as_ref() != Some(&value) {
                updates.push(word);
                record.insert(field, value);
            }
        }
        let (verb, changes) = match old {
            None => ("created", old_and_new(Dict::new(), name)),
            Some(_) if updates.is_empty() => return settled(format!("Policy {vhost} {name} is already present")),
            Some(old) => ("updated", old_and_new(shown(&old)?, updates)),
        };
        let foresee = policies.would_hold(&key(&[&vhost, name]), Some(record));
        plan(
            format!("Policy {vhost} {name} is set to be {verb}"),
            changes,
            move || policy.set(&broker, &vhost),
            foresee,
        )
    }
}

/// Deletes a policy.
#[derive(Params)]
pub struct Absent {
    /// The policy.
    name: String,
    /// The virtual host.
    #[default("/")]
    vhost: String,
    caller: Caller,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, vhost, broker) = (self.name, self.vhost, self.caller.broker(ctx));
        let (key, policies) = (key(&[&vhost, &name]), broker.section("policies")?);
        if !policies.has(&key) {
            return settled(format!("Policy '{vhost} {name}' is not present."));
        }
        let (would, changes) = (format!("Policy '{vhost} {name}' will be removed."), old_and_new(&name, ""));
        plan(
            would,
            changes,
            move || clear(&broker, &vhost, &name).map(|_| "Deleted".into()),
            policies.would_hold(&key, None),
        )
    }
}
