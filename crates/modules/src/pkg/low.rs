//! `lowpkg.*` and `pkg_resource.*`, which templates and a site's own modules build on.

use natron_api::{Extra, Rest, function};
use natron_data::{Dict, List, Result, Value, bail, dict, glob};
use natron_host::Command;

use super::apt_only::fields;
use super::queries::{FILE_LIST, OWNER, VERSION, VERSION_CMP, texts, version_cmp};
use crate::package_manager::packages;
use crate::source::{Location, Retrieval};
use crate::{Ctx, Module};

pub(crate) const LOWPKG: Module = Module {
    name: "lowpkg",
    doc: "Ask dpkg or rpm about packages.",
    functions: &[
        BIN_PKG_INFO,
        FILE_DICT,
        FILE_LIST,
        super::info::INFO,
        LIST_PKGS,
        MODIFIED,
        OWNER,
        VERIFY,
        VERSION_CMP,
    ],
    states: &[],
};

pub(crate) const PKG_RESOURCE: Module = Module {
    name: "pkg_resource",
    doc: "Work with the names and versions of packages.",
    functions: &[PACK_SOURCES, VERSION, VERSION_CLEAN, VERSION_COMPARE],
    states: &[],
};

/// The version of each installed package, or of those that some globs match. On rpm it has no release.
#[function]
fn list_pkgs(
    ctx: &Ctx,
    /// The packages' names.
    names: Rest,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    let (packages, names) = (packages(ctx)?, texts(&names));
    let bare = |version: &'_ str| match packages.rpm().and(version.rsplit_once('-')) {
        Some((version, _)) => super::wanted::without_epoch(version).to_owned(),
        None => version.to_owned(),
    };
    let database = packages.database()?;
    let chosen = database
        .installed
        .iter()
        .filter(|(name, _)| names.is_empty() || names.iter().any(|pattern| glob::matches(pattern, name)));
    Ok(chosen.filter_map(|(name, versions)| Some((name, bare(versions.last()?)))).collect())
}

/// Lists the files of installed packages, by package.
#[function]
pub(super) fn file_dict(
    ctx: &Ctx,
    /// The packages' names.
    names: Rest,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    let (packages, errors, files) = (packages(ctx)?, List::new(), Dict::new());
    let all = || packages.database().map(|database| database.installed.keys().cloned().collect());
    for name in if names.0.is_empty() { all()? } else { texts(&names) } {
        match packages.files(&name) {
            Ok(paths) => files.insert(name, paths),
            Err(problem) => errors.push(problem.message()),
        }
    }
    Ok(dict! { "errors" => errors, "packages" => files })
}

/// The `name`, `version` and `arch` of a package file.
#[function]
fn bin_pkg_info(
    ctx: &Ctx,
    /// A path or an address.
    path: String,
) -> Result<Dict> {
    let path = Location::parse(ctx, &path)?.fetch_latest(ctx, &Retrieval::default())?;
    let format = "Package: %{NAME}\\nVersion: %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\\nArchitecture: %{ARCH}\\n";
    let command = match packages(ctx)?.rpm() {
        Some(_) => Command::new("rpm").args(["--query", "--queryformat", format, "--package"]),
        None => Command::new("dpkg-deb").arg("--field"),
    };
    let found = fields(&ctx.host().probe(&command.arg(path))?.check()?.stdout_text());
    Ok(dict! { "name" => found.get("Package"), "version" => found.get("Version"), "arch" => found.get("Architecture") })
}

/// The files of some packages, or of all, that are not as they were installed.
#[function]
pub(super) fn verify(
    ctx: &Ctx,
    /// The packages' names.
    names: Rest,
    /// Leave out these types, such as `config` or `doc`.
    ignore_types: Vec<String>,
) -> Result<Dict> {
    let changed = Dict::new();
    let aspects = [
        "size",
        "mode",
        "md5sum",
        "device major/minor number",
        "readlink path",
        "user",
        "group",
        "mtime",
        "capabilities",
    ];
    let types = [("c", "config"), ("d", "doc"), ("g", "ghost"), ("l", "license"), ("r", "readme")];
    for (marks, path) in altered_files(ctx, &names)? {
        let kind =
            types.iter().find(|(letter, _)| marks.split_whitespace().nth(1) == Some(letter)).map(|(_, name)| *name);
        let file = Dict::from_iter(kind.map(|kind| ("type", kind)));
        match marks.starts_with("missing") {
            true => file.insert("missing", true),
            false => file.insert("mismatch", marked(&marks, aspects)),
        }
        if kind.is_none_or(|kind| !ignore_types.iter().any(|own| own == kind)) {
            changed.insert(path, file);
        }
    }
    Ok(changed)
}

