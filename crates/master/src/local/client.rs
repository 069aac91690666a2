//! A blocking client for the master's socket.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::io::{self, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use natron_config::MasterConfig;
use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Diagnostic, Kind, Result, error, fields};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Order, Published, VERSION, at_own_socket, frame, outcome, read_frame};
use crate::select::Aim;
use crate::store::{Change, Progress};

/// How long a job's follower waits for a master that is restarting.
const RESTART: Duration = Duration::from_secs(30);

/// The address of each minion that is connected.
pub type Presence = BTreeMap<String, String>;

pub struct Client {
    sock_dir: PathBuf,
    stream: BufReader<UnixStream>,
    /// What came while something else was awaited.
    progress: VecDeque<Packed>,
    events: VecDeque<Packed>,
    /// For each job being followed, the minions that have yet to finish.
    awaited: HashMap<String, HashSet<String>>,
}

fn dial(sock_dir: &Path) -> io::Result<BufReader<UnixStream>> {
    at_own_socket(sock_dir, UnixStream::connect).map(|stream| BufReader::with_capacity(64 << 10, stream))
}

fn is_absent(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused)
}

fn gone(cause: io::Error) -> Diagnostic {
    error!("the connection to the master broke: {cause}").with_kind(Kind::Missing)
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

    /// Sends a request, and waits for its answer.
    pub fn ask(&mut self, verb: &str, fields: Map) -> Result<Packed> {
        let request = fields.with("do", verb).with("version", VERSION).finish();
        if request.bytes().len() > natron_wire::MAX_MESSAGE - 4096 {
            return Err(error!("the request is past the limit of {} MiB", natron_wire::MAX_MESSAGE >> 20));
        }
        self.stream.get_mut().write_all(&frame(&request)).map_err(gone)?;
        loop {
            if let Some(answer) = self.read().map_err(gone)? {
                return answer;
            }
        }
    }

    /// Reads one message, and keeps it for later unless it is an answer.
    fn read(&mut self) -> io::Result<Option<Result<Packed>>> {
        let message = read_frame(&mut self.stream)?;
        let queue = match message.view().entries().next().and_then(|(first, _)| first.as_str()) {
            Some("progress") => &mut self.progress,
            Some("event") => &mut self.events,
            _ => return Ok(outcome(message.view())),
        };
        queue.push_back(message);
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
    pub fn select(&mut self, aim: &Aim) -> Result<Published> {
        Ok(Published::read(self.ask("select", aim.fields())?.view()))
    }

    /// Starts a job, and does not wait for it.
    pub fn publish(&mut self, order: &Order) -> Result<Published> {
        Ok(Published::read(self.ask("publish", order.fields())?.view()))
    }

    /// Starts a job, whose minions [`Self::next_progress`] then reports on.
    pub fn publish_and_follow(&mut self, order: &Order) -> Result<Published> {
        let published = Published::read(self.ask("publish", order.fields().with("follow", true))?.view());
        if !published.minions.is_empty() {
            self.awaited.insert(published.jid.clone(), published.minions.iter().cloned().collect());
        }
        Ok(published)
    }

    /// Runs a job, and gives how it ended on each minion, sorted by id.
    pub fn run(&mut self, order: &Order) -> Result<(Published, Vec<Progress>)> {
        let (published, mut endings) = (self.publish_and_follow(order)?, Vec::new());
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
            let Some(message) = self.progress.pop_front() else {
                match self.read_until(until) {
                    Ok(false) => break,
                    Ok(true) => {}
                    Err(cause) => self.resume(cause)?,
                }
                continue;
            };
            let Some(progress) = Progress::unpack(message.view()) else { continue };
            let Some(awaited) = self.awaited.get_mut(&progress.jid).filter(|ids| ids.contains(&progress.id)) else {
                continue;
            };
            if !progress.state.is_open() && awaited.remove(&progress.id) && awaited.is_empty() {
                self.awaited.remove(&progress.jid);
            }
            return Ok(Some(progress));
        }
        Ok(None)
    }

    fn resume(&mut self, cause: io::Error) -> Result<()> {
        let (began, awaited) = (Instant::now(), self.awaited.clone());
        tracing::warn!("the connection to the master broke, so it is waited for: {cause}");
        while began.elapsed() < RESTART {
            if let Ok(stream) = dial(&self.sock_dir) {
                self.stream = stream;
                let mut follow = |(jid, ids): (&String, &HashSet<String>)| {
                    self.ask("follow", fields! { "jid" => jid, "ids" => Vec::from_iter(ids) }).is_ok()
                };
                if awaited.iter().all(&mut follow) {
                    return Ok(());
                }
            }
            thread::sleep(Duration::from_millis(100));
        }
        let jids = Vec::from_iter(awaited.into_keys()).join(" ");
        Err(gone(cause).hint(format!("the job goes on; when the master is back, see `salt-run jobs.status {jids}`")))
    }

    pub fn presence(&mut self) -> Result<Presence> {
        let entry = |(id, address): (View<'_>, View<'_>)| Some((id.as_str()?.to_owned(), address.as_str()?.to_owned()));
        Ok(self.ask("presence", fields! {})?.view().entries().filter_map(entry).collect())
    }

    /// From now on, [`Self::next_event`] gives every event.
    pub fn listen(&mut self) -> Result<()> {
        self.ask("listen", fields! {}).map(drop)
    }

    /// An event's tag and data. `None` means that the time has come.
    pub fn next_event(&mut self, until: Option<Instant>) -> Result<Option<(String, Packed)>> {
        while self.events.is_empty() && self.read_until(until).map_err(gone)? {}
        let parts =
            |event: View<'_>| (event.text("event").unwrap_or_default().to_owned(), event.field("data").to_packed());
        Ok(self.events.pop_front().map(|event| parts(event.view())))
    }

    pub fn fire(&mut self, tag: &str, data: View<'_>) -> Result<()> {
        self.ask("fire", fields! { "tag" => tag, "data" => data }).map(drop)
    }

    /// Has the master act on these ids' key files now.
    pub fn reread_keys(&mut self, ids: &[String]) -> Result<()> {
        self.ask("keys", fields! { "ids" => ids }).map(drop)
    }

    pub fn commit(&mut self, changes: &[Change]) -> Result<()> {
        self.ask("commit", fields! { "changes" => changes.iter().map(Change::pack).collect::<Vec<_>>() }).map(drop)
    }
}
