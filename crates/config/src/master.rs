//! A master's options.

use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_data::digest::Algorithm;
use natron_data::{Diagnostic, Dict, LineMap, Result, error, json};

use crate::minion::absolute;
use crate::options::Options;
use crate::{DEFAULT_DIR, LogConfig, MinionConfig, OutputConfig, files, id, paths, unsupported};

/// The typed fields have Salt's names and meanings.
#[derive(Clone, Debug)]
pub struct MasterConfig {
    /// Every option, known or not, over Salt's defaults.
    pub opts: Dict,
    pub warnings: Vec<Diagnostic>,

    pub id: String,
    pub conf_dir: PathBuf,
    pub root_dir: PathBuf,
    pub pki_dir: PathBuf,
    pub cachedir: PathBuf,
    pub sock_dir: PathBuf,
    pub user: Option<String>,

    pub interface: String,
    pub publish_port: u16,
    pub ret_port: u16,
    pub worker_threads: usize,

    pub keysize: usize,
    pub hash_type: Algorithm,
    /// 0 for no limit.
    pub max_minions: usize,
    pub max_pending_keys: usize,
    /// How long a session key lasts. Zero is for ever.
    pub publish_session: Duration,
    pub request_server_ttl: Duration,

    pub nodegroups: Dict,
    pub timeout: Duration,
    pub gather_job_timeout: Duration,
    pub syndic_wait: Duration,
    /// Zero is for ever.
    pub keep_jobs: Duration,
    pub pillar_timeout: Duration,
    pub file_buffer_size: usize,
    /// In bytes.
    pub file_recv_max_size: usize,

    pub output: OutputConfig,
    pub log: LogConfig,
}

impl MasterConfig {
    /// Reads `master` in the directory and what it includes, then applies the command line's `overrides`.
    pub fn load(config_dir: &Path, overrides: &Dict) -> Result<Self> {
        let conf_dir = absolute(config_dir)?;
        let named = std::env::var_os("SALT_MASTER_CONFIG").map(PathBuf::from);
        let named = named.filter(|file| conf_dir == Path::new(DEFAULT_DIR) && file.is_file());
        let conf_file = named.unwrap_or_else(|| conf_dir.join("master"));

        // A master renders pillar as a minion would, so it has a minion's options too.
        let mut options = Options { all: Dict::new(), warnings: Vec::new() };
        for defaults in [crate::MINION_DEFAULTS, crate::MASTER_DEFAULTS] {
            if let Some(defaults) = json::load(defaults, &LineMap::NONE)?.as_dict() {
                options.all.update(defaults);
            }
        }
        let written = files::read_all(&conf_file, &options.all, &mut options.warnings)?;
        crate::sdb::resolve(&written)?;
        options.all.update(&written);
        options.all.update(overrides);

        let root_dir = absolute(&options.optional_text("root_dir")?.map_or_else(|| "/".into(), PathBuf::from))?;
        place_paths(&options, &root_dir, overrides)?;
        if written.contains("keep_jobs") && !written.contains("keep_jobs_seconds") {
            options.set("keep_jobs_seconds", options.seconds("keep_jobs")?.as_secs_f64() * 3600.0);
        }
        if options.optional_text("id")?.is_none() {
            // The name may take a look-up, which the commands that never show it are spared.
            let program = overrides.get_str("__cli");
            let is_unused = matches!(program.as_deref(), Some("salt" | "salt-cp" | "salt-key" | "salt-ssh"));
            options
                .set("id", format!("{}_master", if is_unused { "salt".to_owned() } else { id::of_machine(&root_dir) }));
        }
        // Salt also takes nodegroups as a list of one-entry dictionaries.
        if let Some(groups) = options.value("nodegroups").to_vec() {
            options.set(
                "nodegroups",
                groups.iter().filter_map(|one| one.as_dict()).flat_map(Dict::items).collect::<Dict>(),
            );
        }
        options.roots("file_roots", "/srv/salt")?;
        options.roots("pillar_roots", "/srv/pillar")?;
        options.set("hash_type", options.text("hash_type")?.to_lowercase());
        options.set("__role", "master");
        options.set_path("root_dir", &root_dir);
        options.set_path("conf_file", &conf_file);
        options.set_path("config_dir", &conf_dir);
        options.warnings.extend(unsupported::lacks(&options.all));
        Self::typed(options)
    }

