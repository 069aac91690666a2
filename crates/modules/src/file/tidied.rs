use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::tz::TimeZone;
use natron_api::{FromValue, Inspection, Outcome, Params, Plan, State};
use natron_data::regex::{Flags, Regex};
use natron_data::{Result, Value, bad_argument, dict, error};
use natron_host::{Host, Metadata};

use super::housekeeping::{existing_directory, local_time};
use super::paths::text;
use crate::Ctx;

/// A number of bytes, or text such as `10MB` or `1GiB`.
struct Size(u64);

impl FromValue for Size {
    const KIND: &'static str = "size";

    fn from_value(value: &Value) -> Result<Self> {
        let text = String::from_value(value)?.to_lowercase();
        let (number, unit) = text.split_at(text.find(|c: char| c.is_alphabetic()).unwrap_or(text.len()));
        let power = "bkmgtp".find(unit.chars().next().unwrap_or('b'));
        let base: f64 = if unit.len() == 2 { 1000.0 } else { 1024.0 };
        let size = number
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|number| *number >= 0.0)
            .zip(power)
            .map(|(number, power)| number * base.powi(power as i32));
        size.map(|size| Self(size as u64)).ok_or_else(|| error!("expected a size, such as 500 or 10MB"))
    }
}

/// Removes the files in a directory that are old or large. Only the limits that are given count, and with neither,
/// every file that matches is removed.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(super) struct Tidied {
    /// The directory's absolute path.
    name: String,
    /// The least age, in days. 0 is no limit.
    #[default(0)]
    age: Value,
    /// Regular expressions for the start of the names to remove. By default, all.
    matches: Option<Vec<String>>,
    /// Remove directories too, with all that they hold, unless any of that is excluded or within the limits.
    #[default(false)]
    rmdirs: bool,
    /// The least size, such as `500` or `10MB`. 0 is no limit.
    #[default(0)]
    size: Value,
    /// Regular expressions for the start of the names to keep.
    exclude: Vec<String>,
    /// Match whole paths, not names.
    #[default(false)]
    full_path_match: bool,
    /// Go into links to directories.
    #[default(false)]
    followlinks: bool,
    /// Which time gives the age: `atime`, `mtime` or `ctime`.
    #[default("atime")]
    time_comparison: String,
    /// Whether a file must be old `AND` large, or old `OR` large.
    #[default("OR")]
    age_size_logical_operator: String,
    /// `age` or `size`, to go by that alone.
    age_size_only: Option<String>,
    /// Remove links.
    #[default(true)]
    rmlinks: bool,
}

/// Picks one of a file's times.
type TimeOf = fn(&Metadata) -> SystemTime;

/// The limits in force.
struct Limits {
    /// In days, with the time that it is measured from.
    age: Option<(u32, TimeOf)>,
    size: Option<u64>,
    needs_both: bool,
}

impl Limits {
    fn are_reached_by(&self, file: &Metadata) -> bool {
        let day = |time| local_time(time, &TimeZone::system()).date();
        let is_old = self
            .age
            .map(|(days, time)| day(SystemTime::now()).duration_since(day(time(file))).as_hours() / 24 >= days.into());
        let is_large = self.size.map(|size| !file.is_dir() && !file.is_symlink() && file.size >= size);
        match (is_old, is_large) {
            (Some(is_old), Some(is_large)) if self.needs_both => is_old && is_large,
            (Some(is_old), Some(is_large)) => is_old || is_large,
            (Some(only), None) | (None, Some(only)) => only,
            (None, None) => true,
        }
    }
}

impl State<Ctx> for Tidied {
    fn vet(&self) -> Result<()> {
        self.limits().map(drop)
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let doomed = self.doomed(host, &existing_directory(host, &self.name)?)?;
        if doomed.is_empty() {
            return Ok(Outcome::unchanged(format!("Nothing to remove from directory {}", self.name)).into());
        }
        let changes = dict! { "removed" => doomed.iter().map(|path| text(path)).collect::<Vec<_>>() };
        let done = Outcome::changed(
            format!("Removed {} files or directories from directory {}", doomed.len(), self.name),
            changes.clone(),
        );
        let apply = move || {
            for path in &doomed {
                // Its program may have removed it meanwhile.
                if host.lstat(path)?.is_some() {
                    host.remove_tree(path)?;
                }
            }
            Ok(done)
        };
        Ok(Plan::new(format!("{} is set for tidy", self.name), changes, apply).rehearsed().into())
    }
}

