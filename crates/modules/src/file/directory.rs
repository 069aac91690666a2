use std::path::{Path, PathBuf};

use natron_api::{FromValue, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_host::{Host, Metadata};

use super::access::{Account, Mode, Ownership};
use super::backup::BackupMode;
use super::clean;
use super::paths::{Patterns, absolute, normalize, provide_parent, text, vet_name};
use super::wanted::Windows;
use crate::Ctx;

/// Makes a directory, and gives it and what it holds an owner and a mode.
#[derive(Params)]
#[manages(Directory)]
#[expands_home]
pub(super) struct Directory {
    /// The directory's absolute path.
    name: String,
    ownership: Ownership,
    /// The mode of directories.
    dir_mode: Mode,
    /// The same as `dir_mode`.
    mode: Mode,
    /// The mode of files, with `recurse`. It defaults to that of directories.
    file_mode: Mode,
    /// What to enforce on everything inside: `user`, `group` and `mode`. The list may also hold `ignore_files`,
    /// `ignore_dirs`, and `silent`, which leaves each file's change out of the report.
    recurse: Recursion,
    /// How many levels down to go.
    max_depth: Option<usize>,
    /// Make missing directories above it, with its owner and mode.
    #[default(false)]
    makedirs: bool,
    /// Remove all that it holds, except the files of the states that this one requires.
    #[default(false)]
    clean: bool,
    /// Patterns for relative paths that `clean` leaves, with all that they hold. `E@` starts a regular expression.
    exclude_pat: Patterns,
    /// Change what links lead to, and not the links.
    #[default(false)]
    follow_symlinks: bool,
    /// Remove a file or link that is in the way.
    #[default(false)]
    force: bool,
    /// Move a file or link that is in the way to this path.
    backupname: Option<PathBuf>,
    /// Accept a link to a directory.
    #[default(true)]
    allow_symlink: bool,
    /// Leave the directory's own owner and mode alone.
    #[default(false)]
    children_only: bool,
    backup: BackupMode,
    _windows: Windows,
}

#[derive(Default)]
struct Recursion(Vec<String>);

impl FromValue for Recursion {
    const KIND: &'static str = "list";

    fn from_value(value: &Value) -> Result<Self> {
        const WORDS: [&str; 6] = ["user", "group", "mode", "ignore_files", "ignore_dirs", "silent"];
        let words = Self(Vec::from_value(if value.is_truthy() { value } else { &Value::None })?);
        if let Some(word) = words.0.iter().find(|word| !WORDS.contains(&word.as_str())) {
            return Err(error!("expected a list of {}", WORDS.join(", ")).suggest(word, WORDS));
        }
        if words.has("ignore_files") && words.has("ignore_dirs") {
            bail!("ignore_files and ignore_dirs cannot both be given");
        }
        Ok(words)
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }
}

impl Recursion {
    fn has(&self, word: &str) -> bool {
        self.0.iter().any(|given| given == word)
    }
}

/// A file whose owner or mode is wrong.
struct Repair {
    /// As it is reported.
    name: String,
    path: PathBuf,
    file: Metadata,
    ownership: Ownership,
    mode: Mode,
    changes: Dict,
}

impl State<Ctx> for Directory {
    fn vet(&self) -> Result<()> {
        vet_name(&self.name)
    }

    fn inspect(mut self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let path = absolute(host, self.name.strip_suffix('/').filter(|name| !name.is_empty()).unwrap_or(&self.name))?;
        if self.clean && self.max_depth.is_some() {
            return Err(error!("Cannot specify both max_depth and clean").blaming("max_depth"));
        }
        self.dir_mode = self.dir_mode.or(self.mode);
        let found = host.lstat(&path)?;
        let is_directory =
            |found: &Metadata| found.is_dir() || (self.allow_symlink && !self.force && host.is_dir(&path));
        match found {
            Some(found) if is_directory(&found) => self.repair(ctx, path, found),
            obstacle => self.create(ctx, path, obstacle),
        }
    }
}

impl Directory {
    fn create(self, ctx: &Ctx, path: PathBuf, obstacle: Option<Metadata>) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let name = text(&path);
        let predicted = Dict::new();
        let changes = Dict::new();
        let kind = if obstacle.is_some() && host.is_file(&path) { "File" } else { "Symlink" };
        match (obstacle, &self.backupname) {
            (None, _) => {}
            (Some(_), Some(backup)) => {
                if host.lstat(backup)?.is_some() {
                    if !self.force {
                        return Err(error!("File exists where the backup target {} should go", backup.display())
                            .blaming("backupname"));
                    }
                    predicted.insert(
                        "forced",
                        format!("Existing file at backup path {} would be removed", backup.display()),
                    );
                }
                predicted.insert("backup", format!("{name} would be renamed to {}", backup.display()));
            }
            (Some(_), None) if self.force => {
                predicted.insert("forced", format!("{kind} would be forcibly replaced"));
                changes.insert("forced", format!("{kind} was forcibly replaced"));
            }
            (Some(_), None) => bail!("Specified location {name} exists and is a {}", kind.to_lowercase()),
        }
        predicted.insert(&name, dict! { "directory" => "new" });
        changes.insert(&name, dict! { "directory" => "new" });
        let make = move || {
            let attributes = self.ownership.attributes(host, self.dir_mode)?;
            match (obstacle, &self.backupname) {
                (Some(_), Some(backup)) => super::moving::move_over(host, &path, backup)?,
                (Some(_), None) => {
                    self.backup.save(ctx, &path)?;
                    host.remove(&path)?;
                }
                (None, _) => {
                    if let Err(problem) = provide_parent(host, &path, self.makedirs, attributes) {
                        // Salt lists the directory among the changes even so.
                        return Ok(Outcome::failed(problem.to_string(), changes));
                    }
                }
            }
            host.make_dirs(&path, attributes)?;
            Ok(Outcome::changed(format!("Directory {} created", path.display()), changes))
        };
        Ok(Plan::new(describe(&predicted), predicted, make).rehearsed().into())
    }

    fn repair(self, ctx: &Ctx, path: PathBuf, found: Metadata) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let name = text(&path);
        let mut repairs = self.repairs_inside(host, &path)?;
        let predicted: Dict = repairs.iter().map(|repair| (&repair.name, repair.changes.clone())).collect();
        if let Some(top) =
            self.repair_of(host, &path, found, &self.ownership, self.dir_mode)?.filter(|_| !self.children_only)
        {
            // With `recurse`, Salt lists under the directory's name only the kinds of change that recurse.
            let is_listed = |(key, _): &(Value, Value)| self.recurse.has(&key.to_str()) || self.recurse.0.is_empty();
            let listed: Dict = top.changes.items().into_iter().filter(is_listed).collect();
            if !listed.is_empty() || predicted.is_empty() {
                predicted.insert(&name, if listed.is_empty() { top.changes.clone() } else { listed });
            }
            repairs.push(top);
        }
        let strays = if self.clean {
            clean::strays(ctx, Path::new(&normalize(&name)), Vec::new(), &self.exclude_pat)?
        } else {
            Vec::new()
        };
        for stray in &strays {
            predicted.insert(text(stray), dict! { "removed" => "Removed due to clean" });
        }
        if predicted.is_empty() {
            self.ownership.attributes(host, self.dir_mode)?;
            return Ok(Outcome::unchanged(format!("The directory {name} is in the correct state")).into());
        }
        let changes = if self.recurse.has("silent") {
            dict! { "recursion" => "Changes silenced" }
        } else {
            predicted.shallow_copy()
        };
        let apply = move || {
            for Repair { name: repaired, path, file, ownership, mode, changes: made } in repairs.iter().rev() {
                ownership.enforce(host, *mode, path, file)?;
                if *repaired != name || !self.recurse.has("silent") {
                    changes.update(made);
                }
            }
            if let Some(mode) = self.last_mode(&repairs, &name) {
                changes.insert("mode", mode);
            }
            if !strays.is_empty() {
                changes.insert("removed", clean::remove(ctx, &strays, &self.backup)?);
            }
            Ok(self.outcome(&name, changes))
        };
        Ok(Plan::new(describe(&predicted), predicted, apply).rehearsed().into())
    }

    /// Salt reports the mode that it set last. It goes directory by directory, and through files before directories.
    fn last_mode(&self, repairs: &[Repair], name: &str) -> Option<Value> {
        let inside = repairs.iter().filter(|repair| repair.name != name && repair.changes.contains("mode"));
        inside.max_by_key(|repair| (Path::new(&repair.name).parent(), repair.file.is_dir()))?.changes.get("mode")
    }

    fn outcome(&self, name: &str, changes: Dict) -> Outcome {
        let lacking = [("user", &self.ownership.user), ("group", &self.ownership.group)];
        match lacking.iter().find(|(word, account)| self.recurse.has(word) && account.0.is_none()) {
            Some((word, _)) => Outcome::failed(format!("{word} not specified, but `recurse` names it"), changes),
            None => Outcome::changed(format!("Directory {name} updated"), changes),
        }
    }

    fn repairs_inside(&self, host: &Host, directory: &Path) -> Result<Vec<Repair>> {
        if self.recurse.0.is_empty() {
            return Ok(Vec::new());
        }
        let account = |word, account: &Account| if self.recurse.has(word) { account.clone() } else { Account(None) };
        let ownership =
            Ownership { user: account("user", &self.ownership.user), group: account("group", &self.ownership.group) };
        let mut repairs = Vec::new();
        for (path, file) in host.walk_to_depth(directory, self.max_depth.unwrap_or(usize::MAX))? {
            let (ignored, mode) = match file.is_dir() || (file.is_symlink() && host.is_dir(&path)) {
                true => ("ignore_dirs", self.dir_mode),
                false => ("ignore_files", self.file_mode.or(self.dir_mode)),
            };
            if !self.recurse.has(ignored) {
                let mode = if self.recurse.has("mode") { mode } else { Mode(None) };
                repairs.extend(self.repair_of(host, &path, file, &ownership, mode)?);
            }
        }
        Ok(repairs)
    }

    fn repair_of(
        &self,
        host: &Host,
        name: &Path,
        file: Metadata,
        ownership: &Ownership,
        mode: Mode,
    ) -> Result<Option<Repair>> {
        let (path, file) = match file.is_symlink() && self.follow_symlinks && host.exists(name) {
            true => (host.follow(name)?, host.require(name)?),
            false => (name.to_owned(), file),
        };
        let changes = ownership.differences(host, mode, &file);
        Ok((!changes.is_empty()).then(|| Repair {
            name: text(name),
            path,
            file,
            ownership: ownership.clone(),
            mode,
            changes,
        }))
    }
}

fn describe(changes: &Dict) -> String {
    let mut comment = String::from("The following files will be changed:\n");
    for (path, change) in changes.items() {
        for (key, value) in change.as_dict().map(Dict::items).unwrap_or_default() {
            comment += &format!("{path}: {key} - {value}\n");
        }
    }
    comment
}
