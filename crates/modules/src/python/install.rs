//! `pip install` and its options.

use std::path::PathBuf;

use natron_api::{FromValue, Params, Unsupported};
use natron_data::{Dict, LineMap, Result, Value, bail, json};
use natron_host::{Attributes, Command, Output, TempPath};

use super::program::Pip;
use super::requirement::Requirement;
use crate::Ctx;
use crate::cmd::Items;
use crate::source::{Location, Retrieval};

#[derive(Params)]
pub(super) struct Options {
    /// Requirements files, as paths or `salt://` addresses.
    #[source(Sources)]
    requirements: Items,
    /// Projects to install in editable mode.
    editable: Items,
    /// Install the newest version that fits.
    #[default(false)]
    #[alias("pip_upgrade")]
    upgrade: bool,
    /// Install again on every run.
    #[default(false)]
    force_reinstall: bool,
    /// Install over what is there.
    #[default(false)]
    #[alias("pip_ignore_installed")]
    ignore_installed: bool,
    /// Leave out dependencies.
    #[default(false)]
    no_deps: bool,
    /// Allow pre-releases.
    #[default(false)]
    pre_releases: bool,
    /// The package index.
    index_url: Option<String>,
    /// Another package index.
    extra_index_url: Option<String>,
    /// Use no index.
    #[default(false)]
    no_index: bool,
    /// Directories or pages that hold packages.
    find_links: Items,
    /// A host whose certificate is not checked.
    trusted_host: Items,
    /// The certificate authorities to trust.
    cert: Option<String>,
    /// The proxy, or false for none. It defaults to the minion's.
    proxy: Option<Value>,
    /// Seconds to wait for the network.
    timeout: Option<String>,
    /// A file for pip's log.
    log: Option<String>,
    /// Install into this directory.
    target: Option<String>,
    /// Where editable projects are checked out.
    source: Option<String>,
    /// What to do when a checkout exists: `s`, `i`, `w` or `b`.
    #[alias("pip_exists_action")]
    exists_action: Option<String>,
    /// Packages to build from source.
    no_binary: Items,
    /// Use no cache.
    #[default(false)]
    #[alias("pip_no_cache_dir")]
    no_cache_dir: bool,
    /// The cache's directory.
    #[alias("pip_cache_dir")]
    cache_dir: Option<String>,
    /// The same as `cache_dir`.
    #[alias("pip_download_cache")]
    download_cache: Option<String>,
    /// Options for `setup.py`.
    global_options: Items,
    /// Options for `setup.py install`.
    install_options: Items,
    /// More arguments for pip. A dict is an option and its value.
    extra_args: Vec<Value>,
    _gone: Gone,
}

/// Options that pip itself has dropped.
#[derive(Params)]
struct Gone {
    _use_wheel: Unsupported,
    _no_use_wheel: Unsupported,
    _mirrors: Unsupported,
    _build: Unsupported,
    #[alias("pip_download")]
    _download: Unsupported,
    _no_install: Unsupported,
    _no_download: Unsupported,
    _allow_all_external: Unsupported,
    _allow_external: Unsupported,
    _allow_unverified: Unsupported,
    _process_dependency_links: Unsupported,
}

/// Packages to install in one environment.
pub(super) struct Installation {
    pub pip: Pip,
    pub options: Options,
    pub packages: Vec<Requirement>,
}

impl Options {
    /// Whether the packages are named somewhere else than in the state.
    pub fn has_files(&self) -> bool {
        !self.requirements.0.is_empty() || !self.editable.0.is_empty()
    }

    pub fn is_forced(&self) -> bool {
        self.force_reinstall || self.ignore_installed
    }

    /// What to report when those files led to a change.
    pub fn file_changes(&self) -> Dict {
        [("requirements", &self.requirements), ("editable", &self.editable)]
            .into_iter()
            .filter(|(_, it)| !it.0.is_empty())
            .map(|(key, _)| (key, true))
            .collect()
    }

    fn arguments(&self) -> Vec<String> {
        let flags = [
            ("upgrade", self.upgrade),
            ("force-reinstall", self.force_reinstall),
            ("ignore-installed", self.ignore_installed),
            ("no-deps", self.no_deps),
            ("pre", self.pre_releases),
            ("no-index", self.no_index),
            ("no-cache-dir", self.no_cache_dir),
        ];
        let values = [
            ("editable", &self.editable.0[..]),
            ("find-links", &self.find_links.0),
            ("trusted-host", &self.trusted_host.0),
            ("no-binary", &self.no_binary.0),
            ("global-option", &self.global_options.0),
            ("install-option", &self.install_options.0),
            ("cert", self.cert.as_slice()),
            ("timeout", self.timeout.as_slice()),
            ("log", self.log.as_slice()),
            ("target", self.target.as_slice()),
            ("src", self.source.as_slice()),
            ("exists-action", self.exists_action.as_slice()),
            ("cache-dir", self.cache_dir.as_slice()),
            ("cache-dir", self.download_cache.as_slice()),
        ];
        let flags = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| format!("--{flag}"));
        let values = values
            .into_iter()
            .flat_map(|(option, values)| values.iter().map(move |value| format!("--{option}={value}")));
        let pairs = |pairs: &Dict| pairs.items().into_iter().flat_map(<[Value; 2]>::from).collect();
        let extra = self.extra_args.iter().flat_map(|arg| arg.as_dict().map_or_else(|| vec![arg.clone()], pairs));
        flags.chain(values).chain(extra.map(|arg| arg.to_string())).collect()
    }

    fn proxy(&self, opts: &Dict) -> Option<String> {
        let option = |name: &str| opts.get(name).filter(Value::is_truthy);
        let login = option("proxy_username")
            .zip(option("proxy_password"))
            .map(|(user, password)| format!("{user}:{password}@"));
        match &self.proxy {
            Some(proxy) => proxy.is_truthy().then(|| proxy.to_string()),
            None => {
                Some(format!("http://{}{}:{}", login.unwrap_or_default(), option("proxy_host")?, option("proxy_port")?))
            }
        }
    }
}

