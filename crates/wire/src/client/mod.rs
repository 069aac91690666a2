//! The minion's half of each exchange, as bytes to send and checks on what comes back. The caller does the I/O.

mod session;
mod sign_in;

use natron_data::Result;
pub use session::{Credentials, Request};
pub use sign_in::{Answer, SignIn, Welcome};

use crate::{Cipher, PrivateKey, Signing, Wrapping};

/// Who a minion is.
#[derive(Clone)]
pub struct Identity {
    pub id: String,
    pub key: PrivateKey,
    /// The proof of the key that goes with every request.
    pub tok: Vec<u8>,
    pub wrapping: Wrapping,
    pub signing: Signing,
    pub cipher: Cipher,
    /// Whether to offer Natron's additions to the protocol.
    pub extended: bool,
    /// Whether results carry a signature, as under `minion_sign_messages`.
    pub signs_results: bool,
}

impl Identity {
    pub fn new(id: &str, key: PrivateKey) -> Result<Self> {
        Ok(Self {
            id: id.to_owned(),
            tok: key.tok()?,
            wrapping: Wrapping::default(),
            signing: key.kind().signing(),
            cipher: Cipher::default(),
            key,
            extended: true,
            signs_results: false,
        })
    }
}
