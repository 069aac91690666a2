//! Which modules a site has, as far as can be told without running them.

use std::fs;
use std::path::{Path, PathBuf};

use natron_data::{Dict, Value};
use natron_host::Host;

/// What a module is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Modules,
    States,
    Grains,
    Pillar,
    Renderers,
    Utils,
    Runners,
    Tops,
    Sdb,
    Beacons,
    Returners,
    Engines,
    Wheel,
}

/// Each kind, its directory, the option that lists more directories, and what one is called.
const KINDS: [(Kind, &str, &str, &str); 13] = [
    (Kind::Modules, "modules", "module_dirs", "function"),
    (Kind::States, "states", "states_dirs", "state"),
    (Kind::Grains, "grains", "grains_dirs", "grains"),
    (Kind::Pillar, "pillar", "pillar_dirs", "ext_pillar"),
    (Kind::Renderers, "renderers", "render_dirs", "renderer"),
    (Kind::Utils, "utils", "utils_dirs", "utility"),
    (Kind::Runners, "runners", "runner_dirs", "runner"),
    (Kind::Tops, "tops", "top_dirs", "master_tops"),
    (Kind::Sdb, "sdb", "sdb_dirs", "sdb"),
    (Kind::Beacons, "beacons", "beacons_dirs", "beacon"),
    (Kind::Returners, "returners", "returner_dirs", "returner"),
    (Kind::Engines, "engines", "engines_dirs", "engine"),
    (Kind::Wheel, "wheel", "wheel_dirs", "wheel"),
];

impl Kind {
    pub(crate) const COUNT: usize = KINDS.len();

    pub fn all() -> impl Iterator<Item = Self> {
        KINDS.iter().map(|(kind, ..)| *kind)
    }

    /// Its directory's name, which in a state tree has an underscore before it.
    pub fn directory(self) -> &'static str {
        KINDS[self as usize].1
    }

    fn option(self) -> &'static str {
        KINDS[self as usize].2
    }

    /// What a user calls one.
    pub fn noun(self) -> &'static str {
        KINDS[self as usize].3
    }

    /// Whether it is named as `module.function`, and not by its module alone.
    pub fn has_functions(self) -> bool {
        matches!(self, Self::Modules | Self::States | Self::Runners | Self::Wheel)
    }

    /// Whether Natron runs Python of this kind.
    pub fn is_run(self) -> bool {
        self != Self::Wheel
    }

    pub fn of_directory(name: &str) -> Option<Self> {
        Self::all().find(|kind| kind.directory() == name)
    }

    /// Whether one of the site's files may load as this module. It does not start Python.
    pub fn is_claimed(self, opts: &Dict, module: &str) -> bool {
        scan(&self.directories(opts)).iter().any(|file| file.claims(module))
    }

    /// Where its modules are looked for, in Salt's order.
    pub fn directories(self, opts: &Dict) -> Vec<PathBuf> {
        let listed = |option: &str| {
            let value = opts.get(option).filter(Value::is_truthy);
            let values = value.map(|value| value.to_vec().unwrap_or_else(|| vec![value])).unwrap_or_default();
            values.into_iter().map(|directory| PathBuf::from(&*directory.to_str()))
        };
        let name = self.directory();
        let inside =
            |root: PathBuf| [root.join(name), root.join(format!("_{name}"))].into_iter().find(|it| it.is_dir());
        let synced = listed("extension_modules").map(|root| root.join(name));
        listed("module_dirs").rev().filter_map(inside).chain(synced).chain(listed(self.option())).collect()
    }
}

/// A module's file, or a package's `__init__.py`.
#[derive(Debug)]
pub struct File {
    pub stem: String,
    pub path: PathBuf,
    /// The names that it may load under: its stem, and those that its text gives.
    pub claims: Vec<String>,
    /// Its text names a decorator that adds a Jinja filter or test.
    pub adds_to_jinja: bool,
}

impl File {
    pub fn read(stem: &str, path: PathBuf) -> Self {
        let bytes = fs::read(&path).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let mut claims = vec![stem.to_owned()];
        claims.extend(virtual_names(&text).into_iter().map(str::to_owned));
        let adds_to_jinja =
            text.contains("decorators.jinja") || text.contains("jinja_filter") || text.contains("jinja_test");
        Self { stem: stem.to_owned(), path, claims, adds_to_jinja }
    }

    pub fn claims(&self, module: &str) -> bool {
        self.claims.iter().any(|name| name == module)
    }

    /// The public functions that its text defines.
    pub fn functions(&self) -> Vec<String> {
        defined_functions(&String::from_utf8_lossy(&fs::read(&self.path).unwrap_or_default()))
    }

