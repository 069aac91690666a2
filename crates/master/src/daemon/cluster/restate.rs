//! Gives the streams what this master has and they lack. NATS may lose its disk, but each master's store is whole.

use std::collections::HashSet;
use std::time::Instant;

use async_nats::Error;
use futures_util::TryStreamExt;
use natron_data::Result;
use natron_data::digest::Algorithm;

use super::identity::Identity;
use super::send::topic_of;
use super::{BEAT, Cluster};
use crate::daemon::Master;
use crate::store::{Change, Fact, KeyFile};

/// Among the store's positions, it has a digest of the streams that this master last gave everything to.
pub(super) const RESTATED: &str = "restated";

/// How much may await its confirmation at once.
const MOST_CHANGES: usize = 200;
const MOST_BYTES: usize = 4 << 20;

/// What the store had when it first met these streams.
pub(super) struct Arrears {
    streams: u64,
    jids: Vec<String>,
    has_keys: bool,
}

impl Master {
    /// `None` if these streams have been given everything. Call it before they are read.
    pub(super) fn arrears(&self, cluster: &Cluster, identity: &Identity) -> Result<Option<Arrears>> {
        let lineages = cluster.streams().map(|stream| stream.lineage.borrow().clone()).join(" ");
        let digest = Algorithm::Sha256.digest(format!("{lineages} {}", identity.sequence).as_bytes());
        let streams = u64::from_le_bytes(std::array::from_fn(|index| digest[index]));
        if self.store.position(RESTATED)? == Some(streams) {
            return Ok(None);
        }
        Ok(Some(Arrears { streams, jids: self.store.jids()?, has_keys: !self.store.ids_with(Fact::Keys)?.is_empty() }))
    }

    pub(super) async fn restate(
        &'static self,
        cluster: &'static Cluster,
        identity: &Identity,
        arrears: Option<Arrears>,
    ) -> Result<(), Error> {
        let began = Instant::now();
        while cluster.streams().iter().any(|stream| stream.heard.get().is_none_or(|heard| heard < began)) {
            tokio::time::sleep(BEAT / 20).await;
        }
        if identity.exposed.is_some() {
            return self.seal_streams(cluster).await;
        }
        let in_stream = cluster.read_key_changes().await?;
        self.compare_keys(in_stream).await.map_err(|problem| problem.to_string())?;
        let Some(arrears) = arrears else {
            cluster.has_joined.set(true);
            return Ok(());
        };
        if arrears.has_keys && !cluster.has_joined.get() {
            // This master may have missed a deletion that only the running ones still know. They speak in this time.
            tokio::time::sleep(5 * BEAT).await;
        }
        cluster.has_joined.set(true);
        let facts = cluster.link.jetstream.get_stream_no_info(cluster.facts.name()).await?;
        let subjects = facts.info_with_subjects(format!("{}.change.>", cluster.facts.subject)).await?;
        let subjects = subjects.map_ok(|(subject, _)| subject).try_collect().await?;
        Ok(self.restate_data(cluster, &subjects, arrears).await.map_err(|problem| problem.to_string())?)
    }

    /// Streams from before sealing hold pillar and the private key in the clear. The store has all that they have, so
    /// they are emptied, and then filled again as after any loss.
    async fn seal_streams(&self, cluster: &Cluster) -> Result<(), Error> {
        self.commits.flush(None).await.map_err(|problem| problem.to_string())?;
        // Another master may have done it meanwhile. The facts go last, as they show that it has yet to be done.
        if cluster.link.identity(&cluster.facts, &cluster.key.public()).await?.exposed.is_some() {
            for stream in [&cluster.jobs, &cluster.facts] {
                cluster.link.jetstream.get_stream_no_info(stream.name()).await?.purge().await?;
            }
        }
        Err("they have been emptied, to be filled again with sealed messages".into())
    }

    /// It does not rely on positions, so no loss in NATS can bring a deleted key back.
    async fn compare_keys(&'static self, in_stream: Vec<Change>) -> Result<()> {
        let mut shared = HashSet::new();
        for change in in_stream {
            let Change::Fact { fact: Fact::Keys, id: path, value: Some(value) } = &change else { continue };
            let theirs = KeyFile::unpack(value.view());
            let is_known = self.store.key_file(path)?.as_ref() == Some(&theirs);
            shared.insert(path.clone());
            if !is_known {
                // If the store has a later version, that is then sent in its place.
                drop(self.commits.store(change, None));
            }
        }
        self.commits.flush(None).await?;
        let unshared = self.store.ids_with(Fact::Keys)?.into_iter().filter(|path| !shared.contains(path));
        self.commit_all(unshared.filter_map(|path| self.restate_fact(Fact::Keys, path).transpose())).await?;
        for id in self.ids_with_data()? {
            self.forget_if_deleted(&id)?;
        }
        Ok(())
    }

    pub(super) fn restate_fact(&self, fact: Fact, id: String) -> Result<Option<Change>> {
        Ok(self.store.fact(fact, &id)?.map(|value| Change::Fact { fact, id, value: Some(value) }))
    }

    async fn restate_data(
        &'static self,
        cluster: &Cluster,
        subjects: &HashSet<String>,
        arrears: Arrears,
    ) -> Result<()> {
        for fact in Fact::OF_A_MINION.into_iter().chain(Fact::OF_OPERATORS) {
            let mut ids = self.store.ids_with(fact)?;
            ids.retain(|id| !subjects.contains(&format!("{}.change.{}", cluster.facts.subject, topic_of(fact, id))));
            let kept = ids.into_iter().filter(|id| !self.is_deleted(id).unwrap_or(true));
            self.commit_all(kept.filter_map(|id| self.restate_fact(fact, id).transpose())).await?;
        }
        let of_job = |jid| -> Box<dyn Iterator<Item = Result<Change>>> {
            match self.store.restate_job(jid) {
                Ok(changes) => Box::new(changes),
                Err(problem) => Box::new(std::iter::once(Err(problem))),
            }
        };
        self.commit_all(arrears.jids.iter().map(String::as_str).flat_map(of_job)).await?;
        self.commits.flush(Some((RESTATED.to_owned(), arrears.streams))).await
    }

    async fn commit_all(&'static self, changes: impl Iterator<Item = Result<Change>>) -> Result<()> {
        let mut awaited = Vec::new();
        let mut bytes = 0;
        for change in changes {
            let change = change?;
            bytes += change.pack().bytes().len();
            awaited.push(self.commit(change));
            if awaited.len() >= MOST_CHANGES || bytes >= MOST_BYTES {
                bytes = 0;
                for commit in awaited.drain(..) {
                    commit.await?;
                }
            }
        }
        for commit in awaited {
            commit.await?;
        }
        Ok(())
    }
}
