//! `pkg.removed` and `pkg.purged`.

use natron_api::{Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, dict, error, glob, warning};
use natron_host::packages::{Options, Packages};

use super::request::{Selection, Sourcing, Wanted};
use super::transaction::Done;
use super::{change, differences, listed, packages, written};
use crate::Ctx;

/// A package to remove, and its version if only that one is to go.
pub(super) type Doomed = (String, Option<String>);

/// The packages that are there and are not wanted. With `globs`, a name may be a pattern.
pub(super) fn doomed(packages: &Packages<'_>, unwanted: &[Wanted], purge: bool, globs: bool) -> Result<Vec<Doomed>> {
    let database = packages.database()?;
    let mut doomed = Vec::new();
    for one in unwanted {
        let present = database.installed.iter().chain(database.residual.iter().filter(|_| purge));
        for (name, versions) in
            present.filter(|(name, _)| **name == one.name || (globs && glob::matches(&one.name, name)))
        {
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
    Ok(doomed)
}

pub(super) fn remove(packages: &Packages<'_>, doomed: &[Doomed], purge: bool, options: &Options) -> Result<Done> {
    let (before, after, done) = packages.transaction(|| packages.remove(doomed, purge, options))?;
    let is_left = |(name, version): &&Doomed| {
        let left = after.installed.get(name).or(after.residual.get(name).filter(|_| purge));
        left.is_some_and(|left| version.as_ref().is_none_or(|version| left.contains(version)))
    };
    let left = listed(doomed.iter().filter(is_left).map(|(name, _)| name));
    let failure =
        done.err().or_else(|| (!left.is_empty()).then(|| error!("The following packages are still there: {left}")));
    let (installed, residual) =
        (differences(&before.installed, &after.installed), differences(&before.residual, &after.residual));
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

fn inspect(ctx: &Ctx, selection: Selection, sourcing: Sourcing, purge: bool) -> Result<Inspection<'_>> {
    let (packages, word) = (packages(ctx)?, if purge { "purged" } else { "removed" });
    let unwanted = selection.wanted(&packages)?;
    for pattern in unwanted.iter().filter(|one| one.name.contains('*')) {
        let slip = warning!("`{}` is taken as a name and not as a glob, so nothing is removed for it", pattern.name);
        ctx.warn(slip.hint("list the packages under `pkgs`"));
    }
    let doomed = doomed(&packages, &unwanted, purge, false)?;
    if doomed.is_empty() {
        return Ok(Outcome::unchanged("All specified packages are already absent").into());
    }
    let database = packages.database()?;
    let predicted: Dict =
        doomed.iter().map(|(name, _)| (name, change(written(&database.installed, name), word))).collect();
    let comment = format!("The following packages will be {word}: {}.", listed(doomed.iter().map(|(name, _)| name)));
    let apply = move || {
        if ctx.host().is_preview() {
            doomed.iter().for_each(|(name, _)| packages.foresee_removed(name, purge));
            return Ok(Outcome::unchanged(""));
        }
        Ok(remove(&packages, &doomed, purge, &sourcing.options())?
            .outcome(format!("All targeted packages were {word}.")))
    };
    Ok(Plan::new(comment, predicted, apply).rehearsed().into())
}

/// Removes packages. On apt their configuration files stay.
#[derive(Params)]
pub(super) struct Removed {
    selection: Selection,
    sourcing: Sourcing,
}

impl State<Ctx> for Removed {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        inspect(ctx, self.selection, self.sourcing, false)
    }
}

/// Removes packages and their configuration files.
#[derive(Params)]
pub(super) struct Purged {
    selection: Selection,
    sourcing: Sourcing,
}

impl State<Ctx> for Purged {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        inspect(ctx, self.selection, self.sourcing, true)
    }
}
