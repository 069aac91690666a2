use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_api::{Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, bail, error};
use natron_host::{Attributes, FileKind, Host, Metadata};

use super::members::{Archive, Format, Member};
use super::program::{Options, Places};
use super::stamp::Stamp;
use super::unpack::{Unpacker, relative};
use crate::file::paths::{absolute, normalize, text};
use crate::file::route::Route;
use crate::file::{Mode, Ownership};
use crate::source::{Source, Verification};
use crate::{Ctx, cmd};

/// How much of an archive's content a preview holds in memory.
const PREVIEWED_BYTES: u64 = 64 << 20;

/// Unpacks a tar or zip archive, if any of its paths is missing. Nothing can be written outside the directory.
#[derive(Params)]
pub(super) struct Extracted {
    /// The directory's absolute path.
    name: String,
    /// A `salt://` or web address, or a path. Of a list, the first that exists is used.
    #[source]
    source: Value,
    verification: Verification,
    /// Unpack again when the archive has changed, under the same name or another. It needs no `source_hash`.
    #[default(false)]
    source_hash_update: bool,
    /// Do nothing, and look for no file, if `source_hash` is what it was last time.
    #[default(false)]
    skip_files_list_verify: bool,
    /// The password of a zip archive.
    #[secret]
    password: Option<String>,
    /// Options for `tar` or `unzip`, such as `--strip-components=1`. That program then does the unpacking, and
    /// the members that it leaves out are not looked for.
    options: Option<String>,
    /// A command that decompresses a tar archive, other than one in gzip, bzip2, xz or zstd.
    list_options: Option<String>,
    /// Remove what is of the wrong kind, such as a file where the archive has a directory.
    #[default(false)]
    force: bool,
    /// Unpack on every run.
    #[default(false)]
    overwrite: bool,
    /// Before unpacking, remove the archive's top paths. The archive itself stays, if it is among them.
    #[default(false)]
    clean: bool,
    /// Before unpacking, remove the whole directory, except for the archive itself.
    #[default(false)]
    clean_parent: bool,
    ownership: Ownership,
    /// Do nothing if this path exists.
    if_missing: Option<String>,
    /// Report at most this many files, or with true, 100.
    trim_output: Option<Value>,
    /// Have `unzip` unpack a zip archive.
    #[default(false)]
    use_cmd_unzip: bool,
    /// Give the files of a zip archive their modes.
    #[default(true)]
    extract_perms: bool,
    /// Refuse an archive that does not have everything in one directory.
    #[default(true)]
    enforce_toplevel: bool,
    /// Give the owner to this path in the directory, in place of the archive's top paths.
    enforce_ownership_on: Option<String>,
    /// `tar` or `zip`, if the source's name does not tell.
    archive_format: Option<String>,
    /// Keep a download in the cache.
    #[default(true)]
    #[alias("keep")]
    keep_source: bool,
}

/// An archive that has been fetched and listed.
struct Job<'a> {
    state: Extracted,
    host: &'a Host,
    directory: PathBuf,
    archive: Archive<'a>,
    members: Vec<Member>,
    options: Options,
    places: Places,
}

impl State<Ctx> for Extracted {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let directory = self.check(ctx.host())?;
        if let Some(path) = &self.if_missing
            && host.exists(absolute(host, path)?)
        {
            return Ok(Outcome::unchanged(format!("Path {path} exists")).into());
        }
        let source = Source::choose(ctx, &self.source, &self.verification, Path::new(""))?.held_to_its_hash(ctx)?;
        let needs_stamp = self.source_hash_update || self.skip_files_list_verify;
        let mut stamp = needs_stamp.then(|| Stamp::read(ctx, &source, &directory)).transpose()?;
        if self.skip_files_list_verify && stamp.as_ref().is_some_and(Stamp::is_current) {
            return Ok(Outcome::unchanged(format!(
                "Archive {} has the hash that it had, so extraction is not needed",
                source.location
            ))
            .into());
        }
        let keep_source = self.keep_source;
        let job = Job::new(ctx, self, directory, &source)?;
        if let Some(stamp) = &mut stamp {
            stamp.complete(host, &job.archive.path)?;
        }
        let is_updated = job.state.source_hash_update && stamp.as_ref().is_some_and(Stamp::has_changed);
        let location = source.location.to_string();
        let source = Rc::new(source);
        let discard_download = move || {
            if !keep_source {
                source.forget(ctx);
            }
        };
        job.inspect(location, is_updated, discard_download.clone())?.then(move |outcome| {
            if let Some(stamp) = stamp.filter(|_| outcome.as_ref().is_ok_and(|it| it.result == Some(true))) {
                stamp.save(host)?;
            }
            discard_download();
            outcome
        })
    }
}

