//! From a command line to the trees and the minions that it means.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use natron_config::{MasterConfig, MinionConfig, Roots, expand_home};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_git::Upstream;
use natron_insight::{Answer, Mine, Minion};
use natron_ipc::Client;
use natron_runner::Runner;

use crate::fleet::ssh;

/// Where the configuration is. Unlike the options that it came from, it can go from thread to thread.
#[derive(Clone)]
pub(super) struct Setting {
    config_dir: PathBuf,
    is_master: bool,
    id: Option<String>,
    /// Each takes the place of one of the configured directories of `base`.
    pub file_root: Vec<PathBuf>,
    pub pillar_root: Vec<PathBuf>,
    /// The roster's hosts that did not give their grains, each with the reason.
    unreached: Vec<(String, String)>,
}

pub(super) fn config_dir(options: &Dict) -> Result<PathBuf> {
    match options.get_str("config_dir").map(|directory| expand_home(&directory)) {
        Some(directory) if !directory.is_dir() => {
            bail!("the configuration directory {} does not exist", directory.display())
        }
        named => Ok(named.unwrap_or_else(natron_config::default_dir)),
    }
}

/// What a command that only looks lays over a minion's configuration.
pub(super) fn overrides(id: Option<&str>) -> Dict {
    let overrides = dict! { "file_client" => "local", "__read_only" => true };
    id.into_iter().for_each(|id| overrides.insert("id", id));
    overrides
}

/// The directories that an option names. A slip in one would otherwise pass for a tree with nothing wrong in it.
pub(super) fn directories(options: &Dict, option: &str) -> Result<Vec<PathBuf>> {
    let directory = |name: &Value| {
        let directory = path::absolute(&*name.to_str()).ok().filter(|directory| directory.is_dir());
        directory
            .map(|directory| directory.components().collect())
            .ok_or_else(|| error!("there is no directory {name}"))
    };
    options.get(option).and_then(|names| names.to_vec()).unwrap_or_default().iter().map(directory).collect()
}

impl Setting {
    /// With it come the minions that the command is about, of which there is at least one. Of a roster's hosts, only
    /// those that the compound `target` means are asked for their grains.
    pub fn read(options: &Dict, target: Option<&str>) -> Result<(Self, Vec<Minion>)> {
        let is_roster = ["ssh", "roster", "roster_file"].iter().any(|name| options.flag(name));
        if is_roster && (options.flag("local") || options.contains("grains")) {
            bail!("a roster, --local and --grains each say which minions there are");
        }
        let options = &options.shallow_copy();
        let one = options.get_str("id").map(|id| format!("L@{id}"));
        let hosts = is_roster.then(|| ssh::hosts_with_grains(options, one.as_deref().or(target).unwrap_or("*")));
        let hosts = hosts.transpose()?;
        let mut setting = Self {
            config_dir: config_dir(options)?,
            is_master: false,
            id: options.get_str("id").filter(|id| !id.is_empty()).map(|id| id.to_string()),
            file_root: directories(options, "file_root")?,
            pillar_root: directories(options, "pillar_root")?,
            unreached: Vec::new(),
        };
        let (mut known, mut mine) = (Vec::new(), None);
        if let Some(hosts) = hosts {
            setting.is_master = true;
            for (id, grains) in hosts {
                match grains {
                    Ok(grains) => known.push((id, grains)),
                    Err(problem) => setting.unreached.push((id, problem.to_string())),
                }
            }
            if known.is_empty() {
                bail!("no host gave its grains:{}", setting.unreached_lines());
            }
        } else if !options.flag("local") {
            known = setting.stored().map_err(|problem| problem.hint("to work without the master, pass --local"))?;
            mine = (!known.is_empty()).then(|| stored_mine(setting.config_dir.clone()));
            let has = |role: &str| setting.config_dir.join(role).is_file();
            setting.is_master =
                !known.is_empty() || (has("master") && !has("minion")) || setting.only_master_has_trees();
        }
        if let Some(file) = options.get_str("grains") {
            known = listed(Path::new(&*file))?;
        }
        if let Some(id) = setting.id.as_ref().filter(|_| !known.is_empty()) {
            let missing = error!("no minion has the id `{id}`").hint("for this machine under that id, add --local");
            let missing = missing.suggest(id, known.iter().map(|(own, _)| own));
            known = vec![known.into_iter().find(|(own, _)| own == id).ok_or(missing)?];
        }
        setting.fetch_remotes()?;
        let minions = match &known[..] {
            [] => vec![Minion::local(&|| setting.configure())?],
            known => known
                .iter()
                .map(|(id, grains)| Ok(Minion::new(id, grains)?.with_mine(mine.clone())))
                .collect::<Result<_>>()?,
        };
        Ok((setting, minions))
    }

