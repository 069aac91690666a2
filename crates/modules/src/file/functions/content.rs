//! Hashing, searching and comparing what files hold.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use natron_api::{Args, Ignored, Input, Pipe, Rest, SaltUrl, Template, function};
use natron_data::regex::{Flags, Pattern};
use natron_data::{Dict, Result, Value, dict, glob};
use natron_host::{Command, failure};

use crate::file::paths::{expand, matching, text};
use crate::file::payload::Payload;
use crate::source::{Checksum, HashType, Location, Retrieval, Source, Variables, Verification, hash_file};
use crate::{Ctx, cmd};

/// A file's hash.
#[function]
pub(crate) fn get_hash(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    /// The type of hash, such as `md5` or `sha512`.
    #[default("sha256")]
    form: HashType,
    /// The hash is the same however the file is read.
    _chunk_size: Ignored,
) -> Result<String> {
    hash_file(ctx.host(), form.0, &expand(ctx.host(), &path))
}

/// A file's hash, or `File not found`.
#[function]
pub(crate) fn get_sum(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    /// The type of hash, such as `md5` or `sha512`.
    #[default("sha256")]
    form: HashType,
) -> Result<String> {
    if ctx.host().is_file(expand(ctx.host(), &path)) {
        get_hash(ctx, path, form, Ignored)
    } else {
        Ok("File not found".into())
    }
}

/// Whether a file has a hash, given as `DIGEST`, `TYPE=DIGEST` or `TYPE:DIGEST`.
#[function]
pub(crate) fn check_hash(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    /// The hash that it should have.
    file_hash: String,
) -> Result<bool> {
    let Checksum { algorithm, digest } = Checksum::parse(&file_hash.replace(':', "="))?;
    Ok(hash_file(ctx.host(), algorithm, &expand(ctx.host(), &path))? == digest)
}

/// The `hash_type` and `hsum` that a `source_hash` gives for a source.
#[function(".. source_hash_name")]
pub(crate) fn get_source_sum(
    ctx: &Ctx,
    /// The path of the managed file, whose name is looked for in a list of hashes.
    #[default("")]
    file_name: String,
    /// The source's address, whose file name is looked for too.
    #[default("")]
    source: String,
    checks: Verification,
) -> Result<Option<Dict>> {
    let name = source.split(['?', '#']).next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let checksum = checks.checksum(ctx, Path::new(&file_name), name)?;
    Ok(checksum.map(|Checksum { algorithm, digest }| dict! { "hash_type" => algorithm.name(), "hsum" => digest }))
}

/// The first of some sources that exists, and its hash.
#[function]
pub(crate) fn source_list(
    ctx: &Ctx,
    /// A source, or a list of them.
    source: Value,
    /// The hash of a source that is given without its own.
    source_hash: Option<String>,
    /// The environment of the state tree.
    saltenv: Option<String>,
) -> Result<Value> {
    let query = saltenv.map(|saltenv| format!("?saltenv={saltenv}"));
    let source = query.as_ref().map_or(source.clone(), |query| with_query(&source, query));
    let checks = Args::default().with("source_hash", source_hash).with("skip_verify", true).bind()?;
    let chosen = Source::choose(ctx, &source, &checks, Path::new(""))?;
    let text = query.and_then(|query| chosen.text.strip_suffix(&query)).unwrap_or(&chosen.text);
    Ok(Value::tuple([text.into(), chosen.checks.source_hash.into()]))
}

/// Adds a query to each `salt://` address that has none, in a source, a list of them, or a dict of one and its hash.
fn with_query(source: &Value, query: &str) -> Value {
    match source {
        Value::Str(url) if SaltUrl::parse(url).is_some_and(|url| url.saltenv.is_none()) => {
            format!("{url}{query}").into()
        }
        Value::List(sources) => sources.map_values(|source| with_query(source, query)).into(),
        Value::Dict(hashed) => {
            hashed.items().into_iter().map(|(url, hash)| (with_query(&url, query), hash)).collect::<Dict>().into()
        }
        other => other.clone(),
    }
}

