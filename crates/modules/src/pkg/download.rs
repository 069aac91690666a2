//! `pkg.downloaded`.

use natron_api::{Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, dict, error};
use natron_host::providers::packages::Packages;

use super::request::{Selection, Sourcing};
use super::transaction::{Done, Transaction};
use super::wanted::Wanted;
use super::{change, listed, packages};
use crate::Ctx;

/// The package files in the manager's cache, by name and version, as `pkg.list_downloaded` returns them.
pub(super) fn cached(ctx: &Ctx, packages: &Packages<'_>) -> Result<Dict> {
    let all = Dict::new();
    for (name, files) in packages.downloaded()? {
        let versions = Dict::new();
        for (version, path) in files {
            let metadata = ctx.host().require(&path)?;
            let made = jiff::Timestamp::try_from(metadata.changed).unwrap_or_default();
            let details = dict! {
                "path" => &*path.to_string_lossy(), "size" => metadata.size, "creation_date_time_t" => made.as_second(),
                "creation_date_time" => made.strftime("%FT%T").to_string(),
            };
            versions.insert(version, details);
        }
        all.insert(name, versions);
    }
    Ok(all)
}

/// Runs something that downloads. On dnf, Salt reports what came into the cache; on apt it reports nothing.
pub(super) fn downloading(ctx: &Ctx, packages: &Packages<'_>, action: impl FnOnce() -> Result<()>) -> Result<Done> {
    let before = cached(ctx, packages)?;
    let done = action();
    let is_news = |(name, versions): &(_, _)| packages.rpm().is_some() && before.get(name).as_ref() != Some(versions);
    let news = cached(ctx, packages)?.items().into_iter().filter(is_news);
    let changes =
        news.map(|(name, versions)| (name.clone(), change(before.get(&name).unwrap_or_else(|| "".into()), versions)));
    Ok(Done { changes: changes.collect(), failure: done.err() })
}

/// Fetches packages into the manager's cache, and does not install them.
#[derive(Params)]
#[manages(Package)]
pub(super) struct Downloaded {
    selection: Selection,
    sourcing: Sourcing,
}

fn lacking(packages: &Packages<'_>, mut wanted: Vec<Wanted>) -> Result<Vec<Wanted>> {
    let downloaded = packages.downloaded()?;
    let is_there = |one: &Wanted| {
        downloaded.get(&one.name).is_some_and(|all| all.keys().any(|present| one.accepts(packages, present, false)))
    };
    wanted.retain(|one| !is_there(one));
    Ok(wanted)
}

impl State<Ctx> for Downloaded {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let packages = packages(ctx)?;
        let due = lacking(&packages, self.selection.installable(ctx, &packages, &self.sourcing)?)?;
        if due.is_empty() {
            return Ok(Outcome::unchanged("All specified packages are already downloaded").into());
        }
        let mut transaction = Transaction::plan(ctx, &packages, &due, &self.sourcing, Some(false))?;
        transaction.options.download_only = true;
        let names = listed(due.iter().map(Wanted::to_string));
        let comment = format!("The following packages would be downloaded: {names}");
        let known = transaction.require_known();
        let apply = move || {
            let mut done = downloading(ctx, &packages, || transaction.download(&packages))?;
            let left = listed(lacking(&packages, due)?.iter().map(Wanted::to_string));
            done.failure = done
                .failure
                .or((!left.is_empty()).then(|| error!("The following packages failed to download: {left}")));
            Ok(done.outcome(format!("Packages downloaded: {names}")))
        };
        Ok(Plan::new(comment, Dict::new(), apply).foreseen(|| known).into())
    }
}
