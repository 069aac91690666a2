//! Writes this master's changes to a stream, in order.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Instant;

use async_nats::Error;
use natron_data::digest;
use natron_data::msgpack::Packed;
use natron_data::{fields, packed};
use tokio::sync::Notify;

use super::link::PATIENCE;
use super::{BEAT, CUT_OFF, Cluster, Stream};
use crate::store::Change;

/// A larger change goes ahead in parts, which its own message then lists.
const PART: usize = 256 << 10;
const BATCH: usize = 500;

struct Outgoing {
    number: u64,
    /// What it is about. In the stream of facts, it replaces the last message about the same.
    topic: String,
    change: Packed,
    since: Instant,
}

#[derive(Default)]
pub(super) struct Queue {
    waiting: RefCell<VecDeque<Outgoing>>,
    filled: Notify,
}

impl Queue {
    pub fn push(&self, number: u64, change: &Change) {
        let topic = match change {
            Change::Fact { fact, id, .. } => format!("{}.{}", fact.name(), digest::hex(id.as_bytes())),
            _ => "job".to_owned(),
        };
        self.waiting.borrow_mut().push_back(Outgoing { number, topic, change: change.pack(), since: Instant::now() });
        self.filled.notify_one();
    }
}

impl Cluster {
    pub(super) async fn send_all(&self, stream: &Stream) {
        let (mut batch, mut beat) = (VecDeque::new(), tokio::time::Instant::now());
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
                log::info!("the stream {} did not take a change: {cause}", stream.name);
                tokio::time::sleep(BEAT / 5).await;
            }
        }
    }

    /// Takes off the batch each change that is confirmed.
    async fn send_batch(&self, stream: &Stream, batch: &mut VecDeque<Outgoing>) -> Result<(), Error> {
        let publish = async |kind: &str, topic: &str, bytes: Vec<u8>| {
            let sent = self.link.jetstream.publish(format!("{}.{kind}.{topic}", stream.subject), bytes.into());
            Ok::<_, Error>(tokio::time::timeout(PATIENCE, sent).await??)
        };
        let (size, mut confirmations) = (PART.min(self.link.client.max_payload() / 2).max(1024), Vec::new());
        for Outgoing { number, topic, change, .. } in batch.iter() {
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
