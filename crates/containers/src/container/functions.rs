use std::time::Instant;

use natron_api::{Args, Params, Unsupported, function};
use natron_data::{Dict, Result, Value, bail, dict, glob};
use natron_host::ApiRequest;
use natron_modules::Ctx;

use super::endpoints::{Endpoints, connect};
use super::spec::Spec;
use super::{act, find, inspect, remove, status, update_mine};
use crate::engine::{Engine, Patience, field, object, query, strings, table, text};
use crate::forms::{self, by_id, seconds_since};
use crate::image;

#[derive(Params)]
pub(crate) struct Container {
    /// The container's name or id.
    pub name: String,
}

impl Container {
    fn details(&self, ctx: &Ctx) -> Result<Dict> {
        inspect(Engine::of(ctx), &self.name)
    }

    fn path(&self, rest: &str) -> Result<String> {
        Ok(format!("{}/{rest}", object("containers", &self.name)?))
    }

    /// Does an action that is to leave it in the status `wanted`, unless it is so already or is `barred`.
    fn change(&self, ctx: &Ctx, action: &str, fields: Dict, wanted: &'static str, barred: &str) -> Result<Dict> {
        let (engine, name, old) = (Engine::of(ctx), &self.name, status(&self.details(ctx)?));
        let refusal = match old {
            _ if old == barred => format!("Container '{name}' is {old}, cannot {action}"),
            _ if old == wanted && action != "restart" => format!("Container '{name}' already {old}"),
            _ => {
                act(engine, name, action, fields)?;
                update_mine(engine)?;
                let new = find(engine, name)?.as_ref().map(status);
                return Ok(Transition { old, new }.report(new == Some(wanted)));
            }
        };
        let report = Transition { old, new: Some(old) }.report(false);
        report.insert("comment", refusal);
        Ok(report)
    }
}

pub(super) struct Transition {
    pub old: &'static str,
    pub new: Option<&'static str>,
}

impl Transition {
    pub fn report(self, result: bool) -> Dict {
        dict! { "result" => result, "state" => dict! { "old" => self.old, "new" => self.new } }
    }
}

/// Returns all that the engine says of a container.
#[function]
#[returns(Dict)]
pub(crate) fn inspect_container(ctx: &Ctx, container: Container) -> Result<Dict> {
    container.details(ctx)
}

/// Returns whether there is such a container.
#[function]
pub(crate) fn exists(ctx: &Ctx, container: Container) -> Result<bool> {
    Ok(find(Engine::of(ctx), &container.name)?.is_some())
}

/// Returns `running`, `paused` or `stopped`.
#[function]
pub(crate) fn state(ctx: &Ctx, container: Container) -> Result<&'static str> {
    Ok(status(&container.details(ctx)?))
}

/// Returns the id of a container's first process.
#[function]
pub(crate) fn pid(ctx: &Ctx, container: Container) -> Result<Value> {
    Ok(field(&container.details(ctx)?, "State.Pid"))
}

#[derive(Params)]
pub(crate) struct Reach {
    /// Take in those that are not running.
    #[default(false)]
    all: bool,
}

/// Returns the containers, by their ids.
#[function("filters")]
#[returns(Dict)]
pub(crate) fn ps(
    ctx: &Ctx,
    /// Docker's filters, such as `{label: web}`.
    filters: Option<Dict>,
    reach: Reach,
    /// Add each one's details, as `Info`.
    #[default(false)]
    verbose: bool,
    /// Add this machine's interfaces, under `host`.
    #[default(false)]
    host: bool,
) -> Result<Dict> {
    let engine = Engine::of(ctx);
    let found = by_id(
        engine.get(&query("/containers/json", dict! { "all" => reach.all, "filters" => forms::filters(filters) })?)?,
    );
    for id in strings(&found.keys().into()).iter().filter(|_| verbose) {
        table(&found, id).insert("Info", find(engine, id)?);
    }
    if host {
        found.insert("host", dict! { "interfaces" => ctx.call("network.interfaces", Args::default())? });
    }
    Ok(found)
}

/// Returns the containers' names.
#[function]
#[returns(List)]
pub(crate) fn list_containers(ctx: &Ctx, reach: Reach) -> Result<Vec<String>> {
    let all: Vec<Dict> = Engine::of(ctx).get(&query("/containers/json", dict! { "all" => reach.all })?)?;
    let names = all.iter().flat_map(|container| strings(&field(container, "Names")));
    let mut names: Vec<_> = names.map(|name| name.trim_start_matches('/').to_owned()).collect();
    names.sort();
    Ok(names)
}

