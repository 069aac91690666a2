//! Writes this master's changes to a stream, in order.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Instant;

use async_nats::Error;
use natron_data::digest;
use natron_data::msgpack::{Binary, Packed};
use natron_data::{fields, packed};
use tokio::sync::Notify;

use super::link::NATS_TIMEOUT;
use super::{BEAT, CUT_OFF, Cluster, Stream};
use crate::store::{Change, Fact, Reader};

/// A larger change goes ahead in parts, which its own message then lists.
const PART: usize = 256 << 10;
const BATCH: usize = 500;

struct Outgoing {
    number: u64,
    /// What it is about. In the stream of facts, it replaces the last message about the same.
    topic: String,
    /// Sealed.
    change: Packed,
    /// Whether the fact that it replaces may have gone in parts.
    replaces_parts: bool,
    since: Instant,
}

#[derive(Default)]
pub(super) struct Queue {
    waiting: RefCell<VecDeque<Outgoing>>,
    filled: Notify,
}

pub(super) fn topic_of(fact: Fact, id: &str) -> String {
    format!("{}.{}", fact.name(), digest::hex(id.as_bytes()))
}

impl Cluster {
    fn part_size(&self) -> usize {
        PART.min(self.link.client.max_payload() / 2).max(1024)
    }

    /// All the changes of one job go to one stream, so that they stay in order.
    pub(super) fn enqueue(&self, number: u64, change: &Change, store: &Reader) {
        let held = |jid: &str| (&self.held, format!("{jid}.job"));
        let (stream, topic) = match change {
            Change::Fact { fact, id, .. } => (&self.facts, topic_of(*fact, id)),
            Change::Job { job, .. } | Change::Restated { job, .. } if job.is_held => held(&job.jid),
            Change::Mark { jid, .. } | Change::Result { jid, .. } | Change::Joined { jid, .. }
                if store.is_held(jid).unwrap_or(false) =>
            {
                held(jid)
            }
            _ => (&self.jobs, "job".to_owned()),
        };
        let replaces_parts = match change {
            Change::Fact { fact, id, .. } => store.has_fact_over(*fact, id, self.part_size() / 2).unwrap_or(true),
            _ => false,
        };
        let change = Packed::of(Binary(&self.secret.seal(b"", change.pack().view())));
        stream.queue.waiting.borrow_mut().push_back(Outgoing {
            number,
            topic,
            change,
            replaces_parts,
            since: Instant::now(),
        });
        stream.queue.filled.notify_one();
    }

    async fn purge(&self, stream: &Stream, subjects: &str) -> Result<(), Error> {
        let filter = format!("{}.{subjects}", stream.subject);
        self.link.jetstream.get_stream_no_info(stream.name()).await?.purge().filter(filter).await?;
        Ok(())
    }

    /// Every master does it as its store lets the jobs go, so one failure leaves nothing behind.
    pub(in crate::daemon) async fn drop_held_jobs(&self, jids: Vec<String>) {
        for jid in jids {
            if let Err(cause) = self.purge(&self.held, &format!("*.{jid}.>")).await {
                tracing::warn!("the job {jid} stays in the stream {}: {cause}", self.held.name());
            }
        }
    }

    pub(super) async fn send_all(&self, stream: &Stream) {
        let mut batch = VecDeque::new();
        let mut beat = tokio::time::Instant::now();
        loop {
            // One that is sent twice does no harm, so after a failure all that are not confirmed go again.
            let mut waiting = stream.queue.waiting.take();
            waiting.retain(|outgoing| outgoing.since.elapsed() < CUT_OFF);
            batch.retain(|outgoing: &Outgoing| outgoing.since.elapsed() < CUT_OFF);
            batch.extend(waiting.drain(..waiting.len().min(BATCH - batch.len())));
            stream.queue.waiting.replace(waiting);
            if beat <= tokio::time::Instant::now() {
                beat = tokio::time::Instant::now() + BEAT;
                let message = packed! { "from" => self.me, "beat" => self.began.elapsed().as_secs_f64() }.into_bytes();
                _ = tokio::time::timeout(
                    BEAT,
                    self.link.client.publish(format!("{}.change.beat.{}", stream.subject, self.seat), message.into()),
                )
                .await;
            }
            if batch.is_empty() {
                _ = tokio::time::timeout_at(beat, stream.queue.filled.notified()).await;
            } else if let Err(cause) = self.send_batch(stream, &mut batch).await {
                tracing::info!("the stream {} did not take a change: {cause}", stream.name());
                tokio::time::sleep(BEAT / 5).await;
            }
        }
    }

    /// Takes off the batch each change that is confirmed.
    async fn send_batch(&self, stream: &Stream, batch: &mut VecDeque<Outgoing>) -> Result<(), Error> {
        let publish = async |kind: &str, topic: &str, bytes: Vec<u8>| {
            let sent = self.link.jetstream.publish(format!("{}.{kind}.{topic}", stream.subject), bytes.into());
            Ok::<_, Error>(tokio::time::timeout(NATS_TIMEOUT, sent).await??)
        };
        let size = self.part_size();
        let mut confirmations = Vec::new();
        for Outgoing { number, topic, change, replaces_parts, .. } in batch.iter() {
            if *replaces_parts && change.bytes().len() <= size {
                self.purge(stream, &format!("part.{topic}.*")).await?;
            }
            let (head, mut parts) = (fields! { "from" => self.me, "number" => number }, Vec::new());
            for (index, part) in change.bytes().chunks(size).enumerate().filter(|_| change.bytes().len() > size) {
                parts.push(publish("part", &format!("{topic}.{index}"), part.to_vec()).await?.await?.sequence);
            }
            let message = if parts.is_empty() { head.with("change", change) } else { head.with("parts", parts) };
            confirmations.push(publish("change", topic, message.finish().into_bytes()).await?);
        }
        for confirmation in confirmations {
            confirmation.await?;
            batch.pop_front();
        }
        Ok(())
    }
}
