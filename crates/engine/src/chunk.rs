use natron_api::{Need, Param};
use natron_data::{Code, Diagnostic, Dict, Result, Span, Str, Value, bail, error};

use crate::ChunkOptions;

/// One call of one state function.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub id: Str,
    pub module: Str,
    pub function: Str,
    pub name: Value,
    pub options: ChunkOptions,
    /// Everything about it, as `state.show_lowstate` shows.
    pub low: Dict,
    /// Where its function was named.
    pub span: Span,
    pub warnings: Vec<Diagnostic>,
    /// A misspelt argument that it must not run without.
    pub(crate) misspelling: Option<Diagnostic>,
}

impl Chunk {
    pub fn misspelling(&self) -> Option<&Diagnostic> {
        self.misspelling.as_ref()
    }

    /// A chunk from data in the form of `state.show_lowstate`.
    pub fn from_low(low: Dict, span: Span) -> Self {
        let text = |key| low.get(key).unwrap_or_default().to_str();
        let name = low.get("name").unwrap_or_default();
        Self {
            id: text("__id__"),
            module: text("state"),
            function: text("fun"),
            name,
            span,
            warnings: Vec::new(),
            options: ChunkOptions::read(&low),
            misspelling: None,
            low,
        }
    }

    /// Its key in a run's results.
    pub fn tag(&self) -> String {
        [&*self.module, &self.id, &self.name.to_str(), &self.function].join("_|-")
    }

    /// `module.function`.
    pub fn full_function(&self) -> String {
        [&*self.module, &self.function].join(".")
    }

    /// Whether it runs only when another state changes, or is about to.
    pub fn runs_only_to_react(&self) -> bool {
        ["onchanges", "onchanges_any", "prereq"].iter().any(|keyword| self.low.flag(keyword))
    }

    pub fn sls(&self) -> Option<Str> {
        self.low.get_str("__sls__")
    }

    /// Fails if it lacks an argument that its function needs.
    pub fn require_arguments(&self, params: &[Param]) -> Result<()> {
        let is_given = |param: &Param| param.names().any(|name| self.low.contains(name));
        match params.iter().find(|param| param.need == Need::Required && !is_given(param)) {
            Some(param) => bail!("Missing parameter {} for state {}.{}", param.spec.name, self.module, self.function),
            None => Ok(()),
        }
    }

    /// The line that names its function, which may be below that of its ID or its module.
    pub(crate) fn function_span(&self) -> Span {
        let names_it = |span: &Span| span.text().is_some_and(|line| line.contains(&*self.function));
        let mut lines = (0..3).map(|below| Span { line: self.span.line.saturating_add(below), ..self.span });
        lines.find(names_it).unwrap_or(self.span)
    }

    /// Says that its function takes no such argument.
    pub(crate) fn refusal(&self, key: &Value, params: &[Param]) -> Diagnostic {
        let problem = error!("'{key}' is an invalid keyword argument for '{}.{}'", self.module, self.function);
        let names = params.iter().map(|param| param.spec.name);
        problem
            .about(Code::UnknownArgument)
            .concerning(&key.to_str())
            .at(self.low.span(key))
            .suggest(&key.to_str(), names)
    }

    /// The same state, calling one of its module's hooks, such as `mod_watch`.
    pub(crate) fn through(&self, hook: &str) -> Self {
        let low = self.low.shallow_copy();
        low.insert("sfun", &self.function);
        low.insert("fun", hook);
        Self { function: hook.into(), low, ..self.clone() }
    }
}
