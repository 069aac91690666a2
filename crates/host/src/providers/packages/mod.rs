//! The package manager: apt, dnf and yum, or zypper.

mod apt;
mod details;
mod dnf_output;
mod groups;
mod rpm;
mod version;
mod zypper;

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use natron_data::{Dict, Result, Value, bail, error};

pub use self::groups::{Members, PackageGroup};
pub use self::rpm::{Advisory, Rpm, is_rpm_file};
pub use self::zypper::Zypper;
use crate::{Command, Host};

/// Each package's versions, oldest first. Only a few, such as kernels, have more than one.
pub type Versions = BTreeMap<String, Vec<String>>;

#[derive(Clone, Debug, Default)]
pub struct Database {
    pub installed: Versions,
    /// Removed, with their configuration files left.
    pub residual: Versions,
    /// Those of `residual` whose installation or removal was cut short, so that their files are still there.
    pub unfinished: BTreeSet<String>,
    /// Those that the database itself marks as held.
    held: BTreeSet<String>,
}

/// What the repositories have of a package.
#[derive(Clone, Debug, Default)]
pub struct Offer {
    /// What installing it with no version would give. A virtual package has none, and on dnf nor may one that is
    /// installed and has no upgrade.
    pub candidate: Option<String>,
    /// Newest first.
    pub versions: Vec<String>,
}

/// Which repositories to use, and how.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub fromrepo: Option<String>,
    pub skip_verify: bool,
    pub download_only: bool,
    /// Held packages may be removed or replaced.
    pub change_held: bool,
    /// On dnf, only security updates.
    pub security: bool,
    /// On dnf, whose `exclude` settings to disregard.
    pub disable_excludes: Option<String>,
    /// On zypper, leave out what packages only recommend.
    pub no_recommends: bool,
    pub env: Vec<(String, String)>,
    /// More options for the manager's own program.
    pub apt: Vec<&'static str>,
    pub dnf: Vec<String>,
}

/// Something to install.
#[derive(Clone, Debug)]
pub struct Order {
    pub name: String,
    pub version: Option<String>,
    /// A package file to take it from.
    pub file: Option<PathBuf>,
    pub step: Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Install,
    Downgrade,
    Reinstall,
}

/// What differs between package managers. Names have passed [`Packages::check_name`].
pub trait Manager {
    fn compare(&self, a: &str, b: &str) -> Ordering;

    /// The name without the machine's own architecture.
    fn normalize<'n>(&self, name: &'n str) -> &'n str;

    /// The files that change when the database does.
    fn database_files(&self) -> &'static [&'static str];

    fn read_database(&self) -> Result<Database>;

    /// Fetches the lists of what the repositories have, and returns what the manager said.
    fn refresh(&self, options: &Options) -> Result<String>;

    /// With no names, every package.
    fn offers(&self, names: &[&str], options: &Options) -> Result<BTreeMap<String, Offer>>;

    /// The packages that provide a capability: the installed ones, or with `repositories` those that are on offer too.
    fn providers(&self, capability: &str, repositories: Option<&Options>) -> Result<BTreeSet<String>>;

    fn install(&self, orders: &[Order], options: &Options) -> Result<()>;

    /// Each package may have a version, where several can be installed.
    fn remove(&self, packages: &[(String, Option<String>)], purge: bool, options: &Options) -> Result<()>;

    fn autoremove(&self, purge: bool) -> Result<()>;

    /// The newer version of each package that has one. `everything` allows upgrades that add and remove packages.
    fn upgrades(&self, everything: bool, options: &Options) -> Result<BTreeMap<String, String>>;

    /// With no names, every package.
    fn upgrade(&self, names: &[String], everything: bool, options: &Options) -> Result<()>;

    fn read_holds(&self, database: &Database) -> Result<BTreeSet<String>>;

    fn write_hold(&self, name: &str, hold: bool) -> Result<()>;

    /// The directory that downloads are kept in, and the ending of their names.
    fn download_cache(&self) -> (PathBuf, &'static str);

    /// The name and version of a package file.
    fn describe_file(&self, path: &Path) -> Result<(String, String)>;

    fn owner(&self, path: &str) -> Result<Option<String>>;

    fn files(&self, name: &str) -> Result<Vec<String>>;

    /// The package's files that have been changed, each with its type (`c` for configuration) if it has one.
    fn verify(&self, name: &str) -> Result<Vec<(String, Option<char>)>>;
}

