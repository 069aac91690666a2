//! The beacons that follow a log: a file of lines, the journal, and the records of logins.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::time::Duration;

use natron_api::{Args, Functions};
use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, LineMap, Result, Value, dict, error, json};
use natron_host::{Command, Host};
use natron_session::Session;
use nix::libc;

use super::{Look, sections};
use crate::schedule::is_within;

/// How much of a file is read in one turn. The rest waits for the next.
const MOST_AT_ONCE: u64 = 8 << 20;

/// What is added to a file, through rotations.
struct Tail {
    path: String,
    inode: u64,
    offset: u64,
}

impl Tail {
    fn from_end(path: String) -> Self {
        let (inode, offset) = std::fs::metadata(&path).map_or((0, 0), |file| (file.ino(), file.len()));
        Self { path, inode, offset }
    }

    /// `whole` says how many of the new bytes are complete entries.
    fn read(&mut self, whole: impl Fn(&[u8]) -> usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut read = || {
            let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&self.path)?;
            let now = file.metadata()?;
            if now.ino() != self.inode || now.len() < self.offset {
                (self.inode, self.offset) = (now.ino(), 0);
            }
            file.seek(SeekFrom::Start(self.offset))?;
            file.take(MOST_AT_ONCE).read_to_end(&mut bytes)
        };
        let size = read().map_err(|cause| error!("cannot read {}: {cause}", self.path))?;
        match whole(&bytes) {
            0 if size as u64 == MOST_AT_ONCE => {}
            complete => bytes.truncate(complete),
        }
        self.offset += bytes.len() as u64;
        Ok(bytes)
    }
}

pub(super) fn lines(options: &Dict) -> Result<Look> {
    let path = options.get("file").ok_or_else(|| error!("Configuration for log beacon must contain file option."))?;
    let mut tail = Tail::from_end(path.to_string());
    let pattern = |(tag, own): (String, Dict)| {
        Some((tag, Regex::new(&*own.get("regex").filter(Value::is_truthy)?.to_str(), Flags::NONE).ok()))
    };
    let patterns: Vec<_> = sections(options, "tags")?.into_iter().filter_map(pattern).collect();
    Ok(Box::new(move |_| {
        let bytes = tail.read(|bytes| bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1))?;
        let fault = |tag: &str, error: &str| dict! { "tag" => tag, "match" => "no", "raw" => "", "error" => error };
        let invalid = patterns.iter().filter(|(_, pattern)| pattern.is_none());
        let mut events: Vec<_> = invalid.map(|(tag, _)| fault(tag, "bad regex")).collect();
        for line in String::from_utf8_lossy(&bytes).lines() {
            for (tag, pattern) in &patterns {
                match pattern.as_ref().map(|pattern| pattern.match_start(line)) {
                    Some(Ok(Some(_))) => {
                        events.push(dict! { "tag" => tag, "match" => "yes", "raw" => line, "error" => "" })
                    }
                    Some(Err(_)) => events.push(fault(tag, "bad match")),
                    _ => {}
                }
            }
        }
        Ok(events)
    }))
}

pub(super) fn journal(options: &Dict) -> Result<Look> {
    /// The fields that systemd's Python library gives as numbers.
    const NUMBERS: &str = "PRIORITY LEADER SESSION_ID USERSPACE_USEC INITRD_USEC KERNEL_USEC _UID _GID _PID \
        SYSLOG_FACILITY SYSLOG_PID _AUDIT_SESSION _AUDIT_LOGINUID _SYSTEMD_SESSION _SYSTEMD_OWNER_UID CODE_LINE ERRNO \
        EXIT_STATUS COREDUMP_PID COREDUMP_UID COREDUMP_GID COREDUMP_SESSION COREDUMP_SIGNAL";
    let wanted = sections(options, "services")?;
    let mut start = format!("--since=@{}", jiff::Timestamp::now().as_second());
    Ok(Box::new(move |_| {
        let command = Command::new("journalctl").args(["--quiet", "--all", "--output=json", "--lines=10000", &start]);
        let output = Host::new().probe(&command.timeout(Duration::from_secs(60)))?.check()?;
        let mut events = Vec::new();
        for line in output.stdout_text().lines() {
            let Ok(Value::Dict(entry)) = json::load(line, &LineMap::NONE) else { continue };
            if let Some(cursor) = entry.get_str("__CURSOR") {
                start = format!("--after-cursor={cursor}");
            }
            for name in NUMBERS.split_whitespace() {
                if let Some(number) = entry.get_str(name).and_then(|text| text.parse::<i64>().ok()) {
                    entry.insert(name, number);
                }
            }
            let has = |(key, value): &(Value, Value)| entry.get(key).is_some_and(|own| own.to_str() == value.to_str());
            for (name, _) in wanted.iter().filter(|(_, fields)| fields.items().iter().all(has)) {
                let event = entry.shallow_copy();
                event.insert("tag", name);
                events.push(event);
            }
        }
        Ok(events)
    }))
}

