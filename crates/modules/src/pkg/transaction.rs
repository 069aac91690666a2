//! One installation: which versions it means, what it would change, and carrying it out.

use natron_api::{Inspection, Outcome};
use natron_data::{Diagnostic, Dict, Kind, Result, error};
use natron_host::providers::packages::{Offer, Options, Order, Packages, Step};

use super::request::Sourcing;
use super::wanted::Wanted;
use super::{change, differences, files, hold, listed, written};
use crate::{Ctx, plan_with};

pub(super) struct Transaction {
    orders: Vec<Order>,
    /// What each order should come to, where that is known.
    expected: Vec<Option<String>>,
    /// What the repositories lack.
    unknown: Vec<Diagnostic>,
    pub options: Options,
    /// Held packages that it would have changed. They are left out, and it fails once the rest is done.
    withheld: Vec<String>,
    /// Held packages among the orders, which are released while it runs.
    released: Vec<String>,
}

/// What came of a transaction, which may have changed some packages and still failed.
pub(super) struct Done {
    pub changes: Dict,
    pub failure: Option<Diagnostic>,
}

impl Done {
    pub fn outcome(self, comment: impl Into<String>) -> Outcome {
        match self.failure {
            Some(problem) => Outcome::failed(problem.to_string(), self.changes),
            None => Outcome::changed(comment, self.changes),
        }
    }

    /// For an execution function, which can only say what changed in its error.
    pub fn result(self) -> Result<Dict> {
        match self.failure {
            Some(problem) if self.changes.is_empty() => Err(problem),
            Some(problem) => Err(problem
                .hint(format!("these did change: {}", listed(self.changes.keys().iter().map(ToString::to_string))))),
            None => Ok(self.changes),
        }
    }
}

/// Runs something that changes packages, and says what it changed.
pub(super) fn changing(packages: &Packages<'_>, action: impl FnOnce() -> Result<()>) -> Result<Done> {
    let (before, after, done) = packages.transaction(action)?;
    Ok(Done { changes: differences(&before.installed, &after.installed), failure: done.err() })
}

/// The version that a package should come to. Only one that is asked for, or `may_downgrade`, takes it backwards.
fn choose(
    packages: &Packages<'_>,
    wanted: &Wanted,
    offer: &Offer,
    installed: &[String],
    may_downgrade: bool,
) -> Option<String> {
    let will_do = |version: &&String| wanted.accepts(packages, version, false);
    let present = installed.iter().rev().find(will_do);
    // With no version given, only the manager's own choice counts.
    let others = offer.versions.iter().filter(|_| wanted.version.is_some());
    let offered = offer.candidate.iter().chain(others).find(will_do);
    let is_newer =
        |present: &&String| offered.is_none_or(|offered| !may_downgrade && packages.compare(present, offered).is_gt());
    present.filter(is_newer).or(offered).cloned()
}

impl Transaction {
    /// Finds the version for each package, after fetching the lists if that is due. `refresh` is as for
    /// [`Sourcing::refresh`].
    pub fn plan(
        ctx: &Ctx,
        packages: &Packages<'_>,
        wanted: &[Wanted],
        sourcing: &Sourcing,
        refresh: Option<bool>,
    ) -> Result<Self> {
        // Exact versions that the lists have already need no newer lists.
        let is_pinned = wanted.iter().all(|one| one.is_exact() || one.file.is_some());
        if is_pinned && packages.rpm().is_none() {
            let planned = Self::resolve(packages, wanted, sourcing)?;
            if planned.unknown.is_empty() && wanted.iter().all(|one| one.file.is_none()) {
                return Ok(planned);
            }
        }
        sourcing.refresh(ctx, packages, refresh)?;
        Self::resolve(packages, wanted, sourcing)
    }

