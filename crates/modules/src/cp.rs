//! Listing the state tree, and copying files out of it or from the web.

use std::path::{Path, PathBuf};

use natron_api::{Extra, Ignored, Params, SaltUrl, Unsupported, function};
use natron_data::digest::Algorithm;
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_host::{Attributes, Content};

use crate::file::paths::Patterns;
use crate::source::{Checksum, Location, Retrieval, cache_directory, render_text};
use crate::{Ctx, Module, transfer};

pub(crate) const MODULE: Module = Module {
    name: "cp",
    doc: "List the state tree, and copy files from it or from the web.",
    functions: &[
        CACHE_DEST,
        CACHE_DIR,
        CACHE_FILE,
        CACHE_FILES,
        CACHE_LOCAL_FILE,
        CACHE_MASTER,
        ENVS,
        GET_DIR,
        GET_FILE,
        GET_FILE_STR,
        GET_TEMPLATE,
        GET_URL,
        HASH_FILE,
        IS_CACHED,
        LIST_MASTER,
        LIST_MASTER_DIRS,
        LIST_MASTER_SYMLINKS,
        LIST_MINION,
        LIST_STATES,
        transfer::PUSH,
        transfer::PUSH_DIR,
        transfer::RECV,
        transfer::RECV_CHUNKED,
        STAT_FILE,
    ],
    states: &[],
};

#[derive(Params)]
struct Environment {
    /// The environment of the state tree. The default is the option `saltenv`, or `base`.
    saltenv: Option<String>,
}

impl Environment {
    fn name(&self, ctx: &Ctx) -> String {
        let configured = || ctx.opts().get_str("saltenv").as_deref().map(str::to_owned);
        self.saltenv.clone().or_else(configured).filter(|name| !name.is_empty()).unwrap_or("base".into())
    }

    fn locate(&self, ctx: &Ctx, address: &str) -> Result<Location> {
        Location::parse_in(&self.name(ctx), address)
    }

    /// The files and the empty directories under a `salt://` directory, and that directory's path with a slash after it.
    fn under(&self, ctx: &Ctx, address: &str) -> Result<(String, Vec<String>, Vec<String>)> {
        let url = SaltUrl::parse(address).ok_or_else(|| error!("{address} is not a salt:// address"))?;
        let directory = format!("{}/", url.path.trim_end_matches('/')).trim_start_matches('/').to_owned();
        let listing = ctx.files().list(&self.name(ctx), &directory)?;
        Ok((directory, listing.files.clone(), listing.empty_dirs.clone()))
    }
}

fn text(path: &Path) -> Value {
    (*path.to_string_lossy()).into()
}

/// Where a file can be read now, if it exists.
fn fetch(ctx: &Ctx, location: &Location, retrieval: &Retrieval) -> Result<Option<PathBuf>> {
    match location {
        Location::Tree { saltenv, path } => ctx.files().find(saltenv, path),
        Location::Local(path) => Ok(ctx.host().is_file(path).then(|| path.clone())),
        Location::Web { .. } => location.fetch_latest(ctx, retrieval).map(Some),
    }
}

fn cache_path(ctx: &Ctx, location: &Location) -> PathBuf {
    match location {
        Location::Tree { saltenv, path } => cache_directory(ctx).join("files").join(saltenv).join(path),
        Location::Local(path) => path.clone(),
        Location::Web { .. } => location.cache_path(ctx).unwrap_or_default(),
    }
}

/// Writes a file, unless its directory is missing and may not be made.
fn put(ctx: &Ctx, dest: &Path, content: Content, makedirs: bool) -> Result<bool> {
    let directory = dest.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if makedirs {
        ctx.host().make_dirs(directory, Attributes::default())?;
    }
    if ctx.host().is_dir(directory) { ctx.host().write(dest, content).map(|()| true) } else { Ok(false) }
}

/// Copies a file into the cache. That is not a change to the machine, so it happens in a preview too.
fn cache(ctx: &Ctx, local: &Path, cached: PathBuf) -> Result<Value> {
    if local != cached {
        ctx.host().on_real_machine(|| {
            ctx.host().make_dirs(cached.parent().unwrap_or(&cached), Attributes::mode(0o700))?;
            ctx.host().write(&cached, Content::File(local))
        })?;
    }
    Ok(text(&cached))
}

/// Copies a file to `dest`, into it if it is a directory, or to the cache if it is empty.
fn copy(ctx: &Ctx, location: &Location, local: &Path, dest: &str, makedirs: bool) -> Result<Option<Value>> {
    if dest.is_empty() {
        return cache(ctx, local, cache_path(ctx, location)).map(Some);
    }
    let name = Some(location.file_name()).filter(|name| !name.is_empty()).unwrap_or("index.html");
    let is_directory = dest.ends_with('/') || ctx.host().is_dir(dest);
    let dest = if is_directory { Path::new(dest).join(name) } else { dest.into() };
    Ok(put(ctx, &dest, Content::File(local), makedirs)?.then(|| text(&dest)))
}

