//! Bringing one file to its wanted content, owner and mode. One comparison serves the preview and the real run.

use std::path::{Path, PathBuf};

use natron_api::{Ignored, Inspection, Outcome, Params, Plan};
use natron_data::{Dict, Result, bail, dict};
use natron_host::{Attributes, Command, Metadata};

use super::access::{Mode, Ownership, octal};
use super::backup::BackupMode;
use super::labels::Labels;
use super::paths::{parent, provide_parent, text};
use super::payload::Payload;
use crate::{Ctx, words};

/// How a file is written and its change reported.
#[derive(Clone, Params)]
pub(super) struct Writing {
    /// Make missing directories above it, with its owner.
    #[default(false)]
    pub makedirs: bool,
    /// The mode of those directories. By default it is the file's, with the right to enter.
    pub dir_mode: Mode,
    pub backup: BackupMode,
    /// Show the diff.
    #[default(true)]
    #[alias("show_diff")]
    pub show_changes: bool,
    /// Show a diff for a new file too.
    #[default(false)]
    new_file_diff: bool,
    /// Write to the file that a link leads to, and keep the link.
    #[default(true)]
    pub follow_symlinks: bool,
    /// A command that must accept the new content before it is put in place. It is given a copy's path.
    check_cmd: Vec<String>,
    /// The directory for that copy.
    tmp_dir: Option<PathBuf>,
    /// The end of that copy's name, such as `.conf`.
    tmp_ext: Option<String>,
    pub labels: Labels,
    leniency: Leniency,
    _windows: Windows,
}

#[derive(Clone, Params)]
pub(super) struct Windows {
    /// It is for Windows.
    _win_owner: Ignored,
    /// It is for Windows.
    _win_perms: Ignored,
    /// It is for Windows.
    _win_deny_perms: Ignored,
    /// It is for Windows.
    _win_inheritance: Ignored,
    /// It is for Windows.
    _win_perms_reset: Ignored,
}

/// Differences that are written, but that do not fire `watch` or `onchanges`.
#[derive(Clone, Params)]
struct Leniency {
    /// Lines that only moved do not fire `watch` or `onchanges`.
    #[default(false)]
    ignore_ordering: bool,
    /// Nor does white space at the ends of lines.
    #[default(false)]
    ignore_whitespace: bool,
    /// Nor does what follows these marks.
    ignore_comment_characters: Vec<String>,
}

impl Leniency {
    fn is_asked(&self) -> bool {
        self.ignore_ordering || self.ignore_whitespace || !self.ignore_comment_characters.is_empty()
    }

    fn excuses(&self, diff: &str) -> bool {
        let side = |sign: char| {
            let lines = diff.split_inclusive('\n').skip(2).filter_map(|line| line.strip_prefix(sign));
            let marks = &self.ignore_comment_characters;
            let code = lines.map(|line| marks.iter().fold(line, |line, mark| line.split(mark).next().unwrap_or(line)));
            let mut code: Vec<&str> =
                code.map(|line| if self.ignore_whitespace { line.trim() } else { line }).collect();
            code.retain(|line| !line.is_empty());
            code.sort_unstable();
            code
        };
        diff.starts_with("---") && side('-') == side('+')
    }
}

pub(super) struct Wanted {
    pub name: PathBuf,
    /// `None` leaves the content as it is, and makes a missing file empty.
    pub payload: Option<Payload>,
    /// Salt reports the mode of a new file differently when it came from a `source`.
    pub is_sourced: bool,
    pub ownership: Ownership,
    pub mode: Mode,
    pub writing: Writing,
}

/// What is at a file's name now.
pub(super) struct Existing {
    /// Where links lead, if they are followed.
    pub path: PathBuf,
    /// A regular file, or a link that is not followed.
    pub file: Option<Metadata>,
}

