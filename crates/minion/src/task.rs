//! What the daemon asks of a child process, and what the child reports.
//!
//! A child starts with only the configuration, so its task carries whatever else it needs of the daemon.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;

use natron_data::msgpack::Packed;
use natron_ipc::{Event, frame};
use serde::{Deserialize, Serialize};

use crate::access::Ticket;
use crate::job::MinionJob;

#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    /// What `environ.setenv` has changed for the minion. A variable with no value is removed.
    pub environment: BTreeMap<String, Option<String>>,
    pub task: Task,
}

/// A job sends [`Report`]s. Each of the others answers with one `Result`.
#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    /// Makes the minion's keys, unless it has them.
    MakeKeys,
    PruneHistory,
    /// Starts a watchdog for a rollout that a crash or a reboot has cut into.
    StartWatchdog,
    /// Gives the addresses of the master at this place in the list.
    Resolve {
        master: usize,
    },
    /// Gives an [`Admission`](crate::access::Admission) with a [`Ticket`].
    SignIn {
        addresses: Vec<SocketAddr>,
    },
    /// Gives grains and pillar, as [`Known::pack`](crate::known::Known::pack) does.
    Refresh {
        masters: Vec<KnownMaster>,
    },
    /// Gives a returner the results that wait for it.
    Return {
        returner: String,
        known: Packed,
        masters: Vec<KnownMaster>,
    },
    /// Reads [`Orders`](crate::beacons::Orders) and sends events, for as long as the daemon lives.
    Beacons {
        masters: Vec<KnownMaster>,
    },
    /// Runs the engine at this place in the option `engines`, until it ends.
    Engine {
        index: usize,
        known: Packed,
        masters: Vec<KnownMaster>,
    },
    /// Gives the jobs that an event's reactor files ask for.
    React {
        event: Event,
        files: Vec<String>,
        known: Packed,
        masters: Vec<KnownMaster>,
    },
    Job(JobTask),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct JobTask {
    pub job: MinionJob,
    /// Grains and pillar.
    pub known: Packed,
    /// The jobs that the daemon has yet to start.
    pub queued: Vec<MinionJob>,
    pub masters: Vec<KnownMaster>,
}

/// What the daemon knows of the way to a master.
#[derive(Serialize, Deserialize)]
pub(crate) struct KnownMaster {
    /// Its place in the list of masters.
    pub index: usize,
    pub addresses: Vec<SocketAddr>,
    pub ticket: Option<Ticket>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// The job has read grains and pillar again, and goes on.
    Refreshed(Packed),
    /// The state that is starting, if the job was asked to say.
    Step(String),
    /// It has the result only if the job's record does not.
    Finished(Option<Packed>),
    /// Its target does not match this minion.
    Skipped,
    /// It has run before.
    Repeat,
}

/// A child's end of its socket.
pub(crate) struct Parent(pub UnixStream);

impl Parent {
    /// Says whether the daemon was there to hear it.
    pub fn tell(&self, message: &impl Serialize) -> bool {
        frame::write(&self.0, message).is_ok()
    }
}
