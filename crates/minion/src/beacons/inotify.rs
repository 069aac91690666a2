//! The `inotify` beacon.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, Result, Value, bail, dict, error, glob};
use nix::libc;
use rustix::fs::inotify::{self, CreateFlags, Reader, WatchFlags};
use rustix::io::Errno;

use super::sections;

const MASKS: [(&str, u32); 17] = [
    ("access", libc::IN_ACCESS),
    ("attrib", libc::IN_ATTRIB),
    ("close_nowrite", libc::IN_CLOSE_NOWRITE),
    ("close_write", libc::IN_CLOSE_WRITE),
    ("create", libc::IN_CREATE),
    ("delete", libc::IN_DELETE),
    ("delete_self", libc::IN_DELETE_SELF),
    ("excl_unlink", libc::IN_EXCL_UNLINK),
    ("ignored", libc::IN_IGNORED),
    ("modify", libc::IN_MODIFY),
    ("moved_from", libc::IN_MOVED_FROM),
    ("moved_to", libc::IN_MOVED_TO),
    ("move_self", libc::IN_MOVE_SELF),
    ("oneshot", libc::IN_ONESHOT),
    ("onlydir", libc::IN_ONLYDIR),
    ("open", libc::IN_OPEN),
    ("unmount", libc::IN_UNMOUNT),
];

/// So that a flood leaves the other beacons their turns.
const MOST_AT_ONCE: usize = 4096;

enum Exclusion {
    Start(String),
    Glob(String),
    Regex(Regex),
}

/// A path that the options name.
struct Root {
    path: PathBuf,
    mask: u32,
    recurse: bool,
    auto_add: bool,
    exclusions: Vec<Exclusion>,
    watch: Option<i32>,
}

pub(super) struct Inotify {
    pub descriptor: OwnedFd,
    roots: Vec<Root>,
    /// Each watch's path, and the place of its root.
    watches: HashMap<i32, (PathBuf, usize)>,
    coalesce: bool,
}

/// What happened, under which watch, and to which entry of a directory.
type Change = (u32, i32, Option<PathBuf>);

impl Exclusion {
    fn new(given: &Value) -> Result<Self> {
        let (text, options) =
            given.as_dict().and_then(|own| own.items().into_iter().next()).unwrap_or((given.clone(), Value::None));
        Ok(match text.to_string() {
            text if options.as_dict().is_some_and(|own| own.flag("regex")) => {
                Self::Regex(Regex::new(&*text, Flags::NONE)?)
            }
            text if text.contains('*') => Self::Glob(text),
            text => Self::Start(text),
        })
    }

    fn covers(&self, path: &str) -> bool {
        match self {
            Self::Start(start) => path.starts_with(start),
            Self::Glob(pattern) => glob::matches(pattern, path),
            Self::Regex(pattern) => pattern.is_found(path).unwrap_or(false),
        }
    }
}

impl Root {
    fn new((path, options): (String, Dict)) -> Result<Self> {
        let bit = |name: &Value| {
            let known = MASKS.iter().find(|(own, _)| name == own).map(|(_, bit)| *bit);
            known.ok_or_else(|| error!("Configuration for inotify beacon invalid mask option {name}."))
        };
        let mask = match options.get("mask").map(|mask| mask.to_vec()) {
            None => libc::IN_CREATE | libc::IN_DELETE | libc::IN_MODIFY,
            Some(None) => bail!("Configuration for inotify beacon mask must be list."),
            Some(Some(names)) => names.iter().try_fold(0, |mask, name| bit(name).map(|bit| mask | bit))?,
        };
        let flag = |name: &str| {
            let given = options.get(name).map_or(Some(false), |value| value.as_bool());
            given.ok_or_else(|| error!("Configuration for inotify beacon {name} must be boolean."))
        };
        let exclusions = options.get("exclude").and_then(|list| list.to_vec()).unwrap_or_default();
        Ok(Self {
            path: Path::new(&path).components().collect(),
            // As in Salt, `auto_add` also reports what is created.
            mask: if flag("auto_add")? { mask | libc::IN_CREATE } else { mask },
            recurse: flag("recurse")?,
            auto_add: flag("auto_add")?,
            exclusions: exclusions.iter().map(Exclusion::new).collect::<Result<_>>()?,
            watch: None,
        })
    }
}

