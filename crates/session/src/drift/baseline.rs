//! What each state asked for at its last good run, which is what a machine drifts from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use natron_api::{Stamp, Subject};
use natron_config::MinionConfig;
use natron_data::{Diagnostic, Result, error};
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::pin::digest;
use crate::trace::Demand;

/// Of a directory tree, no more entries than this are watched.
const MAX_ENTRIES: usize = 100_000;

/// Its last part is the version of this layout.
pub fn directory(config: &MinionConfig) -> PathBuf {
    config.cachedir.join("drift/1")
}

/// What a state is filed under. Its tag may hold a secret.
pub(super) fn key(tag: &str) -> u64 {
    digest(tag.as_bytes())
}

/// How much of a path a state decides.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Extent {
    Content,
    /// The entry itself, and not what it leads to.
    Entry,
    Attributes,
    Tree,
}

impl Extent {
    pub fn of(subject: Subject) -> Option<Self> {
        Some(match subject {
            Subject::File | Subject::Path => Self::Content,
            Subject::Link | Subject::Absence => Self::Entry,
            Subject::Directory => Self::Attributes,
            Subject::Tree => Self::Tree,
            Subject::Other | Subject::Setting | Subject::Package => return None,
        })
    }
}

/// A path that a state manages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Place {
    pub path: String,
    pub extent: Extent,
    /// What [`Place::look`] gave when the state was last in order.
    pub stamp: u64,
}

impl Place {
    /// A number that changes when the path does.
    pub fn look(&self) -> u64 {
        let stamp = |file: &Metadata| match file.is_dir() {
            true => digest(&[file.mode(), file.uid(), file.gid()].map(u32::to_le_bytes).concat()),
            false => digest(&Stamp::from(file).to_bytes()),
        };
        let path = Path::new(&self.path);
        let own = if self.extent == Extent::Entry { path.symlink_metadata() } else { path.metadata() };
        let own = own.map_or(0, |file| stamp(&file));
        self.inside().iter().fold(own, |sum, (_, file)| sum.wrapping_add(stamp(file)))
    }

    pub fn is_touched(&self) -> bool {
        self.look() != self.stamp
    }

    /// All that a tree holds.
    fn inside(&self) -> Vec<(PathBuf, Metadata)> {
        let mut pending = Vec::from_iter((self.extent == Extent::Tree).then(|| PathBuf::from(&self.path)));
        let mut found = Vec::new();
        while let Some(directory) = pending.pop().filter(|_| found.len() < MAX_ENTRIES) {
            for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
                let Ok(file) = entry.metadata() else { continue };
                pending.extend(file.is_dir().then(|| entry.path()));
                found.push((entry.path(), file));
            }
        }
        found
    }
}

/// A state, as one run had it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Version {
    pub demand: Demand,
    pub saltenv: String,
    pub sls: String,
    pub is_from_top: bool,
    pub place: Option<Place>,
    /// The pin that it can be applied again from.
    pub pin: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    /// `None` if the state has left the tree, or has never succeeded.
    pub now: Option<Version>,
    pub has_failed: bool,
    /// The run that last changed what it asks for, and what undoing that run brings back.
    pub run: String,
    pub before: Option<Version>,
    /// When it was repaired in the last hour, in seconds.
    pub repairs: Vec<i64>,
    pub drifted: Option<Drifted>,
}

impl Entry {
    pub fn change(&mut self, run: &str, now: Option<Version>) {
        let before = std::mem::replace(&mut self.now, now);
        if self.run != run {
            (self.run, self.before) = (run.to_owned(), before);
        }
    }
}

/// A state that has drifted, as events name it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drifted {
    pub id: String,
    pub function: String,
    pub name: String,
    /// When that was first seen, in seconds.
    pub since: i64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Baseline {
    pub entries: BTreeMap<u64, Entry>,
}

impl Baseline {
    pub fn load(config: &MinionConfig) -> Self {
        Self::read(&directory(config).join("baseline")).0
    }

    /// Also gives the file's bytes. One that is damaged is as good as none, and the next run makes it again.
    fn read(path: &Path) -> (Self, Vec<u8>) {
        let read = || {
            let Some(bytes) = disk::read(path)? else { return Ok(Default::default()) };
            Ok((disk::parse(path, &bytes)?, bytes))
        };
        read().inspect_err(|problem: &Diagnostic| tracing::warn!("{problem}")).unwrap_or_default()
    }

    /// Gives what had drifted before, and what has now.
    pub fn edit(config: &MinionConfig, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<[Vec<Drifted>; 2]> {
        let directory = directory(config);
        let path = directory.join("baseline");
        disk::private_directory(&directory)?;
        let _turn = disk::lock(&directory)?;
        let (mut baseline, stored) = Self::read(&path);
        let before = baseline.drifted();
        change(&mut baseline)?;
        // Every run reads it, so its fields go by their order, and not by name.
        let bytes = rmp_serde::to_vec(&baseline).map_err(|cause| error!("{cause}"))?;
        if bytes != stored {
            disk::replace(&path, &bytes, 0o600)?;
            baseline.discard_unused_pins(&directory.join("pins"));
        }
        Ok([before, baseline.drifted()])
    }

    pub fn pin_directory(config: &MinionConfig, name: &str) -> PathBuf {
        directory(config).join("pins").join(name)
    }

    fn discard_unused_pins(&self, pins: &Path) {
        let versions = self.entries.values().flat_map(|entry| entry.now.iter().chain(&entry.before));
        let used = BTreeSet::from_iter(versions.filter_map(|version| version.pin.as_deref()));
        for pin in fs::read_dir(pins).into_iter().flatten().flatten() {
            if !used.contains(&*pin.file_name().to_string_lossy()) {
                disk::discard(&pin.path());
            }
        }
    }

    pub fn version(&self, tag: &str) -> Option<&Version> {
        self.entries.get(&key(tag))?.now.as_ref()
    }

    pub fn versions(&self) -> impl Iterator<Item = (u64, &Version)> {
        self.entries.iter().filter_map(|(key, entry)| Some((*key, entry.now.as_ref()?)))
    }

    pub fn drifted(&self) -> Vec<Drifted> {
        self.entries.values().filter_map(|entry| entry.drifted.clone()).collect()
    }
}

/// What a daemon has to watch.
#[derive(Default)]
pub struct Watched {
    pub paths: BTreeSet<PathBuf>,
    /// Directories in which any entry counts.
    pub directories: BTreeSet<PathBuf>,
}

impl Watched {
    pub fn load(config: &MinionConfig) -> Self {
        let (baseline, mut watched) = (Baseline::load(config), Self::default());
        let pinned = baseline.versions().filter(|(_, version)| version.pin.is_some());
        for place in pinned.filter_map(|(_, version)| version.place.as_ref()) {
            let path = PathBuf::from(&place.path);
            watched.paths.extend(path.canonicalize().ok().filter(|_| place.extent != Extent::Entry));
            watched.directories.extend((place.extent == Extent::Tree).then(|| path.clone()));
            watched
                .directories
                .extend(place.inside().into_iter().filter(|(_, file)| file.is_dir()).map(|(path, _)| path));
            watched.paths.insert(path);
        }
        watched.paths.insert(directory(config).join("baseline"));
        watched
    }
}
