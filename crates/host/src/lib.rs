//! The machine: its files, processes, accounts and grains. This crate knows nothing of SLS.
//!
//! States read and write only through a [`Host`]. That is what lets a preview run the same code as a real run:
//! between [`Host::begin_preview`] and [`Host::end_preview`], writes land in memory, where later reads see them.
//! It is also what lets the [`journal`] record every change of a real run.

mod accounts;
mod effects;
pub mod fake;
mod files;
pub mod grains;
pub mod journal;
pub mod network;
mod preview;
mod process;
pub mod providers;
mod system;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

pub use accounts::{Group, User};
pub use files::{Attributes, Content, FileKind, Metadata, Reader, failure};
pub use process::{Command, Output};
pub use system::{FileSystemUsage, Protocol, TempDir, TempPath};

/// One job's view of the machine. It is cheap to make, and stays on its thread.
#[derive(Default)]
pub struct Host {
    /// What a test has put in the real machine's place.
    fake: Option<Rc<fake::FakeMachine>>,
    /// The previews in progress, innermost last.
    previews: RefCell<Vec<preview::Preview>>,
    /// The run being recorded.
    recorder: RefCell<Option<journal::Recorder>>,
    unsynced: RefCell<files::Unsynced>,
    unlabeled: RefCell<files::Unlabeled>,
    /// What is written now is a cache or the like, and no part of what states manage.
    is_unmanaged: Cell<bool>,
    accounts: RefCell<accounts::Cache>,
    processes: RefCell<process::Settings>,
    ids: OnceCell<(u32, u32)>,
    generation: Cell<u64>,
    writes: Cell<u64>,
    providers: providers::Memory,
}

impl Host {
    pub fn new() -> Self {
        Self::default()
    }

    /// Changes whenever a command has run that may have changed the machine, which [`Host::probe`] does not.
    /// A cache of facts about the machine holds for as long as this stays the same.
    pub fn generation(&self) -> u64 {
        self.generation.get()
    }

    /// Changes whenever a file has been written.
    pub fn writes(&self) -> u64 {
        self.writes.get()
    }

    /// Says that another process may have changed the machine.
    pub fn forget(&self) {
        self.generation.set(self.generation.get() + 1);
        self.accounts.take();
    }

    /// The user and group that this process acts as.
    pub fn ids(&self) -> (u32, u32) {
        *self.ids.get_or_init(|| self.system().ids())
    }

    pub fn is_root(&self) -> bool {
        self.ids().0 == 0
    }
}

/// Gives the system back what a daemon has freed. The C library would keep it for the next burst.
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only returns free pages.
    unsafe {
        nix::libc::malloc_trim(0)
    };
}

/// Keeps this process alive through the signals that Salt's daemons survive. Commands that it starts still end on them.
pub fn survive_signals() {
    use nix::libc;
    extern "C" fn do_nothing(_: libc::c_int) {}
    for signal in [libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2] {
        // SAFETY: the handler touches nothing.
        unsafe { libc::signal(signal, do_nothing as extern "C" fn(libc::c_int) as libc::sighandler_t) };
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
