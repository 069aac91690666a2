use natron_api::{Extras, Inspection, Outcome, Params, State};
use natron_data::{Dict, Result, Value, dict};
use natron_modules::{Ctx, plan_with};

use super::compare::{self, Receipt};
use super::endpoints::{Endpoints, fill_in_addresses};
use super::spec::Spec;
use super::{act, create, find, foresee, inspect, remove, status, stop, update_mine};
use crate::engine::{Engine, Patience, field, text};
use crate::image;

/// Keeps a container running with these settings. One whose settings or image differ is replaced.
#[derive(Params)]
pub(super) struct Running {
    /// The container's name.
    name: String,
    /// Its image, which is pulled if it is not here.
    image: String,
    /// Replace it on every run.
    #[default(false)]
    pub force: bool,
    /// What a `watch` does: `force` replaces it, and a signal such as `SIGHUP` is sent to it.
    #[default("force")]
    pub watch_action: String,
    /// With false, a container that exists and is stopped stays so.
    #[default(true)]
    start: bool,
    /// How many seconds the old container has to stop.
    shutdown_timeout: Option<i64>,
    /// All of its networks: names, or dictionaries that give each its `aliases`, `links`, `ipv4_address` and the like.
    networks: Option<Endpoints>,
    patience: Patience,
    spec: Spec,
}

/// What was found of a container that exists.
struct Findings {
    container: Dict,
    /// The differences that are predicted in `Config` and `HostConfig`.
    settings: Dict,
    networks: Dict,
    has_new_image: bool,
}

fn sentences(comments: &[String]) -> String {
    comments.join(". ") + if comments.len() > 1 { "." } else { "" }
}

impl Running {
    /// Without `networks`, others may connect it to more, as long as it is on its first.
    fn wanted_networks(&self, request: &Dict, container: &Dict) -> Endpoints {
        let (first, current) = (Endpoints::first(request), Endpoints::of(container));
        let is_on_first = first.0.keys().iter().all(|name| current.0.contains(name) || name.to_str().len() >= 12);
        self.networks.clone().unwrap_or(if is_on_first { current } else { first })
    }

    fn examine(&self, engine: Engine<'_>, request: &Dict, container: Dict, image: Option<&Dict>) -> Result<Findings> {
        let same_image = image.filter(|image| image.get("Id") == container.get("Image"));
        let mut settings = Dict::new();
        if let Some(image) = same_image {
            settings =
                compare::differences(request, &container, &compare::predict(engine, request, image, &container)?);
            if !settings.is_empty() && Receipt::of(engine, request, &container)?.is_kept() {
                settings = Dict::new();
            }
        }
        let networks = self.wanted_networks(request, &container).differences(&container);
        Ok(Findings { container, settings, networks, has_new_image: same_image.is_none() })
    }

    /// Makes the container, on its networks, and gives it with how those differed at first. If it cannot, nothing is left.
    fn make(&self, engine: Engine<'_>, name: Option<&str>, request: &Dict) -> Result<(Dict, Dict)> {
        let made = inspect(engine, &text(&create(engine, name, &self.spec, request, self.networks.as_ref())?, "Id"))?;
        let Some(networks) = &self.networks else { return Ok((made, Dict::new())) };
        networks.enforce(engine, &made).inspect_err(|_| drop(remove(engine, &made, true, true)))?;
        let differences = networks.differences(&made);
        Ok((made, differences))
    }

    /// Replaces a container if it must be, and otherwise only mends its networks. It gives whether it was replaced.
    fn renew(&self, engine: Engine<'_>, request: &Dict, found: &Findings, report: &mut Report) -> Result<bool> {
        let (name, old) = (&self.name, &found.container);
        let is_forced = self.force || found.has_new_image;
        if is_forced || !found.settings.is_empty() {
            // The new one is made first, so that a request which the engine refuses leaves the old one running.
            let (new, _) = self.make(engine, None, request)?;
            let settings = if is_forced { Dict::new() } else { compare::differences(request, old, &new) };
            let discard = || remove(engine, &new, true, true);
            if is_forced || !settings.is_empty() {
                let removed = stop(engine, old, self.shutdown_timeout).and_then(|()| remove(engine, old, false, false));
                report.section("container_id").insert("removed", removed.inspect_err(|_| drop(discard()))?);
                report.note_settings(&settings, &found.networks);
                act(engine, &text(&new, "Id"), "rename", dict! { "name" => name })?;
                report.section("container_id").insert("added", field(&new, "Id"));
                report.comments.push(format!("Replaced container '{name}'"));
                return Ok(true);
            }
            discard()?;
        }
        report.comments.push(format!("Container '{name}' is already configured as specified"));
        report.comments.extend(self.wanted_networks(request, old).enforce(engine, old)?);
        report.note_settings(&Dict::new(), &found.networks);
        Ok(false)
    }

