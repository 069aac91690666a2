use std::rc::Rc;

use natron_api::{Ignored, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, dict};

use super::install::{Installation, Lines, Options};
use super::program::Pip;
use super::requirement::{Requirement, normalize};
use crate::{Ctx, Module, cmd, state};

pub(crate) const MODULE: Module = Module {
    name: "pip",
    doc: "Manage Python packages.",
    functions: &[
        FREEZE,
        INSTALL,
        IS_INSTALLED,
        LIST,
        LIST_ALL_VERSIONS,
        LIST.named("list_freeze_parse"),
        LIST_UPGRADES,
        UNINSTALL,
        UPGRADE,
        UPGRADE_AVAILABLE,
        VERSION,
    ],
    states: &[state::<Installed>("installed"), state::<Removed>("removed"), state::<UpToDate>("uptodate")],
};

/// Tells a preview that packages would have changed.
pub(super) fn doubt(ctx: &Ctx) -> Result<()> {
    ctx.host().doubt("a Python package");
    Ok(())
}

/// Installs Python packages.
#[derive(Params)]
#[manages(Package)]
struct Installed {
    /// The package, with any versions: `django >= 4, < 5`. With `requirements` or `editable`, it is only a label.
    name: String,
    /// Several packages, in place of `name`.
    pkgs: Lines,
    pip: Pip,
    options: Options,
    /// Salt does not use it either: the address goes in `name`.
    _repo: Ignored,
}

impl State<Ctx> for Installed {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let lines = if self.pkgs.0.is_empty() { vec![self.name] } else { self.pkgs.0 };
        let named = if self.options.has_files() { &[] } else { &lines[..] };
        let mut installation = Installation::new(self.pip, self.options, named)?;
        let name = lines.join(";");
        let unchanged = Outcome::unchanged("All specified packages are already installed").with("name", &name);
        if !installation.is_due(ctx)? {
            return Ok(unchanged.into());
        }
        let prediction = Outcome::predicted(format!("Python package {name} is set to be installed"), Dict::new())
            .with("name", &name);
        let installation = Rc::new(installation);
        let previewed = installation.clone();
        let mut plan = Plan::new("", Dict::new(), move || {
            Ok(install_and_compare(ctx, &installation).unwrap_or_else(Outcome::from).with("name", name))
        });
        plan.prediction = prediction;
        let predict = move |prediction| {
            if previewed.would_change(ctx)? { doubt(ctx).map(|()| prediction) } else { Ok(unchanged) }
        };
        Ok(plan.predicted_by(predict).into())
    }
}

fn install_and_compare(ctx: &Ctx, installation: &Installation) -> Result<Outcome> {
    let Installation { pip, options, packages } = installation;
    let before = pip.packages(ctx)?;
    installation.run(ctx)?.check().map_err(|problem| problem.context("Failed to install packages"))?;
    let after = pip.packages(ctx)?;
    let changes = if before != after || options.is_forced() { options.file_changes() } else { Dict::new() };
    for Requirement { line, name, .. } in packages {
        match name.as_ref().map(|name| (name, before.get(name), after.get(name))) {
            Some((name, old, Some(new))) if old != Some(new) || options.is_forced() => {
                changes.insert(format!("{name}=={new}"), "Installed")
            }
            Some(_) => {}
            None => changes.insert(format!("{line}==???"), "Installed"),
        }
    }
    // It may have gone where pip does not list it, as into a `target`.
    let unlisted = packages.iter().filter_map(|package| package.name.as_ref()).find(|name| !after.contains_key(*name));
    if let Some(name) = unlisted {
        return Ok(Outcome::changed(format!("pip reported no error, but does not list the package {name}"), changes));
    }
    Ok(Outcome::changed(
        if changes.is_empty() {
            "All specified packages are already installed"
        } else {
            "All packages were successfully installed"
        },
        changes,
    ))
}

/// Removes a Python package.
#[derive(Params)]
#[manages(Package)]
struct Removed {
    /// The package.
    name: String,
    pip: Pip,
    _requirements: natron_api::Unsupported,
    /// A file for pip's log.
    log: Option<String>,
    /// Removing a package uses no network.
    _proxy: Ignored,
    /// Removing a package uses no network.
    _timeout: Ignored,
}

impl State<Ctx> for Removed {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, pip, log, .. } = self;
        if !pip.packages(ctx)?.contains_key(&normalize(&name)) {
            return Ok(Outcome::unchanged("Package is not installed.").into());
        }
        let comment = format!("Package {name} is set to be removed");
        let apply = move || {
            let uninstall = pip.command(ctx, "uninstall")?.args(log.map(|log| format!("--log={log}")));
            ctx.host().run(&uninstall.args(["--yes", "--", &name]))?.check()?;
            if pip.packages(ctx)?.contains_key(&normalize(&name)) {
                natron_data::bail!("Could not remove package: pip left {name} installed");
            }
            Ok(Outcome::changed("Package was successfully removed.", dict! { name => "Removed" }))
        };
        Ok(Plan::new(comment, Dict::new(), apply).foreseen(|| doubt(ctx)).into())
    }

    refuses_extras!();
}

/// Upgrades every Python package of an environment.
#[derive(Params)]
#[manages(Package)]
struct UpToDate {
    /// It is only a label.
    _name: Ignored,
    pip: Pip,
}

impl State<Ctx> for UpToDate {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let pip = self.pip.clone();
        let outdated = list_upgrades(ctx, self.pip)?.keys();
        if outdated.is_empty() {
            return Ok(Outcome::unchanged("System is already up-to-date.").into());
        }
        let apply = move || Ok(Outcome::changed("Upgrade successful.", upgraded(ctx, &pip, &outdated)?));
        Ok(Plan::new("System update will be performed", Dict::new(), apply).foreseen(|| doubt(ctx)).into())
    }

    refuses_extras!();
}

