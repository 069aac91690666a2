//! Language packages, kernels, supervised programs and mirrored directories.

pub(crate) mod gem;
pub(crate) mod kernelpkg;
pub(crate) mod npm;
pub(crate) mod rsync;
pub(crate) mod supervisord;
