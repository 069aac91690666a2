//! The option `drift`: the daemon watches the paths that states manage, and has a job look at each edit.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_data::msgpack::Map;
use natron_session::drift::{self, Mode, Watched};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
use rustix::io::Errno;
use tokio::net::unix::pipe::Receiver;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Daemon;
use crate::job::MinionJob;
use crate::store::private_directory;

/// An editor saves a file in several steps.
const SETTLING: Duration = Duration::from_millis(15);
/// This finds what no event tells of, and makes the repairs that had to wait.
const ROUND: Duration = Duration::from_secs(60);
/// A file that is written all the time is looked at this often, once a burst of so many looks is used up.
const PACE: Duration = Duration::from_millis(500);
const BURST: u32 = 40;

struct Watcher {
    /// Tokio waits for it as for a pipe.
    inotify: Receiver,
    watched: Watched,
    /// A directory may be reached by several paths.
    directories: HashMap<i32, BTreeSet<PathBuf>>,
    is_full: bool,
}

impl Watcher {
    fn new() -> io::Result<Self> {
        let inotify = Receiver::from_owned_fd_unchecked(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?)?;
        Ok(Self { inotify, watched: Watched::default(), directories: HashMap::new(), is_full: false })
    }

    /// A file's directory is watched, as the file itself may be replaced.
    fn watch(&mut self, watched: Watched) {
        let events =
            WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB | WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let earlier = std::mem::take(&mut self.directories);
        let parents = watched.paths.iter().filter_map(|path| path.parent());
        for directory in BTreeSet::from_iter(parents.chain(watched.directories.iter().map(PathBuf::as_path))) {
            match inotify::add_watch(&self.inotify, directory, events | WatchFlags::MOVE_SELF) {
                Ok(watch) => _ = self.directories.entry(watch).or_default().insert(directory.to_owned()),
                Err(Errno::NOSPC) if !std::mem::replace(&mut self.is_full, true) => {
                    tracing::warn!(
                        "`fs.inotify.max_user_watches` is used up, so some drift is found only once a minute"
                    );
                }
                Err(_) => {}
            }
        }
        for watch in earlier.into_keys().filter(|watch| !self.directories.contains_key(watch)) {
            _ = inotify::remove_watch(&self.inotify, watch);
        }
        self.watched = watched;
    }

    fn concerns(&self, directory: &Path, entry: Option<&OsStr>) -> bool {
        self.watched.directories.contains(directory)
            || entry.is_none_or(|name| self.watched.paths.contains(&directory.join(name)))
    }

    /// Takes the events that have come, and says whether any is about a managed path.
    fn has_edit(&self) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let (mut reader, mut has_edit) = (Reader::new(&self.inotify, &mut buffer), false);
        while let Ok(event) = reader.next() {
            let entry = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
            let mut directories = self.directories.get(&event.wd()).into_iter().flatten();
            has_edit |=
                event.events().contains(ReadFlags::QUEUE_OVERFLOW) || directories.any(|own| self.concerns(own, entry));
        }
        has_edit
    }

    async fn next_edit(&self) {
        while self.inotify.readable().await.is_ok() {
            if self
                .inotify
                .try_io(|| if self.has_edit() { Ok(()) } else { Err(io::ErrorKind::WouldBlock.into()) })
                .is_ok()
            {
                return;
            }
            // A busy directory must not keep the daemon busy.
            sleep(SETTLING).await;
        }
    }
}

impl Daemon {
    pub(super) async fn watch_for_drift(&self) {
        if Mode::of(&self.config).is_ok_and(|mode| mode == Mode::Off) {
            return;
        }
        // The baseline is watched too, so its directory must be there before the first run.
        private_directory(&drift::directory(&self.config)).unwrap_or_else(|problem| tracing::error!("{problem}"));
        let mut watcher = match Watcher::new() {
            Ok(watcher) => watcher,
            Err(cause) => return tracing::error!("Drift is not watched for: cannot start inotify: {cause}"),
        };
        let mut rested = Instant::now();
        loop {
            watcher.watch(Watched::load(&self.config));
            self.run_to_end(MinionJob::local("drift.guard", [(); 0], Map::default(), false)).await;
            _ = timeout(ROUND, watcher.next_edit()).await;
            rested = rested.max(Instant::now()) + PACE;
            let allowed = rested.checked_sub(PACE * BURST).unwrap_or_else(Instant::now);
            sleep_until(allowed.max(Instant::now() + SETTLING)).await;
            watcher.has_edit();
        }
    }
}