    /// Whether it may load with this `module.function`, or as this `module`.
    pub fn provides(&self, name: &str) -> bool {
        match name.split_once('.') {
            Some((module, function)) => self.claims(module) && self.functions().iter().any(|own| own == function),
            None => self.claims(name),
        }
    }
}

/// The modules in some directories. Of two with the same file name, only the first counts.
pub fn scan(directories: &[PathBuf]) -> Vec<File> {
    let mut files = Vec::<File>::new();
    for directory in directories {
        for name in names_in(directory) {
            let (stem, path) = match name.strip_suffix(".py") {
                Some(stem) => (stem, directory.join(&name)),
                None => (&*name, directory.join(&name).join("__init__.py")),
            };
            if !stem.starts_with(['_', '.']) && files.iter().all(|file| file.stem != stem) && path.is_file() {
                files.push(File::read(stem, path));
            }
        }
    }
    files
}

pub(crate) fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// The quoted words that `__virtualname__` and `__virtual_aliases__` are set to, or that `__virtual__` returns.
fn virtual_names(text: &str) -> Vec<&str> {
    let (mut names, mut is_in_virtual) = (Vec::new(), false);
    for line in text.lines() {
        if line.starts_with(|first: char| !first.is_whitespace() && first != '#') {
            is_in_virtual = line.starts_with("def __virtual__");
        }
        let assigned =
            ["__virtualname__", "__virtual_aliases__"].iter().find_map(|name| line.trim().strip_prefix(name));
        let returned = line.split_once("return ").map(|(_, value)| value).filter(|_| is_in_virtual);
        let Some(value) = assigned.or(returned) else { continue };
        let is_name = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_');
        // What follows `if` is a condition, whose words are no names.
        let value = value.split(" if ").next().unwrap_or(value);
        names.extend(value.split(['"', '\'']).skip(1).step_by(2).filter(is_name));
    }
    names
}

/// What `def` and Salt's helpers for aliases define, under the names that `__func_alias__` gives them.
fn defined_functions(text: &str) -> Vec<String> {
    let aliases = text.split_once("\n__func_alias__").and_then(|(_, rest)| rest.split('}').next());
    let aliases: Vec<_> = aliases.unwrap_or_default().split(['"', '\'']).skip(1).step_by(2).collect();
    let defined = |line: &str| {
        let name = match line.strip_prefix("def ") {
            Some(rest) => rest.split('(').next()?,
            None => {
                let (name, value) = line.split_once(" = ")?;
                Some(name.trim())
                    .filter(|_| value.contains("alias_function") || value.contains("namespaced_function"))?
            }
        };
        let alias = aliases.chunks_exact(2).find(|pair| pair[0] == name);
        name.starts_with(char::is_alphabetic).then(|| alias.map_or(name, |pair| pair[1]).to_owned())
    };
    text.lines().filter_map(defined).collect()
}

/// Whether a package is where an interpreter usually looks. It saves starting one to learn of a misspelling.
pub(crate) fn has_package(interpreter: &Path, host: &Host, package: &str) -> bool {
    let prefix = interpreter.ancestors().nth(2).map(Path::to_owned);
    let prefixes = [prefix, Some("/usr/local".into()), host.home().map(|home| home.join(".local"))];
    let versions = prefixes.into_iter().flatten().map(|prefix| prefix.join("lib")).flat_map(|library| {
        names_in(&library).into_iter().filter(|name| name.starts_with("python3")).map(move |name| library.join(name))
    });
    let installed = versions.flat_map(|version| [version.join("site-packages"), version.join("dist-packages")]);
    let path = host.env("PYTHONPATH").unwrap_or_default();
    installed.chain(std::env::split_paths(&path)).any(|directory| directory.join(package).is_dir())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_have_their_public_names() {
        let text = "import os\n__func_alias__ = {\n    'list_': 'list',\n}\ndef list_(a):\n    def inner(): pass\n\
            def _own(): pass\nrm = salt.utils.functools.alias_function(remove, 'rm')\nlimit = 3\n";
        assert_eq!(defined_functions(text), ["list", "rm"]);
    }

    #[test]
    fn only_what_names_the_module_is_a_claim() {
        let text = "__virtualname__ = 'pkg'\n__virtual_aliases__ = (\"a\", 'b')\n\ndef __virtual__():\n    \
            if not which('git'):\n        return False, 'no git here'\n    return 'c' if __opts__['test'] else False\n\
            def other():\n    return 'cmd'\n";
        assert_eq!(virtual_names(text), ["pkg", "a", "b", "c"]);
    }
}
