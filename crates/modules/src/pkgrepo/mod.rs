//! Package repositories: apt's sources and their keys, and the `.repo` files of dnf, yum and zypper.

mod apt;
mod keys;
mod lines;
mod placement;
mod repo_file;
mod source;
mod sources;
mod stanza;
mod yum;
mod zypper;

pub(crate) use self::keys::{ADD_REPO_KEY, DEL_REPO_KEY};
use natron_api::{Extra, Extras, FromValue, Ignored, Inspection, Outcome, Params, State, Unsupported, function};
use natron_data::{Dict, Result, Value, bail, dict};

use crate::package_manager::packages;
use crate::source::without_password;
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "pkgrepo",
    doc: "Add and remove package repositories, for apt, dnf, yum and zypper.",
    functions: &[],
    states: &[state::<Absent>("absent"), state::<Managed>("managed")],
};

/// A boolean that may be written as a number or as text.
#[derive(Clone, Copy)]
struct Switch(bool);

impl FromValue for Switch {
    const KIND: &'static str = "boolean";

    fn from_value(value: &Value) -> Result<Self> {
        match &*value.to_str().to_lowercase() {
            "true" | "yes" | "on" | "1" => Ok(Self(true)),
            "false" | "no" | "off" | "0" | "" => Ok(Self(false)),
            _ => bail!("expected True or False"),
        }
    }
}

/// Adds a repository, or changes one.
///
/// On apt, `name` is the source as a line of `sources.list`; it is written in the deb822 form if `file` ends in
/// `.sources`. On dnf and yum, `name` is the repository's ID, and every further argument, such as `baseurl`,
/// `gpgcheck` and `gpgkey`, is a setting of it. So it is on zypper, which also takes `refresh`, `cache` and
/// `gpgautoimport`.
#[derive(Params)]
#[manages(Setting)]
struct Managed {
    /// The line of `sources.list`, or the repository's ID.
    name: String,
    /// Whether the repository is used.
    enabled: Option<Switch>,
    /// The opposite of `enabled`. Give only one of them.
    disabled: Option<Switch>,
    /// On dnf, the repository's `name` setting.
    humanname: Option<String>,
    /// Comments to write beside it.
    comments: Vec<String>,
    /// On dnf, a COPR project to enable.
    copr: Option<String>,
    /// On Ubuntu, a PPA as `owner/name`. It needs `add-apt-repository`.
    ppa: Option<String>,
    apt: apt::Settings,
    keys: keys::Keys,
    _consolidate: Unsupported,
    /// A repeated section or setting is always read as dnf reads it.
    _strict_config: Ignored,
    _ppa_auth: Unsupported,
    _repo: Unsupported,
    /// On dnf, the repository's settings.
    kwargs: Extra,
}

impl Managed {
    fn is_enabled(&self) -> Result<bool> {
        match (self.enabled, self.disabled) {
            (Some(_), Some(_)) => bail!("Only one of enabled/disabled is allowed"),
            (enabled, disabled) => Ok(enabled.map(|it| it.0).or(disabled.map(|it| !it.0)).unwrap_or(true)),
        }
    }
}

impl State<Ctx> for Managed {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        if packages(ctx)?.is_zypper() {
            return zypper::managed(ctx, self);
        }
        if packages(ctx)?.rpm().is_some() { yum::managed(ctx, self) } else { apt::managed(ctx, self) }
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

/// Removes a repository.
#[derive(Params)]
#[manages(Setting)]
struct Absent {
    /// The line of `sources.list`, or the repository's ID.
    name: String,
    /// On Ubuntu, a PPA as `owner/name`.
    ppa: Option<String>,
    /// On dnf, a COPR project.
    copr: Option<String>,
    /// On apt, a key to remove too.
    keyid: Option<String>,
    _keyid_ppa: Unsupported,
    _ppa_auth: Unsupported,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        if packages(ctx)?.rpm().is_some() { yum::absent(ctx, self) } else { apt::absent(ctx, self) }
    }

    /// Formulas give it the same arguments as `pkgrepo.managed`.
    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

/// What a change to the repositories means for later states.
fn note_change(ctx: &Ctx, name: &str) {
    ctx.host().expire_package_lists();
    ctx.host().doubt(&format!("the change to the repository {}", without_password(name)));
}

fn apply(inspection: Inspection<'_>) -> Result<Outcome> {
    let outcome = match inspection {
        Inspection::Done(outcome) => outcome,
        Inspection::Plan(plan) => plan.apply()?,
    };
    if outcome.result == Some(false) { bail!("{}", outcome.comment) } else { Ok(outcome) }
}

/// Returns every repository: by address on apt, and by ID on dnf.
#[function]
pub(crate) fn list_repos(
    ctx: &Ctx,
    _basedir: Unsupported,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    if packages(ctx)?.is_zypper() {
        return zypper::list(ctx);
    }
    if packages(ctx)?.rpm().is_some() { yum::list(ctx) } else { apt::list(ctx) }
}

/// Returns a repository's settings. They are empty if there is no such repository.
#[function]
pub(crate) fn get_repo(
    ctx: &Ctx,
    /// The line of `sources.list`, or the repository's ID.
    repo: String,
    _basedir: Unsupported,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    if packages(ctx)?.is_zypper() {
        return Ok(zypper::list(ctx)?.get_dict(&repo).unwrap_or_default());
    }
    if packages(ctx)?.rpm().is_some() { yum::get(ctx, &repo) } else { apt::get(ctx, &repo) }
}

/// Adds or changes a repository, with the arguments of `pkgrepo.managed`. Its name, and whether it is enabled, stay as
/// they are unless they are given.
#[function]
pub(crate) fn mod_repo(
    ctx: &Ctx,
    /// The line of `sources.list`, or the repository's ID.
    repo: String,
    /// The arguments of `pkgrepo.managed`.
    kwargs: Extra,
) -> Result<Dict> {
    let args = kwargs.0;
    if let Some(name) = args.remove("name") {
        args.insert("humanname", name);
    }
    args.insert("name", &repo);
    let old = get_repo(ctx, repo.clone(), Unsupported, Extra::default())?;
    if let Some(name) = old.get("name").filter(|_| !args.contains("humanname")) {
        args.insert("humanname", name);
    }
    if let Some(enabled) = old.get("enabled").filter(|_| !args.contains("enabled") && !args.contains("disabled")) {
        args.insert("enabled", enabled);
    }
    apply(natron_api::bind_state::<Managed>(&args)?.inspect(ctx)?)?;
    let new = get_repo(ctx, repo.clone(), Unsupported, Extra::default())?;
    Ok(if packages(ctx)?.is_zypper() {
        new
    } else {
        dict! { &repo => new }
    })
}

/// Removes a repository.
#[function]
pub(crate) fn del_repo(
    ctx: &Ctx,
    /// The line of `sources.list`, or the repository's ID.
    repo: String,
    _basedir: Unsupported,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Value> {
    let outcome = apply(natron_api::bind_state::<Absent>(&dict! { "name" => &repo })?.inspect(ctx)?)?;
    if outcome.changes.is_empty() {
        bail!("Repo {} doesn't exist", without_password(&repo))
    } else if packages(ctx)?.is_zypper() {
        Ok(dict! { &repo => true, "message" => format!("Repository '{repo}' has been removed.") }.into())
    } else {
        Ok(outcome.comment.into())
    }
}
