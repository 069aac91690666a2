//! Keeps the key files of all masters alike. Each file is one fact, under its path in `pki_dir`.
//!
//! A file that changes while its master runs is shared. At the start the cluster's word is final, so that a master
//! that was away cannot bring a deleted key back. Each version has the time of its change, so that neither can a
//! master that refills streams which NATS has lost.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use natron_data::{Result, bail};

use super::{BEAT, CUT_OFF, Cluster};
use crate::daemon::Master;
use crate::pki::Status;
use crate::store::{Change, Fact, KeyFile};

#[derive(Default)]
pub(super) struct Mirror {
    is_live: Cell<bool>,
    /// Until then, a file that the cluster does not know may be of any age.
    has_scanned: Cell<bool>,
    hasher: RandomState,
    /// The hash of each file as it was last shared or written.
    known: RefCell<HashMap<String, u64>>,
    /// Changes to files here that the cluster has yet to confirm.
    unshared: RefCell<HashMap<String, KeyFile>>,
    /// The cluster's changes that could not be written here.
    unwritten: RefCell<HashMap<String, Option<String>>>,
}

impl Mirror {
    /// Returns whether that is news.
    fn note(&self, path: &str, pem: Option<&str>) -> bool {
        let (hash, mut known) = (pem.map(|pem| self.hasher.hash_one(pem)), self.known.borrow_mut());
        hash != match hash {
            Some(hash) => known.insert(path.to_owned(), hash),
            None => known.remove(path),
        }
    }
}

fn path_of(status: Status, id: &str) -> String {
    format!("{}/{id}", status.directory())
}

fn parts(path: &str) -> Option<(Status, &str)> {
    let (directory, id) = path.split_once('/')?;
    Some((Status::ALL.into_iter().find(|status| status.directory() == directory)?, id))
}

fn change_of(path: &str, file: &KeyFile) -> Change {
    Change::Fact { fact: Fact::Keys, id: path.to_owned(), value: Some(file.pack()) }
}

impl Cluster {
    pub fn keys_scanned(&self) {
        self.keys.has_scanned.set(true);
    }

    /// Waits until every change to a key file here has reached the cluster.
    pub async fn keys_shared(&self) -> Result<()> {
        let began = Instant::now();
        while !self.keys.unshared.borrow().is_empty() {
            if began.elapsed() > CUT_OFF {
                bail!("the change holds on this master, and reaches the others when it has the cluster again");
            }
            tokio::time::sleep(BEAT / 200).await;
        }
        Ok(())
    }
}

impl Master {
    /// Reads a key file, and shares it if it has changed.
    pub(in crate::daemon) fn read_shared_key(
        &'static self,
        cluster: &'static Cluster,
        status: Status,
        id: &str,
    ) -> Result<Option<String>> {
        let mirror = &cluster.keys;
        let path = path_of(status, id);
        let unwritten = mirror.unwritten.borrow_mut().remove(&path);
        if let Some(pem) = unwritten {
            self.write_shared_key(mirror, &path, pem.as_deref());
            return Ok(pem);
        }
        let pem = self.directory.read(status, id)?;
        if mirror.note(&path, pem.as_deref()) {
            let earlier = mirror.unshared.borrow().get(&path).cloned().or(self.store.key_file(&path)?);
            let now = if mirror.has_scanned.get() { self.clock.next() } else { 0 };
            let file =
                KeyFile { pem: pem.clone(), changed: earlier.map_or(now, |earlier| now.max(earlier.changed + 1)) };
            // Stored here first, it is shared even if this master stops before it has the cluster again.
            drop(self.commits.store(change_of(&path, &file), None));
            if mirror.unshared.borrow_mut().insert(path.clone(), file).is_none() {
                tokio::task::spawn_local(self.share_key(mirror, path));
            }
        }
        Ok(pem)
    }

    async fn share_key(&'static self, mirror: &Mirror, path: String) {
        let latest = || mirror.unshared.borrow().get(&path).cloned();
        while let Some(file) = latest() {
            if self.commit(change_of(&path, &file)).await.is_ok() && latest() == Some(file) {
                mirror.unshared.borrow_mut().remove(&path);
                // Another master's change may have come just after this one, and been passed over.
                self.mirror_key(&path);
            }
        }
    }

    /// Another master has sent a version of a key file that this one knows to be out of date.
    pub(in crate::daemon) fn overrule_key(&'static self, path: &str) {
        let overrule = || {
            if let Some(change) = self.restate_fact(Fact::Keys, path.to_owned())? {
                self.note(change);
            }
            match parts(path) {
                Some((Status::Accepted, id)) => self.forget_if_deleted(id),
                _ => Ok(()),
            }
        };
        overrule().unwrap_or_else(|problem| tracing::error!("{problem}"));
    }

    pub(in crate::daemon) fn is_deleted(&self, id: &str) -> Result<bool> {
        Ok(self.store.key_file(&path_of(Status::Accepted, id))?.is_some_and(|file| file.pem.is_none()))
    }

    /// A master that missed a deletion may still have the minion's data, and have shared it.
    pub(super) fn forget_if_deleted(&'static self, id: &str) -> Result<()> {
        if self.is_deleted(id)? {
            self.forget(id);
        }
        Ok(())
    }

    fn write_shared_key(&self, mirror: &Mirror, path: &str, pem: Option<&str>) {
        let Some((status, id)) = parts(path) else { return };
        mirror.note(path, pem);
        self.key_watch.note_unsynced(id);
        let written = match pem {
            _ if self.directory.read(status, id).is_ok_and(|own| own.as_deref() == pem) => Ok(()),
            Some(pem) => self.directory.write(status, id, pem),
            None => self.directory.remove(status, id),
        };
        match written.inspect_err(|problem| tracing::error!("{problem}")) {
            Ok(()) => mirror.unwritten.borrow_mut().remove(path),
            Err(_) => mirror.unwritten.borrow_mut().insert(path.to_owned(), pem.map(str::to_owned)),
        };
    }

    /// Follows a key's fact, unless a change made here is about to replace it.
    pub(in crate::daemon) fn mirror_key(&'static self, path: &str) {
        let Some(Cluster { keys: mirror, .. }) = self.cluster else { return };
        if !mirror.is_live.get() || mirror.unshared.borrow().contains_key(path) {
            return;
        }
        let Ok(Some(file)) = self.store.key_file(path).inspect_err(|problem| tracing::error!("{problem}")) else {
            return;
        };
        let is_news =
            mirror.known.borrow().get(path).copied() != file.pem.as_deref().map(|pem| mirror.hasher.hash_one(pem));
        if let Some((_, id)) = parts(path).filter(|_| is_news) {
            self.write_shared_key(mirror, path, file.pem.as_deref());
            _ = self.take_keys(id).inspect_err(|problem| tracing::error!("{problem}"));
        }
    }

    pub(super) fn mirror_all_keys(&self, cluster: &Cluster) -> Result<()> {
        for path in self.store.ids_with(Fact::Keys)? {
            if let Some(file) = self.store.key_file(&path)? {
                self.write_shared_key(&cluster.keys, &path, file.pem.as_deref());
            }
        }
        cluster.keys.is_live.set(true);
        Ok(())
    }
}
