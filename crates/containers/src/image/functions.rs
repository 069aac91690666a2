use std::path::PathBuf;
use std::time::Instant;

use natron_api::{Ignored, Params, Rest, Unsupported, function};
use natron_data::secrets::sounds_secret;
use natron_data::{Dict, Result, Value, bail, dict};
use natron_host::{Attributes, Command};
use natron_modules::{Ctx, set_status};

use super::registry::{self, errors, with_errors};
use super::{details_path, local_copy, without_errors};
use crate::engine::{Engine, Patience, field, object, query, strings, table, text};
use crate::forms::{by_id, seconds_since, short, size_text, text_pairs, with_size_texts};

#[derive(Params)]
pub(crate) struct Image {
    /// The image's name or id.
    pub name: String,
}

fn tags(image: &Dict) -> Vec<String> {
    strings(&field(image, "RepoTags")).into_iter().filter(|tag| tag != "<none>:<none>").collect()
}

fn list(engine: Engine<'_>, all: bool) -> Result<Vec<Dict>> {
    engine.get(&query("/images/json", dict! { "all" => all })?)
}

/// Gives the job a report's `retcode`.
fn concluded(ctx: &Ctx, report: Dict) -> Dict {
    if report.flag("retcode") {
        set_status(ctx, 1);
    }
    report
}

/// Returns all that the engine says of an image.
#[function]
#[returns(Dict)]
pub(crate) fn inspect_image(ctx: &Ctx, image: Image) -> Result<Dict> {
    Engine::of(ctx).get(&details_path(&image.name)?).map(with_size_texts)
}

/// Returns the images, by their ids.
#[function]
#[returns(Dict)]
pub(crate) fn images(
    ctx: &Ctx,
    /// Add each one's details, as `Info`.
    #[default(false)]
    verbose: bool,
    /// Take in those that have no tag.
    #[default(false)]
    all: bool,
) -> Result<Dict> {
    let found = by_id(list(Engine::of(ctx), all)?.into_iter().filter(|image| all || !tags(image).is_empty()).collect());
    for name in strings(&found.keys().into()).into_iter().filter(|_| verbose) {
        table(&found, &name).insert("Info", inspect_image(ctx, Image { name })?);
    }
    Ok(found)
}

/// Returns every image's tags.
#[function]
#[returns(List)]
pub(crate) fn list_tags(ctx: &Ctx) -> Result<Vec<String>> {
    let mut all: Vec<_> = list(Engine::of(ctx), false)?.iter().flat_map(tags).collect();
    all.sort();
    Ok(all)
}

/// Returns an image's id, or False.
#[function]
pub(crate) fn resolve_image_id(ctx: &Ctx, image: Image) -> Result<Value> {
    Ok(Engine::of(ctx).find::<Dict>(&details_path(&image.name)?)?.map_or(false.into(), |found| field(&found, "Id")))
}

/// Returns an image's first tag, or its id if it has none, or False.
#[function]
pub(crate) fn resolve_tag(
    ctx: &Ctx,
    image: Image,
    /** Return a list of all. */
    #[default(false)]
    all: bool,
) -> Result<Value> {
    let Some(found) = Engine::of(ctx).find::<Dict>(&details_path(&image.name)?)? else { return Ok(false.into()) };
    let names = Some(tags(&found)).filter(|tags| !tags.is_empty()).unwrap_or_else(|| vec![text(&found, "Id")]);
    Ok(if all { names.into() } else { names.first().into() })
}

#[derive(Params)]
pub(crate) struct Transfer {
    /// The image's name, with its registry and tag.
    image: String,
    /// The engine's own `insecure-registries` decides that.
    _insecure_registry: Ignored,
    /// Add the engine's own events, as `API_Response`.
    #[default(false)]
    api_response: bool,
    patience: Patience,
}

/// Pulls an image.
#[function]
#[returns(Dict)]
pub(crate) fn pull(ctx: &Ctx, transfer: Transfer) -> Result<Dict> {
    Ok(concluded(
        ctx,
        registry::pull(Engine::with(ctx, transfer.patience), &transfer.image, None, transfer.api_response)?,
    ))
}