/// Returns where a container's ports are published. For a pattern of names, it gives that for each.
#[function]
#[returns(Dict)]
pub(crate) fn port(
    ctx: &Ctx,
    container: Container,
    /// Only this port, such as `80` or `53/udp`.
    private_port: Option<String>,
) -> Result<Dict> {
    let pattern =
        private_port.map_or("*".to_owned(), |port| if port.contains('/') { port.to_lowercase() } else { port + "/*" });
    let ports = |name: &str| {
        let all = table(&inspect(Engine::of(ctx), name)?, "NetworkSettings.Ports").items();
        Ok(all.into_iter().filter(|(port, _)| glob::matches(&pattern, &port.to_str())).collect::<Dict>())
    };
    if !glob::is_pattern(&container.name) {
        return ports(&container.name);
    }
    let names = list_containers(ctx, Reach { all: true })?;
    names.iter().filter(|name| glob::matches(&container.name, name)).map(|name| Ok((name, ports(name)?))).collect()
}

/// Returns a container's processes.
#[function]
#[returns(List)]
pub(crate) fn top(ctx: &Ctx, container: Container) -> Result<Vec<Dict>> {
    let listing: Dict = Engine::of(ctx).get(&container.path("top")?)?;
    let row = |row: &Value| strings(&field(&listing, "Titles")).into_iter().zip(strings(row)).collect();
    Ok(field(&listing, "Processes").to_vec().unwrap_or_default().iter().map(row).collect())
}

/// Returns the paths that a container has `Changed`, `Added` and `Deleted`.
#[function]
#[returns(Dict)]
pub(crate) fn diff(ctx: &Ctx, container: Container) -> Result<Dict> {
    let changes: Vec<Dict> = Engine::of(ctx).get(&container.path("changes")?)?;
    let of_kind = |(code, kind): (usize, &'static str)| {
        let paths =
            changes.iter().filter(|change| field(change, "Kind") == Value::from(code)).map(|it| text(it, "Path"));
        Some((kind, paths.collect::<Vec<_>>())).filter(|(_, paths)| !paths.is_empty())
    };
    Ok(["Changed", "Added", "Deleted"].into_iter().enumerate().filter_map(of_kind).collect())
}

/// A container's output. Without a terminal, it comes in frames that each begin with their stream and length.
fn output(engine: Engine<'_>, container: &Dict, fields: Dict) -> Result<String> {
    let path = query(&(object("containers", &text(container, "Id"))? + "/logs"), fields)?;
    let body = engine.bytes(ApiRequest { method: "GET", path: &path, ..ApiRequest::default() })?;
    let (mut plain, mut rest) = (Vec::new(), &body[..]);
    while let Some(([0..=2, 0, 0, 0, length @ ..], after)) = rest.split_first_chunk::<8>()
        && !field(container, "Config.Tty").is_truthy()
    {
        let frame;
        (frame, rest) = after.split_at((u32::from_be_bytes(*length) as usize).min(after.len()));
        plain.extend(frame);
    }
    plain.extend(rest);
    Ok(String::from_utf8_lossy(&plain).into_owned())
}

/// Returns a container's output.
#[function]
pub(crate) fn logs(
    ctx: &Ctx,
    container: Container,
    /// Take in its standard output.
    #[default(true)]
    stdout: bool,
    /// Take in its standard error.
    #[default(true)]
    stderr: bool,
    /// Begin each line with its time.
    #[default(false)]
    timestamps: bool,
    /// Only this many lines from the end.
    tail: Option<String>,
    /// Only from this time, in seconds since 1970.
    since: Option<i64>,
    /// Only up to this time.
    until: Option<i64>,
    /// Wait until it stops.
    #[default(false)]
    follow: bool,
) -> Result<String> {
    let fields = dict! {
        "stdout" => stdout, "stderr" => stderr, "timestamps" => timestamps, "tail" => tail, "since" => since, "until" => until,
        "follow" => follow,
    };
    output(if follow { Engine::of(ctx).waiting() } else { Engine::of(ctx) }, &container.details(ctx)?, fields)
}

/// Makes a container, and pulls its image if need be.
#[function("image name start")]
#[returns(Dict)]
pub(crate) fn create(
    ctx: &Ctx,
    /// The image.
    image: String,
    /// The container's name. By default, the engine picks one.
    name: Option<String>,
    /// Start it too.
    #[default(false)]
    start: bool,
    /// Networks to join as well as its first.
    networks: Option<Endpoints>,
    patience: Patience,
    spec: Spec,
) -> Result<Dict> {
    spec.warn_of_unknown(ctx);
    let (engine, began) = (Engine::with(ctx, patience), Instant::now());
    let (answer, _) = make(engine, name.as_deref(), &spec, &spec.request(engine, &image)?, networks.as_ref())?;
    answer.insert("Time_Elapsed", seconds_since(began));
    if start {
        act(engine, &text(&answer, "Id"), "start", Dict::new())?;
        answer.insert("Started", true);
    }
    update_mine(engine).map(|()| answer)
}

