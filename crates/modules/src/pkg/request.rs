//! The arguments that say which packages are meant, in which versions, and from where.

use std::cmp::Ordering;
use std::path::PathBuf;

use natron_api::{Args, Ignored, Params, Unsupported};
use natron_data::{Kind, Result, Value, bail, error, glob};
use natron_host::packages::{Options, Packages};

use crate::Ctx;

/// Which packages.
#[derive(Params, Clone, Default)]
pub(super) struct Selection {
    pub name: Option<String>,
    /// A version, a glob such as `1.2*`, conditions such as `>=1.2, <2`, or `latest`.
    pub version: Option<String>,
    /// Several packages in place of `name`, each a name or `name: version`.
    pub pkgs: Option<Vec<Value>>,
    /// Whether versions are compared without their epoch. By default they are if an exact one has none.
    ignore_epoch: Option<bool>,
    _normalize: Ignored,
    _resolve_capabilities: Ignored,
}

/// A package, and the versions of it that will do.
#[derive(Clone)]
pub(super) struct Wanted {
    pub name: String,
    pub version: Option<String>,
    /// A package file that it comes from.
    pub file: Option<PathBuf>,
    ignore_epoch: Option<bool>,
}

impl Selection {
    pub fn of(names: impl IntoIterator<Item = String>) -> Self {
        Self { pkgs: Some(names.into_iter().map(Into::into).collect()), ..Self::default() }
    }

    pub fn wanted(&self, packages: &Packages<'_>) -> Result<Vec<Wanted>> {
        let pairs = match (&self.pkgs, &self.name) {
            (Some(entries), _) => entries.iter().map(|entry| pair(entry, "pkgs")).collect::<Result<_>>()?,
            (None, Some(name)) => vec![(name.clone(), self.version.clone())],
            (None, None) => bail!("name a package with `name` or `pkgs`"),
        };
        let mut wanted = Vec::<Wanted>::new();
        for (name, version) in pairs {
            let (name, version) =
                name.split_once('=').map_or((&*name, version), |(name, version)| (name, Some(version.to_owned())));
            let one = Wanted { ignore_epoch: self.ignore_epoch, ..Wanted::new(packages, name, version)? };
            wanted.retain(|earlier| earlier.name != one.name);
            wanted.push(one);
        }
        Ok(wanted)
    }
}

/// An entry such as `nginx` or `nginx: 1.2`.
pub(super) fn pair(entry: &Value, argument: &str) -> Result<(String, Option<String>)> {
    match entry.as_dict().map(|pair| pair.items()).as_deref() {
        None if entry.to_vec().is_none() && !entry.is_none() => Ok((entry.to_string(), None)),
        Some([(name, value)]) => Ok((name.to_string(), (!value.is_none()).then(|| value.to_string()))),
        _ => bail!("an entry of `{argument}` is {}, and not one package", entry.describe()),
    }
}

/// An operator, and the version after it.
fn condition(text: &str) -> (&str, &str) {
    let version = text.trim().trim_start_matches(['<', '>', '=', '!']);
    (text.trim().strip_suffix(version).unwrap_or_default(), version.trim())
}

impl Wanted {
    pub fn new(packages: &Packages<'_>, name: &str, version: Option<String>) -> Result<Self> {
        packages.check_name(name)?;
        let version = version.filter(|version| !version.trim().is_empty());
        for (operator, version) in version.iter().flat_map(|all| all.split(',')).map(condition) {
            packages.check_name(version.trim_start_matches('~'))?;
            if !["", "=", "==", "!=", "<>", "<", "<<", "<=", ">", ">>", ">="].contains(&operator) {
                bail!("`{operator}` does not compare versions, for the package {name}");
            }
        }
        Ok(Self { name: packages.normalize(name).to_owned(), version, file: None, ignore_epoch: None })
    }

    /// Whether a version will do. With `or_newer`, so does one past an exact version.
    pub fn accepts(&self, packages: &Packages<'_>, found: &str, or_newer: bool) -> bool {
        let Some(conditions) = &self.version else { return true };
        conditions.split(',').map(condition).all(|(operator, version)| {
            let is_exact = matches!(operator, "" | "=" | "==");
            let ignore_epoch = self.ignore_epoch.unwrap_or(!operator.contains(['<', '>']) && !version.contains(':'));
            let trim = |version| if ignore_epoch { without_epoch(version) } else { version };
            let order = packages.compare(trim(found), trim(version));
            match operator {
                _ if is_exact && version.contains('*') && glob::matches(trim(version), trim(found)) => true,
                _ if is_exact && or_newer && !conditions.contains(',') => order.is_ge(),
                "<" | "<<" => order.is_lt(),
                "<=" => order.is_le(),
                ">" | ">>" => order.is_gt(),
                ">=" => order.is_ge(),
                _ => (order == Ordering::Equal) == is_exact,
            }
        })
    }

    pub fn is_exact(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version != "latest" && !version.contains(['<', '>', '!', '*', ',']))
    }
}

pub(super) fn without_epoch(version: &str) -> &str {
    version.split_once(':').map_or(version, |(_, rest)| rest)
}

impl std::fmt::Display for Wanted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let version = self.version.as_deref().unwrap_or_default();
        let joint = if version.is_empty() || version.starts_with(['<', '>', '=', '!']) { "" } else { "=" };
        write!(f, "{}{joint}{version}", self.name)
    }
}

