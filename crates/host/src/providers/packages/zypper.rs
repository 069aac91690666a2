//! zypper. What is installed is asked of rpm, as under dnf.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use natron_data::{Dict, Result, bail, glob};

use super::dnf_output::without_zero_epoch;
use super::{Advisory, Database, Manager, Offer, Options, Order, Rpm, Step, transaction_command};
use crate::{Command, Host, Output};

const LOCKS: &str = "/etc/zypp/locks";
/// The statuses of a success that only advises an update, a reboot or a restart.
const ADVICE: std::ops::RangeInclusive<i32> = 100..=103;
const NOT_FOUND: i32 = 104;
const NO_REPOSITORIES: i32 = 6;
const DEFAULT_PRIORITY: u32 = 99;

pub struct Zypper<'a>(pub(super) Rpm<'a>);

/// The attributes of an element of zypper's XML.
struct Element<'a>(&'a str);

impl Element<'_> {
    fn get(&self, name: &str) -> String {
        let value = self.0.split_once(&format!(" {name}=\"")).and_then(|(_, rest)| rest.split('"').next());
        let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
        entities
            .iter()
            .fold(value.unwrap_or_default().to_owned(), |text, (entity, symbol)| text.replace(entity, symbol))
    }

    fn attributes(&self) -> Dict {
        let names = self.0.split('"').step_by(2).filter_map(|text| text.trim().strip_suffix('='));
        names.map(|name| (name, self.get(name))).collect()
    }
}

/// zypper escapes `<`, `>` and `"` in all text, so each tag can be found by its brackets.
fn elements<'a>(xml: &'a str, tag: &'a str) -> impl Iterator<Item = Element<'a>> {
    let tags = xml.split('<').filter_map(move |text| text.split('>').next()?.strip_prefix(tag));
    tags.filter(|attributes| attributes.starts_with(' ')).map(Element)
}

/// Without the variable, it gives up at once if another program has its lock.
fn unattended(command: Command, options: &Options) -> Command {
    command
        .env("ZYPP_LOCK_TIMEOUT", "600")
        .arg("--non-interactive")
        .args(options.skip_verify.then_some("--no-gpg-checks"))
}

fn accept(output: Output, also: Option<i32>) -> Result<String> {
    let output = if ADVICE.contains(&output.code) || Some(output.code) == also { output } else { output.check()? };
    Ok(output.stdout_text().into_owned())
}

fn from_repository(options: &Options, option: &str) -> Vec<String> {
    options.fromrepo.iter().map(|alias| format!("{option}={alias}")).collect()
}

fn query(host: &Host, words: &[&str], names: &[&str], options: &Options) -> Result<String> {
    let command = unattended(Command::new("zypper"), options).args(["--xmlout", "--no-refresh"]).args(words);
    accept(host.probe(&command.args(from_repository(options, "--repo")).args(names))?, Some(NOT_FOUND))
}

fn change<T: AsRef<std::ffi::OsStr>>(host: &Host, words: &[&str], targets: &[T], options: &Options) -> Result<()> {
    let mut command = unattended(transaction_command(host, "zypper", options), options).arg("--no-refresh").args(words);
    if !matches!(words[0], "remove" | "addlock" | "removelock") {
        command = command
            .arg("--auto-agree-with-licenses")
            .args(from_repository(options, if words[0] == "update" { "--repo" } else { "--from" }))
            .args(options.download_only.then_some("--download-only"))
            .args(options.no_recommends.then_some("--no-recommends"));
    }
    // The solver's complaints are on standard output.
    accept(host.run(&command.args(targets).merge_stderr(true))?, None).map(drop)
}

pub(super) fn patches(host: &Host, options: &Options) -> Result<BTreeMap<String, Advisory>> {
    let xml = query(host, &["search", "--type=patch"], &[], options)?;
    let advisory =
        |patch: &Element<'_>| Advisory { installed: patch.get("status") == "installed", packages: Vec::new() };
    Ok(elements(&xml, "solvable").map(|patch| (patch.get("name"), advisory(&patch))).collect())
}

pub(super) fn install_patches(host: &Host, ids: &[String], options: &Options) -> Result<()> {
    change(host, &["install"], &ids.iter().map(|id| format!("patch:{id}")).collect::<Vec<_>>(), options)
}

