//! apt and dpkg.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use natron_data::{Kind, Result, error};

use super::{Database, Manager, Offer, Options, Order, Step, altered_files, transaction_command, version};
use crate::{Command, Host, Output};

/// How long to wait for another program, such as unattended-upgrades, to let go of a lock.
const LOCK_WAIT: Duration = Duration::from_secs(30 * 60);
const UNATTENDED: [(&str, &str); 4] = [
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("APT_LISTBUGS_FRONTEND", "none"),
    ("APT_LISTCHANGES_FRONTEND", "none"),
    ("UCF_FORCE_CONFFOLD", "1"),
];

pub(super) struct Apt<'a> {
    pub host: &'a Host,
    pub arch: String,
}

/// Tries again for as long as a lock is the only obstacle.
fn when_unlocked(host: &Host, attempt: impl Fn() -> Result<Output>) -> Result<Output> {
    let began = Instant::now();
    let mut has_said = false;
    loop {
        let output = attempt()?;
        let is_locked =
            ["Could not get lock", "locked by another process"].iter().any(|sign| output.stderr_text().contains(sign));
        if output.success() || !is_locked || began.elapsed() > LOCK_WAIT {
            return output.check();
        }
        if !std::mem::replace(&mut has_said, true) {
            tracing::warn!("Waiting for another program to finish with the packages");
        }
        host.system().sleep(Duration::from_secs(1));
    }
}

impl Apt<'_> {
    pub(super) fn ask(&self, command: &Command) -> Result<String> {
        Ok(self.host.probe(command)?.check()?.stdout_text().into_owned())
    }

    fn apt_get<T: AsRef<std::ffi::OsStr>>(&self, verb: &[&str], targets: &[T], options: &Options) -> Result<()> {
        let command =
            UNATTENDED.iter().fold(transaction_command(self.host, "apt-get", options), |command, (name, value)| {
                command.env(name, value)
            });
        let mut flags = vec!["-q", "-y"];
        if !options.apt.iter().any(|flag| flag.contains("confnew")) {
            flags.extend(["-oDPkg::Options::=--force-confold", "-oDPkg::Options::=--force-confdef"]);
        }
        flags.extend(options.skip_verify.then_some("--allow-unauthenticated"));
        flags.extend(options.change_held.then_some("--allow-change-held-packages"));
        flags.extend(options.download_only.then_some("--download-only"));
        let command = command.args(flags).args(&options.apt).args(release(options)).args(verb).arg("--").args(targets);
        when_unlocked(self.host, || self.host.run(&command)).map(drop)
    }

    /// The name that Salt knows a package by: with its architecture only if that is foreign.
    pub(super) fn qualified(&self, name: &str, arch: &str) -> String {
        if arch == self.arch || arch == "all" || arch.is_empty() { name.to_owned() } else { format!("{name}:{arch}") }
    }
}

fn release(options: &Options) -> Option<String> {
    options.fromrepo.as_ref().map(|release| format!("-oAPT::Default-Release={release}"))
}

