//! The traits between Natron's layers, and how a function is declared. It knows no implementation.
//!
//! One declaration gives a function's argument parsing, `sys.doc` and its entry in the reference.
//!
//! ```
//! use natron_api::{Args, Inspection, Outcome, Params, Plan, State, function};
//! use natron_data::{Result, dict};
//!
//! /// Repeats some text.
//! #[function]
//! fn repeat(_context: &(), text: String, /** How often. */ #[default(2)] times: usize) -> Result<String> {
//!     Ok(text.repeat(times))
//! }
//!
//! /// Pretends to greet someone.
//! #[derive(Params)]
//! struct Greeted {
//!     /// Whom to greet.
//!     name: String,
//!     #[default(false)]
//!     #[alias("loud")]
//!     shout: bool,
//! }
//!
//! impl State<()> for Greeted {
//!     fn inspect(self, _context: &()) -> Result<Inspection<'_>> {
//!         let changes = dict! { "greeted" => &self.name, "loudly" => self.shout };
//!         Ok(Plan::new("Would greet", changes.clone(), || Ok(Outcome::changed("Greeted", changes))).reported_only().into())
//!     }
//! }
//!
//! fn main() {
//!     // `#[function]` leaves the function as it is, and declares a constant of the same name in capitals.
//!     assert_eq!(REPEAT.call(&(), Args::of(["ab"])).unwrap(), "abab");
//! }
//! ```
//!
//! Parameters bind in the order written, by position or by name. One may be any [`FromValue`] type, a struct that
//! derives `Params` (a shared group), [`Rest`], [`Extra`], [`Named`], [`Given`], [`Ignored`] or [`Unsupported`].
//! Underscores around a name are dropped, so `type_` is `type`.
//!
//! Where a shared group is not in Salt's order, `#[function("name refresh pkgs")]` lists all that may be given by
//! position. In `#[function(".. cwd runas")]`, the dots stand for the parameters that are written before `cwd`.
//!
//! A declaration also tells the tools that read a tree without running it what they need to know:
//!
//! | Attribute | On | Says |
//! |---|---|---|
//! | `#[pure]` | a function, below `#[function]` | It needs no machine, so they may call it |
//! | `#[returns(List)]` | a function, below `#[function]` | The [`Shape`] of what they make up in its place |
//! | `#[source]`, `#[secret]` | a parameter | Its [`Role`] |
//! | `#[manages(File)]` | a state | Its [`Subject`] |
//! | `#[expands_home]` | a state | Its name is reported with `~` expanded |

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]

mod args;
mod convert;
pub mod cron;
pub mod dates;
pub mod events;
mod files;
mod function;
mod job;
pub mod keywords;
mod link;
mod machine;
mod render;
mod state;
mod traits;
pub mod words;

pub use args::{Args, Bind, Binder, Extra, Given, Ignored, Named, Need, Param, Rest, Spec, Unsupported};
pub use convert::FromValue;
pub use files::{Files, Listing, SaltUrl, Stamp};
pub use function::{Function, Functions, Module};
pub use job::{Caches, CurrentState, Job, PillarRequest, Progress};
pub use link::{Master, Minion};
pub use machine::Machine;
pub use natron_macros::{Params, function};
pub use render::{Extensions, Input, PillarTree, Pipe, Renderer, Scope, Stage, Template, decrypt, given_pillar};
pub use state::{Draft, Extras, Inspection, Outcome, Plan, Schema, State, StateFunction, bind_state};
pub use traits::{Role, Shape, Subject};

/// The release of Salt whose behaviour Natron has.
pub const SALT_VERSION: &str = "3008.7";