impl Installation {
    pub fn new(pip: Pip, options: Options, packages: &[String]) -> Result<Self> {
        if options.no_index && (options.index_url.is_some() || options.extra_index_url.is_some()) {
            bail!("'no_index' and ('index_url' or 'extra_index_url') are mutually exclusive.");
        }
        Ok(Self {
            pip,
            options,
            packages: packages.iter().map(|line| Requirement::parse(line)).collect::<Result<_>>()?,
        })
    }

    /// Drops the packages that need nothing, and says whether pip has anything left to look at.
    pub fn is_due(&mut self, ctx: &Ctx) -> Result<bool> {
        let installed = self.pip.packages(ctx)?;
        let is_open = self.options.upgrade || self.options.is_forced();
        self.packages.retain(|package| is_open || !package.is_met(&installed));
        Ok(!self.packages.is_empty() || self.options.has_files())
    }

    /// Only pip knows whether files or an upgrade lead to a change, so it is asked.
    pub fn would_change(&self, ctx: &Ctx) -> Result<bool> {
        let installed = self.pip.packages(ctx)?;
        if self.packages.iter().any(|package| !package.is_met(&installed)) {
            return Ok(true);
        }
        let (command, _copies) = self.command(ctx, &["--dry-run", "--quiet", "--report=-"])?;
        let report = json::load(&ctx.host().probe(&command)?.stdout_text(), &LineMap::NONE).ok();
        Ok(report.and_then(|report| report.as_dict()?.get("install")).is_none_or(|packages| packages.is_truthy()))
    }

    pub fn run(&self, ctx: &Ctx) -> Result<Output> {
        let (command, _copies) = self.command(ctx, &[])?;
        ctx.host().run(&command)
    }

    /// Comes with the copies of requirements files that it needs.
    fn command(&self, ctx: &Ctx, more: &[&str]) -> Result<(Command, Vec<TempPath>)> {
        let Options { index_url, extra_index_url, requirements, .. } = &self.options;
        let mut command = self.pip.command(ctx, "install")?.args(self.options.arguments()).args(more);
        let mut copies = Vec::new();
        // These may hold passwords, which arguments would show to every user.
        for (variable, value) in [
            ("PIP_INDEX_URL", index_url),
            ("PIP_EXTRA_INDEX_URL", extra_index_url),
            ("PIP_PROXY", &self.options.proxy(&ctx.opts())),
        ] {
            command = value.iter().fold(command, |command, value| command.env(variable, value));
        }
        for file in &requirements.0 {
            let is_served = file.starts_with("salt://");
            let mut path = if is_served {
                Location::parse(ctx, file)?.fetch_latest(ctx, &Retrieval::default())?
            } else {
                PathBuf::from(file)
            };
            // The user may have no right to read the tree, and a previewed file may not be on the disk.
            let user = self.pip.user.as_ref().map(|name| ctx.host().require_user(name)).transpose()?;
            if (is_served && user.is_some()) || (!is_served && path.has_root() && !ctx.host().is_on_disk(&path)) {
                let attributes = Attributes { uid: user.map(|user| user.uid), ..Attributes::default() };
                copies.push(ctx.host().temporary_file(None, ".txt", &mut ctx.host().open(&path)?, attributes)?);
                path = copies[copies.len() - 1].to_path_buf();
            }
            command = command.arg("--requirement").arg(path);
        }
        Ok((command.args(self.packages.iter().map(|package| &package.line)), copies))
    }
}

/// Packages as a list, in which one may be a dict of its name and versions, or as text with commas between them.
#[derive(Default)]
pub(super) struct Lines(pub Vec<String>);

impl FromValue for Lines {
    const KIND: &'static str = "one or a list";

    fn from_value(value: &Value) -> Result<Self> {
        let Some(items) = value.to_vec() else { return Items::from_value(value).map(|items| Self(items.0)) };
        let line = |item: &Value| match item.as_dict().map(Dict::items).as_deref() {
            Some([(name, versions)]) => Ok(format!("{name} {versions}")),
            _ => String::from_value(item),
        };
        items.iter().map(line).collect::<Result<_>>().map(Self)
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }
}
