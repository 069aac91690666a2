//! Groups of packages, which only dnf and yum have.

use natron_api::{Extra, Inspection, Outcome, Params, State, function};
use natron_data::{Dict, Result, Value, bail, dict};
use natron_host::providers::packages::{Members, PackageGroup, Packages};

use super::request::{Selection, Sourcing};
use super::rpm_only::rpm;
use super::transaction::Transaction;
use super::wanted::Wanted;
use super::{listed, packages};
use crate::Ctx;

const NEEDS: [&str; 4] = ["mandatory", "optional", "default", "conditional"];

fn group(packages: &Packages<'_>, name: &str, expand: bool, sourcing: &Sourcing) -> Result<PackageGroup> {
    rpm(packages, "a group of packages")?.group(name, expand, &sourcing.options())
}

fn members<'a>(all: &'a Members, need: &str) -> impl Iterator<Item = &'a String> + use<'a> {
    all.get(need).into_iter().flatten()
}

/// Which of a group's packages to install.
#[derive(Params)]
pub(super) struct Choice {
    /// Default packages to leave out.
    skip: Vec<String>,
    /// Optional packages to install too.
    include: Vec<String>,
    sourcing: Sourcing,
}

impl Choice {
    /// Those that are not installed yet.
    fn due(&self, packages: &Packages<'_>, name: &str) -> Result<Vec<Wanted>> {
        let group = group(packages, name, true, &self.sourcing)?.packages;
        let needed = listed(members(&group, "mandatory").filter(|member| self.skip.contains(member)));
        if !needed.is_empty() {
            bail!("The following mandatory packages cannot be skipped: {needed}");
        }
        let database = packages.database()?;
        let is_lacking = |member: &&String| !database.installed.contains_key(*member);
        // A group may list default packages that no repository has, and dnf passes over those.
        let defaults = members(&group, "default").filter(|member| !self.skip.contains(member)).filter(is_lacking);
        let defaults = Vec::from_iter(defaults.map(String::as_str));
        let offered = if defaults.is_empty() {
            Default::default()
        } else {
            packages.offers(&defaults, &self.sourcing.options())?
        };
        let lacking = members(&group, "mandatory").chain(&self.include).filter(is_lacking);
        Selection::of(lacking.cloned().chain(offered.into_keys())).wanted(packages)
    }

    fn transaction(&self, ctx: &Ctx, packages: &Packages<'_>, due: &[Wanted]) -> Result<Transaction> {
        Transaction::plan(ctx, packages, due, &self.sourcing, Some(false))?.minding_holds(packages, false)
    }
}

/// Installs the mandatory and default packages of a dnf or yum group.
#[derive(Params)]
#[manages(Package)]
pub(super) struct GroupInstalled {
    /// The group's name or ID.
    name: String,
    choice: Choice,
}

impl State<Ctx> for GroupInstalled {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (packages, name) = (packages(ctx)?, self.name);
        let due = self.choice.due(&packages, &name)?;
        if due.is_empty() {
            return Ok(Outcome::unchanged(format!("Group '{name}' is already installed")).into());
        }
        let transaction = self.choice.transaction(ctx, &packages, &due)?;
        let comment = format!("Group '{name}' will be installed: {}", listed(due.iter().map(|one| &one.name)));
        Ok(transaction.into_plan(ctx, packages, comment, Dict::new(), format!("Group '{name}' was installed")))
    }
}

/// Installs the mandatory and default packages of some groups, and returns what changed.
#[function("name skip include")]
pub(super) fn group_install(
    ctx: &Ctx,
    /// The groups' names or IDs, as a list or with commas between them.
    name: Vec<String>,
    choice: Choice,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    let split = |names: &[String]| Vec::from_iter(names.iter().flat_map(|all| all.split(',')).map(str::to_owned));
    let choice = Choice { skip: split(&choice.skip), include: split(&choice.include), ..choice };
    let (packages, mut due) = (packages(ctx)?, Vec::<Wanted>::new());
    for name in split(&name) {
        due.extend(choice.due(&packages, &name)?);
    }
    due.sort_by(|a, b| a.name.cmp(&b.name));
    due.dedup_by(|a, b| a.name == b.name);
    if due.is_empty() {
        Ok(Dict::new())
    } else {
        choice.transaction(ctx, &packages, &due)?.run(ctx, &packages)?.result()
    }
}

/// Lists the groups and environments that are installed, and those that are available.
#[function]
pub(super) fn group_list(ctx: &Ctx) -> Result<Dict> {
    let mut known = rpm(&packages(ctx)?, "a group of packages")?.groups(&Default::default())?;
    let sections = ["installed", "available", "installed environments", "available environments"];
    let all = Dict::from_iter(sections.map(|section| (section, known.remove(section).unwrap_or_default())));
    all.insert("available languages", Dict::new());
    Ok(all)
}

/// Describes a group, with its packages by how much it needs them.
#[function("name expand")]
pub(super) fn group_info(
    ctx: &Ctx,
    /// The group's name or ID.
    name: String,
    /// For an environment, list the packages of its groups in place of the groups.
    #[default(false)]
    expand: bool,
    sourcing: Sourcing,
) -> Result<Dict> {
    let group = group(&packages(ctx)?, &name, expand, &sourcing)?;
    let is_environment = !group.groups.is_empty();
    let shown = if is_environment && !expand { &group.groups } else { &group.packages };
    let info = Dict::from_iter(NEEDS.map(|need| (need, Vec::from_iter(members(shown, need).map(Value::from)))));
    info.insert("type", if is_environment { "environment group" } else { "package group" });
    info.update(&dict! { "group" => group.name, "id" => group.id, "description" => group.description });
    Ok(info)
}

/// Says which of a group's packages are installed, and which are not.
#[function("name")]
pub(super) fn group_diff(
    ctx: &Ctx,
    /// The group's name or ID.
    name: String,
    sourcing: Sourcing,
) -> Result<Dict> {
    let packages = packages(ctx)?;
    let (group, database) = (group(&packages, &name, true, &sourcing)?, packages.database()?);
    let split = |need| {
        let (installed, lacking): (Vec<_>, Vec<_>) =
            members(&group.packages, need).cloned().partition(|name| database.installed.contains_key(name));
        (need, dict! { "installed" => installed, "not installed" => lacking })
    };
    Ok(Dict::from_iter(NEEDS.map(split)))
}
