//! Where the minion's event bus is, under the names that Salt's clients look for, and a job's end of it.

use std::path::PathBuf;

use natron_config::MinionConfig;
use natron_data::digest::Algorithm;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, bad_argument};
use natron_ipc::Event;
use natron_ipc::event_socket::{self, MASTER_PUB, Subscriber};

pub(crate) struct EventSockets {
    pub directory: PathBuf,
    /// Subscribers read this one.
    pub publish: String,
    /// Events are fired on this one.
    pub pull: String,
}

impl EventSockets {
    pub fn of(config: &MinionConfig) -> Result<Self> {
        let algorithm: Algorithm = config.opts.get_str("hash_type").as_deref().unwrap_or("sha256").parse()?;
        let hash = &algorithm.hex(config.id.as_bytes())[..10];
        Ok(Self {
            directory: config.opts.get("sock_dir").unwrap_or_default().to_string().into(),
            publish: format!("minion_event_{hash}_pub.ipc"),
            pull: format!("minion_event_{hash}_pull.ipc"),
        })
    }

    pub fn fire(&self, tag: &str, data: &Dict) -> Result<bool> {
        if tag.is_empty() || tag.contains(char::is_control) {
            return Err(bad_argument!("tag", "must not be empty, or hold a control character"));
        }
        let event = Event { tag: tag.to_owned(), data: Packed::from_value(&data.clone().into())? };
        event_socket::fire(&self.directory, &self.pull, &event)
    }

    pub fn listen(self, node: &str, sock_dir: Option<&str>) -> Result<Subscriber> {
        match (node, sock_dir.map(PathBuf::from)) {
            ("minion", directory) => Subscriber::new(directory.unwrap_or(self.directory), self.publish),
            ("master", Some(directory)) => Subscriber::new(directory, MASTER_PUB.to_owned()),
            _ => Err(bad_argument!("node", "must be `minion`, or `master` with the master's `sock_dir`")),
        }
    }
}
