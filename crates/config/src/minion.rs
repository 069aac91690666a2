use std::path::{self, Path, PathBuf};

use natron_data::{Diagnostic, Dict, LineMap, Result, Value, error, json, warning};

use crate::options::Options;
use crate::{DEFAULT_DIR, LogConfig, OutputConfig, Roots, files, id, paths, unsupported};

/// The options in which a master that serves the state tree overrules its minions.
const FROM_MASTER: [&str; 14] = [
    "default_top",
    "env_order",
    "failhard",
    "file_roots",
    "jinja_env",
    "jinja_lstrip_blocks",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "nodegroups",
    "renderer",
    "state_auto_order",
    "state_top",
    "state_top_saltenv",
    "top_file_merging_strategy",
];

/// A minion's options. The typed fields have Salt's names and meanings.
#[derive(Clone, Debug)]
pub struct MinionConfig {
    /// Every option, known or not, over Salt's defaults. Templates see it as `opts`.
    pub opts: Dict,
    pub warnings: Vec<Diagnostic>,

    pub id: String,
    pub conf_dir: PathBuf,
    pub conf_file: PathBuf,
    pub root_dir: PathBuf,
    pub cachedir: PathBuf,
    /// Whom to run as, if not whoever started the program.
    pub user: Option<String>,

    pub file_client: String,
    pub file_roots: Roots,
    pub saltenv: Option<String>,
    pub lock_saltenv: bool,
    pub renderer: String,

    pub state_top: String,
    pub state_top_saltenv: Option<String>,
    pub default_top: String,
    pub env_order: Vec<String>,
    pub top_file_merging_strategy: String,
    pub nodegroups: Dict,
    pub grains: Dict,

    /// What a masterless minion's pillar starts from. In `opts`, a job replaces it with the compiled one.
    pub pillar: Dict,
    pub pillar_roots: Roots,
    pub pillarenv: Option<String>,
    pub pillarenv_from_saltenv: bool,
    pub pillar_source_merging_strategy: String,
    pub pillar_merge_lists: bool,
    pub pillar_includes_override_sls: bool,
    pub pillar_safe_render_error: bool,
    pub pillar_raise_on_missing: bool,
    pub ext_pillar: Value,
    pub ext_pillar_first: bool,

    pub test: bool,
    pub failhard: bool,
    pub state_auto_order: bool,
    /// Turns the warnings of a state run into errors.
    pub state_strict: bool,
    pub state_aggregate: Value,
    pub state_queue: Value,

    pub output: OutputConfig,
    pub log: LogConfig,
}

impl MinionConfig {
    /// Reads `minion` in the directory and what it includes, then applies the command line's `overrides`.
    ///
    /// A minion with no `id` looks up its host name, and keeps it in `/etc/salt/minion_id` under `root_dir`.
    pub fn load(config_dir: &Path, overrides: &Dict) -> Result<Self> {
        let conf_dir = absolute(config_dir)?;
        let conf_file = main_file(&conf_dir);
        let all = json::load(crate::MINION_DEFAULTS, &LineMap::NONE)?.as_dict().cloned().unwrap_or_default();
        let mut options = Options { all, warnings: Vec::new() };
        let written = files::read_all(&conf_file, &options.all, &mut options.warnings)?;
        crate::sdb::resolve(&written)?;
        options.all.update(&written);
        follow_old_names(&mut options, &written)?;
        options.all.update(overrides);

        let root_dir = absolute(&options.optional_text("root_dir")?.map_or_else(|| "/".into(), PathBuf::from))?;
        let id = if overrides.flag("id") { options.text("id")? } else { id::minion_id(&mut options, &root_dir)? };
        place_directories(&options, &root_dir, &id, overrides)?;
        options.set("id", &id);
        options.set("hash_type", options.text("hash_type")?.to_lowercase());
        options.set("__role", "minion");
        options.set_path("conf_file", &conf_file);
        options.set_path("config_dir", &conf_dir);
        options.warnings.extend(unsupported::lacks(&options.all));
        Ok(Self { pillar: written.get_dict("pillar").unwrap_or_default(), ..Self::typed(options, conf_dir, root_dir)? })
    }

    /// The same configuration from its `opts`, in another process.
    pub fn from_opts(opts: Dict) -> Result<Self> {
        let options = Options { all: opts, warnings: Vec::new() };
        let (conf_dir, root_dir) = (options.path("config_dir")?, options.optional_text("root_dir")?);
        Self::typed(options, conf_dir, absolute(root_dir.as_deref().unwrap_or("/").as_ref())?)
    }