/// What a job keeps between states.
#[derive(Default)]
pub(crate) struct Memory {
    database: RefCell<Option<(Stamp, Rc<Database>)>>,
    holds: RefCell<Option<(u64, BTreeSet<String>)>>,
    is_refreshed: Cell<bool>,
}

#[derive(PartialEq)]
enum Stamp {
    Files(Vec<(SystemTime, u64)>),
    Generation(u64),
}

pub struct Packages<'a> {
    host: &'a Host,
    kind: Backend<'a>,
}

enum Backend<'a> {
    Apt(apt::Apt<'a>),
    Rpm(Rpm<'a>),
    Zypper(Zypper<'a>),
}

const FORESEEN_VERSIONS: &str = "package";
const FORESEEN_HOLDS: &str = "package hold";

impl Host {
    /// The package manager, by the grains `os_family` and `osarch`.
    pub fn packages(&self, family: &str, arch: &str) -> Result<Packages<'_>> {
        let kind = match family {
            "Debian" => Backend::Apt(apt::Apt { host: self, arch: arch.to_owned() }),
            "RedHat" => Backend::Rpm(Rpm::new(self, arch)?),
            "Suse" => Backend::Zypper(Zypper(Rpm::under_zypper(self, arch)?)),
            _ => bail!(
                "Natron manages packages with apt, dnf, yum and zypper, and this machine's os_family is '{family}'"
            ),
        };
        Ok(Packages { host: self, kind })
    }

    /// Has the next installation fetch the repositories' lists first.
    pub fn expire_package_lists(&self) {
        self.providers.packages.is_refreshed.set(false);
    }
}

impl<'a> std::ops::Deref for Packages<'a> {
    type Target = dyn Manager + 'a;

    fn deref(&self) -> &Self::Target {
        match &self.kind {
            Backend::Apt(apt) => apt,
            Backend::Rpm(rpm) => rpm,
            Backend::Zypper(zypper) => zypper,
        }
    }
}

impl<'a> Packages<'a> {
    /// What only dnf, yum and zypper have.
    pub fn rpm(&self) -> Option<&Rpm<'a>> {
        match &self.kind {
            Backend::Rpm(rpm) | Backend::Zypper(Zypper(rpm)) => Some(rpm),
            Backend::Apt(_) => None,
        }
    }

    pub fn zypper(&self) -> Option<&Zypper<'a>> {
        if let Backend::Zypper(zypper) = &self.kind { Some(zypper) } else { None }
    }

    pub fn is_zypper(&self) -> bool {
        self.zypper().is_some()
    }

    /// All that the database says of some installed packages, or with no names of all, under the manager's own names
    /// for the fields. A package has an entry for each of its versions.
    pub fn details(&self, names: &[&str]) -> Result<Vec<(String, Dict)>> {
        match &self.kind {
            Backend::Apt(apt) => details::of_debs(apt, names),
            Backend::Rpm(rpm) | Backend::Zypper(Zypper(rpm)) => details::of_rpms(rpm, names),
        }
    }

    /// Refuses a name or a version that the manager would read as an option, a pattern or an order to remove.
    pub fn check_name(&self, text: &str) -> Result<()> {
        let is_plain = |c: char| {
            c.is_ascii_alphanumeric() || "+-._:~*".contains(c) || (self.rpm().is_some() && "^@()/ ".contains(c))
        };
        if text.starts_with(['-', '~', '.']) || text.ends_with('-') || text.is_empty() || !text.chars().all(is_plain) {
            return Err(error!("'{}' is not the name or version of a package", text.escape_debug()));
        }
        Ok(())
    }

    /// What is installed, or in a preview what would be. The manager is asked again only once its files change.
    pub fn database(&self) -> Result<Rc<Database>> {
        let mut database = self.real_database()?;
        for (name, version) in self.host.foreseen(FORESEEN_VERSIONS) {
            let database = Rc::make_mut(&mut database);
            let gone = database.installed.remove(&name);
            database.residual.remove(&name);
            database.unfinished.remove(&name);
            match version {
                Value::Str(version) => drop(database.installed.insert(name, vec![version.to_string()])),
                Value::Bool(true) => database.residual.extend(gone.map(|versions| (name, versions))),
                _ => {}
            }
        }
        Ok(database)
    }

    fn real_database(&self) -> Result<Rc<Database>> {
        let stat =
            |path: &&str| self.host.on_real_machine(|| self.host.stat(path)).ok()?.map(|it| (it.changed, it.size));
        let files: Vec<_> = self.database_files().iter().filter_map(stat).collect();
        let stamp = if files.is_empty() { Stamp::Generation(self.host.generation()) } else { Stamp::Files(files) };
        let memory = &self.host.providers.packages.database;
        if let Some((_, database)) = memory.borrow().as_ref().filter(|(known, _)| *known == stamp) {
            return Ok(database.clone());
        }
        let mut database = self.read_database()?;
        for versions in database.installed.values_mut() {
            versions.sort_by(|a, b| self.compare(a, b));
        }
        let database = Rc::new(database);
        memory.replace(Some((stamp, database.clone())));
        Ok(database)
    }

    /// Runs something that changes packages, and returns the database before and after, even if it failed.
    pub fn transaction(&self, change: impl FnOnce() -> Result<()>) -> Result<(Rc<Database>, Rc<Database>, Result<()>)> {
        let before = self.database()?;
        let done = change();
        self.host.providers.packages.database.take();
        Ok((before, self.database()?, done))
    }

    pub fn holds(&self) -> Result<BTreeSet<String>> {
        let memory = &self.host.providers.packages.holds;
        let generation = self.host.generation();
        let known = memory.take().filter(|(known, _)| *known == generation);
        let mut holds = match known {
            Some((_, holds)) => holds,
            None => self.read_holds(&*self.real_database()?)?,
        };
        memory.replace(Some((generation, holds.clone())));
        for (name, is_held) in self.host.foreseen(FORESEEN_HOLDS) {
            if is_held.is_truthy() {
                holds.insert(name)
            } else {
                holds.remove(&name)
            };
        }
        Ok(holds)
    }

    /// Fetches the lists if `wanted` says so, or with no wish if this run has not yet.
    pub fn refresh_if(&self, wanted: Option<bool>, options: &Options) -> Result<()> {
        let is_refreshed = &self.host.providers.packages.is_refreshed;
        if wanted.unwrap_or(!is_refreshed.get()) {
            self.refresh(options)?;
            is_refreshed.set(true);
        }
        Ok(())
    }

    /// The package files in the manager's cache, by name and version.
    pub fn downloaded(&self) -> Result<BTreeMap<String, BTreeMap<String, PathBuf>>> {
        let (directory, ending) = self.download_cache();
        let mut found = BTreeMap::<_, BTreeMap<_, _>>::new();
        let entries = if self.host.is_dir(&directory) { self.host.walk(&directory)? } else { Vec::new() };
        for path in entries
            .into_iter()
            .map(|(path, _)| directory.join(path))
            .filter(|path| path.extension() == Some(ending.as_ref()))
        {
            // A download that was cut short is no package.
            if let Ok((name, version)) = self.describe_file(&path) {
                found.entry(name).or_default().insert(version, path);
            }
        }
        Ok(found)
    }

    pub fn foresee_installed(&self, name: &str, version: &str) {
        self.host.foresee(FORESEEN_VERSIONS, name, version.into());
        self.host.doubt(&format!("the package {name}, which is still to be installed,"));
    }

    pub fn foresee_removed(&self, name: &str, purge: bool) {
        self.host.foresee(FORESEEN_VERSIONS, name, (!purge && self.rpm().is_none()).into());
    }

    /// Holds or releases a package. A preview only remembers that.
    pub fn set_hold(&self, name: &str, hold: bool) -> Result<()> {
        self.host.foresee(FORESEEN_HOLDS, name, hold.into());
        self.host.side_effect(|| self.write_hold(name, hold))
    }
}

/// A command that changes packages. Under a systemd service it gets a scope of its own, so that it outlives a
/// restart of that service, which upgrading a package may cause.
fn transaction_command(host: &Host, program: &str, options: &Options) -> Command {
    let is_in_service = host.env("INVOCATION_ID").is_some() && host.is_root() && host.is_dir("/run/systemd/system");
    let command = match is_in_service && host.which("systemd-run").is_some() {
        true => Command::new("systemd-run").args(["--scope", "--quiet", program]),
        false => Command::new(program),
    };
    options.env.iter().fold(command, |command, (name, value)| command.env(name, value))
}

/// Reads the output of `rpm --verify`, which `dpkg --verify` shares.
fn altered_files(output: &str) -> Vec<(String, Option<char>)> {
    let entry = |line: &str| {
        let (flags, path) = line.split_at(line.find(" /")? + 1);
        Some((path.to_owned(), flags.split_whitespace().nth(1).and_then(|kind| kind.chars().next())))
    };
    output.lines().filter_map(entry).collect()
}
