use std::collections::HashMap;

use crate::{Diagnostic, Result, Severity, Span};

const MAX_FOR_A_LINE: usize = 10;

/// Gathers independent errors and warnings, so that they can be shown together.
#[derive(Debug, Default)]
pub struct Report {
    diagnostics: Vec<Diagnostic>,
    /// The diagnostics of each line, by their index.
    by_span: HashMap<Span, Vec<usize>>,
}

impl Report {
    /// A mistake inside a template's loop is met on every turn, and only the first few are kept.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        let same_line = self.by_span.entry(diagnostic.span()).or_default();
        let alike = same_line
            .iter()
            .map(|index| &self.diagnostics[*index])
            .filter(|old| old.is_error() == diagnostic.is_error());
        let is_full = diagnostic.span().is_known() && alike.clone().count() >= MAX_FOR_A_LINE;
        if !is_full && alike.clone().all(|old| old.message() != diagnostic.message()) {
            same_line.push(self.diagnostics.len());
            self.diagnostics.push(diagnostic);
        }
    }

    /// The value, or nothing once its error is recorded.
    pub fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|problem| self.push(problem)).ok()
    }

    pub fn has_errors(&self) -> bool {
        self.errors().next().is_some()
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.is_error())
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| !diagnostic.is_error())
    }

    /// Errors and warnings, in the order met.
    pub fn into_all(self) -> Vec<Diagnostic> {
        self.diagnostics
    }

    pub fn warnings_at(&self, span: Span) -> impl Iterator<Item = &Diagnostic> {
        let same_line = self.by_span.get(&span).filter(|_| span.is_known()).into_iter().flatten();
        same_line.map(|index| &self.diagnostics[*index]).filter(|diagnostic| !diagnostic.is_error())
    }

    /// Makes an error of every warning so far.
    pub fn harden(&mut self) {
        let all = std::mem::take(&mut self.diagnostics);
        self.diagnostics = all.into_iter().map(|diagnostic| diagnostic.with_severity(Severity::Error)).collect();
    }
}