impl Writing {
    pub fn look_at(&self, ctx: &Ctx, name: &Path) -> Result<Existing> {
        let host = ctx.host();
        let mut existing = Existing { path: name.to_owned(), file: host.lstat(name)? };
        if existing.file.is_some_and(|file| file.is_symlink()) && (self.follow_symlinks || host.is_dir(name)) {
            existing = Existing { path: host.follow(name)?, file: host.stat(name)? };
        }
        match existing.file {
            Some(file) if file.is_dir() => bail!("Specified target {} is a directory", name.display()),
            Some(file) if !file.is_file() && !file.is_symlink() => {
                bail!("{} is not a regular file", existing.path.display())
            }
            _ => Ok(existing),
        }
    }
}

impl Wanted {
    pub fn inspect(self, ctx: &Ctx, existing: Existing) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let name = text(&self.name);
        let (diff, is_excused) = self.content_change(ctx, &existing)?;
        let predicted = Dict::new();
        match &existing.file {
            None if !self.writing.new_file_diff || self.payload.is_none() => predicted.insert("newfile", &name),
            _ => {
                if let Some(diff) = &diff {
                    predicted.insert("diff", diff);
                }
            }
        }
        if let Some(file) = &existing.file {
            predicted.update(&self.ownership.differences(host, self.mode, file));
            predicted.update(&self.writing.labels.differences(host, &existing.path)?);
        }
        if predicted.is_empty() {
            return Ok(Outcome::unchanged(format!("File {name} is in the correct state")).into());
        }
        let mut comment = format!("The file {name} is set to be changed");
        if !self.writing.check_cmd.is_empty() {
            comment += ", if check_cmd accepts it";
        }
        let is_excused = self.writing.leniency.is_asked() && is_excused;
        let mark = move |outcome: Outcome| if is_excused { outcome.with("skip_req", true) } else { outcome };
        let mut plan = Plan::new(comment, predicted, move || self.apply(ctx, &existing, diff).map(mark)).rehearsed();
        plan.prediction = mark(plan.prediction);
        Ok(plan.into())
    }

    /// The `diff` to report if the content is wrong, and whether leniency excuses it.
    fn content_change(&self, ctx: &Ctx, existing: &Existing) -> Result<(Option<String>, bool)> {
        let host = ctx.host();
        let writing = &self.writing;
        let Some(payload) = &self.payload else { return Ok((None, existing.file.is_some())) };
        let old = match &existing.file {
            None if writing.new_file_diff => Payload::Bytes(Vec::new()),
            None => return Ok((Some("New file".into()), false)),
            // Salt shows how `contents` differ from the file behind a link that they replace.
            Some(file) if file.is_symlink() => match host.stat(&existing.path)?.filter(Metadata::is_file) {
                Some(behind) if !self.is_sourced && !payload.is_in(host, &existing.path, &behind)? => {
                    Payload::File(existing.path.clone())
                }
                _ => return Ok((Some("Replace symbolic link with regular file".into()), false)),
            },
            Some(file) if payload.is_in(host, &existing.path, file)? => return Ok((None, true)),
            Some(_) => Payload::File(existing.path.clone()),
        };
        let diff = payload.diff_from(host, &old, ("", ""))?;
        let is_excused = existing.file.is_some() && writing.leniency.excuses(&diff);
        let shown = match writing.show_changes {
            _ if ctx.opts().flag("obfuscate_templates") => "<Obfuscated Template>".into(),
            false => "<show_changes=False>".into(),
            true => diff,
        };
        Ok((Some(shown), is_excused))
    }

    fn apply(&self, ctx: &Ctx, Existing { path, file }: &Existing, diff: Option<String>) -> Result<Outcome> {
        let host = ctx.host();
        let name = text(&self.name);
        let attributes = self.ownership.attributes(host, self.mode)?;
        // A file that replaces a link takes after the file that the link led to.
        let old = if file.is_some_and(|file| file.is_symlink()) && diff.is_some() { host.stat(path)? } else { *file };
        let attributes = old.map_or(attributes, |old| attributes.or(old.attributes()));
        let empty = Payload::Bytes(Vec::new());
        let rewrite = (diff.is_some() || file.is_none()).then(|| self.payload.as_ref().unwrap_or(&empty));
        if let Some(payload) = rewrite.or(self.payload.as_ref()) {
            // As in Salt, a preview does not run `check_cmd`: it may need what earlier states have not really
            // installed.
            host.with_real_file(|| self.check(ctx, payload, attributes))?;
        }
        match rewrite {
            Some(payload) => self.write(ctx, path, payload, attributes, file.is_some_and(|file| file.is_file()))?,
            None => host.set_attributes(path, attributes)?,
        }
        let changes = match diff {
            Some(diff) => dict! { "diff" => diff },
            None if file.is_none() => dict! { "new" => format!("file {name} created") },
            None => Dict::new(),
        };
        changes.update(&match &old {
            Some(old) => self.ownership.differences(host, self.mode, old),
            None => self.access_of_new_file(ctx, path)?,
        });
        if let Err(problem) =
            host.with_real_file(|| self.writing.labels.enforce(ctx, path, rewrite.is_some(), &changes))
        {
            return Ok(Outcome::failed(problem.to_string(), changes));
        }
        let comment = if changes.contains("new") { "Empty file".to_owned() } else { format!("File {name} updated") };
        Ok(Outcome::changed(comment, changes))
    }

    fn write(&self, ctx: &Ctx, path: &Path, payload: &Payload, attributes: Attributes, replaces: bool) -> Result<()> {
        let Writing { makedirs, dir_mode, backup, .. } = &self.writing;
        if replaces {
            backup.save(ctx, path)?;
        }
        let directories = Attributes { mode: dir_mode.or(self.mode.for_directory()).0, ..attributes };
        let provide_parent = || provide_parent(ctx.host(), path, *makedirs, directories);
        if *makedirs && !replaces {
            provide_parent()?;
        }
        // A missing directory is the better explanation of a failure.
        ctx.host().write_over(path, payload.content(), attributes).or_else(|problem| provide_parent().and(Err(problem)))
    }

    /// Salt makes a new file as itself, privately if it has a mode or a source, and reports each change from that.
    fn access_of_new_file(&self, ctx: &Ctx, path: &Path) -> Result<Dict> {
        const SETGID: u32 = 0o2000;
        let host = ctx.host();
        let (uid, mut gid) = host.ids();
        if self.ownership.group.0.is_some() {
            gid = host
                .stat(parent(path))?
                .filter(|directory| directory.mode & SETGID != 0)
                .map_or(gid, |directory| directory.gid);
        }
        let changes = self.ownership.owner_differences(host, (uid, gid));
        let mode = if self.is_sourced && self.mode.0.is_none() { Some(host.require(path)?.mode) } else { self.mode.0 };
        if let Some(mode) = mode
            && mode != 0o600
        {
            changes.insert("mode", octal(mode));
        }
        Ok(changes)
    }

    fn check(&self, ctx: &Ctx, payload: &Payload, attributes: Attributes) -> Result<()> {
        let host = ctx.host();
        let Writing { check_cmd, tmp_dir, tmp_ext, .. } = &self.writing;
        for line in check_cmd {
            let words = words::split(line)?;
            let Some((program, args)) = words.split_first() else { continue };
            let directory = tmp_dir.as_deref().filter(|it| it.has_root());
            let suffix = tmp_ext.as_deref().unwrap_or_default();
            let copy = ctx.host().temporary_file(directory, suffix, &mut payload.open(host)?, attributes)?;
            let output = host.run(&Command::new(program).args(args).arg(&copy).merge_stderr(true));
            let output =
                output.map_err(|problem| problem.context("check_cmd execution failed").blaming("check_cmd"))?;
            if !output.success() {
                bail!("check_cmd execution failed\n{}", output.stdout_text().trim_end());
            }
        }
        Ok(())
    }
}
