//! Compiles declared states to a requisite graph, and walks it.
//!
//! The engine alone knows about `test=True`, requisites, guards and retries. It does not know Jinja or the machine:
//! it reaches state functions through a [`Catalog`] and an [`Executor`].

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]

mod chunk;
mod compile;
mod graph;
mod listeners;
mod options;
mod requisite;
mod run;

pub use chunk::Chunk;
pub use compile::{Catalog, CompileOptions, Dependency, Passes, Program, check_shape, compile};
pub use options::ChunkOptions;
pub use run::{Child, Executor, PendingStore, Reacted, Replay, RunOptions, Runner, Subset, pending_change, succeeded};
