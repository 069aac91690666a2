//! dnf, yum and rpm. Both managers wait for their lock by themselves.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use natron_data::{Kind, Result, bail, error};

use super::dnf_output::{self, without_zero_epoch};
use super::{Database, Manager, Offer, Options, Order, Step, altered_files, transaction_command, version, zypper};
use crate::{Command, Host};

const QUERY: &str = "%{NAME} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE} %{ARCH}\n";

pub struct Rpm<'a> {
    pub(super) host: &'a Host,
    pub(super) program: &'static str,
    arch: String,
}

/// An update notice of a repository.
#[derive(Clone, Debug, Default)]
pub struct Advisory {
    pub installed: bool,
    pub packages: Vec<String>,
}

/// A package as a repository has it.
struct Listed {
    name: String,
    version: String,
    repository: String,
}

/// Whether dnf takes a name for a file's path or URL.
pub fn is_rpm_file(name: &str) -> bool {
    name.ends_with(".rpm") || name.contains("://")
}

impl<'a> Rpm<'a> {
    pub(super) fn new(host: &'a Host, arch: &str) -> Result<Self> {
        let program = ["dnf5", "dnf", "yum"].into_iter().find(|program| host.which(program).is_some());
        let program = program.ok_or_else(|| error!("neither dnf nor yum is installed").with_kind(Kind::Missing))?;
        Ok(Self { host, program, arch: arch.to_owned() })
    }

    pub(super) fn under_zypper(host: &'a Host, arch: &str) -> Result<Self> {
        host.require_program("zypper").map(|_| Self { host, program: "zypper", arch: arch.to_owned() })
    }

    pub(super) fn is_dnf5(&self) -> bool {
        self.program == "dnf5"
    }

    fn with_repos(&self, command: Command, options: &Options) -> Command {
        let only =
            options.fromrepo.iter().flat_map(|repo| ["--disablerepo=*".to_owned(), format!("--enablerepo={repo}")]);
        let excludes = options.disable_excludes.as_deref().map(|whose| match whose {
            _ if !self.is_dnf5() => format!("--disableexcludes={whose}"),
            "all" => "--setopt=disable_excludes=*".to_owned(),
            _ => format!("--setopt=disable_excludes={whose}"),
        });
        command.args(only).args(excludes).args(&options.dnf)
    }

    /// `-y` lets it take a repository's key, which even a look at the lists may need.
    pub(super) fn query(&self, options: &Options) -> Command {
        self.with_repos(Command::new(self.program).args(["--quiet", "-y"]), options)
    }

    pub(super) fn ask(&self, command: &Command) -> Result<String> {
        Ok(self.host.probe(command)?.check()?.stdout_text().into_owned())
    }

    fn change<T: AsRef<std::ffi::OsStr>>(&self, verb: &[&str], targets: &[T], options: &Options) -> Result<()> {
        let command = self.with_repos(transaction_command(self.host, self.program, options).arg("-y"), options);
        let mut command = command.args(options.skip_verify.then_some("--nogpgcheck"));
        if !options.skip_verify && targets.iter().any(|target| is_rpm_file(&target.as_ref().to_string_lossy())) {
            command = command.arg("--setopt=localpkg_gpgcheck=1");
        }
        if !options.change_held && !["versionlock", "copr"].contains(&verb[0]) {
            command = command.args(self.protection()?);
        }
        let command = command.args(verb);
        // dnf5 takes it only after the verbs that it applies to.
        let command =
            command.args((options.security && ["install", "upgrade"].contains(&verb[0])).then_some("--security"));
        self.host.run(&command.args(options.download_only.then_some("--downloadonly")).args(targets))?.check().map(drop)
    }

    /// A lock only hides a package's other versions. The package may still go with one that it needs, or make way for
    /// one that conflicts with it, unless it is protected.
    fn protection(&self) -> Result<Option<String>> {
        let mut names: Vec<_> = self.locks()?.into_iter().map(|(name, _)| name).collect();
        if names.is_empty() {
            return Ok(None);
        }
        // dnf adds to its own list, but yum would forget it.
        if self.program == "yum" {
            names.extend(["yum", "glob:/etc/yum/protected.d/*.conf"].map(str::to_owned));
        }
        Ok(Some(format!("--setopt=protected_packages={}", names.join(","))))
    }

