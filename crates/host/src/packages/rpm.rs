//! dnf, yum and rpm. Both managers wait for their lock by themselves.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use natron_data::{Kind, Result, bail, error};

use super::{Database, Manager, Offer, Options, Order, Step, altered_files, transaction_command, version};
use crate::{Command, Host};

const QUERY: &str = "%{NAME} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE} %{ARCH}\n";

pub struct Rpm<'a> {
    host: &'a Host,
    program: &'static str,
    arch: String,
}

/// An update notice of a repository.
#[derive(Clone, Debug, Default)]
pub struct Advisory {
    pub installed: bool,
    pub packages: Vec<String>,
}

/// The packages of a group, by how much it needs them: `mandatory`, `default`, `optional` or `conditional`.
pub type PackageGroup = BTreeMap<String, BTreeSet<String>>;

impl<'a> Rpm<'a> {
    pub(super) fn new(host: &'a Host, arch: &str) -> Result<Self> {
        let program = ["dnf5", "dnf", "yum"].into_iter().find(|program| host.which(program).is_some());
        let program = program.ok_or_else(|| error!("neither dnf nor yum is installed").with_kind(Kind::Missing))?;
        Ok(Self { host, program, arch: arch.to_owned() })
    }

    fn with_repos(command: Command, options: &Options) -> Command {
        let only =
            options.fromrepo.iter().flat_map(|repo| ["--disablerepo=*".to_owned(), format!("--enablerepo={repo}")]);
        command.args(only).args(&options.dnf)
    }

    /// `-y` lets it take a repository's key, which even a look at the lists may need.
    fn query(&self, options: &Options) -> Command {
        Self::with_repos(Command::new(self.program).args(["--quiet", "-y"]), options)
    }

    fn ask(&self, command: &Command) -> Result<String> {
        Ok(self.host.probe(command)?.check()?.stdout_text().into_owned())
    }

    fn change<T: AsRef<std::ffi::OsStr>>(&self, verb: &[&str], targets: &[T], options: &Options) -> Result<()> {
        let command = Self::with_repos(transaction_command(self.host, self.program, options).arg("-y"), options);
        let command = command.args(options.skip_verify.then_some("--nogpgcheck")).args(verb);
        self.host.run(&command.args(options.download_only.then_some("--downloadonly")).args(targets))?.check().map(drop)
    }

    /// The name that Salt knows a package by: with its architecture only if that is foreign.
    fn qualified(&self, name: &str, arch: &str) -> String {
        if arch == self.arch || arch == "noarch" { name.to_owned() } else { format!("{name}.{arch}") }
    }

    /// The names and versions that `dnf list` prints. Finding none is no failure.
    fn list(&self, what: &[&str], options: &Options) -> Result<Vec<(String, String)>> {
        let output = self.host.probe(&self.query(options).arg("list").args(what))?;
        if output.stderr_text().contains("No matching") {
            return Ok(Vec::new());
        }
        // Long rows are wrapped, so it is read as words: NAME.ARCH, VERSION, REPOSITORY.
        let text = output.check()?.stdout_text().into_owned();
        let is_heading = |line: &&str| line.to_lowercase().ends_with(" packages") || line.ends_with(" Upgrades");
        let words: Vec<_> = text.lines().filter(|line| !is_heading(line)).flat_map(str::split_whitespace).collect();
        let row =
            |row: &[&str]| row[0].rsplit_once('.').map(|(name, arch)| (self.qualified(name, arch), row[1].to_owned()));
        Ok(words.chunks_exact(3).filter_map(row).collect())
    }

    /// `NAME-VERSION.ARCH`, as the manager takes it.
    fn spec(name: &str, version: Option<&str>) -> String {
        let Some(version) = version else { return name.to_owned() };
        let is_arch = |arch: &str| ["i386", "i486", "i586", "i686", "x86_64", "aarch64", "noarch"].contains(&arch);
        match name.rsplit_once('.').filter(|(_, arch)| is_arch(arch)) {
            Some((name, arch)) => format!("{name}-{version}.{arch}"),
            None => format!("{name}-{version}"),
        }
    }

    /// The locks as `versionlock` lists them, each with its package's name.
    fn locks(&self) -> Result<Vec<(String, String)>> {
        let output = self.host.probe(&Command::new(self.program).args(["--quiet", "versionlock", "list"]))?;
        let lock = |line: &str| {
            if let Some(name) = line.strip_prefix("Package name: ") {
                return Some((name.to_owned(), name.to_owned()));
            }
            // dnf writes NAME-EPOCH:VERSION-RELEASE.*, and yum EPOCH:NAME-VERSION-RELEASE.*
            let name = line.strip_suffix(".*").filter(|_| !line.starts_with('!'))?.rsplitn(3, '-').nth(2)?;
            Some((name.split_once(':').map_or(name, |(_, name)| name).to_owned(), line.to_owned()))
        };
        // Without the plug-in the command fails, and nothing is held.
        Ok(output.stdout_text().lines().map(str::trim).filter_map(lock).collect())
    }