/// Renders the two paths of a copy, if an engine is named.
fn render_paths(ctx: &Ctx, paths: [String; 2], engine: Option<String>) -> Result<[String; 2]> {
    let Some(engine) = engine.filter(|engine| !engine.is_empty()) else { return Ok(paths) };
    let [from, to] = paths.map(|path| render_text(ctx, &path, &engine, &Dict::new()));
    Ok([from?, to?])
}

/// Copies a file of the state tree, and gives where it went. It gives empty text if there is no such file.
#[function]
#[expect(clippy::too_many_arguments)]
fn get_file(
    ctx: &Ctx,
    /// The file's `salt://` address.
    path: String,
    /// Where to write the copy. A directory takes it under the same name.
    dest: String,
    environment: Environment,
    /// Make the missing directories above the copy.
    #[default(false)]
    makedirs: bool,
    /// Render both paths with this engine first.
    template: Option<String>,
    /// It only compresses the transfer: the copy is the same.
    _gzip: Ignored,
    _pillar: Unsupported,
    _pillarenv: Unsupported,
) -> Result<Value> {
    let [path, dest] = render_paths(ctx, [path, dest], template)?;
    let location = environment.locate(ctx, &path)?;
    let Some(local) = fetch(ctx, &location, &Retrieval::default())? else { return Ok("".into()) };
    Ok(copy(ctx, &location, &local, &dest, makedirs)?.unwrap_or(false.into()))
}

/// Copies a directory of the state tree into another, and gives the paths that it wrote.
#[function]
fn get_dir(
    ctx: &Ctx,
    /// The directory's `salt://` address.
    path: String,
    /// The directory to put the copy in.
    dest: String,
    environment: Environment,
    /// Render both paths with this engine first.
    template: Option<String>,
    /// It only compresses the transfer: the copies are the same.
    _gzip: Ignored,
) -> Result<Vec<String>> {
    let [path, dest] = render_paths(ctx, [path, dest], template)?;
    let (directory, files, empty) = environment.under(ctx, &path)?;
    let above = directory.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1);
    let place = |path: &String| format!("{dest}/{}", &path[above..]);
    for file in &files {
        let local = ctx.files().find(&environment.name(ctx), file)?.ok_or_else(|| error!("salt://{file} has gone"))?;
        put(ctx, Path::new(&place(file)), Content::File(&local), true)?;
    }
    empty.iter().try_for_each(|directory| ctx.host().make_dirs(place(directory), Attributes::default()))?;
    let mut written: Vec<_> = files.iter().chain(&empty).map(place).collect();
    written.sort();
    Ok(written)
}

/// Renders a file into another. Other named arguments become the template's variables.
#[function]
fn get_template(
    ctx: &Ctx,
    /// The file, as a `salt://` or web address, or a path.
    path: String,
    /// The file to write.
    dest: PathBuf,
    /// The template engine.
    #[default("jinja")]
    template: String,
    environment: Environment,
    /// Make the missing directories above the copy.
    #[default(false)]
    makedirs: bool,
    /// Variables for the template.
    kwargs: Extra,
) -> Result<Value> {
    let location = environment.locate(ctx, &path)?;
    let Some(local) = fetch(ctx, &location, &Retrieval::default())? else { return Ok("".into()) };
    kwargs.0.update(&kwargs.0.get_dict("context").unwrap_or_default());
    let rendered = location.render(ctx, &local, &template, &kwargs.0)?;
    Ok(if put(ctx, &dest, (&rendered).into(), makedirs)? { text(&dest) } else { "".into() })
}

/// A download that is in the cache already, and has this hash.
fn known_copy(ctx: &Ctx, location: &Location, source_hash: Option<&str>) -> Option<PathBuf> {
    let checksum = Checksum::parse(source_hash?).ok()?;
    location.cache_path(ctx).filter(|cached| checksum.matches(ctx.host(), cached))
}

/// Copies a file from any source, and gives where it went.
#[function]
fn get_url(
    ctx: &Ctx,
    /// The file, as a `salt://` or web address, or a path.
    path: String,
    /// Empty for the cache, or None to get the content in place of a path.
    #[default("")]
    dest: Option<String>,
    environment: Environment,
    /// Make the missing directories above the copy.
    #[default(false)]
    makedirs: bool,
    /// Skip the download if the cached copy has this hash.
    source_hash: Option<String>,
) -> Result<Value> {
    let location = environment.locate(ctx, &path)?;
    let known = known_copy(ctx, &location, source_hash.as_deref());
    let Some(local) = known.map_or_else(|| fetch(ctx, &location, &Retrieval::default()), |known| Ok(Some(known)))?
    else {
        tracing::error!("Unable to fetch file {location} from saltenv {}.", environment.name(ctx));
        return Ok(false.into());
    };
    match (dest, &location) {
        (None, _) => Ok(Value::from_bytes(&ctx.host().read(local)?)),
        (Some(_), Location::Local(path)) => Ok(text(path)),
        (Some(dest), _) => Ok(copy(ctx, &location, &local, &dest, makedirs)?.unwrap_or("".into())),
    }
}

