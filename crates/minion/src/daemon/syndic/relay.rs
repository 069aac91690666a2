//! What a syndic does with each job from above and each message from below, and what it has yet to report.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use natron_config::MinionConfig;
use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Kind, Result, packed};
use natron_ipc::master::{Message, Reply, Request};
use natron_ipc::{BATCH, Event, JobSpec, JobState, Progress, TargetSpec, clock, syndic_of, syndic_target};
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;

use super::records::{Record, Records};

/// The fields of a job that go down with it, beside its target, function and arguments.
const PASSED_FIELDS: [&str; 8] =
    ["ret", "ret_config", "ret_kwargs", "metadata", "master_id", "module_executors", "executor_opts", BATCH];

/// The bytes that may wait for the master above, and that one message to it holds unless one result is larger.
const MOST_WAITING: usize = 32 << 20;
const MOST_AT_ONCE: usize = 2 << 20;

/// How long an ended job is remembered, and how long if a minion that was given up may yet report.
const BRIEFLY: Duration = Duration::from_secs(60);
const FOR_STRAGGLERS: Duration = Duration::from_secs(86400);

/// How many of the lower master's own jobs are remembered, to be described with their results.
const MOST_LOADS: usize = 256;

#[derive(Default)]
pub(super) struct Wakes {
    pub filled: Notify,
    pub drained: Notify,
}

/// What the master above is told of one job, in one message.
#[derive(Default)]
pub(super) struct Report {
    pub upper_jid: String,
    /// What the job was, if it did not come from above.
    pub load: Option<Packed>,
    pub results: Vec<(String, Packed)>,
    pub states: Vec<Packed>,
    is_last: bool,
}

/// What is sent up together. The reports are by the jobs' ids here.
#[derive(Default)]
pub(super) struct Parcel {
    pub events: Vec<Packed>,
    pub reports: BTreeMap<String, Report>,
    size: usize,
}

/// A job from above.
#[derive(Default)]
struct Job {
    upper_jid: String,
    /// Whether it is known only from its record.
    is_resumed: bool,
    /// Whether the lower master has named all its minions.
    is_listed: bool,
    open: HashSet<String>,
    ended: HashSet<String>,
    /// Those that were given up, and may yet report.
    lost: HashSet<String>,
    /// Those whose results have been sent up, or wait to be.
    reported: HashSet<String>,
    over_since: Option<Instant>,
}

pub(super) struct Relay {
    /// The syndic, as a target of the master above.
    own: String,
    master_id: Option<String>,
    /// Whether events and the lower master's own jobs go up too.
    shares_all: bool,
    is_natron_above: bool,
    records: Records,
    requests: UnboundedSender<Request>,
    /// The job that each unanswered request is about.
    asked: VecDeque<String>,
    jobs: BTreeMap<String, Job>,
    last_swept: Instant,
    loads: BTreeMap<String, Packed>,
    parcels: VecDeque<Parcel>,
    pub wakes: Rc<Wakes>,
}

impl Relay {
    pub fn new(
        config: &MinionConfig,
        is_natron_above: bool,
        records: Records,
        requests: UnboundedSender<Request>,
    ) -> Self {
        let mut relay = Self {
            own: syndic_target(&config.id),
            master_id: config.opts.get_str("master_id").map(|id| id.to_string()),
            shares_all: config.opts.get_str("syndic_mode").as_deref() != Some("cluster"),
            is_natron_above,
            records,
            requests,
            asked: VecDeque::new(),
            jobs: BTreeMap::new(),
            last_swept: Instant::now(),
            loads: BTreeMap::new(),
            parcels: VecDeque::new(),
            wakes: Rc::default(),
        };
        relay.ask("", Request::Listen);
        for Record { jid, upper_jid, delivered } in relay.records.all() {
            relay.ask(&jid, Request::Follow { jid: jid.clone(), ids: Vec::new() });
            relay.jobs.insert(jid, Job { upper_jid, reported: delivered, is_resumed: true, ..Job::default() });
        }
        relay
    }

    fn ask(&mut self, jid: &str, request: Request) {
        self.asked.push_back(jid.to_owned());
        _ = self.requests.send(request);
    }

