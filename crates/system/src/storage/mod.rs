//! Disks, volumes and file systems.

pub(crate) mod exports;
pub(crate) mod extfs;
pub(crate) mod lvm;
pub(crate) mod partition;
pub(crate) mod raid;
pub(crate) mod sysfs;
pub(crate) mod xfs;
