//! Certificates, keys, SELinux and firewalls: their execution functions and states.
//!
//! They are declared as those of `natron_modules` are, and do not know how they are reached.

#![deny(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::disallowed_fields, clippy::disallowed_methods, clippy::disallowed_types))]

mod acme;
mod firewalld;
mod gpg;
mod ipset;
mod listing;
mod nftables;
mod selinux;
mod tls;
mod x509;

use natron_modules::Module;

/// Every module, in alphabetical order.
#[rustfmt::skip]
pub const MODULES: &[Module] = &[
    acme::MODULE,
    firewalld::MODULE,
    gpg::MODULE,
    ipset::MODULE,
    nftables::MODULE,
    selinux::MODULE,
    tls::MODULE,
    x509::MODULE,
];