impl Inotify {
    pub fn new(options: &Dict) -> Result<Self> {
        if !options.contains("files") {
            bail!("Configuration for inotify beacon must include files.");
        }
        let descriptor = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK);
        Ok(Self {
            roots: sections(options, "files")?.into_iter().map(Root::new).collect::<Result<_>>()?,
            descriptor: descriptor.map_err(|cause| error!("cannot start inotify: {cause}"))?,
            watches: HashMap::new(),
            coalesce: options.flag("coalesce"),
        })
    }

    pub fn look(&mut self) -> Result<Vec<Dict>> {
        let (mut changes, mut events, mut seen) = (self.read(), Vec::new(), HashSet::new());
        let mut at = 0;
        while let Some((mask, watch, entry)) = changes.get(at).cloned() {
            at += 1;
            if mask & libc::IN_Q_OVERFLOW != 0 {
                tracing::warn!("Files changed faster than an inotify beacon could read, so some changes are missed");
            }
            let Some((watched, root)) = self.watches.get(&watch).cloned() else { continue };
            let path = entry.map_or_else(|| watched.clone(), |entry| watched.join(entry));
            if mask & libc::IN_IGNORED != 0 {
                self.watches.remove(&watch);
            }
            let is_new_directory = mask & libc::IN_ISDIR != 0 && mask & (libc::IN_CREATE | libc::IN_MOVED_TO) != 0;
            if is_new_directory && self.roots[root].auto_add {
                // What was made in it before it was watched would be missed.
                let inside = self.watch_tree(&path, root).inspect_err(|problem| tracing::error!("{problem}"));
                changes.extend(inside.into_iter().flatten().filter(|_| mask & libc::IN_CREATE != 0));
            }
            let path = path.to_string_lossy().into_owned();
            let is_excluded = self.roots[root].exclusions.iter().any(|exclusion| exclusion.covers(&path));
            let Some((name, _)) = MASKS.iter().find(|(_, bit)| mask & bit != 0) else { continue };
            let directory = if mask & libc::IN_ISDIR != 0 { "|IN_ISDIR" } else { "" };
            let change = format!("IN_{}{directory}", name.to_uppercase());
            if !is_excluded && (!self.coalesce || seen.insert((mask, path.clone()))) {
                events.push(dict! { "tag" => &*watched.to_string_lossy(), "path" => path, "change" => change });
            }
        }
        let problems: Vec<_> = (0..self.roots.len()).filter_map(|root| self.follow(root).err()).collect();
        problems.into_iter().next().filter(|_| events.is_empty()).map_or(Ok(events), Err)
    }

    fn read(&self) -> Vec<Change> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = Reader::new(&self.descriptor, &mut buffer);
        let mut changes = Vec::new();
        while changes.len() < MOST_AT_ONCE || !reader.is_buffer_empty() {
            let Ok(event) = reader.next() else { break };
            let entry = event.file_name().map(|name| PathBuf::from(OsStr::from_bytes(name.to_bytes())));
            changes.push((event.events().bits(), event.wd(), entry));
        }
        changes
    }

    /// Watches what is at a root's path now, which may have appeared or been replaced.
    fn follow(&mut self, root: usize) -> Result<()> {
        let path = self.roots[root].path.clone();
        let watch = self.watch(&path, root)?.map(|(watch, _)| watch);
        if watch.is_none() || watch == self.roots[root].watch {
            return Ok(());
        }
        if let Some(earlier) = std::mem::replace(&mut self.roots[root].watch, watch) {
            _ = inotify::remove_watch(&self.descriptor, earlier);
        }
        if self.roots[root].recurse { self.watch_tree(&path, root).map(drop) } else { Ok(()) }
    }

    /// Gives the watch, and whether it is new to this path.
    fn watch(&mut self, path: &Path, root: usize) -> Result<Option<(i32, bool)>> {
        match inotify::add_watch(&self.descriptor, path, WatchFlags::from_bits_retain(self.roots[root].mask)) {
            Ok(watch) => {
                let earlier = self.watches.insert(watch, (path.to_owned(), root));
                Ok(Some((watch, earlier.is_none_or(|(earlier, _)| earlier != path))))
            }
            Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
            Err(Errno::NOSPC) => bail!("cannot watch {}: `fs.inotify.max_user_watches` is used up", path.display()),
            Err(cause) => bail!("cannot watch {}: {cause}", path.display()),
        }
    }

    /// Watches a directory and those below it, and gives all that is in them as if it had just been created.
    fn watch_tree(&mut self, top: &Path, root: usize) -> Result<Vec<Change>> {
        let (mut left, mut found) = (vec![top.to_owned()], Vec::new());
        while let Some(directory) = left.pop() {
            let is_anothers = self.roots.iter().enumerate().any(|(at, own)| at != root && own.path == directory);
            let is_left_out =
                |own: &Exclusion| matches!(own, Exclusion::Start(_)) && own.covers(&directory.to_string_lossy());
            if is_anothers || self.roots[root].exclusions.iter().any(is_left_out) {
                continue;
            }
            let Some((watch, is_new)) = self.watch(&directory, root)? else { continue };
            if !is_new && directory != self.roots[root].path {
                continue;
            }
            for entry in std::fs::read_dir(&directory).into_iter().flatten().flatten() {
                let is_directory = entry.file_type().is_ok_and(|kind| kind.is_dir());
                left.extend(is_directory.then(|| entry.path()));
                let mask = libc::IN_CREATE | if is_directory { libc::IN_ISDIR } else { 0 };
                found.push((mask, watch, Some(entry.file_name().into())));
            }
        }
        Ok(found)
    }
}
