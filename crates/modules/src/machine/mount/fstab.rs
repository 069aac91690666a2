//! `/etc/fstab`. An edit touches only the lines that it is about.

use std::path::Path;

use natron_data::{Dict, Result, bail, dict, error};
use natron_host::Host;

use super::{escaped, without_final_slash};
use crate::textfile::{TextFile, indentation, shown, terminated};

/// The fields' names in `match_on`.
const FIELDS: [&str; 6] = ["device", "name", "fstype", "opts", "dump", "pass_num"];
/// One device of these types may be mounted in many places, so an entry is known by its directory.
const KNOWN_BY_DIRECTORY: [&str; 14] = [
    "none",
    "tmpfs",
    "sysfs",
    "proc",
    "fusectl",
    "debugfs",
    "securityfs",
    "devtmpfs",
    "cgroup",
    "nfs",
    "nfs4",
    "glusterfs",
    "btrfs",
    "ceph",
];

/// The six fields, as written.
#[derive(Clone)]
pub(super) struct Entry([String; 6]);

impl Entry {
    pub fn new(device: &str, point: &str, fstype: &str, options: &[String], [dump, pass]: [u32; 2]) -> Result<Self> {
        let options = if options.is_empty() { "defaults".to_owned() } else { options.join(",") };
        if [device, point, fstype].contains(&"") {
            bail!("an fstab entry needs a device, a directory and a type");
        }
        Ok(Self([device, point, fstype, &options, &dump.to_string(), &pass.to_string()].map(escaped)))
    }

    fn parse(line: &str) -> Option<Self> {
        let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        (4..=6)
            .contains(&words.len())
            .then(|| Self(std::array::from_fn(|index| words.get(index).unwrap_or(&"0").to_string())))
    }

    pub fn options(&self) -> Vec<&str> {
        self.0[3].split(',').collect()
    }

    fn agrees(&self, other: &Self, field: usize) -> bool {
        let sorted =
            |entry: &Self| entry.options().into_iter().map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
        match FIELDS[field] {
            "opts" => sorted(self) == sorted(other),
            "name" => other.is_at(&self.0[field]),
            // The value of a tag such as `UUID=` may be quoted.
            _ => self.0[field].replace('"', "") == other.0[field].replace('"', ""),
        }
    }

    fn is_at(&self, point: &str) -> bool {
        without_final_slash(&self.0[1]) == escaped(without_final_slash(point))
    }

    fn line(&self) -> String {
        let [device, point, fstype, options, dump, pass] = &self.0;
        format!("{device}\t\t{point}\t{fstype}\t{options}\t{dump} {pass}\n")
    }

    /// The fields that tell which line is this entry's.
    fn key(&self, match_on: &[String]) -> Result<Vec<usize>> {
        let field = |name: &String| match name.as_str() {
            "auto" => Ok(usize::from(KNOWN_BY_DIRECTORY.contains(&self.0[2].as_str()))),
            _ => FIELDS
                .iter()
                .position(|field| field == name)
                .ok_or_else(|| error!("`match_on` may name only {}", FIELDS.join(", "))),
        };
        if match_on.is_empty() { Ok(vec![field(&"auto".to_owned())?]) } else { match_on.iter().map(field).collect() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edit {
    New,
    Change,
}

pub(super) struct Fstab {
    pub file: TextFile,
}

impl Fstab {
    pub fn read(host: &Host, path: &Path) -> Result<Self> {
        Ok(Self { file: TextFile::read(host, path)? })
    }

    /// A file that is not there is more likely a mistake than intended.
    pub fn save(&self, host: &Host) -> Result<()> {
        host.require(&self.file.path)?;
        self.file.save(host)
    }

    pub fn entry_at(&self, point: &str) -> Option<Entry> {
        self.file.text.lines().filter_map(Entry::parse).find(|entry| entry.is_at(point))
    }

    pub fn has_swap(&self, device: &str) -> bool {
        self.file
            .text
            .lines()
            .filter_map(Entry::parse)
            .any(|entry| entry.0[0] == escaped(device) && entry.0[2] == "swap")
    }

    /// Each entry by its directory. A directory that is listed again gains an underscore.
    pub fn describe(&self) -> Dict {
        let all = Dict::new();
        for entry in self.file.text.lines().filter_map(Entry::parse) {
            let [device, mut point, fstype, _, dump, pass] = entry.0.each_ref().map(|field| shown(field));
            while all.contains(point.as_str()) {
                point.push('_');
            }
            all.insert(point, dict! { "device" => device, "fstype" => fstype, "opts" => entry.options(), "dump" => dump, "pass" => pass });
        }
        all
    }

    /// Adds an entry, or unless `only_add`, updates the lines that are its own.
    pub fn set(&mut self, entry: &Entry, match_on: &[String], only_add: bool) -> Result<Option<Edit>> {
        let key = entry.key(match_on)?;
        let line = entry.line();
        let same_entry =
            |line: &str| Entry::parse(line).filter(|held| key.iter().all(|field| held.agrees(entry, *field)));
        if !self.file.text.lines().any(|line| same_entry(line).is_some()) {
            self.file.text = terminated(&self.file.text) + &line;
            return Ok(Some(Edit::New));
        }
        let is_stale = |line: &str| {
            !only_add && same_entry(line).is_some_and(|held| !(0..FIELDS.len()).all(|field| held.agrees(entry, field)))
        };
        let changed = self.file.text.lines().any(is_stale);
        let revise = |old: &str| {
            if !is_stale(old) {
                return old.to_owned();
            }
            let comment = [" #", "\t#"].iter().filter_map(|mark| old.find(mark)).min().map_or("\n", |at| &old[at..]);
            format!("{}{}{comment}", indentation(old), line.trim_end())
        };
        self.file.text = self.file.text.split_inclusive('\n').map(revise).collect();
        Ok(changed.then_some(Edit::Change))
    }

    /// Says whether there was such an entry.
    pub fn remove(&mut self, point: &str, device: Option<&str>) -> bool {
        let is_device = |entry: &Entry, device: &str| entry.0[0].replace('"', "") == escaped(device).replace('"', "");
        let goes = |entry: Entry| entry.is_at(point) && device.is_none_or(|device| is_device(&entry, device));
        let kept: String =
            self.file.text.split_inclusive('\n').filter(|line| !Entry::parse(line).is_some_and(goes)).collect();
        std::mem::replace(&mut self.file.text, kept) != self.file.text
    }
}
