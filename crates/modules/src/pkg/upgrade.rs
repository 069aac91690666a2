//! `pkg.latest` and `pkg.uptodate`.

use natron_api::{Ignored, Inspection, Outcome, Params, State, Unsupported};
use natron_data::{Dict, Result, error};
use natron_host::providers::packages::Packages;

use super::request::{Selection, Sourcing};
use super::transaction::{Transaction, changing};
use super::wanted::Wanted;
use super::{change, listed, packages, written};
use crate::{Ctx, plan_with};

/// Installs packages, and upgrades them whenever there is a newer version.
#[derive(Params)]
#[manages(Package)]
pub(super) struct Latest {
    selection: Selection,
    /// Upgrade held packages too, and hold them again. Otherwise they stay as they are, and the state fails.
    update_holds: Option<bool>,
    sourcing: Sourcing,
    /// Only Gentoo has USE flags.
    _watch_flags: Ignored,
    _sources: Unsupported,
}

impl State<Ctx> for Latest {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let packages = packages(ctx)?;
        let selection = self.selection.without_version();
        let named = selection.installable(ctx, &packages, &self.sourcing)?;
        // Only a file has no other version to give.
        let newest = |one: Wanted| if one.file.is_some() { one } else { Wanted { version: None, ..one } };
        let mut wanted: Vec<_> = named.into_iter().map(newest).collect();
        if self.sourcing.only_upgrade && packages.rpm().is_none() {
            let database = packages.database()?;
            wanted.retain(|one| database.installed.contains_key(&one.name));
        }
        if wanted.is_empty() {
            return Ok(Outcome::unchanged("No packages to install provided").into());
        }
        let transaction = Transaction::plan(ctx, &packages, &wanted, &self.sourcing, None)?
            .only_upgrades()
            .minding_holds(&packages, self.update_holds.unwrap_or(self.sourcing.force_yes))?;
        if transaction.is_empty() {
            let names = listed(wanted.iter().map(|one| &one.name));
            return Ok(Outcome::unchanged(format!("All packages are up-to-date ({names}).")).into());
        }
        let predicted = transaction.predicted(&packages, &wanted)?;
        let names = listed(transaction.targets().map(|(name, _)| name));
        let comment = format!("The following packages would be installed/upgraded: {names}");
        let done = format!("The following packages were successfully installed/upgraded: {names}");
        Ok(transaction.into_plan(ctx, packages, comment, predicted, done))
    }
}

/// Upgrades every package that has a newer version and is not held. It fetches the lists only with `refresh: True`.
#[derive(Params)]
#[manages(Package)]
pub(super) struct UpToDate {
    /// It is only a label.
    _name: Ignored,
    /// Only these, which may be globs.
    pkgs: Vec<String>,
    /// Take a name in `pkgs` that is no package for the package that provides it.
    #[default(false)]
    resolve_capabilities: bool,
    /// On apt, let upgrades add and remove packages.
    #[default(false)]
    dist_upgrade: bool,
    sourcing: Sourcing,
}

impl State<Ctx> for UpToDate {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let packages = packages(ctx)?;
        let options = self.sourcing.options();
        self.sourcing.refresh(ctx, &packages, Some(false))?;
        let database = packages.database()?;
        let mut upgrades = packages.upgrades(self.dist_upgrade || !self.pkgs.is_empty(), &options)?;
        // In a preview, an earlier state may have upgraded or removed one already.
        let real = ctx.host().on_real_machine(|| packages.database())?;
        let is_untouched = |name: &String| real.installed.get(name) == database.installed.get(name);
        let mut selection = Selection::of(self.pkgs.iter().cloned());
        selection.resolve_capabilities = self.resolve_capabilities;
        let named = selection.wanted(&packages)?;
        upgrades.retain(|name, _| is_untouched(name) && (named.is_empty() || named.iter().any(|one| one.names(name))));
        if !upgrades.is_empty() {
            // dnf lists the upgrades of held packages, although it will not make them.
            let holds = packages.holds()?;
            upgrades.retain(|name, _| !holds.contains(name));
        }
        if upgrades.is_empty() {
            return Ok(Outcome::unchanged("System is already up-to-date").into());
        }
        let predicted: Dict =
            upgrades.iter().map(|(name, new)| (name, change(written(&database.installed, name), new))).collect();
        let names: Vec<_> = if self.pkgs.is_empty() { Vec::new() } else { upgrades.keys().cloned().collect() };
        let foresee = move |packages: &Packages<'_>| {
            for (name, version) in &upgrades {
                packages.foresee_installed(name, version);
            }
            Ok(())
        };
        let apply = move |packages: &Packages<'_>| {
            let mut done = changing(packages, || packages.upgrade(&names, self.dist_upgrade, &options))?;
            let left = listed(names.iter().filter(|name| !done.changes.contains(&***name)));
            done.failure = done
                .failure
                .or((!left.is_empty()).then(|| error!("The following package(s) failed to update: {left}")));
            Ok(done.outcome("Upgrade ran successfully"))
        };
        Ok(plan_with(packages, "System update will be performed".into(), predicted, apply, foresee))
    }
}
