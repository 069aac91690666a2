//! `pkg.installed`.

use natron_api::{Extra, Inspection, Outcome, Params, State};
use natron_data::{Dict, Result, Value, bail};
use natron_host::providers::packages::Packages;

use super::advance::Advance;
use super::files::Files;
use super::request::{Selection, Sourcing};
use super::transaction::Transaction;
use super::wanted::Wanted;
use super::{hold, listed, packages};
use crate::{Ctx, plan_with};

/// Installs packages, in the versions asked for. One that is installed is left alone if no version is given.
#[derive(Params)]
#[manages(Package)]
pub(super) struct Installed {
    selection: Selection,
    files: Files,
    /// Accept a version newer than the exact one given, or than that of the file in `sources`.
    #[default(false)]
    allow_updates: bool,
    /// Hold the packages at their versions, or with `False` release them.
    hold: Option<bool>,
    /// Change held packages too, and hold them again. Otherwise they stay as they are, and the state fails.
    update_holds: Option<bool>,
    /// Install again on every run.
    #[default(false)]
    reinstall: bool,
    /// Install again if any of a package's files was changed. It may be a list holding `ignore_types: [config, doc]`.
    pkg_verify: Option<Value>,
    /// On apt, a file of answers to set before installing.
    #[source]
    debconf: Option<String>,
    pub sourcing: Sourcing,
}

impl Installed {
    /// The packages that are wanted, and those of them that must be installed.
    pub fn survey(&self, ctx: &Ctx, packages: &Packages<'_>) -> Result<(Vec<Wanted>, Vec<Wanted>)> {
        let mut wanted = match (&self.files.sources[..], &self.selection.pkgs) {
            ([], _) => self.selection.installable(ctx, packages, &self.sourcing)?,
            (_, Some(pkgs)) if !pkgs.is_empty() => bail!("Only one of \"pkgs\" and \"sources\" is permitted."),
            _ => self.files.fetch(ctx, packages, &self.selection, &ctx.saltenv())?,
        };
        self.resolve_latest(ctx, packages, &mut wanted)?;
        let database = packages.database()?;
        let mut due = Vec::new();
        for one in &wanted {
            let mut installed = database.installed.get(&one.name).into_iter().flatten();
            let will_do = installed.any(|version| one.accepts(packages, version, self.allow_updates));
            if !will_do || self.reinstall || self.is_altered(packages, &one.name)? {
                due.push(one.clone());
            }
        }
        Ok((wanted, due))
    }

    /// Whether its work can be done in one transaction with other states'.
    pub fn is_plain(&self) -> bool {
        self.files.sources.is_empty() && self.debconf.is_none() && !self.reinstall && self.pkg_verify.is_none()
    }

    fn resolve_latest(&self, ctx: &Ctx, packages: &Packages<'_>, wanted: &mut [Wanted]) -> Result<()> {
        for one in wanted.iter_mut().filter(|one| one.version.as_deref() == Some("latest")) {
            self.sourcing.refresh(ctx, packages, None)?;
            let offer = packages.offers(&[&one.name], &self.sourcing.options())?.remove(&one.name);
            one.version = offer.and_then(|offer| offer.candidate).map(|version| format!(">={version}"));
        }
        Ok(())
    }

    fn is_altered(&self, packages: &Packages<'_>, name: &str) -> Result<bool> {
        let Some(settings) = self.pkg_verify.as_ref().filter(|settings| settings.is_truthy()) else { return Ok(false) };
        let ignored =
            natron_data::path::get(settings, "ignore_types", ":").and_then(|types| types.to_vec()).unwrap_or_default();
        let counts =
            |kind: &Option<char>| !kind.is_some_and(|kind| ignored.iter().any(|word| word.to_str().starts_with(kind)));
        Ok(packages.verify(name)?.iter().any(|(_, kind)| counts(kind)))
    }
}

/// What the state has to do.
struct Work<'a> {
    packages: Packages<'a>,
    transaction: Option<Transaction>,
    /// The packages to hold or release afterwards.
    to_mark: Vec<String>,
}

impl State<Ctx> for Installed {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let packages = packages(ctx)?;
        let (wanted, due) = self.survey(ctx, &packages)?;
        let names: Vec<_> = wanted.iter().map(|one| one.name.clone()).collect();
        let to_mark = self.hold.map_or(Ok(Vec::new()), |hold| hold::due(&packages, &names, hold))?;
        let advanced = ctx.caches().get::<Advance>().claim(&names);
        if due.is_empty() && to_mark.is_empty() {
            let comment = match (&wanted[..], advanced.is_empty()) {
                ([], _) => "No packages to install provided",
                (_, true) => "All specified packages are already installed",
                (_, false) => "The packages were installed together with those of other states",
            };
            return Ok(Outcome::changed(comment, advanced).into());
        }
        let update_holds = self.update_holds.unwrap_or(self.sourcing.force_yes || self.hold == Some(false));
        let plan =
            || Transaction::plan(ctx, &packages, &due, &self.sourcing, None)?.minding_holds(&packages, update_holds);
        let transaction = (!due.is_empty()).then(plan).transpose()?;
        let predicted = transaction.as_ref().map_or(Ok(Dict::new()), |planned| planned.predicted(&packages, &due))?;
        let summary = listed(due.iter().map(Wanted::to_string));
        let comment = match due.is_empty() {
            true => {
                format!("The following packages would be {}: {}", hold::word(self.hold == Some(true)), listed(&to_mark))
            }
            false => format!("The following packages would be installed/updated: {summary}"),
        };
        let hold = self.hold;
        let work = Work { packages, transaction, to_mark };
        let apply = move |work: &Work<'_>| {
            let mut outcome = Outcome::changed("All specified packages are already installed", advanced);
            if let Some(transaction) = &work.transaction {
                if let Some(answers) = self.debconf.filter(|_| work.packages.rpm().is_none()) {
                    crate::debconf::set_file(ctx, answers, None, Extra::default())?;
                }
                let done = transaction.run_and_verify(ctx, &work.packages)?;
                done.changes.update(&outcome.changes);
                outcome = done.outcome(format!("The following packages were installed/updated: {summary}"));
            }
            match hold.filter(|_| outcome.result == Some(true)) {
                Some(hold) => Ok(hold::after_install(&work.packages, &work.to_mark, hold, outcome)),
                None => Ok(outcome),
            }
        };
        let foresee = move |work: &Work<'_>| {
            if let Some(transaction) = &work.transaction {
                transaction.foresee(ctx, &work.packages)?;
            }
            for name in &work.to_mark {
                hold::mark(&work.packages, name, hold == Some(true))?;
            }
            Ok(())
        };
        Ok(plan_with(work, comment, predicted, apply, foresee))
    }
}
