//! Events, with Salt's tags. The master tells listeners of them, and never acts on one.

use std::cell::RefCell;
use std::rc::Rc;

use natron_data::msgpack::Map;
use natron_data::packed;

use super::Master;
use super::outbox::Outbox;
use crate::clock;

#[derive(Default)]
pub(super) struct Bus(RefCell<Vec<Rc<Outbox>>>);

impl Bus {
    /// Each message has the tag under `event`, its `data`, and `own`: whether it began on this master.
    pub fn listen(&self, outbox: &Rc<Outbox>) {
        self.0.borrow_mut().retain(|other| !other.is_closed() && !Rc::ptr_eq(other, outbox));
        self.0.borrow_mut().push(outbox.clone());
    }

    /// Tells this master's listeners. `data` must have no `_stamp`, and is made only if there are any.
    pub fn tell(&self, tag: &str, is_own: bool, data: impl FnOnce() -> Map) {
        let mut listeners = self.0.borrow_mut();
        listeners.retain(|outbox| !outbox.is_closed());
        if !listeners.is_empty() {
            let event =
                Rc::new(packed! { "event" => tag, "data" => data().with("_stamp", clock::stamp()), "own" => is_own });
            listeners.iter().for_each(|outbox| outbox.push(event.clone()));
        }
    }
}

impl Master {
    /// Fires an event that does not follow from a stored change.
    pub(super) fn fire(&'static self, tag: &str, data: impl FnOnce() -> Map) {
        let Some(cluster) = &self.cluster else { return self.bus.tell(tag, true, data) };
        let data = data();
        cluster.share_event(tag, &data);
        self.bus.tell(tag, true, || data);
    }
}
