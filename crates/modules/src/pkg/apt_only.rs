//! The `pkg.*` functions that only apt has.

use natron_api::{Extra, Rest, function};
use natron_data::{Dict, Result, Value, bail, dict};
use natron_host::Command;

use super::queries::texts;
use crate::Ctx;
use crate::package_manager::packages;
use crate::source::{Location, Retrieval};

fn command(ctx: &Ctx, program: &str) -> Result<Command> {
    if packages(ctx)?.rpm().is_some() {
        bail!("it is not available on this platform: it needs apt");
    }
    Ok(Command::new(program))
}

pub(super) fn unneeded(ctx: &Ctx) -> Result<Vec<String>> {
    let plan = ctx.host().probe(&command(ctx, "apt-get")?.args(["--just-print", "autoremove"]))?.check()?;
    let removed = |line: &str| Some(line.strip_prefix("Remv ")?.split(' ').next()?.to_owned());
    let mut names: Vec<_> = plan.stdout_text().lines().filter_map(removed).collect();
    names.sort();
    Ok(names)
}

fn checked_mark(mark: &str) -> Result<&str> {
    if matches!(mark, "auto" | "manual") { Ok(mark) } else { bail!("mark must be one of 'auto' or 'manual'.") }
}

/// The fields of a paragraph of a control file.
pub(super) fn fields(paragraph: &str) -> Dict {
    let field = |line: &str| {
        line.split_once(':')
            .filter(|_| !line.starts_with(' '))
            .map(|(name, value)| (name.to_owned(), value.trim().to_owned()))
    };
    paragraph.lines().filter_map(field).collect()
}

/// Splits a name such as `zsh:i386` into its `name` and `arch`.
#[function]
pub(super) fn parse_arch(
    ctx: &Ctx,
    /// The package's name.
    name: String,
) -> Result<Dict> {
    let separator = if packages(ctx)?.rpm().is_some() { '.' } else { ':' };
    let is_architecture = |word: &str| {
        separator == ':' || "noarch x86_64 i386 i686 aarch64 ppc64le s390x".split(' ').any(|own| own == word)
    };
    let split = name.rsplit_once(separator).filter(|(_, arch)| is_architecture(arch));
    Ok(dict! { "name" => split.map_or(&*name, |(name, _)| name), "arch" => split.map(|(_, arch)| arch) })
}

/// Lists the packages that were installed for the sake of others, or those that were asked for.
#[function]
pub(super) fn get_mark(
    ctx: &Ctx,
    /// `auto` or `manual`.
    #[default("auto")]
    mark: String,
) -> Result<Vec<String>> {
    let listing = ctx.host().probe(&command(ctx, "apt-mark")?.arg(format!("show{}", checked_mark(&mark)?)))?.check()?;
    Ok(listing.stdout_text().lines().map(str::to_owned).collect())
}

/// Marks packages as asked for, or as installed for the sake of others.
#[function]
pub(super) fn set_mark(
    ctx: &Ctx,
    /// The packages.
    pkgs: Vec<String>,
    /// `auto` or `manual`.
    #[default("manual")]
    mark: String,
) -> Result<bool> {
    ctx.host().run(&command(ctx, "apt-mark")?.args([checked_mark(&mark)?, "--"]).args(pkgs))?.check().map(|_| true)
}

/// Returns what the repositories say of some packages, by name and version.
#[function]
pub(super) fn show(
    ctx: &Ctx,
    /// The packages' names.
    names: Rest,
    /// Only these fields.
    filter: Option<Value>,
    /// Refresh the lists first.
    #[default(false)]
    refresh: bool,
) -> Result<Dict> {
    if refresh {
        ctx.call("pkg.refresh_db", natron_api::Args::default())?;
    }
    let wanted: Vec<_> =
        filter.iter().flat_map(natron_api::words::list).map(|name| name.trim().to_lowercase()).collect();
    let (listing, found) =
        (ctx.host().probe(&command(ctx, "apt-cache")?.args(["show", "--"]).args(texts(&names)))?, Dict::new());
    for fields in listing.stdout_text().split("\n\n").map(fields) {
        let Some((name, version)) = fields.remove("Package").zip(fields.remove("Version")) else { continue };
        let kept = fields
            .items()
            .into_iter()
            .filter(|(name, _)| wanted.is_empty() || wanted.contains(&name.to_str().to_lowercase()));
        let versions = found.get_dict(&name.to_str()).unwrap_or_default();
        versions.insert(version, kept.collect::<Dict>());
        found.insert(name, versions);
    }
    Ok(found)
}

/// Says what is wanted of packages, as `dpkg --set-selections` does. It returns the `old` and `new` of each that changed.
#[function]
pub(super) fn set_selections(
    ctx: &Ctx,
    /// A file as `dpkg --get-selections` prints.
    path: Option<String>,
    /// The packages, under `install`, `hold`, `deinstall` or `purge`.
    selection: Option<Dict>,
    /// First mark every package that is not essential for removal.
    #[default(false)]
    clear: bool,
) -> Result<Dict> {
    let line = |(state, names): (Value, Value)| {
        natron_api::words::list(&names).into_iter().map(move |name| format!("{name} {state}\n"))
    };
    let text = match (path, selection) {
        (Some(path), None) => {
            ctx.host().read_text(Location::parse(ctx, &path)?.fetch_latest(ctx, &Retrieval::default())?)?
        }
        (None, Some(selection)) => selection.items().into_iter().flat_map(line).collect(),
        _ => bail!("give one of `path` and `selection`"),
    };
    let is_sound = |line: &str| {
        matches!(line.split_whitespace().collect::<Vec<_>>()[..], [] | [_, "install" | "hold" | "deinstall" | "purge"])
    };
    if let Some(line) = text.lines().find(|line| !line.starts_with('#') && !is_sound(line)) {
        bail!("`{line}` is not a package and one of install, hold, deinstall and purge");
    }
    let dpkg = command(ctx, "dpkg")?;
    let selections = || -> Result<Dict> {
        let listing = ctx.host().probe(&dpkg.clone().arg("--get-selections"))?.check()?;
        Ok(listing
            .stdout_text()
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .map(|(name, state)| (name, state.trim()))
            .collect())
    };
    let before = selections()?;
    if clear {
        ctx.host().run(&dpkg.clone().arg("--clear-selections"))?.check()?;
    }
    ctx.host().run(&dpkg.clone().arg("--set-selections").stdin(text))?.check()?;
    let changed = selections()?.items().into_iter().filter(|(name, new)| before.get(name).as_ref() != Some(new));
    Ok(changed.map(|(name, new)| (name.clone(), dict! { "old" => before.get(&name), "new" => new })).collect())
}

/// Lists the services that run a library which has since been replaced. It needs `debian-goodies`.
#[function]
pub(super) fn services_need_restart(
    ctx: &Ctx,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Vec<String>> {
    let listing = ctx.host().probe(&command(ctx, "checkrestart")?.args(["--machine", "--package"]))?.check()?;
    let service = |line: &str| Some(line.strip_prefix("SERVICE:")?.split(',').next()?.to_owned());
    Ok(Vec::from_iter(listing.stdout_text().lines().filter_map(service).collect::<std::collections::BTreeSet<_>>()))
}