impl Extracted {
    /// Returns the directory.
    fn check(&self, host: &Host) -> Result<PathBuf> {
        let directory = absolute(host, &normalize(&self.name))?;
        if self.clean && self.clean_parent {
            return Err(error!("Only one of 'clean' and 'clean_parent' can be set to True").blaming("clean_parent"));
        }
        if self.skip_files_list_verify && self.verification.skip_verify {
            return Err(error!("Only one of \"skip_files_list_verify\" and \"skip_verify\" can be set to True")
                .blaming("skip_files_list_verify"));
        }
        if self.enforce_ownership_on.as_ref().is_some_and(|path| !Path::new(&normalize(path)).starts_with(&directory)) {
            return Err(error!("Value for 'enforce_ownership_on' must be within {}", directory.display())
                .blaming("enforce_ownership_on"));
        }
        if host.is_file(&directory) {
            bail!("{} exists and is not a directory", directory.display());
        }
        Ok(directory)
    }
}

impl<'a> Job<'a> {
    fn new(ctx: &'a Ctx, state: Extracted, directory: PathBuf, source: &Source) -> Result<Self> {
        let host = ctx.host();
        let format = Format::choose(state.archive_format.as_deref(), source.location.file_name())?;
        if state.password.is_some() && (format == Format::Tar || state.use_cmd_unzip || state.options.is_some()) {
            return Err(error!(
                "`password` is only for a zip archive with no `options`, since `unzip` would show it to every user"
            )
            .blaming("password"));
        }
        let password = state.password.clone();
        let decompressor = state.list_options.clone();
        let archive = Archive { host, path: source.fetch(ctx)?, format, password, decompressor };
        let members = archive.members()?;
        let options = Options::parse(state.options.as_deref().unwrap_or_default())?;
        let mut places = Vec::new();
        for member in &members {
            places.extend(relative(&member.name, options.strip)?.map(|place| (place, member.kind)));
        }
        Ok(Self { state, host, directory, archive, members, options, places })
    }

