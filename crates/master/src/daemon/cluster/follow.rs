//! Reads the streams from where the store left off, and applies each change.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use async_nats::Error;
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull};
use async_nats::jetstream::stream::RawMessageErrorKind;
use futures_util::StreamExt;
use futures_util::future::select_all;
use natron_data::msgpack::{Packed, View};
use tokio::time::timeout;

use super::link::NATS_TIMEOUT;
use super::restate::RESTATED;
use super::{BEAT, CUT_OFF, Cluster, Stream};
use crate::daemon::Master;
use crate::daemon::commits::Entry;
use crate::store::Change;

const BATCH: usize = 2000;
const BATCH_BYTES: usize = 8 << 20;

impl Master {
    pub(super) async fn follow_cluster(&'static self, cluster: &'static Cluster) {
        let mut failures = 0_u64;
        loop {
            let began = Instant::now();
            let Err(cause) = self.follow_streams(cluster).await;
            failures = if began.elapsed() > CUT_OFF { 1 } else { failures + 1 };
            let is_notable = failures > 4 && failures.is_power_of_two();
            if is_notable {
                tracing::warn!("the cluster's streams are opened again: {cause}")
            } else {
                tracing::info!("the cluster's streams are opened again: {cause}")
            }
            tokio::time::sleep(BEAT / 5).await;
        }
    }

    /// At any doubt it ends, and everything is looked at afresh: NATS may have lost a stream, or the end of one.
    async fn follow_streams(&'static self, cluster: &'static Cluster) -> Result<Infallible, Error> {
        for stream in cluster.streams() {
            self.find_position(cluster, stream).await?;
        }
        let identity = cluster.link.identity(&cluster.facts, &cluster.key.public()).await?;
        if identity.public != cluster.key.public() {
            return Err("they have been made again by a master with another key pair".into());
        }
        let arrears = self.arrears(cluster, &identity).map_err(|problem| problem.to_string())?;
        let restate = async {
            self.restate(cluster, &identity, arrears).await?;
            std::future::pending().await
        };
        tokio::select! {
            ended = self.read_stream(cluster, &cluster.facts) => ended,
            ended = self.read_stream(cluster, &cluster.jobs) => ended,
            ended = self.read_stream(cluster, &cluster.held) => ended,
            ended = cluster.watch_identity(identity.sequence) => ended,
            ended = restate => ended,
        }
    }

    async fn find_position(&self, cluster: &Cluster, stream: &Stream) -> Result<(), Error> {
        let found = cluster.link.jetstream.get_or_create_stream(stream.config.clone()).await?;
        let info = found.cached_info();
        let lineage = format!("{}/{}", stream.name(), info.created.unix_timestamp());
        if *stream.lineage.borrow() != lineage {
            stream.position.set(self.store.position(&lineage).map_err(|problem| problem.to_string())?.unwrap_or(0));
            stream.lineage.replace(lineage);
        }
        if info.state.last_sequence < stream.position.get() {
            tracing::warn!("NATS has lost the end of the stream {}, which the masters now make up", stream.name());
            stream.position.set(0);
            _ = self.commits.flush(Some((RESTATED.to_owned(), 0))).await;
            _ = self.commits.flush(stream.place(0)).await;
        }
        Ok(())
    }

    /// The store keeps the position, so NATS need not.
    async fn read_stream(&'static self, cluster: &Cluster, stream: &Stream) -> Result<Infallible, Error> {
        let consumer = cluster.consumer(stream, ">", stream.position.get() + 1).await?;
        let mut count = 0;
        let mut last_word = Instant::now();
        while last_word.elapsed() < 3 * BEAT {
            let mut batch = timeout(
                NATS_TIMEOUT,
                consumer.batch().max_messages(BATCH).max_bytes(BATCH_BYTES).expires(BEAT).messages(),
            )
            .await??;
            let mut level_at = None;
            let mut is_changed = false;
            while let Some(message) = timeout(2 * BEAT, batch.next()).await? {
                // NATS ends a batch that is full with an error, and one that is broken shows as a gap or as silence.
                let Ok(message) = message else { break };
                let info = message.info()?;
                count += 1;
                if info.consumer_sequence != count {
                    return Err("a message went missing".into());
                }
                if info.stream_sequence > stream.position.get() {
                    is_changed |= self.take_message(cluster, stream, &message.payload, info.stream_sequence).await?;
                    stream.position.set(info.stream_sequence);
                }
                last_word = Instant::now();
                level_at = cluster.beat_time(&message.payload).or(level_at);
            }
            if is_changed {
                _ = self.commits.flush(stream.place(stream.position.get())).await;
            }
            stream.heard.update(|heard| level_at.max(heard));
        }
        Err("it has gone quiet".into())
    }

