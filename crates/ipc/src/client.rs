//! A blocking client for the master's socket.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{self, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use natron_api::events::Listener;
use natron_config::MasterConfig;
use natron_data::msgpack::{Packed, View};
use natron_data::{Diagnostic, Kind, Result, Value, bail, error};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::account::{Account, Password};
use crate::followed::Followed;
use crate::frame;
use crate::job::{JobSpec, Progress, Published, TargetSpec, syndic_of};
use crate::master::{Call, Envelope, Event, Family, Message, Reply, Request, SOCKET, VERSION, version_mismatch};

/// How long a job's follower waits for a master that is restarting.
const RESTART: Duration = Duration::from_secs(30);

pub struct Client {
    sock_dir: PathBuf,
    stream: BufReader<UnixStream>,
    /// What came while something else was awaited.
    progress: VecDeque<Progress>,
    events: VecDeque<Event>,
    awaited: HashMap<String, Followed>,
}

fn dial(sock_dir: &Path) -> io::Result<BufReader<UnixStream>> {
    frame::at_socket(sock_dir, SOCKET, UnixStream::connect).map(|stream| BufReader::with_capacity(64 << 10, stream))
}

fn is_absent(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused)
}

fn gone(cause: io::Error) -> Diagnostic {
    let problem = match cause.kind() {
        ErrorKind::InvalidData => version_mismatch(),
        _ => error!("the connection to the master broke: {cause}"),
    };
    problem.with_kind(Kind::Unavailable)
}

impl Client {
    pub fn connect(config: &MasterConfig) -> Result<Self> {
        Self::if_running(config)?.ok_or_else(|| {
            error!("The salt master could not be contacted. Is master running?").hint(format!(
                "nothing listens in {}; start salt-master, or name its configuration with -c",
                config.sock_dir.display()
            ))
        })
    }

    /// `None` if the master is not running.
    pub fn if_running(config: &MasterConfig) -> Result<Option<Self>> {
        let sock_dir = config.sock_dir.clone();
        match dial(&sock_dir) {
            Ok(stream) => Ok(Some(Self {
                sock_dir,
                stream,
                progress: VecDeque::new(),
                events: VecDeque::new(),
                awaited: HashMap::new(),
            })),
            Err(cause) if is_absent(&cause) => Ok(None),
            Err(cause) => Err(error!("cannot reach the master through {}: {cause}", sock_dir.display())
                .hint("run this as root, or as the master's user")),
        }
    }

    /// Sends a request, and waits for its reply.
    fn ask(&mut self, request: Request) -> Result<Reply> {
        let bytes = frame::encode(&Envelope { version: VERSION, request });
        if bytes.len() > natron_wire::MAX_MESSAGE - 4096 {
            bail!("the request is past the limit of {} MiB", natron_wire::MAX_MESSAGE >> 20);
        }
        self.stream.get_mut().write_all(&bytes).map_err(gone)?;
        loop {
            if let Some(reply) = self.read().map_err(gone)? {
                return reply;
            }
        }
    }

    fn ask_for_job(&mut self, request: Request) -> Result<Published> {
        let Reply::Published(published) = self.ask(request)? else { return Err(version_mismatch()) };
        Ok(published)
    }

    fn ask_for_account(&mut self, request: Request) -> Result<Account> {
        let Reply::Account(account) = self.ask(request)? else { return Err(version_mismatch()) };
        Ok(account)
    }

    fn ask_for_value(&mut self, request: Request) -> Result<Packed> {
        let Reply::Value(value) = self.ask(request)? else { return Err(version_mismatch()) };
        Ok(value)
    }

    /// Reads one message, and keeps it for later unless it is a reply.
    fn read(&mut self) -> io::Result<Option<Result<Reply>>> {
        match frame::read(&mut self.stream)? {
            Message::Reply(reply) => return Ok(Some(reply)),
            Message::Progress(progress) => self.progress.push_back(progress),
            Message::Event(event) => self.events.push_back(event),
        }
        Ok(None)
    }

    /// Reads one message, unless the time comes first.
    fn read_until(&mut self, until: Option<Instant>) -> io::Result<bool> {
        if let Some(until) = until.filter(|_| self.stream.buffer().is_empty()) {
            let wait = Timespec::try_from(until.saturating_duration_since(Instant::now())).ok();
            if poll(&mut [PollFd::new(self.stream.get_ref(), PollFlags::IN)], wait.as_ref()).unwrap_or(0) == 0 {
                return Ok(false);
            }
        }
        self.read().map(|_| true)
    }

    /// The minions that a target means.
    pub fn select(&mut self, target_spec: &TargetSpec) -> Result<Published> {
        self.ask_for_job(Request::Select(target_spec.clone()))
    }

    /// Fails unless these grants would let the job's user run it.
    pub fn permit(&mut self, job_spec: &JobSpec, grants: &Packed) -> Result<()> {
        self.ask(Request::Permit { job: job_spec.clone(), grants: grants.clone() }).map(drop)
    }

    /// Starts a job, and does not wait for it.
    pub fn publish(&mut self, job_spec: &JobSpec) -> Result<Published> {
        self.ask_for_job(Request::Publish { job: job_spec.clone(), follow: false })
    }

    /// Starts a job, whose minions [`Self::next_progress`] then reports on.
    pub fn publish_and_follow(&mut self, job_spec: &JobSpec) -> Result<Published> {
        let published = self.ask_for_job(Request::Publish { job: job_spec.clone(), follow: true })?;
        if !published.jid.is_empty() {
            self.awaited.insert(published.jid.clone(), Followed::of(&published));
        }
        Ok(published)
    }