    fn resolve(packages: &Packages<'_>, wanted: &[Wanted], sourcing: &Sourcing) -> Result<Self> {
        let options = sourcing.options();
        let names: Vec<_> = wanted.iter().filter(|one| one.file.is_none()).map(|one| &*one.name).collect();
        let offers = if names.is_empty() { Default::default() } else { packages.offers(&names, &options)? };
        let database = packages.database()?;
        let mut planned = Self {
            orders: Vec::new(),
            expected: Vec::new(),
            unknown: Vec::new(),
            options,
            withheld: Vec::new(),
            released: Vec::new(),
        };
        for one in wanted {
            let offer = offers.get(&one.name).cloned().unwrap_or_default();
            let installed = database.installed.get(&one.name);
            let expected = match one.file {
                Some(_) => one.version.clone(),
                None => {
                    choose(packages, one, &offer, installed.map_or(&[], Vec::as_slice), sourcing.allows_downgrades())
                }
            };
            if expected.is_none() && one.file.is_none() {
                let known = if offer.versions.is_empty() {
                    String::new()
                } else {
                    format!("; there is {}", listed(&offer.versions))
                };
                planned.unknown.push(error!("No repository has the package {one}{known}").with_kind(Kind::Missing));
                if one.version.is_some() {
                    continue;
                }
            }
            let step = match (&expected, installed) {
                (Some(version), Some(installed)) if installed.contains(version) => Step::Reinstall,
                (Some(version), Some(installed))
                    if installed.iter().all(|present| packages.compare(version, present).is_lt()) =>
                {
                    Step::Downgrade
                }
                _ => Step::Install,
            };
            if step == Step::Downgrade && one.file.is_some() && !sourcing.allows_downgrades() {
                let problem = error!(
                    "the file for {one} is older than the installed {}",
                    written(&database.installed, &one.name)
                );
                return Err(
                    problem.hint("set `allow_updates: True` to keep that, or `allow_downgrades: True` to go back")
                );
            }
            let version = expected.clone().filter(|_| one.version.is_some());
            planned.orders.push(Order { name: one.name.clone(), version, file: one.file.clone(), step });
            planned.expected.push(expected);
        }
        // A name alone goes to the manager even if it is not listed, because some package may provide it.
        if planned.orders.len() < wanted.len() {
            planned.orders.clear();
        }
        Ok(planned)
    }

    /// Leaves out the packages that are at their versions already.
    pub fn without_reinstalls(self) -> Self {
        self.keeping(|order| order.step != Step::Reinstall)
    }

    pub fn only_upgrades(self) -> Self {
        self.keeping(|order| order.step == Step::Install)
    }

    /// Leaves out the held packages whose version would change, unless `update_holds` allows that.
    pub fn minding_holds(mut self, packages: &Packages<'_>, update_holds: bool) -> Result<Self> {
        if self.orders.is_empty() {
            return Ok(self);
        }
        let holds = packages.holds()?;
        let database = packages.database()?;
        // dnf's lock on a package that is not installed says which version to install.
        let is_held =
            |name: &str| holds.contains(name) && (packages.rpm().is_none() || database.installed.contains_key(name));
        let is_allowed = |order: &Order| update_holds || order.step == Step::Reinstall || !is_held(&order.name);
        for order in self.orders.iter().filter(|order| is_held(&order.name)) {
            let list = if is_allowed(order) { &mut self.released } else { &mut self.withheld };
            list.push(order.name.clone());
        }
        Ok(self.keeping(is_allowed))
    }

    fn keeping(mut self, is_kept: impl Fn(&Order) -> bool) -> Self {
        let kept = self.orders.into_iter().zip(self.expected).filter(|(order, _)| is_kept(order));
        (self.orders, self.expected) = kept.unzip();
        self
    }

    pub fn is_empty(&self) -> bool {
        self.orders.is_empty() && self.unknown.is_empty() && self.withheld.is_empty()
    }

    /// Each package with the version that it should come to.
    pub fn targets(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.orders.iter().zip(&self.expected).map(|(order, version)| (&*order.name, version.as_deref()))
    }

