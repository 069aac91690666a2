//! Update advisories, which apt does not have.

use natron_api::{Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Kind, Result, error};
use natron_host::providers::packages::{Options, Packages, Rpm};

use super::download::downloading;
use super::request::Sourcing;
use super::transaction::changing;
use super::{listed, packages};
use crate::Ctx;

pub(super) fn rpm<'a, 'b>(packages: &'a Packages<'b>, what: &str) -> Result<&'a Rpm<'b>> {
    packages.rpm().ok_or_else(|| error!("{what} is not available on this platform: it needs dnf or yum"))
}

#[derive(Params)]
struct Patches {
    /// The advisory's ID.
    name: String,
    /// Several IDs in place of `name`.
    advisory_ids: Option<Vec<String>>,
    sourcing: Sourcing,
}

impl Patches {
    fn inspect(self, ctx: &Ctx, download_only: bool) -> Result<Inspection<'_>> {
        let packages = packages(ctx)?;
        let word = if download_only { "downloaded" } else { "installed" };
        let options = Options { download_only, ..self.sourcing.options() };
        let known = rpm(&packages, &format!("pkg.patch_{word}"))?.advisories(&options)?;
        let downloaded = if download_only { packages.downloaded()? } else { Default::default() };
        let files: Vec<_> =
            downloaded.values().flat_map(|versions| versions.values()).filter_map(|path| path.file_stem()).collect();
        let mut due = Vec::new();
        for id in self.advisory_ids.unwrap_or_else(|| vec![self.name]) {
            let advisory =
                known.get(&id).ok_or_else(|| error!("Advisory id \"{id}\" not found").with_kind(Kind::Missing))?;
            let is_cached =
                download_only && advisory.packages.iter().all(|package| files.iter().any(|file| **file == **package));
            due.extend((!advisory.installed && !is_cached).then_some(id));
        }
        if due.is_empty() {
            return Ok(Outcome::unchanged(format!("All specified advisory patches are already {word}")).into());
        }
        let comment = format!("The following advisory patches would be {word}: {}", listed(&due));
        let apply = move || {
            let install = || rpm(&packages, "an advisory")?.install_advisories(&due, &options);
            let mut done =
                if download_only { downloading(ctx, &packages, install)? } else { changing(&packages, install)? };
            // dnf succeeds although a hold or an exclusion keeps a fix out.
            if done.failure.is_none() && !download_only {
                let known = rpm(&packages, "an advisory")?.advisories(&options)?;
                let left = listed(due.iter().filter(|id| known.get(*id).is_some_and(|advisory| !advisory.installed)));
                done.failure = (!left.is_empty()).then(|| {
                    error!("The following advisory patches were not installed: {left}")
                        .hint("a package may be held or excluded")
                });
            }
            Ok(done.outcome(format!("The following advisory patches were {word}: {}", listed(&due))))
        };
        let foresee = move || {
            if !download_only {
                ctx.host().doubt("the updates of an advisory");
            }
            Ok(())
        };
        Ok(Plan::new(comment, Dict::new(), apply).foreseen(foresee).into())
    }
}

/// Installs the updates of dnf or yum advisories.
#[derive(Params)]
#[manages(Package)]
pub(super) struct PatchInstalled {
    patches: Patches,
    /// Only fetch the packages into the manager's cache.
    #[default(false)]
    downloadonly: bool,
}

impl State<Ctx> for PatchInstalled {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.patches.inspect(ctx, self.downloadonly)
    }
}

/// Fetches the updates of dnf or yum advisories, and does not install them.
#[derive(Params)]
#[manages(Package)]
pub(super) struct PatchDownloaded {
    patches: Patches,
}

impl State<Ctx> for PatchDownloaded {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.patches.inspect(ctx, true)
    }
}