/// Renders text with a template engine.
#[function]
#[pure]
pub(crate) fn apply_template_on_contents(
    ctx: &Ctx,
    /// The template's text.
    contents: String,
    /// The template engine, such as `jinja`.
    template: String,
    variables: Variables,
    /// The environment that it imports from.
    saltenv: Option<String>,
) -> Result<String> {
    let saltenv = saltenv.unwrap_or_else(|| ctx.saltenv().to_string());
    let context = variables.over(Dict::new());
    let input = Input::Text(&contents);
    let template = Template { input, pipe: Pipe::Engine(&template), saltenv: &saltenv, sls: None, context: &context };
    Ok(ctx.render(&template)?.to_string())
}

/// The diff of two files, each a path or an address.
#[function]
pub(crate) fn get_diff(
    ctx: &Ctx,
    /// The old file.
    file1: String,
    /// The new file.
    file2: String,
    /// The environment of the state tree.
    #[default("base")]
    saltenv: String,
    /// Put the files' names at the head of the diff.
    #[default(true)]
    show_filenames: bool,
    /// With false, say only that they differ.
    #[default(true)]
    show_changes: bool,
) -> Result<String> {
    let fetch = |source: &str| Location::parse_in(&saltenv, source)?.fetch_latest(ctx, &Retrieval::default());
    let host = ctx.host();
    let old = fetch(&file1)?;
    let new = fetch(&file2)?;
    let names = if show_filenames { (text(&old), text(&new)) } else { Default::default() };
    match Payload::File(new) {
        new if new.is_in(host, &old, &host.require(&old)?)? => Ok(String::new()),
        _ if !show_changes => Ok("<show_changes=False>".into()),
        new => new.diff_from(host, &Payload::File(old), (&names.0, &names.1)),
    }
}

/// A file's text, or `None` if there is no such file.
fn readable(ctx: &Ctx, path: &str) -> Result<Option<String>> {
    let path = expand(ctx.host(), path);
    if ctx.host().stat(&path)?.is_none_or(|file| file.is_dir()) {
        return Ok(None);
    }
    Ok(Some(String::from_utf8_lossy(&ctx.host().read(path)?).into_owned()))
}

/// Whether a file holds some text.
#[function]
pub(crate) fn contains(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    /// The text to look for. White space at its ends does not count.
    text: String,
) -> Result<bool> {
    Ok(readable(ctx, &path)?.is_some_and(|content| content.contains(text.trim())))
}

/// Whether a regular expression matches in a line of a file, once the characters of `lchar` are gone from its start.
#[function]
pub(crate) fn contains_regex(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    /// A Python regular expression.
    regex: String,
    /// Characters to strip from the start of each line, such as `#`.
    #[default("")]
    lchar: String,
) -> Result<bool> {
    let content = readable(ctx, &path)?.unwrap_or_default();
    let pattern = Pattern::new(regex.as_str(), Flags::NONE)?;
    for line in content.split_inclusive('\n') {
        if pattern.is_found(line.trim_start_matches(|symbol| lchar.contains(symbol)))? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a shell pattern matches all of a file.
#[function]
pub(crate) fn contains_glob(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    /// The pattern, such as `*debug*`.
    glob_expr: String,
) -> Result<bool> {
    Ok(readable(ctx, &path)?.is_some_and(|content| glob::matches(&glob_expr, &content)))
}

/// Runs `grep` on the files that match a shell pattern, and returns what `cmd.run_all` does.
#[function]
pub(crate) fn grep(
    ctx: &Ctx,
    /// A path, or a shell pattern.
    path: String,
    /// The pattern for `grep`.
    pattern: String,
    /// Options for `grep`.
    opts: Rest,
) -> Result<Dict> {
    let files =
        Some(matching(ctx.host(), &path)).filter(|files| !files.is_empty()).unwrap_or_else(|| vec![path.into()]);
    let options = opts.0.iter().map(|option| option.to_string().trim().to_owned());
    Ok(cmd::conclude(
        ctx,
        &ctx.host().probe(&Command::new("grep").args(options).args(["-e", &pattern, "--"]).args(files))?,
    ))
}

/// Some bytes of a file.
#[function]
pub(crate) fn seek_read(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    /// How many bytes to read.
    size: u64,
    /// How many bytes to skip first.
    offset: u64,
) -> Result<Value> {
    let mut file = ctx.host().open(expand(ctx.host(), &path))?;
    let mut bytes = Vec::new();
    let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(size).read_to_end(&mut bytes));
    read.map(|_| Value::Bytes(bytes.into())).map_err(|error| failure("read", path.as_ref(), &error))
}