    /// Returns whether it held a change.
    async fn take_message(
        &self,
        cluster: &Cluster,
        stream: &Stream,
        bytes: &[u8],
        position: u64,
    ) -> Result<bool, Error> {
        let message = View::parse(bytes).unwrap_or(View::NIL);
        let Some(number) = message.field("number").as_int() else { return Ok(false) };
        let Some(change) = cluster.change_in(stream, message).await? else {
            tracing::warn!(
                "message {position} of the stream {} is passed over: it is damaged, or its parts have been replaced",
                stream.name()
            );
            return Ok(false);
        };
        let is_own = message.text("from") == Some(&cluster.me);
        let done = is_own.then(|| cluster.awaited.borrow_mut().remove(&number.cast_unsigned())).flatten();
        self.commits.apply(Entry { change, is_own, position: stream.place(position), done });
        Ok(true)
    }
}

impl Cluster {
    async fn consumer(&self, stream: &Stream, topics: &str, start_sequence: u64) -> Result<PullConsumer, Error> {
        let config = pull::Config {
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence },
            ack_policy: AckPolicy::None,
            filter_subject: format!("{}.change.{topics}", stream.subject),
            inactive_threshold: Duration::from_secs(30),
            num_replicas: 1,
            memory_storage: true,
            ..pull::Config::default()
        };
        // NATS may place it on a server that has just died, and then gives no answer. So the request is made again
        // until one is answered, and the spare consumers expire.
        let request = async |turn| {
            tokio::time::sleep(BEAT / 4 * turn).await;
            self.link.jetstream.create_consumer_on_stream(config.clone(), stream.name()).await
        };
        Ok(select_all((0..8).map(|turn| Box::pin(request(turn)))).await.0?)
    }

    /// What the stream of facts has on every key file.
    pub(super) async fn read_key_changes(&self) -> Result<Vec<Change>, Error> {
        let consumer = self.consumer(&self.facts, "keys.*", 1).await?;
        let mut changes = Vec::new();
        let mut count = 0;
        let mut pending = consumer.cached_info().num_pending;
        while pending > 0 {
            let before = count;
            let mut batch = timeout(NATS_TIMEOUT, consumer.fetch().max_messages(BATCH).messages()).await??;
            while let Some(Ok(message)) = timeout(NATS_TIMEOUT, batch.next()).await? {
                let info = message.info()?;
                count += 1;
                if info.consumer_sequence != count {
                    return Err("a key went missing".into());
                }
                pending = info.pending;
                changes.extend(self.change_in(&self.facts, View::parse(&message.payload).unwrap_or(View::NIL)).await?);
            }
            if count == before {
                pending = consumer.get_info().await?.num_pending;
            }
        }
        Ok(changes)
    }

    /// Ends when the stream of facts has been purged. Meanwhile it keeps the key on offer for new masters.
    async fn watch_identity(&self, sequence: u64) -> Result<Infallible, Error> {
        loop {
            if let Err(cause) = self.link.offer_key(&self.key).await {
                tracing::info!("the key pair is not on offer to new masters: {cause}");
            }
            tokio::time::sleep(3 * BEAT).await;
            if self.link.identity(&self.facts, &self.key.public()).await.is_ok_and(|now| now.sequence != sequence) {
                return Err("they have been purged".into());
            }
        }
    }

    async fn change_in(&self, stream: &Stream, message: View<'_>) -> Result<Option<Change>, Error> {
        let whole = match message.get("parts") {
            Some(parts) => self.assemble(stream, parts).await?,
            None => message.get("change").map(View::to_packed),
        };
        // A map is from before the streams were sealed.
        let opened = whole.and_then(|whole| match whole.view().as_bytes() {
            Some(sealed) => self.secret.open(b"", sealed),
            None => Some(whole),
        });
        Ok(opened.and_then(|change| Change::unpack(change.view())))
    }

    /// When this master sent a beat. Whatever the stream held then has come before it.
    fn beat_time(&self, bytes: &[u8]) -> Option<Instant> {
        let beat = View::parse(bytes).ok().filter(|message| message.text("from") == Some(&self.me))?;
        Some(self.began + Duration::try_from_secs_f64(beat.field("beat").as_float()?).ok()?)
    }

    async fn assemble(&self, stream: &Stream, parts: View<'_>) -> Result<Option<Packed>, Error> {
        let stream = self.link.jetstream.get_stream_no_info(stream.name()).await?;
        let mut whole = Vec::new();
        for position in parts.items().filter_map(View::as_int) {
            match stream.get_raw_message(position.cast_unsigned()).await {
                Err(cause) if cause.kind() == RawMessageErrorKind::NoMessageFound => return Ok(None),
                part => whole.extend_from_slice(&part?.payload),
            }
        }
        Ok(Packed::parse(whole).ok())
    }
}