    /// The name that Salt knows a package by: with its architecture only if that is foreign.
    pub(super) fn qualified(&self, name: &str, arch: &str) -> String {
        if arch == self.arch || arch == "noarch" { name.to_owned() } else { format!("{name}.{arch}") }
    }

    /// The packages that `list` or `check-upgrade` prints. Finding none is no failure.
    fn list(&self, question: &[&str], options: &Options) -> Result<Vec<Listed>> {
        const HAS_UPGRADES: i32 = 100;
        let output = self.host.probe(&self.query(options).args(question))?;
        if output.stderr_text().contains("No matching") {
            return Ok(Vec::new());
        }
        let output = if output.code == HAS_UPGRADES { output } else { output.check()? };
        let listed = |row: dnf_output::Row<'_>| Listed {
            name: self.qualified(row.name, row.arch),
            version: row.version.to_owned(),
            repository: row.repository.to_owned(),
        };
        Ok(dnf_output::rows(&output.stdout_text()).into_iter().map(listed).collect())
    }

    /// `NAME-VERSION.ARCH`, as the manager takes it.
    fn spec(&self, name: &str, version: Option<&str>) -> String {
        let Some(version) = version else { return name.to_owned() };
        // The machine's own architecture is left at the end of a name only where it is a part of that name.
        let is_arch =
            |arch: &str| arch != self.arch && ["i386", "i486", "i586", "i686", "x86_64", "aarch64"].contains(&arch);
        match name.rsplit_once('.').filter(|(_, arch)| is_arch(arch)) {
            Some((name, arch)) => format!("{name}-{version}.{arch}"),
            None => format!("{name}-{version}"),
        }
    }

    /// The locks as `versionlock` lists them, each with its package's name.
    fn locks(&self) -> Result<Vec<(String, String)>> {
        // With the repositories left out, one that is down does not matter.
        let list = Command::new(self.program).args(["--quiet", "--disablerepo=*", "versionlock", "list"]);
        let output = self.host.probe(&list)?;
        // Without the plug-in nothing is held, and only root may ask. Any other failure must not pass for no holds.
        let said = output.stderr_text() + output.stdout_text();
        let lacks_plugin = said.contains("No such command") || said.contains("Unknown argument");
        let output = if lacks_plugin || !self.host.is_root() { output } else { output.check()? };
        let listing = output.stdout_text();
        Ok(dnf_output::locks(&listing).into_iter().map(|(name, lock)| (name.to_owned(), lock.to_owned())).collect())
    }

    pub fn advisories(&self, options: &Options) -> Result<BTreeMap<String, Advisory>> {
        if self.program == "zypper" {
            return zypper::patches(self.host, options);
        }
        let all = if self.program == "yum" { "all" } else { "--all" };
        let listing = self.ask(&self.query(options).args(["updateinfo", "list", all]))?;
        // dnf5 marks what is installed only by its colour.
        let database = self.read_database()?;
        let mut advisories = BTreeMap::new();
        for fix in listing.lines().filter_map(dnf_output::fix) {
            let mut versions = database.installed.get(&self.qualified(fix.name, fix.arch)).into_iter().flatten();
            let advisory =
                advisories.entry(fix.advisory.to_owned()).or_insert(Advisory { installed: true, packages: Vec::new() });
            advisory.installed &= versions.any(|installed| version::rpm(installed, fix.version).is_ge());
            advisory.packages.push(fix.package.to_owned());
        }
        Ok(advisories)
    }

    pub fn install_advisories(&self, ids: &[String], options: &Options) -> Result<()> {
        if self.program == "zypper" {
            return zypper::install_patches(self.host, ids, options);
        }
        self.change(&["upgrade"], &ids.iter().map(|id| format!("--advisory={id}")).collect::<Vec<_>>(), options)
    }

    /// Fails unless a key that rpm knows has signed the file. dnf's `gpgcheck` does not cover files.
    pub fn check_signature(&self, path: &Path) -> Result<()> {
        let output = self.host.probe(&Command::new("rpm").args(["--checksig", "--"]).arg(path))?;
        let said = output.stdout_text();
        let verdict = said.trim_end().rsplit_once(": ").map_or("", |(_, verdict)| verdict);
        // An unsigned file passes on its digests alone. Before 4.14, rpm names each kind of signature.
        let is_signed = verdict.split(' ').any(|word| ["signatures", "pgp", "gpg"].contains(&word));
        match (output.success(), is_signed) {
            (true, true) => Ok(()),
            (true, false) => bail!("it is not signed"),
            // An earlier state may import the key.
            (false, _) => Err(error!("no key that rpm knows has signed it, or it is damaged").with_kind(Kind::Missing)),
        }
    }

    pub fn enable_copr(&self, project: &str) -> Result<()> {
        if project.starts_with('-') {
            bail!("'{project}' is not a COPR project");
        }
        self.host.side_effect(|| self.change(&["copr", "enable"], &[project], &Options::default()))
    }
}

