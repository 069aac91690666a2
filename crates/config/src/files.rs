//! Reads a configuration file and those that it includes.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use natron_data::yaml::{self, Dialect};
use natron_data::{
    Diagnostic, Dict, LineMap, Result, Severity, Source, SourceFile, Span, Value, error, merge, warning,
};

use crate::paths;

/// The options in one file, or `None` if there is no such file.
pub fn read_file(path: &Path) -> Result<Option<Dict>> {
    let text = match fs::read_to_string(path) {
        Ok(text) => text,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        Err(error) => return Err(error!("cannot read the configuration file {}: {error}", path.display())),
    };
    // Configuration holds passwords, so errors must not show its values.
    let source = keep(SourceFile::secret(&path.to_string_lossy(), text.as_str()));
    let problem = match yaml::load_as(Dialect::Data, &text, &LineMap::Whole(source)) {
        Ok(Value::Dict(options)) => return Ok(Some(options)),
        Ok(empty) if !empty.is_truthy() => return Ok(Some(Dict::new())),
        Ok(other) => {
            let first = text.lines().position(|line| !line.trim().is_empty() && !line.trim().starts_with('#'));
            error!("expected options, found {}", other.describe())
                .at(source.line(first.unwrap_or(0) + 1))
                .hint("write `option: value`, with a space after the colon")
        }
        Err(problem) => problem,
    };
    Err(problem.context("Error parsing configuration file"))
}

/// Configuration outlasts every job, so the process keeps the latest text of each file.
fn keep(file: SourceFile) -> Source {
    static FILES: Mutex<BTreeMap<String, SourceFile>> = Mutex::new(BTreeMap::new());
    let source = file.id();
    FILES.lock().unwrap_or_else(PoisonError::into_inner).insert(file.name().to_owned(), file);
    source
}

/// The option that lists why included files were left out. It is one so that it goes wherever the options go.
pub(crate) const BROKEN_INCLUDES: &str = "__broken_includes";

/// The options of a role's main file, then those of `default_include` over them, then those of `include`.
pub(crate) fn read_all(main: &Path, defaults: &Dict, warnings: &mut Vec<Diagnostic>) -> Result<Dict> {
    let options = read_file(main)?.unwrap_or_default();
    let (default_include, include) = (options.entry("default_include"), options.entry("include"));
    let mut includer = Includer { warnings, open: vec![identity(main)], files_read: 0, broken: Vec::new() };
    if let Some(entry) = default_include.or_else(|| defaults.entry("default_include")) {
        options.update(&includer.include(&entry.value, main, None)?);
    }
    if let Some(entry) = include {
        options.update(&includer.include(&entry.value, main, Some(entry.span))?);
    }
    if !includer.broken.is_empty() {
        options.insert(BROKEN_INCLUDES, includer.broken);
    }
    Ok(options)
}

const MAX_FILES: usize = 10_000;

struct Includer<'a> {
    warnings: &'a mut Vec<Diagnostic>,
    /// The files whose includes are being read.
    open: Vec<PathBuf>,
    files_read: usize,
    broken: Vec<String>,
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

impl Includer<'_> {
    /// The files that some patterns name, merged at every level. With a span, a pattern is expected to match.
    fn include(&mut self, patterns: &Value, from: &Path, written_at: Option<Span>) -> Result<Dict> {
        let merged = Dict::new();
        for pattern in
            patterns.to_vec().unwrap_or_else(|| vec![patterns.clone()]).iter().filter(|pattern| pattern.is_truthy())
        {
            let pattern = pattern.as_str().ok_or_else(|| {
                error!("an include must be a path, not {}", pattern.describe()).at(written_at.unwrap_or_default())
            })?;
            let files = paths::glob(from.parent().unwrap_or(from), &paths::expand_home(pattern));
            if let (Some(span), []) = (written_at, &files[..]) {
                self.warnings.push(warning!("the include `{pattern}` matches no files").at(span));
            }
            for file in files {
                merge::update(&merged, &self.file(&file, written_at)?, true);
            }
        }
        Ok(merged)
    }

    fn file(&mut self, path: &Path, written_at: Option<Span>) -> Result<Dict> {
        let identity = identity(path);
        self.files_read += 1;
        if self.open.contains(&identity) || self.files_read > MAX_FILES {
            let problem =
                error!("{} includes itself, or is past the limit of {MAX_FILES} included files", path.display());
            return Err(problem.at(written_at.unwrap_or_default()));
        }
        let read = match read_file(path) {
            Ok(None) if path.is_symlink() => Err(error!("{} is a link to a file that does not exist", path.display())),
            read => read,
        };
        // As in Salt, a query can do without it. What must not is stopped by `check_safety`.
        let options = match read {
            Ok(options) => options.unwrap_or_default(),
            Err(problem) => {
                self.broken.push(problem.to_string());
                self.warnings.push(problem.context("an included file is left out").with_severity(Severity::Warning));
                Dict::new()
            }
        };
        if let Some(entry) = options.entry("include") {
            self.open.push(identity);
            options.update(&self.include(&entry.value, path, Some(entry.span))?);
            self.open.pop();
        }
        Ok(options)
    }
}
