//! Volumes.

use natron_api::{Ignored, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, Value, bail, dict};
use natron_modules::{Ctx, Module, refuses_extras, state};

use crate::engine::{Engine, field, object, query, text};
use crate::forms::{self, text_pairs};

pub(crate) const MODULE: Module = Module {
    name: "docker_volume",
    doc: "Manage Docker's volumes.",
    functions: &[],
    states: &[state::<Absent>("absent"), state::<Present>("present")],
};

const ALL: &str = "/volumes";

#[derive(Clone, Params)]
pub(crate) struct Volume {
    /// The volume's name.
    pub name: String,
}

impl Volume {
    fn listed(engine: Engine<'_>) -> Result<Vec<Dict>> {
        natron_api::FromValue::from_value(&field(&engine.recall(ALL)?.unwrap_or_default(), "Volumes"))
    }

    fn find(&self, engine: Engine<'_>) -> Result<Option<Dict>> {
        Ok(Self::listed(engine)?.into_iter().find(|volume| text(volume, "Name") == self.name))
    }

    fn foresee(&self, engine: Engine<'_>, volume: Option<Dict>) -> Result<()> {
        let others = Self::listed(engine)?.into_iter().filter(|volume| text(volume, "Name") != self.name);
        engine.foresee(ALL, dict! { "Volumes" => others.chain(volume).collect::<Vec<_>>() })
    }
}

#[derive(Params)]
pub(crate) struct NewVolume {
    volume: Volume,
    /// The driver. By default `local`.
    driver: Option<String>,
    /// The driver's options. A volume that exists keeps its own.
    #[secret]
    driver_opts: Option<Value>,
}

/// Returns the `Volumes`.
#[function]
#[returns(Dict)]
pub(crate) fn volumes(
    ctx: &Ctx,
    /** Docker's filters, such as `{dangling: true}`. */
    filters: Option<Dict>,
) -> Result<Dict> {
    Engine::of(ctx).get(&query(ALL, dict! { "filters" => forms::filters(filters) })?)
}

/// Returns all that the engine says of a volume.
#[function]
#[returns(Dict)]
pub(crate) fn inspect_volume(ctx: &Ctx, volume: Volume) -> Result<Dict> {
    Engine::of(ctx).get(&object("volumes", &volume.name)?)
}

/// Makes a volume, and returns its details.
#[function]
#[returns(Dict)]
pub(crate) fn create_volume(ctx: &Ctx, new: NewVolume) -> Result<Value> {
    let options = new.driver_opts.as_ref().map(text_pairs).transpose()?;
    let body = dict! { "Name" => new.volume.name, "Driver" => new.driver, "DriverOpts" => options };
    let made = Engine::of(ctx).post("/volumes/create", Some(&body))?;
    // Those for a network share may hold its password.
    if let Some(options) = made.as_dict().and_then(|made| made.get_dict("Options")) {
        for (key, _) in
            options.items().into_iter().filter(|(key, value)| format!("{key}={value}").to_lowercase().contains("pass"))
        {
            options.insert(key, natron_data::secrets::MASK);
        }
    }
    Ok(made)
}

/// Removes a volume, with its data.
#[function]
pub(crate) fn remove_volume(ctx: &Ctx, volume: Volume) -> Result<bool> {
    Engine::of(ctx).waiting().delete(&object("volumes", &volume.name)?).map(|_| true)
}

/// Makes a volume.
#[derive(Params)]
struct Present {
    new: NewVolume,
    /// Replace one that has another driver. Its data is lost.
    #[default(false)]
    force: bool,
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (engine, volume) = (Engine::of(ctx), self.new.volume.clone());
        let (name, old) = (&volume.name, volume.find(engine)?.map(|found| text(&found, "Driver")));
        let comment = match (&old, &self.new.driver) {
            (None, _) => format!("The volume '{name}' will be created"),
            // The engine adds `:latest` to a plugin's name.
            (Some(old), Some(new)) if old.trim_end_matches(":latest") != new.trim_end_matches(":latest") => {
                if !self.force {
                    bail!(
                        "Driver for existing volume '{name}' ('{old}') does not match specified driver ('{new}') and force is False"
                    );
                }
                format!("The volume '{name}' will be replaced with a new one using the driver '{new}'")
            }
            _ => return Ok(Outcome::unchanged(format!("Volume '{name}' already exists.")).into()),
        };
        let foreseen = dict! { "Name" => name, "Driver" => self.new.driver.as_deref().unwrap_or("local") };
        let plan = Plan::new(comment, Dict::new(), move || {
            let (changes, name) = (Dict::new(), self.new.volume.name.clone());
            if old.is_some() {
                changes.insert("removed", remove_volume(ctx, self.new.volume.clone())?);
            }
            match create_volume(ctx, self.new) {
                Ok(made) => changes.insert("created", made),
                Err(problem) => {
                    return Ok(Outcome::failed(format!("Failed to create volume '{name}': {problem}"), changes));
                }
            }
            Ok(Outcome::changed("", changes))
        });
        Ok(plan.foreseen(move || volume.foresee(engine, Some(foreseen))).into())
    }
}

/// Removes a volume, with its data.
#[derive(Params)]
struct Absent {
    volume: Volume,
    /// A name means one volume, whatever its driver.
    _driver: Ignored,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (engine, volume) = (Engine::of(ctx), self.volume.clone());
        if volume.find(engine)?.is_none() {
            return Ok(Outcome::unchanged(format!("Volume '{}' already absent", volume.name)).into());
        }
        let plan = Plan::new(format!("The volume '{}' will be removed", volume.name), Dict::new(), move || {
            Ok(Outcome::changed("", dict! { "removed" => remove_volume(ctx, self.volume)? }))
        });
        Ok(plan.foreseen(move || volume.foresee(engine, None)).into())
    }
}
