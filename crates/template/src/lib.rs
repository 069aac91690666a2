//! Salt's renderers: the pipes that a first line names, and Salt's tags, filters and variables over Jinja.
//!
//! It reaches files and functions only through a [`Scope`], and knows nothing of states, tops or pillar merging.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]

mod context;
mod dialect;
mod filters;
mod library;
mod loader;
mod options;
mod pipe;
mod print;
mod salt;
mod stateconf;

use std::rc::Rc;

use natron_api::{Input, Pipe, Renderer, Scope, Template};
use natron_data::secrets::Redactor;
use natron_data::{Code, Dict, LineMap, Result, Source, Value, bail, json, yaml};
use natron_jinja::{Rendered, Undefined};

use crate::library::{Document, Library};
use crate::loader::Loader;
pub use crate::pipe::RENDERERS;
use crate::pipe::Stage;

/// Renders templates, and keeps what it has parsed.
#[derive(Default)]
pub struct Templates {
    library: Library,
    stateconf: stateconf::Settings,
}

impl Templates {
    pub fn new() -> Self {
        Self::default()
    }

    /// A renderer for another job, which reuses what any that share with this one have parsed.
    pub fn share(&self) -> Self {
        Self { library: self.library.share(), stateconf: stateconf::Settings::default() }
    }
}

impl Renderer for Templates {
    fn render(&self, template: &Template<'_>, scope: &Scope) -> Result<Value> {
        // A managed file keeps its byte order mark, as in Salt.
        let is_managed = matches!(template.pipe, Pipe::Engine(_));
        let document = match template.input {
            Input::Served { path, local } => {
                self.library.served(local, || scope.name_of(template.saltenv, path, local), scope, is_managed)?
            }
            Input::Local(path) => self.library.local(path, scope, is_managed).map(Rc::new)?,
            Input::Text(text) => Rc::new(Document::of_text(text)),
        };
        if let (Input::Served { local, .. }, Pipe::Shebang { .. }) = (template.input, template.pipe)
            && template.sls.is_some_and(|sls| !sls.is_empty())
        {
            // An SLS file is rendered once a run, so its syntax tree would only take up memory.
            self.library.forget(local);
        }
        let stages = match template.pipe {
            Pipe::Engine(name) => vec![Stage::engine(name)?],
            Pipe::Shebang { default } => pipe::stages(&document, default, &scope.opts)?,
        };
        if let Some(bytes) = document.binary().filter(|_| is_managed) {
            return Ok(Value::Bytes(bytes));
        }
        let job = Job { library: &self.library, stateconf: &self.stateconf, template, scope, source: document.source };
        match stages.iter().try_fold(Stream::Document(document.clone()), |input, stage| job.run(stage, input))? {
            Stream::Document(document) => Ok(document.text()?.into()),
            // Jinja makes every line end alike. Salt undoes that after a pipe, but not for a managed file.
            Stream::Text(Rendered { text, .. }) if !is_managed && document.text()?.contains("\r\n") => {
                Ok(if text.contains("\r\n") { text } else { text.replace('\n', "\r\n") }.into())
            }
            Stream::Text(rendered) => Ok(rendered.text.into()),
            Stream::Data(data) => Ok(data),
        }
    }
}

/// What passes from one stage of a pipe to the next.
enum Stream {
    Document(Rc<Document>),
    Text(Rendered),
    Data(Value),
}

impl Stream {
    fn text(&self) -> Result<(&str, LineMap)> {
        match self {
            Self::Document(document) => Ok((document.text()?, LineMap::Whole(document.source))),
            Self::Text(rendered) => Ok((&rendered.text, rendered.lines())),
            Self::Data(Value::Str(text)) => Ok((text, LineMap::NONE)),
            Self::Data(_) => bail!("a renderer that reads text cannot follow one that gives data"),
        }
    }
}

/// One template being rendered.
struct Job<'a> {
    library: &'a Library,
    stateconf: &'a stateconf::Settings,
    template: &'a Template<'a>,
    scope: &'a Scope,
    source: Source,
}