impl Manager for Rpm<'_> {
    fn compare(&self, a: &str, b: &str) -> Ordering {
        version::rpm(a, b)
    }

    fn normalize<'n>(&self, name: &'n str) -> &'n str {
        name.rsplit_once('.').filter(|(_, arch)| [&*self.arch, "noarch"].contains(arch)).map_or(name, |(name, _)| name)
    }

    fn database_files(&self) -> &'static [&'static str] {
        // Reading an SQLite database touches its other files, but a finished transaction always reaches this one.
        &["/var/lib/rpm/rpmdb.sqlite", "/var/lib/rpm/Packages"]
    }

    fn read_database(&self) -> Result<Database> {
        let mut database = Database::default();
        for line in
            self.ask(&Command::new("rpm").args(["-qa", "--nodigest", "--nosignature", "--queryformat", QUERY]))?.lines()
        {
            if let [name, version, arch] = line.split(' ').collect::<Vec<_>>()[..] {
                database
                    .installed
                    .entry(self.qualified(name, arch))
                    .or_default()
                    .push(without_zero_epoch(version).to_owned());
            }
        }
        Ok(database)
    }

    fn refresh(&self, options: &Options) -> Result<String> {
        self.ask(&self.query(options).args(["clean", "expire-cache"]))
    }

    fn offers(&self, names: &[&str], options: &Options) -> Result<BTreeMap<String, Offer>> {
        let available = if self.program == "yum" { "available" } else { "--available" };
        let mut offers = BTreeMap::<_, Offer>::new();
        let mut repositories = BTreeMap::<_, BTreeSet<_>>::new();
        for listed in self.list(&[&["list", "--showduplicates", available], names].concat(), options)? {
            repositories.entry(listed.name.clone()).or_default().insert(listed.repository);
            offers.entry(listed.name).or_default().versions.push(listed.version);
        }
        for (name, offer) in &mut offers {
            offer.versions.sort_by(|a, b| version::rpm(b, a));
            offer.versions.dedup();
            offer.candidate = offer.versions.first().filter(|_| repositories[name].len() == 1).cloned();
        }
        // Between repositories `priority` counts before the version, so the manager is asked which it would take.
        if offers.values().any(|offer| offer.candidate.is_none()) {
            for listed in self.list(&[&["list", available], names].concat(), options)? {
                offers.entry(listed.name).or_default().candidate = Some(listed.version);
            }
        }
        Ok(offers)
    }

    fn providers(&self, capability: &str, repositories: Option<&Options>) -> Result<BTreeSet<String>> {
        const FORMAT: &str = "--queryformat=%{name} %{arch}\n";
        let listing = match repositories {
            // It fails when there is none.
            None => {
                let output =
                    self.host.probe(&Command::new("rpm").args(["-q", FORMAT, "--whatprovides", capability]))?;
                if output.success() { output.stdout_text().into_owned() } else { String::new() }
            }
            Some(options) => {
                let repoquery = match self.program {
                    "yum" => self.with_repos(Command::new(self.host.require_program("repoquery")?), options),
                    _ => self.query(options).arg("repoquery"),
                };
                self.ask(&repoquery.args([FORMAT, "--whatprovides", capability]))?
            }
        };
        let packages = listing.lines().filter_map(|line| line.split_once(' '));
        let native = packages.filter(|(_, arch)| [&*self.arch, "noarch"].contains(arch));
        Ok(native.map(|(name, _)| name.to_owned()).collect())
    }

    fn install(&self, orders: &[Order], options: &Options) -> Result<()> {
        // Kernels are installed side by side, so an older one is no downgrade.
        let step = |order: &Order| match &*order.name {
            "kernel" | "kernel-devel" if order.step == Step::Downgrade => Step::Install,
            _ => order.step,
        };
        let install: &[_] = if self.program == "yum" { &["install"] } else { &["install", "--best", "--allowerasing"] };
        for (wanted, verb) in
            [(Step::Install, install), (Step::Downgrade, &["downgrade"]), (Step::Reinstall, &["reinstall"])]
        {
            let target = |order: &Order| {
                order.file.clone().unwrap_or_else(|| self.spec(&order.name, order.version.as_deref()).into())
            };
            let targets: Vec<_> = orders.iter().filter(|order| step(order) == wanted).map(target).collect();
            if !targets.is_empty() {
                self.change(verb, &targets, options)?;
            }
        }
        Ok(())
    }

    fn remove(&self, packages: &[(String, Option<String>)], _purge: bool, options: &Options) -> Result<()> {
        let targets: Vec<_> = packages.iter().map(|(name, version)| self.spec(name, version.as_deref())).collect();
        self.change(&["remove"], &targets, options)
    }

    fn autoremove(&self, _purge: bool) -> Result<()> {
        self.change::<&str>(&["autoremove"], &[], &Options::default())
    }

    fn upgrades(&self, _everything: bool, options: &Options) -> Result<BTreeMap<String, String>> {
        let question: &[_] = match (self.program, options.security) {
            ("yum", false) => &["list", "updates"],
            ("yum", true) => &["list", "updates", "--security"],
            (_, false) => &["list", "--upgrades"],
            ("dnf5", true) => &["check-upgrade", "--security"],
            (_, true) => &["list", "--upgrades", "--security"],
        };
        Ok(self.list(question, options)?.into_iter().map(|listed| (listed.name, listed.version)).collect())
    }

    fn upgrade(&self, names: &[String], _everything: bool, options: &Options) -> Result<()> {
        self.change(&["upgrade"], names, options)
    }

    fn read_holds(&self, _: &Database) -> Result<BTreeSet<String>> {
        Ok(self.locks()?.into_iter().map(|(name, _)| name).collect())
    }

    fn write_hold(&self, name: &str, hold: bool) -> Result<()> {
        let own = || Ok(self.locks()?.into_iter().filter(|(own, _)| own == name).map(|(_, lock)| lock).collect());
        let targets: Result<Vec<_>> = if hold { Ok(vec![name.to_owned()]) } else { own() };
        let changed =
            self.change(&["versionlock", if hold { "add" } else { "delete" }], &targets?, &Options::default());
        changed.map_err(|problem| problem.hint("holding a package needs the versionlock plug-in"))?;
        // It succeeds for a name that it does not know.
        if self.locks()?.iter().any(|(locked, _)| locked == name) != hold {
            bail!("versionlock made no change for {name}");
        }
        Ok(())
    }

    fn download_cache(&self) -> (PathBuf, &'static str) {
        (Path::new("/var/cache").join(if self.is_dnf5() { "libdnf5" } else { self.program }), "rpm")
    }

    fn describe_file(&self, path: &Path) -> Result<(String, String)> {
        let fields =
            self.ask(&Command::new("rpm").args(["-qp", "--nosignature", "--queryformat", QUERY, "--"]).arg(path))?;
        match fields.split_whitespace().collect::<Vec<_>>()[..] {
            [name, version, arch] => Ok((self.qualified(name, arch), without_zero_epoch(version).to_owned())),
            _ => Err(error!("{} has no name and version", path.display())),
        }
    }

    fn owner(&self, path: &str) -> Result<Option<String>> {
        let found = self.host.probe(&Command::new("rpm").args(["-qf", "--queryformat", "%{NAME}\n", "--", path]))?;
        Ok(found.stdout_text().lines().next().filter(|_| found.success()).map(str::to_owned))
    }

    fn files(&self, name: &str) -> Result<Vec<String>> {
        let listing = self.ask(&Command::new("rpm").args(["-ql", "--", name]))?;
        Ok(listing.lines().filter(|line| line.starts_with('/')).map(str::to_owned).collect())
    }

    fn verify(&self, name: &str) -> Result<Vec<(String, Option<char>)>> {
        Ok(altered_files(
            &self.host.probe(&Command::new("rpm").args(["--verify", "--nodeps", "--", name]))?.stdout_text(),
        ))
    }
}
