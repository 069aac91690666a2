//! Containers.

pub(crate) mod commands;
mod compare;
pub(crate) mod endpoints;
pub(crate) mod functions;
mod running;
mod spec;
mod states;

use natron_api::{Args, FromValue};
use natron_data::{Dict, Kind, Result, Value, dict};
use natron_modules::{Module, state};

use self::endpoints::Endpoints;
use self::spec::Spec;
use crate::engine::{Engine, field, object, option, query, text};

pub(crate) const MODULE: Module = Module {
    name: "docker_container",
    doc: "Manage Docker's containers.",
    functions: &[],
    states: &[
        state::<states::Absent>("absent"),
        state::<states::OnWatch>("mod_watch"),
        state::<states::Run>("run"),
        state::<running::Running>("running"),
        state::<states::Stopped>("stopped"),
    ],
};

fn details_path(name: &str) -> Result<String> {
    Ok(object("containers", name)? + "/json")
}

pub(crate) fn inspect(engine: Engine<'_>, name: &str) -> Result<Dict> {
    engine.get(&details_path(name)?)
}

/// The container of this name or id. A short name such as `db` is not taken for the start of another's id.
pub(crate) fn find(engine: Engine<'_>, name: &str) -> Result<Option<Dict>> {
    let is_it =
        |found: &Dict| text(found, "Name").trim_start_matches('/') == name.trim_start_matches('/') || name.len() >= 12;
    Ok(engine.find(&details_path(name)?)?.filter(is_it))
}

/// `running`, `paused` or `stopped`.
pub(crate) fn status(container: &Dict) -> &'static str {
    match ["State.Paused", "State.Running"].map(|flag| field(container, flag).is_truthy()) {
        [true, _] => "paused",
        [_, true] => "running",
        _ => "stopped",
    }
}

/// Tells a preview that a container would run, or be stopped.
fn foresee(engine: Engine<'_>, name: &str, current: Option<&Dict>, runs: bool) -> Result<()> {
    let container = current.map_or_else(|| dict! { "Name" => name }, Dict::shallow_copy);
    container.insert("State", dict! { "Running" => runs });
    engine.ctx.host().doubt(&format!("the container {name}"));
    engine.foresee(&details_path(name)?, container)
}

/// Asks for an action such as `start`.
fn act(engine: Engine<'_>, name: &str, action: &str, fields: Dict) -> Result<Value> {
    // Stopping takes as long as the container is allowed to.
    let engine = if matches!(action, "stop" | "restart" | "wait") { engine.waiting() } else { engine };
    engine.post(&query(&format!("{}/{action}", object("containers", name)?), fields)?, None)
}

/// Tells the mine of a change, if the site asks for that.
fn update_mine(engine: Engine<'_>) -> Result<()> {
    if engine.ctx.opts().flag("docker.update_mine") || option(engine.ctx, "docker.update_mine")?.is_some() {
        let args =
            ["verbose", "all", "host"].into_iter().fold(Args::of(["docker.ps"]), |args, flag| args.with(flag, true));
        engine.ctx.call("mine.send", args)?;
    }
    Ok(())
}

/// Makes a container, and gives the engine's answer. It is on its first network only.
fn create(
    engine: Engine<'_>,
    name: Option<&str>,
    spec: &Spec,
    request: &Dict,
    networks: Option<&Endpoints>,
) -> Result<Dict> {
    let (body, mode) = (request.shallow_copy(), text(request, "HostConfig.NetworkMode"));
    if let Some(own) = networks.and_then(|networks| networks.0.get(&*mode)) {
        body.insert("NetworkingConfig", dict! { "EndpointsConfig" => Dict::from_iter([(mode, own)]) });
    }
    let path = query("/containers/create", dict! { "name" => name, "platform" => spec.platform.clone() })?;
    Dict::from_value(&engine.post(&path, Some(&body))?)
}

fn stop(engine: Engine<'_>, container: &Dict, timeout: Option<i64>) -> Result<()> {
    let id = text(container, "Id");
    if status(container) == "paused" {
        act(engine, &id, "unpause", Dict::new())?;
    }
    act(engine, &id, "stop", dict! { "t" => timeout }).map(drop)
}

/// Removes a container, and gives its id in a list.
fn remove(engine: Engine<'_>, container: &Dict, force: bool, volumes: bool) -> Result<Vec<String>> {
    let id = text(container, "Id");
    let removal = engine.delete(&query(&object("containers", &id)?, dict! { "force" => force, "v" => volumes })?);
    // One that removes itself may have begun to, or be gone.
    if removal.is_err() && field(container, "HostConfig.AutoRemove").is_truthy() {
        match act(Engine::of(engine.ctx), &id, "wait", dict! { "condition" => "removed" }) {
            Err(problem) if problem.kind() != Kind::Missing => return Err(problem),
            _ => return Ok(vec![id]),
        }
    }
    removal.map(|_| vec![id])
}
