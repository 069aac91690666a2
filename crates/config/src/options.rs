//! Reads options as types. Errors name an option and its line, and never its value.

use std::path::{Path, PathBuf};

use natron_data::{Diagnostic, Dict, Result, Span, Value, error, glob, warning};

use crate::paths::{self, Roots};

/// Every option, and what is doubtful about them.
pub(crate) struct Options {
    pub all: Dict,
    pub warnings: Vec<Diagnostic>,
}

/// Text, or a scalar that YAML read as a number or a boolean.
fn scalar_text(value: &Value) -> Option<String> {
    (value.as_str().is_some() || value.as_float().is_some()).then(|| value.to_string())
}

impl Options {
    pub fn value(&self, name: &str) -> Value {
        self.all.get(name).unwrap_or_default()
    }

    /// Changes a value, and keeps the place where it was written.
    pub fn set(&self, name: &str, value: impl Into<Value>) {
        self.all.insert_at(name, value, self.all.span(name));
    }

    pub fn set_path(&self, name: &str, path: &Path) {
        self.set(name, &*path.to_string_lossy());
    }

    pub fn warn(&mut self, name: &str, warning: Diagnostic) {
        self.warnings.push(warning.at(self.all.span(name)));
    }

    fn mismatch(&self, name: &str, wanted: &str, found: &Value) -> Diagnostic {
        error!("the option `{name}` must be {wanted}, not {}", found.describe()).at(self.all.span(name))
    }

    /// Python's truth, as in Salt, where `'false'` in quotes is true.
    pub fn flag(&mut self, name: &str) -> bool {
        let value = self.value(name);
        if !value.is_none() && value.as_int().is_none() {
            let (found, truth) = (value.describe(), value.is_truthy());
            self.warn(
                name,
                warning!("the option `{name}` is {found} and not a boolean, so it counts as {truth}")
                    .hint("write true or false, without quotes"),
            );
        }
        value.is_truthy()
    }

    /// A flag that Salt has no default for, and that is on unless it is set.
    pub fn flag_or_true(&mut self, name: &str) -> bool {
        !self.all.contains(name) || self.flag(name)
    }

    pub fn text(&self, name: &str) -> Result<String> {
        let value = self.value(name);
        scalar_text(&value).ok_or_else(|| self.mismatch(name, "text", &value))
    }

    /// Text, unless the option is absent, None or empty.
    pub fn optional_text(&self, name: &str) -> Result<Option<String>> {
        let value = self.value(name);
        if value.is_none() || value == "" { Ok(None) } else { self.text(name).map(Some) }
    }

    pub fn path(&self, name: &str) -> Result<PathBuf> {
        self.text(name).map(PathBuf::from)
    }

    pub fn optional_count(&self, name: &str) -> Result<Option<u16>> {
        let value = self.value(name);
        let count = || value.as_int()?.try_into().ok();
        if value.is_none() {
            Ok(None)
        } else {
            count().map(Some).ok_or_else(|| self.mismatch(name, "a small whole number", &value))
        }
    }

    /// A list of texts, or one alone.
    pub fn texts(&self, name: &str) -> Result<Vec<String>> {
        self.texts_in(name, &self.value(name), Span::default())
    }

    fn texts_in(&self, name: &str, value: &Value, span: Span) -> Result<Vec<String>> {
        let items = match value {
            Value::None => Vec::new(),
            Value::List(list) => list.spanned(),
            one => vec![(one.clone(), span)],
        };
        let text = |(item, span): &(Value, Span)| {
            scalar_text(item).ok_or_else(|| {
                error!("the option `{name}` must list text, not {}", item.describe()).at(span.or(self.all.span(name)))
            })
        };
        items.iter().map(text).collect()
    }

    pub fn dict(&self, name: &str) -> Result<Dict> {
        match self.value(name) {
            Value::Dict(dict) => Ok(dict),
            empty if !empty.is_truthy() => Ok(Dict::new()),
            other => Err(self.mismatch(name, "a dictionary", &other)),
        }
    }

    /// Reads `file_roots` or `pillar_roots`, and leaves the option with its globs expanded.
    pub fn roots(&mut self, name: &str, fallback: &str) -> Result<Roots> {
        let written = self.all.get_dict(name).unwrap_or_else(|| {
            self.warn(
                name,
                warning!("the option `{name}` must map environments to lists of directories, so {fallback} is used"),
            );
            Dict::from_iter([("base", vec![fallback])])
        });
        let (mut roots, expanded) = (Roots::new(), Dict::new());
        for (environment, directories, span) in written.spanned() {
            if directories.as_str().is_some() {
                let slip =
                    warning!("the directory of `{environment}` in `{name}` should be in a list, or Salt ignores it");
                self.warnings.push(slip.at(span).hint("put it on its own line after `- `"));
            }
            let expand = |directory: String| {
                if glob::is_pattern(&directory) {
                    paths::glob(Path::new(""), directory.as_ref())
                } else {
                    vec![directory.into()]
                }
            };
            let directories: Vec<PathBuf> =
                self.texts_in(name, &directories, span)?.into_iter().flat_map(expand).collect();
            let texts: Vec<String> =
                directories.iter().map(|directory| directory.to_string_lossy().into_owned()).collect();
            expanded.insert_at(environment.to_str(), texts, span);
            roots.push((environment.to_string(), directories));
        }
        self.set(name, expanded);
        Ok(roots)
    }
}