fn spec(name: &str, version: Option<&str>) -> String {
    version.map_or_else(|| name.to_owned(), |version| format!("{name}={version}"))
}

impl Zypper<'_> {
    /// Each repository's priority by the name that searches show. A lower number wins.
    fn priorities(&self) -> Result<BTreeMap<String, u32>> {
        let xml = query(self.0.host, &["repos"], &[], &Options::default())?;
        let priority = |repository: &Element<'_>| repository.get("priority").parse().unwrap_or(DEFAULT_PRIORITY);
        let names = |repository: Element<'_>| ["name", "alias"].map(|key| (repository.get(key), priority(&repository)));
        Ok(elements(&xml, "repo").flat_map(names).collect())
    }

    /// The fields of each lock in zypper's file.
    pub fn lock_entries(&self) -> Result<Vec<Dict>> {
        let text = self.0.host.on_real_machine(|| self.0.host.read_text_if_exists(LOCKS))?.unwrap_or_default();
        let entry = |lock: &str| {
            lock.lines()
                .filter_map(|line| line.split_once(':'))
                .map(|(key, value)| (key.trim(), value.trim()))
                .collect()
        };
        Ok(text.split("\n\n").map(entry).collect())
    }

    /// The names and patterns of the locks on packages.
    fn locks(&self) -> Result<Vec<String>> {
        let locks =
            self.lock_entries()?.into_iter().filter(|lock| lock.get("type").is_none_or(|kind| kind == "package"));
        Ok(locks.filter_map(|lock| Some(lock.get("solvable_name")?.to_string())).collect())
    }

    /// The attributes of each thing that `zypper search` finds with these flags.
    pub fn search(&self, flags: &[&str], terms: &[&str], options: &Options) -> Result<Vec<Dict>> {
        terms.iter().try_for_each(|term| crate::providers::check_word("a search term", term))?;
        let xml = query(self.0.host, &[&["search"], flags].concat(), terms, options)?;
        Ok(elements(&xml, "solvable").map(|row| row.attributes()).collect())
    }
}

