//! What local programs and a master say on the master's Unix socket.
//!
//! Each [`Request`] gets one reply, in order. Between replies come the progress of the jobs that the caller follows,
//! and events if it listens.

use std::collections::BTreeMap;

use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Result, error};
use serde::{Deserialize, Serialize};

use crate::account::{Account, Password};
use crate::job::{JobSpec, Progress, Published, TargetSpec};

/// In `sock_dir`.
pub const SOCKET: &str = "natron.sock";

/// The version of these messages. The two ends differ when the program is upgraded and the master not restarted.
pub const VERSION: u32 = 2;

/// How the tags of webhooks begin. They are the only events that one who has signed in may fire.
pub const HOOK: &str = "salt/netapi/hook";

/// What stands for a credential in an event.
pub const MASK: &str = "**********";

pub fn version_mismatch() -> Diagnostic {
    error!("the running master is of another release than this program; restart salt-master")
}

#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub version: u32,
    pub request: Request,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// From now on the connection may do only what this user is granted. If it fails, it may do nothing.
    SignIn(Password),
    /// The same, with a token.
    PresentToken(String),
    /// Revokes the token that was presented.
    SignOut,
    /// What `external_auth` grants the user who has signed in.
    Grants,
    /// Which minions a target means.
    Select(TargetSpec),
    Publish {
        job: JobSpec,
        follow: bool,
    },
    /// Starts a job from a higher master under that master's id, unless it has begun, and follows it. `grants` are those
    /// of whoever asked for it there, unless they may do anything.
    Relay {
        job: JobSpec,
        jid: String,
        grants: Packed,
    },
    /// Fails unless these grants would let the job's user run it.
    Permit {
        job: JobSpec,
        grants: Packed,
    },
    /// The batches whose programs are connected.
    Batches,
    /// Follows a job that has begun, on some of its minions, or with no ids on all.
    Follow {
        jid: String,
        ids: Vec<String>,
    },
    Call {
        call: Call,
        wait: bool,
    },
    /// The address of each minion that is connected.
    Presence,
    Listen,
    Fire(Event),
    /// Acts on these ids' key files now.
    RereadKeys(Vec<String>),
    /// Writes changes to the store, each in the store's own format.
    Commit(Vec<Packed>),
    /// Runs a job on a roster's hosts, and gives their results.
    Ssh(SshCall),
}

impl Request {
    /// For the log, which must not have its fields.
    pub fn name(&self) -> &'static str {
        match self {
            Self::SignIn(_) => "sign in",
            Self::PresentToken(_) => "present a token",
            Self::SignOut => "sign out",
            Self::Grants => "list its grants",
            Self::Select(_) => "match a target",
            Self::Publish { .. } => "publish a job",
            Self::Relay { .. } => "relay a job",
            Self::Permit { .. } => "check a job against grants",
            Self::Batches => "list the running batches",
            Self::Follow { .. } => "follow a job",
            Self::Call { .. } => "call a function",
            Self::Presence => "list the connected minions",
            Self::Listen => "listen for events",
            Self::Fire(_) => "fire an event",
            Self::RereadKeys(_) => "read keys again",
            Self::Commit(_) => "change the store",
            Self::Ssh(_) => "run a job over SSH",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Done,
    Account(Account),
    Published(Published),
    Presence(BTreeMap<String, String>),
    /// A list of grants, or a call's report.
    Value(Packed),
}

/// What a master sends.
#[derive(Serialize, Deserialize)]
pub enum Message {
    Reply(Result<Reply>),
    Progress(Progress),
    Event(Event),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub tag: String,
    pub data: Packed,
}

/// The two sets of functions that run on a master, which permissions and events tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    Runner,
    Wheel,
}

impl Family {
    pub fn name(self) -> &'static str {
        match self {
            Self::Runner => "runner",
            Self::Wheel => "wheel",
        }
    }

    /// How the tags of a call's events begin.
    pub fn event_tag(self, jid: &str) -> String {
        match self {
            Self::Runner => format!("salt/run/{jid}"),
            Self::Wheel => format!("salt/wheel/{jid}"),
        }
    }
}

/// A command of the API's `ssh` client.
#[derive(Serialize, Deserialize)]
pub struct SshCall {
    /// A raw command is a `cmd.run` here, which is what grants and the blacklist take it for.
    pub job: JobSpec,
    /// The caller's other fields, such as `ssh_user` and `raw_shell`. They are not yet checked.
    pub options: Packed,
}

/// A call of a runner or a wheel function.
#[derive(Serialize, Deserialize)]
pub struct Call {
    pub family: Family,
    pub function: String,
    /// As [`JobSpec::arguments`] gives them.
    pub arguments: Packed,
}
