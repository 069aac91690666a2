//! `salt-ssh`: runs jobs on a roster's hosts, through the system's `ssh`, with no daemon at either end.
//!
//! One login starts this same program on the host ([`remote`]). It runs the job as a minion would, and asks for files,
//! pillar and the mine over the same connection. This end, the controller, trusts a host no more than a master trusts
//! a minion. It does not know about terminals, or what any function does.
//!
//! ```no_run
//! # use natron_api::Args;
//! # use natron_data::msgpack::Packed;
//! # use natron_ssh::{Client, Job, Update};
//! # fn ping(client: &Client) -> natron_data::Result<()> {
//! let selection = client.select(&natron_ipc::TargetSpec::new(Packed::of("web*"), "glob"))?;
//! let job = Job::call("test.ping", &Args::default())?;
//! client.run(&job.on(&selection.hosts), &mut |update| {
//!     if let Update::Ended(ending) = update {
//!         println!("{}: {}", ending.id, ending.value());
//!     }
//!     std::ops::ControlFlow::Continue(())
//! });
//! # Ok(())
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

pub use controller::{Client, Perform, Selection};
pub use host::Host;
pub use job::{Ending, Job, Update};
pub use login::askpass;
