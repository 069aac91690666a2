//! The `archive.*` functions that pack and unpack.

use std::io::{BufReader, Cursor, Write};
use std::path::{Path, PathBuf};

use natron_api::{Input, Params, Pipe, Template, Unsupported, function};
use natron_data::{Dict, Result, Value, bail, error, glob};
use natron_host::{Attributes, Command, failure};
use zip::write::SimpleFileOptions;

use super::members::{Archive, Format};
use super::unpack::Unpacker;
use crate::file::paths::{absolute, matching, text};
use crate::source::{Location, Retrieval};
use crate::{Ctx, words};

#[derive(Params)]
pub(super) struct Manner {
    /// Render each path with this engine, such as `jinja`.
    template: Option<String>,
    /// The user to run the program as.
    runas: Option<String>,
    /// The directory that relative paths start from.
    cwd: Option<String>,
}

impl Manner {
    fn rendered(&self, ctx: &Ctx, path: &str) -> Result<String> {
        let Some(engine) = self.template.as_deref().filter(|engine| !engine.is_empty()) else { return Ok(path.into()) };
        let (input, pipe) = (Input::Text(path), Pipe::Engine(engine));
        Ok(ctx
            .render(&Template { input, pipe, saltenv: &ctx.saltenv(), sls: None, context: &Dict::new() })?
            .to_string())
    }

    /// With each glob replaced by what it matches.
    fn sources(&self, ctx: &Ctx, sources: &Value) -> Result<Vec<String>> {
        let (mut all, cwd) = (Vec::new(), Path::new(self.cwd.as_deref().unwrap_or("/")));
        for source in listed(sources) {
            let source = self.rendered(ctx, &source)?;
            let found =
                if glob::is_pattern(&source) { matching(ctx.host(), &text(&cwd.join(&source))) } else { Vec::new() };
            let named =
                |path: &PathBuf| text(path.strip_prefix(cwd).ok().filter(|_| !source.starts_with('/')).unwrap_or(path));
            all.extend(if found.is_empty() { vec![source.clone()] } else { found.iter().map(named).collect() });
        }
        // A file's name must not pass for an option.
        Ok(all.into_iter().map(|path| if path.starts_with('-') { format!("./{path}") } else { path }).collect())
    }

    /// The lines that a program prints.
    fn run(&self, ctx: &Ctx, program: &str, args: Vec<String>) -> Result<Vec<String>> {
        let command = Command::new(program).args(args).runas(self.runas.as_deref()).merge_stderr(true).stdin("");
        let command = self.cwd.iter().fold(command, Command::cwd);
        Ok(ctx.host().run(&command)?.check()?.stdout_text().lines().map(str::to_owned).collect())
    }
}

/// A list, or text with commas.
fn listed(value: &Value) -> Vec<String> {
    let items = if value.is_none() { Vec::new() } else { natron_api::words::list(value) };
    items.iter().map(|item| item.trim().to_owned()).collect()
}

#[derive(Params)]
pub(super) struct Extraction {
    /// The directory to unpack into.
    dest: String,
    /// The members to leave out, as a list or with commas between them.
    excludes: Option<Value>,
    /// List only this many files, or with True, 100.
    #[default(false)]
    trim_output: Value,
    manner: Manner,
}

impl Extraction {
    fn excluded(&self) -> Vec<String> {
        self.excludes.iter().flat_map(listed).collect()
    }

    fn trimmed(&self, mut files: Vec<String>) -> Vec<String> {
        let most = match self.trim_output {
            Value::Bool(true) => 100,
            Value::Int(count) => count.try_into().unwrap_or(0),
            _ => usize::MAX,
        };
        if files.len() > most {
            files.truncate(most);
            files.push(format!("List trimmed after {most} files."));
        }
        files
    }
}

/// Runs `tar`, and returns the lines that it prints.
#[function("options tarfile sources dest cwd template runas")]
pub(super) fn tar(
    ctx: &Ctx,
    /// Its options, ending with `f`, such as `czf`.
    options: String,
    /// The archive.
    tarfile: String,
    /// What to pack, as a list or with commas between them. Each may be a glob.
    sources: Option<Value>,
    /// The directory to unpack into.
    dest: Option<String>,
    manner: Manner,
) -> Result<Vec<String>> {
    if options.trim().is_empty() {
        bail!("Tar options can not be empty");
    }
    let mut args: Vec<_> = options.split_whitespace().map(str::to_owned).collect();
    args.push(manner.rendered(ctx, &tarfile)?);
    if let Some(dest) = dest {
        args.extend(["-C".into(), manner.rendered(ctx, &dest)?]);
    }
    args.extend(manner.sources(ctx, &sources.unwrap_or_default())?);
    manner.run(ctx, "tar", args)
}

