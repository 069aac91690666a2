//! `salt-ssh`: runs jobs on a roster's hosts, through the system's `ssh`, with no daemon at either end.
//!
//! One login starts this same program on the host ([`remote`]). It runs the job as a minion would, and asks for files,
//! pillar and the mine over the same connection. This end, the controller, trusts a host no more than a master trusts
//! a minion. It does not know about terminals, or what any function does.
//!
//! ```no_run
//! # use natron_api::Args;
//! # use natron_data::msgpack::Packed;
//! # fn ping(client: &natron_ssh::Client) -> natron_data::Result<()> {
//! let hosts = natron_ipc::TargetSpec::new(Packed::of(["web1", "web2"]), "list");
//! client.call(&hosts, "test.ping", &Args::default(), &mut |ending| println!("{}: {}", ending.id, ending.value()))
//! # }
//! ```

#![forbid(unsafe_code)]

mod builds;
mod controller;
mod host;
mod job;
mod login;
mod protocol;
pub mod remote;
mod roster;

pub use controller::{Client, Perform, Selection, usable_cachedir};
pub use host::Host;
pub use job::{Ending, Job, Update};
pub use login::askpass;
pub use roster::file as roster_file;
