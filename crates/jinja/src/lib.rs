//! Jinja2 3.1, with Python's semantics, on [`natron_data::Value`].
//!
//! This crate knows nothing of Salt and reads no files. A [`Dialect`] adds tags, filters, tests and globals; a [`Host`]
//! supplies other templates and functions. [`Template::parse`] resolves every name once, and [`render`] walks the
//! tree, remembering which source line wrote each line of the output.
//!
//! A template at the [`limits`] needs up to 128 MiB of stack in a debug build.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]

mod args;
mod ast;
mod dialect;
mod dynamic;
mod library;
pub mod limits;
mod output;
mod parse;
pub mod python;
mod undefined;
mod vm;

pub use args::{Arg, Args};
pub use ast::Template;
pub use dialect::{Dialect, Filter, Function, Syntax, Tag, Test};
pub use dynamic::{Dynamic, dynamic, wrap};
pub use output::Rendered;
pub use undefined::{defined, is_undefined};
pub use vm::{Host, Loaded, Module, Undefined, Vm, render};
