//! The lesser services of a machine.

pub(crate) mod at;
pub(crate) mod chroot;
pub(crate) mod keyboard;
pub(crate) mod logrotate;
pub(crate) mod netaddress;
pub(crate) mod temp;
