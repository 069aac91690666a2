//! The execution functions that only look at packages.

use natron_api::{Extra, Rest, Unsupported, function};
use natron_data::{Dict, List, Result, Value, dict, glob};
use natron_host::providers::packages::{Options, Packages};

use super::request::Sourcing;
use super::rpm_only::rpm;
use super::{download, packages, written};
use crate::Ctx;

pub(super) fn texts(names: &Rest) -> Vec<String> {
    names.0.iter().map(Value::to_string).collect()
}

/// One name gives its value alone, and none gives empty text.
fn one_or_all(found: Dict) -> Value {
    if found.len() == 1 { found.values().swap_remove(0) } else { found.into() }
}

fn offers(
    packages: &Packages<'_>,
    names: &[String],
    options: &Options,
) -> Result<std::collections::BTreeMap<String, natron_host::providers::packages::Offer>> {
    names.iter().try_for_each(|name| packages.check_name(name))?;
    packages.offers(&names.iter().map(String::as_str).collect::<Vec<_>>(), options)
}

/// Returns the version of each installed package.
#[function(".. removed purge_desired")]
#[returns(Dict)]
pub(super) fn list_pkgs(
    ctx: &Ctx,
    /// Give a list of versions, in place of text with commas.
    #[default(false)]
    versions_as_list: bool,
    /// List those that were removed but not purged.
    #[default(false)]
    removed: bool,
    _attr: Unsupported,
    _purge_desired: Unsupported,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    let database = packages(ctx)?.database()?;
    let versions = if removed { &database.residual } else { &database.installed };
    let shown = |all: &Vec<String>| if versions_as_list { Value::from(all.clone()) } else { all.join(",").into() };
    Ok(versions.iter().map(|(name, all)| (name, shown(all))).collect())
}