/// Compresses a file, which it replaces.
#[function("sourcefile template runas options")]
pub(super) fn gzip(
    ctx: &Ctx,
    /// The file.
    sourcefile: String,
    /// The program's options.
    #[default("")]
    options: String,
    manner: Manner,
) -> Result<Vec<String>> {
    manner.run(ctx, "gzip", [words::split(&options)?, vec!["--".into(), manner.rendered(ctx, &sourcefile)?]].concat())
}

/// Decompresses a file, which it replaces.
#[function("gzipfile template runas options")]
pub(super) fn gunzip(
    ctx: &Ctx,
    /// The file.
    gzipfile: String,
    /// The program's options.
    #[default("")]
    options: String,
    manner: Manner,
) -> Result<Vec<String>> {
    manner.run(ctx, "gunzip", [words::split(&options)?, vec!["--".into(), manner.rendered(ctx, &gzipfile)?]].concat())
}

/// Packs files with the `zip` program.
#[function("zip_file sources template cwd runas")]
pub(super) fn cmd_zip(
    ctx: &Ctx,
    /// The archive.
    zip_file: String,
    /// What to pack, as a list or with commas between them. Each may be a glob.
    sources: Value,
    manner: Manner,
) -> Result<Vec<String>> {
    manner.run(
        ctx,
        "zip",
        [vec!["-r".into(), manner.rendered(ctx, &zip_file)?], manner.sources(ctx, &sources)?].concat(),
    )
}

/// Unpacks with the `unzip` program.
#[function("zip_file dest excludes options template runas trim_output password")]
pub(super) fn cmd_unzip(
    ctx: &Ctx,
    /// The archive.
    zip_file: String,
    /// The program's options.
    #[default("")]
    options: String,
    to: Extraction,
    /// It would show in the process list. `archive.unzip` takes one.
    _password: Unsupported,
) -> Result<Vec<String>> {
    let mut args = words::split(&options)?;
    args.extend([to.manner.rendered(ctx, &zip_file)?, "-d".into(), to.manner.rendered(ctx, &to.dest)?]);
    args.extend(to.excluded().first().map(|_| "-x".into()).into_iter().chain(to.excluded()));
    Ok(to.trimmed(to.manner.run(ctx, "unzip", args)?))
}

/// Packs files with the `rar` program.
#[function("rarfile sources template cwd runas")]
pub(super) fn rar(
    ctx: &Ctx,
    /// The archive.
    rarfile: String,
    /// What to pack, as a list or with commas between them. Each may be a glob.
    sources: Value,
    manner: Manner,
) -> Result<Vec<String>> {
    manner.run(
        ctx,
        "rar",
        [vec!["a".into(), "-idp".into(), manner.rendered(ctx, &rarfile)?], manner.sources(ctx, &sources)?].concat(),
    )
}

/// Unpacks with the `unrar` or the `rar` program.
#[function("rarfile dest excludes template runas trim_output")]
pub(super) fn unrar(
    ctx: &Ctx,
    /// The archive.
    rarfile: String,
    to: Extraction,
) -> Result<Vec<String>> {
    let mut args = vec!["x".to_owned(), "-idp".into()];
    args.extend(to.excluded().iter().map(|member| format!("-x{member}")));
    args.extend([to.manner.rendered(ctx, &rarfile)?, to.manner.rendered(ctx, &to.dest)? + "/"]);
    Ok(to.trimmed(to.manner.run(ctx, if ctx.host().which("unrar").is_some() { "unrar" } else { "rar" }, args)?))
}

