//! What waits to be written to one local program.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use tokio::sync::Notify;

use crate::frame;
use crate::master::Message;

/// A reader that falls this many bytes behind is cut off. One that follows a job then catches up from the store.
const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Outbox {
    queue: RefCell<VecDeque<Rc<Message>>>,
    bytes: Cell<usize>,
    is_closed: Cell<bool>,
    filled: Notify,
    emptied: Notify,
}

/// About how much memory it holds.
fn size_of_message(message: &Message) -> usize {
    let contents = match message {
        Message::Event(event) => event.tag.len() + event.data.bytes().len(),
        Message::Progress(progress) => progress.result.as_ref().map_or(0, |result| result.bytes().len()) + 128,
        Message::Reply(_) => frame::encode(message).len(),
    };
    size_of::<Message>() + contents
}

impl Outbox {
    pub fn push(&self, message: Rc<Message>) {
        if self.bytes.get() > MOST_BYTES {
            self.close();
        }
        if !self.is_closed.get() {
            self.bytes.update(|bytes| bytes + size_of_message(&message));
            self.queue.borrow_mut().push_back(message);
            self.filled.notify_one();
        }
    }

    pub fn close(&self) {
        self.is_closed.set(true);
        self.queue.take();
        self.filled.notify_one();
        self.emptied.notify_one();
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    /// All that is waiting, once there is something. `None` when it is closed.
    pub async fn take(&self) -> Option<VecDeque<Rc<Message>>> {
        while !self.is_closed() && self.queue.borrow().is_empty() {
            self.filled.notified().await;
        }
        self.bytes.set(0);
        self.emptied.notify_one();
        (!self.is_closed()).then(|| self.queue.take())
    }

    /// Waits while much is waiting already.
    pub async fn room(&self) {
        while !self.is_closed() && self.bytes.get() > MOST_BYTES / 64 {
            self.emptied.notified().await;
        }
    }
}
