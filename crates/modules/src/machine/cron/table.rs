//! A crontab in Salt's layout: the user's own lines, a marker, then variables and jobs. An edit touches only the
//! lines of the job or variable that it is about.

use std::cell::RefCell;
use std::rc::Rc;

use natron_data::{Dict, Result, dict};
use natron_host::Host;
use natron_host::providers::cron;

use super::schedule::{FIELDS, Schedule};
use crate::Ctx;
use crate::machine::{check_line, check_word};
use crate::textfile::{from_bytes, shown, terminated, to_bytes};

const MARKER: &str = "# Lines below here are managed by Salt, do not edit";
const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER";
const DISABLED: &str = "#DISABLED#";

/// A user's crontab as written. It is empty if there is none, or no such user.
pub(super) fn read_text(host: &Host, user: &str) -> Result<String> {
    Ok(from_bytes(&cron::read(host, user)?))
}

pub(super) fn write_text(host: &Host, user: &str, text: &str) -> Result<()> {
    cron::write(host, user, &to_bytes(text))
}

#[derive(Clone, PartialEq)]
pub(super) struct Job {
    pub schedule: Schedule,
    pub command: String,
    pub identifier: Option<String>,
    pub comment: Option<String>,
    pub disabled: bool,
}

impl Job {
    pub fn is_special(&self) -> bool {
        matches!(self.schedule, Schedule::Special(_))
    }

    /// A job is known by its identifier, or if it has none, by its command.
    pub fn answers_to(&self, command: &str, identifier: Option<&str>) -> bool {
        self.identifier.as_deref().map_or(self.command == command, |held| Some(held) == identifier)
    }

    fn lines(&self) -> String {
        let comment =
            self.comment.iter().filter(|text| !text.is_empty()).map(|text| format!(" {}", text.replace('\n', "\n# ")));
        let heading: String = comment.chain(self.identifier.iter().map(|id| format!(" {IDENTIFIER}:{id}"))).collect();
        let heading = if heading.is_empty() { heading } else { format!("#{heading}\n") };
        format!("{heading}{}{} {}\n", if self.disabled { DISABLED } else { "" }, self.schedule, self.command)
    }

    pub fn describe(&self) -> Dict {
        let fields = match &self.schedule {
            Schedule::Special(word) => dict! { "spec" => word },
            Schedule::Times(times) => FIELDS.iter().map(|(field, ..)| *field).zip(times).collect(),
        };
        let [identifier, comment] = [&self.identifier, &self.comment].map(|text| text.as_deref().map(shown));
        let command = shown(&self.command);
        fields.update(
            &dict! { "identifier" => identifier, "cmd" => command, "comment" => comment, "commented" => self.disabled },
        );
        fields
    }
}

/// What an edit did, in the words that Salt's functions answer with.
pub(super) type Edit = Option<&'static str>;

/// Some lines below the marker.
#[derive(Clone)]
struct Entry {
    text: String,
    kind: EntryKind,
}

#[derive(Clone)]
enum EntryKind {
    /// With the comments just above it.
    Job(Job),
    Variable {
        name: String,
        value: String,
    },
    Other,
}

impl Entry {
    fn job(&self) -> Option<&Job> {
        if let EntryKind::Job(job) = &self.kind { Some(job) } else { None }
    }

    fn variable(&self) -> Option<(&str, &str)> {
        if let EntryKind::Variable { name, value } = &self.kind { Some((name, value)) } else { None }
    }
}

/// The identifiers that the states of the run give to jobs of the same command.
pub(super) type Claimed<'a> = &'a [Option<String>];

#[derive(Clone, Default)]
pub(super) struct Table {
    /// All that is above the marker.
    own_lines: String,
    entries: Rc<Vec<Entry>>,
}

fn bare_comment(line: &str) -> &str {
    line.trim_start_matches(['#', ' ']).trim_end()
}

fn read_job(line: &str, comments: &[Entry]) -> Option<Job> {
    let active = line.strip_prefix(DISABLED).unwrap_or(line);
    let (schedule, command) = Schedule::split_off(active).filter(|_| !active.trim_start().starts_with('#'))?;
    let comments: Vec<&str> = comments.iter().map(|entry| entry.text.trim_end_matches('\n')).collect();
    let identifier = comments.iter().rev().find_map(|line| line.split_once(IDENTIFIER)?.1.strip_prefix(':'));
    let words: Vec<_> =
        comments.iter().map(|line| bare_comment(line.split(IDENTIFIER).next().unwrap_or(line))).collect();
    Some(Job {
        schedule,
        command: command.to_owned(),
        identifier: identifier.filter(|id| !id.is_empty()).map(str::to_owned),
        comment: (!words.is_empty()).then(|| words.join("\n").trim_end().to_owned()),
        disabled: active != line,
    })
}

impl Table {
    pub fn read(ctx: &Ctx, user: &str) -> Result<Self> {
        // Each state of a run reads it, and most find it as the last one did.
        let (bytes, last) = (cron::read(ctx.host(), user)?, ctx.caches().get::<RefCell<(Vec<u8>, Self)>>());
        if last.borrow().0 != bytes {
            let table = Self::parse(&terminated(&from_bytes(&bytes)));
            last.replace((bytes, table));
        }
        Ok(last.borrow().1.clone())
    }

