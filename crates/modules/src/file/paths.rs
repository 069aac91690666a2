//! Paths, as states and functions give them.

use std::path::{Path, PathBuf};

use natron_api::FromValue;
pub(crate) use natron_data::posix::normalize;
use natron_data::regex::{Flags, Pattern};
use natron_data::{Diagnostic, Kind, Result, Value, bad_argument, bail, error, glob};
use natron_host::{Attributes, Host};

/// Replaces `~` or `~user` at the start with a home directory.
pub fn expand(host: &Host, name: &str) -> PathBuf {
    let Some(rest) = name.strip_prefix('~') else { return name.into() };
    let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let home = if user.is_empty() { host.home() } else { host.user(user).map(|user| PathBuf::from(&user.home)) };
    home.map_or_else(|| name.into(), |home| format!("{}{rest}", text(&home).trim_end_matches('/')).into())
}

/// As [`expand`], and refuses a relative path.
pub(crate) fn absolute(host: &Host, name: &str) -> Result<PathBuf> {
    let path = expand(host, name);
    match path.has_root() {
        true => Ok(path),
        // The user may be made by an earlier command.
        false if name.starts_with('~') => Err(missing(format!("the home directory in {name} is not known"))),
        false => bail!("Specified file {name} is not an absolute path"),
    }
}

/// Refuses a `name` that [`absolute`] would refuse on any machine.
pub(crate) fn vet_name(name: &str) -> Result<()> {
    match name.starts_with(['/', '~']) {
        true => Ok(()),
        false => {
            Err(bad_argument!("name", "is not an absolute path").hint("without a `name`, the state's ID is its path"))
        }
    }
}

pub(crate) fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

pub(crate) fn missing(message: String) -> Diagnostic {
    error!("{message}").with_kind(Kind::Missing)
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Makes the directories above a path if `makedirs` allows, and otherwise requires them.
pub(crate) fn provide_parent(host: &Host, path: &Path, makedirs: bool, attributes: Attributes) -> Result<()> {
    match parent(path) {
        directory if makedirs => host.make_dirs(directory, attributes),
        directory if host.is_dir(directory) => Ok(()),
        // The preview makes it when something is written there.
        directory if host.assume(&format!("the directory {}", directory.display())) => Ok(()),
        directory => Err(missing(format!("Parent directory not present: {}", directory.display()))
            .hint("add `makedirs: True` to make it")),
    }
}

/// The paths that match a shell pattern, sorted. A wildcard does not match a leading dot.
pub fn matching(host: &Host, pattern: &str) -> Vec<PathBuf> {
    let pattern = text(&expand(host, pattern));
    let mut found = vec![PathBuf::from(if pattern.starts_with('/') { "/" } else { "" })];
    for part in pattern.trim_start_matches('/').split('/') {
        let children = |directory: &PathBuf| -> Vec<PathBuf> {
            if !glob::is_pattern(part) {
                return vec![directory.join(part)];
            }
            let is_match = |name: &str| glob::matches(part, name) && (part.starts_with('.') || !name.starts_with('.'));
            let names = host.read_dir(Path::new(".").join(directory)).unwrap_or_default();
            names.iter().filter(|name| is_match(&name.to_string_lossy())).map(|name| directory.join(name)).collect()
        };
        found = found.iter().flat_map(children).collect();
    }
    found.retain(|path| matches!(host.lstat(path), Ok(Some(_))));
    found
}

/// Shell patterns, or with `E@` before them, regular expressions.
#[derive(Clone, Default)]
pub(crate) struct Patterns(Vec<String>);

impl FromValue for Patterns {
    const KIND: &'static str = "one or a list";

    fn from_value(value: &Value) -> Result<Self> {
        Vec::from_value(if value.is_truthy() { value } else { &Value::None }).map(Self)
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }
}

impl Patterns {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, path: &str) -> Result<bool> {
        for pattern in &self.0 {
            let is_match = match pattern.strip_prefix("E@") {
                Some(regex) => Pattern::new(regex, Flags::NONE)?.is_found(path)?,
                None => glob::matches(pattern, path),
            };
            if is_match {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
