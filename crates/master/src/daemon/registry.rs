//! The accepted minions, and the keys that the master shares with each.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use natron_data::digest::Algorithm;
use natron_data::msgpack::{Packed, View};
use natron_data::{Dict, Result, glob, packed};
use natron_wire::{Secret, fingerprint};

use super::Master;
use super::connections::Peer;
use super::repeats::Repeats;
use crate::clock::{self, Micros};
use crate::inherit;
use crate::store::{Change, Fact};

/// How many of one minion's connections are kept whatever the crowd.
const MOST_CONNECTIONS: usize = 128;

pub(super) struct Registry {
    minions: RefCell<BTreeMap<Rc<str>, Rc<Minion>>>,
    ids: RefCell<Option<Arc<[String]>>>,
    syndics: RefCell<BTreeSet<String>>,
    /// Globs for the ids that may be syndics.
    possible_syndics: Vec<String>,
    hasher: RandomState,
}

/// An id with one accepted key. If the key is replaced, so is this.
pub(super) struct Minion {
    pub id: Rc<str>,
    pub pem: Arc<str>,
    pub is_revoked: Cell<bool>,
    /// Whether its daemon is Natron's, which never runs a job twice.
    pub is_natron: Cell<bool>,
    /// Where its last proven request came from.
    pub address: Cell<Option<IpAddr>>,
    /// The digest of a `tok` that has been verified.
    pub tok: RefCell<Vec<u8>>,
    pub repeats: RefCell<Repeats>,
    /// Whether its next pillar shows which `pillarenv` it is configured with.
    pub is_starting: Cell<bool>,
    /// When its grains last came.
    pub refreshed: Cell<Micros>,
    /// Held while its stored mine is read and rewritten.
    pub mine: tokio::sync::Mutex<()>,
    /// Its [`Fact::Highstate`], which each scrape of the metrics reads.
    pub highstate: RefCell<Option<Packed>>,
    /// How many states its [`Fact::Drift`] lists.
    pub drifted: Cell<usize>,
    session: RefCell<Option<Session>>,
    connections: RefCell<Vec<Weak<Peer>>>,
    /// The hashes of its stored grains and pillar, which mostly come again unchanged.
    stored: [Cell<Option<u64>>; 2],
}

#[derive(Clone, PartialEq)]
pub(super) struct Session {
    pub publish: Secret,
    pub requests: Secret,
    pub since: Micros,
}

impl Minion {
    fn fingerprint(&self) -> String {
        fingerprint(&self.pem, Algorithm::Sha256)
    }

    /// Takes on a stored session, if it belongs to this key.
    fn resume(&self, stored: View<'_>) {
        let secret = |name| Secret::parse(stored.field(name).as_bytes()?);
        let session = || {
            Some(Session {
                publish: secret("publish")?,
                requests: secret("requests")?,
                since: stored.field("since").as_int()?,
            })
        };
        if stored.text("key") == Some(&self.fingerprint()) {
            self.session.replace(session());
        }
    }

    pub fn session(&self) -> Option<Session> {
        self.session.borrow().clone()
    }

    /// Notes a connection as its own. Returns whether it has room for it.
    pub fn claim(&self, peer: &Rc<Peer>) -> bool {
        let mut connections = self.connections.borrow_mut();
        connections.retain(|own| own.strong_count() > 0);
        let is_known = connections.iter().any(|own| own.as_ptr() == Rc::as_ptr(peer));
        let has_room = connections.len() < MOST_CONNECTIONS;
        connections.extend((has_room && !is_known).then(|| Rc::downgrade(peer)));
        has_room
    }

    fn stored_hash(&self, fact: Fact) -> Option<&Cell<Option<u64>>> {
        self.stored.get([Fact::Grains, Fact::Pillar].iter().position(|own| *own == fact)?)
    }
}

impl Registry {
    pub fn new(opts: &Dict) -> Self {
        let possible_syndics = match opts.get("syndics").filter(|globs| !globs.is_none()) {
            _ if !opts.flag("order_masters") => Vec::new(),
            Some(globs) => natron_api::words::list(&globs),
            None => vec!["*".to_owned()],
        };
        let (minions, ids, syndics) = Default::default();
        Self { minions, ids, syndics, possible_syndics, hasher: RandomState::new() }
    }

    pub fn may_be_syndic(&self, id: &str) -> bool {
        self.possible_syndics.iter().any(|pattern| glob::matches(pattern, id))
    }

