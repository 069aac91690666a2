//! A job as it is asked for, and how far it has come on each minion.

use std::time::Duration;

use natron_api::Args;
use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Result, Value, dict, fields};
use serde::{Deserialize, Serialize};

/// The field that ties a batch's jobs together. It is true in the first, and that one's id in the rest.
pub const BATCH: &str = "batch";

/// The field that asks each minion to say which state it is at.
pub const PROGRESS: &str = "progress";

/// The field of a batch's first job that says what the whole is to be.
pub const BATCH_PLAN: &str = "batch_plan";

/// What is put among the targets of a batch's first job to stop it. No minion's id has a slash.
pub const BATCH_STOP: &str = "batch/stop";

/// A syndic as one of a job's targets.
pub fn syndic_target(id: &str) -> String {
    format!("syndic/{id}")
}

/// The syndic that one of a job's targets is, if it is one.
pub fn syndic_of(target: &str) -> Option<&str> {
    target.strip_prefix("syndic/")
}

/// The longest that any of a job's times may be.
const LONGEST: Duration = Duration::from_secs(366 * 86400);

/// A target as it travels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TargetSpec {
    /// A string, or a list of ids or words.
    pub tgt: Packed,
    pub tgt_type: String,
    pub delimiter: String,
}

impl TargetSpec {
    pub fn new(tgt: Packed, tgt_type: &str) -> Self {
        Self { tgt, tgt_type: tgt_type.to_owned(), delimiter: ":".to_owned() }
    }

    /// From the fields of one of Salt's messages.
    pub fn read(fields: View<'_>) -> Self {
        let tgt_type = fields.text("tgt_type").or(fields.text("expr_form")).unwrap_or("glob").to_lowercase();
        let delimiter = fields.text("delimiter").unwrap_or(":").to_owned();
        Self { tgt: fields.field("tgt").to_packed(), tgt_type, delimiter }
    }

    /// As the fields of a job's load.
    pub fn fields(&self) -> Map {
        fields! { "tgt" => self.tgt, "tgt_type" => self.tgt_type }
            .with_some("delimiter", Some(&self.delimiter).filter(|delimiter| *delimiter != ":"))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobSpec {
    pub target_spec: TargetSpec,
    /// A name, or a list of them.
    pub fun: Packed,
    /// A list of arguments, or one such list for each name.
    pub arg: Packed,
    /// Who the job is recorded as coming from. With none, it is the caller's account.
    pub user: Option<String>,
    /// More fields for the minions, such as `metadata`.
    pub extra: Packed,
    pub timeout: Option<Duration>,
    pub gather_job_timeout: Option<Duration>,
    /// How long to keep it for minions that are not connected.
    pub deliver_within: Option<Duration>,
    /// Leaves out the minions that the target means and that are not among these.
    pub only: Option<Vec<String>>,
}

impl JobSpec {
    /// A job that only asks its minions to answer.
    pub fn ping_of(target_spec: TargetSpec) -> Self {
        Self {
            target_spec,
            fun: Packed::of("test.ping"),
            arg: Packed::of([(); 0]),
            user: None,
            extra: Packed::default(),
            timeout: None,
            gather_job_timeout: None,
            deliver_within: None,
            only: None,
        }
    }

    pub fn new(target_spec: TargetSpec, function: &str, args: &Args) -> Result<Self> {
        Ok(Self {
            fun: Packed::of(function),
            arg: Packed::from_value(&Self::arguments(args))?,
            ..Self::ping_of(target_spec)
        })
    }

    /// What `extra` is for some fields. Those that are not given or are empty are left out.
    pub fn extra_of<const N: usize>(fields: [(&str, Option<Value>); N]) -> Result<Packed> {
        let given = fields.into_iter().filter_map(|(name, value)| Some((name, value.filter(Value::is_truthy)?)));
        Packed::from_value(&Value::Dict(given.collect()))
    }

    /// The job that finds which of this one's minions answer.
    pub fn ping(&self) -> Self {
        Self {
            user: self.user.clone(),
            timeout: self.timeout,
            gather_job_timeout: self.gather_job_timeout,
            only: self.only.clone(),
            ..Self::ping_of(self.target_spec.clone())
        }
    }

    /// As a master takes it from anyone: its arguments are a list, a time of zero is no time, and none is past a year.
    pub fn normalized(mut self) -> Self {
        self.target_spec.tgt_type = self.target_spec.tgt_type.to_lowercase();
        if !self.arg.view().is_list() {
            self.arg = Packed::of([(); 0]);
        }
        for time in [&mut self.timeout, &mut self.gather_job_timeout, &mut self.deliver_within] {
            *time = time.filter(|time| !time.is_zero()).map(|time| time.min(LONGEST));
        }
        self
    }

    /// Arguments as they travel: a list, with the named ones in a marked dictionary at its end.
    pub fn arguments(args: &Args) -> Value {
        let mut list = args.positional.clone();
        let named = dict! { "__kwarg__" => true };
        named.update(&args.named);
        if named.len() > 1 {
            list.push(named.into());
        }
        list.into()
    }

    /// Each function, with its arguments.
    pub fn calls(&self) -> Result<Vec<(String, Vec<Value>)>> {
        let list = |arg: View<'_>| arg.items().map(View::value).collect::<Result<Vec<_>>>();
        if let Some(function) = self.fun.view().as_str() {
            return Ok(vec![(function.to_owned(), list(self.arg.view())?)]);
        }
        let arguments = self.arg.view().items().chain(std::iter::repeat(View::NIL));
        self.fun.view().items().zip(arguments).map(|(name, arg)| Ok((name.value()?.to_string(), list(arg)?))).collect()
    }
}

/// A job that the master has stored, or a target that means nobody.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Published {
    /// Empty if it was sent to nobody.
    pub jid: String,
    pub minions: Vec<String>,
    /// The ids in a list that have no accepted key.
    pub missing: Vec<String>,
    pub warnings: Vec<String>,
    /// The syndics that it was sent to, each as a target. They may have more minions.
    #[serde(default)]
    pub syndics: Vec<String>,
    /// If the target is only ids, those of `minions` that are looked for behind the syndics.
    #[serde(default)]
    pub sought: Vec<String>,
    /// It was to be part of a batch that has been stopped.
    #[serde(default)]
    pub is_stopped: bool,
}

/// How far a job has come on one minion. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum JobState {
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

impl JobState {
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
    pub fn sources(self) -> (Self, Self) {
        match self {
            Self::Waiting | Self::Sent | Self::Delivered | Self::Expired => (Self::Waiting, Self::Waiting),
            Self::Running | Self::Skipped => (Self::Sent, Self::Delivered),
            Self::Done | Self::Lost => (Self::Sent, Self::Running),
        }
    }
}

/// Where a job stands on one minion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub jid: String,
    pub id: String,
    pub state: JobState,
    pub reason: String,
    /// The minion's whole answer: `return`, `retcode`, `out` and the rest.
    pub result: Option<Packed>,
}

/// A result's exit status. With several functions there is one for each, and the worst counts.
pub fn retcode(result: View<'_>) -> i64 {
    let (retcode, success) = (result.field("retcode"), result.field("success"));
    let each = retcode.entries().map(|(_, own)| own).chain(retcode.items()).chain([retcode]);
    let worst = each.filter_map(View::as_int).max_by_key(|code| code.unsigned_abs()).unwrap_or(0);
    if retcode.is_nil() && success.as_bool() == Some(false) { 1 } else { worst }
}
