//! Who may read what a state puts on a minion.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use natron_api::Subject;
use natron_engine::Chunk;

use crate::declared::subject;

/// What distributions close to others.
const CLOSED_PATHS: [&str; 7] = [
    "/root",
    "/etc/shadow",
    "/etc/gshadow",
    "/etc/sudoers",
    "/etc/sudoers.d",
    "/etc/ssl/private",
    "/etc/pki/tls/private",
];
const READ_BY_OTHERS: u32 = 0o004;
const ENTERED_BY_OTHERS: u32 = 0o001;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    /// Every user of the minion.
    Public,
    Restricted,
}

/// The paths that a run's states close to others.
pub struct Audiences {
    closed: HashSet<PathBuf>,
    /// The minion is this machine, so its files can be looked at.
    is_local: bool,
}

impl Audiences {
    pub fn of<'a>(chunks: impl IntoIterator<Item = &'a Chunk>, is_local: bool) -> Self {
        let mut closed: HashSet<PathBuf> = CLOSED_PATHS.iter().map(PathBuf::from).collect();
        for chunk in chunks.into_iter().filter(|chunk| subject(chunk).is_path() && closes_its_path(chunk)) {
            closed.insert(PathBuf::from(&*chunk.name.to_str()));
        }
        Self { closed, is_local }
    }

    /// A script, which has only its address in the tree, is its owner's alone.
    pub fn of_file(&self, path: &str) -> Audience {
        let is_closed = |path: &Path| {
            self.closed.contains(path) || path.ends_with(".ssh") || (self.is_local && is_closed_now(path))
        };
        if path.starts_with('/') && !Path::new(path).ancestors().any(is_closed) {
            Audience::Public
        } else {
            Audience::Restricted
        }
    }

    /// That of a state's arguments.
    pub fn of_state(&self, chunk: &Chunk) -> Audience {
        if subject(chunk).is_path() { self.of_file(&chunk.name.to_str()) } else { Self::of_name(chunk) }
    }

    /// That of a state's ID and name. A path is no secret, but a command may hold one.
    pub fn of_name(chunk: &Chunk) -> Audience {
        if subject(chunk) == Subject::Other { Audience::Restricted } else { Audience::Public }
    }
}

fn closes_its_path(chunk: &Chunk) -> bool {
    let octal =
        |argument: &str| u32::from_str_radix(chunk.low.get(argument)?.to_str().trim_start_matches("0o"), 8).ok();
    let lacks = |argument: &str, bit: u32| octal(argument).is_some_and(|mode| mode & bit == 0);
    let needed = if subject(chunk) == Subject::Directory { ENTERED_BY_OTHERS } else { READ_BY_OTHERS };
    let is_masked = octal("mode").is_none() && octal("umask").is_some_and(|mask| mask & needed != 0);
    lacks("mode", needed) || lacks("file_mode", READ_BY_OTHERS) || lacks("dir_mode", ENTERED_BY_OTHERS) || is_masked
}

/// A state with no mode leaves the one that a file has.
fn is_closed_now(path: &Path) -> bool {
    let Ok(Some(found)) = natron_host::Host::new().stat(path) else { return false };
    found.mode & if found.is_dir() { ENTERED_BY_OTHERS } else { READ_BY_OTHERS } == 0
}