impl Manager for Apt<'_> {
    fn compare(&self, a: &str, b: &str) -> Ordering {
        version::debian(a, b)
    }

    fn normalize<'n>(&self, name: &'n str) -> &'n str {
        name.rsplit_once(':')
            .filter(|(_, arch)| [&*self.arch, "all", "any"].contains(arch))
            .map_or(name, |(name, _)| name)
    }

    fn database_files(&self) -> &'static [&'static str] {
        &["/var/lib/dpkg/status", "/var/lib/dpkg/updates"]
    }

    fn read_database(&self) -> Result<Database> {
        let listing = self.ask(&Command::new("dpkg-query").args([
            "-W",
            "-f",
            "${Status} ${Package} ${Version} ${Architecture}\n",
        ]))?;
        let mut database = Database::default();
        for line in listing.lines() {
            let [want, _, status, name, version, arch] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
            let name = self.qualified(name, arch);
            database.held.extend((want == "hold").then(|| name.clone()));
            // A package that is half installed or not configured is neither, so both installing and purging act on it.
            match status {
                "installed" | "triggers-pending" | "triggers-awaited" => {
                    database.installed.insert(name, vec![version.to_owned()])
                }
                "not-installed" => None,
                _ => {
                    database.unfinished.extend((status != "config-files").then(|| name.clone()));
                    database.residual.insert(name, vec![version.to_owned()])
                }
            };
        }
        Ok(database)
    }

    fn refresh(&self, _: &Options) -> Result<String> {
        let update = Command::new("apt-get").args(["-q", "update"]);
        Ok(when_unlocked(self.host, || self.host.probe(&update))?.stdout_text().into_owned())
    }

    fn offers(&self, names: &[&str], options: &Options) -> Result<BTreeMap<String, Offer>> {
        let names = if names.is_empty() { &["*"] } else { names };
        let policy =
            self.ask(&Command::new("apt-cache").args(["-q", "policy"]).args(release(options)).arg("--").args(names))?;
        let mut offers = Vec::<(String, Offer)>::new();
        for line in policy.lines() {
            let indent = line.len() - line.trim_start().len();
            let words = line.split_whitespace().collect::<Vec<_>>();
            match (indent, &words[..], offers.last_mut()) {
                (0, [name], _) => {
                    offers.push((self.normalize(name.trim_end_matches(':')).to_owned(), Offer::default()))
                }
                (2, ["Candidate:", version], Some((_, offer))) if *version != "(none)" => {
                    offer.candidate = Some((*version).to_owned())
                }
                (1, ["***", version, _, ..], Some((_, offer))) | (5, [version, _, ..], Some((_, offer))) => {
                    offer.versions.push((*version).to_owned());
                }
                _ => {}
            }
        }
        Ok(offers.into_iter().collect())
    }

    fn providers(&self, capability: &str, repositories: Option<&Options>) -> Result<BTreeSet<String>> {
        let report = self.ask(&Command::new("apt-cache").args(["showpkg", "--", capability]))?;
        // apt takes a name that it does not know for a pattern, and reports on all that match.
        let is_about_it = |part: &&str| part.lines().next() == Some(capability);
        let part = report.split("Package: ").find(is_about_it).unwrap_or_default();
        let listed = part.lines().skip_while(|line| !line.starts_with("Reverse Provides:")).skip(1);
        let mut names: BTreeSet<_> =
            listed.filter_map(|line| line.split_whitespace().next()).map(str::to_owned).collect();
        if repositories.is_none() && !names.is_empty() {
            let database = self.read_database()?;
            names.retain(|name| database.installed.contains_key(name));
        }
        Ok(names)
    }

    fn install(&self, orders: &[Order], options: &Options) -> Result<()> {
        // apt takes a name that it does not know for a pattern, and would install all that match.
        let patterned: Vec<_> = orders
            .iter()
            .filter(|order| order.file.is_none() && order.name.contains(['.', '+']))
            .map(|order| &*order.name)
            .collect();
        let known = if patterned.is_empty() { BTreeMap::new() } else { self.offers(&patterned, options)? };
        if let Some(name) = patterned.iter().find(|name| !known.contains_key(**name)) {
            return Err(error!("Unable to locate package {name}").with_kind(Kind::Missing));
        }
        let target = |order: &Order| match (&order.file, &order.version) {
            (Some(file), _) => file.clone().into_os_string(),
            (None, Some(version)) => format!("{}={version}", order.name).into(),
            (None, None) => order.name.clone().into(),
        };
        let has = |step| orders.iter().any(|order| order.step == step);
        let flags =
            [has(Step::Downgrade).then_some("--allow-downgrades"), has(Step::Reinstall).then_some("--reinstall")];
        let verb: Vec<_> = flags.into_iter().flatten().chain(["install"]).collect();
        self.apt_get(&verb, &orders.iter().map(target).collect::<Vec<_>>(), options)
    }

    fn remove(&self, packages: &[(String, Option<String>)], purge: bool, options: &Options) -> Result<()> {
        let names: Vec<_> = packages.iter().map(|(name, _)| name).collect();
        self.apt_get(&[if purge { "purge" } else { "remove" }], &names, options)
    }

    fn autoremove(&self, purge: bool) -> Result<()> {
        self.apt_get::<&str>(if purge { &["--purge", "autoremove"] } else { &["autoremove"] }, &[], &Options::default())
    }

    fn upgrades(&self, everything: bool, options: &Options) -> Result<BTreeMap<String, String>> {
        let verb = if everything { "dist-upgrade" } else { "upgrade" };
        let plan = self.ask(&Command::new("apt-get").arg("--just-print").args(release(options)).arg(verb))?;
        let upgrade = |line: &str| {
            let (name, rest) = line.strip_prefix("Conf ")?.split_once(" (")?;
            Some((self.normalize(name).to_owned(), rest.split(' ').next()?.to_owned()))
        };
        Ok(plan.lines().filter_map(upgrade).collect())
    }

    fn upgrade(&self, names: &[String], everything: bool, options: &Options) -> Result<()> {
        match names {
            [] => self.apt_get(&[if everything { "dist-upgrade" } else { "upgrade" }], names, options),
            _ => self.apt_get(&["--only-upgrade", "install"], names, options),
        }
    }

    fn read_holds(&self, database: &Database) -> Result<BTreeSet<String>> {
        Ok(database.held.clone())
    }

    fn write_hold(&self, name: &str, hold: bool) -> Result<()> {
        let mark = Command::new("apt-mark").args([if hold { "hold" } else { "unhold" }, "--", name]);
        when_unlocked(self.host, || self.host.run(&mark)).map(drop)
    }

    fn download_cache(&self) -> (PathBuf, &'static str) {
        ("/var/cache/apt".into(), "deb")
    }

    fn describe_file(&self, path: &Path) -> Result<(String, String)> {
        let fields = self.ask(
            &Command::new("dpkg-deb")
                .args(["--show", "--showformat=${Package} ${Version} ${Architecture}", "--"])
                .arg(path),
        )?;
        match fields.split(' ').collect::<Vec<_>>()[..] {
            [name, version, arch] => Ok((self.qualified(name, arch), version.to_owned())),
            _ => Err(error!("{} has no name and version", path.display())),
        }
    }

    fn owner(&self, path: &str) -> Result<Option<String>> {
        let found =
            self.host.probe(&Command::new("dpkg-query").args(["--search", "--", path]))?.stdout_text().into_owned();
        Ok(found
            .lines()
            .find(|line| !line.starts_with("diversion "))
            .and_then(|line| line.split(':').next())
            .map(str::to_owned))
    }

    fn files(&self, name: &str) -> Result<Vec<String>> {
        let listing = self.ask(&Command::new("dpkg-query").args(["--listfiles", "--", name]))?;
        Ok(listing.lines().filter(|line| line.starts_with('/')).map(str::to_owned).collect())
    }

    fn verify(&self, name: &str) -> Result<Vec<(String, Option<char>)>> {
        Ok(altered_files(&self.host.probe(&Command::new("dpkg").args(["--verify", "--", name]))?.stdout_text()))
    }
}
