//! Hashes of files, and the ways that `source_hash` gives one.

use std::io::{self, Read};
use std::path::Path;

use natron_api::FromValue;
use natron_data::{Result, Value, error};
use natron_host::{Host, failure};
use sha2::Digest;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Algorithm {
    pub name: &'static str,
    /// Of a digest, in hexadecimal digits.
    length: usize,
    digest: fn(&mut dyn Read) -> io::Result<String>,
}

const ALGORITHMS: [Algorithm; 6] = [
    Algorithm::SHA256,
    Algorithm { name: "md5", length: 32, digest: digest::<md5::Md5> },
    Algorithm { name: "sha1", length: 40, digest: digest::<sha1::Sha1> },
    Algorithm { name: "sha224", length: 56, digest: digest::<sha2::Sha224> },
    Algorithm { name: "sha384", length: 96, digest: digest::<sha2::Sha384> },
    Algorithm { name: "sha512", length: 128, digest: digest::<sha2::Sha512> },
];

fn digest<D: Digest>(reader: &mut dyn Read) -> io::Result<String> {
    let (mut state, mut buffer) = (D::new(), vec![0; 64 << 10]);
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(state.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            length => state.update(&buffer[..length]),
        }
    }
}

impl Algorithm {
    pub const SHA256: Self = Self { name: "sha256", length: 64, digest: digest::<sha2::Sha256> };

    pub fn of_file(self, host: &Host, path: &Path) -> Result<String> {
        (self.digest)(&mut host.open(path)?).map_err(|error| failure("read", path, &error))
    }

    pub fn of_bytes(self, mut bytes: &[u8]) -> String {
        (self.digest)(&mut bytes).unwrap_or_default()
    }
}

impl FromValue for Algorithm {
    const KIND: &'static str = "hash type";

    fn from_value(value: &Value) -> Result<Self> {
        let name = String::from_value(value)?;
        let known = ALGORITHMS.into_iter().find(|algorithm| algorithm.name.eq_ignore_ascii_case(name.trim()));
        known.ok_or_else(|| error!("Invalid hash type; the types are {}", ALGORITHMS.map(|it| it.name).join(", ")))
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
        match name.map(|name| Algorithm::from_value(&name.into())).transpose()? {
            Some(named) if named.length != checksum.digest.len() => {
                Err(error!("the source hash has the length of {}, not of {}", checksum.algorithm.name, named.name))
            }
            _ => Ok(checksum),
        }
    }

    fn bare(digest: &str) -> Option<Self> {
        let algorithm = ALGORITHMS.into_iter().find(|algorithm| algorithm.length == digest.len())?;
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
        self.algorithm.of_file(host, path).is_ok_and(|digest| digest == self.digest)
    }
}
