use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use natron_api::{Extras, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, bail, dict, error};

use super::access::{Mode, ModeOrKeep, octal};
use super::clean;
use super::directory::Directory;
use super::links::Symlink;
use super::managed::{Managed, Settings};
use super::paths::{parent, text, vet_name};
use super::selection::{Entry, Selection};
use crate::Ctx;
use crate::source::{Location, Retrieval};

/// Copies a directory of the state tree, managing each file as `file.managed` does.
#[derive(Params)]
#[manages(Tree)]
pub(super) struct Recurse {
    selection: Selection,
    /// Remove whatever else the directory holds, except the files of the states that this one requires.
    #[default(false)]
    clean: bool,
    /// The mode of files, or `keep` for that of each source.
    file_mode: ModeOrKeep,
    /// The mode of directories that are made for links.
    sym_mode: Mode,
    /// Remove a file or directory that is in a link's way.
    #[default(false)]
    force_symlinks: bool,
    /// Refused: give `file_mode` and `dir_mode`.
    mode: Option<Value>,
    settings: Settings,
}

/// Where some `salt://` files are on this machine.
fn local_paths(ctx: &Ctx, sources: &[String]) -> Result<Vec<PathBuf>> {
    sources.iter().map(|source| Location::parse(ctx, source)?.fetch_latest(ctx, &Retrieval::default())).collect()
}

/// Work on one path.
enum Step<'a> {
    Ready(Inspection<'a>),
    /// Something of the wrong kind is there, and `clean` allows its removal. The path is looked at after that.
    Replace(Entry),
}

impl State<Ctx> for Recurse {
    fn vet(&self) -> Result<()> {
        vet_name(&self.selection.name)
    }

    fn inspect(mut self, ctx: &Ctx) -> Result<Inspection<'_>> {
        if self.mode.is_some() {
            return Err(error!("'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.")
                .blaming("mode"));
        }
        let host = ctx.host();
        let directory = self.selection.directory(ctx)?;
        let exists = host.is_dir(&directory);
        if !exists && host.exists(&directory) {
            bail!("The path {} exists and is not a directory", directory.display());
        }
        self.settings.writing.makedirs = true;
        let Some(entries) = self.selection.entries(ctx, &directory)? else {
            return Err(error!("Recurse failed: none of the specified sources were found").blaming("source"));
        };
        let strays = match self.clean && exists {
            true => clean::strays(ctx, &directory, entries.keys().cloned().collect(), &self.selection.exclude_pat)?,
            false => Vec::new(),
        };
        let sources: Vec<String> = entries.values().filter_map(Entry::source).collect();
        let mut doomed = strays.clone();
        let mut report = Report::default();
        let mut steps = Vec::new();
        for (path, step) in self.steps(ctx, &directory, entries) {
            match &step {
                Step::Ready(Inspection::Done(outcome)) if outcome.result == Some(true) => continue,
                Step::Ready(Inspection::Done(outcome)) => report.add(&path, outcome),
                Step::Ready(Inspection::Plan(plan)) => report.add(&path, &plan.prediction),
                Step::Replace(_) => {
                    doomed.push(path.clone());
                    report.add(&path, &Outcome::predicted("It would be replaced", dict! { "diff" => "Replaced" }));
                }
            }
            steps.push((path, step));
        }
        if steps.is_empty() && strays.is_empty() && exists {
            return Ok(
                Outcome::unchanged(format!("The directory {} is in the correct state", directory.display())).into()
            );
        }
        if !doomed.is_empty() {
            clean::protect_sources(ctx, &local_paths(ctx, &sources)?, &doomed)?;
        }
        if !strays.is_empty() {
            let removed = clean::outermost(&strays);
            report.comments.push(format!("#### removed ####\n{}", removed.join("\n")));
            report.changes.insert("removed", removed);
        }
        let apply = move || self.apply(ctx, &directory, exists, steps, &strays);
        Ok(Plan::new(report.comments.join("\n\n"), report.changes, apply).rehearsed().into())
    }

    fn extras(args: &Dict) -> Extras {
        Managed::extras(args)
    }
}

