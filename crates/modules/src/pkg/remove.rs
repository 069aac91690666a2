//! `pkg.removed` and `pkg.purged`.

use natron_api::{Inspection, Outcome, Params, State};
use natron_data::{Dict, Result, dict, error};
use natron_host::providers::packages::Packages;

use super::request::{Selection, Sourcing};
use super::transaction::Done;
use super::{change, differences, hold, listed, packages, written};
use crate::{Ctx, plan_with};

/// A package to remove, and its version if only that one is to go.
type Doomed = (String, Option<String>);

/// Which packages to remove. A name may be a glob.
#[derive(Params)]
pub(super) struct Removal {
    pub selection: Selection,
    sourcing: Sourcing,
    /// Remove held packages too. Otherwise they stay, and it fails.
    update_holds: Option<bool>,
}

impl Removal {
    /// The packages that are there and are not wanted. It is an error if a hold keeps one.
    pub fn doomed(&self, packages: &Packages<'_>, purge: bool) -> Result<Vec<Doomed>> {
        let database = packages.database()?;
        let unwanted = self.selection.wanted(packages)?;
        let mut doomed = Vec::new();
        for one in &unwanted {
            let remains = database.residual.iter().filter(|(name, _)| purge || database.unfinished.contains(*name));
            for (name, versions) in database.installed.iter().chain(remains).filter(|(name, _)| one.names(name)) {
                match one.version {
                    None => doomed.push((name.clone(), None)),
                    Some(_) => {
                        let meant = versions.iter().filter(|version| one.accepts(packages, version, false));
                        doomed.extend(meant.map(|version| (name.clone(), Some(version.clone()))));
                    }
                }
            }
        }
        doomed.sort();
        doomed.dedup();
        if !doomed.is_empty() && !self.update_holds.unwrap_or(self.sourcing.force_yes) {
            hold::refuse(&held_among(packages, &doomed)?)?;
        }
        Ok(doomed)
    }

    pub fn run(&self, packages: &Packages<'_>, doomed: &[Doomed], purge: bool) -> Result<Done> {
        let mut options = self.sourcing.options();
        if self.update_holds == Some(true) {
            options.change_held = true;
        }
        let (before, after, done) = packages.transaction(|| packages.remove(doomed, purge, &options))?;
        let is_left = |(name, version): &&Doomed| {
            let left = after.installed.get(name).or(after.residual.get(name).filter(|_| purge));
            left.is_some_and(|left| version.as_ref().is_none_or(|version| left.contains(version)))
        };
        let left = listed(doomed.iter().filter(is_left).map(|(name, _)| name));
        let failure =
            done.err().or_else(|| (!left.is_empty()).then(|| error!("The following packages are still there: {left}")));
        let installed = differences(&before.installed, &after.installed);
        let residual = differences(&before.residual, &after.residual);
        for name in before.unfinished.difference(&after.unfinished).filter(|name| !after.installed.contains_key(*name))
        {
            installed.insert(name, change(written(&before.residual, name), ""));
        }
        let is_split = purge && packages.rpm().is_none() && !(installed.is_empty() && residual.is_empty());
        Ok(Done {
            changes: if is_split {
                dict! { "removed" => residual, "installed" => installed }
            } else {
                installed
            },
            failure,
        })
    }
}

fn held_among(packages: &Packages<'_>, doomed: &[Doomed]) -> Result<Vec<String>> {
    let mut holds = packages.holds()?;
    Ok(doomed.iter().filter_map(|(name, _)| holds.take(name)).collect())
}

fn inspect(ctx: &Ctx, removal: Removal, purge: bool) -> Result<Inspection<'_>> {
    let packages = packages(ctx)?;
    let word = if purge { "purged" } else { "removed" };
    let doomed = removal.doomed(&packages, purge)?;
    if doomed.is_empty() {
        return Ok(Outcome::unchanged("All specified packages are already absent").into());
    }
    let database = packages.database()?;
    let predicted: Dict =
        doomed.iter().map(|(name, _)| (name, change(written(&database.installed, name), word))).collect();
    let comment = format!("The following packages will be {word}: {}.", listed(doomed.iter().map(|(name, _)| name)));
    Ok(plan_with(
        (packages, doomed),
        comment,
        predicted,
        move |(packages, doomed)| {
            Ok(removal.run(packages, doomed, purge)?.outcome(format!("All targeted packages were {word}.")))
        },
        move |(packages, doomed)| {
            for (name, _) in doomed {
                packages.foresee_removed(name, purge);
            }
            Ok(())
        },
    ))
}

/// Removes packages, which may be named by globs. On apt their configuration files stay.
#[derive(Params)]
#[manages(Package)]
pub(super) struct Removed {
    removal: Removal,
}

impl State<Ctx> for Removed {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        inspect(ctx, self.removal, false)
    }
}

/// Removes packages and their configuration files.
#[derive(Params)]
#[manages(Package)]
pub(super) struct Purged {
    removal: Removal,
}

impl State<Ctx> for Purged {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        inspect(ctx, self.removal, true)
    }
}
