//! How Natron's own processes talk to one another: `serde` messages in one [framing](frame), on Unix sockets.
//!
//! [`master`] has what local programs ask of a master, and [`Client`] asks it. [`worker`] has what a master asks of its
//! worker processes, and [`minion`] what `salt-call` asks of a minion's daemon. Results and other data of a site's stay
//! [packed](natron_data::msgpack::Packed) on the way. It does not know how a master or a minion answers.

#![forbid(unsafe_code)]

mod account;
mod client;
pub mod clock;
pub mod event_socket;
mod followed;
pub mod frame;
mod gather;
mod job;
pub mod master;
pub mod minion;
pub mod outbox;
mod rollout;
pub mod worker;

pub use account::{Account, Password};
pub use client::Client;
pub use job::{
    BATCH, BATCH_PLAN, BATCH_STOP, JobSpec, JobState, PROGRESS, Progress, Published, TargetSpec, retcode, syndic_of,
    syndic_target,
};
pub use master::{Call, Event, Family, HOOK, MASK, SshCall};
pub use rollout::{Batching, Omission, Rollout, Update, batch_width};