impl Manager for Zypper<'_> {
    fn compare(&self, a: &str, b: &str) -> Ordering {
        self.0.compare(a, b)
    }

    fn normalize<'n>(&self, name: &'n str) -> &'n str {
        self.0.normalize(name)
    }

    fn database_files(&self) -> &'static [&'static str] {
        &["/var/lib/rpm/Packages.db", "/var/lib/rpm/rpmdb.sqlite", "/var/lib/rpm/Packages"]
    }

    fn read_database(&self) -> Result<Database> {
        let mut database = self.0.read_database()?;
        database.installed.retain(|name, _| !name.starts_with("gpg-pubkey"));
        Ok(database)
    }

    fn refresh(&self, options: &Options) -> Result<String> {
        let command = unattended(Command::new("zypper"), options).args(["refresh", "--force"]);
        accept(self.0.host.probe(&command.args(from_repository(options, "--repo")))?, Some(NO_REPOSITORIES))
    }

    fn offers(&self, names: &[&str], options: &Options) -> Result<BTreeMap<String, Offer>> {
        if let Some((kind, _)) = names.iter().find_map(|name| name.split_once(':')) {
            bail!("Natron installs zypper's packages by name, and not its `{kind}:` names");
        }
        let xml = query(self.0.host, &["search", "--details", "--type=package", "--match-exact"], names, options)?;
        // What no repository has any more is listed under `(System Packages)`.
        let rows: Vec<_> = elements(&xml, "solvable").filter(|row| !row.get("repository").starts_with('(')).collect();
        let has_choice = rows.iter().any(|row| row.get("repository") != rows[0].get("repository"));
        let priorities = if has_choice { self.priorities()? } else { BTreeMap::new() };
        let mut found = BTreeMap::<_, Vec<_>>::new();
        let mut installed = BTreeSet::new();
        for row in rows {
            let name = self.0.qualified(&row.get("name"), &row.get("arch"));
            let priority = priorities.get(&row.get("repository")).copied().unwrap_or(DEFAULT_PRIORITY);
            installed.extend((row.get("status") != "not-installed").then(|| name.clone()));
            found.entry(name).or_default().push((priority, without_zero_epoch(&row.get("edition")).to_owned()));
        }
        // An upgrade must also be from the same vendor, so zypper is asked which it would take. A lock hides that.
        let locks = self.locks()?;
        installed.retain(|name| !locks.iter().any(|lock| glob::matches(lock, name)));
        let upgrades = if installed.is_empty() { BTreeMap::new() } else { self.upgrades(false, options)? };
        let offer = |(name, mut choices): (String, Vec<(u32, String)>)| {
            choices.sort_by(|a, b| self.compare(&b.1, &a.1));
            let best = choices.iter().min_by_key(|(priority, _)| *priority).map(|(_, version)| version.clone());
            let candidate = if installed.contains(&name) { upgrades.get(&name).cloned() } else { best };
            let mut versions: Vec<_> = choices.into_iter().map(|(_, version)| version).collect();
            versions.dedup();
            (name, Offer { candidate, versions })
        };
        Ok(found.into_iter().map(offer).collect())
    }

    fn providers(&self, capability: &str, repositories: Option<&Options>) -> Result<BTreeSet<String>> {
        let Some(options) = repositories else { return self.0.providers(capability, None) };
        let xml =
            query(self.0.host, &["search", "--provides", "--type=package", "--match-exact"], &[capability], options)?;
        Ok(elements(&xml, "solvable").map(|row| row.get("name")).collect())
    }

    fn install(&self, orders: &[Order], options: &Options) -> Result<()> {
        let verbs: [(_, &[_]); 3] = [
            (Step::Install, &["install"]),
            (Step::Downgrade, &["install", "--oldpackage"]),
            (Step::Reinstall, &["install", "--force"]),
        ];
        for (step, words) in verbs {
            let target = |order: &Order| {
                order.file.clone().unwrap_or_else(|| spec(&order.name, order.version.as_deref()).into())
            };
            let targets: Vec<_> = orders.iter().filter(|order| order.step == step).map(target).collect();
            if !targets.is_empty() {
                change(self.0.host, words, &targets, options)?;
            }
        }
        Ok(())
    }

    fn remove(&self, packages: &[(String, Option<String>)], _purge: bool, options: &Options) -> Result<()> {
        let targets: Vec<_> = packages.iter().map(|(name, version)| spec(name, version.as_deref())).collect();
        change(self.0.host, &["remove"], &targets, options)
    }

    fn autoremove(&self, _purge: bool) -> Result<()> {
        bail!("zypper has no command to remove the packages that nothing needs")
    }

    fn upgrades(&self, _everything: bool, options: &Options) -> Result<BTreeMap<String, String>> {
        let xml = query(self.0.host, &["list-updates"], &[], options)?;
        let entry = |row: Element<'_>| {
            (self.0.qualified(&row.get("name"), &row.get("arch")), without_zero_epoch(&row.get("edition")).to_owned())
        };
        Ok(elements(&xml, "update").filter(|row| row.get("kind") == "package").map(entry).collect())
    }

    fn upgrade(&self, names: &[String], everything: bool, options: &Options) -> Result<()> {
        change(self.0.host, &[if everything && names.is_empty() { "dist-upgrade" } else { "update" }], names, options)
    }

    fn read_holds(&self, database: &Database) -> Result<BTreeSet<String>> {
        let (patterns, names): (Vec<_>, Vec<_>) = self.locks()?.into_iter().partition(|lock| glob::is_pattern(lock));
        let matched = database.installed.keys().filter(|name| patterns.iter().any(|lock| glob::matches(lock, name)));
        Ok(matched.cloned().chain(names).collect())
    }

    fn write_hold(&self, name: &str, hold: bool) -> Result<()> {
        change(self.0.host, &[if hold { "addlock" } else { "removelock" }], &[name], &Options::default())?;
        if self.locks()?.iter().any(|lock| glob::matches(lock, name)) != hold {
            bail!("zypper made no change to the locks of {name}");
        }
        Ok(())
    }

    fn download_cache(&self) -> (PathBuf, &'static str) {
        ("/var/cache/zypp/packages".into(), "rpm")
    }

    fn describe_file(&self, path: &Path) -> Result<(String, String)> {
        self.0.describe_file(path)
    }

    fn owner(&self, path: &str) -> Result<Option<String>> {
        self.0.owner(path)
    }

    fn files(&self, name: &str) -> Result<Vec<String>> {
        self.0.files(name)
    }

    fn verify(&self, name: &str) -> Result<Vec<(String, Option<char>)>> {
        self.0.verify(name)
    }
}
