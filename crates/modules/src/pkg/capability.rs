//! `resolve_capabilities`: finding the package that provides a virtual name.

use natron_data::{Result, error};
use natron_host::providers::packages::{Options, Packages};

use super::listed;
use super::wanted::Wanted;

/// Puts its providers in place of each name that is no package: all the installed ones, or with `repositories`, the
/// one that is on offer. A name that nothing provides stays.
pub(super) fn resolve(
    packages: &Packages<'_>,
    wanted: Vec<Wanted>,
    repositories: Option<&Options>,
) -> Result<Vec<Wanted>> {
    let database = packages.database()?;
    let mut resolved = Vec::new();
    for one in wanted {
        let is_known = database.installed.contains_key(&one.name) || one.is_glob() || one.file.is_some();
        let providers = if is_known { Default::default() } else { packages.providers(&one.name, repositories)? };
        if providers.is_empty() || is_on_offer(packages, &one.name, repositories)? {
            resolved.push(one);
        } else if providers.len() > 1 && repositories.is_some() {
            let problem = error!("{} is provided by several packages: {}", one.name, listed(providers));
            return Err(problem.hint("name the one to install"));
        } else {
            resolved.extend(providers.into_iter().map(|name| Wanted { name, ..one.clone() }));
        }
    }
    Ok(resolved)
}

fn is_on_offer(packages: &Packages<'_>, name: &str, options: Option<&Options>) -> Result<bool> {
    let offers = packages.offers(&[name], options.unwrap_or(&Options::default()))?;
    Ok(offers.get(name).is_some_and(|offer| offer.candidate.is_some()))
}
