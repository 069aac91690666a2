//! What is installed beside an interpreter, as far as its text tells.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use natron_data::{Result, bail, error};

use crate::files::{File, names_in, scan};
use crate::runtime::SOURCES;
use crate::{Kind, catalog};

/// Stock Salt's `salt-pip` installs into `extras-VERSION` here.
const STOCK_DIRECTORY: &str = "/opt/saltstack/salt";

/// Something installed that has directories of modules.
pub struct Package {
    /// As pip knows it.
    pub name: String,
    pub version: String,
    pub directory: PathBuf,
}

#[derive(Default)]
pub struct Installed {
    /// Where the interpreter looks for what it imports.
    path: Vec<PathBuf>,
    /// The modules that are part of the interpreter.
    compiled_in: Vec<String>,
    /// The extensions, and then Salt.
    pub packages: Vec<Package>,
    /// Each package's, by kind.
    files: [OnceCell<Vec<Vec<File>>>; Kind::COUNT],
}

impl Installed {
    pub(crate) fn beside(interpreter: &Path, may_use_salt: bool) -> Result<Self> {
        let script = "import sys; print(*sys.builtin_module_names); print(*filter(None, sys.path), sep='\\n')";
        let asked = Command::new(interpreter).args(["-c", script]).stdin(Stdio::null()).output();
        let asked = asked.map_err(|cause| error!("cannot run {}: {cause}", interpreter.display()))?;
        if !asked.status.success() {
            bail!("{} does not start ({})", interpreter.display(), asked.status);
        }
        let printed = String::from_utf8_lossy(&asked.stdout);
        let mut installed = Self::within(printed.lines().skip(1).map(PathBuf::from).collect());
        installed.compiled_in = printed.lines().next().unwrap_or_default().split(' ').map(str::to_owned).collect();
        installed.packages.retain(|package| may_use_salt || package.name != "salt");
        Ok(installed)
    }

    pub fn within(path: Vec<PathBuf>) -> Self {
        let mut packages = Vec::new();
        for directory in &path {
            for (name, version, metadata) in distributions(directory) {
                let points = fs::read_to_string(metadata.join("entry_points.txt")).unwrap_or_default();
                let roots = if name == "salt" { vec!["salt"] } else { loader_modules(&points) };
                let package = |root: &str| {
                    let directory = directory.join(root.replace('.', "/"));
                    Package { name: name.clone(), version: version.clone(), directory }
                };
                packages.extend(roots.into_iter().map(package));
            }
        }
        packages.sort_by_key(|package| package.name == "salt");
        Self { path, packages, ..Self::default() }
    }

    /// Each package, with its modules of one kind.
    pub fn modules(&self, kind: Kind) -> impl Iterator<Item = (&Package, &[File])> {
        let read = || self.packages.iter().map(|package| scan(&[package.directory.join(kind.directory())])).collect();
        self.packages.iter().zip(self.files[kind as usize].get_or_init(read).iter().map(Vec::as_slice))
    }

    /// The package that Natron would take a name from.
    pub fn origin(&self, kind: Kind, name: &str) -> Option<&Package> {
        let has_it = |(package, files): &(&Package, &[File])| {
            let is_withheld = |file: &File| package.name == "salt" && catalog::withheld(kind).contains(&&*file.stem);
            files.iter().any(|file| !is_withheld(file) && file.provides(name))
        };
        self.modules(kind).find(has_it).filter(|_| kind.is_run()).map(|(package, _)| package)
    }

    pub fn salt(&self) -> Option<&Package> {
        self.packages.iter().find(|package| package.name == "salt")
    }

    pub fn has_distribution(&self, name: &str) -> bool {
        self.path.iter().flat_map(|directory| distributions(directory)).any(|(own, ..)| own.eq_ignore_ascii_case(name))
    }

    /// Whether a module comes with the interpreter.
    pub fn is_standard(&self, module: &str) -> bool {
        let is_its_own = |directory: &&PathBuf| !directory.to_string_lossy().contains("-packages");
        self.compiled_in.iter().any(|own| own == module)
            || self.path.iter().filter(is_its_own).any(|own| holds(own, module))
    }