    /// Whether the master's configuration says where the trees are, and the minion's beside it does not.
    fn only_master_has_trees(&self) -> bool {
        let options = ["file_roots", "fileserver_backend", "pillar_roots", "ext_pillar"];
        let has_trees = |opts: &Dict| options.iter().any(|option| opts.span(*option).is_known());
        MasterConfig::load(&self.config_dir, &Dict::new()).is_ok_and(|master| has_trees(&master.opts))
            && MinionConfig::load(&self.config_dir, &overrides(None)).is_ok_and(|minion| !has_trees(&minion.opts))
    }

    /// A remote that has never been fetched would pass for a tree with nothing wrong in it. A master's are read as
    /// they were last fetched, so if it is not running, nothing else brings them up to date.
    fn fetch_remotes(&self) -> Result<()> {
        let config = self.configure()?;
        let is_served = |master: MasterConfig| {
            master.cachedir == config.cachedir && Client::if_running(&master).is_ok_and(|client| client.is_some())
        };
        let upstreams = Upstream::all(&config.opts)?;
        let may_be_stale = self.is_master
            && !upstreams.is_empty()
            && !MasterConfig::load(&self.config_dir, &Dict::new()).is_ok_and(is_served);
        for upstream in upstreams {
            if !upstream.has_been_fetched() {
                upstream.fetch()?;
            } else if may_be_stale {
                _ = upstream.fetch().inspect_err(|problem| tracing::error!("{problem}"));
            }
        }
        Ok(())
    }

    fn unreached_lines(&self) -> String {
        self.unreached.iter().map(|(id, why)| format!("\n  {id}: {}", why.replace('\n', "\n    "))).collect()
    }

    /// An answer that leaves hosts out says so, and is no success.
    pub fn qualify(&self, answer: Answer) -> Answer {
        if self.unreached.is_empty() {
            return answer;
        }
        if let Some(data) = answer.data.as_dict() {
            data.insert("unreached", Dict::from_iter(self.unreached.clone()));
        }
        let text = format!("{}\n\nLeft out, as they did not give their grains:{}", answer.text, self.unreached_lines());
        Answer { text, is_bad: true, ..answer }
    }

    fn stored(&self) -> Result<Vec<(String, Dict)>> {
        let master = MasterConfig::load(&self.config_dir, &Dict::new())?;
        if master.pki_dir.join("minions").is_dir() { natron_master::known_minions(&master) } else { Ok(Vec::new()) }
    }

