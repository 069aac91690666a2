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
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::Modules,
        Self::States,
        Self::Grains,
        Self::Pillar,
        Self::Renderers,
        Self::Utils,
        Self::Runners,
        Self::Tops,
    ];

    /// Its directory's name, which in a state tree has an underscore before it.
    pub fn directory(self) -> &'static str {
        ["modules", "states", "grains", "pillar", "renderers", "utils", "runners", "tops"][self as usize]
    }

    /// The option that lists more directories of them.
    fn option(self) -> &'static str {
        [
            "module_dirs",
            "states_dirs",
            "grains_dirs",
            "pillar_dirs",
            "render_dirs",
            "utils_dirs",
            "runner_dirs",
            "top_dirs",
        ][self as usize]
    }

    pub(crate) fn of_directory(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.directory() == name)
    }

    /// Whether one of the site's files may load as this module. It does not start Python.
    pub fn is_claimed(self, opts: &Dict, module: &str) -> bool {
        scan(&self.directories(opts)).iter().any(|file| file.claims(module))
    }

    /// Where its modules are looked for, in Salt's order.
    pub(crate) fn directories(self, opts: &Dict) -> Vec<PathBuf> {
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
pub(crate) struct File {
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
}

/// The modules in some directories. Of two with the same file name, only the first counts.
pub(crate) fn scan(directories: &[PathBuf]) -> Vec<File> {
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

fn names_in(directory: &Path) -> Vec<String> {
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
    fn only_what_names_the_module_is_a_claim() {
        let text = "__virtualname__ = 'pkg'\n__virtual_aliases__ = (\"a\", 'b')\n\ndef __virtual__():\n    \
            if not which('git'):\n        return False, 'no git here'\n    return 'c' if __opts__['test'] else False\n\
            def other():\n    return 'cmd'\n";
        assert_eq!(virtual_names(text), ["pkg", "a", "b", "c"]);
    }
}