impl Job<'_> {
    fn run(&self, stage: &Stage, input: Stream) -> Result<Stream> {
        match stage {
            Stage::Jinja => self.jinja(&input, &Dict::new()).map(Stream::Text),
            Stage::Yaml => {
                let (text, lines) = input.text()?;
                let data =
                    yaml::load(text, &lines).map_err(|problem| problem.showing_rendered(|line| self.redact(line)))?;
                Ok(Stream::Data(if data.is_truthy() { data } else { Dict::new().into() }))
            }
            Stage::Json => {
                let (text, lines) = input.text()?;
                // The first line's break stays, so that line numbers hold.
                let text = if text.starts_with("#!") { text.trim_start_matches(|c| c != '\n') } else { text };
                if text.trim().is_empty() { Ok(Dict::new().into()) } else { json::load(text, &lines) }
                    .map(Stream::Data)
                    .map_err(|problem| problem.about(Code::DataSyntax))
            }
            Stage::Toml => {
                input.text().and_then(|(text, lines)| natron_data::toml::load(text, &lines)).map(Stream::Data)
            }
            Stage::Stateconf(options) => {
                stateconf::render(self, &stateconf::Options::parse(options)?, input).map(Stream::Data)
            }
            Stage::Other(name, options) => self.extension(name, options, input).map(Stream::Data),
        }
    }

    /// Rendered text with its secrets masked. Pillar is nothing else, and so is not shown at all.
    fn redact(&self, text: &str) -> Option<String> {
        let redactor = (!self.scope.secret).then(|| Redactor::of(&self.scope.pillar))?;
        Some(text.lines().map(|line| redactor.redact(line)).collect::<Vec<_>>().join("\n"))
    }

    fn log(&self, rendered: &str) {
        let name = || self.source.name().unwrap_or_else(|| "a template".into());
        tracing::debug!("Rendered {} with Jinja, to {} bytes", name(), rendered.len());
        // What a managed file holds is not the log's business.
        if tracing::enabled!(tracing::Level::TRACE)
            && matches!(self.template.pipe, Pipe::Shebang { .. })
            && let Some(text) = self.redact(rendered)
        {
            tracing::trace!("{} rendered to:\n{text}", name());
        }
    }

    fn extension(&self, name: &str, options: &str, input: Stream) -> Result<Value> {
        let input = match input {
            Stream::Data(data) => data,
            text => text.text()?.0.into(),
        };
        let variables = context::variables(self.template, self.scope);
        for shared in ["salt", "grains", "pillar", "opts"] {
            variables.remove(shared);
        }
        if !variables.contains("context") {
            variables.insert("context", self.template.context.clone());
        }
        let stage = natron_api::Stage { name, options, input, source: self.source, variables };
        let rendered = self.scope.functions.extensions().and_then(|extensions| extensions.render(stage));
        rendered.unwrap_or_else(|| Err(pipe::unknown(name))).map_err(|problem| problem.at(self.source.line(1)))
    }

    /// Renders with some more variables than the usual ones.
    fn jinja(&self, input: &Stream, extra: &Dict) -> Result<Rendered> {
        let document = match input {
            Stream::Document(document) => document.clone(),
            other => Rc::new(Document::of_text(other.text()?.0)),
        };
        let opts = &self.scope.opts;
        let mut syntax = options::configured(opts, self.template.sls.is_some_and(|sls| !sls.is_empty()))?;
        let header = options::apply_header(&document, &mut syntax)?;
        let name = if let Input::Served { path, .. } = self.template.input { path } else { "" };
        let parsed = document.parse(name, &syntax, header, self.scope)?;
        let variables = context::variables(self.template, self.scope);
        variables.update(extra);
        let loader = Loader::new(self, syntax, variables.get_str("tpldir"));
        let undefined = if opts.flag("allow_undefined") { Undefined::IsEmpty } else { Undefined::Fails };
        let rendered = natron_jinja::render(&parsed, variables, &loader, &dialect::SALT, undefined);
        let mut rendered = rendered.map_err(|problem| problem.about(Code::Rendering))?;
        // Jinja drops the last newline, and Salt puts it back, even if `keep_trailing_newline` has kept it.
        if document.text()?.ends_with('\n') {
            rendered.text.push('\n');
        }
        self.log(&rendered.text);
        Ok(rendered)
    }
}
