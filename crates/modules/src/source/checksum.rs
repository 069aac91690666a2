//! Hashes of files, and the ways that `source_hash` gives one.

use std::path::Path;

use natron_api::FromValue;
use natron_data::digest::Algorithm;
use natron_data::{Result, Value, error};
use natron_host::{Host, failure};

pub(crate) fn hash_file(host: &Host, algorithm: Algorithm, path: &Path) -> Result<String> {
    algorithm.hex_of(&mut host.open(path)?).map_err(|error| failure("read", path, &error))
}

/// An argument that names a hash, such as `sha256`.
#[derive(Clone, Copy)]
pub(crate) struct HashType(pub Algorithm);

impl FromValue for HashType {
    const KIND: &'static str = "hash type";

    fn from_value(value: &Value) -> Result<Self> {
        String::from_value(value)?.parse().map(Self)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Checksum {
    pub algorithm: Algorithm,
    /// In lower case.
    pub digest: String,
}

impl Checksum {
    /// Reads `TYPE=DIGEST`, or a digest whose length tells its type.
    pub fn parse(text: &str) -> Result<Self> {
        let (name, digest) = text.split_once('=').map_or((None, text), |(name, digest)| (Some(name), digest));
        let checksum = Self::bare(digest.trim()).ok_or_else(|| {
            error!("the source hash's format is invalid")
                .hint("give a digest, TYPE=DIGEST, or the path or URL of a list")
        })?;
        match name.map(|name| name.trim().parse::<Algorithm>()).transpose()? {
            Some(named) if named != checksum.algorithm => {
                Err(error!("the source hash has the length of {}, not of {}", checksum.algorithm.name(), named.name()))
            }
            _ => Ok(checksum),
        }
    }

    fn bare(digest: &str) -> Option<Self> {
        let algorithm = Algorithm::ALL[[32, 40, 56, 64, 96, 128].iter().position(|length| *length == digest.len())?];
        digest.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| Self { algorithm, digest: digest.to_lowercase() })
    }

    /// The checksum that a list gives for the earliest of `names` that it has, or else its first one.
    pub fn find(list: &str, names: &[&str]) -> Option<Self> {
        let entry = |line| Some((line, str::split(line, |c: char| !c.is_ascii_alphanumeric()).find_map(Self::bare)?));
        let entries: Vec<(&str, Self)> = list.lines().map(str::trim).filter_map(entry).collect();
        let is_for = |line: &str, name: &str| {
            line.strip_suffix(name).is_some_and(|rest| rest.ends_with([' ', '\t', '/', '\\', '*']))
                || line.strip_prefix(name).is_some_and(|rest| rest.starts_with([' ', '\t']))
                || line.contains(&format!("({name})"))
        };
        let mut names = names.iter().filter(|name| !name.is_empty());
        let named = names.find_map(|name| entries.iter().find(|(line, _)| is_for(line, name)));
        named.or(entries.first()).map(|(_, checksum)| checksum.clone())
    }

    pub fn matches(&self, host: &Host, path: &Path) -> bool {
        hash_file(host, self.algorithm, path).is_ok_and(|digest| digest == self.digest)
    }
}
