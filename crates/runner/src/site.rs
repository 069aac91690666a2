//! Brings in what a site keeps outside the master: its git remotes, and the Python in its tree.

use natron_api::{Params, function, words};
use natron_data::{Dict, Result, Value, bail};
use natron_git::Upstream;
use natron_python::Syncing;

use crate::{Module, Runner, fileserver};

pub(crate) const GIT_PILLAR: Module = Module {
    name: "git_pillar",
    doc: "Update pillar that is kept in git.",
    functions: &[UPDATE_PILLAR.named("update")],
    states: &[],
};
pub(crate) const SALTUTIL: Module = Module {
    name: "saltutil",
    doc: "Give the master the Python in its tree.",
    functions: &[
        SYNC_ALL,
        SYNC_CACHE,
        SYNC_CLOUDS,
        SYNC_EAUTH_TOKENS,
        SYNC_ENGINES,
        SYNC_EXECUTORS,
        SYNC_FILESERVER,
        SYNC_GRAINS,
        SYNC_MODULES,
        SYNC_OUTPUT,
        SYNC_PILLAR,
        SYNC_PROXYMODULES,
        SYNC_QUEUES,
        SYNC_RENDERERS,
        SYNC_RETURNERS,
        SYNC_ROSTER,
        SYNC_RUNNERS,
        SYNC_SDB,
        SYNC_SERIALIZERS,
        SYNC_STATES,
        SYNC_THORIUM,
        SYNC_TOPS,
        SYNC_UTILS,
        SYNC_WHEEL,
        SYNC_WRAPPER,
    ],
    states: &[],
};

/// The directories that Salt syncs to a master.
const DIRECTORIES: &str = "clouds modules states grains renderers returners output proxymodules runners wheel engines thorium \
    queues pillar utils sdb cache fileserver tops tokens serializers executors wrapper roster";

/// Fetches the `git_pillar` remotes now. Each gives True if it changed, None if it did not, and False if it failed.
///
/// ```console
/// $ salt-run git_pillar.update
/// ```
#[function]
fn update_pillar(
    runner: &Runner,
    /// Fetch only the remotes of this branch.
    branch: Option<String>,
    /** An address or a name. */
    repo: Option<String>,
) -> Result<Dict> {
    let is_wanted = |upstream: &Upstream| {
        let (own_branch, url) = upstream.id.split_once(' ').unwrap_or(("master", &upstream.id));
        branch.as_deref().is_none_or(|branch| branch == own_branch)
            && repo.as_deref().is_none_or(|repo| repo == url || Some(repo) == upstream.name.as_deref())
    };
    let wanted = Vec::from_iter(Upstream::of_pillar(&runner.config.opts)?.into_iter().filter(is_wanted));
    if wanted.is_empty() {
        bail!("no git_pillar remote of that branch and address is configured");
    }
    let verdict =
        |upstream| fileserver::fetch(runner, upstream).map_or(Some(false), |has_changed| has_changed.then_some(true));
    Ok(wanted.iter().map(|upstream| (&upstream.id, verdict(upstream))).collect())
}

#[derive(Params)]
struct Request {
    /// The environments to sync from.
    #[default("base")]
    saltenv: Value,
    /// Sync only these modules.
    extmod_whitelist: Option<Value>,
    /// Do not sync these modules.
    extmod_blacklist: Option<Value>,
}

impl Request {
    fn run(&self, runner: &Runner, directories: &[&str]) -> Result<Dict> {
        let syncing = Syncing {
            files: &*fileserver::files(runner)?,
            opts: &runner.config.opts,
            environments: &words::list(&self.saltenv),
            only: self.extmod_whitelist.as_ref(),
            except: self.extmod_blacklist.as_ref(),
        };
        Ok(syncing.run(directories)?.copied)
    }
}

/// Copies the tree's Python modules of every kind to the master, and lists those that changed.
///
/// ```console
/// $ salt-run saltutil.sync_all
/// ```
#[function]
fn sync_all(runner: &Runner, request: Request) -> Result<Dict> {
    request.run(runner, &Vec::from_iter(DIRECTORIES.split(' ')))
}

macro_rules! sync_one {
    ($($function:ident: $directory:literal),*) => {
        $(
            /// As `saltutil.sync_all`, for one kind of module.
            ///
            /// ```console
            /// $ salt-run saltutil.sync_modules saltenv=base
            /// ```
            #[function]
            fn $function(runner: &Runner, request: Request) -> Result<Value> {
                Ok(request.run(runner, &[$directory])?.get($directory).unwrap_or_default())
            }
        )*
    };
}

sync_one!(
    sync_cache: "cache", sync_clouds: "clouds", sync_eauth_tokens: "tokens", sync_engines: "engines",
    sync_executors: "executors", sync_fileserver: "fileserver", sync_grains: "grains", sync_modules: "modules",
    sync_output: "output", sync_pillar: "pillar", sync_proxymodules: "proxymodules", sync_queues: "queues",
    sync_renderers: "renderers", sync_returners: "returners", sync_roster: "roster", sync_runners: "runners", sync_sdb: "sdb",
    sync_serializers: "serializers", sync_states: "states", sync_thorium: "thorium", sync_tops: "tops", sync_utils: "utils",
    sync_wheel: "wheel", sync_wrapper: "wrapper"
);
