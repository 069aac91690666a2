//! Jinja2's built-in filters, tests and global functions.

mod functions;
mod html;
mod namespace;
mod numbers;
mod predicates;
mod sequences;
mod text;

pub(crate) use self::functions::{Builtin, FUNCTIONS};
pub(crate) use self::html::{escape, escaped};
pub(crate) use self::namespace::Namespace;
pub(crate) use self::predicates::TESTS;
use crate::Filter;

pub(crate) const FILTERS: &[&[(&str, Filter)]] = &[text::FILTERS, sequences::FILTERS, numbers::FILTERS, html::FILTERS];
