//! Holding packages at their versions.

use std::collections::BTreeSet;

use natron_api::{Inspection, Outcome, Params, State};
use natron_data::{Dict, Kind, Result, dict, error};
use natron_host::providers::packages::Packages;

use super::request::Selection;
use super::{change, listed, packages};
use crate::{Ctx, plan_with};

pub(super) fn word(hold: bool) -> &'static str {
    if hold { "held" } else { "unheld" }
}

/// Fails if any held packages were to be changed.
pub(super) fn refuse(held: &[String]) -> Result<()> {
    if held.is_empty() {
        return Ok(());
    }
    Err(error!("These packages are held: {}", listed(held)).hint("set `update_holds: True` to change them anyway"))
}

/// Those of the names that are not yet as wanted.
pub(super) fn due(packages: &Packages<'_>, names: &[String], hold: bool) -> Result<Vec<String>> {
    let holds = packages.holds()?;
    Ok(names.iter().filter(|name| holds.contains(*name) != hold).cloned().collect())
}

/// Holds or releases one package, and returns Salt's words for before and after.
pub(super) fn mark(packages: &Packages<'_>, name: &str, hold: bool) -> Result<(&'static str, &'static str)> {
    if hold && packages.rpm().is_none() && !packages.database()?.installed.contains_key(name) {
        return Err(error!("the package {name} is not installed, so it cannot be held").with_kind(Kind::Missing));
    }
    packages.set_hold(name, hold)?;
    let free = if packages.rpm().is_some() { "" } else { "install" };
    Ok(if hold { (free, "hold") } else { ("hold", free) })
}

/// Adds holds to what `pkg.installed` did. Salt writes a hold on a line below the package's version.
pub(super) fn after_install(packages: &Packages<'_>, names: &[String], hold: bool, mut outcome: Outcome) -> Outcome {
    let has_installed = !outcome.changes.is_empty();
    for name in names {
        let (old, new) = match mark(packages, name, hold) {
            Ok(marks) => marks,
            Err(problem) => return Outcome::failed(format!("{}\n{problem}", outcome.comment), outcome.changes),
        };
        let entry = match outcome.changes.get_dict(name) {
            Some(versions) => {
                let below =
                    |key, mark| format!("{}\n{mark}", versions.get(key).unwrap_or_default()).trim_start().to_owned();
                change(below("old", old), below("new", new))
            }
            None if has_installed => dict! { "new" => new },
            None => change(old, new),
        };
        outcome.changes.insert(name, entry);
        outcome.comment += &format!("\nPackage {name} is now {}.", word(hold));
    }
    outcome
}

/// What `pkg.hold` and `pkg.unhold` return: a small result for each package.
pub(super) fn report(packages: &Packages<'_>, names: &[String], hold: bool) -> Result<Dict> {
    let due = due(packages, names, hold)?;
    let entry = |name: &String| {
        let (result, changes, comment) = match due.contains(name).then(|| mark(packages, name, hold)).transpose() {
            Ok(None) => (true, Dict::new(), format!("is already set {}to be held", if hold { "" } else { "not " })),
            Ok(Some((old, new))) if hold => (true, change(old, new), "is now being held".to_owned()),
            Ok(Some((old, new))) => (
                true,
                change(old, new),
                format!("is no longer {}held", if packages.rpm().is_some() { "" } else { "being " }),
            ),
            Err(problem) => (false, Dict::new(), format!("was not {}: {problem}", word(hold))),
        };
        let comment = format!("Package {name} {comment}.");
        Ok((name.clone(), dict! { "name" => name, "changes" => changes, "result" => result, "comment" => comment }))
    };
    names.iter().map(entry).collect()
}

fn inspect<'a>(packages: Packages<'a>, to_hold: Vec<String>, to_release: Vec<String>) -> Inspection<'a> {
    let steps = [(to_hold, true), (to_release, false)];
    let due = steps.iter().filter(|(names, _)| !names.is_empty());
    let lines: Vec<_> = due
        .map(|(names, hold)| format!("The following packages would be {}: {}", word(*hold), listed(names)))
        .collect();
    if lines.is_empty() {
        return Outcome::unchanged("No changes made").into();
    }
    let previewed = steps.clone();
    let foresee = move |packages: &Packages<'_>| {
        for (names, hold) in &previewed {
            for name in names {
                mark(packages, name, *hold)?;
            }
        }
        Ok(())
    };
    let apply = move |packages: &Packages<'_>| {
        let changes = Dict::new();
        for (names, hold) in &steps {
            changes.update(&report(packages, names, *hold)?);
        }
        let results: Vec<_> = changes.values().iter().filter_map(|done| done.as_dict().cloned()).collect();
        let comment = results.iter().filter_map(|done| done.get_str("comment")).collect::<Vec<_>>().join("\n");
        Ok(Outcome {
            result: Some(results.iter().all(|done| done.flag("result"))),
            ..Outcome::changed(comment, changes)
        })
    };
    plan_with(packages, lines.join("\n"), Dict::new(), apply, foresee)
}

/// The names, with a glob taken for the installed or held packages that it matches.
pub(super) fn names(selection: &Selection, packages: &Packages<'_>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for one in selection.wanted(packages)? {
        let mut matches = BTreeSet::new();
        if one.is_glob() {
            matches.extend(packages.database()?.installed.keys().filter(|name| one.names(name)).cloned());
            matches.extend(packages.holds()?.into_iter().filter(|name| one.names(name)));
        }
        if matches.is_empty() {
            names.push(one.name);
        }
        names.extend(matches);
    }
    Ok(names)
}

/// Holds packages at the versions that they have.
#[derive(Params)]
#[manages(Package)]
pub(super) struct Held {
    selection: Selection,
    /// Release every other package.
    #[default(false)]
    replace: bool,
}

impl State<Ctx> for Held {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let packages = packages(ctx)?;
        let names = names(&self.selection, &packages)?;
        let others = packages.holds()?.into_iter().filter(|name| self.replace && !names.contains(name)).collect();
        let due = due(&packages, &names, true)?;
        Ok(inspect(packages, due, others))
    }
}

/// Lets held packages be upgraded again.
#[derive(Params)]
#[manages(Package)]
pub(super) struct Unheld {
    selection: Selection,
    /// Release every package.
    #[default(false)]
    all: bool,
}

impl State<Ctx> for Unheld {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let packages = packages(ctx)?;
        let due = match self.all {
            true => packages.holds()?.into_iter().collect(),
            false => due(&packages, &names(&self.selection, &packages)?, false)?,
        };
        Ok(inspect(packages, Vec::new(), due))
    }
}