impl Tidied {
    fn limits(&self) -> Result<Limits> {
        let only = self.age_size_only.as_deref().map(str::to_lowercase);
        let (uses_age, uses_size) = match only.as_deref() {
            None | Some("") => (true, true),
            Some("age") => (true, false),
            Some("size") => (false, true),
            _ => return Err(bad_argument!("age_size_only", "must be age or size")),
        };
        let mut limits = Limits { age: None, size: None, needs_both: false };
        if uses_age && self.age.is_truthy() {
            let days = u32::from_value(&self.age).map_err(|error| error.in_argument("age"))?;
            limits.age = (days > 0).then_some((days, self.time()?));
        }
        if uses_size && self.size.is_truthy() {
            let Size(bytes) = Size::from_value(&self.size).map_err(|error| error.in_argument("size"))?;
            limits.size = (bytes > 0).then_some(bytes);
        }
        let is_other_given = (!uses_age && self.age.is_truthy()) || (!uses_size && self.size.is_truthy());
        if is_other_given && limits.age.is_none() && limits.size.is_none() {
            return Err(bad_argument!("age_size_only", "names the limit that is not given")
                .hint("give that limit, or take `age_size_only` away"));
        }
        if limits.age.is_some() && limits.size.is_some() {
            limits.needs_both = match self.age_size_logical_operator.to_lowercase().as_str() {
                "and" => true,
                "or" => false,
                _ => return Err(bad_argument!("age_size_logical_operator", "must be AND or OR")),
            };
        }
        Ok(limits)
    }

    fn time(&self) -> Result<TimeOf> {
        match self.time_comparison.to_lowercase().as_str() {
            "atime" => Ok(|file| file.accessed),
            "mtime" => Ok(|file| file.modified),
            "ctime" => Ok(|file| file.changed),
            _ => Err(bad_argument!("time_comparison", "must be atime, mtime or ctime")),
        }
    }

    fn doomed(&self, host: &Host, directory: &Path) -> Result<Vec<PathBuf>> {
        let limits = self.limits()?;
        let mut doomed = Vec::new();
        // The directories that hold something that must stay.
        let mut needed = HashSet::new();
        for (path, file) in self.candidates(host, directory)? {
            let is_due = limits.are_reached_by(&file);
            let is_protected = self.is_named(&path, &self.exclude)? || (file.is_symlink() && !self.rmlinks);
            if is_protected || needed.contains(&path) || (!is_due && !file.is_dir()) {
                needed.extend(path.parent().map(Path::to_owned));
            } else if is_due
                && (self.rmdirs || !file.is_dir())
                && self.matches.as_ref().map_or(Ok(true), |patterns| self.is_named(&path, patterns))?
            {
                doomed.push(path);
            }
        }
        Ok(doomed)
    }

    /// What a directory holds comes before the directory, and its files before its directories.
    fn candidates(&self, host: &Host, directory: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
        let mut found = host.walk(directory)?;
        let mut next = 0;
        let mut seen = HashSet::from([host.require(directory)?.identity]);
        while let Some((path, file)) = found.get(next).cloned().filter(|_| self.followlinks) {
            if file.is_symlink()
                && host.stat(&path).ok().flatten().is_some_and(|it| it.is_dir() && seen.insert(it.identity))
            {
                found.extend(host.walk(path)?);
            }
            next += 1;
        }
        found.sort_by_key(|(path, file)| (std::cmp::Reverse(path.components().count()), file.is_dir()));
        Ok(found)
    }

    fn is_named(&self, path: &Path, patterns: &[String]) -> Result<bool> {
        let name = text(if self.full_path_match { path } else { Path::new(path.file_name().unwrap_or_default()) });
        for pattern in patterns {
            if Regex::new(pattern, Flags::NONE)?.match_start(&name)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
