//! A `known_hosts` file. It is read here and not by `ssh-keygen`, so that a preview sees its own edits.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_api::Params;
use natron_data::digest::{self, Algorithm};
use natron_data::{Dict, Kind, Result, Value, dict, error, glob};
use natron_host::{Command, Host, User};

use super::{fingerprint, fingerprint_hash, key_bytes, key_type};
use crate::Ctx;
use crate::indexed::{Index, Indexed};
use crate::machine::check_word;
use crate::textfile::terminated;

const SCAN_ATTEMPTS: usize = 5;

#[derive(Clone)]
pub(super) struct Entry {
    /// Patterns with commas between them, or one hashed name.
    pub hosts: String,
    pub enc: String,
    pub key: String,
}

impl Entry {
    /// Lines that name an authority or revoke a key are not entries.
    fn from_line(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace().map(str::to_owned);
        let entry = Self { hosts: words.next()?, enc: words.next()?, key: words.next()? };
        (!entry.hosts.starts_with(['#', '@']) && key_bytes(&entry.key).is_some()).then_some(entry)
    }

    /// Its patterns, changed to fit every host but this one. `None` if they fit no other.
    fn hosts_without(&self, name: &str) -> Option<String> {
        let others: Vec<&str> = self.hosts.split(',').filter(|pattern| !pattern.eq_ignore_ascii_case(name)).collect();
        if others.iter().all(|pattern| pattern.starts_with(['|', '!'])) {
            return None;
        }
        let rest = Self { hosts: others.join(","), ..self.clone() };
        Some(if rest.is_for(name) { format!("!{name},{}", rest.hosts) } else { rest.hosts })
    }

    fn is_for(&self, name: &str) -> bool {
        if let Some((salt, _)) = self.hosts.strip_prefix("|1|").and_then(|hashed| hashed.split_once('|')) {
            return key_bytes(salt).is_some_and(|salt| hashed(name, &salt) == self.hosts);
        }
        let fits = |pattern: &str| glob::matches(&pattern.to_lowercase().replace('[', "[[]"), name);
        self.hosts.split(',').any(fits)
            && !self.hosts.split(',').any(|pattern| pattern.strip_prefix('!').is_some_and(fits))
    }
}

fn hashed(name: &str, salt: &[u8]) -> String {
    format!("|1|{}|{}", digest::base64(salt), digest::base64(&Algorithm::Sha1.hmac(salt, name.as_bytes())))
}

/// How a host is written in the file.
fn address(name: &str, port: Option<u16>) -> String {
    port.filter(|port| !matches!(port, 0 | 22))
        .map_or_else(|| name.to_lowercase(), |port| format!("[{}]:{port}", name.to_lowercase()))
}

/// Entries as Salt lists them, or None if there are none.
pub(super) fn describe(entries: &[Entry], hash: Algorithm) -> Value {
    let describe = |Entry { hosts, enc, key }: &Entry| dict! { "hostname" => hosts, "key" => key, "enc" => enc, "fingerprint" => fingerprint(key, hash) };
    (!entries.is_empty()).then(|| entries.iter().map(describe).collect::<Vec<_>>()).into()
}

/// Asks a host for its keys.
pub(super) fn scan(
    host: &Host,
    name: &str,
    enc: Option<&str>,
    port: Option<u16>,
    hash: bool,
    timeout: u32,
) -> Result<Vec<Entry>> {
    let command = Command::new("ssh-keyscan")
        .args(port.iter().flat_map(|port| ["-p".to_owned(), port.to_string()]))
        .args(enc.into_iter().flat_map(|enc| ["-t", enc]))
        .args(hash.then_some("-H"))
        .args(["-T", &timeout.to_string(), "--", name]);
    for _ in 0..SCAN_ATTEMPTS {
        let output = host.probe(&command)?;
        if !output.stdout.is_empty() || !output.stderr.is_empty() {
            return Ok(output.stdout_text().lines().filter_map(Entry::from_line).collect());
        }
    }
    Ok(Vec::new())
}

