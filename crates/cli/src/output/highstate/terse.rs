//! A state on one line.

use natron_data::{Dict, Value};

use super::{Report, State};

impl Report<'_> {
    pub(super) fn terse(&mut self, state: &State) {
        let palette = &self.printer.palette;
        let tabular = &self.printer.config.state_tabular;
        let (color, [module, _, name, function]) = (self.color(state), self.shown_parts(state));
        let outcome = match state.result {
            Some(false) => "Failed",
            None => "Differs",
            Some(true) if state.changes.is_truthy() => "Changed",
            Some(true) => "Clean",
        };
        if let Value::Str(format) = tabular {
            let line = fill(format, &[color, name, module, function, outcome, &palette.end], &state.fields);
            return self.out.extend([&line, "\n"]);
        }
        let is_table = tabular.as_bool() == Some(true);
        if let Some(warnings) = state.warnings() {
            self.out.extend([
                palette.light_red.as_str(),
                "Warnings:\n",
                &warnings,
                &palette.end,
                if is_table { "\n" } else { "" },
            ]);
        }
        let times = self.shows_times(state).then(|| (state.text("start_time"), state.text("duration")));
        if is_table {
            let times = times.map(|(start, duration)| format!("{start} [{duration:>7} ms] ")).unwrap_or_default();
            self.line("", color, &[&times, &format!("{module:>10}.{function:<10} {outcome:7}   Name: {name}")]);
        } else {
            let times = times
                .map(|(start, duration)| format!(" - Started: {start} - Duration: {duration} ms"))
                .unwrap_or_default();
            self.line(
                " ",
                color,
                &[" Name: ", name, " - Function: ", module, ".", function, " - Result: ", outcome, &times],
            );
        }
    }
}

/// Fills a `state_tabular` format, which has Python's fields: `{1}`, `{4:<8}`, `{6[comment]}`. Any other stays as written.
fn fill(format: &str, columns: &[&str], fields: &Dict) -> String {
    let mut pieces = format.split('{');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').and_then(|(field, rest)| Some(field_text(field, columns, fields)? + rest)) {
            Some(text) => out.push_str(&text),
            None => out.extend(["{", piece]),
        }
    }
    out
}

fn field_text(field: &str, columns: &[&str], fields: &Dict) -> Option<String> {
    let (name, layout) = field.split_once(':').unwrap_or((field, ""));
    let name = name.trim_end_matches("!s");
    let text = match name.strip_prefix("6[") {
        Some(key) => fields.get(key.strip_suffix(']')?)?.to_string(),
        None => (*columns.get(name.parse::<usize>().ok()?)?).to_owned(),
    };
    let width =
        if layout.is_empty() { 0 } else { layout.trim_start_matches(['<', '>', '^']).parse::<u8>().ok()?.into() };
    Some(match layout.chars().next() {
        Some('>') => format!("{text:>width$}"),
        Some('^') => format!("{text:^width$}"),
        _ => format!("{text:width$}"),
    })
}