/// Pushes an image. Without a tag, it pushes each.
#[function]
#[returns(Dict)]
pub(crate) fn push(ctx: &Ctx, transfer: Transfer) -> Result<Dict> {
    Ok(concluded(ctx, registry::push(Engine::with(ctx, transfer.patience), &transfer.image, transfer.api_response)?))
}

#[derive(Params)]
pub(crate) struct Label {
    /// The repository's name.
    pub repository: String,
    /// The tag.
    #[default("latest")]
    pub tag: String,
}

impl Label {
    fn fields(&self) -> Dict {
        dict! { "repo" => &self.repository, "tag" => &self.tag }
    }
}

/// Gives an image another name.
#[function]
pub(crate) fn tag(
    ctx: &Ctx,
    image: Image,
    label: Label,
    /** A tag always moves. */
    _force: Ignored,
) -> Result<bool> {
    Engine::of(ctx).post(&query(&(object("images", &image.name)? + "/tag"), label.fields())?, None).map(|_| true)
}

/// Removes images. One with other names only loses this one. It reports the `Layers` and `Tags` that are gone.
#[function]
#[returns(Dict)]
pub(crate) fn rmi(
    ctx: &Ctx,
    /// Their names or ids.
    names: Rest,
    /// Remove one that a stopped container uses too.
    #[default(false)]
    force: bool,
    /// Remove its parents that have no tag.
    #[default(true)]
    prune: bool,
) -> Result<Dict> {
    Ok(concluded(ctx, remove(Engine::of(ctx), &strings(&names.0.into()), force, prune)?))
}

