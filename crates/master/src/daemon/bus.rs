//! Events, with Salt's tags. The master tells listeners of them, and never acts on one.

use std::cell::RefCell;
use std::rc::Rc;

use natron_data::msgpack::Map;
use natron_ipc::Event;
use natron_ipc::master::Message;

use super::cluster::Cluster;
use super::outbox::Outbox;
use super::returners::Returners;
use crate::access::without_credentials;
use crate::clock;

pub(super) struct Bus {
    listeners: RefCell<Vec<Rc<Outbox>>>,
    /// It alone hears credentials, as it may have to check the secret of a webhook.
    reactor: RefCell<Option<Rc<Outbox>>>,
    cluster: Option<&'static Cluster>,
    returners: &'static Returners,
}

impl Bus {
    pub fn new(cluster: Option<&'static Cluster>, returners: &'static Returners) -> Self {
        Self { listeners: RefCell::default(), reactor: RefCell::default(), cluster, returners }
    }

    pub fn listen(&self, outbox: &Rc<Outbox>) {
        let mut listeners = self.listeners.borrow_mut();
        listeners.retain(|other| !other.is_closed() && !Rc::ptr_eq(other, outbox));
        listeners.push(outbox.clone());
    }

    /// In a cluster, an event is answered where it began, so the reactor hears only this master's.
    pub fn listen_as_reactor(&self) -> Rc<Outbox> {
        self.reactor.borrow_mut().insert(Rc::default()).clone()
    }

    /// Fires an event that does not follow from a stored change, so the other masters must be told of it.
    pub fn fire(&self, tag: &str, data: impl FnOnce() -> Map) {
        let Some(cluster) = self.cluster else { return self.tell(tag, true, data) };
        let data = data();
        cluster.share_event(tag, &without_credentials(data.clone().finish().view()));
        self.tell(tag, true, || data);
    }

    /// Tells this master's listeners. `data` must have no `_stamp`, and is made only if there are any.
    pub fn tell(&self, tag: &str, is_own: bool, data: impl FnOnce() -> Map) {
        let mut listeners = self.listeners.borrow_mut();
        listeners.retain(|outbox| !outbox.is_closed());
        let reactor = self.reactor.borrow().clone().filter(|_| is_own);
        let is_returned = is_own && self.returners.wants_event(tag);
        if listeners.is_empty() && reactor.is_none() && !is_returned {
            return;
        }
        let data = data().with("_stamp", clock::stamp()).finish();
        if is_returned {
            self.returners.add_event(tag, &without_credentials(data.view()).finish());
        }
        let message = |data| Rc::new(Message::Event(Event { tag: tag.to_owned(), data }));
        if !listeners.is_empty() {
            let masked = message(without_credentials(data.view()).finish());
            for outbox in listeners.iter() {
                outbox.push(masked.clone());
            }
        }
        if let Some(reactor) = reactor {
            reactor.push(message(data));
        }
    }
}
