use natron_data::{Report, Result, Span};
use natron_engine::Chunk;

use super::caveats;
use crate::job::Site;
use crate::{Configure, Minion};

/// The most lines of one declaration that are given.
const MAX_LINES: u32 = 16;

/// Where a run's states are written, and what ties them together.
pub struct Sketch {
    pub states: Vec<Declared>,
    /// The place of a state, the place of one that waits for it, and the requisite.
    pub requisites: Vec<(usize, usize, &'static str)>,
    pub caveats: Vec<String>,
}

pub struct Declared {
    /// What its result is under. It is not masked.
    pub tag: String,
    pub sls: String,
    pub function: String,
    pub source: Option<Source>,
}

/// A declaration as it is written, before any template is rendered.
pub struct Source {
    pub file: String,
    pub line: u32,
    pub lines: Vec<String>,
}

fn source(chunk: &Chunk) -> Option<Source> {
    let first = Some(chunk.low.span("__id__")).filter(|span| span.is_known())?;
    let depth = |line: &str| line.len() - line.trim_start().len();
    let mut lines = Vec::new();
    if !first.source.is_secret() {
        let mut all = (first.line..first.line + MAX_LINES).map_while(|line| Span { line, ..first }.text());
        lines.extend(all.next());
        let own = lines.first().map_or(0, |line| depth(line));
        lines.extend(all.take_while(|line| depth(line) > own));
    }
    Some(Source { file: first.source.name()?.to_string(), line: first.line, lines })
}

/// That of the highstate, or of some SLS files.
pub fn sketch(configure: Configure<'_>, minion: &Minion, names: &[String]) -> Result<Sketch> {
    let site = Site::open(configure)?;
    let (job, mut report) = (site.job(minion), Report::default());
    job.load_pillar(None, &mut report);
    let program = job.compile(super::state::render(&job, names, &mut report), &mut report).program;
    let declared = |chunk: &Chunk| Declared {
        tag: chunk.tag(),
        sls: chunk.sls().unwrap_or_default().to_string(),
        function: chunk.full_function(),
        source: source(chunk),
    };
    Ok(Sketch {
        states: program.declared().iter().map(declared).collect(),
        requisites: program.dependencies().iter().map(|edge| (edge.needs, edge.state, edge.keyword)).collect(),
        caveats: caveats(&job, &report),
    })
}