/// Gives the engine's answer, with the container's `Name`, and its details.
fn make(
    engine: Engine<'_>,
    name: Option<&str>,
    spec: &Spec,
    request: &Dict,
    networks: Option<&Endpoints>,
) -> Result<(Dict, Dict)> {
    image::pull_if_missing(engine, &text(request, "Image"), spec.platform.as_deref())?;
    let answer = super::create(engine, name, spec, request, networks)?;
    let (id, made) = (text(&answer, "Id"), inspect(engine, &text(&answer, "Id"))?);
    answer.insert("Name", text(&made, "Name").trim_start_matches('/'));
    for (network, config) in networks.map(|networks| networks.0.items()).unwrap_or_default() {
        if let Some(config) = config.as_dict().filter(|_| !Endpoints::of(&made).0.contains(&network)) {
            connect(engine, &id, &network.to_str(), config).inspect_err(|_| drop(remove(engine, &made, true, true)))?;
        }
    }
    Ok((answer, made))
}

/// One run of a container.
#[derive(Params)]
pub(crate) struct Job {
    /// The image, which is pulled if it is not here.
    image: String,
    /// Do not wait for it to end.
    #[default(false)]
    pub bg: bool,
    /// Remove a stopped container of the same name first.
    #[default(false)]
    replace: bool,
    /// With `replace`, remove a running one too.
    #[default(false)]
    force: bool,
    /// Networks to join as well as its first.
    networks: Option<Endpoints>,
    /// It is for `docker_container.running`.
    _watch_action: Unsupported,
    patience: Patience,
    spec: Spec,
}

impl Job {
    pub(super) fn vet(&self) -> Result<()> {
        self.spec.body(&self.image).map(drop)
    }

    pub(super) fn run(&self, ctx: &Ctx, name: Option<&str>) -> Result<Dict> {
        self.spec.warn_of_unknown(ctx);
        let (engine, began) = (Engine::with(ctx, self.patience), Instant::now());
        let request = self.spec.request(engine, &self.image)?;
        // The engine would remove it before its output and status could be read.
        let removes = !self.bg && table(&request, "HostConfig").remove("AutoRemove").is_some_and(|it| it.is_truthy());
        image::pull_if_missing(engine, &self.image, self.spec.platform.as_deref())?;
        let replaced = match name.map(|name| find(engine, name)).transpose()?.flatten().zip(name) {
            Some((old, name)) if status(&old) != "stopped" && !(self.replace && self.force) => bail!(
                "Container '{name}' exists and is running. Run with replace=True and force=True to force removal of the \
                 existing container."
            ),
            Some((_, name)) if !self.replace => {
                bail!("Container '{name}' exists. Run with replace=True to remove the existing container")
            }
            old => old.map(|(old, _)| remove(engine, &old, self.force, false)).transpose()?,
        };
        let (report, made) = make(engine, name, &self.spec, &request, self.networks.as_ref())?;
        report.update(&replaced.map(|ids| ("Replaces", ids)).into_iter().collect());
        let id = text(&made, "Id");
        let ran = act(engine, &id, "start", Dict::new()).and_then(|_| {
            if !self.bg {
                let ending = act(engine, &id, "wait", Dict::new())?;
                // Some drivers of logs cannot read them back.
                report.insert(
                    "Logs",
                    output(engine, &made, dict! { "stdout" => true, "stderr" => true }).unwrap_or_default(),
                );
                report.insert("ExitCode", ending.as_dict().and_then(|ending| ending.get("StatusCode")));
            }
            Ok(())
        });
        report.insert("Time_Elapsed", seconds_since(began));
        if removes {
            remove(engine, &made, true, false)?;
        }
        ran.and_then(|()| update_mine(engine)).map(|()| report)
    }
}

/// Runs a container to its end, and returns its `Logs` and `ExitCode`.
#[function("image name")]
#[returns(Dict)]
pub(crate) fn run_container(
    ctx: &Ctx,
    /** By default, the engine picks one. */
    name: Option<String>,
    job: Job,
) -> Result<Dict> {
    job.run(ctx, name.as_deref())
}