    /// The packages of a group, or of all the groups of an environment.
    pub fn group(&self, name: &str, options: &Options) -> Result<PackageGroup> {
        let (mut group, mut pending, mut seen) = (PackageGroup::new(), vec![name.to_owned()], BTreeSet::new());
        while let Some(name) = pending.pop() {
            if name.starts_with('-') || !seen.insert(name.clone()) {
                continue;
            }
            let mut heading = None;
            for line in self.ask(&self.query(options).args(["group", "info", &name])).unwrap_or_default().lines() {
                let member = match line.split_once(':').map(|(label, rest)| (label.trim().to_lowercase(), rest)) {
                    Some((label, rest)) if label.is_empty() => rest,
                    Some((label, rest)) => {
                        let words = label.split_once(' ').filter(|(_, what)| ["packages", "groups"].contains(what));
                        heading = words.map(|(need, what)| (need.to_owned(), what == "groups"));
                        rest
                    }
                    None => line,
                };
                match (member.trim().trim_start_matches(['+', '-', '=']), &heading) {
                    ("", _) | (_, None) => {}
                    (member, Some((_, true))) => pending.push(member.to_owned()),
                    (member, Some((need, false))) => {
                        group.entry(need.clone()).or_default().insert(member.to_owned());
                    }
                }
            }
        }
        if group.is_empty() { Err(error!("Group '{name}' not found").with_kind(Kind::Missing)) } else { Ok(group) }
    }

    pub fn advisories(&self, options: &Options) -> Result<BTreeMap<String, Advisory>> {
        let mut advisories = BTreeMap::new();
        let all = if self.program == "yum" { "all" } else { "--all" };
        for line in self.ask(&self.query(options).args(["updateinfo", "list", all]))?.lines() {
            let (installed, rest) = line.strip_prefix("i ").map_or((false, line), |rest| (true, rest));
            if let [id, _, package] = rest.split_whitespace().collect::<Vec<_>>()[..] {
                let advisory = advisories.entry(id.to_owned()).or_insert(Advisory { installed, packages: Vec::new() });
                advisory.installed &= installed;
                advisory.packages.push(package.to_owned());
            }
        }
        Ok(advisories)
    }

    pub fn install_advisories(&self, ids: &[String], options: &Options) -> Result<()> {
        self.change(&["upgrade"], &ids.iter().map(|id| format!("--advisory={id}")).collect::<Vec<_>>(), options)
    }

    pub fn enable_copr(&self, project: &str) -> Result<()> {
        if project.starts_with('-') {
            bail!("'{project}' is not a COPR project");
        }
        self.change(&["copr", "enable"], &[project], &Options::default())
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
                    .push(version.trim_start_matches("0:").to_owned());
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
        for (name, version) in self.list(&[&["--showduplicates", available], names].concat(), options)? {
            offers.entry(name).or_default().versions.push(version);
        }
        for offer in offers.values_mut() {
            offer.versions.sort_by(|a, b| version::rpm(b, a));
            offer.versions.dedup();
            offer.candidate = offer.versions.first().cloned();
        }
        Ok(offers)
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
                order.file.clone().unwrap_or_else(|| Self::spec(&order.name, order.version.as_deref()).into())
            };
            let targets: Vec<_> = orders.iter().filter(|order| step(order) == wanted).map(target).collect();
            if !targets.is_empty() {
                self.change(verb, &targets, options)?;
            }
        }
        Ok(())
    }

    fn remove(&self, packages: &[(String, Option<String>)], _purge: bool, options: &Options) -> Result<()> {
        let targets: Vec<_> = packages.iter().map(|(name, version)| Self::spec(name, version.as_deref())).collect();
        self.change(&["remove"], &targets, options)
    }

    fn autoremove(&self, _purge: bool) -> Result<()> {
        self.change::<&str>(&["autoremove"], &[], &Options::default())
    }

    fn upgrades(&self, _everything: bool, options: &Options) -> Result<BTreeMap<String, String>> {
        Ok(self.list(&[if self.program == "yum" { "updates" } else { "--upgrades" }], options)?.into_iter().collect())
    }

    fn upgrade(&self, names: &[String], _everything: bool, options: &Options) -> Result<()> {
        self.change(&["upgrade"], names, options)
    }

    fn read_holds(&self, _: &Database) -> Result<BTreeSet<String>> {
        Ok(self.locks()?.into_iter().map(|(name, _)| name).collect())
    }

    fn set_hold(&self, name: &str, hold: bool) -> Result<()> {
        let own = || Ok(self.locks()?.into_iter().filter(|(own, _)| own == name).map(|(_, lock)| lock).collect());
        let targets: Result<Vec<_>> = if hold { Ok(vec![name.to_owned()]) } else { own() };
        let changed =
            self.change(&["versionlock", if hold { "add" } else { "delete" }], &targets?, &Options::default());
        changed.map_err(|problem| problem.hint("holding a package needs the versionlock plug-in"))
    }

    fn download_cache(&self) -> (PathBuf, &'static str) {
        (Path::new("/var/cache").join(if self.program == "dnf5" { "libdnf5" } else { self.program }), "rpm")
    }

    fn describe_file(&self, path: &Path) -> Result<(String, String)> {
        let fields =
            self.ask(&Command::new("rpm").args(["-qp", "--nosignature", "--queryformat", QUERY, "--"]).arg(path))?;
        match fields.split_whitespace().collect::<Vec<_>>()[..] {
            [name, version, arch] => Ok((self.qualified(name, arch), version.trim_start_matches("0:").to_owned())),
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
