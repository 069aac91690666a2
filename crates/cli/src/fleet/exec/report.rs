//! Prints what comes of a job, and keeps count for the summary and the exit status.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use natron_data::msgpack::View;
use natron_data::{Dict, Result, Value, dict};
use natron_ipc::{JobState, Omission, Progress, Rollout, Update, retcode};

use crate::fleet::Invocation;
use crate::progress::Line;
use crate::{Exit, Failure, status, stream};

pub(in crate::fleet) const NO_KEY: &str = "Minion did not return. [Not connected: no key is accepted for this id]";

/// How many minions' states are shown at once on a terminal.
const MOST_STEPS: usize = 20;

const RULE: &str = "-------------------------------------------";

/// What stands in for the result of a minion that has none.
pub(in crate::fleet) fn absence(ending: &Progress) -> String {
    let line = format!("Minion did not return. [{}]", ending.reason);
    match ending.state {
        JobState::Lost => format!(
            "{line}\nIt was sent the job, and may yet report. To see, run:\n\nsalt-run jobs.lookup_jid {}",
            ending.jid
        ),
        _ => line,
    }
}

pub(super) fn omission(id: &str, why: &Omission) -> String {
    let why = match why {
        Omission::NoKey => "has no accepted key",
        Omission::Silent(_) => "did not respond",
        Omission::Stopped => "is left out, because the batch was stopped",
        Omission::Halted => "is left out, because another failed",
    };
    format!("Minion {id} {why}. No job will be sent.")
}

pub(super) fn no_return() -> Failure {
    Failure::new(2, "ERROR: No return received")
}

pub(in crate::fleet) fn nobody(given: &Invocation<'_>) -> Exit {
    given.printer.say("No minions matched the target. No command was sent, no jid was assigned.")?;
    given.printer.show(&Dict::new().into(), None, false)?;
    Err(no_return())
}

pub(in crate::fleet) fn verdict(has_failed: bool) -> u8 {
    if has_failed {
        stream::note("ERROR: Minions returned with non-zero exit code");
    }
    has_failed.into()
}

pub(super) struct Report<'a> {
    given: &'a Invocation<'a>,
    is_batch: bool,
    /// `sys.doc` gives one page for all minions.
    is_doc: bool,
    /// The results that are printed at the end.
    held: Dict,
    line: Line,
    /// The minions that are at a stage other than `delivered`.
    stages: HashMap<String, JobState>,
    /// The state that each running minion is at.
    steps: BTreeMap<String, String>,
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
            stages: HashMap::new(),
            steps: BTreeMap::new(),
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
        if self.flag("static") { Ok(()) } else { self.given.printer.say(text) }
    }

    /// Prints the news as it comes, and then what is kept for the end.
    pub fn follow(mut self, rollout: &mut Rollout<'_>) -> Exit {
        while !rollout.is_over() {
            let redraw = self.line.is_watched().then(|| Instant::now() + Duration::from_millis(100));
            match rollout.next(redraw)? {
                Some(Update::Started(ids)) => self.announce(&rollout.jid, ids)?,
                Some(Update::Moved(progress)) => self.take(&progress)?,
                Some(Update::LeftOut(id, why)) => self.leave_out(id, &why)?,
                None => {}
            }
            self.line.update(|| counts(&self.stages, rollout.expected) + &step_lines(&self.steps));
        }
        self.finish()
    }

    fn announce(&self, jid: &str, ids: Vec<String>) -> Result<()> {
        if self.is_batch {
            return self.say(&format!("\nExecuting run on {}\n", Value::from(ids)));
        }
        let heading = format!("Executing job with jid {jid}");
        match (self.flag("verbose"), self.flag("show_jid")) {
            (true, _) => self.say(&format!("{heading}\n{}\n", "-".repeat(heading.len()))),
            (_, true) => self.say(&format!("jid: {jid}")),
            _ => Ok(()),
        }
    }

    fn leave_out(&mut self, id: String, why: &Omission) -> Result<()> {
        match (self.is_batch, self.flag("static")) {
            (false, _) => self.show_absence(&id, NO_KEY)?,
            (true, true) => stream::note(&omission(&id, why)),
            (true, false) => self.say(&omission(&id, why))?,
        }
        self.not_connected.push(id);
        Ok(())
    }

    fn take(&mut self, progress: &Progress) -> Result<()> {
        let id = &progress.id;
        self.stages.insert(id.clone(), progress.state);
        if progress.state != JobState::Running {
            self.steps.remove(id);
        } else if self.flag("progress") && progress.reason != progress.state.usual_reason() {
            match self.line.is_watched() {
                true => _ = self.steps.insert(id.clone(), progress.reason.clone()),
                false => stream::note(&format!("{id}: {}", progress.reason)),
            }
        }
        match (&progress.result, progress.state) {
            (Some(result), _) => {
                let retcode = retcode(result.view());
                self.returned += 1;
                self.worst = self.worst.max(retcode.saturating_abs());
                self.failed.extend((retcode != 0).then(|| id.clone()));
                self.show_result(progress, result.view(), retcode)?;
            }
            (None, JobState::Skipped) => self.skipped += 1,
            (None, state) if state.is_open() => {}
            (None, _) => {
                let is_away = progress.reason.starts_with("Not connected");
                if is_away { &mut self.not_connected } else { &mut self.silent }.push(id.clone());
                self.show_absence(id, &absence(progress))?;
            }
        }
        Ok(())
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
        let shown = Dict::new();
        // A batch shows these beside each result, as in Salt.
        if self.is_batch {
            let status = result.field("retcode").value().ok().filter(|status| !status.is_none());
            shown.update(&dict! { "retcode" => status.unwrap_or(retcode.into()), "jid" => &progress.jid });
        }
        shown.insert(&progress.id, value);
        self.line.erase();
        // What one minion sends must not keep the others' results from being printed.
        self.given.printer.show(&shown.into(), outputter.filter(|name| *name != "quiet"), retcode != 0).or_else(
            |problem| self.given.printer.say(&format!("{}: the result cannot be printed: {problem}", progress.id)),
        )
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

    fn finish(self) -> Exit {
        self.line.erase();
        if self.is_doc {
            self.show_docs()?;
        } else if self.flag("static") {
            let results = BTreeMap::from_iter(self.held.items().into_iter().map(|(id, value)| (id.to_string(), value)));
            self.given.printer.show(&Dict::from_iter(results).into(), None, false)?;
        }
        let missing = self.not_connected.len() + self.silent.len();
        if self.returned + missing + self.skipped == 0 {
            // Only the syndics could tell.
            stream::note("No minions matched the target.");
            return Err(no_return());
        } else if self.returned + missing == 0 {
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

fn step_lines(steps: &BTreeMap<String, String>) -> String {
    let lines = steps.iter().take(MOST_STEPS).map(|(id, step)| format!("\n  {}: {step}", id.escape_debug()));
    lines.chain((steps.len() > MOST_STEPS).then(|| format!("\n  and {} more", steps.len() - MOST_STEPS))).collect()
}

/// How many minions are at each stage, as `3 delivered, 12 running, 85 done`.
fn counts(stages: &HashMap<String, JobState>, expected: usize) -> String {
    let mut counts = BTreeMap::from([(JobState::Delivered, expected.saturating_sub(stages.len()))]);
    stages.values().for_each(|state| {
        *counts.entry(if state.is_on_its_way() { JobState::Delivered } else { *state }).or_default() += 1
    });
    Vec::from_iter(
        counts.into_iter().filter(|(_, count)| *count > 0).map(|(state, count)| format!("{count} {}", state.name())),
    )
    .join(", ")
}