    pub fn is_syndic(&self, id: &str) -> bool {
        self.syndics.borrow().contains(id)
    }

    pub fn syndics(&self) -> Vec<String> {
        self.syndics.borrow().iter().cloned().collect()
    }

    fn set_syndic(&self, id: &str, is_syndic: bool) {
        let mut syndics = self.syndics.borrow_mut();
        if is_syndic && self.may_be_syndic(id) {
            syndics.insert(id.to_owned())
        } else {
            syndics.remove(id)
        };
    }

    pub fn get(&self, id: &str) -> Option<Rc<Minion>> {
        self.minions.borrow().get(id).cloned()
    }

    pub fn len(&self) -> usize {
        self.minions.borrow().len()
    }

    /// Sorted.
    pub fn ids(&self) -> Arc<[String]> {
        self.ids
            .borrow_mut()
            .get_or_insert_with(|| self.minions.borrow().keys().map(ToString::to_string).collect())
            .clone()
    }
}

impl Master {
    /// Follows a change to an id's accepted key. All that an old key could do ends now.
    pub(super) fn set_accepted(&'static self, id: &str, pem: Option<&str>) {
        let known = self.registry.get(id);
        if known.as_ref().map(|minion| minion.fingerprint()) == pem.map(|pem| fingerprint(pem, Algorithm::Sha256)) {
            return;
        }
        self.registry.ids.take();
        if let Some(minion) = known {
            self.registry.minions.borrow_mut().remove(id);
            minion.is_revoked.set(true);
            self.registry.set_syndic(id, false);
            for peer in minion.connections.take().iter().filter_map(Weak::upgrade) {
                peer.close();
            }
            self.subscribers.dismiss(id);
            self.abandon_jobs(id);
            self.remove_inherited(id);
        }
        let Some(pem) = pem else { return };
        let minion = Minion {
            id: id.into(),
            pem: pem.into(),
            is_revoked: Cell::new(false),
            is_natron: Cell::new(false),
            address: Cell::new(None),
            tok: RefCell::default(),
            repeats: RefCell::new(Repeats::since(self.began)),
            refreshed: Cell::new(0),
            is_starting: Cell::new(false),
            mine: tokio::sync::Mutex::default(),
            highstate: RefCell::new(self.store.fact(Fact::Highstate, id).ok().flatten()),
            drifted: Cell::new(
                self.store.with_fact(Fact::Drift, id, |own| own.items().count()).ok().flatten().unwrap_or(0),
            ),
            session: RefCell::default(),
            connections: RefCell::default(),
            stored: Default::default(),
        };
        _ = self
            .store
            .with_fact(Fact::Session, id, |stored| minion.resume(stored))
            .inspect_err(|problem| tracing::error!("{problem}"));
        self.registry.minions.borrow_mut().insert(minion.id.clone(), Rc::new(minion));
        let is_stored = || self.store.fact(Fact::Syndic, id).is_ok_and(|fact| fact.is_some());
        self.registry.set_syndic(id, self.registry.may_be_syndic(id) && is_stored());
        self.presence_changed(id);
    }

    /// Deletes what is stored about the holder of a key that is gone.
    pub(super) fn forget(&'static self, id: &str) {
        for fact in self.facts_to_forget() {
            self.note(Change::Fact { fact: *fact, id: id.to_owned(), value: None });
        }
        self.remove_inherited(id);
    }