    /// Whether a module such as `os` or `salt.utils.dns` can be imported.
    pub fn has_module(&self, module: &str) -> bool {
        self.path.iter().any(|directory| holds(directory, module))
    }

    /// Whether Natron's own `salt` package has a module, and a name in it. An empty name means the module itself.
    pub fn is_embedded(module: &str, name: &str) -> bool {
        let stem = module.replace('.', "/");
        let is_it = |path: &str| path.strip_prefix(&stem).is_some_and(|rest| matches!(rest, ".py" | "/__init__.py"));
        let defines = |line: &str| {
            let head = line.split(['(', '=', ':']).next().unwrap_or_default();
            !line.starts_with([' ', '#', '"']) && head.split([' ', ',']).any(|word| word == name)
        };
        SOURCES.iter().any(|(path, text)| is_it(path) && (name.is_empty() || text.lines().any(defines)))
    }
}

fn holds(directory: &Path, module: &str) -> bool {
    let (parent, name) = module.rsplit_once('.').unwrap_or(("", module));
    let is_it = |entry: &String| {
        entry
            .strip_prefix(name)
            .is_some_and(|end| matches!(end, "" | ".py") || (end.starts_with('.') && end.ends_with(".so")))
    };
    names_in(&directory.join(parent.replace('.', "/"))).iter().any(is_it)
}

/// The name, the version and the metadata directory of each distribution in a directory.
fn distributions(directory: &Path) -> Vec<(String, String, PathBuf)> {
    let read = |entry: &String| {
        let stem = entry.strip_suffix(".dist-info").or_else(|| entry.strip_suffix(".egg-info"))?;
        let (name, version) = stem.split_once('-')?;
        Some((name.replace(['_', '.'], "-"), version.split('-').next()?.to_owned(), directory.join(entry)))
    };
    names_in(directory).iter().filter_map(read).collect()
}

/// The modules that a distribution registers under `salt.loader`.
fn loader_modules(entry_points: &str) -> Vec<&str> {
    let section = entry_points.lines().skip_while(|line| line.trim() != "[salt.loader]").skip(1);
    let values =
        section.take_while(|line| !line.starts_with('[')).filter_map(|line| Some(line.split_once('=')?.1.trim()));
    // In the older form, a function in a module of the package gives the directories.
    let mut roots: Vec<_> = values
        .map(|value| {
            value.split_once(':').map_or(value, |(module, _)| module.strip_suffix(".loader").unwrap_or(module))
        })
        .collect();
    roots.dedup();
    roots
}

/// What stock Salt's `salt-pip` installed: each directory, with its requirements.
pub fn stock_packages() -> Vec<(PathBuf, Vec<String>)> {
    let extras = names_in(Path::new(STOCK_DIRECTORY)).into_iter().filter(|name| name.starts_with("extras-"));
    let listed = |directory: PathBuf| {
        let packages = distributions(&directory).into_iter().map(|(name, version, _)| format!("{name}=={version}"));
        (directory, packages.collect::<Vec<_>>())
    };
    extras
        .map(|name| listed(Path::new(STOCK_DIRECTORY).join(name)))
        .filter(|(_, packages)| !packages.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_extension_is_found_by_its_entry_point() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("saltext_shop-1.2.dist-info/entry_points.txt", "[other]\na = b\n[salt.loader]\nshop = saltext.shop\n"),
            ("saltext/shop/states/shop_mod.py", "__virtualname__ = 'shop'\ndef open(name): pass\n"),
        ] {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        }
        let installed = Installed::within(vec![root.path().into()]);
        let origin = |kind, name| installed.origin(kind, name).map(|package| (&*package.name, &*package.version));
        assert_eq!(origin(Kind::States, "shop.open"), Some(("saltext-shop", "1.2")));
        assert_eq!((origin(Kind::States, "shop.closed"), origin(Kind::Modules, "shop.open")), (None, None));
        assert!(installed.has_module("saltext.shop") && !installed.has_module("shop"));
    }
}