impl Recurse {
    fn steps<'a>(&self, ctx: &'a Ctx, directory: &Path, entries: BTreeMap<PathBuf, Entry>) -> Vec<(PathBuf, Step<'a>)> {
        let host = ctx.host();
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|(_, entry)| (*entry != Entry::Directory, matches!(entry, Entry::Link(_))));
        let step = |(path, entry): (PathBuf, Entry)| {
            let is_wrong_kind = match entry {
                Entry::Directory => host.exists(&path) && !host.is_dir(&path),
                Entry::File(_) => self.settings.replace && host.is_dir(&path),
                Entry::Link(_) => false,
            };
            let step = match self.check_contained(ctx, directory, &path, &entry) {
                Err(problem) => Step::Ready(Outcome::from(problem).into()),
                Ok(()) if self.clean && is_wrong_kind => Step::Replace(entry),
                Ok(()) => Step::Ready(self.inspect_entry(ctx, &path, &entry)),
            };
            (path, step)
        };
        entries.into_iter().map(step).collect()
    }

    /// Whoever can write in the directory could otherwise plant a link there, and have files written anywhere.
    fn check_contained(&self, ctx: &Ctx, directory: &Path, path: &Path, entry: &Entry) -> Result<()> {
        let host = ctx.host();
        let is_followed =
            *entry == Entry::Directory || (matches!(entry, Entry::File(_)) && self.settings.writing.follow_symlinks);
        let followed = if is_followed { path } else { parent(path) };
        let has_link = followed.ancestors().take_while(|above| *above != directory).any(|above| host.is_symlink(above));
        if has_link && !host.real_path(followed)?.starts_with(host.real_path(directory)?) {
            bail!("{} is reached through a link that leads out of {}", path.display(), directory.display());
        }
        Ok(())
    }

    fn inspect_entry<'a>(&self, ctx: &'a Ctx, path: &Path, entry: &Entry) -> Inspection<'a> {
        let like = || self.settings.ownership.to_args().with("name", text(path)).with("makedirs", true);
        let inspection = match entry {
            Entry::Directory => {
                let args = like().with("mode", self.settings.writing.dir_mode.0.map(octal));
                args.bind().and_then(|state: Directory| state.inspect(ctx))
            }
            Entry::File(source) => {
                self.settings.clone().inspect_source(ctx, path.to_owned(), &source.into(), self.file_mode)
            }
            Entry::Link(target) => {
                let args = like()
                    .with("target", target)
                    .with("force", self.force_symlinks)
                    .with("mode", self.sym_mode.0.map(octal));
                args.bind().and_then(|state: Symlink| state.inspect(ctx))
            }
        };
        inspection.unwrap_or_else(|problem| Outcome::from(problem).into())
    }

    fn apply<'a>(
        &self,
        ctx: &'a Ctx,
        directory: &Path,
        existed: bool,
        steps: Vec<(PathBuf, Step<'a>)>,
        strays: &[PathBuf],
    ) -> Result<Outcome> {
        let host = ctx.host();
        host.make_dirs(directory, self.settings.ownership.attributes(host, self.settings.writing.dir_mode)?)?;
        let backup = &self.settings.writing.backup;
        let mut report = Report::default();
        // Salt does not report making the directory itself.
        for (path, step) in steps.into_iter().filter(|(path, _)| existed || path != directory) {
            let inspection = match step {
                Step::Ready(inspection) => Ok(inspection),
                Step::Replace(entry) => clean::remove(ctx, std::slice::from_ref(&path), backup)
                    .map(|_| self.inspect_entry(ctx, &path, &entry)),
            };
            report.add(&path, &inspection.and_then(Inspection::settle).unwrap_or_else(Outcome::from));
        }
        let removed = clean::remove(ctx, strays, backup)?;
        if !removed.is_empty() {
            report.changes.update(&dict! { "removed" => removed });
        }
        Ok(match report.comments.is_empty() {
            true => Outcome::changed(format!("Recursively updated {}", directory.display()), report.changes),
            false => Outcome::failed(report.comments.join("\n\n"), report.changes),
        })
    }
}

/// The changes by path, and the comments of whatever failed or is only predicted.
#[derive(Default)]
struct Report {
    changes: Dict,
    comments: Vec<String>,
}

impl Report {
    fn add(&mut self, path: &Path, outcome: &Outcome) {
        if !outcome.changes.is_empty() {
            self.changes.insert(text(path), outcome.changes.clone());
        }
        if outcome.result != Some(true) {
            self.comments.push(format!("#### {} ####\n{}", path.display(), outcome.comment.trim_end()));
        }
    }
}
