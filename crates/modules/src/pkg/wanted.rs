//! A package that a state asks for, and whether a version will do.

use std::cmp::Ordering;
use std::path::PathBuf;

use natron_data::{Result, bail, glob};
use natron_host::providers::packages::Packages;

/// A package, and the versions of it that will do.
#[derive(Clone)]
pub(super) struct Wanted {
    pub name: String,
    pub version: Option<String>,
    /// A package file that it comes from.
    pub file: Option<PathBuf>,
    pub ignore_epoch: Option<bool>,
}

/// An operator, and the version after it.
fn condition(text: &str) -> (&str, &str) {
    let version = text.trim().trim_start_matches(['<', '>', '=', '!']);
    (text.trim().strip_suffix(version).unwrap_or_default(), version.trim())
}

impl Wanted {
    pub fn new(packages: &Packages<'_>, name: &str, version: Option<String>) -> Result<Self> {
        packages.check_name(name)?;
        let version = version.filter(|version| !version.trim().is_empty());
        for (operator, version) in version.iter().flat_map(|all| all.split(',')).map(condition) {
            packages.check_name(version.trim_start_matches('~'))?;
            if !["", "=", "==", "!=", "<>", "<", "<<", "<=", ">", ">>", ">="].contains(&operator) {
                bail!("`{operator}` does not compare versions, for the package {name}");
            }
        }
        Ok(Self { name: name.to_owned(), version, file: None, ignore_epoch: None })
    }

    /// Whether a version will do. With `or_newer`, so does one past an exact version.
    pub fn accepts(&self, packages: &Packages<'_>, found: &str, or_newer: bool) -> bool {
        let Some(conditions) = &self.version else { return true };
        conditions.split(',').map(condition).all(|(operator, version)| {
            let is_exact = matches!(operator, "" | "=" | "==");
            let ignore_epoch = self.ignore_epoch.unwrap_or(!operator.contains(['<', '>']) && !version.contains(':'));
            let trim = |version| if ignore_epoch { without_epoch(version) } else { version };
            let order = packages.compare(trim(found), trim(version));
            match operator {
                _ if is_exact && version.contains('*') && glob::matches(trim(version), trim(found)) => true,
                _ if is_exact && or_newer && !conditions.contains(',') => order.is_ge(),
                "<" | "<<" => order.is_lt(),
                "<=" => order.is_le(),
                ">" | ">>" => order.is_gt(),
                ">=" => order.is_ge(),
                _ => (order == Ordering::Equal) == is_exact,
            }
        })
    }

    /// Whether it is this package, by name or as a glob.
    pub fn names(&self, package: &str) -> bool {
        self.name == package || (self.is_glob() && glob::matches(&self.name, package))
    }

    pub fn is_glob(&self) -> bool {
        self.name.contains('*')
    }

    pub fn is_exact(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version != "latest" && !version.contains(['<', '>', '!', '*', ',']))
    }
}

pub(super) fn without_epoch(version: &str) -> &str {
    version.split_once(':').map_or(version, |(_, rest)| rest)
}

impl std::fmt::Display for Wanted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let version = self.version.as_deref().unwrap_or_default();
        let joint = if version.is_empty() || version.starts_with(['<', '>', '=', '!']) { "" } else { "=" };
        write!(f, "{}{joint}{version}", self.name)
    }
}