pub(super) struct HostsFile {
    owner: Option<Rc<User>>,
    stored: Indexed<Entries>,
}

#[derive(Default)]
struct Entries {
    all: Vec<Entry>,
    /// The entries that name each host, as places in `all`.
    by_name: HashMap<String, Vec<usize>>,
    /// Those with a hash or a wildcard, which may be for any host.
    unnamed: Vec<usize>,
}

impl Index for Entries {
    fn of(text: &str) -> Self {
        let mut entries = Self { all: text.lines().filter_map(Entry::from_line).collect(), ..Self::default() };
        for (place, entry) in entries.all.iter().enumerate() {
            if entry.hosts.contains(['|', '*', '?']) {
                entries.unnamed.push(place);
            } else {
                entry
                    .hosts
                    .split(',')
                    .for_each(|name| entries.by_name.entry(name.to_lowercase()).or_default().push(place));
            }
        }
        entries
    }
}

impl HostsFile {
    pub fn read(ctx: &Ctx, user: &Option<String>, config: &Option<PathBuf>) -> Result<Self> {
        let host = ctx.host();
        let owner = user.as_deref().filter(|user| !user.is_empty()).map(|user| host.require_user(user)).transpose()?;
        let path = match &owner {
            Some(owner) => Path::new(&owner.home).join(config.as_deref().unwrap_or(".ssh/known_hosts".as_ref())),
            None => config.clone().unwrap_or_else(|| "/etc/ssh/ssh_known_hosts".into()),
        };
        if path.is_relative() {
            return Err(error!("If not specifying a \"user\", specify an absolute \"config\"").blaming("config"));
        }
        Ok(Self { stored: Indexed::read(ctx, path)?, owner })
    }

    pub fn path(&self) -> &Path {
        &self.stored.file().path
    }

    /// A host's entries.
    pub fn entries(&self, name: &str, port: Option<u16>) -> Vec<Entry> {
        let address = address(name, port);
        let Entries { all, by_name, unnamed } = self.stored.index();
        let places: BTreeSet<_> = by_name.get(&address).into_iter().flatten().chain(unnamed).collect();
        places.into_iter().map(|place| &all[*place]).filter(|entry| entry.is_for(&address)).cloned().collect()
    }

    /// Removes a host's entries of one type, or of all. The other hosts of a line keep its key.
    pub fn remove(&mut self, name: &str, port: Option<u16>, enc: Option<&str>) {
        let address = address(name, port);
        let goes = |entry: &Entry| entry.is_for(&address) && enc.is_none_or(|enc| enc == entry.enc);
        let revise = |line: &str| match Entry::from_line(line).filter(goes) {
            Some(entry) => {
                entry.hosts_without(&address).map_or_else(String::new, |hosts| line.replacen(&entry.hosts, &hosts, 1))
            }
            None => line.to_owned(),
        };
        self.stored.set_text(self.stored.text().split_inclusive('\n').map(revise).collect());
    }

    pub fn save(&self, host: &Host) -> Result<()> {
        super::save(host, self.stored.file(), self.owner.as_deref())
    }
}

/// The key that a host should be known by.
#[derive(Params)]
pub(super) struct Wanted {
    /// The digest that one of the host's keys must have, in hexadecimal with colons.
    fingerprint: Option<String>,
    /// The key in base64. Without it, the host is asked for its keys.
    key: Option<String>,
    /// The host's SSH port, if not 22.
    port: Option<u16>,
    /// The key's type. Without it, every type is taken from the host.
    enc: Option<String>,
    /// The file: relative to the user's home, or absolute.
    pub config: Option<PathBuf>,
    /// Writes the host's name as a hash.
    #[default(true)]
    hash_known_hosts: bool,
    /// The seconds to wait for the host.
    #[default(5)]
    timeout: u32,
    /// The hash of `fingerprint`. The default is `sha256`.
    fingerprint_hash_type: Option<String>,
}