/// A `utmp` record under Salt's names. Its last three are each one field early, so the time is in `addr`.
fn login(record: &[u8]) -> Dict {
    let short = |at: usize| i64::from(i16::from_ne_bytes([record[at], record[at + 1]]));
    let int = |at: usize| i64::from(i32::from_ne_bytes([record[at], record[at + 1], record[at + 2], record[at + 3]]));
    let text = |at: usize, size: usize| String::from_utf8_lossy(&record[at..at + size]).trim_matches('\0').to_owned();
    dict! {
        "type" => short(0),
        "PID" => int(4),
        "line" => text(8, 32),
        "inittab" => text(40, 4),
        "user" => text(44, 32),
        "hostname" => text(76, 256),
        "exit_status" => short(332),
        "session" => short(334),
        "time" => int(336),
        "addr" => int(340),
    }
}

fn is_member(session: &Session, user: &Value, group: &str) -> bool {
    let members = session.call("group.info", Args::of([group])).ok().and_then(|own| own.as_dict()?.get("members"));
    members.and_then(|members| members.to_vec()).is_some_and(|members| members.contains(user))
}

pub(super) fn logins(module: &str, options: &Dict) -> Result<Look> {
    const SIZE: usize = size_of::<libc::utmpx>();
    let (users, groups) = (sections(options, "users")?, sections(options, "groups")?);
    let defaults = options.get_dict("defaults").unwrap_or_default();
    let range = |own: &Dict| own.get("time_range").filter(Value::is_truthy);
    for range in users.iter().chain(&groups).map(|(_, own)| own).chain([&defaults]).filter_map(range) {
        is_within(&range)?;
    }
    let kind =
        |name: &str, usual: i64| options.get_dict("ut_type").and_then(|own| own.get(name)).unwrap_or(usual.into());
    let actions = (module == "wtmp").then(|| (kind("login", 7), kind("logout", 8)));
    let mut tail = Tail::from_end(format!("/var/log/{module}"));
    let mut terminals = HashMap::new();
    Ok(Box::new(move |session| {
        let mut events = Vec::new();
        for event in tail.read(|bytes| bytes.len() / SIZE * SIZE)?.chunks_exact(SIZE).map(login) {
            let field = |name: &str| event.get(name).unwrap_or_default();
            match &actions {
                Some((login, _)) if field("type") == *login => {
                    event.insert("action", "login");
                    terminals.insert(field("line"), field("user"));
                }
                Some((_, logout)) if field("type") == *logout => {
                    event.insert("action", "logout");
                    event.insert("user", terminals.remove(&field("line")).unwrap_or_else(|| field("user")));
                }
                _ => {}
            }
            let user = field("user");
            let by_group = || groups.iter().find(|(group, _)| is_member(session, &user, group));
            let own = users.iter().find(|(name, _)| user == **name).or_else(by_group);
            if own.is_none() && !(users.is_empty() && groups.is_empty()) {
                continue;
            }
            let range = own.and_then(|(_, own)| range(own)).or_else(|| range(&defaults));
            if range.map_or(Ok(true), |range| is_within(&range))? {
                events.push(event);
            }
        }
        Ok(events)
    }))
}
