//! Rendering SLS files and templates.

use std::path::Path;
use std::rc::Rc;

use natron_data::{Dict, Report, Result, Source, Value, bail, error};

use crate::{Files, Functions, Job, PillarRequest};

/// Turns a template into text or data. One lives for a whole job, so that each file is parsed once.
///
/// Rendering is re-entrant: a template may call a function that renders another.
pub trait Renderer {
    /// Gives text if the pipe ends in `jinja`, and data if it ends in `yaml` or `json`. Data carries the spans of
    /// the source lines, and an empty SLS gives an empty dict. The caller says which SLS failed. A binary file
    /// comes through [`Pipe::Engine`] untouched, as bytes.
    fn render(&self, template: &Template<'_>, scope: &Scope) -> Result<Value>;
}

/// The renderers and external pillars that reach outside the tree, such as a site's Python. Each method gives `None`
/// for a name that it does not have.
pub trait Extensions {
    fn render(&self, stage: Stage<'_>) -> Option<Result<Value>>;

    /// `setting` is what `ext_pillar` lists under the name, and `pillar` is what has been compiled so far.
    fn external_pillar(&self, name: &str, setting: &Value, pillar: &Dict) -> Option<Result<Value>>;

    /// For an external pillar that is SLS files elsewhere: the trees to compile, in order.
    fn pillar_trees(
        &self,
        name: &str,
        setting: &Value,
        request: &PillarRequest,
        report: &mut Report,
    ) -> Option<Vec<PillarTree>>;

    /// Calls a function in Python for a template, which can use the objects that it returns and sees what it changes
    /// in its arguments. `None` for any other function.
    fn call_for_template(&self, name: &str, args: &crate::Args) -> Option<Result<Value>>;

    /// Why there is no such module or function: its Python did not load, or is not installed.
    fn load_failure(&self, name: &str) -> Option<natron_data::Diagnostic>;

    /// A callable object for the Jinja `filter` or `test` that a module adds under this name.
    fn jinja_addition(&self, kind: &str, name: &str) -> Option<Result<Value>>;

    /// Has Python do something with one of its objects, which is the first argument.
    fn use_object(&self, operation: &str, args: crate::Args) -> Result<Value>;
}

/// Passes data through one of the `decrypt_pillar_renderers`, which may change it in place.
pub fn decrypt(functions: &dyn Functions, opts: &Dict, renderer: &str, input: Value) -> Result<Value> {
    let allowed = opts.get("decrypt_pillar_renderers").filter(Value::is_truthy).unwrap_or_else(|| "gpg".into());
    if !allowed.to_vec().unwrap_or_else(|| vec![allowed]).contains(&renderer.into()) {
        bail!("'{renderer}' is not a valid decryption renderer");
    }
    let stage = Stage { name: renderer, options: "", input, source: Source::NONE, variables: Dict::new() };
    let decrypted = functions.extensions().and_then(|extensions| extensions.render(stage));
    decrypted.unwrap_or_else(|| bail!("Decryption renderer '{renderer}' is not available"))
}

/// The `pillar=` of a call, decrypted as its `pillar_enc=` says.
pub fn given_pillar(job: &dyn Job, pillar: &Dict, renderer: Option<&str>) -> Result<Dict> {
    let Some(renderer) = renderer.filter(|name| !name.is_empty()) else { return Ok(pillar.clone()) };
    let plain = decrypt(job, &job.opts(), renderer, pillar.deep_copy().into());
    let plain = plain.map_err(|problem| problem.context("Failed to decrypt pillar override"))?;
    plain.as_dict().cloned().ok_or_else(|| error!("the renderer '{renderer}' did not give a dictionary"))
}

/// A pillar tree that speaks for one environment.
pub struct PillarTree {
    pub saltenv: String,
    pub files: Rc<dyn Files>,
}

/// One renderer's turn in a pipe.
pub struct Stage<'a> {
    pub name: &'a str,
    /// What follows the name in the pipe.
    pub options: &'a str,
    /// Text, or the data that an earlier renderer gave.
    pub input: Value,
    /// The file being rendered.
    pub source: Source,
    /// The template's variables, other than `salt`, `grains`, `pillar` and `opts`.
    pub variables: Dict,
}

/// What a template can reach.
#[derive(Clone)]
pub struct Scope {
    /// Where imports are found.
    pub files: Rc<dyn Files>,
    pub functions: Rc<dyn Functions>,
    pub grains: Dict,
    pub pillar: Dict,
    pub opts: Dict,
    /// The files are pillar, so they are registered with `SourceFile::secret`.
    pub secret: bool,
}

pub struct Template<'a> {
    pub input: Input<'a>,
    pub pipe: Pipe<'a>,
    pub saltenv: &'a str,
    /// The SLS being rendered, from which `sls`, `slspath` and their relatives come. It is empty for a top file,
    /// and `None` for a managed file, which `jinja_sls_env` does not apply to.
    pub sls: Option<&'a str>,
    /// More variables. They hide the usual ones.
    pub context: &'a Dict,
}

#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// A file of the tree: its path in the environment, which gives `tpldir` and the base of relative imports, and
    /// where [`Files::find`] found it.
    Served { path: &'a str, local: &'a Path },
    /// A file from elsewhere on the machine.
    Local(&'a Path),
    /// Text, such as a state's `contents`.
    Text(&'a str),
}

#[derive(Clone, Copy)]
pub enum Pipe<'a> {
    /// What the first line names, or else this pipe, such as `jinja|yaml`.
    Shebang { default: &'a str },
    /// One template engine, as in `template: jinja`. A first line of `#!` is ordinary text.
    Engine(&'a str),
}

impl Scope {
    /// What messages call a file of the tree, which [`Files::find`] found at `local`. A copy in the cache is no use to
    /// whoever has to mend it.
    pub fn name_of(&self, saltenv: &str, path: &str, local: &Path) -> String {
        let is_copy = self.opts.get_str("cachedir").is_some_and(|cachedir| local.starts_with(&*cachedir));
        match saltenv {
            _ if !is_copy || self.files.is_named_by_local_path() => local.to_string_lossy().into_owned(),
            _ if self.secret => format!("{path} (pillar of '{saltenv}')"),
            "base" => format!("salt://{path}"),
            _ => format!("salt://{path}?saltenv={saltenv}"),
        }
    }
}