    /// Runs a job, and gives how it ended on each minion, sorted by id.
    pub fn run(&mut self, job_spec: &JobSpec) -> Result<(Published, Vec<Progress>)> {
        let published = self.publish_and_follow(job_spec)?;
        let mut endings = Vec::new();
        while self.awaited.contains_key(&published.jid) {
            endings.extend(self.next_progress(None)?.filter(|progress| !progress.state.is_open()));
        }
        endings.sort_by(|a, b| a.id.cmp(&b.id));
        Ok((published, endings))
    }

    pub fn is_following(&self) -> bool {
        !self.awaited.is_empty()
    }

    /// The next news of a followed job. Each minion ends each job exactly once, even if the master restarts. `None`
    /// means that the time has come, or that nothing is being followed.
    pub fn next_progress(&mut self, until: Option<Instant>) -> Result<Option<Progress>> {
        while self.is_following() {
            let Some(progress) = self.progress.pop_front() else {
                match self.read_until(until) {
                    Ok(false) => break,
                    Ok(true) => {}
                    Err(cause) => self.resume(cause)?,
                }
                continue;
            };
            let Some(followed) = self.awaited.get_mut(&progress.jid) else { continue };
            let is_news = followed.take(&progress);
            self.progress.extend(followed.give_up_unclaimed(&progress.jid));
            if followed.is_over() {
                self.awaited.remove(&progress.jid);
            }
            if is_news {
                return Ok(Some(progress));
            }
        }
        Ok(None)
    }

    fn resume(&mut self, cause: io::Error) -> Result<()> {
        let began = Instant::now();
        let awaited = Vec::from_iter(self.awaited.iter().map(|(jid, job)| (jid.clone(), job.ids_to_resume())));
        tracing::warn!("the connection to the master broke, so it is waited for: {cause}");
        while began.elapsed() < RESTART {
            if let Ok(stream) = dial(&self.sock_dir) {
                self.stream = stream;
                let mut follow = |(jid, ids): &(String, Vec<String>)| {
                    self.ask(Request::Follow { jid: jid.clone(), ids: ids.clone() }).is_ok()
                };
                if awaited.iter().all(&mut follow) {
                    // A syndic's end means that all its minions have been heard of.
                    self.progress.make_contiguous().sort_by_key(|progress| syndic_of(&progress.id).is_some());
                    return Ok(());
                }
            }
            thread::sleep(Duration::from_millis(100));
        }
        let jids = Vec::from_iter(awaited.into_iter().map(|(jid, _)| jid)).join(" ");
        Err(gone(cause).hint(format!("the job goes on; when the master is back, see `salt-run jobs.status {jids}`")))
    }

    /// The address of each minion that is connected.
    pub fn presence(&mut self) -> Result<BTreeMap<String, String>> {
        let Reply::Presence(addresses) = self.ask(Request::Presence)? else { return Err(version_mismatch()) };
        Ok(addresses)
    }

    /// The ids of the batches whose programs are connected, from the oldest.
    pub fn batches(&mut self) -> Result<Vec<String>> {
        Ok(self.ask_for_value(Request::Batches)?.view().texts().map(str::to_owned).collect())
    }

    /// From now on, [`Self::next_event`] gives every event.
    pub fn listen(&mut self) -> Result<()> {
        self.ask(Request::Listen).map(drop)
    }

    /// An event's tag and data. `None` means that the time has come.
    pub fn next_event(&mut self, until: Option<Instant>) -> Result<Option<(String, Packed)>> {
        while self.events.is_empty() && self.read_until(until).map_err(gone)? {}
        Ok(self.events.pop_front().map(|event| (event.tag, event.data)))
    }

    pub fn fire(&mut self, tag: &str, data: View<'_>) -> Result<()> {
        self.ask(Request::Fire(Event { tag: tag.to_owned(), data: data.to_packed() })).map(drop)
    }

    /// Has the master act on these ids' key files now.
    pub fn reread_keys(&mut self, ids: &[String]) -> Result<()> {
        self.ask(Request::RereadKeys(ids.to_vec())).map(drop)
    }

    /// Has the master store changes, each in the store's own format.
    pub fn commit(&mut self, changes: impl IntoIterator<Item = Packed>) -> Result<()> {
        self.ask(Request::Commit(changes.into_iter().collect())).map(drop)
    }

    /// From now on this connection may do only what the user is granted. If it fails, it may do nothing.
    pub fn sign_in(&mut self, password: Password) -> Result<Account> {
        self.ask_for_account(Request::SignIn(password))
    }

    /// The same, with a token.
    pub fn present(&mut self, token: &str) -> Result<Account> {
        self.ask_for_account(Request::PresentToken(token.to_owned()))
    }

    /// Revokes the token that was presented.
    pub fn sign_out(&mut self) -> Result<()> {
        self.ask(Request::SignOut).map(drop)
    }

    /// What `external_auth` grants the user who has signed in.
    pub fn grants(&mut self) -> Result<Vec<Value>> {
        self.ask_for_value(Request::Grants)?.view().items().map(View::value).collect()
    }

    /// Has the master run a runner or a wheel function, with arguments as they travel. It gives the `jid`, and with
    /// `wait` the rest of what the call's last event says.
    pub fn call(&mut self, family: Family, function: &str, arguments: &Value, wait: bool) -> Result<Packed> {
        let call = Call { family, function: function.to_owned(), arguments: Packed::from_value(arguments)? };
        self.ask_for_value(Request::Call { call, wait })
    }

    /// Has the master run a job on a roster's hosts, and gives each one's result by its id.
    pub fn call_over_ssh(&mut self, call: crate::SshCall) -> Result<Packed> {
        self.ask_for_value(Request::Ssh(call))
    }
}

impl Listener for Client {
    fn next_event(&mut self, until: Option<Instant>) -> Result<Option<(String, Packed)>> {
        Client::next_event(self, until)
    }
}
