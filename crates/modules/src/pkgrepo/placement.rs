//! Putting a source among those that apt has, so that apt still takes them all.

use std::path::Path;

use natron_data::Result;

use super::source::{Source, meaning};
use super::sources::SourceFile;

/// The options of a release. Once an entry sets one, apt refuses all its sources if a later entry for that address and
/// suite differs.
const RELEASE_OPTIONS: [&str; 12] = [
    "signed-by",
    "trusted",
    "check-valid-until",
    "valid-until-min",
    "valid-until-max",
    "check-date",
    "date-max-future",
    "allow-insecure",
    "allow-weak",
    "allow-downgrade-to-insecure",
    "inrelease-path",
    "snapshot",
];

/// A source, and where apt comes to it.
pub(super) struct Entry {
    /// Its file's index.
    pub file: usize,
    index: usize,
    pub source: Source,
}

impl Entry {
    fn place(&self) -> (usize, usize) {
        (self.file, self.index)
    }
}

pub(super) fn entries(files: &[SourceFile], is_wanted: impl Fn(&Source) -> bool) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (file, sources) in files.iter().map(SourceFile::sources).enumerate() {
        let chosen = sources.enumerate().filter(|(_, source)| is_wanted(source));
        entries.extend(chosen.map(|(index, source)| Entry { file, index, source: source.clone() }));
    }
    entries
}

/// The entry that `wanted` is about: an enabled one if there is any, and of those the one that is most like it.
pub(super) fn find(files: &[SourceFile], wanted: &Source) -> Option<Entry> {
    let rank = |Entry { source, .. }: &Entry| {
        let is_same = source.means(&Source { disabled: source.disabled, ..wanted.clone() });
        (source.disabled, !is_same, source.component_set() != wanted.component_set())
    };
    entries(files, |source| source.overlaps(wanted)).into_iter().min_by_key(rank)
}

/// What a state asks for, beside the source itself.
pub(super) struct Placement<'a> {
    /// Where a new source goes. It is one of the files.
    pub path: &'a Path,
    /// That file is to hold nothing else.
    pub clean_file: bool,
    /// The options that the state turns off by name.
    pub unset: Vec<&'static str>,
}

impl Placement<'_> {
    /// Edits the files in memory. `found` is changed where it is, unless the state's file is to be cleaned. Returns
    /// `wanted` with the options that it has to take from what is there.
    pub fn apply(&self, files: &mut [SourceFile], found: Option<&Entry>, mut wanted: Source) -> Result<Source> {
        let target = files.iter().position(|file| file.path == self.path).unwrap_or(0);
        let place = match found {
            Some(found) if !self.clean_file => found.place(),
            _ => (target, usize::MAX),
        };
        let mut siblings =
            entries(files, |source| !source.disabled && !wanted.disabled && source.shares_release(&wanted));
        siblings.retain(|entry| found.is_none_or(|found| found.place() != entry.place()));
        siblings.retain(|entry| !self.clean_file || entry.file != target);

        if let Some(found) = found.filter(|found| !self.clean_file && files[found.file].is_deb822()) {
            // A stanza keeps the fields that the state does not name. Only in a file of its own are these the state's.
            let is_alone = found.file == target && files[target].sources().count() == 1;
            self.inherit(&mut wanted, &found.source, |name| !(is_alone && ["arch", "trusted"].contains(&name)));
        }
        for earlier in siblings.iter().filter(|entry| entry.place() < place) {
            self.inherit(&mut wanted, &earlier.source, |name| RELEASE_OPTIONS.contains(&name));
        }
        self.put(files, target, found, &wanted)?;

        for sibling in &siblings {
            let agreeing = self.agreeing(&sibling.source, &wanted, sibling.place() > place);
            if agreeing != sibling.source {
                files[sibling.file].replace(&sibling.source, Some(&agreeing))?;
            }
        }
        if wanted.disabled {
            for Entry { file, source, .. } in entries(files, |source| !source.disabled && source.overlaps(&wanted)) {
                files[file].replace(&source, Some(&Source { disabled: true, ..source.clone() }))?;
            }
        }
        Ok(wanted)
    }

    fn inherit(&self, wanted: &mut Source, from: &Source, is_inherited: impl Fn(&str) -> bool) {
        for (name, value) in &from.options {
            if is_inherited(name) && wanted.option(name).is_none() && !self.unset.contains(&&**name) {
                wanted.set_option(name, Some(value));
            }
        }
    }

    fn put(&self, files: &mut [SourceFile], target: usize, found: Option<&Entry>, wanted: &Source) -> Result<()> {
        let is_right = |source: &Source| source.means(wanted) && source.comment == wanted.comment;
        let has_others =
            self.clean_file && files[target].sources().any(|source| !source.disabled && !source.means(wanted));
        match found {
            Some(found) if is_right(&found.source) && !has_others => Ok(()),
            Some(found) if !self.clean_file => files[found.file].replace(&found.source, Some(wanted)),
            _ => {
                if let Some(elsewhere) = found.filter(|found| found.file != target) {
                    files[elsewhere.file].replace(&elsewhere.source, None)?;
                }
                if self.clean_file {
                    files[target].clear();
                }
                files[target].add(wanted)
            }
        }
    }

    /// Another entry of the release, changed as far as apt needs. An earlier one may leave an option unsaid.
    fn agreeing(&self, sibling: &Source, wanted: &Source, is_later: bool) -> Source {
        let mut agreeing = sibling.clone();
        for name in RELEASE_OPTIONS {
            let conflicts = match (sibling.option(name), wanted.option(name)) {
                (Some(theirs), Some(ours)) => meaning(theirs) != meaning(ours),
                (None, Some(_)) => is_later,
                (_, None) => self.unset.contains(&name),
            };
            if conflicts {
                agreeing.set_option(name, wanted.option(name));
            }
        }
        agreeing
    }
}
