//! Salt's wire protocol: ZMTP and TCP framing, keys, sealing, and the minion's half of each exchange.
//!
//! It does not know what a job is, and reads no configuration.

#![deny(unsafe_code)]

pub mod client;
mod cut;
mod exchange;
mod keys;
mod secret;
mod tcp;
pub mod zmtp;

pub use cut::cut_to_fit;
pub use exchange::{Exchange, Handshake};
pub use keys::{Cipher, Hash, KeyType, PrivateKey, PublicKey, Signing, Wrapping, fingerprint, scheme};
use natron_data::msgpack;
pub use secret::{Secret, nonce};
pub use tcp::Transport;

/// The version of Salt's sign-in and request envelopes. Earlier ones do not prove who is asking.
pub const VERSION: i64 = 3;

/// The version of Natron's additions to the protocol, which both ends name at sign-in.
pub const EXTENSIONS: i64 = 1;

/// The largest message, in bytes.
pub const MAX_MESSAGE: usize = 64 << 20;

/// The largest signature, in bytes, which is ML-DSA-87's.
pub const MAX_SIGNATURE: usize = 4627;

/// What a master answers to a request that it cannot open. A minion then signs in again.
pub const BAD_LOAD: &str = "bad load";

/// What a minion's `tok` is the signature of.
pub const TOK_TEXT: &[u8] = b"salt";

/// Whether a minion id is safe as the name of a file and as a word in a log.
pub fn is_valid_id(id: &str) -> bool {
    let is_odd = |letter: char| letter.is_control() || matches!(letter, '/' | '\\');
    (1..=255).contains(&id.len()) && !id.starts_with('.') && !id.contains(is_odd)
}

/// What the signature of a result covers: its load as Python packs it again, less the fields that vary in transit.
pub fn signed_part(load: msgpack::View<'_>) -> natron_data::Result<Vec<u8>> {
    msgpack::dump(&msgpack::Map::without(load, &["nonce", "tok", "sig"]).finish().view().value()?)
}