    fn parse(text: &str) -> Self {
        let mut lines = text.split_inclusive('\n');
        let own_lines = lines.by_ref().take_while(|line| line.trim_end() != MARKER).collect();
        let mut entries = Vec::<Entry>::new();
        // Where the comments start that a job would have above it.
        let mut heading = 0;
        for text in lines.filter(|line| line.trim_end() != MARKER) {
            let line = text.trim_end_matches('\n');
            let variable = line.split_once('=').map(|(name, value)| (name.trim(), value));
            if let Some((name, value)) =
                variable.filter(|(name, _)| !name.starts_with(['#', '@']) && !name.contains([' ', '\t']))
            {
                let kind = EntryKind::Variable { name: name.to_owned(), value: value.to_owned() };
                entries.push(Entry { text: text.to_owned(), kind });
            } else if let Some(job) = read_job(line, &entries[heading..]) {
                let comments: String = entries.drain(heading..).map(|entry| entry.text).collect();
                entries.push(Entry { text: comments + text, kind: EntryKind::Job(job) });
            } else {
                entries.push(Entry { text: text.to_owned(), kind: EntryKind::Other });
                let has_identifier = || entries[heading..].iter().any(|entry| entry.text.contains(IDENTIFIER));
                if !line.trim().is_empty() || has_identifier() {
                    continue;
                }
            }
            heading = entries.len();
        }
        Self { own_lines, entries: entries.into() }
    }

    pub fn write(&self, host: &Host, user: &str) -> Result<()> {
        let managed: String = self.entries.iter().map(|entry| entry.text.as_str()).collect();
        write_text(host, user, &format!("{}{MARKER}\n{managed}", self.own_lines))
    }

    pub fn own_lines(&self) -> impl Iterator<Item = &str> {
        self.own_lines.lines()
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.entries.iter().filter_map(Entry::job)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().filter_map(Entry::variable)
    }

    /// The entry that a job takes the place of: its own, or else the one that it was before it gained or lost an
    /// identifier.
    fn place_of(&self, job: &Job, claimed: Claimed<'_>) -> Option<usize> {
        let find = |is_it: &dyn Fn(&Job) -> bool| self.entries.iter().position(|entry| entry.job().is_some_and(is_it));
        let is_unnamed = |job: &Job| job.identifier.as_ref().is_none_or(|id| *id == job.command);
        let was_it = |held: &Job| {
            held.command == job.command
                && !claimed.contains(&held.identifier)
                && (is_unnamed(held)
                    || (is_unnamed(job) && held.schedule == job.schedule.clone().settled(Some(&held.schedule))))
        };
        find(&|held| held.identifier.is_some() && held.identifier == job.identifier)
            .or_else(|| {
                find(&|held| held.identifier.is_none() && job.identifier.is_none() && held.command == job.command)
            })
            .or_else(|| find(&was_it))
    }

    /// Adds or updates a job. It keeps its comment unless given another.
    pub fn set_job(&mut self, mut job: Job, claimed: Claimed<'_>) -> Result<Edit> {
        job.identifier = job.identifier.filter(|id| !id.is_empty());
        check_line("a cron command", &job.command)?;
        check_line("an identifier", job.identifier.as_deref().unwrap_or_default())?;
        let place = self.place_of(&job, claimed);
        let held = place.and_then(|place| self.entries[place].job());
        job.schedule = job.schedule.settled(held.map(|held| &held.schedule));
        job.schedule.check()?;
        let given = job.comment.map(|text| text.lines().map(bare_comment).collect::<Vec<_>>().join("\n"));
        job.comment = given.map(|text| text.trim_end().to_owned()).or_else(|| held?.comment.clone());
        if held.is_some_and(|held| held.lines() == job.lines()) {
            return Ok(None);
        }
        // As in Salt, a job goes last of its kind, and those such as `@daily` come after the others. But one that is
        // updated is not moved below a variable, which would then apply to it.
        let end = self.entries.len();
        let limit = place.and_then(|place| (place..end).find(|index| self.entries[*index].variable().is_some()));
        let limit = limit.unwrap_or(end);
        let goes_after = |entry: &&Entry| !job.is_special() && entry.job().is_some_and(Job::is_special);
        let at = limit - self.entries[..limit].iter().rev().take_while(goes_after).count();
        Rc::make_mut(&mut self.entries).insert(at, Entry { text: job.lines(), kind: EntryKind::Job(job) });
        let Some(place) = place else { return Ok(Some("new")) };
        Rc::make_mut(&mut self.entries).remove(place + usize::from(at <= place));
        Ok(Some("updated"))
    }

    pub fn remove_jobs(&mut self, is_meant: impl Fn(&Job) -> bool) -> Edit {
        self.remove(|entry| entry.job().is_some_and(&is_meant))
    }

    /// A variable applies to the jobs below it, so it goes above the first.
    pub fn set_variable(&mut self, name: &str, value: Option<&str>) -> Result<Edit> {
        let value = value.filter(|value| !value.is_empty()).unwrap_or("\"\"");
        check_word("a variable's name", &name.replace('=', " "))?;
        check_line("a variable's value", value)?;
        if self
            .variables()
            .filter(|(held, _)| *held == name)
            .last()
            .is_some_and(|(_, held)| held.trim() == value.trim())
        {
            return Ok(None);
        }
        let edit = self.remove_variable(name).map_or("new", |_| "updated");
        let at = self.entries.iter().take_while(|entry| entry.job().is_none()).count();
        let kind = EntryKind::Variable { name: name.to_owned(), value: value.to_owned() };
        Rc::make_mut(&mut self.entries).insert(at, Entry { text: format!("{name}={value}\n"), kind });
        Ok(Some(edit))
    }

    pub fn remove_variable(&mut self, name: &str) -> Edit {
        self.remove(|entry| entry.variable().is_some_and(|(held, _)| held == name))
    }

    fn remove(&mut self, is_meant: impl Fn(&Entry) -> bool) -> Edit {
        (Rc::make_mut(&mut self.entries).extract_if(.., |entry| is_meant(entry)).count() > 0).then_some("removed")
    }
}
