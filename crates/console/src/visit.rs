//! One request of a user who has signed in.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Kind, Result, Value, error, posix};
use natron_ipc::{Client, TargetSpec, clock};
use natron_master::pki::{KeyDirectory, Status};
use natron_master::select::{Asker, select};
use natron_master::store::{Fact, Reader};
use natron_rest::Request;

use crate::memory::{Matched, Memory};

/// For how long a page reads results before it is sent as it is, and how long when the browser asks for the rest.
const FIRST_LOOK: Duration = Duration::from_millis(30);
const FOLLOW_UP: Duration = Duration::from_millis(300);

pub(crate) struct User {
    pub name: String,
    /// With none, they may do anything.
    pub grants: Option<Vec<Value>>,
    /// What the master knows them by, unless they have this process's rights.
    pub token: Option<String>,
    /// What each of their forms must carry. It differs for each session.
    pub form_key: String,
}

/// Those of a query or a form.
#[derive(Default)]
pub(crate) struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn of_query(request: &Request) -> Self {
        Self(natron_rest::fields(&request.query).collect())
    }

    pub fn of_form(request: &Request) -> Self {
        Self(natron_rest::fields(&String::from_utf8_lossy(&request.body)).collect())
    }

    /// Empty if it is not given.
    pub fn exact(&self, name: &str) -> &str {
        self.0.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }

    pub fn get(&self, name: &str) -> &str {
        self.exact(name).trim()
    }
}

pub(crate) struct Visit<'a> {
    pub config: &'a MasterConfig,
    pub memory: &'a Memory,
    pub store: Reader,
    pub user: User,
    pub base: &'a str,
    pub path: &'a [String],
    pub query: Fields,
    pub form: Fields,
    /// The page has been shown, and its script asks for what is slow or new.
    pub is_follow_up: bool,
    /// Secrets are to be shown. That has been allowed, and is on record.
    pub is_revealed: bool,
    pub deadline: Instant,
    /// Something was left out for want of time.
    pub is_partial: Cell<bool>,
    accepted: OnceCell<(i64, Arc<Vec<String>>)>,
    stamps: OnceCell<[i64; 2]>,
}

pub(crate) fn not_found(what: impl Into<String>) -> Diagnostic {
    Diagnostic::error(what).with_kind(Kind::Missing)
}

/// A target as it is typed: a glob, ids with commas between them, or a compound target.
pub(crate) fn target_spec(text: &str) -> TargetSpec {
    match text {
        _ if text.contains('@') || (text.contains(' ') && !text.contains(',')) => {
            TargetSpec::new(Packed::of(text), "compound")
        }
        _ if text.contains(',') => list_of(&Vec::from_iter(text.split(',').map(|id| id.trim().to_owned()))),
        _ => TargetSpec::new(Packed::of(text), "glob"),
    }
}

/// What to type for these minions alone, whatever their ids have in them.
pub(crate) fn target_of(ids: &[impl AsRef<str>]) -> String {
    let ids = || ids.iter().map(AsRef::as_ref);
    if ids().flat_map(str::chars).all(|letter| letter.is_alphanumeric() || "-_.".contains(letter)) {
        return Vec::from_iter(ids()).join(",");
    }
    let spelled = |letter: char| match u32::from(letter) {
        _ if letter.is_alphanumeric() => letter.to_string(),
        code @ ..0x100 => format!("\\x{code:02x}"),
        code => format!("\\U{code:08x}"),
    };
    format!(
        "E@{}",
        Vec::from_iter(ids().map(|id| format!("^{}$", String::from_iter(id.chars().map(spelled))))).join("|")
    )
}

pub(crate) fn list_of(ids: &[String]) -> TargetSpec {
    TargetSpec::new(Packed::of(ids), "list")
}

impl<'a> Visit<'a> {
    pub fn new(
        config: &'a MasterConfig,
        memory: &'a Memory,
        user: User,
        request: &Request,
        (base, path): (&'a str, &'a [String]),
    ) -> Result<Self> {
        let is_follow_up = request.header("X-Follow-Up").is_some();
        Ok(Self {
            deadline: Instant::now() + if is_follow_up { FOLLOW_UP } else { FIRST_LOOK },
            store: Reader::open(&config.cachedir, &config.pki_dir)?,
            query: Fields::of_query(request),
            form: if request.method == "POST" { Fields::of_form(request) } else { Fields::default() },
            is_revealed: false,
            is_partial: Cell::new(false),
            accepted: OnceCell::new(),
            stamps: OnceCell::new(),
            config,
            memory,
            user,
            base,
            path,
            is_follow_up,
        })
    }

