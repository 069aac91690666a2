//! Where each name that a site uses would come from.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_python::catalog::{self, Offer};
use natron_python::{File, Installed, Kind, Site as _};
use natron_session::Session;

use super::Question;
use crate::mentions::{self, Import};

/// The libraries that Salt's packages bring and a machine's Python may lack, by the name that is imported.
const BUNDLED: &[(&str, &str)] = &[
    ("Cryptodome", "pycryptodomex"),
    ("OpenSSL", "pyOpenSSL"),
    ("certifi", "certifi"),
    ("croniter", "croniter"),
    ("cryptography", "cryptography"),
    ("dateutil", "python-dateutil"),
    ("distro", "distro"),
    ("gnupg", "python-gnupg"),
    ("jinja2", "Jinja2"),
    ("jmespath", "jmespath"),
    ("looseversion", "looseversion"),
    ("markupsafe", "MarkupSafe"),
    ("msgpack", "msgpack"),
    ("packaging", "packaging"),
    ("psutil", "psutil"),
    ("requests", "requests"),
    ("urllib3", "urllib3"),
    ("yaml", "PyYAML"),
    ("zmq", "pyzmq"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Status {
    BuiltIn,
    Own,
    /// With the package, and the libraries that it needs besides.
    Installed {
        package: String,
        libraries: Vec<&'static str>,
    },
    /// With no packages, nothing can be installed to mend it.
    Missing {
        packages: Vec<&'static str>,
        reason: String,
    },
    /// No Salt and no known extension has it either.
    Unknown,
    /// A library that is not here, and that stock Salt does not bring either.
    NotChecked,
    NotForLinux,
}

impl Status {
    pub fn lacking() -> Self {
        Self::Missing { packages: Vec::new(), reason: "Natron does not have it, and cannot run one in Python".into() }
    }

    fn from(packages: Vec<&'static str>) -> Self {
        Self::Missing { packages, reason: "it is not built in".into() }
    }

    fn installed(package: &str) -> Self {
        Self::Installed { package: package.to_owned(), libraries: Vec::new() }
    }
}

pub(super) struct Supply<'a> {
    pub session: &'a Session,
    question: &'a Question<'a>,
    pub own: Vec<(Kind, File)>,
    /// Those of the modules that the options lead to.
    loose: HashSet<PathBuf>,
    /// The names of the site's Python files, and of their directories.
    importable: HashSet<String>,
    /// Nothing, if there is no interpreter.
    installed: Option<Rc<Installed>>,
}

/// The module that a file in a tree is. A site may also keep them for `extension_modules`, with no underscore.
fn module_at(local: &Path, path: &str) -> Option<(Kind, File)> {
    let mut parts = path.strip_suffix(".py")?.trim_end_matches("/__init__").rsplit('/');
    let stem = parts.next().filter(|stem| !stem.starts_with('_'))?;
    let is_for_salt = || std::fs::read_to_string(local).is_ok_and(|text| mentions::is_for_salt("", &text));
    let kind = |name: &str| {
        Kind::of_directory(name.trim_start_matches('_')).filter(|_| name.starts_with('_') || is_for_salt())
    };
    Some((parts.take(2).find_map(kind)?, File::read(stem, local.to_owned())))
}

/// An import of one of Salt's functions or states is a use of it.
pub(super) fn function_imported(name: &str) -> Option<(Kind, String)> {
    let ["salt", directory @ ("modules" | "states"), rest @ ..] = &name.split('.').collect::<Vec<_>>()[..] else {
        return None;
    };
    let kind = Kind::of_directory(directory)?;
    let function = |stem, function: &str| format!("{}.{function}", catalog::module_in_file(kind, stem));
    Some((kind, if let [stem, name, ..] = rest { function(stem, name) } else { String::new() }))
}

impl<'a> Supply<'a> {
    pub fn new(session: &'a Session, question: &'a Question<'a>, paths: &BTreeMap<PathBuf, String>) -> Self {
        let python = paths.values().filter_map(|path| path.strip_suffix(".py"));
        Self {
            own: paths.iter().filter_map(|(local, path)| module_at(local, path)).collect(),
            loose: paths.iter().filter(|(_, path)| path.starts_with('_')).map(|(local, _)| local.clone()).collect(),
            importable: python.flat_map(|path| path.split('/')).map(str::to_owned).collect(),
            installed: session.python().installed().ok(),
            session,
            question,
        }
    }

    fn is_built_in(&self, kind: Kind, name: &str) -> bool {
        match kind {
            Kind::Runners => self.question.runners.iter().any(|own| own == name),
            Kind::Wheel => self.question.wheels.iter().any(|own| own == name),
            Kind::Modules
                if name
                    .strip_prefix("file.")
                    .is_some_and(|own| Installed::is_embedded("_natron.file_helpers", own)) =>
            {
                true
            }
            _ => self.session.has_built_in(kind, name),
        }
    }

    /// None, if nothing is known by the name.
    pub fn status(&self, kind: Kind, name: &str) -> Option<Status> {
        let own = || self.own.iter().filter(|(of, _)| *of == kind).map(|(_, file)| file);
        let own_status = || match &self.installed {
            _ if !kind.is_run() => Status::lacking(),
            None => without_python(),
            Some(_) => Status::Own,
        };
        // One in a directory with no underscore may be only a copy, so it counts last.
        let is_synced = |file: &&File| {
            file.path.iter().any(|part| part.to_string_lossy().strip_prefix('_') == Some(kind.directory()))
        };
        if own().filter(|file| is_synced(file) || self.loose.contains(&file.path)).any(|file| file.provides(name)) {
            return Some(own_status());
        }
        if self.is_built_in(kind, name) {
            let needs_python = kind == Kind::Renderers && matches!(name, "py" | "pyobjects" | "mako");
            return Some(if needs_python && self.installed.is_none() { without_python() } else { Status::BuiltIn });
        }
        let offer = catalog::offer(kind, name);
        if offer == Some(Offer::NotForLinux) {
            return Some(Status::NotForLinux);
        }
        if let Some(package) = self.installed.as_ref().and_then(|installed| installed.origin(kind, name)) {
            let package = format!("{} {}", package.name, package.version);
            return Some(Status::Installed { package, libraries: catalog::libraries(name).to_vec() });
        }
        match offer {
            Some(Offer::Packages(packages)) => Some(Status::from(packages)),
            Some(_) => Some(Status::lacking()),
            // Its module may make the function as it loads.
            None => own().any(|file| file.claims(name.split('.').next().unwrap_or(name))).then(own_status),
        }
    }

    /// The name that an import is reported by, and where it would come from.
    pub fn import(&self, import: &Import) -> Option<(String, Status)> {
        let parts: Vec<_> = import.name.split('.').collect();
        if parts[0] != "salt" {
            let status = self.library(parts[0]).filter(|status| !import.is_optional || *status != Status::NotChecked);
            return Some((parts[0].to_owned(), status?));
        }
        let is_known =
            |module: &String| catalog::package_with_import(module).is_some() || Installed::is_embedded(module, "");
        let Some((length, module)) = (2..=parts.len())
            .rev()
            .map(|length| (length, parts[..length].join(".")))
            .find(|(_, module)| is_known(module))
        else {
            return (parts.len() > 1 && !import.is_optional).then(|| (import.name.clone(), Status::Unknown));
        };
        let member = parts.get(length).copied().unwrap_or_default();
        let name = parts[..parts.len().min(length + 1)].join(".");
        let is_own_utility = module == "salt.utils" && self.importable.contains(member);
        let status = match self.installed.as_ref().and_then(|installed| Some((installed, installed.salt()?))) {
            _ if is_own_utility => Status::Own,
            _ if Installed::is_embedded(&module, member) => Status::BuiltIn,
            // No Salt has such a module in that package.
            _ if member.starts_with(char::is_lowercase) && matches!(&*module, "salt.utils" | "salt.ext") => {
                return (!import.is_optional).then_some((name, Status::Unknown));
            }
            Some((installed, salt)) if installed.has_module(&module) => {
                Status::installed(&format!("salt {}", salt.version))
            }
            _ => Status::from(vec![catalog::package_with_import(&module)?]),
        };
        Some((name, status))
    }

    /// None for a module of Python's own.
    pub fn library(&self, name: &str) -> Option<Status> {
        let Some(installed) = &self.installed else { return None };
        match BUNDLED.iter().chain(&[("mako", "mako")]).find(|(module, _)| *module == name) {
            _ if installed.is_standard(name) => None,
            _ if installed.has_module(name) => Some(Status::installed("Python")),
            Some((_, package)) => Some(Status::from(vec![package])),
            None if self.importable.contains(name) => Some(Status::Own),
            None => Some(Status::NotChecked),
        }
    }

    /// What stock Salt's `salt-pip` installed, and Natron's has not.
    pub fn left_behind(&self) -> Vec<String> {
        let is_here = |requirement: &String| {
            let name = requirement.split("==").next().unwrap_or_default();
            self.installed.as_ref().is_some_and(|installed| installed.has_distribution(name))
        };
        natron_python::stock_packages()
            .into_iter()
            .flat_map(|(_, packages)| packages)
            .filter(|own| !is_here(own))
            .collect()
    }
}

fn without_python() -> Status {
    Status::Missing { packages: Vec::new(), reason: "it needs Python 3.9 or later, and none was found".into() }
}
