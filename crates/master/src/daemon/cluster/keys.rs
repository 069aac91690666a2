//! Keeps the key files of all masters alike. Each file is one fact, under its path in `pki_dir`.
//!
//! A file that changes while its master runs is shared. At the start the cluster's word is final, so that a master
//! that was away cannot bring a deleted key back.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use natron_data::msgpack::{Packed, View};
use natron_data::{Result, bail};

use super::{BEAT, CUT_OFF, Cluster};
use crate::daemon::Master;
use crate::pki::Status;
use crate::store::{Change, Fact};

#[derive(Default)]
pub(super) struct Mirror {
    is_live: Cell<bool>,
    hasher: RandomState,
    /// The hash of each file as it was last shared or written.
    known: RefCell<HashMap<String, u64>>,
    /// Changes to files here that the cluster has yet to confirm.
    unshared: RefCell<HashMap<String, Option<String>>>,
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
    format!("{}/{id}", status.folder())
}

fn parts(path: &str) -> Option<(Status, &str)> {
    let (folder, id) = path.split_once('/')?;
    Some((Status::ALL.into_iter().find(|status| status.folder() == folder)?, id))
}

impl Cluster {
    /// Waits until every change to a key file here has reached the cluster.
    pub async fn keys_shared(&self) -> Result<()> {
        let began = Instant::now();
        while !self.keys.unshared.borrow().is_empty() {
            if began.elapsed() > CUT_OFF {
                bail!(
                    "the change holds on this master, but has not reached the cluster; it will, unless this master stops first"
                );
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
        let (mirror, path) = (&cluster.keys, path_of(status, id));
        let unwritten = mirror.unwritten.borrow_mut().remove(&path);
        if let Some(pem) = unwritten {
            self.write_shared_key(mirror, &path, pem.as_deref());
            return Ok(pem);
        }
        let pem = self.folder.read(status, id)?;
        if mirror.note(&path, pem.as_deref())
            && mirror.unshared.borrow_mut().insert(path.clone(), pem.clone()).is_none()
        {
            tokio::task::spawn_local(self.share_key(mirror, path));
        }
        Ok(pem)
    }

    async fn share_key(&'static self, mirror: &Mirror, path: String) {
        let latest = || mirror.unshared.borrow().get(&path).cloned();
        while let Some(pem) = latest() {
            // A deletion is stored too, for the masters that are away.
            let value = Some(pem.as_ref().map_or_else(|| Packed::of(false), Packed::of));
            if self.commit(Change::Fact { fact: Fact::Keys, id: path.clone(), value }).await.is_ok()
                && latest() == Some(pem)
            {
                mirror.unshared.borrow_mut().remove(&path);
                // Another master's change may have come just after this one, and been passed over.
                _ = self.store.with_fact(Fact::Keys, &path, |stored| self.mirror_key(&path, stored));
            }
        }
    }

    fn write_shared_key(&self, mirror: &Mirror, path: &str, pem: Option<&str>) {
        let Some((status, id)) = parts(path) else { return };
        mirror.note(path, pem);
        let written = match pem {
            _ if self.folder.read(status, id).is_ok_and(|own| own.as_deref() == pem) => Ok(()),
            Some(pem) => self.folder.write(status, id, pem),
            None => self.folder.remove(status, id),
        };
        match written.inspect_err(|problem| log::error!("{problem}")) {
            Ok(()) => mirror.unwritten.borrow_mut().remove(path),
            Err(_) => mirror.unwritten.borrow_mut().insert(path.to_owned(), pem.map(str::to_owned)),
        };
    }

    /// Follows a key's fact, unless a change made here is about to replace it.
    pub(in crate::daemon) fn mirror_key(&'static self, path: &str, value: View<'_>) {
        let Some(Cluster { keys: mirror, .. }) = &self.cluster else { return };
        let is_due = mirror.is_live.get() && !mirror.unshared.borrow().contains_key(path);
        let is_news = mirror.known.borrow().get(path).copied() != value.as_str().map(|pem| mirror.hasher.hash_one(pem));
        if let Some((_, id)) = parts(path).filter(|_| is_due && is_news) {
            self.write_shared_key(mirror, path, value.as_str());
            _ = self.take_keys(id).inspect_err(|problem| log::error!("{problem}"));
        }
    }

    pub(super) fn mirror_all_keys(&self, cluster: &Cluster) -> Result<()> {
        for path in self.store.ids_with(Fact::Keys)? {
            self.store
                .with_fact(Fact::Keys, &path, |stored| self.write_shared_key(&cluster.keys, &path, stored.as_str()))?;
        }
        cluster.keys.is_live.set(true);
        Ok(())
    }
}