    pub fn take_job(&mut self, load: View<'_>) {
        let upper_jid = load.text("jid").filter(|jid| natron_wire::is_valid_id(jid)).unwrap_or_default();
        // A Natron master marks what is for the syndic, as a minion may share its key.
        let is_for_syndic = !self.is_natron_above || load.get("window").is_some();
        let is_own = self.master_id.is_some() && load.text("master_id") == self.master_id.as_deref();
        if upper_jid.is_empty() || !is_for_syndic || is_own {
            return;
        } else if load.field("tgt").texts().eq([&*self.own]) {
            return self.answer_question(upper_jid, load);
        }
        // Under `unique_jid`, a stock master adds to the time.
        let jid = upper_jid.get(..20).filter(|jid| clock::time_of(jid).is_some());
        let jid = jid.map_or_else(|| clock::jid_at(clock::now()), str::to_owned);
        if self.jobs.contains_key(&jid) {
            return;
        } else if let Err(problem) = self.records.create(&jid, upper_jid) {
            return tracing::error!("The job {upper_jid} is not passed on: {problem}");
        }
        let seconds = |name| load.field(name).as_float().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let job = JobSpec {
            fun: load.field("fun").to_packed(),
            arg: load.field("arg").to_packed(),
            user: load.text("user").map(str::to_owned),
            extra: Map::from_iter(PASSED_FIELDS.iter().filter_map(|name| Some((name, load.get(name)?)))).finish(),
            timeout: seconds("to"),
            deliver_within: seconds("window").filter(|_| load.field("held").is_truthy()),
            ..JobSpec::ping_of(TargetSpec::read(load))
        };
        self.ask(&jid, Request::Relay { job, jid: jid.clone(), grants: load.field("auth_list").to_packed() });
        self.jobs.insert(jid, Job { upper_jid: upper_jid.to_owned(), ..Job::default() });
    }

    /// A Natron master asks the syndic itself whether it still has a job.
    fn answer_question(&mut self, question: &str, load: View<'_>) {
        let jid = load.field("arg").texts().next().unwrap_or_default();
        let found = if self.jobs.contains_key(jid) {
            packed! { "jid" => jid }
        } else {
            packed! {}
        };
        let answer = (self.own.clone(), packed! { "return" => found });
        self.report(question, 0).results.push(answer);
    }

    pub fn take_message(&mut self, message: Message) {
        match message {
            Message::Reply(reply) => {
                let jid = self.asked.pop_front().unwrap_or_default();
                self.take_reply(&jid, reply);
            }
            Message::Progress(progress) => self.take_progress(progress),
            Message::Event(event) => self.take_event(event),
        }
    }

    fn take_reply(&mut self, jid: &str, reply: Result<Reply>) {
        let Some(job) = self.jobs.get_mut(jid) else { return };
        job.is_listed = true;
        match reply {
            Ok(_) if !job.open.is_empty() => self.report_state(jid, &self.own.clone(), JobState::Running, None),
            Ok(_) => self.end_if_over(jid),
            Err(problem) => {
                tracing::error!("The job {} is not passed on: {problem}", job.upper_jid);
                // A Natron master sends it again while there is time, and then calls it lost.
                if job.is_resumed || problem.kind() == Kind::Unavailable {
                    self.jobs.remove(jid);
                    return self.records.remove(jid);
                }
                job.over_since = Some(Instant::now());
                self.report_state(jid, &self.own.clone(), JobState::Expired, Some(problem.message()));
                self.report(jid, 0).is_last = true;
            }
        }
    }

    fn take_progress(&mut self, Progress { jid, id, state, reason, result }: Progress) {
        let Some(job) = self.jobs.get_mut(&jid) else { return };
        let is_news = !job.ended.contains(&id);
        if state.is_open() && result.is_none() {
            job.open.extend(is_news.then(|| id.clone()));
        } else {
            job.open.remove(&id);
            job.ended.insert(id.clone());
        }
        job.lost.extend((state == JobState::Lost && result.is_none()).then(|| id.clone()));
        match (result, syndic_of(&id)) {
            (Some(result), _) => self.take_result(&jid, id, result),
            _ if !is_news => {}
            // Its result has been deleted with its pillar.
            _ if state == JobState::Done => self.report_state(&jid, &id, JobState::Lost, Some(&reason)),
            (None, None) => self.report_state(&jid, &id, state, Some(&reason)),
            (None, Some(_)) if state.is_open() || state == JobState::Skipped => {}
            (None, Some(below)) => self.report_state(&jid, &format!("{}/{below}", self.own), state, Some(&reason)),
        }
        self.end_if_over(&jid);
    }