    /// A preview of the unpacking ends with `after_preview`.
    fn inspect(
        mut self,
        source: String,
        is_updated: bool,
        after_preview: impl FnOnce() + 'a,
    ) -> Result<Inspection<'a>> {
        // As in Salt, it is the whole archive that must have one top directory.
        self.check_top_level()?;
        if let Some(places) = self.options.places(&self.archive, &self.members)? {
            self.places = places;
        }
        if self.places.is_empty() {
            bail!("No files would be extracted from {source}");
        }
        let (is_incomplete, misfits) = self.compare()?;
        let name = text(&self.directory.join(""));
        if is_incomplete || is_updated || self.state.overwrite || !misfits.is_empty() {
            let comment = format!("Archive {source} would be extracted to {name}");
            let done = format!("{source} extracted to {name}");
            let apply = move |(job, misfits): &(Self, Vec<String>)| job.extract(misfits, done);
            let foresee = move |(job, misfits): &(Self, Vec<String>)| {
                let foreseen = job.foresee(misfits);
                after_preview();
                foreseen
            };
            return Ok(crate::plan_with((self, misfits), comment, Dict::new(), apply, foresee));
        }
        let comment = "All files in archive are already present";
        if self.wrongly_owned()?.is_empty() {
            return Ok(Outcome::unchanged(comment).into());
        }
        let changes = natron_data::dict! { "updated ownership" => true };
        let done = Outcome::changed(comment, changes.clone());
        Ok(Plan::new(format!("{comment}. Ownership would be updated."), changes, move || {
            self.set_owner().map(|_| done)
        })
        .rehearsed()
        .into())
    }

    fn tops(&self) -> BTreeSet<&Path> {
        self.places.iter().filter_map(|(place, _)| place.iter().next()).map(Path::new).collect()
    }

    fn check_top_level(&self) -> Result<()> {
        // As in Salt, links do not count, nor do directories that a tar archive does not list.
        let at_top = |wanted: fn(FileKind) -> bool| -> BTreeSet<&Path> {
            self.places
                .iter()
                .filter(|(place, kind)| place.iter().count() == 1 && wanted(*kind))
                .map(|(place, _)| &**place)
                .collect()
        };
        let directories =
            if self.archive.format == Format::Zip { self.tops() } else { at_top(|kind| kind == FileKind::Dir) };
        if self.state.enforce_toplevel
            && (directories.len() > 1 || !at_top(|kind| !matches!(kind, FileKind::Dir | FileKind::Symlink)).is_empty())
        {
            let problem = error!("Archive does not have a single top-level directory");
            return Err(problem.hint("set 'enforce_toplevel' to False, and have `name` be a directory of its own"));
        }
        Ok(())
    }

    /// Whether any path is missing, and those that are of the wrong kind.
    fn compare(&self) -> Result<(bool, Vec<String>)> {
        let class = |kind| if matches!(kind, FileKind::Dir | FileKind::Symlink) { kind } else { FileKind::File };
        let mut is_incomplete = false;
        let mut misfits = Vec::new();
        for (place, kind) in self.places.iter().filter(|(place, _)| place != Path::new(".")) {
            match self.host.lstat(self.directory.join(place))? {
                None => is_incomplete = true,
                Some(found) if class(found.kind) == class(*kind) => {}
                Some(_) => misfits.push(self.shown(place, *kind == FileKind::Dir)),
            }
        }
        let Extracted { force, clean, clean_parent, .. } = self.state;
        let may_remove = force || clean || clean_parent;
        if !misfits.is_empty() && !may_remove {
            let problem = error!("these paths exist, but are the incorrect type: {}", misfits.join(", "));
            return Err(problem.hint("set 'force' to True to remove them"));
        }
        Ok((is_incomplete || self.host.lstat(&self.directory)?.is_none(), misfits))
    }

    fn shown(&self, place: &Path, is_directory: bool) -> String {
        text(&self.directory.join(place)) + if is_directory { "/" } else { "" }
    }

    /// Makes room for the members, once it is known that they fit, and returns those changes.
    fn prepare(&self, misfits: &[String]) -> Result<Dict> {
        self.protect_archive()?;
        // A trial in memory finds a member that would escape, or that cannot be made, before anything is touched.
        self.host.try_out(|| self.make_room(misfits).and_then(|_| self.unpack_empty()))?;

        self.make_room(misfits)
    }

    /// No program can unpack into a preview, so this never uses one.
    fn foresee(&self, misfits: &[String]) -> Result<()> {
        self.prepare(misfits)?;
        self.unpack(PREVIEWED_BYTES)?;
        self.set_owner().map(drop)
    }

    fn extract(&self, misfits: &[String], comment: String) -> Result<Outcome> {
        let changes = self.prepare(misfits)?;
        let mut files = if self.uses_program() {
            let output = self.host.run(&self.options.command(&self.archive, &self.directory))?;
            if !output.success() {
                return Ok(Outcome::failed("The archive could not be extracted", cmd::report(&output)));
            }
            for (place, _) in &self.places {
                self.host.label(&self.directory.join(place));
            }
            output.stdout_text().lines().map(str::to_owned).collect()
        } else {
            self.unpack(u64::MAX)?
        };
        if self.set_owner()? {
            changes.insert("updated ownership", true);
        }
        let limit = self.state.trim_output.as_ref().filter(|limit| limit.is_truthy());
        let limit = limit.map(|limit| limit.to_str().parse().unwrap_or(100)).filter(|limit| files.len() > *limit);
        if let Some(limit) = limit {
            files.truncate(limit);
            files.extend((self.archive.format == Format::Zip).then(|| format!("List trimmed after {limit} files.")));
        }
        changes.insert("extracted_files", files);
        Ok(Outcome::changed(comment, changes))
    }

    fn uses_program(&self) -> bool {
        let has_options = self.state.options.as_ref().is_some_and(|options| !options.trim().is_empty());
        match self.archive.format {
            Format::Zip => has_options || self.state.use_cmd_unzip,
            Format::Tar => self.state.options.is_some(),
        }
    }

    /// Fails if a member would take the place of the archive, or of something on the way to it.
    fn protect_archive(&self) -> Result<()> {
        let route = Route::to(self.host, &self.archive.path)?;
        for (place, kind) in &self.places {
            let path = self.directory.join(place);
            if *kind != FileKind::Dir || !self.host.is_dir(&path) {
                route.protect(self.host, &path)?;
            }
        }
        Ok(())
    }

    /// Removes what was asked, makes the directory, and returns those changes.
    fn make_room(&self, misfits: &[String]) -> Result<Dict> {
        let host = self.host;
        let changes = Dict::new();
        let name = text(&self.directory.join(""));
        let owner = self.state.ownership.attributes(host, Mode(None))?;
        let is_directory = |top: &Path| {
            self.places.iter().any(|(place, kind)| place.starts_with(top) && (place != top || *kind == FileKind::Dir))
        };
        let mut doomed = match self.state.clean {
            _ if self.state.clean_parent => vec![name.clone()],
            true => self.tops().into_iter().map(|top| self.shown(top, is_directory(top))).collect(),
            false => misfits.to_vec(),
        };
        doomed.retain(|path| matches!(host.lstat(path.trim_end_matches('/')), Ok(Some(_))));
        let route = Route::to(host, &self.archive.path)?;
        for path in doomed.iter().map(|path| PathBuf::from(normalize(path))) {
            let is_inside = path == self.directory
                || host.real_path(path.parent().unwrap_or(&path))?.starts_with(host.real_path(&self.directory)?);
            if path == Path::new("/") || !is_inside {
                bail!("refusing to remove {}", path.display());
            }
            if host.lstat(&path)?.is_some() {
                route.remove_around(host, &path)?;
            }
        }
        match doomed.is_empty() {
            true => {}
            false if self.state.clean_parent => {
                changes.insert("removed", format!("Directory {name} was removed prior to the extraction"))
            }
            false => changes.insert("removed", doomed),
        }
        if !host.is_dir(&self.directory) {
            host.make_dirs(&self.directory, Attributes { gid: None, ..owner })?;
            changes.insert("directories_created", vec![name]);
        }
        Ok(changes)
    }

    fn unpack_empty(&self) -> Result<()> {
        let mut unpacker = Unpacker::new(self.host, &self.directory, self.options.strip)?;
        self.members.iter().try_for_each(|member| unpacker.add(member.clone(), &mut io::empty()))
    }

    /// Writes no more than `budget` bytes of content, and returns the members' names.
    fn unpack(&self, mut budget: u64) -> Result<Vec<String>> {
        let mut unpacker = Unpacker::new(self.host, &self.directory, self.options.strip)?;

        self.archive.visit(&mut |mut member, content| {
            member.attributes.mode.take_if(|_| self.archive.format == Format::Zip && !self.state.extract_perms);
            let mut content = content.take(budget);
            unpacker.add(member, &mut content).map(|()| budget = content.limit())
        })?;
        if budget == 0 || !self.options.only_strip {
            self.host.doubt(&format!("the archive unpacked in {}", self.directory.display()));
        }
        unpacker.finish().map(|()| self.members.iter().map(|member| text(&member.name)).collect())
    }

    fn wrongly_owned(&self) -> Result<Vec<(PathBuf, Metadata)>> {
        let host = self.host;
        let ownership = &self.state.ownership;
        if ownership.user.0.is_none() && ownership.group.0.is_none() {
            return Ok(Vec::new());
        }
        let tops = match &self.state.enforce_ownership_on {
            Some(path) => vec![host.require(path).map(|_| PathBuf::from(path))?],
            None => self.tops().into_iter().map(|top| self.directory.join(top)).collect(),
        };
        let mut files = Vec::new();
        for top in tops {
            let Some(file) = host.lstat(&top)? else { continue };
            files.extend(if file.is_dir() { host.walk(&top)? } else { Vec::new() });
            files.push((top, file));
        }
        files.retain(|(_, file)| !ownership.differences(host, Mode(None), file).is_empty());
        Ok(files)
    }

    /// Says whether anything changed.
    fn set_owner(&self) -> Result<bool> {
        let files = self.wrongly_owned()?;
        files.iter().try_for_each(|(path, file)| self.state.ownership.enforce(self.host, Mode(None), path, file))?;
        Ok(!files.is_empty())
    }
}
