//! Reads a stream from where the store left off, and applies each change.

use std::time::{Duration, Instant};

use async_nats::Error;
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use async_nats::jetstream::stream::RawMessageErrorKind;
use futures_util::StreamExt;
use natron_data::msgpack::{Packed, View};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::link::PATIENCE;
use super::{BEAT, Cluster, Stream};
use crate::daemon::Master;
use crate::daemon::journal::Entry;
use crate::store::{Change, State};

const BATCH: usize = 2000;
const BATCH_BYTES: usize = 8 << 20;

impl Master {
    pub(super) async fn follow_stream(&'static self, cluster: &Cluster, stream: &Stream, mut position: u64) {
        loop {
            if let Err(cause) = self.read_stream(cluster, stream, &mut position).await {
                log::info!("the stream {} is read again from {position}: {cause}", stream.name);
                tokio::time::sleep(BEAT / 5).await;
            }
        }
    }

    /// The store keeps the position, so NATS need not: at any doubt, a new consumer starts from there.
    async fn read_stream(&'static self, cluster: &Cluster, stream: &Stream, position: &mut u64) -> Result<(), Error> {
        let config = pull::Config {
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: *position + 1 },
            ack_policy: AckPolicy::None,
            filter_subject: format!("{}.change.>", stream.subject),
            inactive_threshold: Duration::from_secs(30),
            num_replicas: 1,
            memory_storage: true,
            ..pull::Config::default()
        };
        let consumer = cluster.link.jetstream.create_consumer_on_stream(config, &stream.name).await?;
        let (mut count, mut last_word) = (0, Instant::now());
        while last_word.elapsed() < 3 * BEAT {
            let mut batch =
                timeout(PATIENCE, consumer.batch().max_messages(BATCH).max_bytes(BATCH_BYTES).expires(BEAT).messages())
                    .await??;
            let (mut level_at, mut is_changed) = (None, false);
            while let Some(message) = timeout(2 * BEAT, batch.next()).await? {
                // NATS ends a batch that is full with an error, and one that is broken shows as a gap or as silence.
                let Ok(message) = message else { break };
                let info = message.info()?;
                count += 1;
                if info.consumer_sequence != count {
                    return Err("a message went missing".into());
                }
                if info.stream_sequence > *position {
                    is_changed |= self.take_message(cluster, stream, &message.payload, info.stream_sequence).await?;
                    *position = info.stream_sequence;
                }
                last_word = Instant::now();
                level_at = cluster.beat_time(&message.payload).or(level_at);
            }
            if is_changed {
                self.wait_for_store(stream, *position).await;
            }
            stream.heard.update(|heard| level_at.max(heard));
        }
        Err("it has gone quiet".into())
    }

    async fn wait_for_store(&self, stream: &Stream, position: u64) {
        let (done, stored) = oneshot::channel();
        let nothing = Change::Mark { jid: String::new(), ids: Vec::new(), state: State::Lost, reason: None };
        self.journal.apply(Entry {
            change: nothing,
            is_own: false,
            position: Some((stream.lineage.clone(), position)),
            done: Some(done),
        });
        _ = stored.await;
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
        let change = match message.get("parts") {
            Some(parts) => cluster.assemble(stream, parts).await?.and_then(|whole| Change::unpack(whole.view())),
            None => Change::unpack(message.field("change")),
        };
        let Some(change) = change else {
            log::warn!(
                "message {position} of the stream {} is passed over: it is damaged, or its parts have been replaced",
                stream.name
            );
            return Ok(false);
        };
        let is_own = message.text("from") == Some(&cluster.me);
        let done = is_own.then(|| cluster.awaited.borrow_mut().remove(&number.cast_unsigned())).flatten();
        self.journal.apply(Entry { change, is_own, position: Some((stream.lineage.clone(), position)), done });
        Ok(true)
    }
}

impl Cluster {
    /// When this master sent a beat. Whatever the stream held then has come before it.
    fn beat_time(&self, bytes: &[u8]) -> Option<Instant> {
        let beat = View::parse(bytes).ok().filter(|message| message.text("from") == Some(&self.me))?;
        Some(self.began + Duration::try_from_secs_f64(beat.field("beat").as_float()?).ok()?)
    }

    async fn assemble(&self, stream: &Stream, parts: View<'_>) -> Result<Option<Packed>, Error> {
        let (stream, mut whole) = (self.link.jetstream.get_stream_no_info(&stream.name).await?, Vec::new());
        for position in parts.items().filter_map(View::as_int) {
            match stream.get_raw_message(position.cast_unsigned()).await {
                Err(cause) if cause.kind() == RawMessageErrorKind::NoMessageFound => return Ok(None),
                part => whole.extend_from_slice(&part?.payload),
            }
        }
        Ok(Packed::parse(whole).ok())
    }
}