/// The version of each installed package, or of those whose names start with `prefix`.
#[function]
fn list(
    ctx: &Ctx,
    /// The start of the packages' names.
    prefix: Option<String>,
    pip: Pip,
) -> Result<Dict> {
    let prefix = normalize(&prefix.unwrap_or_default());
    Ok(pip.packages(ctx)?.into_iter().filter(|(name, _)| name.starts_with(&prefix)).collect())
}

/// The installed packages, as lines of a requirements file.
#[function(".. cwd use_vt env_vars")]
fn freeze(ctx: &Ctx, pip: Pip) -> Result<Vec<String>> {
    pip.freeze(ctx)
}

/// The newest version of each package that has a newer one.
#[function]
fn list_upgrades(ctx: &Ctx, pip: Pip) -> Result<Dict> {
    let upgrade = |entry: &Dict| {
        Some((entry.get("name")?, format!("{} [{}]", entry.get("latest_version")?, entry.get("latest_filetype")?)))
    };
    Ok(pip.entries(ctx, &["--outdated"])?.iter().filter_map(upgrade).collect())
}

/// Pip's own version.
#[function("bin_env cwd user")]
fn version(ctx: &Ctx, pip: Pip) -> Result<Option<String>> {
    Ok(pip.ask(ctx, "--version", &[])?.split(' ').nth(1).map(str::to_owned))
}

/// Installs packages, and returns what `cmd.run_all` does.
#[function("pkgs requirements bin_env use_wheel no_use_wheel log proxy timeout editable find_links")]
fn install(
    ctx: &Ctx,
    /// The packages, as a list or with commas between them.
    pkgs: Lines,
    pip: Pip,
    options: Options,
) -> Result<Dict> {
    Ok(cmd::report(&Installation::new(pip, options, &pkgs.0)?.run(ctx)?))
}

/// Removes packages, and returns what `cmd.run_all` does.
#[function("pkgs")]
fn uninstall(
    ctx: &Ctx,
    /// The packages, as a list or with commas between them.
    pkgs: Lines,
    pip: Pip,
) -> Result<Dict> {
    Ok(cmd::report(&ctx.host().run(&pip.command(ctx, "uninstall")?.args(["--yes", "--"]).args(pkgs.0))?))
}

fn upgraded(ctx: &Ctx, pip: &Pip, outdated: &[natron_data::Value]) -> Result<Dict> {
    let before = pip.packages(ctx)?;
    ctx.host()
        .run(&pip.command(ctx, "install")?.args(["--upgrade", "--"]).args(outdated.iter().map(ToString::to_string)))?
        .check()?;
    let changed = pip.packages(ctx)?.into_iter().filter(|(name, new)| before.get(name) != Some(new));
    let changed: Dict = changed
        .map(|(name, new)| {
            (name.clone(), dict! { "old" => before.get(&name).cloned().unwrap_or_default(), "new" => new })
        })
        .collect();
    Ok(dict! { "changes" => changed, "result" => true, "comment" => "" })
}

/// Upgrades every package, and returns the `changes`.
#[function]
fn upgrade(ctx: &Ctx, pip: Pip) -> Result<Dict> {
    match list_upgrades(ctx, pip.clone())?.keys() {
        outdated if outdated.is_empty() => Ok(dict! { "changes" => Dict::new(), "result" => true, "comment" => "" }),
        outdated => upgraded(ctx, &pip, &outdated),
    }
}

/// Whether a package is installed.
#[function]
fn is_installed(
    ctx: &Ctx,
    /// The package.
    pkgname: String,
    pip: Pip,
) -> Result<bool> {
    Ok(pip.packages(ctx)?.contains_key(&normalize(&pkgname)))
}

/// Whether a package has a newer version.
#[function]
fn upgrade_available(
    ctx: &Ctx,
    /// The package.
    pkg: String,
    pip: Pip,
) -> Result<bool> {
    Ok(list_upgrades(ctx, pip)?.keys().iter().any(|name| normalize(&name.to_str()) == normalize(&pkg)))
}

#[derive(Params)]
struct Releases {
    /// Include alpha versions.
    #[default(false)]
    include_alpha: bool,
    /// Include beta versions.
    #[default(false)]
    include_beta: bool,
    /// Include release candidates.
    #[default(false)]
    include_rc: bool,
    /// The index to ask.
    index_url: Option<String>,
    /// Another index to ask too.
    extra_index_url: Option<String>,
}

/// The versions of a package that its index has, oldest first. It needs pip 21.2 or later.
#[function("pkg bin_env include_alpha include_beta include_rc user cwd index_url extra_index_url")]
fn list_all_versions(
    ctx: &Ctx,
    /// The package.
    pkg: String,
    releases: Releases,
    pip: Pip,
) -> Result<Option<Vec<String>>> {
    let mut command = pip.command(ctx, "index")?.args(["versions", "--pre", "--", &pkg]);
    // An index's address may hold a password.
    for (name, url) in [("PIP_INDEX_URL", &releases.index_url), ("PIP_EXTRA_INDEX_URL", &releases.extra_index_url)] {
        command = url.iter().fold(command, |command, url| command.env(name, url));
    }
    let listing = ctx.host().probe(&command)?;
    let kinds = [("a", releases.include_alpha), ("b", releases.include_beta), ("rc", releases.include_rc)];
    let is_wanted = |version: &&str| kinds.iter().all(|(mark, is_included)| *is_included || !version.contains(mark));
    let versions = |line: &str| {
        Some(line.strip_prefix("Available versions: ")?.rsplit(", ").filter(is_wanted).map(str::to_owned).collect())
    };
    Ok(listing.stdout_text().lines().find_map(versions))
}