    fn take_result(&mut self, jid: &str, id: String, result: Packed) {
        let mut is_last = false;
        if let Some(job) = self.jobs.get_mut(jid) {
            is_last = job.lost.remove(&id) && job.lost.is_empty() && job.over_since.is_some();
            if !job.reported.insert(id.clone()) {
                return;
            }
        }
        let load = self.loads.remove(jid).filter(|load| load.bytes().len() + result.bytes().len() < MOST_AT_ONCE);
        let report = self.report(jid, result.bytes().len() + load.as_ref().map_or(0, |load| load.bytes().len()));
        report.load = report.load.take().or(load);
        report.is_last |= is_last;
        report.results.push((id, result));
    }

    fn take_event(&mut self, Event { tag, data }: Event) {
        let is_from_above = |jid| self.jobs.contains_key(jid);
        let data = match *tag.splitn(5, '/').collect::<Vec<_>>() {
            // Those of a job that is followed come as its progress too, but a late one comes only so.
            ["salt", "job", jid, "ret", id] => {
                let is_shared = self.shares_all && data.view().text("fun") != Some("saltutil.find_job");
                if is_from_above(jid) || is_shared {
                    self.take_result(jid, id.to_owned(), data);
                }
                return;
            }
            ["salt", "job", jid, "new"] if !is_from_above(jid) => {
                if !self.shares_all {
                    return;
                }
                self.loads
                    .insert(jid.to_owned(), Map::without(data.view(), &["_stamp", "minions", "missing"]).finish());
                if self.loads.len() > MOST_LOADS {
                    self.loads.pop_first();
                }
                data
            }
            // From these a stock master learns whom to wait for.
            [.., "new"] | ["syndic", ..] if tag.contains("salt/job/") => data,
            _ if self.shares_all && clock::time_of(&tag).is_none() => data,
            _ => return,
        };
        let event = packed! { "tag" => tag, "data" => data };
        if event.bytes().len() > MOST_WAITING {
            return tracing::warn!("The event {tag} is too large to pass on");
        }
        self.parcel(event.bytes().len()).events.push(event);
    }

    fn end_if_over(&mut self, jid: &str) {
        let is_over = |job: &&mut Job| job.is_listed && job.open.is_empty() && job.over_since.is_none();
        let Some(job) = self.jobs.get_mut(jid).filter(is_over) else { return };
        job.over_since = Some(Instant::now());
        let is_last = job.lost.is_empty();
        self.report_state(jid, &self.own.clone(), JobState::Skipped, Some("It has passed up all that came of the job"));
        self.report(jid, 0).is_last = is_last;
    }

    fn report_state(&mut self, jid: &str, id: &str, state: JobState, reason: Option<&str>) {
        if self.is_natron_above {
            let state = packed! { "id" => id, "state" => state as i64, "reason" => reason };
            self.report(jid, state.bytes().len()).states.push(state);
        }
    }

    /// The parcel in which some more bytes go.
    fn parcel(&mut self, size: usize) -> &mut Parcel {
        if self.parcels.back().is_none_or(|last| last.size + size > MOST_AT_ONCE) {
            self.parcels.push_back(Parcel::default());
        }
        self.wakes.filled.notify_one();
        let last = self.parcels.len() - 1;
        self.parcels[last].size += size;
        &mut self.parcels[last]
    }

    fn report(&mut self, jid: &str, size: usize) -> &mut Report {
        let upper_jid = self.jobs.get(jid).map_or(jid, |job| &job.upper_jid).to_owned();
        self.parcel(size).reports.entry(jid.to_owned()).or_insert_with(|| Report { upper_jid, ..Report::default() })
    }

    pub fn is_full(&self) -> bool {
        self.parcels.iter().map(|parcel| parcel.size).sum::<usize>() > MOST_WAITING
    }

    pub fn next_parcel(&mut self) -> Option<Parcel> {
        self.wakes.drained.notify_one();
        self.parcels.pop_front()
    }

    /// Notes that the master above has what was in a parcel.
    pub fn settle(&mut self, parcel: &Parcel) {
        for (jid, report) in parcel.reports.iter().filter(|(jid, _)| self.jobs.contains_key(*jid)) {
            if report.is_last {
                self.records.remove(jid);
            } else if !report.results.is_empty() {
                self.records.add_delivered(jid, report.results.iter().map(|(id, _)| id));
            }
        }
        if self.parcels.is_empty() && self.last_swept.elapsed() > BRIEFLY {
            self.last_swept = Instant::now();
            self.jobs.retain(|jid, job| {
                let memory = if job.lost.is_empty() { BRIEFLY } else { FOR_STRAGGLERS };
                let is_kept = job.over_since.is_none_or(|since| since.elapsed() < memory);
                if !is_kept {
                    self.records.remove(jid);
                }
                is_kept
            });
        }
    }
}
