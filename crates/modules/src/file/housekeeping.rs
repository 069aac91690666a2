//! States that remove empty directories and old backups.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use natron_api::{FromValue, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, dict, error};
use natron_host::Host;

use super::paths::{absolute, missing, text};
use crate::Ctx;

pub(super) fn existing_directory(host: &Host, name: &str) -> Result<PathBuf> {
    Some(absolute(host, name)?)
        .filter(|path| host.is_dir(path))
        .ok_or_else(|| missing(format!("{name} does not exist or is not a directory.")))
}

pub(super) fn local_time(time: SystemTime, zone: &TimeZone) -> DateTime {
    // A time that no calendar holds must not pass for 1970, and have a file removed as old.
    let limit = if time > SystemTime::UNIX_EPOCH { jiff::Timestamp::MAX } else { jiff::Timestamp::MIN };
    zone.to_datetime(time.try_into().unwrap_or(limit))
}

/// Removes a directory if it is empty.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(super) struct Pruned {
    /// The directory's absolute path.
    name: String,
    /// Remove the empty directories in it first.
    #[default(false)]
    recurse: bool,
    /// Remove what can be, and leave the rest. It implies `recurse`.
    #[default(false)]
    ignore_errors: bool,
    /// Remove only directories that have not changed for this many days.
    older_than: Option<u32>,
}

/// The directories that are due and would be empty in their turn, deepest first, and those that are due but not empty.
pub(super) fn empty_directories(
    host: &Host,
    top: &Path,
    recurse: bool,
    older_than: Option<u32>,
) -> Result<[Vec<PathBuf>; 2]> {
    let mut directories = vec![(top.to_owned(), host.require(top)?)];
    directories
        .extend(if recurse { host.walk(top)? } else { Vec::new() }.into_iter().filter(|(_, file)| file.is_dir()));
    let age = Duration::from_hours(24) * older_than.unwrap_or(0);
    let [mut empty, mut occupied] = [const { Vec::new() }; 2];
    let mut gone = HashSet::new();
    for (path, _) in
        directories.into_iter().rev().filter(|(_, it)| age.is_zero() || it.modified.elapsed().is_ok_and(|it| it > age))
    {
        if host.read_dir(&path)?.iter().all(|name| gone.contains(&path.join(name))) {
            gone.insert(path.clone());
            empty.push(path);
        } else {
            occupied.push(path);
        }
    }
    Ok([empty, occupied])
}

/// As `file.rmdir` reports directories that it could not remove.
pub(super) fn not_empty(directories: &[PathBuf]) -> Vec<Vec<String>> {
    directories
        .iter()
        .map(|path| vec![text(path), format!("[Errno 39] Directory not empty: '{}'", path.display())])
        .collect()
}

impl State<Ctx> for Pruned {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, recurse, ignore_errors, older_than } = self;
        let host = ctx.host();
        let path = absolute(ctx.host(), &name)?;
        let recurse = recurse || ignore_errors;
        if !host.is_dir(&path) {
            return Ok(Outcome::unchanged(format!("Directory {name} is not present")).into());
        }
        let [empty, occupied] = empty_directories(host, &path, recurse, older_than)?;
        let has_failed = !occupied.is_empty() && !ignore_errors;
        if empty.is_empty() && !has_failed {
            return Ok(Outcome::unchanged(format!("No empty directory to remove under {name}")).into());
        }
        let comment = format!("Directory {name} is set for removal");
        let predicted = dict! { "deleted" => &name };
        let apply = move || {
            empty.iter().try_for_each(|directory| host.remove(directory))?;
            let mut deleted: Vec<String> = empty.iter().map(|directory| text(directory)).collect();
            if has_failed {
                let changes = dict! { "deleted" => deleted, "errors" => not_empty(&occupied) };
                return Ok(Outcome::failed(format!("Failed to remove directory {name}"), changes));
            }
            deleted.sort();
            let deleted = if recurse { Value::from(deleted) } else { (&name).into() };
            Ok(Outcome::changed(format!("Removed empty directories at {name}"), dict! { "deleted" => deleted }))
        };
        Ok(Plan::new(comment, predicted, apply).rehearsed().into())
    }

    refuses_extras!();
}

