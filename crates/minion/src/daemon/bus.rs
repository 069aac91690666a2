//! The minion's own event bus.

use std::cell::RefCell;
use std::rc::Rc;

use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Result, fields, packed};
use natron_ipc::master::Message;
use natron_ipc::outbox::Outbox;
use natron_ipc::{Event, clock, event_socket};
use tokio::task::spawn_local;

use super::Daemon;
use crate::event_sockets::EventSockets;
use crate::{beacons, control};

/// How the tags begin with which Salt's own processes steer their minion, and on which this one does not act.
const COMMANDS: [&str; 5] =
    ["manage_schedule", "manage_beacons", "environ_setenv", "_minion_mine", "__master_req_channel_payload"];

#[derive(Default)]
pub(super) struct Bus {
    listeners: RefCell<Vec<Rc<Outbox>>>,
}

impl Bus {
    pub fn listen(&self) -> Rc<Outbox> {
        let outbox = Rc::new(Outbox::default());
        let mut listeners = self.listeners.borrow_mut();
        listeners.retain(|other| !other.is_closed());
        listeners.push(outbox.clone());
        outbox
    }

    /// `data` must have no `_stamp`, and is made only if anyone listens.
    pub fn fire(&self, tag: &str, data: impl FnOnce() -> Map) {
        let mut listeners = self.listeners.borrow_mut();
        listeners.retain(|outbox| !outbox.is_closed());
        if !listeners.is_empty() {
            let data = data().with("_stamp", clock::stamp()).finish();
            let message = Rc::new(Message::Event(Event { tag: tag.to_owned(), data }));
            listeners.iter().for_each(|outbox| outbox.push(message.clone()));
        }
    }

    /// Salt fires them all under one tag. Each is fired under its own too, so that a reactor can name it.
    pub fn fire_beacons(&self, events: &[beacons::Event]) {
        let all = || events.iter().map(|event| event.fields.view());
        self.fire("__beacons_return", || fields! { "beacons" => Vec::from_iter(all()) });
        for event in all() {
            self.fire(event.text("tag").unwrap_or_default(), || Map::without(event.field("data"), &["_stamp"]));
        }
    }
}

impl Daemon {
    pub(super) fn serve_bus(self: &Rc<Self>) -> Result<()> {
        let EventSockets { directory, publish, pull } = EventSockets::of(&self.config)?;
        let (publish, pull) = (control::listen(&directory, &publish)?, control::listen(&directory, &pull)?);
        let daemon = self.clone();
        spawn_local(async move {
            loop {
                // A subscriber that connected before an event was fired must hear it.
                tokio::select! {
                    biased;
                    stream = control::accept(&publish) => {
                        let outbox = daemon.bus.listen();
                        spawn_local(async move { event_socket::send_events(&outbox, stream).await });
                    }
                    stream = control::accept(&pull) => {
                        let daemon = daemon.clone();
                        spawn_local(event_socket::receive_events(stream, move |tag, data| daemon.take_event(tag, data)));
                    }
                }
            }
        });
        Ok(())
    }

    fn take_event(&self, tag: &str, data: View<'_>) {
        self.bus.fire(tag, || Map::without(data, &["_stamp"]));
        match tag {
            "fire_master" => self.hold_events(self.for_master(data)),
            "pillar_refresh" | "grains_refresh" | "module_refresh" | "beacons_refresh" => {
                self.refreshes.asked.notify_one()
            }
            _ => {
                if let Some(command) = COMMANDS.iter().find(|command| tag.starts_with(**command)) {
                    tracing::warn!("Natron does not act on the event `{command}`; call the function with salt-call");
                }
            }
        }
    }

    /// What `fire_master` asks for. These wait for a master as one beacon's events do.
    fn for_master(&self, request: View<'_>) -> Vec<beacons::Event> {
        let event = |fields: Packed| beacons::Event { beacon: "fire_master".to_owned(), fields };
        let events = request.field("events");
        let each = if events.is_truthy() {
            let prefix = request.text("pretag").map(|pretag| format!("{pretag}/")).unwrap_or_default();
            let prefixed = |own: View<'_>| {
                let tag = format!("{prefix}{}", own.text("tag").unwrap_or_default());
                Map::without(own, &["tag"]).with("tag", tag).finish()
            };
            events.items().map(prefixed).collect()
        } else {
            let tag = request.field("tag");
            let load = crate::channel::event(tag.as_str().unwrap_or_default(), request.field("data"));
            vec![packed! { "tag" => tag, "data" => load.with("cmd", "_minion_event").with("id", &self.config.id) }]
        };
        each.into_iter().map(event).collect()
    }
}
