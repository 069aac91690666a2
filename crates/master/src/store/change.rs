//! What can be written to the store.

use std::time::Duration;

use natron_data::msgpack::{Map, Packed, View};
use natron_data::packed;
use natron_ipc::JobState;

use crate::clock::{Micros, micros};

/// A kind of thing that is known about a minion, or about a plan and its rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// One of its key files, under `directory/id`, as a [`KeyFile`]. Only a cluster stores these.
    Keys,
    Session,
    Grains,
    /// `pillar`, and the `pillarenv` that it is from.
    Pillar,
    Mine,
    /// The `time` and `jid` of its last highstate, how many states `failed` and `changed`, and the first that are `failing`.
    Highstate,
    /// That it has shown itself to be a syndic.
    Syndic,
    /// The states that it last said have `drifted`.
    Drift,
    /// Each [`Trouble`](super::Trouble) that it has had lately. The store works these out from the two above.
    Troubles,
    /// These three go by ids of their own. Only a rollout's driver writes the second, and only its operators the third.
    Plan,
    Rollout,
    Orders,
    /// Something that a user did in the console, under the time as a job id.
    Audit,
}

impl Fact {
    pub const OF_A_MINION: [Self; 8] = [
        Self::Session,
        Self::Grains,
        Self::Pillar,
        Self::Mine,
        Self::Highstate,
        Self::Syndic,
        Self::Drift,
        Self::Troubles,
    ];

    pub const OF_OPERATORS: [Self; 4] = [Self::Plan, Self::Rollout, Self::Orders, Self::Audit];

    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Keys].into_iter().chain(Self::OF_A_MINION).chain(Self::OF_OPERATORS)
    }

    pub fn name(self) -> &'static str {
        [
            "keys",
            "session",
            "grains",
            "pillar",
            "mine",
            "highstate",
            "syndic",
            "drift",
            "troubles",
            "plan",
            "rollout",
            "orders",
            "audit",
        ][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|fact| fact.name() == name)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredJob {
    pub jid: String,
    /// What minions are sent: `fun`, `arg`, `tgt` and the rest.
    pub load: Packed,
    /// After this it is delivered no more.
    pub deadline: Micros,
    /// How long a minion may be silent before it is asked about the job.
    pub timeout: Duration,
    /// How long it then has to answer.
    pub gather_timeout: Duration,
    /// Whether it waits for each minion, and for that minion's earlier held jobs.
    pub is_held: bool,
}

impl StoredJob {
    pub(super) fn pack(&self) -> Packed {
        packed! {
            "jid" => self.jid,
            "load" => self.load,
            "deadline" => self.deadline,
            "timeout" => micros(self.timeout),
            // The name that stores have it under.
            "patience" => micros(self.gather_timeout),
            "held" => self.is_held,
        }
    }

    pub(super) fn unpack(fields: View<'_>) -> Option<Self> {
        let duration = |name| Some(Duration::from_micros(fields.field(name).as_int()?.try_into().ok()?));
        Some(Self {
            jid: fields.text("jid")?.to_owned(),
            load: fields.get("load")?.to_packed(),
            deadline: fields.field("deadline").as_int()?,
            timeout: duration("timeout")?,
            gather_timeout: duration("patience")?,
            is_held: fields.field("held").is_truthy(),
        })
    }
}

/// One of a minion's key files, as a cluster knows it. Of two versions the later holds, in whatever order they come.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyFile {
    /// None once it is deleted.
    pub pem: Option<String>,
    /// Zero if it is not known.
    pub changed: Micros,
}

impl KeyFile {
    pub fn pack(&self) -> Packed {
        packed! { "pem" => self.pem, "changed" => self.changed }
    }

    /// In the first format it is the text alone, or false.
    pub fn unpack(value: View<'_>) -> Self {
        let pem = value.text("pem").or(value.as_str()).map(str::to_owned);
        Self { pem, changed: value.field("changed").as_int().unwrap_or(0) }
    }

    /// Where the times do not settle it, a deletion holds.
    pub fn is_later_than(&self, other: &Self) -> bool {
        (self.changed, self.pem.is_none()) > (other.changed, other.pem.is_none())
    }
}

/// What tells one of a minion's requests from every other.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub id: String,
    /// When its session began.
    pub session: Micros,
    /// In seconds, by the minion's clock.
    pub time: i64,
    pub nonce: String,
}

