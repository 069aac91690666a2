//! What can be written to the store.

use std::time::Duration;

use natron_data::msgpack::{Map, Packed, View};
use natron_data::packed;

use crate::clock::{Micros, micros};

/// A kind of thing that is known about a minion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// One of its key files, under `folder/id`: the text, or false once it is deleted. Only a cluster stores these.
    Keys,
    Session,
    Grains,
    /// `pillar`, and the `pillarenv` that it is from.
    Pillar,
    Mine,
}

impl Fact {
    pub const ALL: [Self; 5] = [Self::Keys, Self::Session, Self::Grains, Self::Pillar, Self::Mine];

    pub fn name(self) -> &'static str {
        ["keys", "session", "grains", "pillar", "mine"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|fact| fact.name() == name)
    }
}

/// How far a job has come on one minion. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Waiting = 0,
    /// Delivered to a stock minion, which might run it twice if it were sent again.
    Sent = 1,
    Delivered = 2,
    Running = 3,
    Done = 4,
    Expired = 5,
    Lost = 6,
    Skipped = 7,
}

impl State {
    pub const ALL: [Self; 8] = [
        Self::Waiting,
        Self::Sent,
        Self::Delivered,
        Self::Running,
        Self::Done,
        Self::Expired,
        Self::Lost,
        Self::Skipped,
    ];

    pub fn numbered(number: i64) -> Option<Self> {
        Self::ALL.get(usize::try_from(number).ok()?).copied()
    }

    pub fn is_open(self) -> bool {
        self < Self::Done
    }

    pub fn is_on_its_way(self) -> bool {
        matches!(self, Self::Sent | Self::Delivered)
    }

    pub fn name(self) -> &'static str {
        ["waiting", "delivered", "delivered", "running", "done", "expired", "lost", "skipped"][self as usize]
    }

    /// The reason when none other is stored.
    pub fn usual_reason(self) -> &'static str {
        match self {
            Self::Waiting => "Held until the minion connects",
            Self::Sent | Self::Delivered => "Sent to the minion",
            Self::Running => "The minion is running it",
            Self::Done => "The result is stored",
            Self::Expired => "Not connected",
            Self::Lost => "No response",
            Self::Skipped => "The minion found that the target does not match it",
        }
    }

    /// The first and the last of the states that can lead to this one without a result.
    pub(super) fn sources(self) -> (Self, Self) {
        match self {
            Self::Waiting | Self::Sent | Self::Delivered | Self::Expired => (Self::Waiting, Self::Waiting),
            Self::Running | Self::Skipped => (Self::Sent, Self::Delivered),
            Self::Done | Self::Lost => (Self::Sent, Self::Running),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub jid: String,
    /// What minions are sent: `fun`, `arg`, `tgt` and the rest.
    pub load: Packed,
    /// After this it is delivered no more.
    pub deadline: Micros,
    /// How long a minion may be silent before it is asked about the job.
    pub timeout: Duration,
    /// How long it then has to answer.
    pub patience: Duration,
}

impl Job {
    pub(super) fn pack(&self) -> Packed {
        packed! {
            "jid" => self.jid,
            "load" => self.load,
            "deadline" => self.deadline,
            "timeout" => micros(self.timeout),
            "patience" => micros(self.patience),
        }
    }

    pub(super) fn unpack(fields: View<'_>) -> Option<Self> {
        let duration = |name| Some(Duration::from_micros(fields.field(name).as_int()?.try_into().ok()?));
        Some(Self {
            jid: fields.text("jid")?.to_owned(),
            load: fields.get("load")?.to_packed(),
            deadline: fields.field("deadline").as_int()?,
            timeout: duration("timeout")?,
            patience: duration("patience")?,
        })
    }
}

/// Applying one twice does what applying it once does.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// With no value, it is forgotten.
    Fact {
        fact: Fact,
        id: String,
        value: Option<Packed>,
    },
    Job {
        job: Job,
        targets: Vec<(String, State)>,
    },
    /// Moves those of the minions on whose state allows it.
    Mark {
        jid: String,
        ids: Vec<String>,
        state: State,
        reason: Option<String>,
    },
    /// Counts only if the job was sent to the minion, and only the first time.
    Result {
        jid: String,
        id: String,
        result: Packed,
    },
    /// A job that a minion or a runner began by itself, with its result. `once` tells a repeat from a new one.
    Report {
        job: Job,
        id: String,
        once: String,
        result: Packed,
    },
}

impl Change {
    /// The state in which a result leaves its job, and why.
    pub(crate) fn ending(result: View<'_>) -> (State, Option<&'static str>) {
        match result.field("interrupted").is_truthy() {
            true => (State::Lost, Some("It was interrupted when the minion died")),
            false => (State::Done, None),
        }
    }

    pub fn pack(&self) -> Packed {
        match self {
            Self::Fact { fact, id, value } => {
                packed! { "is" => "fact", "fact" => fact.name(), "id" => id, "value" => value }
            }
            Self::Job { job, targets } => {
                let targets: Map = targets.iter().map(|(id, state)| (id, *state as i64)).collect();
                packed! { "is" => "job", "job" => job.pack(), "targets" => targets }
            }
            Self::Mark { jid, ids, state, reason } => {
                packed! { "is" => "mark", "jid" => jid, "ids" => ids, "state" => *state as i64, "reason" => reason }
            }
            Self::Result { jid, id, result } => {
                packed! { "is" => "result", "jid" => jid, "id" => id, "result" => result }
            }
            Self::Report { job, id, once, result } => {
                packed! { "is" => "report", "job" => job.pack(), "id" => id, "once" => once, "result" => result }
            }
        }
    }

    pub fn unpack(fields: View<'_>) -> Option<Self> {
        let text = |name| fields.text(name).map(str::to_owned);
        let value = |name| fields.get(name).filter(|value| !value.is_nil()).map(View::to_packed);
        let state = |number: View<'_>| State::numbered(number.as_int()?);
        let job = || Job::unpack(fields.field("job"));
        Some(match fields.text("is")? {
            "fact" => Self::Fact { fact: Fact::named(fields.text("fact")?)?, id: text("id")?, value: value("value") },
            "job" => {
                let targets =
                    fields.field("targets").entries().map(|(id, own)| Some((id.as_str()?.to_owned(), state(own)?)));
                Self::Job { job: job()?, targets: targets.collect::<Option<_>>()? }
            }
            "mark" => {
                let ids = fields.field("ids").texts().map(str::to_owned).collect();
                Self::Mark { jid: text("jid")?, ids, state: state(fields.field("state"))?, reason: text("reason") }
            }
            "result" => Self::Result { jid: text("jid")?, id: text("id")?, result: value("result")? },
            "report" => Self::Report { job: job()?, id: text("id")?, once: text("once")?, result: value("result")? },
            _ => return None,
        })
    }
}
