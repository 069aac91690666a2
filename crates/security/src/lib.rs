//! Certificates, keys, SELinux and firewalls: their execution functions and states.
//!
//! They are declared as those of `natron_modules` are, and do not know how they are reached.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::disallowed_fields, clippy::disallowed_methods, clippy::disallowed_types))]

use natron_modules::Module;

/// Every module, in alphabetical order.
#[rustfmt::skip]
pub const MODULES: &[Module] = &[
];
