//! What one version of the trees holds for one minion.

use std::collections::BTreeSet;
use std::rc::Rc;

use indexmap::IndexMap;
use natron_data::{Code, Diagnostic, Dict, Report, Result, Str, Value, path};
use natron_engine::Chunk;

use crate::files::Address;
use crate::job::Job;
use crate::{live, sources};
use natron_session::masking::Audiences;

#[derive(Clone)]
pub(crate) struct Pillar {
    pub data: Dict,
    trouble: Trouble,
}

/// What kept a compilation from being whole.
#[derive(Clone, Default)]
pub(crate) struct Trouble {
    /// They would stop a run.
    pub errors: Vec<Diagnostic>,
    /// What only a live minion could tell.
    pub unknowns: BTreeSet<String>,
    /// For want of one, some states may be missing.
    pub is_partial: bool,
    /// YAML or JSON that cannot be parsed, at a line where no stand-in is.
    pub unparsed: Vec<Diagnostic>,
}

impl Trouble {
    fn add(&mut self, job: &Job<'_>, report: Report) {
        self.unknowns.extend(job.take_unknowns().into_iter().map(|it| format!("what `{}` gives", it.function)));
        for problem in report.errors() {
            // A stand-in may be the cause of any error but one of a template's syntax.
            let is_sure = self.unknowns.is_empty() || problem.code() == Code::TemplateSyntax;
            if is_sure && problem.code() != Code::Unknowable {
                self.errors.push(problem.clone());
            } else {
                self.unknowns.insert(format!("whether a live minion would get past this: {}", problem.message()));
                self.is_partial = true;
                let is_as_written = problem.code() == Code::DataSyntax && !problem.to_string().contains(live::MARK);
                self.unparsed.extend(is_as_written.then(|| problem.clone()));
            }
        }
    }
}

impl Pillar {
    pub fn of(job: &Job<'_>) -> Self {
        let (mut report, mut trouble) = (Report::default(), Trouble::default());
        let data = job.load_pillar(None, &mut report);
        trouble.add(job, report);
        Self { data, trouble }
    }

    /// One that has been compiled already.
    pub fn given(data: Dict) -> Self {
        Self { data, trouble: Trouble::default() }
    }

    /// Equal values may be written differently, as `1` and `True` are, or come in another order.
    pub fn is_surely(&self, other: &Self) -> bool {
        let is_whole = |pillar: &Self| pillar.trouble.errors.is_empty() && pillar.trouble.unknowns.is_empty();
        is_whole(self) && is_whole(other) && format!("{:?}", self.data) == format!("{:?}", other.data)
    }
}

/// A state's module and ID, and its name if it shares those.
pub(crate) type Key = (Str, Str, Option<Str>);

/// What a file would hold, or why it cannot be made.
pub(crate) type Content = Result<Rc<[u8]>>;

pub(crate) struct State {
    pub chunk: Chunk,
    pub files: Vec<(String, Content)>,
}

pub(crate) struct Outlook {
    /// In the order that they run.
    pub states: IndexMap<Key, State, foldhash::fast::RandomState>,
    pub trouble: Trouble,
    /// The files of the state tree that were read.
    pub sources: Vec<Address>,
    is_local: bool,
}

impl Outlook {
    pub fn audiences(&self) -> Audiences {
        Audiences::of(self.states.values().map(|state| &state.chunk), self.is_local)
    }

    pub fn of(job: &Job<'_>, pillar: &Pillar) -> Self {
        let mut outlook = Self {
            states: IndexMap::default(),
            trouble: pillar.trouble.clone(),
            sources: Vec::new(),
            is_local: job.is_local,
        };
        if !outlook.trouble.errors.is_empty() {
            return outlook;
        }
        // Templates may change it, and must draw the same lots for both versions.
        job.session.use_pillar(pillar.data.deep_copy());
        fastrand::seed(0);
        let mut report = Report::default();
        let program = job.compile(job.render_top(&mut report), &mut report).program;
        outlook.trouble.add(job, report);
        let siblings =
            program.declared().chunk_by(|a, b| a.id == b.id && a.module == b.module).filter(|run| run.len() > 1);
        let shared: foldhash::HashSet<_> = siblings.map(|run| (&run[0].module, &run[0].id)).collect();
        for chunk in program.chunks() {
            let name = shared.contains(&(&chunk.module, &chunk.id)).then(|| chunk.name.to_str());
            let state = || State { chunk: chunk.clone(), files: files(job, chunk, &pillar.data) };
            outlook.states.entry((chunk.module.clone(), chunk.id.clone(), name)).or_insert_with(state);
        }
        outlook.trouble.add(job, Report::default());
        outlook.sources = job.site.shelf.files_asked();
        outlook
    }
}

fn files(job: &Job<'_>, chunk: &Chunk, pillar: &Dict) -> Vec<(String, Content)> {
    let mut files = Vec::new();
    for need in sources::needs(chunk) {
        match job.meet(chunk, &need) {
            Ok(used) => files.extend(used.iter().map(|file| (file.target.clone(), job.content(chunk, file)))),
            Err(problem) => files.push((chunk.name.to_string(), Err(problem))),
        }
    }
    let own = job.own_content(chunk).or_else(|| from_pillar(chunk, pillar).map(Ok));
    files.extend(own.map(|content| (chunk.name.to_string(), content)));
    files
}

/// What an argument such as `contents_pillar` leads to.
fn from_pillar(chunk: &Chunk, pillar: &Dict) -> Option<Rc<[u8]>> {
    let keys = ["contents_pillar", "dataset_pillar"].iter().find_map(|name| chunk.low.get(*name))?;
    let (delimiter, pillar) =
        (chunk.low.get_str("contents_delimiter").unwrap_or_else(|| ":".into()), pillar.clone().into());
    let line = |key: &Value| format!("{}\n", path::get(&pillar, &key.to_str(), &delimiter).unwrap_or_default());
    Some(keys.to_vec().unwrap_or_else(|| vec![keys]).iter().map(line).collect::<String>().as_bytes().into())
}