    /// A connection that may do only what the user may.
    pub fn master(&self) -> Result<Client> {
        let mut master = connect(self.config)?;
        self.user.token.as_ref().map(|token| master.present(token)).transpose()?;
        Ok(master)
    }

    /// Does slow work only when the browser asks for the rest of the page.
    pub fn later<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let is_time = self.is_follow_up || self.is_revealed;
        self.is_partial.update(|was| was || !is_time);
        is_time.then(work)
    }

    /// Fields that are empty are left out.
    pub fn url(&self, path: &[&str], query: &[(&str, &str)]) -> String {
        let mut url = self.base.to_owned();
        url.extend(path.iter().map(|part| format!("/{}", posix::url_quote(part.as_bytes(), false))));
        for (place, (name, value)) in query.iter().filter(|(_, value)| !value.is_empty()).enumerate() {
            let [name, value] = [name, value].map(|text| posix::url_quote(text.as_bytes(), true));
            url += &format!("{}{name}={value}", if place == 0 { '?' } else { '&' });
        }
        url
    }

    pub fn at(&self, path: &[&str]) -> String {
        self.url(path, &[])
    }

    /// This page with some fields of its query changed. Any change leads back to the start of a list.
    pub fn here(&self, changes: &[(&str, &str)]) -> String {
        let is_kept = |name: &str| {
            changes.is_empty() || (!matches!(name, "page" | "before") && changes.iter().all(|(own, _)| *own != name))
        };
        let given = self.query.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let query = Vec::from_iter(given.filter(|(name, _)| is_kept(name)).chain(changes.iter().copied()));
        self.url(&Vec::from_iter(self.path.iter().map(String::as_str)), &query)
    }

    fn stamped_keys(&self) -> Result<&(i64, Arc<Vec<String>>)> {
        if let Some(known) = self.accepted.get() {
            return Ok(known);
        }
        let directory = self.config.pki_dir.join(Status::Accepted.directory());
        let changed = directory.metadata().and_then(|found| found.modified()).ok();
        let changed = changed.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map(clock::micros);
        // A second change may have the time of the first, if it comes soon enough.
        let stamp = changed.filter(|time| clock::now() - time > 2_000_000).unwrap_or_else(clock::now);
        let list = || KeyDirectory::new(&self.config.pki_dir).list(Status::Accepted).map(sorted);
        let ids = self.memory.accepted.get("", &[stamp], list)?;
        Ok(self.accepted.get_or_init(|| (stamp, ids)))
    }

    /// Sorted, whoever may see them.
    pub fn accepted(&self) -> Result<&[String]> {
        Ok(&self.stamped_keys()?.1)
    }

    /// The minions that a target means, whoever may see them.
    pub fn matched(&self, spec: &TargetSpec, asker: Asker) -> Result<Arc<Matched>> {
        let (keys, accepted) = self.stamped_keys()?;
        let [grains, pillar] = match self.stamps.get() {
            Some(stamps) => *stamps,
            None => {
                let stamps = [self.store.stamp_of(Fact::Grains)?, self.store.stamp_of(Fact::Pillar)?];
                *self.stamps.get_or_init(|| stamps)
            }
        };
        let question = format!("{} {} {:?}", asker == Asker::Rule, spec.tgt_type, spec.tgt.view().value()?);
        self.memory.matched.get(&question, &[*keys, grains, pillar], || {
            let found = self.store.at_once(|| select(self.config, &self.store, accepted, spec, asker))?;
            let missing = found.missing.iter().map(|id| format!("{id} has no accepted key"));
            Ok(Matched { warnings: missing.chain(found.warnings).collect(), minions: found.minions })
        })
    }
}

fn sorted(mut ids: Vec<String>) -> Vec<String> {
    ids.sort();
    ids
}

/// A connection with this process's own rights.
pub(crate) fn connect(config: &MasterConfig) -> Result<Client> {
    Client::if_running(config)?.ok_or_else(|| error!("The master is not running.").with_kind(Kind::Unavailable))
}
