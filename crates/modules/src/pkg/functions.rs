//! The execution functions that change packages.

use natron_api::{Extra, Ignored, function};
use natron_data::{Dict, Result, Value};
use natron_host::providers::packages::Options;

use super::download::downloading;
use super::files::Files;
use super::remove::Removal;
use super::request::{Selection, Sourcing, pair};
use super::transaction::{Transaction, changing};
use super::{hold as holding, packages};
use crate::Ctx;

/// On the command line, `name` may hold several packages with commas between them.
fn split_name(selection: &mut Selection) {
    if let Some(names) = selection.name.as_ref().filter(|names| names.contains(',') && selection.pkgs.is_none()) {
        selection.pkgs = Some(names.split(',').map(Value::from).collect());
    }
}

/// Installs or upgrades packages, and returns what changed.
#[function("name refresh fromrepo skip_verify debconf pkgs sources")]
pub(super) fn install(
    ctx: &Ctx,
    selection: Selection,
    files: Files,
    /// The environment that a `salt://` file comes from.
    saltenv: Option<String>,
    /// Install again although the version is there.
    #[default(false)]
    reinstall: bool,
    /// Only fetch the packages into the manager's cache.
    #[default(false)]
    downloadonly: bool,
    /// Change held packages too, and hold them again. Otherwise they stay as they are, and it fails.
    update_holds: Option<bool>,
    /// On apt, a file of answers to set before installing.
    debconf: Option<String>,
    sourcing: Sourcing,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    let packages = packages(ctx)?;
    if let Some(answers) = debconf.filter(|answers| !answers.is_empty() && packages.rpm().is_none()) {
        crate::debconf::set_file(ctx, answers, None, Extra::default())?;
    }
    let mut selection = selection;
    split_name(&mut selection);
    let wanted = if files.sources.is_empty() {
        selection.installable(ctx, &packages, &sourcing)?
    } else {
        files.fetch(ctx, &packages, &selection, saltenv.as_deref().unwrap_or(&ctx.saltenv()))?
    };
    let planned = Transaction::plan(ctx, &packages, &wanted, &sourcing, Some(false))?;
    let mut transaction = if reinstall { planned } else { planned.without_reinstalls() };
    transaction.options.download_only = downloadonly;
    match (transaction.is_empty(), downloadonly) {
        (true, _) => Ok(Dict::new()),
        (_, true) => downloading(ctx, &packages, || transaction.download(&packages))?.result(),
        (_, false) => {
            let update_holds = update_holds.unwrap_or(sourcing.force_yes);
            transaction.minding_holds(&packages, update_holds)?.run(ctx, &packages)?.result()
        }
    }
}

fn uninstall(ctx: &Ctx, mut removal: Removal, purge: bool) -> Result<Dict> {
    let packages = packages(ctx)?;
    split_name(&mut removal.selection);
    let doomed = removal.doomed(&packages, purge)?;
    if doomed.is_empty() { Ok(Dict::new()) } else { removal.run(&packages, &doomed, purge)?.result() }
}

/// Removes packages, which may be named by globs.
#[function("name pkgs")]
pub(super) fn remove(
    ctx: &Ctx,
    removal: Removal,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    uninstall(ctx, removal, false)
}

/// Removes packages and their configuration files.
#[function("name pkgs")]
pub(super) fn purge(
    ctx: &Ctx,
    removal: Removal,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    uninstall(ctx, removal, true)
}

/// Removes the packages that nothing needs any more.
#[function]
pub(super) fn autoremove(
    ctx: &Ctx,
    /// On apt, only list them.
    #[default(false)]
    list_only: bool,
    /// On apt, remove their configuration files too.
    #[default(false)]
    purge: bool,
) -> Result<Value> {
    if list_only {
        return super::apt_only::unneeded(ctx).map(Value::from);
    }
    let packages = packages(ctx)?;
    changing(&packages, || packages.autoremove(purge))?.result().map(Value::from)
}

/// Fetches the lists, and upgrades every package or those named.
#[function("refresh dist_upgrade")]
pub(super) fn upgrade(
    ctx: &Ctx,
    sourcing: Sourcing,
    /// On apt, let upgrades add and remove packages.
    #[default(false)]
    dist_upgrade: bool,
    /// Upgrade only this package.
    name: Vec<String>,
    /// Upgrade only these packages.
    pkgs: Vec<String>,
    /// Only fetch the packages into the manager's cache.
    #[default(false)]
    #[alias("download_only")]
    downloadonly: bool,
    /// The names go to the manager as they are.
    _normalize: Ignored,
) -> Result<Dict> {
    let packages = packages(ctx)?;
    let names = if pkgs.is_empty() { name } else { pkgs };
    names.iter().try_for_each(|name| packages.check_name(name))?;
    sourcing.refresh(ctx, &packages, Some(true))?;
    let options = Options { download_only: downloadonly, ..sourcing.options() };
    changing(&packages, || packages.upgrade(&names, dist_upgrade, &options))?.result()
}

/// Fetches the repositories' lists. On apt it returns, for each, whether it was new (`True`), unchanged (`None`) or
/// failed (`False`).
#[function("cache_valid_time failhard")]
pub(super) fn refresh_db(
    ctx: &Ctx,
    /// On apt, fail if any repository does.
    #[default(false)]
    failhard: bool,
    sourcing: Sourcing,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Value> {
    let packages = packages(ctx)?;
    let options = sourcing.options();
    if sourcing.has_fresh_lists(ctx) {
        return Ok(Dict::new().into());
    }
    let said = packages.refresh(&options)?;
    if packages.is_zypper() {
        let is_named = |line: &&str| line.starts_with("Building") || line.ends_with("is up to date.");
        let entries =
            said.lines().filter(is_named).filter_map(|line| Some((line.split('\'').nth(1)?, line.starts_with('B'))));
        return Ok(entries.collect::<Dict>().into());
    }
    if packages.rpm().is_some() {
        return Ok((!packages.upgrades(true, &options)?.is_empty()).then_some(true).into());
    }
    let sources = Dict::new();
    for (label, source) in said.lines().filter_map(|line| line.split_once(' ')) {
        let source =
            source.rsplit_once(" [").filter(|(_, size)| size.ends_with("B]")).map_or(source, |(source, _)| source);
        match label.split(':').next() {
            Some("Err") if failhard => natron_data::bail!("Error getting repos: {source}"),
            Some("Get") => sources.insert(source, true),
            Some("Ign" | "Err") => sources.insert(source, false),
            Some("Hit") => sources.insert(source, ()),
            _ => {}
        }
    }
    Ok(sources.into())
}

fn set_holds(ctx: &Ctx, selection: Selection, sources: &[Value], hold: bool) -> Result<Dict> {
    let packages = packages(ctx)?;
    let named = sources.iter().map(|entry| Ok(pair(entry, "sources")?.0)).collect::<Result<Vec<_>>>()?;
    let selection = if named.is_empty() { selection } else { Selection::of(named) };
    holding::report(&packages, &holding::names(&selection, &packages)?, hold)
}

/// Holds packages at the versions that they have.
#[function("name pkgs sources")]
pub(super) fn hold(
    ctx: &Ctx,
    selection: Selection,
    /// Packages as `pkg.install` takes them, of which only the names count.
    sources: Vec<Value>,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    set_holds(ctx, selection, &sources, true)
}

/// Lets held packages be upgraded again.
#[function("name pkgs sources")]
pub(super) fn unhold(
    ctx: &Ctx,
    selection: Selection,
    /// Packages as `pkg.install` takes them, of which only the names count.
    sources: Vec<Value>,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    set_holds(ctx, selection, &sources, false)
}