pub(super) fn remove(engine: Engine<'_>, names: &[String], force: bool, prune: bool) -> Result<Dict> {
    let ids: Vec<_> = list(engine, true)?.iter().map(|image| text(image, "Id")).collect();
    let (mut layers, mut tags, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for name in names {
        match engine.delete(&query(&object("images", name)?, dict! { "force" => force, "noprune" => !prune })?) {
            Ok(steps) => {
                for step in steps.to_vec().unwrap_or_default().iter().filter_map(Value::as_dict) {
                    layers.extend(Some(text(step, "Deleted")).filter(|id| ids.contains(id)));
                    tags.extend(Some(text(step, "Untagged")).filter(|tag| !tag.is_empty() && !tag.contains('@')));
                }
            }
            Err(problem) => errors.push(problem.message().to_owned()),
        }
    }
    Ok(with_errors(dict! { "Layers" => layers, "Tags" => tags, "retcode" => 0 }, errors))
}

/// Returns the ids of images that have no tag and no child.
#[function]
#[returns(List)]
pub(crate) fn dangling(
    ctx: &Ctx,
    /// Remove them, and report on each.
    #[default(false)]
    prune: bool,
    /// Remove those that a stopped container uses too.
    #[default(false)]
    force: bool,
) -> Result<Value> {
    let engine = Engine::of(ctx);
    let found: Vec<Dict> =
        engine.get(&query("/images/json", dict! { "filters" => dict! { "dangling" => vec!["true"] } })?)?;
    let ids: Vec<_> = found.iter().map(|image| short(&text(image, "Id"))).collect();
    let removal =
        |id: &String| Ok((id.clone(), dict! { "Removed" => remove(engine, std::slice::from_ref(id), force, true)? }));
    if prune { ids.iter().map(removal).collect::<Result<Dict>>().map(Value::from) } else { Ok(ids.into()) }
}

#[derive(Params)]
pub(crate) struct Recipe {
    /// The Dockerfile, within the directory.
    pub dockerfile: Option<String>,
    /// Use the layers of earlier builds.
    #[default(true)]
    cache: bool,
    /// Remove the containers of each step.
    #[default(true)]
    rm: bool,
    /// Values for the Dockerfile's `ARG`s.
    #[secret]
    buildargs: Option<Value>,
}

impl Recipe {
    pub(super) fn build(&self, engine: Engine<'_>, context: &str, name: Option<&str>) -> Result<Dict> {
        let (began, is_local) = (Instant::now(), context.starts_with('/'));
        if is_local {
            engine.ctx.host().require(context)?;
        }
        let file =
            self.dockerfile.as_ref().map(|file| if is_local { PathBuf::from(context).join(file) } else { file.into() });
        let options = [
            name.map(|name| format!("--tag={name}")),
            file.map(|file| format!("--file={}", file.display())),
            (!self.cache).then(|| "--no-cache".to_owned()),
            (!self.rm).then(|| "--rm=false".to_owned()),
        ];
        let mut command = engine.program()?.args(["build", "--quiet"]).args(options.into_iter().flatten());
        for (key, value) in text_pairs(&self.buildargs.clone().into())?.items() {
            // These two would also steer the program itself. The rest stay out of the process list.
            let is_plain = ["HOME", "PATH"].contains(&&*key.to_str())
                || (key.to_str().starts_with("DOCKER_") && !sounds_secret(&key.to_str()));
            command = match is_plain {
                true => command.arg(format!("--build-arg={key}={value}")),
                false => command.arg(format!("--build-arg={key}")).env(&*key.to_str(), &*value.to_str()),
            };
        }
        let output = engine.ctx.host().run(&command.args(["--", context]))?.check()?;
        let id = output.stdout_text().lines().last().unwrap_or_default().to_owned();
        let names = resolve_tag(engine.ctx, Image { name: id.clone() }, true)?;
        Ok(dict! { "Time_Elapsed" => seconds_since(began), "Id" => short(&id), "Image" => names })
    }
}

/// Builds an image, with the `docker` program.
#[function("path repository tag cache rm api_response fileobj dockerfile buildargs")]
#[returns(Dict)]
pub(crate) fn build(
    ctx: &Ctx,
    /// The directory to build from, or a repository's address.
    path: String,
    /// The image's name.
    repository: Option<String>,
    /// Its tag.
    #[default("latest")]
    tag: String,
    recipe: Recipe,
    /// The program gives no events.
    _api_response: Unsupported,
    /// It is for Python's callers.
    _fileobj: Unsupported,
) -> Result<Dict> {
    recipe.build(Engine::of(ctx), &path, repository.map(|repository| format!("{repository}:{tag}")).as_deref())
}

const TAR: [(&str, &str); 1] = [("Content-Type", "application/x-tar")];

/// Loads the images of a file from `docker save`.
#[function]
#[returns(Dict)]
pub(crate) fn load(
    ctx: &Ctx,
    /// The file's path or address.
    #[source]
    path: String,
    /// A name to give its one image.
    repository: Option<String>,
    /// The tag with that.
    #[default("latest")]
    tag: String,
) -> Result<Dict> {
    let (engine, began) = (Engine::of(ctx).waiting(), Instant::now());
    let ids = || Ok(list(engine, true)?.iter().map(|image| text(image, "Id")).collect::<Vec<_>>());
    let before: Result<_> = ids();
    let (before, events) = (before?, engine.events("/images/load?quiet=1", &TAR, Some(&local_copy(ctx, &path)?))?);
    // Salt shows twelve characters of each id, with its prefix.
    let layers: Vec<String> =
        ids()?.iter().filter(|id| !before.contains(id)).map(|id| id.chars().take(12).collect()).collect();
    let report = dict! { "Time_Elapsed" => seconds_since(began), "Path" => &path, "Layers" => layers };
    let report = without_errors(with_errors(report, errors(&events)))?;
    let Some(repository) = repository else { return Ok(report) };
    let (name, lines): (_, String) =
        (format!("{repository}:{tag}"), events.iter().map(|event| text(event, "stream")).collect());
    let loaded: Vec<_> = lines
        .lines()
        .filter_map(|line| Some(line.strip_prefix("Loaded image")?.split_once(": ")?.1.to_owned()))
        .collect();
    if !loaded.contains(&name) {
        let mut ids =
            loaded.into_iter().map(|name| resolve_image_id(ctx, Image { name })).collect::<Result<Vec<_>>>()?;
        ids.dedup();
        let [only] = &ids[..] else { bail!("{path} holds {} images, so none was tagged as {name}", ids.len()) };
        self::tag(ctx, Image { name: only.to_string() }, Label { repository, tag }, Ignored)?;
    }
    report.insert("Image", name);
    Ok(report)
}

/// Makes an image of an archive of a file system.
#[function]
#[returns(Dict)]
pub(crate) fn import(
    ctx: &Ctx,
    /// The archive's path or address.
    #[source]
    source: String,
    label: Label,
    /// Add the engine's own events, as `API_Response`.
    #[default(false)]
    api_response: bool,
) -> Result<Dict> {
    let (fields, began) = (label.fields(), Instant::now());
    fields.insert("fromSrc", "-");
    let events =
        Engine::of(ctx).waiting().events(&query("/images/create", fields)?, &TAR, Some(&local_copy(ctx, &source)?))?;
    let report = dict! {
        "Time_Elapsed" => seconds_since(began), "Image" => format!("{}:{}", label.repository, label.tag),
        "Id" => events.last().and_then(|event| event.get("status")),
    };
    report.update(&api_response.then(|| ("API_Response", events.clone())).into_iter().collect());
    without_errors(with_errors(report, errors(&events)))
}

/// Makes an image of a container.
#[function]
#[returns(Dict)]
pub(crate) fn commit(
    ctx: &Ctx,
    /// The container.
    name: String,
    label: Label,
    /// What the history says of it.
    message: Option<String>,
    /// Its author.
    author: Option<String>,
) -> Result<Dict> {
    let (fields, began) = (label.fields(), Instant::now());
    fields.update(&dict! { "container" => name, "comment" => message, "author" => author });
    let answer = Engine::of(ctx).waiting().post(&query("/commit", fields)?, None)?;
    Ok(dict! { "Time_Elapsed" => seconds_since(began), "Id" => answer.as_dict().and_then(|answer| answer.get("Id")) })
}

/// Writes an image to a file, with the `docker` program.
#[function]
#[returns(Dict)]
pub(crate) fn save(
    ctx: &Ctx,
    image: Image,
    /// The file's absolute path.
    path: String,
    /// Replace a file that is there.
    #[default(false)]
    overwrite: bool,
    /// Make missing directories above it.
    #[default(false)]
    makedirs: bool,
    /// `gzip`, `bzip2` or `xz`. By default, the end of the path decides.
    compression: Option<String>,
    /// Send it to the master with `cp.push`.
    #[default(false)]
    push: bool,
) -> Result<Dict> {
    let (host, began, file) = (ctx.host(), Instant::now(), PathBuf::from(&path));
    let Some(directory) = file.parent().filter(|_| file.has_root()) else { bail!("Path '{path}' is not absolute") };
    if !overwrite && host.exists(&file) {
        bail!("{path} already exists");
    }
    let (program, suffix) = match compression.as_deref().or(path.rsplit('.').next()) {
        Some("gzip" | "gz" | "tgz") => (Some("gzip"), ".gz"),
        Some("bzip2" | "bz2" | "tbz2") => (Some("bzip2"), ".bz2"),
        Some("xz" | "lzma" | "txz") => (Some("xz"), ".xz"),
        Some(other) if compression.is_some() => bail!("Invalid compression type '{other}'"),
        _ => (None, ""),
    };
    if makedirs {
        host.make_dirs(directory, Attributes::default())?;
    }
    let plain = if program.is_some() { format!("{path}.part") } else { path.clone() };
    host.perform(&Engine::of(ctx).program()?.args(["save", "--output", &plain, "--", &image.name]))?;
    if let Some(program) = program {
        host.perform(&Command::new(program).args(["-f", &plain])).inspect_err(|_| drop(host.remove(&plain)))?;
        host.rename(plain + suffix, &file)?;
    }
    let size = host.require(&file)?.size;
    let report = dict! { "Time_Elapsed" => seconds_since(began), "Path" => &path, "Size" => size, "Size_Human" => size_text(size as i64) };
    if push {
        report.insert("Push", ctx.call("cp.push", natron_api::Args::of([path]))?);
    }
    Ok(report)
}
