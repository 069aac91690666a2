//! The engine as a whole, and logins to registries.

use natron_api::{Args, Extra, Rest, function};
use natron_data::{Dict, Kind, Result, Value, dict, error};
use natron_host::Command;
use natron_modules::{Ctx, set_status};

use crate::engine::{Engine, object, query, strings, text};
use crate::forms::{self, with_size_texts};

/// Returns the engine's versions.
#[function]
#[returns(Dict)]
pub(crate) fn version(ctx: &Ctx) -> Result<Dict> {
    let found: Dict = Engine::of(ctx).get("/version")?;
    for key in ["Version", "ApiVersion"] {
        let version = text(&found, key);
        let dotted = version.split(|symbol: char| !symbol.is_ascii_digit() && symbol != '.').next().unwrap_or_default();
        found.insert(
            format!("{key}Info"),
            Value::tuple(dotted.split('.').filter_map(|part| part.parse::<i64>().ok()).map(Value::from)),
        );
    }
    Ok(found)
}

/// Returns the engine's settings and counts.
#[function]
#[returns(Dict)]
pub(crate) fn info(ctx: &Ctx) -> Result<Dict> {
    Engine::of(ctx).get("/info")
}

/// Returns all that the engine says of the container, image, volume or network of this name.
#[function]
#[returns(Dict)]
pub(crate) fn inspect(
    ctx: &Ctx,
    /** Its name or id. */
    name: String,
) -> Result<Dict> {
    for (kind, end) in [("containers", "/json"), ("images", "/json"), ("volumes", ""), ("networks", "")] {
        if let Ok(path) = object(kind, &name)
            && let Some(found) = Engine::of(ctx).find::<Dict>(&(path + end))?
        {
            return Ok(with_size_texts(found));
        }
    }
    Err(error!("Error 404: No such image/container/volume/network: {name}").with_kind(Kind::Missing))
}

/// Removes what is not in use. If no kind is named, it does as for `system`.
#[function]
#[returns(Dict)]
pub(crate) fn prune(
    ctx: &Ctx,
    /// Stopped containers.
    #[default(false)]
    containers: bool,
    /// Networks with no container.
    #[default(false)]
    networks: bool,
    /// Images with no tag.
    #[default(false)]
    images: bool,
    /// The cache of builds.
    #[default(false)]
    build: bool,
    /// Volumes with no container, and their data.
    #[default(false)]
    volumes: bool,
    /// All of those but volumes.
    system: Option<bool>,
    /// Docker's filters, such as `until` and `label`.
    filters: Extra,
) -> Result<Dict> {
    let all = system.unwrap_or(!(containers || networks || images || build || volumes));
    let kinds = [
        ("containers", all || containers),
        ("images", all || images),
        ("networks", all || networks),
        ("build", all || build),
        ("volumes", volumes),
    ];
    let fields = dict! { "filters" => forms::filters(Some(filters.0)) };
    let prune = |kind: &'static str| {
        Ok((kind, Engine::of(ctx).waiting().post(&query(&format!("/{kind}/prune"), fields.clone())?, None)?))
    };
    kinds.into_iter().filter(|(_, is_chosen)| *is_chosen).map(|(kind, _)| prune(kind)).collect()
}

/// Runs the `docker` program for each registry that is named, or else for each that is configured.
fn for_registries(ctx: &Ctx, named: Rest, command: impl Fn(Command, &Dict) -> Result<Command>) -> Result<Dict> {
    let known = Dict::new();
    let more = ctx.call("config.option", Args::of(["*-docker-registries"]).with("wildcard", true))?;
    let own = ctx.call("config.get", Args::of(["docker-registries"]))?;
    [vec![own], more.as_dict().map(Dict::values).unwrap_or_default()]
        .concat()
        .iter()
        .filter_map(Value::as_dict)
        .for_each(|it| known.update(it));
    let (results, mut errors) = (Dict::new(), Vec::new());
    for name in strings(&if named.0.is_empty() { known.keys() } else { named.0 }.into()) {
        let done =
            known.get_dict(&name).ok_or_else(|| error!("No match found for registry '{name}'")).and_then(|settings| {
                let command = command(Engine::of(ctx).program()?, &settings)?.arg("--");
                let output =
                    ctx.host().run(&command.args(Some(&name).filter(|name| !name.eq_ignore_ascii_case("hub"))))?;
                results.insert(&name, output.success());
                output.check()
            });
        errors.extend(done.err().map(|problem| problem.message().to_owned()));
    }
    let retcode = i32::from(!errors.is_empty());
    set_status(ctx, retcode);
    Ok(dict! { "retcode" => retcode, "Errors" => errors, "Results" => results })
}

/// Logs in to registries, with the `username` and `password` under `docker-registries` in pillar or the configuration.
#[function]
#[returns(Dict)]
pub(crate) fn login(
    ctx: &Ctx,
    /** Their names, or `hub`. By default, all. */
    registries: Rest,
) -> Result<Dict> {
    for_registries(ctx, registries, |docker, settings| match [settings.get("username"), settings.get("password")] {
        [Some(name), Some(password)] => {
            Ok(docker.args(["login", &format!("--username={name}"), "--password-stdin"]).stdin(password.to_string()))
        }
        _ => Err(error!("a registry needs a `username` and a `password`")),
    })
}

/// Forgets the logins to registries.
#[function]
#[returns(Dict)]
pub(crate) fn logout(
    ctx: &Ctx,
    /** Their names, or `hub`. By default, all. */
    registries: Rest,
) -> Result<Dict> {
    for_registries(ctx, registries, |docker, _| Ok(docker.arg("logout")))
}
