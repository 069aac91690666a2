//! What `salt-call` and jobs ask of a minion's daemon, on its control socket. A connection carries one request.

use serde::{Deserialize, Serialize};

/// Beside the minion's ledger.
pub const SOCKET: &str = "control";

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Read grains and pillar again.
    Refresh,
    /// Set these variables for later jobs. One with no value is removed.
    SetEnvironment(Vec<(String, Option<String>)>),
}

pub type Reply = natron_data::Result<()>;