    /// What `test=True` shows for the wanted packages. Their dependencies are not known until it runs.
    pub fn predicted(&self, packages: &Packages<'_>, wanted: &[Wanted]) -> Result<Dict> {
        let database = packages.database()?;
        let entry = |one: &Wanted| {
            let version = self.targets().find(|(name, _)| *name == one.name).map(|(_, version)| version);
            let new = version.flatten().filter(|_| one.file.is_none()).unwrap_or("installed");
            (version.is_some() || !self.unknown.is_empty())
                .then(|| (one.name.clone(), change(written(&database.installed, &one.name), new)))
        };
        Ok(wanted.iter().filter_map(entry).collect())
    }

    pub fn foresee(&self, ctx: &Ctx, packages: &Packages<'_>) -> Result<()> {
        files::check_signatures(ctx, packages, &self.orders, &self.options)?;
        // Only an earlier state can supply an unknown package: foreseeing this one would let it excuse itself.
        if ctx.host().doubts().is_none() {
            self.require_known()?;
        }
        for (name, version) in self.targets() {
            packages.foresee_installed(name, version.unwrap_or("installed"));
        }
        self.require_known()?;
        hold::refuse(&self.withheld)
    }

    pub fn require_known(&self) -> Result<()> {
        self.unknown.first().map_or(Ok(()), |problem| Err(problem.clone()))
    }

    pub fn download(&self, packages: &Packages<'_>) -> Result<()> {
        self.require_known().and_then(|()| packages.install(&self.orders, &self.options))
    }

    pub fn run(&self, ctx: &Ctx, packages: &Packages<'_>) -> Result<Done> {
        if self.orders.is_empty() {
            hold::refuse(&self.withheld)?;
            self.require_known()?;
        }
        files::check_signatures(ctx, packages, &self.orders, &self.options)?;
        let (orders, _copies) = files::with_plain_paths(ctx, packages, &self.orders)?;
        let done = changing(packages, || {
            let released = self.released.iter().try_for_each(|name| packages.set_hold(name, false));
            let installed = released.and_then(|()| packages.install(&orders, &self.options));
            self.released.iter().map(|name| packages.set_hold(name, true)).fold(installed, Result::and)?;
            hold::refuse(&self.withheld)
        })?;
        for order in self.orders.iter().filter(|order| order.step == Step::Reinstall && done.failure.is_none()) {
            let version = written(&packages.database()?.installed, &order.name);
            done.changes.insert(&order.name, change(&version, &version));
        }
        Ok(done)
    }

    /// Runs it, and checks that each package did come to its version.
    pub fn run_and_verify(&self, ctx: &Ctx, packages: &Packages<'_>) -> Result<Done> {
        let mut done = self.run(ctx, packages)?;
        let database = packages.database()?;
        let is_there = |(name, version): &(&str, Option<&str>)| {
            let installed = database.installed.get(*name).into_iter().flatten();
            installed
                .into_iter()
                .any(|present| version.is_none_or(|version| packages.compare(present, version).is_eq()))
        };
        let failed: Vec<_> = self.targets().filter(|target| !is_there(target)).map(|(name, _)| name).collect();
        if done.failure.is_none() && !failed.is_empty() {
            let problem = error!("The following packages failed to install/update: {}", listed(failed));
            done.failure = Some(
                problem.hint("if another package provides one, name that package, or set `resolve_capabilities: True`"),
            );
        }
        Ok(done)
    }

    /// The plan of a state that only runs it. `done` is the comment if it succeeds.
    pub fn into_plan<'a>(
        self,
        ctx: &'a Ctx,
        packages: Packages<'a>,
        would: String,
        predicted: Dict,
        done: String,
    ) -> Inspection<'a> {
        plan_with(
            (self, packages),
            would,
            predicted,
            move |(transaction, packages)| Ok(transaction.run_and_verify(ctx, packages)?.outcome(done)),
            move |(transaction, packages)| transaction.foresee(ctx, packages),
        )
    }
}
