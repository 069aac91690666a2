//! Prints what comes of a job on a roster's hosts.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use natron_data::{Dict, Result, Value, dict};
use natron_ssh::{Client, Ending, Job, Selection, Update};

use crate::fleet::Invocation;
use crate::progress::Line;
use crate::{Exit, status, stream};

/// Salt's status for a run in which some host failed.
const SOME_FAILED: u8 = 20;

struct Report<'a> {
    given: &'a Invocation<'a>,
    line: Line,
    /// The hosts that are being worked on, and the state that each is at.
    running: BTreeMap<String, String>,
    /// For `--static`.
    held: BTreeMap<String, Value>,
    outputter: Option<&'static str>,
    ended: usize,
    failed: usize,
}

pub(super) fn follow(given: &Invocation<'_>, client: &Client, selection: Selection, job: &Job) -> Exit {
    let total = selection.hosts.len() + selection.failed.len();
    let (running, held) = Default::default();
    let mut report = Report { given, line: Line::new(), running, held, outputter: None, ended: 0, failed: 0 };
    let mut printed = Ok(());
    client.run(selection, job, &mut |update| {
        match update {
            Update::Began(jid) if given.options.flag("verbose") => {
                let heading = format!("Executing job with jid {jid}");
                printed = given.printer.say(&format!("{heading}\n{}\n\n", "-".repeat(heading.len())));
            }
            Update::Started(id) => drop(report.running.insert(id, String::new())),
            Update::Progress { id, done, total, label } => {
                report.running.insert(id, format!(" [{}/{total}] {label}", done.saturating_add(1)));
            }
            Update::Ended(ending) => printed = report.end(&ending).and(printed.clone()),
            Update::Began(_) | Update::Waiting => {}
        }
        let Report { line, running, ended, failed, .. } = &mut report;
        line.update(|| {
            let hosts = Vec::from_iter(running.iter().take(10).map(|(id, state)| format!("{id}{state}"))).join(", ");
            format!("{ended}/{total} done, {failed} failed; {}", hosts.replace(char::is_control, " "))
        });
        ControlFlow::Continue(())
    });
    report.line.erase();
    if given.config.opts.flag("static") {
        given.printer.show(&Dict::from_iter(report.held).into(), report.outputter, false)?;
    }
    printed?;
    Ok(if report.failed > 0 { SOME_FAILED } else { status::OK })
}

impl Report<'_> {
    fn end(&mut self, ending: &Ending) -> Result<()> {
        let (id, has_failed) = (&ending.id, ending.retcode() != 0);
        self.running.remove(id);
        self.ended += 1;
        self.failed += usize::from(has_failed);
        self.line.erase();
        for line in ending.log.lines() {
            // Text from a host must not drive the terminal.
            stream::note(&format!("{id}: {}", line.replace(|c: char| c.is_control() && c != '\t', "?")));
        }
        if self.given.config.opts.flag("static") {
            self.outputter = self.outputter.or(ending.outputter());
            self.held.insert(id.clone(), ending.value());
            return Ok(());
        }
        self.given.printer.show(&dict! { id => ending.value() }.into(), ending.outputter(), has_failed)
    }
}
