//! `saltutil.sync_*`: brings a tree's Python to where it is loaded from.

use natron_api::{Function, Ignored, Job, Params, function, words};
use natron_data::{Dict, Report, Result, Value, bail};
use natron_host::Host;
use natron_python::{Kind, Synced, Syncing};
use natron_tree::TopSettings;

use crate::Session;

/// The directories that Salt syncs to any minion, and those that only a masterless one has a use for.
const DIRECTORIES: &str = "clouds beacons modules states sdb grains renderers returners output utils log_handlers executors \
    proxy engines thorium serializers matchers resources";
const MASTERLESS_DIRECTORIES: &str = "tops pillar wrapper";
/// The one kind that is not named after its directory, `_proxy`.
const PROXY_KIND: &str = "proxymodules";

#[derive(Params)]
pub(crate) struct Request {
    /// The environments to sync from. By default they are those that the top file gives this minion, or else `base`.
    saltenv: Option<Value>,
    /// Read the grains and compile pillar again.
    #[default(true)]
    refresh: bool,
    /// Sync only these modules.
    extmod_whitelist: Option<Value>,
    /// Do not sync these modules.
    extmod_blacklist: Option<Value>,
    /// Pillar is never cached for a compile, so there is nothing to clean.
    _clean_pillar_cache: Ignored,
}

/// Copies the tree's Python modules of every kind to the minion, and lists those that changed.
#[function]
pub(crate) fn sync_all(session: &Session, request: Request) -> Result<Dict> {
    let synced = request.run(session, &session.synced_directories())?;
    if let Some(copied) = synced.remove("proxy") {
        synced.insert(PROXY_KIND, copied);
    }
    Ok(synced)
}

/// A function that syncs one directory.
macro_rules! sync_one {
    ($($function:ident: $directory:literal,)*) => {
        $(
            /// As `saltutil.sync_all`, for one kind of module.
            #[function]
            pub(crate) fn $function(session: &Session, request: Request) -> Result<Value> {
                if !session.synced_directories().contains(&$directory) {
                    bail!("salt://_{} can only be synced to masterless minions", $directory);
                }
                Ok(request.run(session, &[$directory])?.get($directory).unwrap_or_default())
            }
        )*
    };
}

sync_one! {
    sync_beacons: "beacons",
    sync_engines: "engines",
    sync_executors: "executors",
    sync_grains: "grains",
    sync_log_handlers: "log_handlers",
    sync_matchers: "matchers",
    sync_modules: "modules",
    sync_output: "output",
    sync_pillar: "pillar",
    sync_proxymodules: "proxy",
    sync_renderers: "renderers",
    sync_returners: "returners",
    sync_sdb: "sdb",
    sync_serializers: "serializers",
    sync_states: "states",
    sync_utils: "utils",
}

pub(crate) const SYNC_OUTPUTTERS: Function<Session> = SYNC_OUTPUT.named("sync_outputters");

/// Lists the modules that have been synced, by kind.
#[function]
pub(crate) fn list_extmods(session: &Session) -> Result<Dict> {
    let host = Host::new();
    let root = session.opts().get_str("extension_modules").unwrap_or_default();
    let stems = |directory: &str| {
        let names = host.read_dir(format!("{root}/{directory}")).ok()?;
        Some(Vec::from_iter(names.iter().filter_map(|name| Some(name.to_str()?.split('.').next()?.to_owned()))))
    };
    Ok(session.synced_directories().into_iter().filter_map(|directory| Some((directory, stems(directory)?))).collect())
}

impl Request {
    fn run(&self, session: &Session, directories: &[&str]) -> Result<Dict> {
        let environments = match &self.saltenv {
            Some(given) => words::list(given),
            None => session.top_environments()?,
        };
        let files = session.files();
        let opts = session.opts();
        let only = self.extmod_whitelist.as_ref();
        let except = self.extmod_blacklist.as_ref();
        let syncing = Syncing { files: &*files, opts: &opts, environments: &environments, only, except };
        let synced = session.sync(&syncing, directories)?;
        if self.refresh {
            session.follow_sync(&synced)?;
        }
        Ok(synced.copied)
    }
}

impl Session {
    fn synced_directories(&self) -> Vec<&'static str> {
        let masterless = MASTERLESS_DIRECTORIES.split(' ').filter(|_| self.config.file_client == "local");
        DIRECTORIES.split(' ').chain(masterless).collect()
    }

    fn top_environments(&self) -> Result<Vec<String>> {
        let saltenv = self.settings().saltenv;
        let mut report = Report::default();
        let settings = TopSettings { path: &self.tree_config().state_top, saltenv: saltenv.as_deref() };
        let matches = self.state_tree().top_matches(settings, &mut report);
        if let Some(problem) = report.errors().next() {
            return Err(problem.clone().context("Unable to render top file(s)"));
        }
        Ok(if matches.is_empty() { vec!["base".to_owned()] } else { matches.into_iter().map(|(env, _)| env).collect() })
    }

    fn sync(&self, syncing: &Syncing<'_>, directories: &[&str]) -> Result<Synced> {
        let synced = if self.python.is_forbidden() { Synced::default() } else { syncing.run(directories)? };
        if !synced.changed.is_empty() {
            self.python.forget();
        }
        Ok(synced)
    }

    /// Reads again what new modules may change.
    fn follow_sync(&self, synced: &Synced) -> Result<()> {
        if synced.changed.contains(&Kind::Grains) {
            self.reload_grains()?;
        }
        if !synced.changed.is_empty() {
            self.refresh_pillar();
        }
        Ok(())
    }

    /// What a highstate does once it has read the top file, and `state.sls` does for its argument `sync_mods`.
    pub(crate) fn sync_for_states(&self, environments: &[String], kinds: Option<&Value>) -> Result<()> {
        let kinds = kinds.filter(|kinds| kinds.as_bool().is_none()).map(words::list);
        let mut directories = self.synced_directories();
        if let Some(kinds) = kinds.filter(|kinds| kinds.iter().all(|kind| kind != "all")) {
            let kinds: Vec<String> = kinds.iter().map(|kind| kind.replace(PROXY_KIND, "proxy")).collect();
            if let Some(unknown) = kinds.iter().find(|kind| !directories.contains(&kind.as_str())) {
                bail!("`sync_mods` names `{unknown}`, which is no kind of module");
            }
            directories.retain(|directory| kinds.iter().any(|kind| kind == directory));
        }
        let files = self.files();
        let opts = self.opts();
        let syncing = Syncing { files: &*files, opts: &opts, environments, only: None, except: None };
        self.follow_sync(&self.sync(&syncing, &directories)?)
    }
}
