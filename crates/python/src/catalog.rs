//! What Salt and its extensions have, and so which package brings a name that is missing.
//!
//! `examples/catalog.rs` writes `catalog.txt`. Each line has a kind's directory, a module, the stem of its file, a
//! package, and the module's functions that no earlier line has. The package `-` marks what is not for Linux.

use std::collections::HashMap;
use std::sync::LazyLock;

use natron_data::Diagnostic;

use crate::Kind;

/// The last Salt that has every module. Extensions import its helpers.
pub const SALT: &str = "salt==3006.27";
/// Stands for a kind in the lines that list Salt's helper modules, by their package.
pub const IMPORTS: &str = "imports";
pub const NOT_FOR_LINUX: &str = "-";

/// The libraries that Salt does not bring, by how the names of the modules that need them start.
const LIBRARIES: &[(&str, &[&str])] = &[
    ("boto3_", &["boto3"]),
    ("boto_", &["boto", "boto3"]),
    ("cassandra", &["cassandra-driver"]),
    ("elasticsearch_index", &["elasticsearch==7.17.13"]),
    ("elasticsearch", &["elasticsearch"]),
    ("etcd", &["python-etcd"]),
    ("glance_", &["shade"]),
    ("influxdb", &["influxdb"]),
    ("jenkins", &["python-jenkins"]),
    ("keystone_", &["shade"]),
    ("kubernetes", &["kubernetes"]),
    ("ldap", &["python-ldap"]),
    ("memcache", &["python-memcached"]),
    ("mongo", &["pymongo"]),
    ("neutron_", &["shade"]),
    ("redis", &["redis"]),
    ("swarm", &["docker"]),
    ("virt.", &["libvirt-python"]),
    ("zookeeper", &["kazoo"]),
];

struct Line {
    stem: &'static str,
    package: &'static str,
    functions: &'static str,
}

/// By directory and module.
static LINES: LazyLock<HashMap<(&str, &str), Vec<Line>>> = LazyLock::new(|| {
    let mut lines = HashMap::<_, Vec<_>>::new();
    for line in include_str!("catalog.txt").lines() {
        let mut words = line.splitn(5, ' ');
        let [directory, module, stem, package, functions] = [(); 5].map(|()| words.next().unwrap_or_default());
        lines.entry((directory, module)).or_default().push(Line { stem, package, functions });
    }
    lines
});

fn lines<'a>(directory: &'a str, module: &'a str) -> &'a [Line] {
    let lines: &HashMap<(&str, &str), _> = &LINES;
    lines.get(&(directory, module)).map_or(&[], Vec::as_slice)
}

impl Line {
    fn has(&self, function: &str) -> bool {
        self.functions.split(' ').any(|own| own == function)
    }
}

/// Where a name can be had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Offer {
    /// These packages bring it.
    Packages(Vec<&'static str>),
    /// Salt has it, and Natron cannot run that.
    Withheld,
    NotForLinux,
}

/// Salt's own modules of these files would run its engine, its transport or its scheduler beside Natron's.
pub(crate) fn withheld(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Modules => &[
            "beacons", "cp", "event", "mine", "minion", "pillar", "publish", "saltutil", "schedule", "state", "sysmod",
        ],
        Kind::States => &["saltmod"],
        Kind::Renderers => &["pydsl"],
        Kind::Engines => &["reactor", "thorium"],
        _ => &[],
    }
}

/// Looks for `module.function`, or for a `module` alone.
pub fn offer(kind: Kind, name: &str) -> Option<Offer> {
    let (module, function) = name.split_once('.').map_or((name, None), |(module, own)| (module, Some(own)));
    let line = lines(kind.directory(), module).iter().find(|line| function.is_none_or(|own| line.has(own)))?;
    Some(match line.package {
        NOT_FOR_LINUX => Offer::NotForLinux,
        _ if !kind.is_run() || withheld(kind).contains(&line.stem) => Offer::Withheld,
        package if package.starts_with("salt==") => Offer::Packages([&[package], libraries(name)].concat()),
        extension => Offer::Packages([&[SALT, extension], libraries(name)].concat()),
    })
}

/// What a module of Salt's needs besides.
pub fn libraries(name: &str) -> &'static [&'static str] {
    LIBRARIES.iter().find(|(start, _)| name.starts_with(start)).map_or(&[], |(_, libraries)| libraries)
}

/// The package that has a helper module, such as `salt.utils.dns`.
pub fn package_with_import(module: &str) -> Option<&'static str> {
    let (parent, name) = module.rsplit_once('.')?;
    lines(IMPORTS, parent).iter().find(|line| line.has(name)).map(|line| line.package)
}

/// Whether some module of this kind has a function of this name.
pub fn has_function_named(kind: Kind, function: &str) -> bool {
    let of_kind = LINES.iter().filter(|((directory, _), _)| *directory == kind.directory());
    of_kind.flat_map(|(_, lines)| lines).any(|line| line.has(function))
}

/// The module that Salt keeps in a file: `cmd`, for `cmdmod`.
pub fn module_in_file(kind: Kind, stem: &str) -> &str {
    let is_it = |((directory, _), lines): &(&(&str, &str), &Vec<Line>)| {
        *directory == kind.directory() && lines.iter().any(|line| line.stem == stem)
    };
    // The shortest of its names is the one in use.
    LINES.iter().filter(is_it).map(|((_, module), _)| *module).min_by_key(|name| (name.len(), *name)).unwrap_or(stem)
}

/// The command that installs some packages.
pub fn command(packages: &[&str]) -> String {
    format!("salt-pip install {}", packages.join(" "))
}

/// Has an error about a missing name say how to get it, if a package has it.
pub fn advise(problem: Diagnostic, kind: Kind, name: &str) -> Diagnostic {
    match offer(kind, name) {
        Some(Offer::Packages(packages)) => problem.hint(format!("to have it, run `{}`", command(&packages))),
        _ => problem,
    }
}

/// An error that says what to install, if a package has the name.
pub fn lack(kind: Kind, name: &str, message: &str) -> Option<Diagnostic> {
    Some(advise(Diagnostic::error(message), kind, name)).filter(|problem| problem.advice().is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_leads_to_its_packages() {
        let packages = |packages: &[&'static str]| Some(Offer::Packages(packages.to_vec()));
        assert_eq!(offer(Kind::States, "pecl.installed"), packages(&[SALT]));
        assert_eq!(offer(Kind::Pillar, "vault"), packages(&[SALT, "saltext-vault"]));
        assert_eq!(offer(Kind::States, "keystone_user.present"), packages(&[SALT, "shade"]));
        assert_eq!(offer(Kind::States, "win_dacl.present"), Some(Offer::NotForLinux));
        assert_eq!(offer(Kind::Renderers, "pydsl"), Some(Offer::Withheld));
        assert_eq!(offer(Kind::States, "pecl.instaled"), None);
    }

    #[test]
    fn a_file_leads_to_its_module() {
        let modules =
            ["cmdmod", "aptpkg", "linux_shadow", "file", "own"].map(|stem| module_in_file(Kind::Modules, stem));
        assert_eq!(modules, ["cmd", "pkg", "shadow", "file", "own"]);
    }
}
