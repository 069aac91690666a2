//! The minion: the daemon that takes jobs from masters, and the link that `salt-call` has to them.
//!
//! It does not know about terminals, or what any function does. The daemon itself stays small: each job, sign-in and
//! pillar refresh runs in a process of its own, and what the daemon keeps of them is packed.

mod access;
mod beacons;
mod call;
mod channel;
mod context;
mod control;
mod daemon;
mod event_sockets;
mod file_cache;
mod files;
mod fork_server;
mod job;
mod keys;
mod known;
mod link;
mod schedule;
mod spool;
mod store;
mod task;
mod worker;

pub use call::Call;
pub use daemon::{Stopped, serve, serve_syndic};
pub use file_cache::{FileCache, FileVersion};
pub use job::{result_of, status_of};
pub use keys::public_key;
