//! Packages that come as files, in `sources`.

use std::path::PathBuf;

use natron_api::Params;
use natron_data::{Kind, Result, Value, bail, error};
use natron_host::providers::packages::{Options, Order, Packages, is_rpm_file};
use natron_host::{Attributes, TempPath};

use super::capability;
use super::request::{Selection, Sourcing, pair};
use super::wanted::Wanted;
use crate::Ctx;
use crate::source::{Retrieval, without_password};

#[derive(Params)]
pub(super) struct Files {
    /// Package files in place of `name`, each as `name: path or URL`.
    #[source(Sources)]
    pub sources: Vec<Value>,
    /// Check the certificate of the web server that a file comes from.
    #[default(true)]
    verify_ssl: bool,
}

impl Selection {
    /// As [`Selection::wanted`], but a capability's provider may still be in a repository.
    pub fn installable(&self, ctx: &Ctx, packages: &Packages<'_>, sourcing: &Sourcing) -> Result<Vec<Wanted>> {
        let named = self.wanted(packages)?.into_iter();
        let wanted = named.map(|one| fetch_if_file(ctx, packages, one)).collect::<Result<Vec<_>>>()?;
        let database = packages.database()?;
        if !self.resolve_capabilities || wanted.iter().all(|one| database.installed.contains_key(&one.name)) {
            return Ok(wanted);
        }
        sourcing.refresh(ctx, packages, None)?;
        capability::resolve(packages, wanted, Some(&sourcing.options()))
    }
}

impl Files {
    /// The packages, each with its file fetched.
    pub fn fetch(
        &self,
        ctx: &Ctx,
        packages: &Packages<'_>,
        selection: &Selection,
        saltenv: &str,
    ) -> Result<Vec<Wanted>> {
        let wanted = |entry: &Value| {
            let (name, Some(source)) = pair(entry, "sources")? else {
                bail!("each entry of `sources` is `name: path or URL`")
            };
            let retrieval = Retrieval { verify_ssl: self.verify_ssl, ..Retrieval::default() };
            let Some((path, described)) = fetch(ctx, packages, &source, saltenv, retrieval)? else {
                return Err(error!("the package file for {name} was not found").with_kind(Kind::Missing));
            };
            let name = selection.normalized(packages, &name);
            if let Some((inside, _)) = described.as_ref().filter(|(inside, _)| inside != name) {
                return Err(error!("the file given for {name} holds the package {inside}")
                    .hint(format!("call it `{inside}` in `sources`")));
            }
            Ok(Wanted { file: Some(path), ..Wanted::new(packages, name, described.map(|(_, version)| version))? })
        };
        self.sources.iter().map(wanted).collect()
    }
}

/// A package file's path, and the name and version in it. Those are not known of a file that an earlier state of a
/// preview would write.
type Fetched = (PathBuf, Option<(String, String)>);

fn fetch(
    ctx: &Ctx,
    packages: &Packages<'_>,
    source: &str,
    saltenv: &str,
    retrieval: Retrieval,
) -> Result<Option<Fetched>> {
    let host = ctx.host();
    let path = match source.starts_with('/') {
        true => Some(PathBuf::from(source)),
        false => host.on_real_machine(|| crate::cp::cached_copy(ctx, source, saltenv, retrieval))?,
    };
    let Some(path) = path.filter(|path| host.is_file(path)) else { return Ok(None) };
    let is_real = host.on_real_machine(|| host.is_file(&path));
    let described = if is_real { Some(packages.describe_file(&path)?) } else { None };
    Ok(Some((path, described)))
}

/// dnf takes the path or URL of an RPM in place of a name. Fetching it here gives it the checks of a file in `sources`.
pub(super) fn fetch_if_file(ctx: &Ctx, packages: &Packages<'_>, wanted: Wanted) -> Result<Wanted> {
    if packages.rpm().is_none() || !is_rpm_file(&wanted.name) {
        return Ok(wanted);
    }
    match fetch(ctx, packages, &wanted.name, &ctx.saltenv(), Retrieval::default())? {
        Some((path, Some((name, version)))) => Ok(Wanted { name, version: Some(version), file: Some(path), ..wanted }),
        Some((path, None)) => Ok(Wanted { file: Some(path), ..wanted }),
        None => {
            Err(error!("the package file {} was not found", without_password(&wanted.name)).with_kind(Kind::Missing))
        }
    }
}

/// Refuses an RPM file that no known key has signed, unless `skip_verify` is set.
pub(super) fn check_signatures(ctx: &Ctx, packages: &Packages<'_>, orders: &[Order], options: &Options) -> Result<()> {
    let Some(rpm) = packages.rpm().filter(|_| !options.skip_verify) else { return Ok(()) };
    for order in orders {
        // In a preview, the file may be one that an earlier state would write.
        let is_real = |file: &&PathBuf| ctx.host().on_real_machine(|| ctx.host().is_file(file));
        if let Some(file) = order.file.as_ref().filter(is_real) {
            rpm.check_signature(file).map_err(|problem| {
                let problem = problem.context(format_args!("The signature of the file for {} is not good", order.name));
                problem.hint("import the signer's key with `rpm --import`, or set `skip_verify: True`")
            })?;
        }
    }
    Ok(())
}

/// The orders, with a copy in place of each file that the manager would not take by its path. It knows a file by
/// its ending, and apt reads what follows a colon, such as a server's port, as an architecture.
pub(super) fn with_plain_paths(
    ctx: &Ctx,
    packages: &Packages<'_>,
    orders: &[Order],
) -> Result<(Vec<Order>, Vec<TempPath>)> {
    let ending = if packages.rpm().is_some() { ".rpm" } else { ".deb" };
    let mut orders = orders.to_vec();
    let mut copies = Vec::new();
    for file in orders.iter_mut().filter_map(|order| order.file.as_mut()) {
        let path = file.to_string_lossy();
        if !path.ends_with(ending) || (path.contains(':') && packages.rpm().is_none()) {
            let copy =
                ctx.host().temporary_file(None, ending, &mut ctx.host().open(&file)?, Attributes::mode(0o600))?;
            *file = copy.to_path_buf();
            copies.push(copy);
        }
    }
    Ok((orders, copies))
}
