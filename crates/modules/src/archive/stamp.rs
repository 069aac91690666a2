//! The hash of the archive that was last unpacked.

use std::path::{Path, PathBuf};

use natron_data::digest::Algorithm;
use natron_data::{Dict, Result, msgpack};
use natron_host::{Attributes, Host};

use crate::Ctx;
use crate::file::paths::{normalize, provide_parent, text};
use crate::source::{Location, Source, cache_directory, hash_file};

/// Among the hashes by directory, the one that Salt's file had before there were any.
const INHERITED: &str = "";

/// Salt keeps one hash for each archive, so of two directories that it goes to, only the first is brought up to date.
/// That file is still written, and one beside it has the hash for each directory. A third has the hash for the state,
/// whose archive may have another name in each version.
pub(super) struct Stamp {
    salts_file: PathBuf,
    own_file: PathBuf,
    state_file: PathBuf,
    is_recorded: bool,
    by_directory: Dict,
    directory: String,
    old: Option<String>,
    new: Option<String>,
}

fn line(digest: &str) -> String {
    format!("{}:{digest}\n", Algorithm::Sha256.name())
}

impl Stamp {
    pub fn read(ctx: &Ctx, source: &Source, directory: &Path) -> Result<Self> {
        let host = ctx.host();
        let cache = cache_directory(ctx);
        let name = match (&source.location, source.location.kept_copy(ctx)) {
            (Location::Local(path), _) => format!("local{}", normalize(&text(path))),
            (_, copy) => format!("{}.hash", text(copy.unwrap_or_default().strip_prefix(&cache).unwrap_or(&cache))),
        };
        let salts_file = cache.join("archive_hash").join(&name);
        let own_file = cache.join("archive_hash").join(name + ".directories");
        let by_directory = host.read_packed_dict(&own_file, "remove it")?;
        if by_directory.is_empty() {
            by_directory.insert(INHERITED, host.read_text_if_exists(&salts_file)?);
        }
        let old = by_directory.get_str(text(directory).as_str()).or_else(|| by_directory.get_str(INHERITED));
        let id = ctx.current_state().and_then(|state| state.low.get("__id__")).unwrap_or_default();
        let state = format!("{id}\n{}", directory.display());
        let state_file = cache.join("archive_hash").join(Algorithm::Sha256.hex(state.as_bytes()));
        let recorded = host.read_text_if_exists(&state_file)?;
        let is_recorded = recorded.is_some();
        let old = recorded.or(old.map(|hash| hash.to_string())).filter(|_| host.is_dir(directory));
        let checksum = source.checksum.as_ref().filter(|checksum| checksum.algorithm == Algorithm::Sha256);
        let new = checksum.map(|checksum| line(&checksum.digest));
        Ok(Self { salts_file, own_file, state_file, is_recorded, by_directory, directory: text(directory), old, new })
    }

    /// Works the new hash out, if the source was given none, or one of another type.
    pub fn complete(&mut self, host: &Host, archive: &Path) -> Result<()> {
        if self.new.is_none() {
            self.new = Some(line(&hash_file(host, Algorithm::Sha256, archive)?));
        }
        Ok(())
    }

    pub fn is_current(&self) -> bool {
        self.old.is_some() && self.old == self.new
    }

    pub fn has_changed(&self) -> bool {
        self.old.is_some() && self.old != self.new
    }

    pub fn save(&self, host: &Host) -> Result<()> {
        let Some(line) = self.new.as_ref().filter(|_| !self.is_recorded || !self.is_current()) else { return Ok(()) };
        self.by_directory.insert(&self.directory, line);
        provide_parent(host, &self.own_file, true, Attributes::mode(0o700))?;
        host.write(&self.own_file, &msgpack::dump(&self.by_directory.clone().into())?)?;
        host.write(&self.state_file, line)?;
        host.write(&self.salts_file, line)
    }
}