    /// This configuration with a master's options for state trees over it, as its `_master_opts` gives them. The two
    /// share `opts`.
    pub fn under_master(&self, served: &Dict) -> Result<Self> {
        let options = Options { all: self.opts.clone(), warnings: Vec::new() };
        for name in FROM_MASTER {
            if let Some(value) = served.get(name) {
                options.set(name, value);
            }
        }
        for name in ["state_aggregate", "state_events"].into_iter().filter(|name| !self.opts.flag(name)) {
            if let Some(value) = served.get(name) {
                options.set(name, value);
            }
        }
        // Only what was written in a file has a place.
        if let Some(server) =
            served.get("range_server").filter(|_| self.opts.span("range_server") == Default::default())
        {
            options.set("range_server", server);
        }
        Self::typed(options, self.conf_dir.clone(), self.root_dir.clone())
    }

    pub(crate) fn typed(mut options: Options, conf_dir: PathBuf, root_dir: PathBuf) -> Result<Self> {
        Ok(Self {
            id: options.text("id")?,
            conf_dir,
            conf_file: options.path("conf_file")?,
            root_dir,
            cachedir: options.path("cachedir")?,
            user: options.optional_text("user")?,
            file_client: options.text("file_client")?,
            file_roots: options.roots("file_roots", "/srv/salt")?,
            saltenv: options.optional_text("saltenv")?,
            lock_saltenv: options.flag("lock_saltenv"),
            renderer: options.text("renderer")?,
            state_top: options.text("state_top")?,
            state_top_saltenv: options.optional_text("state_top_saltenv")?,
            default_top: options.optional_text("default_top")?.unwrap_or_default(),
            env_order: options.texts("env_order")?,
            top_file_merging_strategy: options.text("top_file_merging_strategy")?,
            nodegroups: options.dict("nodegroups")?,
            grains: options.dict("grains")?,
            pillar: Dict::new(),
            pillar_roots: options.roots("pillar_roots", "/srv/pillar")?,
            pillarenv: options.optional_text("pillarenv")?,
            pillarenv_from_saltenv: options.flag("pillarenv_from_saltenv"),
            pillar_source_merging_strategy: options.text("pillar_source_merging_strategy")?,
            pillar_merge_lists: options.flag("pillar_merge_lists"),
            pillar_includes_override_sls: options.flag("pillar_includes_override_sls"),
            pillar_safe_render_error: options.flag_or_true("pillar_safe_render_error"),
            pillar_raise_on_missing: options.flag("pillar_raise_on_missing"),
            ext_pillar: options.value("ext_pillar"),
            ext_pillar_first: options.flag("ext_pillar_first"),
            test: options.flag("test"),
            failhard: options.flag("failhard"),
            state_auto_order: options.flag("state_auto_order"),
            state_strict: options.flag("state_strict"),
            state_aggregate: options.value("state_aggregate"),
            state_queue: options.value("state_queue"),
            output: OutputConfig::read(&mut options)?,
            log: LogConfig::read(&options)?,
            opts: options.all,
            warnings: options.warnings,
        })
    }
}

pub(crate) fn absolute(path: &Path) -> Result<PathBuf> {
    path::absolute(path).map_err(|error| error!("cannot find the directory `{}`: {error}", path.display()))
}

/// `$SALT_MINION_CONFIG` stands in for the default file only, and only if it names a file.
fn main_file(conf_dir: &Path) -> PathBuf {
    let named = std::env::var_os("SALT_MINION_CONFIG").map(PathBuf::from);
    named.filter(|file| conf_dir == Path::new(DEFAULT_DIR) && file.is_file()).unwrap_or_else(|| conf_dir.join("minion"))
}

fn follow_old_names(options: &mut Options, written: &Dict) -> Result<()> {
    if let Some(environment) = written.entry("environment") {
        if options.value("saltenv").is_none() {
            options.all.insert_at("saltenv", environment.value, environment.span);
            options.warn("environment", warning!("the option `environment` is now called `saltenv`"));
        } else {
            options.set("environment", options.value("saltenv"));
            options.warn("environment", warning!("the option `environment` is ignored, because `saltenv` is set"));
        }
    }
    if let Some(directory) = options.optional_text("log_dir")? {
        let name = written.get_str("log_file").unwrap_or_else(|| "minion".into());
        options.set_path("log_file", &Path::new(&directory).join(&*name));
    }
    Ok(())
}

/// Moves the directories and files that Salt itself writes under `root_dir`. The roots of trees stay as written.
fn place_directories(options: &Options, root: &Path, id: &str, overrides: &Dict) -> Result<()> {
    let own_directories = options.texts("append_minionid_config_dirs")?;
    for name in ["pki_dir", "cachedir", "extension_modules", "sock_dir", "pidfile", "log_file"] {
        let Some(path) = options.optional_text(name)? else { continue };
        if name == "log_file" && (path.contains("://") || overrides.contains(name)) {
            continue;
        }
        let path = paths::under_root(root, path.as_ref());
        let is_own = matches!(name, "pki_dir" | "cachedir" | "extension_modules")
            && own_directories.iter().any(|own| own == name);
        options.set_path(name, &if is_own { path.join(id) } else { path });
    }
    Ok(())
}
