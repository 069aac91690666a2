//! Python packages and virtual environments.

mod install;
pub(crate) mod pip;
mod program;
mod requirement;
pub(crate) mod virtualenv;
