//! Events for the master's bus, and for the minion's own.

use natron_api::{Extra, Extras, Ignored, Inspection, Outcome, Params, Plan, State, Unsupported, function};
use natron_data::{Dict, Result, Value, dict};

use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "event",
    doc: "Send events to the master or to the minion itself, for their reactors and listeners.",
    functions: &[FIRE, FIRE_MASTER, SEND],
    states: &[
        state::<Sent>("fire_master"),
        state::<Sent>("mod_watch"),
        state::<Sent>("send"),
        state::<Waiting>("wait"),
    ],
};

/// Fires an event on the minion's own bus. It gives `False` if `salt-minion` is not running.
#[function]
fn fire(
    ctx: &Ctx,
    /// The event's data.
    data: Dict,
    /// The event's tag, such as `app/deployed`.
    tag: String,
) -> Result<bool> {
    ctx.minion().map_or(Ok(false), |minion| minion.fire(&tag, &data))
}

/// Sends an event with any data. Without a master it gives `False`.
#[function]
fn fire_master(
    ctx: &Ctx,
    /// The event's data.
    data: Value,
    /// The event's tag, such as `app/deployed`.
    tag: String,
    _preload: Unsupported,
) -> Result<bool> {
    let Some(master) = ctx.master() else { return Ok(false) };
    let reply = master.request("_minion_event", dict! { "tag" => tag, "data" => data, "pretag" => Value::None })?;
    Ok(reply.as_bool() != Some(false) && reply != "")
}

/// What to add to an event's data. Each is `True` for all of it, or a list of names.
#[derive(Params)]
struct Additions {
    _preload: Unsupported,
    /// Add environment variables: `True` for all, or a list of names.
    with_env: Option<Value>,
    /// Add grains: `True` for all, or a list of names.
    with_grains: Option<Value>,
    /// Add pillar: `True` for all, or a list of keys.
    with_pillar: Option<Value>,
    /// Add `saltenv` and `pillarenv`.
    #[default(false)]
    with_env_opts: bool,
}

/// Sends an event. Other named arguments join its data. Without a master it goes to the minion's own bus, and
/// succeeds even if nothing listens.
#[function]
fn send(
    ctx: &Ctx,
    /// The event's tag, such as `app/deployed`.
    tag: String,
    /// The event's data.
    data: Option<Value>,
    additions: Additions,
    /// More fields for the event's data.
    kwargs: Extra,
) -> Result<bool> {
    let all = Dict::new();
    let environment = || crate::environ::items(ctx);
    let sources: [(_, _, &dyn Fn() -> Result<Dict>); 3] = [
        ("environ", additions.with_env, &environment),
        ("grains", additions.with_grains, &|| Ok(ctx.grains())),
        ("pillar", additions.with_pillar, &|| Ok(ctx.pillar())),
    ];
    for (key, wanted, read) in sources {
        let Some(names) = wanted.filter(Value::is_truthy).map(|wanted| wanted.to_vec()) else { continue };
        let is_wanted = |(name, _): &(Value, Value)| names.as_ref().is_none_or(|names| names.contains(name));
        all.insert(key, read()?.items().into_iter().filter(is_wanted).collect::<Dict>());
    }
    if additions.with_env_opts {
        all.update(&dict! { "saltenv" => ctx.opts().get("saltenv"), "pillarenv" => ctx.opts().get("pillarenv") });
    }
    all.update(&kwargs.0);
    if let Some(Value::Dict(data)) = &data {
        all.update(data);
    }
    match ctx.master() {
        Some(_) => fire_master(ctx, all.into(), tag, Unsupported),
        None => fire(ctx, all, tag).map(|_| true),
    }
}

/// Sends an event each time that it runs.
#[derive(Params)]
struct Sent {
    /// The tag.
    name: String,
    /// The event's data.
    data: Option<Value>,
    additions: Additions,
    /// Report the event as a change.
    #[default(true)]
    show_changed: bool,
    /// Salt passes it to a reaction, and does not read it.
    _sfun: Ignored,
    /// More fields for the event's data.
    kwargs: Extra,
}

impl State<Ctx> for Sent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let changes = if self.show_changed {
            dict! { "tag" => &self.name, "data" => self.data.clone() }
        } else {
            Dict::new()
        };
        let plan = Plan::new("Event would have been fired", changes.clone(), move || {
            Ok(match send(ctx, self.name, self.data, self.additions, self.kwargs)? {
                true => Outcome::changed("Event fired", changes),
                false => Outcome::failed("The master refused the event; its log says why", Dict::new()),
            })
        });
        Ok(plan.reported_only().into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

/// Sends an event only when a state that it watches has changed. It takes the arguments of `event.send`.
#[derive(Params)]
struct Waiting {
    _event: Sent,
}

impl State<Ctx> for Waiting {
    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        Ok(Outcome::unchanged("").into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}