    fn apply(&self, engine: Engine<'_>, request: &Dict, found: Option<&Findings>, report: &mut Report) -> Result<()> {
        let name = &self.name;
        if let Some(pulled) = image::pull_if_missing(engine, &self.image, self.spec.platform.as_deref())? {
            report.changes.insert("image", pulled);
        }
        let pulled_image = image::find(engine, &self.image)?;
        let found = found
            .map(|found| self.examine(engine, request, found.container.clone(), pulled_image.as_ref()))
            .transpose()?;
        self.networks.as_ref().map_or(Ok(()), |networks| networks.require(engine))?;
        let old_status = found.as_ref().map(|found| status(&found.container));
        let starts = match &found {
            Some(found) => (self.renew(engine, request, found, report)? || old_status == Some("stopped")) && self.start,
            None => {
                let (made, networks) = self.make(engine, Some(name), request)?;
                report.note_settings(&Dict::new(), &networks);
                report.section("container_id").insert("added", field(&made, "Id"));
                report.comments.push(format!("Created container '{name}'"));
                true
            }
        };
        if starts {
            act(engine, name, "start", Dict::new())
                .map_err(|problem| problem.context(format!("Failed to start container '{name}'")))?;
        }
        // One that removes itself may be gone already.
        let now = find(engine, name)?;
        let new_status = now.as_ref().map(status);
        if let Some(now) = &now {
            Receipt::of(engine, request, now)?.keep();
            fill_in_addresses(&crate::engine::table(&report.changes, "container.Networks"), now);
        }
        if old_status != new_status {
            report.changes.insert("state", dict! { "old" => old_status, "new" => new_status });
            let moved = |old| format!("State changed from '{old}' to '{}'", Value::from(new_status));
            report.comments.extend(old_status.map(moved));
        }
        if let Some(found) = found.filter(|found| found.has_new_image) {
            let new = pulled_image.and_then(|image| image.get("Id"));
            report.changes.insert("image", dict! { "old" => field(&found.container, "Image"), "new" => new });
            report.comments.push("Container has a new image".to_owned());
        }
        update_mine(engine)?;
        if self.start && new_status != Some("running") {
            natron_data::bail!("Container is not running");
        }
        Ok(())
    }

    pub fn signal(self, ctx: &Ctx) -> Inspection<'_> {
        let (signal, engine) = (self.watch_action.clone(), Engine::with(ctx, self.patience));
        let apply = move |state: &Self| {
            let signal = &state.watch_action;
            act(engine, &state.name, "kill", dict! { "signal" => signal })?;
            Ok(Outcome::changed(format!("Sent signal {signal} to container"), dict! { "signal" => signal }))
        };
        plan_with(self, format!("Signal {signal} would be sent to container"), Dict::new(), apply, |_| Ok(()))
    }
}

#[derive(Default)]
struct Report {
    changes: Dict,
    comments: Vec<String>,
}

impl Report {
    fn section(&self, key: &str) -> Dict {
        let section = self.changes.get_dict(key).unwrap_or_default();
        self.changes.insert(key, &section);
        section
    }

    fn note_settings(&self, settings: &Dict, networks: &Dict) {
        if !settings.is_empty() {
            self.section("container").update(settings);
        }
        if !networks.is_empty() {
            self.section("container").insert("Networks", networks);
        }
    }
}

impl State<Ctx> for Running {
    fn extras(_: &Dict) -> Extras {
        Extras::Unknown
    }

    fn vet(&self) -> Result<()> {
        self.spec.body(&self.image).map(drop)
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.spec.warn_of_unknown(ctx);
        let (engine, name) = (Engine::with(ctx, self.patience), &self.name);
        let (request, image) = (self.spec.request(engine, &self.image)?, image::find(engine, &self.image)?);
        let found =
            find(engine, name)?.map(|found| self.examine(engine, &request, found, image.as_ref())).transpose()?;
        let mut due = Report::default();
        match &found {
            Some(found) if !self.force && !found.has_new_image => {
                due.note_settings(&found.settings, &found.networks);
                let status = status(&found.container);
                let starts = self.start && status == "stopped";
                if due.changes.is_empty() && !starts {
                    let comment = format!("Container '{name}' is already configured as specified");
                    return Ok(match self.start && status == "paused" {
                        true => Outcome::failed(format!("{comment}. Container is not running."), Dict::new()).into(),
                        false => Outcome::unchanged(comment).into(),
                    });
                }
                let verdict =
                    if found.settings.is_empty() { "is already configured as specified" } else { "would be replaced" };
                due.comments.push(format!("Container '{name}' {verdict}"));
                due.comments
                    .extend((!found.networks.is_empty()).then(|| "Network configuration would be updated".to_owned()));
                due.comments.extend(starts.then(|| "Container would be started".to_owned()));
            }
            _ => {
                let old = found.as_ref().and_then(|found| found.container.get("Image"));
                let new = image.as_ref().map_or(false.into(), |image| field(image, "Id"));
                match self.force {
                    true => due.changes.insert("forced_update", true),
                    false => due.changes.insert("image", dict! { "old" => old, "new" => new }),
                }
                due.comments.push(format!(
                    "Container '{name}' would be {}",
                    if found.is_some() { "replaced" } else { "created" }
                ));
            }
        }
        let current = found.as_ref().map(|found| found.container.clone());
        let apply = move |state: &Self| {
            let mut report = Report::default();
            let failure = state.apply(engine, &request, found.as_ref(), &mut report).err();
            if let Some(problem) = failure.as_ref().filter(|_| report.changes.is_empty() && report.comments.is_empty())
            {
                return Err(problem.clone());
            }
            report.comments.extend(failure.as_ref().map(|problem| problem.message().to_owned()));
            Ok(Outcome {
                result: Some(failure.is_none()),
                ..Outcome::changed(sentences(&report.comments), report.changes)
            })
        };
        Ok(plan_with(self, sentences(&due.comments), due.changes, apply, move |state| {
            state.networks.as_ref().map_or(Ok(()), |networks| networks.require(engine))?;
            foresee(engine, &state.name, current.as_ref(), state.start || current.is_none())
        }))
    }
}