/// The content of a file from any source, or `False`.
#[function]
#[pure]
fn get_file_str(
    ctx: &Ctx,
    /// The file, as a `salt://` or web address, or a path.
    #[source]
    path: String,
    environment: Environment,
) -> Result<Value> {
    get_url(ctx, path, None, environment, false, None)
}

/// Copies a file into the minion's cache, and gives its path there, or `False`.
#[function]
fn cache_file(
    ctx: &Ctx,
    /// The file, as a `salt://` or web address, or a path.
    path: String,
    environment: Environment,
    /// Skip the download if the cached copy has this hash.
    source_hash: Option<String>,
    retrieval: Retrieval,
) -> Result<Value> {
    let location = environment.locate(ctx, &path)?;
    if let Some(known) = known_copy(ctx, &location, source_hash.as_deref()) {
        return Ok(text(&known));
    }
    let Some(local) = fetch(ctx, &location, &retrieval)? else {
        tracing::error!("Unable to cache file '{location}' from saltenv '{}'.", environment.name(ctx));
        return Ok(false.into());
    };
    cache(ctx, &local, cache_path(ctx, &location))
}

/// What `cp.cache_file` does, for another function. It gives `None` if there is no such file.
pub(crate) fn cached_copy(ctx: &Ctx, source: &str, saltenv: &str, retrieval: Retrieval) -> Result<Option<PathBuf>> {
    let environment = Environment { saltenv: Some(saltenv.to_owned()) };
    let cached = cache_file(ctx, source.to_owned(), environment, None, retrieval)?;
    Ok(cached.as_str().filter(|path| !path.is_empty()).map(PathBuf::from))
}

/// Copies some files into the cache. They are a list, or text with commas.
#[function]
fn cache_files(
    ctx: &Ctx,
    /// The files' addresses.
    paths: Value,
    environment: Environment,
) -> Result<Vec<Value>> {
    let paths = paths.to_vec().unwrap_or_else(|| paths.to_str().split(',').map(Value::from).collect());
    let environment = || Environment { saltenv: environment.saltenv.clone() };
    paths.iter().map(|path| cache_file(ctx, path.to_string(), environment(), None, Retrieval::default())).collect()
}

/// Copies a directory of the state tree into the cache.
#[function]
fn cache_dir(
    ctx: &Ctx,
    /// The directory's `salt://` address.
    path: String,
    environment: Environment,
    /// Make the empty directories too.
    #[default(false)]
    include_empty: bool,
    /// Only files that match this glob, or this regular expression after `E@`.
    include_pat: Patterns,
    /// No files that match this.
    exclude_pat: Patterns,
) -> Result<Vec<Value>> {
    let (_, files, empty) = environment.under(ctx, &path)?;
    let saltenv = environment.name(ctx);
    let mut wanted = Vec::new();
    for file in files {
        if (include_pat.is_empty() || include_pat.matches(&file)?) && !exclude_pat.matches(&file)? {
            wanted.push(format!("salt://{file}"));
        }
    }
    let mut cached = cache_files(ctx, wanted.into(), environment)?;
    for path in empty.into_iter().filter(|_| include_empty) {
        let directory = cache_path(ctx, &Location::Tree { saltenv: saltenv.clone(), path });
        ctx.host().on_real_machine(|| ctx.host().make_dirs(&directory, Attributes::mode(0o700)))?;
        cached.push(text(&directory));
    }
    Ok(cached)
}

/// Copies a whole environment into the cache.
#[function]
fn cache_master(ctx: &Ctx, environment: Environment) -> Result<Vec<Value>> {
    cache_dir(ctx, "salt://".into(), environment, false, Patterns::default(), Patterns::default())
}

fn local_cache_path(ctx: &Ctx, path: &str) -> PathBuf {
    cache_directory(ctx)
        .join("localfiles")
        .join(natron_data::posix::normalize(&format!("/{path}")).trim_start_matches('/'))
}

/// Copies a file of this machine into the cache.
#[function]
fn cache_local_file(
    ctx: &Ctx,
    /// The file's path on this machine.
    path: String,
) -> Result<Value> {
    if ctx.host().is_file(&path) { cache(ctx, Path::new(&path), local_cache_path(ctx, &path)) } else { Ok("".into()) }
}