/// Which repositories, and how to install from them.
#[derive(Params, Clone)]
pub(super) struct Sourcing {
    /// Fetch the repositories' lists first. By default that is done once a run, when something is to be installed.
    refresh: Option<bool>,
    /// On apt, do not fetch lists that are younger than this many seconds.
    #[default(0)]
    cache_valid_time: u64,
    /// The release to prefer on apt, or the only repository to use on dnf.
    #[alias("repo")]
    fromrepo: Option<String>,
    /// Install packages that are not signed.
    #[default(false)]
    skip_verify: bool,
    /// On apt, whether recommended packages come too.
    install_recommends: Option<bool>,
    /// On apt, upgrade packages and install no new ones.
    #[default(false)]
    only_upgrade: bool,
    /// On apt, replace configuration files that were edited.
    #[default(false)]
    force_conf_new: bool,
    /// On apt, allow downgrades, and changes to held and essential packages.
    #[default(false)]
    force_yes: bool,
    /// On apt, allow downgrades.
    #[default(false)]
    allow_downgrades: bool,
    /// On dnf, more repositories to use.
    enablerepo: Vec<String>,
    /// On dnf, repositories not to use.
    disablerepo: Vec<String>,
    /// On dnf, whose `exclude` settings to disregard.
    disableexcludes: Option<String>,
    /// On dnf, settings as `key=value`.
    setopt: Vec<String>,
    /// On dnf, packages to leave alone.
    exclude: Vec<String>,
    /// On dnf, only security updates.
    #[default(false)]
    security: bool,
    /// Variables for the package manager, as a dictionary or a list of them.
    env: Vec<natron_data::Dict>,
    _skip_suggestions: Ignored,
    _root: Unsupported,
    _diff_attr: Unsupported,
    _beacon: Unsupported,
}

impl Sourcing {
    pub fn options(&self) -> Options {
        let recommends = self
            .install_recommends
            .map(|wanted| if wanted { "--install-recommends" } else { "--no-install-recommends" });
        let switches = [
            (self.only_upgrade, "--only-upgrade"),
            (self.force_conf_new, "-oDPkg::Options::=--force-confnew"),
            (self.force_yes || self.allow_downgrades, "--allow-downgrades"),
            (self.force_yes, "--allow-change-held-packages"),
            (self.force_yes, "--allow-remove-essential"),
            (self.force_yes, "--allow-unauthenticated"),
        ];
        let (disabled, enabled): (&[_], &[_]) =
            if self.fromrepo.is_some() { (&[], &[]) } else { (&self.disablerepo, &self.enablerepo) };
        let valued = [
            ("disablerepo", disabled),
            ("enablerepo", enabled),
            ("disableexcludes", self.disableexcludes.as_slice()),
            ("setopt", &self.setopt),
            ("exclude", &self.exclude),
        ];
        let dnf =
            valued.into_iter().flat_map(|(flag, values)| values.iter().map(move |value| format!("--{flag}={value}")));
        Options {
            fromrepo: self.fromrepo.clone().filter(|repo| !repo.is_empty()),
            skip_verify: self.skip_verify,
            download_only: false,
            env: self
                .env
                .iter()
                .flat_map(|all| all.items())
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect(),
            apt: switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag).chain(recommends).collect(),
            dnf: dnf.chain(self.security.then(|| "--security".to_owned())).collect(),
        }
    }

    /// `usual` is what `refresh` means if it is not given: `None` is once a run.
    pub fn refresh(&self, ctx: &Ctx, packages: &Packages<'_>, usual: Option<bool>) -> Result<()> {
        let age = || ctx.host().stat("/var/lib/apt/lists").ok()??.modified.elapsed().ok();
        if self.cache_valid_time > 0 && age().is_some_and(|age| age.as_secs() < self.cache_valid_time) {
            return Ok(());
        }
        packages.refresh_if(self.refresh.or(usual), &self.options())
    }
}

/// The packages of a `sources` argument, each with its file fetched.
pub(super) fn from_files(ctx: &Ctx, packages: &Packages<'_>, sources: &[Value]) -> Result<Vec<Wanted>> {
    let fetch = |entry: &Value| {
        let (name, Some(source)) = pair(entry, "sources")? else {
            bail!("each entry of `sources` is `name: path or URL`")
        };
        let path = match source.starts_with('/') {
            true => Value::from(&source),
            false => ctx.host().on_real_machine(|| ctx.call("cp.cache_file", Args::of([&*source, &ctx.saltenv()])))?,
        };
        let path = PathBuf::from(path.as_str().unwrap_or_default());
        if !ctx.host().is_file(&path) {
            return Err(error!("the package file for {name} was not found").with_kind(Kind::Missing));
        }
        // In a preview, the file may be one that an earlier state would write.
        let is_real = ctx.host().on_real_machine(|| ctx.host().is_file(&path));
        let described = is_real.then(|| packages.describe_file(&path)).transpose()?;
        if let Some((own, _)) = described.as_ref().filter(|(own, _)| own != packages.normalize(&name)) {
            return Err(error!("the file given for {name} holds the package {own}")
                .hint(format!("call it `{own}` in `sources`")));
        }
        Ok(Wanted { file: Some(path), ..Wanted::new(packages, &name, described.map(|(_, version)| version))? })
    };
    sources.iter().map(fetch).collect()
}