/// Thins out a directory of backups.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(super) struct RetentionSchedule {
    /// The directory's absolute path.
    name: String,
    /// How many to keep, or `all`, of `most_recent`, `first_of_hour`, `first_of_day`, `first_of_week`,
    /// `first_of_month` and `first_of_year`.
    retain: Dict,
    /// Read each file's time from its name, with this format, and leave files that do not fit it.
    strptime_format: Option<String>,
    /// The time zone that days begin in, if not the machine's.
    timezone: Option<String>,
}

impl State<Ctx> for RetentionSchedule {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let directory = existing_directory(ctx.host(), &self.name)?;
        let zone = self
            .timezone
            .as_deref()
            .map_or(Ok(TimeZone::system()), TimeZone::get)
            .map_err(|problem| error!("{problem}").blaming("timezone"))?;
        let mut dated = Vec::new();
        let mut ignored = BTreeSet::from([".".to_owned(), "..".to_owned()]);
        for name in host.read_dir(&directory)? {
            let time = match &self.strptime_format {
                Some(format) => name.to_str().and_then(|name| time_in_name(name, format)),
                None => host.lstat(directory.join(&name))?.map(|file| local_time(file.modified, &zone)),
            };
            match time {
                Some(time) => dated.push((time, text(name.as_ref()))),
                None => _ = ignored.insert(text(name.as_ref())),
            }
        }
        dated.sort();
        let retained = self.retained(&dated)?;
        let deleted: BTreeSet<String> =
            dated.into_iter().map(|(_, name)| name).filter(|name| !retained.contains(name)).collect();
        let summary = |verb: &str| format!("{} backups {verb} removed from {}.\n", deleted.len(), self.name);
        if deleted.is_empty() {
            return Ok(Outcome::unchanged(summary("were")).into());
        }
        let listed = |names: &BTreeSet<String>| names.iter().rev().cloned().collect::<Vec<_>>();
        let changes =
            dict! { "retained" => listed(&retained), "deleted" => listed(&deleted), "ignored" => listed(&ignored) };
        let comment = summary("would have been");
        let done = Outcome::changed(summary("were"), changes.clone());
        let apply = move || deleted.iter().try_for_each(|name| host.remove_tree(directory.join(name))).map(|()| done);
        Ok(Plan::new(comment, changes, apply).rehearsed().into())
    }

    refuses_extras!();
}

impl RetentionSchedule {
    /// `dated` is oldest first.
    fn retained(&self, dated: &[(DateTime, String)]) -> Result<BTreeSet<String>> {
        let mut retained = BTreeSet::new();
        for (rule, count) in self.retain.items() {
            let period = match &*rule.to_str() {
                "most_recent" => "%Y%m%d%H%M%S%.9f",
                "first_of_hour" => "%Y%m%d%H",
                "first_of_day" => "%Y%m%d",
                "first_of_week" => "%Y%V",
                "first_of_month" => "%Y%m",
                "first_of_year" => "%Y",
                _ => return Err(error!("`retain` has no rule `{rule}`").blaming("retain")),
            };
            // Salt keeps a week more, since a week that spans two years counts twice.
            let count = if count == "all" {
                usize::MAX
            } else {
                usize::from_value(&count)? + usize::from(rule == "first_of_week")
            };
            let firsts: BTreeMap<String, &String> =
                dated.iter().rev().map(|(time, name)| (time.strftime(period).to_string(), name)).collect();
            retained.extend(firsts.into_values().rev().take(count).cloned());
        }
        Ok(retained)
    }
}

/// What the format leaves out is the start of its period.
fn time_in_name(name: &str, format: &str) -> Option<DateTime> {
    let parts = jiff::fmt::strtime::parse(format, name).ok()?;
    let by_parts =
        || jiff::civil::Date::new(parts.year().unwrap_or(1900), parts.month().unwrap_or(1), parts.day().unwrap_or(1));
    Some(parts.to_date().or_else(|_| by_parts()).ok()?.to_datetime(parts.to_time().unwrap_or_default()))
}