/// Starts a container.
#[function]
#[returns(Dict)]
pub(crate) fn start(ctx: &Ctx, container: Container) -> Result<Dict> {
    container.change(ctx, "start", Dict::new(), "running", "paused")
}

/// Stops a container.
#[function]
#[returns(Dict)]
pub(crate) fn stop(
    ctx: &Ctx,
    container: Container,
    /// How many seconds it has before it is killed. By default its own setting, or 10.
    timeout: Option<i64>,
    /// Stop it even if it is paused.
    #[default(false)]
    unpause: bool,
) -> Result<Dict> {
    container.change(ctx, "stop", dict! { "t" => timeout }, "stopped", if unpause { "" } else { "paused" })
}

/// Stops a container and starts it again.
#[function]
#[returns(Dict)]
pub(crate) fn restart(
    ctx: &Ctx,
    container: Container,
    /// How many seconds it has to stop.
    #[default(10)]
    timeout: i64,
) -> Result<Dict> {
    let report = container.change(ctx, "restart", dict! { "t" => timeout }, "running", "")?;
    report.update(&report.flag("result").then_some(("restarted", true)).into_iter().collect());
    Ok(report)
}

/// Kills a container's processes.
#[function]
#[returns(Dict)]
pub(crate) fn kill(ctx: &Ctx, container: Container) -> Result<Dict> {
    container.change(ctx, "kill", Dict::new(), "stopped", "")
}

/// Freezes a container's processes.
#[function]
#[returns(Dict)]
pub(crate) fn pause(ctx: &Ctx, container: Container) -> Result<Dict> {
    container.change(ctx, "pause", Dict::new(), "paused", "stopped")
}

/// Lets a paused container go on.
#[function]
#[returns(Dict)]
pub(crate) fn unpause(ctx: &Ctx, container: Container) -> Result<Dict> {
    container.change(ctx, "unpause", Dict::new(), "running", "stopped")
}

/// Sends a signal to a container.
#[function]
pub(crate) fn signal(
    ctx: &Ctx,
    container: Container,
    /** Such as `SIGHUP`. */
    signal: String,
) -> Result<bool> {
    act(Engine::of(ctx), &container.name, "kill", dict! { "signal" => signal }).map(|_| true)
}

/// Waits until a container stops.
#[function]
#[returns(Dict)]
pub(crate) fn wait(
    ctx: &Ctx,
    container: Container,
    /// Count one that is stopped or absent already as a success.
    #[default(false)]
    ignore_already_stopped: bool,
    /// Count a status other than 0 as a failure.
    #[default(false)]
    fail_on_exit_status: bool,
) -> Result<Dict> {
    let (engine, name) = (Engine::of(ctx), &container.name);
    let Some(old) = find(engine, name)?.as_ref().map(status) else {
        return Ok(dict! { "result" => ignore_already_stopped, "comment" => format!("Container '{name}' absent") });
    };
    let ending = act(engine, name, "wait", Dict::new())?;
    let has_failed = fail_on_exit_status && ending.as_dict().is_some_and(|ending| ending.flag("StatusCode"));
    let new = find(engine, name)?.as_ref().map(status);
    let report = Transition { old, new }.report(!has_failed && (old != "stopped" || ignore_already_stopped));
    report.insert("exit_status", ending);
    if old == "stopped" {
        report.insert("comment", format!("Container '{name}' already stopped"));
    }
    Ok(report)
}

/// Removes a container, and returns its id in a list.
#[function]
#[returns(List)]
pub(crate) fn rm(
    ctx: &Ctx,
    container: Container,
    /// Kill it if it is running.
    #[default(false)]
    force: bool,
    /// Remove its anonymous volumes too.
    #[default(false)]
    volumes: bool,
    /// Stop it first if it is running.
    #[default(false)]
    stop: bool,
    /// How many seconds it has for that.
    timeout: Option<i64>,
) -> Result<Vec<String>> {
    let (engine, found) = (Engine::of(ctx), container.details(ctx)?);
    if status(&found) != "stopped" && !force {
        if !stop {
            bail!("Container '{}' is running, use force=True to forcibly remove this container", container.name);
        }
        super::stop(engine, &found, timeout)?;
    }
    let removed = remove(engine, &found, force, volumes)?;
    update_mine(engine).map(|()| removed)
}

/// Gives a container another name.
#[function]
pub(crate) fn rename(
    ctx: &Ctx,
    container: Container,
    /** The new name. */
    new_name: String,
) -> Result<bool> {
    act(Engine::of(ctx), &container.name, "rename", dict! { "name" => new_name }).map(|_| true)
}
