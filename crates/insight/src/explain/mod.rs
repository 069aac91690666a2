//! `natron explain`: where a pillar value, a state or a match came from.

mod graph;
mod pillar;
mod sketch;
mod state;
mod targets;

use natron_data::{Diagnostic, Report, Result, error};

pub use self::graph::{Notation, graph};
pub use self::pillar::{Leaf, pillar, whole_pillar};
pub use self::sketch::{Declared, Sketch, Source, sketch};
pub use self::state::state;
pub use self::targets::{target, top};
use crate::job::Job;
use crate::{Answer, count};

/// Lines of a place and a remark, with the remarks lined up.
fn aligned(indent: &str, rows: &[(String, String)]) -> Vec<String> {
    let width = rows.iter().map(|(first, _)| first.chars().count()).filter(|width| *width <= 72).max().unwrap_or(0);
    rows.iter().map(|(first, second)| format!("{indent}{first:<width$}  {second}").trim_end().to_owned()).collect()
}

/// What may make an answer incomplete: errors, and functions that were not run.
fn caveats(job: &Job<'_>, report: &Report) -> Vec<String> {
    let unknowns =
        job.take_unknowns().into_iter().map(|it| format!("{} uses `{}`, which was not run", it.file, it.function));
    report.errors().map(ToString::to_string).chain(unknowns).collect()
}

impl Answer {
    fn with_caveats(mut self, job: &Job<'_>, report: Report) -> Self {
        let caveats = caveats(job, &report);
        if !caveats.is_empty() {
            self.text += "\n\nThis may be incomplete:";
            self.text.extend(caveats.iter().map(|caveat| format!("\n  {}", caveat.replace('\n', "\n  "))));
        }
        self.data.as_dict().inspect(|data| data.insert("caveats", caveats));
        self
    }
}

/// Says that something is not there, and what may have kept it from being found.
fn not_found<T>(problem: Diagnostic, report: &Report) -> Result<T> {
    let Some(first) = report.errors().next() else { return Err(problem) };
    Err(error!(
        "{}, but not all could be compiled ({}):\n{first}",
        problem.message(),
        count(report.errors().count(), "error")
    ))
}
