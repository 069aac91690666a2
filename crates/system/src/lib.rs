//! Storage, language packages, network interfaces and the lesser services of a machine: their execution functions and states.
//!
//! They are declared as those of `natron_modules` are, and do not know how they are reached.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::disallowed_fields, clippy::disallowed_methods, clippy::disallowed_types))]

mod ip;
mod machine;
mod program;
mod software;
mod storage;

use natron_modules::Module;

/// Every module, in alphabetical order.
#[rustfmt::skip]
pub const MODULES: &[Module] = &[
    ip::MODULE,
    machine::at::MODULE,
    machine::chroot::MODULE,
    machine::keyboard::MODULE,
    machine::logrotate::MODULE,
    machine::netaddress::MODULE,
    machine::temp::MODULE,
    software::gem::MODULE,
    software::kernelpkg::MODULE,
    software::npm::MODULE,
    software::rsync::MODULE,
    software::supervisord::MODULE,
    storage::exports::FUNCTIONS,
    storage::exports::STATES,
    storage::extfs::MODULE,
    storage::lvm::MODULE,
    storage::partition::MODULE,
    storage::raid::MODULE,
    storage::sysfs::MODULE,
    storage::xfs::MODULE,
];