/// Returns the installed version of a package, or of each of several or of a glob. It is empty if there is none.
#[function]
pub(super) fn version(
    ctx: &Ctx,
    /// The packages' names.
    names: Rest,
    /// Give a list of versions, in place of text with commas.
    #[default(false)]
    versions_as_list: bool,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Value> {
    let database = packages(ctx)?.database()?;
    let names = texts(&names);
    let meant = |name: &String| match name.contains('*') {
        true => database.installed.keys().filter(|known| glob::matches(name, known)).cloned().collect(),
        false => vec![name.clone()],
    };
    let shown = |name: &str| match versions_as_list {
        true => Value::from(database.installed.get(name).cloned().unwrap_or_default()),
        false => written(&database.installed, name).into(),
    };
    let found: Dict = names.iter().flat_map(meant).map(|name| (name.clone(), shown(&name))).collect();
    Ok(if names.iter().any(|name| name.contains('*')) { found.into() } else { one_or_all(found) })
}

/// Returns the version that a package would be installed or upgraded to. It is empty if there is no newer one.
#[function]
pub(super) fn latest_version(
    ctx: &Ctx,
    /// The packages' names.
    names: Rest,
    /// Return the version even if it is installed.
    #[default(false)]
    show_installed: bool,
    sourcing: Sourcing,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Value> {
    let packages = packages(ctx)?;
    let names = texts(&names);
    if names.is_empty() {
        return Ok("".into());
    }
    sourcing.refresh(ctx, &packages, None)?;
    let offers = offers(&packages, &names, &sourcing.options())?;
    let database = packages.database()?;
    let newer = |name: &String| {
        let name = packages.normalize(name);
        let installed = database.installed.get(name).and_then(|versions| versions.last());
        let candidate = offers.get(name)?.candidate.as_ref().or(installed)?;
        (show_installed || installed.is_none_or(|installed| packages.compare(installed, candidate).is_lt()))
            .then_some(&**candidate)
    };
    Ok(one_or_all(names.iter().map(|name| (name, newer(name).unwrap_or_default())).collect()))
}

/// Returns whether a package has a newer version.
#[function]
pub(super) fn upgrade_available(
    ctx: &Ctx,
    /// The package's name.
    name: String,
    sourcing: Sourcing,
    /// Other named arguments are accepted, and have no effect.
    kwargs: Extra,
) -> Result<bool> {
    Ok(latest_version(ctx, Rest(vec![name.into()]), false, sourcing, kwargs)?.is_truthy())
}

/// Fetches the lists, and returns the newer version of each package that has one.
#[function("refresh dist_upgrade")]
pub(super) fn list_upgrades(
    ctx: &Ctx,
    sourcing: Sourcing,
    /// On apt, let upgrades add and remove packages.
    #[default(true)]
    dist_upgrade: bool,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    let packages = packages(ctx)?;
    sourcing.refresh(ctx, &packages, Some(true))?;
    Ok(packages.upgrades(dist_upgrade, &sourcing.options())?.into_iter().collect())
}

/// Returns the versions that the repositories have of some packages, newest first.
#[function]
pub(super) fn list_repo_pkgs(
    ctx: &Ctx,
    /// The packages' names.
    args: Rest,
    sourcing: Sourcing,
    _byrepo: Unsupported,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    let offers = offers(&packages(ctx)?, &texts(&args), &sourcing.options())?;
    Ok(offers
        .into_iter()
        .filter(|(_, offer)| !offer.versions.is_empty())
        .map(|(name, offer)| (name, offer.versions))
        .collect())
}

/// Returns -1, 0 or 1 as the first version is older than the second, the same, or newer.
#[function]
pub(super) fn version_cmp(
    ctx: &Ctx,
    /// The first version.
    pkg1: String,
    /// The second version.
    pkg2: String,
    /// Leave out what comes before a colon.
    #[default(false)]
    ignore_epoch: bool,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<i32> {
    let trim = |version| if ignore_epoch { super::wanted::without_epoch(version) } else { version };
    Ok(packages(ctx)?.compare(trim(&pkg1), trim(&pkg2)) as i32)
}

/// Returns a package's name without the machine's own architecture.
#[function]
pub(super) fn normalize_name(
    ctx: &Ctx,
    /// The package's name.
    name: String,
) -> Result<String> {
    Ok(packages(ctx)?.normalize(&name).to_owned())
}

/// Returns the package that a file belongs to.
#[function]
pub(super) fn owner(
    ctx: &Ctx,
    /// The files' absolute paths.
    paths: Rest,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Value> {
    let packages = packages(ctx)?;
    let find = |path: String| {
        let owner = packages.owner(&path)?;
        crate::set_status(ctx, owner.is_none().into());
        Ok((path, owner.unwrap_or_default()))
    };
    let owners = texts(&paths).into_iter().map(find);
    Ok(if paths.0.is_empty() { "".into() } else { one_or_all(owners.collect::<Result<_>>()?) })
}

/// Lists the files of installed packages.
#[function]
pub(super) fn file_list(
    ctx: &Ctx,
    /// The packages' names.
    names: Rest,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    let packages = packages(ctx)?;
    let errors = List::new();
    let files = List::new();
    for name in texts(&names) {
        match packages.files(&name) {
            Ok(paths) => paths.into_iter().for_each(|path| files.push(path)),
            Err(problem) => errors.push(problem.message()),
        }
    }
    crate::set_status(ctx, (!errors.is_empty()).into());
    Ok(dict! { "errors" => errors, "files" => files })
}

/// Lists the held packages.
#[function]
pub(super) fn list_holds(
    ctx: &Ctx,
    _pattern: Unsupported,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Vec<String>> {
    Ok(packages(ctx)?.holds()?.into_iter().collect())
}

/// Returns the packages by what is wanted of them: `install`, `hold` or `deinstall`.
#[function]
pub(super) fn get_selections(
    ctx: &Ctx,
    /// Only the packages that match this glob.
    #[default("*")]
    pattern: String,
    /// Only those of which this is wanted.
    state: Option<String>,
) -> Result<Dict> {
    let packages = packages(ctx)?;
    let database = packages.database()?;
    let holds = packages.holds()?;
    let groups: [(_, Vec<_>); 3] = [
        ("install", database.installed.keys().filter(|name| !holds.contains(*name)).collect()),
        ("hold", holds.iter().collect()),
        ("deinstall", database.residual.keys().collect()),
    ];
    let matching = groups.map(|(word, names)| {
        (word, names.into_iter().filter(|name| glob::matches(&pattern, name)).collect::<Vec<_>>())
    });
    Ok(matching
        .into_iter()
        .filter(|(word, names)| state.as_ref().map_or(!names.is_empty(), |state| state == word))
        .collect())
}

/// Returns the package files in the manager's cache.
#[function]
pub(super) fn list_downloaded(
    ctx: &Ctx,
    _root: Unsupported,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    download::cached(ctx, &packages(ctx)?)
}

fn patches(ctx: &Ctx, options: &Options, only_installed: bool) -> Result<Dict> {
    let advisories = rpm(&packages(ctx)?, "listing patches")?.advisories(options)?;
    let chosen = advisories.into_iter().filter(|(_, advisory)| advisory.installed || !only_installed);
    Ok(chosen
        .map(|(id, advisory)| (id, dict! { "installed" => advisory.installed, "summary" => advisory.packages }))
        .collect())
}

/// Returns the advisories that dnf or yum knows.
#[function]
pub(super) fn list_patches(
    ctx: &Ctx,
    sourcing: Sourcing,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    sourcing.refresh(ctx, &packages(ctx)?, Some(false))?;
    patches(ctx, &sourcing.options(), false)
}

/// Returns the advisories whose updates are installed.
#[function]
pub(super) fn list_installed_patches(
    ctx: &Ctx,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    patches(ctx, &Options::default(), true)
}
