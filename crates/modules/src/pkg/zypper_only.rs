//! The `pkg.*` functions that only zypper has.

use natron_api::{Extra, function};
use natron_data::{Dict, Result, bad_argument, bail, dict, error};
use natron_host::providers::packages::{Packages, Zypper};

use super::packages;
use super::request::Sourcing;
use crate::Ctx;

/// The arguments of `pkg.search` that are switches of zypper's own.
const SWITCHES: &str = "case_sensitive conflicts details file_list installed_only not_installed_only obsoletes provides \
    recommends requires search_descriptions suggests";

fn zypper<'a, 'b>(packages: &'a Packages<'b>) -> Result<&'a Zypper<'b>> {
    packages.zypper().ok_or_else(|| error!("it is not available on this platform: it needs zypper"))
}

/// Finds packages in zypper's repositories, and gives what it says of each.
#[function("criteria refresh")]
pub(super) fn search(
    ctx: &Ctx,
    /// A name, or a part of one.
    criteria: String,
    /// `exact`, `words` or `substrings`.
    #[default("substrings")]
    match_: String,
    sourcing: Sourcing,
    /// Switches of `zypper search`, such as `provides`, `search_descriptions`, `installed_only` or `details`.
    kwargs: Extra,
) -> Result<Dict> {
    if !["exact", "words", "substrings"].contains(&&*match_) {
        return Err(bad_argument!("match", "must be `exact`, `words` or `substrings`"));
    }
    let mut flags = vec![format!("--match-{match_}")];
    for (name, is_on) in kwargs.0.items().into_iter().map(|(name, value)| (name.to_string(), value.is_truthy())) {
        if !SWITCHES.split(' ').any(|known| known == name) {
            return Err(error!("`{name}` is no switch of a search").suggest(&name, SWITCHES.split(' ')));
        }
        flags.extend(is_on.then(|| format!("--{}", name.replace('_', "-"))));
    }
    let packages = packages(ctx)?;
    let zypper = zypper(&packages)?;
    sourcing.refresh(ctx, &packages, Some(false))?;
    let found = zypper.search(&Vec::from_iter(flags.iter().map(String::as_str)), &[&criteria], &sourcing.options())?;
    if found.is_empty() {
        bail!("No packages found matching '{criteria}'");
    }
    Ok(found.into_iter().map(|row| (row.get("name"), row)).collect())
}

/// Returns zypper's locks, by the name that each covers.
#[function]
pub(super) fn list_locks(ctx: &Ctx) -> Result<Dict> {
    let locks = zypper(&packages(ctx)?)?.lock_entries()?;
    Ok(locks.into_iter().filter_map(|lock| Some((lock.remove("solvable_name")?, lock))).collect())
}

/// Returns the patterns that zypper's repositories show, and whether each is installed.
#[function("refresh")]
pub(super) fn list_patterns(ctx: &Ctx, sourcing: Sourcing) -> Result<Dict> {
    let packages = packages(ctx)?;
    let zypper = zypper(&packages)?;
    sourcing.refresh(ctx, &packages, Some(false))?;
    let describe = |row: Dict| {
        let is_installed = row.get("status").is_some_and(|status| status == "installed");
        (row.get("name"), dict! { "installed" => is_installed, "summary" => row.get("summary") })
    };
    Ok(zypper.search(&["--type=pattern"], &[], &sourcing.options())?.into_iter().map(describe).collect())
}
