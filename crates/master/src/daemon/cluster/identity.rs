//! The one key pair that all masters have, as a minion trusts only one.
//!
//! All that masters write to NATS is sealed with a key that follows from its private half. So that half is never on the
//! disk of NATS: running masters keep it in a stream in memory, for a new master to take.

use async_nats::Error;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::{self, LastRawMessageErrorKind, StorageType};
use natron_data::{Result, error};
use natron_wire::{PrivateKey, PublicKey};

use super::Stream;
use super::link::{Link, persist};
use crate::pki::KeyDirectory;

/// What the stream of facts says of the cluster's key.
pub(super) struct Identity {
    pub public: PublicKey,
    /// Streams that are not sealed yet have the private key in its place.
    pub exposed: Option<PrivateKey>,
    /// It differs if the stream has been purged.
    pub sequence: u64,
}

impl Link {
    async fn last_message(&self, stream: &str, subject: &str) -> Result<Option<(u64, String)>, Error> {
        match self.jetstream.get_stream_no_info(stream).await?.get_last_raw_message_by_subject(subject).await {
            Ok(message) => Ok(Some((message.sequence, String::from_utf8_lossy(&message.payload).into_owned()))),
            Err(cause) if cause.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
            Err(cause) => Err(cause.into()),
        }
    }

    /// The cluster's identity, which becomes `offer` if it has none.
    pub async fn identity(&self, facts: &Stream, offer: &PublicKey) -> Result<Identity, Error> {
        let subject = format!("{}.identity", facts.subject);
        let mut stored = self.last_message(facts.name(), &subject).await?;
        if stored.is_none() {
            let first = PublishMessage::build().payload(offer.pem().into()).expected_last_subject_sequence(0);
            match self.jetstream.send_publish(subject.clone(), first).await?.await {
                Err(cause) if cause.kind() != PublishErrorKind::WrongLastSequence => return Err(cause.into()),
                _ => stored = self.last_message(facts.name(), &subject).await?,
            }
        }
        let (sequence, pem) = stored.ok_or("the cluster's key has gone again")?;
        let exposed = pem.contains("PRIVATE").then(|| PrivateKey::parse(&pem)).and_then(Result::ok);
        let public = exposed.as_ref().map(PrivateKey::public).or_else(|| PublicKey::parse(&pem).ok());
        Ok(Identity { public: public.ok_or("the cluster's key is damaged")?, exposed, sequence })
    }

    /// The stream in memory, and the key's subject there.
    async fn key_stream(&self) -> Result<(String, String), Error> {
        let config =
            stream::Config { storage: StorageType::Memory, max_messages_per_subject: 1, ..self.stream_config("key") };
        self.jetstream.get_or_create_stream(config.clone()).await?;
        Ok((config.name, self.subject("key.private")))
    }

    pub async fn offer_key(&self, key: &PrivateKey) -> Result<(), Error> {
        let (stream, subject) = self.key_stream().await?;
        let pem = key.pem();
        if self.last_message(&stream, &subject).await?.is_none_or(|(_, offered)| offered != pem) {
            self.jetstream.publish(subject, pem.into()).await?.await?;
        }
        Ok(())
    }

    async fn offered_key(&self, public: &PublicKey) -> Result<PrivateKey, Error> {
        let (stream, subject) = self.key_stream().await?;
        let offered = self.last_message(&stream, &subject).await?.and_then(|(_, pem)| PrivateKey::parse(&pem).ok());
        let absent = "no master offers it; start one that has it, or copy its master.pem and master.pub here";
        Ok(offered.filter(|key| key.public() == *public).ok_or(absent)?)
    }

    /// The first master's key pair becomes the cluster's, and a master that has none is given it.
    pub async fn settle_key(
        &self,
        facts: &Stream,
        directory: &KeyDirectory,
        kind: natron_wire::KeyType,
        bits: usize,
    ) -> Result<PrivateKey> {
        let own = directory.pair("master")?;
        let offer = own.clone().map_or_else(|| PrivateKey::generate_as(kind, bits), Ok)?;
        let identity = persist("share the master's key", async || self.identity(facts, &offer.public()).await).await;
        let key = match (own, identity.exposed) {
            (Some(own), _) if own.public() == identity.public => return Ok(own),
            (Some(_), _) => {
                return Err(error!("{} is not the cluster's key", directory.root().join("master.pem").display())
                    .hint("to take the cluster's, move master.pem and master.pub aside; minions that pinned the old one must forget it"));
            }
            (None, _) if offer.public() == identity.public => offer,
            (None, Some(exposed)) => exposed,
            (None, None) => persist("get the cluster's key", async || self.offered_key(&identity.public).await).await,
        };
        directory.write_pair("master", &key)?;
        Ok(key)
    }
}