    fn facts_to_forget(&self) -> &'static [Fact] {
        if self.config.opts.flag("preserve_minion_cache") { &[Fact::Session, Fact::Syndic] } else { &Fact::OF_A_MINION }
    }

    /// Those of which something is stored that goes with their key.
    pub(super) fn ids_with_data(&self) -> Result<BTreeSet<String>> {
        let mut ids = BTreeSet::new();
        for fact in self.facts_to_forget() {
            ids.extend(self.store.ids_with(*fact)?);
        }
        if self.facts_to_forget().contains(&Fact::Pillar) {
            ids.extend(self.store.ids_with_pillar_results()?);
        }
        Ok(ids)
    }

    fn remove_inherited(&self, id: &str) {
        if !self.config.opts.flag("preserve_minion_cache") {
            inherit::remove_minion_data(&self.config.cachedir, id);
        }
    }

    /// A key may have been deleted or replaced while the master was down.
    pub(super) fn forget_removed_minions(&'static self) -> Result<()> {
        let mut departed = self.open_jobs.minions();
        departed.extend(self.ids_with_data()?);
        // In a cluster, a key that has just been accepted may be in the store and not yet in its file.
        departed.retain(|id| {
            self.registry.get(id).is_none() && (self.cluster.is_none() || self.is_deleted(id).unwrap_or(false))
        });
        // A stored session that its minion did not resume is an earlier key's. A cluster's keys change only through a
        // running master, which has seen to it.
        for id in self.store.ids_with(Fact::Session)?.into_iter().filter(|_| self.cluster.is_none()) {
            let is_unused = self.registry.get(&id).is_some_and(|minion| minion.session().is_none());
            if is_unused && self.store.fact(Fact::Session, &id)?.is_some() {
                departed.insert(id);
            }
        }
        for id in departed {
            self.abandon_jobs(&id);
            self.forget(&id);
        }
        Ok(())
    }

    /// Its session, which begins now if it has none.
    pub(super) fn session_of(&'static self, minion: &Minion) -> Session {
        minion.session().filter(|session| !self.is_stale(minion, session)).unwrap_or_else(|| self.renew_session(minion))
    }

    /// Sessions end between three quarters and all of `publish_session`, so that a fleet's do not end together.
    pub(super) fn is_stale(&self, minion: &Minion, session: &Session) -> bool {
        let life = clock::micros(self.config.publish_session);
        let share = Micros::from(minion.id.bytes().fold(0_u8, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte)));
        session.requests.cipher() != self.identity.cipher
            || (life > 0 && clock::now() - session.since > life - life / 1024 * share)
    }

    /// Makes a new key for its requests. Nothing recorded under the old one can be replayed.
    pub(super) fn renew_session(&'static self, minion: &Minion) -> Session {
        let fresh = || Secret::generate_for(self.identity.cipher);
        let kept = minion.session().map(|old| old.publish).filter(|key| key.cipher() == self.identity.cipher);
        let publish = kept.unwrap_or_else(fresh);
        let session = Session { publish, requests: fresh(), since: clock::now() };
        minion.session.replace(Some(session.clone()));
        minion.repeats.take();
        let value = packed! {
            "key" => minion.fingerprint(),
            "publish" => session.publish.text(),
            "requests" => session.requests.text(),
            "since" => session.since,
        };
        self.note(Change::Fact { fact: Fact::Session, id: minion.id.to_string(), value: Some(value) });
        session
    }

    /// Stores something that a minion said of itself, unless it is stored already.
    pub(super) async fn remember(&'static self, minion: &Minion, fact: Fact, value: Packed) -> Result<()> {
        let is_stored =
            minion.stored_hash(fact).is_some_and(|hash| hash.get() == Some(self.registry.hasher.hash_one(&value)));
        if !is_stored && !minion.is_revoked.get() {
            self.commit(Change::Fact { fact, id: minion.id.to_string(), value: Some(value) }).await?;
        }
        Ok(())
    }

    /// Follows a fact that has been stored.
    pub(super) fn learn(&'static self, fact: Fact, id: &str, value: Option<Packed>) {
        let Some(minion) = self.registry.get(id) else { return };
        if fact == Fact::Syndic {
            self.registry.set_syndic(id, value.is_some());
        } else if let Some(hash) = minion.stored_hash(fact) {
            hash.set(value.map(|value| self.registry.hasher.hash_one(&value)));
        } else if fact == Fact::Drift {
            minion.drifted.set(value.map_or(0, |own| own.view().items().count()));
        } else if fact == Fact::Highstate {
            minion.highstate.replace(value);
        } else if let (Fact::Session, Some(stored), Some(_)) = (fact, value, self.cluster) {
            // If two masters begin a session at once, the later one in the stream holds on both.
            minion.resume(stored.view());
        }
    }

    pub(super) async fn inherit_minion_data(&'static self) -> Result<()> {
        for ids in self.registry.ids().chunks(200) {
            let is_unknown =
                |id: &&String| self.store.with_fact(Fact::Grains, id, |_| ()).is_ok_and(|known| known.is_none());
            let changes = ids.iter().filter(is_unknown).flat_map(|id| inherit::minion_data(&self.config.cachedir, id));
            for commit in changes.map(|change| self.commit(change)).collect::<Vec<_>>() {
                commit.await?;
            }
        }
        Ok(())
    }
}
