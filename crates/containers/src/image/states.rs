use natron_api::{Args, Ignored, Inspection, Named, Outcome, Params, Plan, State, Unsupported, bind_state};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_modules::{Ctx, plan_with, refuses_extras};

use super::functions::{self, Recipe};
use super::{find, registry, spellings, without_errors};
use crate::engine::{Engine, Patience, field, strings};
use crate::forms::pairs;

/// Pulls, builds or loads an image that is not here.
#[derive(Params)]
pub(super) struct Present {
    /// The image's name.
    name: String,
    /// Its tag, unless the name has that. `build` and `load` need it.
    tag: Option<String>,
    /// Build it from this directory.
    build: Option<String>,
    /// Load it from this file of `docker save`.
    #[source]
    load: Option<String>,
    /// Do so on every run. It is a change only if that gives another image.
    #[default(false)]
    force: bool,
    /// For `build`, the Dockerfile within the directory.
    dockerfile: Option<String>,
    /// For `build`, more arguments of `docker.build`: `cache`, `rm` and `buildargs`.
    #[secret]
    kwargs: Option<Value>,
    /// The engine's own `insecure-registries` decides that.
    _insecure_registry: Ignored,
    patience: Patience,
    /// Natron does not build an image from states.
    _sls: Unsupported,
}

impl Present {
    fn full_name(&self) -> String {
        self.tag.as_ref().map_or_else(|| self.name.clone(), |tag| format!("{}:{tag}", self.name))
    }

    fn verbs(&self) -> [&'static str; 2] {
        match (&self.build, &self.load) {
            (Some(_), _) => ["built", "building"],
            (_, Some(_)) => ["loaded", "loading"],
            _ => ["pulled", "pulling"],
        }
    }

    fn obtain(&self, engine: Engine<'_>) -> Result<Dict> {
        match (&self.build, &self.load) {
            (Some(directory), _) => {
                let args = Args { positional: Vec::new(), named: pairs(&self.kwargs.clone().into(), '=')? };
                let recipe: Recipe = args.with("dockerfile", self.dockerfile.clone()).bind()?;
                recipe.build(engine, directory, Some(&self.full_name()))
            }
            (_, Some(file)) => {
                functions::load(engine.ctx, file.clone(), Some(self.name.clone()), self.tag.clone().unwrap_or_default())
            }
            _ => without_errors(registry::pull(engine, &self.full_name(), None, false)?),
        }
    }
}

impl State<Ctx> for Present {
    fn vet(&self) -> Result<()> {
        match (&self.build, &self.load, &self.tag) {
            (Some(_), Some(_), _) => Err(error!("Only one of 'build', 'load', or 'sls' is permitted.").blaming("load")),
            (Some(_), _, None) | (_, Some(_), None) => {
                bail!("The 'tag' argument is required if any one of 'build', 'load', or 'sls' is used.")
            }
            _ => Ok(()),
        }
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.vet()?;
        let (engine, name, [done, doing]) = (Engine::with(ctx, self.patience), self.full_name(), self.verbs());
        let old = find(engine, &name)?.map(|image| field(&image, "Id"));
        if old.is_some() && !self.force {
            return Ok(Outcome::unchanged(format!("Image {name} already present")).into());
        }
        let (comment, is_new) = (format!("Image {name} will be {done}"), old.is_none());
        let apply = move |state: &Self| {
            let report =
                state.obtain(engine).map_err(|problem| problem.context(format!("Encountered error {doing} {name}")))?;
            Ok(match find(engine, &name)?.map(|image| field(&image, "Id")) {
                None => bail!("Image '{name}' is not present although it was {done}"),
                new if new == old => {
                    Outcome::unchanged(format!("Image '{name}' was {done}, but there were no changes"))
                }
                _ => Outcome::changed(format!("Image '{name}' was {done}"), report),
            })
        };
        Ok(plan_with(self, comment, Dict::new(), apply, move |state| {
            let paths = spellings(&state.full_name())?;
            paths.iter().filter(|_| is_new).try_for_each(|path| engine.foresee(path, dict! { "Id" => false }))
        }))
    }
}

/// Removes images. One with other names only loses this one.
#[derive(Params)]
pub(super) struct Absent {
    /// The image, unless `images` is given.
    name: String,
    /// Several images.
    images: Option<Vec<String>>,
    /// Remove one that a stopped container uses too.
    #[default(false)]
    force: bool,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (engine, names) = (Engine::of(ctx), self.images.unwrap_or_else(|| vec![self.name]));
        let mut due = Vec::new();
        for name in &names {
            let Some(image) = find(engine, name)? else { continue };
            let latest = strings(&field(&image, "RepoTags")).into_iter().find(|tag| *tag == format!("{name}:latest"));
            due.extend(Some(latest.unwrap_or_else(|| name.clone())).filter(|name| !due.contains(name)));
        }
        let [will, was] = match (&due[..], &names[..]) {
            ([], [only]) => return Ok(Outcome::unchanged(format!("Image {only} is not present")).into()),
            ([], _) => return Ok(Outcome::unchanged("All specified images are not present").into()),
            ([only], _) => ["will be", "was"].map(|verb| format!("Image {only} {verb} removed")),
            _ => ["will be", "were"].map(|verb| format!("The following images {verb} removed: {}", due.join(", "))),
        };
        let paths = due.iter().map(|name| spellings(name)).collect::<Result<Vec<_>>>()?.concat();
        let plan = Plan::new(will, Dict::new(), move || {
            let report = functions::remove(engine, &due, self.force, true)?;
            let Some(errors) = report.get("Errors") else { return Ok(Outcome::changed(was, report)) };
            let changes = if report.flag("Tags") || report.flag("Layers") { report } else { Dict::new() };
            Ok(Outcome::failed(format!("Not all images were removed: {}", strings(&errors).join("; ")), changes))
        });
        Ok(plan.foreseen(move || paths.iter().try_for_each(|path| engine.foresee(path, Value::None))).into())
    }
}

/// Pulls, builds or loads an image again, when a watched state has changed.
#[derive(Params)]
pub(super) struct OnWatch {
    /// The watching state's function.
    sfun: String,
    all: Named,
}

impl State<Ctx> for OnWatch {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        match &*self.sfun {
            "present" => Present { force: true, ..bind_state(&self.all.0)? }.inspect(ctx),
            _ => bind_state::<Absent>(&self.all.0)?.inspect(ctx),
        }
    }
}
