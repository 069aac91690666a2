//! Keeping pillar out of what is shown, by where a text came from and by where it goes.
//!
//! What is written in the state tree is shown. What a template put in is shown if all may read it on the minion and it
//! does not look like a secret. Anywhere else it is shown only if the tree or the grains account for it, so a value is
//! hidden however a filter has disguised it.

mod audience;
mod changes;
mod masker;
mod written;

pub use natron_data::secrets::{MASK, Origins, sounds_secret};

pub use self::audience::{Audience, Audiences};
pub(crate) use self::changes::Reviewer;
pub use self::changes::{is_discreet, without_secret_words};
pub use self::masker::{Masker, hides_word, shown};
pub use self::written::{Written, without_id};
