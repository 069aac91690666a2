//! The minion: the daemon that takes jobs from masters, and the link that `salt-call` has to them.
//!
//! It does not know about terminals, or what any function does. The daemon itself stays small: each job, sign-in and
//! pillar refresh runs in a forked child, and what the daemon keeps of them is packed.

mod access;
mod call;
mod child;
mod control;
mod daemon;
mod files;
mod home;
mod job;
mod keys;
mod link;
mod schedule;
mod store;

pub use call::Call;
pub use daemon::{Stopped, serve};
pub use job::status_of;
