//! The states that run on the master itself.

use natron_api::{Extra, Extras, FromValue, Inspection, Outcome, Params, Plan, State, events};
use natron_data::{Dict, Result, Value, bad_argument, dict};

use super::ask_own_master;
use crate::Ctx;

#[derive(Params)]
struct Call {
    /// The function. Any other argument of the state is passed to it.
    name: String,
    /// The function's positional arguments.
    arg: Vec<Value>,
    /// The function's named arguments.
    kwarg: Option<Dict>,
    /// More named arguments for the function.
    kwargs: Extra,
}

impl Call {
    fn plan<'a>(self, ctx: &'a Ctx, family: &'static str, command: &'static str) -> Inspection<'a> {
        let comment = format!("{family} function '{}' would be executed.", self.name);
        let call = move || {
            let named = self.kwarg.unwrap_or_default().shallow_copy();
            named.update(&self.kwargs.0);
            let fields = dict! { "fun" => &self.name, "arg" => self.arg, "kwarg" => named, "saltenv" => ctx.saltenv() };
            let report = Dict::from_value(&ask_own_master(ctx, command, fields)?)?;
            let value = report.get("return").unwrap_or_default();
            let is_good = report.flag("success") && !value.as_dict().is_some_and(|fields| fields.contains("Error"));
            let comment = format!("{family} function '{}' {}.", self.name, if is_good { "executed" } else { "failed" });
            let outcome = Outcome { result: Some(is_good), ..Outcome::changed(comment, dict! { "return" => value }) };
            Ok(outcome.with("__jid__", report.get("jid")))
        };
        Plan::new(comment, Dict::new(), call).reported_only().into()
    }
}

/// Calls a runner.
#[derive(Params)]
pub(super) struct Runner {
    call: Call,
}

impl State<Ctx> for Runner {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        Ok(self.call.plan(ctx, "Runner", "_runner"))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Unknown
    }
}

/// Calls a wheel function, such as `key.accept`.
#[derive(Params)]
pub(super) struct Wheel {
    call: Call,
}

impl State<Ctx> for Wheel {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        Ok(self.call.plan(ctx, "Wheel", "_wheel"))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Unknown
    }
}

/// Waits until events have named each of some ids. It hears only what is fired after it starts.
#[derive(Params)]
pub(super) struct WaitForEvent {
    /// A glob for the events' tags.
    name: String,
    /// The IDs to wait for.
    id_list: Value,
    /// The field of an event that holds the id.
    #[default("id")]
    event_id: String,
    /// In seconds.
    #[default(300)]
    timeout: f64,
    /// `master`, or `minion` for a minion's own bus.
    #[default("master")]
    node: String,
}

impl State<Ctx> for WaitForEvent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let minion = match (self.node.as_str(), ctx.minion()) {
            ("master", _) => None,
            ("minion", Some(minion)) => Some(minion),
            _ => return Err(bad_argument!("node", "must be `master`, or on a minion `minion`")),
        };
        let comment = format!("Orchestration would wait for event '{}'", self.name);
        let wait = move || {
            let mut ids = Vec::<Value>::from_value(&self.id_list)?;
            let seen = if let Some(minion) = minion {
                let mut listener = minion.listen("minion", None)?;
                events::await_ids(&mut *listener, &self.name, &self.event_id, ids.clone(), self.timeout)?
            } else {
                let fields = dict! { "tag" => self.name, "ids" => ids.clone(), "event_id" => self.event_id, "timeout" => self.timeout };
                ask_own_master(ctx, "_await_events", fields)?.to_vec().unwrap_or_default()
            };
            ids.retain(|id| !seen.contains(id));
            let changes = if seen.is_empty() {
                Dict::new()
            } else {
                dict! { "minions_seen" => seen }
            };
            Ok(match ids.is_empty() {
                true => Outcome::changed("All events seen.", changes),
                false => {
                    Outcome::failed(format!("Timeout value reached. No event named {}.", Value::from(ids)), changes)
                }
            })
        };
        Ok(Plan::new(comment, Dict::new(), wait).reported_only().into())
    }

    refuses_extras!();
}