/// Where one master has a job on one minion.
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    pub id: String,
    pub state: JobState,
    pub reason: Option<String>,
}

impl Standing {
    fn pack_all(all: &[Self]) -> Vec<Packed> {
        all.iter().map(|own| packed! { "id" => own.id, "state" => own.state as i64, "reason" => own.reason }).collect()
    }

    fn unpack_all(all: View<'_>) -> Option<Vec<Self>> {
        let unpack = |own: View<'_>| {
            let state = JobState::numbered(own.field("state").as_int()?)?;
            Some(Self { id: own.text("id")?.to_owned(), state, reason: own.text("reason").map(str::to_owned) })
        };
        all.items().map(unpack).collect()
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
        job: StoredJob,
        targets: Vec<(String, JobState)>,
    },
    /// Moves those of the minions on whose state allows it.
    Mark {
        jid: String,
        ids: Vec<String>,
        state: JobState,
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
        job: StoredJob,
        id: String,
        once: String,
        result: Packed,
    },
    /// A job that has begun already, for the masters that missed some of it. It moves no minion backwards.
    Restated {
        job: StoredJob,
        targets: Vec<Standing>,
    },
    /// Adds targets to a job that has begun, as a syndic names them, or moves them forwards.
    Joined {
        jid: String,
        targets: Vec<Standing>,
    },
    /// Holds only the first time, which is when the request is acted on.
    Request(Request),
}

impl Change {
    /// Whether a result is from a function that gives pillar as it is.
    pub(super) fn shows_pillar(result: View<'_>) -> bool {
        let functions = result.field("fun");
        functions.as_str().into_iter().chain(functions.texts()).any(|name| name.starts_with("pillar."))
    }

    /// The state in which a result leaves its job, and why.
    pub(crate) fn ending(result: View<'_>) -> (JobState, Option<&'static str>) {
        match result.field("interrupted").is_truthy() {
            true => (JobState::Lost, Some("It was interrupted when the minion died")),
            false => (JobState::Done, None),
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
            Self::Restated { job, targets } => {
                packed! { "is" => "restated", "job" => job.pack(), "targets" => Standing::pack_all(targets) }
            }
            Self::Joined { jid, targets } => {
                packed! { "is" => "joined", "jid" => jid, "targets" => Standing::pack_all(targets) }
            }
            Self::Request(Request { id, session, time, nonce }) => {
                packed! { "is" => "request", "id" => id, "session" => session, "time" => time, "nonce" => nonce }
            }
        }
    }

    pub fn unpack(fields: View<'_>) -> Option<Self> {
        let text = |name| fields.text(name).map(str::to_owned);
        let value = |name| fields.get(name).filter(|value| !value.is_nil()).map(View::to_packed);
        let state = |number: View<'_>| JobState::numbered(number.as_int()?);
        let job = || StoredJob::unpack(fields.field("job"));
        Some(match fields.text("is")? {
            "fact" => Self::Fact { fact: Fact::named(fields.text("fact")?)?, id: text("id")?, value: value("value") },
            "job" => {
                let targets =
                    fields.field("targets").entries().map(|(id, own)| Some((id.as_str()?.to_owned(), state(own)?)));
                let targets: Vec<_> = targets.collect::<Option<_>>()?;
                let mut job = job()?;
                // The first format has no other sign of it.
                job.is_held |= targets.iter().any(|(_, state)| *state == JobState::Waiting);
                Self::Job { job, targets }
            }
            "mark" => {
                let ids = fields.field("ids").texts().map(str::to_owned).collect();
                Self::Mark { jid: text("jid")?, ids, state: state(fields.field("state"))?, reason: text("reason") }
            }
            "result" => Self::Result { jid: text("jid")?, id: text("id")?, result: value("result")? },
            "report" => Self::Report { job: job()?, id: text("id")?, once: text("once")?, result: value("result")? },
            "restated" => Self::Restated { job: job()?, targets: Standing::unpack_all(fields.field("targets"))? },
            "joined" => Self::Joined { jid: text("jid")?, targets: Standing::unpack_all(fields.field("targets"))? },
            "request" => Self::Request(Request {
                id: text("id")?,
                session: fields.field("session").as_int()?,
                time: fields.field("time").as_int()?,
                nonce: text("nonce")?,
            }),
            _ => return None,
        })
    }
}
