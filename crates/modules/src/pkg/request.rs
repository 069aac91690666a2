//! The arguments that say which packages are meant, in which versions, and from where.

use natron_api::{Ignored, Params, Unsupported};
use natron_data::{Result, Value, bail};
use natron_host::providers::packages::{Options, Packages};

use super::capability;
use super::wanted::Wanted;
use crate::Ctx;

/// Which packages.
#[derive(Params, Clone)]
pub(super) struct Selection {
    /// The package's name.
    pub name: Option<String>,
    /// A version, a glob such as `1.2*`, conditions such as `>=1.2, <2`, or `latest`.
    pub version: Option<String>,
    /// Several packages in place of `name`, each a name or `name: version`.
    #[verbatim]
    pub pkgs: Option<Vec<Value>>,
    /// Whether versions are compared without their epoch. By default they are if an exact one has none.
    ignore_epoch: Option<bool>,
    /// With false, an architecture at the end of a name is a part of that name.
    normalize: Option<bool>,
    /// Take a name that is no package for the package that provides it.
    #[default(false)]
    pub resolve_capabilities: bool,
}

impl Selection {
    pub fn of(names: impl IntoIterator<Item = String>) -> Self {
        let pkgs = Some(names.into_iter().map(Into::into).collect());
        Self { name: None, version: None, pkgs, ignore_epoch: None, normalize: None, resolve_capabilities: false }
    }

    pub fn without_version(self) -> Self {
        Self { version: None, ..self }
    }

    /// The packages, with a capability taken for the installed package that provides it.
    pub fn wanted(&self, packages: &Packages<'_>) -> Result<Vec<Wanted>> {
        let named = self.named(packages)?;
        if self.resolve_capabilities { capability::resolve(packages, named, None) } else { Ok(named) }
    }

    /// The name to know a package by.
    pub fn normalized<'n>(&self, packages: &Packages<'_>, name: &'n str) -> &'n str {
        if self.normalize == Some(false) { name } else { packages.normalize(name) }
    }

    fn named(&self, packages: &Packages<'_>) -> Result<Vec<Wanted>> {
        let pairs = match (&self.pkgs, &self.name) {
            (Some(entries), _) => entries.iter().map(|entry| pair(entry, "pkgs")).collect::<Result<_>>()?,
            (None, Some(name)) => vec![(name.clone(), self.version.clone())],
            (None, None) => bail!("name a package with `name` or `pkgs`"),
        };
        let mut wanted = Vec::<Wanted>::new();
        for (name, version) in pairs {
            let (name, version) =
                name.split_once('=').map_or((&*name, version), |(name, version)| (name, Some(version.to_owned())));
            let name = self.normalized(packages, name);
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

/// Which repositories, and how to install from them.
#[derive(Params, Clone)]
pub(super) struct Sourcing {
    /// Fetch the repositories' lists first. By default that is done once a run, when something is to be installed.
    refresh: Option<bool>,
    /// On apt, do not fetch lists that are younger than this many seconds.
    #[default(0)]
    cache_valid_time: u64,
    /// The release to prefer on apt, or the only repository to use on dnf and zypper.
    #[alias("repo")]
    fromrepo: Option<String>,
    /// Install packages that are not signed, or whose key is unknown. That covers the RPM files of `sources`.
    #[default(false)]
    pub skip_verify: bool,
    /// On apt, whether recommended packages come too.
    install_recommends: Option<bool>,
    /// On zypper, leave out recommended packages.
    #[default(false)]
    no_recommends: bool,
    /// On apt, upgrade packages and install no new ones.
    #[default(false)]
    pub only_upgrade: bool,
    /// On apt, replace configuration files that were edited.
    #[default(false)]
    force_conf_new: bool,
    /// Allow downgrades and changes to held packages, and on apt, changes to essential ones.
    #[default(false)]
    pub force_yes: bool,
    /// Allow a downgrade that no `version` asks for, such as to an older file in `sources`.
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
    /// A name is always taken as it is, and no other package is suggested for it.
    _skip_suggestions: Ignored,
    _root: Unsupported,
    _diff_attr: Unsupported,
}

impl Sourcing {
    pub fn options(&self) -> Options {
        let recommends = self
            .install_recommends
            .map(|wanted| if wanted { "--install-recommends" } else { "--no-install-recommends" });
        let switches = [
            (self.only_upgrade, "--only-upgrade"),
            (self.force_conf_new, "-oDPkg::Options::=--force-confnew"),
            (self.allows_downgrades(), "--allow-downgrades"),
            (self.force_yes, "--allow-remove-essential"),
            (self.force_yes, "--allow-unauthenticated"),
        ];
        let (disabled, enabled): (&[_], &[_]) =
            if self.fromrepo.is_some() { (&[], &[]) } else { (&self.disablerepo, &self.enablerepo) };
        let valued =
            [("disablerepo", disabled), ("enablerepo", enabled), ("setopt", &self.setopt), ("exclude", &self.exclude)];
        let dnf =
            valued.into_iter().flat_map(|(flag, values)| values.iter().map(move |value| format!("--{flag}={value}")));
        Options {
            fromrepo: self.fromrepo.clone().filter(|repo| !repo.is_empty()),
            skip_verify: self.skip_verify,
            download_only: false,
            change_held: self.force_yes,
            security: self.security,
            no_recommends: self.no_recommends,
            disable_excludes: self.disableexcludes.clone().filter(|whose| !whose.is_empty()),
            env: self
                .env
                .iter()
                .flat_map(|all| all.items())
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect(),
            apt: switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag).chain(recommends).collect(),
            dnf: dnf.collect(),
        }
    }

    /// `usual` is what `refresh` means if it is not given: `None` is once a run.
    pub fn refresh(&self, ctx: &Ctx, packages: &Packages<'_>, usual: Option<bool>) -> Result<()> {
        if self.has_fresh_lists(ctx) {
            return Ok(());
        }
        packages.refresh_if(self.refresh.or(usual), &self.options())
    }

    pub fn has_fresh_lists(&self, ctx: &Ctx) -> bool {
        let age = || ctx.host().stat("/var/lib/apt/lists").ok()??.modified.elapsed().ok();
        self.cache_valid_time > 0 && age().is_some_and(|age| age.as_secs() < self.cache_valid_time)
    }

    pub fn allows_downgrades(&self) -> bool {
        self.force_yes || self.allow_downgrades
    }
}
