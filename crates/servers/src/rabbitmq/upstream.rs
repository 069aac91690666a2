//! The brokers that the default virtual host federates with.

use natron_api::{Inspection, Outcome, Params, State, function};
use natron_data::{Dict, Result, Value, dict, error, list};
use natron_modules::{Ctx, refuses_extras};

use super::broker::{Broker, Caller, compact_json, key, old_and_new};
use crate::catalog::{plan, settled, text};

const COMPONENT: &str = "federation-upstream";

fn key_of(name: &str) -> String {
    key(&["/", COMPONENT, name])
}

#[derive(Params)]
pub struct Upstream {
    /// The upstream.
    name: String,
    /// Its AMQP address, or a list of them.
    #[secret]
    uri: Value,
    /// How many messages may be on their way at once.
    prefetch_count: Option<Value>,
    /// The seconds to wait before connecting again.
    reconnect_delay: Option<Value>,
    /// `on-confirm`, `on-publish` or `no-ack`.
    ack_mode: Option<Value>,
    /// Keep the user ID of each message.
    trust_user_id: Option<Value>,
    /// The upstream's exchange, if it has another name there.
    exchange: Option<Value>,
    /// How many links a message may cross.
    max_hops: Option<Value>,
    /// The milliseconds for which the upstream keeps its queue once the link is down.
    expires: Option<Value>,
    /// The milliseconds for which that queue keeps a message.
    message_ttl: Option<Value>,
    /// That queue's `x-ha-policy`.
    ha_policy: Option<Value>,
    /// The upstream's queue, if it has another name there.
    queue: Option<Value>,
}

/// An address without its password.
fn masked(address: &str) -> String {
    let hide = || {
        let (scheme, rest) = address.split_once("://")?;
        let (account, place) = rest.rsplit_once('@')?;
        Some(format!("{scheme}://{}:<redacted>@{place}", account.split_once(':')?.0))
    };
    hide().unwrap_or_else(|| address.to_owned())
}

fn shown(settings: &Dict) -> Dict {
    let hide = |value: &Value| value.as_str().map_or_else(|| value.clone(), |text| masked(text).into());
    settings.map_values(|value| value.as_list().map_or_else(|| hide(value), |several| several.map_values(hide).into()))
}

impl Upstream {
    fn settings(&self) -> Dict {
        let optional = [
            ("prefetch-count", &self.prefetch_count),
            ("reconnect-delay", &self.reconnect_delay),
            ("ack-mode", &self.ack_mode),
            ("trust-user-id", &self.trust_user_id),
            ("exchange", &self.exchange),
            ("max-hops", &self.max_hops),
            ("expires", &self.expires),
            ("message-ttl", &self.message_ttl),
            ("ha-policy", &self.ha_policy),
            ("queue", &self.queue),
        ];
        let given = optional
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_ref().filter(|value| value.is_truthy())?)));
        [("uri", &self.uri)].into_iter().chain(given).collect()
    }

    /// `set_parameter` would put the address's password in the process list.
    fn set(&self, broker: &Broker<'_>) -> Result<()> {
        let parameter =
            dict! { "vhost" => "/", "component" => COMPONENT, "name" => &self.name, "value" => self.settings() };
        let definitions = compact_json(&dict! { "parameters" => list![parameter] }.into())?;
        broker.run_with_input(&["import_definitions"], &[], &definitions).map(drop).map_err(|problem| {
            let addresses = self.uri.to_vec().unwrap_or_else(|| vec![self.uri.clone()]);
            let hide =
                |message: String, address: &Value| message.replace(&*address.to_str(), &masked(&address.to_str()));
            error!("{}", addresses.iter().fold(problem.message().to_owned(), hide)).with_kind(problem.kind())
        })
    }
}

fn clear(broker: &Broker<'_>, name: &str) -> Result<()> {
    broker.run(&["clear_parameter"], &[COMPONENT, name]).map(drop)
}

/// Returns each upstream's settings, in JSON.
#[function]
#[returns(Dict)]
pub fn list_upstreams(ctx: &Ctx, caller: Caller) -> Result<Dict> {
    let records = caller.broker(ctx).records_with("parameters", "component", COMPONENT)?;
    let own = records.iter().filter(|record| text(record, "vhost") == "/");
    own.map(|record| Ok((text(record, "name"), compact_json(&record.get("value").into())?))).collect()
}

/// Whether an upstream exists.
#[function]
pub fn upstream_exists(
    ctx: &Ctx,
    /// The upstream.
    name: String,
    caller: Caller,
) -> Result<bool> {
    Ok(caller.broker(ctx).section("parameters")?.has(&key_of(&name)))
}

/// Adds or replaces an upstream.
#[function]
pub fn set_upstream(ctx: &Ctx, upstream: Upstream, caller: Caller) -> Result<bool> {
    upstream.set(&caller.broker(ctx)).map(|()| true)
}

/// Deletes an upstream.
#[function]
pub fn delete_upstream(
    ctx: &Ctx,
    /// The upstream.
    name: String,
    caller: Caller,
) -> Result<bool> {
    clear(&caller.broker(ctx), &name).map(|()| true)
}

/// Makes sure that an upstream has exactly these settings.
#[derive(Params)]
pub struct Present {
    upstream: Upstream,
    caller: Caller,
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (upstream, broker) = (self.upstream, self.caller.broker(ctx));
        let (name, new, parameters) = (&upstream.name, upstream.settings(), broker.section("parameters")?);
        let only_in = |one: &Dict, other: &Dict| {
            shown(&one.items().into_iter().filter(|(name, value)| other.get(name).as_ref() != Some(value)).collect())
        };
        let (verb, changes) = match parameters.get(&key_of(name)).and_then(|record| record.get_dict("value")) {
            None => ("created", old_and_new(Value::None, shown(&new))),
            Some(old) => {
                let sides = [("old", only_in(&old, &new)), ("new", only_in(&new, &old))];
                ("updated", sides.into_iter().filter(|(_, side)| !side.is_empty()).collect())
            }
        };
        if changes.is_empty() {
            return settled(format!("Upstream \"{name}\" already present as specified."));
        }
        let done = Outcome::changed(format!("Upstream \"{name}\" {verb}."), changes);
        let foresee = parameters.would_hold(&key_of(name), Some(dict! { "value" => new }));
        plan(format!("Upstream \"{name}\" would have been {verb}."), done, move || upstream.set(&broker), foresee)
    }
}

/// Deletes an upstream.
#[derive(Params)]
pub struct Absent {
    /// The upstream.
    name: String,
    caller: Caller,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, broker) = (self.name, self.caller.broker(ctx));
        let parameters = broker.section("parameters")?;
        if !parameters.has(&key_of(&name)) {
            return settled(format!("The upstream \"{name}\" is already absent."));
        }
        let done = Outcome::changed(format!("Upstream \"{name}\" has been deleted."), old_and_new(&name, Value::None));
        let foresee = parameters.would_hold(&key_of(&name), None);
        plan(format!("Upstream \"{name}\" would have been deleted."), done, move || clear(&broker, &name), foresee)
    }
}
