//! Prints what comes of a job, and keeps count for the summary and the exit status.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use natron_data::msgpack::View;
use natron_data::{Dict, Result, Value, dict};
use natron_master::local::{Client, Published};
use natron_master::store::{Progress, State};

use crate::fleet::Invocation;
use crate::progress::Line;
use crate::{Exit, Failure, status, stream};

pub(in crate::fleet) const NO_KEY: &str = "Minion did not return. [Not connected: no key is accepted for this id]";

const RULE: &str = "-------------------------------------------";

/// What stands in for the result of a minion that has none.
pub(in crate::fleet) fn absence(ending: &Progress) -> String {
    let line = format!("Minion did not return. [{}]", ending.reason);
    match ending.state {
        State::Lost => format!(
            "{line}\nIt was sent the job, and may yet report. To see, run:\n\nsalt-run jobs.lookup_jid {}",
            ending.jid
        ),
        _ => line,
    }
}

pub(super) fn no_return() -> Failure {
    Failure::new(2, "ERROR: No return received")
}

pub(in crate::fleet) fn nobody(given: &Invocation<'_>) -> Exit {
    stream::print("No minions matched the target. No command was sent, no jid was assigned.")?;
    given.printer.show(&Dict::new().into(), None, false)?;
    Err(no_return())
}

pub(in crate::fleet) fn verdict(has_failed: bool) -> u8 {
    if has_failed {
        stream::note("ERROR: Minions returned with non-zero exit code");
    }
    has_failed.into()
}

/// With several functions there is one for each, and any failure counts.
fn retcode(result: View<'_>) -> i64 {
    let (retcode, success) = (result.field("retcode"), result.field("success"));
    let each = retcode.entries().map(|(_, own)| own).chain(retcode.items()).chain([retcode]);
    let worst = each.filter_map(View::as_int).max_by_key(|code| code.unsigned_abs()).unwrap_or(0);
    if worst == 0 && retcode.is_nil() && success.as_bool() == Some(false) { 1 } else { worst }
}

pub(super) struct Report<'a> {
    given: &'a Invocation<'a>,
    is_batch: bool,
    /// `sys.doc` gives one page for all minions.
    is_doc: bool,
    /// The results that are printed at the end.
    held: Dict,
    line: Line,
    expected: usize,
    /// The minions that are at a stage other than `delivered`.
    stages: HashMap<String, State>,
    returned: usize,
    skipped: usize,
    failed: Vec<String>,
    not_connected: Vec<String>,
    silent: Vec<String>,
    worst: i64,
}

impl<'a> Report<'a> {
    pub fn new(given: &'a Invocation<'a>, function: &str, is_batch: bool) -> Self {
        Self {
            given,
            is_batch,
            is_doc: function == "sys.doc",
            held: Dict::new(),
            line: Line::new(),
            expected: 0,
            stages: HashMap::new(),
            returned: 0,
            skipped: 0,
            failed: Vec::new(),
            not_connected: Vec::new(),
            silent: Vec::new(),
            worst: 0,
        }
    }

    fn flag(&self, name: &str) -> bool {
        self.given.config.opts.flag(name)
    }

    /// With `--static`, standard output holds only the results.
    fn say(&self, text: &str) -> Result<()> {
        self.line.erase();
        if self.flag("static") { Ok(()) } else { stream::print(text) }
    }

    pub fn expect(&mut self, minions: usize) {
        self.expected = minions;
    }

    fn announce(&self, jid: &str) -> Result<()> {
        let heading = format!("Executing job with jid {jid}");
        match (self.flag("verbose"), self.flag("show_jid")) {
            (true, _) => self.say(&format!("{heading}\n{}\n", "-".repeat(heading.len()))),
            (_, true) => self.say(&format!("jid: {jid}")),
            _ => Ok(()),
        }
    }

    pub fn begin(&mut self, published: &Published) -> Result<()> {
        self.expect(published.minions.len() + published.missing.len());
        self.announce(&published.jid)?;
        self.not_connected.extend_from_slice(&published.missing);
        published.missing.iter().try_for_each(|id| self.show_absence(id, NO_KEY))
    }

    pub fn begin_batch(&self, published: &Published) -> Result<()> {
        self.say(&format!("\nExecuting run on {}\n", Value::from(published.minions.clone())))?;
        self.announce(&published.jid)
    }

    /// Counts as missing some minions that a batch will not reach.
    pub fn leave_out(&mut self, ids: impl Iterator<Item = String>, why: &str) -> Result<()> {
        for id in ids {
            let text = format!("Minion {id} {why}");
            if self.flag("static") {
                stream::note(&text)
            } else {
                self.say(&text)?
            }
            self.not_connected.push(id);
        }
        Ok(())
    }

    /// Waits for news, and prints it. If a minion has ended its job, it gives whether that failed.
    pub fn next(&mut self, master: &mut Client, until: Option<Instant>) -> Result<Option<bool>> {
        let redraw = self.line.is_watched().then(|| Instant::now() + Duration::from_millis(100));
        let progress = master.next_progress(until.into_iter().chain(redraw).min())?;
        let ended = progress.map(|progress| self.take(progress)).transpose()?.flatten();
        self.line.update(|| counts(&self.stages, self.expected));
        Ok(ended)
    }

