//! Counting changes, so that a cache of facts about the machine knows when it is stale.

use std::cell::Cell;

use crate::Host;

#[derive(Default)]
pub(crate) struct Counters {
    commands: Cell<u64>,
    writes: Cell<u64>,
    changes: Cell<u64>,
}

impl Counters {
    pub fn count_change(&self) {
        self.changes.update(|count| count + 1);
    }

    pub fn count_write(&self) {
        self.writes.update(|count| count + 1);
    }
}

impl Host {
    /// Changes whenever a command has run that may have changed the machine, which [`Host::probe`] does not.
    /// A cache of facts about the machine holds for as long as this stays the same.
    pub fn generation(&self) -> u64 {
        self.changes.commands.get()
    }

    /// Changes whenever a file has been written.
    pub fn writes(&self) -> u64 {
        self.changes.writes.get()
    }

    /// How many changes to what states manage have succeeded.
    pub fn changes(&self) -> u64 {
        self.changes.changes.get()
    }

    /// Says that another process may have changed the machine.
    pub fn forget(&self) {
        self.changes.commands.update(|count| count + 1);
        self.forget_accounts();
    }
}