impl Wanted {
    fn enc(&self) -> Result<Option<&str>> {
        self.enc.as_deref().map(key_type).transpose()
    }

    /// The keys that a file has for the host, of the wanted type.
    pub fn stored_keys(&self, file: &HostsFile, name: &str) -> Result<Vec<String>> {
        let enc = self.enc()?;
        Ok(file
            .entries(name, self.port)
            .into_iter()
            .filter(|entry| enc.is_none_or(|enc| enc == entry.enc))
            .map(|entry| entry.key)
            .collect())
    }

    /// Edits the file if it needs it, and returns the `old` and `new` entries.
    pub fn update(&self, host: &Host, file: &mut HostsFile, name: &str) -> Result<Option<Dict>> {
        check_word("the host's name", name)?;
        if self.hash_known_hosts && self.port.is_some_and(|port| port != 22) {
            return Err(error!("argument port can not be used in conjunction with argument hash_known_hosts")
                .hint("add `hash_known_hosts: False`"));
        }
        let hash = fingerprint_hash(&self.fingerprint_hash_type)?;
        let old = file.entries(name, self.port);
        let stored = self.stored_keys(file, name)?;
        let is_vouched_for = |key: &String| {
            self.fingerprint.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(&fingerprint(key, hash)))
        };
        let is_wanted = |key: &String| {
            is_vouched_for(key) && self.key.as_ref().map_or(self.fingerprint.is_some(), |wanted| wanted.trim() == key)
        };
        if stored.iter().any(is_wanted) {
            return Ok(None);
        }
        let new = self.entries(host, name)?;
        if !new.iter().any(|entry| is_vouched_for(&entry.key)) {
            return Err(error!(
                "Remote host public keys found but none of their fingerprints match the one you have provided"
            )
            .blaming("fingerprint"));
        } else if new.len() == stored.len() && new.iter().all(|entry| stored.contains(&entry.key)) {
            return Ok(None);
        }
        file.remove(name, self.port, self.enc()?);
        file.stored.set_text(terminated(file.stored.text()));
        for Entry { hosts, enc, key } in &new {
            let hosts = match self.key {
                Some(_) if self.hash_known_hosts => {
                    hashed(&address(name, self.port), &std::array::from_fn::<u8, 20, _>(|_| fastrand::u8(..)))
                }
                Some(_) => address(name, self.port),
                None => hosts.clone(),
            };
            file.stored.set_text(format!("{}{hosts} {enc} {key}\n", file.stored.text()));
        }
        Ok(Some(dict! { "old" => describe(&old, hash), "new" => self.describe_new(&new, hash) }))
    }

    fn entries(&self, host: &Host, name: &str) -> Result<Vec<Entry>> {
        let Some(key) = self.key.as_deref().map(str::trim) else {
            let found = scan(host, name, self.enc.as_deref(), self.port, self.hash_known_hosts, self.timeout)?;
            return Some(found)
                .filter(|found| !found.is_empty())
                .ok_or_else(|| error!("Unable to receive remote host keys").with_kind(Kind::Missing));
        };
        let enc = self.enc()?.ok_or_else(|| error!("Required argument \"enc\" if using \"key\" argument"))?;
        key_bytes(key)
            .ok_or_else(|| error!("`key` is not base64").hint("give only the long middle word of the key's line"))?;
        Ok(vec![Entry { hosts: name.to_owned(), enc: enc.to_owned(), key: key.to_owned() }])
    }

    /// A key that was given is reported as it was given.
    fn describe_new(&self, new: &[Entry], hash: Algorithm) -> Value {
        let ([Entry { hosts, enc, key }], Some(_)) = (new, &self.key) else { return describe(new, hash) };
        let given = dict! { "hostname" => hosts, "enc" => enc, "key" => key };
        if let Some(port) = self.port
            && port != 22
        {
            given.insert("port", u32::from(port));
        }
        vec![given].into()
    }
}
