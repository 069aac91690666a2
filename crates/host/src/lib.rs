//! The machine: its files, processes, accounts and grains. This crate knows nothing of SLS.
//!
//! States read and write only through a [`Host`]. That is what lets a preview run the same code as a real run:
//! between [`Host::begin_preview`] and [`Host::end_preview`], writes land in memory, where later reads see them.
//! It is also what lets the [`journal`] record every change of a real run.

mod accounts;
mod changes;
mod crypt;
mod daemon;
mod effects;
pub mod fake;
mod files;
pub mod grains;
pub mod journal;
mod local_api;
pub mod network;
mod preview;
mod process;
pub mod providers;
mod system;

use std::rc::Rc;

pub use accounts::{Group, User};
pub use crypt::{crypt, htpasswd_hash};
pub use daemon::{release_memory, survive_signals};
pub use files::{Attributes, Content, FileKind, Metadata, Reader, failure};
pub use local_api::ApiRequest;
pub use preview::Tally;
pub use process::{Command, Output};
pub use system::{FileSystemUsage, Protocol, TempDir, TempPath, page_size};

/// One job's view of the machine. It is cheap to make, and stays on its thread.
///
/// Each part is private to its module, which also has the methods that use it.
#[derive(Default)]
pub struct Host {
    /// What a test has put in the real machine's place.
    fake: Option<Rc<fake::FakeMachine>>,
    previews: preview::Previews,
    recording: journal::Recording,
    disks: files::Pending,
    accounts: accounts::Accounts,
    processes: process::Processes,
    changes: changes::Counters,
    providers: providers::Memory,
}

impl Host {
    pub fn new() -> Self {
        Self::default()
    }
}

/// Runs `body` and then `restore`, even if `body` panics.
fn restoring<T>(body: impl FnOnce() -> T, restore: impl FnOnce()) -> T {
    struct Guard<F: FnOnce()>(Option<F>);
    impl<F: FnOnce()> Drop for Guard<F> {
        fn drop(&mut self) {
            if let Some(restore) = self.0.take() {
                restore();
            }
        }
    }
    let _guard = Guard(Some(restore));
    body()
}
