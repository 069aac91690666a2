//! Follows the key files, which are the truth about who is accepted, whoever writes them.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::io;
use std::mem::MaybeUninit;
use std::time::SystemTime;

use natron_data::{Result, error};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use tokio::net::unix::pipe::Receiver;

use super::Master;
use super::pools::Lane;
use crate::pki::Status;

pub(super) struct KeyWatch {
    /// An inotify descriptor, which is waited on and read as a pipe is.
    changes: Receiver,
    /// The ids that have a key, none of them accepted.
    unaccepted: RefCell<HashSet<String>>,
    /// When each directory had last changed, at the last scan.
    scanned: RefCell<Vec<Option<SystemTime>>>,
    /// The ids whose files the master has changed since it last synced them.
    unsynced: RefCell<BTreeSet<String>>,
    syncing: tokio::sync::Mutex<()>,
}

/// An id's key files, in the order of [`Status::ALL`].
#[derive(PartialEq)]
pub(super) struct Keys([Option<String>; 4]);

impl Keys {
    /// A loss of power can leave a new file empty, and its minion must not be denied for that.
    pub fn get(&self, status: Status) -> Option<&str> {
        self.0[status as usize].as_deref().filter(|pem| !pem.is_empty() || status == Status::Rejected)
    }

    /// Rejection outweighs acceptance, as in Salt.
    pub fn accepted(&self) -> Option<&str> {
        self.get(Status::Accepted).filter(|_| self.get(Status::Rejected).is_none())
    }
}

impl KeyWatch {
    pub fn new() -> Result<Self> {
        let changes = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(io::Error::from);
        let changes = changes.and_then(Receiver::from_owned_fd_unchecked);
        let changes = changes.map_err(|cause| error!("cannot watch the keys: {cause}"))?;
        Ok(Self {
            changes,
            unaccepted: RefCell::default(),
            scanned: RefCell::default(),
            unsynced: RefCell::default(),
            syncing: Default::default(),
        })
    }

    pub fn unaccepted(&self) -> usize {
        self.unaccepted.borrow().len()
    }

    pub fn note_unsynced(&self, id: &str) {
        self.unsynced.borrow_mut().insert(id.to_owned());
    }

    /// The names that have changed, or `None` if anything may have.
    async fn next_changes(&self) -> Option<BTreeSet<String>> {
        self.changes.readable().await.ok()?;
        let mut buffer = vec![MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&self.changes, &mut buffer);
        let mut names = Some(BTreeSet::new());
        // It reads until it would block, which tells the runtime to wait for more.
        _ = self.changes.try_io(|| -> io::Result<()> {
            loop {
                let event = reader.next()?;
                let name = event.file_name().filter(|_| !event.events().contains(ReadFlags::ISDIR));
                match (name, &mut names) {
                    (Some(name), Some(names)) => names.extend(name.to_str().ok().map(str::to_owned)),
                    _ => names = None,
                }
            }
        });
        names
    }
}

impl Master {
    /// Reads an id's files, and acts on any change.
    pub(super) fn read_keys(&'static self, id: &str) -> Result<Keys> {
        let was = self.registry.get(id);
        let keys = self.take_keys(id)?;
        if was.is_some_and(|minion| minion.is_revoked.get()) {
            self.forget(id);
        }
        Ok(keys)
    }

    /// The same, but it leaves what is stored about an old key's holder to the master that changed the key.
    pub(super) fn take_keys(&'static self, id: &str) -> Result<Keys> {
        let mut keys = Keys(Default::default());
        for status in Status::ALL {
            keys.0[status as usize] = match self.cluster {
                Some(cluster) => self.read_shared_key(cluster, status, id)?,
                None => self.directory.read(status, id)?,
            };
        }
        self.set_accepted(id, keys.accepted());
        let mut unaccepted = self.key_watch.unaccepted.borrow_mut();
        match keys.accepted().is_none() && keys.0.iter().any(Option::is_some) {
            true => unaccepted.insert(id.to_owned()),
            false => unaccepted.remove(id),
        };
        Ok(keys)
    }

    /// Returns when the master's changes to key files are on the disk. All who wait for one sync share the next.
    pub(super) async fn sync_keys(&'static self) -> Result<()> {
        let sync = async {
            let _turn = self.key_watch.syncing.lock().await;
            let ids = Vec::from_iter(self.key_watch.unsynced.take());
            let directory = self.directory.clone();
            if ids.is_empty() { Ok(()) } else { self.pools.run(Lane::Disk, move || directory.sync(&ids)).await }
        };
        // Others rely on it, so it goes on even if this caller does not.
        tokio::task::spawn_local(sync).await.map_err(|cause| error!("cannot sync the keys: {cause}"))?
    }

    fn directory_times(&self) -> Vec<Option<SystemTime>> {
        Status::ALL
            .iter()
            .map(|status| self.directory.root().join(status.directory()).metadata().ok()?.modified().ok())
            .collect()
    }

    pub(super) fn scan_keys(&'static self) -> Result<()> {
        let flags = WatchFlags::CLOSE_WRITE | WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        for directory in
            Status::ALL.map(Status::directory).into_iter().chain([""]).map(|name| self.directory.root().join(name))
        {
            if let Err(cause) = inotify::add_watch(&self.key_watch.changes, &directory, flags) {
                tracing::warn!("changes to {} will be noticed late: {cause}", directory.display());
            }
        }
        self.key_watch.scanned.replace(self.directory_times());
        let mut ids = BTreeSet::from_iter(self.registry.ids().iter().cloned());
        ids.extend(self.key_watch.unaccepted.borrow().iter().cloned());
        for status in Status::ALL {
            ids.extend(self.directory.list(status)?);
        }
        self.reread_keys(&ids);
        Ok(())
    }

    pub(super) fn reread_keys(&'static self, ids: impl IntoIterator<Item = impl AsRef<str>>) {
        for id in ids.into_iter().filter(|id| natron_wire::is_valid_id(id.as_ref())) {
            _ = self.read_keys(id.as_ref()).inspect_err(|problem| tracing::error!("{problem}"));
        }
    }

    /// Catches what the kernel does not report, as on a network file system.
    pub(super) fn scan_keys_if_changed(&'static self) {
        if *self.key_watch.scanned.borrow() != self.directory_times() {
            _ = self.scan_keys().inspect_err(|problem| tracing::error!("{problem}"));
        }
    }

    pub(super) async fn watch_keys(&'static self) {
        loop {
            match self.key_watch.next_changes().await {
                Some(ids) => self.reread_keys(ids),
                None => _ = self.scan_keys().inspect_err(|problem| tracing::error!("{problem}")),
            }
        }
    }
}
