//! Each page, with the actions that it offers.

pub(crate) mod audit;
pub(crate) mod calls;
pub(crate) mod confirm;
pub(crate) mod drift;
pub(crate) mod fleet;
pub(crate) mod job;
pub(crate) mod jobs;
pub(crate) mod keys;
pub(crate) mod minion;
pub(crate) mod plans;
pub(crate) mod result;
pub(crate) mod rollouts;
pub(crate) mod run;
