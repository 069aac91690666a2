//! The `beacon` states, and what `beacon: True` does on a file, a package or a service.

use natron_api::{Args, Extra, Extras, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, dict};

use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "beacon",
    doc: "Keep beacons on the minion. As in Salt, only a change to a beacon's options is reported as a change.",
    functions: &[],
    states: &[
        state::<Absent>("absent"),
        state::<Disabled>("disabled"),
        state::<Enabled>("enabled"),
        state::<Present>("present"),
    ],
};

fn call(ctx: &Ctx, function: &str, args: Args) -> Result<Dict> {
    Ok(ctx.call(&format!("beacons.{function}"), args)?.as_dict().cloned().unwrap_or_default())
}

fn current(ctx: &Ctx, name: &str) -> Result<Option<Value>> {
    Ok(call(ctx, "list", Args::default().with("return_yaml", false))?.get(name))
}

/// A function of `beacons` to call, with its arguments after the name, or none; and the comment once that is done.
struct Step {
    name: String,
    call: Option<(&'static str, Option<Value>)>,
    comment: String,
    save: bool,
}

impl Step {
    fn run(&self, ctx: &Ctx, test: bool) -> Result<Outcome> {
        let mut outcome = Outcome::unchanged(&*self.comment).with("name", &self.name);
        if let Some((function, data)) = &self.call {
            let args = Args::of([Value::from(&self.name)].into_iter().chain(data.clone()));
            let answer = call(ctx, function, args.with("test", test))?;
            let said = answer.get("comment").unwrap_or_default().to_string();
            if !answer.flag("result") {
                return Ok(Outcome::failed(said, Dict::new()).with("name", &self.name));
            }
            outcome.changes = answer.get_dict("changes").unwrap_or_default();
            if test {
                outcome.comment = said;
                outcome.result = outcome.changes.is_empty().then_some(true);
            }
        }
        if self.save {
            call(ctx, "save", Args::default().with("test", test))?;
            outcome.comment += &format!("\nBeacon {} {}saved", self.name, if test { "would be " } else { "" });
        }
        Ok(outcome)
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let prediction = self.run(ctx, true)?;
        if prediction.result == Some(false) || (self.call.is_none() && !self.save) {
            return Ok(prediction.into());
        }
        let mut draft = Plan::new("", Dict::new(), move || self.run(ctx, false));
        draft.prediction = prediction;
        Ok(draft.reported_only().into())
    }
}

/// Keeps a beacon running with these options.
#[derive(Params)]
struct Present {
    /// The beacon's name, which is also its kind unless it has a `beacon_module`.
    name: String,
    /// Keep the minion's beacons when it restarts, in `minion.d/beacons.conf`.
    #[default(false)]
    save: bool,
    /// The beacon's options.
    kwargs: Extra,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, save, kwargs } = self;
        let options = kwargs.0.items().into_iter().filter(|(key, _)| !natron_api::keywords::is_reserved(&key.to_str()));
        let data = Value::from(Vec::from_iter(options.map(|(key, value)| dict! { key => value })));
        let (call, comment) = match current(ctx, &name)? {
            Some(old) if old == data => (None, format!("Job {name} in correct state")),
            Some(_) => (Some(("modify", Some(data))), format!("Modifying {name} in beacons")),
            None => (Some(("add", Some(data))), format!("Adding {name} to beacons")),
        };
        Step { name, call, comment, save }.inspect(ctx)
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

/// Keeps a beacon off the minion.
#[derive(Params)]
struct Absent {
    /// The beacon's name.
    name: String,
    /// Keep the minion's beacons when it restarts, in `minion.d/beacons.conf`.
    #[default(false)]
    save: bool,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, save } = self;
        let (call, comment) = match current(ctx, &name)? {
            Some(_) => (Some(("delete", None)), format!("Removed {name} from beacons")),
            None => (None, format!("{name} not configured in beacons")),
        };
        Step { name, call, comment, save }.inspect(ctx)
    }
}

/// Lets a beacon run.
#[derive(Params)]
struct Enabled {
    /// The beacon's name.
    name: String,
}

impl State<Ctx> for Enabled {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name } = self;
        let (call, comment) = match current(ctx, &name)? {
            Some(_) => (Some(("enable_beacon", None)), format!("Enabled {name} from beacons")),
            None => (None, format!("{name} not a configured beacon")),
        };
        Step { name, call, comment, save: false }.inspect(ctx)
    }
}

/// Keeps a beacon from running.
#[derive(Params)]
struct Disabled {
    /// The beacon's name.
    name: String,
}

impl State<Ctx> for Disabled {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name } = self;
        let (call, comment) = match current(ctx, &name)? {
            Some(_) => (Some(("disable_beacon", None)), format!("Disabled beacon {name}.")),
            None => (None, format!("Job {name} is not configured.")),
        };
        Step { name, call, comment, save: false }.inspect(ctx)
    }
}

/// Adds a beacon on what a state with `beacon: True` manages, at the end of the run. `beacon_data` gives its options.
#[derive(Params)]
pub(crate) struct OnState {
    /// The state's name.
    name: String,
    /// The state's other arguments.
    _kwargs: Extra,
}

impl State<Ctx> for OnState {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let low = ctx.current_state().map(|state| state.low.clone()).unwrap_or_default();
        let text = |key: &str| low.get(key).unwrap_or_default().to_string();
        let given = low.get_dict("beacon_data").unwrap_or_default();
        let or_given = |usual: Dict| -> Dict {
            usual.items().into_iter().map(|(key, value)| (key.clone(), given.get(&key).unwrap_or(value))).collect()
        };
        let (name, function) = (self.name, format!("{}.{}", text("state"), text("sfun")));
        let (module, options) = match &*function {
            _ if !low.flag("beacon") => return Ok(Outcome::unchanged("Not adding beacon.").into()),
            "file.managed" | "file.directory" => {
                let watch = dict! { "mask" => vec!["create", "delete", "modify"] };
                if function == "file.directory" {
                    watch.update(&dict! { "auto_add" => true, "recurse" => true, "exclude" => Vec::<Value>::new() });
                }
                let options = dict! { "files" => dict! { &name => or_given(watch) } };
                options.update(&or_given(dict! { "interval" => 60, "coalesce" => false }));
                ("inotify", options)
            }
            "pkg.installed" | "pkg.removed" => {
                ("pkg", dict! { "pkgs" => low.get("pkgs").unwrap_or_else(|| vec![&*name].into()) })
            }
            "service.running" | "service.dead" => {
                let usual = dict! { "onchangeonly" => true, "delay" => 0, "emitatstartup" => false, "uncleanshutdown" => Value::None };
                ("service", dict! { "services" => dict! { &name => or_given(usual) } })
            }
            _ => {
                let comment = format!("{function} does not work with the beacon state function");
                return Ok(Outcome::failed(comment, Dict::new()).into());
            }
        };
        options.update(&or_given(dict! { "interval" => 60 }));
        options.insert("beacon_module", module);
        Present { name: format!("beacon_{module}_{name}"), save: false, kwargs: Extra(options) }.inspect(ctx)
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}