/// Each file that is not as it was installed: the marks that say how it differs, and its path.
fn altered_files(ctx: &Ctx, names: &Rest) -> Result<Vec<(String, String)>> {
    let command = match packages(ctx)?.rpm() {
        Some(_) => Command::new("rpm").arg("--verify").args(names.0.is_empty().then_some("--all")),
        None => Command::new("dpkg").arg("--verify"),
    };
    // The status says only whether anything differs.
    let listing = ctx.host().probe(&command.arg("--").args(texts(names)))?;
    let listing = if listing.stdout_text().contains(" /") { listing } else { listing.check()? };
    crate::set_status(ctx, 0);
    let split = |line: &str| line.split_once(" /").map(|(marks, path)| (marks.to_owned(), format!("/{path}")));
    Ok(listing.stdout_text().lines().filter_map(split).collect())
}

/// The files of some packages, or of all, that were changed, each with a list of what differs.
#[function]
pub(super) fn modified(
    ctx: &Ctx,
    /// The packages' names.
    names: Rest,
    /// Only files for which each of these is true or false: `size`, `mode`, `checksum`, `device`, `symlink`, `owner`,
    /// `group`, `time`, `capabilities`, `config` or `missing`.
    flags: Extra,
) -> Result<Dict> {
    let aspects = ["size", "mode", "checksum", "device", "symlink", "owner", "group", "time", "capabilities"];
    let describe = |(marks, path): (String, String)| {
        let mut found = match marks.starts_with("missing") {
            true => vec!["missing"],
            false => marked(&marks, aspects),
        };
        found.extend(marks.ends_with(" c").then_some("config"));
        let fits = flags.0.items().iter().all(|(name, wanted)| found.contains(&&*name.to_str()) == wanted.is_truthy());
        fits.then_some((path, found))
    };
    Ok(altered_files(ctx, &names)?.into_iter().filter_map(describe).collect())
}

/// The names of the columns that show a difference.
fn marked(marks: &str, columns: [&'static str; 9]) -> Vec<&'static str> {
    marks.chars().zip(columns).filter(|(mark, _)| !".? ".contains(*mark)).map(|(_, name)| name).collect()
}

/// Makes one dictionary of a list of `NAME: SOURCE` entries.
#[function]
fn pack_sources(
    ctx: &Ctx,
    /// The list.
    sources: Vec<Dict>,
    /// Drop the machine's own architecture from each name.
    #[default(true)]
    normalize: bool,
) -> Result<Dict> {
    let packages = packages(ctx)?;
    let name = |name: Value| if normalize { packages.normalize(&name.to_str()).into() } else { name };
    Ok(sources.iter().flat_map(Dict::items).map(|(own, source)| (name(own), source)).collect())
}

/// Returns the version, which needs no cleaning on apt, dnf or zypper.
#[function]
fn version_clean(
    _: &Ctx,
    /// A version.
    verstr: Value,
) -> Result<Value> {
    Ok(verstr)
}

/// Compares two versions as the package manager does.
#[function]
fn version_compare(
    ctx: &Ctx,
    /// A version.
    ver1: String,
    /// `<`, `<=`, `==`, `!=`, `>=` or `>`.
    oper: String,
    /// Another.
    ver2: String,
    /// Leave out what comes before a colon.
    #[default(false)]
    ignore_epoch: bool,
) -> Result<bool> {
    let order = version_cmp(ctx, ver1, ver2, ignore_epoch, Extra(Dict::new()))?;
    Ok(match &*oper {
        "<" => order < 0,
        "<=" => order <= 0,
        "==" => order == 0,
        "!=" => order != 0,
        ">=" => order >= 0,
        ">" => order > 0,
        _ => bail!("`{oper}` is not a comparison"),
    })
}