/// Where a file would be cached.
#[function]
fn cache_dest(
    ctx: &Ctx,
    /// The file's address.
    url: String,
    environment: Environment,
) -> Result<Value> {
    Ok(text(&cache_path(ctx, &environment.locate(ctx, &url)?)))
}

/// Where a file is cached, or empty text.
#[function]
fn is_cached(
    ctx: &Ctx,
    /// The file, as a `salt://` or web address, or a path.
    path: String,
    environment: Environment,
) -> Result<Value> {
    let cached = match environment.locate(ctx, &path)? {
        Location::Local(_) => local_cache_path(ctx, &path),
        location => cache_path(ctx, &location),
    };
    Ok(if ctx.host().exists(&cached) { text(&cached) } else { "".into() })
}

fn existing(ctx: &Ctx, path: &str, environment: &Environment) -> Result<Option<PathBuf>> {
    match environment.locate(ctx, path)? {
        Location::Web { .. } => bail!("it takes a salt:// address or a local path"),
        location => fetch(ctx, &location, &Retrieval::default()),
    }
}

/// The digest of a file, by the option `hash_type`.
#[function]
#[pure]
fn hash_file(
    ctx: &Ctx,
    /// The file, as a `salt://` address or a path.
    #[source]
    path: String,
    environment: Environment,
) -> Result<Value> {
    let Some(local) = existing(ctx, &path, &environment)? else {
        return Ok(if path.starts_with('/') { Dict::new().into() } else { "".into() });
    };
    let algorithm: Algorithm = ctx.opts().get_str("hash_type").as_deref().unwrap_or("sha256").parse()?;
    let digest = algorithm
        .hex_of(&mut ctx.host().open(&local)?)
        .map_err(|cause| natron_host::failure("read", &local, &cause))?;
    Ok(dict! { "hash_type" => algorithm.name(), "hsum" => digest }.into())
}

/// The mode of a file.
#[function]
#[pure]
fn stat_file(
    ctx: &Ctx,
    /// The file, as a `salt://` address or a path.
    #[source]
    path: String,
    environment: Environment,
    /// Give the permissions as four octal digits. With false, it is the number that `stat` gives.
    #[default(true)]
    octal: bool,
) -> Result<Value> {
    const REGULAR_FILE: u32 = 0o100_000;
    let Some(local) = existing(ctx, &path, &environment)? else { return Ok(Value::None) };
    let mode = ctx.host().require(local)?.mode;
    Ok(if octal { format!("{mode:04o}").into() } else { (REGULAR_FILE | mode).into() })
}

/// The environments of the state tree.
#[function]
#[pure]
fn envs(ctx: &Ctx) -> Result<Vec<String>> {
    Ok(ctx.files().environments())
}

/// The names of the SLS files.
#[function]
#[pure]
fn list_states(ctx: &Ctx, environment: Environment) -> Result<Vec<String>> {
    Ok(ctx.files().list(&environment.name(ctx), "")?.sls_names())
}

/// The files of the state tree.
#[function]
#[pure]
fn list_master(
    ctx: &Ctx,
    environment: Environment,
    /// Only the paths that start so.
    #[default("")]
    prefix: String,
) -> Result<Vec<String>> {
    Ok(ctx.files().list(&environment.name(ctx), prefix.trim_matches('/'))?.files.clone())
}

/// The directories of the state tree.
#[function]
#[pure]
fn list_master_dirs(
    ctx: &Ctx,
    environment: Environment,
    /// Only the paths that start so.
    #[default("")]
    prefix: String,
) -> Result<Vec<String>> {
    Ok(ctx.files().list(&environment.name(ctx), prefix.trim_matches('/'))?.dirs.clone())
}

/// The symbolic links of the state tree, with their targets.
#[function]
#[pure]
fn list_master_symlinks(
    ctx: &Ctx,
    environment: Environment,
    /// Only the paths that start so.
    #[default("")]
    prefix: String,
) -> Result<Dict> {
    Ok(ctx.files().list(&environment.name(ctx), prefix.trim_matches('/'))?.links.iter().cloned().collect())
}

/// The files in the cache.
#[function]
fn list_minion(ctx: &Ctx, environment: Environment) -> Result<Vec<Value>> {
    let directories = [cache_directory(ctx).join("files").join(environment.name(ctx)), local_cache_path(ctx, "")];
    let found =
        directories.iter().filter(|directory| ctx.host().is_dir(directory)).map(|directory| ctx.host().walk(directory));
    let found = found.collect::<Result<Vec<_>>>()?.into_iter().flatten();
    Ok(found.filter(|(_, file)| !file.is_dir()).map(|(path, _)| text(&path)).collect())
}
