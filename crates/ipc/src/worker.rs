//! What a master and one of its worker processes say.
//!
//! The master sends its options, packed, and then one [`Task`] at a time. Before the worker is done with a task, it may
//! ask for decrypted secrets and hand over new ones.

use std::path::PathBuf;

use natron_data::Result;
use natron_data::msgpack::Packed;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::master::{Call, Event, SshCall};

#[derive(Serialize, Deserialize)]
pub enum Task {
    Pillar(PillarTask),
    /// What `master_tops` gives a minion.
    Tops {
        id: String,
    },
    /// A runner that a minion calls. It gives the runner's value alone.
    PeerRunner {
        call: Call,
        user: String,
    },
    /// It gives the call's report. With `keep`, that also goes into the store.
    Call {
        call: Call,
        user: String,
        jid: String,
        keep: bool,
        /// The caller's, unless they may do anything.
        grants: Option<Packed>,
    },
    /// Takes a rollout on from where it stands, until nothing is left to do.
    Rollout {
        id: String,
    },
    /// Renders an event's reactor files and starts their jobs. It gives the calls that they ask for.
    React {
        event: Event,
        files: Vec<String>,
    },
    /// Gives a returner the records that wait for it in a directory.
    Return {
        returner: String,
        is_for_events: bool,
        directory: PathBuf,
    },
    /// Runs the engine at this place in the option `engines`, until it ends.
    Engine {
        index: usize,
    },
    /// With the caller's grants, unless they may do anything.
    Ssh {
        call: SshCall,
        user: String,
        grants: Option<Packed>,
    },
    CheckPassword {
        eauth: String,
        username: String,
        password: String,
    },
}

#[derive(Serialize, Deserialize)]
pub struct PillarTask {
    pub id: String,
    pub grains: Packed,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    pub overrides: Packed,
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Value(Packed),
    Calls(Vec<Call>),
    /// The password is right, and its user is in these groups.
    Authenticated {
        groups: Vec<String>,
    },
    WrongPassword,
}

#[derive(Serialize, Deserialize)]
pub enum FromWorker {
    Done(Result<Outcome>),
    /// Asks for the secrets under these keys. The master answers with [`Recalled`].
    RecallSecrets(Vec<ByteBuf>),
    /// Keys and their secrets. It has no answer.
    KeepSecrets(Vec<(ByteBuf, ByteBuf)>),
}

/// For each key that a worker asked for, its secret if the master has it.
pub type Recalled = Vec<Option<ByteBuf>>;
