//! A pin: all that a state run was given from outside its machine, kept so that the same run can be made again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use natron_api::Args;
use natron_data::digest::Algorithm;
use natron_data::msgpack::Packed;
use natron_data::{Result, dict};
use natron_host::failure;
use serde::{Deserialize, Serialize};

use crate::disk;

/// A larger file is known by its size and time.
const MAX_HASHED: u64 = 1 << 20;
const MANIFEST: &str = "pin";

/// Enough of a SHA-256 to tell two versions of something apart.
pub(crate) fn digest(bytes: &[u8]) -> u64 {
    let whole = Algorithm::Sha256.digest(bytes);
    u64::from_le_bytes(std::array::from_fn(|index| whole[index]))
}

/// That of a file's content and mode, which `keep_mode` copies.
pub(crate) fn file_digest(path: &Path) -> u64 {
    let Ok(file) = path.metadata() else { return 0 };
    let content = match file.len() {
        ..=MAX_HASHED => fs::read(path).unwrap_or_default(),
        size => format!("{size} {} {}", file.mtime(), file.mtime_nsec()).into(),
    };
    digest(&content) ^ u64::from(file.mode())
}

/// A call of a `state.*` function.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Call {
    pub function: String,
    arguments: Packed,
}

impl Call {
    pub fn new(function: &str, Args { positional, named }: &Args) -> Result<Self> {
        let arguments = dict! { "positional" => positional.clone(), "named" => named };
        Ok(Self { function: function.to_owned(), arguments: Packed::from_value(&arguments.into())? })
    }

    pub fn args(&self) -> Args {
        let arguments = self.arguments.view().dict();
        let positional = arguments.get("positional").and_then(|list| list.to_vec()).unwrap_or_default();
        Args { positional, named: arguments.get_dict("named").unwrap_or_default() }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub call: Call,
    /// Pillar, listings, the mine and the master's options, each under its question.
    pub answers: BTreeMap<String, Packed>,
    /// Where each file that was asked for is, by its address.
    pub files: BTreeMap<String, Option<PathBuf>>,
}

impl Pin {
    /// The same for two pins that hold the same.
    pub fn name(&self) -> Result<String> {
        let files =
            Vec::from_iter(self.files.iter().map(|(address, local)| (address, local.as_deref().map(file_digest))));
        Ok(format!("{:016x}", digest(disk::pack(&(&self.call, &self.answers, files))?.bytes())))
    }

    pub fn load(directory: &Path) -> Result<Option<Self>> {
        disk::load(&directory.join(MANIFEST))
    }

    pub fn is_saved_in(directory: &Path) -> bool {
        directory.join(MANIFEST).exists()
    }

    /// Gives the pin its own copy of each file. Those in the cache are replaced and never edited, so a link serves.
    pub fn save(&mut self, directory: &Path, cachedir: &Path) -> Result<()> {
        disk::discard(directory);
        disk::private_directory(directory)?;
        for (number, local) in self.files.values_mut().flatten().enumerate() {
            // Programs go by a file's extension.
            let name = local.file_name().unwrap_or_default().to_string_lossy();
            let copy = directory
                .join(format!("{number}-{}", &name[name.floor_char_boundary(name.len().saturating_sub(200))..]));
            if !local.starts_with(cachedir) || local.is_symlink() || fs::hard_link(&local, &copy).is_err() {
                copy_with_time(local, &copy).map_err(|cause| failure("copy", local, &cause))?;
            }
            *local = copy;
        }
        disk::save(&directory.join(MANIFEST), self)
    }
}

fn copy_with_time(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::copy(from, to)?;
    File::open(to)?.set_modified(from.metadata()?.modified()?)
}