    fn take(&mut self, progress: Progress) -> Result<Option<bool>> {
        self.stages.insert(progress.id.clone(), progress.state);
        match (&progress.result, progress.state) {
            (Some(result), _) => {
                let retcode = retcode(result.view());
                self.returned += 1;
                self.worst = self.worst.max(retcode.abs());
                self.failed.extend((retcode != 0).then(|| progress.id.clone()));
                self.show_result(&progress, result.view(), retcode).map(|()| Some(retcode != 0))
            }
            (None, State::Skipped) => {
                self.skipped += 1;
                Ok(Some(false))
            }
            (None, state) if state.is_open() => Ok(None),
            (None, _) => {
                let list = if progress.reason.starts_with("Not connected") {
                    &mut self.not_connected
                } else {
                    &mut self.silent
                };
                list.push(progress.id.clone());
                self.show_absence(&progress.id, &absence(&progress)).map(|()| Some(true))
            }
        }
    }

    fn show_result(&self, progress: &Progress, result: View<'_>, retcode: i64) -> Result<()> {
        let value = result
            .field("return")
            .value()
            .unwrap_or_else(|problem| format!("The result cannot be read: {problem}").into());
        if self.flag("static") || (self.is_doc && retcode == 0) {
            self.held.insert(&progress.id, value);
            return Ok(());
        } else if self.flag("progress") {
            return Ok(());
        }
        let outputter = result.text("out");
        let is_plain = outputter.is_none() || self.given.config.output.output.is_some();
        // A batch shows these beside each result, as in Salt.
        let shown = if self.is_batch && is_plain {
            dict! { "retcode" => retcode, "jid" => &progress.jid }
        } else {
            Dict::new()
        };
        shown.insert(&progress.id, value);
        self.line.erase();
        // What one minion sends must not keep the others' results from being printed.
        self.given
            .printer
            .show(&shown.into(), outputter.filter(|name| *name != "quiet"), retcode != 0)
            .or_else(|problem| stream::print(&format!("{}: the result cannot be printed: {problem}", progress.id)))
    }

    fn show_absence(&self, id: &str, text: &str) -> Result<()> {
        self.line.erase();
        if self.flag("static") || self.is_doc {
            stream::note(&format!("{id}: {text}"));
        } else if !self.flag("hide_timeout") && !self.flag("progress") && self.flag("show_timeout") {
            self.given.printer.show(&dict! { id => text }.into(), Some("no_return"), true)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Exit {
        self.line.erase();
        if self.is_doc {
            self.show_docs()?;
        } else if self.flag("static") {
            let results = BTreeMap::from_iter(self.held.items().into_iter().map(|(id, value)| (id.to_string(), value)));
            self.given.printer.show(&Dict::from_iter(results).into(), None, false)?;
        }
        let missing = self.not_connected.len() + self.silent.len();
        if self.returned + missing == 0 {
            stream::note(&format!(
                "None of the {} minions that were sent the job found that the target matches it.",
                self.skipped
            ));
            return Err(no_return());
        } else if (self.flag("cli_summary") || self.flag("progress"))
            && self.given.config.output.output.is_none()
            && !self.is_doc
        {
            self.say(&self.summary(missing))?;
        }
        Ok(match verdict(missing + self.failed.len() > 0) {
            status::OK => status::OK,
            // A batch passes on the worst status of its minions.
            failed if self.is_batch => u8::try_from(self.worst).unwrap_or(failed).max(failed),
            failed => failed,
        })
    }

    fn show_docs(&self) -> Result<()> {
        let entries = self.held.values().into_iter().filter_map(|docs| docs.as_dict().map(Dict::items)).flatten();
        for (name, doc) in
            BTreeMap::from_iter(entries.filter(|(_, doc)| doc.is_truthy()).map(|(name, doc)| (name.to_string(), doc)))
        {
            match self.given.config.output.output {
                Some(_) => self.given.printer.show(&dict! { name => doc }.into(), None, false)?,
                None => stream::print(&format!("{name}:\n{}\n", doc.to_str().replace('\x1b', "?")))?,
            }
        }
        Ok(())
    }

    fn summary(&self, missing: usize) -> String {
        let counts = [
            ("targeted", self.returned + missing),
            ("returned", self.returned),
            ("that did not return", missing),
            ("with errors", self.failed.len()),
        ];
        let mut lines = Vec::from(counts.map(|(words, count)| format!("# of minions {words}: {count}")));
        let named =
            [("not connected", &self.not_connected), ("not responding", &self.silent), ("with failures", &self.failed)];
        let named = named.into_iter().filter(|(_, ids)| self.flag("verbose") && !ids.is_empty());
        lines.extend(named.map(|(words, ids)| format!("Minions {words}: {}", ids.join(" "))));
        format!("\n\n{RULE}\nSummary\n{RULE}\n{}\n{RULE}", lines.join("\n"))
    }
}

/// How many minions are at each stage, as `3 delivered, 12 running, 85 done`.
fn counts(stages: &HashMap<String, State>, expected: usize) -> String {
    let mut counts = BTreeMap::from([(State::Delivered, expected.saturating_sub(stages.len()))]);
    stages.values().for_each(|state| {
        *counts.entry(if state.is_on_its_way() { State::Delivered } else { *state }).or_default() += 1
    });
    Vec::from_iter(
        counts.into_iter().filter(|(_, count)| *count > 0).map(|(state, count)| format!("{count} {}", state.name())),
    )
    .join(", ")
}
