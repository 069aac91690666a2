//! From the child's description of an exception to a located error.

use natron_data::{Diagnostic, Dict, Kind, Source, SourceFile, Value, error};

/// The exception, at the line of the site's code that raised it.
pub(crate) fn diagnostic(exception: &Dict) -> Diagnostic {
    located(exception, |_| None)
}

/// `known` gives the files that are registered already, so that a pillar file stays masked.
pub(crate) fn located(exception: &Dict, known: impl Fn(&str) -> Option<Source>) -> Diagnostic {
    let span = |place: &Value| {
        let [Value::Str(file), Value::Int(line)] = &place.to_vec()?[..] else { return None };
        let read = || Some(SourceFile::new(file, std::fs::read_to_string(&**file).ok()?));
        Some((known(file).and_then(Source::file).or_else(read)?, usize::try_from(*line).ok()?))
    };
    let places = exception.get("places").and_then(|places| places.to_vec()).unwrap_or_default();
    let lines: Vec<_> = places.iter().filter_map(span).collect();
    let mut spans = lines.iter().map(|(file, line)| file.line(*line));
    let problem = error!("{}", exception.get("message").unwrap_or_default()).at(spans.next().unwrap_or_default());
    let problem = spans.fold(problem, |problem, span| problem.note("called from", span));
    if exception.flag("is_misuse") { problem.with_kind(Kind::Arguments) } else { problem }
}
