//! What a line such as `requests[socks]>=2,<3` asks for.

use std::collections::BTreeMap;

use natron_data::{Result, bail, error};
use pep440_rs::{Version, VersionSpecifiers};

/// Versions, by normalized name.
pub(super) type Packages = BTreeMap<String, String>;

pub(super) struct Requirement {
    pub line: String,
    /// A path or an address may not tell.
    pub name: Option<String>,
    versions: VersionSpecifiers,
}

/// The spelling under which Python compares names.
pub(super) fn normalize(name: &str) -> String {
    name.to_lowercase().split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

impl Requirement {
    pub fn parse(line: &str) -> Result<Self> {
        let line = line.trim();
        if line.is_empty() || line.starts_with('-') {
            bail!("a package cannot be empty or start with `-`; options go in `extra_args`");
        }
        let (name, rest) =
            line.split_at(line.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(line.len()));
        let rest = rest.trim_start();
        let rest = rest
            .strip_prefix('[')
            .and_then(|extras| extras.split_once(']'))
            .map_or(rest, |(_, rest)| rest.trim_start());
        let wheel = line
            .strip_suffix(".whl")
            .and_then(|path| path.rsplit('/').next())
            .map(|file| file.split('-').collect::<Vec<_>>());
        let (name, versions) = match (wheel.as_deref(), line.split_once("egg=")) {
            _ if rest.starts_with('@') => (Some(name), String::new()),
            (Some([name, version, ..]), _) => (Some(*name), format!("=={version}")),
            (_, Some((_, egg))) => (egg.split(['&', '[']).next(), String::new()),
            _ if line.contains('/') || line.starts_with('.') || line.ends_with(".tar.gz") || line.ends_with(".zip") => {
                (None, String::new())
            }
            _ => (Some(name), rest.split(';').next().unwrap_or_default().trim_matches(['(', ')', ' ']).to_owned()),
        };
        let invalid =
            |_| error!("Invalid version specification in package {line}").hint("an exact version is written name==1.0");
        Ok(Self { line: line.to_owned(), name: name.map(normalize), versions: versions.parse().map_err(invalid)? })
    }

    pub fn is_met(&self, installed: &Packages) -> bool {
        let version = self.name.as_ref().and_then(|name| installed.get(name));
        version.is_some_and(|it| {
            self.versions.is_empty() || it.parse::<Version>().is_ok_and(|it| self.versions.contains(&it))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Packages, Requirement};

    #[test]
    fn a_requirement_is_met_by_name_and_version() {
        let installed = Packages::from([("my-tool".into(), "1.10".into())]);
        let is_met = |line| Requirement::parse(line).unwrap().is_met(&installed);
        let met = [
            "My_Tool",
            "my.tool[x] >= 1.9, < 2",
            "my-tool~=1.2; os_name == 'posix'",
            "git+https://x/y#egg=my_tool",
            "/w/my_tool-1.10-py3-none-any.whl",
        ];
        assert!(met.into_iter().all(is_met));
        assert!(!["my-tool==1.1", "other", "/srv/my-tool", "/w/my_tool-2-py3-none-any.whl"].into_iter().any(is_met));
        assert!(["my-tool=1.0", "--index-url=x"].into_iter().all(|line| Requirement::parse(line).is_err()));
    }
}