/// Packs files, and lists them. With `runas`, the `zip` program does it.
#[function("zip_file sources template cwd runas zip64")]
pub(super) fn zip_(
    ctx: &Ctx,
    /// The archive.
    zip_file: String,
    /// What to pack, as a list or with commas between them. Each may be a glob.
    sources: Value,
    /// A large archive always gets the format that it needs.
    _zip64: natron_api::Ignored,
    manner: Manner,
) -> Result<Vec<String>> {
    if manner.runas.is_some() {
        let added = |line: &String| Some(line.trim_start().split_once(": ")?.1.rsplit_once(" (")?.0.to_owned());
        return Ok(cmd_zip(ctx, zip_file, sources, manner)?.iter().filter_map(added).collect());
    }
    let (host, sources) = (ctx.host(), manner.sources(ctx, &sources)?);
    if manner.cwd.is_none() && sources.iter().any(|source| !source.starts_with('/')) {
        bail!("Relative paths require the 'cwd' parameter");
    }
    let (cwd, target) =
        (absolute(host, manner.cwd.as_deref().unwrap_or("/"))?, absolute(host, &manner.rendered(ctx, &zip_file)?)?);
    let (mut writer, mut names) = (zip::ZipWriter::new(Cursor::new(Vec::new())), Vec::new());
    let failed = |cause: zip::result::ZipError| error!("cannot write {zip_file}: {cause}");
    for top in sources.iter().map(|source| cwd.join(source)) {
        let inside = if host.is_dir(&top) { host.walk(&top)? } else { Vec::new() };
        for path in [top.clone()]
            .into_iter()
            .chain(inside.into_iter().map(|(path, _)| top.join(path)))
            .filter(|path| *path != target)
        {
            let (found, name) =
                (host.require(&path)?, path.strip_prefix(&cwd).unwrap_or(&path).components().collect::<PathBuf>());
            let name = text(&name).trim_start_matches('/').to_owned() + if found.is_dir() { "/" } else { "" };
            let options =
                SimpleFileOptions::default().unix_permissions(found.mode).large_file(found.size >= u32::MAX.into());
            if found.is_dir() {
                writer.add_directory(&name, options).map_err(failed)?;
            } else {
                writer.start_file(&name, options).map_err(failed)?;
                std::io::copy(&mut host.open(&path)?, &mut writer)
                    .and_then(|_| writer.flush())
                    .map_err(|cause| failure("read", &path, &cause))?;
            }
            names.push(name);
        }
    }
    host.write(&target, &writer.finish().map_err(failed)?.into_inner()).map(|()| names)
}

/// Unpacks, and lists the members. With `runas` or `options`, the `unzip` program does it.
#[function("zip_file dest excludes options template runas trim_output password extract_perms")]
pub(super) fn unzip(
    ctx: &Ctx,
    /// The archive.
    zip_file: String,
    /// The program's options.
    options: Option<String>,
    /// The archive's password.
    #[secret]
    password: Option<String>,
    /// Give files the modes that they have in the archive.
    #[default(true)]
    extract_perms: bool,
    to: Extraction,
) -> Result<Vec<String>> {
    let (host, excluded) = (ctx.host(), to.excluded());
    let (path, dest) =
        (absolute(host, &to.manner.rendered(ctx, &zip_file)?)?, absolute(host, &to.manner.rendered(ctx, &to.dest)?)?);
    let archive = Archive { host, path, format: Format::Zip, password, decompressor: None };
    let name_of = |member: &super::members::Member| {
        text(&member.name).trim_end_matches('/').to_owned()
            + if member.kind == natron_host::FileKind::Dir { "/" } else { "" }
    };
    let names = to.trimmed(archive.members()?.iter().map(name_of).filter(|name| !excluded.contains(name)).collect());
    if to.manner.runas.is_some() || options.is_some() {
        if archive.password.is_some() {
            bail!("`password` cannot be given with `runas` or `options`, as the process list would show it");
        }
        return cmd_unzip(ctx, zip_file, format!("-o {}", options.unwrap_or_default()), to, Unsupported).map(|_| names);
    }
    host.make_dirs(&dest, Attributes::default())?;
    let mut unpacker = Unpacker::new(host, &dest, 0)?;
    archive.visit(&mut |mut member, content| {
        member.attributes.mode = member.attributes.mode.filter(|_| extract_perms);
        if excluded.contains(&name_of(&member)) { Ok(()) } else { unpacker.add(member, content) }
    })?;
    unpacker.finish().map(|()| names)
}

/// Whether a zip archive needs a password.
#[function]
pub(super) fn is_encrypted(
    ctx: &Ctx,
    /// A path or an address.
    name: String,
    /// Nothing is kept that would need cleaning.
    _clean: natron_api::Ignored,
) -> Result<bool> {
    let path = Location::parse(ctx, &name)?.fetch_latest(ctx, &Retrieval::default())?;
    let mut archive =
        zip::ZipArchive::new(BufReader::new(ctx.host().open(path)?)).map_err(|_| error!("{name} is not a ZIP file"))?;
    Ok((0..archive.len()).any(|index| archive.by_index_raw(index).is_ok_and(|entry| entry.encrypted())))
}
