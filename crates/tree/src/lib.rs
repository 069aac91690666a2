//! State trees and pillar trees: file roots, top files, includes, and the merging of pillar.
//!
//! It reads the roots and nothing else of the machine, and renders through the traits of `natron_api`.

#![forbid(unsafe_code)]

mod high;
mod pillar;
mod pushed;
mod roots;
mod top;

use std::path::PathBuf;

use natron_api::{Input, Pipe, Renderer, Scope, Template};
use natron_config::MinionConfig;
use natron_data::{Code, Diagnostic, Dict, Result, SourceFile, Value, glob};

pub use high::{High, Wanted};
pub use pillar::{EXTERNAL_PILLARS, PillarSettings};
pub use pushed::MinionFs;
pub use roots::FileRoots;
pub use top::{TopRule, TopSettings};

/// How many files deep includes may go.
const MAX_INCLUDE_DEPTH: usize = 200;

/// A tree of SLS files, and the means to render them.
pub struct Tree<'a> {
    pub config: &'a MinionConfig,
    pub renderer: &'a dyn Renderer,
    pub scope: Scope,
    /// Is shown the data of each pillar file, under the keys that its includers put it under.
    pub on_pillar_file: Option<&'a dyn Fn(Dict)>,
}

/// An SLS file that was found.
struct SlsFile {
    path: String,
    local: PathBuf,
}

impl SlsFile {
    fn is_init(&self) -> bool {
        self.path.ends_with("/init.sls")
    }
}

impl Tree<'_> {
    fn find(&self, saltenv: &str, path: String) -> Result<Option<SlsFile>> {
        Ok(self.scope.files.find(saltenv, &path)?.map(|local| SlsFile { path, local }))
    }

    /// `a/b.sls` wins over `a/b/init.sls`.
    fn find_sls(&self, saltenv: &str, sls: &str) -> Result<Option<SlsFile>> {
        let stem = sls.replace('.', "/");
        match self.find(saltenv, format!("{stem}.sls"))? {
            None => self.find(saltenv, format!("{}/init.sls", stem.trim_end_matches('/'))),
            found => Ok(found),
        }
    }

    /// The SLS names that a glob matches. A plain name, or a glob that matches nothing, stands for itself.
    fn expand(&self, saltenv: &str, pattern: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        if glob::is_pattern(pattern) {
            names = self.scope.files.list(saltenv, "")?.sls_names();
            names.retain(|name| glob::matches(pattern, name));
        }
        Ok(if names.is_empty() { vec![pattern.to_owned()] } else { names })
    }

    /// Hints at the SLS that a missing one may have meant.
    fn explain_missing(&self, problem: Diagnostic, saltenv: &str, sls: &str) -> Diagnostic {
        let (problem, served) = (problem.about(Code::MissingSls).concerning(sls), self.scope.files.environments());
        match served.iter().any(|env| env == saltenv || env == "__env__") {
            false if self.scope.secret => return problem.hint("`pillar_roots` has no such environment"),
            false => {
                return problem
                    .hint(format!("No matching salt environment: `file_roots` has only {}", served.join(", ")));
            }
            true => {}
        }
        let listing = self.scope.files.list(saltenv, "").unwrap_or_default();
        let (names, directory) = (listing.sls_names(), sls.replace('.', "/"));
        let has_it = |other: &String| other != saltenv && matches!(self.find_sls(other, sls), Ok(Some(_)));
        if let Some(stem) = sls.strip_suffix(".sls").filter(|stem| names.iter().any(|name| name == stem)) {
            problem.hint(format!("leave out the extension: `{stem}`"))
        } else if listing.dirs.contains(&directory) {
            problem.hint(format!("the directory `{directory}` has no `init.sls`"))
        } else if let Some(other) = served.into_iter().find(has_it) {
            problem.hint(format!("the environment `{other}` has it"))
        } else {
            problem.suggest(sls, names)
        }
    }

    fn render(&self, file: &SlsFile, saltenv: &str, sls: &str, context: &Dict) -> Result<Value> {
        self.render_input(Input::Served { path: &file.path, local: &file.local }, saltenv, sls, context)
    }

    fn render_input(&self, input: Input<'_>, saltenv: &str, sls: &str, context: &Dict) -> Result<Value> {
        let pipe = Pipe::Shebang { default: &self.config.renderer };
        self.renderer.render(&Template { input, pipe, saltenv, sls: Some(sls), context }, &self.scope)
    }
}

/// The rendered data as a dict. A file that renders to nothing is an empty one.
fn expect_dict(data: Value, what: impl std::fmt::Display) -> Result<Dict> {
    match data {
        Value::Dict(dict) => Ok(dict),
        _ if !data.is_truthy() => Ok(Dict::new()),
        _ => {
            let span = data.as_list().map(|list| list.span(0)).unwrap_or_default();
            let problem = natron_data::error!("{what} does not render to a dictionary, but to {}", data.describe());
            Err(problem.at(span).hint("each top-level line should be a key, ending in a colon"))
        }
    }
}

/// Places an error that concerns all of a file at its first line.
fn in_file(problem: Diagnostic, file: &SlsFile, saltenv: &str, scope: &Scope) -> Diagnostic {
    if problem.span().is_known() {
        return problem;
    }
    // The error may be that it cannot be read.
    let text = std::fs::read_to_string(&file.local).unwrap_or_default();
    let line = text.lines().position(|line| !line.trim().is_empty() && !line.starts_with(['#', '{'])).unwrap_or(0);
    let register = if scope.secret { SourceFile::secret } else { SourceFile::new };
    problem.at(register(&scope.name_of(saltenv, &file.path, &file.local), text).line(line + 1))
}
