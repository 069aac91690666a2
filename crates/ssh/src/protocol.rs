//! What a controller and a host say, in [frames](natron_ipc::frame) on the login's standard input and output.
//!
//! The controller sends a [`Task`]. From then on only the host starts an exchange, until it says that it is done.

use std::time::Duration;

use natron_data::Result;
use natron_data::msgpack::Packed;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// Both ends must have the same. The second part counts the changes to these messages within a release.
pub(crate) const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "-1");

#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    pub id: String,
    pub work: Work,
    /// The minion's options.
    pub options: Packed,
    /// Those that a master settles for its minions.
    pub tree_options: Packed,
    pub environments: Vec<String>,
    /// The environments that the tree's own Python comes from.
    pub python_environments: Vec<String>,
    pub has_python: bool,
    pub has_master_tops: bool,
    pub reports_progress: bool,
    pub umask: Option<u32>,
    pub thin_dir: Option<String>,
    /// Remove the private directory afterwards.
    pub wipe: bool,
    /// How long the controller may take to answer before it is taken to be gone.
    pub timeout: Duration,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Work {
    Call {
        function: String,
        arguments: Packed,
    },
    /// With the options for the new minion's configuration.
    Bootstrap {
        options: Packed,
        test: bool,
    },
}

/// A file or a listing of the state tree.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Item {
    File { saltenv: String, path: String },
    Listing { saltenv: String, prefix: String },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    /// With the hash of the host's copy, if it has one.
    Tree(Item, Option<String>),
    Pillar {
        grains: Packed,
        saltenv: Option<String>,
        pillarenv: Option<String>,
        overrides: Packed,
    },
    /// One of the commands of Salt's protocol, such as `_mine_get`.
    Request {
        command: String,
        fields: Packed,
    },
    /// Only in a bootstrap: accept this public key.
    Accept(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Value(Packed),
    Missing,
    File(Version),
    Listing { files: Vec<String>, dirs: Vec<String>, empty_dirs: Vec<String>, links: Vec<(String, String)> },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Version {
    /// SHA-256.
    pub hash: String,
    pub mode: u32,
    /// Left out if the host has it already, or must download it because it is large.
    pub content: Option<ByteBuf>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FromHost {
    /// The reply is one `Result<Answer>` for each.
    Ask(Vec<Question>),
    /// The reply is a series of [`Piece`]s.
    Download {
        saltenv: String,
        path: String,
    },
    Progress {
        done: usize,
        total: usize,
        label: String,
    },
    Done {
        result: Result<Packed>,
        log: String,
    },
}

/// Part of a file. An empty one is the last, as is an error.
pub(crate) type Piece = Result<ByteBuf>;