    /// The same for `salt-api`, whose log file and pid file are `api_logfile` and `api_pidfile`.
    pub fn load_for_api(config_dir: &Path, overrides: &Dict) -> Result<Self> {
        let config = Self::load(config_dir, overrides)?;
        let own =
            [("log_file", "api_logfile", "/var/log/salt/api"), ("pidfile", "api_pidfile", "/var/run/salt-api.pid")];
        for (option, own, usual) in own.into_iter().filter(|(option, ..)| !overrides.contains(*option)) {
            let path = config.opts.get_str(own).unwrap_or_else(|| usual.into());
            config.opts.insert(option, &*paths::under_root(&config.root_dir, Path::new(&*path)).to_string_lossy());
        }
        Self::from_opts(config.opts)
    }

    /// The same configuration from its `opts`, on another thread or in another process.
    pub fn from_opts(opts: Dict) -> Result<Self> {
        Self::typed(Options { all: opts, warnings: Vec::new() })
    }

    /// The options with which the master compiles a minion's pillar, or runs functions of its own.
    pub fn for_minion(&self, id: &str) -> Result<MinionConfig> {
        let options = Options { all: self.opts.deep_copy(), warnings: Vec::new() };
        options.set("id", id);
        options.set("file_client", "local");
        MinionConfig::typed(options, self.conf_dir.clone(), self.root_dir.clone())
    }

    pub fn sqlite_queue_dir(&self) -> PathBuf {
        let given = self.opts.get_str("sqlite_queue_dir").unwrap_or_else(|| "/var/cache/salt/master/queues".into());
        paths::under_root(&self.root_dir, Path::new(&*given))
    }

    fn typed(mut options: Options) -> Result<Self> {
        let hash_type = options.text("hash_type")?.parse();
        Ok(Self {
            id: options.text("id")?,
            conf_dir: options.path("config_dir")?,
            root_dir: options.path("root_dir")?,
            pki_dir: options.path("pki_dir")?,
            cachedir: options.path("cachedir")?,
            sock_dir: options.path("sock_dir")?,
            user: options.optional_text("user")?,
            interface: options.text("interface")?,
            publish_port: options.whole("publish_port")?,
            ret_port: options.whole("ret_port")?,
            worker_threads: options.whole::<usize>("worker_threads")?.max(1),
            keysize: options.whole("keysize")?,
            hash_type: hash_type.map_err(|problem: Diagnostic| problem.at(options.all.span("hash_type")))?,
            max_minions: options.whole("max_minions")?,
            max_pending_keys: options.whole("max_pending_keys")?,
            publish_session: options.seconds("publish_session")?,
            request_server_ttl: options.seconds("request_server_ttl")?,
            nodegroups: options.dict("nodegroups")?,
            timeout: options.seconds("timeout")?,
            gather_job_timeout: options.seconds("gather_job_timeout")?,
            syndic_wait: options.seconds("syndic_wait")?,
            keep_jobs: options.seconds("keep_jobs_seconds")?,
            pillar_timeout: options.seconds("pillar_timeout")?,
            file_buffer_size: options.whole::<usize>("file_buffer_size")?.clamp(1, 16 << 20),
            file_recv_max_size: options.whole::<usize>("file_recv_max_size")?.saturating_mul(1 << 20),
            output: OutputConfig::read(&mut options)?,
            log: LogConfig::read(&options)?,
            opts: options.all,
            warnings: options.warnings,
        })
    }
}

/// Moves the directories and files that the master itself keeps under `root_dir`.
fn place_paths(options: &Options, root: &Path, overrides: &Dict) -> Result<()> {
    let directories = ["pki_dir", "cachedir", "extension_modules", "sock_dir", "autosign_grains_dir"];
    for name in directories.into_iter().chain(["pidfile", "log_file", "autosign_file", "autoreject_file"]) {
        if let Some(path) =
            options.optional_text(name)?.filter(|path| !path.contains("://") && !overrides.contains(name))
        {
            options.set_path(name, &paths::under_root(root, path.as_ref()));
        }
    }
    Ok(())
}

impl Options {
    /// A number, or text that is one, as ports often are.
    fn numeric(&self, name: &str) -> Option<f64> {
        let value = self.value(name);
        value.as_float().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| (0.0..1e12).contains(number))
    }

    fn whole<T: TryFrom<u64>>(&self, name: &str) -> Result<T> {
        let number = self.numeric(name).filter(|number| number.fract() == 0.0);
        number.and_then(|number| T::try_from(number as u64).ok()).ok_or_else(|| {
            error!("the option `{name}` must be a whole number within its range").at(self.all.span(name))
        })
    }

    pub(crate) fn seconds(&self, name: &str) -> Result<Duration> {
        let seconds = self.numeric(name).map(Duration::from_secs_f64);
        seconds.ok_or_else(|| error!("the option `{name}` must be a number, and not negative").at(self.all.span(name)))
    }
}