    pub fn configure(&self) -> Result<MinionConfig> {
        let mut config = match self.is_master {
            true => {
                let master = MasterConfig::load(&self.config_dir, &Dict::new())?;
                master.opts.insert("__read_only", true);
                master.for_minion(self.id.as_ref().unwrap_or(&master.id))?
            }
            false => MinionConfig::load(&self.config_dir, &overrides(self.id.as_deref()))?,
        };
        replace_base(&mut config.file_roots, &self.file_root);
        replace_base(&mut config.pillar_roots, &self.pillar_root);
        let backends = config.opts.get("fileserver_backend").and_then(|names| names.to_vec()).unwrap_or_default();
        if !self.file_root.is_empty() && !backends.contains(&"roots".into()) {
            // The first remote is the one that is replaced.
            let formulas = config
                .opts
                .get("gitfs_remotes")
                .and_then(|own| Some(own.to_vec()?.get(1..)?.to_vec()))
                .unwrap_or_default();
            let others = backends.into_iter().filter(|_| !formulas.is_empty());
            config.opts.insert("fileserver_backend", Vec::from_iter([Value::from("roots")].into_iter().chain(others)));
            config.opts.insert("gitfs_remotes", formulas);
        }
        if !Upstream::all(&config.opts)?.is_empty() {
            config.cachedir = natron_ssh::usable_cachedir(&config.cachedir, "git");
            config.opts.insert("cachedir", &*config.cachedir.to_string_lossy());
        }
        Ok(with_roots_in_opts(config))
    }
}

fn stored_mine(config_dir: PathBuf) -> Mine {
    thread_local!(static MASTER: OnceCell<Result<Runner>> = const { OnceCell::new() });
    let open = move || Ok(Runner::new(MasterConfig::load(&config_dir, &Dict::new())?, "root"));
    Arc::new(move |asker, query| {
        MASTER.with(|master| master.get_or_init(&open).as_ref().map_err(Clone::clone)?.read_mine(asker, query))
    })
}

/// Each directory takes the place of the root that it shares the most names with, so formulas beside that one stay.
/// One that is like none takes the place of the first root if it is the first, and otherwise follows the one before it.
fn replace_base(roots: &mut Roots, directories: &[PathBuf]) {
    if !directories.is_empty() && roots.iter().all(|(saltenv, _)| saltenv != "base") {
        roots.insert(0, ("base".into(), Vec::new()));
    }
    let Some((_, base)) = roots.iter_mut().find(|(saltenv, _)| saltenv == "base") else { return };
    let names = |directory: &Path| {
        BTreeSet::from_iter(directory.read_dir().into_iter().flatten().flatten().map(|own| own.file_name()))
    };
    let mut last = None;
    for directory in directories {
        let (own, is_free) =
            (names(directory), |place: &usize| !directories.contains(&base[*place]) || base[*place] == *directory);
        let shared = |place: &usize| {
            names(&base[*place]).intersection(&own).filter(|name| !name.as_encoded_bytes().starts_with(b".")).count()
        };
        let likest = (0..base.len())
            .rev()
            .filter(is_free)
            .max_by_key(shared)
            .filter(|place| shared(place) > 0 || last.is_none());
        let place = likest.unwrap_or_else(|| last.map_or(0, |last| last + 1));
        base.splice(place..place + usize::from(likest.is_some()), [directory.clone()]);
        last = Some(place);
    }
}

/// Templates and functions read the roots from `opts`.
pub(super) fn with_roots_in_opts(config: MinionConfig) -> MinionConfig {
    for (option, roots) in [("file_roots", &config.file_roots), ("pillar_roots", &config.pillar_roots)] {
        config.opts.insert(option, natron_git::roots_option(roots));
    }
    config
}

/// The minions of a YAML or JSON file that has each one's grains under its id, as `salt '*' grains.items` prints.
fn listed(file: &Path) -> Result<Vec<(String, Dict)>> {
    let all = natron_config::read_file(file)?.ok_or_else(|| error!("there is no file {}", file.display()))?;
    let minion = |(id, grains, span): (Value, Value, _)| match grains {
        Value::Dict(grains) => Ok((id.to_string(), grains)),
        Value::None => Ok((id.to_string(), Dict::new())),
        other => Err(error!("`{id}` is followed by {}, not by grains", other.describe())
            .at(span)
            .hint("write each minion's id, and its grains indented below it")),
    };
    if all.is_empty() {
        bail!("{} lists no minions", file.display());
    }
    all.spanned().into_iter().map(minion).collect()
}
