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
    path: String,
    #[default("sha256")] form: HashType,
    /** The hash is the same however the file is read. */
    _chunk_size: Ignored,
) -> Result<String> {
    hash_file(ctx.host(), form.0, &expand(ctx.host(), &path))
}

/// A file's hash, or `File not found`.
#[function]
pub(crate) fn get_sum(ctx: &Ctx, path: String, #[default("sha256")] form: HashType) -> Result<String> {
    if ctx.host().is_file(expand(ctx.host(), &path)) {
        get_hash(ctx, path, form, Ignored)
    } else {
        Ok("File not found".into())
    }
}

/// Whether a file has a hash, given as `DIGEST`, `TYPE=DIGEST` or `TYPE:DIGEST`.
#[function]
pub(crate) fn check_hash(ctx: &Ctx, path: String, file_hash: String) -> Result<bool> {
    let Checksum { algorithm, digest } = Checksum::parse(&file_hash.replace(':', "="))?;
    Ok(hash_file(ctx.host(), algorithm, &expand(ctx.host(), &path))? == digest)
}

/// The `hash_type` and `hsum` that a `source_hash` gives for a source.
#[function(".. source_hash_name")]
pub(crate) fn get_source_sum(
    ctx: &Ctx,
    #[default("")] file_name: String,
    #[default("")] source: String,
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
    source: Value,
    source_hash: Option<String>,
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
    contents: String,
    template: String,
    variables: Variables,
    /** The environment that it imports from. */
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
    file1: String,
    file2: String,
    #[default("base")] saltenv: String,
    #[default(true)] show_filenames: bool,
    #[default(true)] show_changes: bool,
) -> Result<String> {
    let fetch = |source: &str| Location::parse_in(&saltenv, source)?.fetch_latest(ctx, &Retrieval::default());
    let (host, old, new) = (ctx.host(), fetch(&file1)?, fetch(&file2)?);
    let names = if show_filenames { (text(&old), text(&new)) } else { Default::default() };
    match Payload::File(new) {
        new if new.is_in(host, &old, &host.require(&old)?)? => Ok(String::new()),
        _ if !show_changes => Ok("<show_changes=False>".into()),
        new => new.diff_from(host, &Payload::File(old), (&names.0, &names.1)),
    }
}

/// A file's text, or `None` if it cannot be read.
fn readable(ctx: &Ctx, path: &str) -> Option<String> {
    ctx.host().read(expand(ctx.host(), path)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// Whether a file holds some text.
#[function]
pub(crate) fn contains(ctx: &Ctx, path: String, text: String) -> Result<bool> {
    Ok(readable(ctx, &path).is_some_and(|content| content.contains(text.trim())))
}

/// Whether a regular expression matches in a line of a file, once the characters of `lchar` are gone from its start.
#[function]
pub(crate) fn contains_regex(ctx: &Ctx, path: String, regex: String, #[default("")] lchar: String) -> Result<bool> {
    let (content, pattern) = (readable(ctx, &path).unwrap_or_default(), Pattern::new(regex.as_str(), Flags::NONE)?);
    content
        .split_inclusive('\n')
        .try_fold(false, |found, line| Ok(found || pattern.is_found(line.trim_start_matches(|c| lchar.contains(c)))?))
}

/// Whether a shell pattern matches all of a file.
#[function]
pub(crate) fn contains_glob(ctx: &Ctx, path: String, glob_expr: String) -> Result<bool> {
    Ok(readable(ctx, &path).is_some_and(|content| glob::matches(&glob_expr, &content)))
}

/// Runs `grep` on the files that match a shell pattern, and returns what `cmd.run_all` does.
#[function]
pub(crate) fn grep(
    ctx: &Ctx,
    path: String,
    pattern: String,
    /** Options for `grep`. */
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
pub(crate) fn seek_read(ctx: &Ctx, path: String, size: u64, offset: u64) -> Result<Value> {
    let (mut file, mut bytes) = (ctx.host().open(expand(ctx.host(), &path))?, Vec::new());
    let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(size).read_to_end(&mut bytes));
    read.map(|_| Value::Bytes(bytes.into())).map_err(|error| failure("read", path.as_ref(), &error))
}
